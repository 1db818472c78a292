//! The ten keys with the most records. In a secondary sort, a key here means the grouping fields.

use std::cmp::Reverse;

use super::{
    excerpt::{MAX_KEY_BYTES, fingerprint_key},
    setup::Setup,
};
use crate::{
    api::RecordStorage,
    record::{Framing, Layout},
    shuffle::{MergedRange, SummedInteger},
    util::platform::cpu::bytes_equal,
};

const MAX_KEYS: usize = 10;

pub(crate) struct HotKey {
    pub group_id: Vec<u8>,
    pub name: String,
    pub record_count: u64,
}

/// Sorted by descending record count. Ties are broken by ascending key.
#[derive(Default)]
pub(crate) struct TopKeys {
    pub keys: Vec<HotKey>,
    /// A key with fewer records than this cannot enter the list.
    min_record_count: u64,
}

impl TopKeys {
    /// Offers a key with its total record count. Each key must be offered only once.
    #[inline]
    pub fn offer(&mut self, group_id: &[u8], record_count: u64, name: impl FnOnce() -> String) {
        let rank = (Reverse(record_count), group_id);
        let has_higher_rank = |other: &HotKey| rank < (Reverse(other.record_count), &other.group_id[..]);
        if record_count < self.min_record_count
            || self.keys.get(MAX_KEYS - 1).is_some_and(|last| !has_higher_rank(last))
        {
            return;
        }
        let index = self.keys.partition_point(|other| !has_higher_rank(other));
        self.keys.insert(index, HotKey { group_id: group_id.into(), name: name(), record_count });
        self.keys.truncate(MAX_KEYS);
        self.min_record_count = self.keys.get(MAX_KEYS - 1).map_or(0, |last| last.record_count);
    }

    pub fn merge(&mut self, other: Self) {
        for key in other.keys {
            self.offer(&key.group_id, key.record_count, || key.name);
        }
    }

    /// Offers each group of a key range. With `summed_integer`, each value is the number of records that it represents.
    pub fn count_groups(&mut self, range: &MergedRange, summed_integer: Option<SummedInteger>, setup: &Setup) {
        if self.can_prune_range(range, &setup.layout) {
            return;
        }
        // Keys ascend within a partition, so once one would lose a tie, all later keys of the partition would too.
        let mut tie_losing_partition = None;
        for_each_group(range, &setup.layout, summed_integer, |partition, group, record_count| {
            if record_count + u64::from(tie_losing_partition != Some(partition)) > self.min_record_count {
                self.offer(&fingerprint_key(group), record_count, || setup.format_group_name(group));
                tie_losing_partition = self.loses_ties(group).then_some(partition);
            }
        });
    }

    /// Whether this group, and every one that sorts after it, needs more records than the tenth key has.
    fn loses_ties(&self, group: &[u8]) -> bool {
        // The hash at the end of a long key's fingerprint does not preserve key order.
        let prefix = |key| <[u8]>::get(key, ..MAX_KEY_BYTES).unwrap_or(key);
        self.keys.get(MAX_KEYS - 1).is_some_and(|last| prefix(group) > prefix(&last.group_id))
    }

    /// Prunes a range of numeric keys without values. This is several times as fast as finding its groups: in a sorted
    /// array, a number that occurs n times equals the element n - 1 positions later.
    fn can_prune_range(&self, range: &MergedRange, layout: &Layout) -> bool {
        fn has_duplicate<const WIDTH: usize>(keys: &[u8], distance: usize) -> bool {
            let keys = keys.as_chunks::<WIDTH>().0;
            // Without an early exit, the compiler can use SIMD instructions.
            keys.iter()
                .zip(keys.iter().skip(distance))
                .fold(false, |has_match, (key, later_key)| has_match | (key == later_key))
        }

        let (Framing::BareKeys(width), keys) = (layout.run_framing(), range.records()) else { return false };
        if layout.is_partitioned || layout.grouping.is_some() || keys.len() > range.release_interval() {
            return false;
        }
        let Some(first_key) = keys.get(..width) else { return true };
        let required_record_count = self.min_record_count + u64::from(self.loses_ties(first_key));
        match (width, required_record_count.checked_sub(1).and_then(|distance| usize::try_from(distance).ok())) {
            (4, Some(distance)) => !has_duplicate::<4>(keys, distance),
            (8, Some(distance)) => !has_duplicate::<8>(keys, distance),
            _ => false,
        }
    }
}

/// Calls `visit` with each group's partition, grouping key, and record count or, with `summed_integer`, sum of values.
#[inline]
pub(crate) fn for_each_group(
    range: &MergedRange,
    layout: &Layout,
    summed_integer: Option<SummedInteger>,
    mut visit: impl FnMut(usize, &[u8], u64),
) {
    let get_weight = |value| summed_integer.map_or(1, |summed_integer| summed_integer.read(value));
    let mut records = range.iter();
    let Some((first_key, first_value)) = records.next() else { return };
    let (mut group, mut total) = (layout.get_sorted_group_key(first_key), get_weight(first_value));
    loop {
        let next = records.next();
        let is_in_group = |key: &[u8]| match layout.grouping {
            Some(_) => key.starts_with(group),
            None => bytes_equal(key, group),
        };
        if let Some((_, value)) = next.filter(|(key, _)| is_in_group(key)) {
            total = total.wrapping_add(get_weight(value));
            continue;
        }
        let (partition, key) = layout.split_key(group);
        visit(partition, key, total);
        let Some((key, value)) = next else { return };
        (group, total) = (layout.get_sorted_group_key(key), get_weight(value));
    }
}
