//! Counts the words of each length.

use mr_core::{Job, MapContext, Mapper, Result, Sum, SumReducer, TextInputFormat};

#[derive(Clone)]
struct LengthMapper;

impl Mapper for LengthMapper {
    type Input = TextInputFormat;
    type Key = u64;
    type Value = u64;

    fn map(&mut self, _offset: u64, line: &str, context: &mut MapContext<Self>) -> Result<()> {
        for word in context.words(line) {
            context.write(word.chars().count() as u64, 1);
        }
        Ok(())
    }
}

fn job() -> Job<LengthMapper> {
    Job::new("exercise", LengthMapper).combiner(Sum).reducer(SumReducer)
}

#[test]
fn exercise() {
    let driver = mr_core::testing::Driver::job(job());
    let driver = driver.input("to be or not\nunderstood 你好");
    assert_eq!(driver.run(), ["2\t4", "3\t1", "10\t1"]);
}
