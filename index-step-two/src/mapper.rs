use mr_core::{MapContext, Mapper, Result, Text, TextInputFormat, bail, text, trim_and_compose};

use crate::line::parse_line;

/// Java's `IndexStepTwoMapper`: maps `word--file count` to `(word, file--count)`.
#[derive(Clone, Default)]
pub struct IndexStepTwoMapper {
    /// The separator between a file name and its count.
    separator: &'static str,
}

impl Mapper for IndexStepTwoMapper {
    type Input = TextInputFormat;
    type Key = Text;
    type Value = Text;
    // Only `setup` modifies the field, so several threads may process one split.
    const PARALLEL: bool = true;

    fn setup(&mut self, context: &mut MapContext<Self>) -> Result<()> {
        let style = context.configuration().get("style");
        self.separator = if style == Some("arrow") { "-->" } else { "--" };
        Ok(())
    }

    fn map(&mut self, _offset: u64, text: &str, context: &mut MapContext<Self>) -> Result<()> {
        if let Some(line) = parse_line(text) {
            context.write(line.word, text!(line.file, self.separator, line.count));
        } else if !is_blank(text) {
            bail!("expected word--file, a tab or spaces, and a count");
        }
        Ok(())
    }
}

fn is_blank(text: &str) -> bool {
    trim_and_compose(text).is_empty()
}
