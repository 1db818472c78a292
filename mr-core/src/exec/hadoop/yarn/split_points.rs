//! Computes the split points of a total order from a sample of the input. A poor sample causes skew, but never
//! incorrect output.

use anyhow::Result;

use crate::{
    exec,
    input::{InputFile, InputPlan, Section},
    job::settings::ResolvedJob,
};

/// The approximate number of evenly spaced sections in the sample, and the maximum size of each.
const SECTION_COUNT: u64 = 500;
const SECTION_BYTES: u64 = 64 << 10;

/// Returns the encoded first key of each partition after the first. Partitions without a split point are empty.
pub(super) fn compute_split_points(job: &ResolvedJob, input: &InputPlan) -> Result<Vec<Vec<u8>>> {
    let (reducer_count, layout) = (job.reducer_count as u64, job.compute_layout());
    let (mut split_points, mut ordinal, mut previous_group) = (Vec::new(), 0, None::<Vec<u8>>);
    exec::map_and_sort(
        job,
        &exec::plan_input(job, vec![sample_sections(input)?])?,
        &(),
        |merged_range, record_count| {
            for (key, _) in merged_range.iter() {
                let group = layout.group(key);
                if previous_group.as_deref() != Some(group) {
                    // As in a local run, a key belongs to the partition of its first record.
                    split_points.resize((ordinal * reducer_count / record_count) as usize, group.to_vec());
                    group.clone_into(previous_group.get_or_insert_default());
                }
                ordinal += 1;
            }
            Ok(())
        },
    )?;
    Ok(split_points)
}

fn sample_sections(input: &InputPlan) -> Result<Vec<InputFile>> {
    let files = &input.files;
    let total_bytes: u64 = files.iter().filter_map(InputFile::len).sum();
    let stride = (total_bytes / SECTION_COUNT).max(SECTION_BYTES / 16);
    // `next_offset` is the start of the next section, relative to the start of the next file.
    let (mut sections, mut next_offset) = (Vec::new(), 0);
    for file in files {
        let (Some(path), Some(len)) = (file.path(), file.len()) else { continue };
        let is_splittable = input.reader_config(0).may_seek(file.label());
        for start in (next_offset..len).step_by(stride as usize).take(if is_splittable { usize::MAX } else { 1 }) {
            let bytes = if is_splittable { start..len.min(start + stride.min(SECTION_BYTES)) } else { 0..len };
            sections.push(InputFile::from_section(&path, file.label(), len, Section { bytes, is_sample: true })?);
        }
        next_offset = next_offset + len.saturating_sub(next_offset).next_multiple_of(stride) - len;
    }
    Ok(sections)
}
