use mr_core::{KeyValueTextInputFormat, MapContext, Mapper, Result, Text};

/// Java's `KVTextMapper`: emits `(first word, 1)`. The input format has already split the line.
#[derive(Clone)]
pub struct KVTextMapper;

impl Mapper for KVTextMapper {
    type Input = KeyValueTextInputFormat;
    type Key = Text;
    type Value = u64;

    fn map(&mut self, first_word: &str, _rest: &str, context: &mut MapContext<Self>) -> Result<()> {
        if !first_word.is_empty() {
            context.write(first_word, 1);
        }
        Ok(())
    }
}
