//! Resolves Java class names on the command line. Classes that are reimplemented here are accepted, and all others
//! rejected.

use std::path::Path;

use mr_core::{ArgMatches, Configuration, Result, bail};

use crate::cluster_notes::ClusterNotes;

const MAPRED_PACKAGE: &str = "org.apache.hadoop.mapred.";
const MAPRED_LIB_PACKAGE: &str = "org.apache.hadoop.mapred.lib.";

/// The package of each supported class.
const CLASS_PACKAGES: [(&str, &str); 12] = [
    ("TextInputFormat", MAPRED_PACKAGE),
    ("KeyValueTextInputFormat", MAPRED_PACKAGE),
    ("SequenceFileInputFormat", MAPRED_PACKAGE),
    ("SequenceFileAsTextInputFormat", MAPRED_PACKAGE),
    ("TextOutputFormat", MAPRED_PACKAGE),
    ("SequenceFileOutputFormat", MAPRED_PACKAGE),
    ("NLineInputFormat", MAPRED_LIB_PACKAGE),
    ("IdentityMapper", MAPRED_LIB_PACKAGE),
    ("IdentityReducer", MAPRED_LIB_PACKAGE),
    ("HashPartitioner", MAPRED_LIB_PACKAGE),
    ("KeyFieldBasedPartitioner", MAPRED_LIB_PACKAGE),
    ("KeyFieldBasedComparator", MAPRED_LIB_PACKAGE),
];

/// The options that may name a class, each with the key that it overrides.
const CLASS_OPTIONS: [(&str, Option<&str>); 6] = [
    ("inputformat", None),
    ("outputformat", None),
    ("mapper", Some("mapred.mapper.class")),
    ("combiner", Some("mapred.combiner.class")),
    ("reducer", Some("mapred.reducer.class")),
    ("partitioner", Some("mapred.partitioner.class")),
];

/// Configuration keys for which no class is implemented.
const UNSUPPORTED_CLASS_KEYS: [&str; 13] = [
    "mapreduce.job.output.group.comparator.class",
    "mapreduce.job.combiner.group.comparator.class",
    "mapreduce.job.map.class",
    "mapreduce.job.combine.class",
    "mapreduce.job.reduce.class",
    "mapreduce.job.partitioner.class",
    "mapreduce.job.inputformat.class",
    "mapreduce.job.outputformat.class",
    "mapreduce.input.pathFilter.class",
    "mapred.map.runner.class",
    "mapred.output.committer.class",
    "stream.io.identifier.resolver.class",
    "stream.recordreader.class",
];

pub fn reject_unsupported_settings(conf: &Configuration) -> Result<()> {
    for key in UNSUPPORTED_CLASS_KEYS {
        if let Some(class) = conf.get(key) {
            bail!("{key}={class} is not supported: it requires Java");
        }
    }
    Ok(())
}

/// Adds a note for each class name that is accepted here, and that Hadoop cannot resolve.
pub fn check_class_names(matches: &ArgMatches, conf: &Configuration, notes: &mut ClusterNotes) {
    const COMPARATOR_KEY: &str = "mapreduce.job.output.key.comparator.class";
    if let Some(class) = conf.get(COMPARATOR_KEY) {
        check_package(COMPARATOR_KEY, class, notes);
    }
    for (option, key) in CLASS_OPTIONS {
        if let Some(class) = matches.get_one::<String>(option) {
            check_package(&format!("-{option}"), class, notes);
        } else if let Some(key) = key
            && let Some(class) = conf.get(key)
        {
            check_package(key, class, notes);
            if !CLASS_PACKAGES.iter().any(|(name, _)| is_class(class, name)) {
                notes.add(format!("Hadoop accepts only a Java class in {key}; use -{option}"));
            }
        }
    }
}

fn check_package(source: &str, class: &str, notes: &mut ClusterNotes) {
    let class = class.trim();
    let Some(&(name, package)) = CLASS_PACKAGES.iter().find(|(name, _)| is_class(class, name)) else { return };
    // `StreamJob` itself recognizes the short names of these input formats.
    let is_known_short_name = source == "-inputformat" && class == name && package == MAPRED_PACKAGE;
    if class.strip_suffix(name) != Some(package) && !is_known_short_name {
        notes.add(format!("Hadoop cannot find the class {class} of {source}; write {package}{name}"));
    }
}

/// Returns the value for `class` in `supported_classes`, which is keyed by simple class name. `option` is for the
/// error message.
pub fn resolve_class<T: Copy>(option: &str, class: &str, supported_classes: &[(&str, T)]) -> Result<T> {
    if let Some((_, value)) = supported_classes.iter().find(|(name, _)| is_class(class, name)) {
        return Ok(*value);
    }
    let names: Vec<&str> = supported_classes.iter().map(|(name, _)| *name).collect();
    bail!(
        "{option} {class} is not supported; the supported classes of org.apache.hadoop.mapred are {}",
        names.join(", ")
    )
}

/// Returns the command in the `value` of `-mapper`, `-combiner` or `-reducer`, or `None` if it names
/// `identity_class_name`.
pub fn parse_command<'a>(option: &str, value: Option<&'a str>, identity_class_name: &str) -> Result<Option<&'a str>> {
    match value {
        Some(class) if is_class(class, identity_class_name) => Ok(None),
        Some(class) if is_java_class_name(class) && !Path::new(class).exists() => {
            bail!("{option} {class} is not supported: it is a Java class, and only commands can run here")
        }
        command => Ok(command),
    }
}

fn is_class(class_name: &str, short_name: &str) -> bool {
    class_name
        .trim()
        .strip_suffix(short_name)
        .is_some_and(|package| ["", MAPRED_PACKAGE, MAPRED_LIB_PACKAGE].contains(&package))
}

/// Returns `true` for `com.example.WordMapper`, and `false` for `map.py` or `map.R`.
fn is_java_class_name(text: &str) -> bool {
    let Some((_, name)) = text.rsplit_once('.') else { return false };
    text.chars().all(|character| character.is_alphanumeric() || "._$".contains(character))
        && name.starts_with(char::is_uppercase)
        && name.contains(char::is_lowercase)
}
