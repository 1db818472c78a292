//! Part files, and the commit that publishes them atomically.

mod manifest;
mod part_file;
pub(crate) mod sequence_file_format;
mod staged_output;
mod staging_directory;
mod target_directory;
#[cfg(test)]
mod tests;

use std::{
    ffi::OsString,
    io::{self, IsTerminal},
    iter,
};

use anyhow::{Context, Error, Result, anyhow, ensure};
use mr_io::{
    compress::Codec,
    fs::{FileSet, FsPath, uri::STANDARD_STREAM},
};

pub(crate) use self::{
    part_file::{Part, PartLimits, is_closed_pipe},
    staged_output::{TempDirectory, abort_all},
};
use self::{staged_output::StagedOutput, target_directory::TargetDirectory};
use crate::paths::{job_file_names, resolver::PathResolver};

/// Returns a description of a file in the set that the job reads, if there is one.
pub(crate) type FindReadFile<'a> = &'a dyn Fn(&FileSet) -> Option<String>;

/// The path and options of a job's output.
#[derive(Clone, Debug)]
pub(crate) struct OutputSettings {
    /// The directory to create; `-` is standard output.
    pub path: OsString,
    /// Whether an earlier job's output may be replaced.
    pub overwrite: bool,
    /// Whether the commit waits until the output is on disk.
    pub sync: bool,
    /// Whether `_SUCCESS` remains in the output after the commit.
    pub keeps_success_marker: bool,
    /// Whether the parts are compressed or otherwise not text, and so must not go to a terminal.
    pub is_binary: bool,
    /// The last output of the chain that this job is a step of. It is checked before this job starts.
    pub final_output: Option<FinalOutput>,
}

#[derive(Clone, Debug)]
pub(crate) struct FinalOutput {
    pub path: OsString,
    pub overwrite: bool,
}

impl OutputSettings {
    #[cfg(test)]
    pub(crate) fn new(path: OsString) -> Self {
        Self { path, overwrite: false, sync: true, keeps_success_marker: true, is_binary: false, final_output: None }
    }

    /// The directories that this job and its chain will write. Standard output is not among them.
    pub(crate) fn directories(&self, path_resolver: &PathResolver) -> Result<Vec<FsPath>> {
        let paths = iter::once(&self.path).chain(self.final_output.as_ref().map(|final_output| &final_output.path));
        paths.filter(|path| *path != STANDARD_STREAM).map(|path| path_resolver.locate(path)).collect()
    }
}

/// A job's uncommitted output. Dropping it before the commit removes everything that was written.
pub(crate) struct OutputCommitter {
    /// `None` for standard output.
    directory: Option<StagedOutput>,
    /// `_SUCCESS`, if the output must not have it. It is still written, because crash recovery relies on it.
    marker_to_remove: Option<FsPath>,
}

/// Runs the checks that need no input listing, so that the job fails early.
pub(crate) fn validate_settings(settings: &OutputSettings, path_resolver: &PathResolver) -> Result<()> {
    validate_target(settings, path_resolver, &|_| None).map(drop)
}

/// Validates this job's output and the chain's final output. Returns the former, or `None` for standard output.
fn validate_target(
    settings: &OutputSettings,
    path_resolver: &PathResolver,
    find_read_file: FindReadFile,
) -> Result<Option<TargetDirectory>> {
    let validate_path = |path: &OsString, overwrite| -> Result<Option<TargetDirectory>> {
        if path == STANDARD_STREAM {
            return Ok(None);
        }
        let target = TargetDirectory::new(path_resolver.locate(path)?, overwrite)?;
        staging_directory::clean_up_stale_staging_directories(&target.directory);
        target.inspect(find_read_file)?;
        Ok(Some(target))
    };
    if let Some(final_output) = &settings.final_output {
        validate_path(&final_output.path, final_output.overwrite)?;
    }
    check_terminal(settings)?;
    validate_path(&settings.path, settings.overwrite)
}

/// Fails if binary output would be written to a terminal.
pub(crate) fn check_terminal(settings: &OutputSettings) -> Result<()> {
    ensure!(
        settings.path != STANDARD_STREAM || !settings.is_binary || !io::stdout().is_terminal(),
        "compressed or binary output is not written to a terminal; redirect it, or name an output directory"
    );
    Ok(())
}

impl OutputCommitter {
    /// Validates the output path, and creates its staging directory.
    pub(crate) fn prepare(
        settings: &OutputSettings,
        path_resolver: &PathResolver,
        find_read_file: FindReadFile,
    ) -> Result<Self> {
        match validate_target(settings, path_resolver, find_read_file)? {
            Some(target) => {
                let marker_to_remove =
                    (!settings.keeps_success_marker).then(|| target.directory.join(job_file_names::SUCCESS));
                Ok(Self { directory: Some(StagedOutput::new(target, settings.sync)?), marker_to_remove })
            }
            None => Ok(Self::for_stdout()),
        }
    }

    /// Standard output. Its parts have no names, and the caller must write them sequentially.
    pub(crate) fn for_stdout() -> Self {
        Self { directory: None, marker_to_remove: None }
    }

    /// Creates a part file. `file_name` is a [`job_file_names::PartName`], to which the suffix of `codec` is appended.
    /// Several threads can create and write parts concurrently.
    pub(crate) fn create_part(&self, file_name: &str, codec: Option<Codec>, limits: PartLimits) -> Result<Part> {
        // An in-place commit, `--overwrite` and crash recovery all identify a job's files by name.
        ensure!(
            job_file_names::PartName::parse(file_name).is_some(),
            "cannot create {file_name}: that is not the name of a part file"
        );
        self.create_file(file_name, codec, limits)
    }

    /// Like [`Self::create_part`], for a validated relative `path` that the job has chosen. `/` separates its
    /// components.
    pub(crate) fn create_file(&self, path: &str, codec: Option<Codec>, limits: PartLimits) -> Result<Part> {
        let Some(directory) = &self.directory else {
            return Ok(Part::new(Box::new(io::stdout()), None, codec, limits));
        };
        let name = codec.map_or_else(|| path.into(), |codec| format!("{path}.{}", codec.suffix()));
        let display_path = directory.target().display_path.join(&name).to_string();
        let file = directory.create_file(&name).map_err(|cause| match cause.kind() {
            io::ErrorKind::AlreadyExists => {
                anyhow!("cannot create {display_path}: two outputs of the job have that name")
            }
            _ => Error::new(cause).context(format!("cannot create {display_path}")),
        })?;
        Ok(Part::new(file, Some(display_path), codec, limits))
    }

    /// A temporary directory next to the parts, which the commit removes. `None` for standard output.
    pub(crate) fn scratch_directory(&self) -> Option<FsPath> {
        self.directory.as_ref().map(StagedOutput::scratch_directory)
    }

    /// Renames `file`, a finished file under [`Self::scratch_directory`], to the part `name`.
    pub(crate) fn move_to_part(&self, file: &FsPath, name: &str) -> Result<()> {
        let directory = self.directory.as_ref().context("standard output takes no files")?;
        directory.move_to_part(file, name).with_context(|| format!("cannot move {file} into the output"))
    }

    /// Publishes the finished parts and `_SUCCESS`.
    pub(crate) fn commit(self) -> Result<()> {
        self.directory.map_or(Ok(()), StagedOutput::commit)?;
        let Some(marker) = self.marker_to_remove else { return Ok(()) };
        marker.file_system.remove_file(&marker.path).with_context(|| format!("cannot remove {marker}"))
    }
}
