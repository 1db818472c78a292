//! The first few groups of the whole map output, for a sample that has too few.
//!
//! The groups are adjacent in key order, as a reducer that compares consecutive keys requires. A large group retains
//! its first records and its last, which in a secondary sort may hold data that the others need, such as a join's other
//! side or a total.

use super::comparison::GroupId;
use crate::diagnostics::simulator::MapRecord;

const MAX_GROUPS: usize = 16;
const MAX_RECORDS_PER_GROUP: usize = 256;

#[derive(Default)]
pub(super) struct FirstGroups {
    records: Vec<MapRecord>,
    bytes_per_group: usize,
    /// The number of groups started so far, and the current group.
    group_count: usize,
    group: Option<GroupId>,
    /// The current group's remaining capacity.
    remaining_record_count: usize,
    remaining_bytes: usize,
    /// The current group's latest record, once its capacity is exhausted.
    last_record: Option<MapRecord>,
}

impl FirstGroups {
    pub fn new(max_bytes: usize) -> Self {
        // Half of a group's capacity is reserved for its last record.
        Self { bytes_per_group: max_bytes / MAX_GROUPS / 2, ..Self::default() }
    }

    pub fn is_full(&self) -> bool {
        self.group_count > MAX_GROUPS
    }

    /// Offers the next record in sorted order.
    pub fn offer_record(&mut self, key: &[u8], value: &[u8], group: GroupId) {
        if self.group != Some(group) {
            self.records.extend(self.last_record.take());
            (self.group_count, self.group) = (self.group_count + 1, Some(group));
            (self.remaining_record_count, self.remaining_bytes) = (MAX_RECORDS_PER_GROUP, self.bytes_per_group);
        }
        let bytes = MapRecord::estimate_memory(key, value);
        if self.is_full() || bytes > self.bytes_per_group {
            return;
        }
        let record = MapRecord { key: key.into(), value: value.into(), split: 0 };
        if self.last_record.is_none() && self.remaining_record_count > 0 && bytes <= self.remaining_bytes {
            (self.remaining_record_count, self.remaining_bytes) =
                (self.remaining_record_count - 1, self.remaining_bytes - bytes);
            self.records.push(record);
        } else {
            self.last_record = Some(record);
        }
    }

    /// Returns the records, with each key's values in input order.
    pub fn finish(mut self) -> Vec<MapRecord> {
        self.records.extend(self.last_record);
        self.records.reverse();
        self.records
    }
}

#[test]
fn first_records_and_last_record_of_each_group_are_retained() {
    let (mut first_groups, mut expected) = (FirstGroups::new(4 << 20), Vec::new());
    for group in 0..20_u16 {
        let count = [1000_u16, 3][usize::from(group) % 2];
        for number in 0..count {
            let key = [group.to_be_bytes(), number.to_be_bytes()].concat();
            first_groups.offer_record(&key, b"1", group.into());
            if group < 16 && (number < 256 || number == count - 1) {
                expected.push(key);
            }
        }
    }
    assert!(first_groups.finish().into_iter().rev().map(|record| record.key).eq(expected));
}
