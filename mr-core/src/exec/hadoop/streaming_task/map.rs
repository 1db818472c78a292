//! The map task: maps, combines and sorts with the engine, and writes the records as lines.

use anyhow::Result;

use super::{
    Reporter,
    combine::{MAX_COMBINED_BYTES, update_combine_counters},
    writer::{Writer, write_ordinal},
};
use crate::{
    api::counters::Counters,
    exec,
    input::InputPlan,
    job::settings::ResolvedJob,
    shuffle::{Combine, combine_adjacent},
    util::buffer::Buffer,
};

/// A map task's position in its job, which it needs for the job's output to match a local run's.
pub(crate) struct MapTaskPlacement<'a> {
    /// The number of tasks that read later parts of the input.
    pub later_task_count: u64,
    /// In a total order, the encoded key that starts each partition after the first.
    pub split_points: &'a [Vec<u8>],
}

/// With no reducers this is a whole job, which writes to the job's output.
pub(crate) fn map(
    job: &ResolvedJob,
    input: &InputPlan,
    placement: Option<MapTaskPlacement>,
    reporter: &Reporter,
) -> Result<Counters> {
    let (reducer_count, layout, combiner) = (job.reducer_count, job.compute_layout(), job.combiner());
    if reducer_count == 0 {
        return exec::run(job, input, reporter);
    }
    let is_order_sensitive = job.spec.value.schema.width() != Some(0) && !combiner.is_some_and(Combine::is_commutative);
    let (later_task_count, split_points) =
        placement.as_ref().map_or((0, &[][..]), |placement| (placement.later_task_count, placement.split_points));

    let (mut writer, mut combine_counters, mut record_counts) =
        (Writer::to_stdout(job)?, Counters::default(), vec![0; reducer_count]);
    let mut counters = exec::map_and_sort(job, input, reporter, |merged_range, _| {
        let (mut previous_key, mut ordinal) = (None, 0);
        // Each sorted run has been combined, but several runs may hold one key.
        combine_adjacent(
            &layout,
            combiner,
            MAX_COMBINED_BYTES,
            merged_range.iter(),
            |sorted_key, value, value_count| {
                update_combine_counters(&mut combine_counters, value_count);
                ordinal = if is_order_sensitive && previous_key.replace(sorted_key) == Some(sorted_key) {
                    ordinal + 1
                } else {
                    0
                };
                let (partition, key) = layout.split_key(sorted_key);
                let partition = partition + split_points.partition_point(|split_point| **split_point <= *key);
                record_counts[partition] += 1;
                let write_order = |line: &mut Buffer| {
                    if is_order_sensitive {
                        write_ordinal(later_task_count, line);
                        write_ordinal(ordinal, line);
                    }
                };
                writer.write_record(partition, key, write_order, value)
            },
        )
    })?;
    counters.merge(&combine_counters);

    // A reducer reads only one partition, and sums these counts to get the record count of the earlier partitions.
    if placement.is_some() && reducer_count > 1 {
        let mut records_before = 0;
        for (partition, record_count) in record_counts.into_iter().enumerate() {
            writer.write_count(partition, records_before)?;
            records_before += record_count;
        }
    }
    writer.finish()?;
    Ok(counters)
}
