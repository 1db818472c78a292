//! Orders a sorted run by partition, and prefixes each key with its partition number.
//!
//! Doing this after the sort means that the partitioner is called only once for each key.

use anyhow::Result;
use bytemuck::{Pod, Zeroable};

use super::{
    radix_sort,
    radix_sort::{Item, Workspace},
};
use crate::{
    record::Layout,
    util::{
        buffer::{Buffer, PaddedSlice},
        platform::cpu::{bytes_equal, multiversioned},
    },
};

/// A job's partitioner, on encoded records.
pub(crate) trait Partition: Sync {
    /// Whether the partition depends on the value. If so, the partitioner is called for every record, before combining.
    fn reads_values(&self) -> bool;

    fn partition(&self, key: &[u8], value: &[u8]) -> Result<usize>;
}

/// Adjacent records that belong to one partition.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct RecordRange {
    partition: u32,
    start: u32,
    end: u32,
}

impl Item for RecordRange {
    #[inline(always)]
    fn key(self) -> u64 {
        self.partition.into()
    }

    fn sort_small_slice(ranges: &mut [Self]) {
        ranges.sort_by_key(|range| range.partition);
    }
}

/// Fills `partitioned_records` from the `record_count` records in `sorted_records`. Within a partition they keep their
/// order.
pub(super) fn partition_run(
    layout: &Layout,
    partitioner: &dyn Partition,
    (sorted_records, record_count): (&Buffer, usize),
    partitioned_records: &mut Buffer,
    workspace: &mut Workspace,
) -> Result<()> {
    let (ranges, scratch) =
        (workspace.items.reuse_as::<RecordRange>(record_count), partitioned_records.reuse_as(record_count));
    let (mut range_count, mut last_key, reads_values) = (0, &[][..], partitioner.reads_values());
    for (start, offsets) in layout.map_output_framing.iter_offsets(sorted_records) {
        let key = &sorted_records[offsets.key()];
        if range_count == 0 || reads_values || !bytes_equal(key, last_key) {
            let partition = partitioner.partition(key, &sorted_records[offsets.value()])? as u32;
            ranges[range_count] = RecordRange { partition, start: start as u32, end: 0 };
            range_count += 1;
            last_key = key;
        }
        ranges[range_count - 1].end = offsets.end as u32;
    }
    let ranges = &mut ranges[..range_count];
    radix_sort::sort(ranges, scratch, &mut workspace.histograms);

    partitioned_records.clear();
    partitioned_records.reserve(sorted_records.len() + record_count * layout.prefix_len());
    multiversioned!(
        prefix_partitions,
        // SAFETY: `append_with_prefixes` only appends to `out`.
        unsafe {
            partitioned_records.append_atomically(
                #[inline(always)]
                |out| append_with_prefixes(layout, sorted_records.padded(), ranges, out),
            )
        }
    );
    Ok(())
}

#[inline(always)]
fn append_with_prefixes(layout: &Layout, sorted_records: PaddedSlice, ranges: &[RecordRange], out: &mut Buffer) {
    let (map_framing, sorted_framing) = (layout.map_output_framing, layout.run_framing());
    for range in ranges {
        let (prefix, mut offset) = (Layout::prefix(range.partition as usize), range.start as usize);
        while offset < range.end as usize {
            let offsets = map_framing.read_offsets(&sorted_records, offset);
            sorted_framing.append(
                out,
                #[inline(always)]
                |out| {
                    out.append_array(prefix);
                    out.append_from(sorted_records, offsets.key());
                },
                #[inline(always)]
                |out| out.append_from(sorted_records, offsets.value()),
            );
            offset = offsets.end;
        }
    }
}
