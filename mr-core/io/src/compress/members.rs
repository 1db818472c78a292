//! Decodes a series of members: complete compressed streams, one after another, as `cat a.gz b.gz` makes.

use std::{
    io::{self, BufRead},
    sync::Arc,
};

use lzma_rust2::{Action, XzStream};

use super::{
    Codec, DecoderMemory,
    hadoop_blocks::BlockDecoder,
    make_corruption_error,
    member_decoder::{MemberDecoder, Progress, record_progress, skip_zeros},
    memory::DecoderReservation,
    zstd_frames::ZstdDecoder,
};

/// Four bytes for each of the 900,000 in bzip2's largest block, and its tables.
const BZIP2_MEMORY: u64 = 4 << 20;
/// Deflate's maximum window, 32 KiB, which is too small to need a reservation.
const DEFLATE_WINDOW_BITS: u8 = 15;

/// Decodes all members of an input. The input is borrowed per call, so the decoder is reusable.
pub(crate) struct Decoder {
    member: Box<dyn MemberDecoder>,
    is_inside_member: bool,
}

impl Decoder {
    pub fn new(codec: Codec, memory: &Arc<DecoderMemory>) -> Self {
        let reservation = DecoderReservation::empty(memory);
        let member: Box<dyn MemberDecoder> = match codec {
            Codec::Gzip | Codec::Deflate => Box::new(DeflateDecoder { is_gzip: codec == Codec::Gzip, stream: None }),
            Codec::Bzip2 => Box::new(Bzip2Decoder { stream: None, reservation }),
            Codec::Zstd => Box::new(ZstdDecoder::new(reservation)),
            Codec::Snappy => Box::new(BlockDecoder::snappy(reservation)),
            Codec::Lz4 => Box::new(BlockDecoder::lz4(reservation)),
        };
        Self { member, is_inside_member: false }
    }

    pub(super) fn xz(memory: &Arc<DecoderMemory>) -> Self {
        let member = XzDecoder { stream: XzStream::new(false), reservation: DecoderReservation::empty(memory) };
        Self { member: Box::new(member), is_inside_member: false }
    }

    /// Like [`io::Read::read`]. Once it has returned 0, the next call may be given another input.
    pub fn read(&mut self, input: &mut dyn BufRead, out: &mut [u8]) -> io::Result<usize> {
        while !out.is_empty() {
            if !self.is_inside_member {
                if !self.member.has_next_member(input)? {
                    break;
                }
                self.member.start(input)?;
            }
            let progress = self.member.advance(input, out)?;
            self.is_inside_member = !progress.is_member_end;
            if progress.written_len > 0 {
                return Ok(progress.written_len);
            }
        }
        Ok(0)
    }
}

/// Deflate, inside gzip's or zlib's header and checksum.
struct DeflateDecoder {
    is_gzip: bool,
    stream: Option<flate2::Decompress>,
}

impl MemberDecoder for DeflateDecoder {
    fn start(&mut self, _input: &mut dyn BufRead) -> io::Result<()> {
        match &mut self.stream {
            // A stream that has been reset no longer expects gzip's header.
            _ if self.is_gzip => self.stream = Some(flate2::Decompress::new_gzip(DEFLATE_WINDOW_BITS)),
            Some(stream) => stream.reset(true),
            None => self.stream = Some(flate2::Decompress::new(true)),
        }
        Ok(())
    }

    fn advance(&mut self, input: &mut dyn BufRead, out: &mut [u8]) -> io::Result<Progress> {
        let stream = self.stream.as_mut().expect("a member has been started");
        let (initial_total_in, initial_total_out) = (stream.total_in(), stream.total_out());
        let status =
            stream.decompress(input.fill_buf()?, out, flate2::FlushDecompress::None).map_err(make_corruption_error)?;
        let (read_len, written_len) = (stream.total_in() - initial_total_in, stream.total_out() - initial_total_out);
        record_progress(input, read_len as usize, written_len as usize, status == flate2::Status::StreamEnd)
    }
}

struct Bzip2Decoder {
    stream: Option<bzip2::Decompress>,
    reservation: DecoderReservation,
}

impl MemberDecoder for Bzip2Decoder {
    fn start(&mut self, _input: &mut dyn BufRead) -> io::Result<()> {
        self.reservation.grow_to(BZIP2_MEMORY)?;
        self.stream = Some(bzip2::Decompress::new(false));
        Ok(())
    }

    fn advance(&mut self, input: &mut dyn BufRead, out: &mut [u8]) -> io::Result<Progress> {
        let stream = self.stream.as_mut().expect("a member has been started");
        let (initial_total_in, initial_total_out) = (stream.total_in(), stream.total_out());
        let status = stream.decompress(input.fill_buf()?, out).map_err(make_corruption_error)?;
        let (read_len, written_len) = (stream.total_in() - initial_total_in, stream.total_out() - initial_total_out);
        record_progress(input, read_len as usize, written_len as usize, status == bzip2::Status::StreamEnd)
    }
}

struct XzDecoder {
    stream: XzStream,
    reservation: DecoderReservation,
}

impl MemberDecoder for XzDecoder {
    fn start(&mut self, _input: &mut dyn BufRead) -> io::Result<()> {
        // With a memory limit of 0, the stream stops after the first block header and reports its memory requirement.
        self.stream = XzStream::new_mem_limit(false, 0);
        Ok(())
    }

    fn advance(&mut self, input: &mut dyn BufRead, out: &mut [u8]) -> io::Result<Progress> {
        let initial_total_in = self.stream.total_in();
        let result = self.stream.process(input.fill_buf()?, out, Action::Run);
        let read_len = (self.stream.total_in() - initial_total_in) as usize;
        match (result, self.stream.memory_usage()) {
            (Ok(step), _) => record_progress(
                input,
                step.bytes_consumed,
                step.bytes_produced,
                step.status == lzma_rust2::Status::StreamEnd,
            ),
            (Err(_), Some(kibibytes)) if kibibytes > self.stream.mem_limit() => {
                input.consume(read_len);
                self.reservation.grow_to(u64::from(kibibytes) << 10)?;
                self.stream.set_mem_limit(kibibytes);
                Ok(Progress { written_len: 0, is_member_end: false })
            }
            (Err(error), _) => Err(error),
        }
    }

    /// xz allows padding between members too.
    fn has_next_member(&mut self, input: &mut dyn BufRead) -> io::Result<bool> {
        skip_zeros(input)?;
        Ok(!input.fill_buf()?.is_empty())
    }
}
