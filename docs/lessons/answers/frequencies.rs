//! Computes a histogram of word counts with two chained jobs.

use mr_core::{Chain, Job, MapContext, Mapper, Result, Sum, SumReducer, Text, TextInputFormat, TypedInputFormat};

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

#[derive(Clone)]
struct CountMapper;

impl Mapper for CountMapper {
    type Input = TypedInputFormat<Text, u64>;
    type Key = u64;
    type Value = u64;

    fn map(&mut self, _word: &str, count: u64, context: &mut MapContext<Self>) -> Result<()> {
        context.write(count, 1);
        Ok(())
    }
}

fn chain() -> Chain {
    let words = Job::new("words", WordMapper).combiner(Sum).reducer(SumReducer);
    let counts = Job::new("counts", CountMapper).combiner(Sum).reducer(SumReducer);
    Chain::new("exercise").then(words).then(counts)
}

#[test]
fn exercise() {
    let driver = mr_core::testing::Driver::chain(chain());
    let driver = driver.input("to be or not to be\nto see");
    assert_eq!(driver.run(), ["1\t3", "2\t1", "3\t1"]);
}
