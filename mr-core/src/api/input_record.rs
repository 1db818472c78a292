//! Raw input records, after the engine has delimited them and before an input format parses them.

use std::ops::Range;

use anyhow::{Result, anyhow, ensure};
use mr_io::encoding::UNDECODABLE_LINE_MESSAGE;

use super::{BlockProperties, CsvBlock, Environment, byte_search::count_line_ends};

/// The validation that a record still requires before it can be used as text.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum TextCheck {
    /// The whole block has been validated.
    Passed,
    Utf8,
    Utf8AndNoNul,
}

/// Consecutive records of one file that fit in a core's cache, or a single long record.
///
/// The bytes are the worker's private copy, so they cannot change after validation.
pub(crate) struct Block<'a> {
    bytes: &'a [u8],
    starts: &'a [u32],
    ends: &'a [u32],
    check: TextCheck,
    /// The offset of `bytes` in the decompressed and decoded file.
    offset: u64,
    pub layout: BlockLayout<'a>,
}

/// The structure of a block, beyond its record offsets.
#[derive(Clone, Copy, Default)]
pub(crate) struct BlockLayout<'a> {
    pub csv: Option<CsvBlock<'a>>,
    /// Whether records are located by line number, although they may span or skip lines.
    pub has_multiline_records: bool,
    /// Whether the records are lines, with only a line terminator between each two.
    pub has_adjacent_lines: bool,
    /// See [`Record::is_truncated`].
    pub is_last_truncated: bool,
}

impl<'a> Block<'a> {
    /// # Safety
    /// With [`TextCheck::Passed`], the bytes from each start to its end must be UTF-8. `layout` must describe these
    /// records.
    pub unsafe fn new(
        bytes: &'a [u8],
        offset: u64,
        (starts, ends): (&'a [u32], &'a [u32]),
        check: TextCheck,
        layout: BlockLayout<'a>,
    ) -> Self {
        Self { bytes, starts, ends, check, offset, layout }
    }

    /// Returns the number of lines before the record at `index`, or in the whole block if `index` is its length. A
    /// record counts as one line unless the block has multiline records.
    pub fn count_lines_before(&self, index: usize) -> u64 {
        match self.layout.has_multiline_records {
            true => count_line_ends(&self.bytes[..self.get_start(index)]),
            false => index as u64,
        }
    }

    /// Returns the number of lines from the start of the record at `index` to the next record or the block's end.
    pub fn count_record_lines(&self, index: usize) -> u64 {
        match self.layout.has_multiline_records {
            true => count_line_ends(&self.bytes[self.get_start(index)..self.get_start(index + 1)]),
            false => 1,
        }
    }

    fn get_start(&self, index: usize) -> usize {
        self.starts.get(index).map_or(self.bytes.len(), |&start| start as usize)
    }

    /// See [`Record::is_truncated`].
    #[inline(always)]
    pub fn is_truncated(&self, index: usize) -> bool {
        self.layout.is_last_truncated && index + 1 == self.len()
    }

    pub fn len(&self) -> usize {
        self.ends.len()
    }

    /// A record's offset in the file, and its bytes.
    pub fn get(&self, index: usize) -> (u64, &'a [u8]) {
        let (start, end) = (self.starts[index], self.ends[index]);
        (self.offset + u64::from(start), &self.bytes[start as usize..end as usize])
    }

    /// Returns the records at `indexes` with the line terminators between them, if they are valid, adjacent lines.
    pub fn get_lines(&self, indexes: Range<usize>) -> Option<&'a str> {
        if !self.layout.has_adjacent_lines {
            return None;
        }
        let (start, end) = (*self.starts[indexes.clone()].first()?, *self.ends[indexes].last()?);
        let bytes = &self.bytes[start as usize..end as usize];
        match self.check {
            // SAFETY: each line is UTF-8, and so are the line terminators.
            TextCheck::Passed => Some(unsafe { str::from_utf8_unchecked(bytes) }),
            check => check.validate(bytes).ok(),
        }
    }

    #[inline(always)]
    pub fn records(
        &'a self,
        indexes: Range<usize>,
        file: &'a str,
        environment: &'a Environment,
    ) -> impl Iterator<Item = Record<'a>> {
        let Self { bytes, check, offset, .. } = *self;
        self.starts[indexes.clone()].iter().zip(&self.ends[indexes.clone()]).zip(indexes).map(
            #[inline(always)]
            move |((&start, &end), index)| {
                let (bytes, offset) = (&bytes[start as usize..end as usize], offset + u64::from(start));
                Record { bytes, check, offset, file, environment, block: self, index }
            },
        )
    }
}

/// One record of the input, for an [`InputFormat`](crate::InputFormat) to convert to a key and a value.
#[derive(Clone, Copy)]
pub struct Record<'a> {
    bytes: &'a [u8],
    check: TextCheck,
    offset: u64,
    file: &'a str,
    pub(crate) environment: &'a Environment,
    block: &'a Block<'a>,
    /// The record's index in `block`.
    index: usize,
}

impl<'a> Record<'a> {
    /// Returns the record as text, or an error if it is not valid text. Propagating the error makes it a bad record.
    #[inline(always)]
    pub fn text(&self) -> Result<&'a str> {
        if self.check == TextCheck::Passed {
            // SAFETY: the caller of `Block::new` guarantees that the bytes are UTF-8.
            return Ok(unsafe { str::from_utf8_unchecked(self.bytes) });
        }
        std::hint::cold_path();
        self.check.validate(self.bytes)
    }

    /// The record's bytes. A line excludes its terminator.
    #[inline(always)]
    pub fn bytes(&self) -> &'a [u8] {
        self.bytes
    }

    /// The byte offset of the record in the decompressed and decoded file.
    #[inline(always)]
    pub fn offset(&self) -> u64 {
        self.offset
    }

    /// The label of the record's file, as [`MapContext::file`](crate::MapContext::file) returns it.
    #[inline(always)]
    pub fn file(&self) -> &'a str {
        self.file
    }

    /// Whether a [fixed-length](crate::RecordKind::FixedLength) record is too short, or a
    /// [tagged](crate::RecordKind::Tagged) record has no end tag.
    #[inline(always)]
    pub fn is_truncated(&self) -> bool {
        self.block.is_truncated(self.index)
    }

    #[inline(always)]
    pub(crate) fn csv_block(&self) -> Option<&'a CsvBlock<'a>> {
        self.block.layout.csv.as_ref()
    }

    /// If the block is tokenized, returns its properties, and the block offsets of this record's start and of the end
    /// of each of its cells.
    #[inline(always)]
    pub(crate) fn get_cell_ends(&self) -> Option<(BlockProperties, u32, &'a [u32])> {
        let cells = self.csv_block()?.cells.as_ref()?;
        let (next_cell, first_cell) = (cells.first_cells[self.index + 1], cells.first_cells[self.index]);
        let start = (self.offset - self.block.offset) as u32;
        Some((cells.properties, start, &cells.ends[first_cell as usize..next_cell as usize]))
    }
}

impl TextCheck {
    #[inline(never)]
    pub fn validate(self, bytes: &[u8]) -> Result<&str> {
        let has_nul = self == Self::Utf8AndNoNul && memchr::memchr(0, bytes).is_some();
        ensure!(!has_nul, "the record contains a NUL byte, so it is not text; a part of the file may be UTF-16");
        simdutf8::basic::from_utf8(bytes).map_err(|_| anyhow!(UNDECODABLE_LINE_MESSAGE))
    }
}
