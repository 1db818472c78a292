//! Distinguishes `--report` and `--counters` files from user files by their content.

use std::{
    collections::BTreeMap,
    fs::File,
    io::{self, BufReader, Read},
    path::Path,
};

use mr_io::fs::FsPath;

/// Reports of every version have this prefix, and the markers in their head. The rest of the page may change.
const REPORT_PREFIX: &str = "<!doctype html>\n";
const REPORT_MARKERS: [&str; 2] = ["content=\"default-src 'none'; style-src 'unsafe-inline';", "MapReduce report"];
const REPORT_HEAD_LEN: u64 = 1024;

/// Parsing allocates memory, so a longer file is not recognized as a counters file.
const MAX_COUNTERS_LEN: u64 = 4 << 20;

/// A file that describes a run, and is not part of its output.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ResultKind {
    Report,
    Counters,
}

impl ResultKind {
    /// Whether a regular file is of either kind. Both are only ever written to local paths.
    pub(crate) fn matches_any(file: &FsPath) -> bool {
        !file.is_hdfs() && [Self::Report, Self::Counters].iter().any(|kind| kind.matches(&file.path).unwrap_or(false))
    }

    /// Whether a regular file is of this kind.
    pub(crate) fn matches(self, path: &Path) -> io::Result<bool> {
        let file = File::open(path)?;
        match self {
            Self::Report => is_report(file),
            Self::Counters => is_counters(file),
        }
    }

    pub(crate) fn display_name(self) -> &'static str {
        match self {
            Self::Report => "report",
            Self::Counters => "counters file",
        }
    }
}

fn is_report(file: File) -> io::Result<bool> {
    let mut head = Vec::new();
    file.take(REPORT_HEAD_LEN).read_to_end(&mut head)?;
    // A binary built from a checkout on Windows may have CRLF in its page.
    let head = String::from_utf8_lossy(&head).replace('\r', "");
    Ok(head.starts_with(REPORT_PREFIX) && REPORT_MARKERS.iter().all(|marker| head.contains(marker)))
}

fn is_counters(file: File) -> io::Result<bool> {
    type Groups = BTreeMap<String, BTreeMap<String, serde_json::Number>>;
    match serde_json::from_reader::<_, Groups>(BufReader::new(file.take(MAX_COUNTERS_LEN))) {
        Ok(groups) => {
            Ok(groups.get("Map-Reduce Framework").is_some_and(|group| group.contains_key("Map input records")))
        }
        Err(error) if error.is_io() => Err(error.into()),
        Err(_) => Ok(false),
    }
}
