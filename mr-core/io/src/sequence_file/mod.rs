//! Hadoop's SequenceFile: a header, and then serialized keys and values in one of three layouts.
//!
//! ```text
//! header = "SEQ" 6, key class, value class, is compressed, is in blocks, [codec class], metadata, sync marker
//! sync   = -1, sync marker
//! record = [sync], length of key and value, length of key, key, value     the value may be compressed
//! block  = sync, number of records, key lengths, keys, value lengths, values
//! ```
//!
//! Each of a block's four sections is compressed on its own, and follows its compressed length. Numbers in a block
//! are varints, and the others are big-endian `i32`s. A class name is a varint length and UTF-8.
//!
//! A reader that starts in the middle of a file searches for the sync marker to find a record. The format has no
//! checksum other than the codec's, and no end marker: truncation exactly between two records is undetectable.

mod header;
mod input;
mod reader;
mod sync_marker;
#[cfg(test)]
mod tests;
mod varint;
mod writable_class;
mod writer;

pub use self::{
    header::{CompressionType, Header, is_sequence_file},
    reader::Reader,
    writable_class::{WritableClass, WritableValue, decode_text_bytes},
    writer::Writer,
};

/// Written instead of a record length to indicate that a sync marker follows.
const SYNC_ESCAPE: i32 = -1;

type SyncMarker = [u8; 16];

fn make_corruption_error(cause: impl std::fmt::Display) -> std::io::Error {
    std::io::Error::new(std::io::ErrorKind::InvalidData, format!("truncated or corrupt SequenceFile: {cause}"))
}
