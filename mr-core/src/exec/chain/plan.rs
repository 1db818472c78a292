//! Validates a chain, and decides how each step passes its output on.

use std::{ffi::OsString, path::PathBuf};

use anyhow::{Context, Result, bail, ensure};
use mr_io::{
    conf::{Configuration, hadoop_keys},
    fs::{FileKind, uri::STANDARD_STREAM},
};

use crate::{
    api::{LineCheck, MAIN_OUTPUT},
    error::{Classify, JobError},
    job::{chain::Step, options::Options, settings::ResolvedJob, spec::JobSpec},
    output,
    record::RecordTypes,
};

/// How a step's output becomes the chain's output.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Publication {
    /// It does not: the next step reads it.
    None,
    /// The step writes it.
    Direct,
    /// A round is known to be the last only after it has run, so its intermediate output is copied.
    Copy,
    /// The last round runs again, because the output options cannot be applied to a copy.
    Rerun,
}

pub(super) struct StepPlan {
    pub publication: Publication,
    /// `None` unless the readers of the output take typed records.
    pub output_types: Option<RecordTypes>,
    pub configuration: Configuration,
    line_checks: Vec<LineCheck>,
    /// The chain's output options that apply to every round of a repeated last step.
    reducer_count: Option<usize>,
    output_separator: Option<String>,
}

impl StepPlan {
    pub fn new(steps: &[Step], index: usize, options: &Options) -> Result<Self> {
        let Step { spec, repeat_condition } = steps[index];
        let step_options = select_step_options(steps, index, options);
        let job = ResolvedJob::new(spec, &step_options)?;
        let mut plan = Self {
            publication: Publication::None,
            output_types: None,
            configuration: job.settings.conf.clone(),
            line_checks: Vec::new(),
            reducer_count: None,
            output_separator: None,
        };
        plan.add_readers(steps, index, options)?;
        if index + 1 < steps.len() {
            return Ok(plan);
        }
        if repeat_condition.is_none() {
            return Ok(Self { publication: Publication::Direct, ..plan });
        }

        let round_job = ResolvedJob::new(spec, &step_options.with_intermediate_output(OsString::new(), false))?;
        let is_typed = plan.output_types.is_some();
        // A copy cannot find the separator in a line, or compress the blocks of a format that compresses itself.
        let changes_separator = !is_typed && round_job.settings.output_separator != job.settings.output_separator;
        let changes_format = job.get_output_codec(MAIN_OUTPUT) != job.settings.codec;
        plan.publication = if changes_separator || changes_format { Publication::Rerun } else { Publication::Copy };
        plan.reducer_count = job.settings.reducer_count;
        plan.output_separator = is_typed.then(|| job.settings.output_separator.clone());
        Ok(plan)
    }

    /// Sets the types and the line checks from the jobs that may read the step's output.
    fn add_readers(&mut self, steps: &[Step], index: usize, options: &Options) -> Result<()> {
        let Step { spec: writer, repeat_condition } = steps[index];
        let name = &writer.metadata.name;
        let side_file = repeat_condition.and_then(|repeat_condition| repeat_condition.side_file.as_ref());
        let repeated_reader = repeat_condition.filter(|_| side_file.is_none()).map(|_| writer);
        let has_format = writer.outputs[MAIN_OUTPUT].format.is_some();
        if side_file.is_some_and(|side_file| side_file.types.is_none()) && !has_format {
            self.line_checks.push(LineCheck { next_job: name.clone(), key_separator: None });
        }
        self.output_types = side_file.and_then(|side_file| side_file.types);

        let options = options.clone().with_intermediate_input(OsString::new(), Vec::new());
        let mut previous_types = side_file.map(|side_file| side_file.types);
        for reader in repeated_reader.into_iter().chain(steps.get(index + 1).map(|next_step| next_step.spec)) {
            let job = ResolvedJob::new(reader, &options)?;
            let (types, reader_name) = (job.reader_configs[0].record_types, &reader.metadata.name);
            if let Some(other_types) = previous_types.replace(types).filter(|&other_types| other_types != types) {
                let [first_type_name, second_type_name] =
                    [other_types, types].map(|types| types.map_or("text", |types| types.name));
                bail!(
                    "{name} reads its own output as {first_type_name}, but {reader_name} reads it as {second_type_name}"
                );
            }
            self.output_types = types;
            // A custom text format defines its own lines. A SequenceFile is read as one line for each record.
            if !has_format || writer.has_binary_output() {
                self.line_checks.extend(create_line_check(reader, &job));
            }
        }
        ensure!(
            self.output_types.is_none() || !has_format,
            "{name} has an output format, but its output is read as typed records"
        );
        Ok(())
    }

    /// Returns the options of one round. An intermediate output has no path yet.
    pub fn apply_to(&self, mut options: Options) -> Options {
        if self.publication == Publication::Direct {
            return options;
        }
        let is_retained = options.keep_intermediate.is_some();
        options = options.with_intermediate_output(OsString::new(), is_retained);
        if self.publication == Publication::Copy {
            // The copy is compressed instead, even if the driver has enabled compression.
            hadoop_keys::set(&mut options.conf, hadoop_keys::COMPRESS[0], "false");
        }
        options.reducers = self.reducer_count;
        options.output_separator.clone_from(&self.output_separator);
        options.chain.line_checks.clone_from(&self.line_checks);
        options.chain.io.output_types = self.output_types;
        options
    }
}

/// Returns `None` unless `reader` parses its input as lines.
fn create_line_check(reader: &JobSpec, job: &ResolvedJob) -> Option<LineCheck> {
    let input = &job.settings.input;
    let get_separator = || input.key_value_separator.clone().unwrap_or_else(|| "\t".into());
    let key_separator = reader.inputs[0].mapper.splits_at_separator().then(get_separator);
    let reads_lines = job.reader_configs[0].reads_lines() && input.record_delimiter.is_none();
    reads_lines.then(|| LineCheck { next_job: reader.metadata.name.clone(), key_separator })
}

/// Returns the options that apply to the step at `index`, with empty paths for its intermediate input and output.
pub(crate) fn select_step_options(steps: &[Step], index: usize, options: &Options) -> Options {
    let mut options = options.clone();
    if index > 0 {
        options = options.with_intermediate_input(OsString::new(), Vec::new());
    }
    if index + 1 < steps.len() {
        options = options.with_intermediate_output(OsString::new(), false);
    }
    options
}

/// Validates every step before the first one runs. Returns the directory for temporary files.
pub(super) fn validate_steps(steps: &[Step], options: &Options) -> Result<PathBuf> {
    let mut temp_dir = None;
    for (index, &Step { spec, repeat_condition }) in steps.iter().enumerate() {
        let (name, plan) = (&spec.metadata.name, StepPlan::new(steps, index, options)?);
        ensure!(
            plan.publication == Publication::Direct || !spec.has_named_outputs(),
            "{name} has named outputs, which only the last job of a chain can keep"
        );
        let settings = ResolvedJob::new(spec, &select_step_options(steps, index, options))?.settings;
        output::check_terminal(&settings.output).classify(JobError::Output)?;
        let is_pipe = |input: &OsString| {
            let get_status = || settings.path_resolver.locate(input).ok()?.get_status().ok()?;
            input == STANDARD_STREAM || get_status().is_some_and(|status| status.kind == FileKind::Special)
        };
        if let Some(repeat_condition) = repeat_condition {
            let rereads_input =
                index == 0 && (repeat_condition.side_file.is_some() || plan.publication == Publication::Rerun);
            let mut reread_paths = settings.input.paths.iter().skip(usize::from(!rereads_input)).flatten();
            ensure!(!reread_paths.any(is_pipe), "{name} is repeated, so it cannot read a pipe");
        }
        temp_dir = Some(settings.resources.temp_dir);
    }
    temp_dir.context("the chain has no job")
}
