//! The slow write path, for a cluster with a failed data node.
//!
//! Nodes can be excluded only for a file's first block. So each block is buffered locally, uploaded as a separate file
//! with retries, and appended to the previous blocks with `concat`, which moves no data. Finally the concatenated file
//! replaces the one that failed.

use std::{
    io::{self, BufRead, BufReader, Write},
    thread,
    time::Duration,
};

use hdfs_native::WriteOptions;

use super::{MAX_WRITE_BYTES, Target, attempt::Attempt, block_copy::BlockCopy};
use crate::errors::is_retryable_write_error;

/// The delay before each attempt to upload a block.
const RETRY_DELAYS_SECS: [u64; 5] = [0, 0, 1, 2, 4];

pub(super) struct Rewrite {
    target: Target,
    block: BlockCopy,
    joined_path: String,
    joined_len: u64,
}

impl Rewrite {
    pub(super) fn new(target: Target) -> Self {
        let joined_path = format!("{}.joined", target.path);
        Self { block: BlockCopy::new(&target.temp_dir), target, joined_path, joined_len: 0 }
    }

    pub(super) fn finish(mut self) -> io::Result<()> {
        if self.block.len() > 0 || self.joined_len == 0 {
            self.add_block()?;
        }
        self.target.hdfs.rename(&self.joined_path, &self.target.path)
    }

    fn add_block(&mut self) -> io::Result<()> {
        let mut result = Ok(());
        for delay in RETRY_DELAYS_SECS {
            thread::sleep(Duration::from_secs(delay));
            result = self.try_add_block();
            if !result.as_ref().is_err_and(is_retryable_write_error) {
                break;
            }
        }
        result?;
        self.joined_len += self.block.len();
        self.block.clear();
        Ok(())
    }

    fn try_add_block(&self) -> io::Result<()> {
        if self.joined_len == 0 {
            return self.send_block(&self.joined_path);
        }
        let (hdfs, path) = (&self.target.hdfs, format!("{}.block", self.target.path));
        self.send_block(&path)?;
        hdfs.call_io(async || {
            // An attempt whose response was lost may have concatenated the block already.
            if hdfs.client.get_file_info(&self.joined_path).await?.length as u64 > self.joined_len {
                return hdfs.client.delete(&path, false).await.map(drop);
            }
            hdfs.name_node.concat(&self.joined_path, &path).await
        })
    }

    fn send_block(&self, path: &str) -> io::Result<()> {
        let Target { hdfs, block_size, sync, .. } = &self.target;
        let file = hdfs.create(path, WriteOptions::default().block_size(*block_size).overwrite(true))?;
        let mut attempt = Attempt::new(hdfs, path, file);
        let mut block = BufReader::with_capacity(MAX_WRITE_BYTES, self.block.open_reader()?);
        while let bytes @ [_, ..] = block.fill_buf()? {
            let count = bytes.len();
            attempt.write(bytes)?;
            block.consume(count);
        }
        if *sync {
            attempt.sync()?;
        }
        attempt.close()
    }
}

impl Write for Rewrite {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.block.len() == self.target.block_size {
            self.add_block()?;
        }
        let count = (bytes.len() as u64).min(self.target.block_size - self.block.len()) as usize;
        self.block.append(&bytes[..count])?;
        Ok(count)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
