//! Finds the header and record starts of a seekable CSV file, so that workers can start in the middle of it.
//!
//! A line start is a record start unless a record with a quoted line terminator spans it. Such a record has at most
//! `max_multiline_len` bytes, so it is enough to parse each line in that distance as if it started a record. If that
//! is inconclusive, the file is parsed from the nearest known record start. Neither method guesses.

use std::{
    collections::BTreeMap,
    ops::Range,
    sync::{Arc, Mutex},
};

use anyhow::Result;
use memchr::{memrchr, memrchr2};
use mr_io::sync::lock;

use super::{
    grammar::{self, QUOTE},
    record_parser::find_header,
    tokenizer::find_complete_len,
};
use crate::{
    api::{CsvDialect, CsvHeader},
    input::{line_terminators, long_records::make_record_too_long_error, snapshot::Snapshot},
};

const MIN_WINDOW_BYTES: usize = 4 << 10;
/// The read size when a long range is parsed.
const SCAN_WINDOW_BYTES: usize = 256 << 10;

pub(in crate::input) struct CsvFileIndex<'a> {
    dialect: &'a CsvDialect,
    snapshot: Arc<Snapshot>,
    max_window_bytes: usize,
    pub header: Option<Arc<CsvHeader>>,
    /// Maps each line start that has been aligned to its record start.
    record_starts: Mutex<BTreeMap<u64, u64>>,
}

impl<'a> CsvFileIndex<'a> {
    pub fn new(dialect: &'a CsvDialect, snapshot: Arc<Snapshot>, max_record_len: usize) -> Result<Self> {
        let max_window_bytes = max_record_len.max(2 * SCAN_WINDOW_BYTES);
        let mut index = Self { dialect, snapshot, max_window_bytes, header: None, record_starts: Mutex::default() };
        if dialect.has_header {
            index.header = index.read_header()?.map(Arc::new);
        }
        Ok(index)
    }

    fn read_header(&self) -> Result<Option<CsvHeader>> {
        let mut window_bytes = MIN_WINDOW_BYTES;
        loop {
            let (bytes, is_final) = self.read_window(0, window_bytes)?;
            let header = find_header(self.dialect, &bytes, 0, is_final);
            if header.is_some() || is_final {
                return Ok(header);
            }
            window_bytes = self.grow_window(window_bytes)?;
        }
    }

    /// Returns the first record start at or after `line_start`, or the file's length if there is none.
    pub fn align_to_record(&self, line_start: u64) -> Result<u64> {
        if !self.dialect.has_quoting || line_start == self.snapshot.len() {
            return Ok(line_start);
        }
        let mut start = lock(&self.record_starts).range(..=line_start).next_back().map_or(0, |(_, &start)| start);
        let look_behind_len = self.dialect.max_multiline_len + self.dialect.max_multiline_len / 4;
        if start + (look_behind_len as u64) < line_start && look_behind_len <= self.max_window_bytes {
            let window_start = line_start - look_behind_len as u64;
            if let Some(offset) = find_unambiguous_start(self.dialect, &self.read(window_start..line_start)?) {
                start = window_start + offset as u64;
            }
        }
        while start < line_start {
            start = self.skip_records(start, line_start)?;
        }
        lock(&self.record_starts).insert(line_start, start);
        Ok(start)
    }

    /// Returns a record start after the one at `start`. It is past `target` only if one record spans `target`.
    fn skip_records(&self, start: u64, target: u64) -> Result<u64> {
        let distance = (target - start).min(SCAN_WINDOW_BYTES as u64) as usize;
        let mut window_bytes = distance + MIN_WINDOW_BYTES;
        loop {
            let (bytes, is_final) = self.read_window(start, window_bytes)?;
            if let len @ 1.. = find_complete_len(self.dialect, &bytes[..distance]) {
                return Ok(start + len as u64);
            }
            if let Some((_, next_start)) = grammar::find_first_record(self.dialect, &bytes, is_final) {
                return Ok(start + next_start as u64);
            }
            if window_bytes > self.dialect.max_multiline_len + 2 {
                return self.skip_long_line(start);
            }
            window_bytes = self.grow_window(window_bytes)?;
        }
    }

    /// Returns the start of the line after the one that contains `offset`, without holding that line in memory.
    fn skip_long_line(&self, mut offset: u64) -> Result<u64> {
        loop {
            let (bytes, is_final) = self.read_window(offset, SCAN_WINDOW_BYTES)?;
            if let Some(next_start) =
                line_terminators::find_next_line_start(&bytes, 0).or(is_final.then_some(bytes.len()))
            {
                return Ok(offset + next_start as u64);
            }
            // The last byte is rescanned, in case it is the CR of a CRLF.
            offset += bytes.len() as u64 - 1;
        }
    }

    fn grow_window(&self, window_bytes: usize) -> Result<usize> {
        match window_bytes < self.max_window_bytes {
            true => Ok(self.max_window_bytes.min(2 * window_bytes)),
            false => Err(make_record_too_long_error("record", self.max_window_bytes)),
        }
    }

    /// Returns up to `max_len` bytes from `start`, and whether they reach the end of the file.
    fn read_window(&self, start: u64, max_len: usize) -> Result<(Vec<u8>, bool)> {
        let end = self.snapshot.len().min(start + max_len as u64);
        let (mut bytes, is_final) = (self.read(start..end)?, end == self.snapshot.len());
        while is_final && bytes.pop_if(|byte| *byte == line_terminators::CTRL_Z).is_some() {}
        Ok((bytes, is_final))
    }

    fn read(&self, range: Range<u64>) -> Result<Vec<u8>> {
        let mut bytes = vec![0; (range.end - range.start) as usize];
        self.snapshot.read(&mut bytes, range.start)?;
        Ok(bytes)
    }
}

/// Returns an offset in `bytes` that is a record start whatever precedes them. `bytes` end at a line start.
fn find_unambiguous_start(dialect: &CsvDialect, bytes: &[u8]) -> Option<usize> {
    let (mut candidate, mut unchecked_len) = (bytes.len(), bytes.len());
    loop {
        // A record that starts at or before this offset cannot extend to `candidate` by quoting.
        let search_start = candidate.checked_sub(dialect.max_multiline_len + 1)?;
        let unchecked_bytes = &bytes[search_start..unchecked_len];
        let line_start =
            memrchr(QUOTE, unchecked_bytes).and_then(|quote| memrchr2(b'\n', b'\r', &unchecked_bytes[..quote]));
        let Some(line_start) = line_start.map(|terminator| search_start + terminator + 1) else {
            return Some(candidate);
        };
        if grammar::find_record_end(dialect, &bytes[line_start..candidate], false).is_none() {
            candidate = line_start;
        }
        unchecked_len = line_start;
    }
}
