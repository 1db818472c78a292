//! A combiner that works as Hadoop's does: one pass over many keys.

use anyhow::{Error, Result};

use super::{
    InputSplit,
    counters::{Counter, Counters},
};
use crate::{
    record::{Encode, Invariant, Layout, Writable},
    util::{buffer::Buffer, workers::catch_internal_panic},
};

/// A combiner that runs as Hadoop's does: once per partition of a spill, over all of its sorted records. A spill is as
/// much of one map task's output as fits in memory.
///
/// Use it for a combiner with a high startup cost, such as an external process, or one that writes several records per
/// key. Otherwise a [`Combiner`](crate::Combiner) is much faster. Its output is sorted again, but is not repartitioned,
/// even if a key has changed.
pub trait SpillCombiner<K: Writable, V: Writable>: Send + Sync + 'static {
    /// Combines `records`, which are nonempty and sorted by key, and writes the result to `context`. An error fails the
    /// job.
    fn combine<'r>(
        &self,
        records: impl Iterator<Item = (K::Ref<'r>, V::Ref<'r>)>,
        context: &mut CombineContext<K, V>,
    ) -> Result<()>;
}

/// The context of a [`SpillCombiner`].
pub struct CombineContext<'a, 'o, K, V> {
    pub(crate) output: &'a mut CombineOutput<'o>,
    pub(crate) partition: usize,
    pub(crate) types: Invariant<(K, V)>,
}

impl<K: Writable, V: Writable> CombineContext<'_, '_, K, V> {
    /// Emits a key-value pair to the current partition.
    #[inline]
    pub fn write(&mut self, key: impl Encode<K>, value: impl Encode<V>) {
        let output = &mut *self.output;
        let prefix = &Layout::prefix(self.partition)[..output.layout.prefix_len()];
        output.layout.run_framing().append_encoded(&mut output.records, prefix, key, value);
        output.record_count += 1;
        if output.records.len() >= output.max_bytes || output.record_count >= output.max_records {
            output.flush();
        }
    }

    /// The input split of the map task that wrote the records.
    pub fn input_split(&self) -> &InputSplit {
        &self.output.split
    }

    /// The number of bytes that one call of [`SpillCombiner::combine`] may allocate without exceeding `--memory`.
    pub fn spare_memory(&self) -> usize {
        self.output.max_bytes
    }

    /// See [`TaskContext::is_trial`](crate::TaskContext::is_trial).
    pub fn is_trial(&self) -> bool {
        self.output.is_dry_run
    }

    /// Adds `amount`, which may be negative, to the counter `name` of `group`.
    pub fn adjust_counter(&mut self, group: &str, name: &str, amount: i64) {
        self.output.counters.adjust_named_counter(group, name, amount.into());
    }
}

/// Buffers the output of a [`SpillCombiner`], in the framing of sorted runs.
pub(crate) struct CombineOutput<'a> {
    pub layout: Layout,
    pub split: InputSplit,
    pub is_dry_run: bool,
    /// The buffer is flushed to `sink` when it reaches `max_bytes` or `max_records`.
    pub max_bytes: usize,
    pub max_records: usize,
    counters: &'a mut Counters,
    /// Receives a buffer of records and the record count.
    sink: &'a mut dyn FnMut(&mut Buffer, usize) -> Result<()>,
    records: Buffer,
    record_count: usize,
    failure: Option<Error>,
}

impl<'a> CombineOutput<'a> {
    pub fn new(
        layout: Layout,
        split: InputSplit,
        counters: &'a mut Counters,
        sink: &'a mut dyn FnMut(&mut Buffer, usize) -> Result<()>,
    ) -> Self {
        let (max_bytes, max_records) = (usize::MAX, usize::MAX);
        let records = Buffer::default();
        Self {
            layout,
            split,
            is_dry_run: false,
            max_bytes,
            max_records,
            counters,
            sink,
            records,
            record_count: 0,
            failure: None,
        }
    }

    fn flush(&mut self) {
        self.counters.add(Counter::CombineOutputRecords, self.record_count as u64);
        if self.failure.is_none() && self.record_count > 0 {
            self.failure = catch_internal_panic(|| (self.sink)(&mut self.records, self.record_count)).err();
        }
        self.records.clear();
        self.record_count = 0;
    }

    /// Flushes the remaining records to the sink, and returns the sink's first error.
    pub fn finish(mut self) -> Result<()> {
        self.flush();
        self.failure.map_or(Ok(()), Err)
    }
}
