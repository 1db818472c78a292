//! The execution choices that a framework normally makes, and that the simulator takes as parameters.

use anyhow::Result;

use super::MapRecord;
use crate::{
    api::counters::{Counter, Counters},
    shuffle::Combine,
    util::buffer::Buffer,
};

/// One valid way to execute a job.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct ExecutionVariant {
    pub mapping: MapVariant,
    pub order: ValueOrder,
    pub combining: CombineMode,
    /// 0 for a map-only run.
    pub reducers: usize,
    /// The number of clones that share a partition's keys, if the reducer is `PARALLEL`. 0 for none.
    pub reducer_clone_count: usize,
}

/// The part of an [`ExecutionVariant`] on which the map output depends.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct MapVariant {
    /// The maximum number of splits per file, unless its splits are fixed. `None` selects the engine's splits.
    pub splits_per_file: Option<usize>,
    /// The number of clones that share a split's records, if the mapper is `PARALLEL`. 0 for none.
    pub clone_count: usize,
    /// Whether only `setup` and `cleanup` are called, which yields the output that is independent of the input.
    pub skips_records: bool,
}

impl ExecutionVariant {
    /// The job's own splits, and no combiner.
    pub fn baseline(reducers: usize) -> Self {
        let (order, combining) = (ValueOrder::LatestFirst, CombineMode::Never);
        Self { mapping: MapVariant::default(), order, combining, reducers, reducer_clone_count: 0 }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum ValueOrder {
    LatestFirst,
    EarliestFirst,
    /// The values at odd indexes, and then those at even indexes.
    Interleaved,
}

/// Which of a key's values each combiner call receives.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum CombineMode {
    Never,
    /// All the values from one split.
    OncePerSplit,
    /// Each pair of adjacent values.
    InPairs,
    /// Each value, with the partial aggregate of the earlier values.
    Repeatedly,
}

impl ValueOrder {
    pub(super) fn apply(self, reversed_values: &[MapRecord]) -> Vec<MapRecord> {
        let records = reversed_values.iter().cloned();
        match self {
            Self::LatestFirst => records.collect(),
            Self::EarliestFirst => records.rev().collect(),
            Self::Interleaved => records.clone().skip(1).step_by(2).chain(records.step_by(2)).collect(),
        }
    }
}

impl CombineMode {
    /// `value` is a reusable scratch buffer. Allocating one per key would cost more than the combining.
    pub(super) fn apply(
        self,
        combiner: &dyn Combine,
        key: &[u8],
        records: Vec<MapRecord>,
        value: &mut Buffer,
        counters: &mut Counters,
    ) -> Result<Vec<MapRecord>> {
        let mut combine = |records: &[MapRecord]| -> Result<MapRecord> {
            counters.add(Counter::CombineInputRecords, records.len() as u64);
            counters.add(Counter::CombineOutputRecords, 1);
            let first = &records[0];
            if records.len() == 1 {
                return Ok(first.clone());
            }
            value.clear();
            combiner.combine(key, &mut records.iter().map(|record| &record.value[..]), value)?;
            Ok(MapRecord { key: first.key.clone(), value: value.to_vec(), ..*first })
        };
        match self {
            Self::Never => Ok(records),
            Self::OncePerSplit => records.chunk_by(|a, b| a.split == b.split).map(combine).collect(),
            Self::InPairs => records.chunks(2).map(combine).collect(),
            Self::Repeatedly => {
                let mut records = records.into_iter();
                let earliest_record = records.next_back().expect("a key has a value");
                Ok(vec![records.try_rfold(earliest_record, |earlier_record, later_record| {
                    combine(&[later_record, earlier_record])
                })?])
            }
        }
    }
}
