//! The third job: weighs each share by how few files have the word.

use course::decimal::Decimal;
use mr_core::{Job, MapContext, Mapper, ReduceContext, Reducer, Result, Text, TypedInputFormat, Values, fields};

use crate::{COUNTER_GROUP, FILE_COUNTER};

#[derive(Clone)]
pub struct ShareMapper;

impl Mapper for ShareMapper {
    type Input = TypedInputFormat<(Text, Text), f64>;
    type Key = (Text, Text);
    type Value = f64;

    fn map(&mut self, (word, file): (&str, &str), share: f64, context: &mut MapContext<Self>) -> Result<()> {
        context.write((word, file), share);
        Ok(())
    }
}

#[derive(Clone, Default)]
struct ScoreReducer {
    file_count: u64,
}

impl Reducer for ScoreReducer {
    type Key = (Text, Text);
    type Value = f64;

    // The field changes only in `setup`.
    const PARALLEL: bool = true;

    fn setup(&mut self, context: &mut ReduceContext) -> Result<()> {
        self.file_count = context.earlier_counters()[0].find(COUNTER_GROUP, FILE_COUNTER);
        Ok(())
    }

    fn reduce(&mut self, (word, _): (&str, &str), shares: Values<Self>, context: &mut ReduceContext) -> Result<()> {
        // There is one share for each file with the word. They must be counted before any score is known.
        let document_frequency = shares.lookahead().count();
        let inverse_document_frequency = (self.file_count as f64 / document_frequency as f64).ln();
        for ((_, file), share) in shares.with_keys() {
            let score = share * inverse_document_frequency;
            context.write(word, fields((file, Decimal(score))));
        }
        Ok(())
    }
}

#[rustfmt::skip]
pub fn job() -> Job<ShareMapper> {
    Job::new("score", ShareMapper)
        .group_by_first_field()
        .reducer(ScoreReducer::default())
}
