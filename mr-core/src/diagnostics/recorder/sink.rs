//! The [`TraceSink`] that produces a [`Recording`]. It maintains the totals and the timeline, and delegates sampling.

use std::{
    borrow::Cow,
    mem,
    ops::Range,
    sync::{Mutex, MutexGuard, OnceLock},
    time::Instant,
};

use anyhow::Result;
use mr_io::sync::lock;

use super::{
    hot_key_counter::{HotKeyCounter, WorkerKeyCounts, counts_keys_in_runs},
    lineage::Lineage,
    map_recorder::{MapRecorder, WorkerSamplers},
    output_files::FileRow,
    recording::{Recording, ReducerTotals, Totals, format_codec_suffix},
    reduce_recorder::ReduceRecorder,
    run_counts::RunCounts,
    setup::Setup,
    timeline::{Activity, OUTPUT_LANE, Timeline},
    top_keys::HotKey,
    traced_key::{SearchResult, TracedKey},
    written_lines::{OutputChunk, WrittenLines},
};
use crate::{
    api::{Block, MAIN_OUTPUT, counters::Counters},
    exec::{Execution, MapStep, OutputFile, Phase, ReduceStep, ReducerInterval, TraceSink},
    input::{InputPlan, Position},
    job::{settings::ResolvedJob, spec::DisplayTypes},
    paths::job_file_names::{PartName, TaskKind},
    shuffle::{AggregateCall, AggregateHashTable, FilledRun, KeyRange, MergedRange, ShuffleTraceSink},
};

const MAX_DISPLAYED_SPLITS: usize = 12;

#[derive(Default)]
pub(crate) struct RecorderOptions<'a> {
    pub traced_key: Option<&'a str>,
    pub finds_hot_keys: bool,
    pub is_chain_step: bool,
    /// The lineage of the job whose output this job reads.
    pub previous: Option<&'a Lineage>,
    /// The name and the start time of each phase that has run before the recorder is created.
    pub earlier_phases: &'a [(&'static str, Instant)],
}

pub(crate) struct Recorder<'a> {
    job: &'a ResolvedJob<'a>,
    input: &'a InputPlan,
    previous: Option<&'a Lineage>,
    traced_key: Option<TracedKey>,
    finds_hot_keys: bool,
    is_chain_step: bool,
    state: OnceLock<RunState>,
    map_recorder: MapRecorder<'a>,
    reduce_recorder: OnceLock<ReduceRecorder>,
    totals: Mutex<Totals>,
    timeline: Mutex<Timeline>,
}

/// State that is initialized once the engine has planned the execution.
struct RunState {
    setup: Setup,
    hot_key_counter: HotKeyCounter,
    workers: Vec<Mutex<WorkerState>>,
}

/// Aligned so that two workers never write to one cache line.
#[repr(align(128))]
struct WorkerState {
    map: WorkerSamplers,
    /// The start of its current activity in the map phase.
    activity_start_time: Instant,
    run_counts: RunCounts,
    key_counts: WorkerKeyCounts,
    /// The output of the observed reduce step, if one is running.
    reduce_output: Option<WrittenLines>,
}

impl<'a> Recorder<'a> {
    pub fn new(job: &'a ResolvedJob<'a>, input: &'a InputPlan, options: &RecorderOptions<'a>) -> Result<Self> {
        let &RecorderOptions { traced_key, finds_hot_keys, is_chain_step, previous, earlier_phases } = options;
        let display_types = DisplayTypes::from_spec(job.spec);
        let traced_key = traced_key.map(|key| TracedKey::new(display_types.key, key));
        // The steps of a chain have different key types, and the key may be meant for another step.
        if let Some(traced_key) = traced_key.as_ref().filter(|_| !is_chain_step) {
            traced_key.check_type()?;
        }
        let has_asynchronous_output = job.spec.extension.has_asynchronous_output;
        let reducers = vec![ReducerTotals::default(); job.reducer_count];
        Ok(Self {
            job,
            input,
            previous,
            map_recorder: MapRecorder::new(input, has_asynchronous_output, traced_key.is_some(), previous),
            traced_key,
            // Counts of sort keys would not be counts of the script's keys.
            finds_hot_keys: finds_hot_keys && job.reducer_count > 0 && !display_types.has_sort_keys,
            is_chain_step,
            state: OnceLock::new(),
            reduce_recorder: OnceLock::new(),
            totals: Totals { reducers, ..Totals::default() }.into(),
            timeline: Timeline::new(&[earlier_phases, &[("setup", Instant::now())]].concat()).into(),
        })
    }

    /// Returns the recording of a successful run.
    pub fn finish(mut self, counters: &'a Counters) -> Recording<'a> {
        lock(&self.timeline).end();
        let hot_keys = self
            .finds_hot_keys
            .then(|| self.compute_hot_keys())
            .and_then(|result| result.inspect_err(|error| log::warn!("the report has no hot keys: {error:#}")).ok());
        let reduce_recorder = self.reduce_recorder.take().unwrap_or_else(|| self.create_reduce_recorder());
        let (sample, reducers) = reduce_recorder.finish();
        let RunState { setup, workers, .. } = self.state.into_inner().expect("the run has started");
        let searches = workers.iter().map(|worker| mem::take(&mut lock(worker).map.samplers[0].search)).collect();
        Recording {
            job: self.job,
            input: self.input,
            counters,
            previous: self.previous,
            setup,
            search_result: self.traced_key.map(|key| SearchResult::new(&key, searches)),
            sample,
            reducers,
            totals: mem::take(&mut lock(&self.totals)),
            hot_keys,
            timeline: self.timeline.into_inner().expect("no worker has panicked"),
        }
    }

    fn compute_hot_keys(&self) -> Result<Vec<HotKey>> {
        let RunState { setup, hot_key_counter, workers, .. } = self.run_state();
        hot_key_counter
            .compute_hot_keys(workers.iter().map(|worker| mem::take(&mut lock(worker).key_counts)).collect(), setup)
    }

    fn run_state(&self) -> &RunState {
        self.state.get().expect("the run has started")
    }

    fn setup(&self) -> &Setup {
        &self.run_state().setup
    }

    fn lock_worker(&self, worker: usize) -> MutexGuard<'_, WorkerState> {
        lock(&self.run_state().workers[worker])
    }

    /// Must be called after the map phase.
    fn reduce_recorder(&self) -> &ReduceRecorder {
        self.reduce_recorder.get_or_init(|| self.create_reduce_recorder())
    }

    fn create_reduce_recorder(&self) -> ReduceRecorder {
        let input_count = lock(&self.totals).input_record_count;
        let sample = self.map_recorder.finish(input_count, self.is_chain_step);
        ReduceRecorder::new(sample, self.job, self.traced_key.as_ref(), self.setup())
    }

    fn runs_combiner(&self) -> bool {
        self.job.uses_combiner_for(self.job.reducer_count)
    }

    /// Adds an `activity` of `lane` that ends now.
    fn add_activity(&self, lane: usize, activity: Activity, start_time: Instant) {
        lock(&self.timeline).add(lane, activity, start_time, Instant::now());
    }

    /// Ends the worker's current map phase `activity` at `end_time`, when its next begins.
    fn end_map_activity(&self, worker: usize, state: &mut WorkerState, activity: Activity, end_time: Instant) {
        lock(&self.timeline).add(worker, activity, mem::replace(&mut state.activity_start_time, end_time), end_time);
    }

    fn update_file_row(&self, file: OutputFile, update: impl FnOnce(&mut FileRow)) {
        let part_count = match file.task {
            _ if self.job.spec.outputs[file.output].has_paths => None,
            TaskKind::Reduce => Some(self.job.reducer_count),
            TaskKind::Map if self.job.spec.api.has_part_per_split() => Some(self.input.splits.len()),
            TaskKind::Map => Some(self.input.files.len()),
        };
        let name = PartName { suffix: &format_codec_suffix(self.job, file.output), ..file.name };
        update(lock(&self.totals).files.get_or_insert_row(name, file.output, file.task, part_count));
    }
}

impl ShuffleTraceSink for Recorder<'_> {
    fn should_observe_aggregation(&self, worker: usize) -> bool {
        self.lock_worker(worker).map.samplers.iter().any(|sampler| sampler.has_sampled_from_batch())
    }

    fn on_aggregate_call(&self, worker: usize, call: AggregateCall) {
        for sampler in &mut self.lock_worker(worker).map.samplers {
            sampler.record_aggregation_call(&call, self.setup());
        }
    }

    fn on_batch_aggregated(&self, worker: usize, table: &AggregateHashTable, run: &[u8]) {
        self.lock_worker(worker).run_counts.count_aggregated_batch(table, run);
    }

    fn on_run_filled(&self, worker: usize, run: FilledRun) {
        let (state, RunState { setup, hot_key_counter, .. }) = (&mut *self.lock_worker(worker), self.run_state());
        self.end_map_activity(worker, state, Activity::Map, run.start_time);
        let counts = state.run_counts.iter(&run, &setup.layout, hot_key_counter.summed_integer);
        if self.runs_combiner() {
            self.map_recorder.add_combiner_input(&mut state.map, &run, counts.clone());
            let group_count = counts.clone().count() as u64;
            lock(&self.totals).combiner_group_count += group_count;
        }
        if self.finds_hot_keys && self.counts_keys_in_runs() {
            hot_key_counter.add_run(&mut state.key_counts, counts.clone(), setup);
        }
        drop(counts);
        state.run_counts.start_next_run();
    }

    fn on_run_stored(&self, worker: usize, records: &[u8], is_spilled: bool) {
        let state = &mut *self.lock_worker(worker);
        self.end_map_activity(worker, state, if is_spilled { Activity::Spill } else { Activity::Sort }, Instant::now());
        if self.runs_combiner() {
            self.map_recorder.add_combiner_output(&mut state.map, records, self.setup());
        }
        lock(&self.totals).run_count += 1;
    }

    fn on_runs_merged(&self, worker: usize, start_time: Instant) {
        self.add_activity(worker, Activity::Merge, start_time);
    }
}

impl TraceSink for Recorder<'_> {
    fn counts_keys_in_runs(&self) -> bool {
        (self.finds_hot_keys || self.runs_combiner()) && counts_keys_in_runs(self.job)
    }

    fn on_job_started(&self, execution: &Execution) {
        let create_worker = |worker| WorkerState {
            map: self.map_recorder.create_samplers(worker),
            activity_start_time: Instant::now(),
            run_counts: RunCounts::default(),
            key_counts: WorkerKeyCounts::default(),
            reduce_output: None,
        };
        self.state.get_or_init(|| RunState {
            setup: Setup::from_execution(execution),
            hot_key_counter: HotKeyCounter::new(execution),
            workers: (0..execution.plan.worker_count).map(|worker| create_worker(worker).into()).collect(),
        });
    }

    fn on_phase_started(&self, phase: Phase) {
        lock(&self.timeline).begin_phase(phase.name(), Instant::now());
    }

    fn find_observed_record(
        &self,
        worker: usize,
        position: Position,
        block: &Block,
        indexes: Range<usize>,
    ) -> Option<usize> {
        self.map_recorder.find_observed_record(&mut self.lock_worker(worker).map, position, block, indexes)
    }

    fn on_map_step_started(&self, worker: usize, position: Position, step: MapStep) {
        self.map_recorder.start_step(&mut self.lock_worker(worker).map, position, step);
    }

    fn on_map_step_finished(&self, worker: usize) {
        self.map_recorder.finish_step(&mut self.lock_worker(worker).map);
    }

    fn on_batch(&self, worker: usize, records: &[u8], count: usize) {
        for sampler in &mut self.lock_worker(worker).map.samplers {
            sampler.add_batch((records, count), self.job, self.setup(), self.traced_key.as_ref());
        }
    }

    fn on_position_mapped(&self, worker: usize, position: Position, record_count: u64, stored_bytes: u64) {
        self.end_map_activity(worker, &mut self.lock_worker(worker), Activity::Map, Instant::now());
        let mut totals = lock(&self.totals);
        totals.input_record_count += record_count;
        if position.split < MAX_DISPLAYED_SPLITS {
            let size = totals.first_split_sizes.entry(position.split).or_default();
            size.bytes += stored_bytes;
            size.record_count += record_count;
        }
    }

    fn on_runs_evicted(&self, start_time: Instant) {
        self.add_activity(0, Activity::Spill, start_time);
    }

    fn on_range_merged(&self, worker: usize, records: &MergedRange, start_time: Instant) {
        if self.finds_hot_keys {
            self.run_state().hot_key_counter.add_range(&mut self.lock_worker(worker).key_counts, records, self.setup());
        }
        self.add_activity(worker, Activity::Merge, start_time);
    }

    fn should_observe_range(&self, range: &KeyRange) -> bool {
        self.reduce_recorder().should_observe_range(range)
    }

    fn should_observe_group(&self, key: &[u8]) -> bool {
        self.reduce_recorder().should_observe_group(key, self.setup())
    }

    fn on_reduce_step_started(&self, worker: usize) {
        self.lock_worker(worker).reduce_output = Some(WrittenLines::default());
    }

    fn on_reduce_step_finished(&self, worker: usize, partition: usize, step: ReduceStep) {
        let output = self.lock_worker(worker).reduce_output.take().unwrap_or_default();
        self.reduce_recorder().add_step(partition, step, output, self.setup());
    }

    fn on_reducer_interval(&self, worker: usize, interval: ReducerInterval) {
        let time = interval.start_time.elapsed().saturating_sub(interval.write_time);
        self.add_activity(worker, Activity::Reduce, interval.start_time);
        let reducer = &mut lock(&self.totals).reducers[interval.partition];
        reducer.record_count += interval.record_count;
        reducer.group_count += interval.group_count;
        reducer.time += time;
    }

    fn on_task_output<'a>(&self, worker: usize, file: OutputFile, format_lines: &dyn Fn() -> Cow<'a, [u8]>) {
        let with_chunk = |add: &mut dyn FnMut(OutputChunk)| {
            let name = PartName { suffix: &format_codec_suffix(self.job, file.output), ..file.name };
            add(OutputChunk { output: file.output, file_name: &name.to_string(), text: &format_lines() });
        };
        let state = &mut *self.lock_worker(worker);
        if file.task == TaskKind::Map {
            let samplers = &mut state.map.samplers;
            if samplers.iter().any(|sampler| sampler.is_recording_output) {
                with_chunk(&mut |chunk| samplers.iter_mut().for_each(|sampler| sampler.add_output(chunk)));
            }
        } else if self.job.spec.extension.has_asynchronous_output {
            if let Some(script) = self.reduce_recorder().get_script_output(file.name.number) {
                with_chunk(&mut |chunk| lock(script).add(chunk));
            }
        } else if let Some(output) = &mut state.reduce_output {
            with_chunk(&mut |chunk| self.reduce_recorder().add_step_output(output, chunk));
        }
    }

    fn on_part_opened(&self, file: OutputFile) {
        self.update_file_row(file, |row| row.file_count += 1);
        if (file.task, file.output) == (TaskKind::Reduce, MAIN_OUTPUT) {
            lock(&self.totals).reducers[file.name.number].has_part_file = true;
        }
    }

    fn on_part_written(&self, file: OutputFile, bytes: u64, record_count: u64, start_time: Instant) {
        self.add_activity(OUTPUT_LANE, Activity::Write, start_time);
        self.update_file_row(file, |row| {
            row.record_count += record_count;
            row.bytes += bytes;
        });
        if file.task == TaskKind::Reduce {
            lock(&self.totals).reducers[file.name.number].output_record_count += record_count;
        }
    }

    fn on_output_complete(&self, execution: &Execution) {
        lock(&self.totals).spilled_bytes = execution.store.spilled_bytes();
    }
}
