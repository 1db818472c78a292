//! The commands with a destination: `-put`, `-get`, `-cp`, `-mv` and `-getmerge`.

use std::io::{self, Write};

use anyhow::{Result, bail};
use itertools::Itertools;
use mr_io::fs::{FileId, FileKind, FsPath, OpenedFile, uri::STANDARD_STREAM};

use super::{
    arguments::Arguments,
    atomic_write::write_file,
    path_data::{
        FILE_EXISTS, IS_DIRECTORY, NOT_DIRECTORY, NOT_FOUND, PathData, create_directories, format_path_error,
        format_qualified_path, remove_checksum_file,
    },
    shell::Shell,
    transfer,
};

pub(super) fn run_put(shell: &mut Shell, arguments: &Arguments) -> Result<()> {
    let (source_paths, destination) = arguments.split_destination();
    let destination = expand_destination(shell, destination)?;
    let mut copier = Copier::new(arguments);
    if source_paths == [STANDARD_STREAM] {
        let target = select_target(&destination, STANDARD_STREAM)?;
        return copier.write_target(OpenedFile::Stream(Box::new(io::stdin())), &target);
    }
    let sources: Vec<PathData> = source_paths.iter().map(|path| PathData::look_up_local_path(path)).try_collect()?;
    copier.copy_sources(shell, &sources, &destination)
}

pub(super) fn run_get(shell: &mut Shell, arguments: &Arguments) -> Result<()> {
    let (patterns, destination) = arguments.split_destination();
    let destination = PathData::look_up_local_path(destination)?;
    let sources = shell.expand_globs(patterns, false)?;
    Copier::new(arguments).copy_sources(shell, &sources, &destination)
}

pub(super) fn run_cp(shell: &mut Shell, arguments: &Arguments) -> Result<()> {
    let (patterns, destination) = arguments.split_destination();
    let destination = expand_destination(shell, destination)?;
    let sources = shell.expand_globs(patterns, false)?;
    Copier::new(arguments).copy_sources(shell, &sources, &destination)
}

pub(super) fn run_mv(shell: &mut Shell, arguments: &Arguments) -> Result<()> {
    let (patterns, destination) = arguments.split_destination();
    let destination = expand_destination(shell, destination)?;
    let sources = shell.expand_globs(patterns, false)?;
    validate_destination(&destination, sources.len(), false)?;
    shell.for_each(&sources, |_, source| {
        let target = resolve_target(source, &destination)?;
        if !is_same_file_system(&source.location, &target.location) {
            return Err(source.error("Does not match target filesystem"));
        }
        if target.exists() {
            return Err(target.error(FILE_EXISTS));
        }
        let result = target.location.file_system.rename(&source.location.path, &target.location.path);
        result.map_err(|error| source.convert_error(error))?;
        remove_checksum_file(&source.location);
        remove_checksum_file(&target.location);
        Ok(())
    });
    Ok(())
}

pub(super) fn run_getmerge(shell: &mut Shell, arguments: &Arguments) -> Result<()> {
    let (patterns, destination) = arguments.split_destination();
    let destination = PathData::look_up_local_path(destination)?;
    if destination.is_directory() {
        return Err(destination.error(IS_DIRECTORY));
    }
    let mut files = Vec::new();
    shell.for_each_match(patterns, |shell, source| {
        source.require_attributes()?;
        if source.is_directory() {
            files.extend(shell.list_sorted_children(source)?.into_iter().filter(|child| !child.is_directory()));
        } else {
            files.push(source.clone());
        }
        Ok(())
    })?;
    // A merge without some of its sources would be a partial file.
    if shell.console.has_failed() {
        return Ok(());
    }

    let delimiter = if arguments.has_flag("-nl") { "\n" } else { "" };
    let write_files = |writer: &mut dyn Write| {
        for file in &files {
            if file.require_attributes()?.status.len > 0 || !arguments.has_flag("-skip-empty-file") {
                let result = transfer::copy_file(file.open()?, writer);
                let result = result.and_then(|()| writer.write_all(delimiter.as_bytes()));
                result.map_err(|error| destination.convert_error(error))?;
            }
        }
        Ok(())
    };
    write_file(&destination, write_files)
}

/// Expands `pattern`, which must match at most one path.
fn expand_destination(shell: &mut Shell, pattern: &str) -> Result<PathData> {
    match shell.expand_glob(pattern)?.into_iter().at_most_one() {
        Ok(destination) => destination.ok_or_else(|| format_path_error(pattern, NOT_FOUND)),
        Err(_) => Err(format_path_error(pattern, "Too many matches")),
    }
}

fn validate_destination(destination: &PathData, source_count: usize, allows_overwrite: bool) -> Result<()> {
    match (source_count, destination.exists()) {
        _ if destination.is_directory() => Ok(()),
        (2.., false) => Err(destination.error(NOT_FOUND)),
        (2.., true) => Err(destination.error(NOT_DIRECTORY)),
        (_, false) => destination.require_parent(),
        (_, true) if allows_overwrite => Ok(()),
        (_, true) => Err(destination.error(FILE_EXISTS)),
    }
}

/// Returns `destination`, or its entry `source_name` if it is a directory.
fn select_target(destination: &PathData, source_name: &str) -> Result<PathData> {
    if destination.is_directory() {
        destination.look_up_child(source_name)
    } else if destination.has_directory_syntax() {
        Err(destination.error(if destination.exists() { NOT_DIRECTORY } else { NOT_FOUND }))
    } else {
        Ok(destination.clone())
    }
}

/// Returns the path to which `source` is copied or moved, which must not be inside it.
fn resolve_target(source: &PathData, destination: &PathData) -> Result<PathData> {
    source.require_attributes()?;
    let target = select_target(destination, &source.file_name())?;
    if source.is_directory() && is_same_file_system(&source.location, &target.location) {
        if target.location.path == source.location.path {
            bail!("`{source}' to `{}': are identical", format_qualified_path(&target.location));
        }
        if target.location.path.starts_with(&source.location.path) {
            bail!("`{source}' to `{target}': is a subdirectory of itself");
        }
    }
    Ok(target)
}

/// All authorities of the emulated HDFS are one file system.
fn is_same_file_system(first: &FsPath, second: &FsPath) -> bool {
    let is_emulated = |location: &FsPath| location.is_hdfs() && !location.is_remote();
    first.file_system.prefix() == second.file_system.prefix() || is_emulated(first) && is_emulated(second)
}

struct Copier {
    allows_overwrite: bool,
    /// The directories that are being written. A source contains one if it contains the emulated HDFS, for example.
    target_directory_ids: Vec<FileId>,
}

impl Copier {
    fn new(arguments: &Arguments) -> Self {
        Self { allows_overwrite: arguments.has_flag("-f"), target_directory_ids: Vec::new() }
    }

    fn copy_sources(&mut self, shell: &mut Shell, sources: &[PathData], destination: &PathData) -> Result<()> {
        validate_destination(destination, sources.len(), self.allows_overwrite)?;
        shell.for_each(sources, |shell, source| self.copy(shell, source, &resolve_target(source, destination)?));
        Ok(())
    }

    fn copy(&mut self, shell: &mut Shell, source: &PathData, target: &PathData) -> Result<()> {
        if !source.is_directory() {
            return self.write_target(source.open()?, target);
        }
        if self.target_directory_ids.contains(&source.require_attributes()?.status.id) {
            bail!("`{source}' to `{target}': is a subdirectory of itself");
        }
        if target.exists() && !target.is_directory() {
            return Err(target.error(NOT_DIRECTORY));
        }
        let children = shell.list_children(source)?;
        let status = create_directories(&target.location)
            .and_then(|()| target.location.file_system.get_status(&target.location.path));
        self.target_directory_ids.push(status.map_err(|error| target.convert_error(error))?.id);
        shell.for_each(&children, |shell, child| {
            // Opening a pipe blocks until it has a writer, so only an operand may be one.
            if child.has_kind(FileKind::Special) {
                return Err(child.error("Is not a regular file"));
            }
            self.copy(shell, child, &target.look_up_child(&child.file_name())?)
        });
        self.target_directory_ids.pop();
        Ok(())
    }

    fn write_target(&self, source: OpenedFile, target: &PathData) -> Result<()> {
        if target.is_directory() || target.exists() && !self.allows_overwrite {
            return Err(target.error(FILE_EXISTS));
        }
        write_file(target, |writer| transfer::copy_file(source, writer).map_err(|error| target.convert_error(error)))
    }
}
