//! Parses jieba's format for user dictionaries: on each line a word, and optionally a frequency and a tag.
//!
//! `jieba-rs` has a parser too, but it rejects a tag without a frequency, and defaults a missing frequency to 0, with
//! which the word is never found.

use anyhow::{Result, bail};

use crate::api::words::{characters::is_space, normalize::sanitize_text};

#[derive(Debug, PartialEq)]
pub(crate) struct Entry {
    pub word: String,
    /// `None` lets jieba choose one that keeps the word whole. 0 removes the word from the dictionary.
    pub frequency: Option<usize>,
}

pub(crate) fn parse(text: &str) -> Result<Vec<Entry>> {
    let mut entries = Vec::new();
    for (index, line) in text.lines().enumerate() {
        let sanitized_line = sanitize_text(line);
        let fields: Vec<&str> = sanitized_line.split(is_space).filter(|field| !field.is_empty()).collect();
        let is_comment = fields.first().is_some_and(|first| first.starts_with('#'));
        if fields.is_empty() || is_comment {
            continue;
        }
        let Some(entry) = parse_entry(&fields) else {
            let excerpt: String = line.chars().take(60).collect();
            bail!(
                "line {}: \"{excerpt}\": expected a word, then optionally an integer for its frequency, and a tag",
                index + 1
            );
        };
        entries.push(entry);
    }
    Ok(entries)
}

fn parse_entry(fields: &[&str]) -> Option<Entry> {
    let (word, frequency) = match fields {
        [word @ .., frequency] if !word.is_empty() && is_number(frequency) => (word, Some(frequency)),
        [word @ .., frequency, _tag] if !word.is_empty() && is_number(frequency) => (word, Some(frequency)),
        [.., previous_field, tag] if is_tag(tag, previous_field) => (&fields[..fields.len() - 1], None),
        _ => (fields, None),
    };
    // Only a phrase such as `New York` has spaces. Elsewhere, an extra field is an error.
    let is_phrase = !word[0].contains(super::is_han) && word.iter().all(|part| part.starts_with(char::is_alphabetic));
    if word.len() > 1 && !is_phrase {
        return None;
    }
    // jieba sums all frequencies, and the sum must not overflow.
    let frequency = frequency.map(|digits| digits.parse().unwrap_or(u32::MAX) as usize);
    Some(Entry { word: word.join(" "), frequency })
}

fn is_number(field: &str) -> bool {
    field.bytes().all(|byte| byte.is_ascii_digit())
}

/// A part of speech, such as `n` or `ORG`. After an English word, a capital starts the next word of a phrase.
fn is_tag(field: &str, previous_field: &str) -> bool {
    let continues_phrase = !previous_field.contains(super::is_han) && field.starts_with(char::is_uppercase);
    field.is_ascii() && field.starts_with(char::is_alphabetic) && !continues_phrase
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parses_every_entry_format() {
        for (line, word, frequency) in [
            ("台中", "台中", None),
            ("\u{feff}云计算\t5 \r", "云计算", Some(5)),
            ("凱特琳 nz", "凱特琳", None),
            ("百度\u{3000}ORG", "百度", None),
            ("创新办 3 i", "创新办", Some(3)),
            ("Edu Trust认证 2000", "Edu Trust认证", Some(2000)),
            ("New York", "New York", None),
            ("12306", "12306", None),
        ] {
            assert_eq!(parse(line).unwrap(), [Entry { word: word.into(), frequency }], "{line}");
        }
    }

    #[test]
    fn parse_error_reports_line_number() {
        for line in ["词 -3", "词 1.5 n", "词 n 3", "词 many n", "词 3 n more", "词 语", "词 3 4", "word 3x"] {
            let error = parse(&format!("# terms\n\n{line}")).unwrap_err().to_string();
            assert!(error.starts_with(&format!("line 3: \"{line}\"")), "{error}");
        }
    }
}
