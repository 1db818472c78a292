//! One task of a submitted job, on a node.

use std::io;

use anyhow::{Context, Result};
use mr_hdfs::site;
use mr_io::fs::FsPath;

use super::{ERROR_DIRECTORY, JobFile, assignment, files};
use crate::{
    exec,
    exec::hadoop::{
        streaming_task,
        streaming_task::{MapTaskPlacement, Reporter, get_hadoop_setting},
    },
    job::{options::Options, settings::ResolvedJob, spec::JobSpec},
};

pub(crate) fn run_task(spec: &JobSpec, options: &Options, job: &JobFile) -> Result<()> {
    site::override_site_settings(job.hdfs_settings.clone());
    // The container's working directory is on the disks that the node reserves for temporary files.
    let options = &Options { temp_dir: Some(".".into()), ..options.clone() };
    let scratch_directory = ResolvedJob::new(spec, options)?.settings.path_resolver.locate(&job.scratch_uri)?;
    run_attempt(spec, options, job, &scratch_directory).inspect_err(|error| {
        // Hadoop reports only the exit status to the user.
        let write_error =
            |attempt| files::write_text(&scratch_directory.join(ERROR_DIRECTORY).join(attempt), &format!("{error:#}"));
        if let Err(cause) = require_setting("mapreduce.task.attempt.id").and_then(write_error) {
            log::warn!("{cause:#}");
        }
    })
}

fn run_attempt(spec: &JobSpec, options: &Options, job: &JobFile, scratch_directory: &FsPath) -> Result<()> {
    let directory = get_attempt_directory(scratch_directory)?;
    let resolve_job = |task: &str| {
        let options = Options {
            output: directory.join(task).to_string().into(),
            overwrite: false,
            memory: options.memory.or(Some(streaming_task::get_task_memory_limit())),
            // A container has one core unless it asks for more.
            threads: options.threads.or(Some(1)),
            ..options.clone()
        };
        ResolvedJob::new(spec, &options)
    };
    let reporter = Reporter::new();
    let (task, counters) = if require_setting("mapreduce.task.ismap")? == "true" {
        let path_resolver = resolve_job("")?.settings.path_resolver;
        let (task_index, splits) = assignment::parse_assignment(&io::read_to_string(io::stdin())?, &path_resolver)?;
        let task = files::format_task_name('m', task_index);
        let placement = MapTaskPlacement {
            later_task_count: (job.map_task_count - 1 - task_index) as u64,
            split_points: &job.split_points,
        };
        let resolved_job = resolve_job(&task)?;
        let counters = streaming_task::map(
            &resolved_job,
            &exec::plan_input(&resolved_job, vec![splits])?,
            Some(placement),
            &reporter,
        )?;
        (task, counters)
    } else {
        let partition = require_setting("mapreduce.task.partition")?.parse()?;
        let task = files::format_task_name('r', partition);
        let counters = streaming_task::reduce(&resolve_job(&task)?, partition..partition + 1, &reporter)?;
        (task, counters)
    };
    files::write_counters(&directory, &task, &counters)
}

/// Returns the attempt's work directory. Hadoop moves its contents to the job's output if it commits this attempt.
fn get_attempt_directory(scratch_directory: &FsPath) -> Result<FsPath> {
    // Use only the path's suffix, because the JVM encodes the rest in its locale's encoding.
    let uri = std::env::var_os("mapreduce_task_output_dir").unwrap_or_default().to_string_lossy().into_owned();
    let separator_index =
        uri.rfind(&format!("/{}/", super::OUTPUT_DIRECTORY)).context("Hadoop gave this task no output directory")?;
    Ok(scratch_directory.join(&uri[separator_index + 1..]))
}

fn require_setting(key: &str) -> Result<String> {
    get_hadoop_setting(key).with_context(|| format!("{key} is not set; only Hadoop Streaming can start this task"))
}
