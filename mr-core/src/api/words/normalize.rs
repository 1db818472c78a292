//! Converts a word to a canonical form, so that visually identical words are the same key.
//!
//! Each step frees its input once it has its output, so at most two copies of a word exist at once.

use std::borrow::Cow;

use super::{
    characters::{BYTE_ORDER_MARK, is_ignorable},
    compose::to_nfc,
    scan,
};

const DOT_ABOVE: char = '\u{307}';

/// Returns `text` in Unicode NFC, with leading and trailing white space and byte-order marks removed. Nothing else
/// changes.
///
/// Use it to parse words from another job's output. Unlike the tokenizer, it ignores all options and keeps invisible
/// characters, so distinct stored keys remain distinct.
///
/// ```
/// assert_eq!(mr_core::trim_and_compose(" cafe\u{301} "), "café");
/// assert_eq!(mr_core::trim_and_compose("Netz\u{ad}teil"), "Netz\u{ad}teil");
/// ```
#[inline(always)]
pub fn trim_and_compose(text: &str) -> Cow<'_, str> {
    if scan::is_plain_word(text.as_bytes(), false) {
        return Cow::Borrowed(text);
    }
    to_nfc(Cow::Borrowed(
        text.trim_matches(|character: char| character.is_whitespace() || character == BYTE_ORDER_MARK),
    ))
}

/// Applies [`sanitize_text`] to a trimmed `word`, and lower-cases it if `ignore_case` is set.
pub(super) fn normalize(word: &str, ignore_case: bool) -> Cow<'_, str> {
    if let Some(word) = normalize_if_simple(word, ignore_case) {
        return word;
    }
    if !ignore_case {
        return sanitize_text(word);
    }
    let lowercase_text = lowercase_word(&sanitize_text(word));
    // A lower-case letter may compose with a mark that its capital does not compose with.
    to_nfc(Cow::Owned(lowercase_text))
}

/// The fast path of [`normalize`], for text without white space in which only ASCII capitals can need a change.
#[inline]
pub(super) fn normalize_if_simple(text: &str, ignore_case: bool) -> Option<Cow<'_, str>> {
    let mut has_uppercase = false;
    for character in text.chars() {
        has_uppercase |= character.is_ascii_uppercase();
        if !scan::is_simple(character, ignore_case) {
            return None;
        }
    }
    Some(if has_uppercase && ignore_case { Cow::Owned(text.to_ascii_lowercase()) } else { Cow::Borrowed(text) })
}

/// `text` without ignorable characters, with a space for each line terminator, and in NFC.
///
/// A record can contain line terminators if it has a custom delimiter. In a key, they would break the output's lines.
pub(super) fn sanitize_text(text: &str) -> Cow<'_, str> {
    if text.chars().all(|character| character == ' ' || scan::is_simple(character, false)) {
        return Cow::Borrowed(text);
    }
    if !text.contains(|character| is_ignorable(character) || character == '\r' || character == '\n') {
        return to_nfc(Cow::Borrowed(text));
    }
    let mut sanitized_text = String::with_capacity(text.len());
    let mut previous_character = None;
    for character in text.chars().filter(|&character| !is_ignorable(character)) {
        match character {
            '\n' if previous_character == Some('\r') => {}
            '\r' | '\n' => sanitized_text.push(' '),
            _ => sanitized_text.push(character),
        }
        previous_character = Some(character);
    }
    to_nfc(Cow::Owned(sanitized_text))
}

/// Unicode lower-cases `İ` to `i` and a combining dot, which looks like a plain `i`. So that dot is dropped.
fn lowercase_word(word: &str) -> String {
    let mut lowercase_text = word.to_lowercase();
    if lowercase_text.contains(DOT_ABOVE) {
        let mut follows_i = false;
        lowercase_text.retain(|character| {
            let is_redundant_dot = follows_i && character == DOT_ABOVE;
            follows_i = character == 'i' || is_redundant_dot;
            !is_redundant_dot
        });
    }
    lowercase_text
}
