//! The file names that Hadoop and this library reserve.

use std::{ffi::OsStr, fmt};

use mr_io::compress::Codec;

/// The empty file that marks a job's output as complete.
pub(crate) const SUCCESS: &str = "_SUCCESS";

/// The list of an output's files whose names were chosen at run time.
pub(crate) const MANIFEST: &str = ".mr-outputs";

/// The name prefix of staging directories and their lock files.
pub(crate) const STAGING_PREFIX: &str = ".mr-staging-";

/// The staging directory inside an output that is written in place. Only one job at a time can own it.
pub(crate) const IN_PLACE_STAGING: &str = ".mr-staging-in-place";

/// The suffix that derives a lock file's name from its staging directory's.
pub(crate) const LOCK_SUFFIX: &str = ".lock";

/// The subdirectory of a staging directory into which a commit moves the previous output.
pub(crate) const PREVIOUS_OUTPUT: &str = "old";

/// The name prefix of a report or counters file until it is complete.
pub(crate) const UNFINISHED_RESULT_PREFIX: &str = ".mr-staging-result-";

/// The kind of task that writes a part file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum TaskKind {
    Map,
    Reduce,
}

/// The name of a part file: `part-r-00000`, `part-m-00000.gz`, the old API's `part-00000`, or a named output's
/// `errors-r-00000`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct PartName<'a> {
    /// [`Self::MAIN_OUTPUT`], or the name of a named output.
    pub output: &'a str,
    /// `None` in the old API.
    pub task: Option<TaskKind>,
    pub number: usize,
    /// Empty, or a codec's suffix with its dot.
    pub suffix: &'a str,
}

impl<'a> PartName<'a> {
    pub(crate) const MAIN_OUTPUT: &'static str = "part";

    /// Whether an output may have this name: ASCII letters and digits, as in Hadoop.
    pub(crate) fn is_output_name(name: &str) -> bool {
        !name.is_empty() && name.bytes().all(|byte| byte.is_ascii_alphanumeric())
    }

    pub(crate) fn parse(name: &'a str) -> Option<Self> {
        let (stem, suffix) = name.split_at(name.find('.').unwrap_or(name.len()));
        let (start, digits) = stem.rsplit_once('-')?;
        let (output, task) = match start.split_once('-') {
            Some((output, "m")) => (output, Some(TaskKind::Map)),
            Some((output, "r")) => (output, Some(TaskKind::Reduce)),
            None if start == Self::MAIN_OUTPUT => (start, None),
            _ => return None,
        };
        let is_valid = Self::is_output_name(output)
            && (digits.len() == 5 || digits.len() > 5 && !digits.starts_with('0'))
            && digits.bytes().all(|byte| byte.is_ascii_digit())
            && (suffix.is_empty() || Codec::ALL.iter().any(|codec| suffix.strip_prefix('.') == Some(codec.suffix())));
        is_valid.then_some(Self { output, task, number: digits.parse().ok()?, suffix })
    }
}

impl fmt::Display for PartName<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let task = match self.task {
            Some(TaskKind::Map) => "m-",
            Some(TaskKind::Reduce) => "r-",
            None => "",
        };
        write!(formatter, "{}-{task}{:05}{}", self.output, self.number, self.suffix)
    }
}

/// Whether `name` is the staging directory of a job that writes in place, or its lock.
pub(crate) fn is_in_place_staging(name: &OsStr) -> bool {
    name.to_str().is_some_and(|name| name.strip_suffix(LOCK_SUFFIX).unwrap_or(name) == IN_PLACE_STAGING)
}

pub(crate) fn is_staging(name: &OsStr) -> bool {
    name.as_encoded_bytes().starts_with(STAGING_PREFIX.as_bytes())
}

pub(crate) fn is_hidden(name: &OsStr) -> bool {
    matches!(name.as_encoded_bytes(), [b'_' | b'.', ..])
}

/// Whether `name` is a metadata file that a job writes with its part files.
pub(crate) fn is_hadoop_marker(name: &OsStr) -> bool {
    name == SUCCESS
        || name == MANIFEST
        || name == "_temporary"
        || name.to_str().and_then(strip_checksum_affixes).is_some()
}

/// Whether `name` is a file that a job of this library or of Hadoop writes to its output directory.
pub(crate) fn is_job_output(name: &OsStr) -> bool {
    let Some(name) = name.to_str() else { return false };
    let name = strip_checksum_affixes(name).unwrap_or(name);
    name == SUCCESS || name == MANIFEST || PartName::parse(name).is_some()
}

/// Like [`is_job_output`], but `--overwrite` may delete the file.
///
/// A named output with a task number of six or more digits is excluded: `sales-m-202401` is a user's file.
pub(crate) fn is_replaceable_output(name: &OsStr) -> bool {
    let part = name.to_str().and_then(PartName::parse);
    is_job_output(name) && part.is_none_or(|part| part.output == PartName::MAIN_OUTPUT || part.number < 100_000)
}

/// Hadoop keeps the checksums of a local file `NAME` in `.NAME.crc`.
fn strip_checksum_affixes(name: &str) -> Option<&str> {
    name.strip_prefix('.')?.strip_suffix(".crc")
}

#[cfg(test)]
mod tests {
    use mr_io::compress::Codec;

    use super::*;

    #[test]
    fn part_names_round_trip() {
        for name in ["part-r-00000", "part-m-123456.gz", "part-00007.snappy", "Errors2-m-00001", "r-r-00000.lz4"] {
            assert_eq!(PartName::parse(name).unwrap().to_string(), name);
        }
        for codec in Codec::ALL {
            assert!(is_job_output(format!("{}.{}", "part-m-00003", codec.suffix()).as_ref()));
        }
    }

    #[test]
    fn non_part_file_names_are_not_job_output() {
        for name in ["part-r-0000", "part-r-+0000", "part-x-00000", "part-r-00000.txt", "scan-00001", "-r-00000"] {
            assert!(!is_job_output(name.as_ref()), "{name}");
        }
        assert!(["a-b-r-00000", "a_b-r-00000", "é-r-00000"].iter().all(|name| PartName::parse(name).is_none()));
    }
}
