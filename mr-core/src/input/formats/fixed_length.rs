//! The input format for binary records of one length.

use std::num::NonZeroUsize;

use anyhow::{Context, Result, ensure};
use mr_io::conf::Configuration;

use crate::api::{InputFormat, Record, RecordKind};

const RECORD_LENGTH_KEY: &str = "fixedlengthinputformat.record.length";

/// Reads binary records of a fixed length, like Hadoop's `FixedLengthInputFormat`. The key is the record's byte offset
/// in its file (a `u64`), and the value is its bytes (a `&[u8]`).
///
/// The record length is `fixedlengthinputformat.record.length` if set, and otherwise the argument of [`Self::new`]. A
/// partial record at the end of a file is a bad record.
#[derive(Clone, Copy, Debug, Default)]
pub struct FixedLengthInputFormat {
    record_length: usize,
}

impl FixedLengthInputFormat {
    /// Creates a format for records of `record_length` bytes, like Hadoop's `FixedLengthInputFormat.setRecordLength`.
    pub fn new(record_length: usize) -> Self {
        Self { record_length }
    }
}

impl InputFormat for FixedLengthInputFormat {
    type Key<'a> = u64;
    type Value<'a> = &'a [u8];

    fn record_kind(&self, conf: &Configuration) -> Result<RecordKind> {
        let record_length = NonZeroUsize::new(conf.parse(RECORD_LENGTH_KEY)?.unwrap_or(self.record_length));
        let record_length = record_length
            .with_context(|| format!("FixedLengthInputFormat requires {RECORD_LENGTH_KEY} to be at least 1"))?;
        Ok(RecordKind::FixedLength(record_length))
    }

    #[inline(always)]
    fn read(&self, record: Record, mut map: impl FnMut(u64, &[u8]) -> Result<()>) -> Result<()> {
        let len = record.bytes().len();
        ensure!(
            !record.is_truncated(),
            "the file ends with a partial record of {len} bytes; its size must be a multiple of the record length"
        );
        map(record.offset(), record.bytes())
    }
}
