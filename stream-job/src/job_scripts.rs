//! Ships a job's files and resolves its commands, so that an invalid reducer command is reported before the map phase.

use std::{
    env,
    ffi::OsStr,
    fs,
    path::{self, Path, PathBuf},
    sync::Arc,
};

use mr_core::{ArgMatches, Configuration, Context, InputSplit, Launch, Result};

use crate::{
    cluster_notes::ClusterNotes,
    input_format::StreamInputFormat,
    plan::{LineFormat, Plan, ReducerKind},
    record_types::RecordTypes,
    script::{Environment, Script, ScriptCommand, SharedState, Task, list_possible_paths},
    shipping::{CacheEntryKind, DistributedCache},
};

pub struct Scripts {
    pub mapper: Option<Script>,
    pub combiner: Option<Script>,
    pub reducer: Option<Script>,
}

impl Scripts {
    pub fn prepare(plan: &Plan, matches: &ArgMatches, launch: &mut Launch, notes: &mut ClusterNotes) -> Result<Self> {
        let mut cache = build_distributed_cache(matches, &plan.conf, launch, notes)?;
        let environment = Environment::new(
            &plan.conf,
            &derive_job_settings(plan, launch),
            &get_option_values(matches, "cmdenv"),
            notes,
        )?;
        let mut resolve_command = |role: &'static str, text: Option<&String>, task: &Task| {
            let Some(text) = text else { return Ok(None) };
            let command = ScriptCommand::new(text, &mut cache, environment.get_search_path(task));
            command.with_context(|| format!("cannot run the {role}")).map(|command| Some((role, command)))
        };
        let map_task = Task::Map(InputSplit::default());
        let mapper = resolve_command("mapper", plan.mapper.as_ref(), &map_task)?;
        let combiner = resolve_command("combiner", plan.combiner.as_ref(), &map_task)?;
        let reducer_command = if let ReducerKind::Command(text) = &plan.reducer_kind { Some(text) } else { None };
        let reducer = resolve_command("reducer", reducer_command, &Task::Reduce(0))?;

        for command in [plan.mapper.as_ref(), plan.combiner.as_ref(), reducer_command].into_iter().flatten() {
            environment.warn_deprecated_variables(&read_script_sources(command, &cache));
            protect_named_files(command, launch)?;
        }
        for variable in get_option_values(matches, "cmdenv") {
            protect_named_files(variable, launch)?;
        }
        let shared = Arc::new(SharedState::new(cache, environment, &plan.conf, launch)?);
        let build_script = |(role, command), line_format: &LineFormat, min_records_for_early_exit| {
            let (input, output) = (line_format.input.clone(), line_format.output.clone());
            Script { role, command, input, output, min_records_for_early_exit, shared: Arc::clone(&shared) }
        };
        let min_records_for_early_exit = plan.conf.parse("stream.minRecWrittenToEnableSkip_")?;
        Ok(Self {
            mapper: mapper.map(|resolved_command| {
                build_script(resolved_command, &plan.map_line_format, min_records_for_early_exit)
            }),
            combiner: combiner.map(|resolved_command| build_script(resolved_command, &plan.reduce_line_format, None)),
            reducer: reducer.map(|resolved_command| build_script(resolved_command, &plan.reduce_line_format, None)),
        })
    }
}

/// Prevents `--overwrite` from deleting the paths in `text`, since a script may read a file that is not shipped.
fn protect_named_files(text: &str, launch: &Launch) -> Result<()> {
    for word in list_possible_paths(text) {
        let path = Path::new(&word);
        launch.protect_possible_path(path)?;
        if let Some(directory) = path.parent().filter(|_| word.contains(['*', '?', '['])) {
            launch.protect_possible_path(directory)?;
        }
    }
    Ok(())
}

fn get_option_values<'a>(matches: &'a ArgMatches, option: &str) -> Vec<&'a str> {
    matches.get_many::<String>(option).into_iter().flatten().map(String::as_str).collect()
}

fn build_distributed_cache(
    matches: &ArgMatches,
    conf: &Configuration,
    launch: &mut Launch,
    notes: &mut ClusterNotes,
) -> Result<DistributedCache> {
    let mut sources: Vec<(String, CacheEntryKind)> = Vec::new();
    sources.extend(get_option_values(matches, "file").into_iter().map(|path| (path.into(), CacheEntryKind::File)));
    // Each option sets a key, which may also be given directly.
    for (option, key, entry_kind) in [
        ("files", "tmpfiles", CacheEntryKind::File),
        ("cacheFile", "mapreduce.job.cache.files", CacheEntryKind::File),
        ("archives", "tmparchives", CacheEntryKind::Archive),
        ("cacheArchive", "mapreduce.job.cache.archives", CacheEntryKind::Archive),
    ] {
        let mut path_lists = get_option_values(matches, option);
        if !path_lists.is_empty() && conf.get(key).is_some() {
            notes.add(format!("Hadoop ignores {key} if -{option} is given; list everything in one of them"));
        }
        path_lists.extend(conf.get(key).map(str::trim));
        // The distributed cache resolves paths in the default file system, and `-files` in the local one.
        let default_fs = get_default_hdfs(conf).filter(|_| option.starts_with("cache"));
        for path in path_lists.into_iter().flat_map(|list| list.split(',')) {
            let prefix = default_fs.filter(|_| path.starts_with('/')).unwrap_or_default().trim_end_matches('/');
            sources.push((format!("{prefix}{path}"), entry_kind));
        }
    }

    let mut cache = DistributedCache::default();
    for (source, entry_kind) in sources {
        cache.add(launch, &source, entry_kind).with_context(|| format!("cannot ship {source}"))?;
    }
    Ok(cache)
}

/// Returns `command`, followed by the contents of the script files that it names.
fn read_script_sources(command: &str, cache: &DistributedCache) -> String {
    const MAX_SCRIPT_BYTES: u64 = 1 << 20;
    let mut sources = command.to_owned();
    for word in list_possible_paths(command) {
        let path = cache.find(&word).unwrap_or_else(|| PathBuf::from(word));
        if path.metadata().is_ok_and(|metadata| metadata.is_file() && metadata.len() <= MAX_SCRIPT_BYTES) {
            sources.push('\n');
            sources += &String::from_utf8_lossy(&fs::read(path).unwrap_or_default());
        }
    }
    sources
}

fn get_default_hdfs(conf: &Configuration) -> Option<&str> {
    conf.get("fs.defaultFS").filter(|uri| uri.starts_with("hdfs:"))
}

/// Returns the job-level settings that Hadoop derives, each under its current and deprecated keys.
fn derive_job_settings(plan: &Plan, launch: &mut Launch) -> Vec<(&'static [&'static str], String)> {
    let default_fs = get_default_hdfs(&plan.conf);
    let to_uri = |path: &OsStr| match (path.to_string_lossy(), default_fs) {
        (text, Some(uri)) if text.starts_with('/') => format!("{}{text}", uri.trim_end_matches('/')),
        // A scheme of one letter is a Windows drive.
        (text, _) if text == "-" || text.find(":/") > Some(1) || default_fs.is_some() => text.into_owned(),
        _ => {
            let absolute_path =
                path::absolute(path).unwrap_or_default().to_string_lossy().replace(path::MAIN_SEPARATOR, "/");
            format!("file:/{}", absolute_path.strip_prefix('/').unwrap_or(&absolute_path))
        }
    };
    let options = launch.options();
    let inputs: Vec<String> = options.inputs.iter().map(|input| to_uri(input)).collect();
    let get_setting_or_default = |key, default: &str| plan.conf.get(key).unwrap_or(default).to_owned();
    let (map_output_types, job_output_types) =
        (RecordTypes::get_declared_map_output_types(plan), RecordTypes::get_declared_job_output_types(plan));
    let input_format = match plan.input_format {
        StreamInputFormat::Text => "mapred.TextInputFormat",
        StreamInputFormat::KeyValueText { .. } => "mapred.KeyValueTextInputFormat",
        StreamInputFormat::NLine => "mapred.lib.NLineInputFormat",
        StreamInputFormat::SequenceFile => "mapred.SequenceFileInputFormat",
        StreamInputFormat::SequenceFileAsText => "mapred.SequenceFileAsTextInputFormat",
        StreamInputFormat::Tagged => "streaming.StreamInputFormat",
    };
    let output_format = if plan.writes_sequence_files { "SequenceFileOutputFormat" } else { "TextOutputFormat" };
    let output_format = if plan.has_lazy_output { "lib.LazyOutputFormat" } else { output_format };
    vec![
        (
            &["mapreduce.job.name", "mapred.job.name"],
            get_setting_or_default("mapreduce.job.name", env!("CARGO_PKG_NAME")),
        ),
        (&["mapreduce.jobtracker.address"], "local".into()),
        (&["mapreduce.task.io.sort.factor"], get_setting_or_default("mapreduce.task.io.sort.factor", "10")),
        (
            &["mapreduce.cluster.local.dir", "mapred.local.dir"],
            get_setting_or_default("mapreduce.cluster.local.dir", &env::temp_dir().to_string_lossy()),
        ),
        (&["mapreduce.map.output.key.class"], map_output_types.key_class),
        (&["mapreduce.map.output.value.class"], map_output_types.value_class),
        (&["mapreduce.job.output.key.class"], job_output_types.key_class),
        (&["mapreduce.job.output.value.class"], job_output_types.value_class),
        (&["mapred.input.format.class"], format!("org.apache.hadoop.{input_format}")),
        (&["mapred.output.format.class"], format!("org.apache.hadoop.mapred.{output_format}")),
        (&["mapreduce.job.reduces", "mapred.reduce.tasks"], plan.reducer_count.to_string()),
        (&["mapreduce.input.fileinputformat.inputdir", "mapred.input.dir"], inputs.join(",")),
        (&["mapreduce.output.fileoutputformat.outputdir", "mapred.output.dir"], to_uri(&options.output)),
    ]
}
