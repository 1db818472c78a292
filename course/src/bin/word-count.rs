//! Counts how often each word occurs.

use mr_core::{Job, MapContext, Mapper, ReduceContext, Reducer, Result, Sum, Text, TextInputFormat, Values, about};

/// Emits `(word, 1)` for each word.
#[derive(Clone)]
struct WordMapper;

impl Mapper for WordMapper {
    type Input = TextInputFormat;
    type Key = Text;
    type Value = u64;

    fn map(&mut self, _offset: u64, line: &str, context: &mut MapContext<Self>) -> Result<()> {
        for word in context.words(line) {
            context.write(word, 1);
        }
        Ok(())
    }
}

/// Sums a word's counts, which may be partial sums from the combiner.
#[derive(Clone)]
struct CountReducer;

impl Reducer for CountReducer {
    type Key = Text;
    type Value = u64;

    fn reduce(&mut self, word: &str, counts: Values<Self>, context: &mut ReduceContext) -> Result<()> {
        let mut total = 0;
        for count in counts {
            total += count;
        }
        context.write(word, total);
        Ok(())
    }
}

#[rustfmt::skip]
fn job() -> Job<WordMapper> {
    Job::new(about!("Counts how often each word occurs"), WordMapper)
        .combiner(Sum)
        .reducer(CountReducer)
}

fn main() -> std::process::ExitCode {
    job().wait_for_completion()
}

#[cfg(test)]
mod tests {
    use mr_core::testing::Driver;

    use super::*;

    #[test]
    fn words_are_counted() {
        let driver = Driver::job(job()).input("to be or\nnot to be");
        assert_eq!(driver.run(), ["be\t2", "not\t1", "or\t1", "to\t2"]);
    }
}
