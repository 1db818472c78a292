//! Writes records to files whose names the job chooses at run time.
//!
//! All such files share one output of the job. Its bytes are chunks in `Framing::Lengths`: the key is a base output
//! path, and the value is the next output for that path.

use std::mem;

use anyhow::{Context, Result, anyhow, ensure};

use super::TaskContext;
use crate::{
    error::JobError,
    record::{Framing, text::ToText},
    util::{buffer::Buffer, escape::quote},
};

/// A chunk ends at the first record boundary after this many bytes.
pub(crate) const CHUNK_BYTES: usize = 16 << 10;

/// File systems allow 255 bytes in a name, which must include the part number and a codec's suffix.
const MAX_NAME_BYTES: usize = 230;
const MAX_PATH_BYTES: usize = 1000;

/// The chunks that have ended. The current chunk is in the output's ordinary buffer.
#[derive(Default)]
pub(super) struct PathChunks {
    /// The index of the output, if the job has declared it.
    pub output: Option<usize>,
    /// The base output path of the current chunk.
    current_path: String,
    next_path: String,
    chunks: Buffer,
}

impl PathChunks {
    pub fn new(output: Option<usize>) -> Self {
        Self { output, ..Self::default() }
    }
}

impl TaskContext<'_> {
    /// Writes a record to the file `base_output_path-r-00000` in the output directory, like Hadoop's
    /// `MultipleOutputs.write(key, value, baseOutputPath)`. A mapper's files end in `-m-00000`. The job must declare
    /// [`Job::multiple_outputs`](crate::Job::multiple_outputs).
    ///
    /// A `/` in `base_output_path` creates a subdirectory. The job fails if a component is empty, starts with `.` or
    /// `_`, or contains `\`, `:` or a control character.
    pub fn write_to_file(&mut self, key: impl ToText, value: impl ToText, base_output_path: impl ToText) {
        self.path_chunks.next_path.clear();
        base_output_path.write_to(&mut self.path_chunks.next_path);
        match self.select_next_path() {
            Ok(output) => self.write_record(output, key, value),
            Err(error) => self.fail(error),
        }
    }

    /// Starts a chunk for `next_path` unless the current one can continue. Returns the index of the output.
    fn select_next_path(&mut self) -> Result<usize> {
        let Some(output) = self.path_chunks.output else {
            return Err(JobError::Settings(anyhow!("write_to_file requires .multiple_outputs() on the job")).into());
        };
        let path = &self.path_chunks.next_path;
        let is_same_path = !path.is_empty() && *path == self.path_chunks.current_path;
        if !is_same_path {
            let result = validate_path(path).with_context(|| format!("invalid output name {}", quote(path.as_bytes())));
            result.map_err(JobError::Output)?;
        } else if self.buffer_mut(output).len() < CHUNK_BYTES {
            return Ok(output);
        }
        self.end_chunk(output);
        if self.path_chunks.chunks.len() >= self.buffer_limit {
            self.flush_chunks(output);
        }
        mem::swap(&mut self.path_chunks.current_path, &mut self.path_chunks.next_path);
        Ok(output)
    }

    fn end_chunk(&mut self, output: usize) {
        let (PathChunks { current_path, chunks, .. }, bytes) =
            (&mut self.path_chunks, &mut self.named_buffers[output - 1]);
        if !bytes.is_empty() {
            Framing::Lengths.append(chunks, |out| out.append(current_path.as_bytes()), |out| out.append(bytes));
            bytes.clear_and_shrink(self.buffer_limit.saturating_mul(2));
        }
    }

    /// Ends the current chunk, and passes all the chunks to the sink.
    pub(super) fn flush_chunks(&mut self, output: usize) {
        self.end_chunk(output);
        let chunks = mem::take(&mut self.path_chunks.chunks);
        self.path_chunks.chunks = self.send_to_sink(output, chunks);
    }
}

/// Iterates over the base output path and the bytes of each chunk.
pub(crate) fn split_chunks(chunks: &[u8]) -> impl Iterator<Item = (&str, &[u8])> {
    Framing::Lengths.records(chunks).map(|(path, bytes)| (str::from_utf8(path).expect("a path is a string"), bytes))
}

/// Accepts only a relative path that stays inside the output directory on every platform, and that a later job reads.
fn validate_path(path: &str) -> Result<()> {
    ensure!(path.len() <= MAX_PATH_BYTES, "it exceeds {MAX_PATH_BYTES} bytes");
    for name in path.split('/') {
        ensure!(!name.is_empty(), "it must be a relative path with no empty component");
        ensure!(name != "..", "it must stay inside the output directory");
        ensure!(!name.starts_with(['.', '_']), "a name that starts with . or _ is hidden from later jobs");
        ensure!(name.len() <= MAX_NAME_BYTES, "a component exceeds {MAX_NAME_BYTES} bytes");
        ensure!(
            !name.contains(|character: char| character.is_control() || matches!(character, '\\' | ':')),
            "it contains a backslash, a colon or a control character"
        );
    }
    Ok(())
}
