//! Deduplicates a group's values by linear search, hash set or external sort, depending on their number.

use std::hash::BuildHasher;

use anyhow::Result;
use foldhash::fast::RandomState;
use hashbrown::{HashTable, hash_table::Entry};

use super::RecordStorage;
use crate::util::platform::cpu::bytes_equal;

/// Up to this many values are stored inline and searched linearly, with no allocation.
const INLINE_CAPACITY: usize = 8;
/// Longer values are not stored inline, because inline values are copied to the hash set before its size is checked.
const MAX_INLINE_VALUE_LEN: usize = 4 << 10;

pub(super) struct Deduplicator<'a> {
    storage: &'a dyn RecordStorage,
    inline_values: [&'a [u8]; INLINE_CAPACITY],
    inline_count: usize,
    overflow: Option<Box<OverflowSet>>,
}

enum OverflowSet {
    Hashed(ValueSet),
    /// The set would exceed the memory limit, so the values were sorted externally. `bits` marks each first occurrence.
    Sorted {
        bits: Vec<u64>,
        next_index: usize,
    },
}

/// A hash set that copies its values, because comparing them in the spill file would make its pages resident again.
#[derive(Default)]
struct ValueSet {
    bytes: Vec<u8>,
    /// The start and end of each value in `bytes`.
    table: HashTable<(usize, usize)>,
    hasher: RandomState,
}

impl<'a> Deduplicator<'a> {
    #[inline(always)]
    pub fn new(storage: &'a dyn RecordStorage) -> Self {
        Self { storage, inline_values: [&[]; INLINE_CAPACITY], inline_count: 0, overflow: None }
    }

    /// Must be called for each value in order. `remaining_values` is consumed only if the hash set exceeds the memory
    /// limit.
    #[inline(always)]
    pub fn is_new(&mut self, value: &'a [u8], mut remaining_values: impl Iterator<Item = &'a [u8]>) -> bool {
        if self.inline_count == INLINE_CAPACITY || value.len() > MAX_INLINE_VALUE_LEN {
            return self.is_new_in_overflow(value, &mut remaining_values);
        }
        let is_new = !self.inline_values[..self.inline_count].iter().any(|seen_value| bytes_equal(seen_value, value));
        self.inline_values[self.inline_count] = value;
        self.inline_count += usize::from(is_new);
        is_new
    }

    #[inline(never)]
    fn is_new_in_overflow(&mut self, value: &'a [u8], remaining_values: &mut dyn Iterator<Item = &'a [u8]>) -> bool {
        let overflow = self.overflow.get_or_insert_with(|| {
            Box::new(OverflowSet::Hashed(ValueSet::from_values(&self.inline_values[..self.inline_count])))
        });
        self.inline_count = INLINE_CAPACITY;
        if let OverflowSet::Hashed(set) = &**overflow
            && set.estimate_peak_memory(value) > self.storage.spare_memory()
        {
            let all_values =
                set.values().chain([value]).chain(remaining_values.map(|remaining_value| -> &[u8] { remaining_value }));
            let bits = find_first_occurrences(self.storage, all_values).unwrap_or_else(|error| {
                self.storage.fail(error);
                Vec::new()
            });
            let next_index = set.table.len();
            **overflow = OverflowSet::Sorted { bits, next_index };
        }
        match &mut **overflow {
            OverflowSet::Hashed(set) => set.insert(value),
            OverflowSet::Sorted { bits, next_index } => {
                let is_new = bits.get(*next_index / 64).is_some_and(|word| word >> (*next_index % 64) & 1 == 1);
                *next_index += 1;
                is_new
            }
        }
    }
}

/// Returns one bit for each value, set if no equal value comes before it.
fn find_first_occurrences<'v>(storage: &dyn RecordStorage, values: impl Iterator<Item = &'v [u8]>) -> Result<Vec<u64>> {
    let (mut sorter, mut value_count) = (storage.create_sorter(), 0_usize);
    for value in values {
        sorter.add(value, &value_count.to_ne_bytes())?;
        value_count += 1;
    }
    let mut bits = vec![0; value_count.div_ceil(64)];
    sorter.drain(&mut |records| {
        let mut records = records.peekable();
        while let Some((value, index)) = records.next() {
            // Later records come first, so the last of equal values is the first occurrence.
            if records.peek().is_none_or(|(next_value, _)| *next_value != value) {
                let index: usize = bytemuck::pod_read_unaligned(index);
                bits[index / 64] |= 1 << (index % 64);
            }
        }
        Ok(())
    })?;
    Ok(bits)
}

impl ValueSet {
    fn from_values(values: &[&[u8]]) -> Self {
        let mut set = Self { bytes: Vec::with_capacity(1024), table: HashTable::with_capacity(56), ..Self::default() };
        for value in values {
            set.insert(value);
        }
        set
    }

    fn insert(&mut self, value: &[u8]) -> bool {
        let Self { bytes, table, hasher } = self;
        let is_equal = |&(start, end): &(usize, usize)| bytes[start..end] == *value;
        let rehash = |&(start, end): &(usize, usize)| hasher.hash_one(&bytes[start..end]);
        let Entry::Vacant(entry) = table.entry(hasher.hash_one(value), is_equal, rehash) else { return false };
        entry.insert((bytes.len(), bytes.len() + value.len()));
        bytes.extend_from_slice(value);
        true
    }

    /// The memory usage if inserting `value` triggers a resize: the old table plus one of twice the size.
    fn estimate_peak_memory(&self, value: &[u8]) -> usize {
        3 * self.table.allocation_size() + 2 * (self.bytes.len() + value.len())
    }

    fn values(&self) -> impl Iterator<Item = &[u8]> {
        self.table.iter().map(|&(start, end)| &self.bytes[start..end])
    }
}
