//! The interface through which `--trace` and `--report` observe a job. A run without them has no sink, and produces
//! none of these events.
//!
//! The loops that call a job's code are not instrumented. To observe a step, which is one call of a mapper or reducer,
//! a worker flushes its buffers, runs that step alone, and flushes again. All the batches and output between the step's
//! `started` and `finished` events therefore come from it.

use std::{
    borrow::Cow,
    ops::Range,
    time::{Duration, Instant},
};

use super::{Execution, Phase};
use crate::{
    api::Block,
    input::Position,
    paths::job_file_names::{PartName, TaskKind},
    shuffle::{KeyRange, MergedRange, ShuffleTraceSink},
};

/// One call of a mapper.
#[derive(Clone, Copy)]
pub(crate) enum MapStep<'a> {
    Setup,
    /// `map`, for the record at this offset in its file.
    Record(u64, &'a [u8]),
    Cleanup,
}

/// One call of a reducer.
#[derive(Clone, Copy)]
pub(crate) enum ReduceStep<'a> {
    Setup,
    /// `reduce`, for a group of `count` records. `records` may be larger than memory.
    Group {
        records: &'a [u8],
        count: u64,
    },
    Cleanup,
}

/// A file of the job's output.
#[derive(Clone, Copy)]
pub(crate) struct OutputFile<'a> {
    /// The index of its output among the job's outputs.
    pub output: usize,
    pub task: TaskKind,
    /// Without a codec's suffix.
    pub name: PartName<'a>,
}

/// An interval that ends now, in which a worker ran one partition's reducer.
pub(crate) struct ReducerInterval {
    pub partition: usize,
    pub start_time: Instant,
    /// The time spent in writing output, which includes waiting for other partitions' output.
    pub write_time: Duration,
    pub record_count: u64,
    pub group_count: u64,
}

/// Receives execution events. All worker threads call it concurrently. Records are encoded: batches in the layout's
/// `map_output_framing`, and all others in its `run_framing`.
pub(crate) trait TraceSink: ShuffleTraceSink {
    /// Whether each worker must reserve half a run's size in memory, in which the sink counts keys.
    fn counts_keys_in_runs(&self) -> bool;

    fn on_job_started(&self, execution: &Execution);

    fn on_phase_started(&self, phase: Phase);

    /// Returns the first of `indexes` whose record in `block` is to be observed. `setup` and `cleanup` always are.
    fn find_observed_record(
        &self,
        worker_index: usize,
        position: Position,
        block: &Block,
        indexes: Range<usize>,
    ) -> Option<usize>;

    fn on_map_step_started(&self, worker_index: usize, position: Position, step: MapStep);

    fn on_map_step_finished(&self, worker_index: usize);

    /// A mapper has written `count` records.
    fn on_batch(&self, worker_index: usize, records: &[u8], count: usize);

    /// The worker has finished a setup, a morsel or a cleanup.
    fn on_position_mapped(&self, worker_index: usize, position: Position, record_count: u64, stored_bytes: u64);

    /// Runs have been spilled since `start_time`, to free memory for the merge.
    fn on_runs_evicted(&self, start_time: Instant);

    /// A key range has been merged since `start_time`, and is about to be reduced.
    fn on_range_merged(&self, worker_index: usize, records: &MergedRange, start_time: Instant);

    /// Whether to call [`Self::should_observe_group`] for the keys of `range`.
    fn should_observe_range(&self, range: &KeyRange) -> bool;

    /// `key` is the group's first key, without the partition prefix.
    fn should_observe_group(&self, key: &[u8]) -> bool;

    fn on_reduce_step_started(&self, worker_index: usize);

    fn on_reduce_step_finished(&self, worker_index: usize, partition: usize, step: ReduceStep);

    fn on_reducer_interval(&self, worker_index: usize, interval: ReducerInterval);

    /// A mapper or reducer has produced output for `file`. `format_lines` returns it as lines of text, the last of
    /// which may be incomplete.
    fn on_task_output<'a>(&self, worker_index: usize, file: OutputFile, format_lines: &dyn Fn() -> Cow<'a, [u8]>);

    fn on_part_opened(&self, file: OutputFile);

    /// `record_count` records, in `bytes` bytes before compression, have been written to `file` since `start_time`.
    fn on_part_written(&self, file: OutputFile, bytes: u64, record_count: u64, start_time: Instant);

    /// All output has been written, and only the commit is left.
    fn on_output_complete(&self, execution: &Execution);
}
