//! A sample: a subset of the mappers' steps, with the records written in them and their later processing.
//!
//! A step is one call of a mapper's `setup`, `map` or `cleanup`.

use std::collections::BTreeMap;

use itertools::Itertools;

use super::{fields::Fields, lineage::LineId, written_lines::WrittenLines};
use crate::input::{InputFile, Position};

/// A sample is displayed completely if it has up to this many input records, and up to this many output records.
pub(super) const MAX_COMPLETE_RECORDS: usize = 400;

/// The limits of a sample that cannot be complete, and is therefore kept short enough to read.
const MAX_ABRIDGED_RECORDS: usize = 60;
const MAX_ABRIDGED_RECORDS_PER_STEP: usize = 20;
const MAX_ABRIDGED_INPUTS_PER_SCRIPT: usize = 10;
pub(super) const MAX_ABRIDGED_LINES: usize = 4;
pub(super) const MAX_ABRIDGED_VALUES: usize = 8;

/// Each record of a large split counts as this many towards the limits.
const LARGE_SPLIT_WEIGHT: usize = 4;

pub(super) const MAX_SMALL_INPUT_BYTES: u64 = 256 << 10;

/// Whether the input is small enough for one thread. `None` if its size is unknown, as for a pipe.
pub(super) fn is_small_input(files: &[InputFile]) -> Option<bool> {
    /// Opening a file takes about as long as reading this many bytes.
    const BYTES_PER_FILE: u64 = 256;
    Some(files.iter().map(|file| Some(file.len()? + BYTES_PER_FILE)).sum::<Option<u64>>()? <= MAX_SMALL_INPUT_BYTES)
}

/// The rule by which a sample selects its steps.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Selection {
    /// The first input records.
    FirstRecords,
    /// The steps that write the key of `--trace-key`, and only their records with that key.
    TracedKey,
    /// The input records that the previous job of the chain displays as its output.
    PreviousOutput,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Method {
    #[default]
    Setup,
    /// `map`, for the input record at this offset in its file.
    Map(u64),
    Cleanup,
    /// Holds all the output of one mapper with asynchronous output. That mapper's `Map` steps have none.
    Script,
}

/// The sort key that puts steps in input order: a position, and the step's sequence number at that position.
pub(super) type StepOrder = (Position, u64);

#[derive(Default)]
pub(crate) struct SampledStep {
    pub order: StepOrder,
    pub method: Method,
    pub is_in_large_split: bool,
    /// The input record, formatted for display.
    pub input: String,
    /// Set if the input record may be a line of the previous job's output.
    pub input_id: Option<LineId>,
    pub output: StepOutput,
}

#[derive(Default)]
pub(crate) struct StepOutput {
    pub records: Vec<SampledRecord>,
    /// The number of further records that the step wrote. If a key is traced, only its records count.
    pub omitted_record_count: u64,
    /// In a map-only job, the file to which the records went.
    pub part_file: Option<String>,
    pub named_output: WrittenLines,
}

impl SampledStep {
    pub fn split(&self) -> usize {
        self.order.0.split
    }

    pub fn has_input(&self) -> bool {
        matches!(self.method, Method::Map(_))
    }

    /// The input record's offset, or else the name of the method.
    pub fn format_label(&self) -> String {
        match self.method {
            Method::Setup => "setup".into(),
            Method::Map(offset) => offset.to_string(),
            Method::Cleanup => "cleanup".into(),
            Method::Script => "script".into(),
        }
    }

    /// The weighted counts of its input records and its output records.
    fn compute_size(&self) -> [usize; 2] {
        let output_count = self.output.records.len() + self.output.named_output.lines.len();
        let weight = if self.is_in_large_split { LARGE_SPLIT_WEIGHT } else { 1 };
        [usize::from(self.has_input()) * weight, output_count * weight]
    }
}

/// A record that a mapper wrote.
pub(crate) struct SampledRecord {
    pub key: Fields,
    pub value: Fields,
    /// A prefix of the key in the output format, if the job has asynchronous output.
    pub printed_key: Vec<u8>,
    /// The [fingerprints](super::excerpt::fingerprint_key) of the whole key and of its grouping fields.
    pub key_id: Vec<u8>,
    pub group_id: Vec<u8>,
    /// 0 in a total order, where the partition is not known until the reduce phase.
    pub partition: usize,
    pub worker: usize,
    /// Its sequence number among the worker's map output records.
    pub ordinal: u64,
    /// In a map-only job, the record's line in the part file.
    pub line_id: Option<LineId>,
    /// The arguments and result of the combiner call that merged its value into the key's partial aggregate, if any.
    pub aggregation_call: Option<([Fields; 2], Fields)>,
    /// Set when its run is flushed, if the job runs a combiner.
    pub run: Option<KeyInRun>,
}

/// What the combiner did with a record's key in the run that contains the record.
#[derive(Default)]
pub(crate) struct KeyInRun {
    /// The ordinal of the run's first record, which identifies the run within its worker.
    pub first_ordinal: u64,
    /// Whether the combiner was called on two values at a time, during hash aggregation.
    pub is_hash_aggregated: bool,
    /// The number of the key's records before and after combining.
    pub input_count: u64,
    pub output_count: u64,
    /// The first values after combining.
    pub output_values: Vec<Fields>,
}

/// Retains the first steps in input order, regardless of the order in which workers offer them.
#[derive(Default)]
pub(super) struct Sample {
    pub steps: BTreeMap<StepOrder, SampledStep>,
    /// The sum of the sizes of `steps`.
    size: [usize; 2],
    /// The first step that did not fit. All later steps are rejected too, so that the sample has no gaps.
    first_rejected_order: Option<StepOrder>,
}

impl Sample {
    pub fn has_capacity_at(&self, order: StepOrder) -> bool {
        self.first_rejected_order.is_none_or(|rejected_order| order < rejected_order)
    }

    /// Returns whether `step` was accepted.
    pub fn offer(&mut self, step: SampledStep) -> bool {
        let order = step.order;
        if self.has_capacity_at(order) {
            let [input_size, output_size] = step.compute_size();
            self.size = [self.size[0] + input_size, self.size[1] + output_size];
            self.steps.insert(order, step);
            self.shrink_to(MAX_COMPLETE_RECORDS);
        }
        self.has_capacity_at(order)
    }

    fn shrink_to(&mut self, max_records: usize) {
        while self.steps.len() > 1 && self.size.iter().any(|&count| count > max_records) {
            let Some((order, step)) = self.steps.pop_last() else { break };
            let [input_size, output_size] = step.compute_size();
            self.size = [self.size[0] - input_size, self.size[1] - output_size];
            self.first_rejected_order = Some(order);
        }
    }

    pub fn count_inputs(&self) -> u64 {
        self.steps.values().filter(|step| step.has_input()).count() as u64
    }

    /// Whether it has all the output of every step that was offered.
    pub fn has_all_offered_output(&self) -> bool {
        let is_complete = |output: &StepOutput| output.omitted_record_count + output.named_output.omitted_count() == 0;
        self.first_rejected_order.is_none() && self.steps.values().all(|step| is_complete(&step.output))
    }

    /// Reduces the sample to the limits for an incomplete one.
    pub fn abridge(self, has_asynchronous_output: bool) -> Self {
        let mut abridged_sample = Self::default();
        for (_, split_steps) in &self.steps.into_values().chunk_by(SampledStep::split) {
            for (index, mut step) in split_steps.enumerate() {
                if has_asynchronous_output && step.has_input() && index >= MAX_ABRIDGED_INPUTS_PER_SCRIPT {
                    continue;
                }
                step.output.abridge();
                abridged_sample.offer(step);
                abridged_sample.shrink_to(MAX_ABRIDGED_RECORDS);
            }
        }
        abridged_sample
    }
}

impl StepOutput {
    fn abridge(&mut self) {
        self.omitted_record_count += self.records.len().saturating_sub(MAX_ABRIDGED_RECORDS_PER_STEP) as u64;
        self.records.truncate(MAX_ABRIDGED_RECORDS_PER_STEP);
        self.named_output.lines.truncate(MAX_ABRIDGED_LINES);
        for run in self.records.iter_mut().filter_map(|record| record.run.as_mut()) {
            run.output_values.truncate(MAX_ABRIDGED_VALUES);
        }
    }
}
