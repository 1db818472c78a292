//! Signature detection, member sequences, Hadoop's block codecs, LZ4 and zstd frames, and the bzip2 joiner.

#![no_main]

use std::io::{self, Read, Write};

use arbitrary::Arbitrary;
use libfuzzer_sys::fuzz_target;
use mr_fuzz::{Edit, apply_edits, open_reader, run_with_allocation_limit};
use mr_io::compress::{Codec, CompressedFormat, Compressor, DecoderMemory, decompress};

/// The output of `xz -0` for [`XZ_TEXT`]. The xz encoder is not a dependency.
const XZ_FILE: &[u8] = b"\
    \xfd\x37\x7a\x58\x5a\x00\x00\x04\xe6\xd6\xb4\x46\x02\x00\x21\x01\x0c\x00\x00\x00\x8f\x98\x41\x9c\
    \xe0\x00\x11\x00\x0d\x5d\x00\x34\x19\x49\xdb\x85\x5c\x67\x72\x2b\x15\x7d\x00\x00\x00\x00\x00\x00\
    \x1f\x01\xd9\xc8\x87\xc1\x43\xc8\x00\x01\x29\x12\x88\x5b\x79\x97\x1f\xb6\xf3\x7d\x01\x00\x00\x00\
    \x00\x04\x59\x5a";
const XZ_TEXT: &[u8] = b"hello hello hello\n";

const MAX_OUTPUT_LEN: usize = 256 << 10;
/// The output, the read buffer, and the windows that are too small to need a reservation.
const UNRESERVED_BYTES: usize = 2 << 20;

#[derive(Arbitrary, Debug)]
struct Input<'a> {
    format: Format,
    max_read_len: u8,
    first_text: &'a [u8],
    second_text: Option<&'a [u8]>,
    truncated_len: u16,
    edits: Vec<Edit>,
}

#[derive(Arbitrary, Clone, Copy, Debug, PartialEq)]
enum Format {
    Codec(u8),
    Xz,
    Lz4Frame,
    Lz4LegacyFrame,
    SnappyFrames,
}

fn get_codec(index: u8) -> Codec {
    Codec::ALL[usize::from(index) % Codec::ALL.len()]
}

fn compress(format: Format, text: &[u8]) -> io::Result<(CompressedFormat, Vec<u8>)> {
    let mut file = Vec::new();
    match format {
        Format::Codec(index) => {
            let mut compressor = Compressor::new(get_codec(index), 1, 0);
            compressor.write(text, &mut file)?;
            compressor.finish(&mut file)?;
            Ok((CompressedFormat::Codec(get_codec(index)), file))
        }
        Format::Xz => Ok((CompressedFormat::Xz, XZ_FILE.into())),
        Format::Lz4Frame => {
            let mut encoder = lz4_flex::frame::FrameEncoder::new(file);
            encoder.write_all(text)?;
            Ok((CompressedFormat::Lz4Frames, encoder.finish()?))
        }
        Format::Lz4LegacyFrame => {
            let block = lz4_flex::block::compress(text);
            let length = (block.len() as u32).to_le_bytes();
            Ok((CompressedFormat::Lz4Frames, [&b"\x02\x21\x4c\x18"[..], &length, &block].concat()))
        }
        Format::SnappyFrames => {
            snap::read::FrameEncoder::new(text).read_to_end(&mut file)?;
            Ok((CompressedFormat::SnappyFrames, file))
        }
    }
}

fn read_prefix(reader: impl Read) -> io::Result<Vec<u8>> {
    let mut text = Vec::new();
    reader.take(MAX_OUTPUT_LEN as u64).read_to_end(&mut text).map(|_| text)
}

fn decompress_file(file: &[u8], format: CompressedFormat, max_read_len: usize) -> io::Result<Vec<u8>> {
    run_with_allocation_limit(DecoderMemory::MIN_BYTES + UNRESERVED_BYTES, || {
        read_prefix(decompress(open_reader(file, max_read_len), format, &DecoderMemory::new(DecoderMemory::MIN_BYTES)))
    })
}

fuzz_target!(|input: Input| {
    let max_read_len = usize::from(input.max_read_len) + 1;
    let (format, mut file) = compress(input.format, input.first_text).unwrap();
    let first_member_len = file.len();
    let mut texts = vec![input.first_text];
    if let Some(text) = input.second_text {
        file.extend(compress(input.format, text).unwrap().1);
        texts.push(text);
    }

    if input.edits.is_empty() {
        let expected = if input.format == Format::Xz { XZ_TEXT.repeat(texts.len()) } else { texts.concat() };
        assert_eq!(decompress_file(&file, format, max_read_len).unwrap(), expected);
        // These two formats have no end mark.
        if !matches!(input.format, Format::Lz4LegacyFrame | Format::SnappyFrames) {
            let truncated_file = &file[..1 + usize::from(input.truncated_len) % (first_member_len - 1)];
            assert!(decompress_file(truncated_file, format, max_read_len).is_err(), "truncation went unnoticed");
        }
        return;
    }

    let file = apply_edits(&file, &input.edits);
    let format = CompressedFormat::detect(&file, "").unwrap_or(format);
    let text = decompress_file(&file, format, usize::MAX).ok();
    let text_from_short_reads = decompress_file(&file, format, max_read_len).ok();
    // Past the prefix, an error is detected only if the decoder has read ahead.
    if [&text, &text_from_short_reads].into_iter().flatten().any(|text| text.len() == MAX_OUTPUT_LEN) {
        return;
    }
    assert_eq!(text, text_from_short_reads);
    if format == CompressedFormat::Codec(Codec::Gzip)
        && let Ok(expected) = read_prefix(flate2::read::MultiGzDecoder::new(&file[..]))
    {
        assert_eq!(text, Some(expected));
    }
});
