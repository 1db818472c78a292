//! A stable radix sort on 64-bit keys.
//!
//! It sorts by only as many high bits as distinguish most keys, and then recurses into the few groups that are still
//! unsorted. Wide keys therefore cost no more than narrow ones, and sorted input costs one scan.

use crate::util::{buffer::Buffer, platform::cpu::multiversioned};

/// The minimum length at which two passes amortize the cost of their histograms.
const MIN_TWO_PASS_LEN: usize = 384;
const MAX_DIGIT_BITS: u32 = 11;

pub(super) trait Item: Copy {
    /// The maximum length at which [`Self::sort_small_slice`] is faster.
    const SMALL_SORT_MAX_LEN: usize = 48;

    fn key(self) -> u64;

    /// Must be stable for distinguishable items with equal keys.
    fn sort_small_slice(items: &mut [Self]);

    /// Returns the minimum and maximum key. Processing four items at a time shortens the comparisons' dependency chain.
    #[inline(always)]
    fn find_min_max(items: &[Self]) -> (u64, u64) {
        let (chunks, rest) = items.as_chunks();
        let rest = rest.iter().fold((u64::MAX, 0), |(min, max), item| (min.min(item.key()), max.max(item.key())));
        chunks.iter().fold(rest, |(min, max), &[a, b, c, d]| {
            let (a, b, c, d) = (a.key(), b.key(), c.key(), d.key());
            (min.min(a.min(b).min(c.min(d))), max.max(a.max(b).max(c.max(d))))
        })
    }
}

/// Memory that consecutive sorts reuse.
#[derive(Default)]
pub(super) struct Workspace {
    /// Holds the items that represent records.
    pub items: Buffer,
    pub histograms: Box<Histograms>,
}

/// One digit histogram for each of the two passes.
pub(super) struct Histograms([[u32; 1 << MAX_DIGIT_BITS]; 2]);

impl Default for Histograms {
    fn default() -> Self {
        Self([[0; _]; 2])
    }
}

/// `scratch` must be as long as `items`.
#[inline(always)]
pub(super) fn sort<T: Item>(items: &mut [T], scratch: &mut [T], histograms: &mut Histograms) {
    if items.len() <= T::SMALL_SORT_MAX_LEN {
        T::sort_small_slice(items);
    } else {
        sort_slice_if_unsorted(items, &mut scratch[..items.len()], histograms);
    }
}

#[inline(never)]
fn sort_slice_if_unsorted<T: Item>(items: &mut [T], scratch: &mut [T], histograms: &mut Histograms) {
    if !items.is_sorted_by_key(|item| item.key()) {
        multiversioned!(radix_sort, sort_large_slice(items, scratch, histograms));
    }
}

#[inline(always)]
fn sort_large_slice<T: Item>(items: &mut [T], scratch: &mut [T], histograms: &mut Histograms) {
    let (min, max) = T::find_min_max(items);
    let range_bits = u64::BITS - (max - min).leading_zeros();
    let needs_two_passes = items.len() >= MIN_TWO_PASS_LEN && range_bits > 8;
    let bit_count =
        range_bits.min(if needs_two_passes { (items.len().ilog2() + 7).min(2 * MAX_DIGIT_BITS) } else { 8 });
    let shift = range_bits - bit_count;
    let extract_high_bits = |item: T| ((item.key() - min) >> shift) as usize;
    // The mask does not change the value, but eliminates a bounds check.
    let mask_digit = |value: usize| value & ((1 << MAX_DIGIT_BITS) - 1);

    let [low_histogram, high_histogram] = &mut histograms.0;
    if needs_two_passes {
        let low_bit_count = bit_count / 2;
        let extract_low_digit = |item| mask_digit(extract_high_bits(item) & ((1 << low_bit_count) - 1));
        let extract_high_digit = |item| mask_digit(extract_high_bits(item) >> low_bit_count);
        low_histogram[..1 << low_bit_count].fill(0);
        high_histogram[..1 << (bit_count - low_bit_count)].fill(0);
        for &item in &*items {
            low_histogram[extract_low_digit(item)] += 1;
            high_histogram[extract_high_digit(item)] += 1;
        }
        scatter(items, scratch, low_histogram, low_bit_count, extract_low_digit);
        scatter(scratch, items, high_histogram, bit_count - low_bit_count, extract_high_digit);
    } else {
        low_histogram[..1 << bit_count].fill(0);
        for &item in &*items {
            low_histogram[mask_digit(extract_high_bits(item))] += 1;
        }
        scatter(items, scratch, low_histogram, bit_count, |item| mask_digit(extract_high_bits(item)));
        items.copy_from_slice(scratch);
    }

    let mut index = 0;
    while shift > 0
        && let Some(distance) = items[index..].array_windows().position(|&[a, b]| a.key() > b.key())
    {
        index += distance;
        let group = extract_high_bits(items[index]);
        let start = index - items[..index].iter().rev().take_while(|&&item| extract_high_bits(item) == group).count();
        index += items[index..].iter().take_while(|&&item| extract_high_bits(item) == group).count();
        match &mut items[start..index] {
            [a, b] => std::mem::swap(a, b),
            group => sort(group, scratch, histograms),
        }
    }
}

#[inline(always)]
fn scatter<T: Copy>(
    source: &[T],
    destination: &mut [T],
    histogram: &mut [u32; 1 << MAX_DIGIT_BITS],
    bit_count: u32,
    extract_digit: impl Fn(T) -> usize,
) {
    let mut start = 0;
    for count in &mut histogram[..1 << bit_count] {
        start += std::mem::replace(count, start);
    }
    for &item in source {
        let next_index = &mut histogram[extract_digit(item)];
        destination[*next_index as usize] = item;
        *next_index += 1;
    }
}
