//! A script's environment variables: those of the `.env` settings, every job and task setting, and those of `-cmdenv`.

use std::{collections::BTreeSet, env, fmt, process};

use mr_core::{Configuration, Context, InputSplit, Result};

use super::container_env::ContainerEnv;
use crate::{cluster_notes::ClusterNotes, platform};

/// A combiner runs as part of a map task.
pub enum Task {
    Map(InputSplit),
    /// Holds the partition index.
    Reduce(usize),
}

impl fmt::Display for Task {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Map(split) => {
                let path = split.path.strip_prefix("file:").unwrap_or(&split.path);
                // A URI has a slash before the drive.
                let path = if cfg!(windows) { path.trim_start_matches('/') } else { path };
                write!(formatter, "split {} ({path}, from byte {})", split.task, split.start)
            }
            Self::Reduce(partition) => write!(formatter, "partition {partition}"),
        }
    }
}

pub struct Environment {
    /// The job's settings, under their current and deprecated keys.
    conf: Configuration,
    container_env: ContainerEnv,
    /// The `NAME=VALUE` arguments of `-cmdenv`, with their `${name}` variables unexpanded.
    cmdenv: Vec<String>,
    /// The maximum length of an exported setting's value, in characters.
    max_value_chars: usize,
}

impl Environment {
    /// `derived_settings` are computed by the driver. Each value is set under all of its keys.
    pub fn new(
        job_conf: &Configuration,
        derived_settings: &[(&[&str], String)],
        cmdenv: &[&str],
        notes: &mut ClusterNotes,
    ) -> Result<Self> {
        let mut conf = job_conf.clone();
        for (key, _) in job_conf.iter() {
            // Any script may read any setting, so each is marked as used. `stream_keys` reports those without an
            // effect.
            job_conf.get(key);
        }
        for (names, value) in derived_settings {
            names.iter().for_each(|&name| conf.set(name, value));
        }
        let limit: Option<i64> = conf.parse("stream.jobconf.truncate.limit")?;
        let environment = Self {
            container_env: ContainerEnv::new(&conf, notes),
            cmdenv: cmdenv.iter().map(|&assignment| assignment.into()).collect(),
            max_value_chars: limit.and_then(|limit| limit.try_into().ok()).unwrap_or(usize::MAX),
            conf,
        };
        environment.check_cmdenv(notes)?;
        Ok(environment)
    }

    /// Messages name only the variable, since its value may be a secret.
    fn check_cmdenv(&self, notes: &mut ClusterNotes) -> Result<()> {
        let conf = self.build_task_conf(&Task::Map(InputSplit::default()));
        for assignment in &self.cmdenv {
            let name = assignment.split(['=', ' ']).next().unwrap_or_default();
            let expanded_assignment =
                conf.expand_variables(assignment).with_context(|| format!("cannot expand -cmdenv {name}"))?;
            if expanded_assignment.contains(' ') {
                log::warn!(
                    "-cmdenv {name}: the value ends at its first space, as in Hadoop; \
                     -D mapreduce.map.env.{name}=VALUE and -D mapreduce.reduce.env.{name}=VALUE keep spaces"
                );
            }
            if expanded_assignment.contains("${") {
                notes.add(format!("-cmdenv {name} refers to an undefined key, after which Hadoop expands no variable"));
            }
            if name == "TMPDIR" {
                notes.add("Hadoop ignores -cmdenv TMPDIR, and sets it to the task's temporary directory".into());
            }
        }
        Ok(())
    }

    /// Logs a note for each deprecated name, such as `mapred_job_name`, that `source` uses and that is not exported.
    pub fn warn_deprecated_variables(&self, source: &str) {
        let words: BTreeSet<&str> =
            source.split(|character: char| !character.is_ascii_alphanumeric() && character != '_').collect();
        let variables = self.build_variables(&Task::Map(InputSplit::default()));
        for (key, _) in self.conf.iter() {
            let (name, current_name) = (to_variable_name(key), to_variable_name(Configuration::get_current_name(key)));
            // A script that has both names falls back from one to the other.
            if words.contains(&*name)
                && !words.contains(&*current_name)
                && !variables.iter().any(|(exported_name, _)| *exported_name == name)
            {
                log::warn!("a script refers to {name}, which is not set here or in Hadoop; use {current_name}");
            }
        }
    }

    /// Returns the `PATH` of the `.env` settings, in which Hadoop searches for the command. `-cmdenv` does not affect
    /// that search.
    pub fn get_search_path(&self, task: &Task) -> Option<&str> {
        self.container_env.get_variables(task).get("PATH").map(String::as_str)
    }

    /// Returns the environment variables of `task`. A later entry overrides an earlier one of the same name.
    pub fn build_variables(&self, task: &Task) -> Vec<(String, String)> {
        let conf = self.build_task_conf(task);
        // A value may refer to a task setting. If the references form a cycle, the value is left unexpanded.
        let expand_variables = |text: &str| conf.expand_variables(text).unwrap_or_else(|_| text.into());

        let defaults = platform::DEFAULT_VARIABLES.iter().filter(|(name, _)| env::var_os(name).is_none());
        let mut variables: Vec<_> = defaults.map(|&(name, value)| (name.to_owned(), value.to_owned())).collect();
        variables.extend(self.container_env.get_variables(task).clone());
        for (key, value) in conf.iter().filter(|(key, _)| is_exported(key)) {
            variables
                .push((to_variable_name(key), expand_variables(value).chars().take(self.max_value_chars).collect()));
        }
        variables.push(("TMPDIR".into(), env::temp_dir().to_string_lossy().into_owned()));
        variables.push(("HADOOP_ROOT_LOGGER".into(), String::new()));
        for assignment in &self.cmdenv {
            for (name, value) in expand_variables(assignment).split(' ').filter_map(|pair| pair.split_once('=')) {
                if !name.is_empty() {
                    variables.push((name.into(), value.into()));
                }
            }
        }
        variables
    }

    fn build_task_conf(&self, task: &Task) -> Configuration {
        let mut conf = self.conf.clone();
        for (names, value) in derive_task_settings(task) {
            names.iter().for_each(|&name| conf.set(name, &value));
        }
        conf
    }
}

/// Hadoop exports the deprecated name of a key only if the task itself has set that key.
fn is_exported(key: &str) -> bool {
    Configuration::get_current_name(key) == key || key == "mapred.local.dir"
}

fn to_variable_name(key: &str) -> String {
    key.replace(|character: char| !character.is_ascii_alphanumeric(), "_")
}

/// Returns the settings that Hadoop derives for `task`, each under its current and deprecated key.
fn derive_task_settings(task: &Task) -> Vec<([&'static str; 2], String)> {
    let (kind, task_index) = match task {
        Task::Map(split) => ('m', split.task),
        Task::Reduce(partition) => ('r', *partition),
    };
    let job_id = format!("local{}_0001", process::id());
    let mut derived_settings = vec![
        (["mapreduce.job.id", "mapred.job.id"], format!("job_{job_id}")),
        (["mapreduce.task.id", "mapred.tip.id"], format!("task_{job_id}_{kind}_{task_index:06}")),
        (["mapreduce.task.attempt.id", "mapred.task.id"], format!("attempt_{job_id}_{kind}_{task_index:06}_0")),
        (["mapreduce.task.partition", "mapred.task.partition"], task_index.to_string()),
        (["mapreduce.task.ismap", "mapred.task.is.map"], (kind == 'm').to_string()),
    ];
    if let Task::Map(split) = task {
        derived_settings.extend([
            (["mapreduce.map.input.file", "map.input.file"], split.path.to_string()),
            (["mapreduce.map.input.start", "map.input.start"], split.start.to_string()),
            (["mapreduce.map.input.length", "map.input.length"], split.length.to_string()),
        ]);
    }
    derived_settings
}
