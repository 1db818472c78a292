//! Transcodes a file's decompressed bytes to UTF-8.

mod encoding_names;
mod file_kind;

use std::io::{self, BufRead, Cursor, Read};

use encoding_rs::{Decoder, DecoderResult, Encoding, UTF_8, UTF_16BE, UTF_16LE};

pub use self::{
    encoding_names::parse_encoding,
    file_kind::{UNDECODABLE_LINE_MESSAGE, format_binary_file_error, identify_container, is_binary, is_utf8_prefix},
};

pub type ByteStream = Box<dyn Read + Send>;

const BUFFER_SIZE: usize = 64 << 10;

/// The length of the file prefix in which a NUL marks the file as binary.
pub const HEAD_LEN: usize = 8 << 10;

/// A byte that is invalid in UTF-8. It replaces a malformed sequence, so that only that line is a bad record.
const INVALID_BYTE: u8 = 0xFF;

/// Returns the encoding of a file that starts with `head`, or `None` for UTF-8. A byte-order mark overrides
/// `configured_encoding`.
pub fn detect_non_utf8_encoding(
    head: &[u8],
    configured_encoding: Option<&'static Encoding>,
) -> Option<&'static Encoding> {
    Encoding::for_bom(head).map(|(encoding, _)| encoding).or(configured_encoding).filter(|&encoding| encoding != UTF_8)
}

/// The first [`HEAD_LEN`] bytes, and a reader that still starts with them.
pub fn peek_head(mut bytes: ByteStream) -> io::Result<(Vec<u8>, ByteStream)> {
    let mut head = Vec::with_capacity(HEAD_LEN);
    bytes.by_ref().take(HEAD_LEN as u64).read_to_end(&mut head)?;
    // A terminal would wait for a second end of input.
    let rest = if head.len() < HEAD_LEN { Box::new(io::empty()) } else { bytes };
    Ok((head.clone(), Box::new(Cursor::new(head).chain(rest))))
}

/// What to do with bytes that are invalid in their encoding.
#[derive(Clone, Copy)]
pub enum OnMalformed {
    /// Write a byte that UTF-8 forbids, for a reader that validates each record as UTF-8.
    Mark,
    Fail,
}

/// Converts text to UTF-8, without its leading byte-order mark.
pub fn to_utf8(bytes: ByteStream, encoding: &'static Encoding, on_malformed: OnMalformed) -> ByteStream {
    let decoder = encoding.new_decoder();
    Box::new(DecodingReader {
        bytes,
        decoder,
        on_malformed,
        is_eof: false,
        encoded_bytes: Vec::new(),
        text: Cursor::default(),
    })
}

struct DecodingReader {
    bytes: ByteStream,
    decoder: Decoder,
    on_malformed: OnMalformed,
    is_eof: bool,
    /// [`BUFFER_SIZE`] bytes, except at the end of the input, so no UTF-16 code unit spans two reads.
    encoded_bytes: Vec<u8>,
    /// Decoded UTF-8 that has not been read yet.
    text: Cursor<Vec<u8>>,
}

impl DecodingReader {
    /// Replaces `text` with the next part of the input.
    fn decode_buffer(&mut self) -> io::Result<()> {
        self.encoded_bytes.clear();
        self.is_eof = self.bytes.by_ref().take(BUFFER_SIZE as u64).read_to_end(&mut self.encoded_bytes)? < BUFFER_SIZE;
        self.text.set_position(0);
        let (mut rest, text) = (&self.encoded_bytes[..], self.text.get_mut());
        text.clear();
        while let Some((offset, encoding)) = find_byte_order_change(rest, self.decoder.encoding()) {
            decode_into(&mut self.decoder, &rest[..offset], true, self.on_malformed, text)?;
            self.decoder = encoding.new_decoder();
            rest = &rest[offset..];
        }
        decode_into(&mut self.decoder, rest, self.is_eof, self.on_malformed, text)
    }
}

impl Read for DecodingReader {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        while self.text.fill_buf()?.is_empty() && !self.is_eof {
            self.decode_buffer()?;
        }
        self.text.read(out)
    }
}

/// In UTF-16, the offset and the encoding of the first byte-order mark of the opposite byte order.
///
/// It starts a concatenated file, since the code unit that it would otherwise be, U+FFFE, is not a character.
fn find_byte_order_change(bytes: &[u8], current_encoding: &'static Encoding) -> Option<(usize, &'static Encoding)> {
    let (opposite_bom, opposite_encoding) = match current_encoding {
        _ if current_encoding == UTF_16LE => (b"\xfe\xff", UTF_16BE),
        _ if current_encoding == UTF_16BE => (b"\xff\xfe", UTF_16LE),
        _ => return None,
    };
    Some((memchr::memmem::find_iter(bytes, opposite_bom).find(|offset| offset % 2 == 0)?, opposite_encoding))
}

/// Appends all of `bytes` to `text` as UTF-8. The decoder keeps any incomplete character for the next call.
fn decode_into(
    decoder: &mut Decoder,
    mut bytes: &[u8],
    is_last: bool,
    on_malformed: OnMalformed,
    text: &mut Vec<u8>,
) -> io::Result<()> {
    let mut len = text.len();
    text.resize(len + decoder.max_utf8_buffer_length(bytes.len()).expect("the input is at most one buffer"), 0);
    loop {
        let (result, read_len, written_len) =
            decoder.decode_to_utf8_without_replacement(bytes, &mut text[len..], is_last);
        bytes = &bytes[read_len..];
        len += written_len;
        match (result, on_malformed) {
            (DecoderResult::InputEmpty, _) => break,
            (DecoderResult::OutputFull, _) => text.resize(text.len() + BUFFER_SIZE, 0),
            // The length allows for a 3-byte replacement character for each malformed sequence.
            (DecoderResult::Malformed(..), OnMalformed::Mark) => {
                text[len] = INVALID_BYTE;
                len += 1;
            }
            (DecoderResult::Malformed(..), OnMalformed::Fail) => {
                let message = format!("a byte sequence is invalid in {}", decoder.encoding().name());
                return Err(io::Error::new(io::ErrorKind::InvalidData, message));
            }
        }
    }
    text.truncate(len);
    Ok(())
}
