//! Decodes zstd frames, reserving the memory that each frame header specifies.

use std::io::{self, BufRead};

use zstd::{
    stream::raw::{self, Operation},
    zstd_safe::{self, FrameHeaderStatus},
};

use super::{
    make_corruption_error,
    member_decoder::{MemberDecoder, Progress, record_progress},
    memory::DecoderReservation,
};

pub(super) const MAGIC: [u8; 4] = [0x28, 0xb5, 0x2f, 0xfd];

/// The library's largest window. Its default is lower, but here the budget sets the limit.
const MAX_WINDOW_LOG: u32 = if usize::BITS == 64 { 31 } else { 30 };
/// The decoder's tables and block buffers, which come on top of the window.
const OVERHEAD_BYTES: u64 = 640 << 10;

pub(super) struct ZstdDecoder {
    /// Kept from frame to frame, with its window.
    context: Option<raw::Decoder<'static>>,
    reservation: DecoderReservation,
    /// Whether the current frame has no bytes after its header.
    is_header_only: bool,
}

impl ZstdDecoder {
    pub(super) fn new(reservation: DecoderReservation) -> Self {
        Self { context: None, reservation, is_header_only: false }
    }

    fn ensure_context(&mut self, window_size: u64) -> io::Result<&mut raw::Decoder<'static>> {
        if !self.reservation.has_capacity_for(window_size + OVERHEAD_BYTES) {
            self.context = None;
            self.reservation.grow_to(window_size + OVERHEAD_BYTES)?;
            let mut context = raw::Decoder::new()?;
            context.set_parameter(raw::DParameter::WindowLogMax(MAX_WINDOW_LOG))?;
            self.context = Some(context);
        }
        Ok(self.context.as_mut().expect("a reservation implies a context"))
    }
}

impl MemberDecoder for ZstdDecoder {
    fn start(&mut self, input: &mut dyn BufRead) -> io::Result<()> {
        let (header, window_size) = read_frame_header(input)?;
        // The context buffers the header, and writes no output yet.
        self.is_header_only = self.ensure_context(window_size)?.run_on_buffers(&header, &mut [])?.remaining == 0;
        Ok(())
    }

    fn advance(&mut self, input: &mut dyn BufRead, out: &mut [u8]) -> io::Result<Progress> {
        if self.is_header_only {
            return Ok(Progress { written_len: 0, is_member_end: true });
        }
        let context = self.context.as_mut().expect("a frame has been started");
        let status = context.run_on_buffers(input.fill_buf()?, out)?;
        record_progress(input, status.bytes_read, status.bytes_written, status.remaining == 0)
    }
}

/// Returns the header's bytes, and the size of the window that the decoder allocates for the frame.
fn read_frame_header(input: &mut dyn BufRead) -> io::Result<(Vec<u8>, u64)> {
    let mut bytes = Vec::new();
    loop {
        match zstd_safe::get_frame_header(&bytes)
            .map_err(|error_code| make_corruption_error(zstd_safe::get_error_name(error_code)))?
        {
            FrameHeaderStatus::Complete(header) => return Ok((bytes, header.windowSize.min(header.frameContentSize))),
            FrameHeaderStatus::Incomplete { src_size } => {
                let read_len = bytes.len();
                bytes.resize(src_size, 0);
                input.read_exact(&mut bytes[read_len..])?;
            }
        }
    }
}

/// Whether `magic` starts a frame of metadata, such as `pzstd` writes. LZ4 has the same frames.
pub(super) fn is_skippable(magic: [u8; 4]) -> bool {
    matches!(magic, [0x50..=0x5f, 0x2a, 0x4d, 0x18])
}
