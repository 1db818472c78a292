//! `--words unicode`: the word boundaries of Unicode Standard Annex #29, adapted to prose.

use std::borrow::Cow;

use itertools::Either;
use unicode_segmentation::UnicodeSegmentation;

use super::{
    characters::is_space,
    normalize::{normalize, sanitize_text},
};

/// Characters that are commonly used instead of `'`.
const APOSTROPHES: [char; 4] = ['’', '‘', 'ʼ', '＇'];
/// `_` and the rest of Unicode's connector punctuation.
const UNDERSCORES: [char; 10] = ['_', '‿', '⁀', '⁔', '︳', '︴', '﹍', '﹎', '﹏', '＿'];

/// The normalized words of `line`.
pub(super) fn words(line: &str, ignore_case: bool) -> impl Iterator<Item = Cow<'_, str>> {
    // Boundaries are found after `sanitize_text`, so that they do not depend on the normalization form or on ignorable
    // characters.
    line.split(is_space).flat_map(move |text| match sanitize_text(text) {
        Cow::Borrowed(text) => {
            Either::Left(text.unicode_words().map(move |word| normalize_prose_word(word, ignore_case)))
        }
        Cow::Owned(text) => {
            let mut offset = 0;
            Either::Right(std::iter::from_fn(move || {
                // `unicode_word_indices` would first scan the rest of the text, for every word.
                let mut segments = text[offset..].split_word_bound_indices();
                let (start, word) = segments.find(|(_, segment)| segment.contains(char::is_alphanumeric))?;
                offset += start + word.len();
                Some(Cow::Owned(normalize_prose_word(word, ignore_case).into_owned()))
            }))
        }
    })
}

/// Normalizes `word`, drops the underscores that mark `_emphasis_`, and makes each apostrophe inside it `'`.
pub(super) fn normalize_prose_word(word: &str, ignore_case: bool) -> Cow<'_, str> {
    let word = normalize(word.trim_matches(UNDERSCORES), ignore_case);
    if !word.is_ascii() && word.trim_matches(APOSTROPHES).contains(APOSTROPHES) {
        return Cow::Owned(word.replace(APOSTROPHES, "'"));
    }
    word
}
