//! `--words chinese`: segments text with jieba's dictionary, and drops punctuation.
//!
//! jieba supports only Chinese characters and ASCII, and emits every other character as a separate word. Words in other
//! alphabets, and user dictionary words that contain such characters, are therefore extracted first.

pub(crate) mod user_dictionary;

use std::{borrow::Cow, cmp::Reverse};

use anyhow::Result;
use foldhash::HashMap;
use itertools::Either;
use jieba_rs::Jieba;

use super::{
    characters::{extends_letter, is_letter, is_space},
    normalize::{normalize, sanitize_text},
};

/// The maximum number of bytes passed to jieba in one call. It allocates about 100 bytes per character.
const MAX_CLAUSE_LEN: usize = 12 << 10;

pub(super) struct ChineseSegmenter {
    jieba: Jieba,
    /// The user's words that jieba cannot find, such as `卡尔·马克思`: by first character, longest first.
    literals: HashMap<char, Vec<String>>,
}

/// A prefix of a text that can be tokenized independently of the rest.
enum Segment<'a> {
    Word(&'a str),
    Clause(&'a str),
}

impl ChineseSegmenter {
    /// Loads the built-in dictionary, and adds the entries of `user_dictionary`.
    pub fn new(user_dictionary: &str) -> Result<Self> {
        let entries = user_dictionary::parse(user_dictionary)?;
        let mut segmenter = Self { jieba: Jieba::new(), literals: HashMap::default() };
        for entry in entries {
            if entry.word.chars().all(is_supported_by_jieba) {
                segmenter.jieba.add_word(&entry.word, entry.frequency, None);
            } else if let Some(first_character) = entry.word.chars().next()
                && entry.frequency != Some(0)
            {
                segmenter.literals.entry(first_character).or_default().push(entry.word);
            }
        }
        for words in segmenter.literals.values_mut() {
            words.sort_by_key(|word| Reverse(word.len()));
        }
        Ok(segmenter)
    }

    /// The normalized words of `line`. They are found one segment at a time, since all the words of a long line would
    /// take many times its memory.
    pub fn words<'a>(&'a self, line: &'a str, ignore_case: bool) -> impl Iterator<Item = Cow<'a, str>> {
        // Boundaries are found after `sanitize_text`, so that they do not depend on the normalization form or on
        // ignorable characters.
        let text = sanitize_text(line);
        let mut offset = 0;
        let segments = std::iter::from_fn(move || match &text {
            Cow::Borrowed(text) => {
                let words = self.tokenize_next_segment(text, &mut offset)?;
                Some(Either::Left(words.map(move |word| normalize(word, ignore_case))))
            }
            Cow::Owned(text) => {
                let words = self.tokenize_next_segment(text, &mut offset)?;
                let owned_words: Vec<_> = words.map(|word| normalize(word, ignore_case).into_owned().into()).collect();
                Some(Either::Right(owned_words.into_iter()))
            }
        });
        segments.flatten()
    }

    /// Returns the words of the segment at `offset`, and advances `offset` past it. Returns `None` at the end of
    /// `text`.
    fn tokenize_next_segment<'a>(
        &self,
        text: &'a str,
        offset: &mut usize,
    ) -> Option<impl Iterator<Item = &'a str> + use<'a>> {
        match self.find_first_segment(&text[*offset..])? {
            Segment::Word(word) => {
                *offset += word.len();
                Some(Either::Left(std::iter::once(word)))
            }
            Segment::Clause(clause) => {
                *offset += clause.len();
                let tokens = self.jieba.cut(clause, true).into_iter().map(|token| token.word);
                Some(Either::Right(tokens.filter(|token| token.chars().any(is_alphanumeric))))
            }
        }
    }

    fn find_first_segment<'a>(&self, text: &'a str) -> Option<Segment<'a>> {
        let mut offset = 0;
        while let Some(character) = text[offset..].chars().next() {
            let (prefix, rest) = text.split_at(offset);
            if offset >= MAX_CLAUSE_LEN {
                return Some(Segment::Clause(truncate_at_clause_boundary(prefix)));
            }
            let run = find_alphabetic_prefix(rest);
            let bypasses_jieba = !run.is_ascii() || run.len() > MAX_CLAUSE_LEN;
            if let Some(word) = self.match_literal_prefix(rest, character).or(bypasses_jieba.then_some(run)) {
                return Some(if prefix.is_empty() { Segment::Word(word) } else { Segment::Clause(prefix) });
            }
            offset += run.len().max(character.len_utf8());
        }
        (offset > 0).then_some(Segment::Clause(text))
    }

    /// The longest of the `literals` that starts `text`, and does not end in the middle of an alphabetic word.
    fn match_literal_prefix<'a>(&self, text: &'a str, first_character: char) -> Option<&'a str> {
        self.literals.get(&first_character)?.iter().find_map(|word| {
            let suffix = text.strip_prefix(word.as_str())?;
            let splits_word = word.ends_with(is_alphabet_or_digit) && suffix.starts_with(is_alphabet_or_digit);
            (!splits_word).then(|| &text[..word.len()])
        })
    }
}

/// Returns the alphabetic word at the start of `text`, or the empty string. As in jieba's rule for ASCII, it may have
/// digits, and `.`, `_` or `-` inside it.
#[inline]
fn find_alphabetic_prefix(text: &str) -> &str {
    if !text.starts_with(is_alphabet_or_digit) {
        return "";
    }
    for (offset, character) in text.char_indices() {
        let is_connector = matches!(character, '.' | '_' | '-') && text[offset + 1..].starts_with(is_alphabet_or_digit);
        if !(is_alphabet_or_digit(character) || is_connector || extends_letter(character)) {
            return &text[..offset];
        }
    }
    text
}

/// Returns `text` up to and including its last space or clause terminator, or all of it if it has none.
fn truncate_at_clause_boundary(text: &str) -> &str {
    let is_boundary = |character| is_space(character) || matches!(character, '。' | '，' | '！' | '？');
    match text.trim_end_matches(|character| !is_boundary(character)) {
        "" => text,
        clauses => clauses,
    }
}

/// The Chinese characters that jieba looks up.
#[inline]
fn is_han(character: char) -> bool {
    matches!(
        character,
        '\u{4e00}'..='\u{9fff}' | '\u{3400}'..='\u{4dbf}' | '\u{f900}'..='\u{faff}' | '\u{20000}'..='\u{2ebef}'
    )
}

fn is_supported_by_jieba(character: char) -> bool {
    is_han(character) || character.is_ascii_alphanumeric() || "+#&._%-".contains(character)
}

/// A digit, or a letter that is not a Chinese character. Numbers such as `①` and `½` are not digits.
#[inline]
fn is_alphabet_or_digit(character: char) -> bool {
    match character {
        _ if is_han(character) || is_common_punctuation(character) => false,
        '々' | '\u{20000}'..='\u{3ffff}' => false,
        '0'..='9' | '０'..='９' => true,
        '\u{600}'..'\u{2000}' if character.is_numeric() => true,
        _ => is_letter(character),
    }
}

/// As `char::is_alphanumeric`, which is slow for the characters of Chinese text.
fn is_alphanumeric(character: char) -> bool {
    matches!(character, '\u{4e00}'..='\u{9fff}') || (!is_common_punctuation(character) && character.is_alphanumeric())
}

#[inline]
fn is_common_punctuation(character: char) -> bool {
    matches!(character, '‐'..='‧' | '─'..='◿' | '、'..='。' | '〈'..='】' | '！'..='／' | '：'..='＠')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn is_alphanumeric_matches_standard_library() {
        let is_mismatch = |&character: &char| is_alphanumeric(character) != character.is_alphanumeric();
        assert_eq!(('\0'..='\u{ffff}').find(is_mismatch), None);
    }

    #[test]
    fn chinese_and_ascii_segmentation_matches_jieba_at_any_line_length() {
        let parts = ["我们", "北京", "大学", "学习", "T恤", "C++", "a", "3.5", "-", "%", " ", "。", "，", "\u{3000}"];
        let segmenter = ChineseSegmenter::new("").unwrap();
        let mut rng = fastrand::Rng::with_seed(6);
        for part_count in (0..300).chain([20_000]) {
            let line: String = (0..part_count).map(|_| parts[rng.usize(..parts.len())]).collect();
            let tokens = segmenter.jieba.cut(&line, true).into_iter().map(|token| token.word);
            let expected: Vec<_> = tokens.filter(|token| token.contains(char::is_alphanumeric)).collect();
            assert_eq!(segmenter.words(&line, false).collect::<Vec<_>>(), expected, "{line}");
        }
    }
}
