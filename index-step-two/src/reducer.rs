use mr_core::{ReduceContext, Reducer, Result, Text, Values, join, text};

/// Java's `IndexStepTwoReduce`: emits a word's postings list.
#[derive(Clone, Default)]
pub struct IndexStepTwoReduce {
    /// The Java version appends one space in its reducer, and one in its combiner if it has one.
    trailing_spaces: &'static str,
}

impl Reducer for IndexStepTwoReduce {
    type Key = Text;
    type Value = Text;
    // Only `setup` modifies the field, so several threads may process one partition.
    const PARALLEL: bool = true;

    fn setup(&mut self, context: &mut ReduceContext) -> Result<()> {
        let style = context.configuration().get("style");
        self.trailing_spaces = if style == Some("arrow") { " " } else { "  " };
        Ok(())
    }

    fn reduce(&mut self, word: &str, postings: Values<Self>, context: &mut ReduceContext) -> Result<()> {
        let list = join(postings, " ");
        context.write(word, text!(list, self.trailing_spaces));
        Ok(())
    }
}
