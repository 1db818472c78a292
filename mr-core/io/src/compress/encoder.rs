//! Compresses one buffer at a time, at the default level of Hadoop and of the codec's command-line tool.

use std::io::{self, Write};

use flate2::{Compress, Compression, Crc, FlushCompress, Status};
use lz4_flex::block::CompressTable;

use super::{Codec, hadoop_blocks};

/// Deflate, with no name or time, from an unknown system.
const GZIP_HEADER: [u8; 10] = [0x1f, 0x8b, 8, 0, 0, 0, 0, 0, 0, 0xff];

/// Reuses a codec's tables across calls, because initializing them costs more than compressing a short record.
pub(crate) enum Encoder {
    Gzip(Compress),
    Bzip2,
    Zstd(zstd::bulk::Compressor<'static>),
    Deflate(Compress),
    Snappy(Box<snap::raw::Encoder>),
    Lz4(CompressTable),
}

impl Encoder {
    pub fn new(codec: Codec) -> io::Result<Self> {
        Ok(match codec {
            Codec::Gzip => Self::Gzip(Compress::new(Compression::default(), false)),
            Codec::Bzip2 => Self::Bzip2,
            Codec::Zstd => {
                let mut compressor = zstd::bulk::Compressor::new(zstd::DEFAULT_COMPRESSION_LEVEL)?;
                compressor.include_checksum(true)?;
                Self::Zstd(compressor)
            }
            Codec::Deflate => Self::Deflate(Compress::new(Compression::default(), true)),
            Codec::Snappy => Self::Snappy(Box::new(snap::raw::Encoder::new())),
            Codec::Lz4 => Self::Lz4(CompressTable::large()),
        })
    }

    /// Replaces the contents of `out` with `input` as a complete compressed stream.
    pub fn compress(&mut self, input: &[u8], out: &mut Vec<u8>) -> io::Result<()> {
        out.clear();
        match self {
            Self::Gzip(stream) => {
                out.extend(GZIP_HEADER);
                deflate(stream, input, out)?;
                let mut checksum = Crc::new();
                checksum.update(input);
                out.extend(checksum.sum().to_le_bytes());
                // gzip keeps only the low 32 bits of the length.
                out.extend((input.len() as u32).to_le_bytes());
            }
            Self::Bzip2 => {
                let mut encoder = bzip2::write::BzEncoder::new(out, choose_bzip2_level(input.len()));
                encoder.write_all(input)?;
                encoder.finish()?;
            }
            Self::Zstd(compressor) => {
                out.reserve(zstd::zstd_safe::compress_bound(input.len()));
                compressor.compress_to_buffer(input, out)?;
            }
            Self::Deflate(stream) => deflate(stream, input, out)?,
            Self::Snappy(encoder) => {
                hadoop_blocks::write(input, out, |chunk, output| Ok(encoder.compress(chunk, output)?))?
            }
            Self::Lz4(table) => hadoop_blocks::write(input, out, |chunk, output| {
                lz4_flex::block::compress_into_with_table(chunk, output, table).map_err(io::Error::other)
            })?,
        }
        Ok(())
    }
}

fn deflate(stream: &mut Compress, input: &[u8], out: &mut Vec<u8>) -> io::Result<()> {
    stream.reset();
    loop {
        let rest = &input[stream.total_in() as usize..];
        out.reserve(rest.len() / 2 + 1024);
        if stream.compress_vec(rest, out, FlushCompress::Finish)? == Status::StreamEnd {
            return Ok(());
        }
    }
}

/// bzip2's level is only its block size, in units of 100 kB. A short input does not benefit from larger tables.
fn choose_bzip2_level(input_len: usize) -> bzip2::Compression {
    if input_len < 50_000 { bzip2::Compression::fast() } else { bzip2::Compression::best() }
}
