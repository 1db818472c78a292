//! Assigns splits to map tasks, in input order.

use std::ops::Range;

use anyhow::{Context, Result};
use mr_io::compress::CompressedFormat;
use serde_json::json;

use crate::{
    input::{InputFile, InputPlan, Section},
    paths::resolver::PathResolver,
};

/// The target input size of a task: enough to amortize the seconds that a container takes to start.
const TASK_BYTES: u64 = 256 << 20;
/// The cost of opening a file, as the number of bytes that can be mapped in the same time.
const FILE_OPEN_COST_BYTES: u64 = 256 << 10;
/// The estimated ratio of decompressed to compressed size.
const COMPRESSION_RATIO: u64 = 4;

/// A file's URI, label and length, and one of its splits.
type SplitEntry = (String, String, u64, Range<u64>);

/// Returns one JSON line for each map task. There is at least one task, so that Hadoop always runs a job.
pub(super) fn assign_splits(input: &InputPlan, split_size: Option<u64>) -> Vec<String> {
    let task_bytes = split_size.unwrap_or(TASK_BYTES);
    let (mut tasks, mut entries, mut task_weight) = (Vec::new(), Vec::<SplitEntry>::new(), 0);
    for split in &input.splits {
        let file = &input.files[split.file];
        let split_weight =
            split.len * if CompressedFormat::from_suffix(file.label()).is_some() { COMPRESSION_RATIO } else { 1 };
        let split_weight = split_weight.max(FILE_OPEN_COST_BYTES.min(task_bytes / 16));
        if task_weight + split_weight > task_bytes && !entries.is_empty() {
            tasks.push(std::mem::take(&mut entries));
            task_weight = 0;
        }
        entries.push((
            file.to_string(),
            file.label().into(),
            file.len().unwrap_or(0),
            split.start..split.start + split.len,
        ));
        task_weight += split_weight;
    }
    tasks.push(entries);
    tasks.into_iter().enumerate().map(|task| json!(task).to_string()).collect()
}

/// Parses a line from [`assign_splits`] into the task's index and its input.
pub(super) fn parse_assignment(line: &str, path_resolver: &PathResolver) -> Result<(usize, Vec<InputFile>)> {
    let (task_index, entries): (usize, Vec<SplitEntry>) =
        serde_json::from_str(line).context("a map task expects one line of the job's list of tasks")?;
    let create_input_file = |(uri, label, len, bytes): SplitEntry| {
        InputFile::from_section(&path_resolver.locate(&uri)?, &label, len, Section { bytes, is_sample: false })
    };
    Ok((task_index, entries.into_iter().map(create_input_file).collect::<Result<_>>()?))
}
