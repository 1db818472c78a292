//! Counts co-occurrences with the pairs pattern: the key is a pair of words.

use mr_core::{Job, MapContext, Mapper, Result, Sum, SumReducer, Text, TextInputFormat};

#[derive(Clone)]
struct PairMapper;

impl Mapper for PairMapper {
    type Input = TextInputFormat;
    type Key = (Text, Text);
    type Value = u64;

    fn map(&mut self, _offset: u64, line: &str, context: &mut MapContext<Self>) -> Result<()> {
        let words: Vec<_> = context.words(line).collect();
        for pair in words.windows(2) {
            context.write((&pair[0], &pair[1]), 1);
            context.write((&pair[1], &pair[0]), 1);
        }
        Ok(())
    }
}

fn job() -> Job<PairMapper> {
    Job::new("exercise", PairMapper).combiner(Sum).reducer(SumReducer)
}

#[test]
fn exercise() {
    let driver = mr_core::testing::Driver::job(job());
    let driver = driver.input("to be to\nbe it");
    assert_eq!(driver.run(), ["be\tit\t1", "be\tto\t2", "it\tbe\t1", "to\tbe\t2"]);
    assert!(driver.depends_on().is_empty());
}
