//! Prints the median word length, which the driver computes from a counter for each length.

use std::process::ExitCode;

use mr_core::{CompletedJob, Context, Job, MapContext, Mapper, Result, TextInputFormat};

#[derive(Clone)]
struct LengthMapper;

impl Mapper for LengthMapper {
    type Input = TextInputFormat;
    type Key = ();
    type Value = ();

    fn map(&mut self, _: u64, line: &str, context: &mut MapContext<Self>) -> Result<()> {
        for word in context.words(line) {
            context.increment("Words", "All", 1);
            context.increment("Lengths", &word.len().to_string(), 1);
        }
        Ok(())
    }
}

fn print_median(job: &CompletedJob) -> Result<()> {
    let (word_count, mut cumulative_count) = (job.counters.find("Words", "All"), 0);
    let median = (1..100).find(|length| {
        cumulative_count += job.counters.find("Lengths", &length.to_string());
        2 * cumulative_count > word_count
    });
    let label = job.configuration.get("label").unwrap_or("median");
    println!("{label} {} {}", median.context("the input has no words")?, job.output.display());
    Ok(())
}

pub fn run() -> ExitCode {
    Job::new("word-median", LengthMapper).wait_for_completion_then(print_median)
}
