//! A temporary file for data that does not fit in memory.
//!
//! A `RunStore` keeps all its runs in one, so it uses one file descriptor regardless of the run count. Pending output
//! and oversized groups have their own. The file is anonymous, so the OS deletes it on any kind of process exit.

use std::{
    fs::File,
    ops::Range,
    path::{Path, PathBuf},
    sync::{
        Arc, Mutex,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
};

use anyhow::{Context, Result};
use memmap2::{Mmap, MmapOptions};
use mr_io::{platform::positional_io, sync::lock};

use crate::error::JobError;

/// The maximum size of one write. It is small because Linux caches and maps a file in units as large as its writes.
pub(super) const WRITE_CHUNK_BYTES: usize = 64 << 10;

pub(crate) struct SpillFile {
    file: File,
    directory: PathBuf,
    len: AtomicU64,
}

/// A [`SpillFile`] that is created on first use, so a job that fits in memory needs no writable directory.
#[derive(Default)]
pub(crate) struct LazySpillFile(Mutex<Option<Arc<SpillFile>>>);

impl LazySpillFile {
    pub fn get_or_create(&self, directory: &Path) -> Result<Arc<SpillFile>> {
        Ok(match &mut *lock(&self.0) {
            Some(file) => Arc::clone(file),
            empty_slot => Arc::clone(empty_slot.insert(Arc::new(SpillFile::create(directory)?))),
        })
    }
}

fn add_error_context<T>(result: std::io::Result<T>, action: &str, directory: &Path) -> Result<T> {
    let format_message =
        || format!("cannot {action} a spill file in {} (set another directory with --temp-dir)", directory.display());
    result.with_context(format_message).map_err(|error| JobError::Resources(error).into())
}

impl SpillFile {
    fn create(directory: &Path) -> Result<Self> {
        let file = add_error_context(tempfile::tempfile_in(directory), "create", directory)?;
        positional_io::restrict_permissions(&file);
        Ok(Self { file, directory: directory.into(), len: AtomicU64::new(0) })
    }

    /// Reserves `len` bytes, and returns their offset.
    pub fn reserve(&self, len: u64) -> u64 {
        self.len.fetch_add(len, Relaxed)
    }

    /// Writes `bytes` at the end of the file, and returns their offsets.
    pub fn append(&self, bytes: &[u8]) -> Result<Range<u64>> {
        let start = self.reserve(bytes.len() as u64);
        self.write(bytes, start)?;
        Ok(start..start + bytes.len() as u64)
    }

    pub fn write(&self, bytes: &[u8], offset: u64) -> Result<()> {
        let mut chunks = bytes.chunks(WRITE_CHUNK_BYTES).zip((offset..).step_by(WRITE_CHUNK_BYTES));
        let write_result = chunks.try_for_each(|(chunk, offset)| positional_io::write_at(&self.file, chunk, offset));
        add_error_context(write_result, "write", &self.directory)
    }

    pub fn read(&self, bytes: &mut [u8], offset: u64) -> Result<()> {
        add_error_context(positional_io::read_at(&self.file, bytes, offset), "read", &self.directory)
    }

    pub fn map(&self, range: Range<u64>) -> Result<Mmap> {
        let len = usize::try_from(range.end - range.start)?;
        // SAFETY: nothing else can open the file, and a run does not change once it is written.
        let map_result = unsafe { MmapOptions::new().offset(range.start).len(len).map(&self.file) };
        add_error_context(map_result, "map", &self.directory)
    }

    /// Releases the disk space of bytes that will not be read again.
    pub fn discard(&self, range: Range<u64>) {
        positional_io::punch_hole(&self.file, range);
    }
}
