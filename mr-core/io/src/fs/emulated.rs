//! An HDFS namespace that is stored as plain files below a local root directory.
//!
//! Every operation maps its path with [`EmulatedFileSystem::to_local_path`], which resolves `..` lexically and rejects
//! symbolic links, so no path refers to a file outside the root. The check is not atomic with the operation. The root
//! is created with mode 0700, so only its owner could insert a link between the two.

use std::{
    env, fs,
    io::{self, ErrorKind},
    path::{self, Component, Path, PathBuf},
};

use anyhow::{Context, Result, ensure};

use super::{
    Access, DirEntries, FileAttributes, FileKind, FileStatus, FileSystem, FileWriter, Lock, OpenedFile,
    local::LocalFileSystem, path_text::normalize_path,
};
use crate::platform::{accounts, files};

/// The authority of Hadoop's single-node setup. It appears only in URIs: nothing connects to it.
const DEFAULT_AUTHORITY: &str = "localhost:9000";

/// HDFS's defaults. The block size determines a job's splits, and the process's umask does not apply.
const BLOCK_SIZE: u64 = 128 << 20;
const GROUP: &str = "supergroup";
const FILE_PERMISSION: u16 = 0o644;
const DIRECTORY_PERMISSION: u16 = 0o755;

pub struct EmulatedFileSystem {
    /// Canonical.
    root: PathBuf,
    prefix: String,
    user: String,
    /// The working directory, as a path on this file system.
    home_directory: PathBuf,
}

impl EmulatedFileSystem {
    /// Opens the file system in `root`, which is created if it is missing. All authorities share the same files.
    pub fn open_root(root: &Path, authority: &str) -> Result<Self> {
        let root = create_root(root).with_context(|| format!("cannot open the emulated HDFS in {}", root.display()))?;
        let user = env::var("HADOOP_USER_NAME").ok().filter(|name| !name.is_empty());
        let user = user.unwrap_or_else(accounts::get_current_user_name);
        ensure!(Path::new(&user).file_name() == Some(user.as_ref()), "invalid user name {user}; set HADOOP_USER_NAME");
        let home_directory = Path::new("/user").join(&user);
        Ok(Self { root, prefix: Self::format_prefix(authority), user, home_directory })
    }

    /// Returns `hdfs://AUTHORITY`. An empty `authority` selects the default.
    pub fn format_prefix(authority: &str) -> String {
        format!("hdfs://{}", if authority.is_empty() { DEFAULT_AUTHORITY } else { authority })
    }

    /// Resolves a relative `path` against the home directory, and creates that directory if `path` depends on it.
    ///
    /// Some scripts assume that the home directory exists, and others start with `-mkdir /user`, which fails if it
    /// does. Creating it on first use supports both.
    pub fn resolve(&self, path: impl AsRef<Path>) -> io::Result<PathBuf> {
        let absolute_path = self.to_absolute(path.as_ref())?;
        if !path.as_ref().has_root()
            || absolute_path.parent().is_some_and(|parent| parent.starts_with(&self.home_directory))
        {
            for directory in [Path::new("/user"), &self.home_directory] {
                match self.create_directory(directory, Access::Default) {
                    Err(error) if error.kind() == ErrorKind::AlreadyExists => {}
                    result => result?,
                }
            }
        }
        Ok(absolute_path)
    }

    /// Returns the local path of `path`, after verifying that each existing component is a file or a directory.
    fn to_local_path(&self, path: &Path) -> io::Result<PathBuf> {
        let mut local_path = self.root.clone();
        let mut hdfs_path = String::new();
        let mut is_parent_file = false;
        for component in self.to_absolute(path)?.components().filter(|component| *component != Component::RootDir) {
            if is_parent_file {
                return Err(io::Error::new(ErrorKind::NotADirectory, format!("{hdfs_path} (is not a directory)")));
            }
            let name = validate_name(component)?;
            local_path.push(name);
            hdfs_path.extend(["/", name]);
            // Windows maps names such as `NUL` to devices, and strips trailing dots and spaces.
            if cfg!(windows) && path::absolute(&local_path)? != local_path {
                return Err(io::Error::new(ErrorKind::InvalidFilename, format!("Windows reserves the name {name}")));
            }
            match fs::symlink_metadata(&local_path) {
                Ok(metadata) if metadata.is_file() || metadata.is_dir() => is_parent_file = metadata.is_file(),
                Ok(_) => {
                    return Err(io::Error::other(format!(
                        "{} is a symbolic link or a special file, which the emulated HDFS does not support; \
                         remove it with the local rm",
                        local_path.display()
                    )));
                }
                Err(error) if error.kind() == ErrorKind::NotFound => {}
                Err(error) => return Err(error),
            }
        }
        Ok(local_path)
    }

    /// Like [`Self::to_local_path`], for an operation that removes or replaces `path`.
    fn to_removable_path(&self, path: &Path) -> io::Result<PathBuf> {
        let local_path = self.to_local_path(path)?;
        if local_path == self.root {
            return Err(io::Error::new(ErrorKind::PermissionDenied, "cannot remove or rename the root directory"));
        }
        Ok(local_path)
    }
}

/// Returns the canonical path of `root`.
fn create_root(root: &Path) -> io::Result<PathBuf> {
    if !root.is_dir() {
        root.parent().map_or(Ok(()), fs::create_dir_all)?;
        // Another process may create it concurrently.
        files::create_private_directory(root).or_else(|error| if root.is_dir() { Ok(()) } else { Err(error) })?;
    }
    files::canonicalize(root)
}

/// Applies the name node's rules. They also exclude Windows drives and alternate data streams.
fn validate_name(component: Component<'_>) -> io::Result<&str> {
    match (component, component.as_os_str().to_str()) {
        (Component::Normal(_), Some(name)) if !name.contains(':') => Ok(name),
        _ => Err(io::Error::new(ErrorKind::InvalidFilename, "an HDFS path must be UTF-8 and cannot contain a colon")),
    }
}

fn to_hdfs_status(status: FileStatus) -> FileStatus {
    match status.kind {
        FileKind::Directory => FileStatus { len: 0, ..status },
        _ => FileStatus { block_size: Some(BLOCK_SIZE), ..status },
    }
}

/// The error is ignored because some local file systems, such as exFAT, store no permissions.
fn set_default_permission(local_path: &Path, permission: u16) {
    let _ = LocalFileSystem.set_permission(local_path, permission);
}

impl FileSystem for EmulatedFileSystem {
    fn prefix(&self) -> &str {
        &self.prefix
    }

    fn to_absolute(&self, path: &Path) -> io::Result<PathBuf> {
        Ok(normalize_path(&self.home_directory.join(path)))
    }

    /// On a case-insensitive local file system, this also normalizes the case.
    fn canonicalize(&self, path: &Path) -> io::Result<PathBuf> {
        let local_path = files::canonicalize(&self.to_local_path(path)?)?;
        Ok(Path::new("/").join(local_path.strip_prefix(&self.root).map_err(io::Error::other)?))
    }

    fn get_status(&self, path: &Path) -> io::Result<FileStatus> {
        LocalFileSystem.get_status(&self.to_local_path(path)?).map(to_hdfs_status)
    }

    fn list(&self, directory: &Path) -> io::Result<DirEntries> {
        LocalFileSystem.list(&self.to_local_path(directory)?)
    }

    fn open(&self, path: &Path) -> io::Result<OpenedFile> {
        LocalFileSystem.open(&self.to_local_path(path)?)
    }

    fn get_attributes(&self, path: &Path) -> io::Result<FileAttributes> {
        let attributes = LocalFileSystem.get_attributes(&self.to_local_path(path)?)?;
        let status = to_hdfs_status(attributes.status);
        Ok(FileAttributes { status, owner: self.user.clone(), group: GROUP.into(), ..attributes })
    }

    fn set_permission(&self, path: &Path, permission: u16) -> io::Result<()> {
        let local_path = self.to_local_path(path)?;
        // The root's mode isolates the files from other users, whatever a script's `-chmod -R 777 /` does below it.
        if local_path == self.root { Ok(()) } else { LocalFileSystem.set_permission(&local_path, permission) }
    }

    fn create(&self, path: &Path, sync: bool) -> io::Result<Box<dyn FileWriter>> {
        let local_path = self.to_local_path(path)?;
        LocalFileSystem.create(&local_path, sync).inspect(|_| set_default_permission(&local_path, FILE_PERMISSION))
    }

    fn create_directory(&self, path: &Path, access: Access) -> io::Result<()> {
        let local_path = self.to_local_path(path)?;
        LocalFileSystem.create_directory(&local_path, access)?;
        if access == Access::Default {
            set_default_permission(&local_path, DIRECTORY_PERMISSION);
        }
        Ok(())
    }

    fn copy_access(&self, source: &Path, path: &Path) -> io::Result<()> {
        LocalFileSystem.copy_access(&self.to_local_path(source)?, &self.to_local_path(path)?)
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        LocalFileSystem.rename(&self.to_removable_path(from)?, &self.to_removable_path(to)?)
    }

    fn exchange(&self, first: &Path, second: &Path) -> io::Result<()> {
        LocalFileSystem.exchange(&self.to_removable_path(first)?, &self.to_removable_path(second)?)
    }

    fn is_replaceable(&self, directory: &Path) -> bool {
        self.to_removable_path(directory).is_ok_and(|local_path| LocalFileSystem.is_replaceable(&local_path))
    }

    fn remove_file(&self, path: &Path) -> io::Result<()> {
        LocalFileSystem.remove_file(&self.to_removable_path(path)?)
    }

    fn remove_empty_directory(&self, path: &Path) -> io::Result<()> {
        LocalFileSystem.remove_empty_directory(&self.to_removable_path(path)?)
    }

    /// A symbolic link in the tree is removed, not followed.
    fn remove_tree(&self, path: &Path) -> io::Result<()> {
        LocalFileSystem.remove_tree(&self.to_removable_path(path)?)
    }

    fn complete_files(&self, directory: &Path, sync: bool) -> io::Result<()> {
        LocalFileSystem.complete_files(&self.to_local_path(directory)?, sync)
    }

    fn sync_directory(&self, directory: &Path) -> io::Result<()> {
        LocalFileSystem.sync_directory(&self.to_local_path(directory)?)
    }

    fn create_lock(&self, path: &Path) -> io::Result<Lock> {
        LocalFileSystem.create_lock(&self.to_local_path(path)?)
    }

    fn take_stale_lock(&self, path: &Path) -> Option<Lock> {
        LocalFileSystem.take_stale_lock(&self.to_local_path(path).ok()?)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_path_maps_below_the_root_or_is_rejected() {
        let directory = tempfile::tempdir().unwrap();
        let file_system = EmulatedFileSystem::open_root(&directory.path().join("root"), "").unwrap();
        let mut random = fastrand::Rng::with_seed(1);
        let mut accepted_count = 0;
        for _ in 0..5000 {
            let fragments = ["/", "/", "..", "../", ".", "\\", "a", "C:", " ", "NUL", "?", "中"];
            let path: String = (0..random.usize(..9)).map(|_| random.choice(fragments).unwrap()).collect();
            if let Ok(local_path) = file_system.to_local_path(path.as_ref()) {
                let relative_path = local_path.strip_prefix(&file_system.root).expect(&path);
                assert!(relative_path.components().all(|name| matches!(name, Component::Normal(_))), "{path}");
                accepted_count += 1;
            }
        }
        assert!(accepted_count > 500, "{accepted_count}");
    }
}
