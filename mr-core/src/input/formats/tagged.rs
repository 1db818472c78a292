//! The input format for records between a start tag and an end tag, such as the elements of an XML dump.

use anyhow::{Result, ensure};
use mr_io::conf::Configuration;

use crate::api::{InputFormat, Record, RecordKind};

const START_TAG_KEY: &str = "stream.recordreader.begin";
const END_TAG_KEY: &str = "stream.recordreader.end";

/// Reads records that are delimited by a start tag and an end tag, such as XML elements. The key is the record's byte
/// offset in its file (a `u64`), and the value is the text from a start tag through the next end tag (a `&str`). Text
/// between records is skipped.
///
/// The tags are literal text: `stream.recordreader.begin` and `stream.recordreader.end` if set, as for Hadoop's
/// `StreamXmlRecordReader`, and otherwise the arguments of [`Self::new`]. A record with no end tag is a bad record.
/// Each file is one split.
#[derive(Clone, Debug, Default)]
pub struct TaggedInputFormat {
    start_tag: String,
    end_tag: String,
}

impl TaggedInputFormat {
    /// Creates a format with the literal tags `start_tag` and `end_tag`, such as `"<page>"` and `"</page>"`.
    pub fn new(start_tag: &str, end_tag: &str) -> Self {
        Self { start_tag: start_tag.into(), end_tag: end_tag.into() }
    }
}

impl InputFormat for TaggedInputFormat {
    type Key<'a> = u64;
    type Value<'a> = &'a str;

    fn record_kind(&self, conf: &Configuration) -> Result<RecordKind> {
        let start_tag = conf.get(START_TAG_KEY).unwrap_or(&self.start_tag).to_owned();
        let end_tag = conf.get(END_TAG_KEY).unwrap_or(&self.end_tag).to_owned();
        ensure!(
            !start_tag.is_empty() && !end_tag.is_empty(),
            "the start tag ({START_TAG_KEY}) and the end tag ({END_TAG_KEY}) must both be set"
        );
        Ok(RecordKind::Tagged { start_tag, end_tag })
    }

    #[inline]
    fn read(&self, record: Record, mut map: impl FnMut(u64, &str) -> Result<()>) -> Result<()> {
        ensure!(!record.is_truncated(), "the record has no end tag before the next start tag or the end of the file");
        map(record.offset(), record.text()?)
    }
}
