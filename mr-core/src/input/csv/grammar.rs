//! The definition of a CSV record and its cells: RFC 4180, with any delimiter and any line terminator.
//!
//! A quote is special only at the start of a cell. A malformed record ends at its first line terminator, so that one
//! stray quote cannot consume the following records. `csv-core` accepts any input and has only single-byte delimiters,
//! so it cannot make these decisions.

use std::ops::Range;

use memchr::{memchr, memchr2, memchr3};

use crate::{
    api::CsvDialect,
    input::line_terminators::{self, BYTE_ORDER_MARK},
};

pub(super) const QUOTE: u8 = b'"';

/// The reason that bytes are not a record.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum SyntaxError {
    UnclosedQuote,
    /// Has the offset of the text.
    TextAfterQuote(usize),
    /// The record has an unquoted delimiter of higher priority than the one tried.
    OtherDelimiter,
    /// The result depends on bytes after the input.
    Incomplete,
}

/// Returns the end of the first record of `bytes`, and the start of the next. Returns `None` if they depend on the
/// bytes that follow, which is never the case if `is_final`.
pub(in crate::input) fn find_first_record(
    dialect: &CsvDialect,
    bytes: &[u8],
    is_final: bool,
) -> Option<(usize, usize)> {
    let end = find_record_end(dialect, bytes, is_final)?;
    if !is_final && &bytes[end..] == b"\r" {
        return None;
    }
    Some((end, line_terminators::skip_terminator(bytes, end).min(bytes.len())))
}

/// Returns the offset of the first record's line terminator, or `bytes.len()` if it has none and `is_final`.
pub(super) fn find_record_end(dialect: &CsvDialect, bytes: &[u8], is_final: bool) -> Option<usize> {
    let eof_offset = is_final.then_some(bytes.len());
    let Some(first_match) = memchr3(QUOTE, b'\n', b'\r', bytes) else { return eof_offset };
    let Some(line_end) = memchr2(b'\n', b'\r', &bytes[first_match..]) else { return eof_offset };
    let line_end = first_match + line_end;
    let start = bytes.len() - strip_byte_order_marks(bytes).len();
    let max_len = dialect.max_multiline_len;
    if line_end == first_match || line_end >= max_len || !dialect.has_quoting || is_comment(dialect, &bytes[start..]) {
        return Some(line_end);
    }
    let input_end = match bytes.len() > max_len {
        true => InputEnd::LengthLimit,
        false if is_final => InputEnd::Final,
        false => InputEnd::Partial,
    };
    match scan_record(dialect, &bytes[start..bytes.len().min(max_len + 1)], input_end, |_, _| {}) {
        Ok(end) => Some(start + end),
        Err(SyntaxError::Incomplete) => None,
        Err(_) => Some(line_end),
    }
}

pub(super) fn is_comment(dialect: &CsvDialect, record: &[u8]) -> bool {
    dialect.comment.is_some() && record.first().copied() == dialect.comment
}

pub(super) fn strip_byte_order_marks(mut record: &[u8]) -> &[u8] {
    while let Some(rest) = record.strip_prefix(BYTE_ORDER_MARK) {
        record = rest;
    }
    record
}

/// What the end of the input of [`scan_record`] means.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum InputEnd {
    /// It terminates a record.
    Final,
    /// More bytes follow.
    Partial,
    /// A record that extends to it is too long.
    LengthLimit,
}

/// Chooses the delimiter of the first record of `bytes`, and returns the record's end.
///
/// Calls `visit` with the index and the byte range of each cell, including its quotes. The index restarts at 0 for each
/// delimiter that is tried.
pub(super) fn scan_record(
    dialect: &CsvDialect,
    bytes: &[u8],
    input_end: InputEnd,
    mut visit: impl FnMut(usize, Range<usize>),
) -> Result<usize, SyntaxError> {
    let mut reported_error = SyntaxError::UnclosedQuote;
    for delimiter_index in (0..dialect.delimiters.len()).rev() {
        let mut cell_count = 0;
        let result = scan_cells(dialect, delimiter_index, bytes, |cell| {
            visit(cell_count, cell);
            cell_count += 1;
        });
        let reaches_input_end = match result {
            Ok(end) => end == bytes.len(),
            // The text may be the start of a delimiter.
            Err(SyntaxError::TextAfterQuote(offset)) => memchr2(b'\n', b'\r', &bytes[offset..]).is_none(),
            Err(error) => error == SyntaxError::UnclosedQuote,
        };
        match result {
            _ if reaches_input_end && input_end == InputEnd::Partial => return Err(SyntaxError::Incomplete),
            _ if reaches_input_end && input_end == InputEnd::LengthLimit => {}
            Ok(end) if cell_count > 1 || delimiter_index + 1 == dialect.delimiters.len() => return Ok(end),
            // Leading and trailing spaces separate no cells, but no other delimiter accepts them.
            Ok(end) if dialect.delimiters[delimiter_index] == " " => return Ok(end),
            Ok(_) | Err(SyntaxError::OtherDelimiter) => {}
            Err(error) => reported_error = error,
        }
    }
    Err(reported_error)
}

/// Calls `visit` for each cell of the first record of `bytes`, using one delimiter, and returns the record's end.
fn scan_cells(
    dialect: &CsvDialect,
    delimiter_index: usize,
    bytes: &[u8],
    mut visit: impl FnMut(Range<usize>),
) -> Result<usize, SyntaxError> {
    let delimiter = dialect.delimiters[delimiter_index].as_bytes();
    let matches_at =
        |offset: usize, text: &[u8]| bytes.get(offset) == text.first() && bytes[offset..].starts_with(text);
    let is_at_line_end = |offset: usize| matches!(bytes.get(offset), None | Some(b'\n' | b'\r'));
    let is_at_other_delimiter =
        |offset: usize| dialect.delimiters[..delimiter_index].iter().any(|other| matches_at(offset, other.as_bytes()));
    let skip_padding = |mut offset: usize| {
        while dialect.trims && matches_at(offset, b" ") && !matches_at(offset, delimiter) {
            offset += 1;
        }
        offset
    };

    let mut offset = 0;
    loop {
        if delimiter == b" " {
            while matches_at(offset, b" ") {
                offset += 1;
            }
            if is_at_line_end(offset) {
                return Ok(offset);
            }
        }
        let start = skip_padding(offset);
        if dialect.has_quoting && bytes.get(start) == Some(&QUOTE) {
            let end = find_quoted_cell_end(bytes, start).ok_or(SyntaxError::UnclosedQuote)?;
            visit(start..end);
            offset = skip_padding(end);
        } else {
            let start = offset;
            while !is_at_line_end(offset) && !matches_at(offset, delimiter) && !is_at_other_delimiter(offset) {
                offset += 1;
            }
            visit(start..offset);
        }
        if is_at_line_end(offset) {
            return Ok(offset);
        } else if is_at_other_delimiter(offset) {
            return Err(SyntaxError::OtherDelimiter);
        } else if !matches_at(offset, delimiter) {
            return Err(SyntaxError::TextAfterQuote(offset));
        }
        offset += delimiter.len();
    }
}

/// Returns the offset after the quote that closes the one at `start`.
fn find_quoted_cell_end(bytes: &[u8], start: usize) -> Option<usize> {
    let mut offset = start;
    while bytes.get(offset) == Some(&QUOTE) {
        offset += memchr(QUOTE, &bytes[offset + 1..])? + 2;
    }
    Some(offset)
}
