//! Enforces the memory limit on reading, regardless of record length.

use std::sync::{Arc, Mutex, MutexGuard};

use anyhow::{Error, Result, anyhow};
use bytesize::ByteSize;
use mr_io::{compress::DecoderMemory, sync::lock};

use crate::error::JobError;

/// The maximum record length, regardless of the memory limit.
pub(crate) const MAX_RECORD_LEN: usize = 1 << 30;

/// The memory limits for reading input.
#[derive(Clone, Debug)]
pub(crate) struct ReadLimits {
    /// The maximum number of bytes that one worker memory-maps, or fetches from HDFS, at a time.
    pub window_bytes: usize,
    /// The size of the chunks in which workers share a stream.
    pub shared_chunk_bytes: usize,
    /// Only one worker at a time may hold a record that is longer than this.
    pub long_record_threshold: usize,
    pub max_record_len: usize,
    /// The maximum record length in a compressed file.
    pub max_compressed_record_len: usize,
    pub decoders: Arc<DecoderMemory>,
}

impl ReadLimits {
    /// Limits for a single thread that reads before the job starts.
    pub fn single_threaded(max_record_len: usize, decoder_bytes: usize) -> Self {
        let (window_bytes, decoders) = (1 << 20, DecoderMemory::new(decoder_bytes));
        Self {
            window_bytes,
            shared_chunk_bytes: window_bytes,
            long_record_threshold: usize::MAX,
            max_record_len,
            max_compressed_record_len: max_record_len,
            decoders,
        }
    }
}

/// The reason that a reader needs memory beyond the workers' own buffers.
#[derive(Clone, Copy)]
pub(crate) enum MemoryPurpose {
    LongRecord,
    Decoders,
}

pub(super) struct LongRecordLimiter<'a> {
    pub limits: &'a ReadLimits,
    permit: Mutex<()>,
    /// Frees memory that holds sorted runs.
    reclaim_memory: &'a (dyn Fn(MemoryPurpose) -> Result<()> + Sync),
}

impl<'a> LongRecordLimiter<'a> {
    pub fn new(limits: &'a ReadLimits, reclaim_memory: &'a (dyn Fn(MemoryPurpose) -> Result<()> + Sync)) -> Self {
        Self { limits, permit: Mutex::new(()), reclaim_memory }
    }

    /// Blocks until no other worker holds a long record, and reclaims memory for one.
    pub fn acquire_permit(&self) -> Result<MutexGuard<'_, ()>> {
        let permit = lock(&self.permit);
        (self.reclaim_memory)(MemoryPurpose::LongRecord)?;
        Ok(permit)
    }

    pub fn reclaim_decoder_memory(&self) -> Result<()> {
        (self.reclaim_memory)(MemoryPurpose::Decoders)
    }
}

/// `record_noun` is `line` or `record`.
pub(super) fn make_record_too_long_error(record_noun: &str, limit: usize) -> Error {
    let error = match ByteSize(limit as u64) {
        _ if limit == MAX_RECORD_LEN => anyhow!("a {record_noun} is longer than 1 GiB, which is the limit"),
        limit => {
            anyhow!("a {record_noun} is longer than {limit}, the maximum for this memory limit; increase --memory")
        }
    };
    JobError::Resources(error).into()
}
