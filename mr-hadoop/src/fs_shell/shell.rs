//! The state of one command, and the iteration over its paths.

use std::ffi::OsStr;

use anyhow::{Result, ensure};
use mr_core::launcher::PathResolver;
use mr_io::fs::{FileKind, wildcard::Wildcard};

use super::{
    arguments::UsageError,
    console::Console,
    glob,
    path_data::{NOT_FOUND, PathData, format_path_error, is_checksum_name},
};

pub(super) struct Shell {
    resolver: PathResolver,
    pub console: Console,
}

impl Shell {
    pub fn new(resolver: PathResolver, console: Console) -> Self {
        Self { resolver, console }
    }

    /// Looks up a path that is not a glob.
    pub fn look_up_path(&self, text: &str) -> Result<PathData> {
        PathData::look_up_path(text, &self.resolver.locate(text)?)
    }

    /// Returns the matches of `pattern`, or the path that it names if it has no wildcard.
    pub fn expand_glob(&mut self, pattern: &str) -> Result<Vec<PathData>> {
        // An unset shell variable must not make `-rm -r "$OUTPUT"` refer to the working directory.
        ensure!(!pattern.is_empty(), UsageError("Can not create a Path from an empty string".into()));
        let console = &mut self.console;
        glob::expand_glob(&self.resolver, pattern, |directory, wildcard| {
            list_entries(console, directory, Some(wildcard))
        })
    }

    /// Expands all `patterns`, and reports those that fail or, unless `ignores_missing` is set, have no match.
    pub fn expand_globs(&mut self, patterns: &[&str], ignores_missing: bool) -> Result<Vec<PathData>> {
        let mut items = Vec::new();
        for pattern in patterns {
            match self.expand_glob(pattern) {
                Ok(matches) if matches.is_empty() && !ignores_missing => {
                    self.console.report(Err(format_path_error(pattern, NOT_FOUND)));
                }
                Ok(matches) => items.extend(matches),
                Err(error) if error.is::<UsageError>() => return Err(error),
                Err(error) => self.console.report(Err(error)),
            }
        }
        Ok(items)
    }

    /// Calls `process` for each item, and reports its errors.
    pub fn for_each(&mut self, items: &[PathData], mut process: impl FnMut(&mut Self, &PathData) -> Result<()>) {
        for item in items {
            let result = process(self, item);
            self.console.report(result);
        }
    }

    /// Calls `process` for each path to which `patterns` expand, and reports its errors.
    pub fn for_each_match(
        &mut self,
        patterns: &[&str],
        process: impl FnMut(&mut Self, &PathData) -> Result<()>,
    ) -> Result<()> {
        let items = self.expand_globs(patterns, false)?;
        self.for_each(&items, process);
        Ok(())
    }

    /// Returns the entries of `directory` in the file system's own order, as FsShell processes them.
    pub fn list_children(&mut self, directory: &PathData) -> Result<Vec<PathData>> {
        check_for_link_cycle(directory)?;
        let mut children = list_entries(&mut self.console, directory, None)?;
        if directory.location.is_hdfs() {
            // The name node compares names as signed bytes. The emulated HDFS lists them in any order.
            children.sort_by_cached_key(|child| child.file_name().bytes().map(u8::cast_signed).collect::<Vec<_>>());
        }
        Ok(children)
    }

    /// Returns the entries of `directory` in the order of their paths.
    pub fn list_sorted_children(&mut self, directory: &PathData) -> Result<Vec<PathData>> {
        let mut children = self.list_children(directory)?;
        children.sort_by_cached_key(PathData::get_sort_key);
        Ok(children)
    }
}

/// Returns the entries of `directory` that match `wildcard`, if any. Unreadable entries are reported and skipped.
fn list_entries(console: &mut Console, directory: &PathData, wildcard: Option<&Wildcard>) -> Result<Vec<PathData>> {
    let location = &directory.location;
    let entries = location.file_system.list_attributes(&location.path);
    let is_selected = |name: &OsStr| {
        let is_hidden = !location.is_hdfs() && name.to_str().is_some_and(is_checksum_name);
        !is_hidden && wildcard.is_none_or(|wildcard| wildcard.matches(name))
    };
    let mut children = Vec::new();
    for (name, attributes) in entries.map_err(|error| directory.convert_error(error))? {
        if !is_selected(&name) {
            continue;
        }
        let text = directory.format_child(&name.to_string_lossy());
        match attributes {
            _ if name.to_str().is_none() => console.report(Err(format_path_error(&text, "Name is not valid UTF-8"))),
            Ok(attributes) => {
                children.push(PathData { text, location: location.join(name), attributes: Some(attributes) });
            }
            Err(error) => console.report(Err(format_path_error(&text, error))),
        }
    }
    Ok(children)
}

/// Returns an error if a recursive command has reached `directory` through a symbolic link to an ancestor.
fn check_for_link_cycle(directory: &PathData) -> Result<()> {
    let status = directory.require_attributes()?.status;
    if !status.is_link {
        return Ok(());
    }
    for ancestor in directory.location.path.ancestors().skip(1) {
        let ancestor_status = directory.location.with_path(ancestor).get_status()?;
        if ancestor_status.is_some_and(|other| other.kind == FileKind::Directory && other.id == status.id) {
            return Err(directory.error("Is a symbolic link to one of its ancestors"));
        }
    }
    Ok(())
}
