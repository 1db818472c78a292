//! The combine task: reads sorted lines, and writes the combined lines.

use anyhow::Result;

use super::{groups::GroupReader, writer::Writer};
use crate::{
    api::counters::{Counter, Counters},
    exec::{MemoryPlan, plan_input},
    job::settings::ResolvedJob,
    shuffle::{RunStore, combine_adjacent},
    util::buffer::Buffer,
};

/// A key whose values exceed this size is combined in several calls.
pub(super) const MAX_COMBINED_BYTES: usize = 1 << 20;

/// Counts one result of `combine_adjacent`. A single value has not been through the combiner.
pub(super) fn update_combine_counters(counters: &mut Counters, value_count: u64) {
    if value_count > 1 {
        counters.add(Counter::CombineInputRecords, value_count);
        counters.add(Counter::CombineOutputRecords, 1);
    }
}

/// Runs the combine task. A job with no combiner copies its lines unchanged.
pub(super) fn combine(job: &ResolvedJob) -> Result<Counters> {
    let plan = MemoryPlan::new(job, &plan_input(job, Vec::new())?)?;
    let layout =
        crate::record::Layout { map_output_framing: crate::record::Framing::Lengths, ..job.compute_layout_for(1) };
    let store = RunStore::new(layout, plan.shuffle, job.settings.resources.temp_dir.clone());
    let (mut writer, mut counters) = (Writer::to_stdout(job)?, Counters::default());
    let mut groups = GroupReader::from_stdin(job, &store, true)?;
    while let Some(partition) = groups.next_partition() {
        groups.read_batch(|merged_range| {
            // The result inherits the ORDER field of its first value, which is the latest in input order.
            let (mut prefixed_records, records) =
                (merged_range.iter(), merged_range.iter().map(|(key, value)| (key, split_order_field(value).1)));
            combine_adjacent(&layout, job.combiner(), MAX_COMBINED_BYTES, records, |key, value, value_count| {
                let (_, first_value) = prefixed_records.next().expect("each result stands for some records");
                prefixed_records.by_ref().take(value_count as usize - 1).for_each(drop);
                update_combine_counters(&mut counters, value_count);
                writer.write_record(
                    partition,
                    key,
                    |line: &mut Buffer| line.append(split_order_field(first_value).0),
                    value,
                )
            })
        })?;
    }
    writer.finish()?;
    Ok(counters)
}

/// Splits a value from [`GroupReader`] into its ORDER field and the encoded value.
fn split_order_field(prefixed_value: &[u8]) -> (&[u8], &[u8]) {
    let tab_index = memchr::memchr(b'\t', prefixed_value).expect("a tab follows the order");
    (&prefixed_value[..tab_index], &prefixed_value[tab_index + 1..])
}
