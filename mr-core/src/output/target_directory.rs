//! The output directory as it is before the commit, and whether a job may write there.

use std::{io::ErrorKind, sync::OnceLock};

use anyhow::{Error, Result, anyhow, bail, ensure};
use mr_io::fs::{FileId, FileKind, FileSet, FsPath};

use super::{FindReadFile, manifest::Manifest};
use crate::paths::{job_file_names, result_kind::ResultKind};

#[derive(Clone)]
pub(super) struct TargetDirectory {
    /// The path as the user specified it, for messages.
    pub display_path: FsPath,
    /// The canonical path, so that its parent is the directory that actually contains it.
    pub directory: FsPath,
    pub overwrite: bool,
    /// The files that the first inspection found. No others may be overwritten.
    initial_file_ids: OnceLock<Vec<FileId>>,
}

/// The contents of a target directory that passed validation.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Contents {
    Missing,
    Empty,
    PreviousOutput,
    /// A report or counters file, with or without a previous output. The file is kept, since it may be from an
    /// earlier step of this job's chain.
    ResultFiles,
}

impl TargetDirectory {
    pub(super) fn new(display_path: FsPath, overwrite: bool) -> Result<Self> {
        if let Err(cause) = display_path.file_system.get_status(&display_path.path) {
            ensure!(
                cause.kind() != ErrorKind::InvalidFilename,
                "cannot create output {display_path}: {cause}; name another directory"
            );
        }
        let (existing_ancestor, missing_path) = display_path.split_at_missing_component()?;
        if existing_ancestor.get_status()?.is_some_and(|status| status.kind != FileKind::Directory) {
            ensure!(
                missing_path.as_os_str().is_empty(),
                "cannot create output {display_path}: {existing_ancestor} is not a directory"
            );
            bail!(
                "output {display_path} already exists and is not a directory; name a new directory, or - for standard output"
            );
        }
        Ok(Self { directory: display_path.canonicalize()?, display_path, overwrite, initial_file_ids: OnceLock::new() })
    }

    /// Returns the directory's current contents, or an error if they must not be replaced.
    pub(super) fn inspect(&self, find_read_file: FindReadFile) -> Result<Contents> {
        let display_path = &self.display_path;
        if !self.directory.exists()? {
            self.initial_file_ids.get_or_init(Vec::new);
            return Ok(Contents::Missing);
        }
        let (manifest, mut previous_files) = (Manifest::read(&[&self.directory])?, Vec::new());
        let (mut has_result_files, mut has_success_marker) = (false, false);
        for entry in self.directory.list()? {
            let entry = entry?;
            if job_file_names::is_in_place_staging(&entry.name) {
                continue;
            }
            if entry.name.as_encoded_bytes().starts_with(job_file_names::UNFINISHED_RESULT_PREFIX.as_bytes()) {
                has_result_files = true;
                continue;
            }
            if manifest.contains_entry(&entry.name) {
                self.collect_listed_files(&manifest, &entry.name.to_string_lossy(), &mut previous_files)?;
                continue;
            }
            let has_output_name = job_file_names::is_replaceable_output(&entry.name);
            match self.directory.get_entry_status(&entry) {
                Ok(status) if has_output_name && status.kind != FileKind::Directory && !status.is_link => {
                    has_success_marker |= entry.name == job_file_names::SUCCESS;
                    previous_files.push((status.id, self.directory.join(&entry.name)));
                }
                Err(error) if has_output_name => return Err(error),
                Ok(status)
                    if !has_output_name
                        && status.kind == FileKind::File
                        && ResultKind::matches_any(&self.directory.join(&entry.name)) =>
                {
                    has_result_files = true;
                }
                _ => return Err(self.create_foreign_file_error(&entry.name.to_string_lossy())),
            }
        }
        let previous_files = FileSet::new(previous_files);
        let initial_file_ids = self.initial_file_ids.get_or_init(|| previous_files.ids().collect());
        if previous_files.is_empty() {
            return Ok(if has_result_files { Contents::ResultFiles } else { Contents::Empty });
        }
        if let Some(file) = find_read_file(&previous_files) {
            bail!("output {display_path} already exists and contains {file}; name another directory");
        }
        ensure!(
            previous_files.ids().all(|id| initial_file_ids.binary_search(&id).is_ok()),
            "another job has just written output {display_path}; name another directory"
        );
        // File names alone prove nothing: `split -d -a 5 FILE part-` creates `part-00000`.
        ensure!(
            has_success_marker,
            "output {display_path} already exists and has no _SUCCESS file, so it is not a job's output \
             and even --overwrite will not replace it; remove it, or name another directory"
        );
        ensure!(
            self.overwrite,
            "output {display_path} already exists; name another directory, or replace it with --overwrite"
        );
        Ok(if has_result_files { Contents::ResultFiles } else { Contents::PreviousOutput })
    }

    /// Adds the files at or below the relative `path` to `files`. Fails if `manifest` does not list one of them.
    fn collect_listed_files(&self, manifest: &Manifest, path: &str, files: &mut Vec<(FileId, FsPath)>) -> Result<()> {
        let entry_path = self.directory.join(path);
        match entry_path.get_status()?.filter(|status| !status.is_link) {
            Some(status) if status.kind == FileKind::File && manifest.contains_file(path) => {
                files.push((status.id, entry_path));
            }
            Some(status) if status.kind == FileKind::Directory && manifest.contains_directory(path) => {
                for entry in entry_path.list()? {
                    self.collect_listed_files(manifest, &format!("{path}/{}", entry?.name.display()), files)?;
                }
            }
            _ => return Err(self.create_foreign_file_error(path)),
        }
        Ok(())
    }

    fn create_foreign_file_error(&self, path: &str) -> Error {
        anyhow!(
            "output {} already exists and contains {path}, which is not a job's output, \
             so even --overwrite will not replace it; name another directory",
            self.display_path
        )
    }
}
