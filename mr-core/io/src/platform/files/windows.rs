//! Files on Windows, where a new file inherits its directory's permissions and the journal makes directory entries
//! durable.

use std::{
    fs::{self, File, Metadata},
    io::{self, ErrorKind},
    os::windows::{fs::OpenOptionsExt, io::AsRawHandle},
    path::{self, Path, PathBuf},
    thread,
    time::{Duration, Instant},
};

use windows_sys::Win32::{
    Foundation::{ERROR_ACCESS_DENIED, ERROR_PIPE_NOT_CONNECTED, ERROR_SHARING_VIOLATION},
    Storage::FileSystem::{
        BY_HANDLE_FILE_INFORMATION, FILE_BASIC_INFO, FILE_FLAG_BACKUP_SEMANTICS, FileBasicInfo,
        GetFileInformationByHandle, GetFileInformationByHandleEx,
    },
};

/// Timeout for retrying a rename while another process has the file open. Virus scanners and the search indexer briefly
/// open every new file.
const RENAME_TIMEOUT: Duration = Duration::from_secs(2);

/// Returns the volume serial number and the file index, which require an open handle.
pub(crate) fn get_device_and_inode(path: &Path, _: &Metadata) -> Option<(u64, u64)> {
    // Access mode 0 needs no permission and causes no sharing violation. The flag allows opening a directory.
    let file = File::options().access_mode(0).custom_flags(FILE_FLAG_BACKUP_SEMANTICS).open(path).ok()?;
    get_open_device_and_inode(&file).ok()?
}

pub(crate) fn duplicate_stdin() -> io::Result<File> {
    std::os::windows::io::AsHandle::as_handle(&io::stdin()).try_clone_to_owned().map(File::from)
}

pub(crate) fn get_open_device_and_inode(file: &File) -> io::Result<Option<(u64, u64)>> {
    let mut info = BY_HANDLE_FILE_INFORMATION::default();
    // SAFETY: the handle stays open while `file` is borrowed, and `info` is valid for writes.
    if unsafe { GetFileInformationByHandle(file.as_raw_handle(), &mut info) } == 0 {
        return Err(io::Error::last_os_error());
    }
    let index = u64::from(info.nFileIndexHigh) << 32 | u64::from(info.nFileIndexLow);
    // File systems without file indexes return 0 or `u64::MAX`.
    Ok((index != 0 && index != u64::MAX).then_some((info.dwVolumeSerialNumber.into(), index)))
}

/// Returns `C:\a` where the standard library returns `\\?\C:\a`, which is unfamiliar to users and which `cmd.exe`
/// rejects.
pub fn canonicalize(path: &Path) -> io::Result<PathBuf> {
    let verbatim_path = match fs::canonicalize(path) {
        // Some RAM disk and shared directory drivers cannot resolve a final path, and Wine cannot resolve a long one.
        Err(_) if path.exists() => return path::absolute(path),
        result => result?,
    };
    let unprefixed_path = match verbatim_path.to_str().and_then(|text| text.strip_prefix(r"\\?\")) {
        Some(rest) => {
            PathBuf::from(rest.strip_prefix(r"UNC\").map_or(rest.into(), |unc_path| format!(r"\\{unc_path}")))
        }
        None => return Ok(verbatim_path),
    };
    // Some names, such as one that ends in a dot, mean another file without the prefix.
    let is_equivalent = path::absolute(&unprefixed_path)
        .is_ok_and(|absolute_path| absolute_path.as_os_str() == unprefixed_path.as_os_str());
    Ok(if is_equivalent { unprefixed_path } else { verbatim_path })
}

pub(crate) fn is_virtual_file(_: &Path, _: &Metadata) -> bool {
    false
}

pub(crate) fn is_owned_by_user(_: &Metadata) -> bool {
    true
}

pub(crate) fn is_writable(_: &Path) -> bool {
    true
}

pub fn is_stream(metadata: &Metadata) -> bool {
    !metadata.is_file() && !metadata.is_dir()
}

pub(crate) fn get_link_count(_: &Metadata) -> u64 {
    1
}

pub(crate) fn get_change_time(_: &Metadata) -> (i64, i64) {
    (0, 0)
}

/// FAT and some network drives store no change time; the result is then constant.
pub fn get_open_change_time(file: &File, _: &Metadata) -> (i64, i64) {
    const TICKS_PER_SECOND: i64 = 10_000_000;
    let mut info = FILE_BASIC_INFO::default();
    let len = size_of_val(&info) as u32;
    // SAFETY: the handle stays open while `file` is borrowed, and `info` has the type that `FileBasicInfo` requires.
    unsafe { GetFileInformationByHandleEx(file.as_raw_handle(), FileBasicInfo, (&raw mut info).cast(), len) };
    (info.ChangeTime / TICKS_PER_SECOND, info.ChangeTime % TICKS_PER_SECOND * 100)
}

pub fn is_closed_pipe(error: &io::Error) -> bool {
    error.kind() == ErrorKind::BrokenPipe || error.raw_os_error() == Some(ERROR_PIPE_NOT_CONNECTED.cast_signed())
}

/// A replacement would lack this directory's ACL, and a directory that is open in Explorer or a console cannot be
/// renamed.
pub(crate) fn is_replaceable(_: &Path) -> bool {
    false
}

pub(crate) fn create_private_directory(path: &Path) -> io::Result<()> {
    fs::create_dir(path)
}

pub(crate) fn create_private_file(path: &Path) -> io::Result<File> {
    File::create_new(path)
}

pub(crate) fn rename(from: &Path, to: &Path) -> io::Result<()> {
    let is_directory = from.is_dir();
    let start = Instant::now();
    loop {
        // Windows lets a directory replace a file but not an empty directory, the reverse of the contract.
        if is_directory && to.exists() {
            fs::remove_dir(to)?;
        }
        match fs::rename(from, to) {
            Err(error) if !may_be_in_use(&error) => return Err(error),
            Err(_) if start.elapsed() < RENAME_TIMEOUT => thread::sleep(Duration::from_millis(20)),
            Err(error) => {
                let message =
                    format!("cannot move {}: {error}; close it if another program has it open", from.display());
                return Err(io::Error::new(error.kind(), message));
            }
            Ok(()) => return Ok(()),
        }
    }
}

/// Renaming a directory that contains an open file fails with `ERROR_ACCESS_DENIED`.
fn may_be_in_use(error: &io::Error) -> bool {
    matches!(error.raw_os_error().map(i32::cast_unsigned), Some(ERROR_ACCESS_DENIED | ERROR_SHARING_VIOLATION))
}

pub(crate) fn exchange(_: &Path, _: &Path) -> io::Result<()> {
    Err(ErrorKind::Unsupported.into())
}

pub(crate) fn start_write_back(_: &File, _: u64) {}

pub fn grow_pipe_buffer(_: &io::Stdin) {}

pub fn close(_: File) -> io::Result<()> {
    Ok(())
}

pub(crate) fn sync_data(file: &File) -> io::Result<()> {
    file.sync_data()
}

pub(crate) fn sync_file(path: &Path) -> io::Result<()> {
    File::options().write(true).open(path)?.sync_all()
}

pub(crate) fn sync_directory(_: &Path) -> io::Result<()> {
    Ok(())
}
