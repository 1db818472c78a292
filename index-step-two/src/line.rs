//! Parses one line of step one's output: `word--file`, a tab or spaces, and a count.

use std::borrow::Cow;

use mr_core::{find_bytes, trim_and_compose};

pub struct Line<'a> {
    pub word: Cow<'a, str>,
    pub file: Cow<'a, str>,
    pub count: &'a str,
}

/// Returns `None` if `text` is malformed.
#[inline]
pub fn parse_line(text: &str) -> Option<Line<'_>> {
    let text = text.trim_end_matches(|character: char| character.is_whitespace() || character == '\u{feff}');
    let (key_and_separator, count) = split_off_digits(text);

    // After step one's tab, any spaces belong to the file name.
    let key = if key_and_separator.ends_with('\t') {
        key_and_separator.trim_end_matches('\t')
    } else {
        key_and_separator.trim_end()
    };
    let has_separator = key.len() < key_and_separator.len();

    let (word, file) = split_at_last_dashes(key)?;
    let word = trim_and_compose(word);
    if !has_separator || word.is_empty() || file.is_empty() {
        return None;
    }
    Some(Line { word, file: unescape_dashes(file), count })
}

/// Splits `text` into a prefix and its trailing ASCII digits.
fn split_off_digits(text: &str) -> (&str, &str) {
    let digit_count = text.bytes().rev().take_while(u8::is_ascii_digit).count();
    text.split_at(text.len() - digit_count)
}

/// A word may contain `--`, but an escaped file name cannot. A tab after the last `--` is an extra column: `None`.
fn split_at_last_dashes(key: &str) -> Option<(&str, &str)> {
    let bytes = key.as_bytes();
    let mut separator_index = None;
    for index in find_bytes(bytes, *b"-\t") {
        if bytes[index] == b'\t' {
            separator_index = None;
        } else if index > 0 && bytes[index - 1] == b'-' {
            separator_index = Some(index - 1);
        }
    }
    let start = separator_index?;
    Some((&key[..start], &key[start + 2..]))
}

/// Unescapes step one's `\-`. Other escape sequences, such as `\\`, are preserved.
fn unescape_dashes(file: &str) -> Cow<'_, str> {
    if find_bytes(file.as_bytes(), *b"\\").next().is_none() {
        return Cow::Borrowed(file);
    }
    let mut unescaped_name = String::new();
    let mut follows_backslash = false;
    for character in file.chars() {
        if follows_backslash && character == '-' {
            unescaped_name.pop();
        }
        unescaped_name.push(character);
        follows_backslash = character == '\\' && !follows_backslash;
    }
    Cow::Owned(unescaped_name)
}
