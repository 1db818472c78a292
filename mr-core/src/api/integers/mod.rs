//! Parses integers from text. Plain digits take the fast path in [`plain`]; this module handles all other notations.

mod plain;

use std::borrow::Cow;

use anyhow::{Result, bail, ensure};

pub(crate) use self::plain::parse_short_digits;
use super::words::{is_ignorable, is_space};

const NOT_INTEGER_MESSAGE: &str = "expected one integer";
const AMBIGUOUS_MESSAGE: &str =
    "expected one integer; the meaning of a comma or point among digits depends on the locale";
const OVERFLOW_MESSAGE: &str = "the number does not fit in 64 bits";

/// Parses an `i64` from decimal text, or from a single-column CSV row as R, pandas or a spreadsheet exports it. Returns
/// `None` for blank text or an empty cell.
///
/// It accepts surrounding white space and quotes, full-width digits, and a fraction or an exponent if the value is an
/// integer. The result is exact: no floating-point conversion is involved. Text whose value depends on the locale, such
/// as `1,200` or `1.000`, is an error.
///
/// ```
/// assert_eq!(mr_core::parse_integer(" −００7 ").unwrap(), Some(-7));
/// assert_eq!(mr_core::parse_integer("1e+05").unwrap(), Some(100_000));
/// assert_eq!(mr_core::parse_integer("\"12.0\",").unwrap(), Some(12));
/// assert_eq!(mr_core::parse_integer("").unwrap(), None);
/// assert!(mr_core::parse_integer("1,234").is_err());
/// ```
#[inline]
pub fn parse_integer(text: &str) -> Result<Option<i64>> {
    match plain::parse(text.as_bytes()) {
        Some(number) => Ok(Some(number)),
        None => parse_cell(text),
    }
}

/// Parses a CSV row that has a number in its first cell, and nothing in any other.
fn parse_cell(row: &str) -> Result<Option<i64>> {
    let row = normalize_to_ascii(row);
    let mut cell = row
        .trim_end_matches(|last_character| is_space(last_character) || last_character == ',' || last_character == ';')
        .trim_matches(is_space);
    if let Some(quoted_text) = cell.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')) {
        cell = quoted_text.trim_matches(is_space);
    }
    if cell.is_empty() { Ok(None) } else { parse_decimal(cell).map(Some) }
}

/// Removes invisible characters, and converts full-width characters and the Unicode minus sign to ASCII.
fn normalize_to_ascii(text: &str) -> Cow<'_, str> {
    if text.is_ascii() {
        return Cow::Borrowed(text);
    }
    let to_ascii_form = |character| match character {
        '−' => '-',
        '！'..='～' => char::from(b'!' + (character as u32 - '！' as u32) as u8),
        _ => character,
    };
    text.chars().filter(|&character| !is_ignorable(character)).map(to_ascii_form).collect()
}

/// Parses `[sign] digits [. digits] [e [sign] digits]`, if its value is an integer.
fn parse_decimal(text: &str) -> Result<i64> {
    let (is_negative, unsigned_text) = split_sign(text);
    let (mantissa, exponent) = match unsigned_text.split_once(['e', 'E']) {
        Some((mantissa, exponent)) => (mantissa, Some(parse_exponent(exponent)?)),
        None => (unsigned_text, None),
    };
    let (integer_part, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let has_commas_among_digits =
        integer_part.contains(',') && integer_part.split(',').all(|part| !part.is_empty() && is_digits(part));
    ensure!(!has_commas_among_digits, AMBIGUOUS_MESSAGE);
    ensure!(
        integer_part.len() + fraction.len() > 0 && is_digits(integer_part) && is_digits(fraction),
        NOT_INTEGER_MESSAGE
    );
    // In many locales, 1.000 is a thousand.
    let may_have_thousands_separator =
        matches!(integer_part.trim_start_matches('0').len(), 1..=3) && fraction.len() == 3;
    ensure!(exponent.is_some() || !may_have_thousands_separator, AMBIGUOUS_MESSAGE);

    // The exponent moves the decimal point. Only zeros may then follow the point.
    let mut digits_before_point = exponent.unwrap_or(0).saturating_add(integer_part.len() as i64);
    let mut magnitude: i128 = 0;
    for digit in integer_part.bytes().chain(fraction.bytes()) {
        if digits_before_point > 0 {
            magnitude = magnitude.saturating_mul(10).saturating_add(i128::from(digit - b'0'));
            digits_before_point -= 1;
        } else {
            ensure!(digit == b'0', NOT_INTEGER_MESSAGE);
        }
    }
    // Scaling by 10²⁰ already overflows 64 bits, so the exponent can be clamped to 20.
    magnitude = magnitude.saturating_mul(10_i128.pow(digits_before_point.clamp(0, 20) as u32));
    match i64::try_from(if is_negative { -magnitude } else { magnitude }) {
        Ok(number) => Ok(number),
        Err(_) => bail!(OVERFLOW_MESSAGE),
    }
}

fn parse_exponent(text: &str) -> Result<i64> {
    let (is_negative, digits) = split_sign(text);
    ensure!(!digits.is_empty() && is_digits(digits), NOT_INTEGER_MESSAGE);
    let magnitude = digits.parse().unwrap_or(i64::MAX);
    Ok(if is_negative { -magnitude } else { magnitude })
}

/// Whether `text` is negative, and the text after its sign.
fn split_sign(text: &str) -> (bool, &str) {
    (text.starts_with('-'), text.strip_prefix(['-', '+']).unwrap_or(text))
}

fn is_digits(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_digit())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn generate_numbers(rng: &mut fastrand::Rng) -> Vec<i64> {
        let powers = (0..19).flat_map(|power| [10_i64.pow(power) - 1, 10_i64.pow(power), -(10_i64.pow(power))]);
        powers.chain([i64::MIN, i64::MAX]).chain((0..20_000).map(|_| rng.i64(..) >> rng.u32(0..64))).collect()
    }

    #[test]
    fn plain_digits_match_standard_library() {
        let mut rng = fastrand::Rng::with_seed(2);
        for number in generate_numbers(&mut rng) {
            let mut text = number.to_string();
            assert_eq!(parse_integer(&text).unwrap(), Some(number));
            let extra_character = rng.char('!'..='~');
            text.insert(rng.usize(0..=text.len()), extra_character);
            let is_short = text.len() <= 16 && is_digits(&text);
            assert_eq!(parse_short_digits(text.as_bytes()), text.parse().ok().filter(|_| is_short), "{text}");
            if ".eE,;".contains(extra_character) {
                assert_eq!(plain::parse(text.as_bytes()), None, "{text}");
            } else {
                assert_eq!(parse_integer(&text).ok().flatten(), text.parse().ok(), "{text}");
            }
        }
    }

    #[test]
    fn every_notation_is_parsed_exactly() {
        for number in generate_numbers(&mut fastrand::Rng::with_seed(3)) {
            for text in [format!("{number:e}"), format!("{number}.0"), format!("\"{number}00E-2\",")] {
                assert_eq!(parse_integer(&text).unwrap(), Some(number), "{text}");
            }
            assert_eq!(parse_integer(&format!("{number}1e-1")).unwrap_err().to_string(), NOT_INTEGER_MESSAGE);
        }
    }

    #[test]
    fn edge_cases_are_parsed_or_rejected() {
        for (text, number) in [("0.000", 0), ("1234.000", 1234), ("1.000e3", 1000), ("0e99999999999999999999", 0)] {
            assert_eq!(parse_integer(text).unwrap(), Some(number), "{text}");
        }
        for text in ["-", ".", "e3", "1e", "1e+", "1e1.0", "--1", "\"", "\"1", ",4", "1.0.0", "1e-99999999999999999999"]
        {
            assert_eq!(parse_integer(text).unwrap_err().to_string(), NOT_INTEGER_MESSAGE, "{text}");
        }
        for text in ["9223372036854775808", "-9223372036854775809.0", "1e19", "1e99999999999999999999"] {
            assert_eq!(parse_integer(text).unwrap_err().to_string(), OVERFLOW_MESSAGE, "{text}");
        }
    }
}
