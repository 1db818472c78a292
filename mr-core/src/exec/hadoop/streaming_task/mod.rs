//! One stage of a job as a Hadoop Streaming task, with lines of text between the stages.
//!
//! Sorting those lines bytewise, with Hadoop or `LC_ALL=C sort`, performs the shuffle.

mod combine;
mod fields;
#[cfg(feature = "fuzzing")]
pub(crate) mod fuzzing;
mod groups;
mod map;
mod reader;
mod reduce;
mod reporter;
mod tag;
#[cfg(test)]
mod tests;
mod writer;

use std::{env, path::Path};

use anyhow::{Result, bail, ensure};
use mr_io::{conf::Configuration, fs::uri::STANDARD_STREAM};

#[cfg(feature = "cluster")]
pub(crate) use self::tag::TAG_LEN;
pub(crate) use self::{
    map::{MapTaskPlacement, map},
    reduce::reduce,
    reporter::Reporter,
};
use crate::{
    api::{RecordKind, Splitting, counters::Counters},
    exec,
    input::{InputFile, listing::labels},
    job::{
        options::Options,
        settings::ResolvedJob,
        spec::{HadoopApi, JobSpec},
    },
    shuffle::Partition,
};

/// The part of a job that one Hadoop Streaming task runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub(crate) enum Task {
    Map,
    Combine,
    Reduce,
}

/// The fraction of a container's memory that a task uses, in eighths. Hadoop's own JVM needs the rest.
const CONTAINER_MEMORY_EIGHTHS: u64 = 3;
const DEFAULT_CONTAINER_MEBIBYTES: u64 = 1024;

/// Runs `task` from standard input to standard output.
pub(crate) fn run(spec: &JobSpec, options: &Options, task: Task, reporter: &Reporter) -> Result<Counters> {
    let is_in_container = ["mapreduce.task.id", "mapreduce.map.memory.mb", "mapreduce.reduce.memory.mb"]
        .map(get_hadoop_setting)
        .iter()
        .any(Option::is_some);
    let memory = options.memory.or_else(|| is_in_container.then(get_task_memory_limit));
    let job = &mut ResolvedJob::new(spec, &Options { output: STANDARD_STREAM.into(), memory, ..options.clone() })?;
    job.settings.notes.iter().for_each(|note| log::warn!("{note}"));
    check_streaming_support(job, "as a Streaming task")?;
    ensure!(job.reducer_count > 0 || task == Task::Map, "with 0 reducers there is only --task map");
    // Streaming would partition by the whole line, of which the key is only a prefix.
    ensure!(
        job.reducer_count == 0
            || get_hadoop_setting("mapreduce.job.reduces").is_none_or(|count| matches!(count.trim(), "0" | "1")),
        "Streaming alone cannot send this job's keys to several reducers; use one, or submit it with run-on-cluster.sh"
    );
    match task {
        Task::Map => {
            let extract_label = |uri: String| Some(labels::escape(Path::new(&uri).file_name()?));
            let label = get_hadoop_setting("mapreduce.map.input.file").and_then(extract_label);
            ensure!(
                job.reader_configs[0].csv_dialect().is_none_or(|dialect| !dialect.has_header),
                "--task map cannot read a header row, because its input may start in the middle of a file; \
                 submit the job with run-on-cluster.sh"
            );
            // Hadoop has already decompressed the file, regardless of its suffix.
            job.reader_configs[0].ignores_suffix = true;
            map(job, &exec::plan_input(job, vec![vec![InputFile::piped(label)]])?, None, reporter)
        }
        Task::Combine => combine::combine(job),
        Task::Reduce => reduce(job, 0..job.reducer_count, reporter),
    }
}

/// Rejects a job that uses a feature that Streaming tasks do not support. `mode` names the execution mode in the error.
pub(crate) fn check_streaming_support(job: &ResolvedJob, mode: &str) -> Result<()> {
    let combines_by_value = job.combiner().is_some() && job.reads_values();
    let feature = find_unsupported_feature(job.spec, &job.settings.conf)?
        .or(combines_by_value.then_some("a combiner and a partitioner that sees values"));
    if let Some(feature) = feature {
        bail!("a job with {feature} cannot run {mode}; run it here, where it can read and write HDFS");
    }
    Ok(())
}

/// Describes the first feature of `spec` that a Streaming task does not support.
pub(crate) fn find_unsupported_feature(spec: &JobSpec, conf: &Configuration) -> Result<Option<&'static str>> {
    let mapper = &spec.inputs[0].mapper;
    let reads_lines =
        matches!(mapper.record_kind(conf)?, RecordKind::Line | RecordKind::LineWithNuls | RecordKind::Csv(_));
    let features = [
        ("several inputs", spec.inputs.len() > 1),
        ("an input format that does not read lines of text", !reads_lines),
        ("splits of its own", mapper.splitting(conf)? != Splitting::BySize),
        ("named outputs", spec.has_named_outputs()),
        ("a spill combiner", spec.spill_combiner.is_some()),
        ("the old API", spec.api == HadoopApi::Old),
    ];
    Ok(features.into_iter().find_map(|(feature, is_used)| is_used.then_some(feature)))
}

/// Returns this task's memory limit, a fraction of its container's memory.
pub(crate) fn get_task_memory_limit() -> u64 {
    let kind = if get_hadoop_setting("mapreduce.task.ismap").is_some_and(|is_map| is_map == "false") {
        "reduce"
    } else {
        "map"
    };
    // Hadoop's default is -1, which stands for 1,024.
    let container_mebibytes =
        get_hadoop_setting(&format!("mapreduce.{kind}.memory.mb")).and_then(|text| text.trim().parse().ok());
    (container_mebibytes.unwrap_or(DEFAULT_CONTAINER_MEBIBYTES) << 20) / 8 * CONTAINER_MEMORY_EIGHTHS
}

/// Streaming passes the job's settings to a task as environment variables.
pub(crate) fn get_hadoop_setting(key: &str) -> Option<String> {
    env::var(key.replace('.', "_")).ok()
}
