//! Matching one file name against `*`, `?`, `[a-z]` and `[^a]`.
//!
//! The common glob crates either match bytes, so that `第?章` does not match `第一章`, or reject non-UTF-8 names.

use std::{ffi::OsStr, ops::RangeInclusive};

/// A pattern for one path component. Within a component, `**` is equivalent to `*`.
pub struct Wildcard(Vec<Token>);

enum Token {
    Literal(char),
    /// `[a-z]` or `[^a]`. `?` is a negated class with no ranges.
    Class {
        is_negated: bool,
        ranges: Vec<RangeInclusive<char>>,
    },
    Star,
}

/// A backslash escapes the next character, except on platforms where it is the path separator.
pub(super) fn is_escape(character: char) -> bool {
    character == '\\' && !std::path::is_separator(character)
}

impl Wildcard {
    /// Returns `None` if `pattern` has no metacharacters. An unmatched bracket is a literal.
    pub fn parse(pattern: &OsStr) -> Option<Self> {
        let characters = decode_characters(pattern);
        let (mut tokens, mut rest) = (Vec::new(), &characters[..]);
        while let Some((character, remainder)) = split_first_character(rest) {
            let (token, remainder) = match rest[0] {
                '*' => (Token::Star, remainder),
                '?' => (Token::Class { is_negated: true, ranges: Vec::new() }, remainder),
                '[' => parse_class(remainder).unwrap_or((Token::Literal(character), remainder)),
                _ => (Token::Literal(character), remainder),
            };
            tokens.push(token);
            rest = remainder;
        }
        let is_plain_name =
            tokens.len() == characters.len() && tokens.iter().all(|token| matches!(token, Token::Literal(_)));
        (!is_plain_name).then_some(Self(tokens))
    }

    /// Returns the unescaped name if the pattern has only literal characters.
    pub fn to_literal(&self) -> Option<String> {
        self.0.iter().map(|token| if let Token::Literal(character) = token { Some(character) } else { None }).collect()
    }

    /// Whether the first token is a literal: `_*` requests hidden names, and `*` does not.
    pub fn starts_with_literal(&self) -> bool {
        matches!(self.0[0], Token::Literal(_))
    }

    pub fn matches(&self, name: &OsStr) -> bool {
        let name = decode_characters(name);
        let (mut token_index, mut position) = (0, 0);
        // A mismatch backtracks only to the last star, so the worst case is quadratic.
        let mut backtrack_state = None;
        while let Some(character) = name.get(position) {
            let is_match = match self.0.get(token_index) {
                Some(Token::Star) => {
                    backtrack_state = Some((token_index, position + 1));
                    token_index += 1;
                    continue;
                }
                Some(Token::Literal(expected)) => character == expected,
                Some(Token::Class { is_negated, ranges }) => {
                    ranges.iter().any(|range| range.contains(character)) != *is_negated
                }
                None => false,
            };
            (token_index, position) = match backtrack_state {
                _ if is_match => (token_index + 1, position + 1),
                Some(star) => star,
                None => return false,
            };
        }
        self.0[token_index..].iter().all(|token| matches!(token, Token::Star))
    }
}

/// Parses the character class that follows a `[`. Returns it and the text after its `]`.
fn parse_class(text: &[char]) -> Option<(Token, &[char])> {
    let is_negated = matches!(text.first()?, '^' | '!');
    let (mut ranges, mut rest) = (Vec::new(), &text[usize::from(is_negated)..]);
    while ranges.is_empty() || *rest.first()? != ']' {
        let (low, remainder) = split_first_character(rest)?;
        let (high, remainder) = match remainder {
            ['-', next, ..] if *next != ']' => split_first_character(&remainder[1..])?,
            _ => (low, remainder),
        };
        ranges.push(low..=high);
        rest = remainder;
    }
    Some((Token::Class { is_negated, ranges }, &rest[1..]))
}

fn split_first_character(text: &[char]) -> Option<(char, &[char])> {
    match text {
        [escape, character, rest @ ..] if is_escape(*escape) => Some((*character, rest)),
        _ => text.split_first().map(|(character, rest)| (*character, rest)),
    }
}

/// Decodes `name`, mapping each invalid UTF-8 byte to one character at the end of the last private-use plane.
fn decode_characters(name: &OsStr) -> Vec<char> {
    let to_placeholder = |byte: &u8| char::from_u32(0x10_ff00 + u32::from(*byte));
    let chunks = name.as_encoded_bytes().utf8_chunks();
    chunks.flat_map(|chunk| chunk.valid().chars().chain(chunk.invalid().iter().filter_map(to_placeholder))).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn matches(pattern: &str, name: &str) -> bool {
        Wildcard::parse(pattern.as_ref()).map_or(pattern == name, |wildcard| wildcard.matches(name.as_ref()))
    }

    #[test]
    fn character_classes_match_hadoop() {
        for (pattern, matching_name, other_name) in [
            ("第?章", "第一章", "第十一章"),
            ("[一二]", "二", "三"),
            ("[^a-c]", "d", "b"),
            ("[!a]", "^", "a"),
            ("[]a]", "]", "b"),
            ("[a-]", "-", "b"),
            ("*[a", "x[a", "xa"),
        ] {
            assert!(matches(pattern, matching_name) && !matches(pattern, other_name), "{pattern}");
        }
    }

    #[test]
    fn a_backslash_escapes_unless_it_is_the_path_separator() {
        assert_eq!(matches(r"a\*", "a*") && !matches(r"a\*", "ab"), is_escape('\\'));
    }

    #[test]
    fn repeated_wildcards_do_not_backtrack_exponentially() {
        assert!(!matches(&format!("{}b", "*a".repeat(100)), &"a".repeat(250)));
    }

    fn matches_by_brute_force(pattern: &[&str], name: &[char]) -> bool {
        let Some((&token, rest)) = pattern.split_first() else { return name.is_empty() };
        let is_match = |&character: &char| token == "?" || token.contains(character) != token.contains('^');
        match token {
            "*" => (0..=name.len()).any(|consumed_len| matches_by_brute_force(rest, &name[consumed_len..])),
            _ => name.first().is_some_and(is_match) && matches_by_brute_force(rest, &name[1..]),
        }
    }

    #[test]
    fn wildcard_matches_brute_force_reference() {
        let mut random = fastrand::Rng::with_seed(3);
        for _ in 0..20_000 {
            let tokens = ["a", "中", "*", "*", "?", "[a中]", "[^a]"];
            let pattern: Vec<_> = (0..random.usize(..6)).map(|_| random.choice(tokens).unwrap()).collect();
            let name: Vec<_> = (0..random.usize(..7)).map(|_| random.choice(['a', 'b', '中']).unwrap()).collect();
            let expected = matches_by_brute_force(&pattern, &name);
            assert_eq!(matches(&pattern.concat(), &String::from_iter(&name)), expected, "{pattern:?} {name:?}");
        }
    }

    #[test]
    fn any_text_parses_and_matches_itself_once_escaped() {
        let mut random = fastrand::Rng::with_seed(4);
        for _ in 0..20_000 {
            let characters = ['[', ']', '^', '-', '\\', '*', 'a', '中'];
            let text: String = (0..random.usize(..8)).map(|_| random.choice(characters).unwrap()).collect();
            // A leading star can match the empty string, so it preserves every match.
            assert!(!matches(&text, &text) || matches(&format!("*{text}"), &text), "{text}");
            if is_escape('\\') {
                let escaped_text: String = text.chars().flat_map(|character| ['\\', character]).collect();
                assert!(matches(&escaped_text, &text) && !matches(&escaped_text, &format!("{text}a")), "{text}");
            }
        }
    }
}
