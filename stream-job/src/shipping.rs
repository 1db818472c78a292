//! The distributed cache: the files of `-file`, `-files` and `-archives`, and the task working directories that link to
//! them.
//!
//! Each file is copied once, so that no script can modify the original. Each task has a private working directory, with
//! links to the copies.

use std::{
    collections::BTreeMap,
    fs,
    path::{self, Component, Path, PathBuf},
};

use mr_core::{Context, Launch, Result, ensure};
use tempfile::TempDir;

use crate::{archive, platform};

const COPY_DIRECTORY: &str = "shipped";

#[derive(Default)]
pub struct DistributedCache {
    /// Holds the copies and the working directories. `None` if the job ships nothing.
    directory: Option<PathBuf>,
    /// Keyed by link name in a working directory.
    entries: BTreeMap<String, CacheEntry>,
}

struct CacheEntry {
    /// The path or URI as the user specified it.
    source: String,
    local_path: PathBuf,
}

#[derive(Clone, Copy, PartialEq)]
pub enum CacheEntryKind {
    File,
    Archive,
}

impl DistributedCache {
    /// Ships `PATH` or `PATH#NAME`.
    pub fn add(&mut self, launch: &mut Launch, source_spec: &str, entry_kind: CacheEntryKind) -> Result<()> {
        let (source, name) =
            source_spec.rsplit_once('#').filter(|_| !Path::new(source_spec).exists()).unwrap_or((source_spec, ""));
        let source_name = Path::new(source).file_name().and_then(|name| name.to_str()).unwrap_or_default();
        let name = if name.is_empty() { source_name } else { name };
        ensure!(
            Path::new(name).file_name() == Some(name.as_ref()),
            "its link name must be a single path component; write PATH#NAME"
        );
        if let Some(existing_entry) = self.entries.get(name) {
            let is_same_source = path::absolute(&existing_entry.source)? == path::absolute(source)?;
            ensure!(
                is_same_source,
                "{} is also named {name}; rename one of them with PATH#NAME",
                existing_entry.source
            );
            return Ok(());
        }

        let directory = match &self.directory {
            Some(directory) => directory,
            None => self.directory.insert(launch.temp_folder()?),
        };
        // The copies share one directory, because Python searches for modules in the directory of a link's target.
        fs::create_dir_all(directory.join(COPY_DIRECTORY))?;
        let local_path = directory.join(COPY_DIRECTORY).join(name);
        if entry_kind == CacheEntryKind::Archive {
            let archive_path = directory.join("archive");
            launch.copy_to_local(source.as_ref(), &archive_path)?;
            archive::extract(&archive_path, source_name, &local_path, launch.memory_bound())?;
        } else {
            launch.copy_to_local(source.as_ref(), &local_path)?;
        }
        make_tree_executable(&local_path)?;
        self.entries.insert(name.into(), CacheEntry { source: source.into(), local_path });
        Ok(())
    }

    /// Returns the directory of the copies, or `None` if the job ships no file.
    pub fn get_copy_directory(&self) -> Option<PathBuf> {
        Some(self.directory.as_ref()?.join(COPY_DIRECTORY))
    }

    /// Returns the parent directory of each shipped file's source.
    pub fn list_source_directories(&self) -> impl Iterator<Item = &Path> {
        self.entries.values().filter_map(|entry| Path::new(&entry.source).parent())
    }

    /// Returns the link name of the shipped file whose original is at `source`.
    pub fn find_link_name(&self, source: &str) -> Option<&str> {
        let canonical_source = fs::canonicalize(source).ok()?;
        let has_same_source =
            |entry: &CacheEntry| fs::canonicalize(&entry.source).is_ok_and(|path| path == canonical_source);
        self.entries.iter().find(|(_, entry)| has_same_source(entry)).map(|(name, _)| name.as_str())
    }

    /// Resolves `path`, relative to a task's working directory, to a cached file.
    pub fn find(&self, path: &str) -> Option<PathBuf> {
        let (first, rest) = split_first_component(path)?;
        let mut file = self.entries.get(first)?.local_path.clone();
        file.extend(rest);
        file.is_file().then_some(file)
    }

    /// Makes `path`, an unshipped file in the current directory, accessible to tasks. Returns the path that they must
    /// use.
    pub fn link_local_file(&mut self, path: &str) -> Result<String> {
        if self.directory.is_none() {
            return Ok(path.into());
        }
        let can_link = |name: &str| platform::HAS_SYMBOLIC_LINKS && !self.entries.contains_key(name);
        let Some((first, _)) = split_first_component(path).filter(|(first, _)| can_link(first)) else {
            return Ok(path::absolute(path)?.to_string_lossy().into_owned());
        };
        // `source` is empty, since the file does not count as shipped.
        self.entries.insert(first.into(), CacheEntry { source: String::new(), local_path: path::absolute(first)? });
        Ok(path.into())
    }

    /// Creates a task's working directory. Returns `None` if the job ships no file: its scripts run in the current
    /// directory.
    pub fn create_working_directory(&self) -> Result<Option<TempDir>> {
        let Some(parent) = &self.directory else { return Ok(None) };
        let directory = TempDir::with_prefix_in("task-", parent).context("cannot create a working directory")?;
        for (name, entry) in &self.entries {
            platform::create_link(&entry.local_path, &directory.path().join(name))
                .with_context(|| format!("cannot link to {name}"))?;
        }
        Ok(Some(directory))
    }
}

/// Splits `path` after its first component. Returns `None` if `path` is absolute or starts with `..`.
fn split_first_component(path: &str) -> Option<(&str, &Path)> {
    let mut components = Path::new(path).components();
    match components.find(|component| *component != Component::CurDir)? {
        Component::Normal(first) => Some((first.to_str()?, components.as_path())),
        _ => None,
    }
}

/// A cluster makes every shipped file executable. A symbolic link is skipped, because its target may be outside `path`.
fn make_tree_executable(path: &Path) -> Result<()> {
    let file_type = fs::symlink_metadata(path)?.file_type();
    if !file_type.is_symlink() {
        platform::make_executable(path)?;
    }
    if file_type.is_dir() {
        fs::read_dir(path)?.try_for_each(|entry| make_tree_executable(&entry?.path()))?;
    }
    Ok(())
}
