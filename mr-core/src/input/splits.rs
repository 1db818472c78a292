//! Divides the input into splits as Hadoop does, and the splits into morsels for the workers.
//!
//! A job can observe the splits, since each has its own mapper. It cannot observe the morsels.

use std::{cmp::Reverse, ops::Range, sync::Arc};

use anyhow::{Result, ensure};
use mr_io::{compress::CompressedFormat, encoding::peek_head};

use super::{
    InputFile,
    block_reader::{OpenFile, add_file_context, read_records},
    long_records::ReadLimits,
    reader_config::ReaderConfig,
};
use crate::api::{InputSplit, Splitting};

/// The block size that Hadoop assumes of local files.
const LOCAL_BLOCK_SIZE: u64 = 32 << 20;
/// Many morsels per thread balance the load, so that the threads finish together.
const MORSELS_PER_THREAD: u64 = 16;
const MORSEL_BYTES: Range<u64> = 16 << 10..4 << 20;

/// Hadoop's settings for the size of a split.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct SplitRule {
    pub min: u64,
    pub max: u64,
    /// The old API's `mapreduce.job.maps`, which overrides `max`. `None` in the new API.
    pub map_count: Option<u64>,
    /// `fs.local.block.size`
    pub local_block_size: Option<u64>,
}

impl SplitRule {
    /// The block size, capped by the maximum and then raised to the minimum.
    pub fn compute_split_size(&self, block_size: Option<u64>, total_bytes: u64) -> u64 {
        let max = self.map_count.map_or(self.max, |map_count| total_bytes / map_count.max(1));
        block_size.or(self.local_block_size).unwrap_or(LOCAL_BLOCK_SIZE).min(max).max(self.min).max(1)
    }

    /// Whether the minimum split size keeps a file of `len` bytes in one split, whatever the block size.
    pub fn forbids_splitting(&self, len: u64) -> bool {
        self.min > 1 && Self::compute_splits(len, self.min).nth(1).is_none()
    }

    /// Returns the splits of a plain file of `len` bytes. The last may be up to 10% larger than `size`.
    fn compute_splits(len: u64, size: u64) -> impl Iterator<Item = Range<u64>> {
        let mut start = 0;
        std::iter::from_fn(move || {
            let end = if (len - start) as f64 / size as f64 > 1.1 { start + size } else { len };
            (start < len).then(|| std::mem::replace(&mut start, end)..end)
        })
    }
}

#[derive(Clone)]
pub(crate) struct Split {
    /// The file's index in [`InputPlan::files`].
    pub file: usize,
    pub start: u64,
    pub len: u64,
    /// The global index of its first morsel.
    pub(super) first_morsel: usize,
    /// The number of its map task.
    pub task: u32,
    /// Whether the file is read from its start to its end. If not, it is known to be plain, and is read by offsets.
    pub(super) is_whole_file: bool,
}

impl Split {
    /// Returns the split as a mapper sees it. `path` is the URI of its file.
    pub fn describe(&self, path: Arc<str>) -> InputSplit {
        InputSplit { path, start: self.start, length: self.len, task: self.task as usize }
    }

    /// Returns the index, in one file's `splits`, of the split that reads the record at `offset`.
    pub fn find_containing_split(splits: &[Self], offset: u64) -> usize {
        splits.partition_point(|split| split.start + split.len < offset).min(splits.len().saturating_sub(1))
    }
}

/// The files, splits and morsels that a job will read.
pub(crate) struct InputPlan {
    pub files: Vec<InputFile>,
    /// For each mapper, its reader configuration and the exclusive end index of its files.
    reader_configs: Vec<(ReaderConfig, usize)>,
    pub splits: Vec<Split>,
    pub(super) morsel_bytes: u64,
    pub morsel_count: usize,
    /// Whether some file is known to be compressed.
    pub has_compressed_file: bool,
}

impl InputPlan {
    /// Takes each mapper's files and reader configuration. [`Self::plan_splits`] computes the splits.
    pub fn new(inputs: Vec<(Vec<InputFile>, ReaderConfig)>) -> Self {
        let (mut files, mut reader_configs) = (Vec::new(), Vec::new());
        for (mapper_files, config) in inputs {
            if files.is_empty() {
                files = mapper_files
            } else {
                files.extend(mapper_files)
            }
            reader_configs.push((config, files.len()));
        }
        Self {
            files,
            reader_configs,
            splits: Vec::new(),
            morsel_bytes: MORSEL_BYTES.end,
            morsel_count: 0,
            has_compressed_file: false,
        }
    }

    /// The index of the mapper that reads the file at index `file`.
    pub fn mapper_index(&self, file: usize) -> usize {
        self.reader_configs.partition_point(|(_, end)| *end <= file)
    }

    pub fn reader_config(&self, file: usize) -> &ReaderConfig {
        &self.reader_configs[self.mapper_index(file)].0
    }

    /// The total input size, or `None` if a file's length is unknown until it is read.
    pub fn total_bytes(&self) -> Option<u64> {
        self.files.iter().map(InputFile::len).sum()
    }

    pub fn describe_split(&self, split_index: usize) -> InputSplit {
        let split = &self.splits[split_index];
        split.describe(self.files[split.file].uri().into())
    }

    /// Returns the splits of the file at index `file`.
    pub fn get_file_splits(&self, file: usize) -> &[Split] {
        let find_first_split = |file| self.splits.partition_point(|split| split.file < file);
        &self.splits[find_first_split(file)..find_first_split(file + 1)]
    }

    pub fn starts_file(&self, split: usize) -> bool {
        split == 0 || self.splits[split - 1].file != self.splits[split].file
    }

    pub fn ends_file(&self, split: usize) -> bool {
        split + 1 == self.splits.len() || self.starts_file(split + 1)
    }

    /// The index of the first morsel of `split`, or the morsel count if `split` is past the end.
    pub(super) fn get_first_morsel(&self, split: usize) -> usize {
        self.splits.get(split).map_or(self.morsel_count, |split| split.first_morsel)
    }

    /// Computes the splits within `max_bytes` of memory. Reads the head of each file that needs splitting.
    pub fn plan_splits(
        &mut self,
        rule: SplitRule,
        thread_count: usize,
        max_bytes: usize,
        limits: &ReadLimits,
    ) -> Result<()> {
        let total_bytes: u64 = self.files.iter().filter_map(InputFile::len).sum();
        self.morsel_bytes =
            (total_bytes / thread_count as u64 / MORSELS_PER_THREAD).clamp(MORSEL_BYTES.start, MORSEL_BYTES.end);
        let mut planner = SplitPlanner { splits: Vec::with_capacity(self.files.len()), morsel_count: 0, max_bytes };
        let mut has_compressed_file = false;
        for (file_index, file) in self.files.iter().enumerate() {
            let (config, len) = (self.reader_config(file_index), file.len().unwrap_or(0));
            let morsel_bytes = if config.is_parallel { self.morsel_bytes } else { u64::MAX };
            let split_bytes = if config.splitting == Splitting::Never {
                u64::MAX
            } else {
                rule.compute_split_size(file.block_size(), total_bytes)
            };
            let splits_by_records = matches!(config.splitting, Splitting::ByRecords(_));
            // `NLineInputFormat` creates no split for an empty file. In the new API each file has a part file, so it
            // needs a split.
            if splits_by_records && file.len() == Some(0) && rule.map_count.is_some() {
                continue;
            }
            let section = file.section();

            let mut is_compressed = len > 0 && CompressedFormat::from_suffix(file.label()).is_some();
            let needs_splitting =
                splits_by_records && len > 0 || len > split_bytes.min(morsel_bytes) || section.bytes != (0..len);
            let is_plain = needs_splitting && {
                let head = read_head(file).map_err(|error| add_file_context(file, error))?;
                is_compressed = config.detect_compression(&head, file.label()).is_some();
                config.has_splittable_records()
                    && (config.reads_lines() || !splits_by_records)
                    && config.is_directly_readable(&head, file.label())
            };
            has_compressed_file |= is_compressed;
            let mut add_split = |bytes: Range<u64>| planner.add(file_index, bytes, Some(morsel_bytes));
            match config.splitting {
                _ if !is_plain && section.bytes.start > 0 => planner.add(file_index, len..len, Some(u64::MAX))?,
                _ if !is_plain => planner.add(file_index, 0..len, None)?,
                _ if section.bytes != (0..len) => add_split(section.bytes)?,
                Splitting::ByRecords(count) => split_by_records(file, config, count, limits, &mut add_split)?,
                Splitting::BySize | Splitting::Never => {
                    SplitRule::compute_splits(len, split_bytes).try_for_each(add_split)?
                }
            }
        }
        (self.splits, self.morsel_count, self.has_compressed_file) =
            (planner.splits, planner.morsel_count, has_compressed_file);
        if rule.map_count.is_some() {
            self.assign_task_ids_by_size();
        }
        Ok(())
    }

    fn assign_task_ids_by_size(&mut self) {
        let mut order: Vec<usize> = (0..self.splits.len()).collect();
        order.sort_by_key(|&split| Reverse(self.splits[split].len));
        for (task, split) in order.into_iter().enumerate() {
            self.splits[split].task = task as u32;
        }
    }
}

struct SplitPlanner {
    splits: Vec<Split>,
    morsel_count: usize,
    max_bytes: usize,
}

impl SplitPlanner {
    /// `morsel_bytes` is `None` for a file that is read as a whole.
    fn add(&mut self, file: usize, bytes: Range<u64>, morsel_bytes: Option<u64>) -> Result<()> {
        let count = self.splits.len();
        ensure!(
            count < self.splits.capacity() || 3 * count * size_of::<Split>() <= self.max_bytes && count < 1 << 31,
            "the input has over {count} splits, the maximum for this memory limit; increase the split size, or increase --memory"
        );
        let (start, len, is_whole_file) = (bytes.start, bytes.end - bytes.start, morsel_bytes.is_none());
        self.splits.push(Split {
            file,
            start,
            len,
            first_morsel: self.morsel_count,
            task: count as u32,
            is_whole_file,
        });
        self.morsel_count += len.div_ceil(morsel_bytes.unwrap_or(u64::MAX)).max(1) as usize;
        Ok(())
    }
}

fn read_head(file: &InputFile) -> Result<Vec<u8>> {
    match OpenFile::open(file, 1)? {
        OpenFile::Seekable(snapshot) => Ok(snapshot.head()?.into()),
        OpenFile::Pipe(bytes) => Ok(peek_head(bytes)?.0),
    }
}

/// A split owns the lines that start after its first byte, so each starts one byte before its first line.
fn split_by_records(
    file: &InputFile,
    config: &ReaderConfig,
    count: u64,
    limits: &ReadLimits,
    add_split: &mut impl FnMut(Range<u64>) -> Result<()>,
) -> Result<()> {
    let (listed_len, mut start, mut record_count) = (file.len().unwrap_or(0), 0, 0);
    read_records(file, config, limits, |block| {
        for index in 0..block.len() {
            let offset = block.get(index).0;
            // Bytes appended since the listing belong to the last split.
            if offset >= listed_len {
                return Ok(false);
            }
            if record_count > 0 && record_count % count == 0 {
                add_split(start..offset - 1)?;
                start = offset - 1;
            }
            record_count += 1;
        }
        Ok(true)
    })?;
    add_split(start..listed_len)
}
