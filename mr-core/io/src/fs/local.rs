//! The local file system.

use std::{
    fs::{self, File},
    io,
    path::{Path, PathBuf},
    thread,
};

use itertools::Itertools;

use super::{
    Access, DirEntries, DirEntry, FileAttributes, FileId, FileKind, FileStatus, FileSystem, FileWriter, Lock,
    OpenedFile, local_file::LocalFile, local_lock,
};
use crate::platform::{access, accounts, files};

/// Concurrent syncs share one flush of the drive's cache.
const SYNC_THREAD_COUNT: usize = 8;

pub(super) struct LocalFileSystem;

impl FileSystem for LocalFileSystem {
    fn prefix(&self) -> &str {
        ""
    }

    fn to_absolute(&self, path: &Path) -> io::Result<PathBuf> {
        std::path::absolute(path)
    }

    fn canonicalize(&self, path: &Path) -> io::Result<PathBuf> {
        files::canonicalize(path)
    }

    fn get_status(&self, path: &Path) -> io::Result<FileStatus> {
        let mut metadata = fs::symlink_metadata(path)?;
        let is_link = metadata.is_symlink();
        if is_link {
            metadata = fs::metadata(path).map_err(|cause| to_link_error(path, cause))?;
        }
        let kind = match metadata.file_type() {
            kind if kind.is_dir() => FileKind::Directory,
            kind if !kind.is_file() => FileKind::Special,
            _ if files::is_virtual_file(path, &metadata) => FileKind::Generated,
            _ => FileKind::File,
        };
        Ok(FileStatus {
            id: FileId::from_local_file(path, &metadata),
            len: metadata.len(),
            kind,
            is_link,
            block_size: None,
        })
    }

    fn list(&self, directory: &Path) -> io::Result<DirEntries> {
        Ok(Box::new(fs::read_dir(directory)?.map_ok(|entry| DirEntry { name: entry.file_name(), status: None })))
    }

    fn open(&self, path: &Path) -> io::Result<OpenedFile> {
        File::open(path).map(OpenedFile::Local)
    }

    fn get_attributes(&self, path: &Path) -> io::Result<FileAttributes> {
        let (status, metadata) = (self.get_status(path)?, fs::metadata(path)?);
        let (owner, group) = accounts::get_owner_and_group(&metadata);
        let (permission, modification_time) = (accounts::get_permission(&metadata), metadata.modified()?);
        Ok(FileAttributes { status, permission, owner, group, replication: 1, modification_time })
    }

    fn set_permission(&self, path: &Path, permission: u16) -> io::Result<()> {
        accounts::set_permission(path, permission)
    }

    fn create(&self, path: &Path, sync: bool) -> io::Result<Box<dyn FileWriter>> {
        Ok(Box::new(LocalFile::new(File::create_new(path)?, sync)))
    }

    fn create_directory(&self, path: &Path, access: Access) -> io::Result<()> {
        match access {
            Access::Owner => files::create_private_directory(path),
            Access::Default => fs::create_dir(path),
        }
    }

    fn copy_access(&self, source: &Path, path: &Path) -> io::Result<()> {
        access::copy_access(source, path)
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        files::rename(from, to)
    }

    fn exchange(&self, first: &Path, second: &Path) -> io::Result<()> {
        files::exchange(first, second)
    }

    fn is_replaceable(&self, directory: &Path) -> bool {
        // Replacing the working directory would leave the user's shell in an unlinked directory.
        let is_working_directory =
            files::canonicalize(".".as_ref()).is_ok_and(|working_directory| working_directory == directory);
        !is_working_directory && files::is_replaceable(directory)
    }

    fn remove_file(&self, path: &Path) -> io::Result<()> {
        fs::remove_file(path)
    }

    fn remove_empty_directory(&self, path: &Path) -> io::Result<()> {
        fs::remove_dir(path)
    }

    fn remove_tree(&self, path: &Path) -> io::Result<()> {
        fs::remove_dir_all(path)
    }

    fn complete_files(&self, directory: &Path, sync: bool) -> io::Result<()> {
        if !sync {
            return Ok(());
        }
        let files = fs::read_dir(directory)?.filter_ok(|entry| !entry.file_type().is_ok_and(|kind| kind.is_dir()));
        let paths: Vec<PathBuf> = files.map_ok(|entry| entry.path()).try_collect()?;
        let sync_files = |paths: &[PathBuf]| paths.iter().try_for_each(|path| files::sync_file(path));
        if paths.len() <= SYNC_THREAD_COUNT {
            return sync_files(&paths);
        }
        thread::scope(|scope| {
            let batches = paths.chunks(paths.len().div_ceil(SYNC_THREAD_COUNT));
            let spawn = |batch| thread::Builder::new().spawn_scoped(scope, move || sync_files(batch));
            let threads: Vec<_> = batches.map(spawn).try_collect()?;
            threads.into_iter().try_for_each(|thread| thread.join().expect("syncing does not panic"))
        })
    }

    fn sync_directory(&self, directory: &Path) -> io::Result<()> {
        files::sync_directory(directory)
    }

    fn create_lock(&self, path: &Path) -> io::Result<Lock> {
        local_lock::create(path)
    }

    fn take_stale_lock(&self, path: &Path) -> Option<Lock> {
        local_lock::acquire_stale_lock(path)
    }
}

/// The payload of the `io::Error` for a symbolic link whose target does not exist, or is the link itself.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct DanglingLink(String);

fn to_link_error(link: &Path, cause: io::Error) -> io::Error {
    let Ok(target) = fs::read_link(link) else { return cause };
    let message = format!("cannot resolve symbolic link to {}: {cause}; fix or remove the link", target.display());
    let is_cycle = cfg_select! {
        unix => cause.raw_os_error() == Some(libc::ELOOP),
        _ => false,
    };
    if is_cycle || matches!(cause.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory) {
        io::Error::other(DanglingLink(message))
    } else {
        io::Error::other(message)
    }
}
