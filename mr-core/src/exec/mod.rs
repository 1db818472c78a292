//! Runs a job: plans its memory, maps, reduces and commits.

pub(crate) mod chain;
mod entry_points;
mod environment;
pub(crate) mod hadoop;
pub(crate) mod map;
mod memory_plan;
mod ordered_output;
mod part_writer;
mod path_sorter;
mod progress;
mod read_files;
pub(crate) mod reduce;
mod trace_sink;

use std::time::Instant;

use anyhow::{Result, anyhow};
// Submodules import their locks through this name, which `shuttle_tests` replaces.
use mr_io::sync;

pub(crate) use self::{
    environment::load_environment,
    memory_plan::{MemoryPlan, resolve_memory_limit},
    part_writer::{PartFiles, PartWriter, format_as_lines},
    progress::{Phase, ProgressListener},
    read_files::{find_read_file, is_file_or_job_output},
    reduce::lifecycle::{Partitions, Reducers},
    trace_sink::{MapStep, OutputFile, ReduceStep, ReducerInterval, TraceSink},
};
use crate::{
    api::{
        Environment,
        counters::{Counter, Counters},
    },
    error::{Classify, JobError},
    input::{InputFile, InputPlan, ReadLimits, listing},
    job::{options::Options, settings::ResolvedJob, spec::JobSpec},
    output,
    output::OutputCommitter,
    shuffle::{KeyRangePartitioner, MergePasses, MergedRange, RunStore},
    util::workers::catch_internal_panic,
};

/// State shared by the phases of a job.
pub(crate) struct Execution<'a> {
    pub job: &'a ResolvedJob<'a>,
    pub environment: Environment,
    pub input: &'a InputPlan,
    pub progress: &'a dyn ProgressListener,
    /// `None` unless the run has `--trace` or `--report`.
    pub trace: Option<&'a dyn TraceSink>,
    pub plan: MemoryPlan,
    pub store: RunStore,
}

/// Lists the job's input files. The output checks run first, because they are cheaper than a listing.
pub(crate) fn list_input(job: &ResolvedJob) -> Result<InputPlan> {
    let settings = &job.settings;
    output::validate_settings(&settings.output, &settings.path_resolver).classify(JobError::Output)?;
    check_typed_inputs(job)?;
    let mut outputs_to_skip = settings.output.directories(&settings.path_resolver).classify(JobError::Output)?;
    if let Some(uri) = &settings.step_io.intermediate_directory {
        outputs_to_skip.push(settings.path_resolver.locate(uri).classify(JobError::Output)?);
    }
    let (path_resolver, reads_hidden) = (&settings.path_resolver, settings.input.hidden);
    let memory_limit = resolve_memory_limit(&settings.resources) as u64;
    let mut files = Vec::new();
    for (inputs, format) in settings.input.paths.iter().zip(&job.reader_configs) {
        let request = listing::Request {
            reads_hidden,
            is_recursive: settings.input.is_recursive,
            excluded_globs: &settings.input.exclude,
            reads_map_file_indexes: format.reads_opaque_files(),
            lists_dangling_links: settings.input.skip_bad_records,
            outputs_to_skip: &outputs_to_skip,
            memory_limit,
            ..listing::Request::new(inputs, path_resolver)
        };
        files.push(listing::list_files(&request).classify(JobError::Input)?);
    }
    plan_input(job, files)
}

/// Typed records have no header, so only a chain can guarantee that a file contains the expected types.
fn check_typed_inputs(job: &ResolvedJob) -> Result<()> {
    let mut external_inputs = job.reader_configs.iter().skip(usize::from(job.settings.step_io.has_typed_input));
    if external_inputs.any(|config| config.record_types.is_some()) {
        let error = anyhow!("TypedInputFormat can read only the output of the previous step of a chain");
        return Err(JobError::Settings(error).into());
    }
    Ok(())
}

/// Divides each mapper's files into splits.
pub(crate) fn plan_input(job: &ResolvedJob, files: Vec<Vec<InputFile>>) -> Result<InputPlan> {
    let resources = &job.settings.resources;
    let mut input = InputPlan::new(files.into_iter().zip(job.reader_configs.iter().cloned()).collect());
    let planning_memory = resolve_memory_limit(resources) / 8;
    let limits = ReadLimits::single_threaded(planning_memory.min(crate::input::MAX_RECORD_LEN), planning_memory);
    input
        .plan_splits(
            job.settings.input.split_rule,
            memory_plan::resolve_thread_count(resources),
            planning_memory,
            &limits,
        )
        .classify(JobError::Input)?;
    Ok(input)
}

/// Implements `Job::run`: runs the job with no progress bar and no trace.
pub(crate) fn run_without_trace(spec: &JobSpec, options: &Options) -> Result<Counters> {
    let job = ResolvedJob::new(spec, options)?;
    job.settings.notes.iter().for_each(|note| log::warn!("{note}"));
    run(&job, &catch_internal_panic(|| list_input(&job))?, &())
}

/// Creates the staging directory, unless the commit would replace a file that the job reads.
pub(crate) fn prepare_output(job: &ResolvedJob, input: &InputPlan) -> Result<OutputCommitter> {
    let settings = &job.settings;
    let find_read_file = |files: &_| find_read_file(settings, &input.files, files);
    OutputCommitter::prepare(&settings.output, &settings.path_resolver, &find_read_file).classify(JobError::Output)
}

/// Runs the whole job, and commits its output.
pub(crate) fn run(job: &ResolvedJob, input: &InputPlan, progress: &dyn ProgressListener) -> Result<Counters> {
    run_with_trace(job, input, progress, None)
}

/// Like [`run`], and sends the execution events to `trace`.
pub(crate) fn run_with_trace(
    job: &ResolvedJob,
    input: &InputPlan,
    progress: &dyn ProgressListener,
    trace: Option<&dyn TraceSink>,
) -> Result<Counters> {
    catch_internal_panic(|| run_phases(job, input, progress, trace))
}

fn run_phases(
    job: &ResolvedJob,
    input: &InputPlan,
    progress: &dyn ProgressListener,
    trace: Option<&dyn TraceSink>,
) -> Result<Counters> {
    let execution = Execution::new(job, input, progress, trace)?;
    let output = prepare_output(job, input)?;
    let parts = PartFiles::new(job, &execution.environment, &output, execution.plan.part, trace)
        .with_input(input)
        .with_store(&execution.store);
    if let Some(trace) = trace {
        trace.on_job_started(&execution);
    }

    let mut counters = map::map(&execution, Some(&parts)).classify(JobError::Internal)?;
    if job.reducer_count > 0 {
        counters.merge(&reduce::reduce(&execution, &parts).classify(JobError::Internal)?);
    }
    counters.add(Counter::BytesWritten, parts.bytes_written());
    execution.add_shuffle_counters(&mut counters);
    counters.check_limits()?;
    if let Some(trace) = trace {
        trace.on_output_complete(&execution);
    }
    execution.start_phase(Phase::Commit, None);
    output.commit().classify(JobError::Output)?;
    Ok(counters)
}

/// Maps and sorts the input without reducing it. Streaming map tasks use this, since Hadoop runs their reducers.
///
/// `visit` receives each key range's records in key order, and the total record count.
pub(crate) fn map_and_sort(
    job: &ResolvedJob,
    input: &InputPlan,
    progress: &dyn ProgressListener,
    mut visit: impl FnMut(&MergedRange, u64) -> Result<()>,
) -> Result<Counters> {
    let execution = Execution::new(job, input, progress, None)?;
    let mut counters = map::map(&execution, None)?;
    let (ranges, _) = execution.merge_runs()?;
    ranges.for_each(|merged_range| visit(merged_range, ranges.record_count()))?;
    execution.add_shuffle_counters(&mut counters);
    counters.check_limits()?;
    Ok(counters)
}

impl<'a> Execution<'a> {
    pub fn new(
        job: &'a ResolvedJob<'a>,
        input: &'a InputPlan,
        progress: &'a dyn ProgressListener,
        trace: Option<&'a dyn TraceSink>,
    ) -> Result<Self> {
        // The plan includes resident memory, so the dictionary and the side files must be loaded first.
        let environment = load_environment(job)?;
        let mut plan = MemoryPlan::new(job, input)?;
        if trace.is_some_and(TraceSink::counts_keys_in_runs) {
            plan.reserve_key_count_memory();
        }
        if job.spec.has_multiple_outputs() {
            plan.reserve_path_sorter_memory();
        }
        log::debug!("{plan}");
        let requires_sorted_runs = trace.is_some()
            || job.combiner().is_some()
            || job.get_spill_combiner_for(job.reducer_count).is_some()
            || job.reducer_count > 1 && !job.spec.reducer.is_parallel();
        let store = RunStore::new(job.compute_layout(), plan.shuffle, job.settings.resources.temp_dir.clone())
            .with_buckets(!requires_sorted_runs);
        Ok(Self { job, environment, input, progress, trace, plan, store })
    }

    /// `bytes` is the size of the input of `phase`, if known.
    fn start_phase(&self, phase: Phase, bytes: Option<u64>) {
        self.progress.on_phase_started(phase, bytes);
        if let Some(trace) = self.trace {
            trace.on_phase_started(phase);
        }
    }

    /// Merges runs until their count is within the fan-in. Returns their partitioner and the reduce worker count.
    fn merge_runs(&self) -> Result<(KeyRangePartitioner<'_>, usize)> {
        let merge_plan = self.plan.plan_merge(self.store.max_record_len());
        let (start_time, previous_spilled_count) = (Instant::now(), self.store.spilled_record_count());
        self.store.shrink_to(merge_plan.max_in_memory_bytes)?;
        if let Some(trace) = self.trace.filter(|_| self.store.spilled_record_count() > previous_spilled_count) {
            trace.on_runs_evicted(start_time);
        }
        let on_merge = || self.start_phase(Phase::Merge, None);
        let passes = MergePasses {
            fan_in: merge_plan.fan_in,
            thread_count: merge_plan.worker_count,
            // A trace accounts for every value that a reducer receives, and cannot observe the combiner here.
            combiner: self.job.combiner().filter(|_| self.trace.is_none()),
            trace: self.trace.map(|trace| trace as _),
        };
        Ok((KeyRangePartitioner::new(&self.store, passes, on_merge)?, merge_plan.worker_count))
    }

    fn add_shuffle_counters(&self, counters: &mut Counters) {
        counters.add(Counter::SpilledRecords, self.store.spilled_record_count());
        counters.subtract(Counter::CombineOutputRecords, self.store.eliminated_record_count());
    }
}
