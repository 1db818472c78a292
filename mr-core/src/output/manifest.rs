//! The list of an output's files that are not recognizable as a job's output by name.
//!
//! A job that chooses its file names at run time stores the list with its output, as one relative path per line.
//! `--overwrite` and an in-place commit use it to distinguish those files from a user's.

use std::{
    collections::BTreeSet,
    ffi::OsStr,
    io::{self, BufWriter, Read, Write},
};

use anyhow::{Context, Result};
use mr_io::fs::{FileKind, FileWriter, FsPath};

use crate::paths::job_file_names::MANIFEST;

#[derive(Default)]
pub(super) struct Manifest {
    /// Relative paths with `/` as the separator. That of a directory ends in `/`.
    paths: BTreeSet<String>,
}

impl Manifest {
    /// Reads the union of the manifests in `directories`. A directory need not have one.
    pub(super) fn read(directories: &[&FsPath]) -> Result<Self> {
        let mut manifest = Self::default();
        for file in directories.iter().map(|directory| directory.join(MANIFEST)) {
            if file.get_status()?.is_some_and(|status| status.kind == FileKind::File) {
                let mut text = String::new();
                let opened_file = file.file_system.open(&file.path);
                let result = opened_file.and_then(|opened_file| opened_file.into_reader().read_to_string(&mut text));
                result.with_context(|| format!("cannot read {file}"))?;
                manifest.paths.extend(text.lines().map(String::from));
            }
        }
        Ok(manifest)
    }

    pub(super) fn write(&self, file: Box<dyn FileWriter>) -> io::Result<()> {
        let mut file = BufWriter::new(file);
        self.paths.iter().try_for_each(|path| writeln!(file, "{path}"))?;
        file.into_inner()?.close()
    }

    pub(super) fn is_empty(&self) -> bool {
        self.paths.is_empty()
    }

    pub(super) fn add_file(&mut self, path: &str) {
        self.paths.insert(path.into());
    }

    /// Returns whether the directory is new.
    pub(super) fn add_directory(&mut self, path: &str) -> bool {
        self.paths.insert(format!("{path}/"))
    }

    pub(super) fn contains_file(&self, path: &str) -> bool {
        self.paths.contains(path)
    }

    pub(super) fn contains_directory(&self, path: &str) -> bool {
        self.paths.contains(&format!("{path}/"))
    }

    /// Whether the manifest lists the entry `name` of the output directory, as a file or as a directory.
    pub(super) fn contains_entry(&self, name: &OsStr) -> bool {
        name.to_str().is_some_and(|name| self.contains_file(name) || self.contains_directory(name))
    }

    pub(super) fn directories(&self) -> impl Iterator<Item = &str> {
        self.paths.iter().filter_map(|path| path.strip_suffix('/'))
    }
}
