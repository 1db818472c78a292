//! A small sample of a job's input, for `--check`: the first records of some of each mapper's files.

use std::sync::Arc;

use mr_io::compress::{Codec, CompressedFormat, DecoderMemory};

use super::OwnedRecord;
use crate::{
    api::{InputSplit, Splitting},
    exec::resolve_memory_limit,
    input::{InputPlan, ReadLimits, Split, read_records},
    job::settings::ResolvedJob,
};

/// The byte budget shared by each mapper's files. Each file may exceed its share to complete a record.
const SAMPLE_BYTES_PER_MAPPER: usize = 64 << 10;

/// An input file, or a part of one, that is held in memory.
#[derive(Clone)]
pub(crate) struct SampleFile {
    pub label: String,
    /// Its full path, as reported by a mapper's split.
    pub uri: Arc<str>,
    /// The index of the mapper that reads it.
    pub mapper: usize,
    /// The splits that the engine has planned for the whole file.
    pub splits: Arc<[Split]>,
    /// The reason why no cluster could split the file differently, or `None` if one could.
    pub fixed_splits_reason: Option<&'static str>,
    /// Whether a record belongs to the split of the byte before it, and not to that of its first byte.
    pub reads_lines: bool,
    pub records: Vec<OwnedRecord>,
}

impl SampleFile {
    pub fn from_input(job: &ResolvedJob, input: &InputPlan, file_index: usize, records: Vec<OwnedRecord>) -> Self {
        let (file, config) = (&input.files[file_index], input.reader_config(file_index));
        let compute_sampled_len = || records.last().map_or(0, |record| record.offset + record.bytes.len() as u64 + 1);
        let compression = CompressedFormat::from_suffix(file.label());
        let fixed_splits_reason = if config.splitting != Splitting::BySize || !config.has_splittable_records() {
            Some("the input format determines the splits")
        } else if compression.is_some_and(|format| format != CompressedFormat::Codec(Codec::Bzip2)) {
            Some("the compression codec is not splittable")
        } else if job.settings.input.split_rule.forbids_splitting(file.len().unwrap_or_else(compute_sampled_len)) {
            Some("the minimum split size keeps each file in one split")
        } else {
            None
        };
        Self {
            label: file.label().into(),
            uri: file.uri().into(),
            mapper: input.mapper_index(file_index),
            splits: input.get_file_splits(file_index).into(),
            fixed_splits_reason,
            reads_lines: config.reads_lines(),
            records,
        }
    }

    /// Returns a copy of this file's metadata with `records`.
    pub fn with_records(&self, records: Vec<OwnedRecord>) -> Self {
        Self { label: self.label.clone(), uri: self.uri.clone(), splits: self.splits.clone(), records, ..*self }
    }

    /// Returns each planned split with its records, even if it has none.
    pub(super) fn assign_to_splits(&self) -> Vec<(InputSplit, &[OwnedRecord])> {
        let (mut remaining_records, mut assignments) = (&self.records[..], Vec::new());
        for (index, split) in self.splits.iter().enumerate() {
            let record_count = remaining_records.partition_point(|record| self.find_containing_split(record) <= index);
            let records;
            (records, remaining_records) = remaining_records.split_at(record_count);
            assignments.push((split.describe(self.uri.clone()), records));
        }
        assignments
    }

    /// Divides the records into at most `max_splits` splits, numbered from `first_task`. If the splits are fixed,
    /// returns instead the planned splits that have records.
    pub(super) fn resplit(&self, max_splits: usize, first_task: usize) -> Vec<(InputSplit, &[OwnedRecord])> {
        let mut assignments = Vec::new();
        if self.fixed_splits_reason.is_some() {
            for records in self.records.chunk_by(|a, b| self.find_containing_split(a) == self.find_containing_split(b))
            {
                // A file that was empty at listing time may have no split.
                let split = self.splits.get(self.find_containing_split(&records[0]));
                assignments.extend(split.map(|split| (split.describe(self.uri.clone()), records)));
            }
            return assignments;
        }
        for records in self.records.chunks(self.records.len().div_ceil(max_splits).max(1)) {
            let start = records[0].offset.saturating_sub(1);
            let length = records.iter().map(|record| record.bytes.len() as u64 + 1).sum();
            let task = first_task + assignments.len();
            assignments.push((InputSplit { path: self.uri.clone(), start, length, task }, records));
        }
        assignments
    }

    fn find_containing_split(&self, record: &OwnedRecord) -> usize {
        Split::find_containing_split(&self.splits, record.offset + u64::from(!self.reads_lines))
    }
}

pub(crate) struct Sample {
    pub files: Vec<SampleFile>,
    /// Whether these are all the records of the input.
    pub is_complete: bool,
}

/// The limits of a sample, for each mapper.
#[derive(Clone, Copy)]
pub(crate) struct SampleSize {
    pub file_count: usize,
    /// This applies to a format that ends a split after a number of records.
    pub split_count: usize,
}

/// Returns the limits for reading records for the simulator, whose map phase multiplies their size.
pub(crate) fn get_sample_read_limits(job: &ResolvedJob) -> ReadLimits {
    let memory_limit = resolve_memory_limit(&job.settings.resources);
    ReadLimits::single_threaded(
        (memory_limit / 256).clamp(128 << 10, 1 << 20),
        (memory_limit / 4).max(DecoderMemory::MIN_BYTES),
    )
}

/// Reads the sample. Pipes must be replayable, or the job loses the data that is read here.
pub(crate) fn read_sample(job: &ResolvedJob, input: &InputPlan, size: SampleSize) -> Sample {
    let (limits, mut has_pipe) = (get_sample_read_limits(job), false);
    let (mut files, mut finished_file_count, mut first_file_index) = (Vec::new(), 0, 0);
    for (mapper, format) in job.reader_configs.iter().enumerate() {
        let mapper_file_count =
            (first_file_index..input.files.len()).take_while(|&file| input.mapper_index(file) == mapper).count();
        let (sampled_file_count, mut bytes) = (mapper_file_count.min(size.file_count), 0);
        for step in 0..sampled_file_count {
            let file_index = first_file_index + step * mapper_file_count / sampled_file_count;
            let file = &input.files[file_index];
            // The writer of a second pipe may be blocked until the first pipe is read to EOF.
            if bytes > 2 * limits.max_record_len || file.len().is_none() && std::mem::replace(&mut has_pipe, true) {
                continue;
            }
            let max_records = match format.splitting {
                Splitting::ByRecords(records) => {
                    (records as usize).saturating_mul(size.split_count.div_ceil(sampled_file_count))
                }
                _ => usize::MAX,
            };
            let (mut records, end, mut is_truncated) =
                (Vec::new(), bytes + SAMPLE_BYTES_PER_MAPPER / sampled_file_count, false);
            // Read and decoding errors are ignored here; the job itself reports them.
            let read_result = read_records(file, format, &limits, |block| {
                for record in OwnedRecord::copy_from_block(block) {
                    is_truncated = bytes >= end || records.len() >= max_records;
                    if is_truncated {
                        return Ok(false);
                    }
                    bytes += record.bytes.len() + 1;
                    records.push(record);
                }
                Ok(true)
            });
            finished_file_count += usize::from(read_result.is_ok() && !is_truncated);
            files.push(SampleFile::from_input(job, input, file_index, records));
        }
        first_file_index += mapper_file_count;
    }
    files.retain(|file| !file.records.is_empty());
    Sample { files, is_complete: finished_file_count == input.files.len() }
}
