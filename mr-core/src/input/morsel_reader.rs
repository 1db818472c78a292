//! Reads one morsel of a [`Snapshot`] through a window: a mapping of a local file, or bytes fetched from HDFS.

use std::{
    io::{self, Read},
    ops::Range,
    sync::Arc,
};

use anyhow::Result;
use crc32fast::Hasher as Checksum;

use super::{csv::CsvFileIndex, record_splitter::RecordSplitter, snapshot::Snapshot};
use crate::util::platform::mmap::MappedInput;

/// Below this, copying with a system call is cheaper than mapping.
const MIN_MMAP_BYTES: u64 = 256 << 10;
/// The window extends this far past a morsel, which is enough to complete most lines.
const READ_AHEAD_BYTES: u64 = 4 << 10;

pub(super) struct MorselReader {
    snapshot: Arc<Snapshot>,
    window: Window,
    window_range: Range<u64>,
    max_window_bytes: u64,
    /// The byte range of the morsel's records; `offset` is the read position.
    range: Range<u64>,
    offset: u64,
    /// `None` after [`Snapshot::complete_morsel`] has been called.
    checksum: Option<Checksum>,
}

enum Window {
    None,
    Mapped(MappedInput),
    Fetched(Vec<u8>),
}

impl MorselReader {
    pub fn whole_file(snapshot: Arc<Snapshot>, max_window_bytes: usize) -> Self {
        Self {
            range: 0..snapshot.len(),
            snapshot,
            window: Window::None,
            window_range: 0..0,
            max_window_bytes: max_window_bytes as u64,
            offset: 0,
            checksum: Some(Checksum::new()),
        }
    }

    /// Keeps only the records that start after `bounds.start` and no later than `bounds.end`, which is Hadoop's rule.
    /// If `starts_file`, the morsel also includes the record at offset 0. Fixed-length records have their own rule in
    /// Hadoop: they start within `bounds`.
    pub fn restrict_to_range(
        &mut self,
        bounds: Range<u64>,
        starts_file: bool,
        splitter: &RecordSplitter,
        csv_index: Option<&CsvFileIndex>,
    ) -> Result<()> {
        let len = self.range.end;
        if let RecordSplitter::FixedLength(record_len) = splitter {
            let align = |offset: u64| offset.min(len).next_multiple_of(record_len.get() as u64).min(len);
            self.range = align(bounds.start)..align(bounds.end);
            self.offset = self.range.start;
            return Ok(());
        }
        let align = |start: u64| csv_index.map_or(Ok(start), |index| index.align_to_record(start));
        self.range.end = bounds.end.min(len);
        let start = match bounds.start {
            0 if starts_file => Some(0),
            search_offset => {
                self.find_next_record_start(splitter, search_offset, bounds.end)?.map(align).transpose()?
            }
        };
        self.range = match start.filter(|&start| start <= bounds.end) {
            Some(start) if bounds.end < len => {
                // On HDFS, one request then fetches both the morsel and the rest of its last line.
                self.move_window(start)?;
                start..align(self.find_next_record_start(splitter, bounds.end, len)?.unwrap_or(len))?
            }
            Some(start) => start..len,
            None => 0..0,
        };
        self.offset = self.range.start;
        Ok(())
    }

    pub fn range(&self) -> Range<u64> {
        self.range.clone()
    }

    /// The first record start after `search_offset`. The search may end once it has passed `limit`.
    fn find_next_record_start(
        &mut self,
        splitter: &RecordSplitter,
        mut search_offset: u64,
        limit: u64,
    ) -> io::Result<Option<u64>> {
        let (len, look_behind) = (self.snapshot.len(), splitter.look_behind_len().unwrap_or(0) as u64);
        let (mut bytes, mut step) = (Vec::new(), 256);
        while search_offset < limit.min(len) {
            let (start, end) = (search_offset.saturating_sub(look_behind), len.min(search_offset + step));
            bytes.resize((end - start) as usize, 0);
            self.copy(start, &mut bytes)?;
            if let Some(start_index) = splitter.find_next_start(&bytes, (search_offset - start) as usize) {
                return Ok(Some(start + start_index as u64));
            }
            // The last byte is rescanned, in case it is the CR of a CRLF.
            search_offset = if end == len { len } else { end - 1 };
            step = (4 * step).min(MIN_MMAP_BYTES);
        }
        Ok(None)
    }

    fn copy(&mut self, mut offset: u64, mut out: &mut [u8]) -> io::Result<()> {
        while !out.is_empty() {
            let count = self.copy_partial_range(offset, out)?;
            out = &mut out[count..];
            offset += count as u64;
        }
        Ok(())
    }

    /// Fills the start of `out`, which must not reach past the end of the snapshot.
    fn copy_partial_range(&mut self, offset: u64, out: &mut [u8]) -> io::Result<usize> {
        if let Snapshot::Local(local_snapshot) = &*self.snapshot
            && let Some(tail_offset) = offset.checked_sub(local_snapshot.tail_start)
        {
            out.copy_from_slice(&local_snapshot.tail[tail_offset as usize..][..out.len()]);
            return Ok(out.len());
        }
        if offset >= self.range.end && !self.window_range.contains(&offset) {
            // The search for the end of the morsel's last line must not evict its first line from the window.
            return self.snapshot.read(out, offset).map(|()| out.len());
        }
        self.move_window(offset)?;
        let count = out.len().min((self.window_range.end - offset) as usize);
        let (out, window_offset) = (&mut out[..count], (offset - self.window_range.start) as usize);
        match &self.window {
            Window::Fetched(bytes) => out.copy_from_slice(&bytes[window_offset..][..count]),
            Window::Mapped(mapping) if mapping.copy(window_offset, out).is_ok() => {}
            // If the mapping failed, a positional read reports the cause.
            _ => {
                self.window = Window::None;
                self.snapshot.read(out, offset)?;
            }
        }
        Ok(count)
    }

    /// Moves the window to cover `offset` and as much of the rest of the morsel as the size limit allows.
    fn move_window(&mut self, offset: u64) -> io::Result<()> {
        if self.window_range.contains(&offset) {
            return Ok(());
        }
        let end =
            (self.range.end.max(offset) + READ_AHEAD_BYTES).min(offset + self.max_window_bytes + 2 * READ_AHEAD_BYTES);
        let previous_window = std::mem::replace(&mut self.window, Window::None);
        match &*self.snapshot {
            Snapshot::Local(local_snapshot) => {
                drop(previous_window);
                self.window_range = offset..end.min(local_snapshot.tail_start).max(offset);
                if self.window_range.end - offset >= MIN_MMAP_BYTES {
                    // Some file systems do not support mmap.
                    let mapping = MappedInput::new(&local_snapshot.file, self.window_range.clone());
                    self.window = mapping.map_or(Window::None, Window::Mapped);
                }
            }
            Snapshot::Remote(file) => {
                self.window_range = offset..end.min(file.len());
                let mut bytes = if let Window::Fetched(bytes) = previous_window { bytes } else { Vec::new() };
                bytes.resize((self.window_range.end - offset) as usize, 0);
                self.snapshot.read(&mut bytes, offset)?;
                self.window = Window::Fetched(bytes);
            }
        }
        Ok(())
    }
}

impl Read for MorselReader {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        let requested_len = (self.range.end - self.offset).min(out.len() as u64) as usize;
        let count =
            if requested_len == 0 { 0 } else { self.copy_partial_range(self.offset, &mut out[..requested_len])? };
        self.offset += count as u64;
        if let Some(checksum) = &mut self.checksum {
            checksum.update(&out[..count]);
        }
        if let Some(checksum) = self.checksum.take_if(|_| self.offset == self.range.end) {
            self.window = Window::None;
            self.snapshot.complete_morsel(self.range.clone(), checksum)?;
        }
        Ok(count)
    }
}
