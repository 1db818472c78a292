//! Splits a log in two: lines that hold `--match TEXT` go to `match-m-NNNNN`, and the rest to `other-m-NNNNN`.

use mr_core::{Arg, Job, MapContext, Mapper, Result, TextInputFormat, about};

#[derive(Clone, Default)]
struct SplitMapper {
    pattern: String,
}

impl Mapper for SplitMapper {
    type Input = TextInputFormat;
    // The default output is unused.
    type Key = ();
    type Value = ();

    // Only `setup` modifies the field, so several threads may process one split.
    const PARALLEL: bool = true;

    fn setup(&mut self, context: &mut MapContext<Self>) -> Result<()> {
        self.pattern = context.configuration().require("match")?;
        Ok(())
    }

    fn map(&mut self, _offset: u64, line: &str, context: &mut MapContext<Self>) -> Result<()> {
        if line.contains(&self.pattern) {
            context.write_named("match", line, ());
            context.increment("Log", "Matching lines", 1);
        } else {
            context.write_named("other", line, ());
            context.increment("Log", "Other lines", 1);
        }
        Ok(())
    }
}

#[rustfmt::skip]
fn job() -> Job<SplitMapper> {
    let pattern = Arg::new("match")
        .long("match")
        .value_name("TEXT")
        .required(true)
        .allow_hyphen_values(true)
        .help("The text to look for in each line");

    Job::new(about!("Splits a log into the lines that contain a string, and the rest"), SplitMapper::default())
        .option(pattern)
        .named_output("match")
        .named_output("other")
        .lazy_output()
        .without_word_options()
}

fn main() -> std::process::ExitCode {
    job().wait_for_completion()
}

#[cfg(test)]
mod tests {
    use mr_core::testing::Driver;

    use super::*;

    #[test]
    fn each_line_is_written_unchanged_to_one_named_output() {
        let driver = Driver::job(job()).args(["--match", "ERROR"]).input(" an ERROR\tnow \nerror\n\nERROR");
        assert_eq!(driver.named("match"), [" an ERROR\tnow ", "ERROR"]);
        assert_eq!(driver.named("other"), ["error", ""]);
        assert_eq!(driver.counter("Matching lines"), 2);
        assert_eq!(driver.counter("Other lines"), 2);
    }
}
