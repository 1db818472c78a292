//! The destination of one worker's map output: its map output buffer for the shuffle, and the part files.

use std::cell::{Cell, RefCell};

use anyhow::Result;

use crate::{
    api::{TaskSink, counters::Counters},
    error::{Classify, JobError},
    exec::{Execution, ordered_output::OrderedOutput, part_writer::trace_task_output},
    input::Position,
    paths::job_file_names::TaskKind,
    record::InlineBatch,
    shuffle::{InputOrder, MapOutputBuffer, Partition},
    util::buffer::Buffer,
};

pub(super) struct MapSink<'a, 'o> {
    execution: &'a Execution<'a>,
    pub worker_index: usize,
    /// `None` in a map-only job.
    output_buffer: Option<RefCell<MapOutputBuffer<'a>>>,
    /// `None` if mappers write no output.
    output: Option<&'a OrderedOutput<'o>>,
    position: Cell<Position>,
    has_failed: Cell<bool>,
}

fn to_input_order(Position { split, step }: Position) -> InputOrder {
    InputOrder { split, step }
}

impl<'a, 'o> MapSink<'a, 'o> {
    pub fn new(execution: &'a Execution<'a>, worker_index: usize, output: Option<&'a OrderedOutput<'o>>) -> Self {
        let Execution { job, store, input, .. } = execution;
        let partition = store.layout.is_partitioned.then_some::<&dyn Partition>(*job);
        let output_buffer = (job.reducer_count > 0).then(|| {
            let output_buffer = MapOutputBuffer::new(store, job.combiner(), partition)
                .with_trace(execution.trace.map(|trace| trace as _), worker_index);
            output_buffer
                .with_spill_combiner(
                    job.get_spill_combiner_for(job.reducer_count),
                    Box::new(|split| input.describe_split(split)),
                )
                .into()
        });
        let (position, has_failed) = Default::default();
        Self { execution, worker_index, output_buffer, output, position, has_failed }
    }

    /// Returns the width of the values, if the shuffle accepts inline records.
    pub fn get_inline_value_width(&self) -> Option<usize> {
        self.output_buffer.as_ref()?.borrow().get_inline_value_width()
    }

    /// Returns the part number of `split`. There is one for each input file, or in the old API one for each split.
    pub fn get_part_number(&self, split: usize) -> usize {
        let Execution { job, input, .. } = self.execution;
        if !job.spec.api.has_part_per_split() {
            input.splits[split].file
        } else if job.writes_to_stdout() {
            // Standard output is in input order, whereas tasks are numbered in descending order of split size.
            split
        } else {
            input.splits[split].task as usize
        }
    }

    /// Attributes subsequent writes to `position`.
    pub fn begin_position(&self, position: Position) -> Result<()> {
        self.position.set(position);
        let starts_part =
            self.execution.job.spec.api.has_part_per_split() || self.execution.input.starts_file(position.split);
        if let Some(output) = self.output.filter(|_| position.step == 0 && starts_part) {
            let part = self.get_part_number(position.split);
            self.record_failure(output.begin_sequence(position, part..part + 1))?;
        }
        self.record_failure(
            self.output_buffer
                .iter()
                .try_for_each(|output_buffer| output_buffer.borrow_mut().set_position(to_input_order(position))),
        )
    }

    /// Ends the current position's output. `next_position` is its successor in the input.
    pub fn finish_position(&self, next_position: Position) -> Result<()> {
        self.output_buffer
            .iter()
            .for_each(|output_buffer| output_buffer.borrow_mut().set_next_position(to_input_order(next_position)));
        let split = self.position.get().split;
        let ends_part = next_position.split > split
            && (self.execution.job.spec.api.has_part_per_split() || self.execution.input.ends_file(split));
        self.record_failure(
            self.output
                .iter()
                .try_for_each(|output| output.finish_position(self.position.get(), next_position, ends_part)),
        )
    }

    /// Whether the shuffle or the output has failed, as opposed to the input or the mapper.
    pub fn has_failed(&self) -> bool {
        self.has_failed.get()
    }

    /// Flushes the last run, and returns the combiner's counters.
    pub fn finish(&self) -> Result<Counters> {
        let Some(output_buffer) = &self.output_buffer else { return Ok(Counters::default()) };
        let mut output_buffer = output_buffer.borrow_mut();
        output_buffer.flush_run().classify(JobError::Resources)?;
        Ok(std::mem::take(&mut output_buffer.counters))
    }

    fn record_failure(&self, result: Result<()>) -> Result<()> {
        result.inspect_err(|_| self.has_failed.set(true)).classify(JobError::Resources)
    }
}

impl TaskSink for MapSink<'_, '_> {
    fn accept_records(&self, records: &mut Buffer, record_count: usize) -> Result<()> {
        if let Some(trace) = self.execution.trace {
            trace.on_batch(self.worker_index, records, record_count);
        }
        self.record_failure(
            self.output_buffer
                .iter()
                .try_for_each(|output_buffer| output_buffer.borrow_mut().add_batch(records, record_count)),
        )
    }

    fn accept_inline_records(&self, batch: &InlineBatch) -> Result<()> {
        self.record_failure(
            self.output_buffer.iter().try_for_each(|output_buffer| output_buffer.borrow_mut().add_inline_batch(batch)),
        )
    }

    fn accept_output(&self, output: usize, part: usize, bytes: &mut Buffer) -> Result<()> {
        trace_task_output(self.execution, self.worker_index, (output, TaskKind::Map, part), bytes);
        self.record_failure(
            self.output
                .iter()
                .try_for_each(|ordered_output| ordered_output.write(self.position.get(), output, part, bytes)),
        )
    }
}
