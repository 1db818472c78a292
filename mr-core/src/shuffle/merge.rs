//! The reduce side of the shuffle: merges slices of runs into one sorted sequence of records.
//!
//! Slices that fit in memory are concatenated and sorted again, which is faster than a heap merge, or are merged
//! pairwise if they are few. Others, such as those of a hot key, are streamed through a heap into a new run.

use std::{
    cell::Cell,
    cmp::Ordering,
    collections::{BinaryHeap, binary_heap::PeekMut},
};

use anyhow::{Error, Result};
use memmap2::Mmap;

use super::{
    combine::{Combine, combine_sorted_run},
    entry_sort::TieOrder,
    key_ranges::{KeyRange, KeyRangePartitioner, Slices, compute_sort_buffer_size},
    narrow_keys::KeyWidth,
    nested_sorter::NestedSorter,
    pairwise_merge,
    run::{Extent, Medium, RecordReader, Run},
    run_store::{RunStore, RunWriter},
    sort::Sorter,
    spill_file::WRITE_CHUNK_BYTES,
};
use crate::{
    api::{Groups, RecordSorter, RecordStorage},
    record::Framing,
    util::{buffer::Buffer, platform::memory::release_pages},
};

/// One worker's buffers for merging.
#[derive(Default)]
pub(crate) struct Merger {
    records: Buffer,
    sorter: Sorter,
}

/// A key range's records, in order.
pub(crate) struct MergedRange<'a> {
    store: &'a RunStore,
    source: Records<'a>,
    records_before: u64,
    first_error: Cell<Option<Error>>,
}

pub(super) enum Records<'a> {
    Sorted(&'a [u8]),
    Run(Extent),
    /// Memory-mapped, so that a reducer's borrowed values stay valid while their pages are released and reloaded.
    Spilled(Mmap, Extent),
}

impl KeyRangePartitioner<'_> {
    /// Merges the ranges sequentially on this thread, and passes each to `visit`.
    pub fn for_each(&self, mut visit: impl FnMut(&MergedRange) -> Result<()>) -> Result<()> {
        let (mut cursor, mut merger) = (self.create_cursor()?, Merger::default());
        while let Some(range) = self.next_range(&mut cursor)? {
            let merged_range = merger.merge(self, &range)?;
            visit(&merged_range)?;
            merged_range.finish()?;
        }
        Ok(())
    }
}

impl Merger {
    pub fn merge<'a>(&'a mut self, ranges: &KeyRangePartitioner<'a>, range: &KeyRange) -> Result<MergedRange<'a>> {
        let store = ranges.store;
        let mut slices = ranges.resolve_slices(range)?;
        let source = if let [extent] = &slices.extents[..]
            && slices.are_sorted
            && extent.as_slice().is_some()
        {
            Records::Run(slices.extents.remove(0))
        } else if self.try_sort_slices(store, &slices)? {
            Records::Sorted(&self.records)
        } else {
            let mut writer = store.create_writer(slices.byte_count(), KeyWidth::Full)?;
            merge_with_heap(store, slices.extents, &mut writer)?;
            let merged_extent = writer.finish()?.records;
            match &merged_extent.medium {
                Medium::Disk(file) => Records::Spilled(file.map(merged_extent.compute_stored_range())?, merged_extent),
                _ => Records::Run(merged_extent),
            }
        };
        Ok(MergedRange::new(store, source, slices.records_before))
    }

    /// Adds a range to a new run. The combiner may or may not be called.
    pub(super) fn write_range(
        &mut self,
        ranges: &KeyRangePartitioner,
        range: &KeyRange,
        combiner: Option<&dyn Combine>,
        writer: &mut RunWriter,
    ) -> Result<()> {
        let (store, slices) = (ranges.store, ranges.resolve_slices(range)?);
        if !self.try_sort_slices(store, &slices)? {
            return merge_with_heap(store, slices.extents, writer);
        }
        let Some(combiner) = combiner else { return writer.write(&self.records) };
        combine_sorted_run(store, combiner, &self.records, &mut self.sorter.scratch)?;
        writer.write(&self.sorter.scratch)
    }

    /// Returns the bucketed `run` as a sorted run.
    pub(super) fn sort_run(&mut self, store: &RunStore, run: Run) -> Result<Run> {
        let record_count = run.record_count as usize;
        run.records.read(self.records.reuse_as(run.len() as usize))?;
        run.records.discard();
        // The sorted run reuses this one's memory reservation.
        drop(run);
        self.sorter.sort(store.layout.run_framing(), &mut self.records, record_count, TieOrder::Keep);
        store.write_run(&self.records)
    }

    /// Sorts `slices` into `self.records`. If they exceed `max_range_bytes`, frees the buffers and returns `false`.
    fn try_sort_slices(&mut self, store: &RunStore, slices: &Slices) -> Result<bool> {
        let framing = store.layout.run_framing();
        if compute_sort_buffer_size(framing, slices.byte_count(), slices.record_count)
            > store.limits.max_range_bytes as u64
        {
            assert!(slices.are_sorted, "a key range of buckets fits in memory");
            *self = Self::default();
            return Ok(false);
        }
        self.records.clear();
        for extent in &slices.extents {
            extent.read(self.records.append_unfilled_bytes(extent.len() as usize))?;
        }
        if slices.extents.len() <= pairwise_merge::MAX_SLICE_COUNT && framing == Framing::Lengths {
            let lengths = slices.extents.iter().map(|extent| extent.len() as usize).collect();
            pairwise_merge::merge(&mut self.records, lengths, &mut self.sorter.scratch);
        } else if slices.extents.len() > 1 || !slices.are_sorted {
            self.sorter.sort(framing, &mut self.records, slices.record_count as usize, TieOrder::Keep);
        }
        Ok(true)
    }
}

impl<'a> MergedRange<'a> {
    pub(super) fn new(store: &'a RunStore, source: Records<'a>, records_before: u64) -> Self {
        Self { store, source, records_before, first_error: Cell::new(None) }
    }

    pub fn records(&self) -> &[u8] {
        match &self.source {
            Records::Sorted(records) => records,
            Records::Run(extent) => extent.as_slice().unwrap_or_default(),
            Records::Spilled(mapping, _) => mapping,
        }
    }

    pub fn groups(&self) -> Groups<'_> {
        Groups::new(self.records(), &self.store.layout, self.records_before, self)
    }

    /// Each record's sorted key and value.
    #[inline(always)]
    pub fn iter(&self) -> impl Iterator<Item = (&[u8], &[u8])> {
        let (records, interval, mut released_offset) = (self.records(), self.release_interval(), 0);
        self.store.layout.run_framing().iter_offsets(records).map(
            #[inline(always)]
            move |(offset, offsets)| {
                if offset - released_offset >= interval {
                    self.release_pages();
                    released_offset = offset;
                }
                (&records[offsets.key()], &records[offsets.value()])
            },
        )
    }

    /// Frees the records, and returns any error that was recorded while a reducer read them.
    pub fn finish(self) -> Result<()> {
        if let Records::Spilled(mapping, extent) = self.source {
            drop(mapping);
            extent.discard();
        }
        self.first_error.into_inner().map_or(Ok(()), Err)
    }
}

impl RecordStorage for MergedRange<'_> {
    fn release_interval(&self) -> usize {
        if matches!(self.source, Records::Spilled(..)) {
            self.store.limits.max_range_bytes.max(WRITE_CHUNK_BYTES)
        } else {
            usize::MAX
        }
    }

    fn release_pages(&self) {
        if let Records::Spilled(mapping, _) = &self.source {
            release_pages(mapping);
        }
    }

    fn spare_memory(&self) -> usize {
        self.store.limits.max_range_bytes
    }

    fn create_sorter(&self) -> Box<dyn RecordSorter + '_> {
        Box::new(NestedSorter::new(self.store))
    }

    fn fail(&self, error: Error) {
        self.first_error.set(Some(error));
    }
}

/// Among equal keys, the records of earlier `extents` come first.
fn merge_with_heap(store: &RunStore, extents: Vec<Extent>, writer: &mut RunWriter) -> Result<()> {
    let buffer_size = (store.limits.max_range_bytes / extents.len()).min(WRITE_CHUNK_BYTES);
    let mut heap = BinaryHeap::new();
    for (rank, extent) in extents.into_iter().enumerate() {
        let mut reader = Box::new(RecordReader::new(vec![extent], store.layout.run_framing(), buffer_size));
        if reader.advance()? {
            heap.push(HeapEntry { reader, rank });
        }
    }
    let mut pending_records = Buffer::default();
    while let Some(mut head) = heap.peek_mut() {
        let record = head.reader.record();
        if pending_records.len() + record.len() > WRITE_CHUNK_BYTES {
            writer.write(&pending_records)?;
            pending_records.clear();
        }
        if record.len() > WRITE_CHUNK_BYTES {
            writer.write(record)?;
        } else {
            pending_records.append(record);
        }
        // A reader that has failed has no key either, so it must not stay in the heap.
        let advance_result = head.reader.advance();
        if !matches!(advance_result, Ok(true)) {
            PeekMut::pop(head);
            advance_result?;
        }
    }
    writer.write(&pending_records)
}

/// Ordered so that the heap's maximum is the next record.
struct HeapEntry {
    reader: Box<RecordReader>,
    rank: usize,
}

impl Ord for HeapEntry {
    #[inline]
    fn cmp(&self, other: &Self) -> Ordering {
        (other.reader.key(), other.rank).cmp(&(self.reader.key(), self.rank))
    }
}

impl PartialOrd for HeapEntry {
    #[inline]
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for HeapEntry {
    fn eq(&self, other: &Self) -> bool {
        self.rank == other.rank
    }
}

impl Eq for HeapEntry {}
