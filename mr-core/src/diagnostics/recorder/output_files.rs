//! The record and byte counts of the job's output files.

use std::collections::BTreeMap;

use super::excerpt;
use crate::paths::job_file_names::{PartName, TaskKind};

/// If an output has more files than this, several files share a row.
pub(crate) const MAX_ROWS_PER_OUTPUT: usize = 32;

/// The job's output files, in rows: the main output's, and then each named output's.
#[derive(Default)]
pub(crate) struct OutputFiles {
    /// Keyed by output index, whether reducers wrote the files, and row.
    rows: BTreeMap<(usize, bool, RowKey), FileRow>,
    path_row_count: usize,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum RowKey {
    /// The index of a range of part numbers.
    Numbers(usize),
    /// One file with a name chosen at run time.
    Path(String),
    /// All such files after the first [`MAX_ROWS_PER_OUTPUT`].
    OtherPaths,
}

/// One file, or several files of one output.
pub(crate) struct FileRow {
    pub output: usize,
    pub task: TaskKind,
    pub file_count: u64,
    /// Lines, unless the output has a format.
    pub record_count: u64,
    pub bytes: u64,
    /// Empty for [`RowKey::OtherPaths`].
    first_name: String,
    first_number: usize,
    last_number: usize,
}

impl FileRow {
    pub fn format_name(&self) -> String {
        let first_name = excerpt::format_text(self.first_name.as_bytes());
        match self.first_number == self.last_number {
            _ if first_name.is_empty() => "…".into(),
            true => first_name,
            false => format!("{first_name} … {:05}", self.last_number),
        }
    }
}

impl OutputFiles {
    /// Returns the row of `file`, which belongs to the output with index `output`. `part_count` is the number of part
    /// numbers, or `None` if the job chooses that output's file names at run time.
    pub fn get_or_insert_row(
        &mut self,
        file: PartName,
        output: usize,
        task: TaskKind,
        part_count: Option<usize>,
    ) -> &mut FileRow {
        let (mut name, number) = (file.to_string(), file.number);
        let row_key = match part_count {
            Some(count) => RowKey::Numbers(number / count.div_ceil(MAX_ROWS_PER_OUTPUT).max(1)),
            None => RowKey::Path(name.clone()),
        };
        let mut key = (output, task == TaskKind::Reduce, row_key);
        if part_count.is_none() && !self.rows.contains_key(&key) {
            if self.path_row_count < MAX_ROWS_PER_OUTPUT {
                self.path_row_count += 1;
            } else {
                (key.2, name) = (RowKey::OtherPaths, String::new());
            }
        }
        let row = self.rows.entry(key).or_insert_with(|| FileRow {
            output,
            task,
            file_count: 0,
            record_count: 0,
            bytes: 0,
            first_name: name.clone(),
            first_number: number,
            last_number: number,
        });
        if number < row.first_number {
            (row.first_name, row.first_number) = (name, number);
        }
        row.last_number = row.last_number.max(number);
        row
    }

    pub fn rows(&self) -> impl Iterator<Item = &FileRow> {
        self.rows.values()
    }
}
