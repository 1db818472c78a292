//! Buffers sorted records until their group is complete, and spills them if they exceed `max_range_bytes`.

use std::mem;

use anyhow::Result;

use super::{
    merge::{MergedRange, Records},
    narrow_keys::KeyWidth,
    run::{Extent, Medium},
    run_store::RunStore,
    spill_file::LazySpillFile,
};
use crate::util::buffer::Buffer;

pub(crate) struct SpillableBuffer<'a> {
    store: &'a RunStore,
    /// The records that have not been spilled.
    pub records: Buffer,
    /// Holds the earlier records, if a group exceeds the memory limit.
    spill_file: LazySpillFile,
    spilled_len: u64,
}

impl<'a> SpillableBuffer<'a> {
    pub fn new(store: &'a RunStore) -> Self {
        Self { store, records: Buffer::default(), spill_file: LazySpillFile::default(), spilled_len: 0 }
    }

    pub fn len(&self) -> u64 {
        self.records.len() as u64 + self.spilled_len
    }

    #[inline]
    pub fn spill_if_full(&mut self) -> Result<()> {
        if self.records.len() > self.store.limits.max_range_bytes { self.spill() } else { Ok(()) }
    }

    fn spill(&mut self) -> Result<()> {
        self.spilled_len = self.spill_file.get_or_create(&self.store.temp_dir)?.append(&self.records)?.end;
        self.records.clear_and_shrink(2 * self.store.limits.max_range_bytes);
        Ok(())
    }

    /// Passes all records to `visit`, and then clears the buffer.
    pub fn drain(&mut self, records_before: u64, visit: impl FnOnce(&MergedRange) -> Result<()>) -> Result<()> {
        let records = if self.spilled_len == 0 {
            Records::Sorted(&self.records)
        } else {
            self.spill()?;
            let file = mem::take(&mut self.spill_file).get_or_create(&self.store.temp_dir)?;
            let len = mem::take(&mut self.spilled_len);
            Records::Spilled(file.map(0..len)?, Extent::new(Medium::Disk(file), 0, len, KeyWidth::Full))
        };
        let merged_range = MergedRange::new(self.store, records, records_before);
        visit(&merged_range)?;
        merged_range.finish()?;
        self.records.clear();
        Ok(())
    }
}
