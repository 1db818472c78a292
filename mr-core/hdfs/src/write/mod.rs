//! A file writer that tolerates the failure of a data node or a name node.
//!
//! hdfs-native cannot exclude a dead node that the name node still lists from a new block, and does not always recover
//! from a node failure in mid-block. So the current block is also buffered in a local file. After a failure the file is
//! rewritten from its finished blocks and that copy: see [`rewrite`].

mod attempt;
mod block_copy;
mod closing;
mod rewrite;

use std::{
    io::{self, Read, Write},
    mem,
    path::PathBuf,
    sync::Arc,
};

use hdfs_native::WriteOptions;
use mr_io::fs::{FileWriter, RemoteFile, RemoteReader};

pub(super) use self::closing::BackgroundCloser;
use self::{attempt::Attempt, block_copy::BlockCopy, rewrite::Rewrite};
use super::{connection::Connection, errors::is_retryable_write_error, reader::Reader};

/// hdfs-native takes an owned copy of each write. In addition it queues at most 200 packets of 64 KiB.
const MAX_WRITE_BYTES: usize = 1 << 20;

/// The path and the write options of a file.
#[derive(Clone)]
struct Target {
    hdfs: Arc<Connection>,
    path: String,
    block_size: u64,
    sync: bool,
    temp_dir: PathBuf,
}

pub(super) struct Writer {
    target: Target,
    state: State,
    bytes_written: u64,
    closer: Arc<BackgroundCloser>,
}

enum State {
    /// No write has failed. `copy` is `None` if the local disk is full.
    Direct {
        attempt: Box<Attempt>,
        copy: Option<BlockCopy>,
    },
    Rewriting(Rewrite),
    Failed,
}

impl Writer {
    pub(super) fn create(
        hdfs: &Arc<Connection>,
        path: String,
        sync: bool,
        temp_dir: PathBuf,
        closer: Arc<BackgroundCloser>,
    ) -> io::Result<Self> {
        let file = hdfs.create(&path, WriteOptions::default())?;
        let block_size = hdfs.get_status(&path)?.blocksize.filter(|&size| size > 0).unwrap_or(u64::MAX);
        let attempt = Box::new(Attempt::new(hdfs, &path, file));
        let state = State::Direct { attempt, copy: Some(BlockCopy::new(&temp_dir)) };
        let target = Target { hdfs: hdfs.clone(), path, block_size, sync, temp_dir };
        Ok(Self { target, state, bytes_written: 0, closer })
    }

    /// Writes bytes that do not cross the end of a block.
    fn write_to_current_block(&mut self, bytes: &[u8]) -> io::Result<()> {
        let (attempt, copy) = match &mut self.state {
            State::Direct { attempt, copy } => (attempt, copy),
            State::Rewriting(rewrite) => return rewrite.write_all(bytes),
            State::Failed => return Err(make_previous_write_error()),
        };
        if let Err(cause) = attempt.write(bytes) {
            self.switch_to_rewrite(cause)?;
            return self.write_to_current_block(bytes);
        }
        // A block's copy is needed until the next block has been started.
        if self.bytes_written.is_multiple_of(self.target.block_size) {
            copy.iter_mut().for_each(BlockCopy::clear);
        }
        if let Some(Err(cause)) = copy.as_mut().map(|copy| copy.append(bytes)) {
            log::debug!("{} cannot recover from a data node failure: {cause}", self.target.path);
            *copy = None;
        }
        self.bytes_written += bytes.len() as u64;
        // A sync covers only the current block.
        if self.bytes_written.is_multiple_of(self.target.block_size) { self.sync() } else { Ok(()) }
    }

    fn sync(&mut self) -> io::Result<()> {
        match &mut self.state {
            State::Direct { attempt, .. } if self.target.sync => {
                attempt.sync().or_else(|cause| self.switch_to_rewrite(cause))
            }
            _ => Ok(()),
        }
    }

    /// Abandons the direct attempt, and replays all bytes written so far into a [`Rewrite`].
    fn switch_to_rewrite(&mut self, cause: io::Error) -> io::Result<()> {
        let State::Direct { copy, .. } = mem::replace(&mut self.state, State::Failed) else { return Err(cause) };
        self.state = State::Rewriting(self.target.rewrite(self.bytes_written, copy, cause)?);
        Ok(())
    }
}

impl Target {
    /// Starts a rewrite with the `bytes_written` bytes of a failed attempt. Returns `cause` if it is unrecoverable.
    fn rewrite(&self, bytes_written: u64, last_block: Option<BlockCopy>, cause: io::Error) -> io::Result<Rewrite> {
        let Some(last_block) = last_block.filter(|_| is_retryable_write_error(&cause)) else { return Err(cause) };
        log::debug!("rewriting {}: {cause}", self.path);
        let mut rewrite = Rewrite::new(self.clone());
        let finished_len = bytes_written - last_block.len();
        if finished_len > 0 {
            let finished_block_reader = Reader::open(&self.hdfs, &self.path)?;
            // The blocks of an erasure-coded file are finished in groups, of which the copy holds only the end.
            if finished_block_reader.len() < finished_len {
                return Err(cause);
            }
            copy_with_buffer(RemoteReader::new(Box::new(finished_block_reader)).take(finished_len), &mut rewrite)?;
        }
        copy_with_buffer(last_block.open_reader()?, &mut rewrite)?;
        Ok(rewrite)
    }
}

impl Write for Writer {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let remaining_block_len = self.target.block_size - self.bytes_written % self.target.block_size;
        let count = bytes.len().min(remaining_block_len.min(MAX_WRITE_BYTES as u64) as usize);
        if count > 0 {
            self.write_to_current_block(&bytes[..count])?;
        }
        Ok(count)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl FileWriter for Writer {
    fn close(mut self: Box<Self>) -> io::Result<()> {
        if !self.bytes_written.is_multiple_of(self.target.block_size) {
            self.sync()?;
        }
        let Self { target, state, bytes_written, closer } = *self;
        match state {
            State::Direct { mut attempt, copy } => closer.start(target.path.clone(), move || {
                let cause = attempt.close().err()?;
                Some(Box::new(move || target.rewrite(bytes_written, copy, cause)?.finish()))
            }),
            State::Rewriting(rewrite) => rewrite.finish(),
            State::Failed => Err(make_previous_write_error()),
        }
    }
}

fn copy_with_buffer(from: impl Read, to: &mut impl Write) -> io::Result<()> {
    io::copy(&mut io::BufReader::with_capacity(MAX_WRITE_BYTES, from), to).map(drop)
}

fn make_previous_write_error() -> io::Error {
    io::Error::other("a previous write to the file failed")
}
