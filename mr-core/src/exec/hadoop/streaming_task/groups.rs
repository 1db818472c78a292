//! Collects the sorted lines on standard input into whole groups, which may be larger than memory.

use anyhow::Result;

use super::reader::{Change, Reader};
use crate::{
    job::settings::ResolvedJob,
    record::Layout,
    shuffle::{MergedRange, RunStore, SpillableBuffer},
    util::buffer::Buffer,
};

/// A batch ends at the first group boundary after this many bytes.
const BATCH_BYTES: u64 = 64 << 10;

pub(super) struct GroupReader<'a> {
    reader: Reader,
    /// How the reader's current record differs from the previous one. `None` at the end of the input.
    next_change: Option<Change>,
    layout: Layout,
    buffer: SpillableBuffer<'a>,
    record_count: u64,
    includes_order_field: bool,
}

impl<'a> GroupReader<'a> {
    /// With `includes_order_field`, each value starts with its line's ORDER field and a tab.
    pub fn from_stdin(job: &ResolvedJob, store: &'a RunStore, includes_order_field: bool) -> Result<Self> {
        let (key, value) = (job.spec.key.schema, job.spec.value.schema);
        let mut reader =
            Reader::new(std::io::stdin(), key, value, job.reducer_count, store.limits.max_record_bytes / 2);
        let next_change = reader.advance()?;
        Ok(Self {
            reader,
            next_change,
            layout: store.layout,
            buffer: SpillableBuffer::new(store),
            record_count: 0,
            includes_order_field,
        })
    }

    /// The partition of the next group, if there is one.
    pub fn next_partition(&self) -> Option<usize> {
        self.next_change.map(|_| self.reader.partition)
    }

    /// The number of records before the next, in all partitions.
    pub fn records_before(&self) -> u64 {
        self.reader.earlier_partition_record_count.saturating_add(self.record_count)
    }

    /// Calls `visit` with one or more whole groups of the next partition.
    pub fn read_batch(&mut self, visit: impl FnOnce(&MergedRange) -> Result<()>) -> Result<()> {
        let records_before = self.records_before();
        let Self { reader, layout, buffer, includes_order_field, .. } = self;
        loop {
            let write_value = |out: &mut Buffer| {
                if *includes_order_field {
                    out.append(reader.order());
                    out.append_array(*b"\t");
                }
                out.append(&reader.value);
            };
            layout.run_framing().append(&mut buffer.records, |out| out.append(&reader.key), write_value);
            buffer.spill_if_full()?;
            self.record_count += 1;
            self.next_change = reader.advance()?;
            let starts_group = || layout.group(&reader.key) != layout.group(&reader.previous_key);
            match self.next_change {
                None | Some(Change::Partition) => break,
                Some(Change::Key) if buffer.len() >= BATCH_BYTES && starts_group() => break,
                Some(Change::Key | Change::Value) => {}
            }
        }
        buffer.drain(records_before, visit)
    }
}
