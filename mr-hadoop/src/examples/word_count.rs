//! Hadoop's `WordCount`.

use mr_core::{Job, MapContext, Mapper, Result, Sum, SumReducer, Text, TextInputFormat};

#[derive(Clone)]
pub struct TokenizerMapper;

impl Mapper for TokenizerMapper {
    type Input = TextInputFormat;
    type Key = Text;
    type Value = u64;

    fn map(&mut self, _offset: u64, line: &str, context: &mut MapContext<Self>) -> Result<()> {
        // These are the delimiters of Java's `StringTokenizer`. `context.words` would also split at a no-break space,
        // and normalize each word.
        for word in line.split_ascii_whitespace() {
            context.write(word, 1);
        }
        Ok(())
    }
}

#[rustfmt::skip]
pub fn build_job() -> Job<TokenizerMapper> {
    Job::new("wordcount", TokenizerMapper)
        .combiner(Sum)
        .reducer(SumReducer)
        .without_word_options()
}
