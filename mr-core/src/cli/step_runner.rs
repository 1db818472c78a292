//! Runs one job, or the steps of a chain in sequence, with the diagnostics that the command line requests.

use std::{
    collections::BTreeSet,
    ffi::OsString,
    io::{self, IsTerminal},
    path::{Path, PathBuf},
    time::Instant,
};

use anyhow::Result;
use itertools::Itertools;
use log::{Level, LevelFilter};
use mr_io::conf::hadoop_keys;

use super::{args::Invocation, messages, progress::Progress, report_file::ReportFile, result_files};
use crate::{
    api::counters::Counters,
    diagnostics::{
        check,
        check::Strictness,
        recorder,
        recorder::{Recorder, RecorderOptions, lineage::Lineage},
        report::page::Page,
    },
    exec,
    input::InputPlan,
    job::{options::Options, settings::ResolvedJob, spec::JobSpec},
    paths::result_kind::ResultKind,
};

pub(super) struct StepRunner<'a> {
    invocation: &'a Invocation,
    /// The maximum number of steps of a chain. `None` for a single job.
    max_step_count: Option<usize>,
    /// The number of steps that have completed, in this process or another.
    completed_step_count: usize,
    /// Whether the first step in this process has passed validation.
    has_started: bool,
    /// The user-specified keys that were passed to some step that does not declare them.
    undeclared_keys: BTreeSet<&'a str>,
    logged_notes: BTreeSet<String>,
    /// The job of each step that has been checked.
    checked_specs: Vec<*const JobSpec>,
    /// The combined report of all the steps that run in this process.
    report: Option<ReportFile>,
    /// The address of the most recent step's job spec, and its number of consecutive runs.
    last_job: (*const JobSpec, usize),
    /// The output URI and the lineage of each recorded step whose output a later one may read.
    pub lineages: Vec<(OsString, Lineage)>,
    /// The heading and the counters that summarize the current repeated step, unless it has another round.
    pending_summary: Option<(String, Counters)>,
}

impl<'a> StepRunner<'a> {
    pub fn new(invocation: &'a Invocation, max_step_count: Option<usize>, completed_step_count: usize) -> Self {
        Self {
            invocation,
            max_step_count,
            completed_step_count,
            has_started: false,
            undeclared_keys: BTreeSet::new(),
            logged_notes: BTreeSet::new(),
            checked_specs: Vec::new(),
            report: None,
            last_job: (std::ptr::null(), 0),
            lineages: Vec::new(),
            pending_summary: None,
        }
    }

    /// Records the steps in one report at `path`, unless it is `None`.
    pub fn with_report(mut self, path: Option<PathBuf>, title: &str, command: &str) -> Self {
        self.report = path.map(|path| ReportFile { path, page: Page::new(title, command) });
        self
    }

    /// Must be called after the last step or a failed step. Writes a chain's report, and propagates an error in
    /// `outcome`.
    pub fn finish<T>(&mut self, outcome: Result<T>) -> Result<()> {
        self.finish_with_callback(outcome, |_| Ok(()))
    }

    /// Like [`Self::finish`], and passes a successful result to `on_success`, which may still read settings.
    pub fn finish_with_callback<T>(
        &mut self,
        outcome: Result<T>,
        on_success: impl FnOnce(T) -> Result<()>,
    ) -> Result<()> {
        self.print_pending_summary();
        let result = outcome.inspect_err(|error| {
            if let Some(report) = self.report.as_ref().filter(|_| self.has_started) {
                report.warn_not_written(error);
            }
        })?;
        self.report.iter().try_for_each(ReportFile::write)?;
        on_success(result)?;
        self.warn_unused_settings();
        Ok(())
    }

    fn print_pending_summary(&mut self) {
        if let Some((heading, counters)) = self.pending_summary.take() {
            messages::print_lines(&heading);
            messages::print_counters(&counters);
        }
    }

    pub fn run(&mut self, spec: &JobSpec, options: &Options) -> Result<Counters> {
        let (invocation, round) = (self.invocation, options.chain.io.round);
        if round.is_none_or(|round| round == 1) {
            self.print_pending_summary();
        }
        if round.is_some() {
            messages::suppress_repeated_warnings();
        }
        let mut job = ResolvedJob::new(spec, options)?;
        self.record_settings(&job);
        let mut phases = vec![("splits", Instant::now())];
        let mut input = exec::list_input(&job)?;
        if !self.has_started {
            self.check_result_files(&job, &input)?;
            self.has_started = true;
        }
        let mut heading =
            self.max_step_count.map(|_| format!("Step {}: {}\n", self.completed_step_count + 1, spec.metadata.name));
        let mut print_heading = || heading.take().iter().for_each(|heading| messages::print_lines(heading));
        let is_quiet = !log::log_enabled!(Level::Info);
        let strictness = invocation.check.filter(|_| self.should_check_step(spec));
        if invocation.trace || strictness.is_some() && !is_quiet {
            print_heading();
        }
        if let Some(strictness) = strictness {
            phases.push(("check", Instant::now()));
            run_preflight_check(&job, options, &mut input, strictness)?;
        }

        let writes_to_terminal = job.writes_to_stdout() && io::stdout().is_terminal();
        let progress = Progress::new(invocation.verbosity >= LevelFilter::Info && !writes_to_terminal);
        let counters = if invocation.trace || invocation.report.is_some() {
            recorder::enable_deterministic_execution(&mut job, &input);
            self.run_with_recorder(&job, options, &input, progress, &phases)?
        } else {
            let counters = exec::run(&job, &input, &progress)?;
            drop(progress);
            counters
        };
        match round {
            _ if is_quiet => {}
            Some(round) if !invocation.trace && !log::log_enabled!(Level::Debug) => {
                let (name, last_step_number) = (&spec.metadata.name, options.chain.previous_counters.len() + 1);
                let heading = match round {
                    1 => format!("Step {last_step_number}: {name}, 1 round\n"),
                    _ => format!(
                        "Steps {} to {last_step_number}: {name}, {round} rounds; counters of the last round\n",
                        last_step_number + 1 - round
                    ),
                };
                self.pending_summary = Some((heading, counters.clone()));
            }
            _ => {
                print_heading();
                messages::print_counters(&counters);
            }
        }
        if let Some(path) = &invocation.counters_file {
            result_files::write_counters(&self.resolve_step_path(path, self.completed_step_count), &counters)?;
        }
        self.completed_step_count += 1;
        Ok(counters)
    }

    /// A repeated job is checked only in its first `MAX_CHECKED_ROUNDS` rounds. Round 1 often has atypical input.
    fn should_check_step(&mut self, spec: &JobSpec) -> bool {
        const MAX_CHECKED_ROUNDS: usize = 3;
        let should_check = self.checked_specs.iter().filter(|&&checked_spec| std::ptr::eq(checked_spec, spec)).count()
            < MAX_CHECKED_ROUNDS;
        self.checked_specs.extend(should_check.then_some(std::ptr::from_ref(spec)));
        should_check
    }

    /// `earlier_phases` has the name and the start time of each phase of this step so far.
    fn run_with_recorder(
        &mut self,
        job: &ResolvedJob,
        options: &Options,
        input: &InputPlan,
        progress: Progress,
        earlier_phases: &[(&'static str, Instant)],
    ) -> Result<Counters> {
        let Invocation { trace, trace_key, report, .. } = self.invocation;
        self.lineages.retain(|(uri, _)| options.inputs.contains(uri));
        let recorder_options = RecorderOptions {
            traced_key: trace_key.as_deref(),
            finds_hot_keys: report.is_some(),
            is_chain_step: self.max_step_count.is_some(),
            previous: self.lineages.first().map(|(_, lineage)| lineage),
            earlier_phases,
        };
        let recorder = Recorder::new(job, input, &recorder_options)?;
        let counters = exec::run_with_trace(job, input, &progress, Some(&recorder))?;
        let recording = recorder.finish(&counters);
        drop(progress);
        if *trace {
            messages::print_to_stderr(&crate::diagnostics::trace::format_trace(&recording));
        }
        let round = if std::ptr::eq(self.last_job.0, job.spec) { self.last_job.1 + 1 } else { 1 };
        self.last_job = (job.spec, round);
        if let Some(report) = &mut self.report {
            report.page.add_job(&recording, self.completed_step_count + 1, round);
        }
        let lineage = recording.to_lineage(self.completed_step_count + 1);
        drop(recording);
        self.lineages.push((options.output.clone(), lineage));
        // A chain's report is written by `finish`, because the last step is not known until then.
        if let Some(report) = self.report.take_if(|_| self.max_step_count.is_none()) {
            report.write()?;
        }
        Ok(counters)
    }

    /// Validates the result file paths of this step and of all later steps, before any step runs.
    fn check_result_files(&self, job: &ResolvedJob, input: &InputPlan) -> Result<()> {
        let mut files = Vec::new();
        for (kind, path) in self.invocation.result_files() {
            // A chain has one report file. Each program of a pipeline also writes its own, under a per-step name.
            let is_combined_report =
                kind == ResultKind::Report && self.report.as_ref().is_some_and(|report_file| report_file.path == path);
            let steps =
                if is_combined_report { 0..0 } else { self.completed_step_count..self.max_step_count.unwrap_or(1) };
            let combined_path = (kind == ResultKind::Report).then(|| path.to_owned());
            files.extend(
                steps
                    .map(|step| self.resolve_step_path(path, step))
                    .chain(combined_path)
                    .dedup()
                    .map(|path| (kind, path)),
            );
        }
        let files = files.iter().map(|(kind, path)| (*kind, path.as_path())).collect_vec();
        let output_directories = job.settings.output.directories(&job.settings.path_resolver)?;
        let find_read_file = |files: &_| exec::find_read_file(&job.settings, &input.files, files);
        result_files::validate_paths(&files, &output_directories, &find_read_file)
    }

    /// Returns the per-step path: in a chain, `run.json` becomes `run.step-one.json` and so on. All steps share a pipe
    /// or a device.
    pub fn resolve_step_path(&self, path: &Path, step: usize) -> PathBuf {
        const NUMBER_WORDS: [&str; 9] = ["one", "two", "three", "four", "five", "six", "seven", "eight", "nine"];
        let is_shared = path == Path::new("-")
            || path.starts_with("/dev") && !path.starts_with("/dev/shm")
            || path.metadata().is_ok_and(|file_metadata| !file_metadata.is_file());
        let has_trailing_separator = path.to_string_lossy().ends_with(std::path::is_separator);
        let Some(stem) =
            path.file_stem().filter(|_| self.max_step_count.is_some() && !is_shared && !has_trailing_separator)
        else {
            return path.into();
        };
        let mut name = stem.to_owned();
        name.push(format!(
            ".step-{}",
            NUMBER_WORDS.get(step).map_or_else(|| (step + 1).to_string(), |&word| word.into())
        ));
        if let Some(extension) = path.extension() {
            name.push(".");
            name.push(extension);
        }
        path.with_file_name(name)
    }

    fn record_settings(&mut self, job: &ResolvedJob) {
        for note in job.settings.notes.iter().filter(|note| self.logged_notes.insert((*note).clone())) {
            log::warn!("{note}");
        }
        for name in &self.invocation.options.command_line.specified_keys {
            if job.spec.metadata.declared_keys.contains(name) {
                self.invocation.options.conf.get(name);
            } else if job.settings.conf.peek(name).is_some() {
                self.undeclared_keys.insert(name);
            }
        }
    }

    /// Must be called after the last step, because the set of keys that the job reads is not known until then.
    fn warn_unused_settings(&self) {
        let conf = &self.invocation.options.conf;
        let is_unused = |name: &&&str| {
            !hadoop_keys::was_read(conf, name)
                && self.invocation.options.command_line.literal_values.peek(name).is_none()
        };
        let unused_keys = self.undeclared_keys.iter().filter(is_unused).join(", ");
        if !unused_keys.is_empty() {
            log::warn!("settings that have no effect here: {unused_keys}");
        }
    }
}

impl Invocation {
    pub(super) fn result_files(&self) -> Vec<(ResultKind, &Path)> {
        let files = [(ResultKind::Counters, &self.counters_file), (ResultKind::Report, &self.report)];
        files.into_iter().filter_map(|(kind, path)| Some((kind, path.as_deref()?))).collect()
    }
}

fn run_preflight_check(
    job: &ResolvedJob,
    options: &Options,
    input: &mut InputPlan,
    strictness: Strictness,
) -> Result<()> {
    // Suppresses warnings about the input, such as a skipped record, because the actual run logs them.
    let (level, is_quiet) = (log::max_level(), !log::log_enabled!(Level::Info));
    log::set_max_level(LevelFilter::Error.min(level));
    let check_result = check::check_input(job, options, input, strictness, &|line| {
        if !is_quiet {
            messages::print_lines(line);
        }
    });
    log::set_max_level(level);
    let report = match check_result {
        Err(reason) if reason.is::<check::CheckSkippedError>() => {
            log::warn!("{reason:#}");
            return Ok(());
        }
        report => report?,
    };
    let outcome = report.to_result();
    if outcome.is_err() || !is_quiet {
        messages::print_lines(&report.to_string());
    }
    outcome
}
