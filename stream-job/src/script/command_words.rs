//! Splits a command into words, by Hadoop's quoting rules.

#[derive(Default)]
pub struct Word {
    pub text: String,
    pub is_quoted: bool,
}

/// Tokenizes `text` as Hadoop does: a word ends at an unquoted space and at every quote, and empty words are dropped.
pub fn split_words(text: &str) -> Vec<Word> {
    let (mut words, mut open_quote) = (vec![Word::default()], None);
    for character in text.chars() {
        match (open_quote, character) {
            (None, ' ') => {}
            (None, '\'' | '"') => open_quote = Some(character),
            (Some(quote), _) if quote == character => open_quote = None,
            _ => {
                words.last_mut().expect("`words` is not empty").text.push(character);
                continue;
            }
        }
        words.push(Word { text: String::new(), is_quoted: open_quote.is_some() });
    }
    words.retain(|word| !word.text.is_empty());
    words
}

#[cfg(test)]
mod tests {
    fn split_words(text: &str) -> Vec<String> {
        super::split_words(text).into_iter().map(|word| word.text).collect()
    }

    #[test]
    fn command_is_tokenized_as_in_hadoop() {
        assert_eq!(split_words(r#"a"b c"d  '' 'x"y' \ z"#), ["a", "b c", "d", "x\"y", "\\", "z"]);
        assert_eq!(split_words("a\tb 'open end"), ["a\tb", "open end"]);
    }
}
