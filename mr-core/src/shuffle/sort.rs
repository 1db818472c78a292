//! Sorts a buffer of records by key.
//!
//! Bare 4- and 8-byte keys are sorted in place. Other records are sorted by [`entry_sort`].

use super::{
    entry_sort,
    entry_sort::TieOrder,
    narrow_keys::NarrowKeys,
    radix_sort,
    radix_sort::{Item, Workspace},
};
use crate::{
    record::Framing,
    util::{buffer::Buffer, platform::cpu::multiversioned},
};

#[derive(Default)]
pub(super) struct Sorter {
    // Callers may reuse both fields between sorts.
    pub workspace: Workspace,
    pub scratch: Buffer,
}

pub(super) fn sorts_in_place(framing: Framing) -> bool {
    matches!(framing, Framing::BareKeys(4 | 8))
}

impl Sorter {
    /// Sorts the `record_count` records in `records`, which are less than 4 GiB.
    pub fn sort(&mut self, framing: Framing, records: &mut Buffer, record_count: usize, tie_order: TieOrder) {
        match framing {
            _ if record_count < 2 => {}
            Framing::BareKeys(4) => radix_sort::sort(
                records.as_chunks_mut::<4>().0,
                self.scratch.reuse_as(record_count),
                &mut self.workspace.histograms,
            ),
            Framing::BareKeys(8) => self.sort_eight_byte_keys(records, record_count),
            _ => {
                entry_sort::sort(framing, (records, record_count), tie_order, &mut self.scratch, &mut self.workspace);
                std::mem::swap(records, &mut self.scratch);
            }
        }
    }

    fn sort_eight_byte_keys(&mut self, records: &mut [u8], record_count: usize) {
        let keys = records.as_chunks_mut::<8>().0;
        let (min, max) = multiversioned!(find_extremes, Item::find_min_max(keys));
        let Some(narrow_keys) = NarrowKeys::for_range(min, max) else {
            return radix_sort::sort(keys, self.scratch.reuse_as(record_count), &mut self.workspace.histograms);
        };
        let (deltas, scratch) = self.scratch.reuse_as::<u32>(2 * record_count).split_at_mut(record_count);
        narrow_keys.narrow(records, deltas);
        radix_sort::sort(deltas, scratch, &mut self.workspace.histograms);
        narrow_keys.widen(deltas, records);
    }
}

macro_rules! impl_bare_key_item {
    ($integer:ty) => {
        impl Item for [u8; size_of::<$integer>()] {
            #[inline(always)]
            fn key(self) -> u64 {
                <$integer>::from_be_bytes(self).into()
            }

            fn sort_small_slice(items: &mut [Self]) {
                items.sort_unstable_by_key(|item| item.key());
            }
        }
    };
}

impl_bare_key_item!(u32);
impl_bare_key_item!(u64);

impl Item for u32 {
    #[inline(always)]
    fn key(self) -> u64 {
        self.into()
    }

    fn sort_small_slice(items: &mut [Self]) {
        items.sort_unstable();
    }

    #[inline(always)]
    fn find_min_max(items: &[Self]) -> (u64, u64) {
        let (min, max) = items.iter().fold((Self::MAX, 0), |(min, max), &item| (item.min(min), item.max(max)));
        (min.into(), max.into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn matches_stable_comparison_sort() {
        let mut rng = fastrand::Rng::with_seed(6);
        let mut sorter = Sorter::default();
        for iteration in 0..120 {
            let framing =
                [Framing::Lengths, Framing::BareKeys(8), Framing::BareKeys(4), Framing::BareKeys(10)][iteration % 4];
            let tie_order = if rng.bool() { TieOrder::Keep } else { TieOrder::Reverse };
            let (max_byte, prefix_len) = (u8::MAX >> rng.u32(0..8), [0, 3, 300][rng.usize(..3)]);
            let mut expected: Vec<(Vec<u8>, Vec<u8>)> = (0..rng.u32(0..4000) >> rng.u32(0..8))
                .map(|index| match framing {
                    Framing::BareKeys(width) => (
                        (0..width)
                            .map(
                                |position| if position + 4 < width && prefix_len > 0 { 7 } else { rng.u8(..=max_byte) },
                            )
                            .collect(),
                        Vec::new(),
                    ),
                    Framing::Lengths => {
                        let tail = (0..rng.usize(0..18)).map(|_| rng.u8(..=max_byte));
                        (std::iter::repeat_n(7, prefix_len).chain(tail).collect(), index.to_le_bytes().into())
                    }
                })
                .collect();
            let mut records = Buffer::default();
            for (key, value) in &expected {
                framing.append(&mut records, |out| out.append(key), |out| out.append(value));
            }
            sorter.sort(framing, &mut records, expected.len(), tie_order);
            if tie_order == TieOrder::Reverse {
                expected.reverse();
            }
            expected.sort_by(|a, b| a.0.cmp(&b.0));
            assert!(framing.records(&records).eq(expected.iter().map(|(key, value)| (&key[..], &value[..]))));
        }
    }
}
