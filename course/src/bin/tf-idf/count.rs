//! The first job: counts each word in each file, and counts the files.

use mr_core::{Job, MapContext, Mapper, Result, Sum, SumReducer, Text, TextInputFormat};

use crate::{COUNTER_GROUP, FILE_COUNTER};

#[derive(Clone)]
pub struct WordMapper;

impl Mapper for WordMapper {
    type Input = TextInputFormat;
    type Key = (Text, Text);
    type Value = u64;

    fn setup(&mut self, context: &mut MapContext<Self>) -> Result<()> {
        // A large file has several splits, but only one starts at 0. An empty file has such a split too.
        // A file that --skip-bad-records skips as a whole has no mapper, so it is not counted.
        if context.input_split().start == 0 {
            context.increment(COUNTER_GROUP, FILE_COUNTER, 1);
        }
        Ok(())
    }

    fn map(&mut self, _offset: u64, line: &str, context: &mut MapContext<Self>) -> Result<()> {
        let file = context.file();
        for word in context.words(line) {
            context.write((word, file), 1);
        }
        Ok(())
    }
}

#[rustfmt::skip]
pub fn job() -> Job<WordMapper> {
    Job::new("count", WordMapper)
        .combiner(Sum)
        .reducer(SumReducer)
}
