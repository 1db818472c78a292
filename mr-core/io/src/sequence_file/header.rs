//! The SequenceFile header: the key class, the value class and the compression.

use std::io::{self, ErrorKind};

use super::{
    input::{Input, validate_length},
    make_corruption_error, varint,
};
use crate::compress::Codec;

/// The last byte is the version, which has been 6 since before Hadoop 1.0.
const MAGIC: [u8; 4] = *b"SEQ\x06";
/// The JVM's limit on the length of a class name.
const MAX_CLASS_NAME_LEN: usize = u16::MAX as usize;

/// Whether a file that starts with `head` is a SequenceFile.
pub fn is_sequence_file(head: &[u8]) -> bool {
    head.starts_with(&MAGIC)
}

/// What a compressed SequenceFile compresses.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CompressionType {
    /// Each value on its own, and no key.
    Record,
    /// The keys and the values of many records together.
    Block,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Header {
    /// A full Java name, such as `org.apache.hadoop.io.Text`.
    pub key_class: String,
    pub value_class: String,
    pub compression: Option<(Codec, CompressionType)>,
}

impl Header {
    /// Reads up to the sync marker. The metadata is skipped, because jobs do not use it.
    pub(super) fn read(input: &mut Input) -> io::Result<Self> {
        if input.read_array()? != MAGIC {
            return Err(io::Error::new(ErrorKind::InvalidData, "not a SequenceFile of version 6"));
        }
        let key_class = read_class_name(input)?;
        let value_class = read_class_name(input)?;
        let compression = match input.read_array()? {
            [0, 0] => None,
            [1, 0] => Some((read_codec(input)?, CompressionType::Record)),
            [1, 1] => Some((read_codec(input)?, CompressionType::Block)),
            _ => return Err(make_corruption_error("invalid compression flags in the header")),
        };
        let metadata_pair_count = validate_length(input.read_i32()?)?;
        for _ in 0..2 * metadata_pair_count {
            let len = input.read_length()?;
            input.read_chunks(len, |_| {})?;
        }
        Ok(Self { key_class, value_class, compression })
    }

    /// The bytes up to the sync marker, with no metadata.
    pub(super) fn to_bytes(&self) -> Vec<u8> {
        let mut bytes = MAGIC.to_vec();
        varint::write_with_length(self.key_class.as_bytes(), &mut bytes);
        varint::write_with_length(self.value_class.as_bytes(), &mut bytes);
        match self.compression {
            None => bytes.extend([0, 0]),
            Some((codec, compression_type)) => {
                bytes.extend([1, u8::from(compression_type == CompressionType::Block)]);
                varint::write_with_length(codec.class_name().as_bytes(), &mut bytes);
            }
        }
        let metadata_pair_count = 0i32;
        bytes.extend(metadata_pair_count.to_be_bytes());
        bytes
    }
}

fn read_class_name(input: &mut Input) -> io::Result<String> {
    let len = input.read_length()?;
    if len > MAX_CLASS_NAME_LEN {
        return Err(make_corruption_error(format!("class name length {len} exceeds {MAX_CLASS_NAME_LEN}")));
    }
    let mut name = Vec::new();
    input.read_into(len, &mut name)?;
    String::from_utf8(name).map_err(|_| make_corruption_error("a class name is not valid UTF-8"))
}

fn read_codec(input: &mut Input) -> io::Result<Codec> {
    let class = read_class_name(input)?;
    Codec::from_class_name(&class).ok_or_else(|| {
        io::Error::new(ErrorKind::Unsupported, format!("the SequenceFile has the unsupported codec {class:?}"))
    })
}
