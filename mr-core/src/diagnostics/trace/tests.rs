//! Tests output from `setup` and `cleanup`, which none of the six jobs writes.

use super::format_trace;
use crate::{
    Job, MapContext, Mapper, Options, ReduceContext, Reducer, Result, Text, TextInputFormat, Values,
    diagnostics::recorder::{Recorder, RecorderOptions},
    exec,
    job::settings::ResolvedJob,
};

#[derive(Clone, Default)]
struct LineCounter(u64);

impl Mapper for LineCounter {
    type Input = TextInputFormat;
    type Key = Text;
    type Value = u64;

    fn setup(&mut self, context: &mut MapContext<Self>) -> Result<()> {
        context.write("splits", 1);
        Ok(())
    }

    fn map(&mut self, _: u64, _: &str, _: &mut MapContext<Self>) -> Result<()> {
        self.0 += 1;
        Ok(())
    }

    fn cleanup(&mut self, context: &mut MapContext<Self>) -> Result<()> {
        context.write("lines", self.0);
        Ok(())
    }
}

impl Reducer for LineCounter {
    type Key = Text;
    type Value = u64;

    fn reduce(&mut self, _: &str, values: Values<Self>, _: &mut ReduceContext) -> Result<()> {
        self.0 += values.sum::<u64>();
        Ok(())
    }

    fn cleanup(&mut self, context: &mut ReduceContext) -> Result<()> {
        context.write("total", self.0);
        Ok(())
    }
}

#[test]
fn setup_and_cleanup_output_is_not_attributed_to_records_or_groups() -> Result<()> {
    let temp_dir = tempfile::tempdir()?;
    std::fs::write(temp_dir.path().join("in"), "a\nb\n")?;
    let options = Options::new([temp_dir.path().join("in")], temp_dir.path().join("out"));
    let spec = Job::new("tally", LineCounter(0)).reducer(LineCounter(0)).spec;
    let job = ResolvedJob::new(&spec, &options)?;
    let input = exec::list_input(&job)?;
    let recorder = Recorder::new(&job, &input, &RecorderOptions::default())?;
    let counters = exec::run_with_trace(&job, &input, &(), Some(&recorder))?;
    let trace = format_trace(&recorder.finish(&counters));
    let expected_map = "
  in    setup     →  <splits, 1>
            0  a  →  (nothing)
            2  b  →  (nothing)
      cleanup     →  <lines, 2>
";
    let expected_reduce = "  splits     →  (nothing)\n  (cleanup)  →  total⇥3\n";
    assert!(trace.starts_with("INPUT") && trace.contains(expected_map) && trace.contains(expected_reduce), "{trace}");
    Ok(())
}
