//! The general parser, which copies and unquotes the cells of one record.

use anyhow::{Result, bail, ensure};
use itertools::Itertools;

use super::grammar::{self, InputEnd, QUOTE, SyntaxError};
use crate::api::{CsvDialect, CsvHeader};

/// Limits the memory of a record's cell offsets.
const MAX_CELL_COUNT: usize = 1 << 20;
/// A parser with larger buffers is not worth retaining.
const MAX_RETAINED_BYTES: usize = 256 << 10;

pub(in crate::input) struct RecordParser {
    reader: csv_core::Reader,
    /// The unquoted cells, each followed by one ASCII byte.
    text: Vec<u8>,
    ends: Vec<u32>,
}

impl RecordParser {
    pub fn new() -> Self {
        Self { reader: csv_core::Reader::new(), text: Vec::new(), ends: Vec::new() }
    }

    /// Returns the cells of `record` as a text, in which one ASCII byte follows each cell, and the offset of each such
    /// byte. Returns `None` for a comment or a blank record.
    pub fn parse(&mut self, dialect: &CsvDialect, record: &str) -> Result<Option<(&str, &[u32])>> {
        let record = record.as_bytes();
        let splits_at_spaces = || dialect.delimiters.iter().any(|delimiter| delimiter == " ");
        let has_no_cells = record.is_empty() || record.iter().all(|&byte| byte == b' ') && splits_at_spaces();
        if has_no_cells || grammar::is_comment(dialect, record) {
            return Ok(None);
        }
        self.ends.clear();
        let scan_result = grammar::scan_record(dialect, record, InputEnd::Final, |index, cell| {
            if index == 0 {
                self.text.clear();
                self.ends.clear();
            }
            if index <= MAX_CELL_COUNT {
                self.append_cell(&record[cell], dialect.has_quoting);
            }
        });
        match scan_result {
            Ok(end) => ensure!(end == record.len(), "the record has a line terminator outside quotes"),
            Err(SyntaxError::TextAfterQuote(_)) => {
                bail!("text follows the closing quote of a cell; a quote inside a quoted cell must be doubled")
            }
            Err(_) => bail!(
                "a quoted cell has no valid closing quote within {} bytes (csv.max.multiline.bytes)",
                dialect.max_multiline_len
            ),
        }
        ensure!(self.ends.len() <= MAX_CELL_COUNT, "the record has more than {MAX_CELL_COUNT} columns");
        let text = str::from_utf8(&self.text)?;
        let is_blank = self.ends.is_empty() || dialect.trims && text.trim_start().is_empty();
        Ok((!is_blank).then_some((text, &self.ends)))
    }

    fn append_cell(&mut self, cell: &[u8], has_quoting: bool) {
        if has_quoting && cell.first() == Some(&QUOTE) {
            let start = self.text.len();
            self.text.resize(start + cell.len(), 0);
            self.reader.reset();
            let (_, _, unquoted_len) = self.reader.read_field(cell, &mut self.text[start..]);
            self.text.truncate(start + unquoted_len);
        } else {
            self.text.extend_from_slice(cell);
        }
        self.ends.push(self.text.len() as u32);
        self.text.push(b' ');
    }

    pub fn has_large_buffers(&self) -> bool {
        self.text.capacity() > MAX_RETAINED_BYTES
    }
}

/// Returns the first record of `bytes` that is neither blank nor a comment, as a header. `bytes` start with a record,
/// at `offset` in their file. A malformed header has no names; it is reported when it is mapped.
pub(in crate::input) fn find_header(
    dialect: &CsvDialect,
    bytes: &[u8],
    offset: u64,
    is_final: bool,
) -> Option<CsvHeader> {
    let (mut parser, mut start) = (RecordParser::new(), 0);
    while start < bytes.len() {
        let (end, next_start) = grammar::find_first_record(dialect, &bytes[start..], is_final)?;
        let record = String::from_utf8_lossy(grammar::strip_byte_order_marks(&bytes[start..start + end]));
        let Some((text, ends)) = parser.parse(dialect, &record).unwrap_or(Some(("", &[]))) else {
            start += next_start;
            continue;
        };
        let (mut names, mut cell_start) = (Vec::new(), 0);
        for &cell_end in ends {
            names.push(text[cell_start..cell_end as usize].trim().to_owned());
            cell_start = cell_end as usize + 1;
        }
        while names.pop_if(|name| name.is_empty()).is_some() {}
        let duplicate_names = names.iter().duplicates().cloned().collect();
        return Some(CsvHeader { offset: offset + start as u64, names, duplicate_names });
    }
    None
}
