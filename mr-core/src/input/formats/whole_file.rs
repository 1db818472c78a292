//! The input formats for which each file is one record.

use std::sync::Arc;

use anyhow::Result;
use mr_io::conf::Configuration;

use crate::api::{InputFormat, Record, RecordKind};

/// Reads each file as one binary record. The key is the file's label (a `&str`), which is its path relative to the
/// input directory, and the value is its bytes, without decompression (a `&[u8]`).
#[derive(Clone, Copy, Debug, Default)]
pub struct WholeFileInputFormat;

impl InputFormat for WholeFileInputFormat {
    type Key<'a> = &'a str;
    type Value<'a> = &'a [u8];

    fn record_kind(&self, _: &Configuration) -> Result<RecordKind> {
        Ok(RecordKind::WholeFile)
    }

    fn read(&self, record: Record, mut map: impl FnMut(&str, &[u8]) -> Result<()>) -> Result<()> {
        map(record.file(), record.bytes())
    }
}

/// Reads each file as one text record. The key is the file's label, and the value is its decompressed and decoded text
/// (both `&str`). An empty file has no record.
#[derive(Clone, Copy, Debug, Default)]
pub struct WholeTextInputFormat;

impl InputFormat for WholeTextInputFormat {
    type Key<'a> = &'a str;
    type Value<'a> = &'a str;

    fn record_kind(&self, _: &Configuration) -> Result<RecordKind> {
        Ok(RecordKind::Text(Arc::new(|_| None)))
    }

    fn read(&self, record: Record, mut map: impl FnMut(&str, &str) -> Result<()>) -> Result<()> {
        map(record.file(), record.text()?)
    }
}
