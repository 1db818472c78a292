//! Converts the mapper calls of one worker to the [`SampledStep`]s of one [`Selection`].

use std::mem;

use super::{
    excerpt,
    excerpt::fingerprint_key,
    fields::Fields,
    lineage::LineId,
    sample::{MAX_COMPLETE_RECORDS, Method, SampledRecord, SampledStep, Selection, StepOutput},
    setup::Setup,
    traced_key::{KeySearch, TracedKey},
    written_lines::{OutputChunk, WrittenLines},
};
use crate::{
    api::MAIN_OUTPUT, exec::MapStep, input::Position, job::settings::ResolvedJob, shuffle::AggregateCall,
    util::buffer::Buffer,
};

/// A small split is sampled from its start. A large split contributes few records, so that the sample covers several
/// splits.
const MAX_INPUTS_PER_LARGE_SPLIT_MORSEL: usize = 2;
const MAX_RECORDS_PER_LARGE_SPLIT_STEP: usize = 3;

pub(super) struct MapSampler {
    pub selection: Selection,
    pub search: KeySearch,
    /// `None` before the worker's first step.
    pub position: Option<Position>,
    worker: usize,
    /// If so, `output` accumulates from the mapper's `setup` to its `cleanup`.
    has_asynchronous_output: bool,
    /// How many more input records at this position may be sampled.
    remaining_input_count: usize,
    /// The current step, without its output.
    step: SampledStep,
    is_step_selected: bool,
    /// A prefix of the step's input record. It is escaped only if the step is added to the sample, which is rare when a
    /// key is traced.
    input_prefix: Vec<u8>,
    pub output: StepOutput,
    pub is_recording_output: bool,
    /// In a map-only job, the lines of all the records that the step has written.
    main_output: WrittenLines,
    /// The ordinals of the step's first record and of the worker's next.
    first_ordinal: u64,
    next_ordinal: u64,
    /// For each sampled record of the latest batch: its key's offset there, and its index in `output`.
    batch_sample_offsets: Vec<(usize, usize)>,
    printed_key: Buffer,
}

impl MapSampler {
    pub fn new(selection: Selection, worker: usize, has_asynchronous_output: bool) -> Self {
        Self {
            selection,
            search: KeySearch::default(),
            position: None,
            worker,
            has_asynchronous_output,
            remaining_input_count: 0,
            step: SampledStep::default(),
            is_step_selected: false,
            input_prefix: Vec::new(),
            output: StepOutput::default(),
            is_recording_output: false,
            main_output: WrittenLines::default(),
            first_ordinal: 0,
            next_ordinal: 0,
            batch_sample_offsets: Vec::new(),
            printed_key: Buffer::default(),
        }
    }

    /// Advances to a split's setup, one of its morsels, or its cleanup.
    pub fn set_position(&mut self, position: Position, is_in_large_split: bool, sample_has_capacity: bool) {
        if self.position.replace(position).is_some_and(|previous| previous.split != position.split) {
            self.is_recording_output = false;
        }
        let is_in_large_split = is_in_large_split && self.selection == Selection::FirstRecords;
        self.step = SampledStep { order: (position, 0), is_in_large_split, ..SampledStep::default() };
        self.remaining_input_count = match self.selection {
            _ if !sample_has_capacity => 0,
            _ if is_in_large_split => MAX_INPUTS_PER_LARGE_SPLIT_MORSEL,
            // A script's inputs must leave capacity for its output, which is offered after them.
            Selection::FirstRecords if self.has_asynchronous_output => MAX_COMPLETE_RECORDS,
            _ => usize::MAX,
        };
    }

    /// Whether another input record at this position may be sampled.
    pub fn needs_input(&self) -> bool {
        self.remaining_input_count > 0 && (self.selection == Selection::FirstRecords || !self.has_asynchronous_output)
    }

    pub fn skip_rest_of_position(&mut self) {
        self.remaining_input_count = 0;
    }

    /// `input` is the step's record as text. `input_id` is set if the previous job displays that record.
    pub fn start_step(&mut self, step: MapStep, input: &[u8], input_id: Option<LineId>) {
        self.step.order.1 += 1;
        self.step.input_id = input_id;
        self.step.method = match step {
            MapStep::Setup => Method::Setup,
            MapStep::Record(offset, _) => Method::Map(offset),
            MapStep::Cleanup if self.has_asynchronous_output => Method::Script,
            MapStep::Cleanup => Method::Cleanup,
        };
        self.input_prefix.clear();
        self.input_prefix.extend_from_slice(excerpt::take_prefix(input));
        self.is_step_selected =
            self.remaining_input_count > 0 && (self.selection != Selection::PreviousOutput || input_id.is_some());
        if !self.has_asynchronous_output || self.step.method == Method::Setup {
            (self.is_recording_output, self.first_ordinal) = (self.is_step_selected, self.next_ordinal);
            (self.output, self.main_output) = Default::default();
        }
    }

    /// Returns the step if it belongs in the sample.
    pub fn finish_step(&mut self) -> Option<SampledStep> {
        let ends_output = !self.has_asynchronous_output || self.step.method == Method::Script;
        let has_output = ends_output && mem::take(&mut self.is_recording_output);
        let output = if has_output { self.take_output() } else { StepOutput::default() };
        let has_selected_input = self.is_step_selected && self.step.has_input();
        let is_displayed = !output.records.is_empty()
            || self.selection != Selection::TracedKey && (has_selected_input || output.named_output.count > 0);
        self.remaining_input_count -= usize::from(has_selected_input);
        let SampledStep { order, method, is_in_large_split, input_id, .. } = self.step;
        is_displayed.then(|| {
            let input = excerpt::format_text(&self.input_prefix);
            SampledStep { order, method, is_in_large_split, input, input_id, output }
        })
    }

    fn take_output(&mut self) -> StepOutput {
        let (mut output, main_output) = (mem::take(&mut self.output), &self.main_output);
        output.part_file = main_output.lines.first().map(|line| line.file_name.clone());
        // The counts differ if a record contains a newline.
        if main_output.count == self.next_ordinal - self.first_ordinal {
            for record in &mut output.records {
                let line = main_output.lines.get((record.ordinal - self.first_ordinal) as usize);
                record.line_id = line.map(|line| line.id());
            }
        }
        output
    }

    fn get_record_limit(&self) -> usize {
        if self.step.is_in_large_split { MAX_RECORDS_PER_LARGE_SPLIT_STEP } else { MAX_COMPLETE_RECORDS }
    }

    pub fn add_output(&mut self, chunk: OutputChunk) {
        let max_lines = self.get_record_limit();
        match chunk.output {
            _ if !self.is_recording_output => {}
            MAIN_OUTPUT => self.main_output.add(chunk, max_lines),
            _ => self.output.named_output.add(chunk, max_lines),
        }
    }

    /// Samples from a batch of `count` map output records.
    pub fn add_batch(
        &mut self,
        (batch, count): (&[u8], usize),
        job: &ResolvedJob,
        setup: &Setup,
        traced_key: Option<&TracedKey>,
    ) {
        let (first_ordinal, max_records) = (self.next_ordinal, self.get_record_limit());
        let traced_key = traced_key.filter(|_| self.selection == Selection::TracedKey);
        self.next_ordinal += count as u64;
        self.batch_sample_offsets.clear();
        if traced_key.is_none() && (!self.is_recording_output || self.output.records.len() >= max_records) {
            self.output.omitted_record_count += count as u64;
            return;
        }
        for ((_, offsets), ordinal) in setup.layout.map_output_framing.iter_offsets(batch).zip(first_ordinal..) {
            let (key, value) = (&batch[offsets.key()], &batch[offsets.value()]);
            let (displayed_key, _) = setup.display_types.project_record(key, value);
            if traced_key.is_some_and(|traced_key| !traced_key.matches(displayed_key, setup, &mut self.search)) {
                continue;
            }
            if !self.is_recording_output || self.output.records.len() >= max_records {
                self.output.omitted_record_count += 1;
                continue;
            }
            // A partitioner error is ignored here; it fails the job when the engine calls the partitioner.
            let partition = setup.layout.is_partitioned.then(|| job.compute_partition(key, value, job.reducer_count));
            self.printed_key.clear();
            if self.has_asynchronous_output {
                (setup.display_types.key.print)(displayed_key, &mut self.printed_key);
            }
            self.batch_sample_offsets.push((offsets.key_start, self.output.records.len()));
            let (key_fields, value_fields) = setup.decode_fields(key, value);
            self.output.records.push(SampledRecord {
                key: key_fields,
                value: value_fields,
                printed_key: excerpt::take_prefix(&self.printed_key).into(),
                key_id: fingerprint_key(key).into(),
                group_id: fingerprint_key(setup.layout.group(key)).into(),
                partition: partition.and_then(Result::ok).unwrap_or(0),
                worker: self.worker,
                ordinal,
                line_id: None,
                aggregation_call: None,
                run: None,
            });
        }
    }

    pub fn has_sampled_from_batch(&self) -> bool {
        !self.batch_sample_offsets.is_empty()
    }

    /// Records a combiner call if it was for a sampled record of the latest batch.
    pub fn record_aggregation_call(&mut self, call: &AggregateCall, setup: &Setup) {
        if let Some(&(_, index)) = self.batch_sample_offsets.iter().find(|(offset, _)| *offset == call.key_offset) {
            let decode_value = |value| Fields::decode(setup.display_types.value.schema, value);
            self.output.records[index].aggregation_call =
                Some((call.values.map(decode_value), decode_value(call.result)));
        }
    }
}
