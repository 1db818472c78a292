use mr_core::{ReduceContext, Reducer, Result, Text, Values};

/// Java's `KVTextReducer`: sums the line counts of one first word.
#[derive(Clone)]
pub struct KVTextReducer;

impl Reducer for KVTextReducer {
    type Key = Text;
    type Value = u64;

    fn reduce(&mut self, word: &str, counts: Values<Self>, context: &mut ReduceContext) -> Result<()> {
        context.write(word, counts.sum::<u64>());
        Ok(())
    }
}
