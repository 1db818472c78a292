//! Expands the command line's input paths to a list of files.

mod distinct_labels;
mod duplicates;
mod exclusion;
mod filter;
mod input_file;
pub(crate) mod labels;
mod memory_guard;
mod skipped_files;
#[cfg(test)]
mod tests;

use std::{
    ffi::{OsStr, OsString},
    io,
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::{Context, Error, Result, bail, ensure};
use mr_io::fs::{DanglingLink, FileId, FileKind, FileStatus, FsPath, glob, uri::STANDARD_STREAM, wildcard::Wildcard};

pub(crate) use self::input_file::{InputFile, InputSource, Section};
use self::{filter::Filter, input_file::InputDirectory, memory_guard::MemoryGuard};
use crate::paths::resolver::{PathResolver, format_missing_input_hint};

/// As a whole name in a glob, this matches any number of directories, or none.
const ANY_DEPTH: &str = "**";

/// The parameters of a listing.
#[derive(Clone, Copy)]
pub(crate) struct Request<'a> {
    /// Files, directories, globs, comma lists or URIs; `-` is standard input.
    pub inputs: &'a [OsString],
    /// The noun for an input in error messages, such as "input" or "side file".
    pub role: &'a str,
    pub path_resolver: &'a PathResolver,
    /// Whether to read hidden names, unfinished copies and system files too.
    pub reads_hidden: bool,
    /// Whether to list the subdirectories of a directory. If not, a subdirectory is an error.
    pub is_recursive: bool,
    /// The patterns of `--exclude`.
    pub excluded_globs: &'a [OsString],
    /// Whether to list the `index` and `bloom` files of a MapFile, besides its `data`.
    pub reads_map_file_indexes: bool,
    /// Whether a dangling symbolic link in a directory is listed as a bad file. If not, it fails the listing.
    pub lists_dangling_links: bool,
    /// The directories that the job or its chain will replace. They are skipped inside an input directory.
    pub outputs_to_skip: &'a [FsPath],
    /// The listing fails before the process's resident memory exceeds this many bytes.
    pub memory_limit: u64,
}

impl<'a> Request<'a> {
    /// A request with the default filters and no memory limit.
    pub fn new(inputs: &'a [OsString], path_resolver: &'a PathResolver) -> Self {
        Self {
            inputs,
            role: "input",
            path_resolver,
            reads_hidden: false,
            is_recursive: true,
            excluded_globs: &[],
            reads_map_file_indexes: false,
            lists_dangling_links: false,
            outputs_to_skip: &[],
            memory_limit: u64::MAX,
        }
    }
}

/// Returns the input files, deduplicated and sorted by the bytes of their paths.
pub(crate) fn list_files(request: &Request) -> Result<Vec<InputFile>> {
    let mut lister = Lister::new(request)?;
    for input in request.inputs {
        lister.add_input_list(input)?;
    }
    lister.filter.log_warnings();

    let Lister { mut files, mut memory_guard, common_directory, .. } = lister;
    duplicates::remove_duplicates(&mut files);
    files.sort_unstable_by(InputFile::cmp_path);
    distinct_labels::make_labels_distinct(&mut files, &common_directory.unwrap_or_default(), &mut memory_guard)?;
    Ok(files)
}

/// The recursive contents of a directory.
pub(crate) struct DirectoryTree {
    /// Relative paths. A directory precedes its subdirectories.
    pub subdirectories: Vec<OsString>,
    pub files: Vec<InputFile>,
}

/// Lists what a copy of the directory `root` must contain: hidden files too, and each file under all of its names.
pub(crate) fn list_tree(root: &FsPath, id: FileId, request: &Request) -> Result<DirectoryTree> {
    let mut lister = Lister::new(&Request { reads_hidden: true, reads_map_file_indexes: true, ..*request })?;
    lister.filter.reads_result_files = true;
    lister.subdirectories = Some(Vec::new());
    lister.add_tree(&InputDirectory::new(root.clone())?, OsStr::new(""), &mut Ancestors::with_root(root, id))?;
    lister.filter.log_warnings();
    Ok(DirectoryTree { subdirectories: lister.subdirectories.unwrap_or_default(), files: lister.files })
}

#[cfg(any(test, feature = "fuzzing"))]
pub(crate) fn list_with_defaults(inputs: &[OsString]) -> Result<Vec<InputFile>> {
    list_files(&Request::new(inputs, &PathResolver::default()))
}

struct Lister<'a> {
    role: &'a str,
    path_resolver: &'a PathResolver,
    is_recursive: bool,
    lists_dangling_links: bool,
    filter: Filter,
    memory_guard: MemoryGuard,
    files: Vec<InputFile>,
    /// Collected only for [`list_tree`].
    subdirectories: Option<Vec<OsString>>,
    /// The most recent directory. Consecutive matches of a glob usually share it.
    cached_directory: Option<Arc<InputDirectory>>,
    common_directory: Option<PathBuf>,
}

impl<'a> Lister<'a> {
    fn new(request: &Request<'a>) -> Result<Self> {
        Ok(Self {
            role: request.role,
            path_resolver: request.path_resolver,
            is_recursive: request.is_recursive,
            lists_dangling_links: request.lists_dangling_links,
            filter: Filter::new(request)?,
            memory_guard: MemoryGuard::new(request.memory_limit),
            files: Vec::new(),
            subdirectories: None,
            cached_directory: None,
            common_directory: None,
        })
    }

    /// Adds a comma list, unless its whole text is a path that exists.
    fn add_input_list(&mut self, list: &OsStr) -> Result<()> {
        let inputs = glob::split_at_commas(list);
        let exists = || self.path_resolver.locate(list).and_then(|fs_path| fs_path.exists()).unwrap_or(false);
        if inputs.len() == 1 || exists() {
            return self.add_input(list);
        }
        let format_error_context = || format!("in the comma list {}", list.display());
        inputs.into_iter().try_for_each(|input| self.add_input(input)).with_context(format_error_context)
    }

    fn add_input(&mut self, input: &OsStr) -> Result<()> {
        if input == STANDARD_STREAM {
            return self.add_file(InputFile::stdin());
        }
        let fs_path = self.path_resolver.locate(input)?;
        if let Some(status) = fs_path.get_status()? {
            return self.add_existing_path(&fs_path, status);
        }
        // The existing prefix of the path is literal too, even if it contains glob metacharacters.
        let (start, glob) = fs_path.split_at_missing_component()?;
        let initial_hidden_count = self.filter.hidden_count();
        let initial_excluded_count = self.filter.excluded_count;
        let mut match_count = 0;
        for path in glob::expand_braces(glob.as_os_str()).with_context(|| format!("cannot read {fs_path}"))? {
            // An empty alternative, as in `{,sub}/a`, must not make the remainder an absolute path.
            let mut names: Vec<&OsStr> = Path::new(&path).iter().filter(|name| !Path::new(name).has_root()).collect();
            names.dedup_by(|name, next| *name == ANY_DEPTH && *next == ANY_DEPTH);
            match_count += self.add_matches(&start, &names)?;
        }
        let role = self.role;
        match match_count {
            1.. => Ok(()),
            _ if self.filter.excluded_count > initial_excluded_count => {
                bail!("{role} {fs_path} matches no files after --exclude")
            }
            _ if self.filter.hidden_count() > initial_hidden_count => {
                bail!(
                    "{role} {fs_path} matches no files; names that start with _ or ., and system files, need --hidden"
                )
            }
            _ if glob.iter().any(|name| Wildcard::parse(name).is_some()) => {
                bail!("{role} {fs_path} matches no files; check the pattern")
            }
            _ => bail!("{role} {fs_path} does not exist; {}", format_missing_input_hint(input, &fs_path)),
        }
    }

    /// Adds the entries below `start` that match `patterns`, one pattern per level. Returns the match count.
    fn add_matches(&mut self, start: &FsPath, patterns: &[&OsStr]) -> Result<usize> {
        let Some((pattern, remaining_patterns)) = patterns.split_first() else {
            return match start.get_status() {
                Ok(status) => status.map_or(Ok(0), |status| self.add_existing_path(start, status).map(|()| 1)),
                Err(error) => self.add_unresolved_match(start, error).map(|()| 1),
            };
        };
        let Some(wildcard) = Wildcard::parse(pattern) else {
            return self.add_matches(&start.join(pattern), remaining_patterns);
        };
        let status = ignore_dangling_link(start.get_status())?.flatten();
        let Some(status) = status.filter(|status| status.kind == FileKind::Directory) else { return Ok(0) };
        // At the end of a glob `**` is the same as `*`, since a directory that matches is read to any depth.
        if *pattern == ANY_DEPTH && !remaining_patterns.is_empty() {
            return self.add_matches_at_any_depth(
                start,
                remaining_patterns,
                &mut Ancestors::with_root(start, status.id),
            );
        }
        let is_output = filter::may_contain_result_files(start);
        let mut match_count = 0;
        for entry in start.list()? {
            let entry = entry?;
            filter::reject_partial_commit(start, &entry.name)?;
            if !wildcard.matches(&entry.name)
                || self.filter.skips_name(start, &entry.name, wildcard.starts_with_literal())
            {
                continue;
            }
            let child = start.join(&entry.name);
            let status = match start.get_entry_status(&entry) {
                Ok(status) => status,
                Err(error) if !remaining_patterns.is_empty() && is_dangling_link(&error) => continue,
                Err(error) => {
                    self.add_unresolved_match(&child, error)?;
                    match_count += 1;
                    continue;
                }
            };
            match_count += match remaining_patterns {
                _ if self.filter.is_current_job_output(&child, status) => 0,
                [] if is_output && self.filter.skips_result_file(&child, status) => 0,
                [] => self.add_existing_path(&child, status).map(|()| 1)?,
                _ => self.add_matches(&child, remaining_patterns)?,
            };
        }
        Ok(match_count)
    }

    /// Adds the matches of `patterns` in `directory` and all its descendants. Returns the match count.
    fn add_matches_at_any_depth(
        &mut self,
        directory: &FsPath,
        patterns: &[&OsStr],
        ancestors: &mut Ancestors,
    ) -> Result<usize> {
        let mut match_count = self.add_matches(directory, patterns)?;
        let mut subdirectories = Vec::new();
        for entry in directory.list()? {
            let entry = entry?;
            let Some(status) = ignore_dangling_link(directory.get_entry_status(&entry)).transpose() else { continue };
            let is_file = status.as_ref().is_ok_and(|status| status.kind != FileKind::Directory);
            if is_file || self.filter.skips_name(directory, &entry.name, false) {
                continue;
            }
            let (subdirectory, status) = (directory.join(&entry.name), status?);
            if !self.filter.is_current_job_output(&subdirectory, status) {
                self.memory_guard.add(subdirectory.path.as_os_str().len(), self.files.len())?;
                subdirectories.push((subdirectory, status.id));
            }
        }
        for (subdirectory, id) in subdirectories {
            ancestors.push_directory(&subdirectory, id)?;
            match_count += self.add_matches_at_any_depth(&subdirectory, patterns, ancestors)?;
            ancestors.pop_directory();
        }
        Ok(match_count)
    }

    fn add_existing_path(&mut self, fs_path: &FsPath, status: FileStatus) -> Result<()> {
        match (fs_path.path.parent(), fs_path.path.file_name()) {
            (Some(parent), Some(name)) if status.kind != FileKind::Directory => {
                let directory = self.get_input_directory(fs_path.with_path(parent))?;
                self.add_file(InputFile::new(directory, name.into(), status))
            }
            _ => {
                let directory = self.get_input_directory(fs_path.clone())?;
                self.add_tree(&directory, OsStr::new(""), &mut Ancestors::with_root(fs_path, status.id))
            }
        }
    }

    /// Handles a match of a glob whose status cannot be read.
    fn add_unresolved_match(&mut self, fs_path: &FsPath, error: Error) -> Result<()> {
        let (Some(parent), Some(name)) = (fs_path.path.parent(), fs_path.path.file_name()) else { return Err(error) };
        let directory = self.get_input_directory(fs_path.with_path(parent))?;
        self.add_unresolved_entry(directory, name.into(), error)
    }

    /// Adds a dangling link as a bad file if the request allows it. Otherwise returns `error`.
    fn add_unresolved_entry(
        &mut self,
        directory: Arc<InputDirectory>,
        relative_path: OsString,
        error: Error,
    ) -> Result<()> {
        if !(self.lists_dangling_links && is_dangling_link(&error)) {
            return Err(error);
        }
        self.add_file(InputFile::from_dangling_link(directory, relative_path, &error))
    }

    /// Recursively adds the files of the directory at the path `relative_path` below `root`.
    fn add_tree(&mut self, root: &Arc<InputDirectory>, relative_path: &OsStr, ancestors: &mut Ancestors) -> Result<()> {
        let (directory, separator) =
            if relative_path.is_empty() { (root.fs_path.clone(), "") } else { (root.fs_path.join(relative_path), "/") };
        let entries = directory.list()?;
        let is_output = filter::may_contain_result_files(&directory);
        // Subdirectories are visited after this directory is closed, so recursion holds no file descriptors.
        let mut subdirectories = Vec::new();
        for entry in entries {
            let entry = entry?;
            filter::reject_partial_commit(&directory, &entry.name)?;
            if self.filter.skips_name(&directory, &entry.name, false) {
                continue;
            }
            let child = || directory.join(&entry.name);
            let path = OsString::from_iter([relative_path, separator.as_ref(), &entry.name]);
            let status = match directory.get_entry_status(&entry) {
                Ok(status) => status,
                Err(error) => {
                    self.add_unresolved_entry(root.clone(), path, error)?;
                    continue;
                }
            };
            match status.kind {
                FileKind::File if is_output && self.filter.skips_result_file(&child(), status) => {}
                FileKind::File | FileKind::Generated => self.add_file(InputFile::new(root.clone(), path, status))?,
                FileKind::Directory if self.filter.is_current_job_output(&child(), status) => {}
                FileKind::Directory if !self.is_recursive => anyhow::bail!(
                    "the input contains the subdirectory {}, as after a repeated fs -put; remove it, or read it with \
                     -D {}=true",
                    child(),
                    mr_io::conf::hadoop_keys::RECURSIVE[0]
                ),
                FileKind::Directory => {
                    self.memory_guard.add(path.len(), self.files.len())?;
                    subdirectories.push((path, status.id));
                }
                FileKind::Special => self.filter.skip_special_file(&child()),
            }
        }
        for (path, id) in subdirectories {
            ancestors.push_directory(&root.fs_path.join(&path), id)?;
            if let Some(subdirectories) = &mut self.subdirectories {
                subdirectories.push(path.clone());
            }
            self.add_tree(root, &path, ancestors)?;
            ancestors.pop_directory();
        }
        Ok(())
    }

    fn add_file(&mut self, file: InputFile) -> Result<()> {
        self.memory_guard.add(file.label().len(), self.files.len())?;
        self.files.push(file);
        Ok(())
    }

    fn get_input_directory(&mut self, fs_path: FsPath) -> Result<Arc<InputDirectory>> {
        let is_same_directory = |cached_directory: &&Arc<InputDirectory>| {
            cached_directory.fs_path.path == fs_path.path
                && cached_directory.fs_path.file_system.prefix() == fs_path.file_system.prefix()
        };
        if let Some(cached_directory) = self.cached_directory.as_ref().filter(is_same_directory) {
            return Ok(cached_directory.clone());
        }
        let directory = InputDirectory::new(fs_path)?;
        // An `InputDirectory` stores its path in three forms.
        self.memory_guard.add(3 * directory.absolute_path.as_os_str().len(), self.files.len())?;
        let common_directory = self.common_directory.as_ref().unwrap_or(&directory.absolute_path);
        let shared_components = common_directory
            .components()
            .zip(directory.absolute_path.components())
            .take_while(|(left, right)| left == right);
        self.common_directory = Some(shared_components.map(|(name, _)| name).collect());
        Ok(self.cached_directory.insert(directory).clone())
    }
}

fn is_dangling_link(error: &Error) -> bool {
    error.downcast_ref::<io::Error>().and_then(io::Error::get_ref).is_some_and(|cause| cause.is::<DanglingLink>())
}

/// Where a glob needs a directory, a dangling link matches nothing, like a name that does not exist.
fn ignore_dangling_link<T>(status: Result<T>) -> Result<Option<T>> {
    match status {
        Err(error) if is_dangling_link(&error) => Ok(None),
        status => status.map(Some),
    }
}

/// The stack of directories in a traversal, for detecting symbolic link cycles.
struct Ancestors(Vec<(FsPath, FileId)>);

impl Ancestors {
    fn with_root(directory: &FsPath, id: FileId) -> Self {
        Self(vec![(directory.clone(), id)])
    }

    fn push_directory(&mut self, directory: &FsPath, id: FileId) -> Result<()> {
        let is_cycle =
            self.0.iter().any(|(ancestor, ancestor_id)| *ancestor_id == id && ancestor.is_same_file(directory));
        ensure!(!is_cycle, "cannot read {directory}: it is a symbolic link to one of its ancestors; remove the loop");
        self.0.push((directory.clone(), id));
        Ok(())
    }

    fn pop_directory(&mut self) {
        self.0.pop();
    }
}
