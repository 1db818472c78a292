//! The hidden directory in which output is written, the renames that publish it, and their rollback.
//!
//! ```text
//! .mr-staging-ID.lock    created first and removed last; locked while the job runs
//! .mr-staging-ID/        accessible only to the owner
//!     new/               the part files and _SUCCESS
//!     old/NAME/          the previous output, on a file system that cannot swap two directories
//! ```
//!
//! The staging directory is a sibling of the output, and `new` replaces the output in one rename. Some directories
//! cannot be replaced, such as a mount point, the current directory, or one whose permissions cannot be copied. The
//! commit is then in place: the staging directory is inside the output, with the ID `in-place`, and the files are moved
//! individually, the old `_SUCCESS` first and the new one last.
//!
//! After a crash at any point, [`StagingDirectory::clean_up`] can restore the previous output from the remaining files.

use std::{
    ffi::OsString,
    hash::{BuildHasher, BuildHasherDefault, DefaultHasher, RandomState},
    io::{self, ErrorKind},
    path::{Path, PathBuf},
    sync::Mutex,
};

use anyhow::Result;
use itertools::Itertools;
use mr_io::fs::{Access, FileKind, FileSystem, FsPath, Lock};

use super::manifest::Manifest;
use crate::paths::{
    job_file_names,
    job_file_names::{IN_PLACE_STAGING, LOCK_SUFFIX, PREVIOUS_OUTPUT, STAGING_PREFIX, SUCCESS},
};

/// One ID for all jobs, so that only one of them can be moving files into a directory.
const IN_PLACE_ID: &str = IN_PLACE_STAGING.split_at(STAGING_PREFIX.len()).1;

const NEW_OUTPUT: &str = "new";
/// An in-place commit renames `new` to this once all the previous files are in `old`.
const COMMITTING_OUTPUT: &str = "arriving";

pub(super) struct StagingDirectory {
    /// The directory that holds the staging directory and its lock.
    parent_directory: FsPath,
    directory: FsPath,
    lock_path: PathBuf,
    pub in_place: bool,
    /// `None` once the directory has been cleaned up.
    lock: Mutex<Option<Lock>>,
}

/// Cleans up the staging directories of killed jobs in `output` and in its parent. Failures are not fatal.
pub(super) fn clean_up_stale_staging_directories(output: &FsPath) {
    for parent_directory in output.path.ancestors().take(2) {
        clean_up_stale_staging_directories_in(&output.with_path(parent_directory));
    }
}

pub(super) fn clean_up_stale_staging_directories_in(parent_directory: &FsPath) {
    let Ok(entries) = parent_directory.list() else { return };
    let names = entries.map_while(Result::ok).filter_map(|entry| entry.name.into_string().ok());
    let parse_id = |name: String| Some(name.strip_prefix(STAGING_PREFIX)?.strip_suffix(LOCK_SUFFIX)?.to_owned());
    for id in names.filter_map(parse_id).collect_vec() {
        let take_stale_lock =
            |path: &Path| parent_directory.file_system.take_stale_lock(path).ok_or(ErrorKind::WouldBlock.into());
        if let Ok(stale_directory) = StagingDirectory::with_lock(parent_directory, &id, take_stale_lock) {
            log::info!("removing {}, left by a job that was killed", stale_directory.directory);
            stale_directory.clean_up();
        }
    }
}

impl StagingDirectory {
    /// Locks a staging directory name in `parent_directory`. If `in_place`, `AlreadyExists` means that another job
    /// holds it.
    pub(super) fn acquire(parent_directory: &FsPath, in_place: bool) -> io::Result<Self> {
        let id = if in_place { IN_PLACE_ID.into() } else { format!("{:016x}", RandomState::new().hash_one(0)) };
        Self::with_lock(parent_directory, &id, |path| parent_directory.file_system.create_lock(path))
    }

    /// Acquires the exclusive lock for replacing `output`, until [`Self::clean_up`]. `AlreadyExists` means that another
    /// job holds it.
    pub(super) fn lock_replacement(&self, output: &Path) -> io::Result<Self> {
        let id = format!("turn-{:016x}", BuildHasherDefault::<DefaultHasher>::new().hash_one(output.file_name()));
        Self::with_lock(&self.parent_directory, &id, |path| self.parent_directory.file_system.create_lock(path))
    }

    fn with_lock(
        parent_directory: &FsPath,
        id: &str,
        lock: impl FnOnce(&Path) -> io::Result<Lock>,
    ) -> io::Result<Self> {
        let lock_path = parent_directory.path.join(format!("{STAGING_PREFIX}{id}{LOCK_SUFFIX}"));
        let directory = parent_directory.join(format!("{STAGING_PREFIX}{id}"));
        let lock = Mutex::new(Some(lock(&lock_path)?));
        Ok(Self { lock, parent_directory: parent_directory.clone(), directory, lock_path, in_place: id == IN_PLACE_ID })
    }

    pub(super) fn create_directories(&self) -> io::Result<()> {
        self.parent_directory.file_system.create_directory(&self.directory.path, Access::Owner)?;
        self.parent_directory.file_system.create_directory(&self.get_staged_output_path(), Access::Default)
    }

    /// Moves the finished output of `other` into this directory. Call it instead of [`Self::create_directories`].
    pub(super) fn move_output_from(&self, other: &Self, sync: bool) -> io::Result<()> {
        let (file_system, from, to) =
            (&self.parent_directory.file_system, other.get_staged_output_path(), self.get_staged_output_path());
        file_system.create_directory(&self.directory.path, Access::Owner)?;
        match file_system.rename(&from, &to) {
            Err(error) if error.kind() == ErrorKind::CrossesDevices => {}
            result => return result,
        }
        // The output is a mount point that a FUSE or network file system did not report, so the files are copied.
        copy_tree(&**file_system, &from, &to, sync)
    }

    /// The directory in which the part files are written.
    pub(super) fn get_staged_output_path(&self) -> PathBuf {
        self.directory.path.join(NEW_OUTPUT)
    }

    /// Replaces the previous output at `output`, a sibling of this directory, with the new one.
    pub(super) fn replace(&self, output: &Path) -> io::Result<()> {
        match self.parent_directory.file_system.exchange(&self.get_staged_output_path(), output) {
            Err(error) if error.kind() == ErrorKind::Unsupported => {}
            result => return result,
        }
        self.back_up_output(output)?;
        self.parent_directory.file_system.rename(&self.get_staged_output_path(), output)
    }

    fn back_up_output(&self, output: &Path) -> io::Result<()> {
        let old_directory = self.directory.path.join(PREVIOUS_OUTPUT);
        self.parent_directory.file_system.create_directory(&old_directory, Access::Owner)?;
        self.parent_directory.file_system.rename(output, &old_directory.join(output.file_name().unwrap_or_default()))
    }

    /// Moves the previous files out of the parent directory, and the new files into it.
    pub(super) fn commit_in_place(&self, sync: bool) -> Result<()> {
        let (old_directory, committing_directory) =
            (self.directory.join(PREVIOUS_OUTPUT), self.directory.join(COMMITTING_OUTPUT));
        self.parent_directory.file_system.create_directory(&old_directory.path, Access::Owner)?;
        move_output(&self.parent_directory, &old_directory, MarkerOrder::First, sync)?;
        self.parent_directory.file_system.rename(&self.get_staged_output_path(), &committing_directory.path)?;
        move_output(&committing_directory, &self.parent_directory, MarkerOrder::Last, sync)
    }

    /// Whether [`Self::commit_in_place`] has moved its last file, so that there is nothing to roll back.
    pub(super) fn is_committed_in_place(&self) -> bool {
        self.directory.join(COMMITTING_OUTPUT).list().is_ok_and(|mut entries| entries.next().is_none())
    }

    /// Rolls back an incomplete commit, and removes the staging directory.
    pub(super) fn clean_up(&self) {
        let remove_staging_directory = || -> Result<()> {
            if self.directory.exists()? {
                if self.in_place {
                    self.restore_files()?
                } else {
                    self.restore_directory()?
                }
                // Removed first, so that a crash during the remaining removal is not mistaken for an incomplete commit.
                if self.directory.join(PREVIOUS_OUTPUT).exists()? {
                    self.parent_directory.file_system.remove_tree(&self.directory.path.join(PREVIOUS_OUTPUT))?;
                }
                self.parent_directory.file_system.remove_tree(&self.directory.path)?;
            }
            self.parent_directory.file_system.remove_file(&self.lock_path)?;
            // On some of Windows' file systems a removed file stays in its directory until it is closed.
            drop(mr_io::sync::lock(&self.lock).take());
            Ok(())
        };
        if let Err(cause) = remove_staging_directory() {
            log::warn!("cannot remove {}: {cause:#}; the next job that writes there will try again", self.directory);
        }
    }

    fn restore_directory(&self) -> Result<()> {
        let old_directory = self.directory.join(PREVIOUS_OUTPUT);
        if !old_directory.exists()? || !self.directory.join(NEW_OUTPUT).exists()? {
            return Ok(());
        }
        for entry in old_directory.list()? {
            let name = entry?.name;
            let output = self.parent_directory.join(&name);
            match self.parent_directory.file_system.rename(&old_directory.path.join(&name), &output.path) {
                Ok(()) => log::warn!("restored the previous {output}, which a job had begun to replace"),
                // Another job has succeeded since.
                Err(_) if output.join(SUCCESS).exists()? => {}
                Err(cause) => return Err(cause.into()),
            }
        }
        Ok(())
    }

    fn restore_files(&self) -> Result<()> {
        let [new_directory, old_directory, committing_directory] =
            [NEW_OUTPUT, PREVIOUS_OUTPUT, COMMITTING_OUTPUT].map(|name| self.directory.join(name));
        if committing_directory.join(SUCCESS).exists()? {
            move_output(&self.parent_directory, &committing_directory, MarkerOrder::First, true)?;
            self.parent_directory.file_system.rename(&committing_directory.path, &new_directory.path)?;
        }
        if new_directory.exists()? && old_directory.exists()? {
            move_output(&old_directory, &self.parent_directory, MarkerOrder::Last, true)?;
        }
        Ok(())
    }
}

fn copy_tree(file_system: &dyn FileSystem, from: &Path, to: &Path, sync: bool) -> io::Result<()> {
    file_system.create_directory(to, Access::Default)?;
    for entry in file_system.list(from)? {
        let name = entry?.name;
        let (source, target) = (from.join(&name), to.join(&name));
        if file_system.get_status(&source)?.kind == FileKind::Directory {
            copy_tree(file_system, &source, &target, sync)?;
            continue;
        }
        let mut copy = file_system.create(&target, sync)?;
        io::copy(&mut file_system.open(&source)?.into_reader(), &mut copy)?;
        copy.close()?;
    }
    file_system.complete_files(to, sync)?;
    if sync { file_system.sync_directory(to) } else { Ok(()) }
}

/// When `_SUCCESS` is moved relative to the parts. It must never be in a directory with only some of them.
#[derive(Clone, Copy)]
enum MarkerOrder {
    First,
    Last,
}

/// Moves a job's files, and no others, from one directory to another.
fn move_output(from: &FsPath, to: &FsPath, order: MarkerOrder, sync: bool) -> Result<()> {
    // After an interrupted move, the manifest may be in either directory.
    let manifest = Manifest::read(&[from, to])?;
    let is_output = |name: &OsString| job_file_names::is_job_output(name) || manifest.contains_entry(name);
    let names: Vec<_> = from.list()?.map_ok(|entry| entry.name).filter_ok(is_output).try_collect()?;
    let (success_markers, parts): (Vec<_>, Vec<_>) = names.into_iter().partition(|name| name == SUCCESS);
    let groups = match order {
        MarkerOrder::First => [success_markers, parts],
        MarkerOrder::Last => [parts, success_markers],
    };
    for group in groups {
        for name in &group {
            from.file_system.rename(&from.path.join(name), &to.path.join(name))?;
        }
        if sync && !group.is_empty() {
            to.file_system.sync_directory(&to.path)?;
        }
    }
    Ok(())
}
