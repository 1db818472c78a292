//! Finds all delimiters and line terminators of a block in one SIMD pass.
//!
//! Quoting is *regular* if each quote starts a cell, ends one, or is doubled inside one. The parity of the quote count
//! then determines whether a byte is quoted. A block with any other quote is left to [`grammar`].

use memchr::{memchr, memmem};

use super::grammar::{self, QUOTE};
use crate::{
    api::{BlockProperties, CellIndex, CsvDialect},
    input::line_terminators::{self, BLOCK_BYTES, write_offsets},
    util::platform::cpu::{ByteMatcher, multiversioned},
};

/// The cell offsets of the current block. The vectors never shrink.
#[derive(Default)]
pub(in crate::input) struct BlockTokenizer {
    cell_ends: Vec<u32>,
    first_cells: Vec<u32>,
}

impl BlockTokenizer {
    /// Tokenizes `lines`, which start with a record, and writes the end offset of each complete record to
    /// `record_ends`. Returns their count and cells, or `None` if [`grammar`] must parse the block.
    pub fn tokenize(
        &mut self,
        dialect: &CsvDialect,
        lines: &[u8],
        record_ends: &mut [u32],
    ) -> Option<(usize, CellIndex<'_>)> {
        if self.cell_ends.len() < lines.len() + 66 {
            self.cell_ends.resize(lines.len() + 66, 0);
            self.first_cells.resize(lines.len() + 66, 0);
        }
        let (cell_ends, first_cells) = (&mut self.cell_ends[..], &mut self.first_cells[..]);
        let (properties, record_count) = multiversioned!(tokenize_csv_block, |matcher| {
            let (mut cell_count, mut record_count) = (0, 0);
            let properties = scan_masks(
                matcher,
                dialect,
                lines,
                #[inline(always)]
                |base, separators, line_ends| {
                    let counts = &mut first_cells[record_count + 1..];
                    record_count += write_cell_counts(separators, line_ends, cell_count as u32, counts);
                    cell_count += write_offsets(separators, base, &mut cell_ends[cell_count..]);
                },
            );
            (properties, record_count)
        });
        let properties = properties.filter(|_| record_count > 0)?;
        for (end, &next_first_cell) in record_ends.iter_mut().zip(&self.first_cells[1..=record_count]) {
            *end = self.cell_ends[next_first_cell as usize - 1];
        }
        Some((record_count, CellIndex { ends: &self.cell_ends, first_cells: &self.first_cells, properties }))
    }
}

/// For each bit of `line_ends`, writes `cell_count` plus the number of `separators` up to and including that bit.
/// Returns the number of bits.
#[inline(always)]
fn write_cell_counts(separators: u64, mut line_ends: u64, cell_count: u32, counts: &mut [u32]) -> usize {
    let line_count = line_ends.count_ones() as usize;
    for group in counts[..64].as_chunks_mut::<4>().0 {
        for count in group {
            *count = cell_count + (separators & (line_ends ^ line_ends.wrapping_sub(1))).count_ones();
            line_ends &= line_ends.wrapping_sub(1);
        }
        if line_ends == 0 {
            break;
        }
    }
    line_count
}

/// Returns the length of the records of `bytes` that are complete whatever follows. `bytes` start with a record.
pub(in crate::input) fn find_complete_len(dialect: &CsvDialect, bytes: &[u8]) -> usize {
    let mut len = 0;
    while let Some(quote) = memchr(QUOTE, &bytes[len..]).filter(|_| dialect.has_quoting) {
        len += line_terminators::find_last_line_start(&bytes[len..=len + quote]).unwrap_or(0);
        let block = &bytes[len..bytes.len().min(len + BLOCK_BYTES)];
        let lines = &block[..line_terminators::find_last_line_start(block).unwrap_or(0)];
        if let Some(regular_len) = find_regular_len(dialect, lines) {
            len += regular_len;
            continue;
        }
        let block_end = len + block.len();
        while len < block_end {
            let Some((_, next_start)) = grammar::find_first_record(dialect, &bytes[len..], false) else { return len };
            len += next_start;
        }
    }
    len + line_terminators::find_last_line_start(&bytes[len..]).unwrap_or(0)
}

/// Returns the length of the complete records of `lines`, if there are any and their quoting is regular.
fn find_regular_len(dialect: &CsvDialect, lines: &[u8]) -> Option<usize> {
    multiversioned!(find_last_csv_record, |matcher| {
        let mut last_end = None;
        let properties = scan_masks(
            matcher,
            dialect,
            lines,
            #[inline(always)]
            |base, _, line_ends| last_end = line_ends.checked_ilog2().map(|bit| base + bit).or(last_end),
        );
        properties.and(last_end).map(|end| line_terminators::skip_terminator(lines, end as usize))
    })
}

/// Calls `visit` for each 64 bytes of `lines` with their offset, the mask of the unquoted delimiters and line
/// terminators, and the mask of those line terminators. The end of `lines` terminates an unterminated line.
///
/// Returns `None` if the masks may disagree with [`grammar`].
#[inline(always)]
fn scan_masks(
    matcher: ByteMatcher,
    dialect: &CsvDialect,
    lines: &[u8],
    mut visit: impl FnMut(u32, u64, u64),
) -> Option<BlockProperties> {
    let (last_delimiter, other_delimiters) = dialect.delimiters.split_last()?;
    let is_present = |delimiter: &&String| memmem::find(lines, delimiter.as_bytes()).is_some();
    let &[delimiter] = other_delimiters.iter().find(is_present).unwrap_or(last_delimiter).as_bytes() else {
        return None;
    };

    let (chunks, rest) = lines.as_chunks::<64>();
    let mut tail = [if delimiter == b'a' { b'b' } else { b'a' }; 64];
    tail[..rest.len()].copy_from_slice(rest);
    if !matches!(lines.last()?, b'\n' | b'\r') {
        tail[rest.len()] = b'\n';
    }
    let (mut quotes, mut base, mut cr_carry, mut cumulative_cr_mask) = (QuoteTracker::default(), 0, 0, 0);
    let (mut cumulative_special_mask, mut cumulative_non_plain_mask, mut boundary_carry) = (0, 0, 1);
    for chunk in chunks.iter().chain([&tail]) {
        let (mut delimiters, mut line_ends) =
            (matcher.match_equal(chunk, delimiter), matcher.match_equal(chunk, b'\n'));
        let mut boundaries = delimiters | line_ends;
        let low_byte_mask = matcher.match_less_or_non_ascii(chunk, QUOTE + 1);
        let special_mask = low_byte_mask & !boundaries;
        cumulative_special_mask |= special_mask;
        if cumulative_special_mask != 0 {
            let cr_mask = matcher.match_equal(chunk, b'\r');
            cumulative_cr_mask |= cr_mask;
            cumulative_non_plain_mask |= special_mask & !cr_mask;
            line_ends = cr_mask | line_ends & !(cr_mask << 1 | cr_carry);
            cr_carry = cr_mask >> 63;
            if dialect.has_quoting && cumulative_non_plain_mask != 0 {
                let quote_mask = matcher.match_equal(chunk, QUOTE);
                boundaries |= quote_mask;
                let quoted_mask = quotes.advance(quote_mask, boundaries | cr_mask, boundary_carry, line_ends);
                (delimiters, line_ends) = (delimiters & !quoted_mask, line_ends & !quoted_mask);
            }
            boundaries |= cr_mask;
        }
        boundary_carry = boundaries >> 63;
        visit(base, delimiters | line_ends, line_ends);
        base += 64;
    }

    let has_quotes = quotes.cumulative_quote_mask != 0;
    let may_have_comment = dialect.comment.is_some_and(|comment| memchr(comment, lines).is_some());
    if quotes.irregular_mask != 0 || has_quotes && (may_have_comment || lines.len() > dialect.max_multiline_len) {
        return None;
    }
    Some(BlockProperties {
        delimiter,
        is_plain: cumulative_non_plain_mask == 0,
        has_cr: cumulative_cr_mask != 0,
        has_quotes,
        has_quoted_line_terminator: quotes.quoted_line_ends != 0,
        has_special_records: quotes.doubled_quotes != 0 || may_have_comment || delimiter == b' ',
    })
}

/// The quoting state between masks, and the union of each kind of match so far.
#[derive(Default)]
struct QuoteTracker {
    /// All ones if the previous mask ended inside quotes.
    quoted_carry: u64,
    /// 1 if the previous mask ended with a closing quote.
    closing_carry: u64,
    cumulative_quote_mask: u64,
    doubled_quotes: u64,
    irregular_mask: u64,
    quoted_line_ends: u64,
}

impl QuoteTracker {
    /// Returns the mask of the quoted bytes. `boundaries` are the bytes that a quote may adjoin: delimiters, line
    /// terminators and quotes. `boundary_carry` is 1 if the previous byte is one.
    #[inline(always)]
    fn advance(&mut self, quotes: u64, boundaries: u64, boundary_carry: u64, line_ends: u64) -> u64 {
        let mut quoted_mask = quotes;
        for shift in [1, 2, 4, 8, 16, 32] {
            quoted_mask ^= quoted_mask << shift;
        }
        quoted_mask ^= self.quoted_carry;
        let (opening_quotes, closing_quotes) = (quotes & quoted_mask, quotes & !quoted_mask);
        let after_closing_mask = closing_quotes << 1 | self.closing_carry;
        self.irregular_mask |= opening_quotes & !(boundaries << 1 | boundary_carry) | after_closing_mask & !boundaries;
        self.doubled_quotes |= after_closing_mask & quotes;
        self.cumulative_quote_mask |= quotes;
        self.quoted_line_ends |= line_ends & quoted_mask;
        (self.quoted_carry, self.closing_carry) = ((quoted_mask >> 63).wrapping_neg(), closing_quotes >> 63);
        quoted_mask
    }
}
