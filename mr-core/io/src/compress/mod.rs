//! Compression formats: recognising them, reading them within a memory budget, and writing them.

mod bzip2_stream;
mod compressor;
mod decompressor;
mod encoder;
mod format;
mod hadoop_blocks;
mod lz4_frames;
mod member_decoder;
mod members;
mod memory;
#[cfg(test)]
mod tests;
mod zstd_frames;

pub use self::{
    compressor::Compressor,
    decompressor::decompress,
    format::CompressedFormat,
    memory::{DecoderMemory, run_without_waiting},
};
pub(crate) use self::{encoder::Encoder, members::Decoder};

const HADOOP_PACKAGE: &str = "org.apache.hadoop.io.compress.";

/// A compression codec, like Hadoop's `CompressionCodec`. Both jobs and Hadoop can read and write each format.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Codec {
    /// `.gz`
    Gzip,
    /// `.bz2`
    Bzip2,
    /// `.zst`
    Zstd,
    /// `.deflate`: a zlib stream, Hadoop's `DefaultCodec`.
    Deflate,
    /// `.snappy`: Snappy in Hadoop's block format.
    Snappy,
    /// `.lz4`: LZ4 in Hadoop's block format, which differs from the frame format of the `lz4` command.
    Lz4,
}

impl Codec {
    #[doc(hidden)]
    pub const ALL: [Self; 6] = [Self::Gzip, Self::Bzip2, Self::Zstd, Self::Deflate, Self::Snappy, Self::Lz4];

    #[doc(hidden)]
    pub fn suffix(self) -> &'static str {
        match self {
            Self::Gzip => "gz",
            Self::Bzip2 => "bz2",
            Self::Zstd => "zst",
            Self::Deflate => "deflate",
            Self::Snappy => "snappy",
            Self::Lz4 => "lz4",
        }
    }

    /// The name of Hadoop's class for this codec, without its package.
    pub(crate) fn short_class_name(self) -> &'static str {
        match self {
            Self::Gzip => "GzipCodec",
            Self::Bzip2 => "BZip2Codec",
            Self::Zstd => "ZStandardCodec",
            Self::Deflate => "DefaultCodec",
            Self::Snappy => "SnappyCodec",
            Self::Lz4 => "Lz4Codec",
        }
    }

    #[doc(hidden)]
    pub fn class_name(self) -> String {
        format!("{HADOOP_PACKAGE}{}", self.short_class_name())
    }

    /// The codec of one of Hadoop's classes, named with or without its package.
    #[doc(hidden)]
    pub fn from_class_name(class: &str) -> Option<Self> {
        match class.strip_prefix(HADOOP_PACKAGE).unwrap_or(class) {
            "DeflateCodec" => Some(Self::Deflate),
            name => Self::ALL.into_iter().find(|codec| codec.short_class_name() == name),
        }
    }
}

/// Creates the error for compressed data that violates its format.
fn make_corruption_error(cause: impl Into<Box<dyn std::error::Error + Send + Sync>>) -> std::io::Error {
    std::io::Error::new(std::io::ErrorKind::InvalidData, cause)
}
