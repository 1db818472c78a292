//! Fails a very large listing before it exceeds the memory limit.

use anyhow::{Result, ensure};
use bytesize::ByteSize;

use crate::util::platform::memory;

/// Measuring costs system calls, so it is done only after about this many bytes have been allocated.
const MEASURE_INTERVAL_BYTES: usize = 512 << 10;

/// The approximate size of an entry excluding its name: its fields and the allocator's overhead.
const ENTRY_BYTES: usize = 256;

/// The memory per file for the later sort that detects duplicate labels.
const SORT_BYTES_PER_FILE: u64 = size_of::<&str>() as u64;

/// Headroom for allocations between two measurements, and for printing the error.
const MARGIN_BYTES: u64 = 4 << 20;

pub(super) struct MemoryGuard {
    limit: u64,
    unmeasured_bytes: usize,
}

impl MemoryGuard {
    pub(super) fn new(limit: u64) -> Self {
        Self { limit, unmeasured_bytes: 0 }
    }

    /// Accounts for one more file, directory or label. `file_count` is the current length of the list.
    pub(super) fn add(&mut self, name_len: usize, file_count: usize) -> Result<()> {
        self.unmeasured_bytes += ENTRY_BYTES + name_len;
        if self.unmeasured_bytes < MEASURE_INTERVAL_BYTES {
            return Ok(());
        }
        self.unmeasured_bytes = 0;
        ensure!(
            memory::get_usage(false).resident_bytes + file_count as u64 * SORT_BYTES_PER_FILE + MARGIN_BYTES
                <= self.limit,
            "a memory limit of {} is too small for a list of {file_count} or more input files; \
             increase --memory, or read fewer files",
            ByteSize(self.limit)
        );
        Ok(())
    }
}
