//! Sorts records of any length through entries that hold seven bytes of the key. Entries that tie
//! are loaded with their next seven bytes, and sorted again.

use std::ops::Range;

use bytemuck::{Pod, Zeroable};

use super::{
    radix_sort,
    radix_sort::{Histograms, Item, Workspace},
};
use crate::{
    record::Framing,
    util::{
        buffer::{Buffer, PaddedSlice},
        platform::cpu::{bytes_equal, multiversioned, prefetch},
    },
};

/// The sort's memory per record: one entry, and one slot of scratch space.
pub(super) const ENTRY_BYTES: usize = 2 * size_of::<Entry>();

const DIGIT_BYTES: usize = 7;
/// How many entries ahead a record is prefetched.
const PREFETCH_DISTANCE: usize = 16;
/// The maximum length for `sort_small_slice`. The low bits of `Entry::digits` are 0, so they can hold an index
/// below this.
const SMALL_SORT_MAX_LEN: usize = 32;

/// The output order of records with equal keys, relative to their input order.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum TieOrder {
    Keep,
    Reverse,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Entry {
    /// Seven bytes of the key, zero-padded, followed by their unpadded length times [`SMALL_SORT_MAX_LEN`].
    digits: u64,
    /// The byte range of the record, or of several adjacent records with equal keys.
    start: u32,
    end: u32,
}

impl Entry {
    /// Whether the key may have more bytes after its digits.
    #[inline(always)]
    fn may_have_suffix(self) -> bool {
        self.digits as u8 as usize == DIGIT_BYTES * SMALL_SORT_MAX_LEN
    }
}

/// Adjacent entries whose keys have a common prefix of `depth` bytes, and whose digits start at that depth.
#[derive(Clone, Copy)]
struct TieGroup {
    end: usize,
    depth: usize,
}

/// Fills `sorted_records` with the `count` records in order.
pub(super) fn sort(
    framing: Framing,
    (records, count): (&Buffer, usize),
    tie_order: TieOrder,
    sorted_records: &mut Buffer,
    workspace: &mut Workspace,
) {
    let records = Records { bytes: records.padded(), framing };
    // `sorted_records` serves as scratch space for the entries until the records are copied into it.
    sorted_records.clear();
    sorted_records.reserve(records.bytes.len());
    let (entries, scratch) = (workspace.items.reuse_as::<Entry>(count), sorted_records.reuse_as(count));
    let entry_count = multiversioned!(make_entries, fill_entries(records, entries, tie_order));
    let entries = &mut entries[..entry_count];
    multiversioned!(sort_ties, sort_entries(records, entries, tie_order, scratch, &mut workspace.histograms));
    sorted_records.clear();
    multiversioned!(
        gather_records,
        // SAFETY: `copy_records` only appends to `sorted_records`.
        unsafe {
            sorted_records.append_atomically(
                #[inline(always)]
                |sorted_records| copy_records(records, entries, sorted_records),
            )
        }
    );
}

#[derive(Clone, Copy)]
struct Records<'a> {
    bytes: PaddedSlice<'a>,
    framing: Framing,
}

impl Records<'_> {
    #[inline(always)]
    fn key(self, entry: Entry) -> Range<usize> {
        self.framing.read_offsets(&self.bytes, entry.start as usize).key()
    }

    #[inline(always)]
    fn read_u64(self, offset: usize) -> u64 {
        u64::from_be_bytes(*self.bytes.window(offset))
    }

    #[inline(always)]
    fn read_digits(self, key: Range<usize>, depth: usize) -> u64 {
        let len = (key.end - key.start - depth).min(DIGIT_BYTES);
        self.read_u64(key.start + depth) & !(u64::MAX >> (8 * len)) | (len * SMALL_SORT_MAX_LEN) as u64
    }

    #[inline(always)]
    fn prefetch(self, entry: Entry) {
        prefetch(self.bytes.as_ptr().wrapping_add(entry.start as usize));
        prefetch(self.bytes.as_ptr().wrapping_add(entry.start as usize + 40));
    }
}

/// Returns the entry count. With `TieOrder::Keep`, adjacent records with equal keys share one entry.
#[inline(always)]
fn fill_entries(records: Records, entries: &mut [Entry], tie_order: TieOrder) -> usize {
    let (mut count, mut last_digits, mut last_key) = (0, u64::MAX, 0..0);
    for (start, offsets) in records.framing.iter_offsets(&records.bytes) {
        let digits = records.read_digits(offsets.key(), 0);
        if tie_order == TieOrder::Keep
            && digits == last_digits
            && bytes_equal(&records.bytes[offsets.key()], &records.bytes[last_key])
        {
            entries[count - 1].end = offsets.end as u32;
        } else {
            entries[count] = Entry { digits, start: start as u32, end: offsets.end as u32 };
            count += 1;
        }
        (last_digits, last_key) = (digits, offsets.key());
    }
    count
}

#[inline(always)]
fn sort_entries(
    records: Records,
    entries: &mut [Entry],
    tie_order: TieOrder,
    scratch: &mut [Entry],
    histograms: &mut Histograms,
) {
    let depth = skip_common_prefix(records, entries, 0);
    radix_sort::sort(entries, scratch, histograms);
    let (mut group, mut next_index, mut prefetched_count) = (TieGroup { end: entries.len(), depth }, 0, 0);
    let mut outer_groups = Vec::new();
    loop {
        let needs_tiebreak = |entry: Entry| tie_order == TieOrder::Reverse || entry.may_have_suffix();
        let first_tie = entries[next_index..group.end]
            .array_windows()
            .position(|&[a, b]| (a.digits == b.digits) & needs_tiebreak(a));
        let Some(first_tie) = first_tie else {
            let Some(outer_group) = outer_groups.pop() else { return };
            (next_index, group) = (group.end, outer_group);
            continue;
        };
        next_index += first_tie;
        let first_entry = entries[next_index];
        let end = next_index
            + 2
            + entries[next_index + 2..group.end].iter().take_while(|entry| entry.digits == first_entry.digits).count();
        if !first_entry.may_have_suffix() {
            entries[next_index..end].reverse();
            next_index = end;
            continue;
        }
        if next_index + PREFETCH_DISTANCE > prefetched_count {
            prefetched_count = prefetched_count.max(next_index);
            for &entry in entries[prefetched_count..].iter().take(2 * PREFETCH_DISTANCE) {
                records.prefetch(entry);
                prefetched_count += 1;
            }
        }
        let tied_entries = &mut entries[next_index..end];
        load_digits(records, tied_entries, group.depth + DIGIT_BYTES);
        let depth = skip_common_prefix(records, tied_entries, group.depth + DIGIT_BYTES);
        radix_sort::sort(tied_entries, scratch, histograms);
        outer_groups.push(group);
        group = TieGroup { end, depth };
    }
}

/// If the digits at `depth` are equal in all `entries`, reloads them from the end of the keys' common prefix. Returns
/// the depth of the digits.
#[inline(always)]
fn skip_common_prefix(records: Records, entries: &mut [Entry], depth: usize) -> usize {
    let first_entry = entries[0];
    if !first_entry.may_have_suffix() || first_entry.digits != entries[entries.len() - 1].digits {
        return depth;
    }
    let first_key = records.key(first_entry);
    let mut common_len = first_key.len();
    for &entry in &entries[1..] {
        let key = records.key(entry);
        common_len = common_len.min(key.len());
        let mut compared_len = depth;
        while compared_len < common_len {
            let differing_bits =
                records.read_u64(first_key.start + compared_len) ^ records.read_u64(key.start + compared_len);
            if differing_bits != 0 {
                common_len = common_len.min(compared_len + differing_bits.leading_zeros() as usize / 8);
            }
            compared_len += 8;
        }
        if common_len == depth {
            return depth;
        }
    }
    load_digits(records, entries, common_len);
    common_len
}

#[inline(always)]
fn load_digits(records: Records, entries: &mut [Entry], depth: usize) {
    for entry in entries {
        entry.digits = records.read_digits(records.key(*entry), depth);
    }
}

/// Appends the records to `sorted_records` in the order of `entries`.
#[inline(always)]
fn copy_records(records: Records, entries: &[Entry], sorted_records: &mut Buffer) {
    for (index, entry) in entries.iter().enumerate() {
        if let Some(&upcoming_entry) = entries.get(index + 2 * PREFETCH_DISTANCE) {
            records.prefetch(upcoming_entry);
        }
        sorted_records.append_from(records.bytes, entry.start as usize..entry.end as usize);
    }
}

impl Item for Entry {
    const SMALL_SORT_MAX_LEN: usize = SMALL_SORT_MAX_LEN;

    #[inline(always)]
    fn key(self) -> u64 {
        self.digits
    }

    #[inline(always)]
    fn sort_small_slice(entries: &mut [Self]) {
        match entries.len() {
            ..=4 => sort_by_rank::<4>(entries),
            5..=12 => sort_by_rank::<12>(entries),
            _ => sort_by_rank::<SMALL_SORT_MAX_LEN>(entries),
        }
    }
}

/// Sorts up to `N` entries by rank: an entry's output index is the number of smaller entries. The compiler vectorizes
/// that count, whereas a comparison sort would mispredict a branch for every entry.
#[inline(always)]
fn sort_by_rank<const N: usize>(entries: &mut [Entry]) {
    // The index in the low bits makes each key unique and the sort stable. Only signed integers have a
    // single-instruction comparison.
    let (mut keys, mut unsorted_entries) = ([i64::MAX; N], [Entry::zeroed(); N]);
    for (index, &entry) in entries.iter().enumerate().take(N) {
        keys[index] = (entry.digits | index as u64) as i64 ^ i64::MIN;
        unsorted_entries[index] = entry;
    }
    for (&key, &entry) in keys.iter().zip(&unsorted_entries).take(entries.len()) {
        entries[keys.iter().filter(|&&other| other < key).count()] = entry;
    }
}
