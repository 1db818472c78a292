//! Iterates over sorted records by group. A group is the input of one `reduce` call.

use anyhow::{Error, Result};

use super::{Reducer, Values};
use crate::{
    record::{Framing, Layout, RecordOffsets, Type, Writable},
    util::platform::cpu::bytes_equal,
};

/// The backing store of sorted records. They may exceed the memory limit, and be mapped from a spill file.
pub(crate) trait RecordStorage {
    /// [`Self::release_pages`] must be called each time this many bytes have been read.
    fn release_interval(&self) -> usize {
        usize::MAX
    }

    /// Removes the pages that have been read from the resident set.
    fn release_pages(&self) {}

    /// The memory that [`Values::distinct`] may use for a hash set.
    fn spare_memory(&self) -> usize {
        usize::MAX
    }

    fn create_sorter(&self) -> Box<dyn RecordSorter + '_> {
        Box::new(Vec::new())
    }

    /// Fails the job with an `error` that the caller cannot return.
    fn fail(&self, error: Error) {
        panic!("{error:#}");
    }
}

/// Encoded keys and values.
pub(crate) type RecordIter<'i, 'r> = &'i mut dyn Iterator<Item = (&'r [u8], &'r [u8])>;

/// Sorts encoded records by key for a reducer. Among equal keys, later records come first.
pub(crate) trait RecordSorter {
    fn add(&mut self, key: &[u8], value: &[u8]) -> Result<()>;

    /// Calls `visit` with consecutive batches of the sorted records, and leaves the sorter empty.
    /// Records with equal keys are in the same batch.
    fn drain(&mut self, visit: &mut dyn FnMut(RecordIter) -> Result<()>) -> Result<()>;
}

impl RecordSorter for Vec<(Vec<u8>, Vec<u8>)> {
    fn add(&mut self, key: &[u8], value: &[u8]) -> Result<()> {
        self.push((key.into(), value.into()));
        Ok(())
    }

    fn drain(&mut self, visit: &mut dyn FnMut(RecordIter) -> Result<()>) -> Result<()> {
        let mut records = std::mem::take(self);
        records.reverse();
        records.sort_by(|left, right| left.0.cmp(&right.0));
        visit(&mut records.iter().map(|(key, value)| (&key[..], &value[..])))
    }
}

/// The storage for records that fit in memory.
pub(crate) struct InMemoryStorage;

impl RecordStorage for InMemoryStorage {}

/// The read position in the records.
#[derive(Clone, Copy)]
pub(super) struct Cursor {
    offset: usize,
    /// The index of the record at `offset`, counted across all partitions.
    ordinal: u64,
    /// Whether that record belongs to the current group.
    is_in_group: bool,
    /// The end of the records, or else the offset at which pages are next released.
    checkpoint: usize,
}

#[derive(Clone)]
pub(crate) struct Groups<'a> {
    records: &'a [u8],
    layout: &'a Layout,
    storage: &'a dyn RecordStorage,
    cursor: Cursor,
    /// Iteration stops at the first group that starts at or after this ordinal.
    end_ordinal: u64,
    /// Iteration also stops at the first key with a different partition prefix.
    partition_prefix: &'a [u8],
}

impl<'a> Groups<'a> {
    /// `ordinal` is the number of records that come before these.
    pub fn new(records: &'a [u8], layout: &'a Layout, ordinal: u64, storage: &'a dyn RecordStorage) -> Self {
        let checkpoint = records.len().min(storage.release_interval());
        let cursor = Cursor { offset: 0, ordinal, is_in_group: false, checkpoint };
        let mut groups = Self { records, layout, storage, cursor, end_ordinal: u64::MAX, partition_prefix: &[] };
        groups.limit_to_partition(u64::MAX);
        groups
    }

    /// The next record's sorted key.
    pub fn next_key(&self) -> Option<&'a [u8]> {
        let offset = self.cursor.offset;
        (offset < self.records.len())
            .then(|| &self.records[self.layout.run_framing().read_offsets(self.records, offset).key()])
    }

    pub fn offset(&self) -> usize {
        self.cursor.offset
    }

    pub fn ordinal(&self) -> u64 {
        self.cursor.ordinal
    }

    pub fn get_records_since(&self, offset: usize) -> &'a [u8] {
        &self.records[offset..self.cursor.offset]
    }

    /// Quotes the user's key of the remaining group whose map output key is `key`, for an error message.
    #[cold]
    pub fn quote_key(&self, key_type: Type, key: &[u8]) -> String {
        let layout = self.layout;
        let mut records = layout.run_framing().records(&self.records[self.cursor.offset..]);
        // Only a sort key needs its value, and the search may read a long spill file.
        let record = layout.project.and_then(|_| records.find(|(sorted_key, _)| layout.split_key(sorted_key).1 == key));
        record.map_or_else(|| key_type.quote(key), |(_, value)| layout.quote_key(key_type, key, value))
    }

    /// Limits the groups to those in the next record's partition that start before `end_ordinal`.
    pub fn limit_to_partition(&mut self, end_ordinal: u64) {
        self.partition_prefix = self.next_key().map_or(&[], |key| &key[..self.layout.prefix_len()]);
        self.end_ordinal = end_ordinal;
    }

    /// Calls `callback` with iteration limited to the next group, if there is one within the current limits.
    pub fn with_one_group<T>(&mut self, callback: impl FnOnce(&mut Self) -> T) -> T {
        let end_ordinal = self.end_ordinal;
        self.end_ordinal = end_ordinal.min(self.cursor.ordinal + 1);
        let result = callback(self);
        self.end_ordinal = end_ordinal;
        result
    }

    /// The next group's first key, and its values. [`Self::finish_group`] must follow.
    #[inline(always)]
    pub fn next_group<R: Reducer>(&mut self) -> Option<(&'a [u8], Values<'_, R>)> {
        if self.cursor.offset >= self.records.len() || self.cursor.ordinal >= self.end_ordinal {
            return None;
        }
        let offsets = get_framing::<R>(self.partition_prefix).read_offsets(self.records, self.cursor.offset);
        let (prefix, key) = self.records[offsets.key()].split_at(self.partition_prefix.len());
        if !Layout::is_same_prefix(prefix, self.partition_prefix) {
            return None;
        }
        self.cursor.is_in_group = true;
        Some((key, self.values(key)))
    }

    /// Skips the values of `key` that the reducer has not consumed.
    #[inline(always)]
    pub fn finish_group<R: Reducer>(&mut self, key: &'a [u8]) {
        if self.cursor.is_in_group {
            let Values { group, cursor, .. } = self.values::<R>(key);
            while group.next::<R>(cursor).is_some() {}
        }
    }

    #[inline(always)]
    fn values<R: Reducer>(&mut self, key: &'a [u8]) -> Values<'_, R> {
        // For a key with one field, the compiler eliminates the secondary sort code.
        let schema = const { &R::Key::SCHEMA };
        let grouping = self.layout.grouping.as_ref().filter(|_| const { R::Key::SCHEMA.field_count() > 1 });
        let group = Group {
            records: self.records,
            storage: self.storage,
            partition_prefix: self.partition_prefix,
            key_prefix: grouping.map_or(key, |grouping| &key[..schema.measure_leading_fields(key, grouping.fields)]),
            is_whole_key: grouping.is_none(),
        };
        Values::new(group, &mut self.cursor)
    }
}

#[inline(always)]
fn get_framing<R: Reducer>(partition_prefix: &[u8]) -> Framing {
    const { Framing::of::<R::Key, R::Value>() }.with_prefix(partition_prefix.len())
}

#[derive(Clone, Copy)]
pub(super) struct Group<'a> {
    records: &'a [u8],
    pub storage: &'a dyn RecordStorage,
    partition_prefix: &'a [u8],
    /// The prefix common to all keys of the group.
    key_prefix: &'a [u8],
    is_whole_key: bool,
}

impl<'a> Group<'a> {
    /// A copy of `cursor` with a full release interval ahead, so that rereading a few records releases no pages.
    #[inline(always)]
    pub fn fork_cursor(&self, cursor: &Cursor) -> Cursor {
        if cursor.checkpoint == self.records.len() {
            return *cursor;
        }
        let checkpoint = self.records.len().min(cursor.offset.saturating_add(self.storage.release_interval()));
        Cursor { checkpoint, ..*cursor }
    }

    /// The group's next key and value.
    #[inline(always)]
    pub fn next<R: Reducer>(&self, cursor: &mut Cursor) -> Option<(&'a [u8], &'a [u8])> {
        if !cursor.is_in_group {
            return None;
        }
        let framing = get_framing::<R>(self.partition_prefix);
        let offsets = framing.read_offsets(self.records, cursor.offset);
        cursor.offset = offsets.end;
        cursor.ordinal += 1;
        let has_more = offsets.end < cursor.checkpoint || {
            cursor.checkpoint = advance_checkpoint(self.records.len(), self.storage, offsets.end);
            offsets.end < self.records.len()
        };
        cursor.is_in_group = has_more && self.contains::<R>(framing.read_offsets(self.records, offsets.end));
        Some((
            &self.records[offsets.key_start + self.partition_prefix.len()..offsets.value_start],
            &self.records[offsets.value()],
        ))
    }

    #[inline(always)]
    fn contains<R: Reducer>(&self, offsets: RecordOffsets) -> bool {
        let (prefix, key) = self.records[offsets.key()].split_at(self.partition_prefix.len());
        let is_same_key = match const { R::Key::SCHEMA.width() } {
            Some(width) if self.is_whole_key => key[..width] == self.key_prefix[..width],
            _ if self.is_whole_key => bytes_equal(key, self.key_prefix),
            _ => bytes_equal(&key[..self.key_prefix.len().min(key.len())], self.key_prefix),
        };
        is_same_key && Layout::is_same_prefix(prefix, self.partition_prefix)
    }
}

#[cold]
fn advance_checkpoint(end: usize, storage: &dyn RecordStorage, offset: usize) -> usize {
    storage.release_pages();
    end.min(offset.saturating_add(storage.release_interval()))
}
