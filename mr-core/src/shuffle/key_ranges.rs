//! Splits all runs at the same boundary keys, into ranges that workers can process independently.
//!
//! Merging the runs' indexes yields the boundary keys and, for each run, the block that contains each boundary. That is
//! the only serial step. The worker that takes a range resolves the exact offsets.

use std::{
    cmp::Reverse,
    collections::{BinaryHeap, binary_heap::PeekMut},
    sync::{Arc, Mutex},
};

use anyhow::Result;
use mr_io::sync::lock;

use super::{
    entry_sort::ENTRY_BYTES,
    run::{Extent, RecordPosition, RecordReader, Run},
    run_store::{MAX_INDEXED_KEY_BYTES, RunStore, decode_position},
    sort::sorts_in_place,
};
use crate::{
    record::{Framing, RecordOffsets},
    util::workers,
};

/// With its entries and its output, a range of this size stays in a core's private cache.
const MIN_RANGE_BYTES: usize = 256 << 10;

/// All of a job's runs, once the map phase is over.
pub(crate) struct KeyRangePartitioner<'a> {
    pub(super) store: &'a RunStore,
    runs: Vec<Run>,
    framing: Framing,
    /// The target size of a range.
    target_bytes: u64,
}

/// The state of a merge over the runs' indexes, which yields consecutive ranges.
#[derive(Clone)]
pub(crate) struct RangeCursor {
    indexes: Vec<RecordReader>,
    /// For each run, the last block that starts below the last boundary: its start and end.
    blocks: Vec<(RecordPosition, RecordPosition)>,
    /// The key that starts each run's next block.
    next_keys: BinaryHeap<Reverse<(Vec<u8>, usize)>>,
    /// `None` after the last range.
    last_boundary: Option<Arc<Boundary>>,
    /// The key at which the last range ends, unless it extends to the end of the runs.
    end: Option<Vec<u8>>,
}

impl RangeCursor {
    pub fn is_finished(&self) -> bool {
        self.last_boundary.is_none()
    }
}

struct Boundary {
    key: Vec<u8>,
    /// Each run's block as in [`RangeCursor`], replaced by the first record at or above `key` when a worker needs that.
    blocks: Mutex<Vec<(RecordPosition, RecordPosition)>>,
}

pub(crate) struct KeyRange {
    /// Whether this is the last range of its cursor.
    pub is_last: bool,
    lower_bound: Arc<Boundary>,
    upper_bound: Arc<Boundary>,
}

impl KeyRange {
    /// The lower bound and, unless `is_last`, the upper bound, as sorted keys.
    pub fn bounds(&self) -> [&[u8]; 2] {
        [&self.lower_bound.key, &self.upper_bound.key]
    }

    /// Whether a sorted key that begins with `start` could be in the range.
    pub fn may_contain(&self, start: &[u8]) -> bool {
        let (lower_bound, upper_bound) = (&self.lower_bound.key[..], &self.upper_bound.key[..]);
        (lower_bound <= start || lower_bound.starts_with(start)) && (self.is_last || start < upper_bound)
    }
}

/// The non-empty slices of the runs within one key range, latest run first.
pub(super) struct Slices {
    pub extents: Vec<Extent>,
    pub record_count: u64,
    pub records_before: u64,
    /// Whether each slice is sorted, as opposed to bucketed.
    pub are_sorted: bool,
}

impl Slices {
    pub fn byte_count(&self) -> u64 {
        self.extents.iter().map(Extent::len).sum()
    }
}

/// The size of each buffer needed to sort `count` records that total `bytes`.
pub(super) fn compute_sort_buffer_size(framing: Framing, bytes: u64, count: u64) -> u64 {
    if sorts_in_place(framing) { bytes } else { bytes.max(count * ENTRY_BYTES as u64) }
}

impl<'a> KeyRangePartitioner<'a> {
    pub(super) fn from_runs(store: &'a RunStore, runs: Vec<Run>) -> Self {
        let limits = store.limits;
        // For every range, each run costs a search, and two reads if it is spilled. Buckets need no search.
        let sorted_runs = runs.iter().filter(|run| !run.is_bucketed);
        let target_block_count: usize = sorted_runs.map(|run| if run.is_spilled() { 8 } else { 2 }).sum();
        let target_bytes =
            (target_block_count * limits.index_block_bytes).max(MIN_RANGE_BYTES).min(limits.max_range_bytes / 2) as u64;
        Self { store, runs, framing: store.layout.run_framing(), target_bytes }
    }

    /// A cursor over all the keys.
    pub fn create_cursor(&self) -> Result<RangeCursor> {
        let (mut indexes, mut next_keys) = (Vec::new(), BinaryHeap::new());
        for (run_index, run) in self.runs.iter().enumerate() {
            let mut index = RecordReader::new(run.index.clone(), Framing::Lengths, self.store.limits.index_block_bytes);
            if index.advance()? {
                next_keys.push(Reverse((index.key().to_vec(), run_index)));
            }
            indexes.push(index);
        }
        let blocks = vec![Default::default(); self.runs.len()];
        let last_boundary = Some(Arc::new(Boundary { key: Vec::new(), blocks: Mutex::new(blocks.clone()) }));
        Ok(RangeCursor { indexes, blocks, next_keys, last_boundary, end: None })
    }

    /// Frees the runs on up to `thread_count` threads. On one thread, this is a significant fraction of a short job's
    /// time.
    pub fn free(self, thread_count: usize) -> Result<()> {
        let thread_count = thread_count.min(self.runs.len() / 8).max(1);
        let runs = Mutex::new(self.runs);
        let pop_run = || lock(&runs).pop();
        workers::run(thread_count, || {}, |_| Ok(std::iter::from_fn(pop_run).map(Run::free).count())).map(drop)
    }

    /// Releases the runs' disk space.
    pub(super) fn discard(self) {
        self.runs.iter().for_each(|run| run.records.discard());
    }

    pub fn byte_count(&self) -> u64 {
        self.runs.iter().map(Run::len).sum()
    }

    pub fn record_count(&self) -> u64 {
        self.runs.iter().map(|run| run.record_count).sum()
    }

    /// Returns the approximate number of ranges.
    pub fn estimate_range_count(&self) -> usize {
        usize::try_from(self.byte_count() / self.target_bytes + 1).unwrap_or(usize::MAX)
    }

    /// Returns the next range of `cursor`. A cursor yields at least one range, which may be empty.
    pub fn next_range(&self, cursor: &mut RangeCursor) -> Result<Option<KeyRange>> {
        let Some(lower_bound) = cursor.last_boundary.take() else { return Ok(None) };
        let (upper_bound, is_last) = self.advance(cursor, self.target_bytes)?;
        cursor.last_boundary = (!is_last).then(|| Arc::clone(&upper_bound));
        Ok(Some(KeyRange { is_last, lower_bound, upper_bound }))
    }

    /// Whether [`Self::split_off`] accepts `key`. The indexes store only a prefix of a long key.
    pub fn can_split_at(key: &[u8]) -> bool {
        key.len() <= MAX_INDEXED_KEY_BYTES
    }

    /// Returns a cursor over the keys below `key`, and moves `cursor` past them. `key` must start a group or a
    /// partition.
    pub fn split_off(&self, cursor: &mut RangeCursor, key: &[u8]) -> Result<RangeCursor> {
        assert!(self.runs.iter().all(|run| !run.is_bucketed), "a bucket cannot be split");
        cursor.end = Some(key.to_vec());
        let head_cursor = cursor.clone();
        cursor.last_boundary = Some(self.advance(cursor, u64::MAX)?.0);
        cursor.end = None;
        Ok(head_cursor)
    }

    /// Advances `cursor` by about `target_bytes`. Returns the boundary there, and whether it is the cursor's last.
    fn advance(&self, cursor: &mut RangeCursor, target_bytes: u64) -> Result<(Arc<Boundary>, bool)> {
        let RangeCursor { indexes, blocks, next_keys, end, .. } = cursor;
        let (mut size, mut key) = (0, Vec::new());
        let is_last = loop {
            let Some(mut heap_top) = next_keys.peek_mut() else { break true };
            let Reverse((next_key, run)) = &mut *heap_top;
            if end.as_ref().is_some_and(|end| *next_key >= *end) {
                break true;
            }
            let can_split = size >= target_bytes && *next_key != key;
            key.clone_from(next_key);
            if can_split {
                break false;
            }
            let (index, block) = (&mut indexes[*run], &mut blocks[*run]);
            if index.advance()? {
                *block = (block.1, decode_position(index.value()));
                index.key().clone_into(next_key);
            } else {
                *block = (block.1, self.runs[*run].end());
                PeekMut::pop(heap_top);
            }
            size += compute_sort_buffer_size(
                self.framing,
                block.1.offset - block.0.offset,
                block.1.ordinal - block.0.ordinal,
            );
        };
        // Without an `end`, the last boundary needs no key: each run's last block is its last record or bucket.
        let key = end.clone().filter(|_| is_last).unwrap_or(key);
        Ok((Arc::new(Boundary { key, blocks: Mutex::new(blocks.clone()) }), is_last))
    }

    /// Returns the ordinals of the records of `range` in the global sort order.
    pub fn resolve_ordinals(&self, range: &KeyRange) -> Result<std::ops::Range<u64>> {
        let count_records_before = |boundary| {
            anyhow::Ok(self.resolve_boundary(boundary)?.iter().map(|position| position.ordinal).sum::<u64>())
        };
        let end = count_records_before(&range.upper_bound)?;
        Ok(count_records_before(&range.lower_bound)?..end)
    }

    pub(super) fn resolve_slices(&self, range: &KeyRange) -> Result<Slices> {
        // Resolves `upper_bound` first: the worker that has the previous range is probably resolving `lower_bound`
        // concurrently.
        let (ends, starts) = (self.resolve_boundary(&range.upper_bound)?, self.resolve_boundary(&range.lower_bound)?);
        let mut slices = Slices { extents: Vec::new(), record_count: 0, records_before: 0, are_sorted: true };
        for ((run, start), end) in self.runs.iter().zip(starts).zip(ends).rev() {
            slices.records_before += start.ordinal;
            slices.record_count += end.ordinal - start.ordinal;
            if end.offset > start.offset {
                slices.are_sorted &= !run.is_bucketed;
                slices.extents.push(run.records.slice(start.offset..end.offset));
            }
        }
        Ok(slices)
    }

    /// Returns, for each run, the position of the first record at or above `boundary`.
    fn resolve_boundary(&self, boundary: &Boundary) -> Result<Vec<RecordPosition>> {
        let mut blocks = lock(&boundary.blocks);
        let mut read_buffer = Vec::new();
        for (run, (start, end)) in self.runs.iter().zip(&mut *blocks) {
            // A block's first record is known to be below the boundary, and so is a whole bucket.
            if !run.is_bucketed && end.ordinal - start.ordinal > 1 {
                let block = run.records.slice(start.offset..end.offset);
                let records = block.read_bytes(&mut read_buffer)?;
                let (bytes, count) = measure_records_below(self.framing, records, &boundary.key);
                *start = RecordPosition { offset: start.offset + bytes as u64, ordinal: start.ordinal + count as u64 };
                *end = *start;
            }
        }
        Ok(blocks.iter().map(|block| block.1).collect())
    }
}

/// Returns the total size and the count of the records below `key`.
fn measure_records_below(framing: Framing, records: &[u8], key: &[u8]) -> (usize, usize) {
    let is_below = |offsets: RecordOffsets| records[offsets.key()] < *key;
    if let Framing::BareKeys(width) = framing {
        let (mut low, mut high) = (0, records.len() / width);
        while low < high {
            let middle = low.midpoint(high);
            if is_below(framing.read_offsets(records, middle * width)) { low = middle + 1 } else { high = middle }
        }
        return (low * width, low);
    }
    framing
        .iter_offsets(records)
        .take_while(|&(_, offsets)| is_below(offsets))
        .fold((0, 0), |(_, count), (_, offsets)| (offsets.end, count + 1))
}
