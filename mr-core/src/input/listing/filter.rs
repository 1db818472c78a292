//! Selects the directory entries to skip. A file that the user names explicitly is never filtered.

use std::{ffi::OsStr, io::Read};

use anyhow::{Result, ensure};
use mr_io::{
    fs::{FileId, FileKind, FileStatus, FsPath},
    sequence_file::is_sequence_file,
};

use super::{Request, exclusion::Exclusions, skipped_files::SkippedFiles};
use crate::paths::{job_file_names, result_kind::ResultKind};

/// Names that operating systems create in user directories, in lower case.
const SYSTEM_NAMES: [&str; 8] = [
    "thumbs.db",
    "ehthumbs.db",
    "ehthumbs_vista.db",
    "desktop.ini",
    "$recycle.bin",
    "system volume information",
    "icon\r",
    "lost+found",
];

/// Suffixes of files that `hadoop fs -put`, Chrome or WinSCP is still writing.
const UNFINISHED_SUFFIXES: [&str; 3] = ["._COPYING_", ".crdownload", ".filepart"];

/// The SequenceFile that holds the records of a MapFile, which is a directory.
const MAP_FILE_DATA: &str = "data";
/// The index files of a MapFile. Only a BloomMapFile has the second.
const MAP_FILE_INDEXES: [&str; 2] = ["index", "bloom"];

pub(super) struct Filter {
    exclusions: Exclusions,
    /// The number of entries that `exclusions` have matched.
    pub excluded_count: usize,
    reads_hidden: bool,
    reads_map_file_indexes: bool,
    /// Whether to read the report and the counters file in another job's output.
    pub reads_result_files: bool,
    /// The directories that the job will replace.
    outputs: Vec<(FsPath, FileId)>,
    hidden_files: SkippedFiles,
    system_files: SkippedFiles,
    special_files: SkippedFiles,
    result_files: SkippedFiles,
    map_file_indexes: SkippedFiles,
}

impl Filter {
    pub(super) fn new(request: &Request) -> Result<Self> {
        // Errors are ignored here, because output validation reports them.
        let attach_id = |output: &FsPath| Some((output.clone(), output.get_status().ok()??.id));
        Ok(Self {
            exclusions: Exclusions::parse(request.excluded_globs)?,
            excluded_count: 0,
            reads_hidden: request.reads_hidden,
            reads_map_file_indexes: request.reads_map_file_indexes,
            reads_result_files: false,
            outputs: request.outputs_to_skip.iter().filter_map(attach_id).collect(),
            hidden_files: SkippedFiles::default(),
            system_files: SkippedFiles::default(),
            special_files: SkippedFiles::default(),
            result_files: SkippedFiles::default(),
            map_file_indexes: SkippedFiles::default(),
        })
    }

    /// Whether to skip `name`, found by a directory scan or a wildcard. A pattern like `_*` sets `is_hidden_requested`.
    pub(super) fn skips_name(&mut self, directory: &FsPath, name: &OsStr, is_hidden_requested: bool) -> bool {
        if job_file_names::is_staging(name) {
            return true;
        }
        if self.exclusions.matches(&directory.path, name) {
            self.excluded_count += 1;
            return true;
        }
        if !self.reads_map_file_indexes && MAP_FILE_INDEXES.iter().any(|index| name == *index) && is_map_file(directory)
        {
            self.map_file_indexes.add(&directory.join(name));
            return true;
        }
        if self.reads_hidden {
            return false;
        }
        if job_file_names::is_hidden(name) && !is_hidden_requested {
            if !job_file_names::is_hadoop_marker(name) {
                self.hidden_files.add(&directory.join(name));
            }
            return true;
        }
        let is_system_file = SYSTEM_NAMES.iter().any(|system_name| name.eq_ignore_ascii_case(system_name))
            || UNFINISHED_SUFFIXES.iter().any(|suffix| name.as_encoded_bytes().ends_with(suffix.as_bytes()));
        if is_system_file {
            self.system_files.add(&directory.join(name));
        }
        is_system_file
    }

    pub(super) fn is_current_job_output(&self, entry: &FsPath, status: FileStatus) -> bool {
        status.kind == FileKind::Directory
            && self.outputs.iter().any(|(output, id)| *id == status.id && output.is_same_file(entry))
    }

    /// Whether to skip `file`, in another job's output, because it is that job's report or counters file.
    pub(super) fn skips_result_file(&mut self, file: &FsPath, status: FileStatus) -> bool {
        let is_result_file = !self.reads_result_files
            && status.kind == FileKind::File
            && !file.path.file_name().is_some_and(job_file_names::is_job_output)
            && ResultKind::matches_any(file);
        if is_result_file {
            self.result_files.add(file);
        }
        is_result_file
    }

    /// Skips a pipe, socket or device. If it has no writer, the job would block indefinitely.
    pub(super) fn skip_special_file(&mut self, file: &FsPath) {
        self.special_files.add(file);
    }

    /// The number of skipped names that `--hidden` would have included.
    pub(super) fn hidden_count(&self) -> usize {
        self.hidden_files.count() + self.system_files.count()
    }

    pub(super) fn log_warnings(&self) {
        self.hidden_files.log_warning("names that start with _ or .", "--hidden reads them");
        self.system_files.log_warning("unfinished copies and system files", "--hidden reads them");
        self.special_files.log_warning("pipes, sockets and devices in directories", "name one directly to read it");
        self.result_files.log_warning("reports and counters in a job's output", "name one as an input to read it");
        self.map_file_indexes.log_warning("the indexes of MapFiles", "name one as an input to read it");
    }
}

/// Whether `directory` has a SequenceFile named `data` and a file named `index`.
fn is_map_file(directory: &FsPath) -> bool {
    let is_file =
        |name| directory.join(name).get_status().ok().flatten().is_some_and(|status| status.kind == FileKind::File);
    if !is_file(MAP_FILE_DATA) || !is_file(MAP_FILE_INDEXES[0]) {
        return false;
    }
    // If `data` cannot be read, the job reports that.
    let mut head = Vec::new();
    let opened_file = directory.file_system.open(&directory.path.join(MAP_FILE_DATA));
    opened_file.and_then(|opened_file| opened_file.into_reader().take(16).read_to_end(&mut head)).is_ok()
        && is_sequence_file(&head)
}

/// Whether `directory` is a job's finished output, and local as reports and counters files are.
pub(super) fn may_contain_result_files(directory: &FsPath) -> bool {
    !directory.is_hdfs() && directory.join(job_file_names::SUCCESS).exists().unwrap_or(false)
}

/// Fails if the entry `name` shows that a job has moved only some of its parts into `directory`.
pub(super) fn reject_partial_commit(directory: &FsPath, name: &OsStr) -> Result<()> {
    if name == job_file_names::IN_PLACE_STAGING {
        let has_commit_started = directory.join(name).join(job_file_names::PREVIOUS_OUTPUT).exists().unwrap_or(false);
        ensure!(
            !has_commit_started || directory.join(job_file_names::SUCCESS).exists()?,
            "cannot read {directory}: a job has only half replaced the output in it; \
             wait for that job, or run it again if it was killed"
        );
    }
    Ok(())
}
