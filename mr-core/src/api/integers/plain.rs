//! The fast path: parses plain digits with SIMD, sixteen at a time.
//!
//! It does not branch on the sign or on the exact number of digits, which in real data are unpredictable.
//! General-purpose parsers spend most of their time on those branches: with the crate `atoi_simd`, built for any x86-64
//! processor, `number-sort` takes 28% longer.

use bytemuck::cast;
use wide::{i16x8, u8x16, u16x8};

use crate::util::platform::cpu::{get_prefix_mask, load_first_16, load_first_16_as_words};

const TEN_POW_8: u64 = 10_u64.pow(8);
const TEN_POW_16: u64 = 10_u64.pow(16);

/// Parses an optional `-` and 1 to 19 ASCII digits. Returns `None` for any other text, or on overflow.
#[inline(always)]
pub(super) fn parse(text: &[u8]) -> Option<i64> {
    let is_negative = *text.first()? == b'-';
    let digits = &text[usize::from(is_negative)..];
    let magnitude = match digits.len() {
        1..=16 => parse_up_to_16_digits(digits)?,
        digit_count @ 17..=19 => {
            let (high_digits, low_digits) = digits.split_at(digit_count - 16);
            parse_up_to_16_digits(high_digits)? * TEN_POW_16 + parse_up_to_16_digits(low_digits)?
        }
        _ => return None,
    };
    let sign = -i64::from(is_negative);
    Some((i64::try_from(magnitude).ok()? ^ sign) - sign)
}

/// Parses 1 to 16 ASCII digits. Returns `None` for any other text.
///
/// It branches on the length, which is predictable within one column of a table.
#[inline(always)]
pub(crate) fn parse_short_digits(text: &[u8]) -> Option<u64> {
    match text.len() {
        1..=8 => parse_up_to_8_digits(text),
        9..=16 => parse_up_to_16_digits(text),
        _ => None,
    }
}

/// The value of 1 to 8 digits, computed in one general-purpose register.
#[inline(always)]
fn parse_up_to_8_digits(digits: &[u8]) -> Option<u64> {
    const ONES: u64 = u64::from_le_bytes([1; 8]);
    let [word, _] = load_first_16_as_words(digits);
    // The shift discards the bytes after the digits, and left-pads with zeros.
    let values = (u64::from_le(word) ^ (ONES * u64::from(b'0'))) << (64 - 8 * digits.len());
    if (values.wrapping_add(ONES * (0x80 - 10)) | values) & (ONES * 0x80) != 0 {
        return None;
    }
    let pairs = (values.wrapping_mul(10 << 8 | 1) >> 8) & 0x00FF_00FF_00FF_00FF;
    let quads = (pairs.wrapping_mul(100 << 16 | 1) >> 16) & 0x0000_FFFF_0000_FFFF;
    Some(quads.wrapping_mul(10_000 << 32 | 1) >> 32)
}

/// The value of 1 to 16 digits.
#[inline(always)]
fn parse_up_to_16_digits(digits: &[u8]) -> Option<u64> {
    // The digits are right-padded with zeros to sixteen, and the result is then divided by a power of ten.
    let values = (load_first_16(digits) ^ u8x16::splat(b'0')) & get_prefix_mask(digits.len());
    if values.saturating_sub(u8x16::splat(9)).simd_eq(u8x16::splat(0)).to_bitmask() != 0xFFFF {
        return None;
    }
    // Adjacent lanes are merged in steps: into 8 numbers of two digits, 4 of four, and 2 of eight.
    let pairs = (cast::<_, u16x8>(values) * u16x8::splat(u16::from_le_bytes([1, 10]))) >> 8_u32;
    let quads = cast::<_, i16x8>(pairs).dot(i16x8::from_array([100, 1, 100, 1, 100, 1, 100, 1]));
    let quads = i16x8::from_i32x8_saturate(cast([quads, quads]));
    let [high_value, low_value, ..] = quads.dot(i16x8::from_array([10_000, 1, 10_000, 1, 0, 0, 0, 0])).to_array();
    // The division by 10ⁿ leaves no remainder, so a shift can do 2ⁿ and a multiplication 5ⁿ.
    let padding_len = (16 - digits.len()) % 16;
    Some(
        ((high_value as u64 * TEN_POW_8 + low_value as u64) >> padding_len)
            .wrapping_mul(INVERSE_POWERS_OF_FIVE[padding_len]),
    )
}

/// Multiplying by `INVERSE_POWERS_OF_FIVE[n]`, with wrap-around, divides a multiple of 5ⁿ by 5ⁿ.
static INVERSE_POWERS_OF_FIVE: [u64; 16] = {
    let (mut table, mut exponent) = ([1_u64; 16], 1);
    while exponent < 16 {
        table[exponent] = table[exponent - 1].wrapping_mul(0xCCCC_CCCC_CCCC_CCCD);
        exponent += 1;
    }
    table
};
