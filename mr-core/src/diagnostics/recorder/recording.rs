//! The data recorded for a completed run.

use std::{collections::BTreeMap, time::Duration};

use super::{
    excerpt,
    lineage::{LineId, Lineage},
    map_recorder::DisplayedSample,
    output_files::OutputFiles,
    reduce_recorder::SampledReducer,
    sample::Selection,
    setup::Setup,
    timeline::Timeline,
    top_keys::HotKey,
    traced_key::SearchResult,
};
use crate::{
    api::{
        MAIN_OUTPUT,
        counters::{Counter, Counters},
    },
    input::InputPlan,
    job::{settings::ResolvedJob, spec::Partitioning},
    paths::job_file_names::{PartName, TaskKind},
};

pub(crate) struct Recording<'a> {
    pub job: &'a ResolvedJob<'a>,
    pub input: &'a InputPlan,
    pub counters: &'a Counters,
    /// The lineage of the job whose output this job has read.
    pub previous: Option<&'a Lineage>,
    pub setup: Setup,
    pub search_result: Option<SearchResult>,
    pub sample: DisplayedSample,
    /// The displayed reducers, keyed by partition.
    pub reducers: BTreeMap<usize, SampledReducer>,
    pub totals: Totals,
    /// `None` if the keys were not counted.
    pub hot_keys: Option<Vec<HotKey>>,
    pub timeline: Timeline,
}

/// Statistics that the workers accumulate during the run.
#[derive(Default)]
pub(crate) struct Totals {
    pub input_record_count: u64,
    /// Keyed by split index.
    pub first_split_sizes: BTreeMap<usize, SplitSize>,
    pub run_count: u64,
    /// The sum of the runs' distinct key counts before the combiner.
    pub combiner_group_count: u64,
    /// The bytes of records that were written to the spill file, in all passes.
    pub spilled_bytes: u64,
    /// Indexed by partition.
    pub reducers: Vec<ReducerTotals>,
    pub files: OutputFiles,
}

#[derive(Default)]
pub(crate) struct SplitSize {
    pub bytes: u64,
    pub record_count: u64,
}

#[derive(Clone, Default)]
pub(crate) struct ReducerTotals {
    pub record_count: u64,
    pub group_count: u64,
    /// The record count of all its files, those of named outputs too.
    pub output_record_count: u64,
    /// `false` if the job has lazy output and the reducer wrote no record to the main output.
    pub has_part_file: bool,
    /// The time in its calls, summed over the workers, without that of writing its output.
    pub time: Duration,
}

/// How records are assigned to reducers.
#[derive(Clone, Copy)]
pub(crate) enum PartitionRule {
    OneReducer,
    TotalOrder,
    Partitioner,
    ValuePartitioner,
    Hash,
}

impl Recording<'_> {
    /// The engine's own count, which excludes any amount that the job has added to a built-in counter.
    pub fn get_counter(&self, counter: Counter) -> u64 {
        self.counters.get_measured_value(counter)
    }

    pub fn runs_combiner(&self) -> bool {
        self.job.uses_combiner_for(self.job.reducer_count)
    }

    pub fn has_asynchronous_output(&self) -> bool {
        self.job.spec.extension.has_asynchronous_output
    }

    /// Whether the reducers are scripts, and none of their output lines matches any of the sampled keys.
    pub fn has_unmatched_script_output(&self) -> bool {
        let scripts = || self.reducers.values().filter_map(|reducer| reducer.script_output.as_ref());
        self.sample.records().next().is_some()
            && scripts().next().is_some()
            && !scripts().any(|script| script.has_matching_line())
    }

    pub fn format_file_label(&self, split: usize) -> String {
        excerpt::format_text(self.input.files[self.input.splits[split].file].label().as_bytes())
    }

    /// In a job with several mappers, the 1-based number of a split's mapper.
    pub fn get_mapper_number(&self, split: usize) -> Option<usize> {
        (self.job.spec.inputs.len() > 1).then(|| self.input.mapper_index(self.input.splits[split].file) + 1)
    }

    /// The unit in which `output` is counted. `None` selects all outputs.
    pub fn get_output_noun(&self, output: Option<usize>) -> &'static str {
        let outputs = &self.job.spec.outputs;
        let outputs = output.map_or(&outputs[..], |output| &outputs[output..=output]);
        let is_typed = self.job.settings.step_io.output_types.is_some();
        if !is_typed && outputs.iter().all(|output| output.format.is_none()) { "line" } else { "record" }
    }

    /// The name of a reducer's file in the main output, if it has one.
    pub fn format_part_name(&self, partition: usize) -> Option<String> {
        let name = self.job.build_part_name(MAIN_OUTPUT, TaskKind::Reduce, partition);
        let name = PartName { suffix: &format_codec_suffix(self.job, MAIN_OUTPUT), ..name };
        self.totals.reducers[partition].has_part_file.then(|| name.to_string())
    }

    /// The name and the record count of each named output to which tasks of kind `task` wrote.
    pub fn count_named_outputs(&self, task: TaskKind) -> Vec<(&str, u64)> {
        let mut counts = BTreeMap::<_, u64>::new();
        for row in self.totals.files.rows().filter(|row| row.task == task && row.output != MAIN_OUTPUT) {
            *counts.entry(row.output).or_default() += row.record_count;
        }
        let get_name = |output: usize| match &self.job.spec.outputs[output] {
            spec if spec.has_paths => "write_to_file",
            spec => &spec.name,
        };
        counts.into_iter().map(|(output, count)| (get_name(output), count)).collect()
    }

    pub fn get_partition_rule(&self) -> PartitionRule {
        match self.job.spec.partitioning {
            _ if self.job.reducer_count == 1 => PartitionRule::OneReducer,
            Partitioning::TotalOrder => PartitionRule::TotalOrder,
            _ if !self.job.has_custom_partitioner() => PartitionRule::Hash,
            Partitioning::Custom { reads_values: true, .. } if !self.setup.display_types.has_sort_keys => {
                PartitionRule::ValuePartitioner
            }
            _ => PartitionRule::Partitioner,
        }
    }

    /// The ids of the displayed lines of the main output, in file order.
    pub fn list_output_line_ids(&self) -> Vec<LineId> {
        let reducer_lines = self.reducers.values().flat_map(SampledReducer::outputs).flat_map(|output| &output.lines);
        let reducer_lines = reducer_lines.filter(|line| !line.is_named_output).map(|line| line.id());
        self.sample.records().filter_map(|record| record.line_id).chain(reducer_lines).collect()
    }

    /// `step` is the job's 1-based number in its chain.
    pub fn to_lineage(&self, step: usize) -> Lineage {
        let is_traced = match self.sample.selection {
            Selection::FirstRecords => false,
            Selection::TracedKey => true,
            Selection::PreviousOutput => self.previous.is_some_and(|previous| previous.is_traced),
        };
        Lineage { step, is_traced, lines: self.list_output_line_ids() }
    }
}

/// The suffix that `--compress` appends to the file names of the output with index `output`.
pub(super) fn format_codec_suffix(job: &ResolvedJob, output: usize) -> String {
    job.get_output_codec(output).map(|codec| format!(".{}", codec.suffix())).unwrap_or_default()
}
