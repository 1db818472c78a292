//! Counts what each stage does not display, by subtracting the sample from the recorded totals.
//!
//! An omission within a displayed step, key or group is marked there. The counts here are the rest: for each stage, the
//! displayed items, those marks and these counts add up to its total.

use super::{combiner_calls::collect_combined_keys, recording::Recording, reduce_recorder::SampledReducer};
use crate::{api::counters::Counter, paths::job_file_names::TaskKind};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Stage {
    Input,
    Map,
    Combine,
    Shuffle,
    Reduce,
}

impl Stage {
    pub fn name(self) -> &'static str {
        match self {
            Self::Input => "input",
            Self::Map => "map",
            Self::Combine => "combine",
            Self::Shuffle => "shuffle",
            Self::Reduce => "reduce",
        }
    }
}

/// A count and a singular noun. `page/words.js` translates each noun.
pub(crate) type Amount = (u64, &'static str);

/// The groups and the output records of a displayed reducer that are neither displayed nor marked in its calls.
pub(crate) struct ReducerOmissions {
    pub group_count: u64,
    pub output_record_count: u64,
}

pub(crate) fn count_reducer_omissions(
    recording: &Recording,
    partition: usize,
    reducer: &SampledReducer,
) -> ReducerOmissions {
    let totals = &recording.totals.reducers[partition];
    ReducerOmissions {
        group_count: totals.group_count - reducer.groups.len() as u64,
        // In an output format's file, one record can contain several lines.
        output_record_count: totals
            .output_record_count
            .saturating_sub(reducer.outputs().map(|output| output.count).sum()),
    }
}

/// Returns the non-zero amounts that `stage` omits outside its displayed steps, keys and reducers.
pub(crate) fn count_omissions(recording: &Recording, stage: Stage) -> Vec<Amount> {
    let other_reducers = || {
        let reducers = recording.totals.reducers.iter().enumerate();
        reducers.filter(|(partition, _)| !recording.reducers.contains_key(partition)).map(|(_, totals)| totals)
    };
    let mut amounts = match stage {
        Stage::Input => {
            let noun = if recording.job.get_input_unit_name() == "line" { "input line" } else { "input record" };
            vec![(recording.totals.input_record_count - recording.sample.count_inputs(), noun)]
        }
        Stage::Map => {
            let outputs = || recording.sample.steps.iter().map(|step| &step.output);
            let records: u64 = outputs().map(|output| output.records.len() as u64 + output.omitted_record_count).sum();
            let total_named_record_count: u64 =
                recording.count_named_outputs(TaskKind::Map).iter().map(|(_, count)| count).sum();
            let sampled_named_record_count = outputs().map(|output| output.named_output.count).sum();
            vec![
                (recording.get_counter(Counter::MapOutputRecords) - records, "map output record"),
                (total_named_record_count.saturating_sub(sampled_named_record_count), "named output record"),
            ]
        }
        Stage::Combine => {
            let keys = collect_combined_keys(recording);
            let inputs: u64 = keys.iter().map(|key| key.input_count).sum();
            let outputs: u64 = keys.iter().map(|key| key.output_count).sum();
            vec![
                (recording.get_counter(Counter::CombineInputRecords) - inputs, "input record"),
                (recording.get_counter(Counter::CombineOutputRecords) - outputs, "output record"),
            ]
        }
        Stage::Shuffle => vec![
            (other_reducers().count() as u64, "reducer"),
            (other_reducers().map(|totals| totals.group_count).sum(), "group"),
        ],
        Stage::Reduce => vec![
            (other_reducers().count() as u64, "reducer"),
            (other_reducers().map(|totals| totals.output_record_count).sum(), recording.get_output_noun(None)),
        ],
    };
    amounts.retain(|&(count, _)| count > 0);
    amounts
}
