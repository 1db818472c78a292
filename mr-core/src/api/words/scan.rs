//! Finds ASCII white space, and bytes that require the slow path, with SIMD. A *plain* word has no such bytes, and so
//! is already normalized.

use std::ops::Range;

use wide::u8x16;

use super::characters::SOFT_HYPHEN;
use crate::{
    api::byte_search::{Lanes, WINDOW_LEN, is_ascii},
    util::platform::cpu::load_first_16,
};

/// Whether `character` is a common, visible character that NFC leaves unchanged in any context. With `ignore_case`, the
/// only upper-case letters that qualify are ASCII.
#[inline(always)]
pub(super) fn is_simple(character: char, ignore_case: bool) -> bool {
    match character {
        '!'..='~' | 'ß'..='ÿ' | 'а'..='џ' | '\u{4000}'..='\u{9fff}' => true,
        SOFT_HYPHEN => false,
        '¡'..'\u{300}' | 'Ά' | 'Έ'..='҂' | 'Ａ'..='Ｚ' => !ignore_case || character.is_lowercase(),
        '‐'..='‧' | '─'..='◿' | '、'..='〩' | 'ぁ'..='ゖ' | 'ァ'..='ー' | '가'..='힣' | '！'..='～' => {
            true
        }
        _ => false,
    }
}

#[inline(always)]
pub(super) fn match_range(bytes: u8x16, low: u8, high: u8) -> u8x16 {
    (bytes - u8x16::splat(low)).saturating_sub(u8x16::splat(high - low)).simd_eq(u8x16::splat(0))
}

#[inline(always)]
fn match_spaces(bytes: u8x16) -> u8x16 {
    match_range(bytes, b'\t', b'\r') | bytes.simd_eq(u8x16::splat(b' '))
}

/// Matches the leading bytes of characters that may be white space or that normalizing may change.
#[inline(always)]
fn match_slow_path_bytes(bytes: u8x16, ignore_case: bool) -> u8x16 {
    let han_mask = match_range(bytes, 0xE4, 0xE9);
    let non_ascii_mask = match_range(bytes, 0xC2, 0xFF);
    if ignore_case {
        match_range(bytes, b'A', b'Z') | (non_ascii_mask & !han_mask)
    } else {
        let (latin_mask, cyrillic_mask) = (match_range(bytes, 0xC3, 0xCB), match_range(bytes, 0xD0, 0xD1));
        non_ascii_mask & !(latin_mask | cyrillic_mask | han_mask)
    }
}

#[inline(always)]
fn compute_slow_path_mask(lanes: &Lanes, ignore_case: bool) -> u64 {
    if lanes.is_ascii() && !ignore_case {
        0
    } else {
        lanes.compute_mask(|bytes| match_slow_path_bytes(bytes, ignore_case))
    }
}

/// The length of the word that starts `text`, unless it is empty or requires the slow path.
#[inline(always)]
pub(super) fn measure_plain_word(text: &[u8], ignore_case: bool) -> Option<usize> {
    let mut len = 0;
    loop {
        let bytes = load_first_16(&text[len..]);
        let step_len = ((match_spaces(bytes).to_bitmask() | 1 << 16).trailing_zeros() as usize).min(text.len() - len);
        let is_fast_path = is_ascii(bytes) && !ignore_case;
        if !is_fast_path
            && (match_slow_path_bytes(bytes, ignore_case).to_bitmask().trailing_zeros() as usize) < step_len
        {
            return None;
        }
        len += step_len;
        if step_len < 16 {
            return (len > 0).then_some(len);
        }
    }
}

/// [`measure_plain_word`] a window at a time, for a word that fills one. It saves a job on URLs 15% of its time.
#[inline(never)]
pub(super) fn measure_long_plain_word(text: &[u8], ignore_case: bool) -> Option<usize> {
    let mut len = 0;
    while len < text.len() {
        let lanes = Lanes::load(&text[len..]);
        let step_len = (lanes.compute_mask(match_spaces).trailing_zeros() as usize).min(text.len() - len);
        if (compute_slow_path_mask(&lanes, ignore_case).trailing_zeros() as usize) < step_len {
            return None;
        }
        len += step_len;
        if step_len < WINDOW_LEN {
            break;
        }
    }
    Some(len)
}

/// The byte range of the first word, unless it requires the slow path or ends beyond the first window.
#[inline(always)]
pub(super) fn find_first_plain_word(text: &[u8], ignore_case: bool) -> Option<Range<usize>> {
    if let Some(len) = measure_plain_word(text, ignore_case) {
        return Some(0..len);
    }
    std::hint::cold_path();
    let (mut window, _) = Window::scan(text, ignore_case);
    window.has_plain_word().then(|| window.take_plain_word())
}

/// Whether `text` is one word that does not require the slow path.
#[inline(always)]
pub(super) fn is_plain_word(text: &[u8], ignore_case: bool) -> bool {
    measure_plain_word(text, ignore_case) == Some(text.len())
}

/// The words in up to [`WINDOW_LEN`] bytes, one bit for each byte.
#[derive(Default)]
pub(super) struct Window {
    starts: u64,
    /// The space after each word that precedes all of `slow_path_bits`.
    plain_ends: u64,
    /// The space after each other word.
    other_ends: u64,
    slow_path_bits: u64,
}

impl Window {
    /// Returns the complete words at the start of `text`, and the number of bytes scanned, which is 0 if the first word
    /// fills the window.
    #[inline(always)]
    pub fn scan(text: &[u8], ignore_case: bool) -> (Self, usize) {
        let lanes = Lanes::load(text);
        let space_mask = lanes.compute_mask(match_spaces);
        let slow_path_bits = compute_slow_path_mask(&lanes, ignore_case);
        let scanned_len =
            if text.len() < WINDOW_LEN { text.len() } else { WINDOW_LEN - space_mask.leading_zeros() as usize };
        let word_mask = !space_mask & !u64::MAX.unbounded_shl(scanned_len as u32);
        let mut window = Self {
            starts: word_mask & !(word_mask << 1),
            plain_ends: 0,
            other_ends: !word_mask & (word_mask << 1),
            slow_path_bits,
        };
        window.find_plain_words();
        (window, scanned_len)
    }

    /// Moves the ends that precede all of `slow_path_bits` to `plain_ends`, which must be 0.
    #[inline(always)]
    fn find_plain_words(&mut self) {
        self.plain_ends = self.other_ends & self.slow_path_bits.wrapping_sub(1) & !self.slow_path_bits;
        self.other_ends ^= self.plain_ends;
    }

    pub fn is_exhausted(&self) -> bool {
        self.starts == 0
    }

    /// Whether there is another word, and it is already normalized.
    #[inline(always)]
    pub fn has_plain_word(&self) -> bool {
        self.plain_ends != 0
    }

    /// The byte range of the next word, which must be plain.
    #[inline(always)]
    pub fn take_plain_word(&mut self) -> Range<usize> {
        let word = self.starts.trailing_zeros() as usize..self.plain_ends.trailing_zeros() as usize;
        self.starts &= self.starts.wrapping_sub(1);
        self.plain_ends &= self.plain_ends.wrapping_sub(1);
        word
    }

    /// The byte range of the next word, if there is one, and whether the word is already normalized.
    #[inline(always)]
    pub fn next_word(&mut self) -> Option<(Range<usize>, bool)> {
        if self.is_exhausted() {
            return None;
        }
        let is_plain = self.has_plain_word();
        if !is_plain {
            // Clears the bits up to the end of this word.
            self.slow_path_bits &= !(self.other_ends ^ self.other_ends.wrapping_sub(1));
            self.find_plain_words();
        }
        Some((self.take_plain_word(), is_plain))
    }
}

#[cfg(test)]
mod tests {
    use unicode_normalization::{IsNormalized, char::canonical_combining_class, is_nfc_quick};

    use super::*;

    #[test]
    fn fast_paths_accept_only_normalized_characters() {
        for character in '\u{80}'..='\u{ffff}' {
            let passes_scan = is_plain_word(character.to_string().as_bytes(), false);
            if passes_scan || is_simple(character, false) {
                assert!(!super::super::characters::is_blank(character), "{character:?}");
                assert_eq!(is_nfc_quick(std::iter::once(character)), IsNormalized::Yes, "{character:?}");
                assert_eq!(canonical_combining_class(character), 0, "{character:?}");
            }
            if is_simple(character, true) || is_plain_word(character.to_string().as_bytes(), true) {
                assert!(character.to_lowercase().eq([character]), "{character:?}");
            }
        }
    }
}
