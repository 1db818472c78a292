//! Records the map phase. It builds one sample for each applicable [`Selection`], because the one to display is not
//! known until the phase has ended.

use std::{borrow::Cow, mem, ops::Range, sync::Mutex};

use foldhash::HashMap;
use mr_io::sync::lock;

use super::{
    excerpt::fingerprint_key,
    lineage::{LineId, LineIndexes, Lineage, hash_line},
    map_sampler::MapSampler,
    run_counts::KeyCount,
    sample::{
        KeyInRun, MAX_COMPLETE_RECORDS, MAX_SMALL_INPUT_BYTES, Sample, SampledRecord, SampledStep, Selection,
        is_small_input,
    },
    setup::Setup,
};
use crate::{
    api::Block,
    exec::MapStep,
    input::{InputPlan, Position},
    shuffle::FilledRun,
};

/// In a large input, a split of more than this many bytes is treated as large.
const LARGE_INPUT_SMALL_SPLIT_BYTES: u64 = 1024;

/// State shared by all workers.
pub(super) struct MapRecorder<'a> {
    input: &'a InputPlan,
    has_asynchronous_output: bool,
    /// A split of up to this many bytes is sampled from its start.
    max_small_split_bytes: u64,
    previous_line_indexes: Option<LineIndexes>,
    is_previous_traced: bool,
    /// In descending order of precedence.
    selections: Vec<Selection>,
    /// One for each of `selections`.
    samples: Mutex<Vec<Sample>>,
}

/// Per-worker state of a [`MapRecorder`].
pub(super) struct WorkerSamplers {
    worker: usize,
    /// One for each of the recorder's selections.
    pub samplers: Vec<MapSampler>,
    /// The ordinals of the map output records in the worker's latest run.
    run_ordinals: Range<u64>,
}

/// The sample that the trace and the report display.
pub(crate) struct DisplayedSample {
    pub selection: Selection,
    /// Whether it has all the records that its selection matches.
    pub is_complete: bool,
    pub steps: Vec<SampledStep>,
}

impl DisplayedSample {
    pub fn records(&self) -> impl Iterator<Item = &SampledRecord> {
        self.steps.iter().flat_map(|step| &step.output.records)
    }

    pub fn count_inputs(&self) -> u64 {
        self.steps.iter().filter(|step| step.has_input()).count() as u64
    }

    /// Whether it has every input record and every map output record.
    pub fn covers_input(&self) -> bool {
        self.is_complete && self.selection == Selection::FirstRecords
    }
}

impl<'a> MapRecorder<'a> {
    /// `previous` is the lineage of the job whose output is `input`.
    pub fn new(
        input: &'a InputPlan,
        has_asynchronous_output: bool,
        has_traced_key: bool,
        previous: Option<&Lineage>,
    ) -> Self {
        let previous = previous.filter(|lineage| !lineage.lines.is_empty());
        let mut selections = Vec::from_iter(has_traced_key.then_some(Selection::TracedKey));
        selections.extend((previous.is_some() && !has_asynchronous_output).then_some(Selection::PreviousOutput));
        selections.push(Selection::FirstRecords);
        let is_large_input = is_small_input(&input.files) == Some(false);
        Self {
            input,
            has_asynchronous_output,
            max_small_split_bytes: if is_large_input { LARGE_INPUT_SMALL_SPLIT_BYTES } else { MAX_SMALL_INPUT_BYTES },
            previous_line_indexes: previous.map(|lineage| LineIndexes::new(&lineage.lines)),
            is_previous_traced: previous.is_some_and(|lineage| lineage.is_traced),
            samples: Mutex::new(selections.iter().map(|_| Sample::default()).collect()),
            selections,
        }
    }

    pub fn create_samplers(&self, worker: usize) -> WorkerSamplers {
        let create_sampler = |&selection| MapSampler::new(selection, worker, self.has_asynchronous_output);
        WorkerSamplers { worker, samplers: self.selections.iter().map(create_sampler).collect(), run_ordinals: 0..0 }
    }

    fn set_position(&self, state: &mut WorkerSamplers, position: Position) {
        if state.samplers[0].position != Some(position) {
            let is_large_split = self.input.splits[position.split].len > self.max_small_split_bytes;
            for (sampler, sample) in state.samplers.iter_mut().zip(&*lock(&self.samples)) {
                sampler.set_position(position, is_large_split, sample.has_capacity_at((position, 0)));
            }
        }
    }

    fn format_input<'r>(&self, split: usize, record: &'r [u8]) -> Cow<'r, [u8]> {
        self.input.reader_config(self.input.splits[split].file).display_record(record)
    }

    /// Returns the id of an input record, given as `text`, if the previous job displays it as a line of its output.
    fn find_previous_line(&self, split: usize, text: &[u8]) -> Option<LineId> {
        let previous_line_indexes = self.previous_line_indexes.as_ref()?;
        let file_name = self.input.files[self.input.splits[split].file].label().rsplit('/').next()?;
        Some(hash_line(file_name, text)).filter(|&id| previous_line_indexes.contains(id))
    }

    pub fn find_observed_record(
        &self,
        state: &mut WorkerSamplers,
        position: Position,
        block: &Block,
        mut indexes: Range<usize>,
    ) -> Option<usize> {
        self.set_position(state, position);
        let mut active_samplers = state.samplers.iter().filter(|sampler| sampler.needs_input()).peekable();
        active_samplers.peek()?;
        if active_samplers.any(|sampler| sampler.selection != Selection::PreviousOutput) {
            return Some(indexes.start);
        }
        let split = position.split;
        indexes.find(|&index| self.find_previous_line(split, &self.format_input(split, block.get(index).1)).is_some())
    }

    pub fn start_step(&self, state: &mut WorkerSamplers, position: Position, step: MapStep) {
        self.set_position(state, position);
        let text =
            if let MapStep::Record(_, bytes) = step { Some(self.format_input(position.split, bytes)) } else { None };
        let input_id = text.as_ref().and_then(|text| self.find_previous_line(position.split, text));
        for sampler in &mut state.samplers {
            sampler.start_step(step, text.as_deref().unwrap_or_default(), input_id);
        }
    }

    pub fn finish_step(&self, state: &mut WorkerSamplers) {
        for (index, sampler) in state.samplers.iter_mut().enumerate() {
            if sampler.finish_step().is_some_and(|step| !lock(&self.samples)[index].offer(step)) {
                sampler.skip_rest_of_position();
            }
        }
    }

    /// Records the `counts` of the sampled keys in a `run` that the combiner processes.
    pub fn add_combiner_input<'k>(
        &self,
        state: &mut WorkerSamplers,
        run: &FilledRun,
        counts: impl Iterator<Item = KeyCount<'k>>,
    ) {
        let first_ordinal = state.run_ordinals.end;
        state.run_ordinals = first_ordinal..first_ordinal + run.input_record_count;
        let keys = counts.map(|count| (count.key, count));
        self.update_records_in_run(state, keys, |record, count| {
            if run.is_aggregated || record.partition == count.partition {
                let (is_hash_aggregated, input_count) = (run.is_aggregated, count.record_count);
                record.run = Some(KeyInRun { first_ordinal, is_hash_aggregated, input_count, ..KeyInRun::default() });
            }
        });
    }

    /// Records the values of the sampled keys in `records`, which the combiner wrote for the worker's latest run.
    pub fn add_combiner_output(&self, state: &mut WorkerSamplers, records: &[u8], setup: &Setup) {
        let keys = setup.layout.run_framing().records(records).map(|(sorted_key, value)| {
            let (partition, key) = setup.layout.split_key(sorted_key);
            (key, (partition, key, value))
        });
        self.update_records_in_run(state, keys, |record, (partition, key, value)| {
            if let Some(run) = record.run.as_mut().filter(|_| record.partition == partition) {
                run.output_count += 1;
                if run.output_values.len() < MAX_COMPLETE_RECORDS {
                    run.output_values.push(setup.decode_fields(key, value).1);
                }
            }
        });
    }

    /// For each of `keys`, calls `update` for the sampled records with that key in the worker's latest run.
    fn update_records_in_run<'k, T: Copy>(
        &self,
        state: &mut WorkerSamplers,
        keys: impl Iterator<Item = (&'k [u8], T)>,
        update: impl Fn(&mut SampledRecord, T),
    ) {
        let mut samples = lock(&self.samples);
        let sampled_outputs =
            samples.iter_mut().flat_map(|sample| sample.steps.values_mut()).map(|step| &mut step.output);
        let outputs = sampled_outputs.chain(state.samplers.iter_mut().map(|sampler| &mut sampler.output));
        let mut records_by_key = HashMap::<_, Vec<_>>::default();
        for record in outputs.flat_map(|output| &mut output.records) {
            if record.worker == state.worker && state.run_ordinals.contains(&record.ordinal) {
                records_by_key.entry(record.key_id.clone()).or_default().push(record);
            }
        }
        if records_by_key.is_empty() {
            return;
        }
        for (key, item) in keys {
            for record in records_by_key.get_mut(&*fingerprint_key(key)).into_iter().flatten() {
                update(record, item);
            }
        }
    }

    /// Chooses the sample to display, after the map phase has read `input_count` records. If no mapper wrote the traced
    /// key, the step of a chain displays another sample, and a single job displays none.
    pub fn finish(&self, input_count: u64, is_chain_step: bool) -> DisplayedSample {
        let samples = mem::take(&mut *lock(&self.samples));
        let covers_input = samples.last().is_some_and(|first_records| {
            first_records.has_all_offered_output() && first_records.count_inputs() == input_count
        });
        let is_displayed = |(selection, sample): &(Selection, Sample)| match selection {
            Selection::TracedKey => !sample.steps.is_empty() || !is_chain_step,
            Selection::PreviousOutput => !sample.steps.is_empty() && (self.is_previous_traced || !covers_input),
            Selection::FirstRecords => true,
        };
        let mut candidates = self.selections.iter().copied().zip(samples);
        let (selection, sample) = candidates.find(is_displayed).expect("the first records are always sampled");
        let is_complete =
            if selection == Selection::FirstRecords { covers_input } else { sample.has_all_offered_output() };
        let sample = if is_complete { sample } else { sample.abridge(self.has_asynchronous_output) };
        DisplayedSample { selection, is_complete, steps: sample.steps.into_values().collect() }
    }
}
