//! The local files that describe a run: those of `--report` and `--counters`.
//!
//! A result file overwrites only an existing file of the same kind, because `--report *.txt out` is a likely mistake.

use std::{
    ffi::OsString,
    fs::{self, File},
    io::{self, ErrorKind, Write},
    path::{self, Path, PathBuf},
};

use anyhow::{Context, Result, bail, ensure};
use mr_io::{
    fs::{FileKind, FileSet, FsPath, uri::STANDARD_STREAM},
    platform::{access, files},
};
use serde_json::{Value, json};
use tempfile::NamedTempFile;

pub(crate) use crate::paths::result_kind::ResultKind;
use crate::{api::counters::Counters, output::FindReadFile, paths::job_file_names};

/// The maximum number of consecutive symbolic links that Linux follows.
const MAX_LINKS: usize = 40;

/// Rejects, before the job starts, each path in `files` that cannot or must not be written. Modifies nothing.
///
/// `outputs` are the output directories of all the steps. A file may be in one that does not exist yet.
pub(crate) fn validate_paths(
    files: &[(ResultKind, &Path)],
    outputs: &[FsPath],
    find_read_file: FindReadFile,
) -> Result<()> {
    let mut output_directories = Vec::new();
    for output in outputs.iter().filter(|output| !output.is_hdfs()) {
        output_directories.push(output.canonicalize()?.path);
    }
    let mut claimed_paths: Vec<PathBuf> = Vec::new();
    for &(kind, path) in files {
        let mut validate_path = || -> Result<()> {
            let destination = Destination::resolve(path)?;
            if path.is_file()
                && let Some(status) = FsPath::local(path).get_status()?
                && let Some(file) = find_read_file(&FileSet::new(vec![(status.id, FsPath::local(path))]))
            {
                bail!("it is one of the job's input files ({file}); choose another name");
            }
            let Destination::File(file) = destination else { return Ok(()) };
            for other_path in &claimed_paths {
                ensure!(!is_same_file(&file, other_path)?, "two options specify this path; give each its own");
            }
            check_directory(&file, &output_directories)?;
            check_replaceable(kind, &file)?;
            claimed_paths.push(file);
            Ok(())
        };
        validate_path().with_context(|| format_write_error(path))?;
    }
    Ok(())
}

/// Writes `{"group": {"name": value}}`.
pub(crate) fn write_counters(path: &Path, counters: &Counters) -> Result<()> {
    let mut groups: Value = json!({});
    for (group, name, value) in counters.signed() {
        groups[group][name] = serde_json::json!(value);
    }
    write_file(ResultKind::Counters, path, &format!("{groups:#}\n"))
}

/// Writes `text` to a `path` that [`validate_paths`] has accepted.
pub(crate) fn write_file(kind: ResultKind, path: &Path, text: &str) -> Result<()> {
    let try_write = || -> Result<()> {
        match Destination::resolve(path)? {
            Destination::StandardOutput => io::stdout().write_all(text.as_bytes())?,
            Destination::StandardError => io::stderr().write_all(text.as_bytes())?,
            Destination::Stream => File::options().append(true).open(path)?.write_all(text.as_bytes())?,
            Destination::File(file) => {
                // Another file may have been created at this path while the job ran.
                check_replaceable(kind, &file)?;
                replace_file(&file, text)?;
            }
        }
        Ok(())
    };
    try_write().with_context(|| format_write_error(path))
}

fn format_write_error(path: &Path) -> String {
    format!("cannot write {}", path.display())
}

/// The target that a path resolves to.
enum Destination {
    StandardOutput,
    StandardError,
    /// A pipe, a terminal, or a descriptor that the shell opened. It is opened for appending, so no data is lost.
    Stream,
    /// The canonical path of a regular file, which need not exist.
    File(PathBuf),
}

impl Destination {
    fn resolve(path: &Path) -> Result<Self> {
        ensure!(path != STANDARD_STREAM, "name a file, or /dev/stdout for standard output");
        ensure!(!path.to_string_lossy().ends_with(path::is_separator), "it names a directory");
        // Links are resolved one at a time, because the last may point to a file that does not exist yet.
        let mut path = path::absolute(path)?;
        for _ in 0..MAX_LINKS {
            let (Some(directory), Some(name)) = (path.parent(), path.file_name()) else { bail!("it is a directory") };
            let (directory, name) = (FsPath::local(directory).canonicalize()?.path, OsString::from(name));
            if directory == Path::new("/dev/fd") || (directory.starts_with("/proc") && directory.ends_with("fd")) {
                ensure!(name != "0", "it is standard input; choose another name");
                fs::metadata(&path)?;
                return Ok(match name.to_str() {
                    Some("1") => Self::StandardOutput,
                    Some("2") => Self::StandardError,
                    _ => Self::Stream,
                });
            }
            path = directory.join(name);
            match fs::symlink_metadata(&path) {
                Ok(file_metadata) if file_metadata.is_symlink() => path = directory.join(fs::read_link(&path)?),
                Ok(file_metadata) if file_metadata.is_dir() => bail!("it is a directory"),
                Ok(file_metadata) if files::is_stream(&file_metadata) => return Ok(Self::Stream),
                Ok(file_metadata) if !file_metadata.is_file() => bail!("it is not a regular file; choose another name"),
                Err(error) if error.kind() != ErrorKind::NotFound => return Err(error.into()),
                _ => return Ok(Self::File(path)),
            }
        }
        bail!("its symbolic links form a loop")
    }
}

fn is_same_file(first_path: &Path, other_path: &Path) -> Result<bool> {
    let (first_path, other_path) = (FsPath::local(first_path), FsPath::local(other_path));
    Ok(match (first_path.get_status()?, other_path.get_status()?) {
        (Some(status), Some(other_status)) => status.id == other_status.id && first_path.is_same_file(&other_path),
        _ => first_path.path == other_path.path,
    })
}

/// Checks that the parent directory of `file` is writable or will be created, and that `file` does not collide with the
/// job's output.
fn check_directory(file: &Path, output_directories: &[PathBuf]) -> Result<()> {
    let contains_output = |path: &Path| output_directories.iter().any(|output| output.starts_with(path));
    ensure!(!contains_output(file), "it is the job's output directory, or a directory above it");
    let directory = file.parent().unwrap_or(file);
    let is_in_output_directory =
        output_directories.iter().any(|output| output == directory) || directory.join(job_file_names::SUCCESS).exists();
    ensure!(
        !is_in_output_directory || !file.file_name().is_some_and(job_file_names::is_job_output),
        "that name belongs to a job's output; choose another name"
    );
    if !directory.is_dir() {
        ensure!(contains_output(directory), "its directory does not exist");
    } else if !file.exists() {
        tempfile::tempfile_in(directory)?;
    }
    Ok(())
}

/// Checks that `file` is absent, or is writable and either of the same `kind` or empty (as created by `mktemp`).
fn check_replaceable(kind: ResultKind, file: &Path) -> Result<()> {
    let Some(status) = FsPath::local(file).get_status()? else { return Ok(()) };
    ensure!(
        (status.len == 0 && status.kind == FileKind::File) || kind.matches(file)?,
        "it already exists and is not an earlier {}; choose another name, or remove it",
        kind.display_name()
    );
    File::options().write(true).open(file)?;
    Ok(())
}

/// Writes a temporary file and renames it to `file`, so that a failure leaves the existing file intact.
fn replace_file(file: &Path, text: &str) -> io::Result<()> {
    let directory = file.parent().unwrap_or(file);
    // The directory may be the output of a later step of a chain.
    fs::create_dir_all(directory)?;
    let file_exists = file.exists();
    // An existing file is overwritten in place if it cannot be replaced: if its directory is read-only, if another user
    // owns it, or if it is mounted into a container.
    let mut temp_file = match create_temp_file(directory) {
        Err(error)
            if file_exists && matches!(error.kind(), ErrorKind::PermissionDenied | ErrorKind::ReadOnlyFilesystem) =>
        {
            return fs::write(file, text);
        }
        temp_file => temp_file?,
    };
    if file_exists && access::copy_access(file, temp_file.path()).is_err() {
        return fs::write(file, text);
    }
    temp_file.as_file_mut().write_all(text.as_bytes())?;
    let (written_file, temp_path) = temp_file.into_parts();
    files::close(written_file)?;
    match temp_path.persist(file) {
        Err(persist_error) if persist_error.error.kind() == ErrorKind::ResourceBusy => fs::write(file, text),
        rename_result => rename_result.map_err(|persist_error| persist_error.error),
    }
}

/// Creates a temporary file in `directory` that, unlike most temporary files, has the default permissions.
fn create_temp_file(directory: &Path) -> io::Result<NamedTempFile> {
    tempfile::Builder::new()
        .prefix(job_file_names::UNFINISHED_RESULT_PREFIX)
        .make_in(directory, |path| File::create_new(path))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn counters_are_written_as_json_by_group() {
        let directory = tempfile::tempdir().unwrap();
        let file = directory.path().join("counters.json");
        let mut counters = Counters::default();
        counters.add_named_counter("My \"group\"", "Most", u64::MAX);
        write_counters(&file, &counters).unwrap();
        let json: Value = serde_json::from_slice(&fs::read(&file).unwrap()).unwrap();
        assert_eq!(json["My \"group\""]["Most"], u64::MAX);
        assert_eq!(json["Map-Reduce Framework"]["Map input records"], 0);
        assert!(ResultKind::Counters.matches(&file).unwrap() && !ResultKind::Report.matches(&file).unwrap());
    }
}
