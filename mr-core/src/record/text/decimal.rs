//! Prints integers as decimal text, many digits at a time.
//!
//! It does not branch on the sign or on the exact number of digits, which are unpredictable in real data. General
//! routines lose most of their time there: with the crate `itoa`, `number-sort` takes at least 11% longer.

use crate::util::buffer::Buffer;

const TEN_POW_8: u64 = 100_000_000;
const TEN_POW_16: u64 = TEN_POW_8 * TEN_POW_8;

/// The four digits of each number below 10,000.
static FOUR_DIGIT_TABLE: [u32; 10_000] = {
    let (mut table, mut n) = ([0; 10_000], 0);
    while n < 10_000 {
        table[n as usize] =
            u32::from_le_bytes(*b"0000") | (n / 1000) | (n / 100 % 10) << 8 | (n / 10 % 10) << 16 | (n % 10) << 24;
        n += 1;
    }
    table
};

/// The eight digits of a number below 100,000,000, the first in the lowest byte.
#[inline(always)]
fn format_eight_digits(number: u64) -> u64 {
    let number = number as u32;
    u64::from(FOUR_DIGIT_TABLE[(number / 10_000) as usize])
        | u64::from(FOUR_DIGIT_TABLE[(number % 10_000) as usize]) << 32
}

#[inline(always)]
pub(super) fn append_integer(out: &mut Buffer, is_negative: bool, magnitude: u64) {
    out.append_with(
        #[inline(always)]
        |spare_bytes| write_integer_outlined(spare_bytes, is_negative, magnitude),
    );
}

#[inline(never)]
fn write_integer_outlined(spare_bytes: &mut [u8; 32], is_negative: bool, magnitude: u64) -> usize {
    write_integer(spare_bytes, is_negative, magnitude)
}

/// Returns the number of bytes written.
#[inline(always)]
fn write_integer(spare_bytes: &mut [u8; 32], is_negative: bool, magnitude: u64) -> usize {
    let digit_count = count_digits(magnitude);
    spare_bytes[0] = b'-';
    write_digits(
        spare_bytes[usize::from(is_negative)..].first_chunk_mut().expect("the capacity is reserved"),
        magnitude,
        digit_count,
    );
    usize::from(is_negative) + digit_count
}

/// Caches all but the last four digits of the latest long number in an output column. Those rarely change between
/// consecutive ranks or sorted numbers. This saves `number-sort` a fifth of its CPU time.
pub(crate) struct LeadingDigits {
    is_negative: bool,
    /// The minimum magnitude with these leading digits.
    min_magnitude: u64,
    /// The cached digits, including the sign.
    text: [u8; 32],
    len: usize,
    last_uncached_magnitude: u64,
}

impl Default for LeadingDigits {
    fn default() -> Self {
        let mut text = [0; 32];
        text[0] = b'1';
        Self { is_negative: false, min_magnitude: 10_000, text, len: 1, last_uncached_magnitude: 0 }
    }
}

impl LeadingDigits {
    #[inline(always)]
    pub fn append_integer(&mut self, out: &mut Buffer, is_negative: bool, magnitude: u64) {
        out.append_with(
            #[inline(always)]
            |spare_bytes: &mut [u8; 40]| {
                let (last_four_digits, is_below_min) = magnitude.overflowing_sub(self.min_magnitude);
                if is_below_min || last_four_digits >= 10_000 || is_negative != self.is_negative {
                    return self.write_uncached_integer(
                        spare_bytes.first_chunk_mut().expect("the capacity is reserved"),
                        is_negative,
                        magnitude,
                    );
                }
                let len = self.len % 32;
                spare_bytes[..32].copy_from_slice(&self.text);
                spare_bytes[len..len + 4].copy_from_slice(&FOUR_DIGIT_TABLE[last_four_digits as usize].to_le_bytes());
                len + 4
            },
        );
    }

    /// Not inlined: in a reducer's loop the compiler would hoist part of this computation out of its branch.
    #[inline(never)]
    fn write_uncached_integer(&mut self, spare_bytes: &mut [u8; 32], is_negative: bool, magnitude: u64) -> usize {
        let len = write_integer(spare_bytes, is_negative, magnitude);
        // Caching helps only if consecutive numbers are close.
        let is_near_last_magnitude = magnitude.abs_diff(self.last_uncached_magnitude) < 100_000;
        self.last_uncached_magnitude = magnitude;
        if is_near_last_magnitude && magnitude >= 10_000 {
            (self.is_negative, self.min_magnitude) = (is_negative, magnitude - magnitude % 10_000);
            // Copying the text from `spare_bytes` would stall on store forwarding.
            self.len = write_integer(&mut self.text, is_negative, magnitude) - 4;
        }
        len
    }
}

#[inline(always)]
fn count_digits(number: u64) -> usize {
    /// For each index of the highest set bit: the minimum digit count, and the maximum number with that count.
    static DIGITS_BY_LOG2: [(u8, u64); 64] = {
        let (mut table, mut bit) = ([(0, 0); 64], 0);
        while bit < 64 {
            let min_digit_count = (1_u64 << bit).ilog10() + 1;
            table[bit] =
                (min_digit_count as u8, if min_digit_count < 20 { 10_u64.pow(min_digit_count) - 1 } else { u64::MAX });
            bit += 1;
        }
        table
    };
    let (min_digit_count, max_number) = DIGITS_BY_LOG2[(number | 1).ilog2() as usize];
    usize::from(min_digit_count) + usize::from(number > max_number)
}

#[inline(always)]
fn write_digits(spare_bytes: &mut [u8; 24], number: u64, digit_count: usize) {
    let leading_count = (digit_count - 1) % 8 + 1;
    let mut store_digits =
        |offset: usize, digits: u64| spare_bytes[offset..offset + 8].copy_from_slice(&digits.to_le_bytes());
    let format_leading_digits = |number| format_eight_digits(number) >> (64 - 8 * leading_count);
    let (high, low) = (number / TEN_POW_8, number % TEN_POW_8);
    match number {
        ..TEN_POW_8 => store_digits(0, format_leading_digits(number)),
        TEN_POW_8..TEN_POW_16 => {
            let (high, low) = (format_leading_digits(high), format_eight_digits(low));
            store_digits(0, high);
            store_digits(leading_count, low);
        }
        TEN_POW_16.. => {
            store_digits(0, format_leading_digits(high / TEN_POW_8));
            store_digits(leading_count, format_eight_digits(high % TEN_POW_8));
            store_digits(leading_count + 8, format_eight_digits(low));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cached_leading_digits_match_to_string_at_every_length() {
        let (mut cache, mut out) = (LeadingDigits::default(), Buffer::default());
        for (is_negative, power) in [false, true].into_iter().flat_map(|sign| (0..20).map(move |power| (sign, power))) {
            for magnitude in (0..4).map(|offset| 10_u64.pow(power) + offset) {
                out.clear();
                out.append(&[b'?'; 32]);
                out.clear();
                cache.append_integer(&mut out, is_negative, magnitude);
                assert_eq!(*out, *format!("{}{magnitude}", if is_negative { "-" } else { "" }).as_bytes());
            }
        }
    }

    #[test]
    fn output_matches_to_string() {
        let mut rng = fastrand::Rng::with_seed(2);
        let powers = (0..19).flat_map(|power| [10_i64.pow(power) - 1, 10_i64.pow(power), -(10_i64.pow(power))]);
        let random_numbers: Vec<i64> = (0..50_000).map(|_| rng.i64(..) >> rng.u32(0..64)).collect();
        let mut out = Buffer::default();
        for number in powers.chain([i64::MIN, i64::MAX]).chain(random_numbers) {
            out.clear();
            append_integer(&mut out, number < 0, number.unsigned_abs());
            assert_eq!(*out, *number.to_string().as_bytes());
            out.clear();
            append_integer(&mut out, false, number as u64);
            assert_eq!(*out, *(number as u64).to_string().as_bytes());
        }
    }
}
