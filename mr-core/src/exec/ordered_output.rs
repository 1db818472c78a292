//! Writes the workers' output to the part files in order, regardless of which worker finishes first.
//!
//! Output belongs to positions, each of which links to its successor. A sequence of positions has one [`PartWriter`],
//! which is stored under the next position to write. Output from a later position is queued, and written by the worker
//! that advances the writer to that position. Sequences are written concurrently, except that standard output is a
//! single sequence.
//!
//! A worker blocks only while another is writing, so it can hold any lock without causing a deadlock. If pending output
//! exceeds its budget while no worker is writing, it is spilled.

use std::{collections::HashMap, mem, ops::Range, path::Path, sync::Arc};

use anyhow::Result;

use super::{
    Execution, PartFiles, PartWriter,
    sync::{Condvar, Mutex, MutexGuard, lock, wait_while},
};
use crate::{
    input::Position,
    paths::job_file_names::TaskKind,
    shuffle::{LazySpillFile, SpillFile},
    util::buffer::Buffer,
};

/// The minimum size of a buffer's memory mapping, regardless of its length.
const MIN_BUFFER_BYTES: usize = 64 << 10;

pub(super) struct OrderedOutput<'a> {
    files: &'a PartFiles<'a>,
    task: TaskKind,
    is_single_sequence: bool,
    max_pending_bytes: usize,
    max_free_buffer_count: usize,
    state: Mutex<State<'a>>,
    state_changed: Condvar,
    temp_dir: &'a Path,
    spill_file: LazySpillFile,
}

#[derive(Default)]
struct State<'a> {
    /// The idle writers, by the position whose output they write next.
    writers: HashMap<Position, PartWriter<'a>>,
    pending_outputs: HashMap<Position, PendingOutput>,
    pending_bytes: usize,
    /// The number of workers that are writing.
    active_writer_count: usize,
    free_buffers: Vec<Buffer>,
}

#[derive(Default)]
struct PendingOutput {
    chunks: Vec<Chunk>,
    /// `Some` once the position has ended: its successor, or `Some(None)` at the end of its sequence.
    next: Option<Option<Position>>,
}

struct Chunk {
    output: usize,
    part: usize,
    bytes: ChunkBytes,
}

enum ChunkBytes {
    Memory(Buffer),
    Disk(Arc<SpillFile>, Range<u64>),
}

impl<'a> OrderedOutput<'a> {
    pub fn new(files: &'a PartFiles<'a>, task: TaskKind, execution: &'a Execution, worker_count: usize) -> Self {
        let Execution { job, input, plan, store, .. } = execution;
        let mut state = State::default();
        if job.writes_to_stdout() {
            let part_count = match task {
                TaskKind::Reduce => job.reducer_count,
                TaskKind::Map if job.spec.api.has_part_per_split() => input.splits.len(),
                TaskKind::Map => input.files.len(),
            };
            state.writers.insert(Position::default(), files.create_writer(task, 0..part_count));
        }
        Self {
            files,
            task,
            is_single_sequence: job.writes_to_stdout(),
            max_pending_bytes: worker_count * plan.output_buffer_bytes,
            max_free_buffer_count: 2 * worker_count,
            state: Mutex::new(state),
            state_changed: Condvar::new(),
            temp_dir: &store.temp_dir,
            spill_file: LazySpillFile::default(),
        }
    }

    /// Starts the sequence that writes these `parts`.
    pub fn begin_sequence(&self, position: Position, parts: Range<usize>) -> Result<()> {
        if self.is_single_sequence {
            return Ok(());
        }
        self.write_pending_output(lock(&self.state), position, self.files.create_writer(self.task, parts), |_| Ok(()))
    }

    /// Writes or queues the next output of `position`. May swap `bytes` for another buffer.
    pub fn write(&self, position: Position, output: usize, part: usize, bytes: &mut Buffer) -> Result<()> {
        let charged_bytes = bytes.len().max(MIN_BUFFER_BYTES);
        let has_capacity = |state: &State| state.pending_bytes + charged_bytes <= self.max_pending_bytes;
        let must_wait = |state: &mut State| {
            state.active_writer_count > 0 && !has_capacity(state) && !state.writers.contains_key(&position)
        };
        let mut state = wait_while(&self.state_changed, lock(&self.state), must_wait);
        if let Some(writer) = state.writers.remove(&position) {
            return self.write_pending_output(state, position, writer, |writer| writer.write(output, part, bytes));
        }
        let bytes = if has_capacity(&state) {
            state.pending_bytes += charged_bytes;
            ChunkBytes::Memory(mem::replace(bytes, state.free_buffers.pop().unwrap_or_default()))
        } else {
            drop(state);
            let spilled_chunk = self.spill(bytes)?;
            state = lock(&self.state);
            spilled_chunk
        };
        state.pending_outputs.entry(position).or_default().chunks.push(Chunk { output, part, bytes });
        self.flush_position_if_ready(state, position)
    }

    /// Marks the output of `position` as complete, with `next` as its successor.
    pub fn finish_position(&self, position: Position, next: Position, ends_sequence: bool) -> Result<()> {
        let mut state = lock(&self.state);
        state.pending_outputs.entry(position).or_default().next =
            Some((self.is_single_sequence || !ends_sequence).then_some(next));
        self.flush_position_if_ready(state, position)
    }

    /// Finishes the remaining writers. Call it after the last position has ended.
    pub fn finish(&self) -> Result<()> {
        let state = mem::take(&mut *lock(&self.state));
        assert!(state.pending_outputs.is_empty(), "every position is reached by a writer");
        state.writers.into_values().try_for_each(PartWriter::finish)
    }

    fn flush_position_if_ready<'s>(&'s self, mut state: MutexGuard<'s, State<'a>>, position: Position) -> Result<()> {
        match state.writers.remove(&position) {
            Some(writer) => self.write_pending_output(state, position, writer, |_| Ok(())),
            None => Ok(()),
        }
    }

    /// Calls `write_initial_bytes`, then writes all consecutive pending output from `position` onward.
    fn write_pending_output<'s>(
        &'s self,
        mut state: MutexGuard<'s, State<'a>>,
        mut position: Position,
        mut writer: PartWriter<'a>,
        write_initial_bytes: impl FnOnce(&mut PartWriter<'a>) -> Result<()>,
    ) -> Result<()> {
        state.active_writer_count += 1;
        drop(state);
        let _guard = ActiveWriterGuard(self);
        write_initial_bytes(&mut writer)?;
        loop {
            let mut state = lock(&self.state);
            let Some(pending_output) = state.pending_outputs.remove(&position) else {
                state.writers.insert(position, writer);
                return Ok(());
            };
            drop(state);
            pending_output.chunks.into_iter().try_for_each(|chunk| self.write_chunk(&mut writer, chunk))?;
            match pending_output.next {
                None => {}
                Some(Some(next)) => position = next,
                Some(None) => return writer.finish(),
            }
        }
    }

    fn write_chunk(&self, writer: &mut PartWriter, Chunk { output, part, bytes }: Chunk) -> Result<()> {
        match bytes {
            ChunkBytes::Memory(mut buffer) => {
                writer.write(output, part, &buffer)?;
                let mut state = lock(&self.state);
                state.pending_bytes -= buffer.len().max(MIN_BUFFER_BYTES);
                if state.free_buffers.len() < self.max_free_buffer_count {
                    buffer.clear_and_shrink(self.max_pending_bytes / self.max_free_buffer_count);
                    state.free_buffers.push(buffer);
                }
                self.state_changed.notify_all();
            }
            ChunkBytes::Disk(file, range) => {
                let mut buffer = Buffer::default();
                file.read(buffer.append_unfilled_bytes((range.end - range.start) as usize), range.start)?;
                file.discard(range);
                writer.write(output, part, &buffer)?;
            }
        }
        Ok(())
    }

    fn spill(&self, bytes: &[u8]) -> Result<ChunkBytes> {
        let file = self.spill_file.get_or_create(self.temp_dir)?;
        let range = file.append(bytes)?;
        Ok(ChunkBytes::Disk(file, range))
    }
}

/// Wakes the blocked workers when a worker stops writing, including on error.
struct ActiveWriterGuard<'o, 'a>(&'o OrderedOutput<'a>);

impl Drop for ActiveWriterGuard<'_, '_> {
    fn drop(&mut self) {
        lock(&self.0.state).active_writer_count -= 1;
        self.0.state_changed.notify_all();
    }
}
