//! Plans a job, submits it to Hadoop, and commits its tasks' output.

use anyhow::{Context, Error, Result, bail, ensure};
use itertools::Itertools;
use mr_hdfs::site;
use mr_io::fs::FsPath;

use super::{
    ERROR_DIRECTORY, JobFile, MAP_TASKS_FILE, OUTPUT_DIRECTORY, Submission, assignment, client, files, split_points,
};
use crate::{
    api::counters::{Counter, Counters},
    exec,
    exec::hadoop::streaming_task,
    input::SplitRule,
    job::{options::Options, settings::ResolvedJob, spec::JobSpec},
    output::OutputCommitter,
    paths::job_file_names::PartName,
};

/// Hadoop interprets these characters in a path as a list, a glob or a variable.
const HADOOP_PATH_METACHARACTERS: [char; 8] = [',', '*', '?', '[', ']', '{', '}', '\\'];

pub(crate) fn submit(spec: &JobSpec, options: &Options, submission: &Submission) -> Result<Counters> {
    let mut options = options.clone();
    if ResolvedJob::new(spec, &options)?.settings.conf.get("fs.defaultFS").is_none() {
        // As with `hadoop jar`, a bare path is on the cluster's file system.
        options.default_fs = Some("hdfs:///".into());
    }
    let job = &ResolvedJob::new(spec, &options)?;
    let (settings, reducer_count) = (&job.settings, job.reducer_count);
    settings.notes.iter().for_each(|note| log::warn!("{note}"));
    streaming_task::check_streaming_support(job, "on a cluster")?;
    let input = exec::list_input(job)?;
    check_paths(job, &input)?;
    exec::load_environment(job)?;
    let output = exec::prepare_output(job, &input)?;
    let scratch_directory = output.scratch_directory().expect("the output is a directory");
    ensure!(
        !scratch_directory
            .path
            .to_string_lossy()
            .contains(|character: char| HADOOP_PATH_METACHARACTERS.contains(&character) || character.is_control()),
        "Hadoop cannot work below a directory whose name contains a control character or one of {}; put the output elsewhere",
        HADOOP_PATH_METACHARACTERS.iter().join(" ")
    );

    let needs_split_points = spec.is_total_order() && reducer_count > 1;
    let split_points = if needs_split_points { split_points::compute_split_points(job, &input)? } else { Vec::new() };
    // Hadoop's default split sizes, which site files repeat, count as unset, so the default task size applies.
    let rule = settings.input.split_rule;
    let split_size =
        (rule.min > 1 || rule.max < i64::MAX as u64).then(|| SplitRule::compute_split_size(&rule, None, 0));
    let assignments = assignment::assign_splits(&input, split_size);
    files::write_text(&scratch_directory.join(MAP_TASKS_FILE), &(assignments.join("\n") + "\n"))?;
    let (name, args, conf) = (spec.metadata.name.clone(), submission.args.clone(), settings.conf.clone());
    let hdfs_settings = site::read_client_settings(&conf)?;
    let job = JobFile {
        name,
        args,
        conf,
        hdfs_settings,
        scratch_uri: scratch_directory.to_string(),
        map_task_count: assignments.len(),
        split_points,
    };
    client::run(submission, &job, &scratch_directory, reducer_count)
        .map_err(|error| read_task_error(&scratch_directory).unwrap_or(error))?;

    let counters =
        collect_task_outputs(&scratch_directory.join(OUTPUT_DIRECTORY), job.map_task_count, reducer_count, &output)?;
    counters.check_limits()?;
    output.commit()?;
    if let skipped_count @ 1.. = counters.value(Counter::BadRecords) {
        log::warn!("skipped {skipped_count} bad records; the map tasks' logs show the first few");
    }
    Ok(counters)
}

fn check_paths(job: &ResolvedJob, input: &crate::input::InputPlan) -> Result<()> {
    let settings = &job.settings;
    if let Some(file) = input.files.iter().find(|file| !file.is_remote()) {
        bail!("the nodes cannot read {file}; copy it to HDFS with hadoop fs -put");
    }
    for path in settings.side_files.iter().chain(&settings.words.stop_words).chain(&settings.words.dictionary) {
        let is_remote = settings.path_resolver.for_side_files().locate(path)?.is_remote();
        ensure!(is_remote, "the nodes cannot read {}; copy it to HDFS with hadoop fs -put", path.display());
    }
    let is_remote = !job.writes_to_stdout() && settings.path_resolver.locate(&settings.output.path)?.is_remote();
    ensure!(is_remote, "the nodes cannot write to {}; name a directory on HDFS", settings.output.path.display());
    Ok(())
}

/// Returns the error of the failed attempt with the highest attempt number.
fn read_task_error(scratch_directory: &FsPath) -> Option<Error> {
    let directory = scratch_directory.join(ERROR_DIRECTORY);
    let attempt_ids = directory.list().ok()?.filter_map(|entry| entry.ok()?.name.into_string().ok());
    let last_attempt_id = attempt_ids.sorted().rev().max_by_key(|name| name.rsplit('_').next()?.parse::<u32>().ok())?;
    Some(
        Error::msg(files::read_text(&directory.join(&last_attempt_id)).ok()?)
            .context(format!("{last_attempt_id} failed")),
    )
}

/// Moves the tasks' part files into `output` in order, and sums their counters. Every task must have finished.
fn collect_task_outputs(
    task_output_directory: &FsPath,
    map_task_count: usize,
    reducer_count: usize,
    output: &OutputCommitter,
) -> Result<Counters> {
    let (mut counters, mut part_count) = (Counters::default(), 0);
    let output_task_kind = if reducer_count == 0 { 'm' } else { 'r' };
    for (kind, number) in
        (0..map_task_count).map(|number| ('m', number)).chain((0..reducer_count).map(|number| ('r', number)))
    {
        let task = files::format_task_name(kind, number);
        files::add_counters(task_output_directory, &task, &mut counters)?;
        if kind != output_task_kind {
            continue;
        }
        let directory = task_output_directory.join(&task);
        let names: Vec<_> =
            directory.list()?.map_ok(|entry| entry.name.to_string_lossy().into_owned()).try_collect()?;
        for name in names.iter().filter_map(|name| PartName::parse(name)).sorted_by_key(|name| name.number) {
            // A map task numbers its parts from 0.
            let number = if kind == 'm' { part_count } else { name.number };
            let move_result =
                output.move_to_part(&directory.join(name.to_string()), &PartName { number, ..name }.to_string());
            move_result.with_context(|| format!("cannot take the result of task {task}"))?;
            part_count += 1;
        }
    }
    Ok(counters)
}
