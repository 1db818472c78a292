//! File metadata that the file system shell displays and that jobs do not need.

use std::time::SystemTime;

use super::FileStatus;

#[derive(Clone, Debug)]
pub struct FileAttributes {
    pub status: FileStatus,
    /// The nine permission bits and the sticky bit.
    pub permission: u16,
    pub owner: String,
    pub group: String,
    pub replication: u32,
    pub modification_time: SystemTime,
}

/// The total size of the files in a directory tree.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ContentSummary {
    pub len: u64,
    /// The size of all replicas.
    pub space_consumed: u64,
}
