//! Finds the records in a chunk and validates their text, one block at a time.

use std::sync::Arc;

use anyhow::Result;
use memchr::memmem;

use super::{
    csv::BlockTokenizer,
    line_terminators::{self, BLOCK_BYTES, BYTE_ORDER_MARK, LineScan},
    reader_config::{Contents, ReaderConfig},
    record_splitter::RecordSplitter,
};
use crate::api::{Block, BlockLayout, CellIndex, CsvBlock, CsvDialect, CsvHeader, TextCheck};

const MAX_ASCII_BYTE: u8 = 0x7F;

#[derive(Default)]
pub(super) struct BlockScanner {
    records: RecordOffsets,
    tokenizer: BlockTokenizer,
}

/// The record offsets of the current block. The vectors never shrink; `count` is the number of valid entries.
#[derive(Default)]
struct RecordOffsets {
    starts: Vec<u32>,
    ends: Vec<u32>,
    count: usize,
    is_last_truncated: bool,
}

/// The result of [`BlockScanner::scan`].
pub(super) struct ScannedBlock<'a> {
    pub block: Block<'a>,
    /// The number of input bytes that the block covers.
    pub len: usize,
    /// Whether a byte-order mark was removed from a record, so that the bytes differ from the file's.
    pub has_removed_bom: bool,
}

impl BlockScanner {
    /// Scans the first block of `bytes`, which are whole records from `offset` in their file on.
    pub fn scan<'a>(
        &'a mut self,
        config: &'a ReaderConfig,
        csv_header: Option<&'a Arc<CsvHeader>>,
        bytes: &'a mut [u8],
        offset: u64,
    ) -> Result<ScannedBlock<'a>> {
        let Self { records, tokenizer } = self;
        let has_bom = offset == 0 && config.removes_line_boms && bytes.starts_with(BYTE_ORDER_MARK);
        let skipped_len = if has_bom { BYTE_ORDER_MARK.len() } else { 0 };
        let bytes = &mut bytes[skipped_len..];
        assert!(u32::try_from(bytes.len()).is_ok());
        (records.count, records.is_last_truncated) = (0, false);

        let short_lines_len = match config.has_line_terminators() {
            true if bytes.len() <= BLOCK_BYTES => Some(bytes.len()),
            true => line_terminators::find_last_line_start(&bytes[..BLOCK_BYTES]),
            false => None,
        };
        let (mut cells, mut has_adjacent_lines) = (None, false);
        // `max_byte` is an upper bound on the block's bytes. It and `may_have_nul` decide which checks are needed.
        let (len, may_have_nul, max_byte) = match (&config.splitter, short_lines_len) {
            (RecordSplitter::Lines, Some(len)) => {
                let scan = records.find_lines(&bytes[..len]);
                has_adjacent_lines = true;
                (len, scan.has_nul, scan.max_byte)
            }
            (RecordSplitter::Csv(dialect), Some(len))
                if let Some((len, index)) = records.tokenize_csv(tokenizer, dialect, &bytes[..len]) =>
            {
                cells = Some(index);
                if index.properties.is_plain { (len, false, MAX_ASCII_BYTE) } else { (len, true, u8::MAX) }
            }
            _ => (records.find_records(config, bytes)?, true, u8::MAX),
        };
        let bytes = &mut bytes[..len];
        let has_nul = config.forbids_nuls() && may_have_nul && memchr::memchr(0, bytes).is_some();
        let has_inner_bom = config.removes_line_boms
            && max_byte >= BYTE_ORDER_MARK[0]
            && memmem::find(bytes, BYTE_ORDER_MARK).is_some();
        if has_nul && config.splits_records_at_holes() {
            records.split_at_holes(bytes);
        }
        let validation = match config.contents {
            _ if has_nul && config.forbids_nuls() => TextCheck::Utf8AndNoNul,
            _ if max_byte.is_ascii() => TextCheck::Passed,
            Contents::Text { .. } if config.reads_lines() && simdutf8::basic::from_utf8(bytes).is_ok() => {
                TextCheck::Passed
            }
            _ => TextCheck::Utf8,
        };
        // As in Hadoop, a record directly after the BOM has offset 0. Later offsets include the BOM, so they start a
        // new block.
        let follows_bom = has_bom && records.count > 0 && records.starts[0] == 0;
        let block_offset = if follows_bom { 0 } else { offset + skipped_len as u64 };
        let mut len = len;
        if follows_bom && records.count > 1 {
            (len, records.count, records.is_last_truncated) = (records.starts[1] as usize, 1, false);
        }
        let has_removed_bom = has_inner_bom && records.remove_byte_order_marks(bytes);

        let mut layout = BlockLayout {
            has_adjacent_lines: has_adjacent_lines && !has_nul && !has_removed_bom,
            is_last_truncated: records.is_last_truncated,
            ..BlockLayout::default()
        };
        match &config.splitter {
            RecordSplitter::Csv(dialect) => {
                layout.has_multiline_records = cells.is_none_or(|cells| cells.properties.has_quoted_line_terminator);
                // Only the general parser skips the header.
                let has_header = csv_header.is_some_and(|header| offset <= header.offset);
                let cells = cells.filter(|_| !(has_header || has_nul || has_removed_bom));
                layout.csv = Some(CsvBlock { dialect, header: csv_header, cells });
            }
            RecordSplitter::Tagged(_) => layout.has_multiline_records = true,
            _ => {}
        }
        let offsets = (&records.starts[..records.count], &records.ends[..records.count]);
        // SAFETY: with `Passed` the block was UTF-8. It is split only around line terminators or delimiters, and only
        // byte-order marks were removed from its records; all of these are whole characters. The cell offsets are
        // discarded if the records have changed since tokenization.
        let block = unsafe { Block::new(&bytes[..len], block_offset, offsets, validation, layout) };
        Ok(ScannedBlock { block, len: skipped_len + len, has_removed_bom })
    }
}

impl RecordOffsets {
    /// Removes the byte-order marks that start a record or a line in it, and returns whether there were any.
    ///
    /// Each record is compacted in place and keeps its start, because split boundaries depend on its offset.
    #[cold]
    fn remove_byte_order_marks(&mut self, bytes: &mut [u8]) -> bool {
        let mut has_removed_bom = false;
        for index in 0..self.count {
            let (start, end) = (self.starts[index] as usize, self.ends[index] as usize);
            let (mut source, mut target) = (start, start);
            while source < end {
                let starts_line = target == start || matches!(bytes[target - 1], b'\n' | b'\r');
                if starts_line && bytes[source..end].starts_with(BYTE_ORDER_MARK) {
                    source += BYTE_ORDER_MARK.len();
                } else {
                    bytes[target] = bytes[source];
                    (source, target) = (source + 1, target + 1);
                }
            }
            self.ends[index] = target as u32;
            has_removed_bom |= target < end;
            // A mark with no line end after it is an empty file, which has no record.
            if target == start && start < end && end == bytes.len() {
                self.count -= 1;
            }
        }
        has_removed_bom
    }

    fn find_lines(&mut self, bytes: &[u8]) -> LineScan {
        self.reserve_lines(bytes);
        let scan = line_terminators::scan_lines(bytes, &mut self.ends);
        self.count = scan.terminator_count;
        self.compute_starts(bytes, scan.has_cr);
        // The last line needs no line end.
        self.ends[self.count] = bytes.len() as u32;
        self.count += usize::from((self.starts[self.count] as usize) < bytes.len());
        scan
    }

    /// Returns the total length and the cells of the complete records in `lines`, if the tokenizer can find them.
    fn tokenize_csv<'t>(
        &mut self,
        tokenizer: &'t mut BlockTokenizer,
        dialect: &CsvDialect,
        lines: &[u8],
    ) -> Option<(usize, CellIndex<'t>)> {
        self.reserve_lines(lines);
        let (count, cells) = tokenizer.tokenize(dialect, lines, &mut self.ends)?;
        self.count = count;
        self.compute_starts(lines, cells.properties.has_cr);
        Some((lines.len().min(self.starts[count] as usize), cells))
    }

    fn reserve_lines(&mut self, bytes: &[u8]) {
        if self.ends.len() < bytes.len() + 65 {
            self.ends.resize(bytes.len() + 65, 0);
            self.starts.resize(bytes.len() + 65, 0);
        }
    }

    /// Sets the start of each line, and of the one after the last, from the offsets of the line terminators.
    fn compute_starts(&mut self, bytes: &[u8], has_cr: bool) {
        self.starts[0] = 0;
        let pairs = self.starts[1..].iter_mut().zip(&self.ends[..self.count]);
        if has_cr {
            pairs.for_each(|(start, &end)| *start = line_terminators::skip_terminator(bytes, end as usize) as u32);
        } else {
            pairs.for_each(|(start, &end)| *start = end + 1);
        }
    }

    /// Finds records one at a time until they fill a block or one is truncated, and returns their total length.
    fn find_records(&mut self, config: &ReaderConfig, bytes: &[u8]) -> Result<usize> {
        let mut offset = 0;
        while offset < bytes.len().min(BLOCK_BYTES) && !self.is_last_truncated {
            let Some(boundary) = config.splitter.find_first_record_in_chunk(&bytes[offset..])? else {
                return Ok(bytes.len());
            };
            self.push(offset + boundary.start, offset + boundary.end);
            self.is_last_truncated = boundary.is_truncated;
            offset += boundary.next;
        }
        if bytes.is_empty() && config.contents == Contents::WholeFile {
            self.push(0, 0);
        }
        Ok(offset)
    }

    /// Replaces each record that has holes with the text between them.
    fn split_at_holes(&mut self, bytes: &[u8]) {
        let records: Vec<_> =
            self.starts.iter().zip(&self.ends).take(self.count).map(|(&start, &end)| (start, end)).collect();
        self.count = 0;
        for (record_start, end) in records {
            let (record_start, end) = (record_start as usize, end as usize);
            let mut start = record_start;
            while let Some(hole) = line_terminators::find_first_hole(&bytes[start..end]) {
                // Byte-order marks alone are an empty file, as they are at the end of a chunk.
                if bytes[start..start + hole.start].chunks(BYTE_ORDER_MARK.len()).any(|part| part != BYTE_ORDER_MARK) {
                    self.push(start, start + hole.start);
                }
                start += hole.end;
            }
            if start == record_start || start < end {
                self.push(start, end);
            }
        }
    }

    fn push(&mut self, start: usize, end: usize) {
        if self.count == self.ends.len() {
            self.starts.push(0);
            self.ends.push(0);
        }
        (self.starts[self.count], self.ends[self.count]) = (start as u32, end as u32);
        self.count += 1;
    }
}
