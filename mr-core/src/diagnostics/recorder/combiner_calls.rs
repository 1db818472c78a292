//! Reconstructs the combiner calls for the sampled records.

use itertools::Itertools;

use super::{
    recording::Recording,
    sample::{KeyInRun, MAX_ABRIDGED_VALUES, SampledRecord},
};

/// One key of one sorted run.
pub(crate) struct CombinedKey<'a> {
    /// 1-based index among the runs in the sample.
    pub run: usize,
    pub records: Vec<&'a SampledRecord>,
    /// Empty if the key has only one value in the run, so that the combiner was not called.
    pub calls: Vec<CombinerCall>,
    /// The number of the key's records before and after combining.
    pub input_count: u64,
    pub output_count: u64,
    /// Whether `calls` displays all those records.
    pub is_complete: bool,
}

impl CombinedKey<'_> {
    /// Lists several keys if a comparator treats them as equal.
    pub fn format_name(&self) -> String {
        self.records.iter().map(|record| record.key.to_string()).unique().join(", ")
    }
}

pub(crate) struct CombinerCall {
    /// The values in the order in which the combiner received them, or `…` for the calls that are not displayed.
    pub values: String,
    /// Empty if the combiner wrote no record with the key.
    pub result: String,
}

/// The sampled keys of each run, in the run's order.
pub(crate) fn collect_combined_keys<'a>(recording: &'a Recording) -> Vec<CombinedKey<'a>> {
    let records = || recording.sample.records().filter_map(|record| Some((record, record.run.as_ref()?)));
    let run_ids = records().map(|(record, run)| (record.worker, run.first_ordinal)).unique().collect_vec();
    let records_by_key = records().into_group_map_by(|&(record, run)| {
        let run_index = run_ids.iter().position(|id| *id == (record.worker, run.first_ordinal));
        (run_index.map_or(0, |index| index + 1), record.partition, &record.key_id)
    });
    let mut keys = Vec::new();
    for ((run_number, ..), members) in records_by_key.into_iter().sorted_by_key(|(order, _)| *order) {
        let run = members[0].1;
        let records = members.iter().map(|&(record, _)| record).sorted_by_key(|record| record.ordinal).collect_vec();
        let max_values = if recording.sample.is_complete { usize::MAX } else { MAX_ABRIDGED_VALUES };
        let displayed_records = &records[..records.len().min(max_values)];
        // A spill combiner receives every record, even if its key has only one.
        let is_called = run.input_count > 1 || recording.job.spec.spill_combiner.is_some();
        keys.push(CombinedKey {
            run: run_number,
            calls: if is_called { reconstruct_calls(displayed_records, run) } else { Vec::new() },
            input_count: run.input_count,
            output_count: run.output_count,
            is_complete: (displayed_records.len() as u64, run.output_values.len() as u64)
                == (run.input_count, run.output_count),
            records,
        });
    }
    keys
}

fn reconstruct_calls(records: &[&SampledRecord], run: &KeyInRun) -> Vec<CombinerCall> {
    let has_all_inputs = records.len() as u64 == run.input_count;
    let mut result = run.output_values.iter().join(", ");
    if run.output_count > run.output_values.len() as u64 {
        result += ", …";
    }
    if !run.is_hash_aggregated {
        let reversed_values = records.iter().rev().map(|record| &record.value).join(", ");
        let values = if has_all_inputs { format!("[{reversed_values}]") } else { format!("[…, {reversed_values}]") };
        return vec![CombinerCall { values, result }];
    }
    let mut calls = Vec::new();
    for ([new, earlier], result) in records.iter().filter_map(|record| record.aggregation_call.as_ref()) {
        calls.push(CombinerCall { values: format!("[{new}, {earlier}]"), result: result.to_string() });
    }
    if !has_all_inputs {
        calls.push(CombinerCall { values: "…".into(), result });
    }
    calls
}
