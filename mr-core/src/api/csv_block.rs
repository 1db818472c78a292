//! The CSV settings, and what the reader has already parsed of a block of CSV records.

use std::sync::Arc;

/// The settings with which [`CsvInputFormat`](crate::CsvInputFormat) delimits records and cells.
#[derive(Clone, Debug)]
pub struct CsvDialect {
    /// In descending priority. A record's delimiter is the first of these that it contains outside quotes.
    pub(crate) delimiters: Vec<String>,
    /// The ASCII character that starts a comment line.
    pub(crate) comment: Option<u8>,
    pub(crate) has_quoting: bool,
    pub(crate) trims: bool,
    pub(crate) has_header: bool,
    /// The maximum length in bytes of a record that has a line terminator inside quotes.
    pub(crate) max_multiline_len: usize,
}

/// The header row of one file.
#[derive(Debug)]
pub(crate) struct CsvHeader {
    /// The row's byte offset in the file.
    pub offset: u64,
    pub names: Vec<String>,
    /// The names that occur more than once.
    pub duplicate_names: Vec<String>,
}

#[derive(Clone, Copy)]
pub(crate) struct CsvBlock<'a> {
    pub dialect: &'a CsvDialect,
    pub header: Option<&'a Arc<CsvHeader>>,
    /// `None` if each record must be parsed individually.
    pub cells: Option<CellIndex<'a>>,
}

/// The cell offsets of all records of a block.
#[derive(Clone, Copy)]
pub(crate) struct CellIndex<'a> {
    /// The offset in the block of the ASCII delimiter or line terminator after each cell.
    pub ends: &'a [u32],
    /// For each record, the index in `ends` of its first cell, followed by the total cell count.
    pub first_cells: &'a [u32],
    pub properties: BlockProperties,
}

/// What the tokenizer has detected anywhere in a block.
#[derive(Clone, Copy, Default)]
pub(crate) struct BlockProperties {
    pub delimiter: u8,
    /// Whether all cells consist of graphic ASCII characters other than the quote.
    pub is_plain: bool,
    pub has_cr: bool,
    pub has_quotes: bool,
    pub has_quoted_line_terminator: bool,
    /// Whether the offsets may be insufficient for some record, because of a doubled quote, a comment, or a run of
    /// delimiting spaces.
    pub has_special_records: bool,
}
