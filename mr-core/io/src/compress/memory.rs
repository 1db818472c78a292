//! The one memory budget that all of a job's decoders share.
//!
//! A decoder reads its memory requirement from a header, and blocks until that much is free. A file that needs most of
//! the budget is thus read while other decoders wait, and a job's success does not depend on its thread count.

use std::{
    io::{self, ErrorKind},
    sync::{Arc, Condvar, Mutex},
};

use bytesize::ByteSize;

use crate::sync::{lock, wait_while};

#[derive(Debug)]
pub struct DecoderMemory {
    total_bytes: usize,
    used_bytes: Mutex<usize>,
    release_condvar: Condvar,
}

impl DecoderMemory {
    /// Enough for one file from any of the usual tools, up to `zstd -19` and `xz -6`.
    pub const MIN_BYTES: usize = 9 << 20;

    pub fn total(&self) -> usize {
        self.total_bytes
    }

    pub fn new(total_bytes: usize) -> Arc<Self> {
        Arc::new(Self { total_bytes, used_bytes: Mutex::new(0), release_condvar: Condvar::new() })
    }
}

thread_local! {
    static IS_NONBLOCKING: std::cell::Cell<bool> = const { std::cell::Cell::new(false) };
}

/// Calls `read`, during which a decoder on this thread exceeds the budget instead of blocking.
///
/// This prevents deadlock when the thread holds a lock that the owner of a reservation may be waiting for.
pub fn run_without_waiting<T>(read: impl FnOnce() -> T) -> T {
    IS_NONBLOCKING.set(true);
    let result = read();
    IS_NONBLOCKING.set(false);
    result
}

/// One decoder's reservation in the budget. It is released on drop.
pub(super) struct DecoderReservation {
    memory: Arc<DecoderMemory>,
    bytes: usize,
}

impl DecoderReservation {
    pub(super) fn empty(memory: &Arc<DecoderMemory>) -> Self {
        Self { memory: Arc::clone(memory), bytes: 0 }
    }

    pub(super) fn has_capacity_for(&self, bytes: u64) -> bool {
        bytes <= self.bytes as u64
    }

    /// Blocks until at least `bytes` are reserved. The caller should first free the memory of the current reservation.
    pub(super) fn grow_to(&mut self, bytes: u64) -> io::Result<()> {
        if self.has_capacity_for(bytes) {
            return Ok(());
        }
        // Release first: two decoders that held their reservations while waiting could deadlock.
        self.release();
        if bytes > self.memory.total_bytes as u64 {
            let (required_size, total) = (ByteSize(bytes), ByteSize(self.memory.total_bytes as u64));
            let message = format!(
                "decompression needs {required_size}, but the budget for decoders is {total}; increase --memory"
            );
            return Err(io::Error::new(ErrorKind::OutOfMemory, message));
        }
        let bytes = bytes as usize;
        let must_wait = |used_bytes: &mut usize| *used_bytes + bytes > self.memory.total_bytes && !IS_NONBLOCKING.get();
        *wait_while(&self.memory.release_condvar, lock(&self.memory.used_bytes), must_wait) += bytes;
        self.bytes = bytes;
        Ok(())
    }

    fn release(&mut self) {
        if self.bytes > 0 {
            *lock(&self.memory.used_bytes) -= std::mem::take(&mut self.bytes);
            self.memory.release_condvar.notify_all();
        }
    }
}

impl Drop for DecoderReservation {
    fn drop(&mut self) {
        self.release();
    }
}
