//! Files on Linux and macOS.

use std::{
    fs::{self, DirBuilder, File, Metadata, OpenOptions},
    io::{self, ErrorKind},
    os::{
        fd::{AsFd, IntoRawFd},
        unix::fs::{DirBuilderExt, FileTypeExt, MetadataExt, OpenOptionsExt},
    },
    path::{Path, PathBuf},
};

use rustix::{fs::Access, io::Errno};

/// Returns the device and inode numbers, which are equal for all links to a file.
pub(crate) fn get_device_and_inode(_path: &Path, metadata: &Metadata) -> Option<(u64, u64)> {
    extract_device_and_inode(metadata)
}

/// Like [`get_device_and_inode`], for an open file, which may have been unlinked.
pub(crate) fn get_open_device_and_inode(file: &File) -> io::Result<Option<(u64, u64)>> {
    Ok(extract_device_and_inode(&file.metadata()?))
}

pub(crate) fn duplicate_stdin() -> io::Result<File> {
    io::stdin().as_fd().try_clone_to_owned().map(File::from)
}

fn extract_device_and_inode(metadata: &Metadata) -> Option<(u64, u64)> {
    (metadata.ino() != 0).then(|| (metadata.dev(), metadata.ino()))
}

/// Returns the absolute path with symbolic links resolved. `path` must exist.
pub fn canonicalize(path: &Path) -> io::Result<PathBuf> {
    fs::canonicalize(path)
}

/// Whether the kernel generates the content on read, as in `/proc`, so that the reported length is unreliable.
pub(crate) fn is_virtual_file(path: &Path, metadata: &Metadata) -> bool {
    metadata.blocks() == 0 && rustix::fs::statvfs(path).is_ok_and(|file_system_stats| file_system_stats.f_blocks == 0)
}

pub(crate) fn is_owned_by_user(metadata: &Metadata) -> bool {
    metadata.uid() == rustix::process::geteuid().as_raw()
}

pub(crate) fn is_writable(path: &Path) -> bool {
    rustix::fs::access(path, Access::WRITE_OK).is_ok()
}

/// Whether the file is a FIFO or a character device such as a terminal, where a write overwrites no data.
pub fn is_stream(metadata: &Metadata) -> bool {
    metadata.file_type().is_fifo() || metadata.file_type().is_char_device()
}

pub(crate) fn get_link_count(metadata: &Metadata) -> u64 {
    metadata.nlink()
}

/// Returns the `ctime` (last content or status change) in seconds and nanoseconds. A copy cannot preserve it.
pub(crate) fn get_change_time(metadata: &Metadata) -> (i64, i64) {
    (metadata.ctime(), metadata.ctime_nsec())
}

/// Like `get_change_time`, for an open file and its `metadata`.
pub fn get_open_change_time(_file: &File, metadata: &Metadata) -> (i64, i64) {
    get_change_time(metadata)
}

/// Whether `error` means that the file system does not support the operation. The error code varies by file system.
pub(crate) fn is_unsupported(error: &io::Error) -> bool {
    /// Internal to the Linux kernel, but some file systems leak it to user space.
    const ENOTSUPP: i32 = 524;
    // `NOTSUP` and `OPNOTSUPP` are one code on Linux, and two on macOS.
    let codes = [Errno::NOTSUP, Errno::OPNOTSUPP, Errno::NOSYS, Errno::INVAL, Errno::NOTTY];
    Errno::from_io_error(error).is_some_and(|code| codes.contains(&code) || code.raw_os_error() == ENOTSUPP)
}

/// Whether a write failed because the read end of the pipe is closed.
pub fn is_closed_pipe(error: &io::Error) -> bool {
    error.kind() == ErrorKind::BrokenPipe
}

/// Whether a rename can replace `directory` without changing its owner.
pub(crate) fn is_replaceable(directory: &Path) -> bool {
    let Some(parent) = directory.parent() else { return false };
    let (Ok(metadata), Ok(parent_metadata)) = (fs::metadata(directory), fs::metadata(parent)) else { return false };
    let is_mount_point = metadata.dev() != parent_metadata.dev() || is_bind_mount(directory);
    !is_mount_point && is_owned_by_user(&metadata) && is_writable(directory) && is_writable(parent)
}

fn is_bind_mount(_directory: &Path) -> bool {
    cfg_select! {
        target_os = "linux" => {
            use rustix::fs::{AtFlags, CWD, StatxAttributes, StatxFlags, statx};
            let status = statx(CWD, _directory, AtFlags::empty(), StatxFlags::empty());
            status.is_ok_and(|status| status.stx_attributes.contains(StatxAttributes::MOUNT_ROOT))
        }
        _ => false,
    }
}

pub(crate) fn create_private_directory(path: &Path) -> io::Result<()> {
    DirBuilder::new().mode(0o700).create(path)
}

pub(crate) fn create_private_file(path: &Path) -> io::Result<File> {
    OpenOptions::new().write(true).create_new(true).mode(0o600).open(path)
}

/// Renames `from` to `to`, replacing `to` if it is an empty directory.
pub(crate) fn rename(from: &Path, to: &Path) -> io::Result<()> {
    fs::rename(from, to)
}

/// Swaps two directories atomically, or fails with `Unsupported`.
pub(crate) fn exchange(_first: &Path, _second: &Path) -> io::Result<()> {
    cfg_select! {
        any(target_os = "linux", target_os = "macos") => {
            use rustix::fs::{CWD, RenameFlags, renameat_with};
            match renameat_with(CWD, _first, CWD, _second, RenameFlags::EXCHANGE) {
                Err(error) if is_unsupported(&error.into()) => Err(ErrorKind::Unsupported.into()),
                result => Ok(result?),
            }
        }
        _ => Err(ErrorKind::Unsupported.into()),
    }
}

/// Asks the kernel to start writing the file from `offset` on. A later sync reports any failure.
pub(crate) fn start_write_back(_file: &File, _offset: u64) {
    #[cfg(target_os = "linux")]
    // SAFETY: the descriptor stays open while `_file` is borrowed, and the call touches no memory.
    unsafe {
        libc::sync_file_range(std::os::fd::AsRawFd::as_raw_fd(_file), _offset as _, 0, libc::SYNC_FILE_RANGE_WRITE);
    }
}

/// Sets the pipe's capacity to 1 MiB, to reduce context switches between its reader and writer.
pub fn grow_pipe_buffer(_pipe: &io::Stdin) {
    #[cfg(target_os = "linux")]
    let _ = rustix::pipe::fcntl_setpipe_size(_pipe, 1 << 20);
}

/// Closes `file` and, unlike `drop`, returns the error. NFS reports a full disk only on close.
pub fn close(file: File) -> io::Result<()> {
    // SAFETY: `into_raw_fd` transfers ownership of the descriptor, so it is closed exactly once.
    Ok(unsafe { rustix::io::try_close(file.into_raw_fd()) }?)
}

/// Syncs the data of `file` to disk, if the file system supports it.
pub(crate) fn sync_data(file: &File) -> io::Result<()> {
    fall_back_to_fsync(file, file.sync_data())
}

/// Calls `fsync` on a file. On macOS only [`sync_directory`] flushes the drive's cache, which is slow.
pub(crate) fn sync_file(path: &Path) -> io::Result<()> {
    fsync_if_supported(&File::open(path)?)
}

/// Syncs a directory's entries to disk, if the file system and the directory's permissions allow it.
pub(crate) fn sync_directory(path: &Path) -> io::Result<()> {
    match File::open(path).and_then(|directory| fall_back_to_fsync(&directory, directory.sync_all())) {
        Err(error) if error.kind() == ErrorKind::PermissionDenied => Ok(()),
        result => result,
    }
}

/// On macOS the standard library syncs with `F_FULLFSYNC`, which network file systems refuse.
fn fall_back_to_fsync(file: &File, sync_result: io::Result<()>) -> io::Result<()> {
    match sync_result {
        Err(error) if is_unsupported(&error) => fsync_if_supported(file),
        result => result,
    }
}

fn fsync_if_supported(file: &File) -> io::Result<()> {
    match rustix::fs::fsync(file) {
        Err(error) if is_unsupported(&error.into()) => Ok(()),
        result => Ok(result?),
    }
}
