//! Bad records, and the line numbers that identify them.
//!
//! A worker knows only a line's index in its morsel. The line number in the file is computed at the end, from the line
//! counts of the preceding morsels.

use anyhow::Error;

use crate::{
    error::{Fatal, JobError, RecordLocation, TaskStep},
    input::{InputPlan, Position},
};

/// The maximum number of skipped records that are logged.
const MAX_DISPLAYED_RECORDS: usize = 5;

#[derive(Debug, thiserror::Error)]
#[error("{cause:#}")]
pub(super) struct BadRecord {
    pub position: Position,
    /// `None` if the whole file is bad.
    pub excerpt: Option<Excerpt>,
    pub cause: Error,
}

/// A record's quoted prefix and its position.
#[derive(Debug)]
pub(super) struct Excerpt {
    /// The index of the record's first line in its morsel.
    pub index: u64,
    /// Its byte offset in its file.
    pub offset: u64,
    pub quoted_text: String,
}

/// Creates the error for a record that fails the job. `text` is the record's quoted prefix.
pub(crate) fn make_record_error(file: String, location: RecordLocation, text: String, cause: Error) -> Error {
    match (cause.downcast::<Fatal>(), location) {
        (Ok(Fatal(cause)), _) => {
            cause.context(JobError::Mapper { file, step: TaskStep::At(format!("{location}: {text}")) })
        }
        (Err(cause), RecordLocation::Line(line)) => cause.context(JobError::BadRecord { file, line, text }),
        (Err(cause), RecordLocation::Record { number, offset }) => {
            cause.context(JobError::BadNonLineRecord { file, number, offset, text })
        }
    }
}

/// The morsels' line counts and the first skipped records, for one worker or merged over all workers.
#[derive(Default)]
pub(super) struct LineCounts {
    ranges: Vec<PositionRange>,
    skipped_records: Vec<BadRecord>,
}

/// A contiguous range of positions in one file.
struct PositionRange {
    file: usize,
    start: Position,
    next: Position,
    line_count: u64,
}

impl LineCounts {
    /// Adds the line count of a `position` that precedes the last morsel of `file`.
    pub fn add(&mut self, file: usize, position: Position, next: Position, line_count: u64) {
        // A morsel with a skipped record starts a new range, so that its lines can be excluded from a prefix sum.
        let has_skipped_record = self.skipped_records.iter().any(|record| record.position == position);
        match self.ranges.last_mut() {
            Some(last_range) if (last_range.file, last_range.next) == (file, position) && !has_skipped_record => {
                (last_range.next, last_range.line_count) = (next, last_range.line_count + line_count);
            }
            _ if line_count == 0 => {}
            _ => self.ranges.push(PositionRange { file, start: position, next, line_count }),
        }
    }

    /// Calls `create_record` only if a record at `position` is among the first `MAX_DISPLAYED_RECORDS`.
    pub fn add_skipped_record(&mut self, position: Position, create_record: impl FnOnce() -> BadRecord) {
        if self
            .skipped_records
            .get(MAX_DISPLAYED_RECORDS - 1)
            .is_some_and(|last_record| last_record.position <= position)
        {
            return;
        }
        self.skipped_records.push(create_record());
        self.skipped_records.sort_by_key(|record| record.position);
        self.skipped_records.truncate(MAX_DISPLAYED_RECORDS);
    }

    pub fn merge(&mut self, other: Self) {
        self.ranges.extend(other.ranges);
        other.skipped_records.into_iter().for_each(|record| self.add_skipped_record(record.position, || record));
    }

    /// Converts `record` to an error with its file and line number. All preceding morsels must have been mapped.
    pub fn to_error(&self, record: BadRecord, input: &InputPlan) -> Error {
        let file = input.splits[record.position.split].file;
        let path = input.files[file].to_string();
        let Some(Excerpt { index, offset, quoted_text }) = record.excerpt else {
            return record.cause.context(JobError::BadFile { file: path });
        };
        let earlier_ranges = self.ranges.iter().filter(|range| range.file == file && range.start < record.position);
        let lines_before: u64 = earlier_ranges.map(|range| range.line_count).sum();
        let location = input.reader_config(file).locate_record(lines_before + index + 1, offset);
        make_record_error(path, location, quoted_text, record.cause)
    }

    pub fn report_skipped_records(mut self, skipped_count: u64, input: &InputPlan) {
        for record in std::mem::take(&mut self.skipped_records) {
            log::warn!("skipped a bad record: {:#}", self.to_error(record, input));
        }
        if skipped_count > MAX_DISPLAYED_RECORDS as u64 {
            log::warn!("skipped {skipped_count} bad records in all");
        }
    }
}
