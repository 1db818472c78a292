use mr_core::{ReduceContext, Reducer, Result, Text, Values};

/// Java's `IndexStepOneReducer`: sums the counts of one word in one file.
#[derive(Clone)]
pub struct IndexStepOneReducer;

impl Reducer for IndexStepOneReducer {
    type Key = Text;
    type Value = u64;

    fn reduce(&mut self, word_and_file: &str, counts: Values<Self>, context: &mut ReduceContext) -> Result<()> {
        context.write(word_and_file, counts.sum::<u64>());
        Ok(())
    }
}
