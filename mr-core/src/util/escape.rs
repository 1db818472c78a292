//! Escapes user text for display, so that every character is visible and none acts as a terminal control.

/// Escapes each invisible character, as in `\n` or `\u{ad}`. That includes line breaks, terminal controls and
/// bidirectional overrides.
pub(crate) fn escape_invisible(text: &str) -> String {
    let mut escaped_text = String::with_capacity(text.len());
    for character in text.chars() {
        // A joiner or selector has no visible effect after ASCII. It has one after an emoji or in Persian.
        let has_no_effect =
            is_joiner_or_selector(character) && escaped_text.chars().next_back().is_none_or(|last| last.is_ascii());
        if is_invisible(character) || has_no_effect {
            escaped_text.extend(character.escape_default());
        } else {
            escaped_text.push(character);
        }
    }
    escaped_text
}

/// Quotes a line or key for a message, truncated to 60 characters.
pub(crate) fn quote(bytes: &[u8]) -> String {
    const MAX_CHARS: usize = 60;
    let text = String::from_utf8_lossy(&bytes[..bytes.len().min(4 * MAX_CHARS + 4)]);
    match text.char_indices().nth(MAX_CHARS) {
        Some((end, _)) => format!("\"{}…\"", &text[..end]),
        None => format!("\"{text}\""),
    }
}

/// Matches control characters, spaces that resemble the ASCII space, and Unicode's "default ignorable" characters.
fn is_invisible(character: char) -> bool {
    match character {
        // The ideographic space is twice as wide, and so can be told apart.
        ' ' | '\u{3000}' => false,
        '\u{ad}' | '\u{34f}' | '\u{61c}' | '\u{180e}' | '\u{200b}' | '\u{200e}' | '\u{200f}' | '\u{feff}' => true,
        '\u{202a}'..='\u{202e}' | '\u{2060}'..='\u{206f}' | '\u{fff0}'..='\u{fffb}' => true,
        '\u{115f}' | '\u{1160}' | '\u{17b4}' | '\u{17b5}' | '\u{3164}' | '\u{ffa0}' => true,
        '\u{1bca0}'..='\u{1bca3}' | '\u{1d173}'..='\u{1d17a}' | '\u{e0000}'..='\u{e00ff}' => true,
        _ => character.is_control() || character.is_whitespace(),
    }
}

/// The zero-width joiner and non-joiner, and the variation selectors.
fn is_joiner_or_selector(character: char) -> bool {
    matches!(
        character,
        '\u{200c}' | '\u{200d}' | '\u{180b}'..='\u{180f}' | '\u{fe00}'..='\u{fe0f}' | '\u{e0100}'..='\u{e01ef}'
    )
}

#[cfg(test)]
mod tests {
    use super::escape_invisible;

    #[test]
    fn invisible_characters_are_escaped() {
        for character in "\u{1b}\u{a0}\u{ad}\u{200b}\u{200d}\u{200e}\u{2028}\u{202e}\u{2060}\u{2066}\u{feff}".chars() {
            assert_eq!(escape_invisible(&format!("a{character}b")), format!("a{}b", character.escape_unicode()));
        }
    }

    #[test]
    fn visible_text_is_unchanged() {
        let text = "a \"b\" 中\u{3000}文 p\u{304} می\u{200c}روم ❤\u{fe0f}\u{200d}🔥";
        assert_eq!(escape_invisible(text), text);
    }
}
