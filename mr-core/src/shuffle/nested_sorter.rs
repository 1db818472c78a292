//! An external sort that a reducer runs within one group, for `Values::distinct` and `SumMap`.

use anyhow::Result;

use super::{
    KeyRangePartitioner, MergePasses, RunStore, ShuffleLimits,
    entry_sort::{ENTRY_BYTES, TieOrder},
    run_store::RunOrder,
    sort::Sorter,
};
use crate::{
    api::{RecordIter, RecordSorter},
    record::{Framing, Layout},
    util::buffer::Buffer,
};

/// Uses at most the memory of one key range: a quarter each for the records, their sorted copy, the sort's
/// entries and the finished runs. The memory plan allows two of these for each reduce worker.
pub(crate) struct NestedSorter<'a> {
    parent_store: &'a RunStore,
    /// `None` until the records exceed one run.
    store: Option<RunStore>,
    records: Buffer,
    record_count: usize,
    sorter: Sorter,
    order: RunOrder,
}

impl<'a> NestedSorter<'a> {
    pub fn new(parent_store: &'a RunStore) -> Self {
        let (records, sorter, order) = Default::default();
        Self { parent_store, store: None, records, record_count: 0, sorter, order }
    }

    fn buffer_size(&self) -> usize {
        self.parent_store.limits.max_range_bytes / 4
    }

    fn sort_records(&mut self) {
        self.sorter.sort(Framing::Lengths, &mut self.records, self.record_count, TieOrder::Reverse);
        self.record_count = 0;
    }

    fn store_run(&mut self) -> Result<()> {
        self.sort_records();
        let size = self.buffer_size();
        let limits = ShuffleLimits {
            max_run_bytes: size,
            max_range_bytes: size,
            max_in_memory_bytes: size,
            ..self.parent_store.limits
        };
        self.store
            .get_or_insert_with(|| self.parent_store.create_nested_store(Layout::UNPARTITIONED, limits))
            .add_run(self.order, &self.records)?;
        self.order.sequence_number += 1;
        self.records.clear();
        Ok(())
    }
}

impl RecordSorter for NestedSorter<'_> {
    fn add(&mut self, key: &[u8], value: &[u8]) -> Result<()> {
        Framing::Lengths.append(&mut self.records, |out| out.append(key), |out| out.append(value));
        self.record_count += 1;
        if self.records.len().max(self.record_count * ENTRY_BYTES) >= self.buffer_size() {
            self.store_run()?;
        }
        Ok(())
    }

    fn drain(&mut self, visit: &mut dyn FnMut(RecordIter) -> Result<()>) -> Result<()> {
        if self.store.is_some() && self.record_count > 0 {
            self.store_run()?;
        }
        let Some(store) = self.store.take() else {
            self.sort_records();
            let result = visit(&mut Framing::Lengths.records(&self.records));
            self.records.clear();
            return result;
        };
        (self.records, self.sorter) = Default::default();
        // A merge holds one record of each run.
        let fan_in = (self.buffer_size() / store.max_record_len().max(1)).min(store.limits.fan_in / 2).max(2);
        let ranges = KeyRangePartitioner::new(
            &store,
            MergePasses { fan_in, thread_count: 1, combiner: None, trace: None },
            || {},
        )?;
        ranges.for_each(|merged_range| visit(&mut merged_range.iter()))
    }
}
