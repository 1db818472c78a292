use mr_core::{MapContext, Mapper, Result, Text, TextInputFormat, sorted_letters};

/// Java's `AnagramMapper`: emits `(sorted letters, word)` for each word.
#[derive(Clone)]
pub struct AnagramMapper;

impl Mapper for AnagramMapper {
    type Input = TextInputFormat;
    type Key = Text;
    type Value = Text;

    fn map(&mut self, _offset: u64, line: &str, context: &mut MapContext<Self>) -> Result<()> {
        for word in context.words(line) {
            let letters = sorted_letters(&word);
            context.write(letters.as_str(), word);
        }
        Ok(())
    }
}
