//! Detects the type of the file system that contains a path.

use std::{
    env,
    path::{Path, PathBuf},
};

use super::files;

/// The default directory for spills and intermediate results: `TMPDIR` if it is set, otherwise a disk-backed directory.
/// Files in a tmpfs `/tmp` would use memory outside the job's memory limit.
pub fn find_default_temp_dir() -> PathBuf {
    let system_directory = match env::var_os("TMPDIR") {
        _ if cfg!(windows) => return env::temp_dir(),
        Some(directory) if !directory.is_empty() => return directory.into(),
        Some(_) => PathBuf::from("/tmp"),
        None => env::temp_dir(),
    };
    let mut candidates = vec![system_directory.clone(), PathBuf::from("/var/tmp")];
    if let Some(home) = env::home_dir() {
        candidates.extend([home.join(".cache"), home]);
    }
    candidates.extend(env::current_dir());
    let is_usable =
        |directory: &PathBuf| directory.is_dir() && !is_in_memory(directory) && files::is_writable(directory);
    candidates.into_iter().find(is_usable).unwrap_or(system_directory)
}

/// Whether `path` is on a known local file system, as opposed to a network or FUSE mount.
pub(crate) fn is_local(_path: &Path) -> bool {
    cfg_select! {
        target_os = "linux" => linux::has_file_system_type(_path, &linux::DISK_TYPES) || is_in_memory(_path),
        target_os = "macos" => {
            rustix::fs::statfs(_path).is_ok_and(|volume| volume.f_flags & libc::MNT_LOCAL as u32 != 0)
        }
        _ => true,
    }
}

fn is_in_memory(_path: &Path) -> bool {
    cfg_select! {
        target_os = "linux" => linux::has_file_system_type(_path, &linux::MEMORY_TYPES),
        _ => false,
    }
}

/// Returns the ID of the mount that contains `path`, if the operating system reports it.
pub(crate) fn get_mount_id(_path: &Path) -> Option<u64> {
    cfg_select! {
        target_os = "linux" => {
            use rustix::fs::{AtFlags, CWD, StatxFlags, statx};
            let status = statx(CWD, _path, AtFlags::empty(), StatxFlags::MNT_ID).ok()?;
            (status.stx_mask & StatxFlags::MNT_ID.bits() != 0).then_some(status.stx_mnt_id)
        }
        _ => None,
    }
}

/// File system magic numbers, as returned by `statfs`.
#[cfg(target_os = "linux")]
mod linux {
    const TMPFS: u32 = 0x0102_1994;
    const RAMFS: u32 = 0x8584_58f6;
    pub(super) const MEMORY_TYPES: [u32; 2] = [TMPFS, RAMFS];

    const EXT: u32 = 0xef53;
    const XFS: u32 = 0x5846_5342;
    const BTRFS: u32 = 0x9123_683e;
    const F2FS: u32 = 0xf2f5_2010;
    const ZFS: u32 = 0x2fc1_2fc1;
    const OVERLAY: u32 = 0x794c_7630;
    pub(super) const DISK_TYPES: [u32; 6] = [EXT, XFS, BTRFS, F2FS, ZFS, OVERLAY];

    pub(super) fn has_file_system_type(path: &std::path::Path, magic_numbers: &[u32]) -> bool {
        rustix::fs::statfs(path).is_ok_and(|volume| magic_numbers.contains(&(volume.f_type as u32)))
    }
}
