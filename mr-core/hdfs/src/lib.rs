//! The HDFS file system, implemented with a native client that needs no JVM.

mod connect;
mod connection;
mod errors;
mod excluded_nodes;
mod listing;
mod messages;
mod name_node;
mod reader;
mod retry_policy;
mod runtime;
pub mod site;
mod write;

use std::{
    ffi::OsString,
    io::{self, ErrorKind},
    path::{Component, Path, PathBuf},
    sync::{Arc, Once},
    time::{Duration, UNIX_EPOCH},
};

use hdfs_native::{
    HdfsError, WriteOptions,
    acl::{AclEntry, FsAction},
    client::FileStatus as HdfsFileStatus,
};
use itertools::Itertools;
use mr_io::fs::{
    Access, ContentSummary, DirEntries, DirEntry, FileAttributes, FileId, FileKind, FileStatus, FileSystem, FileWriter,
    Lock, OpenedFile, RemoteFile, path_text::normalize_path,
};

pub use self::connect::connect;
use self::{
    connection::Connection,
    errors::to_io_error,
    listing::Listing,
    messages::FileInfo,
    reader::Reader,
    write::{BackgroundCloser, Writer},
};

pub struct HdfsFileSystem {
    hdfs: Arc<Connection>,
    closer: Arc<BackgroundCloser>,
    /// The directory for each writer's local copy of its current block.
    temp_dir: PathBuf,
    prefix: String,
    /// Identifies the cluster in file ids. It is equal for `localhost` and `127.0.0.1`.
    identity: Arc<str>,
    user: String,
    home_directory: PathBuf,
    /// Whether the client's own `fs.trash.interval` enables the trash.
    is_trash_configured: bool,
}

impl HdfsFileSystem {
    /// Resolves a relative `path` against the user's home directory, as Hadoop does.
    pub fn resolve(&self, path: impl AsRef<Path>) -> PathBuf {
        normalize_path(&self.home_directory.join(path))
    }

    /// Returns `path` in the name node's format: absolute, with `/` separators on every platform.
    fn to_hdfs_path(&self, path: &Path) -> String {
        let path = self.resolve(path);
        let names = path.components().filter(|component| matches!(component, Component::Normal(_)));
        format!("/{}", names.map(|name| name.as_os_str().display()).join("/"))
    }

    fn get_file_status(&self, path: &Path) -> io::Result<HdfsFileStatus> {
        self.hdfs.get_status(&self.to_hdfs_path(path))
    }

    fn get_file_info(&self, path: &Path) -> io::Result<FileInfo> {
        self.hdfs.call_io(async || self.hdfs.name_node.get_file_info(&self.to_hdfs_path(path)).await)
    }

    /// Sets the replication policy on `directory` if the client cannot write its erasure codec.
    fn replicate_if_codec_unsupported(&self, directory: &Path) -> io::Result<()> {
        if self.get_file_info(directory)?.erasure_coding_policy.is_none_or(|policy| policy.is_writable()) {
            return Ok(());
        }
        static WARNING: Once = Once::new();
        WARNING
            .call_once(|| log::warn!("the output is replicated: only Reed-Solomon (RS) erasure codes can be written"));
        self.hdfs.call_io(async || self.hdfs.name_node.set_replication_policy(&self.to_hdfs_path(directory)).await)
    }

    fn is_owned_by_user(&self, path: &Path) -> bool {
        self.get_file_status(path).is_ok_and(|status| status.owner == self.user)
    }

    /// Whether the files in `directory` would be stored differently if they were in its parent.
    fn has_distinct_encoding(&self, directory: &Path, parent: &Path) -> io::Result<bool> {
        let (directory_info, parent_info) = (self.get_file_info(directory)?, self.get_file_info(parent)?);
        Ok(directory_info.is_encrypted() || directory_info.erasure_coding_policy != parent_info.erasure_coding_policy)
    }

    /// Returns the extended ACL entries of `path`: those not represented by the permission bits.
    fn get_acl(&self, path: &Path) -> io::Result<Vec<AclEntry>> {
        match self.hdfs.call_with_retry(async || self.hdfs.client.get_acl_status(&self.to_hdfs_path(path)).await) {
            // The cluster has ACLs turned off.
            Err(HdfsError::RPCError(class, _)) if class.ends_with(".AclException") => Ok(Vec::new()),
            status => Ok(status.map_err(to_io_error)?.entries),
        }
    }

    fn delete(&self, path: &Path, recursive: bool) -> io::Result<()> {
        self.hdfs.call_io(async || self.hdfs.client.delete(&self.to_hdfs_path(path), recursive).await).map(drop)
    }
}

fn to_file_status(identity: &str, status: &HdfsFileStatus) -> FileStatus {
    let kind = if status.isdir { FileKind::Directory } else { FileKind::File };
    // The modification time distinguishes a file from a replacement at the same path.
    let modification_time = (!status.isdir).then_some(status.modification_time);
    let id = FileId::from_name((identity, &status.path, modification_time));
    let block_size = status.blocksize.filter(|&size| size > 0);
    FileStatus { id, len: status.length as u64, kind, is_link: false, block_size }
}

fn to_attributes(identity: &str, status: HdfsFileStatus) -> FileAttributes {
    FileAttributes {
        status: to_file_status(identity, &status),
        permission: status.permission & 0o1777,
        owner: status.owner,
        group: status.group,
        replication: status.replication.unwrap_or_default(),
        modification_time: UNIX_EPOCH + Duration::from_millis(status.modification_time),
    }
}

fn get_file_name(status: &HdfsFileStatus) -> OsString {
    status.path.rsplit('/').next().unwrap_or_default().into()
}

impl FileSystem for HdfsFileSystem {
    fn prefix(&self) -> &str {
        &self.prefix
    }

    fn is_remote(&self) -> bool {
        true
    }

    fn to_absolute(&self, path: &Path) -> io::Result<PathBuf> {
        Ok(self.resolve(path))
    }

    fn canonicalize(&self, path: &Path) -> io::Result<PathBuf> {
        Ok(self.resolve(path))
    }

    fn get_status(&self, path: &Path) -> io::Result<FileStatus> {
        Ok(self.get_attributes(path)?.status)
    }

    fn list(&self, directory: &Path) -> io::Result<DirEntries> {
        let identity = self.identity.clone();
        let to_entry = move |status: HdfsFileStatus| DirEntry {
            name: get_file_name(&status),
            status: Some(to_file_status(&identity, &status)),
        };
        Ok(Box::new(Listing::new(&self.hdfs, self.to_hdfs_path(directory)).map(move |status| status.map(&to_entry))))
    }

    fn open(&self, path: &Path) -> io::Result<OpenedFile> {
        let file = Reader::open(&self.hdfs, &self.to_hdfs_path(path))?;
        if file.len() == 0 && file.is_under_construction()? {
            log::warn!("{}{} is open for writing, and has no complete block", self.prefix, self.to_hdfs_path(path));
        }
        Ok(OpenedFile::Remote(Box::new(file)))
    }

    fn get_attributes(&self, path: &Path) -> io::Result<FileAttributes> {
        // The name node rejects a colon only on creation, which for an output path is after the job has run.
        if self.to_hdfs_path(path).contains(':') {
            return Err(io::Error::new(ErrorKind::InvalidFilename, "an HDFS path cannot contain a colon"));
        }
        Ok(to_attributes(&self.identity, self.get_file_status(path)?))
    }

    fn list_attributes(&self, directory: &Path) -> io::Result<Vec<(OsString, io::Result<FileAttributes>)>> {
        let listing = Listing::new(&self.hdfs, self.to_hdfs_path(directory));
        listing.map_ok(|status| (get_file_name(&status), Ok(to_attributes(&self.identity, status)))).collect()
    }

    fn get_content_summary(&self, path: &Path) -> io::Result<ContentSummary> {
        let summary =
            self.hdfs.call_io(async || self.hdfs.client.get_content_summary(&self.to_hdfs_path(path)).await)?;
        Ok(ContentSummary { len: summary.length, space_consumed: summary.space_consumed })
    }

    fn set_permission(&self, path: &Path, permission: u16) -> io::Result<()> {
        self.hdfs.call_io(async || self.hdfs.client.set_permission(&self.to_hdfs_path(path), permission.into()).await)
    }

    /// hdfs-native uses the trash only if the name node's configuration enables it.
    fn move_to_trash(&self, path: &Path) -> io::Result<Option<PathBuf>> {
        match self.hdfs.call_with_retry(async || self.hdfs.client.trash(&self.to_hdfs_path(path)).await) {
            Err(HdfsError::TrashNotEnabled) if self.is_trash_configured => Err(io::Error::new(
                ErrorKind::Unsupported,
                "fs.trash.interval is set on the client but not on the name node, which is not supported",
            )),
            Err(HdfsError::TrashNotEnabled) => Ok(None),
            result => Ok(result.map_err(to_io_error)?.map(PathBuf::from)),
        }
    }

    fn create(&self, path: &Path, sync: bool) -> io::Result<Box<dyn FileWriter>> {
        Ok(Box::new(Writer::create(
            &self.hdfs,
            self.to_hdfs_path(path),
            sync,
            self.temp_dir.clone(),
            self.closer.clone(),
        )?))
    }

    fn create_directory(&self, path: &Path, access: Access) -> io::Result<()> {
        let permission = if access == Access::Owner { 0o700 } else { 0o777 };
        self.hdfs.call_io(async || self.hdfs.client.mkdirs(&self.to_hdfs_path(path), permission, false).await)?;
        // A job writes its files below a private staging directory, from which they inherit the policy.
        if access == Access::Owner { self.replicate_if_codec_unsupported(path) } else { Ok(()) }
    }

    fn copy_access(&self, source: &Path, path: &Path) -> io::Result<()> {
        let (source_status, source_acl, hdfs_path) =
            (self.get_file_status(source)?, self.get_acl(source)?, self.to_hdfs_path(path));
        if self.get_file_status(path)?.group != source_status.group {
            self.hdfs
                .call_io(async || self.hdfs.client.set_owner(&hdfs_path, None, Some(&source_status.group)).await)?;
        }
        if self.get_acl(path)? != source_acl {
            self.hdfs.call_io(async || self.hdfs.client.remove_acl(&hdfs_path).await)?;
            if !source_acl.is_empty() {
                self.hdfs
                    .call_io(async || self.hdfs.client.modify_acl_entries(&hdfs_path, source_acl.clone()).await)?;
            }
        }
        // Last, because with an ACL the group's bits set its mask.
        self.set_permission(path, source_status.permission)
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        self.hdfs.rename(&self.to_hdfs_path(from), &self.to_hdfs_path(to))
    }

    fn exchange(&self, _: &Path, _: &Path) -> io::Result<()> {
        Err(ErrorKind::Unsupported.into())
    }

    fn is_replaceable(&self, directory: &Path) -> bool {
        let is_writable = |path| {
            self.hdfs
                .call_io(async || self.hdfs.client.check_access(&self.to_hdfs_path(path), FsAction::Write).await)
                .is_ok()
        };
        let Some(parent) = directory.parent() else { return false };
        self.is_owned_by_user(directory)
            && is_writable(directory)
            && is_writable(parent)
            // A replacement directory would lose the erasure-coding policy or the encryption zone.
            && matches!(self.has_distinct_encoding(directory, parent), Ok(false))
    }

    fn remove_file(&self, path: &Path) -> io::Result<()> {
        self.delete(path, false)
    }

    fn remove_empty_directory(&self, path: &Path) -> io::Result<()> {
        self.delete(path, false)
    }

    fn remove_tree(&self, path: &Path) -> io::Result<()> {
        self.delete(path, true)
    }

    /// Each file was synced as it was written.
    fn complete_files(&self, directory: &Path, _: bool) -> io::Result<()> {
        self.closer.finish(&self.to_hdfs_path(directory))
    }

    /// The name node syncs its edit log before it responds.
    fn sync_directory(&self, _: &Path) -> io::Result<()> {
        Ok(())
    }

    /// The lock is the lease on a file that stays open for writing. The client renews it, so the lock owns both.
    fn create_lock(&self, path: &Path) -> io::Result<Lock> {
        let file = self.hdfs.create(&self.to_hdfs_path(path), WriteOptions::default().permission(0o600))?;
        Ok(Box::new((file, self.hdfs.clone())))
    }

    /// The name node admits a second writer once the lease has not been renewed for a minute.
    fn take_stale_lock(&self, path: &Path) -> Option<Lock> {
        let file = self
            .is_owned_by_user(path)
            .then(|| self.hdfs.call_once(self.hdfs.client.append(&self.to_hdfs_path(path))))?
            .ok()?;
        Some(Box::new((file, self.hdfs.clone())))
    }
}
