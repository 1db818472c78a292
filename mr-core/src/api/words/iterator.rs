//! Iterates over the words of a line. This is the inner loop of every word job.

use std::{borrow::Cow, mem, ops::Range};

use super::{
    Segmenter, Tokenizer,
    normalize::normalize_if_simple,
    scan::{Window, measure_long_plain_word},
    unicode,
};

/// An iterator over the words of a line, returned by [`MapContext::words`](crate::MapContext::words).
///
/// A word is borrowed from the line, unless normalizing has changed it.
pub struct Words<'a> {
    tokenizer: &'a Tokenizer,
    line: &'a str,
    /// The words that have been found by a scan for white space, and not yet returned.
    window: Window,
    /// The window's offset in the line.
    window_start: usize,
    /// The offset at which to resume once the window is exhausted.
    resume_offset: usize,
    /// For `--words unicode` and `--words chinese`, which have iterators of their own.
    segments: Option<Box<dyn Iterator<Item = Cow<'a, str>> + 'a>>,
}

impl<'a> Words<'a> {
    #[inline(always)]
    pub(super) fn new(tokenizer: &'a Tokenizer, line: &'a str) -> Self {
        Self { tokenizer, line, window: Window::default(), window_start: 0, resume_offset: 0, segments: None }
    }

    /// Advances the window. Returns `false` if a single word fills it.
    #[inline(always)]
    fn scan_window(&mut self) -> bool {
        let scanned_len;
        (self.window, scanned_len) =
            Window::scan(&self.line.as_bytes()[self.resume_offset..], self.tokenizer.ignore_case);
        self.window_start = self.resume_offset;
        self.resume_offset += scanned_len;
        scanned_len > 0
    }

    /// Consumes a word that fills the window, such as a URL, and the following space. Returns `None` if the word
    /// requires the slow path.
    #[inline(always)]
    fn take_long_plain_word(&mut self) -> Option<&'a str> {
        let len = measure_long_plain_word(&self.line.as_bytes()[self.resume_offset..], self.tokenizer.ignore_case)?;
        self.resume_offset = self.line.len().min(self.resume_offset + len + 1);
        Some(self.slice_window(0..len))
    }

    /// The text of a word that the window has found.
    #[inline(always)]
    fn slice_window(&self, word: Range<usize>) -> &'a str {
        // SAFETY: both ends are next to ASCII white space, or to the end of the line or of an earlier word, and so are
        // character boundaries.
        unsafe { self.line.get_unchecked(self.window_start + word.start..self.window_start + word.end) }
    }

    /// The next word, even if it is a stop word. It is not inlined, to reduce register pressure on the fast path.
    #[inline(never)]
    pub(super) fn next_with_stop_words(&mut self) -> Option<Cow<'a, str>> {
        let (tokenizer, line) = (self.tokenizer, self.line);
        loop {
            let (word, end) = if let Some((range, is_normalized)) = self.window.next_word() {
                let (start, end) = (self.window_start + range.start, self.window_start + range.end);
                let text = self.slice_window(range);
                if is_normalized {
                    return Some(Cow::Borrowed(text));
                }
                if let Some(word) = normalize_if_simple(text, tokenizer.ignore_case) {
                    return Some(word);
                }
                // The scan sees only ASCII white space. If the word ends elsewhere, the window is dropped.
                match tokenizer.find_word(line, start) {
                    (word, actual_end) if actual_end == end && !word.is_empty() => return Some(word),
                    other => other,
                }
            } else if self.resume_offset == line.len() {
                return None;
            } else {
                match &tokenizer.segmenter {
                    Segmenter::WhiteSpace => {
                        if self.scan_window() {
                            continue;
                        }
                        tokenizer.find_word(line, self.resume_offset)
                    }
                    Segmenter::Separator(separator) => tokenizer.read_field(separator, line, self.resume_offset),
                    Segmenter::Letters => tokenizer.find_letter_run(line, self.resume_offset),
                    Segmenter::Unicode => {
                        let create_segments = || Box::new(unicode::words(line, tokenizer.ignore_case)) as _;
                        return self.segments.get_or_insert_with(create_segments).next();
                    }
                    #[cfg(feature = "chinese")]
                    Segmenter::Chinese(segmenter) => {
                        let create_segments = || Box::new(segmenter.words(line, tokenizer.ignore_case)) as _;
                        return self.segments.get_or_insert_with(create_segments).next();
                    }
                }
            };
            self.window = Window::default();
            self.resume_offset = end;
            if !word.is_empty() {
                return Some(word);
            }
        }
    }
}

impl<'a> Iterator for Words<'a> {
    type Item = Cow<'a, str>;

    #[inline(always)]
    fn next(&mut self) -> Option<Self::Item> {
        loop {
            if self.window.has_plain_word() {
                let range = self.window.take_plain_word();
                let word = self.slice_window(range);
                if self.tokenizer.is_stop_word(word) {
                    continue;
                }
                return Some(Cow::Borrowed(word));
            }
            if self.window.is_exhausted() {
                if self.resume_offset == self.line.len() {
                    return None;
                }
                if matches!(self.tokenizer.segmenter, Segmenter::WhiteSpace) {
                    if self.scan_window() {
                        continue;
                    }
                    if let Some(word) = self.take_long_plain_word() {
                        if self.tokenizer.is_stop_word(word) {
                            continue;
                        }
                        return Some(Cow::Borrowed(word));
                    }
                }
            }
            std::hint::cold_path();
            // Passing the address of `self` to a non-inlined call would force the iterator out of registers.
            let mut local_iterator = mem::replace(self, Self::new(self.tokenizer, self.line));
            let word = local_iterator.next_with_stop_words();
            *self = local_iterator;
            let word = word?;
            if !self.tokenizer.is_stop_word(&word) {
                return Some(word);
            }
        }
    }
}
