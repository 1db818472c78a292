//! Finds keys that have several values anywhere in the input, and their source records.
//!
//! A sample of lines misses a key whose values are far apart. So the real engine maps and sorts the whole input, which
//! respects the memory limit and groups each key's values.

use std::{collections::BTreeMap, hash::BuildHasher};

use anyhow::Result;
use foldhash::fast::FixedState;
use itertools::Itertools;

use super::{comparison::CheckContext, first_groups::FirstGroups};
use crate::{
    diagnostics::simulator::{
        MapRecord, OutputLimitExceeded, OwnedRecord,
        execution_variant::MapVariant,
        input_sample::{SampleFile, get_sample_read_limits},
    },
    exec,
    input::{InputPlan, read_records},
    job::{options::Options, settings::ResolvedJob},
};

/// This many of a key's values are always retained. Up to as many more are retained if they are distinct.
const BASE_VALUES_PER_KEY: usize = 6;
/// A combiner that computes a mean of means needs this many values to produce a wrong result.
const MIN_CONCLUSIVE_VALUES: usize = 3;

pub(super) struct RepeatedKeys {
    /// Some values of each retained key, in input order.
    pub records: Vec<MapRecord>,
    pub retained_key_count: usize,
    /// The number of keys in the input that have several values.
    pub key_count: u64,
    /// See [`FirstGroups`]. Empty unless `needs_groups` was set.
    pub first_groups: Vec<MapRecord>,
}

/// Retains the repeated keys that are most likely to expose a bug, up to `max_bytes`.
struct KeySelector {
    /// Ranked by (distinct value count, value count, key hash). The hash spreads the selection over the key space.
    records_by_rank: BTreeMap<(usize, usize, u64), Vec<MapRecord>>,
    bytes: usize,
    max_bytes: usize,
    key_count: u64,
}

impl KeySelector {
    fn offer_key(&mut self, key: &[u8], reversed_values: &[&[u8]]) {
        self.key_count += 1;
        let is_new = |&index: &usize| !reversed_values[..index].contains(&reversed_values[index]);
        let distinct_count = (0..reversed_values.len()).filter(is_new).take(MIN_CONCLUSIVE_VALUES).count();
        let rank =
            (distinct_count, reversed_values.len().min(MIN_CONCLUSIVE_VALUES), FixedState::default().hash_one(key));
        let bytes: usize = reversed_values.iter().map(|value| MapRecord::estimate_memory(key, value)).sum();
        // This key would be evicted first, so skip copying it.
        if self.bytes + bytes > self.max_bytes
            && self.records_by_rank.first_key_value().is_some_and(|(lowest_rank, _)| rank < *lowest_rank)
        {
            return;
        }
        let to_record = |value: &&[u8]| MapRecord { key: key.into(), value: value.to_vec(), split: 0 };
        let records = reversed_values.iter().rev().map(to_record).collect_vec();
        self.bytes += bytes;
        self.records_by_rank.insert(rank, records);
        while self.bytes > self.max_bytes
            && let Some((_, evicted_records)) = self.records_by_rank.pop_first()
        {
            self.bytes -= evicted_records.iter().map(MapRecord::memory_bytes).sum::<usize>();
        }
    }
}

pub(super) fn find_repeated_keys(
    context: &CheckContext,
    options: &Options,
    input: &InputPlan,
    needs_groups: bool,
) -> Result<RepeatedKeys> {
    let max_bytes = (context.budget.max_bytes / 2).min(4 << 20);
    // The shuffle's memory is kept small, since memory that the allocator retains is unavailable to the real run.
    let shuffle_memory = Some(4 * context.budget.max_bytes as u64);
    let options = Options { reducers: Some(1), no_combiner: true, shuffle_memory, ..options.clone() };
    let mut job = ResolvedJob::new(context.job.spec, &options)?;
    // An inner step of a chain ignores the reducer count in its options.
    job.reducer_count = 1;
    job.settings.conf = context.job.settings.conf.clone();

    let mut selector = KeySelector { records_by_rank: BTreeMap::new(), bytes: 0, max_bytes, key_count: 0 };
    let mut first_groups = FirstGroups::new(max_bytes / 2);
    exec::map_and_sort(&job, input, &(), |merged_range, _| {
        if needs_groups && !first_groups.is_full() {
            merged_range.iter().for_each(|(key, value)| {
                first_groups.offer_record(key, value, context.compute_logical_group_id(key, value))
            });
        }
        let (mut records, mut values) = (merged_range.iter().peekable(), Vec::new());
        while let Some((key, first)) = records.next() {
            values.clear();
            values.push(first);
            while let Some((_, value)) = records.next_if(|(next, _)| *next == key) {
                let is_within_limit = (key.len() + value.len().max(first.len())) * 4 * BASE_VALUES_PER_KEY <= max_bytes;
                if is_within_limit
                    && (values.len() < BASE_VALUES_PER_KEY
                        || values.len() < 2 * BASE_VALUES_PER_KEY && !values.contains(&value))
                {
                    values.push(value);
                }
            }
            if values.len() > 1 {
                selector.offer_key(key, &values);
            }
        }
        Ok(())
    })?;
    Ok(RepeatedKeys {
        retained_key_count: selector.records_by_rank.len(),
        key_count: selector.key_count,
        records: selector.records_by_rank.into_values().flatten().collect(),
        first_groups: first_groups.finish(),
    })
}

/// Finds, for each of `targets`, an input record whose map output satisfies `matches`.
pub(super) fn find_sources(
    context: &CheckContext,
    input: &InputPlan,
    targets: &[MapRecord],
    matches: fn(&MapRecord, &MapRecord) -> bool,
) -> Vec<SampleFile> {
    let (limits, batch_bytes) = (get_sample_read_limits(context.job), context.budget.max_bytes / 4);
    let mut search = SourceSearch { context, targets: targets.into(), matches };
    let mut sources = Vec::new();
    for file_index in 0..input.files.len() {
        if search.targets.is_empty() {
            break;
        }
        let (mut source_file, mut batch, mut bytes) =
            (SampleFile::from_input(context.job, input, file_index, Vec::new()), Vec::new(), 0);
        // Read errors are ignored: the remaining records are not found.
        let _ = read_records(&input.files[file_index], input.reader_config(file_index), &limits, |block| {
            for record in OwnedRecord::copy_from_block(block) {
                bytes += record.bytes.len() + size_of::<OwnedRecord>() * 4;
                batch.push(record);
                if bytes >= batch_bytes {
                    search.bisect_records(&std::mem::take(&mut batch), &mut source_file);
                    bytes = 0;
                }
            }
            Ok(!search.targets.is_empty())
        });
        search.bisect_records(&batch, &mut source_file);
        sources.extend(Some(source_file).filter(|file| !file.records.is_empty()));
    }
    sources
}

struct SourceSearch<'a> {
    context: &'a CheckContext<'a>,
    targets: Vec<MapRecord>,
    matches: fn(&MapRecord, &MapRecord) -> bool,
}

impl SourceSearch<'_> {
    /// Adds the source records among `records` to `source_file`. It bisects because a mapper may delay its output.
    fn bisect_records(&mut self, records: &[OwnedRecord], source_file: &mut SampleFile) {
        if records.is_empty() || self.targets.is_empty() {
            return;
        }
        let mapping = MapVariant { splits_per_file: Some(1), ..MapVariant::default() };
        let find_target = |targets: &[MapRecord], map_record: &MapRecord| {
            targets.iter().position(|target| (self.matches)(target, map_record))
        };
        let matching_records = match self.context.simulator.map(&[source_file.with_records(records.into())], mapping) {
            Ok(map_result) => Some(
                map_result
                    .records
                    .into_iter()
                    .filter(|map_record| find_target(&self.targets, map_record).is_some())
                    .collect_vec(),
            ),
            Err(error) if error.is::<OutputLimitExceeded>() => None,
            Err(_) => return,
        };
        match (records, matching_records) {
            (_, Some(matching_records)) if matching_records.is_empty() => {}
            ([record], matching_records) => {
                for map_record in matching_records.iter().flatten() {
                    find_target(&self.targets, map_record).map(|index| self.targets.remove(index));
                }
                source_file.records.extend(matching_records.map(|_| record.clone()));
            }
            _ => {
                let (first_half, second_half) = records.split_at(records.len() / 2);
                self.bisect_records(first_half, source_file);
                self.bisect_records(second_half, source_file);
            }
        }
    }
}

#[test]
fn large_keys_do_not_evict_small_keys_within_byte_limit() {
    let mut selector = KeySelector { records_by_rank: BTreeMap::new(), bytes: 0, max_bytes: 50_000, key_count: 0 };
    selector.offer_key(b"large", &[&[1; 10_000], &[2; 10_000], &[3; 10_000]]);
    selector.offer_key(b"small", &[b"1", b"2"]);
    selector.offer_key(b"too large", &[&[1; 20_000], &[1; 20_000]]);
    assert!(selector.records_by_rank.values().map(|records| &records[0].key[..]).eq([b"small", b"large"]));
}
