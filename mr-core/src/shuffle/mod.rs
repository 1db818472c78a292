//! The sort-merge shuffle, which sees records only as bytes.
//!
//! 1. Each map worker's [`MapOutputBuffer`] combines and sorts its records into runs. It only
//!    range-partitions bare numbers, into [`buckets`].
//! 2. The [`RunStore`] keeps runs in memory while they fit, and spills the rest to a file.
//! 3. [`KeyRangePartitioner`] splits all runs at the same keys, and each reduce worker's [`Merger`] merges the
//!    slices of one key range at a time.
//!
//! Among equal keys, later records always come first.

mod aggregate_hash_table;
mod buckets;
mod combine;
mod entry_sort;
mod inline_hash_table;
mod key_ranges;
mod map_output_buffer;
mod merge;
mod merge_passes;
mod narrow_keys;
mod nested_sorter;
mod pairwise_merge;
mod partition;
mod radix_sort;
mod run;
mod run_store;
mod sort;
mod spill_file;
mod spillable_buffer;
#[cfg(test)]
mod tests;
mod trace_sink;

pub(crate) use self::{
    aggregate_hash_table::AggregateHashTable,
    combine::{Combine, CombineSpill, SummedInteger, combine_adjacent},
    inline_hash_table::InlineHashTable,
    key_ranges::{KeyRange, KeyRangePartitioner, RangeCursor},
    map_output_buffer::MapOutputBuffer,
    merge::{MergedRange, Merger},
    merge_passes::MergePasses,
    nested_sorter::NestedSorter,
    partition::Partition,
    run_store::{InputOrder, RunStore, ShuffleLimits},
    spill_file::{LazySpillFile, SpillFile},
    spillable_buffer::SpillableBuffer,
    trace_sink::{AggregateCall, FilledRun, ShuffleTraceSink},
};
