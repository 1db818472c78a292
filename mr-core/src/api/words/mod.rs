//! The tokenizer, shared by every job that reads words.
//!
//! A line is split into words, each word is normalized, and stop words are removed. Most words only need splitting at
//! ASCII white space, which [`scan`] finds 64 bytes at a time. Only the words that it flags take the slow path, which
//! processes one character at a time.

mod characters;
#[cfg(feature = "chinese")]
pub(crate) mod chinese;
mod compose;
mod iterator;
mod letters;
mod normalize;
mod scan;
mod segmentation;
mod sorted_letters;
mod stop_words;
#[cfg(test)]
mod tests;
mod unicode;

use std::{
    borrow::Cow,
    sync::atomic::{AtomicBool, Ordering::Relaxed},
};

use anyhow::{Result, ensure};
use foldhash::HashSet;
use memchr::memmem::Finder;

pub(crate) use self::characters::{is_ignorable, is_space};
use self::{characters::is_blank, normalize::normalize};
pub use self::{
    iterator::Words,
    normalize::trim_and_compose,
    segmentation::Segmentation,
    sorted_letters::{SortedLetters, sorted_letters},
};

/// Whether this process has loaded the Chinese dictionary before, as `--check` does. The allocator keeps that memory
/// resident, and the next load reuses it.
static HAS_LOADED_DICTIONARY: AtomicBool = AtomicBool::new(false);

/// The tokenizer's options.
#[derive(Clone, Copy)]
pub(crate) struct WordSettings<'a> {
    pub segmentation: &'a Segmentation,
    pub ignore_case: bool,
    /// The text of the `--stop-words` file.
    pub stop_words: Option<&'a str>,
    /// The text of the `--dictionary` file.
    pub dictionary: Option<&'a str>,
}

impl WordSettings<'_> {
    /// Estimates the peak bytes that [`Tokenizer::new`] allocates. The factors are measured, and rounded up.
    pub fn estimate_peak_memory(&self) -> usize {
        const BUILT_IN_DICTIONARY_BYTES: usize = 44 << 20;
        let (stop_words, dictionary) = (self.stop_words.unwrap_or_default(), self.dictionary.unwrap_or_default());
        let separator_count = match self.segmentation {
            Segmentation::Separator(separator) => stop_words.matches(separator).count(),
            _ => 0,
        };
        // A line with several words is also stored as phrases.
        let stop_word_count = separator_count
            + stop_words
                .lines()
                .map(|line| 1 + 2 * line.matches(|c| is_space(c) || ",，、".contains(c)).count())
                .sum::<usize>();
        let dictionary_size = match self.segmentation {
            Segmentation::Chinese => {
                let built_in_bytes = if HAS_LOADED_DICTIONARY.load(Relaxed) { 0 } else { BUILT_IN_DICTIONARY_BYTES };
                built_in_bytes + 128 * dictionary.lines().count() + 24 * dictionary.len()
            }
            _ => 0,
        };
        96 * stop_word_count + 3 * stop_words.len() + dictionary_size
    }
}

/// Splits lines into words, normalizes the words, and removes stop words.
pub(crate) struct Tokenizer {
    segmenter: Segmenter,
    ignore_case: bool,
    /// Normalized in the same way as the words that they are compared with.
    stop_words: HashSet<Box<str>>,
}

/// A [`Segmentation`] with its precomputed state.
enum Segmenter {
    WhiteSpace,
    Separator(Box<Finder<'static>>),
    Letters,
    Unicode,
    #[cfg(feature = "chinese")]
    Chinese(Box<chinese::ChineseSegmenter>),
}

impl Tokenizer {
    pub fn new(settings: WordSettings) -> Result<Self> {
        ensure!(
            settings.dictionary.is_none() || *settings.segmentation == Segmentation::Chinese,
            "--dictionary needs --words chinese"
        );
        let segmenter = match settings.segmentation {
            Segmentation::Separator(text) if !text.is_empty() => {
                Segmenter::Separator(Box::new(Finder::new(text).into_owned()))
            }
            Segmentation::WhiteSpace | Segmentation::Separator(_) => Segmenter::WhiteSpace,
            Segmentation::Letters => Segmenter::Letters,
            Segmentation::Unicode => Segmenter::Unicode,
            #[cfg(feature = "chinese")]
            Segmentation::Chinese => {
                HAS_LOADED_DICTIONARY.store(true, Relaxed);
                Segmenter::Chinese(Box::new(chinese::ChineseSegmenter::new(settings.dictionary.unwrap_or_default())?))
            }
            #[cfg(not(feature = "chinese"))]
            Segmentation::Chinese => anyhow::bail!(
                "--words chinese needs mr-core's cargo feature \"chinese\", which this program was built without"
            ),
        };
        let mut tokenizer = Self { segmenter, ignore_case: settings.ignore_case, stop_words: HashSet::default() };
        tokenizer.stop_words = tokenizer.parse_stop_words(settings.stop_words.unwrap_or_default());
        Ok(tokenizer)
    }

    pub fn has_separator(&self) -> bool {
        matches!(self.segmenter, Segmenter::Separator(_))
    }

    /// The words of `line`, without the stop words.
    #[inline(always)]
    pub fn words<'a>(&'a self, line: &'a str) -> Words<'a> {
        Words::new(self, line)
    }

    /// Returns the first word of `line` and the text after it. With a separator, that is the first field even if it is
    /// empty. If it is a stop word, the result is empty: the second word does not replace it.
    #[inline(always)]
    pub fn split_first_word<'a>(&'a self, line: &'a str) -> (Cow<'a, str>, &'a str) {
        let (word, rest) = match &self.segmenter {
            Segmenter::WhiteSpace => match scan::find_first_plain_word(line.as_bytes(), self.ignore_case) {
                Some(word) => {
                    let rest = line.get(word.end + 1..).unwrap_or_default();
                    // SAFETY: both ends of `word` are next to ASCII white space, or at an end of `line`.
                    (Cow::Borrowed(unsafe { line.get_unchecked(word) }), rest)
                }
                None => {
                    std::hint::cold_path();
                    let (word, end) = self.find_word(line, 0);
                    (word, line[end..].strip_prefix(is_space).unwrap_or_default())
                }
            },
            Segmenter::Separator(separator) => {
                let (field, next) = self.read_field(separator, line, 0);
                (field, &line[next..])
            }
            _ => (self.words(line).next_with_stop_words().unwrap_or_default(), line),
        };
        (self.filter_stop_word(word), rest)
    }

    /// Returns all of `text` as one word, trimmed and normalized, or the empty string if that is a stop word.
    #[inline(always)]
    pub fn normalize_word<'a>(&self, text: &'a str) -> Cow<'a, str> {
        let word = match self.segmenter {
            Segmenter::Unicode => unicode::normalize_prose_word(text.trim_matches(is_blank), self.ignore_case),
            _ => self.trim_and_normalize(text),
        };
        self.filter_stop_word(word)
    }

    #[inline(always)]
    fn is_stop_word(&self, word: &str) -> bool {
        if self.stop_words.is_empty() {
            return false;
        }
        std::hint::cold_path();
        self.contains_stop_word(word)
    }

    /// Not inlined, to keep the hash table's code out of the loops of jobs that have no stop words.
    #[inline(never)]
    fn contains_stop_word(&self, word: &str) -> bool {
        self.stop_words.contains(word)
    }

    #[inline(always)]
    fn filter_stop_word<'a>(&self, word: Cow<'a, str>) -> Cow<'a, str> {
        if self.is_stop_word(&word) { Cow::Borrowed("") } else { word }
    }

    #[inline(always)]
    fn trim_and_normalize<'a>(&self, text: &'a str) -> Cow<'a, str> {
        if scan::is_plain_word(text.as_bytes(), self.ignore_case) {
            return Cow::Borrowed(text);
        }
        normalize(text.trim_matches(is_blank), self.ignore_case)
    }

    /// Returns the first word at or after `offset`, which is empty if there is none, and its end offset.
    fn find_word<'a>(&self, line: &'a str, offset: usize) -> (Cow<'a, str>, usize) {
        let rest = line[offset..].trim_start_matches(is_blank);
        let start = line.len() - rest.len();
        if let Some(len) = scan::measure_plain_word(rest.as_bytes(), self.ignore_case) {
            return (Cow::Borrowed(&rest[..len]), start + len);
        }
        let len = rest.find(is_space).unwrap_or(rest.len());
        (normalize(&rest[..len], self.ignore_case), start + len)
    }

    /// Returns the field that starts at `offset`, and the offset of the next field.
    fn read_field<'a>(&self, separator: &Finder, line: &'a str, offset: usize) -> (Cow<'a, str>, usize) {
        let rest = &line[offset..];
        match separator.find(rest.as_bytes()) {
            Some(len) => (self.trim_and_normalize(&rest[..len]), offset + len + separator.needle().len()),
            None => (self.trim_and_normalize(rest), line.len()),
        }
    }

    /// Returns the first run of letters at or after `offset`, which is empty if there is none, and its end offset.
    fn find_letter_run<'a>(&self, line: &'a str, offset: usize) -> (Cow<'a, str>, usize) {
        let rest = &line[offset..];
        match letters::find_first_word(rest) {
            Some(word) => (self.trim_and_normalize(&rest[word.clone()]), offset + word.end),
            None => (Cow::Borrowed(""), line.len()),
        }
    }
}
