//! Translates the syntax of `java.util.regex` to that of the `regex` crate, where the same text has another meaning.

use anyhow::{Context, Result, anyhow, bail};
use regex::Regex;

/// In Java these classes are ASCII only. The second column is the `regex` crate's name for the same class.
const POSIX_CLASSES: [(&str, &str); 13] = [
    ("Lower", "lower"),
    ("Upper", "upper"),
    ("ASCII", "ascii"),
    ("Alpha", "alpha"),
    ("Digit", "digit"),
    ("Alnum", "alnum"),
    ("Punct", "punct"),
    ("Graph", "graph"),
    ("Print", "print"),
    ("Blank", "blank"),
    ("Cntrl", "cntrl"),
    ("XDigit", "xdigit"),
    ("Space", "space"),
];

/// Java's `.` matches no line terminator.
const DOT: &str = r"[^\n\r\u{85}\u{2028}\u{2029}]";

/// Returns an error for syntax that the `regex` crate lacks, such as look-around and backreferences.
pub fn compile(pattern: &str) -> Result<Regex> {
    // The other lines of the error quote the translated pattern.
    Regex::new(&translate_pattern(pattern)?)
        .map_err(|error| anyhow!("{}", error.to_string().rsplit("error: ").next().unwrap_or_default()))
}

fn translate_pattern(pattern: &str) -> Result<String> {
    let mut translation = String::new();
    let mut class_depth = 0_usize;
    let mut is_dot_all = false;
    let mut rest = pattern;
    while let Some(character) = consume_character(&mut rest) {
        match character {
            '\\' => translation += &translate_escape(&mut rest)?,
            '[' => {
                class_depth += 1;
                translation.push('[');
                if let Some(remainder) = rest.strip_prefix('^') {
                    translation.push('^');
                    rest = remainder;
                }
                // A bracket that is the first character of a class is literal.
                if let Some(remainder) = rest.strip_prefix(']') {
                    translation += r"\]";
                    rest = remainder;
                }
            }
            ']' if class_depth > 0 => {
                class_depth -= 1;
                translation.push(']');
            }
            // Java has neither `[[:alpha:]]` nor the operator `~~`.
            ':' | '~' if class_depth > 0 => translation.extend(['\\', character]),
            _ if class_depth > 0 => translation.push(character),
            '.' if !is_dot_all => translation += DOT,
            '*' | '+' | '?' | '}' if rest.starts_with('+') => bail!("possessive quantifiers are not supported"),
            '(' if rest.starts_with('?') => {
                let flags: String = rest[1..].chars().take_while(char::is_ascii_alphabetic).collect();
                if let Some(flag) = flags.chars().find(|flag| "Ud".contains(*flag)) {
                    bail!("the flag (?{flag}) is not supported");
                }
                is_dot_all |= flags.contains('s');
                translation.push('(');
            }
            _ => translation.push(character),
        }
    }
    Ok(translation)
}

/// Translates the escape sequence at the start of `rest`, which follows a backslash, and advances `rest` past it.
fn translate_escape(rest: &mut &str) -> Result<String> {
    let letter = consume_character(rest).context("it ends with a backslash")?;
    let negation = if letter.is_ascii_uppercase() { "^" } else { "" };
    Ok(match letter {
        'd' | 'D' => format!("[{negation}[:digit:]]"),
        's' | 'S' => format!("[{negation}[:space:]]"),
        'w' | 'W' => format!("[{negation}[:word:]]"),
        'v' | 'V' => format!(r"[{negation}\n-\r\u{{85}}\u{{2028}}\u{{2029}}]"),
        'b' | 'B' => format!(r"(?-u:\{letter})"),
        'p' | 'P' if rest.starts_with('{') => {
            let (name, remainder) = rest[1..].split_once('}').context("a property name is not closed")?;
            *rest = remainder;
            match POSIX_CLASSES.iter().find(|(java_name, _)| *java_name == name) {
                Some((_, class)) => format!("[{negation}[:{class}:]]"),
                None => format!(r"\{letter}{{{name}}}"),
            }
        }
        'x' if rest.starts_with('{') => {
            let (digits, remainder) = rest[1..].split_once('}').context("a hexadecimal escape is not closed")?;
            *rest = remainder;
            format!(r"\x{{{digits}}}")
        }
        'Q' => {
            let (literal, remainder) = rest.split_once(r"\E").unwrap_or((rest, ""));
            *rest = remainder;
            regex::escape(literal)
        }
        _ if letter.is_ascii_alphanumeric() => format!(r"\{letter}"),
        // In the `regex` crate, `\<` and `\>` are word boundaries.
        _ => format!(r"\x{{{:x}}}", u32::from(letter)),
    })
}

fn consume_character(text: &mut &str) -> Option<char> {
    let character = text.chars().next()?;
    *text = &text[character.len_utf8()..];
    Some(character)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn patterns_match_with_java_semantics() {
        for (pattern, text, expected_matches) in [
            (r"\w+", "café_1 ５", &["caf", "_1"][..]),
            (r"[\d.]+", "１ 2.5", &["2.5"]),
            (r"\S+", "a\u{a0}b c", &["a\u{a0}b", "c"]),
            (r"[^\W\d]+", "a1é", &["a"]),
            (r"\p{Alpha}+\P{Alpha}", "aé", &["aé"]),
            (r"\p{L}+", "aé 中", &["aé", "中"]),
            (r"\x{4e2d}+", "中中", &["中中"]),
            (r"\<a\>", "a <a>", &["<a>"]),
            (r"\Qa.+\E+", "ab a.++", &["a.++"]),
            (r"[[:alpha:]]+", "x:help", &[":h", "lp"]),
            (r"[].]+.", "a].b", &["].b"]),
            (r".+", "a\u{2028}b", &["a", "b"]),
            (r"(?s).+", "a\u{2028}b", &["a\u{2028}b"]),
        ] {
            let matches: Vec<_> =
                compile(pattern).unwrap().find_iter(text).map(|regex_match| regex_match.as_str()).collect();
            assert_eq!(matches, expected_matches, "{pattern}");
        }
    }

    #[test]
    fn unsupported_syntax_is_rejected() {
        for (pattern, expected_message) in [
            ("a++", "possessive"),
            ("(?=a)", "look-around"),
            (r"(a)\1", "backreferences"),
            ("(?U)a", "(?U)"),
            ("a\\", "backslash"),
            ("(a", "unclosed group"),
        ] {
            let message = compile(pattern).unwrap_err().to_string();
            assert!(message.contains(expected_message), "{pattern}: {message}");
        }
    }
}
