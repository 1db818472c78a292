//! A map phase worker, which runs the lifecycle of a split's mapper: setup, records, cleanup.
//!
//! If several workers share a split, the first runs `setup`, each maps with a clone, and the last to finish runs
//! `cleanup`. The output of `setup` and `cleanup` is still ordered by position.

use std::{
    collections::HashMap,
    ops::Range,
    sync::{Arc, Mutex},
};

use anyhow::{Context, Error, Result};
use mr_io::sync::lock;

use super::{
    bad_records::{BadRecord, Excerpt, LineCounts},
    sink::MapSink,
};
use crate::{
    api::{
        Block, InputSplit, MapOutput, MapTask, TaskContext,
        counters::{Counter, Counters},
    },
    error::{JobError, TaskStep},
    exec::{Execution, MapStep},
    input::{BlockReader, Morsel, Position},
    job::spec::MapRunner,
    util::{escape::quote, workers::Stopped},
};

/// The splits that several workers are mapping.
pub(super) type SharedSplits = Mutex<HashMap<usize, Arc<Mutex<SharedSplit>>>>;

#[derive(Default)]
pub(super) struct SharedSplit {
    is_started: bool,
    /// The split's mapper, once its `setup` has succeeded.
    mapper: Option<Box<dyn MapRunner>>,
    completed_morsel_count: u64,
    /// Set when the last morsel completes, although earlier morsels may still be running.
    morsel_count: Option<u64>,
}

/// A map-only job flushes its output in chunks of this size, while they are still in the CPU cache.
const OUTPUT_CHUNK_BYTES: usize = 256 << 10;

pub(super) struct MapWorker<'a, 's, 'o> {
    execution: &'a Execution<'a>,
    is_abandoned: &'a dyn Fn(usize) -> bool,
    shared_splits: &'a SharedSplits,
    sink: &'a MapSink<'s, 'o>,
    task: MapTask<'a>,
    line_counts: LineCounts,
    /// This worker's clone of a shared split's mapper, and that split's index.
    cached_clone: Option<(usize, Box<dyn MapRunner>)>,
}

impl<'a, 's, 'o> MapWorker<'a, 's, 'o> {
    /// `is_abandoned` returns whether a split has been cancelled by a failure elsewhere.
    pub fn new(
        execution: &'a Execution<'a>,
        is_abandoned: &'a dyn Fn(usize) -> bool,
        shared_splits: &'a SharedSplits,
        sink: &'a MapSink<'s, 'o>,
        describe_split: &'a dyn Fn(usize) -> InputSplit,
    ) -> Self {
        let Execution { job, plan, environment, .. } = execution;
        let context = TaskContext::new(environment, sink, plan.output_buffer_bytes.min(OUTPUT_CHUNK_BYTES));
        let output = if job.reducer_count == 0 { MapOutput::Print(job.spec.write_batch) } else { MapOutput::Shuffle };
        let mut task = MapTask::new(context, output, plan.shuffle.compute_batch_bytes(), job.spec.hadoop_size_delta());
        task.describe_split = describe_split;
        if let Some(value_width) = sink.get_inline_value_width() {
            task.enable_inline_records(value_width);
        }
        Self {
            execution,
            is_abandoned,
            shared_splits,
            sink,
            task,
            line_counts: LineCounts::default(),
            cached_clone: None,
        }
    }

    pub fn finish(self) -> (Counters, LineCounts) {
        (self.task.context.counters, self.line_counts)
    }

    pub fn map_morsel(&mut self, morsel: Morsel, blocks: &mut BlockReader) -> Result<()> {
        let Position { split, step } = morsel.position;
        self.task.split = split;
        self.task.file = self.execution.input.files[self.file_index()].label();
        self.task.context.part = self.sink.get_part_number(split);
        if blocks.is_bad_file()
            && let Err(cause) = blocks.next()
        {
            return self.reject_file(split, cause);
        }
        if step == 1 && morsel.is_last {
            let mut mapper = self.start_split()?;
            self.map_blocks(&mut mapper, morsel, blocks)?;
            return self.finish_split(mapper, 1);
        }

        let shared_split = Arc::clone(lock(self.shared_splits).entry(split).or_default());
        let mut mapper_clone = match self.cached_clone.take().filter(|(cached_split, _)| *cached_split == split) {
            Some((_, mapper_clone)) => mapper_clone,
            None => self.clone_shared_mapper(&mut lock(&shared_split))?,
        };
        self.map_blocks(&mut mapper_clone, morsel, blocks)?;
        self.cached_clone = Some((split, mapper_clone));

        let mut shared_split = lock(&shared_split);
        shared_split.completed_morsel_count += 1;
        shared_split.morsel_count = shared_split.morsel_count.or(morsel.is_last.then_some(step));
        if shared_split.morsel_count != Some(shared_split.completed_morsel_count) {
            return Ok(());
        }
        lock(self.shared_splits).remove(&split);
        self.cached_clone = None;
        self.finish_split(
            shared_split.mapper.take().expect("the split has been set up"),
            shared_split.completed_morsel_count,
        )
    }

    /// Skips the only split of a bad file, or fails with `cause`. No mapper runs, so none can count the file.
    fn reject_file(&mut self, split: usize, cause: Error) -> Result<()> {
        let position = Position { split, step: 0 };
        self.sink.begin_position(position)?;
        let bad_record = BadRecord { position, excerpt: None, cause };
        if !self.execution.job.settings.input.skips_error(&bad_record.cause) {
            return Err(bad_record.into());
        }
        self.line_counts.add_skipped_record(position, || bad_record);
        self.task.context.counters.add(Counter::BadRecords, 1);
        self.finish_empty_position(position, Position { split: split + 1, step: 0 })
    }

    /// The first caller runs the split's `setup`. If that fails, later callers return `Stopped` and do not retry it.
    fn clone_shared_mapper(&mut self, shared_split: &mut SharedSplit) -> Result<Box<dyn MapRunner>> {
        if !shared_split.is_started {
            shared_split.is_started = true;
            shared_split.mapper = Some(self.start_split()?);
        }
        Ok(shared_split.mapper.as_ref().context(Stopped)?.clone_box())
    }

    fn file_index(&self) -> usize {
        self.execution.input.splits[self.task.split].file
    }

    fn start_split(&mut self) -> Result<Box<dyn MapRunner>> {
        let position = Position { split: self.task.split, step: 0 };
        self.sink.begin_position(position)?;
        let mapper = self.run_setup(position)?;
        self.finish_empty_position(position, Position { step: 1, ..position })?;
        Ok(mapper)
    }

    fn finish_split(&mut self, mut mapper: Box<dyn MapRunner>, morsel_count: u64) -> Result<()> {
        let position = Position { split: self.task.split, step: morsel_count + 1 };
        // The shuffle and the output must not treat an abandoned split as complete.
        if (self.is_abandoned)(position.split) {
            return Ok(());
        }
        self.sink.begin_position(position)?;
        self.run_cleanup(&mut *mapper, position)?;
        self.finish_empty_position(position, Position { split: position.split + 1, step: 0 })
    }

    fn run_setup(&mut self, position: Position) -> Result<Box<dyn MapRunner>> {
        let inputs = &self.execution.job.spec.inputs;
        let mut mapper = inputs[self.execution.input.mapper_index(self.file_index())].mapper.clone_box();
        self.run_step(position, MapStep::Setup, |worker| {
            mapper.setup(&mut worker.task).with_context(|| worker.create_mapper_error(TaskStep::Setup))
        })?;
        Ok(mapper)
    }

    fn run_cleanup(&mut self, mapper: &mut dyn MapRunner, position: Position) -> Result<()> {
        self.run_step(position, MapStep::Cleanup, |worker| {
            mapper.cleanup(&mut worker.task).with_context(|| worker.create_mapper_error(TaskStep::Cleanup))
        })
    }

    fn create_mapper_error(&self, step: TaskStep) -> JobError {
        JobError::Mapper { file: self.execution.input.files[self.file_index()].to_string(), step }
    }

    /// Runs `call`, which performs `step`. If there is a trace, it observes the step.
    fn run_step(
        &mut self,
        position: Position,
        step: MapStep,
        call: impl FnOnce(&mut Self) -> Result<()>,
    ) -> Result<()> {
        let Some(trace) = self.execution.trace else { return call(self) };
        self.task.flush()?;
        trace.on_map_step_started(self.sink.worker_index, position, step);
        call(self)?;
        self.task.flush()?;
        trace.on_map_step_finished(self.sink.worker_index);
        Ok(())
    }

    fn finish_empty_position(&mut self, position: Position, next_position: Position) -> Result<()> {
        self.line_counts.add(self.file_index(), position, next_position, 0);
        self.finish_position(position, next_position, 0, 0)
    }

    fn finish_position(
        &mut self,
        position: Position,
        next_position: Position,
        record_count: u64,
        stored_bytes: u64,
    ) -> Result<()> {
        self.task.flush()?;
        self.task.context.counters.add(Counter::MapInputRecords, record_count);
        self.task.context.counters.add(Counter::BytesRead, stored_bytes);
        if let Some(trace) = self.execution.trace {
            trace.on_position_mapped(self.sink.worker_index, position, record_count, stored_bytes);
        }
        self.sink.finish_position(next_position)
    }

    fn map_blocks(&mut self, mapper: &mut Box<dyn MapRunner>, morsel: Morsel, blocks: &mut BlockReader) -> Result<()> {
        let position = morsel.position;
        self.sink.begin_position(position)?;
        let (mut record_count, mut line_count, mut stored_bytes) = (0, 0, 0);
        while !(self.is_abandoned)(position.split)
            && let Some(block) = blocks.next()?
        {
            let mut start = 0;
            while start < block.len() {
                let mut end = block.len();
                if let Some(records_per_mapper) = morsel.records_per_mapper {
                    let mapped_count = record_count + start as u64;
                    if mapped_count > 0 && mapped_count.is_multiple_of(records_per_mapper) {
                        self.run_cleanup(&mut **mapper, position)?;
                        *mapper = self.run_setup(position)?;
                    }
                    end = start
                        + (records_per_mapper - mapped_count % records_per_mapper).min((end - start) as u64) as usize;
                }
                let observed_index = (self.execution.trace)
                    .and_then(|trace| trace.find_observed_record(self.sink.worker_index, position, &block, start..end));
                let is_observed = observed_index == Some(start);
                let indexes = start..if is_observed { start + 1 } else { observed_index.unwrap_or(end) };
                let (offset, bytes) = block.get(start);
                start = indexes.end;
                let map_records =
                    |worker: &mut Self| worker.map_records(&mut **mapper, &block, indexes, position, line_count);
                let result = match is_observed {
                    true => self.run_step(position, MapStep::Record(offset, bytes), map_records),
                    false => map_records(self),
                };
                if let Err(error) = result {
                    blocks.check_unchanged()?;
                    return Err(error);
                }
            }
            record_count += block.len() as u64;
            line_count += block.count_lines_before(block.len());
            self.task.context.failure.take().map_or(Ok(()), Err)?;
            let bytes_read = blocks.take_stored_bytes();
            if bytes_read > 0 {
                self.execution.progress.on_progress(bytes_read);
                stored_bytes += bytes_read;
            }
        }
        let next_position = Position { step: position.step + 1, ..position };
        if line_count == 0 || !(morsel.is_last && self.execution.input.ends_file(position.split)) {
            self.line_counts.add(self.file_index(), position, next_position, line_count);
        }
        self.finish_position(position, next_position, record_count, stored_bytes)
    }

    /// Maps the records of `block` at `indexes`. `lines_before` is the morsel's line count before `block`.
    fn map_records(
        &mut self,
        mapper: &mut dyn MapRunner,
        block: &Block,
        indexes: Range<usize>,
        position: Position,
        lines_before: u64,
    ) -> Result<()> {
        let format = self.execution.input.reader_config(self.file_index());
        let (input, line_counts) = (&self.execution.job.settings.input, &mut self.line_counts);
        let create_bad_record = |index, cause| {
            let (offset, bytes) = block.get(index);
            let (index, quoted_text) =
                (lines_before + block.count_lines_before(index), quote(&format.display_record(bytes)));
            BadRecord { position, excerpt: Some(Excerpt { index, offset, quoted_text }), cause }
        };
        let mut skipped_count = 0;
        let result = mapper.map(block, indexes, &mut self.task, &mut |index, cause| {
            if !input.skips_error(&cause) {
                return Err(cause);
            }
            line_counts.add_skipped_record(position, || create_bad_record(index, cause));
            skipped_count += 1;
            Ok(())
        });
        self.task.context.counters.add(Counter::BadRecords, skipped_count);
        result.map_err(|(index, cause)| create_bad_record(index, cause).into())
    }
}
