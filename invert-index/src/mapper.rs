use mr_core::{MapContext, Mapper, Result, Text, TextInputFormat};

/// Java's `MyMapper`: emits `((word, file), 1)` for each word.
#[derive(Clone)]
pub struct MyMapper;

impl Mapper for MyMapper {
    type Input = TextInputFormat;
    type Key = (Text, Text);
    type Value = u64;

    fn map(&mut self, _offset: u64, line: &str, context: &mut MapContext<Self>) -> Result<()> {
        let file = context.file();
        for word in context.words(line) {
            context.write((word, file), 1);
        }
        Ok(())
    }
}
