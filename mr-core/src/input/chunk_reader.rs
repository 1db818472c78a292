//! Splits a byte stream into chunks of complete records.

use std::{
    io::{self, ErrorKind, Read},
    sync::{
        Arc, MutexGuard,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
};

use anyhow::Result;
use mr_io::{compress, encoding::ByteStream};

use super::{
    csv, line_terminators,
    line_terminators::{CTRL_Z, HOLE},
    long_records::{LongRecordLimiter, make_record_too_long_error},
    morsel_reader::MorselReader,
    reader_config::ReaderConfig,
    snapshot,
    snapshot::Snapshot,
};
use crate::{api::CsvHeader, util::buffer::Buffer};

pub(super) struct ChunkReader<'a> {
    config: &'a ReaderConfig,
    file_name: &'a str,
    /// `None` once it has ended or failed.
    bytes: Option<ByteStream>,
    /// The incomplete record carried over from the previous chunk; `offset` is its offset.
    partial_record: Vec<u8>,
    offset: u64,
    stored_bytes: Arc<AtomicU64>,
    max_record_len: usize,
    /// Whether the stream extends to the end of its file.
    ends_file: bool,
    /// The file, if another process may be appending to it.
    tailed_file: Option<Arc<Snapshot>>,
    /// The file, if its bytes need no conversion.
    source_snapshot: Option<Arc<Snapshot>>,
    /// Whether to read only the first chunk.
    pub is_sample: bool,
    /// The header of a CSV file. Until it is set, it is searched for in each chunk.
    pub csv_header: Option<Arc<CsvHeader>>,
}

pub(super) struct Chunk<'a> {
    pub offset: u64,
    /// The number of stored (undecoded) bytes read for this chunk.
    pub stored_bytes: u64,
    pub is_last: bool,
    /// The file that contained exactly these bytes at `offset`, or `None` if they were converted.
    pub source_snapshot: Option<Arc<Snapshot>>,
    pub csv_header: Option<Arc<CsvHeader>>,
    /// Held for the chunk's lifetime if it contains a long record.
    _permit: Option<MutexGuard<'a, ()>>,
}

impl<'a> ChunkReader<'a> {
    /// Reads a morsel of a file that needs no conversion.
    pub fn from_morsel(
        morsel: MorselReader,
        file: Arc<Snapshot>,
        file_name: &'a str,
        config: &'a ReaderConfig,
        limiter: &LongRecordLimiter,
    ) -> Self {
        let (range, stored_bytes) = (morsel.range(), Arc::default());
        Self {
            config,
            file_name,
            bytes: Some(Box::new(CountingReader { bytes: morsel, count: Arc::clone(&stored_bytes) })),
            partial_record: Vec::new(),
            offset: range.start,
            stored_bytes,
            max_record_len: limiter.limits.max_record_len,
            ends_file: range.end == file.len(),
            tailed_file: Some(Arc::clone(&file)),
            source_snapshot: Some(file),
            is_sample: false,
            csv_header: None,
        }
    }

    /// Reads a pipe, or a `file` that must be decompressed or decoded.
    pub fn from_stream(
        bytes: ByteStream,
        file: Option<Arc<Snapshot>>,
        file_name: &'a str,
        config: &'a ReaderConfig,
        limiter: &LongRecordLimiter,
    ) -> Result<Self> {
        let stored_bytes = Arc::default();
        let decoded_stream = config.decode_stream(
            Box::new(CountingReader { bytes, count: Arc::clone(&stored_bytes) }),
            file_name,
            limiter,
        )?;
        Ok(Self {
            config,
            file_name,
            bytes: Some(decoded_stream.bytes),
            partial_record: Vec::new(),
            offset: 0,
            stored_bytes,
            max_record_len: if decoded_stream.is_compressed {
                limiter.limits.max_compressed_record_len
            } else {
                limiter.limits.max_record_len
            },
            ends_file: true,
            tailed_file: file.filter(|_| !decoded_stream.is_compressed),
            source_snapshot: None,
            is_sample: false,
            csv_header: None,
        })
    }

    /// Fills `buffer` with about `size` bytes of complete records. Returns `None` at the end of the input.
    pub fn read<'l>(
        &mut self,
        buffer: &mut Buffer,
        size: usize,
        limiter: &'l LongRecordLimiter,
    ) -> Result<Option<Chunk<'l>>> {
        let Some(mut bytes) = self.bytes.take() else { return Ok(None) };
        let (size, mut permit) = (size.min(self.max_record_len), None);
        buffer.clear();
        buffer.append_long_slice(&self.partial_record);
        let (len, is_last) = loop {
            if permit.is_none() && buffer.len() > limiter.limits.long_record_threshold.max(size) {
                permit = Some(limiter.acquire_permit()?);
            }
            // Geometric steps avoid quadratic search time in a long record. They are capped so that the remainder of a
            // step can be carried over without a permit.
            let step =
                if buffer.len() > size { (buffer.len() / 4).min(limiter.limits.long_record_threshold) } else { 0 }
                    .max(size);
            let searched_len = buffer.len();
            let mut read_increment = || fill_buffer(&mut bytes, buffer, step);
            let is_last =
                if permit.is_some() { compress::run_without_waiting(read_increment)? } else { read_increment()? };
            let len = if is_last { buffer.len() } else { self.find_complete_len(buffer, searched_len)? };
            self.check_record_length(buffer, len > 0)?;
            if len > 0 || is_last {
                break (len, is_last);
            }
        };
        self.partial_record = buffer[len..].to_vec();
        buffer.truncate(len);
        if !is_last {
            self.bytes = (!self.is_sample).then_some(bytes);
        } else if self.ends_file && self.config.is_text() {
            self.trim_end_of_file(buffer)?;
        }
        if let Some(dialect) = self.config.csv_dialect()
            && dialect.has_header
            && self.csv_header.is_none()
        {
            self.csv_header = csv::find_header(dialect, buffer, self.offset, true).map(Arc::new);
        }
        let chunk = Chunk {
            offset: self.offset,
            stored_bytes: self.stored_bytes.swap(0, Relaxed),
            is_last: self.bytes.is_none(),
            source_snapshot: self.source_snapshot.clone(),
            csv_header: self.csv_header.clone(),
            _permit: permit,
        };
        self.offset += len as u64;
        Ok(Some(chunk))
    }

    /// The length of the complete records in `buffer`. A hole of any size must not count as a long line.
    fn find_complete_len(&mut self, buffer: &mut Buffer, searched_len: usize) -> Result<usize> {
        // The searched prefix contains no terminator, but may end with the start of one.
        let search_start = self
            .config
            .splitter
            .look_behind_len()
            .map_or(0, |overlap| searched_len.saturating_sub(overlap + HOLE.len()));
        if let len @ 1.. = self.config.splitter.find_complete_len(&buffer[search_start..])? {
            return Ok(search_start + len);
        }
        if !self.config.splits_records_at_holes() {
            return Ok(0);
        }
        let (mut last_hole, mut search_start) = (None, search_start);
        while let Some(hole) = line_terminators::find_first_hole(&buffer[search_start..]) {
            let start =
                buffer[..search_start + hole.start].iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1);
            last_hole = Some(start..search_start + hole.end);
            search_start += hole.end;
        }
        Ok(match last_hole {
            None => 0,
            Some(hole) if hole.start > 0 => hole.start,
            // Retain enough of the hole for the next chunk to detect it.
            Some(hole) => {
                let dropped_len = hole.end - HOLE.len();
                buffer.copy_within(dropped_len.., 0);
                buffer.truncate(buffer.len() - dropped_len);
                self.offset += dropped_len as u64;
                0
            }
        })
    }

    fn check_record_length(&self, buffer: &[u8], is_complete: bool) -> Result<()> {
        // An unfinished record may end with the start of its delimiter.
        let margin = if is_complete { 0 } else { self.config.splitter.look_behind_len().unwrap_or(0) + HOLE.len() };
        if buffer.len() <= self.max_record_len + margin {
            return Ok(());
        }
        let boundary = self.config.splitter.find_first_record(buffer)?;
        let mut first_record = boundary.map_or(buffer, |boundary| &buffer[boundary.start..boundary.end]);
        if self.config.splits_records_at_holes() {
            first_record = &first_record[first_record.iter().take_while(|&&byte| byte == 0).count()..];
            first_record = &first_record
                [..line_terminators::find_first_hole(first_record).map_or(first_record.len(), |hole| hole.start)];
        }
        let record_noun = if self.config.reads_lines() { "line" } else { "record" };
        if first_record.len() > self.max_record_len + margin {
            Err(make_record_too_long_error(record_noun, self.max_record_len))
        } else {
            Ok(())
        }
    }

    /// Removes trailing bytes that are not text: a Ctrl-Z, or the partial last line of a growing file.
    fn trim_end_of_file(&self, buffer: &mut Buffer) -> Result<()> {
        while buffer.last() == Some(&CTRL_Z) {
            buffer.truncate(buffer.len() - 1);
        }
        let is_lines = self.config.has_line_terminators();
        let Some(tailed_file) = self.tailed_file.as_ref().filter(|_| !(is_lines && buffer.ends_with(b"\r"))) else {
            return Ok(());
        };
        let complete_len = self.config.splitter.find_complete_len(buffer)?;
        if complete_len == buffer.len() {
            return Ok(());
        }
        // In UTF-16 a zero byte is adjacent to the line terminator.
        match tailed_file.read_appended_bytes()?.into_iter().find(|&byte| byte != 0) {
            None => {}
            Some(b'\r' | b'\n') if is_lines => {}
            // The record may be the whole file, so skipping it would lose all the data.
            Some(_) if !self.config.reads_lines() && self.offset == 0 && complete_len == 0 => {
                return Err(snapshot::make_changed_error().into());
            }
            Some(_) => {
                log::warn!("{} is growing; its last line was unfinished, and is skipped", self.file_name);
                buffer.truncate(complete_len);
            }
        }
        Ok(())
    }
}

/// Appends `count` bytes to `buffer`, and returns whether `input` reached EOF first.
fn fill_buffer(input: &mut dyn Read, buffer: &mut Buffer, count: usize) -> io::Result<bool> {
    let mut filled_len = buffer.len();
    buffer.append_unfilled_bytes(count);
    while filled_len < buffer.len() {
        match input.read(&mut buffer[filled_len..]) {
            Ok(0) => {
                buffer.truncate(filled_len);
                return Ok(true);
            }
            Ok(read_len) => filled_len += read_len,
            Err(error) if error.kind() == ErrorKind::Interrupted => {}
            Err(error) => return Err(error),
        }
    }
    Ok(false)
}

struct CountingReader<R> {
    bytes: R,
    count: Arc<AtomicU64>,
}

impl<R: Read> Read for CountingReader<R> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        self.bytes.read(out).inspect(|&count| _ = self.count.fetch_add(count as u64, Relaxed))
    }
}
