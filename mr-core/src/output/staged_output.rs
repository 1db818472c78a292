//! The lifecycle of an output directory: staging, then commit or cleanup.

use std::{
    fmt,
    io::{self, ErrorKind},
    path::PathBuf,
    sync::{Arc, Mutex, MutexGuard},
};

use anyhow::{Context, Error, Result, anyhow};
use mr_io::{
    fs::{Access, FileWriter, FsPath},
    sync::lock,
};

use super::{
    manifest::Manifest,
    staging_directory,
    staging_directory::StagingDirectory,
    target_directory::{Contents, TargetDirectory},
};
use crate::paths::job_file_names::{LOCK_SUFFIX, MANIFEST, STAGING_PREFIX, SUCCESS, is_replaceable_output};

/// The maximum number of attempts at a step that can race with another job's cleanup or commit.
const MAX_ATTEMPT_COUNT: usize = 5;

/// The staging directories that an interrupt must remove. A thread holds this lock while it adds or
/// renames anything in one.
static UNCOMMITTED_OUTPUTS: Mutex<Vec<Arc<StagedFiles>>> = Mutex::new(Vec::new());

fn lock_uncommitted_outputs() -> MutexGuard<'static, Vec<Arc<StagedFiles>>> {
    lock(&UNCOMMITTED_OUTPUTS)
}

/// Removes every uncommitted output, after any commit in progress. The process must exit next: from then on, a thread
/// that creates a part, commits or drops an output blocks forever.
pub(crate) fn abort_all() {
    let uncommitted_outputs = lock_uncommitted_outputs();
    uncommitted_outputs.iter().for_each(|files| files.remove());
    std::mem::forget(uncommitted_outputs);
}

/// Everything that a job creates before its commit.
struct StagedFiles {
    staging: StagingDirectory,
    /// The ancestors of the output that this job created, outermost first.
    created_parents: Vec<FsPath>,
}

impl StagedFiles {
    fn remove(&self) {
        self.staging.clean_up();
        remove_empty_parents(&self.created_parents);
    }
}

/// Guard that removes the staged files when it is dropped or the process is interrupted.
struct StagingGuard {
    files: Arc<StagedFiles>,
}

impl StagingGuard {
    /// Calls `acquire` and registers its result, atomically with respect to interrupts. `error_context` is attached to
    /// the error if the directories cannot be created.
    fn create(acquire: impl FnOnce() -> Result<StagedFiles>, error_context: &str) -> Result<Self> {
        let mut uncommitted_outputs = lock_uncommitted_outputs();
        let files = Arc::new(acquire()?);
        uncommitted_outputs.push(files.clone());
        let create_result = files.staging.create_directories();
        drop(uncommitted_outputs);

        let staging_guard = Self { files };
        create_result.with_context(|| error_context.to_owned())?;
        Ok(staging_guard)
    }
}

impl Drop for StagingGuard {
    fn drop(&mut self) {
        let mut uncommitted_outputs = lock_uncommitted_outputs();
        uncommitted_outputs.retain(|other| !Arc::ptr_eq(other, &self.files));
        self.files.remove();
    }
}

pub(super) struct StagedOutput {
    target: TargetDirectory,
    staging_guard: StagingGuard,
    sync: bool,
    manifest: Mutex<Manifest>,
}

impl StagedOutput {
    pub(super) fn new(target: TargetDirectory, sync: bool) -> Result<Self> {
        let FsPath { file_system, path } = target.directory.clone();
        if !target.directory.exists()? {
            return Self::stage(target, false, sync);
        }
        if file_system.is_replaceable(&path) {
            let sibling_output = Self::stage(target.clone(), false, sync)?;
            // Before any part is created, so that the parts inherit the directory's group and default ACL.
            match file_system.copy_access(&path, &sibling_output.staging_guard.files.staging.get_staged_output_path()) {
                Ok(()) => return Ok(sibling_output),
                Err(cause) => {
                    log::debug!("{} is filled in place, to keep its permissions: {cause}", target.display_path)
                }
            }
        }
        Self::stage(target, true, sync)
    }

    /// Creates the staging directory: inside the output directory if `in_place`, otherwise as its sibling.
    fn stage(target: TargetDirectory, in_place: bool, sync: bool) -> Result<Self> {
        let directory = &target.directory;
        let parent_directory =
            directory.with_path(directory.path.parent().filter(|_| !in_place).unwrap_or(&directory.path));
        let creation_error_context = format!("cannot create output {}", target.display_path);

        let acquire_staging_directory = || {
            let mut created_parents = Vec::new();
            let staging = acquire_directory_with_parents(&parent_directory, in_place, &mut created_parents)
                .inspect_err(|_| remove_empty_parents(&created_parents));
            Ok(StagedFiles { staging: staging.context(creation_error_context.clone())?, created_parents })
        };
        Ok(Self {
            staging_guard: StagingGuard::create(acquire_staging_directory, &creation_error_context)?,
            target,
            sync,
            manifest: Mutex::default(),
        })
    }

    pub(super) fn target(&self) -> &TargetDirectory {
        &self.target
    }

    /// Creates the file at the relative `path`, and its parent directories.
    pub(super) fn create_file(&self, path: &str) -> io::Result<Box<dyn FileWriter>> {
        let (file_system, new_path) =
            (&self.target.directory.file_system, self.staging_guard.files.staging.get_staged_output_path());
        let _abort_guard = lock_uncommitted_outputs();
        if !is_replaceable_output(path.as_ref()) {
            let mut manifest = lock(&self.manifest);
            for (index, _) in path.match_indices('/') {
                if manifest.add_directory(&path[..index]) {
                    file_system.create_directory(&new_path.join(&path[..index]), Access::Default)?;
                }
            }
            manifest.add_file(path);
        }
        file_system.create(&new_path.join(path), self.sync)
    }

    pub(super) fn scratch_directory(&self) -> FsPath {
        self.target
            .directory
            .with_path(self.staging_guard.files.staging.get_staged_output_path().with_file_name("scratch"))
    }

    pub(super) fn move_to_part(&self, file: &FsPath, name: &str) -> io::Result<()> {
        let _abort_guard = lock_uncommitted_outputs();
        self.target
            .directory
            .file_system
            .rename(&file.path, &self.staging_guard.files.staging.get_staged_output_path().join(name))
    }

    /// Dropping `self` then removes the staging directory, including the previous output.
    pub(super) fn commit(self) -> Result<()> {
        let TargetDirectory { display_path, directory, overwrite, .. } = &self.target;
        let format_write_error = || format!("cannot write output {display_path}");
        self.finalize_files().with_context(format_write_error)?;

        let _abort_guard = lock_uncommitted_outputs();
        // Without this lock, two jobs could both find the previous output and both replace it.
        let replacement_lock = (*overwrite && !self.is_in_place())
            .then(|| retry_if_not_found(|| self.staging_guard.files.staging.lock_replacement(&directory.path)));
        let replacement_lock = replacement_lock
            .transpose()
            .map_err(|error| convert_lock_error(error, directory))
            .with_context(format_write_error)?;
        let publish_result = self.validate_and_publish();
        replacement_lock.inspect(StagingDirectory::clean_up);
        publish_result?;
        if self.sync && !self.is_in_place() {
            let mut changed_directories =
                directory.path.ancestors().skip(1).take(self.staging_guard.files.created_parents.len() + 1);
            let sync_result = changed_directories.try_for_each(|path| directory.file_system.sync_directory(path));
            sync_result.with_context(|| self.create_sync_failure())?;
        }
        Ok(())
    }

    fn create_sync_failure(&self) -> SyncFailure {
        SyncFailure { output: self.target.display_path.to_string() }
    }

    fn validate_and_publish(&self) -> Result<()> {
        for attempt in 1.. {
            let contents = self.target.inspect(&|_| None).context("the output changed while the job ran")?;
            match self.publish(contents) {
                Ok(()) => break,
                // Another job may have created the output concurrently. If so, the next inspection reports that.
                Err(_) if attempt < MAX_ATTEMPT_COUNT && self.is_retryable_failure(contents) => {}
                Err(cause) if cause.is::<SyncFailure>() => return Err(cause),
                Err(cause) => return Err(cause.context(format!("cannot write output {}", self.target.display_path))),
            }
        }
        Ok(())
    }

    fn is_in_place(&self) -> bool {
        self.staging_guard.files.staging.in_place
    }

    /// Whether the failed publish step was a single rename, and the new output is still staged.
    fn is_retryable_failure(&self, contents: Contents) -> bool {
        let new_path = self.target.directory.with_path(self.staging_guard.files.staging.get_staged_output_path());
        contents != Contents::PreviousOutput && !self.is_in_place() && new_path.exists().unwrap_or(false)
    }

    /// Writes `_SUCCESS` and finalizes the staged files. This can be slow, so an interrupt does not wait for it.
    fn finalize_files(&self) -> io::Result<()> {
        let (file_system, new_path) =
            (&self.target.directory.file_system, self.staging_guard.files.staging.get_staged_output_path());
        let manifest = std::mem::take(&mut *lock(&self.manifest));
        if !manifest.is_empty() {
            manifest.write(self.create_file(MANIFEST)?)?;
        }
        self.create_file(SUCCESS)?.close()?;
        for directory in manifest.directories().map(|path| new_path.join(path)).chain([new_path.clone()]) {
            file_system.complete_files(&directory, self.sync)?;
            if self.sync {
                file_system.sync_directory(&directory)?;
            }
        }
        Ok(())
    }

    fn publish(&self, contents: Contents) -> Result<()> {
        let (FsPath { file_system, path }, staging) = (&self.target.directory, &self.staging_guard.files.staging);
        if self.is_in_place() {
            return self.commit_in_place(staging);
        }
        let new_path = staging.get_staged_output_path();
        if contents == Contents::Missing {
            return Ok(file_system.rename(&new_path, path)?);
        }
        // The permissions are copied again, since the user may have changed them while the job ran.
        if contents == Contents::ResultFiles || file_system.copy_access(path, &new_path).is_err() {
            return self.restage_and_commit_in_place();
        }
        let rename_result =
            if contents == Contents::Empty { file_system.rename(&new_path, path) } else { staging.replace(path) };
        match rename_result {
            // Only an attempt detects a directory that cannot be renamed, such as one in an overlay file system's lower
            // layer.
            Err(error) if matches!(error.kind(), ErrorKind::CrossesDevices | ErrorKind::ResourceBusy) => {
                self.restage_and_commit_in_place()
            }
            result => Ok(result?),
        }
    }

    /// Commits in place an output that was staged as a sibling of its directory.
    fn restage_and_commit_in_place(&self) -> Result<()> {
        let directory = &self.target.directory;
        let in_place_directory = retry_if_not_found(|| StagingDirectory::acquire(directory, true))
            .map_err(|error| convert_lock_error(error, directory))?;
        let commit = || {
            // Another job may have committed to the directory before this one acquired the lock.
            self.target.inspect(&|_| None)?;
            in_place_directory.move_output_from(&self.staging_guard.files.staging, self.sync)?;
            self.commit_in_place(&in_place_directory)
        };
        let result = commit();
        in_place_directory.clean_up();
        result
    }

    fn commit_in_place(&self, staging: &StagingDirectory) -> Result<()> {
        match staging.commit_in_place(self.sync) {
            Err(cause) if staging.is_committed_in_place() => Err(cause.context(self.create_sync_failure())),
            result => result,
        }
    }
}

/// The context of an error that occurred after the output was published.
#[derive(Debug)]
struct SyncFailure {
    output: String,
}

impl fmt::Display for SyncFailure {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "output {} is complete, but may not be on disk", self.output)
    }
}

/// A private directory for the intermediate results of a chain. It is removed when it is dropped or the process is
/// interrupted. After a `kill -9`, the next one created in the same parent removes it.
pub(crate) struct TempDirectory {
    staging_guard: StagingGuard,
}

impl TempDirectory {
    pub(crate) fn create_in(parent: &FsPath) -> Result<Self> {
        let parent = parent.canonicalize()?;
        staging_directory::clean_up_stale_staging_directories_in(&parent);
        let acquire_staging_directory = || {
            let staging = retry_if_not_found(|| StagingDirectory::acquire(&parent, false))
                .map_err(|error| convert_lock_error(error, &parent))?;
            Ok(StagedFiles { staging, created_parents: Vec::new() })
        };
        Ok(Self {
            staging_guard: StagingGuard::create(acquire_staging_directory, &format!("cannot write in {parent}"))?,
        })
    }

    /// The directory's path from the root of its parent's file system.
    pub(crate) fn path(&self) -> PathBuf {
        self.staging_guard.files.staging.get_staged_output_path()
    }
}

/// Acquires a staging directory in `parent_directory`, and appends each ancestor that it creates to `created_parents`.
fn acquire_directory_with_parents(
    parent_directory: &FsPath,
    in_place: bool,
    created_parents: &mut Vec<FsPath>,
) -> Result<StagingDirectory> {
    let staging = retry_if_not_found(|| {
        let (mut directory, missing_path) = parent_directory.split_at_missing_component().map_err(io::Error::other)?;
        for name in missing_path {
            directory = directory.join(name);
            match directory.file_system.create_directory(&directory.path, Access::Default) {
                Err(error) if error.kind() == ErrorKind::AlreadyExists => {}
                result => result.map(|()| created_parents.push(directory.clone()))?,
            }
        }
        StagingDirectory::acquire(parent_directory, in_place)
    });
    staging.map_err(|error| convert_lock_error(error, parent_directory))
}

/// Retries `acquire` on `NotFound`: another job's cleanup can remove a newly created directory or lock file.
fn retry_if_not_found(mut acquire: impl FnMut() -> io::Result<StagingDirectory>) -> io::Result<StagingDirectory> {
    for _ in 1..MAX_ATTEMPT_COUNT {
        match acquire() {
            Err(error) if error.kind() == ErrorKind::NotFound => {}
            result => return result,
        }
    }
    acquire()
}

fn convert_lock_error(error: io::Error, directory: &FsPath) -> Error {
    match error.kind() {
        ErrorKind::AlreadyExists => anyhow!(
            "another job is writing there; wait for it, or name another directory \
             (a job that was killed on another machine leaves a {STAGING_PREFIX}*{LOCK_SUFFIX} file, which must be removed from that machine)"
        ),
        _ => Error::new(error).context(format!("cannot write in {directory}")),
    }
}

/// Removes `created_parents`, innermost first. One that now contains an output, of this job or another, is kept.
fn remove_empty_parents(created_parents: &[FsPath]) {
    let _ = created_parents.iter().rev().try_for_each(|parent| parent.file_system.remove_empty_directory(&parent.path));
}
