//! Truncates and escapes user data for display.

use std::{borrow::Cow, hash::BuildHasher};

use foldhash::quality::FixedState;
use itertools::Itertools;
use mr_io::conf::redaction::redact;

use crate::util::escape::escape_invisible;

/// The maximum number of bytes of a text that are displayed.
const MAX_TEXT_BYTES: usize = 160;
pub(crate) const MAX_SUFFIX_BYTES: usize = 24;
/// [`fingerprint_key`] returns a key of up to this size unchanged.
pub(crate) const MAX_KEY_BYTES: usize = 128;

/// Unicode's bidirectional isolates: the text between them does not reorder the surrounding text.
pub(crate) const ISOLATE_START: char = '\u{2068}';
pub(crate) const ISOLATE_END: char = '\u{2069}';

/// Returns the prefix that [`format_text`] needs: one byte more than it displays, so that it can detect truncation.
pub(crate) fn take_prefix(text: &[u8]) -> &[u8] {
    &text[..text.len().min(MAX_TEXT_BYTES + 1)]
}

/// Returns the prefix and the suffix of a line that are displayed. The suffix holds the value if the key is long.
pub(crate) fn split_line(line: &[u8]) -> (&[u8], &[u8]) {
    let (prefix, rest) = line.split_at(take_prefix(line).len());
    (prefix, &rest[rest.len().saturating_sub(MAX_SUFFIX_BYTES)..])
}

/// Formats a prefix of `bytes`, followed by `…` if truncated. A tab becomes `⇥`, and invalid UTF-8 is escaped as
/// `\xff`.
pub(crate) fn format_text(bytes: &[u8]) -> String {
    let is_truncated = bytes.len() > MAX_TEXT_BYTES;
    let mut chunks = bytes[..bytes.len().min(MAX_TEXT_BYTES)].utf8_chunks().peekable();
    let mut decoded_text = String::new();
    while let Some(chunk) = chunks.next() {
        decoded_text += chunk.valid();
        let is_truncated_character = is_truncated && chunks.peek().is_none();
        if !is_truncated_character {
            decoded_text.extend(chunk.invalid().iter().map(|byte| format!("\\x{byte:02x}")));
        }
    }
    redact(&decoded_text).split('\t').map(|field| isolate_bidi(escape_invisible(field))).join("⇥")
        + if is_truncated { "…" } else { "" }
}

/// Isolates right-to-left text (Arabic, Hebrew), so that it does not reorder adjacent brackets, arrows and numbers.
fn isolate_bidi(text: String) -> String {
    let is_right_to_left = |character| {
        matches!(character, '\u{590}'..='\u{8ff}' | '\u{fb1d}'..='\u{fdff}' | '\u{fe70}'..='\u{fefc}')
            || matches!(character, '\u{10800}'..='\u{10fff}' | '\u{1e800}'..='\u{1efff}')
    };
    if text.contains(is_right_to_left) { format!("{ISOLATE_START}{text}{ISOLATE_END}") } else { text }
}

pub(crate) fn strip_isolates(text: &str) -> String {
    text.replace([ISOLATE_START, ISOLATE_END], "")
}

/// Returns a bounded-size identifier of an encoded key: the key itself, or for a long key its prefix and a hash.
#[inline]
pub(crate) fn fingerprint_key(key: &[u8]) -> Cow<'_, [u8]> {
    if key.len() <= MAX_KEY_BYTES {
        return key.into();
    }
    [&key[..MAX_KEY_BYTES], &FixedState::default().hash_one(key).to_be_bytes()].concat().into()
}

/// Formats `1234567` as `1,234,567`.
pub(crate) fn format_number(count: u64) -> String {
    count.to_string().as_bytes().rchunks(3).rev().map(String::from_utf8_lossy).join(",")
}

/// Formats a count with a pluralized noun: `1 file`, `2 files`.
pub(crate) fn format_count(count: u64, noun: &str) -> String {
    format!("{} {noun}{}", format_number(count), if count == 1 { "" } else { "s" })
}
