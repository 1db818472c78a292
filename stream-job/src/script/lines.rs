//! Splits a byte stream into lines incrementally. LF, CRLF and a lone CR are all line terminators.

#[derive(Default)]
pub struct LineSplitter {
    /// The prefix of a line whose terminator has not been read yet.
    partial_line: Vec<u8>,
    /// Whether the last terminator was a CR, so that an LF directly after it completes a CRLF.
    is_after_cr: bool,
}

impl LineSplitter {
    /// Calls `visit` for each line that ends in `chunk`. An empty `chunk` signals EOF.
    #[inline(always)]
    pub fn feed(&mut self, chunk: &[u8], mut visit: impl FnMut(&[u8])) {
        let mut start = 0;
        for end in mr_core::find_bytes(chunk, *b"\n\r") {
            let line = &chunk[start..end];
            let completes_crlf = self.is_after_cr && line.is_empty() && chunk[end] == b'\n';
            (start, self.is_after_cr) = (end + 1, chunk[end] == b'\r');
            if !self.partial_line.is_empty() {
                self.partial_line.extend_from_slice(line);
                self.finish(&mut visit);
            } else if !completes_crlf {
                visit(line);
            }
        }
        self.partial_line.extend_from_slice(&chunk[start..]);
        if chunk.is_empty() {
            self.finish(&mut visit);
        }
    }

    pub fn partial_line_len(&self) -> usize {
        self.partial_line.len()
    }

    /// Removes and returns the partial line. The caller must consume the rest of the line, and then call
    /// [`Self::resume_after_terminator`] with its terminator.
    pub fn take_partial_line(&mut self) -> Vec<u8> {
        std::mem::take(&mut self.partial_line)
    }

    pub fn resume_after_terminator(&mut self, terminator: u8) {
        self.is_after_cr = terminator == b'\r';
    }

    /// Calls `visit` with the partial line, if any: the last line needs no terminator.
    #[cold]
    pub fn finish(&mut self, mut visit: impl FnMut(&[u8])) {
        if !self.partial_line.is_empty() {
            visit(&std::mem::take(&mut self.partial_line));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lines_are_independent_of_chunk_boundaries() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..5000 {
            let text: String =
                (0..rng.usize(..150)).map(|_| rng.choice("ab\t\n\r".chars().collect::<Vec<_>>()).unwrap()).collect();
            let (mut splitter, mut lines) = (LineSplitter::default(), Vec::new());
            let mut collect_line = |line: &[u8]| lines.push(String::from_utf8(line.into()).unwrap());
            text.as_bytes().chunks(rng.usize(1..100)).for_each(|chunk| splitter.feed(chunk, &mut collect_line));
            splitter.feed(b"", &mut collect_line);
            assert_eq!(lines, text.replace("\r\n", "\n").replace('\r', "\n").lines().collect::<Vec<_>>(), "{text:?}");
        }
    }
}
