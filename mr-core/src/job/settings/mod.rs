//! Resolves a job's settings from its driver and a run's options. The command line, `Job::run` and the test driver all
//! use this module, so they run the same job.
//!
//! In ascending precedence: the driver's defaults, the keys of [`Options::conf`], and the other fields of [`Options`].
//! [`Settings`] is the result, and the only type from which the engine reads a setting. A [`ResolvedJob`] pairs it with
//! the job spec and the components that are configured from it.

mod chain_step;
mod own_options;
mod resolved_job;
mod tool_config;

use std::{ffi::OsString, path::PathBuf};

use anyhow::{Context, Error, Result, ensure};
use encoding_rs::Encoding;
use mr_io::{
    compress::Codec,
    conf::{Configuration, hadoop_keys as key, hadoop_keys::Keys, variables},
    encoding::parse_encoding,
    fs::dfs_mode::DfsMode,
    platform::mounts::find_default_temp_dir,
};

pub(crate) use self::{resolved_job::ResolvedJob, tool_config::ToolConfig};
use super::{
    options::{Options, PipedFiles, StepIo},
    spec::JobSpec,
};
use crate::{
    api::{LineCheck, counters::Counters, words::Segmentation},
    error::Fatal,
    input::SplitRule,
    output::{FinalOutput, OutputSettings},
    paths::resolver::{self, PathResolver},
    record::MAX_REDUCERS,
    util::platform::machine::Machine,
};

/// The resolved settings of one run, grouped by the stage that uses them.
#[derive(Debug)]
pub(crate) struct Settings {
    /// The configuration that the job's code reads.
    pub conf: Configuration,
    /// Warnings about settings that do not have their apparent effect.
    pub notes: Vec<String>,
    pub path_resolver: PathResolver,
    pub input: InputSettings,
    pub words: WordOptions,
    pub side_files: Vec<OsString>,
    pub piped_files: Option<PipedFiles>,
    pub other_read_paths: Vec<OsString>,
    pub line_checks: Vec<LineCheck>,
    pub previous_counters: Vec<Counters>,
    pub step_io: StepIo,
    /// `None` if neither the driver nor the options set it.
    pub reducer_count: Option<usize>,
    pub no_combiner: bool,
    pub output: OutputSettings,
    pub output_separator: String,
    pub codec: Option<Codec>,
    pub resources: Resources,
}

#[derive(Debug)]
pub(crate) struct InputSettings {
    /// The paths of each mapper.
    pub paths: Vec<Vec<OsString>>,
    pub hidden: bool,
    /// Whether a subdirectory of an input directory is read. If not, it is an error.
    pub is_recursive: bool,
    pub exclude: Vec<OsString>,
    pub encoding: Option<&'static Encoding>,
    pub record_delimiter: Option<String>,
    pub key_value_separator: Option<String>,
    pub split_rule: SplitRule,
    pub skip_bad_records: bool,
    /// Whether the first mapper reads the output of a previous step of a chain.
    pub is_intermediate: bool,
}

impl InputSettings {
    /// Whether a record that failed with `error` is skipped.
    pub fn skips_error(&self, error: &Error) -> bool {
        self.skip_bad_records && !error.is::<Fatal>()
    }
}

#[derive(Debug)]
pub(crate) struct WordOptions {
    pub segmentation: Segmentation,
    pub ignore_case: bool,
    pub stop_words: Option<OsString>,
    pub dictionary: Option<OsString>,
}

#[derive(Clone, Debug)]
pub(crate) struct Resources {
    pub machine: Machine,
    pub thread_count: Option<usize>,
    pub memory: Option<u64>,
    pub temp_dir: PathBuf,
    pub sort_buffer: Option<u64>,
    pub merge_factor: Option<usize>,
    pub shuffle_memory: Option<u64>,
}

impl Settings {
    fn resolve(spec: &JobSpec, options: &Options) -> Result<Self> {
        let conf = merge_conf_layers(spec, options)?;
        let keys = Keys { conf: &conf, user_key_names: &options.command_line.specified_keys };
        let mut notes = Vec::new();
        keys.check(key::COMPRESS_MAP_OUTPUT, key::parse_boolean)?;

        let codec = match options.compress {
            Some(codec) => Some(codec),
            None => parse_codec(&keys, &mut notes)?,
        };
        let output = OutputSettings {
            path: options.output.clone(),
            overwrite: options.overwrite,
            sync: !options.no_sync,
            keeps_success_marker: keys.get(key::SUCCESS_MARKER, key::parse_boolean)?.unwrap_or(true),
            is_binary: codec.is_some() || spec.has_binary_output(),
            final_output: options.chain.final_output.clone().map(|(path, overwrite)| FinalOutput { path, overwrite }),
        };
        let words = WordOptions {
            segmentation: options.words.clone(),
            ignore_case: options.ignore_case,
            stop_words: options.stop_words.clone(),
            dictionary: options.dictionary.clone(),
        };
        let input = resolve_input_settings(spec, options, &keys, &mut notes)?;
        let resources = resolve_resources(options, &keys, &mut notes)?;
        Ok(Self {
            path_resolver: create_path_resolver(&keys, &resources)?,
            input,
            words,
            side_files: options.files.clone(),
            piped_files: options.command_line.piped_files.clone(),
            other_read_paths: options.command_line.other_read_paths.clone(),
            line_checks: options.chain.line_checks.clone(),
            previous_counters: options.chain.previous_counters.clone(),
            step_io: options.chain.io.clone(),
            reducer_count: resolve_reducer_count(spec, options, &keys)?,
            no_combiner: options.no_combiner,
            output,
            output_separator: conf.get(key::OUTPUT_SEPARATOR[0]).unwrap_or("\t").into(),
            codec,
            resources,
            notes,
            conf,
        })
    }
}

/// Merges all configuration sources. Fields of `options` are also exported as their Hadoop keys, so that the job's code
/// and `${..}` read the effective values.
fn merge_conf_layers(spec: &JobSpec, options: &Options) -> Result<Configuration> {
    let mut conf = options.conf.clone();
    key::sync_aliases(&mut conf);
    let reducer_count = spec.reducer_count.map(|count| count.to_string());
    for (name, value) in
        reducer_count.as_deref().map(|count| (key::REDUCERS[0], count)).into_iter().chain(spec.defaults.iter())
    {
        if conf.peek(name).is_none() {
            key::set(&mut conf, name, value);
        }
    }

    let set_keys = |conf: &mut Configuration, fields: &[(key::Key, Option<String>)]| {
        for (names, value) in fields {
            if let Some(value) = value {
                key::set(conf, names[0], value);
                // Marks the key as read, so that an overridden `-D` is not reported as unused.
                conf.get(names[0]);
            }
        }
    };
    set_keys(
        &mut conf,
        &[
            (key::REDUCERS, options.reducers.map(|count| count.to_string())),
            (key::COMPRESS, options.compress.map(|_| "true".into())),
            (key::CODEC, options.compress.map(Codec::class_name)),
            (key::CSV_HEADER, options.header.then(|| "true".into())),
            (key::DEFAULT_FS, options.default_fs.clone()),
            (key::MIN_SPLIT_SIZE, get_split_size(options).map(|size| size.to_string())),
            (key::MAX_SPLIT_SIZE, get_split_size(options).map(|size| size.to_string())),
        ],
    );
    resolver::apply_mode_from_env(&mut conf)?;
    variables::expand_settings(&mut conf)?;
    // These are set after variable expansion, because `${` in them is literal text.
    set_keys(
        &mut conf,
        &[
            (key::RECORD_DELIMITER, options.record_delimiter.clone()),
            (key::KEY_VALUE_SEPARATOR, options.key_value_separator.clone()),
            (key::OUTPUT_SEPARATOR, options.output_separator.clone()),
        ],
    );
    let literal_values = &options.command_line.literal_values;
    for option in
        spec.metadata.custom_options.iter().filter(|option| literal_values.peek(option.get_id().as_str()).is_none())
    {
        own_options::resolve_value(&mut conf, option)?;
    }
    for (name, value) in literal_values.iter() {
        conf.set(name, value);
    }
    Ok(conf)
}

fn parse_codec(keys: &Keys, notes: &mut Vec<String>) -> Result<Option<Codec>> {
    // Site files may name codecs that no job here uses, so the class is validated only if compression is enabled.
    if keys.get(key::COMPRESS, key::parse_boolean)? == Some(true) {
        return Ok(Some(keys.get(key::CODEC, key::parse_codec)?.unwrap_or(Codec::Deflate)));
    }
    if keys.conf.get(key::CODEC[0]).is_some() {
        notes.push(format!("{} has no effect without {}=true", keys.name(key::CODEC), key::COMPRESS[0]));
    }
    Ok(None)
}

/// Returns `None` if neither the driver nor the run sets the count.
fn resolve_reducer_count(spec: &JobSpec, options: &Options, keys: &Keys) -> Result<Option<usize>> {
    let is_key_set = key::REDUCERS.iter().any(|name| options.conf.peek(name).is_some());
    let Some(count) = options.reducers.or(spec.reducer_count.filter(|_| !is_key_set)) else {
        return Ok(keys.get_number(key::REDUCERS, 0..=MAX_REDUCERS as u64)?.map(|count| count as usize));
    };
    ensure!(count <= MAX_REDUCERS, "{}={count}: the maximum number of reducers is {MAX_REDUCERS}", key::REDUCERS[0]);
    Ok(Some(count))
}

/// Returns [`Options::split_size`], clamped to the range of Hadoop's keys.
fn get_split_size(options: &Options) -> Option<u64> {
    options.split_size.map(|size| size.clamp(1, key::MAX_LONG))
}

fn create_path_resolver(keys: &Keys, resources: &Resources) -> Result<PathResolver> {
    let default_fs = keys.get(key::DEFAULT_FS, key::parse_file_system)?.flatten();
    PathResolver::from_env(keys.conf, default_fs, &resources.temp_dir)
}

fn resolve_input_settings(
    spec: &JobSpec,
    options: &Options,
    keys: &Keys,
    notes: &mut Vec<String>,
) -> Result<InputSettings> {
    let requested_recursion = keys.get(key::RECURSIVE, key::parse_boolean)?;
    // Under `mr-hadoop`, Hadoop's default applies. A repeated `fs -put` nests a copy of the input inside the input.
    let is_recursive =
        DfsMode::from_env()?.is_none() || options.chain.reads_intermediate || requested_recursion == Some(true);
    if is_recursive && requested_recursion == Some(false) {
        notes.push(format!("{}=false has no effect: subdirectories are always read", keys.name(key::RECURSIVE)));
    }
    keys.check(key::MAPS, |text| key::parse_number(text, 0..=key::MAX_INT))?;
    let (min, max) = match get_split_size(options) {
        Some(size) => (size, size),
        None => (
            keys.get_number(key::MIN_SPLIT_SIZE, 0..=key::MAX_LONG)?.unwrap_or(1),
            keys.get_number(key::MAX_SPLIT_SIZE, 1..=key::MAX_LONG)?.unwrap_or(u64::MAX),
        ),
    };
    let split_rule = SplitRule {
        min,
        max,
        local_block_size: keys.get_number(key::LOCAL_BLOCK_SIZE, 1..=key::MAX_LONG)?,
        map_count: match spec.api.uses_map_count_hint() {
            true => Some(keys.get_number(key::MAPS, 0..=key::MAX_INT)?.unwrap_or(1)),
            false => None,
        },
    };
    let mut paths = vec![options.inputs.clone()];
    for path_key in spec.inputs.iter().filter_map(|input| input.path_key.as_deref()) {
        let path_list =
            keys.conf.get(path_key).with_context(|| format!("this job needs the path of its input {path_key}"))?;
        paths.push(vec![path_list.into()]);
    }
    Ok(InputSettings {
        paths,
        hidden: options.hidden,
        is_recursive,
        exclude: options.exclude.clone(),
        encoding: options.encoding.as_deref().map(parse_encoding).transpose()?,
        record_delimiter: keys.conf.get(key::RECORD_DELIMITER[0]).filter(|text| !text.is_empty()).map(String::from),
        key_value_separator: keys.get(key::KEY_VALUE_SEPARATOR, key::require_non_empty)?.map(String::from),
        split_rule,
        skip_bad_records: options.skip_bad_records,
        is_intermediate: options.chain.reads_intermediate,
    })
}

fn resolve_resources(options: &Options, keys: &Keys, notes: &mut Vec<String>) -> Result<Resources> {
    let directories = keys.conf.get(key::LOCAL_DIR[0]);
    let temp_dir = options.temp_dir.clone().or_else(|| key::find_writable_directory(directories?));
    if let (Some(path_list), None) = (directories, &temp_dir) {
        let name = keys.name(key::LOCAL_DIR);
        notes.push(format!("{name}={path_list} has no effect: it names no directory that can be written here"));
    }
    let sort_buffer = keys.get_number(key::SORT_MB, 1..=key::MAX_INT)?.map(|mebibytes| mebibytes << 20);
    let merge_factor = keys.get_number(key::SORT_FACTOR, 2..=key::MAX_INT)?.map(|run_count| run_count as usize);
    if let Some(directory) = &options.temp_dir {
        ensure!(
            directory.is_dir(),
            "{} is not a directory; create it, or choose another with --temp-dir",
            directory.display()
        );
    }
    Ok(Resources {
        machine: Machine::default(),
        thread_count: options.threads,
        memory: options.memory,
        temp_dir: temp_dir.unwrap_or_else(find_default_temp_dir),
        sort_buffer: options.sort_buffer.or(sort_buffer),
        merge_factor: options.merge_factor.or(merge_factor),
        shuffle_memory: options.shuffle_memory.or(keys.get_number(key::SHUFFLE_MEMORY, 1..=key::MAX_LONG)?),
    })
}
