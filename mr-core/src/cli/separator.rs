//! The escapes of `--separator`, for characters that are hard to type.

/// Decodes `\t`, and code points written as `\001` (octal), `\x01` or `\u0001`. Any other backslash is literal.
pub(super) fn unescape_separator(mut escaped_text: &str) -> Result<String, &'static str> {
    let mut separator = String::new();
    while let Some((prefix, escape)) = escaped_text.split_once('\\') {
        separator += prefix;
        let parse_code = |marker: &str, digit_count: usize, radix: u32| {
            let (number, rest) = escape.strip_prefix(marker)?.split_at_checked(digit_count)?;
            let is_number = number.chars().all(|digit| digit.is_digit(radix));
            Some((u32::from_str_radix(number, radix).ok().filter(|_| is_number)?, rest))
        };
        let tab = escape.strip_prefix('t').map(|rest| (9, rest));
        let parsed_escape = tab.or(parse_code("x", 2, 16)).or(parse_code("u", 4, 16)).or(parse_code("", 3, 8));
        let (code, rest) =
            parsed_escape.or(parse_code("", 2, 8)).or(parse_code("", 1, 8)).unwrap_or(('\\'.into(), escape));
        separator
            .push(char::from_u32(code).ok_or("its \\u escape is half of a surrogate pair; type the character itself")?);
        escaped_text = rest;
    }
    Ok(separator + escaped_text)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_numeric_and_tab_escapes_are_decoded() {
        let escaped_text = [r"\001", r"\x01", r"\u0001", r"\1", r"a\tb\u3001\x1F", r"\", r"\\", r"\xZ\u12\9", r"\x+1"];
        let expected = ["\u{1}", "\u{1}", "\u{1}", "\u{1}", "a\tb、\u{1f}", r"\", r"\\", r"\xZ\u12\9", r"\x+1"];
        assert_eq!(escaped_text.map(|text| unescape_separator(text).unwrap()), expected);
    }
}
