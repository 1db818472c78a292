//! A job's own code fails or panics.

use std::{fs::File, path::PathBuf};

use itertools::{Itertools, iproduct};
use mr_core::{
    Combiner, Job, MapContext, Mapper, Options, Partitioner, ReduceContext, Reducer, Result, Sum, Text,
    TextInputFormat, Values, bail,
};
use mr_tests::Sandbox;

/// Counts lines, and fails or panics at `failure_point`.
#[derive(Clone)]
struct FaultInjector<const PARALLEL: bool> {
    failure_point: &'static str,
    should_panic: bool,
}

impl<const PARALLEL: bool> FaultInjector<PARALLEL> {
    fn inject_fault(&self, failure_point: &str, key: &str) -> Result<()> {
        if failure_point == self.failure_point && ["", "k1234"].contains(&key) {
            assert!(!self.should_panic, "broken");
            bail!("broken");
        }
        Ok(())
    }

    fn into_job(self) -> Job<Self> {
        Job::new("faulty", self.clone()).combiner(self.clone()).partitioner(self.clone()).reducer(self).reducers(3)
    }
}

impl<const PARALLEL: bool> Mapper for FaultInjector<PARALLEL> {
    type Input = TextInputFormat;
    type Key = Text;
    type Value = u64;

    fn setup(&mut self, _: &mut MapContext<Self>) -> Result<()> {
        self.inject_fault("map setup", "")
    }

    fn map(&mut self, _: u64, line: &str, context: &mut MapContext<Self>) -> Result<()> {
        context.write(line, 1);
        context.write(line, 1);
        self.inject_fault("map", line)
    }

    fn cleanup(&mut self, _: &mut MapContext<Self>) -> Result<()> {
        self.inject_fault("map cleanup", "")
    }
}

impl<const PARALLEL: bool> Combiner<Text, u64> for FaultInjector<PARALLEL> {
    fn combine(&self, key: &str, values: impl Iterator<Item = u64>) -> u64 {
        self.inject_fault("combine", key).unwrap();
        values.sum()
    }
}

impl<const PARALLEL: bool> Partitioner<Text> for FaultInjector<PARALLEL> {
    fn partition(&self, key: &str, reducer_count: usize) -> usize {
        self.inject_fault("partition", key).map_or(reducer_count, |()| key.len() % reducer_count)
    }
}

impl<const PARALLEL: bool> Reducer for FaultInjector<PARALLEL> {
    type Key = Text;
    type Value = u64;
    const PARALLEL: bool = PARALLEL;

    fn setup(&mut self, _: &mut ReduceContext) -> Result<()> {
        self.inject_fault("reduce setup", "")
    }

    fn reduce(&mut self, key: &str, values: Values<Self>, context: &mut ReduceContext) -> Result<()> {
        context.write(key, values.sum::<u64>());
        self.inject_fault("reduce", key)
    }

    fn cleanup(&mut self, _: &mut ReduceContext) -> Result<()> {
        self.inject_fault("reduce cleanup", "")
    }
}

/// Runs `job` on the file `in`, and returns its error message.
#[track_caller]
fn run_expecting_error<M: Mapper>(job: &Job<M>, sandbox: &Sandbox, configure: impl FnOnce(&mut Options)) -> String {
    let mut options = Options::new([sandbox.path("in")], sandbox.path("out"));
    configure(&mut options);
    let message = format!("{:#}", job.run(&options).expect_err("it should fail"));
    sandbox.assert_entries("in");
    message
}

#[test]
fn the_message_names_the_record_or_the_key() {
    let sandbox = Sandbox::default();
    sandbox.write("in", (1..3000).map(|number| format!("k{number}\n")).join(""));
    let failure_points = [
        ("map setup", "broken"),
        ("map", "in, line 1234: \"k1234\""),
        ("map cleanup", "broken"),
        ("combine", "key \"k1234\""),
        ("partition", "key \"k1234\""),
        ("reduce setup", "broken"),
        ("reduce", "key \"k1234\""),
        ("reduce cleanup", "broken"),
    ];
    for ((failure_point, text), should_panic, (thread_count, shuffle_memory)) in
        iproduct!(failure_points, [false, true], [(1, 1 << 30), (4, 30_000)])
    {
        let configure = |options: &mut Options| {
            (options.threads, options.shuffle_memory, options.split_size) =
                (Some(thread_count), Some(shuffle_memory), Some(500));
            // Only an error of `map` is a bad record, which could be skipped.
            options.skip_bad_records = should_panic || failure_point != "map";
        };
        for message in [
            run_expecting_error(&FaultInjector::<true> { failure_point, should_panic }.into_job(), &sandbox, configure),
            run_expecting_error(
                &FaultInjector::<false> { failure_point, should_panic }.into_job(),
                &sandbox,
                configure,
            ),
        ] {
            let has_cause = message.contains("broken") || message.contains("it chose partition 3");
            assert!(message.contains(text) && has_cause, "{failure_point}, panics: {should_panic}: {message}");
        }
    }
}

/// Writes `u64::MAX` for each line, after truncating the given file, if any.
#[derive(Clone)]
struct MaxCountMapper(Option<PathBuf>);

impl Mapper for MaxCountMapper {
    type Input = TextInputFormat;
    type Key = Text;
    type Value = u64;

    fn map(&mut self, _: u64, line: &str, context: &mut MapContext<Self>) -> Result<()> {
        if let Some(path) = self.0.take() {
            File::options().write(true).open(path)?.set_len(0)?;
        }
        context.write(line, u64::MAX);
        Ok(())
    }
}

#[test]
fn a_sum_that_overflows_fails_the_job() {
    let job = Job::new("sum", MaxCountMapper(None))
        .combiner(Sum)
        .reducer(FaultInjector::<true> { failure_point: "", should_panic: false });
    let message = run_expecting_error(&job, &Sandbox::from_script(r"put in 'a\na\n'"), |_| {});
    assert!(message.contains("key \"a\"") && message.contains("overflows"), "{message}");
}

#[test]
fn input_truncation_during_the_map_phase_fails_the_job() {
    let sandbox = Sandbox::default();
    sandbox.write("in", "some words\n".repeat(60_000));
    let message =
        run_expecting_error(&Job::new("cut", MaxCountMapper(Some(sandbox.path("in")))), &sandbox, |options| {
            (options.threads, options.split_size) = (Some(1), Some(1 << 20));
        });
    assert!(message.contains("in: it shrank"), "{message}");
}
