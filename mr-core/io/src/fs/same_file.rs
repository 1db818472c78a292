//! Verifies that two local paths with equal device and inode numbers refer to the same file.
//!
//! They almost always do. But a FUSE or network mount that spans several file systems passes their inode numbers
//! through under one device number, so distinct files can collide.

use std::{
    fs::{self, Metadata},
    io,
    path::Path,
};

use crate::platform::{files, mounts};

pub(super) fn is_same_file(first: &Path, second: &Path) -> bool {
    // If `stat` fails, as for an anonymous pipe, the equal device and inode numbers decide.
    compare_files(first, second).unwrap_or(true)
}

fn compare_files(first: &Path, second: &Path) -> io::Result<bool> {
    let (first, second) = (fs::canonicalize(first)?, fs::canonicalize(second)?);
    if first == second {
        return Ok(true);
    }
    // The file may be appended to concurrently, so `first` is examined both before and after `second`.
    let (first_metadata, second_metadata, refreshed_metadata) =
        (fs::metadata(&first)?, fs::metadata(&second)?, fs::metadata(&first)?);
    let change_times = [&first_metadata, &second_metadata, &refreshed_metadata].map(files::get_change_time);
    Ok(change_times.is_sorted() && may_be_aliases(&first, &second, &first_metadata))
}

/// A file has two paths without symbolic links only through a hard link, a second mount or a change of letter case.
fn may_be_aliases(first: &Path, second: &Path, metadata: &Metadata) -> bool {
    let is_hard_linked = !metadata.is_dir() && files::get_link_count(metadata) > 1;
    let is_same_mount =
        mounts::get_mount_id(first).is_some_and(|mount_id| mounts::get_mount_id(second) == Some(mount_id));
    let to_lower_case = |path: &Path| path.to_string_lossy().to_lowercase();
    is_hard_linked || !is_same_mount || to_lower_case(first) == to_lower_case(second)
}
