//! Seeded property tests that compare the whole shuffle with a stable sort of the reversed input.

use anyhow::Result;
use fastrand::Rng;

use super::*;
use crate::{
    record::{Framing, InlineBatch, InlineRecord, Layout},
    util::buffer::Buffer,
};

type Record = (Vec<u8>, Vec<u8>);
const RECORD_COUNT: u32 = 600;
const WORKER_COUNT: usize = 3;
const UNLIMITED: usize = usize::MAX;

/// Small enough that the input yields many runs and key ranges, and that a hot key exceeds `max_range_bytes`.
const LIMITS: ShuffleLimits = ShuffleLimits {
    max_run_bytes: 4 << 10,
    max_range_bytes: 2 << 10,
    index_block_bytes: 128,
    fan_in: UNLIMITED,
    max_in_memory_bytes: UNLIMITED,
    max_record_bytes: UNLIMITED,
};

struct ByteSumPartitioner;

impl Partition for ByteSumPartitioner {
    fn reads_values(&self) -> bool {
        false
    }

    fn partition(&self, key: &[u8], _value: &[u8]) -> Result<usize> {
        Ok(key.iter().map(|&byte| usize::from(byte)).sum::<usize>() % 3)
    }
}

/// Concatenates polynomial hashes, each a `[multiplier, hash]` pair. The operation is associative but not commutative,
/// so the result depends on the order of the values and not on how they were grouped into combiner calls.
fn combine_hashes<'a>(values: impl Iterator<Item = &'a [u8]>) -> [u8; 8] {
    let (mut multiplier, mut hash) = (1_u32, 0_u32);
    for value in values {
        let [next_multiplier, next_hash] = bytemuck::pod_read_unaligned::<[u32; 2]>(value);
        multiplier = multiplier.wrapping_mul(next_multiplier);
        hash = hash.wrapping_mul(next_multiplier).wrapping_add(next_hash);
    }
    bytemuck::cast([multiplier, hash])
}

struct HashCombiner {
    can_aggregate: bool,
}

impl Combine for HashCombiner {
    fn is_commutative(&self) -> bool {
        false
    }

    fn summed_integer(&self) -> Option<SummedInteger> {
        None
    }

    fn can_aggregate(&self) -> bool {
        self.can_aggregate
    }

    fn aggregate_batch(
        &self,
        table: &mut AggregateHashTable,
        batch: &Buffer,
        record_count: usize,
        run: &mut Buffer,
    ) -> Result<()> {
        table.add_batch((batch, record_count, 8), run, |duplicate| {
            let combined_hash = combine_hashes([duplicate.value, &*duplicate.accumulator].into_iter());
            duplicate.accumulator.copy_from_slice(&combined_hash);
        });
        Ok(())
    }

    fn get_inline_value_width(&self) -> Option<usize> {
        Some(8)
    }

    fn aggregate_inline_batch(
        &self,
        table: &mut InlineHashTable,
        batch: &[InlineRecord],
        slots: &mut Buffer,
    ) -> Result<()> {
        table.add_batch((batch, 8), slots, |_, value, accumulator| {
            let combined_hash = combine_hashes([value, &*accumulator].into_iter());
            accumulator.copy_from_slice(&combined_hash);
        });
        Ok(())
    }

    fn combine(&self, _key: &[u8], values: &mut dyn Iterator<Item = &[u8]>, out: &mut Buffer) -> Result<()> {
        out.append(&combine_hashes(values));
        Ok(())
    }
}

/// Combines all adjacent records with equal keys. The shuffle may leave several partial results for one key.
fn combine_groups(sorted_records: &[Record]) -> Vec<Record> {
    let groups = sorted_records.chunk_by(|a, b| a.0 == b.0);
    groups.map(|group| (group[0].0.clone(), combine_hashes(group.iter().map(|record| &record.1[..])).into())).collect()
}

/// Draws records from 100 keys, with 70% of them on one key if `has_hot_key`. Each value holds its record's index.
fn generate_records(framing: Framing, has_hot_key: bool, generate_key: impl Fn(&mut Rng) -> Vec<u8>) -> Vec<Record> {
    let mut rng = Rng::with_seed(1);
    let keys: Vec<Vec<u8>> = (0..100).map(|_| generate_key(&mut rng)).collect();
    let generate_record = |index: u32| {
        let key_index = if has_hot_key && rng.u8(..10) < 7 { 0 } else { rng.usize(..keys.len()) };
        let value = if framing == Framing::Lengths { [31, index].map(u32::to_ne_bytes).concat() } else { Vec::new() };
        (keys[key_index].clone(), value)
    };
    (0..RECORD_COUNT).map(generate_record).collect()
}

/// Returns a constant prefix of one of `prefix_lens` and up to 16 random bytes, which include 0, the sort's padding.
fn generate_key(rng: &mut Rng, prefix_lens: &[usize]) -> Vec<u8> {
    let prefix_len = prefix_lens[rng.usize(..prefix_lens.len())];
    (0..prefix_len + rng.usize(..=16)).map(|index| if index < prefix_len { 7 } else { rng.u8(..4) }).collect()
}

/// Distributes `input` among the workers in morsels of 50 records. Every worker stores at least one run.
fn write_runs(store: &RunStore, input: &[Record], combiner: Option<&dyn Combine>, rng: &mut Rng) -> Result<()> {
    let partitioner = store.layout.is_partitioned.then_some(&ByteSumPartitioner as &dyn Partition);
    let mut buffers = [(); WORKER_COUNT].map(|()| MapOutputBuffer::new(store, combiner, partitioner));
    for (index, morsel) in input.chunks(50).enumerate() {
        let buffer = &mut buffers[if index < WORKER_COUNT { index } else { rng.usize(..WORKER_COUNT) }];
        buffer.set_position(InputOrder { split: 0, step: index as u64 })?;
        for records in morsel.chunks(10) {
            let (mut batch, mut inline_batch) = (Buffer::default(), InlineBatch::new(8));
            for (key, value) in records {
                if buffer.get_inline_value_width().is_some() && key.len() <= InlineRecord::MAX_KEY_LEN {
                    inline_batch.push(key, |bytes| bytes[..8].copy_from_slice(value));
                } else {
                    store.layout.map_output_framing.append(&mut batch, |out| out.append(key), |out| out.append(value));
                }
            }
            let inline_count = inline_batch.records().len();
            if inline_count < records.len() {
                buffer.add_batch(&mut batch, records.len() - inline_count)?;
            }
            if inline_count > 0 {
                buffer.add_inline_batch(&inline_batch)?;
            }
        }
        buffer.set_next_position(InputOrder { split: 0, step: index as u64 + 1 });
    }
    buffers.iter_mut().try_for_each(|buffer| buffer.flush_run())
}

/// Shuffles `input` with and without partitions: in memory, partly and fully spilled, with and without merge passes.
fn check_shuffle(framing: Framing, input: &[Record], combiner: Option<&dyn Combine>) -> Result<()> {
    let mut rng = Rng::with_seed(2);
    for is_partitioned in [false, true] {
        let layout = Layout { map_output_framing: framing, is_partitioned, ..Layout::UNPARTITIONED };
        let create_sorted_key = |key: &[u8]| layout.sorted_key(ByteSumPartitioner.partition(key, &[]).unwrap(), key);
        let mut expected: Vec<Record> =
            input.iter().rev().map(|(k, v)| (create_sorted_key(&k[..]), v.clone())).collect();
        expected.sort_by(|a, b| a.0.cmp(&b.0));
        for (max_in_memory_bytes, fan_in) in [(UNLIMITED, UNLIMITED), (0, UNLIMITED), (2 << 10, 2), (0, 2)] {
            let limits = ShuffleLimits { max_in_memory_bytes, fan_in, ..LIMITS };
            let case = format!("{framing:?}, is_partitioned: {is_partitioned}, {limits:?}");
            let store = RunStore::new(layout, limits, std::env::temp_dir());
            write_runs(&store, input, combiner, &mut rng)?;
            let map_spill_count = store.spilled_record_count();
            assert_eq!(map_spill_count > 0, max_in_memory_bytes != UNLIMITED, "spill: {case}");
            let (passes, mut has_merged) = (MergePasses { fan_in, thread_count: 2, combiner, trace: None }, false);
            let ranges = KeyRangePartitioner::new(&store, passes, || has_merged = true)?;
            assert_eq!(has_merged, fan_in != UNLIMITED, "merge passes: {case}");
            if max_in_memory_bytes == 0 {
                assert_eq!(store.spilled_record_count() > map_spill_count, has_merged, "rewritten runs: {case}");
            }
            let mut actual: Vec<Record> = Vec::new();
            ranges.for_each(|merged_range| {
                actual.extend(merged_range.iter().map(|(key, value)| (key.to_vec(), value.to_vec())));
                Ok(())
            })?;
            if combiner.is_some() {
                assert!(actual.len() < expected.len(), "no records were combined: {case}");
                assert!(combine_groups(&actual) == combine_groups(&expected), "combined records differ: {case}");
            } else {
                assert!(actual == expected, "records differ: {case}");
            }
        }
    }
    Ok(())
}

/// Checks `input` without a combiner, with sort-based combining and with hash aggregation.
fn check_with_each_combiner(input: &[Record]) -> Result<()> {
    check_shuffle(Framing::Lengths, input, None)?;
    check_shuffle(Framing::Lengths, input, Some(&HashCombiner { can_aggregate: false }))?;
    check_shuffle(Framing::Lengths, input, Some(&HashCombiner { can_aggregate: true }))
}

#[test]
fn short_keys_and_hot_key_match_stable_sort() -> Result<()> {
    check_with_each_combiner(&generate_records(Framing::Lengths, false, |rng| generate_key(rng, &[0])))?;
    check_with_each_combiner(&generate_records(Framing::Lengths, true, |rng| generate_key(rng, &[0])))
}

#[test]
fn long_keys_match_stable_sort() -> Result<()> {
    // A key of 255 bytes needs the long record header, and the index truncates keys to 512 bytes.
    check_with_each_combiner(&generate_records(Framing::Lengths, false, |rng| generate_key(rng, &[0, 245, 505])))
}

#[test]
fn key_only_records_match_stable_sort() -> Result<()> {
    // 8-byte keys with a 4-byte common prefix are stored as narrow keys.
    for (width, prefix_len, has_hot_key) in [(4, 0, false), (8, 0, false), (8, 4, true), (10, 0, true)] {
        let framing = Framing::BareKeys(width);
        let input = generate_records(framing, has_hot_key, |rng| {
            (0..width).map(|index| if index < prefix_len { 7 } else { rng.u8(..) }).collect()
        });
        check_shuffle(framing, &input, None)?;
    }
    Ok(())
}

/// Shuffles `keys` of `width` bytes in runs of 4,096, and returns whether the runs stayed bucketed.
fn check_bucketed_shuffle(width: usize, keys: &[u64], limits: ShuffleLimits) -> Result<bool> {
    let layout = Layout { map_output_framing: Framing::BareKeys(width), ..Layout::UNPARTITIONED };
    let store = RunStore::new(layout, limits, std::env::temp_dir()).with_buckets(true);
    let encode =
        |keys: &[u64]| keys.iter().flat_map(|key| key.to_be_bytes().into_iter().skip(8 - width)).collect::<Vec<u8>>();
    let mut buffer = MapOutputBuffer::new(&store, None, None);
    for run_keys in keys.chunks(4096) {
        let mut batch = Buffer::default();
        batch.append(&encode(run_keys));
        buffer.add_batch(&mut batch, run_keys.len())?;
        buffer.flush_run()?;
    }
    let passes = MergePasses { fan_in: limits.fan_in, thread_count: 2, combiner: None, trace: None };
    let mut actual = Vec::new();
    KeyRangePartitioner::new(&store, passes, || ())?.for_each(|merged_range| {
        assert_eq!(merged_range.groups().ordinal() as usize * width, actual.len());
        actual.extend_from_slice(merged_range.records());
        Ok(())
    })?;
    let mut sorted_keys = keys.to_vec();
    sorted_keys.sort_unstable();
    assert!(actual == encode(&sorted_keys), "keys differ: width {width}, {limits:?}");
    Ok(store.has_usable_buckets())
}

#[test]
fn bucketed_runs_and_their_fallbacks_match_sort() -> Result<()> {
    let limits = ShuffleLimits { max_run_bytes: 64 << 10, max_range_bytes: 16 << 10, ..LIMITS };
    let mut rng = Rng::with_seed(3);
    let mut generate_keys = |generate_key: &dyn Fn(&mut Rng, u64) -> u64| -> Vec<u64> {
        (0..13_000).map(|index| generate_key(&mut rng, index)).collect()
    };
    let uniform_keys = generate_keys(&|rng, _| rng.u32(..).into());
    for width in [4, 8] {
        assert!(check_bucketed_shuffle(width, &uniform_keys, limits)?);
        assert!(check_bucketed_shuffle(width, &uniform_keys[..3000], limits)?, "one run");
        assert!(check_bucketed_shuffle(width, &generate_keys(&|rng, _| rng.u64(..200)), limits)?, "repeated keys");
        assert!(!check_bucketed_shuffle(width, &generate_keys(&|_, index| index), limits)?, "sorted keys");
    }
    assert!(check_bucketed_shuffle(8, &generate_keys(&|rng, _| rng.u64(1 << 50..)), limits)?, "keys up to the maximum");
    let keys_with_outliers = generate_keys(&|rng, index| if index % 2000 == 0 { u64::MAX } else { rng.u64(..5000) });
    assert!(check_bucketed_shuffle(8, &keys_with_outliers, limits)?, "outliers");
    assert!(!check_bucketed_shuffle(8, &generate_keys(&|rng, _| rng.u64(..) >> rng.u32(..56)), limits)?, "skewed keys");
    assert!(!check_bucketed_shuffle(8, &generate_keys(&|rng, index| rng.u64(..) * (index % 2)), limits)?, "hot key");
    assert!(!check_bucketed_shuffle(8, &uniform_keys, ShuffleLimits { max_in_memory_bytes: 80 << 10, ..limits })?);
    assert!(!check_bucketed_shuffle(8, &uniform_keys, ShuffleLimits { max_range_bytes: 256, ..limits })?);
    check_bucketed_shuffle(8, &uniform_keys, ShuffleLimits { fan_in: 2, ..limits }).map(drop)
}
