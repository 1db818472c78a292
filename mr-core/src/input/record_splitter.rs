//! Finds record boundaries.

use std::num::NonZeroUsize;

use anyhow::{Context, Result, ensure};
use memchr::memmem::Finder;

use super::{csv, line_terminators, sequence_file_adapter};
use crate::{
    api::{CsvDialect, RecordLen},
    util::workers::catch_panic,
};

#[derive(Clone)]
pub(super) enum RecordSplitter {
    Lines,
    /// Hadoop's `textinputformat.record.delimiter`.
    Delimiter(Box<Finder<'static>>),
    SequenceFile,
    Csv(CsvDialect),
    FixedLength(NonZeroUsize),
    Tagged(Box<Tags>),
    Custom(RecordLen),
}

/// The offsets of the first record in a byte slice.
#[derive(Clone, Copy)]
pub(super) struct RecordBoundary {
    pub start: usize,
    pub end: usize,
    /// Where the search for the next record starts, after any line end or delimiter.
    pub next: usize,
    /// Whether the record lacks its end tag or some of its fixed length.
    pub is_truncated: bool,
}

impl RecordBoundary {
    fn new(end: usize, next: usize) -> Self {
        Self { start: 0, end, next, is_truncated: false }
    }
}

impl RecordSplitter {
    /// The bytes that end a line: the record delimiter, or else LF.
    pub fn terminator(&self) -> &[u8] {
        if let Self::Delimiter(finder) = self { finder.needle() } else { b"\n" }
    }

    /// Returns the first record's boundary, or `None` if the record may continue past `bytes`.
    pub fn find_first_record(&self, bytes: &[u8]) -> Result<Option<RecordBoundary>> {
        Ok(match self {
            Self::Lines => line_terminators::find_next_line_start(bytes, 0).map(|next| {
                let terminator_len = if bytes[..next].ends_with(b"\r\n") { 2 } else { 1 };
                RecordBoundary::new(next - terminator_len, next)
            }),
            Self::Delimiter(finder) => {
                finder.find(bytes).map(|end| RecordBoundary::new(end, end + finder.needle().len()))
            }
            Self::SequenceFile => {
                sequence_file_adapter::find_record_len(bytes).map(|len| RecordBoundary::new(len, len))
            }
            Self::Csv(dialect) => {
                csv::find_first_record(dialect, bytes, false).map(|(end, next)| RecordBoundary::new(end, next))
            }
            Self::FixedLength(len) => (len.get() <= bytes.len()).then(|| RecordBoundary::new(len.get(), len.get())),
            Self::Tagged(tags) => tags.find_first_record(bytes, false),
            Self::Custom(_) if bytes.is_empty() => None,
            Self::Custom(record_len) => {
                let len = catch_panic(|| record_len(bytes)).context("the input format failed to find a record")?;
                let len = len.filter(|&len| len <= bytes.len());
                ensure!(len != Some(0), "the input format returned a record length of 0, so reading cannot advance");
                len.map(|len| RecordBoundary::new(len, len))
            }
        })
    }

    /// Like [`Self::find_first_record`], for nonempty `bytes` after which no record continues. Returns `None` if they
    /// contain no record.
    pub fn find_first_record_in_chunk(&self, bytes: &[u8]) -> Result<Option<RecordBoundary>> {
        Ok(match self {
            Self::Csv(dialect) => {
                csv::find_first_record(dialect, bytes, true).map(|(end, next)| RecordBoundary::new(end, next))
            }
            Self::Tagged(tags) => tags.find_first_record(bytes, true),
            _ => self.find_first_record(bytes)?.or_else(|| {
                let ends_with_cr = matches!(self, Self::Lines) && bytes.ends_with(b"\r");
                let last_record = RecordBoundary::new(bytes.len() - usize::from(ends_with_cr), bytes.len());
                Some(RecordBoundary { is_truncated: matches!(self, Self::FixedLength(_)), ..last_record })
            }),
        })
    }

    /// The length of all the records that are certainly complete.
    pub fn find_complete_len(&self, bytes: &[u8]) -> Result<usize> {
        match self {
            Self::Lines => return Ok(line_terminators::find_last_line_start(bytes).unwrap_or(0)),
            Self::Csv(dialect) => return Ok(csv::find_complete_len(dialect, bytes)),
            Self::FixedLength(record_len) => return Ok(bytes.len() - bytes.len() % *record_len),
            _ => {}
        }
        let mut len = 0;
        while let Some(boundary) = self.find_first_record(&bytes[len..])? {
            len += boundary.next;
        }
        if let Self::Tagged(tags) = self {
            len += tags.find_gap_len(&bytes[len..]);
        }
        Ok(len)
    }

    /// The number of bytes that [`Self::find_next_start`] needs before `offset`. `None` if records can be found only
    /// from a known record start.
    pub fn look_behind_len(&self) -> Option<usize> {
        match self {
            Self::Lines => Some(0),
            Self::Delimiter(finder) => Some(2 * finder.needle().len()),
            _ => None,
        }
    }

    /// The first record start after `offset` that can be recognised in the middle of a file. For CSV it is only a line
    /// start.
    pub fn find_next_start(&self, bytes: &[u8], offset: usize) -> Option<usize> {
        let Self::Delimiter(finder) = self else { return line_terminators::find_next_line_start(bytes, offset) };
        let len = finder.needle().len();
        let mut search_start = (offset + 1).saturating_sub(len);
        loop {
            let match_start = search_start + finder.find(bytes.get(search_start..)?)?;
            // In `|||`, only the preceding text determines which `||` is the delimiter, so a match that overlaps an
            // earlier one is skipped.
            if finder.find(&bytes[(match_start + 1).saturating_sub(len)..match_start + len - 1]).is_none() {
                return Some(match_start + len);
            }
            search_start = match_start + 1;
        }
    }
}

#[derive(Clone)]
pub(super) struct Tags {
    start: Finder<'static>,
    end: Finder<'static>,
}

impl Tags {
    pub fn new(start_tag: &str, end_tag: &str) -> Self {
        assert!(!start_tag.is_empty() && !end_tag.is_empty(), "the tags of `RecordKind::Tagged` must be nonempty");
        Self { start: Finder::new(start_tag).into_owned(), end: Finder::new(end_tag).into_owned() }
    }

    /// If `is_final`, the end of `bytes` truncates a record that has no end tag.
    fn find_first_record(&self, bytes: &[u8], is_final: bool) -> Option<RecordBoundary> {
        let start = self.start.find(bytes)?;
        let content_start = start + self.start.needle().len();
        let rest = &bytes[content_start..];
        // A start tag such as `<page` may be a prefix of a child element's tag, so only a whole tag truncates a record.
        let next_start = self.start.needle().ends_with(b">").then(|| self.start.find(rest)).flatten();
        let searched_len = next_start.map_or(rest.len(), |next| rest.len().min(next + self.end.needle().len()));
        let (len, is_truncated) = match self.end.find(&rest[..searched_len]) {
            Some(content_len) => (content_len + self.end.needle().len(), false),
            None if is_final => (next_start.unwrap_or(rest.len()), true),
            None => (next_start.filter(|_| searched_len < rest.len())?, true),
        };
        Some(RecordBoundary { start, end: content_start + len, next: content_start + len, is_truncated })
    }

    /// Returns the length of a prefix of `bytes` that certainly precedes the first start tag.
    fn find_gap_len(&self, bytes: &[u8]) -> usize {
        self.start.find(bytes).unwrap_or_else(|| {
            let len = bytes.len().saturating_sub(self.start.needle().len());
            // Splitting a CRLF would count it as two line terminators.
            len - usize::from(bytes[..len].ends_with(b"\r"))
        })
    }
}
