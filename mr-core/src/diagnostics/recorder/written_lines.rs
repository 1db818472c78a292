//! Excerpts of the lines that a mapper or reducer wrote.

use super::{
    excerpt::{self, MAX_SUFFIX_BYTES},
    lineage::{LineId, hash_line_excerpt},
};
use crate::api::MAIN_OUTPUT;

/// Some of the lines that one step or script wrote, and the count of all.
#[derive(Default)]
pub(crate) struct WrittenLines {
    pub lines: Vec<OutputLine>,
    pub count: u64,
    /// The incomplete last line of each output, indexed by output. Only one file of an output can have one.
    open_lines: Vec<LineExcerpt>,
}

pub(crate) struct OutputLine {
    pub file_name: String,
    pub is_named_output: bool,
    excerpt: LineExcerpt,
}

impl OutputLine {
    pub fn id(&self) -> LineId {
        let LineExcerpt { prefix, suffix, len } = &self.excerpt;
        hash_line_excerpt(&self.file_name, prefix, suffix, *len)
    }

    pub fn prefix(&self) -> &[u8] {
        &self.excerpt.prefix
    }

    pub fn format_text(&self) -> String {
        let LineExcerpt { prefix, suffix, .. } = &self.excerpt;
        let continuation_byte_count = suffix.iter().take_while(|byte| (0x80..0xc0).contains(*byte)).count();
        excerpt::format_text(prefix) + &excerpt::format_text(&suffix[continuation_byte_count..])
    }

    /// The displayed file name of a named output's line.
    pub fn format_tag(&self) -> Option<String> {
        self.is_named_output.then(|| excerpt::format_text(self.file_name.as_bytes()))
    }
}

/// Computes [`excerpt::split_line`] for a line that arrives in chunks.
#[derive(Clone, Default)]
struct LineExcerpt {
    prefix: Vec<u8>,
    suffix: Vec<u8>,
    len: usize,
}

impl LineExcerpt {
    fn append(&mut self, text: &[u8]) {
        let previous_len = self.prefix.len();
        self.prefix.extend_from_slice(excerpt::take_prefix(text));
        self.prefix.truncate(excerpt::take_prefix(&self.prefix).len());
        let rest = &text[self.prefix.len() - previous_len..];
        self.suffix.extend_from_slice(&rest[rest.len().saturating_sub(MAX_SUFFIX_BYTES)..]);
        self.suffix.drain(..self.suffix.len().saturating_sub(MAX_SUFFIX_BYTES));
        self.len += text.len();
    }

    fn clear(&mut self) {
        self.prefix.clear();
        self.suffix.clear();
        self.len = 0;
    }
}

/// A chunk of one file's text, which may end in the middle of a line.
#[derive(Clone, Copy)]
pub(super) struct OutputChunk<'a> {
    /// The index of the file's output among the job's outputs.
    pub output: usize,
    pub file_name: &'a str,
    pub text: &'a [u8],
}

impl WrittenLines {
    /// Retains lines until there are `max_lines`.
    pub(super) fn add(&mut self, chunk: OutputChunk, max_lines: usize) {
        if self.lines.len() >= max_lines {
            self.count += memchr::memchr_iter(b'\n', chunk.text).count() as u64;
        } else {
            self.add_filtered_lines(chunk, |_, retained_count| retained_count < max_lines);
        }
    }

    /// `should_retain` receives each line's prefix, and the number of retained lines.
    pub(super) fn add_filtered_lines(
        &mut self,
        chunk: OutputChunk,
        mut should_retain: impl FnMut(&[u8], usize) -> bool,
    ) {
        if self.open_lines.len() <= chunk.output {
            self.open_lines.resize_with(chunk.output + 1, LineExcerpt::default);
        }
        let (open_line, mut start) = (&mut self.open_lines[chunk.output], 0);
        for end in memchr::memchr_iter(b'\n', chunk.text) {
            open_line.append(&chunk.text[start..end]);
            if should_retain(&open_line.prefix, self.lines.len()) {
                self.lines.push(OutputLine {
                    file_name: chunk.file_name.into(),
                    is_named_output: chunk.output != MAIN_OUTPUT,
                    excerpt: open_line.clone(),
                });
            }
            open_line.clear();
            self.count += 1;
            start = end + 1;
        }
        open_line.append(&chunk.text[start..]);
    }

    pub fn omitted_count(&self) -> u64 {
        self.count - self.lines.len() as u64
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::diagnostics::recorder::lineage::hash_line;

    #[test]
    fn line_id_is_independent_of_chunk_boundaries() {
        for len in [0, 1, 160, 161, 162, 184, 185, 186, 700] {
            let line: Vec<u8> = (0..len).map(|index| b'a' + (index % 23) as u8).collect();
            for chunk_len in [1, 7, 161, 1000] {
                let mut written_lines = WrittenLines::default();
                for text in [&line[..], b"\n", &line[..], b"\n"].concat().chunks(chunk_len) {
                    written_lines.add(OutputChunk { output: 0, file_name: "part", text }, 1);
                }
                assert_eq!((written_lines.lines[0].id(), written_lines.omitted_count()), (hash_line("part", &line), 1));
            }
        }
    }
}
