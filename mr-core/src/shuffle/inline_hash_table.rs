//! The hash table in which a combiner aggregates the records of short keys.
//!
//! A slot holds a whole [`InlineRecord`], so a lookup has one likely cache miss, which is prefetched. Collisions are
//! resolved by linear probing. A key that is found elsewhere moves to its home slot, so frequent keys need one probe.
//!
//! The slots are in a buffer of the caller's, which the sort uses as scratch space once the table is drained.

use std::{hash::BuildHasher, mem};

use bytemuck::{Zeroable, cast, cast_slice, cast_slice_mut};
use foldhash::fast::RandomState;

use crate::{
    record::InlineRecord,
    util::{
        buffer::Buffer,
        platform::cpu::{multiversioned, prefetch},
    },
};

const SLOT_BYTES: usize = size_of::<InlineRecord>();
const MIN_SLOT_COUNT: usize = 1 << 10;
/// Rehashing scans every slot, so the table grows in few, large steps.
const GROWTH_FACTOR: usize = 4;
/// The table grows above this load factor, unless it has its maximum size.
const GROWTH_LOAD_PERCENT: usize = 65;
const MAX_LOAD_PERCENT: usize = 75;
/// From this size on, the slots are allocated for their maximum size, so that growing copies nothing.
const FULL_RESERVATION_BYTES: usize = 2 << 20;
/// How many records ahead a slot is prefetched.
const PREFETCH_DISTANCE: usize = 32;

#[derive(Default)]
pub(crate) struct InlineHashTable {
    len: usize,
    /// The length before the last drain, from which the next run's initial size is estimated.
    previous_len: usize,
    value_width: usize,
    hasher: RandomState,
    /// The index in the batch of the record that was aggregated last.
    pub current_record_index: usize,
}

impl InlineHashTable {
    pub(super) fn len(&self) -> usize {
        self.len
    }

    /// Whether `record_count` more keys fit in `max_bytes` of slots.
    pub(super) fn has_capacity(&self, record_count: usize, max_bytes: usize) -> bool {
        (self.len + record_count) * 100 <= (max_bytes / SLOT_BYTES).saturating_mul(MAX_LOAD_PERCENT)
    }

    /// Resizes `slots` for `record_count` more keys. [`Self::has_capacity`] must be true for the same arguments.
    pub(super) fn reserve(&mut self, slots: &mut Buffer, record_count: usize, max_bytes: usize) {
        if self.len == 0 {
            slots.clear();
        }
        let (slot_count, max_slot_count) = (slots.len() / SLOT_BYTES, max_bytes / SLOT_BYTES);
        let min_slot_count = (self.len + record_count).max(self.previous_len) * 100 / GROWTH_LOAD_PERCENT;
        if slot_count < min_slot_count.min(max_slot_count) {
            let new_slot_count = (slot_count * GROWTH_FACTOR).max(min_slot_count).max(MIN_SLOT_COUNT);
            if new_slot_count * SLOT_BYTES >= FULL_RESERVATION_BYTES {
                slots.reserve(max_bytes - slots.len());
            }
            slots.append_unfilled_bytes((new_slot_count.min(max_slot_count) - slot_count) * SLOT_BYTES).fill(0);
            multiversioned!(rehash_inline_records, self.rehash(cast_slice_mut(slots), slot_count));
        }
    }

    /// Redistributes the records of the first `old_slot_count` slots over all `slots`, in place.
    ///
    /// A home slot's index is proportional to the hash, so nearly every record moves to a higher index. They are moved
    /// in descending order, and so probe only slots that are already final. The few others are inserted last.
    #[inline(always)]
    fn rehash(&self, slots: &mut [InlineRecord], old_slot_count: usize) {
        let mut deferred_records = Vec::new();
        for old_index in (0..old_slot_count).rev() {
            let record = mem::replace(&mut slots[old_index], InlineRecord::zeroed());
            if record.is_empty() {
                continue;
            }
            let home_index = self.compute_home_index(&record, slots.len());
            match slots[home_index..].iter_mut().find(|slot| slot.is_empty()) {
                Some(slot) if home_index >= old_index => *slot = record,
                _ => deferred_records.push(record),
            }
        }
        for record in deferred_records {
            let index = find_slot(slots, self.compute_home_index(&record, slots.len()), &record);
            slots[index] = record;
        }
    }

    #[inline(always)]
    fn compute_home_index(&self, record: &InlineRecord, slot_count: usize) -> usize {
        let hash = self.hasher.hash_one(cast::<_, u128>(record.padded_key));
        ((u128::from(hash) * slot_count as u128) >> u64::BITS) as usize
    }

    /// Adds `batch`, for which [`Self::reserve`] must have been called. For each record whose key is already in the
    /// table, calls `aggregate` with its key, its value and the key's partial aggregate, which that overwrites.
    #[inline(always)]
    pub fn add_batch(
        &mut self,
        (batch, value_width): (&[InlineRecord], usize),
        slots: &mut Buffer,
        mut aggregate: impl FnMut(&[u8], &[u8], &mut [u8]),
    ) {
        self.value_width = value_width;
        let slots: &mut [InlineRecord] = cast_slice_mut(slots);
        let mut home_indexes = [0; PREFETCH_DISTANCE];
        for (home_index, record) in home_indexes.iter_mut().zip(batch) {
            *home_index = self.prefetch_home_slot(record, slots);
        }
        for (record_index, record) in batch.iter().enumerate() {
            let home_index = home_indexes[record_index % PREFETCH_DISTANCE];
            if let Some(upcoming_record) = batch.get(record_index + PREFETCH_DISTANCE) {
                home_indexes[record_index % PREFETCH_DISTANCE] = self.prefetch_home_slot(upcoming_record, slots);
            }
            if slots[home_index].padded_key != record.padded_key {
                std::hint::cold_path();
                let index = find_slot(slots, home_index, record);
                if slots[index].is_empty() {
                    slots[index] = *record;
                    self.len += 1;
                    continue;
                }
                // No slot between the two is empty, so the displaced key is still reachable from its home slot.
                slots.swap(home_index, index);
            }
            self.current_record_index = record_index;
            aggregate(record.key(), &record.value[..value_width], &mut slots[home_index].value[..value_width]);
        }
    }

    /// Prefetches the home slot of `record` and the next one, and returns the home slot's index.
    #[inline(always)]
    fn prefetch_home_slot(&self, record: &InlineRecord, slots: &[InlineRecord]) -> usize {
        let home_index = self.compute_home_index(record, slots.len());
        prefetch(slots.as_ptr().wrapping_add(home_index));
        prefetch(slots.as_ptr().wrapping_add(home_index + 1));
        home_index
    }

    /// Appends the records to `records` in framed form, and leaves the table empty.
    pub(super) fn drain(&mut self, slots: &Buffer, records: &mut Buffer) {
        self.previous_len = mem::take(&mut self.len);
        if self.previous_len > 0 {
            records.reserve(
                self.previous_len * (InlineRecord::MAX_FRAMED_LEN - InlineRecord::MAX_VALUE_LEN + self.value_width),
            );
            for slot in cast_slice::<_, InlineRecord>(slots) {
                slot.append_framed(self.value_width, records);
            }
        }
    }
}

/// Returns the index of the slot that has the key of `record`, or else of the empty slot in which it belongs.
#[inline(always)]
fn find_slot(slots: &[InlineRecord], mut index: usize, record: &InlineRecord) -> usize {
    while slots[index].padded_key != record.padded_key && !slots[index].is_empty() {
        index = if index + 1 == slots.len() { 0 } else { index + 1 };
    }
    index
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;
    use crate::record::{Framing, InlineBatch};

    /// The sizes cover no growth, growth by less than the usual factor, and several growth steps.
    #[test]
    fn counts_match_a_b_tree_across_growth_and_drains() {
        let mut rng = fastrand::Rng::with_seed(4);
        for max_slot_count in [16, 1100, 20_000] {
            let (mut table, mut slots, max_bytes) =
                (InlineHashTable::default(), Buffer::default(), max_slot_count * SLOT_BYTES);
            for _ in 0..2 {
                let mut expected = BTreeMap::new();
                while table.has_capacity(10, max_bytes) {
                    let mut batch = InlineBatch::new(4);
                    for _ in 0..10 {
                        let key: Vec<u8> = (0..rng.usize(..=InlineRecord::MAX_KEY_LEN)).map(|_| rng.u8(..3)).collect();
                        batch.push(&key, |value| value[..4].copy_from_slice(&1_u32.to_le_bytes()));
                        *expected.entry(key).or_insert(0_u32) += 1;
                    }
                    table.reserve(&mut slots, 10, max_bytes);
                    table.add_batch((batch.records(), 4), &mut slots, |_, _, count| {
                        let sum = u32::from_le_bytes(count.try_into().unwrap()) + 1;
                        count.copy_from_slice(&sum.to_le_bytes());
                    });
                    assert!(slots.len() <= max_bytes);
                }
                let mut records = Buffer::default();
                table.drain(&slots, &mut records);
                let mut actual: Vec<_> = (Framing::Lengths.records(&records))
                    .map(|(key, count)| (key.to_vec(), u32::from_le_bytes(count.try_into().unwrap())))
                    .collect();
                actual.sort();
                assert!(actual == Vec::from_iter(expected), "max_slot_count: {max_slot_count}");
            }
        }
    }
}
