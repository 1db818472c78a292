//! The encoding of a string that another field follows, or that sorts in descending order.
//!
//! It ends with a 0 byte, so that "a" sorts before "ab". A 0 or 1 byte in the string itself becomes
//! `ESCAPE 1` or `ESCAPE 2`. In descending order all these bytes are then inverted.
//!
//! If any byte was escaped or inverted, an unescaped copy of the string follows the terminator. There it cannot affect
//! the sort order, and a job can borrow it.

use wide::u8x16;

use super::{
    Slot,
    text::{TextSink, ToText},
};
use crate::util::{buffer::Buffer, platform::cpu::load_first_16};

const TERMINATOR: u8 = 0;
const ESCAPE: u8 = 1;

#[inline(always)]
pub(super) fn requires_terminator(slot: Slot) -> bool {
    !slot.is_last || slot.is_descending
}

#[inline(always)]
pub(super) fn append_text(text: impl ToText, out: &mut Buffer, slot: Slot) {
    let start = out.len();
    let mut sink = EscapeDetector { out, needs_escapes: false };
    text.write_to(&mut sink);
    let needs_escapes = sink.needs_escapes;
    terminate_string(out, start, needs_escapes, slot);
}

#[inline(always)]
pub(super) fn append_bytes(bytes: &[u8], out: &mut Buffer, slot: Slot) {
    let start = out.len();
    out.append(bytes);
    terminate_string(out, start, find_special_byte(bytes) < bytes.len(), slot);
}

#[inline(always)]
fn terminate_string(out: &mut Buffer, start: usize, needs_escapes: bool, slot: Slot) {
    if needs_escapes || slot.is_descending {
        out.with_local_buffer(move |out| insert_sortable_form(out, start, slot));
    } else {
        out.append_array([TERMINATOR]);
    }
}

/// Detects bytes to escape as the text is appended. Reading it back would stall on store forwarding.
struct EscapeDetector<'a> {
    out: &'a mut Buffer,
    needs_escapes: bool,
}

impl TextSink for EscapeDetector<'_> {
    #[inline(always)]
    fn text(&mut self, text: &str) {
        self.needs_escapes |= find_special_byte(text.as_bytes()) < text.len();
        self.out.text(text);
    }

    #[inline(always)]
    fn character(&mut self, character: char) {
        self.needs_escapes |= character <= char::from(ESCAPE);
        self.out.character(character);
    }

    #[inline(always)]
    fn integer(&mut self, is_negative: bool, magnitude: u64) {
        self.out.integer(is_negative, magnitude);
    }
}

/// The offset of the first [`TERMINATOR`] or [`ESCAPE`]. If there is none, it is the length or more.
#[inline(always)]
fn find_special_byte(bytes: &[u8]) -> usize {
    let special_byte_mask =
        load_first_16(bytes).saturating_sub(u8x16::splat(ESCAPE)).simd_eq(u8x16::splat(0)).to_bitmask();
    if bytes.len() <= 16 || special_byte_mask != 0 {
        special_byte_mask.trailing_zeros() as usize
    } else {
        memchr::memchr2(TERMINATOR, ESCAPE, bytes).unwrap_or(bytes.len())
    }
}

/// Inserts the escaped string and its terminator before the unescaped string at `start`.
fn insert_sortable_form(out: &mut Buffer, start: usize, slot: Slot) {
    let unescaped_len = out.len() - start;
    let sortable_len = unescaped_len + out[start..].iter().filter(|&&byte| byte <= ESCAPE).count() + 1;
    out.append_unfilled_bytes(sortable_len);
    out.copy_within(start..start + unescaped_len, start + sortable_len);
    let (sortable_bytes, unescaped_bytes) = out[start..].split_at_mut(sortable_len);
    let mut offset = 0;
    for &byte in &*unescaped_bytes {
        if byte <= ESCAPE {
            sortable_bytes[offset] = slot.flip(ESCAPE);
            offset += 1;
        }
        sortable_bytes[offset] = slot.flip(if byte <= ESCAPE { byte + 1 } else { byte });
        offset += 1;
    }
    sortable_bytes[offset] = slot.flip(TERMINATOR);
}

/// Consumes a string that is encoded for `slot` from `bytes`. Returns `None` if it is truncated.
#[inline(always)]
pub(crate) fn take<'a>(bytes: &mut &'a [u8], slot: Slot) -> Option<&'a [u8]> {
    if !requires_terminator(slot) {
        return Some(std::mem::take(bytes));
    }
    if !slot.is_descending {
        let end = find_special_byte(bytes);
        if *bytes.get(end)? == TERMINATOR {
            return bytes.split_off(..=end).map(|terminated_bytes| &terminated_bytes[..end]);
        }
    }
    let (string, rest) = split_unescaped_copy(bytes, slot)?;
    *bytes = rest;
    Some(string)
}

/// Returns the unescaped copy after the terminator, and the remaining bytes.
fn split_unescaped_copy(bytes: &[u8], slot: Slot) -> Option<(&[u8], &[u8])> {
    let terminator_index = memchr::memchr(slot.flip(TERMINATOR), bytes)?;
    let (mut offset, mut unescaped_len) = (0, 0);
    while offset < terminator_index {
        offset += if bytes[offset] == slot.flip(ESCAPE) { 2 } else { 1 };
        unescaped_len += 1;
    }
    bytes[terminator_index + 1..].split_at_checked(unescaped_len)
}
