//! Serializes one job's recording as the JSON that the page renders. It holds statistics and user data, but no UI text.

use itertools::Itertools;
use serde_json::{Value, json};

use super::flow_diagram::FlowDiagram;
use crate::{
    api::counters::Counter,
    diagnostics::recorder::{
        excerpt,
        output_files::MAX_ROWS_PER_OUTPUT,
        recording::{PartitionRule, Recording, ReducerTotals},
        sample::Selection,
        timeline::{OUTPUT_LANE, Slot},
    },
    paths::job_file_names::TaskKind,
};

/// `step` is the job's 1-based number in its chain. `source` is that of the job to whose output `flow` links.
pub(super) fn serialize_job(recording: &Recording, flow: &FlowDiagram, step: usize, source: Option<usize>) -> Value {
    let hot_keys = recording.hot_keys.as_ref().map(|keys| {
        let keys = keys.iter();
        keys.map(
            |key| json!({ "name": key.name, "records": key.record_count, "key": flow.find_key_index(&key.group_id) }),
        )
        .collect_vec()
    });
    json!({
        "step": step,
        "source": source,
        "isComplete": flow.is_complete(),
        "name": excerpt::format_text(recording.job.spec.metadata.name.as_bytes()),
        "facts": serialize_summary(recording),
        "sample": serialize_sample(recording),
        "traced": serialize_traced_key(recording),
        "keys": flow.list_key_names(),
        "columns": flow.serialize_columns(),
        "timeline": serialize_timeline(recording),
        "hottest": hot_keys,
        "partitions": serialize_partitions(recording),
        "slowestReducer": find_top_reducer(recording, |reducer| reducer.time.as_nanos() as u64),
        "largestReducer": find_top_reducer(recording, |reducer| reducer.record_count),
        "files": serialize_files(recording),
        "counters": serialize_counters(recording),
    })
}

fn serialize_summary(recording: &Recording) -> Value {
    let files = || recording.totals.files.rows();
    let partition_rule = match recording.get_partition_rule() {
        PartitionRule::OneReducer => "oneReducer",
        PartitionRule::TotalOrder => "totalOrder",
        PartitionRule::Partitioner => "partitioner",
        PartitionRule::ValuePartitioner => "valuePartitioner",
        PartitionRule::Hash => "hash",
    };
    json!({
        "inputFiles": recording.input.files.len(),
        "inputBytes": recording.get_counter(Counter::BytesRead),
        "splits": recording.input.splits.len(),
        "inputNoun": recording.job.get_input_unit_name(),
        "mapIn": recording.get_counter(Counter::MapInputRecords),
        "mapOut": recording.get_counter(Counter::MapOutputRecords),
        "skipped": recording.get_counter(Counter::BadRecords),
        "runsCombiner": recording.runs_combiner(),
        "isSpillCombiner": recording.job.spec.spill_combiner.is_some(),
        "combineGroups": recording.totals.combiner_group_count,
        "combineIn": recording.get_counter(Counter::CombineInputRecords),
        "combineOut": recording.get_counter(Counter::CombineOutputRecords),
        "runs": recording.totals.run_count,
        "spilledRecords": recording.get_counter(Counter::SpilledRecords),
        "spilledBytes": recording.totals.spilled_bytes,
        "reducers": recording.job.reducer_count,
        "partitionRule": partition_rule,
        "groupedFields": recording.setup.grouping_field_count,
        "isIdentityReducer": !recording.job.spec.has_custom_reducer,
        "isPiped": recording.job.spec.extension.has_ungrouped_reduce,
        "hasAsynchronousOutput": recording.has_asynchronous_output(),
        "hasUnmatchedScriptOutput": recording.has_unmatched_script_output(),
        "reduceIn": recording.get_counter(Counter::ReduceInputRecords),
        "groups": recording.get_counter(Counter::ReduceInputGroups),
        "reduceOut": recording.get_counter(Counter::ReduceOutputRecords),
        "mapNamedOutputs": recording.count_named_outputs(TaskKind::Map),
        "reduceNamedOutputs": recording.count_named_outputs(TaskKind::Reduce),
        "syncsOutput": recording.job.settings.output.sync,
        "outputNoun": recording.get_output_noun(None),
        "outputRecords": files().map(|row| row.record_count).sum::<u64>(),
        "outputFiles": files().map(|row| row.file_count).sum::<u64>(),
        "printsOutput": recording.job.writes_to_stdout(),
        "threads": recording.setup.worker_count,
    })
}

fn serialize_sample(recording: &Recording) -> Value {
    let sample = &recording.sample;
    let selection = match sample.selection {
        Selection::FirstRecords => "firstRecords",
        Selection::TracedKey => "tracedKey",
        Selection::PreviousOutput => "previousOutput",
    };
    json!({
        "selection": selection,
        "coversInput": sample.covers_input(),
        "inputs": sample.count_inputs(),
        "records": sample.records().count(),
    })
}

fn serialize_traced_key(recording: &Recording) -> Option<Value> {
    let search = recording.search_result.as_ref()?;
    Some(json!({ "key": search.key, "records": search.record_count, "suggestions": search.suggestions }))
}

fn serialize_timeline(recording: &Recording) -> Value {
    let timeline = &recording.timeline;
    let used_slot_count = timeline.total_nanos.div_ceil(timeline.slot_nanos) as usize;
    let lanes = timeline.lanes.iter().map(|(&lane, slots)| {
        let compute_percentages = |slot: &Slot| slot.map(|nanos| (nanos * 100).div_ceil(timeline.slot_nanos));
        let slots = slots.iter().take(used_slot_count).map(compute_percentages).collect_vec();
        json!({ "thread": (lane != OUTPUT_LANE).then(|| lane + 1), "slots": slots })
    });
    json!({
        "totalNanos": timeline.total_nanos,
        "slotNanos": timeline.slot_nanos,
        "phases": timeline.phases,
        "lanes": lanes.collect_vec(),
    })
}

/// The input record count and the time of each reducer, or of each range of reducers if there are many.
fn serialize_partitions(recording: &Recording) -> Vec<Value> {
    let reducers = &recording.totals.reducers;
    let reducers_per_row = reducers.len().div_ceil(MAX_ROWS_PER_OUTPUT).max(1);
    let rows = reducers.chunks(reducers_per_row).enumerate().map(|(row, reducers)| {
        let records = || reducers.iter().map(|reducer| reducer.record_count);
        let nanos = || reducers.iter().map(|reducer| reducer.time.as_nanos() as u64);
        json!({
            "first": row * reducers_per_row,
            "reducers": reducers.len(),
            "records": records().sum::<u64>(),
            "maxRecords": records().max(),
            "nanos": nanos().sum::<u64>(),
            "maxNanos": nanos().max(),
        })
    });
    rows.collect()
}

/// Describes the first reducer with the highest `measure`. Returns `None` for a map-only job.
fn find_top_reducer(recording: &Recording, measure: impl Fn(&ReducerTotals) -> u64) -> Option<Value> {
    let values = recording.totals.reducers.iter().map(measure).collect_vec();
    let (partition, value) = values.iter().enumerate().rev().max_by_key(|(_, value)| **value)?;
    let mean = values.iter().sum::<u64>() as f64 / values.len() as f64;
    Some(json!({ "partition": partition, "value": value, "mean": mean }))
}

fn serialize_files(recording: &Recording) -> Vec<Value> {
    let rows = recording.totals.files.rows().map(|row| {
        let noun = recording.get_output_noun(Some(row.output));
        json!({ "name": row.format_name(), "files": row.file_count, "records": row.record_count, "noun": noun, "bytes": row.bytes })
    });
    rows.collect()
}

/// The values are strings, since user counters may exceed the precision of JavaScript's numbers.
fn serialize_counters(recording: &Recording) -> Vec<[String; 3]> {
    let format_name = |name: &str| excerpt::format_text(name.as_bytes());
    let rows = recording.counters.signed().map(|(group, name, value)| {
        let magnitude = excerpt::format_number(value.unsigned_abs() as u64);
        [format_name(group), format_name(name), if value < 0 { format!("-{magnitude}") } else { magnitude }]
    });
    rows.collect()
}
