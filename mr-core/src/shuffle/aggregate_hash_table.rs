//! The hash table in which a combiner aggregates fixed-width values as the mapper writes them. It takes the records
//! that are too large for the [inline table](super::inline_hash_table), and all records of a traced run.
//!
//! It indexes the records of the map output buffer, which therefore holds each key once. A lookup has two likely cache
//! misses: the bucket, then the record. So a batch is processed in three loops (hash, probe the buckets, compare the
//! keys), each of which prefetches for the next.
//!
//! [`AggregationPolicy`] disables the table while too few keys repeat.

use std::{
    hash::{BuildHasher, Hasher},
    hint::select_unpredictable,
};

use bytemuck::{cast, cast_slice_mut};
use foldhash::fast::{FoldHasher, RandomState};
use wide::{i32x4, u8x32};

use crate::{
    record::Framing,
    util::{
        buffer::{Buffer, PaddedSlice},
        platform::cpu::{get_prefix_mask, multiversioned, prefetch},
    },
};

/// Slots that are probed with one SIMD comparison and filled in order. An empty slot is 0. Any other holds a tag (the
/// high bits of a key's hash) followed by the offset of that key's record.
type Bucket = [u32; 4];

const OFFSET_BITS: u32 = 26;
const OFFSET_MASK: u32 = (1 << OFFSET_BITS) - 1;
/// The sentinel offset for a key that was not in the table.
const NOT_FOUND: u32 = u32::MAX;
/// The number of keys that are hashed together when the table grows.
const REHASH_BATCH_LEN: usize = 256;

/// A run is evidence against hash aggregation only if it has more than this many distinct keys.
const CUTOFF_MIN_KEY_COUNT: usize = 1000;
/// Hash aggregation is disabled if a run's distinct keys exceed this percentage of its input records.
const CUTOFF_DISTINCT_PERCENT: u64 = 90;
/// The number of runs for which it then stays disabled. The combiner runs after the sort instead.
const DISABLED_RUN_COUNT: u32 = 16;
/// A run may grow to the table's maximum size while its distinct keys are at most this percentage of its input records.
const LONG_RUN_DISTINCT_PERCENT: u64 = 75;

/// Decides for each of a worker's runs whether it uses hash aggregation.
#[derive(Default)]
pub(super) struct AggregationPolicy {
    remaining_disabled_run_count: u32,
}

impl AggregationPolicy {
    pub fn is_enabled(&self) -> bool {
        self.remaining_disabled_run_count == 0
    }

    /// Whether keys repeat often enough that a longer run would aggregate more records.
    pub fn has_frequent_duplicates(input_record_count: u64, key_count: usize) -> bool {
        key_count as u64 * 100 <= input_record_count * LONG_RUN_DISTINCT_PERCENT
    }

    /// Updates the decision after a run. `is_aggregated` is whether that run used the table.
    pub fn record_run(&mut self, input_record_count: u64, key_count: usize, is_aggregated: bool) {
        let exceeds_cutoff =
            key_count > CUTOFF_MIN_KEY_COUNT && key_count as u64 * 100 > input_record_count * CUTOFF_DISTINCT_PERCENT;
        self.remaining_disabled_run_count = if is_aggregated && exceeds_cutoff {
            DISABLED_RUN_COUNT
        } else {
            self.remaining_disabled_run_count.saturating_sub(1)
        };
    }
}

#[derive(Default)]
pub(crate) struct AggregateHashTable {
    /// The bucket count is a power of two.
    buckets: Buffer,
    len: usize,
    hasher: RandomState,
    /// One probe for each record of the last batch.
    probes: Vec<Probe>,
    /// Whether the last batch matched none of the table's oldest keys, as when the input files have disjoint keys. A
    /// longer run would then not improve aggregation, and would only pollute the cache.
    pub(super) has_stale_keys: bool,
    /// The offset in the batch of the record that was aggregated last.
    pub current_record_offset: usize,
}

/// A record whose key is already in the table.
pub(crate) struct DuplicateRecord<'a> {
    pub key: &'a [u8],
    /// The offset of `key` in the batch.
    pub key_offset: usize,
    pub value: &'a [u8],
    /// The key's partial aggregate, which the callback overwrites.
    pub accumulator: &'a mut [u8],
}

/// A record that is being looked up.
#[derive(Clone, Copy, Default)]
struct Probe {
    /// The tag, which is never 0, followed by the bits that select the bucket.
    hash: u32,
    /// The record's offset in the batch.
    offset: u32,
    /// The length of the record's header and key, which are hashed and compared together.
    len: u32,
    /// The offset of the candidate record in the table. After the lookup, that of the matching record, or
    /// [`NOT_FOUND`].
    match_offset: u32,
}

impl Probe {
    #[inline(always)]
    fn tag(&self) -> u32 {
        self.hash & !OFFSET_MASK
    }
}

impl AggregateHashTable {
    /// The maximum size of the records that a table can index.
    pub(super) const MAX_BYTES: usize = OFFSET_MASK as usize;

    pub(super) fn len(&self) -> usize {
        self.len
    }

    /// For each record of the last batch with a duplicate key, the offset of the record into which it was aggregated.
    pub fn iter_aggregated_offsets(&self) -> impl Iterator<Item = usize> {
        self.probes.iter().filter(|probe| probe.match_offset != NOT_FOUND).map(|probe| probe.match_offset as usize)
    }

    pub(super) fn clear(&mut self) {
        self.reset(self.len.next_power_of_two().min(self.bucket_count()));
        (self.len, self.has_stale_keys) = (0, false);
    }

    fn bucket_count(&self) -> usize {
        self.buckets.len() / size_of::<Bucket>()
    }

    fn reset(&mut self, bucket_count: usize) {
        self.buckets.reuse_as::<Bucket>(bucket_count).fill([0; _]);
    }

    /// Adds a batch of `record_count` records with values of `value_width` bytes. Appends those with a new key to
    /// `records`, and passes the others to `aggregate`.
    #[inline(always)]
    pub fn add_batch(
        &mut self,
        (batch, record_count, value_width): (&Buffer, usize, usize),
        records: &mut Buffer,
        mut aggregate: impl FnMut(DuplicateRecord),
    ) {
        let batch = batch.padded();
        self.prepare_probes(batch, record_count, value_width, records);
        let buckets = cast_slice_mut(&mut self.buckets);
        for probe in &mut self.probes {
            if probe.match_offset == NOT_FOUND || !matches_key(batch, probe, records.padded(), probe.match_offset) {
                probe.match_offset = find_or_insert(buckets, batch, probe, value_width, records);
                if probe.match_offset == NOT_FOUND {
                    self.len += 1;
                    continue;
                }
            }
            let Probe { offset, len, match_offset, .. } = *probe;
            self.current_record_offset = offset as usize;
            let offsets = Framing::compute_short_value_offsets(offset as usize, len as usize, value_width);
            let accumulator_start = match_offset as usize + len as usize;
            aggregate(DuplicateRecord {
                // If the combiner ignores the key, this form lets the compiler remove the bounds check.
                key: batch.get(offsets.key()).unwrap_or_default(),
                key_offset: offsets.key_start,
                value: &batch[offsets.value()],
                accumulator: &mut records[accumulator_start..accumulator_start + value_width],
            });
        }
        let matches_old_record = |probe: &Probe| probe.match_offset as usize <= records.len() / 8;
        self.has_stale_keys = record_count >= 64 && !self.probes.iter().any(matches_old_record);
    }

    /// Reserves capacity for `batch`, and initializes its probes.
    fn prepare_probes(&mut self, batch: PaddedSlice, record_count: usize, value_width: usize, records: &Buffer) {
        assert!(records.len() + batch.len() <= Self::MAX_BYTES);
        // A load factor above two keys per bucket would overflow too many buckets.
        let min_bucket_count = (self.len + record_count).div_ceil(2);
        if min_bucket_count > self.bucket_count() {
            self.grow(records, value_width, min_bucket_count.next_power_of_two());
        }
        self.probes.resize(record_count, Probe::default());
        let (buckets, probes) = (&*cast_slice_mut(&mut self.buckets), &mut self.probes[..]);
        multiversioned!(hash_batch, hash_keys(self.hasher.build_hasher(), (batch, 0, value_width), buckets, probes));
        multiversioned!(search_buckets, find_candidates(buckets, records, probes));
    }

    #[cold]
    fn grow(&mut self, records: &Buffer, value_width: usize, min_bucket_count: usize) {
        // Rehashing is expensive, so a small table grows by an extra factor of two.
        let bucket_count = if min_bucket_count <= 1 << 18 { 2 * min_bucket_count } else { min_bucket_count };
        // The buckets are rebuilt from the records, so the old allocation is freed first.
        self.buckets = Buffer::default();
        self.buckets = Buffer::with_capacity(bucket_count * size_of::<Bucket>());
        self.reset(bucket_count);
        let buckets: &mut [Bucket] = cast_slice_mut(&mut self.buckets);
        let (mut probes, mut offset) = ([Probe::default(); REHASH_BATCH_LEN], 0);
        for rehashed_count in (0..self.len).step_by(REHASH_BATCH_LEN) {
            let probes = &mut probes[..REHASH_BATCH_LEN.min(self.len - rehashed_count)];
            offset = hash_keys(self.hasher.build_hasher(), (records.padded(), offset, value_width), buckets, probes);
            for probe in probes {
                let mut index = probe.hash as usize;
                while !try_insert(&mut buckets[index & (bucket_count - 1)], probe.tag() | probe.offset) {
                    index += 1;
                }
            }
        }
    }
}

/// Fills `probes` from the records that start at `offset`, and returns the offset after the last one.
#[inline(always)]
fn hash_keys(
    hasher: FoldHasher,
    (records, mut offset, value_width): (PaddedSlice, usize, usize),
    buckets: &[Bucket],
    probes: &mut [Probe],
) -> usize {
    for probe in probes {
        let (prefix, mut hasher) = (records.window::<16>(offset), hasher.clone());
        let mut len = Framing::compute_min_value_start(prefix[0]);
        if len <= 16 {
            hasher.write_u128(u128::from_ne_bytes(*prefix) & cast::<_, u128>(get_prefix_mask(len)));
        } else {
            if len > 32 {
                len = Framing::Lengths.read_offsets(&records, offset).value_start - offset;
                hasher.write(&records[offset + 16..offset + len - 16]);
            }
            hasher.write_u128(u128::from_ne_bytes(*prefix));
            hasher.write_u128(u128::from_ne_bytes(*records.window(offset + len - 16)));
        }
        let hash = hasher.finish() as u32 | 1 << 31;
        prefetch(buckets.as_ptr().wrapping_add(hash as usize & (buckets.len() - 1)));
        (probe.hash, probe.offset, probe.len) = (hash, offset as u32, len as u32);
        offset += len + value_width;
    }
    offset
}

/// Sets each probe's `match_offset` to the first record in its bucket with the same tag, or to [`NOT_FOUND`].
#[inline(always)]
fn find_candidates(buckets: &[Bucket], records: &[u8], probes: &mut [Probe]) {
    let bucket_mask = buckets.len().checked_sub(1).expect("the bucket count is not 0");
    for probe in probes {
        let bucket = &buckets[probe.hash as usize & bucket_mask];
        let match_mask = match_tag(bucket, probe.tag());
        let offset = bucket[match_mask.trailing_zeros() as usize % bucket.len()] & OFFSET_MASK;
        probe.match_offset = select_unpredictable(match_mask != 0, offset, NOT_FOUND);
        let record = records.as_ptr().wrapping_add(select_unpredictable(match_mask != 0, offset, 0) as usize);
        prefetch(record);
        prefetch(record.wrapping_add(39));
    }
}

/// Returns the offset of the record with the probe's key. If there is none, appends the probe's record and returns
/// [`NOT_FOUND`].
#[cold]
#[inline(never)]
fn find_or_insert(
    buckets: &mut [Bucket],
    batch: PaddedSlice,
    probe: &Probe,
    value_width: usize,
    records: &mut Buffer,
) -> u32 {
    let mut index = probe.hash as usize;
    loop {
        let bucket = &mut buckets[index & (buckets.len() - 1)];
        let mut match_mask = match_tag(bucket, probe.tag());
        while match_mask != 0 {
            let match_offset = bucket[match_mask.trailing_zeros() as usize] & OFFSET_MASK;
            if matches_key(batch, probe, records.padded(), match_offset) {
                return match_offset;
            }
            match_mask &= match_mask - 1;
        }
        if try_insert(bucket, probe.tag() | records.len() as u32) {
            let start = probe.offset as usize;
            records.append_from(batch, start..start + probe.len as usize + value_width);
            return NOT_FOUND;
        }
        index += 1;
    }
}

/// Returns `false` if `bucket` is full.
#[inline(always)]
fn try_insert(bucket: &mut Bucket, slot: u32) -> bool {
    let empty_slot_index = match_tag(bucket, 0).trailing_zeros() as usize;
    bucket.get_mut(empty_slot_index).map(|empty_slot| *empty_slot = slot).is_some()
}

/// Returns a bit mask of the slots whose tag equals `tag`.
#[inline(always)]
fn match_tag(bucket: &Bucket, tag: u32) -> u32 {
    let tags = cast::<_, i32x4>(*bucket) & i32x4::splat(!OFFSET_MASK as i32);
    tags.simd_eq(i32x4::splat(tag as i32)).to_bitmask()
}

/// Whether the record at `match_offset` has the probe's key. Both start with the key's length.
#[inline(always)]
fn matches_key(batch: PaddedSlice, probe: &Probe, records: PaddedSlice, match_offset: u32) -> bool {
    let (offset, len, match_offset) = (probe.offset as usize, probe.len as usize, match_offset as usize);
    if len > 32 {
        return records.get(match_offset..match_offset + len) == Some(&batch[offset..offset + len]);
    }
    let equality_mask =
        u8x32::from(*batch.window::<32>(offset)).simd_eq(u8x32::from(*records.window::<32>(match_offset)));
    equality_mask.to_bitmask().trailing_ones() as usize >= len
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn aggregation_is_disabled_temporarily_after_a_large_run_of_distinct_keys() {
        let mut policy = AggregationPolicy::default();
        for (input_record_count, key_count) in [(1000, 1000), (10_000, 9000)] {
            policy.record_run(input_record_count, key_count, true);
            assert!(policy.is_enabled(), "{key_count} keys in {input_record_count} records");
        }
        policy.record_run(10_000, 9001, true);
        for _ in 0..DISABLED_RUN_COUNT {
            assert!(!policy.is_enabled());
            policy.record_run(10_000, 10_000, false);
        }
        assert!(policy.is_enabled());
    }
}
