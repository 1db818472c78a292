//! Local files, HDFS and an emulated HDFS behind one interface.

mod attributes;
pub mod dfs_mode;
mod emulated;
mod file_set;
pub mod glob;
mod local;
mod local_file;
mod local_lock;
pub mod path_text;
mod remote_file;
mod same_file;
pub mod uri;
pub mod wildcard;

use std::{
    ffi::OsString,
    fmt,
    fs::{self, File, Metadata},
    hash::{DefaultHasher, Hash, Hasher},
    io::{self, ErrorKind, Read, Write},
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::{Context, Result};
use itertools::Itertools;

use self::path_text::normalize_path;
pub use self::{
    attributes::{ContentSummary, FileAttributes},
    emulated::EmulatedFileSystem,
    file_set::FileSet,
    local::DanglingLink,
    remote_file::{RemoteFile, RemoteReader, make_open_for_writing_error},
};
use crate::platform::files;

/// The file system operations that are needed to list input, to commit output, and by the file system shell.
pub trait FileSystem: Send + Sync {
    /// The URI scheme and authority that precede a path. Empty for the local file system.
    fn prefix(&self) -> &str;
    /// Whether the files are accessed through a network client, so that they cannot be memory-mapped.
    fn is_remote(&self) -> bool {
        false
    }
    /// Returns the absolute path, without resolving symbolic links or `..`.
    fn to_absolute(&self, path: &Path) -> io::Result<PathBuf>;
    /// Returns the absolute path with symbolic links resolved. `path` must exist.
    fn canonicalize(&self, path: &Path) -> io::Result<PathBuf>;
    /// Returns the status of `path`, following symbolic links. A dangling link is an error other than `NotFound`.
    fn get_status(&self, path: &Path) -> io::Result<FileStatus>;
    /// A directory's entries, in any order.
    fn list(&self, directory: &Path) -> io::Result<DirEntries>;
    fn open(&self, path: &Path) -> io::Result<OpenedFile>;

    /// Like [`Self::get_status`], with the owner, the permission and the modification time.
    fn get_attributes(&self, path: &Path) -> io::Result<FileAttributes>;
    /// Returns the name and the attributes of each entry of `directory`, in any order.
    fn list_attributes(&self, directory: &Path) -> io::Result<Vec<(OsString, io::Result<FileAttributes>)>> {
        let add_attributes = |entry: DirEntry| {
            let attributes = self.get_attributes(&directory.join(&entry.name));
            (entry.name, attributes)
        };
        self.list(directory)?.map_ok(add_attributes).collect()
    }
    /// Returns the size of a file or a directory tree. Links to directories in the tree are not followed.
    fn get_content_summary(&self, path: &Path) -> io::Result<ContentSummary> {
        let mut len = 0;
        let mut pending_paths = vec![path.to_owned()];
        while let Some(next_path) = pending_paths.pop() {
            let status = self.get_status(&next_path)?;
            if status.kind != FileKind::Directory {
                len += status.len;
            } else if !status.is_link || next_path == path {
                for entry in self.list(&next_path)? {
                    pending_paths.push(next_path.join(entry?.name));
                }
            }
        }
        Ok(ContentSummary { len, space_consumed: len })
    }
    /// Sets the nine permission bits and the sticky bit.
    fn set_permission(&self, path: &Path, permission: u16) -> io::Result<()>;
    /// Moves `path` to the user's trash, and returns its new path. Returns `None` if the caller must delete it instead.
    fn move_to_trash(&self, _path: &Path) -> io::Result<Option<PathBuf>> {
        Ok(None)
    }

    /// Creates a file, which must not exist. If `sync` is set, write-back starts while the file is being written.
    fn create(&self, path: &Path, sync: bool) -> io::Result<Box<dyn FileWriter>>;
    fn create_directory(&self, path: &Path, access: Access) -> io::Result<()>;
    /// Copies the group, permissions and ACLs of `source` to the directory `path`, or fails.
    fn copy_access(&self, source: &Path, path: &Path) -> io::Result<()>;
    /// Renames atomically. A directory can replace only an empty directory.
    fn rename(&self, from: &Path, to: &Path) -> io::Result<()>;
    /// Swaps two directories atomically, or fails with `Unsupported`.
    fn exchange(&self, first: &Path, second: &Path) -> io::Result<()>;
    /// Whether a rename can replace `directory` without any user losing access to it.
    fn is_replaceable(&self, directory: &Path) -> bool;
    fn remove_file(&self, path: &Path) -> io::Result<()>;
    fn remove_empty_directory(&self, path: &Path) -> io::Result<()>;
    fn remove_tree(&self, path: &Path) -> io::Result<()>;
    /// Waits until the closed files in `directory` are complete and, with `sync`, on disk.
    fn complete_files(&self, directory: &Path, sync: bool) -> io::Result<()>;
    /// Syncs the entries of `directory` to disk.
    fn sync_directory(&self, directory: &Path) -> io::Result<()>;

    /// Creates and locks a file. `NotFound` means that the file or its directory was removed concurrently.
    fn create_lock(&self, path: &Path) -> io::Result<Lock>;
    /// Acquires a lock file that the current user owns, if its holder has provably terminated.
    fn take_stale_lock(&self, path: &Path) -> Option<Lock>;
}

/// Held until it is dropped or the process dies.
pub type Lock = Box<dyn Send + Sync>;

pub type DirEntries = Box<dyn Iterator<Item = io::Result<DirEntry>>>;

/// An entry of a directory listing.
pub struct DirEntry {
    pub name: OsString,
    /// `None` if the listing does not include the status.
    pub status: Option<FileStatus>,
}

#[derive(Clone, Copy, Debug)]
pub struct FileStatus {
    pub id: FileId,
    pub len: u64,
    pub kind: FileKind,
    /// Whether the path is a symbolic link. The other fields describe its target.
    pub is_link: bool,
    /// The HDFS block size. `None` for local files and for directories.
    pub block_size: Option<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FileKind {
    File,
    Directory,
    /// A file whose length is known only once it has been read, as in `/proc`.
    Generated,
    /// A pipe, a device or a socket.
    Special,
}

/// Equal for all paths to a file. Distinct files can collide: see [`FsPath::is_same_file`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct FileId(u64, u64);

impl FileId {
    fn from_local_file(path: &Path, metadata: &Metadata) -> Self {
        match files::get_device_and_inode(path, metadata) {
            Some((device, inode)) => Self(device, inode),
            None => Self::from_name(fs::canonicalize(path).as_deref().unwrap_or(path)),
        }
    }

    /// The id of the file or pipe that is open as standard input.
    pub fn from_stdin() -> Option<Self> {
        let (device, inode) = files::get_open_device_and_inode(&files::duplicate_stdin().ok()?).ok()??;
        Some(Self(device, inode))
    }

    /// Returns a 128-bit hash of the canonical `name`, for a file without an inode number.
    pub fn from_name(name: impl Hash) -> Self {
        let mut hasher = DefaultHasher::new();
        name.hash(&mut hasher);
        let first = hasher.finish();
        name.hash(&mut hasher);
        Self(first, hasher.finish())
    }
}

/// The permissions of a new directory.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Access {
    Owner,
    /// The permissions that the umask allows.
    Default,
}

/// An input, ready to be read.
pub enum OpenedFile {
    /// A regular file, which can be mapped.
    Local(File),
    /// A file on HDFS.
    Remote(Box<dyn RemoteFile>),
    /// Standard input, a pipe or a device.
    Stream(Box<dyn Read + Send>),
}

impl OpenedFile {
    /// Converts the file into an unbuffered sequential reader.
    pub fn into_reader(self) -> Box<dyn Read + Send> {
        match self {
            Self::Local(file) => Box::new(file),
            Self::Remote(file) => Box::new(RemoteReader::new(file)),
            Self::Stream(stream) => stream,
        }
    }
}

/// A file being written. It is complete only once `close` and then [`FileSystem::complete_files`] have succeeded.
pub trait FileWriter: Write + Send {
    fn close(self: Box<Self>) -> io::Result<()>;
}

impl FileWriter for io::Stdout {
    fn close(mut self: Box<Self>) -> io::Result<()> {
        self.flush()
    }
}

/// A path, and the file system that it is on.
#[derive(Clone)]
pub struct FsPath {
    pub file_system: Arc<dyn FileSystem>,
    pub path: PathBuf,
}

impl FsPath {
    pub fn local(path: impl Into<PathBuf>) -> Self {
        Self { file_system: Arc::new(local::LocalFileSystem), path: path.into() }
    }

    /// Whether this is an `hdfs://` path, on a real or an emulated HDFS.
    pub fn is_hdfs(&self) -> bool {
        !self.file_system.prefix().is_empty()
    }

    pub fn is_remote(&self) -> bool {
        self.file_system.is_remote()
    }

    /// Whether `self` and `other` refer to the same file or directory. Their [`FileId`]s must be equal.
    pub fn is_same_file(&self, other: &Self) -> bool {
        self.is_hdfs()
            || other.is_hdfs()
            || same_file::is_same_file(self.as_non_empty_path(), other.as_non_empty_path())
    }

    /// Another path on the same file system.
    pub fn with_path(&self, path: impl Into<PathBuf>) -> Self {
        Self { file_system: self.file_system.clone(), path: path.into() }
    }

    pub fn join(&self, relative_path: impl AsRef<Path>) -> Self {
        self.with_path(self.path.join(relative_path))
    }

    /// The path to pass to the file system. The empty path, which is the parent of a bare file name, becomes `.`.
    fn as_non_empty_path(&self) -> &Path {
        if self.path.as_os_str().is_empty() { Path::new(".") } else { &self.path }
    }

    pub fn to_absolute(&self) -> Result<PathBuf> {
        self.file_system.to_absolute(self.as_non_empty_path()).with_context(|| self.format_read_error())
    }

    /// Returns the status, or `None` if the path does not exist or is invalid.
    pub fn get_status(&self) -> Result<Option<FileStatus>> {
        use ErrorKind::{InvalidFilename, NotADirectory, NotFound};
        match self.file_system.get_status(self.as_non_empty_path()) {
            Err(error) if matches!(error.kind(), NotFound | NotADirectory | InvalidFilename) => Ok(None),
            status => status.map(Some).with_context(|| self.format_read_error()),
        }
    }

    pub fn exists(&self) -> Result<bool> {
        Ok(self.get_status()?.is_some())
    }

    /// This directory's entries, in any order.
    pub fn list(&self) -> Result<impl Iterator<Item = Result<DirEntry>>> {
        let entries = self.file_system.list(self.as_non_empty_path()).with_context(|| self.format_read_error())?;
        Ok(entries.map(|entry| entry.with_context(|| self.format_read_error())))
    }

    /// The status of one of this directory's entries.
    pub fn get_entry_status(&self, entry: &DirEntry) -> Result<FileStatus> {
        let fetch_status = || {
            let child = self.join(&entry.name);
            self.file_system.get_status(&child.path).with_context(|| child.format_read_error())
        };
        entry.status.map_or_else(fetch_status, Ok)
    }

    /// Splits the path into its longest existing prefix and the remainder.
    pub fn split_at_missing_component(&self) -> Result<(Self, &Path)> {
        for ancestor in self.path.ancestors() {
            let existing_prefix = self.with_path(ancestor);
            if existing_prefix.exists()? {
                return Ok((existing_prefix, self.path.strip_prefix(ancestor)?));
            }
        }
        anyhow::bail!("{self} does not exist, nor does any of its ancestors")
    }

    /// Returns the absolute path with symbolic links resolved. Trailing components need not exist.
    pub fn canonicalize(&self) -> Result<Self> {
        let (existing_prefix, missing_suffix) = self.split_at_missing_component()?;
        let existing_prefix = self
            .file_system
            .canonicalize(existing_prefix.as_non_empty_path())
            .with_context(|| existing_prefix.format_read_error())?;
        Ok(self.with_path(normalize_path(&existing_prefix.join(missing_suffix))))
    }

    fn format_read_error(&self) -> String {
        format!("cannot read {self}")
    }
}

impl fmt::Display for FsPath {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut path = self.as_non_empty_path().to_string_lossy();
        // Windows accepts both separators, and a joined path may mix them.
        if cfg!(windows) {
            path = if self.is_hdfs() { path.replace('\\', "/") } else { path.replace('/', "\\") }.into();
        }
        write!(formatter, "{}{path}", self.file_system.prefix())
    }
}
