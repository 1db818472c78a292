//! The input formats that read lines of text.

use anyhow::{Result, ensure};
use mr_io::conf::Configuration;

use crate::api::{InputFormat, Record, RecordKind, Splitting};

/// Reads lines of text, like Hadoop's `TextInputFormat`. The key is the line's byte offset in its file (a `u64`), and
/// the value is the line without its terminator (a `&str`).
#[derive(Clone, Copy, Debug, Default)]
pub struct TextInputFormat {
    allows_nuls: bool,
}

/// The default [`TextInputFormat`](struct@TextInputFormat).
#[expect(non_upper_case_globals, reason = "the type's name serves as its usual value, as for a struct with no fields")]
pub const TextInputFormat: TextInputFormat = TextInputFormat { allows_nuls: false };

impl TextInputFormat {
    /// Treats NUL as an ordinary character, not as evidence of a binary file. Use it to read another job's output.
    pub fn allowing_nuls() -> Self {
        Self { allows_nuls: true }
    }
}

impl InputFormat for TextInputFormat {
    type Key<'a> = u64;
    type Value<'a> = &'a str;

    fn record_kind(&self, _: &Configuration) -> Result<RecordKind> {
        Ok(if self.allows_nuls { RecordKind::LineWithNuls } else { RecordKind::Line })
    }

    #[inline(always)]
    fn read(&self, record: Record, mut map: impl FnMut(u64, &str) -> Result<()>) -> Result<()> {
        map(record.offset(), record.text()?)
    }
}

/// Splits each line into a key and a value (both `&str`) at its first tab, like Hadoop's `KeyValueTextInputFormat`.
///
/// A line with no tab is a key with an empty value. `mapreduce.input.keyvaluelinerecordreader.key.value.separator`
/// overrides the tab.
#[derive(Clone, Copy, Debug, Default)]
pub struct KeyValueTextInputFormat {
    uses_first_word: bool,
}

impl KeyValueTextInputFormat {
    /// Creates a format whose key is the line's first word, tokenized as by
    /// [`MapContext::words`](crate::MapContext::words). The key is empty if the line has no word.
    pub fn first_word() -> Self {
        Self { uses_first_word: true }
    }
}

impl InputFormat for KeyValueTextInputFormat {
    type Key<'a> = &'a str;
    type Value<'a> = &'a str;

    fn splits_at_separator(&self) -> bool {
        !self.uses_first_word
    }

    #[inline(always)]
    fn read(&self, record: Record, mut map: impl FnMut(&str, &str) -> Result<()>) -> Result<()> {
        let (line, tokenizer) = (record.text()?, &record.environment.tokenizer);
        let separator = record.environment.key_value_separator.as_deref();
        let (key, value) = if self.uses_first_word && (separator.is_none() || tokenizer.has_separator()) {
            tokenizer.split_first_word(line)
        } else {
            let parts = match separator {
                None => line.split_once('\t'),
                Some(separator) => line.split_once(separator),
            };
            let (key, value) = parts.unwrap_or((line, ""));
            (if self.uses_first_word { tokenizer.normalize_word(key) } else { key.into() }, value)
        };
        map(&key, value)
    }
}

/// Like [`TextInputFormat`](struct@TextInputFormat), but each input split has a fixed number of lines, as in Hadoop's
/// `NLineInputFormat`.
///
/// The number is `mapreduce.input.lineinputformat.linespermap` if set, and otherwise the argument of [`Self::new`] (1
/// by default).
#[derive(Clone, Copy, Debug)]
pub struct NLineInputFormat {
    lines_per_split: u64,
}

impl NLineInputFormat {
    /// Creates a format with `lines_per_split` lines per split, like Hadoop's `NLineInputFormat.setNumLinesPerSplit`.
    pub fn new(lines_per_split: u64) -> Self {
        Self { lines_per_split }
    }
}

impl Default for NLineInputFormat {
    fn default() -> Self {
        Self::new(1)
    }
}

impl InputFormat for NLineInputFormat {
    type Key<'a> = u64;
    type Value<'a> = &'a str;

    fn splitting(&self, conf: &Configuration) -> Result<Splitting> {
        let line_count = conf.parse("mapreduce.input.lineinputformat.linespermap")?.unwrap_or(self.lines_per_split);
        ensure!(line_count > 0, "NLineInputFormat needs at least 1 line for each split");
        Ok(Splitting::ByRecords(line_count))
    }

    #[inline(always)]
    fn read(&self, record: Record, map: impl FnMut(u64, &str) -> Result<()>) -> Result<()> {
        TextInputFormat.read(record, map)
    }
}
