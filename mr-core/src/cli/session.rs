//! Dispatches a command line to its execution mode, and converts the result to an exit status.

use std::{ffi::OsString, io, process::ExitCode};

use anyhow::{Result, bail};
use mr_io::conf::redaction;

use super::{
    args, args::Invocation, command::build_command, hadoop_modes, inapplicable::find_inapplicable_options, interrupt,
    manual, messages, pipeline, report_file::format_command_line, step_runner::StepRunner,
};
use crate::{
    api::counters::Counters,
    exec::chain::{run_steps, select_step_options},
    job::{
        chain,
        chain::{CompletedJob, Step},
        options::Options,
        settings::ResolvedJob,
        spec::JobMetadata,
    },
    output,
    util::{
        platform::{backtraces, process_group, signals},
        workers,
    },
};

/// The driver's code for after a successful run.
pub(super) type OnSuccess<'a> = Option<Box<dyn FnOnce(&CompletedJob) -> Result<()> + 'a>>;

/// Runs a job, which is a chain of one step, or a longer chain.
pub(super) fn run_main(metadata: &JobMetadata, steps: &[Step], args: Vec<OsString>, on_success: OnSuccess) -> ExitCode {
    run_with_exit_code(&metadata.name, &args.clone(), || {
        let requires_output_directory = steps.last().is_some_and(|step| step.spec.has_named_outputs());
        let metadata = JobMetadata {
            hidden_options: find_inapplicable_options(steps),
            requires_output_directory,
            ..metadata.clone()
        };
        dispatch_command(&metadata, steps, args, on_success)
    })
}

/// Runs `body` as the main function of the program `name`, prints any error, and returns the exit status.
pub(super) fn run_with_exit_code(name: &str, args: &[OsString], body: impl FnOnce() -> Result<()>) -> ExitCode {
    redaction::register_arguments(&Vec::from_iter(args.iter().map(|arg| arg.to_string_lossy().into_owned())));
    backtraces::disable_error_backtraces();
    workers::install_panic_hook();
    let result = body().or_else(|error| if output::is_closed_pipe(&error) { Ok(()) } else { Err(error) });
    process_group::stop_watchdog();
    messages::report_outcome(name, result)
}

fn dispatch_command(metadata: &JobMetadata, steps: &[Step], args: Vec<OsString>, on_success: OnSuccess) -> Result<()> {
    let single_job = if let [Step { spec, repeat_condition: None }] = steps { Some(*spec) } else { None };
    match (single_job, args.get(1).and_then(|first| first.to_str())) {
        (Some(spec), Some(hadoop_modes::TASK_OPTION)) => return hadoop_modes::run_submitted_task(spec),
        (Some(spec), Some(pipeline::PIPELINE_OPTION)) => return pipeline::run_pipeline(spec, args),
        _ => {}
    }
    let invocation = args::parse(metadata, args.clone())?;
    redaction::register_settings(&invocation.options.conf)?;
    let command_line_text = format_command_line(&args);
    messages::init_logging(&metadata.name, invocation.verbosity);
    if let Some(target) = invocation.generate {
        return manual::write_generated_text(&build_command(metadata)?, target, &mut io::stdout());
    }
    match (single_job, &invocation) {
        (Some(spec), Invocation { task: Some(task), .. }) => {
            return hadoop_modes::run_streaming_task(spec, &invocation, *task);
        }
        (Some(spec), Invocation { submit: Some(jar), .. }) => {
            let counters = hadoop_modes::submit_job(spec, &invocation, jar)?;
            return notify_driver(steps, &invocation.options, &[counters], 1, on_success);
        }
        (None, Invocation { task: Some(_), .. } | Invocation { submit: Some(_), .. }) => {
            bail!(
                "a chain of jobs cannot run on a cluster or as a Streaming task; run it here, where it can read and write HDFS"
            )
        }
        _ => {}
    }
    signals::register_interrupt_handler(interrupt::clean_up_after_signal);

    if let (Some(spec), Some((output, is_persistent))) = (single_job, invocation.first_step_output.clone()) {
        return pipeline::run_first_step(spec, &invocation, output, is_persistent);
    }
    let mut runner = StepRunner::new(&invocation, single_job.is_none().then(|| chain::count_max_steps(steps)), 0)
        .with_report(invocation.report.clone(), &metadata.name, &command_line_text);
    let mut last_round = 1;
    let outcome = run_steps(steps, &invocation.options, &mut |spec, options| {
        last_round = options.chain.io.round.unwrap_or(1);
        runner.run(spec, options)
    });
    runner.finish_with_callback(outcome, |counters| {
        notify_driver(steps, &invocation.options, &counters, last_round, on_success)
    })
}

/// Calls `on_success` for the last of `steps`. `all_counters` has an element for each step and round.
fn notify_driver(
    steps: &[Step],
    options: &Options,
    all_counters: &[Counters],
    round: usize,
    on_success: OnSuccess,
) -> Result<()> {
    let (Some(on_success), Some((counters, earlier_counters))) = (on_success, all_counters.split_last()) else {
        return Ok(());
    };
    let last_index = steps.len() - 1;
    let job = ResolvedJob::new(steps[last_index].spec, &select_step_options(steps, last_index, options))?;
    let configuration = &job.settings.conf;
    on_success(&CompletedJob { counters, earlier_counters, configuration, output: &options.output, round })
}
