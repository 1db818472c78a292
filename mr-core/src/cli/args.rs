//! Parses a command line into the options of a run, which `job::settings` then resolves.

use std::{
    ffi::{OsStr, OsString},
    path::PathBuf,
};

use anyhow::Result;
use clap::{ArgMatches, Command, FromArgMatches, error::ErrorKind, parser::ValueSource};
use itertools::Itertools;
use log::LevelFilter;
use mr_io::{
    conf::{hadoop_keys, xml_file},
    fs::{glob::split_at_commas, uri::to_local_uri},
};

use super::{
    command::{build_command, normalize_hadoop_options},
    flags::{Flags, GenerateTarget, WordFlags},
};
use crate::{
    api::words::Segmentation,
    diagnostics::check::Strictness,
    exec::hadoop::streaming_task::Task,
    job::{options::Options, spec::JobMetadata},
};

/// A parsed command line.
#[derive(Debug)]
pub(crate) struct Invocation {
    pub options: Options,
    /// The keys and values of the `-conf` files, in ascending precedence.
    pub conf_file_settings: Vec<(String, String)>,
    pub verbosity: LevelFilter,
    pub counters_file: Option<PathBuf>,
    pub trace: bool,
    pub trace_key: Option<String>,
    pub report: Option<PathBuf>,
    pub check: Option<Strictness>,
    pub task: Option<Task>,
    /// The Streaming jar, for a run on a cluster.
    pub submit: Option<PathBuf>,
    pub node_binary: Option<PathBuf>,
    pub(super) generate: Option<GenerateTarget>,
    /// For the first step of a pipeline: its output path, and whether that output is kept.
    pub first_step_output: Option<(OsString, bool)>,
}

/// Parses `args`, the first of which is the program's name.
///
/// Returns a [`clap::Error`] for an invalid command line, and for `--help` and `--version`.
pub(crate) fn parse(metadata: &JobMetadata, args: impl IntoIterator<Item = OsString>) -> Result<Invocation> {
    let mut command = build_command(metadata)?;
    let matches = parse_matches(&mut command, args)?;
    build_invocation(metadata, &mut command, &matches, true)
}

pub(super) fn parse_matches(command: &mut Command, args: impl IntoIterator<Item = OsString>) -> Result<ArgMatches> {
    let args = normalize_hadoop_options(command, args);
    Ok(command.try_get_matches_from_mut(args)?)
}

/// `reads_conf` is `false` for a task on a cluster, which receives resolved settings and does not read the `-conf`
/// files.
pub(super) fn build_invocation(
    metadata: &JobMetadata,
    command: &mut Command,
    matches: &ArgMatches,
    reads_conf: bool,
) -> Result<Invocation> {
    let mut flags = Flags::from_arg_matches(matches)?;
    if flags.paths.len() < 2 && flags.task.is_none() && flags.generate.is_none() {
        let message =
            "specify at least one INPUT and then the OUTPUT, which is a new directory or - for standard output";
        return Err(command.error(ErrorKind::MissingRequiredArgument, message).into());
    }
    if flags.header && metadata.hidden_options.contains(&"header") {
        let message = "--header applies only to CSV input, which this job does not read";
        return Err(command.error(ErrorKind::ArgumentConflict, message).into());
    }
    if !reads_conf {
        flags.conf_files.clear();
        flags.definitions.clear();
    }
    let conf_file_settings = xml_file::read_settings(&flags.conf_files, "-conf")?;
    let mut options = Options {
        output: flags.paths.pop().unwrap_or_default(),
        inputs: flags.paths,
        default_fs: flags.fs,
        files: flags.files.iter().flat_map(|list| split_at_commas(list)).map(OsString::from).collect(),
        hidden: flags.hidden,
        exclude: flags.exclude,
        header: flags.header,
        encoding: flags.encoding,
        skip_bad_records: flags.skip_bad_records,
        reducers: flags.reducers.map(|count| count as usize),
        no_combiner: flags.no_combiner,
        compress: flags.compress,
        overwrite: flags.overwrite,
        no_sync: flags.no_sync,
        keep_intermediate: flags.keep_intermediate,
        threads: flags.threads.map(usize::from),
        memory: flags.memory,
        temp_dir: flags.temp_dir,
        ..Options::default()
    };
    options.command_line.piped_files = Some(Default::default());
    for path in &flags.conf_files {
        options.command_line.other_read_paths.push(to_local_uri(path)?);
    }
    // As in Hadoop, `-D` overrides a `<final>` property.
    for (key, value) in conf_file_settings.iter().chain(&flags.definitions) {
        hadoop_keys::set(&mut options.conf, key, value);
        options.command_line.specified_keys.push(key.clone());
    }
    let runs_whole_job = reads_conf && flags.task.is_none() && flags.generate.is_none();
    for option in &metadata.custom_options {
        let id = option.get_id().as_str();
        if let (Some(ValueSource::CommandLine), Some(values)) = (matches.value_source(id), matches.get_raw(id)) {
            options.command_line.literal_values.set(id, values.map(OsStr::to_string_lossy).join(","));
        } else if option.is_required_set() && runs_whole_job && options.conf.peek(id).is_none() {
            let built_option =
                command.get_arguments().find(|built_option| built_option.get_id() == id).unwrap_or(option);
            let message = format!("this job needs {built_option}");
            return Err(command.error(ErrorKind::MissingRequiredArgument, message).into());
        }
    }
    if metadata.reads_words {
        let words = WordFlags::from_arg_matches(matches)?;
        options.words = words.separator.map(Segmentation::Separator).or(words.words).unwrap_or_default();
        options.ignore_case = words.ignore_case;
        options.stop_words = words.stop_words;
        options.dictionary = words.dictionary;
    }
    let verbosity = match (flags.quiet, flags.verbose) {
        (true, _) => LevelFilter::Error,
        (_, true) => LevelFilter::Debug,
        _ => LevelFilter::Info,
    };
    Ok(Invocation {
        options,
        conf_file_settings,
        verbosity,
        counters_file: flags.counters,
        trace: flags.trace || flags.trace_key.is_some(),
        trace_key: flags.trace_key,
        report: flags.report,
        check: flags.check,
        task: flags.task,
        submit: flags.submit,
        node_binary: flags.node_binary,
        generate: flags.generate,
        first_step_output: flags.first_step_output.map(|output| (output, flags.first_step_is_kept)),
    })
}
