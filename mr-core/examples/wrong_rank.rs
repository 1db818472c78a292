//! Deliberately incorrect, to demonstrate `--check`: like Java's `NumberSort`, it keeps the rank in a
//! field, so every reduce task starts at rank 1.
//!
//! The fix is `Job::total_order` and `ReduceContext::records_before`, as in `number-sort`.

use mr_core::{Job, MapContext, Mapper, ReduceContext, Reducer, Result, TextInputFormat, Values};

#[derive(Clone)]
struct NumberMapper;

impl Mapper for NumberMapper {
    type Input = TextInputFormat;
    type Key = i64;
    type Value = ();

    fn map(&mut self, _offset: u64, line: &str, context: &mut MapContext<Self>) -> Result<()> {
        context.write(line.parse::<i64>()?, ());
        Ok(())
    }
}

#[derive(Clone)]
struct RankReducer {
    rank: u64,
}

impl Reducer for RankReducer {
    type Key = i64;
    type Value = ();

    fn reduce(&mut self, number: i64, occurrences: Values<Self>, context: &mut ReduceContext) -> Result<()> {
        for () in occurrences {
            self.rank += 1;
            context.write(self.rank, number);
        }
        Ok(())
    }
}

fn job() -> Job<NumberMapper> {
    Job::new("wrong-rank", NumberMapper).reducer(RankReducer { rank: 0 }).without_word_options()
}

fn main() -> std::process::ExitCode {
    job().wait_for_completion()
}

#[test]
fn check_detects_dependence_on_reducer_count() {
    let driver = mr_core::testing::Driver::job(job()).input("4\n1\n3\n2");
    assert_eq!(driver.depends_on(), ["reducer count"]);
}
