//! Range partitioning of bare 4- and 8-byte keys, as in a sample sort, so that each key is sorted only once.
//!
//! A sample of the first run yields splitters, which divide the key space into buckets. A *bucketed* run holds its keys
//! in bucket order, but unsorted within a bucket. A key range is then a few whole buckets, which its worker sorts.
//!
//! That requires every bucket to fit in memory. If a run does not follow the sample's distribution, or does not fit in
//! memory, later runs are sorted, and so are the bucketed ones before the merge.

use std::sync::{
    Mutex, OnceLock,
    atomic::{AtomicBool, Ordering::Relaxed},
};

use mr_io::sync::lock;

use super::{narrow_keys::KeyWidth, radix_sort::Item};
use crate::{
    record::Framing,
    util::{
        buffer::Buffer,
        platform::cpu::{multiversioned, prefetch},
    },
};

const BUCKET_COUNT: usize = 1 << 10;
const CELL_BITS: u32 = 13;
const CELL_COUNT: usize = 1 << CELL_BITS;
/// A first run with fewer keys is too small a sample, and the job is then small too.
const MIN_SAMPLE_LEN: usize = 2 * BUCKET_COUNT;
const MAX_SAMPLE_LEN: usize = 16 * BUCKET_COUNT;
/// A run is skewed if one bucket exceeds the mean size by this factor.
const MAX_SKEW_FACTOR: usize = 16;

/// The state that all map workers share.
#[derive(Default)]
pub(super) struct Buckets {
    splitters: OnceLock<Splitters>,
    is_disabled: AtomicBool,
    /// The key count of each bucket in all runs.
    total_key_counts: Mutex<Vec<u64>>,
}

/// The layout of one bucketed run.
pub(super) struct BucketedRun {
    /// The inclusive lower bound and the key count of each bucket that is not empty.
    pub buckets: Vec<(u64, usize)>,
    pub width: KeyWidth,
}

impl Buckets {
    pub fn disable(&self) {
        self.is_disabled.store(true, Relaxed);
    }

    /// Returns the key count of the largest bucket, or `None` if the runs must be sorted.
    pub fn get_max_key_count(&self) -> Option<u64> {
        lock(&self.total_key_counts).iter().copied().max().filter(|_| !self.is_disabled.load(Relaxed))
    }

    /// Fills `stored_bytes` with the stored form of `records` in bucket order. Returns `None` if they need sorting.
    pub fn distribute_keys(&self, framing: Framing, records: &[u8], stored_bytes: &mut Buffer) -> Option<BucketedRun> {
        let run = match framing {
            _ if self.is_disabled.load(Relaxed) => None,
            Framing::BareKeys(4) => self.distribute_typed_keys(records.as_chunks::<4>().0, stored_bytes),
            Framing::BareKeys(8) => self.distribute_typed_keys(records.as_chunks::<8>().0, stored_bytes),
            _ => None,
        };
        if run.is_none() {
            self.disable();
        }
        run
    }

    fn distribute_typed_keys<T: Item + bytemuck::Pod>(
        &self,
        keys: &[T],
        stored_bytes: &mut Buffer,
    ) -> Option<BucketedRun> {
        let splitters = match keys.len() >= MIN_SAMPLE_LEN {
            true => self.splitters.get_or_init(|| Splitters::from_sample(keys)),
            false => self.splitters.get()?,
        };
        let (key_counts, min_key, max_key) = multiversioned!(count_buckets, {
            let (mut key_counts, mut min_key, mut max_key) = ([0; BUCKET_COUNT], u64::MAX, 0);
            for key in keys.iter().map(|key| key.key()) {
                key_counts[splitters.find_bucket(key)] += 1;
                (min_key, max_key) = (min_key.min(key), max_key.max(key));
            }
            (key_counts, min_key, max_key)
        });
        let max_key_count = keys.len().max(MIN_SAMPLE_LEN) * MAX_SKEW_FACTOR / BUCKET_COUNT;
        if key_counts.iter().any(|&key_count| key_count > max_key_count) {
            return None;
        }
        let width = KeyWidth::for_range(Framing::BareKeys(size_of::<T>()), min_key, max_key);
        multiversioned!(
            scatter_keys,
            match width {
                KeyWidth::Full => splitters.scatter(keys, key_counts, stored_bytes.reuse_as(keys.len()), |key| key),
                KeyWidth::Narrow(narrow_keys) => {
                    splitters.scatter(keys, key_counts, stored_bytes.reuse_as(keys.len()), |key| {
                        narrow_keys.compute_delta(key.key())
                    });
                }
            }
        );

        let mut total_key_counts = lock(&self.total_key_counts);
        total_key_counts.resize(BUCKET_COUNT, 0);
        for (total_key_count, key_count) in total_key_counts.iter_mut().zip(key_counts) {
            *total_key_count += key_count as u64;
        }
        let buckets =
            splitters.lower_bounds.into_iter().zip(key_counts).filter(|&(_, key_count)| key_count > 0).collect();
        Some(BucketedRun { buckets, width })
    }
}

/// The sample's key range is divided into cells of equal width, and a bucket is some adjacent cells. A lookup table
/// therefore replaces a search among the splitters, which would cost as much as the sort that it saves.
struct Splitters {
    /// The inclusive lower bound of each bucket that has a cell. The first is 0.
    lower_bounds: [u64; BUCKET_COUNT],
    /// The bucket of each cell. The first and the last cell extend to the ends of the key space.
    cell_buckets: [u16; CELL_COUNT],
    min_key: u64,
    /// The base 2 logarithm of a cell's width.
    cell_shift: u32,
}

impl Splitters {
    fn from_sample<T: Item>(keys: &[T]) -> Self {
        let mut sample: Vec<u64> =
            keys.iter().step_by(keys.len().div_ceil(MAX_SAMPLE_LEN)).map(|key| key.key()).collect();
        sample.sort_unstable();
        // Outliers, such as a sentinel value, must not widen the cells.
        let outlier_count = sample.len() / BUCKET_COUNT;
        let (min_key, max_key) = (sample[outlier_count], sample[sample.len() - 1 - outlier_count]);
        let cell_shift = (u64::BITS - (max_key - min_key).leading_zeros()).saturating_sub(CELL_BITS);
        let (mut lower_bounds, mut cell_buckets) = ([0; BUCKET_COUNT], [0; CELL_COUNT]);
        for cell in 1..CELL_COUNT {
            let lower_bound = min_key.saturating_add((cell as u64) << cell_shift);
            let rank = sample.partition_point(|&key| key < lower_bound);
            let bucket = (rank * BUCKET_COUNT / sample.len()).min(BUCKET_COUNT - 1);
            cell_buckets[cell] = bucket as u16;
            if cell_buckets[cell] != cell_buckets[cell - 1] {
                lower_bounds[bucket] = lower_bound;
            }
        }
        Self { lower_bounds, cell_buckets, min_key, cell_shift }
    }

    #[inline(always)]
    fn find_bucket(&self, key: u64) -> usize {
        let cell = (key.saturating_sub(self.min_key) >> self.cell_shift).min(CELL_COUNT as u64 - 1);
        usize::from(self.cell_buckets[cell as usize]) % BUCKET_COUNT
    }

    /// Fills `stored_keys` with the converted `keys` in bucket order. `key_counts` has each bucket's key count.
    #[inline(always)]
    fn scatter<T: Item, U>(
        &self,
        keys: &[T],
        key_counts: [usize; BUCKET_COUNT],
        stored_keys: &mut [U],
        convert: impl Fn(T) -> U,
    ) {
        let (mut next_indexes, mut start) = (key_counts, 0);
        for next_index in &mut next_indexes {
            start += std::mem::replace(next_index, start);
        }
        for &key in keys {
            let next_index = &mut next_indexes[self.find_bucket(key.key())];
            stored_keys[*next_index] = convert(key);
            *next_index += 1;
            // There are too many buckets for the processor to prefetch their next cache lines itself.
            prefetch(stored_keys.as_ptr().wrapping_add(*next_index).wrapping_byte_add(64));
        }
    }
}
