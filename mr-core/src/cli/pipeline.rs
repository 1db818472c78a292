//! A chain of two programs, which is what `run-pipeline.sh` starts:
//!
//! ```text
//! SECOND --pipeline NAME SUMMARY FIRST [OPTIONS] INPUT... OUTPUT
//! ```
//!
//! The second program parses the command line and coordinates the chain. It forwards all options except its custom ones
//! to the first, and each selects its options by the same rule as the steps of a [`Chain`](crate::Chain).

use std::{
    env,
    ffi::{OsStr, OsString},
    fs,
    path::Path,
    process,
};

use anyhow::{Context, Result, bail};
use clap::{ArgMatches, Command, error::ErrorKind, parser::ValueSource};
use mr_io::{
    conf::{redaction, xml_file},
    fs::FsPath,
};

use super::{
    args,
    args::Invocation,
    command::build_command,
    interrupt, messages,
    messages::StepExitError,
    report_file::{ReportFile, format_command_line},
    step_runner::StepRunner,
};
use crate::{
    diagnostics::{recorder::lineage::Lineage, report::page::Page},
    error::JobError,
    exec::chain::{DELETED_INPUT_HINT, StepOutput, resolve_retained_directory},
    job::{
        options::Options,
        settings::ResolvedJob,
        spec::{JobMetadata, JobSpec},
    },
    output::{self, TempDirectory},
    util::platform::{children, signals},
};

pub(super) const PIPELINE_OPTION: &str = "--pipeline";
const KEEP_OPTION_ID: &str = "shared.keep-intermediate";
const STEP_COUNT: Option<usize> = Some(2);
/// The environment variable that passes the original command line to the first program, for its report.
const COMMAND_VARIABLE: &str = "MR_PIPELINE_COMMAND";
/// The environment variable with the path of the file in which the first program passes its [`Lineage`] to the second.
const LINEAGE_VARIABLE: &str = "MR_PIPELINE_LINEAGE";

const STEP_OPTIONS_HELP: &str = "The options for input and words, and -D with an input key, go to the first step. Those for output, \
    and -D with an output or reducer key, go to the second. All others go to both. --counters and --report write a file \
    for each: run.json gives run.step-one.json and run.step-two.json. --report also writes a page with both \
    steps, under the name that is given. The status is that of the first step to fail.";

pub(super) fn run_pipeline(spec: &JobSpec, args: Vec<OsString>) -> Result<()> {
    let [_, _, name, summary, first_program, remaining_args @ ..] = &args[..] else {
        bail!("{PIPELINE_OPTION} needs a name, a summary and the first step's program");
    };
    let to_string = |text: &OsStr| text.to_string_lossy().into_owned();
    let (name_text, summary, hidden_options) = (to_string(name), to_string(summary), vec!["header"]);
    let metadata = JobMetadata { name: name_text, summary, reads_words: true, hidden_options, ..spec.metadata.clone() };
    let mut command = build_command(&metadata)?
        .after_help(STEP_OPTIONS_HELP)
        .display_name(to_string(Path::new(first_program).file_stem().unwrap_or_default()))
        .mut_args(|option| {
            if ["task", "submit", "generate", "shared.files"].contains(&option.get_id().as_str()) {
                option.hide(true)
            } else {
                option
            }
        });
    let matches = args::parse_matches(&mut command, [name].into_iter().chain(remaining_args).cloned())?;
    let invocation = args::build_invocation(&metadata, &mut command, &matches, true)?;
    redaction::register_settings(&invocation.options.conf)?;
    messages::init_logging(&spec.metadata.name, invocation.verbosity);
    if invocation.task.is_some() || invocation.submit.is_some() || invocation.generate.is_some() {
        bail!(command.error(ErrorKind::InvalidValue, "a pipeline runs only as a whole, and only here"));
    }
    let intermediate_directory_uri = resolve_retained_directory(&invocation.options)
        .map_err(|error| command.error(ErrorKind::InvalidValue, error))?;

    // Validates the second step's settings before the first step runs.
    let options = invocation.options.clone().with_intermediate_input(OsString::new(), Vec::new());
    let settings = ResolvedJob::new(spec, &options)?.settings;
    output::check_terminal(&settings.output)?;
    let temp_dir = settings.resources.temp_dir;
    signals::register_interrupt_handler(|| {
        children::terminate_child();
        interrupt::clean_up_after_signal();
    });
    let intermediate_output = match intermediate_directory_uri.clone() {
        Some(uri) => StepOutput::from_uri(uri),
        None => StepOutput::create_in_temp_directory(&temp_dir)?,
    };

    let command_line_text = format_command_line(&[std::slice::from_ref(name), remaining_args].concat());
    let mut runner = create_step_runner(spec, &invocation, 1, &command_line_text);
    // A pipe or a device receives the two per-step reports, but no combined report.
    let combined_report_path = invocation.report.clone().filter(|path| runner.resolve_step_path(path, 0) != *path);
    let mut combined_report =
        combined_report_path.map(|path| ReportFile { path, page: Page::new(&metadata.name, &command_line_text) });

    let mut first_step_command = process::Command::new(first_program);
    first_step_command.env(COMMAND_VARIABLE, &command_line_text);
    first_step_command
        .arg(concat_argument("--as-first-step=", &intermediate_output.uri))
        .args(intermediate_directory_uri.is_some().then_some("--first-step-is-kept"));
    // A `-conf` file may be a pipe, which this process has consumed. Unlike `-D`, a private copy is hidden from `ps`.
    let conf_directory;
    if !invocation.conf_file_settings.is_empty() {
        conf_directory = TempDirectory::create_in(&FsPath::local(&temp_dir))?;
        let conf_path = conf_directory.path().join("conf.xml");
        fs::write(&conf_path, xml_file::to_xml(&invocation.conf_file_settings))
            .with_context(|| format!("cannot write {}", conf_path.display()))?;
        first_step_command.arg(concat_argument("--conf=", conf_path.as_os_str()));
    }
    let is_recorded = invocation.trace || invocation.report.is_some();
    let lineage_directory = is_recorded.then(|| TempDirectory::create_in(&FsPath::local(&temp_dir))).transpose()?;
    let lineage_path = lineage_directory.as_ref().map(|directory| directory.path().join("lineage.json"));
    first_step_command.envs(lineage_path.iter().map(|path| (LINEAGE_VARIABLE, path)));
    first_step_command.args(build_shared_arguments(&metadata, &command, &matches));
    let status = children::run_to_completion(&mut first_step_command)
        .with_context(|| format!("cannot run {}", first_program.display()))?;
    if status != 0 {
        bail!(StepExitError { status });
    }

    if let Some(path) = &lineage_path {
        let text = fs::read_to_string(path).with_context(|| format!("cannot read {}", path.display()))?;
        runner.lineages.push((intermediate_output.uri.clone(), Lineage::from_json(&text)?));
    }

    // The first step has loaded the side files, which may be pipes.
    let options = Options { inputs: vec![intermediate_output.uri.clone()], files: Vec::new(), ..options };
    let outcome = runner.run(spec, &options).map_err(|error| match error.downcast_ref() {
        Some(JobError::Output(_) | JobError::Settings(_)) => error,
        _ if intermediate_directory_uri.is_some() => error,
        _ => error.context(format!("step 2{DELETED_INPUT_HINT}")),
    });
    runner.finish(outcome)?;
    let Some(report) = &mut combined_report else { return Ok(()) };
    for step in 0..2 {
        let path = runner.resolve_step_path(&report.path, step);
        let html = fs::read_to_string(&path).with_context(|| format!("cannot read {}", path.display()))?;
        report.page.add_jobs_from_html(&html).with_context(|| format!("{} is no longer a report", path.display()))?;
    }
    report.write()
}

/// Creates the runner for the step with index `step`, which writes a per-step report.
fn create_step_runner<'a>(spec: &JobSpec, invocation: &'a Invocation, step: usize, command: &str) -> StepRunner<'a> {
    let runner = StepRunner::new(invocation, STEP_COUNT, step);
    let path = invocation.report.as_ref().map(|path| runner.resolve_step_path(path, step));
    runner.with_report(path, &spec.metadata.name, command)
}

pub(super) fn run_first_step(
    spec: &JobSpec,
    invocation: &Invocation,
    output: OsString,
    is_persistent: bool,
) -> Result<()> {
    let mut runner = create_step_runner(spec, invocation, 0, &env::var(COMMAND_VARIABLE).unwrap_or_default());
    let outcome = runner.run(spec, &invocation.options.clone().with_intermediate_output(output, is_persistent));
    runner.finish(outcome)?;
    if let (Some(path), Some((_, lineage))) = (env::var_os(LINEAGE_VARIABLE), runner.lineages.last()) {
        fs::write(&path, lineage.to_json().to_string()).with_context(|| format!("cannot write {}", path.display()))?;
    }
    Ok(())
}

/// Rebuilds the command line without `-conf` and the options that only this program accepts.
fn build_shared_arguments(metadata: &JobMetadata, command: &Command, matches: &ArgMatches) -> Vec<OsString> {
    let (mut options, mut paths) = (Vec::new(), vec![OsString::from("--")]);
    for option in command.get_arguments() {
        let id = option.get_id().as_str();
        let is_excluded = id == KEEP_OPTION_ID
            || id == "conf_files"
            || metadata.custom_options.iter().any(|custom_option| custom_option.get_id() == id);
        let is_on_command_line =
            matches.try_contains_id(id).is_ok() && matches.value_source(id) == Some(ValueSource::CommandLine);
        for value in
            matches.try_get_raw(id).ok().flatten().filter(|_| is_on_command_line && !is_excluded).into_iter().flatten()
        {
            match (option.get_long(), option.get_short()) {
                (Some(long), _) if option.get_action().takes_values() => {
                    options.push(concat_argument(&format!("--{long}="), value))
                }
                (Some(long), _) => options.push(format!("--{long}").into()),
                (None, Some(short)) => options.push(concat_argument(&format!("-{short}"), value)),
                (None, None) => paths.push(value.into()),
            }
        }
    }
    [options, paths].concat()
}

fn concat_argument(prefix: &str, value: &OsStr) -> OsString {
    OsString::from_iter([prefix.as_ref(), value])
}
