//! Runs the steps of a chain, and the rounds of a repeated step.

mod export;
mod intermediate;
mod plan;

use std::fmt;

use anyhow::{Error, Result, anyhow};

use self::{
    export::export_output,
    intermediate::IntermediateStore,
    plan::{Publication, StepPlan, validate_steps},
};
pub(crate) use self::{
    intermediate::{StepOutput, resolve_retained_directory},
    plan::select_step_options,
};
use crate::{
    api::{MAIN_OUTPUT, counters::Counters},
    error::{Classify, JobError},
    job::{
        chain::{CompletedJob, Step},
        options::Options,
        settings::ResolvedJob,
        spec::JobSpec,
    },
    record::RecordTypes,
};

/// Error context that identifies the failed step of a chain.
#[derive(Debug)]
pub(crate) struct FailedStep {
    /// 1-based. Each round of a repeated job counts as a step.
    number: usize,
    name: String,
    /// Whether the step reads the chain's input, so that the input options apply to it.
    pub reads_chain_input: bool,
    /// Whether the cause may name an intermediate file that no longer exists.
    has_deleted_input: bool,
}

impl FailedStep {
    fn new(spec: &JobSpec, options: &Options, cause: &Error) -> Self {
        let chain = &options.chain;
        let reads_intermediate = chain.reads_intermediate || chain.io.side_file.is_some();
        let is_unrelated_to_input = matches!(cause.downcast_ref(), Some(JobError::Output(_) | JobError::Settings(_)));
        Self {
            number: chain.previous_counters.len() + 1,
            name: spec.metadata.name.clone(),
            reads_chain_input: !chain.reads_intermediate,
            has_deleted_input: reads_intermediate && options.keep_intermediate.is_none() && !is_unrelated_to_input,
        }
    }
}

impl fmt::Display for FailedStep {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "step {}, {}", self.number, self.name)?;
        formatter.write_str(if self.has_deleted_input { DELETED_INPUT_HINT } else { "" })
    }
}

pub(crate) const DELETED_INPUT_HINT: &str =
    " (the previous step's output was deleted; --keep-intermediate DIR keeps it)";

type RunStepFn<'a> = &'a mut dyn FnMut(&JobSpec, &Options) -> Result<Counters>;

/// Calls `run_step` for each step with that step's options. Returns the counters of each.
pub(crate) fn run_steps(steps: &[Step], options: &Options, run_step: RunStepFn) -> Result<Vec<Counters>> {
    if let [Step { spec, repeat_condition: None }] = steps {
        return Ok(vec![run_step(spec, options)?]);
    }
    let temp_dir = validate_steps(steps, options).classify(JobError::Settings)?;
    let store = IntermediateStore::new(temp_dir, options).classify(JobError::Output)?;
    for (index, step) in steps.iter().enumerate() {
        let job = ResolvedJob::new(step.spec, &select_step_options(steps, index, options))?;
        store.check_read_paths(&job.settings).classify(JobError::Output)?;
    }
    let mut options = options.clone();
    options.chain.io.intermediate_directory = store.retained_directory_uri();

    let outcome = for_each_round(steps, &options, &mut |spec, mut options| {
        let (mut output, number) = (StepOutput::default(), options.chain.previous_counters.len() + 1);
        if options.chain.writes_intermediate {
            output = store.create_output(number).classify(JobError::Resources)?;
            options.output.clone_from(&output.uri);
        }
        let counters = run_step(spec, &options).map_err(|cause| {
            let step = FailedStep::new(spec, &options, &cause);
            cause.context(step)
        })?;
        if let (Some(types), Some(uri)) = (options.chain.io.output_types, store.get_text_copy_uri(number)) {
            export_output(spec, &Options { output: uri, ..options }, &output.uri, Some(types))?;
        }
        Ok((counters, output))
    })?;
    if let (Some((output, types)), Some(last_step)) = (&outcome.unpublished_output, steps.last()) {
        export_output(last_step.spec, &options, &output.uri, *types)?;
    }
    store.warn_about_stale_steps(
        outcome.counters.len(),
        steps.last().is_some_and(|step| step.repeat_condition.is_some()),
    );
    Ok(outcome.counters)
}

/// Runs a job, and returns its counters. If the options specify an intermediate output, the function chooses its
/// location and returns that.
pub(crate) type RunJobFn<'a> = &'a mut dyn FnMut(&JobSpec, Options) -> Result<(Counters, StepOutput)>;

pub(crate) struct ChainOutcome {
    pub counters: Vec<Counters>,
    /// The last round's output and its types, if it must still be copied to the chain's output.
    unpublished_output: Option<(StepOutput, Option<RecordTypes>)>,
}

/// Calls `run_job` for each round of each step. An intermediate output is dropped once no later job reads it.
pub(crate) fn for_each_round(steps: &[Step], options: &Options, run_job: RunJobFn) -> Result<ChainOutcome> {
    let mut outcome = ChainOutcome { counters: Vec::new(), unpublished_output: None };
    let mut next_options = options.clone();
    // The outputs that `next_options` refers to.
    let (mut _input, mut _side_file) = (None, None);
    for (index, &Step { spec, repeat_condition }) in steps.iter().enumerate() {
        let plan = StepPlan::new(steps, index, options).classify(JobError::Settings)?;
        for round in 1.. {
            next_options.chain.previous_counters.clone_from(&outcome.counters);
            next_options.chain.io.round = repeat_condition.map(|_| round);
            let (counters, output) = run_job(spec, plan.apply_to(next_options.clone()))?;
            let completed_job = CompletedJob {
                counters: &counters,
                earlier_counters: &outcome.counters,
                configuration: &plan.configuration,
                output: &output.uri,
                round,
            };
            let is_done = repeat_condition
                .map_or(Ok(true), |repeat_condition| (repeat_condition.is_done)(&completed_job))
                .classify(JobError::Settings)?;
            outcome.counters.push(counters);

            match (is_done, repeat_condition, plan.publication) {
                (true, _, Publication::Copy) => outcome.unpublished_output = Some((output, plan.output_types)),
                (true, _, Publication::Rerun) => _ = run_job(spec, next_options.clone())?,
                (false, Some(repeat_condition), _) if round >= repeat_condition.max_rounds => {
                    let name = &spec.metadata.name;
                    let error = anyhow!("{name} has run {round} times, which is its limit, and is still not done");
                    return Err(JobError::Settings(error).into());
                }
                (false, Some(repeat_condition), _) if let Some(side_file) = &repeat_condition.side_file => {
                    next_options.chain.io.side_file = Some((side_file.name.clone(), output.uri.clone()));
                    _side_file = Some(output);
                }
                _ => {
                    next_options = options.clone().with_intermediate_input(output.uri.clone(), Vec::new());
                    next_options.chain.reads_formatted_output = spec.outputs[MAIN_OUTPUT].format.is_some();
                    next_options.chain.io.has_typed_input = plan.output_types.is_some();
                    (_input, _side_file) = (Some(output), None);
                }
            }
            if is_done {
                break;
            }
        }
    }
    Ok(outcome)
}
