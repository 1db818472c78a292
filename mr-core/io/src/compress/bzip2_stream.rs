//! Joins bzip2 streams of one block each into a single stream. Hadoop 2 reads only the first stream of a file.
//!
//! ```text
//! "BZh9" | block ... | end marker (48 bits) | checksum of the blocks' checksums (32 bits) | zero bits to a whole byte
//! block: start marker (48 bits) | checksum (32 bits) | data
//! ```
//!
//! A block can end inside a byte, and the next one starts at the very next bit.

use std::io;

pub(super) const HEADER: &[u8] = b"BZh9";
const END_MARKER: u64 = 0x1772_4538_5090;
const TRAILER_BITS: usize = 48 + 32;

/// The maximum input length that always fits in one block of 899,981 bytes. bzip2's initial run-length encoding can
/// expand four bytes to five.
pub(super) const MAX_BLOCK_INPUT_LEN: usize = 719_000;

#[derive(Default)]
pub(super) struct Bzip2Joiner {
    /// The low `pending_bit_count` bits are output that does not fill a byte yet.
    bit_buffer: u64,
    pending_bit_count: usize,
    checksum: u32,
}

impl Bzip2Joiner {
    /// The bytes that `stream`, which has one block or none, adds after the [`HEADER`] and the earlier blocks.
    pub(super) fn add_stream(&mut self, stream: &[u8]) -> io::Result<Vec<u8>> {
        let body = &stream[HEADER.len()..];
        let (block_bit_count, checksum) =
            read_trailer(body).ok_or(io::Error::other("the bzip2 stream has no end-of-stream marker"))?;
        // With one block, a stream's checksum is that of its block.
        if block_bit_count > 0 {
            self.checksum = self.checksum.rotate_left(1) ^ checksum;
        }
        let (whole_byte_count, remainder_bit_count) = (block_bit_count / 8, block_bit_count % 8);
        let mut joined_bytes = Vec::with_capacity(whole_byte_count + 1);
        for &byte in &body[..whole_byte_count] {
            self.push_bits(byte.into(), 8, &mut joined_bytes);
        }
        self.push_bits(
            u64::from(body[whole_byte_count]) >> (8 - remainder_bit_count),
            remainder_bit_count,
            &mut joined_bytes,
        );
        Ok(joined_bytes)
    }

    /// The last bytes of the joined stream.
    pub(super) fn finish(mut self) -> Vec<u8> {
        let mut trailer = Vec::new();
        self.push_bits(END_MARKER, 48, &mut trailer);
        self.push_bits(self.checksum.into(), 32, &mut trailer);
        self.push_bits(0, (8 - self.pending_bit_count) % 8, &mut trailer);
        trailer
    }

    fn push_bits(&mut self, value: u64, bit_count: usize, out: &mut Vec<u8>) {
        self.bit_buffer = self.bit_buffer << bit_count | value;
        self.pending_bit_count += bit_count;
        while self.pending_bit_count >= 8 {
            self.pending_bit_count -= 8;
            out.push((self.bit_buffer >> self.pending_bit_count) as u8);
        }
    }
}

/// The number of bits before the end marker, and the checksum after it. The marker matches no shifted copy of itself.
fn read_trailer(body: &[u8]) -> Option<(usize, u32)> {
    let last_bytes = &body[body.len().saturating_sub(16)..];
    let last_bits = last_bytes.iter().fold(0, |bits, &byte| bits << 8 | u128::from(byte));
    let padding = (0..8).find(|padding| (last_bits >> (padding + 32)) as u64 & ((1 << 48) - 1) == END_MARKER)?;
    Some((body.len() * 8 - padding - TRAILER_BITS, (last_bits >> padding) as u32))
}

#[cfg(test)]
mod tests {
    use std::io::Read;

    use super::*;
    use crate::compress::{Codec, encoder::Encoder};

    /// Decoded by a reader that, like Hadoop 2, stops after the first stream.
    fn join_and_decompress(texts: &[Vec<u8>]) -> Vec<u8> {
        let (mut joiner, mut file, mut stream) = (Bzip2Joiner::default(), HEADER.to_vec(), Vec::new());
        for text in texts {
            Encoder::Bzip2.compress(text, &mut stream).unwrap();
            file.extend(joiner.add_stream(&stream).unwrap());
        }
        file.extend(joiner.finish());
        let mut text = Vec::new();
        bzip2::read::BzDecoder::new(&file[..]).read_to_end(&mut text).unwrap();
        text
    }

    #[test]
    fn joined_blocks_form_one_stream() {
        let mut rng = fastrand::Rng::with_seed(3);
        for _ in 0..60 {
            let texts: Vec<Vec<u8>> =
                (0..rng.usize(..5)).map(|_| (0..rng.usize(..40)).map(|_| rng.u8(..)).collect()).collect();
            assert_eq!(join_and_decompress(&texts), texts.concat());
        }
    }

    #[test]
    fn worst_case_expansion_fits_in_one_block() {
        let mut rng = fastrand::Rng::with_seed(4);
        let len = crate::compress::compressor::get_block_size(Codec::Bzip2);
        let four_byte_runs = (0..len / 4).flat_map(|run| [rng.u8(..128) * 2 + run as u8 % 2; 4]).collect();
        let texts = [b"first".to_vec(), four_byte_runs];
        assert!(join_and_decompress(&texts) == texts.concat());
    }
}
