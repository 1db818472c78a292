//! Compression on several threads.
//!
//! The input is split into fixed-size blocks that are compressed independently, so the output depends only on the
//! input. Each block is a complete stream, and readers concatenate such streams. zlib readers and Hadoop 2's bzip2
//! reader do not, so for those two codecs the blocks form a single stream.

use std::{
    collections::VecDeque,
    io::{self, Write},
    thread::{self, JoinHandle},
};

use flate2::{Compression, write::DeflateEncoder};

use super::{Codec, bzip2_stream, bzip2_stream::Bzip2Joiner, encoder::Encoder};

/// Deflate with a 32 KiB window, at the default level.
const ZLIB_HEADER: [u8; 2] = [0x78, 0x9c];
/// An empty deflate block that is marked as the last.
const LAST_DEFLATE_BLOCK: [u8; 2] = [0x03, 0x00];

pub struct Compressor {
    codec: Codec,
    /// The uncompressed data of the current block.
    block: Vec<u8>,
    /// The blocks that background threads are compressing, oldest first.
    pending_blocks: VecDeque<JoinHandle<io::Result<Vec<u8>>>>,
    max_pending_blocks: usize,
    has_written_block: bool,
    /// The Adler-32 of the input so far, for zlib.
    checksum: u32,
    bzip2: Bzip2Joiner,
}

impl Compressor {
    /// The memory of a compressor that works on one block at a time.
    pub fn estimate_min_memory(codec: Codec) -> usize {
        get_block_size(codec) + estimate_memory_per_thread(codec)
    }

    /// Uses up to `thread_count` threads within `memory` bytes, but always at least [`Self::estimate_min_memory`].
    pub fn new(codec: Codec, thread_count: usize, memory: usize) -> Self {
        let max_thread_count = memory.saturating_sub(get_block_size(codec)) / estimate_memory_per_thread(codec);
        let max_pending_blocks = thread_count.min(max_thread_count);
        Self {
            codec,
            block: Vec::new(),
            pending_blocks: VecDeque::new(),
            max_pending_blocks,
            has_written_block: false,
            checksum: 1,
            bzip2: Bzip2Joiner::default(),
        }
    }

    pub fn write(&mut self, mut input: &[u8], file: &mut impl Write) -> io::Result<()> {
        if self.codec == Codec::Deflate {
            self.checksum = zlib_rs::adler32::adler32(self.checksum, input);
        }
        let block_size = get_block_size(self.codec);
        while !input.is_empty() {
            if self.block.len() == block_size {
                self.submit_block(file)?;
            }
            let (head, rest) = input.split_at(input.len().min(block_size - self.block.len()));
            self.block.reserve_exact(block_size - self.block.len());
            self.block.extend_from_slice(head);
            input = rest;
        }
        Ok(())
    }

    /// Writes the remaining blocks and the trailer. The last block is empty only for empty input, where it makes the
    /// file a valid stream.
    pub fn finish(mut self, file: &mut impl Write) -> io::Result<()> {
        self.wait_for_capacity(file)?;
        let last_block = compress(self.codec, &self.block)?;
        self.drain_pending_blocks(0, file)?;
        self.write_block(&last_block, file)?;
        if self.codec == Codec::Deflate {
            file.write_all(&LAST_DEFLATE_BLOCK)?;
            file.write_all(&self.checksum.to_be_bytes())?;
        } else if self.codec == Codec::Bzip2 {
            file.write_all(&self.bzip2.finish())?;
        }
        Ok(())
    }

    /// Like [`Self::finish`], for a file in which another compressor's output may follow.
    pub fn finish_section(self, file: &mut impl Write) -> io::Result<()> {
        // Hadoop treats an empty Snappy or LZ4 block as the end of the file, and would silently drop the rest.
        if self.block.is_empty() && matches!(self.codec, Codec::Snappy | Codec::Lz4) {
            return Ok(());
        }
        self.finish(file)
    }

    fn submit_block(&mut self, file: &mut impl Write) -> io::Result<()> {
        let (codec, block) = (self.codec, std::mem::take(&mut self.block));
        if self.max_pending_blocks <= 1 {
            return self.write_block(&compress(codec, &block)?, file);
        }
        self.wait_for_capacity(file)?;
        // Spawning a thread is cheap compared with compressing a block, even with the fastest codec.
        self.pending_blocks.push_back(thread::Builder::new().spawn(move || compress(codec, &block))?);
        Ok(())
    }

    fn wait_for_capacity(&mut self, file: &mut impl Write) -> io::Result<()> {
        self.drain_pending_blocks(self.max_pending_blocks.saturating_sub(1), file)
    }

    /// Joins and writes the oldest blocks, until at most `max_remaining_blocks` are in flight.
    fn drain_pending_blocks(&mut self, max_remaining_blocks: usize, file: &mut impl Write) -> io::Result<()> {
        while self.pending_blocks.len() > max_remaining_blocks
            && let Some(oldest_task) = self.pending_blocks.pop_front()
        {
            self.write_block(&oldest_task.join().expect("compressing does not panic")?, file)?;
        }
        Ok(())
    }

    fn write_block(&mut self, compressed_block: &[u8], file: &mut impl Write) -> io::Result<()> {
        match self.codec {
            Codec::Deflate if !self.has_written_block => file.write_all(&ZLIB_HEADER)?,
            Codec::Bzip2 if !self.has_written_block => file.write_all(bzip2_stream::HEADER)?,
            _ => {}
        }
        self.has_written_block = true;
        match self.codec {
            Codec::Bzip2 => file.write_all(&self.bzip2.add_stream(compressed_block)?),
            _ => file.write_all(compressed_block),
        }
    }
}

pub(super) fn get_block_size(codec: Codec) -> usize {
    match codec {
        Codec::Bzip2 => bzip2_stream::MAX_BLOCK_INPUT_LEN,
        Codec::Gzip | Codec::Deflate | Codec::Zstd | Codec::Snappy | Codec::Lz4 => 1 << 20,
    }
}

/// The memory for one uncompressed block, one compressed block and the codec's tables.
fn estimate_memory_per_thread(codec: Codec) -> usize {
    let table_bytes = match codec {
        Codec::Gzip | Codec::Deflate | Codec::Snappy | Codec::Lz4 => 512 << 10,
        Codec::Zstd => 2 << 20,
        Codec::Bzip2 => 8 << 20,
    };
    2 * get_block_size(codec) + table_bytes
}

fn compress(codec: Codec, block: &[u8]) -> io::Result<Vec<u8>> {
    if codec == Codec::Deflate {
        let mut encoder = DeflateEncoder::new(Vec::new(), Compression::default());
        encoder.write_all(block)?;
        return encoder.flush_finish();
    }
    let mut compressed_block = Vec::new();
    Encoder::new(codec)?.compress(block, &mut compressed_block)?;
    Ok(compressed_block)
}
