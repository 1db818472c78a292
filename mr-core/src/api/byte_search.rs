//! Searches for bytes that occur at short intervals, such as the tabs in a line.
//!
//! A search that restarts for each match, as `memchr` does, is dominated by its setup cost. This one tests 64 bytes at
//! once, and extracts the matches from a bit mask.

use wide::u8x16;

use crate::util::platform::cpu::load_first_16;

/// The number of bytes tested at once: one for each bit of a `u64`.
pub(crate) const WINDOW_LEN: usize = 64;

/// The first [`WINDOW_LEN`] bytes of a text, in SIMD registers.
pub(crate) enum Lanes {
    Short(u8x16),
    /// Four vectors and their offsets. They overlap if the text is short, which avoids a branch on its length.
    Long([(u8x16, usize); 4]),
}

impl Lanes {
    #[inline(always)]
    pub fn load(text: &[u8]) -> Self {
        let Some(max_offset) = text.len().checked_sub(16) else { return Self::Short(load_first_16(text)) };
        let load_lane = |offset: usize| (u8x16::from_array(text[offset..].as_chunks().0[0]), offset);
        Self::Long([
            load_lane(0),
            load_lane(max_offset.min(16)),
            load_lane(max_offset.min(32)),
            load_lane(max_offset.min(48)),
        ])
    }

    /// Returns a mask with a bit set for each byte that `predicate` maps to 0xFF; `predicate` must map all other bytes to 0. The
    /// bits past the end of the text are unspecified.
    #[inline(always)]
    pub fn compute_mask(&self, predicate: impl Fn(u8x16) -> u8x16) -> u64 {
        let compute_bits = |lane| u64::from(predicate(lane).to_bitmask());
        match *self {
            Self::Short(lane) => compute_bits(lane),
            Self::Long([a, b, c, d]) => {
                compute_bits(a.0) | compute_bits(b.0) << b.1 | compute_bits(c.0) << c.1 | compute_bits(d.0) << d.1
            }
        }
    }

    /// May return a false negative because of bytes past the end of the text.
    #[inline(always)]
    pub fn is_ascii(&self) -> bool {
        match *self {
            Self::Short(lane) => is_ascii(lane),
            Self::Long([a, b, c, d]) => is_ascii(a.0 | b.0 | c.0 | d.0),
        }
    }
}

#[inline(always)]
pub(crate) fn is_ascii(bytes: u8x16) -> bool {
    // `to_bitmask` needs the result of a comparison. Given other bytes, it reads their top bits on x86-64 but not on ARM.
    bytes.cast_signed().is_negative().to_bitmask() == 0
}

/// Returns the offset of each byte in `bytes` that is one of `needles`, in ascending order.
///
/// ```
/// assert!(mr_core::find_bytes(b"a\nbc\r", *b"\r\n").eq([1, 4]));
/// ```
#[inline(always)]
pub fn find_bytes<const N: usize>(bytes: &[u8], needles: [u8; N]) -> impl Iterator<Item = usize> {
    let is_needle = move |lane: u8x16| {
        needles.iter().fold(u8x16::splat(0), |any_match, &byte| any_match | lane.simd_eq(u8x16::splat(byte)))
    };
    let (mut matches, mut window_end) = (0_u64, 0);
    std::iter::from_fn(
        #[inline(always)]
        move || {
            while matches == 0 {
                let rest = bytes.get(window_end..).filter(|rest| !rest.is_empty())?;
                matches = Lanes::load(rest).compute_mask(is_needle) & u64::MAX >> WINDOW_LEN.saturating_sub(rest.len());
                window_end += WINDOW_LEN;
            }
            let offset = window_end - WINDOW_LEN + matches.trailing_zeros() as usize;
            matches &= matches - 1;
            Some(offset)
        },
    )
}

/// Returns the number of line terminators in `bytes`. A CRLF is one.
pub(crate) fn count_line_ends(bytes: &[u8]) -> u64 {
    find_bytes(bytes, *b"\r\n").filter(|&offset| !bytes[offset..].starts_with(b"\r\n")).count() as u64
}

/// Returns the columns of `line`, with white space trimmed. This is equivalent to
/// `line.split(separator).map(str::trim)`, but faster.
///
/// ```
/// assert!(mr_core::columns("tea, 3 ,", ',').eq(["tea", "3", ""]));
/// ```
#[inline(always)]
pub fn columns(line: &str, separator: char) -> impl Iterator<Item = &str> {
    let first_byte = separator.encode_utf8(&mut [0; 4]).as_bytes()[0];
    let (mut candidates, mut start) = (find_bytes(line.as_bytes(), [first_byte]), 0);
    std::iter::from_fn(
        #[inline(always)]
        move || {
            if start > line.len() {
                return None;
            }
            let end = loop {
                match candidates.next() {
                    Some(offset) if !separator.is_ascii() && !line[offset..].starts_with(separator) => {}
                    separator_offset => break separator_offset.unwrap_or(line.len()),
                }
            };
            // SAFETY: `start` and `end` are each adjacent to a complete separator or at an end of `line`, so both are
            // character boundaries.
            let column = unsafe { line.get_unchecked(start..end) };
            start = end + separator.len_utf8();
            let is_trimmed = |byte: Option<&u8>| byte.is_some_and(u8::is_ascii_graphic);
            Some(if is_trimmed(column.as_bytes().first()) && is_trimmed(column.as_bytes().last()) {
                column
            } else {
                column.trim()
            })
        },
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn searches_match_standard_library() {
        let mut rng = fastrand::Rng::with_seed(3);
        let characters = ['a', 'b', ' ', '\t', ',', '\n', '，', '：', '\u{3000}', 'é'];
        for _ in 0..5000 {
            let alphabet_len = rng.usize(1..=characters.len());
            let text: String = (0..rng.usize(..200)).map(|_| characters[rng.usize(..alphabet_len)]).collect();
            // Bytes past the end of `line` must not affect the result.
            let line = &text[..text.floor_char_boundary(rng.usize(..=text.len()))];
            for separator in ['\t', ',', '，'] {
                assert!(columns(line, separator).eq(line.split(separator).map(str::trim)), "{line:?}");
            }
            let expected = (0..line.len()).filter(|&offset| b"\t\n".contains(&line.as_bytes()[offset]));
            assert!(find_bytes(line.as_bytes(), *b"\t\n").eq(expected), "{line:?}");
        }
    }

    #[test]
    fn is_ascii_detects_high_byte_at_any_index() {
        for index in 0..16 {
            for byte in 0..=u8::MAX {
                let mut bytes = [0x7F; 16];
                bytes[index] = byte;
                assert_eq!(is_ascii(u8x16::from_array(bytes)), byte.is_ascii(), "{byte} at {index}");
            }
        }
    }
}
