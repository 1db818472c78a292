//! Decompresses a whole file, and adds context to decoding errors.

use std::{
    io::{self, BufRead, BufReader, ErrorKind, Read},
    sync::Arc,
};

use super::{CompressedFormat, DecoderMemory, lz4_frames::Lz4Frames, make_corruption_error, members::Decoder};

const BUFFER_SIZE: usize = 64 << 10;

/// Returns a reader of the decompressed data. Decoding errors name the format; errors from `bytes` propagate unchanged.
///
/// A read may block on `memory`. The reader releases its reservation at the end of the input, on an error, or on drop.
pub fn decompress(
    bytes: Box<dyn Read + Send>,
    compression: CompressedFormat,
    memory: &Arc<DecoderMemory>,
) -> Box<dyn Read + Send> {
    let input = BufReader::with_capacity(BUFFER_SIZE, SourceReader(bytes));
    let reader: Box<dyn Read + Send> = match compression {
        CompressedFormat::Codec(codec) => Box::new(MemberReader { decoder: Decoder::new(codec, memory), input }),
        CompressedFormat::Xz => Box::new(MemberReader { decoder: Decoder::xz(memory), input }),
        CompressedFormat::Lz4Frames => Box::new(Lz4Frames::new(input, memory)),
        // Its blocks are too small to need a reservation.
        CompressedFormat::SnappyFrames => Box::new(snap::read::FrameDecoder::new(input)),
    };
    Box::new(ErrorContextReader { state: State::Reading(reader), compression })
}

struct MemberReader<R> {
    decoder: Decoder,
    input: R,
}

impl<R: BufRead> Read for MemberReader<R> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        self.decoder.read(&mut self.input, out)
    }
}

struct ErrorContextReader {
    state: State,
    compression: CompressedFormat,
}

enum State {
    Reading(Box<dyn Read + Send>),
    Ended,
    Failed,
}

impl Read for ErrorContextReader {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        let result = match &mut self.state {
            _ if out.is_empty() => return Ok(0),
            State::Reading(reader) => reader.read(out),
            State::Ended => Ok(0),
            State::Failed => return Err(io::Error::other("cannot continue after a decompression error")),
        };
        // Dropping the decoder releases its reservation to blocked decoders.
        match result {
            Ok(0) => self.state = State::Ended,
            Err(_) => self.state = State::Failed,
            Ok(_) => {}
        }
        result.map_err(|error| add_error_context(error, self.compression))
    }
}

fn add_error_context(error: io::Error, compression: CompressedFormat) -> io::Error {
    match error.downcast::<SourceError>() {
        Ok(SourceError(error)) => error,
        Err(error) if error.kind() == ErrorKind::OutOfMemory => error,
        Err(error) => make_corruption_error(format!(
            "truncated or corrupt data, or not .{} format: {error}",
            compression.suffix()
        )),
    }
}

/// Reads the compressed bytes and wraps errors in [`SourceError`], so that an I/O failure is not reported as
/// corruption.
struct SourceReader(Box<dyn Read + Send>);

impl Read for SourceReader {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        loop {
            match self.0.read(out) {
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                result => return result.map_err(|error| io::Error::other(SourceError(error))),
            }
        }
    }
}

#[derive(Debug, thiserror::Error)]
#[error("{0}")]
struct SourceError(io::Error);
