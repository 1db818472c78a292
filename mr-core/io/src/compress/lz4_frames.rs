//! Reads the frame format of the `lz4` command, reserving the memory that each frame header specifies.

use std::{
    io::{self, BufRead, Chain, Cursor, ErrorKind, Read},
    sync::Arc,
};

use lz4_flex::{block, frame::FrameDecoder};

use super::{
    DecoderMemory, make_corruption_error, member_decoder::has_data_after_padding, memory::DecoderReservation,
    zstd_frames,
};

const MAGIC: [u8; 4] = [0x04, 0x22, 0x4d, 0x18];
/// Starts a legacy frame, which `lz4 -l` writes: blocks, each after its compressed length, with no end mark.
const LEGACY_MAGIC: [u8; 4] = [0x02, 0x21, 0x4c, 0x18];
const LEGACY_BLOCK_SIZE: usize = 8 << 20;
/// LZ4's worst case for one legacy block. A larger value in place of a length is the next frame's magic number.
const MAX_LEGACY_COMPRESSED_LEN: usize = LEGACY_BLOCK_SIZE + LEGACY_BLOCK_SIZE / 255 + 16;
/// The maximum match distance.
const WINDOW_SIZE: u64 = 64 << 10;

pub(super) fn starts_frame(bytes: &[u8]) -> bool {
    bytes.starts_with(&MAGIC) || bytes.starts_with(&LEGACY_MAGIC)
}

/// The part of the input that is being read. It owns the input meanwhile.
enum Segment<R: Read> {
    /// The decoder reads the header bytes that were consumed here, and then the input.
    Frame(Box<FrameDecoder<Chain<Cursor<Vec<u8>>, R>>>),
    /// One block of a legacy frame. `FrameDecoder` cannot end such a frame before the end of the input.
    LegacyBlock { decompressed_bytes: Cursor<Vec<u8>>, input: R },
}

impl<R: Read> Segment<R> {
    /// Frees the segment's buffers.
    fn into_input(self) -> R {
        match self {
            Self::Frame(frame) => frame.into_inner().into_inner().1,
            Self::LegacyBlock { input, .. } => input,
        }
    }
}

pub(super) struct Lz4Frames<R: BufRead> {
    /// `None` at the end of the input, and after an error.
    segment: Option<Segment<R>>,
    is_in_legacy_frame: bool,
    reservation: DecoderReservation,
}

impl<R: BufRead> Lz4Frames<R> {
    pub(super) fn new(input: R, memory: &Arc<DecoderMemory>) -> Self {
        let empty_segment = Segment::LegacyBlock { decompressed_bytes: Cursor::default(), input };
        Self { segment: Some(empty_segment), is_in_legacy_frame: false, reservation: DecoderReservation::empty(memory) }
    }

    fn read_segment(&mut self, mut input: R) -> io::Result<Option<Segment<R>>> {
        loop {
            // The length of a legacy block may start with a zero byte, which is not padding.
            let has_more_input = if self.is_in_legacy_frame {
                !input.fill_buf()?.is_empty()
            } else {
                has_data_after_padding(&mut input)?
            };
            if !has_more_input {
                return Ok(None);
            }
            let word = read_array(&mut input)?;
            match u32::from_le_bytes(word) as usize {
                0 if !has_data_after_padding(&mut input)? => return Ok(None),
                len @ 1..=MAX_LEGACY_COMPRESSED_LEN if self.is_in_legacy_frame => {
                    return self.read_legacy_block(input, len).map(Some);
                }
                _ => self.is_in_legacy_frame = word == LEGACY_MAGIC,
            }
            match word {
                MAGIC => {
                    let descriptor = read_array(&mut input)?;
                    self.reservation.grow_to(estimate_frame_memory(descriptor))?;
                    let header = Cursor::new([&MAGIC[..], &descriptor].concat());
                    return Ok(Some(Segment::Frame(Box::new(FrameDecoder::new(header.chain(input))))));
                }
                LEGACY_MAGIC => {}
                _ if zstd_frames::is_skippable(word) => skip_frame(&mut input)?,
                _ => return Err(make_corruption_error("a frame does not start with LZ4's magic number")),
            }
        }
    }

    fn read_legacy_block(&mut self, mut input: R, compressed_len: usize) -> io::Result<Segment<R>> {
        // A compressed byte expands to at most 255 bytes.
        let capacity = LEGACY_BLOCK_SIZE.min(255 * compressed_len);
        self.reservation.grow_to((compressed_len + capacity) as u64)?;
        let (mut compressed_bytes, mut decompressed_bytes) = (vec![0; compressed_len], vec![0; capacity]);
        input.read_exact(&mut compressed_bytes)?;
        let len = block::decompress_into(&compressed_bytes, &mut decompressed_bytes).map_err(make_corruption_error)?;
        decompressed_bytes.truncate(len);
        Ok(Segment::LegacyBlock { decompressed_bytes: Cursor::new(decompressed_bytes), input })
    }
}

impl<R: BufRead> Read for Lz4Frames<R> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        while let Some(segment) = &mut self.segment
            && !out.is_empty()
        {
            let count = match segment {
                Segment::Frame(frame) => frame.read(out)?,
                Segment::LegacyBlock { decompressed_bytes, .. } => decompressed_bytes.read(out)?,
            };
            if count > 0 {
                return Ok(count);
            }
            // This frees the ended segment's buffers before any wait for the next segment's.
            let input = self.segment.take().expect("there is a segment").into_input();
            self.segment = self.read_segment(input)?;
        }
        Ok(0)
    }
}

fn read_array<const LEN: usize>(input: &mut impl Read) -> io::Result<[u8; LEN]> {
    let mut bytes = [0; LEN];
    input.read_exact(&mut bytes).map(|()| bytes)
}

/// Skips what follows the magic number of a skippable frame.
fn skip_frame(input: &mut impl Read) -> io::Result<()> {
    let len = u64::from(u32::from_le_bytes(read_array(input)?));
    if io::copy(&mut input.take(len), &mut io::sink())? < len {
        return Err(ErrorKind::UnexpectedEof.into());
    }
    Ok(())
}

/// Returns the memory for one compressed and one decompressed block, plus the previous block if blocks are linked.
fn estimate_frame_memory([flags, block_descriptor]: [u8; 2]) -> u64 {
    let block_size = 256 << (2 * (block_descriptor >> 4 & 7));
    let blocks_are_independent = flags & 0x20 != 0;
    if blocks_are_independent { 2 * block_size } else { 3 * block_size + WINDOW_SIZE }
}
