//! Java's semantics for strings, hashes and numbers, where they affect a job's output.

use std::borrow::Cow;

use mr_core::{Context, Result};

/// Accumulates `units` into `initial_hash` with the polynomial of `String.hashCode` and `Text.hashCode`.
pub fn hash(initial_hash: i32, units: impl IntoIterator<Item = impl Into<i32>>) -> i32 {
    units.into_iter().fold(initial_hash, |hash, unit| hash.wrapping_mul(31).wrapping_add(unit.into()))
}

/// `Text.toString`. It differs from Rust's lossy decoding in that an encoded surrogate becomes one U+FFFD.
pub fn decode(bytes: &[u8]) -> Cow<'_, str> {
    let (mut text, mut rest) = (String::new(), bytes);
    loop {
        let error = match str::from_utf8(rest) {
            Ok(valid_prefix) if text.is_empty() => return valid_prefix.into(),
            Ok(valid_prefix) => return (text + valid_prefix).into(),
            Err(error) => error,
        };
        let (valid_prefix, invalid_suffix) = rest.split_at(error.valid_up_to());
        text += &String::from_utf8_lossy(valid_prefix);
        text.push(char::REPLACEMENT_CHARACTER);
        let length = match invalid_suffix {
            [0xED, 0xA0..=0xBF, 0x80..=0xBF, ..] => 3,
            [0xED, 0xA0..=0xBF, ..] => 2,
            _ => error.error_len().unwrap_or(invalid_suffix.len()),
        };
        rest = &invalid_suffix[length..];
    }
}

/// `String.trim`.
pub fn trim(text: &str) -> &str {
    text.trim_matches(|character| character <= ' ')
}

/// `Long.parseLong`.
pub fn parse_long(text: &str) -> Result<i64> {
    text.parse().ok().with_context(|| format!("{text:?} is not a 64-bit integer"))
}

/// `Double.parseDouble`, except for its hexadecimal form.
pub fn parse_double(text: &str) -> Result<f64> {
    let number = trim(text);
    let is_special_value = matches!(number.trim_start_matches(['+', '-']), "NaN" | "Infinity");
    let number = number.strip_suffix(['d', 'D', 'f', 'F']).unwrap_or(number);
    // Rust also parses "inf" and "nan", which Java rejects.
    let is_java_syntax = is_special_value || number.contains(|character: char| character.is_ascii_digit());
    number.parse().ok().filter(|_| is_java_syntax).with_context(|| format!("{text:?} is not a number"))
}
