//! Minimizes a counterexample by removing whole records (delta debugging).

use std::slice;

use itertools::Itertools;

use super::{
    budget::CheckBudget,
    comparison::{CheckContext, CheckInput, Counterexample},
    rounding::subtract_multiset,
};
use crate::diagnostics::simulator::OwnedRecord;

/// Processing this many bytes of a long record costs as much as processing one more record.
const BYTES_PER_RECORD: usize = 64;
/// An input with more records than this is first filtered by the key whose output differs.
const MAX_UNFILTERED_RECORDS: usize = 256;

pub(super) fn shrink_counterexample(context: &CheckContext, mut counterexample: Counterexample) -> Counterexample {
    context
        .progress
        .start_stage(format!("shrinking the counterexample for {}", counterexample.variation.invariant.name()));
    let (cost_limit, mut record_cost) = (context.compute_startup_cost() + CheckBudget::MAX_SEARCH_COST, 0);
    let original_input = counterexample.input.clone();
    let differing_key = find_differing_key(&counterexample);
    let mut reproduces_violation = |smaller_input: CheckInput| {
        record_cost += estimate_cost(&smaller_input);
        if context.compute_startup_cost() + record_cost > cost_limit {
            return None;
        }
        // An input that the job rejects is not a counterexample.
        let smaller_counterexample = context
            .dry_run(&smaller_input)
            .find_counterexample(slice::from_ref(&counterexample.variation))
            .ok()
            .flatten();
        Some(smaller_counterexample.map(|smaller_counterexample| counterexample = smaller_counterexample).is_some())
    };
    let completion = match original_input {
        CheckInput::MapOutput(mut records) => {
            // Sorting makes each key's values adjacent, so that half of the records holds complete groups.
            records.sort_by(|a, b| a.key.cmp(&b.key));
            minimize_items(records, |records| reproduces_violation(CheckInput::MapOutput(records.into())))
        }
        CheckInput::Files(files) => {
            let indexed_files = files.iter().enumerate();
            let records = indexed_files
                .flat_map(|(file_index, file)| file.records.iter().map(move |record| (file_index, record)));
            let to_sample_file = |records: &[(usize, &OwnedRecord)]| {
                files[records[0].0].with_records(records.iter().map(|(_, record)| (*record).clone()).collect())
            };
            let mut is_failing = |records: &[(usize, &OwnedRecord)]| {
                reproduces_violation(CheckInput::Files(
                    records.chunk_by(|a, b| a.0 == b.0).map(to_sample_file).collect_vec(),
                ))
            };
            let mut records = records.collect_vec();
            if let Some(key) = differing_key.filter(|_| records.len() > MAX_UNFILTERED_RECORDS) {
                let mut key_records = records.clone();
                key_records.retain(|(_, record)| contains_all_words(&record.bytes, key.as_bytes()));
                if !key_records.is_empty() && is_failing(&key_records) == Some(true) {
                    records = key_records;
                }
            }
            minimize_items(records, is_failing)
        }
    };
    counterexample.is_minimal = completion.is_some();
    counterexample
}

/// Returns the first field of an output line that the variation changes, if one key can violate the invariant.
fn find_differing_key(counterexample: &Counterexample) -> Option<String> {
    let Counterexample { variation, baseline, varied_output, .. } = counterexample;
    let varied_output = varied_output.as_ref().ok().filter(|_| variation.invariant.requires_multiple_values())?;
    let differing_lines = subtract_multiset(&baseline.lines, &varied_output.lines);
    differing_lines.first()?.split_whitespace().next().map(String::from)
}

/// Whether each word of `key` is also a word of `record`. The record is then likely to be mapped to that key.
fn contains_all_words(record: &[u8], key: &[u8]) -> bool {
    let is_delimiter = |byte: &u8| byte.is_ascii() && !byte.is_ascii_alphanumeric();
    key.split(is_delimiter).all(|word| word.is_empty() || record.split(is_delimiter).any(|other| other == word))
}

fn estimate_cost(input: &CheckInput) -> usize {
    let compute_record_cost = |bytes: usize| 1 + bytes / BYTES_PER_RECORD;
    match input {
        CheckInput::Files(files) => {
            files.iter().flat_map(|file| &file.records).map(|record| compute_record_cost(record.bytes.len())).sum()
        }
        CheckInput::MapOutput(records) => {
            records.iter().map(|record| compute_record_cost(record.key.len() + record.value.len())).sum()
        }
    }
}

/// Calls `is_failing` on successively smaller subsequences of `items`, until no single item can be removed or it
/// returns `None`. The last subsequence that it accepts is the smallest, and is not empty.
fn minimize_items<T: Clone>(mut items: Vec<T>, mut is_failing: impl FnMut(&[T]) -> Option<bool>) -> Option<()> {
    // Most bugs reproduce on the first few records, which are cheap to test.
    let mut len = 4;
    while len < items.len() && !is_failing(&items[..len])? {
        len *= 4;
    }
    items.truncate(len);

    let mut chunk_len = items.len().div_ceil(2);
    while chunk_len > 0 {
        let (previous_len, mut end) = (items.len(), items.len());
        // Remove from the end first, so that the counterexample prefers the first lines.
        while end > 0 {
            let start = end.saturating_sub(chunk_len);
            let remaining_items = [&items[..start], &items[end..]].concat();
            if !remaining_items.is_empty() && is_failing(&remaining_items)? {
                items = remaining_items;
            }
            end = start;
        }
        if chunk_len > 1 || items.len() == previous_len {
            chunk_len = chunk_len.div_ceil(2).min(chunk_len - 1);
        }
    }
    Some(())
}

#[test]
fn minimization_removes_all_unneeded_items() {
    let mut smallest_items = Vec::new();
    minimize_items((0..1500).collect(), |items| {
        Some((items.contains(&499) && items.contains(&1123)).then(|| smallest_items = items.to_vec()).is_some())
    });
    assert_eq!(smallest_items, [499, 1123]);
}
