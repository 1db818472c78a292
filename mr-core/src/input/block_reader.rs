//! Reads one morsel as a sequence of blocks.

use std::sync::Arc;

use anyhow::{Error, Result};
use mr_io::fs::OpenedFile;

use super::{
    InputFile,
    block_scanner::{BlockScanner, ScannedBlock},
    chunk_reader::{Chunk, ChunkReader},
    long_records::{LongRecordLimiter, ReadLimits},
    morsel_reader::MorselReader,
    reader_config::ReaderConfig,
    snapshot::Snapshot,
};
use crate::{
    api::Block,
    error::{JobError, NotText},
    util::buffer::Buffer,
};

/// The number of bytes copied at a time. A chunk stays in the core's private cache until the mapper has read it.
const CHUNK_BYTES: usize = 64 << 10;

/// Per-worker buffers that are reused across morsels.
#[derive(Default)]
pub(super) struct ScratchBuffers {
    pub chunk: Buffer,
    scanner: BlockScanner,
}

pub(crate) struct BlockReader<'a> {
    file: &'a InputFile,
    config: &'a ReaderConfig,
    limiter: &'a LongRecordLimiter<'a>,
    scratch: &'a mut ScratchBuffers,
    remaining_input: RemainingInput<'a>,
    /// The chunk in `scratch`, and the number of its bytes already consumed.
    chunk: Option<(Chunk<'a>, usize)>,
    stored_bytes: u64,
}

/// The input after the current chunk.
pub(super) enum RemainingInput<'a> {
    Exhausted,
    Chunks(ChunkReader<'a>),
    Failure(Error),
}

impl<'a> BlockReader<'a> {
    pub(super) fn new(
        (file, config): (&'a InputFile, &'a ReaderConfig),
        limiter: &'a LongRecordLimiter<'a>,
        scratch: &'a mut ScratchBuffers,
        chunk: Option<Chunk<'a>>,
        remaining_input: RemainingInput<'a>,
    ) -> Self {
        let stored_bytes = chunk.as_ref().map_or(0, |chunk| chunk.stored_bytes);
        Self { file, config, limiter, scratch, remaining_input, chunk: chunk.map(|chunk| (chunk, 0)), stored_bytes }
    }

    /// Whether the whole file is a bad record, so that [`Self::next`] fails with [`NotText`].
    pub fn is_bad_file(&self) -> bool {
        matches!(&self.remaining_input, RemainingInput::Failure(error) if error.is::<NotText>())
    }

    /// The next block. An error is [`NotText`] if the whole file is a bad record.
    pub fn next(&mut self) -> Result<Option<Block<'_>>> {
        if self
            .chunk
            .as_ref()
            .is_none_or(|(_, consumed_len)| *consumed_len > 0 && *consumed_len >= self.scratch.chunk.len())
        {
            self.release_chunk();
            let chunk = match &mut self.remaining_input {
                RemainingInput::Chunks(chunks) => chunks.read(&mut self.scratch.chunk, CHUNK_BYTES, self.limiter),
                remaining_input => match std::mem::replace(remaining_input, RemainingInput::Exhausted) {
                    RemainingInput::Failure(error) => Err(error),
                    _ => Ok(None),
                },
            };
            let Some(chunk) = chunk.map_err(|error| add_file_context(self.file, error))? else { return Ok(None) };
            self.stored_bytes += chunk.stored_bytes;
            self.chunk = Some((chunk, 0));
        }
        let (chunk, consumed_len) = self.chunk.as_mut().expect("a chunk has just been read");
        let ScratchBuffers { chunk: bytes, scanner } = &mut *self.scratch;
        let scan_result = scanner.scan(
            self.config,
            chunk.csv_header.as_ref(),
            &mut bytes[*consumed_len..],
            chunk.offset + *consumed_len as u64,
        );
        let ScannedBlock { block, len, has_removed_bom } =
            scan_result.map_err(|error| add_file_context(self.file, error))?;
        if has_removed_bom {
            chunk.source_snapshot = None;
            if let Some(notes) = &self.config.hadoop_notes {
                notes.log_removed_byte_order_mark(self.file.label());
            }
        }
        // An empty chunk has one block too, which holds the one record of an empty whole file.
        *consumed_len += len.max(1);
        Ok(Some(block))
    }

    /// Fails if the file no longer contains the current block. A concurrent write can tear a record, which then appears
    /// malformed.
    pub fn check_unchanged(&self) -> Result<()> {
        let Some((Chunk { source_snapshot: Some(snapshot), offset, .. }, _)) = &self.chunk else { return Ok(()) };
        snapshot.verify_bytes(&self.scratch.chunk, *offset).map_err(|error| add_file_context(self.file, error.into()))
    }

    /// Returns the number of stored (undecoded) bytes read since the last call.
    pub fn take_stored_bytes(&mut self) -> u64 {
        std::mem::take(&mut self.stored_bytes)
    }

    /// Frees a long record's memory, and only then releases the permit to other workers.
    fn release_chunk(&mut self) {
        self.scratch.chunk.clear_and_shrink(2 * self.limiter.limits.shared_chunk_bytes.max(CHUNK_BYTES));
        self.chunk = None;
    }
}

impl Drop for BlockReader<'_> {
    fn drop(&mut self) {
        self.release_chunk();
    }
}

/// Adds the name of `file` to a read error and classifies it. [`NotText`] is returned unchanged.
pub(super) fn add_file_context(file: &InputFile, error: Error) -> Error {
    if error.is::<NotText>() {
        return error;
    }
    let kind =
        if let Some(JobError::Resources(_)) = error.downcast_ref() { JobError::Resources } else { JobError::Input };
    kind(error.context(format!("cannot read {file}"))).into()
}

/// A newly opened input.
pub(super) enum OpenFile {
    Seekable(Arc<Snapshot>),
    Pipe(mr_io::encoding::ByteStream),
}

impl OpenFile {
    /// Opens `file`, which will be read in `morsel_count` morsels.
    pub fn open(file: &InputFile, morsel_count: usize) -> Result<Self> {
        if let Some(message) = file.dangling_link_error() {
            return Err(NotText(message.to_owned()).into());
        }
        let listed_len = file.len().unwrap_or(0);
        Ok(match file.open()? {
            OpenedFile::Local(local_file) => {
                Self::Seekable(Snapshot::local(local_file, listed_len, morsel_count)?.into())
            }
            OpenedFile::Remote(remote_file) => Self::Seekable(Snapshot::remote(remote_file, listed_len)?.into()),
            OpenedFile::Stream(bytes) => Self::Pipe(bytes),
        })
    }

    /// Returns a reader of the whole file, and whether other workers should share it because reading involves
    /// decompression, decoding or blocking, or the file is large.
    pub fn read_whole_file<'a>(
        self,
        file: &'a InputFile,
        config: &'a ReaderConfig,
        limiter: &LongRecordLimiter,
    ) -> Result<(ChunkReader<'a>, bool)> {
        let name = file.label();
        let snapshot = match self {
            Self::Pipe(bytes) => return Ok((ChunkReader::from_stream(bytes, None, name, config, limiter)?, true)),
            Self::Seekable(snapshot) => snapshot,
        };
        let reader = MorselReader::whole_file(Arc::clone(&snapshot), limiter.limits.window_bytes);
        // On HDFS, reading the head would cost one extra request per small file.
        if !file.is_remote() && config.is_directly_readable(&snapshot.head()?, name) {
            let is_large = snapshot.len() > limiter.limits.shared_chunk_bytes as u64;
            return Ok((ChunkReader::from_morsel(reader, snapshot, name, config, limiter), is_large));
        }
        Ok((ChunkReader::from_stream(Box::new(reader), Some(snapshot), name, config, limiter)?, true))
    }
}

/// Calls `visit` on this thread for each block of `file`, until it returns `false`.
pub(crate) fn read_records(
    file: &InputFile,
    config: &ReaderConfig,
    limits: &ReadLimits,
    visit: impl FnMut(&Block) -> Result<bool>,
) -> Result<()> {
    read_open_file(file, OpenFile::open(file, 1), config, limits, visit)
}

/// Like [`read_records`], for a `file` whose `bytes` are already in memory.
pub(crate) fn read_bytes(
    file: &InputFile,
    bytes: Vec<u8>,
    config: &ReaderConfig,
    limits: &ReadLimits,
    visit: impl FnMut(&Block) -> Result<bool>,
) -> Result<()> {
    read_open_file(file, Ok(OpenFile::Pipe(Box::new(std::io::Cursor::new(bytes)))), config, limits, visit)
}

fn read_open_file(
    file: &InputFile,
    open_file: Result<OpenFile>,
    config: &ReaderConfig,
    limits: &ReadLimits,
    mut visit: impl FnMut(&Block) -> Result<bool>,
) -> Result<()> {
    let (limiter, mut scratch) = (LongRecordLimiter::new(limits, &|_| Ok(())), ScratchBuffers::default());
    let read_result = open_file.and_then(|open_file| open_file.read_whole_file(file, config, &limiter));
    let remaining_input =
        read_result.map_or_else(RemainingInput::Failure, |(chunks, _)| RemainingInput::Chunks(chunks));
    let mut blocks = BlockReader::new((file, config), &limiter, &mut scratch, None, remaining_input);
    while let Some(block) = blocks.next()? {
        if !visit(&block)? {
            break;
        }
    }
    Ok(())
}
