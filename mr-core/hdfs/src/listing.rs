//! A directory listing that resumes after a name node failure.

use std::{io, sync::Arc};

use hdfs_native::{
    Result,
    client::{FileStatus, ListStatusIterator},
};

use super::connection::Connection;

pub(super) struct Listing {
    hdfs: Arc<Connection>,
    directory: String,
    /// `None` before the first request and after a failed one: the iterator of hdfs-native ends at its first error.
    statuses: Option<ListStatusIterator>,
    /// The path of the last entry that was returned. A restarted listing skips the entries up to it.
    last_path: String,
    /// Whether an error has been returned, which ends the listing.
    has_failed: bool,
}

impl Listing {
    pub(super) fn new(hdfs: &Arc<Connection>, directory: String) -> Self {
        Self { hdfs: hdfs.clone(), directory, statuses: None, last_path: String::new(), has_failed: false }
    }

    async fn fetch_next_status(&mut self) -> Result<Option<FileStatus>> {
        let mut is_skipping = self.statuses.is_none() && !self.last_path.is_empty();
        let statuses =
            self.statuses.take().unwrap_or_else(|| self.hdfs.client.list_status_iter(&self.directory, false));
        loop {
            let status = statuses.next().await.transpose()?;
            if let Some(status) = &status {
                is_skipping = is_skipping && !is_listed_after(&status.path, &self.last_path);
                if is_skipping {
                    continue;
                }
                self.last_path.clone_from(&status.path);
            }
            self.statuses = Some(statuses);
            return Ok(status);
        }
    }
}

/// The name node sorts a directory's entries by Java's signed bytes.
fn is_listed_after(path: &str, other_path: &str) -> bool {
    path.bytes().map(u8::cast_signed).gt(other_path.bytes().map(u8::cast_signed))
}

impl Iterator for Listing {
    type Item = io::Result<FileStatus>;

    fn next(&mut self) -> Option<Self::Item> {
        if self.has_failed {
            return None;
        }
        let result = self.hdfs.clone().call_io(async || self.fetch_next_status().await);
        self.has_failed = result.is_err();
        result.transpose()
    }
}
