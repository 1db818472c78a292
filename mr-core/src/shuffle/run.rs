//! Runs, which are read in the same way whether they are in memory or spilled.

use std::{
    ops::Range,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
};

use anyhow::Result;

use super::{narrow_keys::KeyWidth, spill_file::SpillFile};
use crate::{
    record::{Framing, RecordOffsets},
    util::buffer::Buffer,
};

/// A run's reservation from the memory budget for runs. Dropping it releases the bytes.
pub(super) struct MemoryReservation {
    pub used_bytes: Arc<AtomicUsize>,
    pub bytes: usize,
}

impl Drop for MemoryReservation {
    fn drop(&mut self) {
        self.used_bytes.fetch_sub(self.bytes, Relaxed);
    }
}

#[derive(Clone)]
pub(super) enum Medium {
    Memory(Arc<(Buffer, Option<MemoryReservation>)>),
    Disk(Arc<SpillFile>),
}

/// A contiguous range of records in one run.
#[derive(Clone)]
pub(super) struct Extent {
    pub(super) medium: Medium,
    /// The offset of the run in `medium`.
    run_start: u64,
    /// The records' offsets in the run, with keys at their full width.
    range: Range<u64>,
    pub(super) width: KeyWidth,
}

impl Extent {
    /// A whole run of `len` bytes.
    pub(super) fn new(medium: Medium, run_start: u64, len: u64, width: KeyWidth) -> Self {
        Self { medium, run_start, range: 0..len, width }
    }

    pub(super) fn len(&self) -> u64 {
        self.range.end - self.range.start
    }

    pub(super) fn slice(&self, range: Range<u64>) -> Self {
        Self { range: self.range.start + range.start..self.range.start + range.end, ..self.clone() }
    }

    /// Returns the records without copying, if they are in memory at full key width.
    pub(super) fn as_slice(&self) -> Option<&[u8]> {
        let (Medium::Memory(memory), KeyWidth::Full) = (&self.medium, self.width) else { return None };
        Some(&memory.0[self.range.start as usize..self.range.end as usize])
    }

    /// Fills `bytes` from the extent's start.
    pub(super) fn read(&self, bytes: &mut [u8]) -> Result<()> {
        let start = self.compute_stored_range().start;
        match &self.medium {
            Medium::Memory(memory) => self.width.load(&memory.0[start as usize..], bytes),
            Medium::Disk(file) => self.width.load_records_with(bytes, |stored_bytes| file.read(stored_bytes, start))?,
        }
        Ok(())
    }

    /// The byte range of the records in `medium`.
    pub(super) fn compute_stored_range(&self) -> Range<u64> {
        self.run_start + self.width.compute_stored_len(self.range.start)
            ..self.run_start + self.width.compute_stored_len(self.range.end)
    }

    /// Returns the records, reading them into `buffer` if they cannot be borrowed.
    pub(super) fn read_bytes<'a>(&'a self, buffer: &'a mut Vec<u8>) -> Result<&'a [u8]> {
        if let Some(bytes) = self.as_slice() {
            return Ok(bytes);
        }
        buffer.resize(self.len() as usize, 0);
        self.read(buffer)?;
        Ok(buffer)
    }

    pub(super) fn discard(&self) {
        if let Medium::Disk(file) = &self.medium {
            file.discard(self.compute_stored_range());
        }
    }
}

/// A record's offset and ordinal in its run.
#[derive(Clone, Copy, Default)]
pub(super) struct RecordPosition {
    pub offset: u64,
    /// The number of records before it.
    pub ordinal: u64,
}

pub(super) struct Run {
    pub(super) records: Extent,
    /// A sparse index with one record per block: a prefix of the block's first key, and its [`RecordPosition`].
    pub(super) index: Vec<Extent>,
    pub(super) record_count: u64,
    /// The size of the longest record.
    pub(super) max_record_len: usize,
    /// Whether the records are only in [bucket](super::buckets) order. Each bucket is then one block of the index.
    pub(super) is_bucketed: bool,
}

impl Run {
    pub fn len(&self) -> u64 {
        self.records.len()
    }

    pub fn is_spilled(&self) -> bool {
        matches!(self.records.medium, Medium::Disk(_))
    }

    pub(super) fn free(self) {
        if let Medium::Memory(memory) = self.records.medium
            && let Some((records, _)) = Arc::into_inner(memory)
        {
            records.free();
        }
    }

    pub(super) fn end(&self) -> RecordPosition {
        RecordPosition { offset: self.records.len(), ordinal: self.record_count }
    }
}

/// Reads records in order through a small buffer.
#[derive(Clone)]
pub(super) struct RecordReader {
    /// The unread extents, in reverse order.
    extents: Vec<Extent>,
    framing: Framing,
    buffer_size: usize,
    buffer: Vec<u8>,
    start: usize,
    offsets: RecordOffsets,
}

impl RecordReader {
    pub(super) fn new(mut extents: Vec<Extent>, framing: Framing, buffer_size: usize) -> Self {
        extents.reverse();
        let offsets = RecordOffsets { key_start: 0, value_start: 0, end: 0 };
        Self { extents, framing, buffer_size, buffer: Vec::new(), start: 0, offsets }
    }

    /// Moves to the next record, if there is one.
    #[inline]
    pub fn advance(&mut self) -> Result<bool> {
        self.start = self.offsets.end;
        if self.buffer.len() - self.start < Framing::MAX_HEADER_LEN {
            self.load(Framing::MAX_HEADER_LEN)?;
            if self.buffer.is_empty() {
                return Ok(false);
            }
        }
        self.offsets = self.framing.read_offsets(&self.buffer, self.start);
        if self.offsets.end > self.buffer.len() {
            self.load(self.offsets.end - self.start)?;
            self.offsets = self.framing.read_offsets(&self.buffer, 0);
        }
        Ok(true)
    }

    /// Moves the current record to the start of the buffer, and reads until that holds at least `min_len` bytes.
    fn load(&mut self, min_len: usize) -> Result<()> {
        self.buffer.drain(..self.start);
        (self.start, self.offsets.end) = (0, 0);
        // A read must not end within a narrow key.
        let size = min_len.max(self.buffer_size).next_multiple_of(8);
        self.buffer.shrink_to(size);
        while self.buffer.len() < min_len
            && let Some(extent) = self.extents.last_mut()
        {
            let filled_len = self.buffer.len();
            let read_len = extent.len().min((size - filled_len) as u64) as usize;
            self.buffer.reserve_exact(read_len);
            self.buffer.resize(filled_len + read_len, 0);
            extent.read(&mut self.buffer[filled_len..])?;
            extent.range.start += read_len as u64;
            self.extents.pop_if(|extent| extent.len() == 0);
        }
        Ok(())
    }

    #[inline]
    pub fn key(&self) -> &[u8] {
        &self.buffer[self.offsets.key()]
    }

    #[inline]
    pub fn value(&self) -> &[u8] {
        &self.buffer[self.offsets.value()]
    }

    #[inline]
    pub(super) fn record(&self) -> &[u8] {
        &self.buffer[self.start..self.offsets.end]
    }
}
