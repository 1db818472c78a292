//! Aggregates each key's record count over all runs, exactly and in bounded memory.
//!
//! This is a two-phase partitioned hash aggregation. During the map phase, each worker appends every (key, count) to a
//! bucket selected by the key's hash, and spills full buckets to a temporary file. After the job, the buckets are
//! aggregated one at a time, so that only a small fraction of the keys is in memory at once.
//!
//! An entry is a record whose key is the group's [fingerprint](fingerprint_key) and whose value is the 8-byte count. A
//! long key cannot be printed from its fingerprint, so its name follows the count.

use std::{
    hash::BuildHasher,
    ops::Range,
    path::PathBuf,
    sync::atomic::{AtomicUsize, Ordering::Relaxed},
};

use anyhow::{Error, Result};
use foldhash::fast::FixedState;
use hashbrown::{HashTable, hash_table::Entry};

use super::{
    excerpt::{MAX_KEY_BYTES, fingerprint_key},
    setup::Setup,
    top_keys::TopKeys,
};
use crate::{
    record::Framing,
    shuffle::LazySpillFile,
    util::{buffer::Buffer, workers},
};

const BUCKET_COUNT: usize = 128;
const BLOCK_BYTES: Range<usize> = 2 << 10..32 << 10;
const COUNT_BYTES: usize = size_of::<u64>();

/// State shared by all workers.
pub(crate) struct KeyCounts {
    temp_dir: PathBuf,
    file: LazySpillFile,
    /// A bucket is spilled when it reaches this size.
    block_bytes: usize,
    /// The memory limit of one thread's `CountTable`.
    max_table_bytes: usize,
}

/// One worker's buckets.
#[derive(Default)]
pub(crate) struct Buckets {
    buckets: Vec<Bucket>,
    /// The error that made the counts incomplete. It must not fail the job.
    error: Option<Error>,
}

#[derive(Default)]
struct Bucket {
    entries: Buffer,
    /// The head of a linked list of spilled blocks. Each block ends with the address of the previous one, so no
    /// in-memory list grows.
    last_block: BlockAddress,
}

/// A block's offset and length in the file. A length of 0 means no block.
type BlockAddress = [u64; 2];

fn hash_group_id(group_id: &[u8]) -> u64 {
    FixedState::default().hash_one(group_id)
}

/// The hash table uses a hash's lowest and highest bits, so partitioning uses the middle bits.
fn extract_middle_bits(hash: u64) -> usize {
    (hash >> 24) as u32 as usize
}

impl KeyCounts {
    /// `run_bytes` is the size of a sorted run. A worker's buckets take half of that.
    pub fn new(temp_dir: PathBuf, run_bytes: usize) -> Self {
        let block_bytes = (run_bytes / 2 / BUCKET_COUNT).clamp(BLOCK_BYTES.start, BLOCK_BYTES.end);
        Self { temp_dir, file: LazySpillFile::default(), block_bytes, max_table_bytes: run_bytes.max(64 << 10) }
    }

    /// Adds a partial count for `group`. Addition wraps, so `count` can represent a negative number.
    #[inline]
    pub fn add(&self, state: &mut Buckets, group: &[u8], count: u64, setup: &Setup) {
        if state.error.is_some() {
            return;
        }
        if state.buckets.is_empty() {
            state.buckets.resize_with(BUCKET_COUNT, Bucket::default);
        }
        let group_id = fingerprint_key(group);
        let name = if group.len() > MAX_KEY_BYTES { setup.format_group_name(group) } else { String::new() };
        let bucket = &mut state.buckets[extract_middle_bits(hash_group_id(&group_id)) % BUCKET_COUNT];
        let entry_bytes = Framing::MAX_HEADER_LEN + group_id.len() + COUNT_BYTES + name.len();
        if bucket.entries.len() + entry_bytes + size_of::<BlockAddress>() > self.block_bytes
            && let Err(error) = self.write_block(bucket)
        {
            state.error = Some(error);
            return;
        }
        let value = |out: &mut Buffer| {
            out.append_array(count.to_ne_bytes());
            out.append(name.as_bytes());
        };
        Framing::Lengths.append(&mut bucket.entries, |out| out.append(&group_id), value);
    }

    fn write_block(&self, bucket: &mut Bucket) -> Result<()> {
        bucket.entries.append(bytemuck::bytes_of(&bucket.last_block));
        let len = bucket.entries.len() as u64;
        let offset = self.file.get_or_create(&self.temp_dir)?.append(&bucket.entries)?.start;
        bucket.entries.clear();
        bucket.last_block = [offset, len];
        Ok(())
    }

    /// Aggregates the buckets of all workers and returns the top keys.
    pub fn compute_top_keys(&self, mut worker_buckets: Vec<Buckets>, setup: &Setup) -> Result<TopKeys> {
        if let Some(error) = worker_buckets.iter_mut().find_map(|state| state.error.take()) {
            return Err(error);
        }
        let next_bucket = AtomicUsize::new(0);
        let aggregate_buckets = |_| {
            let (mut hot_keys, mut table) = (TopKeys::default(), CountTable::default());
            while let index @ ..BUCKET_COUNT = next_bucket.fetch_add(1, Relaxed) {
                let buckets: Vec<_> = worker_buckets.iter().filter_map(|state| state.buckets.get(index)).collect();
                let mut pending_partitions = vec![HashPartition::ALL];
                while let Some(hash_partition) = pending_partitions.pop() {
                    if self.aggregate_partition(&buckets, hash_partition, &mut table)? {
                        table.merge_into(&mut hot_keys, setup);
                    } else {
                        pending_partitions.extend(hash_partition.split_in_two());
                    }
                }
            }
            Ok(hot_keys)
        };
        let mut hot_keys = TopKeys::default();
        for worker_top_keys in
            workers::run(setup.worker_count, || next_bucket.store(BUCKET_COUNT, Relaxed), aggregate_buckets)?
        {
            hot_keys.merge(worker_top_keys);
        }
        Ok(hot_keys)
    }

    /// Aggregates the keys of `buckets` that are in `hash_partition` into `table`. Returns `false` if the table exceeds
    /// `max_table_bytes`.
    fn aggregate_partition(
        &self,
        buckets: &[&Bucket],
        hash_partition: HashPartition,
        table: &mut CountTable,
    ) -> Result<bool> {
        table.clear();
        let mut block = Vec::new();
        for bucket in buckets {
            let (mut entries, [mut offset, mut len]) = (&bucket.entries[..], bucket.last_block);
            loop {
                table.add(entries, hash_partition);
                if table.memory_bytes() > self.max_table_bytes {
                    return Ok(false);
                }
                if len == 0 {
                    break;
                }
                block.resize(len as usize, 0);
                self.file.get_or_create(&self.temp_dir)?.read(&mut block, offset)?;
                let previous;
                (entries, previous) = block.split_at(block.len() - size_of::<BlockAddress>());
                [offset, len] = bytemuck::pod_read_unaligned(previous);
            }
        }
        Ok(true)
    }
}

/// One of `partition_count` equal hash partitions of a bucket's keys.
#[derive(Clone, Copy)]
struct HashPartition {
    index: usize,
    /// A power of two.
    partition_count: usize,
}

impl HashPartition {
    const ALL: Self = Self { index: 0, partition_count: 1 };

    fn split_in_two(self) -> [Self; 2] {
        [self.index, self.index + self.partition_count]
            .map(|index| Self { index, partition_count: 2 * self.partition_count })
    }

    fn contains(self, hash: u64) -> bool {
        (extract_middle_bits(hash) / BUCKET_COUNT) & (self.partition_count - 1) == self.index
    }
}

/// A hash table that stores each key's first entry, and accumulates the key's total in that entry's count.
#[derive(Default)]
struct CountTable {
    entries: Buffer,
    /// The offset of each entry.
    index: HashTable<u32>,
}

fn read_count(value: &[u8]) -> u64 {
    bytemuck::pod_read_unaligned(&value[..COUNT_BYTES])
}

impl CountTable {
    fn clear(&mut self) {
        self.entries.clear();
        self.index.clear();
    }

    fn memory_bytes(&self) -> usize {
        self.entries.len() + self.index.len() * 3 * size_of::<u32>()
    }

    fn add(&mut self, block: &[u8], hash_partition: HashPartition) {
        let Self { entries, index } = self;
        for (start, offsets) in Framing::Lengths.iter_offsets(block) {
            let group_id = &block[offsets.key()];
            let key_hash = hash_group_id(group_id);
            if !hash_partition.contains(key_hash) {
                continue;
            }
            let read_key = |offset: &u32| &entries[Framing::Lengths.read_offsets(entries, *offset as usize).key()];
            match index.entry(key_hash, |offset| read_key(offset) == group_id, |offset| hash_group_id(read_key(offset)))
            {
                Entry::Occupied(occupied) => {
                    let value = Framing::Lengths.read_offsets(entries, *occupied.get() as usize).value();
                    let total = read_count(&entries[value.clone()]).wrapping_add(read_count(&block[offsets.value()]));
                    entries[value][..COUNT_BYTES].copy_from_slice(&total.to_ne_bytes());
                }
                Entry::Vacant(vacant) => {
                    vacant.insert(entries.len() as u32);
                    entries.append(&block[start..offsets.end]);
                }
            }
        }
    }

    fn merge_into(&self, hot_keys: &mut TopKeys, setup: &Setup) {
        for (group_id, value) in Framing::Lengths.records(&self.entries) {
            hot_keys.offer(group_id, read_count(value), || match &value[COUNT_BYTES..] {
                [] => setup.format_group_name(group_id),
                name => String::from_utf8_lossy(name).into(),
            });
        }
    }
}
