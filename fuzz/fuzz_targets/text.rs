//! The parsers of one line: integers, columns, words, dictionaries, `--separator`, and the index's `word--file`.

#![no_main]

#[allow(dead_code)]
#[path = "../../mr-core/src/api/words/characters.rs"]
mod characters;
#[path = "../../index-step-one/src/escape.rs"]
mod index_escape;
#[path = "../../index-step-two/src/line.rs"]
mod index_line;
#[path = "../../mr-core/src/cli/separator.rs"]
mod separator;

use arbitrary::Arbitrary;
use libfuzzer_sys::fuzz_target;
use mr_core::{
    Segmentation, columns,
    fuzzing::{parse_user_dictionary, split_words},
    parse_integer, trim_and_compose,
};
use mr_fuzz::build_text;
use unicode_normalization::UnicodeNormalization;

use self::characters::{is_ignorable, is_space};

#[rustfmt::skip]
const TOKENS: &[&str] = &[
    "é", "É", "\u{301}", "\u{323}", "\u{307}", "İ", "Σ", "Ж", "中", "，", "😀", "\u{a0}", "\u{3000}", "\u{feff}", "\u{ad}",
    "\u{200b}", "\u{1112}", "\u{1161}", "\u{212b}", "−", "７", "00000000", "9223372036854775807", "abcdefghijklmnop",
];
/// Longer text is normalized by another algorithm.
const MAX_BUFFERED_NFC_LEN: usize = 16 << 10;

#[derive(Arbitrary, Debug)]
struct Input<'a> {
    parser: Parser<'a>,
    line: Line<'a>,
}

#[derive(Arbitrary, Debug)]
enum Line<'a> {
    Unicode(&'a str),
    Tokens(&'a [u8]),
}

#[derive(Arbitrary, Debug)]
enum Parser<'a> {
    Integer,
    Columns { separator: char },
    Words { has_separator: bool, ignore_case: bool },
    StopWords { list: &'a str, has_unicode_boundaries: bool },
    Composition { is_long: bool },
    UserDictionary,
    Separator,
    IndexLine { file: &'a str, count: u64 },
}

fn check_integer(text: &str) {
    let actual = parse_integer(text).ok().flatten();
    if let Ok(expected) = text.parse() {
        assert_eq!(actual, Some(expected));
    }
    // Both conversions round to the nearest float. The standard library saturates an exponent of over four digits.
    if let (Some(actual), Ok(expected)) = (actual, text.trim().parse::<f64>())
        && text.len() < 9999
    {
        assert_eq!(actual as f64, expected);
    }
}

fn normalize_word(text: &str, ignore_case: bool) -> String {
    let text = text.replace(is_ignorable, "").replace("\r\n", " ").replace(['\r', '\n'], " ");
    let mut word: String = text.trim_matches(is_space).nfc().collect();
    if ignore_case {
        word = word.to_lowercase();
        while word.contains("i\u{307}") {
            word = word.replace("i\u{307}", "i");
        }
    }
    word.nfc().collect()
}

fn check_words(line: &str, has_separator: bool, ignore_case: bool) {
    let segmentation = if has_separator { Segmentation::Separator(",".into()) } else { Segmentation::WhiteSpace };
    let fields = line.split(|character| if has_separator { character == ',' } else { is_space(character) });
    let expected: Vec<_> =
        fields.map(|field| normalize_word(field, ignore_case)).filter(|word| !word.is_empty()).collect();
    assert_eq!(split_words(line, &segmentation, ignore_case, None), expected);
}

/// A stop word list removes every occurrence of some words, and changes nothing else.
fn check_stop_words(line: &str, list: &str, segmentation: &Segmentation) {
    let mut expected = split_words(line, segmentation, true, None);
    assert!(expected.iter().all(|word| !word.is_empty() && !word.contains(['\t', '\n', '\r'])), "{expected:?}");
    let actual = split_words(line, segmentation, true, Some(list));
    expected.retain(|word| actual.contains(word));
    assert_eq!(actual, expected);
}

fn check_composition(text: &str) {
    let trimmed_text = text.trim_matches(|character: char| character.is_whitespace() || character == '\u{feff}');
    assert!(trim_and_compose(text).chars().eq(trimmed_text.nfc()));
}

fn check_user_dictionary(text: &str) {
    for (word, frequency) in parse_user_dictionary(text).unwrap_or_default() {
        let frequency = frequency.unwrap_or(1);
        assert_eq!(parse_user_dictionary(&format!("{word} {frequency} n")).unwrap(), [(word, Some(frequency))]);
    }
}

fn check_separator(text: &str) {
    let result = separator::unescape_separator(text);
    assert!(text.contains('\\') || result.as_deref() == Ok(text));
    let escape_character = |character: char| match u32::from(character) {
        code @ ..0x20 => format!("\\{code:03o}"),
        code @ ..0x100 => format!("\\x{code:02x}"),
        code @ ..0x10000 => format!("\\u{code:04X}"),
        _ => character.into(),
    };
    assert_eq!(separator::unescape_separator(&text.chars().map(escape_character).collect::<String>()).unwrap(), text);
}

fn check_index_line(text: &str, file: &str, count: u64) {
    if let Some(line) = index_line::parse_line(text) {
        assert!(!line.word.is_empty() && !line.file.is_empty() && !line.file.contains('\t'));
    }
    // The label of a file has its backslashes and tabs escaped.
    let (word, file) = (trim_and_compose(text), file.replace('\\', r"\\").replace('\t', r"\t"));
    if !word.is_empty() && !file.is_empty() {
        let text = format!("{word}--{}\t{count}", index_escape::escape_dashes(&file));
        let line = index_line::parse_line(&text).unwrap();
        assert_eq!((line.word, &*line.file, line.count), (word, &*file, &*count.to_string()));
    }
}

fuzz_target!(|input: Input| {
    let line = &match input.line {
        Line::Unicode(text) => text.to_owned(),
        Line::Tokens(choices) => build_text(choices, TOKENS),
    };
    match input.parser {
        Parser::Integer => check_integer(line),
        Parser::Columns { separator } => assert!(columns(line, separator).eq(line.split(separator).map(str::trim))),
        Parser::Words { has_separator, ignore_case } => check_words(line, has_separator, ignore_case),
        Parser::StopWords { list, has_unicode_boundaries: true } => {
            check_stop_words(line, list, &Segmentation::Unicode)
        }
        Parser::StopWords { list, .. } => check_stop_words(line, list, &Segmentation::Letters),
        Parser::Composition { is_long: true } => check_composition(&("😀".repeat(MAX_BUFFERED_NFC_LEN / 4) + line)),
        Parser::Composition { .. } => check_composition(line),
        Parser::UserDictionary => check_user_dictionary(line),
        Parser::Separator => check_separator(line),
        Parser::IndexLine { file, count } => check_index_line(line, file, count),
    }
});
