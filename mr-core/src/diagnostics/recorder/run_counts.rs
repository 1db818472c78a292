//! Counts the map output records of each key in a run, before the combiner.

use foldhash::HashMap;
use itertools::{Either, Itertools};

use crate::{
    record::{Framing, Layout},
    shuffle::{AggregateHashTable, FilledRun, SummedInteger},
};

/// One key of a run.
#[derive(Clone, Copy)]
pub(super) struct KeyCount<'a> {
    /// 0 in a hash-aggregated run, which has not been partitioned.
    pub partition: usize,
    pub key: &'a [u8],
    pub record_count: u64,
    /// The wrapping sum of the records' values if the combiner adds integers, otherwise 0.
    pub sum: u64,
}

/// Counts the keys of one worker's current run.
#[derive(Default)]
pub(super) struct RunCounts {
    duplicates: DuplicateCounts,
}

impl RunCounts {
    /// Counts the batch that `table` has just aggregated into `run`.
    pub fn count_aggregated_batch(&mut self, table: &AggregateHashTable, run: &[u8]) {
        self.duplicates.resize_for_run(run);
        table.iter_aggregated_offsets().for_each(|offset| self.duplicates.increment(offset));
    }

    /// Iterates over the distinct keys of the current run.
    pub fn iter<'a>(
        &'a self,
        run: &FilledRun<'a>,
        layout: &'a Layout,
        summed_integer: Option<SummedInteger>,
    ) -> impl Iterator<Item = KeyCount<'a>> + Clone + use<'a> {
        let (records, read_sum) =
            (run.records, move |value: &[u8]| summed_integer.map_or(0, |summed_integer| summed_integer.read(value)));
        if run.is_aggregated {
            return Either::Left(Framing::Lengths.iter_offsets(records).map(move |(offset, offsets)| KeyCount {
                partition: 0,
                key: &records[offsets.key()],
                record_count: 1 + self.duplicates.get(offset),
                sum: read_sum(&records[offsets.value()]),
            }));
        }
        let counts = layout.run_framing().records(records).map(move |(sorted_key, value)| {
            let (partition, key) = layout.split_key(sorted_key);
            KeyCount { partition, key, record_count: 1, sum: read_sum(value) }
        });
        Either::Right(counts.coalesce(|count, next| match (count.partition, count.key) == (next.partition, next.key) {
            true => {
                Ok(KeyCount { record_count: count.record_count + 1, sum: count.sum.wrapping_add(next.sum), ..count })
            }
            false => Err((count, next)),
        }))
    }

    pub fn start_next_run(&mut self) {
        self.duplicates.low_bytes.clear();
        self.duplicates.overflows.clear();
    }
}

/// The number of later records that were aggregated into each record of a run, indexed by that record's offset.
#[derive(Default)]
struct DuplicateCounts {
    /// The lowest byte of each count. Small counters mostly stay in the cache.
    low_bytes: Vec<u8>,
    /// An offset that is shifted right by this many bits is an index in `low_bytes`.
    shift: u32,
    /// The overflow count of each low byte that has wrapped around, which few do.
    overflows: HashMap<usize, u64>,
}

impl DuplicateCounts {
    /// Ensures that every record of `run` has a counter.
    fn resize_for_run(&mut self, run: &[u8]) {
        if !run.is_empty() {
            // Aggregated values have a fixed width, so the minimum record size is that width plus the 2-byte header.
            self.shift = (2 + Framing::Lengths.read_offsets(run, 0).value().len()).ilog2();
            self.low_bytes.resize(run.len() >> self.shift, 0);
        }
    }

    #[inline]
    fn increment(&mut self, offset: usize) {
        let low_byte = &mut self.low_bytes[offset >> self.shift];
        *low_byte = low_byte.wrapping_add(1);
        if *low_byte == 0 {
            *self.overflows.entry(offset).or_default() += 1;
        }
    }

    fn get(&self, offset: usize) -> u64 {
        u64::from(self.low_bytes[offset >> self.shift])
            + self.overflows.get(&offset).map_or(0, |overflows| 256 * overflows)
    }
}
