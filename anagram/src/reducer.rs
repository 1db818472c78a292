use mr_core::{ReduceContext, Reducer, Result, Text, Values, join};

/// Java's `AnagramReduce`: emits each group that has at least two distinct words.
#[derive(Clone)]
pub struct AnagramReduce;

impl Reducer for AnagramReduce {
    type Key = Text;
    type Value = Text;

    fn reduce(&mut self, letters: &str, words: Values<Self>, context: &mut ReduceContext) -> Result<()> {
        // Unlike a `HashSet`, `distinct` also handles a group that does not fit in memory.
        let mut words = words.distinct();
        let Some(first_word) = words.next() else { return Ok(()) };
        let Some(second_word) = words.next() else { return Ok(()) };

        let all_words = [first_word, second_word].into_iter().chain(words);
        context.write(letters, join(all_words, ","));
        Ok(())
    }
}
