//! The supported Hadoop configuration keys, and the parsers for their values.

use std::{ops::RangeInclusive, path::PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};

use super::Configuration;
use crate::compress::Codec;

/// Java's maximum `int` and `long`, the upper bounds of the values that Hadoop accepts.
pub const MAX_INT: u64 = i32::MAX as u64;
pub const MAX_LONG: u64 = i64::MAX as u64;

/// A key's aliases: the current name, then any deprecated name.
pub type Key = &'static [&'static str];

pub const REDUCERS: Key = &["mapreduce.job.reduces", "mapred.reduce.tasks"];
pub const SORT_MB: Key = &["mapreduce.task.io.sort.mb", "io.sort.mb"];
pub const SORT_FACTOR: Key = &["mapreduce.task.io.sort.factor", "io.sort.factor"];
pub const MAX_SPLIT_SIZE: Key = &["mapreduce.input.fileinputformat.split.maxsize", "mapred.max.split.size"];
pub const MIN_SPLIT_SIZE: Key = &["mapreduce.input.fileinputformat.split.minsize", "mapred.min.split.size"];
pub const LOCAL_BLOCK_SIZE: Key = &["fs.local.block.size"];
pub const RECURSIVE: Key = &["mapreduce.input.fileinputformat.input.dir.recursive", "mapred.input.dir.recursive"];
pub const RECORD_DELIMITER: Key = &["textinputformat.record.delimiter"];
pub const KEY_VALUE_SEPARATOR: Key =
    &["mapreduce.input.keyvaluelinerecordreader.key.value.separator", "key.value.separator.in.input.line"];
pub const OUTPUT_SEPARATOR: Key = &["mapreduce.output.textoutputformat.separator", "mapred.textoutputformat.separator"];
pub const COMPRESS: Key = &["mapreduce.output.fileoutputformat.compress", "mapred.output.compress"];
pub const CODEC: Key = &["mapreduce.output.fileoutputformat.compress.codec", "mapred.output.compression.codec"];
pub const SUCCESS_MARKER: Key = &["mapreduce.fileoutputcommitter.marksuccessfuljobs"];
pub const LOCAL_DIR: Key = &["mapreduce.cluster.local.dir", "mapred.local.dir"];
pub const DEFAULT_FS: Key = &["fs.defaultFS", "fs.default.name"];
pub const SHUFFLE_MEMORY: Key = &["mr.shuffle.memory.bytes"];
pub const CSV_DELIMITER: Key = &["csv.delimiter"];
pub const CSV_HEADER: Key = &["csv.header"];
pub const MAPS: Key = &["mapreduce.job.maps", "mapred.map.tasks"];
const JOB_NAME: Key = &["mapreduce.job.name", "mapred.job.name"];
pub const COMPRESS_MAP_OUTPUT: Key = &["mapreduce.map.output.compress", "mapred.compress.map.output"];

const LINES_PER_MAP: Key = &["mapreduce.input.lineinputformat.linespermap", "mapred.line.input.format.linespermap"];
const COMPRESSION_TYPE: Key = &["mapreduce.output.fileoutputformat.compress.type", "mapred.output.compression.type"];

/// The keys that have a deprecated name.
const ALIASED_KEYS: &[Key] = &[
    REDUCERS,
    SORT_MB,
    SORT_FACTOR,
    MAX_SPLIT_SIZE,
    MIN_SPLIT_SIZE,
    RECURSIVE,
    KEY_VALUE_SEPARATOR,
    OUTPUT_SEPARATOR,
    COMPRESS,
    CODEC,
    COMPRESSION_TYPE,
    LINES_PER_MAP,
    LOCAL_DIR,
    DEFAULT_FS,
    MAPS,
    JOB_NAME,
    COMPRESS_MAP_OUTPUT,
    &["mapreduce.task.timeout", "mapred.task.timeout"],
    &["mapreduce.job.output.key.comparator.class", "mapred.output.key.comparator.class"],
    &["mapreduce.job.output.group.comparator.class", "mapred.output.value.groupfn.class"],
    &["mapreduce.map.output.key.class", "mapred.mapoutput.key.class"],
    &["mapreduce.map.output.key.field.separator", "map.output.key.field.separator"],
    &["mapreduce.partition.keycomparator.options", "mapred.text.key.comparator.options"],
    &["mapreduce.partition.keypartitioner.options", "mapred.text.key.partitioner.options"],
    &["mapreduce.map.output.value.class", "mapred.mapoutput.value.class"],
    &["mapreduce.job.output.key.class", "mapred.output.key.class"],
    &["mapreduce.job.output.value.class", "mapred.output.value.class"],
    &["mapreduce.job.map.class", "mapreduce.map.class"],
    &["mapreduce.job.combine.class", "mapreduce.combine.class"],
    &["mapreduce.job.reduce.class", "mapreduce.reduce.class"],
    &["mapreduce.job.partitioner.class", "mapreduce.partitioner.class"],
    &["mapreduce.job.inputformat.class", "mapreduce.inputformat.class"],
    &["mapreduce.job.outputformat.class", "mapreduce.outputformat.class"],
    &["mapreduce.input.pathFilter.class", "mapred.input.pathFilter.class"],
    &["mapreduce.input.fileinputformat.inputdir", "mapred.input.dir"],
    &["mapreduce.input.linerecordreader.line.maxlength", "mapred.linerecordreader.maxlength"],
    &["mapreduce.output.fileoutputformat.outputdir", "mapred.output.dir"],
    &["mapreduce.output.lazyoutputformat.outputformat", "mapred.lazy.output.format"],
    &["mapreduce.job.cache.files", "mapred.cache.files"],
    &["mapreduce.job.cache.archives", "mapred.cache.archives"],
    &["mapreduce.job.committer.setup.cleanup.needed", "mapred.committer.job.setup.cleanup.needed"],
    &["mapreduce.job.end-notification.url", "job.end.notification.url"],
    &["mapreduce.job.priority", "mapred.job.priority"],
    &["mapreduce.job.queuename", "mapred.job.queue.name"],
    &["mapreduce.job.skiprecords", "mapred.skip.on"],
    &["mapreduce.job.working.dir", "mapred.working.dir"],
    &["mapreduce.map.env", "mapred.map.child.env"],
    &["mapreduce.reduce.env", "mapred.reduce.child.env"],
    &["mapreduce.map.debug.script", "mapred.map.task.debug.script"],
    &["mapreduce.reduce.debug.script", "mapred.reduce.task.debug.script"],
    &["mapreduce.map.failures.maxpercent", "mapred.max.map.failures.percent"],
    &["mapreduce.reduce.failures.maxpercent", "mapred.max.reduce.failures.percent"],
    &["mapreduce.map.maxattempts", "mapred.map.max.attempts"],
    &["mapreduce.reduce.maxattempts", "mapred.reduce.max.attempts"],
    &["mapreduce.map.memory.mb", "mapred.job.map.memory.mb"],
    &["mapreduce.reduce.memory.mb", "mapred.job.reduce.memory.mb"],
    &["mapreduce.map.skip.maxrecords", "mapred.skip.map.max.skip.records"],
    &["mapreduce.reduce.skip.maxgroups", "mapred.skip.reduce.max.skip.groups"],
];

const HDFS_CLIENT_PREFIXES: &[&str] =
    &["dfs.", "ipc.", "hadoop.security.", "hadoop.rpc.", "fs.permissions.", "fs.trash."];

/// Returns all aliases of `name`, the current name first.
pub fn get_aliases<'a>(name: &'a &'a str) -> &'a [&'a str] {
    ALIASED_KEYS.iter().copied().find(|key| key.contains(name)).unwrap_or(std::slice::from_ref(name))
}

/// Sets a key under all its names, so that the last value wins whichever name it used.
pub fn set(conf: &mut Configuration, name: &str, value: &str) {
    for &name in get_aliases(&name) {
        conf.set(name, value);
    }
}

/// Copies each key's value to all of its aliases. If several are set, the current name takes precedence.
pub fn sync_aliases(conf: &mut Configuration) {
    for key in ALIASED_KEYS {
        if let Some(value) = key.iter().find_map(|name| conf.peek(name)).map(String::from) {
            set(conf, key[0], &value);
        }
    }
}

/// Whether the engine, the HDFS client or the job has read this key, under any of its names.
pub fn was_read(conf: &Configuration, name: &str) -> bool {
    get_aliases(&name).iter().any(|name| conf.was_read(name)) || is_for_hdfs_client(name)
}

pub fn is_for_hdfs_client(name: &str) -> bool {
    HDFS_CLIENT_PREFIXES.iter().any(|prefix| name.starts_with(prefix))
}

/// Reads keys so that an error names the key and the value.
pub struct Keys<'a> {
    pub conf: &'a Configuration,
    /// The names under which the user has set keys.
    pub user_key_names: &'a [String],
}

impl<'a> Keys<'a> {
    pub fn name(&self, key: Key) -> &'a str {
        self.user_key_names.iter().rfind(|name| key.contains(&name.as_str())).map_or(key[0], String::as_str)
    }

    pub fn get<T>(&self, key: Key, parse: impl FnOnce(&'a str) -> Result<T>) -> Result<Option<T>> {
        self.parse(key, self.conf.get(key[0]), parse)
    }

    /// Validates the value of a key that has no effect here, without marking the key as read.
    pub fn check<T>(&self, key: Key, parse: impl FnOnce(&'a str) -> Result<T>) -> Result<()> {
        self.parse(key, self.conf.peek(key[0]), parse).map(drop)
    }

    pub fn get_number(&self, key: Key, range: RangeInclusive<u64>) -> Result<Option<u64>> {
        self.get(key, |text| parse_number(text, range))
    }

    fn parse<T>(
        &self,
        key: Key,
        value: Option<&'a str>,
        parse: impl FnOnce(&'a str) -> Result<T>,
    ) -> Result<Option<T>> {
        value.map(|value| parse(value).with_context(|| format!("{}={value}", self.name(key)))).transpose()
    }
}

pub fn parse_number(text: &str, range: RangeInclusive<u64>) -> Result<u64> {
    let text = text.trim();
    let parse_result = match text.strip_prefix("0x").or(text.strip_prefix("0X")) {
        Some(digits) => u64::from_str_radix(digits, 16),
        None => text.parse(),
    };
    let (min, max) = (range.start(), range.end());
    let valid_number = parse_result.ok().filter(|number| range.contains(number));
    valid_number.with_context(|| format!("expected an integer from {min} to {max}"))
}

pub fn parse_boolean(text: &str) -> Result<bool> {
    text.trim().to_ascii_lowercase().parse().ok().context("expected true or false")
}

impl Configuration {
    /// Returns Hadoop's current name for a deprecated key, such as `mapreduce.job.reduces` for `mapred.reduce.tasks`.
    /// Any other key is returned unchanged.
    pub fn get_current_name(key: &str) -> &str {
        ALIASED_KEYS.iter().find(|names| names.contains(&key)).map_or(key, |names| names[0])
    }

    /// Parses the value of `key` as a boolean, like Hadoop's `getBoolean`. Returns `None` if `key` is not set, and an
    /// error unless its value is `true` or `false`, ignoring case.
    pub fn boolean(&self, key: &str) -> Result<Option<bool>> {
        self.get(key).map(|text| parse_boolean(text).map_err(|cause| anyhow!("{key}={text}: {cause}"))).transpose()
    }
}

pub fn require_non_empty(text: &str) -> Result<&str> {
    ensure!(!text.is_empty(), "the value cannot be empty");
    Ok(text)
}

pub fn parse_codec(class: &str) -> Result<Codec> {
    Codec::from_class_name(class.trim()).with_context(|| {
        format!("unsupported codec; use one of {}", Codec::ALL.map(Codec::short_class_name).join(", "))
    })
}

/// Returns the URI of a default file system, or `None` for the local one. Hadoop still accepts `local` and `host:port`.
pub fn parse_file_system(text: &str) -> Result<Option<String>> {
    Ok(match require_non_empty(text.trim())? {
        "local" | "file:/" | "file:///" => None,
        uri if uri.contains("://") => Some(uri.to_owned()),
        host if !host.contains('/') => Some(format!("hdfs://{host}")),
        _ => bail!("expected a URI such as hdfs://host:8020 or file:///"),
    })
}

/// Returns the first writable directory in the comma-separated `list`. Hadoop distributes spills over all of them and
/// skips the unusable ones; this engine needs only one.
pub fn find_writable_directory(list: &str) -> Option<PathBuf> {
    let mut directories = list.split(',').map(|directory| crate::fs::uri::parse_local_path(directory.trim()));
    directories.find(|directory| directory.is_dir() && tempfile::tempfile_in(directory).is_ok())
}
