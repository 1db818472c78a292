//! The shuffle's share of the events that `--trace` and `--report` receive.

use std::time::Instant;

use anyhow::Result;

use super::{AggregateHashTable, Combine};
use crate::{record::Framing, util::buffer::Buffer};

/// The supertrait of the engine's `TraceSink`, whose other events involve layers above the shuffle.
pub(crate) trait ShuffleTraceSink: Sync {
    /// Whether to call [`Self::on_aggregate_call`] for each combiner call on the worker's latest batch.
    fn should_observe_aggregation(&self, worker_index: usize) -> bool;

    fn on_aggregate_call(&self, worker_index: usize, call: AggregateCall);

    /// `table` has aggregated the worker's latest batch into `run`.
    fn on_batch_aggregated(&self, worker_index: usize, table: &AggregateHashTable, run: &[u8]);

    fn on_run_filled(&self, worker_index: usize, run: FilledRun);

    /// The worker's latest run has been combined and stored. A spill combiner's output may be any number of runs.
    fn on_run_stored(&self, worker_index: usize, records: &[u8], is_spilled: bool);

    /// A merge pass has merged adjacent runs since `start_time`.
    fn on_runs_merged(&self, worker_index: usize, start_time: Instant);
}

/// The contents of a map output buffer whose flush began at `start_time`.
pub(crate) struct FilledRun<'a> {
    pub start_time: Instant,
    /// The number of map output records that it represents.
    pub input_record_count: u64,
    /// If `is_aggregated`, one record for each key, unsorted and without a partition prefix. Otherwise a sorted run
    /// that has not been combined.
    pub records: &'a [u8],
    /// Whether the combiner received values pairwise, by hash aggregation.
    pub is_aggregated: bool,
}

/// One call of the combiner, which merged a new record's value with the accumulator.
pub(crate) struct AggregateCall<'a> {
    /// The offset of the new record's key in its batch.
    pub key_offset: usize,
    /// In the order in which the combiner received them.
    pub values: [&'a [u8]; 2],
    pub result: &'a [u8],
}

/// A slower equivalent of [`Combine::aggregate_batch`] that reports each combiner call to `on_call`.
pub(super) fn aggregate_with_trace(
    combiner: &dyn Combine,
    table: &mut AggregateHashTable,
    (batch, record_count): (&Buffer, usize),
    records: &mut Buffer,
    on_call: impl Fn(AggregateCall),
) -> Result<()> {
    let value_width = Framing::Lengths.read_offsets(batch, 0).value().len();
    let mut first_error = None;
    table.add_batch((batch, record_count, value_width), records, |duplicate| {
        let (values, mut result) = ([duplicate.value, duplicate.accumulator], Buffer::default());
        if first_error.is_none() {
            first_error = combiner.combine(duplicate.key, &mut values.into_iter(), &mut result).err();
        }
        if first_error.is_none() {
            on_call(AggregateCall { key_offset: duplicate.key_offset, values, result: &result });
            duplicate.accumulator.copy_from_slice(&result);
        }
    });
    first_error.map_or(Ok(()), Err)
}
