//! The `hadoop` command: starting a Streaming job, and killing it.

use std::{
    env, fs,
    io::{self, BufRead, BufReader, Write},
    mem,
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
    sync::{Condvar, Mutex, PoisonError},
    time::Duration,
};

use anyhow::{Context, Result, ensure};
use log::Level;
use mr_io::{fs::FsPath, sync::lock};

use super::{JobFile, MAP_TASKS_FILE, OUTPUT_DIRECTORY, job_file};
use crate::exec::hadoop::streaming_task::TAG_LEN;

const BINARY_NAME: &str = "job";

/// Configures how Streaming reads, sorts and partitions the tasks' lines.
const STREAMING_SETTINGS: [&str; 9] = [
    "mapreduce.input.lineinputformat.linespermap=1",
    "stream.map.input.ignoreKey=true",
    // The whole line is the key, so that Hadoop sorts as `LC_ALL=C sort` does.
    "stream.map.output=keyonlytext",
    "stream.reduce.input=keyonlytext",
    "mapreduce.partition.binarypartitioner.left.offset=0",
    // A site's own defaults must not turn a failed task into a smaller result.
    "stream.non.zero.exit.is.failure=true",
    "mapreduce.map.failures.maxpercent=0",
    "mapreduce.reduce.failures.maxpercent=0",
    "mapreduce.output.fileoutputformat.compress=false",
];

/// The client reports the job ID only in its log, so these settings override the site's.
const LOG_SETTINGS_FILE: &str = "mr-log4j.properties";
const LOG_SETTINGS: &str = "\
log4j.rootLogger=INFO,stderr
log4j.appender.stderr=org.apache.log4j.ConsoleAppender
log4j.appender.stderr.Target=System.err
log4j.appender.stderr.layout=org.apache.log4j.PatternLayout
log4j.appender.stderr.layout.ConversionPattern=%d{HH:mm:ss} %p %c{2}: %m%n
";
/// The text that precedes the job ID in the client's log. The first is logged before the job is submitted.
const JOB_ID_PREFIXES: [&str; 2] = ["Submitting tokens for job: ", "Running job: "];
/// The text that the client logs for a failed or killed job.
const JOB_FAILED_MARKER: &str = "failed with state";
/// The timeout for reading the rest of the client's log after an interrupt has killed the client.
const LOG_DRAIN_TIMEOUT: Duration = Duration::from_secs(5);

/// The `hadoop` process. A thread holds this lock while it kills the job, so that no other one exits meanwhile.
static CLIENT: Mutex<Option<Child>> = Mutex::new(None);
static CLIENT_LOG: Mutex<ClientLog> = Mutex::new(ClientLog { job_id: None, has_ended: false });
static CLIENT_LOG_ENDED: Condvar = Condvar::new();

pub(crate) struct Submission {
    /// The command line, for the tasks to parse again.
    pub args: Vec<String>,
    /// This job, built for the nodes.
    pub binary: PathBuf,
    pub streaming_jar: PathBuf,
    /// The argument that makes the binary run as a task.
    pub task_option: &'static str,
}

struct ClientLog {
    job_id: Option<String>,
    has_ended: bool,
}

/// Whether the setting `key` is also forwarded to Hadoop, as queue and container settings are.
fn is_forwarded(key: &str) -> bool {
    let has_prefix = |prefixes: &[&str]| prefixes.iter().any(|prefix| key.starts_with(prefix));
    has_prefix(&["mapreduce.", "mapred.job.", "yarn.", "dfs.", "ipc."])
        && !has_prefix(&[
            "mapreduce.input.",
            "mapreduce.output.",
            "mapreduce.cluster.local.dir",
            "mapreduce.job.reduces",
        ])
        && !key.ends_with(".class")
}

/// Submits the job and waits for it to finish.
pub(super) fn run(
    submission: &Submission,
    job: &JobFile,
    scratch_directory: &FsPath,
    reducer_count: usize,
) -> Result<()> {
    // The files get fixed names, because Hadoop parses `-files` as a list of URIs.
    let upload_directory =
        tempfile::Builder::new().prefix("mr-").tempdir().context("cannot create a temporary directory")?;
    let binary = &submission.binary;
    fs::copy(binary, upload_directory.path().join(BINARY_NAME))
        .with_context(|| format!("cannot ship {}", binary.display()))?;
    fs::write(upload_directory.path().join(job_file::FILE_NAME), job.to_json())
        .context("cannot write the job's description")?;
    fs::write(upload_directory.path().join(LOG_SETTINGS_FILE), LOG_SETTINGS)
        .context("cannot write the log's settings")?;

    let (log_reader, log_writer) = io::pipe()?;
    let mut command = build_command(submission, job, scratch_directory, reducer_count)?;
    command
        .current_dir(upload_directory.path())
        .stdin(Stdio::null())
        .stdout(log_writer.try_clone()?)
        .stderr(log_writer);
    log::debug!("{command:?}");
    let mut client = lock(&CLIENT);
    *client = Some(command.spawn().context("cannot start hadoop")?);
    drop((client, command));

    let error_lines = follow_log(log_reader);
    let mut client = lock(&CLIENT);
    let status = client.take().expect("it has just been started").wait()?;
    let job_id = lock(&CLIENT_LOG).job_id.take();
    if !status.success() && !error_lines.iter().any(|line| line.contains(JOB_FAILED_MARKER)) {
        // Only the client has exited. Kill the job, so that it does not write to a deleted directory.
        job_id.inspect(|id| kill_job_by_id(id));
    }
    let log_tail = error_lines[error_lines.len().saturating_sub(5)..].join("; ");
    ensure!(status.success(), "hadoop failed ({status}; -v shows all it says): {log_tail}");
    Ok(())
}

/// Prints the job's progress, records its ID, and returns the lines of the client's log that may explain a failure.
fn follow_log(log_reader: io::PipeReader) -> Vec<String> {
    let mut error_lines = Vec::new();
    for line in BufReader::new(log_reader).split(b'\n').map_while(Result::ok) {
        let line =
            String::from_utf8_lossy(&line).replace(|character: char| character.is_control() && character != '\t', " ");
        if let Some((_, id)) = JOB_ID_PREFIXES.iter().find_map(|marker| line.split_once(marker)) {
            lock(&CLIENT_LOG).job_id.get_or_insert_with(|| id.trim().into());
        }
        // Hadoop's counters and stack traces are about Streaming's lines, not the job's records.
        if log::log_enabled!(Level::Debug) || log::log_enabled!(Level::Info) && is_progress_line(&line) {
            let _ = writeln!(io::stderr(), "{line}");
        }
        if is_diagnostic_line(&line) {
            error_lines.push(line);
        }
    }
    lock(&CLIENT_LOG).has_ended = true;
    CLIENT_LOG_ENDED.notify_all();
    error_lines
}

fn is_diagnostic_line(line: &str) -> bool {
    let is_info_line = line.contains(" INFO ") && !line.contains(JOB_FAILED_MARKER);
    !is_info_line && !line.starts_with('\t') && !line.trim().is_empty()
}

fn is_progress_line(line: &str) -> bool {
    ["Running job: ", "url to track", "% reduce "].iter().any(|marker| line.contains(marker))
}

fn build_command(
    submission: &Submission,
    job: &JobFile,
    scratch_directory: &FsPath,
    reducer_count: usize,
) -> Result<Command> {
    let mut command = Command::new("hadoop");
    command.arg("jar").arg(std::path::absolute(&submission.streaming_jar)?);
    let forwarded_settings =
        job.conf.iter().filter(|(key, _)| is_forwarded(key)).map(|(key, value)| format!("{key}={value}"));
    let partitioner_offset_setting = format!("mapreduce.partition.binarypartitioner.right.offset={}", TAG_LEN - 1);
    // The last value wins.
    let name = format!("mapreduce.job.name={}", job.name);
    for setting in [name]
        .into_iter()
        .chain(forwarded_settings)
        .chain(STREAMING_SETTINGS.map(String::from))
        .chain([partitioner_offset_setting])
    {
        command.args(["-D", &setting]);
    }
    let task = format!("./{BINARY_NAME} {}", submission.task_option);
    command.args(["-files", &format!("{BINARY_NAME},{}", job_file::FILE_NAME), "-mapper", &task]);
    command.args([
        "-input",
        &scratch_directory.join(MAP_TASKS_FILE).to_string(),
        "-output",
        &scratch_directory.join(OUTPUT_DIRECTORY).to_string(),
    ]);
    command.args(["-inputformat", "org.apache.hadoop.mapred.lib.NLineInputFormat", "-lazyOutput"]);
    command.args(["-numReduceTasks", &reducer_count.to_string()]);
    if reducer_count > 0 {
        command.args(["-reducer", &task]);
    }
    if reducer_count > 1 {
        command.args(["-partitioner", "org.apache.hadoop.mapred.lib.BinaryPartitioner"]);
    }
    // Without Kerberos, a container belongs to YARN's account, and not to the owner of the staging directory.
    let home_directory = scratch_directory.file_system.to_absolute(Path::new("."))?;
    command
        .args(["-cmdenv", &format!("HADOOP_USER_NAME={}", home_directory.file_name().unwrap_or_default().display())]);
    let mut java_options = env::var_os("HADOOP_CLIENT_OPTS").unwrap_or_default();
    java_options.push(format!(" -Dlog4j.configuration=file:{LOG_SETTINGS_FILE}"));
    command.env("HADOOP_CLIENT_OPTS", java_options);
    if !job.scratch_uri.is_ascii() {
        // Java decodes its arguments by the locale.
        command.env("LC_ALL", "C.UTF-8");
    }
    Ok(command)
}

/// Stops the job, if there is one. The process must exit next.
pub(crate) fn kill_job() {
    let mut client = lock(&CLIENT);
    if let Some(process) = &mut *client {
        let _ = process.kill();
        // The id may be in a line that has been written, but not yet read.
        let wait_result =
            CLIENT_LOG_ENDED.wait_timeout_while(lock(&CLIENT_LOG), LOG_DRAIN_TIMEOUT, |log| !log.has_ended);
        let job_id = wait_result.unwrap_or_else(PoisonError::into_inner).0.job_id.take();
        job_id.inspect(|id| kill_job_by_id(id));
    }
    // Hold the lock, so that the main thread cannot report the killed client as a job failure and exit first.
    mem::forget(client);
}

fn kill_job_by_id(id: &str) {
    let kill_result = Command::new("hadoop").args(["job", "-kill", id]).stdin(Stdio::null()).output();
    if !kill_result.is_ok_and(|output| output.status.success()) {
        log::warn!("could not kill {id}; if it still runs, use mapred job -kill {id}");
    }
}
