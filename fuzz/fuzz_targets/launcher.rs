//! `mr-hadoop`'s parsers: Java's regular expressions and the modes of `-chmod`.
//!
//! It is a binary crate, so its modules are included by path.

#![no_main]

#[path = "../../mr-hadoop/src/examples/java_regex.rs"]
mod java_regex;
#[path = "../../mr-hadoop/src/fs_shell/permission_mode.rs"]
mod permission_mode;

use arbitrary::Arbitrary;
use libfuzzer_sys::fuzz_target;
use mr_fuzz::build_text;

use self::permission_mode::{apply_mode, parse_mode};

const PATTERN_TOKENS: &[&str] = &[r"\p{", r"\x{", r"\Q", r"\E", "Alpha}", "(?s)", "[^", "é", "中", "\u{2028}"];
const ALL_PERMISSION_BITS: u16 = 0o1777;

#[derive(Arbitrary, Debug)]
enum Input<'a> {
    Pattern(&'a [u8]),
    Literal(&'a str),
    Mode { mode: &'a str, permission: u16 },
}

/// Both of Java's ways to quote `literal` match exactly that text.
fn check_literal(literal: &str) {
    let mut escaped_literal = String::new();
    for character in literal.chars() {
        if !character.is_ascii_alphanumeric() {
            escaped_literal.push('\\');
        }
        escaped_literal.push(character);
    }
    let quoted_literal = format!(r"\Q{}\E", literal.replace(r"\E", r"\E\\E\Q"));
    for pattern in [escaped_literal, quoted_literal] {
        let regex = java_regex::compile(&pattern).unwrap();
        assert_eq!(regex.find(literal).map(|regex_match| regex_match.as_str()), Some(literal), "{pattern}");
    }
}

/// A directory's permission stays in range, and a second application of the mode changes nothing.
fn check_mode(mode: &str, old_permission: u16) {
    let Some(clauses) = parse_mode(mode) else { return };
    let permission = apply_mode(&clauses, old_permission, true);
    assert_eq!(permission & !ALL_PERMISSION_BITS, 0);
    assert_eq!(apply_mode(&clauses, permission, true), permission);
    if let Ok(bits) = u16::from_str_radix(mode, 8) {
        assert_eq!(permission, bits);
    }
}

fuzz_target!(|input: Input| {
    match input {
        Input::Pattern(choices) => drop(java_regex::compile(&build_text(choices, PATTERN_TOKENS))),
        Input::Literal(literal) => check_literal(literal),
        Input::Mode { mode, permission } => check_mode(mode, permission & ALL_PERMISSION_BITS),
    }
});
