//! Hadoop's framing for Snappy and LZ4, as its `BlockCompressorStream` writes it.
//!
//! ```text
//! file  = block...
//! block = uncompressed length, chunk...     until the chunks add up to that length
//! chunk = length of the compressed bytes, raw Snappy or LZ4
//! ```
//!
//! Lengths are big-endian and four bytes long. There is no signature and no checksum.

use std::io::{self, BufRead, ErrorKind, Read};

use lz4_flex::block::DecompressError;

use super::{
    make_corruption_error,
    member_decoder::{MemberDecoder, Progress},
    memory::DecoderReservation,
};

/// The default size of Hadoop's buffers, which must hold a chunk both before and after decoding.
const HADOOP_BUFFER_SIZE: usize = 256 << 10;
/// The uncompressed length of a written chunk. It fits Hadoop's buffers even if compression expands it.
const WRITE_CHUNK_LEN: usize = HADOOP_BUFFER_SIZE / 2;
/// Hadoop's buffer size is configurable, but a longer chunk is treated as corruption. Any four bytes of plain text,
/// read as a length, exceed this limit.
const MAX_CHUNK_LEN: usize = 128 << 20;
const LENGTH_BYTES: usize = 4;

/// Appends `uncompressed_bytes` as blocks of one chunk each. `compress` fills a buffer and returns the length used.
///
/// Empty input becomes one empty block, as in Hadoop.
pub(super) fn write(
    uncompressed_bytes: &[u8],
    out: &mut Vec<u8>,
    mut compress: impl FnMut(&[u8], &mut [u8]) -> io::Result<usize>,
) -> io::Result<()> {
    if uncompressed_bytes.is_empty() {
        out.extend(0u32.to_be_bytes());
    }
    for chunk in uncompressed_bytes.chunks(WRITE_CHUNK_LEN) {
        out.extend((chunk.len() as u32).to_be_bytes());
        let start = out.len() + LENGTH_BYTES;
        out.resize(start + get_max_compressed_len(chunk.len()), 0);
        let len = compress(chunk, &mut out[start..])?;
        out.truncate(start + len);
        out[start - LENGTH_BYTES..start].copy_from_slice(&(len as u32).to_be_bytes());
    }
    Ok(())
}

/// Snappy's worst case, which is worse than LZ4's.
fn get_max_compressed_len(uncompressed_len: usize) -> usize {
    uncompressed_len.saturating_add(uncompressed_len / 6 + 32)
}

/// Decodes a chunk into a buffer and returns its uncompressed length, or `None` if the buffer is too small.
type DecodeChunk = fn(&[u8], &mut [u8]) -> io::Result<Option<usize>>;

/// Decodes blocks, each as one member.
pub(super) struct BlockDecoder {
    decode_chunk: DecodeChunk,
    /// The total uncompressed length of the block's unread chunks.
    remaining_len: usize,
    compressed_bytes: Vec<u8>,
    /// The buffer for one decompressed chunk.
    uncompressed_bytes: Vec<u8>,
    /// The range of `uncompressed_bytes` that has not been read yet.
    unread_range: std::ops::Range<usize>,
    reservation: DecoderReservation,
}

impl BlockDecoder {
    pub(super) fn snappy(reservation: DecoderReservation) -> Self {
        Self::new(reservation, |chunk, uncompressed_bytes| {
            match snap::raw::Decoder::new().decompress(chunk, uncompressed_bytes) {
                // Snappy's compression ratio is at most 22, so a larger declared length means corruption.
                Err(snap::Error::BufferTooSmall { min, .. }) if min / 32 <= chunk.len() as u64 => Ok(None),
                result => result.map(Some).map_err(make_corruption_error),
            }
        })
    }

    pub(super) fn lz4(reservation: DecoderReservation) -> Self {
        Self::new(reservation, |chunk, uncompressed_bytes| {
            match lz4_flex::block::decompress_into(chunk, uncompressed_bytes) {
                Err(DecompressError::OutputTooSmall { .. }) => Ok(None),
                result => result.map(Some).map_err(make_corruption_error),
            }
        })
    }

    fn new(reservation: DecoderReservation, decode_chunk: DecodeChunk) -> Self {
        Self {
            decode_chunk,
            remaining_len: 0,
            compressed_bytes: Vec::new(),
            uncompressed_bytes: Vec::new(),
            unread_range: 0..0,
            reservation,
        }
    }

    fn read_chunk(&mut self, input: &mut dyn BufRead) -> io::Result<()> {
        let len = read_length(input)?;
        let max_output_len = self.remaining_len.min(MAX_CHUNK_LEN);
        if len > get_max_compressed_len(max_output_len) || len > MAX_CHUNK_LEN {
            return Err(make_corruption_error(format!("invalid chunk length {len}")));
        }
        let mut capacity = HADOOP_BUFFER_SIZE.max(self.uncompressed_bytes.len());
        while get_max_compressed_len(capacity) < len {
            capacity *= 2;
        }
        self.reserve(capacity)?;
        // The buffer grows only as bytes arrive, so a corrupt length causes no large allocation.
        self.compressed_bytes.clear();
        if input.take(len as u64).read_to_end(&mut self.compressed_bytes)? < len {
            return Err(ErrorKind::UnexpectedEof.into());
        }
        // An LZ4 chunk does not store its uncompressed length.
        loop {
            let output_len = capacity.min(max_output_len);
            if self.uncompressed_bytes.len() < output_len {
                self.uncompressed_bytes.resize(output_len, 0);
            }
            if let Some(uncompressed_len) =
                (self.decode_chunk)(&self.compressed_bytes, &mut self.uncompressed_bytes[..output_len])?
            {
                self.remaining_len -= uncompressed_len;
                self.unread_range = 0..uncompressed_len;
                return Ok(());
            }
            if output_len == max_output_len {
                return Err(make_corruption_error("a chunk exceeds its block's uncompressed length"));
            }
            capacity *= 2;
            self.reserve(capacity)?;
        }
    }

    /// Reserves memory for a chunk that decompresses to at most `uncompressed_len` bytes.
    fn reserve(&mut self, uncompressed_len: usize) -> io::Result<()> {
        let required_bytes = (uncompressed_len + get_max_compressed_len(uncompressed_len)) as u64;
        if !self.reservation.has_capacity_for(required_bytes) {
            self.uncompressed_bytes = Vec::new();
        }
        self.reservation.grow_to(required_bytes)
    }
}

impl MemberDecoder for BlockDecoder {
    fn start(&mut self, input: &mut dyn BufRead) -> io::Result<()> {
        self.remaining_len = read_length(input)?;
        Ok(())
    }

    fn advance(&mut self, input: &mut dyn BufRead, out: &mut [u8]) -> io::Result<Progress> {
        if self.unread_range.is_empty() && self.remaining_len > 0 {
            self.read_chunk(input)?;
        }
        let written_len = (&self.uncompressed_bytes[self.unread_range.clone()]).read(out)?;
        self.unread_range.start += written_len;
        Ok(Progress { written_len, is_member_end: self.unread_range.is_empty() && self.remaining_len == 0 })
    }

    /// Zeros are not padding in this format: every length starts with them.
    fn has_next_member(&mut self, input: &mut dyn BufRead) -> io::Result<bool> {
        Ok(!input.fill_buf()?.is_empty())
    }
}

fn read_length(input: &mut dyn BufRead) -> io::Result<usize> {
    let mut bytes = [0; LENGTH_BYTES];
    input.read_exact(&mut bytes)?;
    Ok(u32::from_be_bytes(bytes) as usize)
}
