//! Stores runs in memory or in the spill file, and builds their indexes.

use std::{
    path::PathBuf,
    sync::{
        Arc, Mutex,
        atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed},
    },
};

use anyhow::Result;
use mr_io::sync::lock;

use super::{
    buckets::Buckets,
    narrow_keys::KeyWidth,
    run::{Extent, Medium, MemoryReservation, RecordPosition, Run},
    spill_file::{LazySpillFile, SpillFile},
};
use crate::{
    record::{Framing, Layout},
    util::buffer::Buffer,
};

/// The maximum key prefix in an index entry. Keys with a longer common prefix always fall in the same range.
pub(super) const MAX_INDEXED_KEY_BYTES: usize = 512;
const INDEX_EXTENT_BYTES: usize = 64 << 10;

/// The sizes that keep the shuffle within its memory limit.
#[derive(Clone, Copy, Debug)]
pub(crate) struct ShuffleLimits {
    /// The maximum size of a run. A map worker has four buffers of this size.
    pub max_run_bytes: usize,
    /// The maximum size of a key range that is sorted in memory. A reduce worker has three buffers of this size.
    pub max_range_bytes: usize,
    /// The bytes between a run's index entries.
    pub index_block_bytes: usize,
    /// The maximum number of runs that are merged at once.
    pub fan_in: usize,
    /// The maximum total size of the finished runs in memory.
    pub max_in_memory_bytes: usize,
    /// The maximum size of a record.
    pub max_record_bytes: usize,
}

/// The sort key that puts map output in input order.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct InputOrder {
    /// The index of the input split.
    pub split: usize,
    /// Ascends within a split.
    pub step: u64,
}

/// The sort key that puts runs in input order.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct RunOrder {
    /// The input position of the run's first record.
    pub start: InputOrder,
    /// The run's index among its worker's runs, since several may start at one position.
    pub sequence_number: u64,
}

pub(crate) struct RunStore {
    pub layout: Layout,
    pub limits: ShuffleLimits,
    pub temp_dir: PathBuf,
    /// `None` if every run must be sorted.
    buckets: Option<Buckets>,
    spill_file: LazySpillFile,
    runs: Mutex<Vec<(RunOrder, Run)>>,
    memory_limit: AtomicUsize,
    used_memory_bytes: Arc<AtomicUsize>,
    bytes_added: AtomicU64,
    spilled_bytes: AtomicU64,
    spilled_record_count: AtomicU64,
    eliminated_record_count: AtomicU64,
}

impl ShuffleLimits {
    /// The size of a mapper's batches, chosen to suit the run size and the L1 cache.
    pub fn compute_batch_bytes(&self) -> usize {
        (self.max_run_bytes / 32).clamp(1, 8 << 10)
    }
}

impl RunStore {
    pub fn new(layout: Layout, limits: ShuffleLimits, temp_dir: PathBuf) -> Self {
        Self {
            layout,
            limits,
            temp_dir,
            buckets: None,
            spill_file: LazySpillFile::default(),
            runs: Mutex::default(),
            memory_limit: AtomicUsize::new(limits.max_in_memory_bytes),
            used_memory_bytes: Arc::default(),
            bytes_added: AtomicU64::new(0),
            spilled_bytes: AtomicU64::new(0),
            spilled_record_count: AtomicU64::new(0),
            eliminated_record_count: AtomicU64::new(0),
        }
    }

    /// Allows [bucketed](super::buckets) runs, if `is_allowed` and the layout suits them. The caller must need no
    /// combiner, trace or [`split_off`](super::KeyRangePartitioner::split_off), which all require sorted runs.
    pub fn with_buckets(self, is_allowed: bool) -> Self {
        let is_suitable = !self.layout.is_partitioned && self.layout.grouping.is_none();
        Self { buckets: (is_allowed && is_suitable).then(Buckets::default), ..self }
    }

    /// A store for a smaller shuffle within this one.
    pub(super) fn create_nested_store(&self, layout: Layout, limits: ShuffleLimits) -> Self {
        Self::new(layout, limits, self.temp_dir.clone())
    }

    /// Stores `sorted_records` as a run, and returns whether it was spilled.
    pub(super) fn add_run(&self, order: RunOrder, sorted_records: &[u8]) -> Result<bool> {
        Ok(self.push_run(order, self.write_run(sorted_records)?))
    }

    pub(super) fn write_run(&self, sorted_records: &[u8]) -> Result<Run> {
        let width = KeyWidth::for_records(self.layout.run_framing(), sorted_records);
        let mut writer = self.create_writer(sorted_records.len() as u64, width)?;
        writer.write(sorted_records)?;
        writer.finish()
    }

    /// Stores the unsorted `records` as a bucketed run in memory, or returns `false` if they must be sorted.
    pub(super) fn try_add_bucketed_run(&self, order: RunOrder, records: &[u8], scratch: &mut Buffer) -> Result<bool> {
        let (Some(buckets), framing @ Framing::BareKeys(key_len)) = (&self.buckets, self.layout.run_framing()) else {
            return Ok(false);
        };
        let Some(run) = buckets.distribute_keys(framing, records, scratch) else { return Ok(false) };
        let mut writer = self.create_writer(records.len() as u64, run.width)?;
        let Target::Memory(buffer, _) = &mut writer.target else {
            buckets.disable();
            return Ok(false);
        };
        buffer.append_long_slice(scratch);
        for (lower_bound, key_count) in run.buckets {
            writer.index_bucket(&lower_bound.to_be_bytes()[size_of::<u64>() - key_len..], key_count)?;
        }
        self.push_run(order, Run { is_bucketed: true, ..writer.finish()? });
        Ok(true)
    }

    /// Whether every run is bucketed, and every bucket fits in a key range together with that range's other buckets.
    pub(super) fn has_usable_buckets(&self) -> bool {
        let max_bytes = (self.limits.max_range_bytes / 2) as u64;
        let max_key_count = self.buckets.as_ref().and_then(Buckets::get_max_key_count);
        max_key_count.is_some_and(|key_count| key_count * size_of::<u64>() as u64 <= max_bytes)
    }

    /// Returns whether `run` is spilled.
    fn push_run(&self, order: RunOrder, run: Run) -> bool {
        let is_spilled = run.is_spilled();
        self.bytes_added.fetch_add(run.len(), Relaxed);
        lock(&self.runs).push((order, run));
        is_spilled
    }

    pub(super) fn bytes_added(&self) -> u64 {
        self.bytes_added.load(Relaxed)
    }

    pub fn spilled_record_count(&self) -> u64 {
        self.spilled_record_count.load(Relaxed)
    }

    /// The number of records that a combiner eliminated in merge passes.
    pub fn eliminated_record_count(&self) -> u64 {
        self.eliminated_record_count.load(Relaxed)
    }

    pub(super) fn add_eliminated_records(&self, record_count: u64) {
        self.eliminated_record_count.fetch_add(record_count, Relaxed);
    }

    /// The bytes of records that have been written to the spill file, in all passes.
    pub fn spilled_bytes(&self) -> u64 {
        self.spilled_bytes.load(Relaxed)
    }

    pub fn max_record_len(&self) -> usize {
        lock(&self.runs).iter().map(|(_, run)| run.max_record_len).max().unwrap_or(0)
    }

    /// Lowers the memory limit for runs to `limit`, and spills those that no longer fit.
    pub fn shrink_to(&self, limit: usize) -> Result<()> {
        if self.memory_limit.fetch_min(limit, Relaxed) <= limit && self.used_memory_bytes.load(Relaxed) <= limit {
            return Ok(());
        }
        for (_, run) in &mut *lock(&self.runs) {
            if !run.is_spilled() && self.used_memory_bytes.load(Relaxed) > limit {
                let mut writer = self.create_writer(run.len(), run.records.width)?;
                writer.write(run.records.read_bytes(&mut Vec::new())?)?;
                *run = Run { is_bucketed: run.is_bucketed, ..writer.finish()? };
                // The new index does not follow the buckets.
                self.buckets.iter().for_each(Buckets::disable);
            }
        }
        Ok(())
    }

    /// Removes and returns all runs, in input order.
    pub(super) fn take_runs(&self) -> Vec<Run> {
        let mut runs = std::mem::take(&mut *lock(&self.runs));
        runs.sort_unstable_by_key(|run| run.0);
        runs.into_iter().map(|(_, run)| run).collect()
    }

    /// Starts a run of at most `len` bytes.
    pub(super) fn create_writer(&self, len: u64, width: KeyWidth) -> Result<RunWriter<'_>> {
        // The index, and pages that are only partly filled, take memory too.
        let block_bytes = self.limits.index_block_bytes as u64;
        let index_bytes = len / block_bytes * (MAX_INDEXED_KEY_BYTES as u64).min(block_bytes);
        let stored_len = width.compute_stored_len(len);
        let bytes = usize::try_from(stored_len + index_bytes + block_bytes).unwrap_or(usize::MAX);
        let limit = self.memory_limit.load(Relaxed);
        let reserve = |used_bytes: usize| used_bytes.checked_add(bytes).filter(|&total_bytes| total_bytes <= limit);
        let target = if self.used_memory_bytes.try_update(Relaxed, Relaxed, reserve).is_ok() {
            Target::Memory(
                Buffer::with_populated_capacity(stored_len as usize),
                MemoryReservation { used_bytes: Arc::clone(&self.used_memory_bytes), bytes },
            )
        } else {
            let file = self.spill_file.get_or_create(&self.temp_dir)?;
            Target::Disk(file.reserve(stored_len), file)
        };
        let (end, block_end, max_record_len, last_unindexed_record, index, index_extents) = Default::default();
        Ok(RunWriter {
            store: self,
            target,
            width,
            len,
            end,
            block_end,
            max_record_len,
            last_unindexed_record,
            index,
            index_extents,
        })
    }
}

enum Target {
    Memory(Buffer, MemoryReservation),
    Disk(u64, Arc<SpillFile>),
}

pub(super) struct RunWriter<'a> {
    store: &'a RunStore,
    target: Target,
    width: KeyWidth,
    len: u64,
    end: RecordPosition,
    block_end: u64,
    max_record_len: usize,
    /// The key and the position of the last record so far, unless it starts a block.
    last_unindexed_record: Option<(Vec<u8>, RecordPosition)>,
    index: Buffer,
    index_extents: Vec<Extent>,
}

impl RunWriter<'_> {
    /// Appends whole records.
    pub fn write(&mut self, records: &[u8]) -> Result<()> {
        assert!(self.end.offset + records.len() as u64 <= self.len, "the run exceeds its reserved length");
        let stored_len = self.width.compute_stored_len(records.len() as u64) as usize;
        match &mut self.target {
            Target::Memory(buffer, _) => self.width.store(records, buffer.append_unfilled_bytes(stored_len)),
            Target::Disk(start, file) => {
                let start = *start + self.width.compute_stored_len(self.end.offset);
                self.width
                    .store_records_with(records, |stored_bytes, offset| file.write(stored_bytes, start + offset))?;
            }
        }
        self.index_records(records)
    }

    /// Indexes the next `key_count` bare keys as one block. They have the length of `lower_bound`.
    fn index_bucket(&mut self, lower_bound: &[u8], key_count: usize) -> Result<()> {
        self.add_index_entry(lower_bound, self.end)?;
        self.end.offset += (key_count * lower_bound.len()) as u64;
        self.end.ordinal += key_count as u64;
        self.max_record_len = lower_bound.len();
        Ok(())
    }

    fn index_records(&mut self, records: &[u8]) -> Result<()> {
        // A block holds one record or at most `block_bytes`, which bounds the read for a search.
        let (framing, block_bytes, base) =
            (self.store.layout.run_framing(), self.store.limits.index_block_bytes as u64, self.end.offset);
        let (mut offset, mut last_record) = (0, None);
        while offset < records.len() {
            let offsets = framing.read_offsets(records, offset);
            let (len, mut record_count) = (offsets.end - offset, 1);
            let starts_block = base + offsets.end as u64 > self.block_end;
            if starts_block {
                let position = RecordPosition { offset: base + offset as u64, ordinal: self.end.ordinal };
                self.add_index_entry(self.get_indexed_key(&records[offsets.key()]), position)?;
                self.block_end = position.offset + block_bytes;
            } else if let Framing::BareKeys(width) = framing {
                record_count = (((self.block_end - base) as usize).min(records.len()) - offset) / width;
            }
            self.max_record_len = self.max_record_len.max(len);
            self.end.ordinal += record_count as u64;
            offset += record_count * len;
            last_record = Some((offset - len, starts_block));
        }
        self.end.offset += records.len() as u64;
        if let Some((start, starts_block)) = last_record {
            let key = self.get_indexed_key(&records[framing.read_offsets(records, start).key()]);
            let position = RecordPosition { offset: base + start as u64, ordinal: self.end.ordinal - 1 };
            self.last_unindexed_record = (!starts_block).then(|| (key.to_vec(), position));
        }
        Ok(())
    }

    fn get_indexed_key<'k>(&self, sorted_key: &'k [u8]) -> &'k [u8] {
        let group = self.store.layout.get_sorted_group_key(sorted_key);
        &group[..group.len().min(MAX_INDEXED_KEY_BYTES)]
    }

    #[inline(never)]
    fn add_index_entry(&mut self, key: &[u8], position: RecordPosition) -> Result<()> {
        let position = [position.offset, position.ordinal];
        Framing::Lengths.append(
            &mut self.index,
            |out| out.append(key),
            |out| out.append(bytemuck::bytes_of(&position)),
        );
        if self.index.len() >= INDEX_EXTENT_BYTES && matches!(self.target, Target::Disk(..)) {
            self.store_index()?;
        }
        Ok(())
    }

    fn store_index(&mut self) -> Result<()> {
        let len = self.index.len() as u64;
        let (medium, start) = match &self.target {
            Target::Memory(..) => (Medium::Memory(Arc::new((std::mem::take(&mut self.index), None))), 0),
            Target::Disk(_, file) => (Medium::Disk(Arc::clone(file)), file.append(&self.index)?.start),
        };
        self.index.clear();
        self.index_extents.push(Extent::new(medium, start, len, KeyWidth::Full));
        Ok(())
    }

    pub fn finish(mut self) -> Result<Run> {
        // The last record has a block to itself, so that a search past the run's end reads nothing.
        if let Some((key, position)) = self.last_unindexed_record.take() {
            self.add_index_entry(&key, position)?;
        }
        self.store_index()?;
        let (medium, start) = match self.target {
            Target::Memory(buffer, reservation) => (Medium::Memory(Arc::new((buffer, Some(reservation)))), 0),
            Target::Disk(start, file) => {
                self.store.spilled_record_count.fetch_add(self.end.ordinal, Relaxed);
                self.store.spilled_bytes.fetch_add(self.width.compute_stored_len(self.end.offset), Relaxed);
                (Medium::Disk(file), start)
            }
        };
        let records = Extent::new(medium, start, self.end.offset, self.width);
        Ok(Run {
            records,
            index: self.index_extents,
            record_count: self.end.ordinal,
            max_record_len: self.max_record_len,
            is_bucketed: false,
        })
    }
}

/// Decodes the value of an index entry.
pub(super) fn decode_position(value: &[u8]) -> RecordPosition {
    let [offset, ordinal] = bytemuck::pod_read_unaligned::<[u64; 2]>(value);
    RecordPosition { offset, ordinal }
}
