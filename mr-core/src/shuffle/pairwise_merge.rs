//! Merges a few sorted slices of records, two at a time.
//!
//! A job whose combiner leaves one run per worker has only a few slices. Merging them instead of sorting again saves
//! `kv-text` 6% of its time, and `flow-sum` 11%.

use std::{hint::select_unpredictable, mem, ops::Range};

use crate::{
    record::{Framing, RecordOffsets},
    util::{
        buffer::{Buffer, PaddedSlice},
        platform::cpu::multiversioned,
    },
};

/// Each doubling of the slice count adds a pass. Five slices need as many passes as eight, for which sorting is faster.
pub(super) const MAX_SLICE_COUNT: usize = 4;

/// The length of the key prefix that is compared as one integer.
const PREFIX_BYTES: usize = 15;

/// Merges the adjacent slices of `records` that have these `lengths`. Among equal keys, earlier slices come first.
pub(super) fn merge(records: &mut Buffer, mut lengths: Vec<usize>, scratch: &mut Buffer) {
    while lengths.len() > 1 {
        scratch.clear();
        scratch.reserve(records.len());
        for pair in lengths.chunks(2) {
            let (start, middle) = (scratch.len(), scratch.len() + pair[0]);
            let slices = [start..middle, middle..middle + pair.get(1).unwrap_or(&0)];
            multiversioned!(
                merge_slices,
                // SAFETY: `merge_two_slices` only appends to `out`.
                unsafe {
                    scratch.append_atomically(
                        #[inline(always)]
                        |out| merge_two_slices(records.padded(), slices, out),
                    )
                }
            );
        }
        mem::swap(records, scratch);
        lengths = lengths.chunks(2).map(|pair| pair.iter().sum()).collect();
    }
}

/// Branchless, because which slice has the next record is unpredictable.
#[inline(always)]
fn merge_two_slices(records: PaddedSlice, [mut left, mut right]: [Range<usize>; 2], out: &mut Buffer) {
    while !left.is_empty() && !right.is_empty() {
        let left_record = Framing::Lengths.read_offsets(&records, left.start);
        let right_record = Framing::Lengths.read_offsets(&records, right.start);
        let is_right_less = is_key_less(records, right_record, left_record);
        let selected_range =
            select_unpredictable(is_right_less, right.start..right_record.end, left.start..left_record.end);
        out.append_from(records, selected_range);
        left.start = select_unpredictable(is_right_less, left.start, left_record.end);
        right.start = select_unpredictable(is_right_less, right_record.end, right.start);
    }
    out.append_long_slice(&records[left]);
    out.append_long_slice(&records[right]);
}

#[inline(always)]
fn is_key_less(records: PaddedSlice, record: RecordOffsets, other: RecordOffsets) -> bool {
    let (prefix, other_prefix) = (load_key_prefix(records, record), load_key_prefix(records, other));
    if (prefix == other_prefix) & (usize::from(prefix as u8) == PREFIX_BYTES) {
        records[record.key()] < records[other.key()]
    } else {
        prefix < other_prefix
    }
}

/// Returns the key's first bytes, zero-padded, followed by their unpadded length.
#[inline(always)]
fn load_key_prefix(records: PaddedSlice, record: RecordOffsets) -> u128 {
    let len = record.key().len().min(PREFIX_BYTES);
    u128::from_be_bytes(*records.window(record.key_start)) & !(u128::MAX >> (8 * len)) | len as u128
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn matches_stable_sort() {
        let mut rng = fastrand::Rng::with_seed(8);
        for _ in 0..500 {
            let (max_byte, prefix_len) = ([0, 1, 255][rng.usize(..3)], [0, 12, 300][rng.usize(..3)]);
            let (mut records, mut lengths, mut expected) = (Buffer::default(), Vec::new(), Vec::new());
            for _ in 0..rng.usize(..=2 * MAX_SLICE_COUNT) {
                let key_count = rng.usize(..30);
                let generate_key = |_| {
                    (0..prefix_len + rng.usize(..6))
                        .map(|index| if index < prefix_len { 0 } else { rng.u8(..=max_byte) })
                        .collect()
                };
                let mut keys: Vec<Vec<u8>> = (0..key_count).map(generate_key).collect();
                keys.sort();
                let start = records.len();
                for key in keys {
                    let value = expected.len().to_string().into_bytes();
                    Framing::Lengths.append(&mut records, |out| out.append(&key), |out| out.append(&value));
                    expected.push((key, value));
                }
                lengths.push(records.len() - start);
            }
            merge(&mut records, lengths, &mut Buffer::default());
            expected.sort_by(|a, b| a.0.cmp(&b.0));
            assert!(Framing::Lengths.records(&records).eq(expected.iter().map(|(key, value)| (&key[..], &value[..]))));
        }
    }
}
