//! The map side of the shuffle: converts batches of records to combined, partitioned, sorted runs.

use std::{mem, time::Instant};

use anyhow::{Result, ensure};
use bytesize::ByteSize;

use super::{
    aggregate_hash_table::{AggregateHashTable, AggregationPolicy},
    combine::{Combine, CombineSpill, combine_sorted_run},
    entry_sort::{ENTRY_BYTES, TieOrder},
    inline_hash_table::InlineHashTable,
    partition::{Partition, partition_run},
    run_store::{InputOrder, RunOrder, RunStore},
    sort::{Sorter, sorts_in_place},
    trace_sink::{FilledRun, ShuffleTraceSink, aggregate_with_trace},
};
use crate::{
    api::{
        CombineOutput, InputSplit,
        counters::{Counter, Counters},
    },
    record::{Framing, InlineBatch, InlineRecord},
    util::buffer::Buffer,
};

/// Small runs sort faster, but every run adds to the cost of every key range. So runs start at
/// this size, and grow with the data to limit the run count.
const INITIAL_RUN_BYTES: usize = 2 << 20;
/// With hash aggregation, a larger run also yields fewer records, provided that its keys recur. This is the run size if
/// they rarely do.
const AGGREGATED_RUN_BYTES: usize = 24 << 20;
/// A run may have this fraction of the bytes stored so far, so the run count grows logarithmically with the data.
const STORED_BYTES_PER_RUN_BYTE: u64 = 160;

/// Returns the split with a given index, for a spill combiner's context.
type DescribeSplit<'a> = Box<dyn Fn(usize) -> InputSplit + 'a>;

pub(crate) struct MapOutputBuffer<'a> {
    store: &'a RunStore,
    combiner: Option<&'a dyn Combine>,
    spill_combiner: Option<(&'a dyn CombineSpill, DescribeSplit<'a>)>,
    partition: Option<&'a dyn Partition>,
    /// Paired with this worker's index.
    trace: Option<(&'a dyn ShuffleTraceSink, usize)>,
    records: Buffer,
    /// The number of records in `records` and in `inline_table`.
    record_count: usize,
    input_record_count: u64,
    sorter: Sorter,
    table: AggregateHashTable,
    /// Its slots are in `sorter.scratch`.
    inline_table: InlineHashTable,
    /// An inline batch that has been converted while hash aggregation is disabled.
    framed_batch: Buffer,
    aggregation_policy: AggregationPolicy,
    order: RunOrder,
    next_position: Option<InputOrder>,
    pub counters: Counters,
}

impl<'a> MapOutputBuffer<'a> {
    pub fn new(store: &'a RunStore, combiner: Option<&'a dyn Combine>, partition: Option<&'a dyn Partition>) -> Self {
        Self {
            store,
            combiner,
            spill_combiner: None,
            partition,
            trace: None,
            records: Buffer::default(),
            record_count: 0,
            input_record_count: 0,
            sorter: Sorter::default(),
            table: AggregateHashTable::default(),
            inline_table: InlineHashTable::default(),
            framed_batch: Buffer::default(),
            aggregation_policy: AggregationPolicy::default(),
            order: RunOrder::default(),
            next_position: None,
            counters: Counters::default(),
        }
    }

    pub fn with_spill_combiner(
        self,
        combiner: Option<&'a dyn CombineSpill>,
        describe_split: DescribeSplit<'a>,
    ) -> Self {
        Self { spill_combiner: combiner.map(|combiner| (combiner, describe_split)), ..self }
    }

    pub fn with_trace(self, trace: Option<&'a dyn ShuffleTraceSink>, worker_index: usize) -> Self {
        Self { trace: trace.map(|trace| (trace, worker_index)), ..self }
    }

    /// Sets the input position of the records that follow.
    pub fn set_position(&mut self, position: InputOrder) -> Result<()> {
        // A run covers one contiguous range of the input, so that ordering the runs orders the values.
        let is_order_sensitive = !self.combiner.is_some_and(Combine::is_commutative)
            && !matches!(self.store.layout.map_output_framing, Framing::BareKeys(_));
        let ends_spill = self.spill_combiner.is_some() && position.split != self.order.start.split;
        if ends_spill || self.next_position != Some(position) && is_order_sensitive {
            self.flush_run()?;
        }
        if self.record_count == 0 {
            self.order.start = position;
        }
        Ok(())
    }

    /// Sets the input position that is contiguous with the buffered records.
    pub fn set_next_position(&mut self, next: InputOrder) {
        self.next_position = Some(next);
    }

    /// The combiner, if hash aggregation is enabled for the current run.
    fn get_aggregating_combiner(&self) -> Option<&'a dyn Combine> {
        let is_hashing_enabled =
            self.aggregation_policy.is_enabled() && !self.partition.is_some_and(Partition::reads_values);
        self.combiner.filter(|combiner| is_hashing_enabled && combiner.can_aggregate())
    }

    /// Whether the current run has capacity for a batch of `record_count` records that total `bytes`.
    fn has_capacity(&self, bytes: usize, record_count: usize) -> bool {
        let (limit, layout) = (self.store.limits.max_run_bytes, self.store.layout);
        let scaled_bytes = usize::try_from(self.store.bytes_added() / STORED_BYTES_PER_RUN_BYTE).unwrap_or(usize::MAX);
        let (target_bytes, max_record_count) = match self.get_aggregating_combiner() {
            Some(_) if self.table.has_stale_keys && self.table.len() > self.inline_table.len() => {
                (scaled_bytes.clamp(2 * INITIAL_RUN_BYTES, AggregateHashTable::MAX_BYTES), limit / ENTRY_BYTES)
            }
            Some(_) if AggregationPolicy::has_frequent_duplicates(self.input_record_count, self.record_count) => {
                (AggregateHashTable::MAX_BYTES, limit / ENTRY_BYTES)
            }
            Some(_) => (scaled_bytes.clamp(AGGREGATED_RUN_BYTES, AggregateHashTable::MAX_BYTES), limit / ENTRY_BYTES),
            // Each pass of a spill combiner is expensive, so its runs have the maximum size.
            None if self.spill_combiner.is_some() => (limit, limit / ENTRY_BYTES),
            None if !layout.is_partitioned && sorts_in_place(layout.map_output_framing) => {
                (INITIAL_RUN_BYTES.max(scaled_bytes), usize::MAX)
            }
            None => (INITIAL_RUN_BYTES.max(scaled_bytes), limit / ENTRY_BYTES),
        };
        let record_count = self.record_count + record_count;
        let bytes = bytes + self.inline_table.len() * InlineRecord::MAX_FRAMED_LEN;
        self.records.len() + bytes + record_count * layout.prefix_len() <= limit.min(target_bytes)
            && record_count <= max_record_count
    }

    /// Adds `record_count` records, and may replace `batch` with another buffer.
    pub fn add_batch(&mut self, batch: &mut Buffer, record_count: usize) -> Result<()> {
        check_record_size(self.store, batch.len())?;
        if !self.has_capacity(batch.len(), record_count) {
            self.flush_run()?;
        }
        self.input_record_count += record_count as u64;
        if !self.has_capacity(batch.len(), record_count) {
            // An oversized record becomes a run without being copied, and its large buffers are then freed.
            (self.records, self.record_count) = (mem::take(batch), record_count);
            self.sort_and_store_run(false)?;
            (self.records, self.sorter) = Default::default();
        } else if let Some(combiner) = self.get_aggregating_combiner() {
            if self.records.len() > INITIAL_RUN_BYTES {
                // Incremental growth would copy the records repeatedly. Reserved pages use no memory until they are
                // touched.
                self.records.reserve(
                    self.store
                        .limits
                        .max_run_bytes
                        .min(AggregateHashTable::MAX_BYTES)
                        .saturating_sub(self.records.len()),
                );
            }
            if let Some((trace, worker_index)) = self.trace
                && trace.should_observe_aggregation(worker_index)
            {
                aggregate_with_trace(combiner, &mut self.table, (batch, record_count), &mut self.records, |call| {
                    trace.on_aggregate_call(worker_index, call);
                })?;
            } else {
                combiner.aggregate_batch(&mut self.table, batch, record_count, &mut self.records)?;
            }
            if let Some((trace, worker_index)) = self.trace {
                trace.on_batch_aggregated(worker_index, &self.table, &self.records);
            }
            self.record_count = self.table.len() + self.inline_table.len();
        } else {
            self.records.append_long_slice(batch);
            self.record_count += record_count;
        }
        Ok(())
    }

    /// Returns the width of the values, if the mapper should write short keys with [`Self::add_inline_batch`]. A trace
    /// observes only framed records.
    pub fn get_inline_value_width(&self) -> Option<usize> {
        self.get_aggregating_combiner().filter(|_| self.trace.is_none())?.get_inline_value_width()
    }

    /// Like [`Self::add_batch`]. To keep their value order, equal keys must all be passed to the same method.
    pub fn add_inline_batch(&mut self, batch: &InlineBatch) -> Result<()> {
        let (records, max_bytes) = (batch.records(), self.store.limits.max_run_bytes);
        let has_capacity = |buffer: &Self| {
            buffer.has_capacity(records.len() * InlineRecord::MAX_FRAMED_LEN, records.len())
                && buffer.inline_table.has_capacity(records.len(), max_bytes)
        };
        if self.get_aggregating_combiner().is_some() && !has_capacity(self) {
            self.flush_run()?;
        }
        let Some(combiner) = self.get_aggregating_combiner().filter(|_| has_capacity(self)) else {
            // These records may reach `table`. They still precede those of `inline_table`, which is empty now.
            let mut framed_batch = mem::take(&mut self.framed_batch);
            framed_batch.clear();
            records.iter().for_each(|record| record.append_framed(batch.value_width, &mut framed_batch));
            self.add_batch(&mut framed_batch, records.len())?;
            self.framed_batch = framed_batch;
            return Ok(());
        };
        let previous_len = self.inline_table.len();
        self.inline_table.reserve(&mut self.sorter.scratch, records.len(), max_bytes);
        combiner.aggregate_inline_batch(&mut self.inline_table, records, &mut self.sorter.scratch)?;
        self.record_count += self.inline_table.len() - previous_len;
        self.input_record_count += records.len() as u64;
        Ok(())
    }

    /// Stores the buffered records as a run, if there are any.
    pub fn flush_run(&mut self) -> Result<()> {
        if self.record_count == 0 { Ok(()) } else { self.sort_and_store_run(self.get_aggregating_combiner().is_some()) }
    }

    fn sort_and_store_run(&mut self, is_aggregated: bool) -> Result<()> {
        let start_time = Instant::now();
        if self.store.try_add_bucketed_run(self.order, &self.records, &mut self.sorter.scratch)? {
            self.start_next_run();
            return Ok(());
        }
        if is_aggregated {
            self.inline_table.drain(&self.sorter.scratch, &mut self.records);
            self.trace_filled_run(start_time, is_aggregated);
        }
        self.sorter.sort(self.store.layout.map_output_framing, &mut self.records, self.record_count, TieOrder::Reverse);
        if let Some(partitioner) = self.partition {
            let Sorter { workspace, scratch } = &mut self.sorter;
            partition_run(&self.store.layout, partitioner, (&self.records, self.record_count), scratch, workspace)?;
            mem::swap(&mut self.records, scratch);
        }
        if !is_aggregated {
            self.trace_filled_run(start_time, is_aggregated);
        }
        if let Some((combiner, describe_split)) = &self.spill_combiner {
            let (combiner, split) = (*combiner, describe_split(self.order.start.split));
            return self.combine_spill(combiner, split);
        }
        if let Some(combiner) = self.combiner {
            if is_aggregated {
                self.table.clear();
            } else {
                self.record_count = combine_sorted_run(self.store, combiner, &self.records, &mut self.sorter.scratch)?;
                mem::swap(&mut self.records, &mut self.sorter.scratch);
            }
            self.aggregation_policy.record_run(self.input_record_count, self.record_count, is_aggregated);
            self.counters.add(Counter::CombineInputRecords, self.input_record_count);
            self.counters.add(Counter::CombineOutputRecords, self.record_count as u64);
        }
        let is_spilled = self.store.add_run(self.order, &self.records)?;
        if let Some((trace, worker_index)) = self.trace {
            trace.on_run_stored(worker_index, &self.records, is_spilled);
        }
        self.start_next_run();
        Ok(())
    }

    fn start_next_run(&mut self) {
        self.records.clear();
        (self.record_count, self.input_record_count) = (0, 0);
        self.order.sequence_number += 1;
    }

    fn trace_filled_run(&self, start_time: Instant, is_aggregated: bool) {
        if let Some((trace, worker_index)) = self.trace {
            let (input_record_count, records) = (self.input_record_count, &self.records[..]);
            trace.on_run_filled(worker_index, FilledRun { start_time, input_record_count, records, is_aggregated });
        }
    }

    /// Runs `combiner` on the sorted records, and stores its output as one run, or several if it exceeds the run limit.
    fn combine_spill(&mut self, combiner: &dyn CombineSpill, split: InputSplit) -> Result<()> {
        let store = self.store;
        self.counters.add(Counter::CombineInputRecords, self.input_record_count);
        let mut store_run = |records: &mut Buffer, record_count| {
            check_record_size(store, records.len().saturating_sub(store.limits.max_run_bytes))?;
            self.sorter.sort(store.layout.run_framing(), records, record_count, TieOrder::Keep);
            let is_spilled = store.add_run(self.order, records)?;
            if let Some((trace, worker_index)) = self.trace {
                trace.on_run_stored(worker_index, records, is_spilled);
            }
            self.order.sequence_number += 1;
            Ok(())
        };
        let mut output = CombineOutput::new(store.layout, split, &mut self.counters, &mut store_run);
        (output.max_bytes, output.max_records) = (store.limits.max_run_bytes, store.limits.max_run_bytes / ENTRY_BYTES);
        combiner.combine(&self.records, &mut output)?;
        output.finish()?;
        self.records.clear();
        (self.record_count, self.input_record_count) = (0, 0);
        Ok(())
    }
}

fn check_record_size(store: &RunStore, record_bytes: usize) -> Result<()> {
    ensure!(
        record_bytes <= store.limits.max_record_bytes,
        "a map output record exceeds the size limit of {} for this memory limit; increase --memory",
        ByteSize(store.limits.max_record_bytes as u64)
    );
    Ok(())
}
