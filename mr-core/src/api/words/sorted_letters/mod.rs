//! Sorts the letters of a word, which yields the key that its anagrams share.

mod network;

use std::{fmt, ops::Deref};

use itertools::Itertools;

use super::characters::is_mark;
use crate::util::platform::cpu::multiversioned;

/// The maximum length in bytes of a word that is sorted without allocating.
const MAX_INLINE_LEN: usize = 32;
/// A long word is sorted in runs of this many letters, since a list of them all would be 16 times its size.
const LETTERS_PER_RUN: usize = 4096;

const FINAL_SIGMA: char = 'ς';
const SIGMA: char = 'σ';

/// Returns the characters of `word` sorted by code point, which is the key that anagrams share.
///
/// All characters are sorted, not only letters, except that a combining mark stays with its base character. A Greek
/// final sigma (`ς`) becomes `σ`. A word of up to 32 bytes needs no allocation.
///
/// ```
/// assert_eq!(mr_core::sorted_letters("listen").as_str(), "eilnst");
/// assert_eq!(mr_core::sorted_letters("qp\u{304}").as_str(), "p\u{304}q");
/// ```
#[inline(always)]
pub fn sorted_letters(word: &str) -> SortedLetters {
    let len = word.len();
    if len > MAX_INLINE_LEN {
        return SortedLetters(Storage::Heap(sort_long_word(word)));
    }
    let mut bytes = [0; MAX_INLINE_LEN];
    if !multiversioned!(sort_letters, network::try_sort(word, &mut bytes)) {
        sort_short_word(word, &mut bytes);
    }
    SortedLetters(Storage::Inline { bytes, len })
}

/// The return type of [`sorted_letters`]. It dereferences to `str`.
#[derive(Clone)]
pub struct SortedLetters(Storage);

#[derive(Clone)]
enum Storage {
    Inline { bytes: [u8; MAX_INLINE_LEN], len: usize },
    Heap(String),
}

impl SortedLetters {
    /// Returns the sorted characters as a string slice.
    #[inline(always)]
    pub fn as_str(&self) -> &str {
        match &self.0 {
            // SAFETY: both sorts for short words fill the first `len` bytes with complete characters.
            Storage::Inline { bytes, len } => unsafe { str::from_utf8_unchecked(&bytes[..*len]) },
            Storage::Heap(text) => text,
        }
    }
}

impl Deref for SortedLetters {
    type Target = str;

    #[inline(always)]
    fn deref(&self) -> &str {
        self.as_str()
    }
}

impl AsRef<str> for SortedLetters {
    #[inline(always)]
    fn as_ref(&self) -> &str {
        self.as_str()
    }
}

impl fmt::Display for SortedLetters {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self.as_str(), formatter)
    }
}

impl fmt::Debug for SortedLetters {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self.as_str(), formatter)
    }
}

/// A character and the marks that follow it.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Letter<'a> {
    /// `None` for marks at the start of a word. Those sort first, and so never join another letter.
    base: Option<char>,
    marks: &'a str,
}

fn split_letters(mut text: &str) -> impl Iterator<Item = Letter<'_>> {
    std::iter::from_fn(move || {
        let base = Some(text.chars().next()?).filter(|&first| !is_mark(first));
        let rest = &text[base.map_or(0, char::len_utf8)..];
        let marks;
        (marks, text) = rest.split_at(rest.find(|next| !is_mark(next)).unwrap_or(rest.len()));
        Some(Letter { base: if base == Some(FINAL_SIGMA) { Some(SIGMA) } else { base }, marks })
    })
}

fn sort_short_word(word: &str, sorted_bytes: &mut [u8; MAX_INLINE_LEN]) {
    let mut letters = [Letter::default(); MAX_INLINE_LEN];
    let mut letter_count = 0;
    for letter in split_letters(word) {
        letters[letter_count] = letter;
        letter_count += 1;
    }
    letters[..letter_count].sort_unstable();
    let mut len = 0;
    for letter in &letters[..letter_count] {
        for character in letter.base.into_iter().chain(letter.marks.chars()) {
            len += character.encode_utf8(&mut sorted_bytes[len..]).len();
        }
    }
}

fn sort_long_word(word: &str) -> String {
    if word.len() <= LETTERS_PER_RUN {
        return concat_letters(split_letters(word).sorted_unstable());
    }
    let chunks = split_letters(word).chunks(LETTERS_PER_RUN);
    let runs: Vec<String> = chunks.into_iter().map(|run| concat_letters(run.sorted_unstable())).collect();
    concat_letters(runs.iter().map(|run| split_letters(run)).kmerge())
}

fn concat_letters<'a>(letters: impl Iterator<Item = Letter<'a>>) -> String {
    let mut text = String::with_capacity(letters.size_hint().0);
    for letter in letters {
        text.extend(letter.base);
        text.push_str(letter.marks);
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sort_with_reference_implementation(word: &str) -> String {
        let mut letters = vec![String::new()];
        for character in word.replace('ς', "σ").chars() {
            if !unicode_normalization::char::is_combining_mark(character) {
                letters.push(String::new());
            }
            letters.last_mut().unwrap().push(character);
        }
        letters[1..].sort();
        letters.concat()
    }

    #[test]
    fn sort_matches_reference_at_every_length() {
        let alphabet: Vec<char> = "abZ\0\x7f\u{80}éżяЖσאب\u{7ff}ς\u{304}\u{5b4}中कि😀".chars().collect();
        let mut rng = fastrand::Rng::with_seed(7);
        for letter_count in (0..30_000).map(|iteration| iteration % 40).chain([5_000; 20]) {
            let subset = &alphabet[..rng.usize(1..=alphabet.len())];
            let word: String = (0..letter_count).map(|_| subset[rng.usize(..subset.len())]).collect();
            assert_eq!(
                sorted_letters(&word).as_bytes(),
                sort_with_reference_implementation(&word).as_bytes(),
                "{word:?}"
            );
        }
    }

    #[test]
    fn short_characters_sort_correctly_at_any_position() {
        for character in '\0'..'\u{900}' {
            for prefix_len in [0, 1, 14, 15, 16, 29] {
                let word = format!("{}{character}a", "z".repeat(prefix_len));
                assert_eq!(
                    sorted_letters(&word).as_bytes(),
                    sort_with_reference_implementation(&word).as_bytes(),
                    "{word:?}"
                );
            }
        }
    }
}
