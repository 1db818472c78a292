//! Hadoop's `Configuration`: named settings from the driver, `-conf` and `-D`.

pub mod hadoop_keys;
pub mod redaction;
pub mod variables;
pub mod xml_file;

use std::{
    collections::BTreeMap,
    fmt::{self, Display},
    str::FromStr,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
};

use anyhow::{Result, anyhow};

/// A job's configuration properties, like Hadoop's `Configuration`. A task reads them through its context.
#[derive(Clone, Default)]
pub struct Configuration {
    entries: BTreeMap<String, Entry>,
}

#[derive(Clone)]
struct Entry {
    value: String,
    /// Shared with every clone, so that the command line can report unused settings.
    was_read: Arc<AtomicBool>,
}

impl Configuration {
    /// Sets the property `key` to `value`, replacing any earlier value.
    pub fn set(&mut self, key: impl Into<String>, value: impl Into<String>) {
        let entry = self.entries.entry(key.into());
        entry.or_insert_with(|| Entry { value: String::new(), was_read: Arc::default() }).value = value.into();
    }

    /// Returns the value of the property `key`, or `None` if it is not set.
    pub fn get(&self, key: &str) -> Option<&str> {
        let entry = self.entries.get(key)?;
        // Only the first reader stores, to avoid cache line contention between mappers.
        if !entry.was_read.load(Relaxed) {
            entry.was_read.store(true, Relaxed);
        }
        Some(&entry.value)
    }

    /// Iterates over the properties as (key, value), sorted by key.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.entries.iter().map(|(key, entry)| (key.as_str(), entry.value.as_str()))
    }

    /// Parses the trimmed value of `key` as a `T`, like Hadoop's `getInt`. Returns `None` if `key` is not set, and an
    /// error if its value does not parse.
    pub fn parse<T: FromStr<Err: Display>>(&self, key: &str) -> Result<Option<T>> {
        let parse = |value: &str| value.trim().parse().map_err(|cause| anyhow!("{key}={value}: {cause}"));
        self.get(key).map(parse).transpose()
    }

    /// Parses the value of `key` as a `T`. Returns an error if `key` is not set or its value does not parse.
    pub fn require<T: FromStr<Err: Display>>(&self, key: &str) -> Result<T> {
        let value = self.get(key).ok_or_else(|| anyhow!("{key} is not set"))?;
        // Whitespace is significant in a string, but not in a number.
        value.parse().or_else(|_| value.trim().parse()).map_err(|cause| anyhow!("{key}={value}: {cause}"))
    }

    /// Like [`Self::get`], but does not mark `key` as read.
    #[doc(hidden)]
    pub fn peek(&self, key: &str) -> Option<&str> {
        self.entries.get(key).map(|entry| entry.value.as_str())
    }

    #[doc(hidden)]
    pub fn retain(&mut self, mut predicate: impl FnMut(&str) -> bool) {
        self.entries.retain(|key, _| predicate(key));
    }

    /// Removes every property whose value is the empty string.
    pub fn remove_empty_values(&mut self) {
        self.entries.retain(|_, entry| !entry.value.is_empty());
    }

    /// Whether [`Self::get`] has been called with `key`, on this configuration or a clone.
    #[doc(hidden)]
    pub fn was_read(&self, key: &str) -> bool {
        self.entries.get(key).is_some_and(|entry| entry.was_read.load(Relaxed))
    }
}

impl fmt::Debug for Configuration {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_map().entries(self.iter()).finish()
    }
}
