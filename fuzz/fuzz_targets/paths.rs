//! URIs, path lists, braces, wildcards and the names of part files. No path is opened.

#![no_main]

use std::ffi::{OsStr, OsString};

use arbitrary::Arbitrary;
use libfuzzer_sys::fuzz_target;
use mr_fuzz::{build_text, run_with_allocation_limit};
use mr_io::fs::{glob, uri::ParsedUri, wildcard::Wildcard};

const TOKENS: &[&str] = &["hdfs:", "file:", "//", "中", "é", "part-", "r-", "00000", ".gz"];
/// The number of expansions is exponential in the length of a glob.
const MAX_GLOB_LEN: usize = 48;

#[derive(Arbitrary, Debug)]
enum Input<'a> {
    Uri { default_fs: Option<&'a [u8]>, text: &'a [u8] },
    Glob(&'a [u8]),
    Pattern { tokens: Vec<Token>, name: &'a str },
    RawPattern { pattern: &'a str, name: &'a str },
    PartName(&'a [u8]),
}

#[derive(Arbitrary, Debug)]
enum Token {
    Literal(char),
    Any,
    Star,
    Class { is_negated: bool, low: char, high: char },
}

fn check_uri(text: &str, default_fs: Option<&str>) {
    match ParsedUri::parse(text.as_ref(), default_fs) {
        Ok(ParsedUri::Local(path)) => assert!(text.ends_with(path.to_str().unwrap())),
        Ok(ParsedUri::Hdfs { authority, path }) => {
            assert!(!authority.contains('/') && (text.ends_with(path) || path == "/"));
        }
        Err(_) => assert!(text.is_empty() || text.contains("://") || default_fs.is_some()),
    }
    let path = &format!("/{text}");
    let (local_uri, hdfs_uri) = (format!("file://{path}"), format!("hdfs://localhost{path}"));
    assert_eq!(ParsedUri::parse(local_uri.as_ref(), None).unwrap(), ParsedUri::Local(path.into()));
    assert_eq!(ParsedUri::parse(hdfs_uri.as_ref(), None).unwrap(), ParsedUri::Hdfs { authority: "localhost", path });
}

fn check_glob(text: &OsStr) {
    assert_eq!(glob::split_at_commas(text).join(OsStr::new(",")), text);
    let Ok(expansions) = run_with_allocation_limit(32 << 20, || glob::expand_braces(text)) else { return };
    for expansion in expansions.iter().take(20) {
        let mut bytes = text.as_encoded_bytes().iter();
        assert!(expansion.as_encoded_bytes().iter().all(|byte| bytes.any(|other| other == byte)), "not a subsequence");
        assert_eq!(glob::expand_braces(expansion).unwrap(), std::slice::from_ref(expansion));
    }
    if !text.as_encoded_bytes().contains(&b'{') {
        assert_eq!(expansions, [text]);
    }
}

fn is_match(pattern: &str, name: &str) -> bool {
    Wildcard::parse(pattern.as_ref()).map_or(pattern == name, |wildcard| wildcard.matches(name.as_ref()))
}

fn check_pattern(tokens: &[Token], name: &str) {
    let characters: Vec<char> = name.chars().collect();
    let mut pattern = String::new();
    // For each prefix of `name`, whether the tokens so far match it.
    let mut matches: Vec<bool> = (0..=characters.len()).map(|len| len == 0).collect();
    for token in tokens {
        pattern += &match token {
            Token::Literal(character) => format!("\\{character}"),
            Token::Any => "?".into(),
            Token::Star => "*".into(),
            Token::Class { is_negated, low, high } => {
                format!("[{}\\{low}-\\{high}]", if *is_negated { "^" } else { "" })
            }
        };
        let mut next_matches = vec![matches[0] && matches!(token, Token::Star)];
        for (index, character) in characters.iter().enumerate() {
            next_matches.push(match token {
                Token::Literal(expected) => matches[index] && character == expected,
                Token::Any => matches[index],
                Token::Star => matches[index + 1] || next_matches[index],
                Token::Class { is_negated, low, high } => {
                    matches[index] && (low..=high).contains(&character) != *is_negated
                }
            });
        }
        matches = next_matches;
    }
    assert_eq!(is_match(&pattern, name), matches[characters.len()], "{pattern}");
}

fuzz_target!(|input: Input| match input {
    Input::Uri { default_fs, text } => {
        check_uri(&build_text(text, TOKENS), default_fs.map(|choices| build_text(choices, TOKENS)).as_deref());
    }
    Input::Glob(choices) =>
        check_glob(&OsString::from(build_text(&choices[..choices.len().min(MAX_GLOB_LEN)], TOKENS))),
    Input::Pattern { tokens, name } => check_pattern(&tokens, name),
    Input::RawPattern { pattern, name } => {
        assert!(!is_match(pattern, name) || is_match(&format!("*{pattern}"), &format!("中{name}")));
    }
    Input::PartName(choices) => {
        let name = build_text(choices, TOKENS);
        assert!(mr_core::fuzzing::reformat_part_name(&name).is_none_or(|formatted_name| formatted_name == name));
    }
});
