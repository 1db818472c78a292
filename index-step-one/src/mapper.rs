use mr_core::{MapContext, Mapper, Result, Text, TextInputFormat, text};

use crate::escape::escape_dashes;

/// Java's `IndexStepOneMapper`: emits `(word--file, 1)` for each word.
#[derive(Clone, Default)]
pub struct IndexStepOneMapper {
    /// `--` followed by the file name of the input split.
    suffix: String,
}

impl Mapper for IndexStepOneMapper {
    type Input = TextInputFormat;
    type Key = Text;
    type Value = u64;
    // Only `setup` modifies the field, so several threads may process one split.
    const PARALLEL: bool = true;

    fn setup(&mut self, context: &mut MapContext<Self>) -> Result<()> {
        self.suffix = format!("--{}", escape_dashes(context.file()));
        Ok(())
    }

    fn map(&mut self, _offset: u64, line: &str, context: &mut MapContext<Self>) -> Result<()> {
        for word in context.words(line) {
            context.write(text!(word, &self.suffix), 1);
        }
        Ok(())
    }
}
