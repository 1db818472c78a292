//! The variables that YARN sets in a task's container, from `mapreduce.map.env` and the related keys.
//!
//! Notes name only keys and variables, since a value may be a secret.

use std::{collections::BTreeMap, env};

use mr_core::Configuration;

use super::Task;
use crate::cluster_notes::ClusterNotes;

/// Applies to both phases. The phase's own key appends to its variables.
const ADMIN_KEY: &str = "mapreduce.admin.user.env";
/// The default of both phases' keys.
const CHILD_KEY: &str = "mapred.child.env";
const MAP_KEY: &str = "mapreduce.map.env";
const REDUCE_KEY: &str = "mapreduce.reduce.env";
/// YARN reads `KEY.NAME` only under the current names of keys.
const IGNORED_PREFIXES: [&str; 3] = ["mapred.child.env.", "mapred.map.child.env.", "mapred.reduce.child.env."];

const PATH_SEPARATOR: char = if cfg!(windows) { ';' } else { ':' };

type Variables = BTreeMap<String, String>;

pub struct ContainerEnv {
    map_variables: Variables,
    reduce_variables: Variables,
}

impl ContainerEnv {
    pub fn new(conf: &Configuration, notes: &mut ClusterNotes) -> Self {
        for (key, _) in conf.iter() {
            if let Some(name) = IGNORED_PREFIXES.iter().find_map(|prefix| key.strip_prefix(prefix)) {
                log::warn!("{key} has no effect, as on YARN; set {MAP_KEY}.{name} or {REDUCE_KEY}.{name}");
            }
        }
        let parse_setting = |key| conf.get(key).map(|list| parse_list(key, list));
        let child_variables = parse_setting(CHILD_KEY).unwrap_or_default();
        let mut admin_variables = Variables::new();
        apply_key(conf, ADMIN_KEY, parse_setting(ADMIN_KEY).unwrap_or_default(), &mut admin_variables, notes);
        let [map_variables, reduce_variables] = [MAP_KEY, REDUCE_KEY].map(|key| {
            let mut variables = admin_variables.clone();
            apply_key(conf, key, parse_setting(key).unwrap_or_else(|| child_variables.clone()), &mut variables, notes);
            variables
        });
        Self { map_variables, reduce_variables }
    }

    pub fn get_variables(&self, task: &Task) -> &Variables {
        match task {
            Task::Map(_) => &self.map_variables,
            Task::Reduce(_) => &self.reduce_variables,
        }
    }
}

/// Parses `NAME=VALUE,NAME=VALUE`, the value of `key`.
fn parse_list(key: &str, list: &str) -> Variables {
    let mut variables = Variables::new();
    for (index, entry) in list.split(',').enumerate() {
        match entry.split_once('=') {
            Some((name, value)) if is_variable_name(name) => append_value(&mut variables, name, value),
            _ if entry.trim().is_empty() => {}
            _ => log::warn!(
                "entry {} of {key} is not NAME=VALUE and is ignored, as on YARN; \
                 for a value with a comma, set {MAP_KEY}.NAME or {REDUCE_KEY}.NAME",
                index + 1
            ),
        }
    }
    variables
}

/// Adds the `listed_variables` of `key` to `variables`. Each setting `key.NAME` overrides the listed `NAME`.
fn apply_key(
    conf: &Configuration,
    key: &str,
    mut listed_variables: Variables,
    variables: &mut Variables,
    notes: &mut ClusterNotes,
) {
    let prefix = format!("{key}.");
    for (setting, value) in conf.iter() {
        if let Some(name) = setting.strip_prefix(&prefix).filter(|name| !name.is_empty()) {
            listed_variables.insert(name.into(), value.into());
        }
    }
    for (name, value) in listed_variables {
        if value.contains(['"', '\\', '`']) || value.contains("$(") {
            notes.add(format!(
                "YARN passes the value of {name} through a shell, which interprets its quotes, backslashes and \
                 command substitutions; here they are literal"
            ));
        }
        let value = substitute_variables(&value, variables);
        append_value(variables, &name, &value);
    }
}

/// YARN treats every variable as a search path, so a second value extends the first.
fn append_value(variables: &mut Variables, name: &str, value: &str) {
    let joined_value =
        variables.get(name).map_or_else(|| value.into(), |first| format!("{first}{PATH_SEPARATOR}{value}"));
    variables.insert(name.into(), joined_value);
}

/// Replaces `$NAME`, `${NAME}` and `{{NAME}}` from `variables`, or else from this process's environment.
/// An undefined variable is empty.
fn substitute_variables(text: &str, variables: &Variables) -> String {
    let (mut result, mut rest) = (String::new(), text);
    while let Some(character) = rest.chars().next() {
        let Some((name, remainder)) = split_reference(rest) else {
            result.push(character);
            rest = &rest[character.len_utf8()..];
            continue;
        };
        result += &match variables.get(name) {
            Some(value) => value.clone(),
            // Each task has its own working directory, which does not exist yet.
            None if name == "PWD" => ".".into(),
            None => env::var_os(name).unwrap_or_default().to_string_lossy().into_owned(),
        };
        rest = remainder;
    }
    result
}

/// If `text` starts with a reference to a variable, returns its name and the text after the reference.
fn split_reference(text: &str) -> Option<(&str, &str)> {
    [("${", "}"), ("{{", "}}"), ("$", "")].into_iter().find_map(|(prefix, suffix)| {
        let rest = text.strip_prefix(prefix)?;
        let (name, rest) = rest.split_at(rest.find(|character| !is_name_character(character)).unwrap_or(rest.len()));
        is_variable_name(name).then_some((name, rest.strip_prefix(suffix)?))
    })
}

fn is_variable_name(text: &str) -> bool {
    text.starts_with(|character: char| !character.is_ascii_digit()) && text.chars().all(is_name_character)
}

fn is_name_character(character: char) -> bool {
    character.is_ascii_alphanumeric() || character == '_'
}
