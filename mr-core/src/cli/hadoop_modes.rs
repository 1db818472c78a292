//! The modes that do not run a whole job locally: a Streaming task, a job submission, and a submitted job's task.

use std::path::Path;

use anyhow::{Result, ensure};

use super::{args::Invocation, messages, result_files};
use crate::{
    api::counters::Counters,
    exec::hadoop::{
        streaming_task,
        streaming_task::{Reporter, Task},
    },
    job::spec::JobSpec,
};

/// The only argument of a submitted job's task. Hadoop's configuration determines whether it maps or reduces.
pub(crate) const TASK_OPTION: &str = "--submitted-task";

pub(super) fn run_streaming_task(spec: &JobSpec, invocation: &Invocation, task: Task) -> Result<()> {
    validate_task_options(invocation, "with --task")?;
    let reporter = Reporter::new();
    let counters = streaming_task::run(spec, &invocation.options, task, &reporter)?;
    if reporter.is_under_hadoop() {
        reporter.report_counters(&counters);
    } else {
        messages::print_counters(&counters);
    }
    write_counters(invocation, &counters)
}

#[cfg(feature = "cluster")]
pub(super) fn run_submitted_task(spec: &JobSpec) -> Result<()> {
    use super::{args, command::build_command};
    use crate::exec::hadoop::{yarn, yarn::JobFile};

    let job = JobFile::load()?;
    let mut command = build_command(&spec.metadata)?;
    let matches = args::parse_matches(&mut command, job.args.iter().map(Into::into))?;
    let mut invocation = args::build_invocation(&spec.metadata, &mut command, &matches, false)?;
    // The settings were resolved on the submitting host, which has the `-conf` files and the variables.
    invocation.options.command_line.literal_values = job.conf.clone();
    invocation.options.default_fs = None;
    messages::init_logging(&spec.metadata.name, invocation.verbosity);
    // Flattens the error chain to a message, so that a closed pipe is treated as an ordinary failure.
    yarn::run_task(spec, &invocation.options, &job).map_err(|error| anyhow::anyhow!("{error:#}"))
}

#[cfg(feature = "cluster")]
pub(super) fn submit_job(spec: &JobSpec, invocation: &Invocation, streaming_jar: &Path) -> Result<Counters> {
    use std::{env, ffi::OsString};

    use anyhow::{Context, anyhow};

    use crate::exec::hadoop::{yarn, yarn::Submission};

    validate_task_options(invocation, "on a cluster")?;
    ensure!(
        invocation.options.temp_dir.is_none(),
        "--temp-dir does not work on a cluster: tasks spill where YARN puts them"
    );
    let to_utf8 = |arg: OsString| arg.into_string().map_err(|arg| anyhow!("{} is not UTF-8", arg.display()));
    let submission = Submission {
        args: env::args_os().map(to_utf8).collect::<Result<_>>()?,
        binary: invocation.node_binary.clone().map_or_else(env::current_exe, Ok).context("cannot find this binary")?,
        streaming_jar: streaming_jar.into(),
        task_option: TASK_OPTION,
    };
    crate::util::platform::signals::register_interrupt_handler(|| {
        yarn::kill_job();
        crate::output::abort_all();
    });
    let counters = yarn::submit(spec, &invocation.options, &submission)?;
    messages::print_counters(&counters);
    write_counters(invocation, &counters)?;
    Ok(counters)
}

#[cfg(not(feature = "cluster"))]
pub(super) fn run_submitted_task(_: &JobSpec) -> Result<()> {
    anyhow::bail!("this program was built without support for clusters; turn on mr-core's cargo feature \"cluster\"")
}

#[cfg(not(feature = "cluster"))]
pub(super) fn submit_job(spec: &JobSpec, _: &Invocation, _: &Path) -> Result<Counters> {
    run_submitted_task(spec).map(|()| Counters::default())
}

fn validate_task_options(invocation: &Invocation, mode: &str) -> Result<()> {
    let local_only_options = [
        ("--trace", invocation.trace),
        ("--report", invocation.report.is_some()),
        ("--check", invocation.check.is_some()),
    ];
    for (option, is_specified) in local_only_options {
        ensure!(!is_specified, "{option} does not work {mode}; use it in a local run, on a sample of the input");
    }
    result_files::validate_paths(&invocation.result_files(), &[], &|_| None)
}

fn write_counters(invocation: &Invocation, counters: &Counters) -> Result<()> {
    invocation.counters_file.iter().try_for_each(|path| result_files::write_counters(path, counters))
}
