//! Writes a SequenceFile as a stream. Its bytes depend on its classes, its compression, its records and a seed alone.

use std::{
    io::{self, ErrorKind, Write},
    mem,
};

use super::{
    CompressionType, Header, SYNC_ESCAPE,
    sync_marker::{CollisionDetector, derive_marker},
    varint,
};
use crate::compress::{Codec, Encoder};

/// The bytes of records between sync markers, and of records in a block. Both are Hadoop's defaults.
const SYNC_INTERVAL: usize = 100 << 10;
const BLOCK_SIZE: usize = 1_000_000;

/// Call [`Self::append`] for each record, and then [`Self::finish`].
///
/// Records are written a segment at a time: a block, or the records between two sync markers. The header is written
/// with the first segment, from which the marker is derived.
#[derive(Clone)]
pub struct Writer {
    header: Header,
    marker_seed: u64,
    /// `None` until the header has been written.
    detector: Option<CollisionDetector>,
    /// The current segment is in one of these two, depending on the layout.
    records: Vec<u8>,
    block: Block,
    compressor: BufferCompressor,
}

/// The buffered records of one compressed block.
#[derive(Clone, Default)]
struct Block {
    record_count: usize,
    key_lengths: Vec<u8>,
    keys: Vec<u8>,
    value_lengths: Vec<u8>,
    values: Vec<u8>,
}

impl Block {
    /// In the order of the file.
    fn sections_mut(&mut self) -> [&mut Vec<u8>; 4] {
        [&mut self.key_lengths, &mut self.keys, &mut self.value_lengths, &mut self.values]
    }
}

impl Writer {
    /// The classes are full Java names. `marker_seed` distinguishes the sync markers of files with equal first
    /// segments, one of which may contain the other. It has no effect on a file that is shorter than a segment.
    pub fn new(
        key_class: &str,
        value_class: &str,
        compression: Option<(Codec, CompressionType)>,
        marker_seed: u64,
    ) -> Self {
        Self {
            header: Header { key_class: key_class.to_owned(), value_class: value_class.to_owned(), compression },
            marker_seed,
            detector: None,
            records: Vec::new(),
            block: Block::default(),
            compressor: BufferCompressor::default(),
        }
    }

    /// Adds a serialized key and value.
    pub fn append(&mut self, key: &[u8], value: &[u8], out: &mut dyn Write) -> io::Result<()> {
        let value = match self.header.compression {
            Some((codec, CompressionType::Block)) => return self.append_to_block(codec, key, value, out),
            Some((codec, CompressionType::Record)) => self.compressor.compress(codec, value)?,
            None => value,
        };
        let lengths = [to_java_int(key.len() + value.len())?.to_be_bytes(), to_java_int(key.len())?.to_be_bytes()];
        self.records.extend_from_slice(lengths.as_flattened());
        if self.records.len() + key.len() + value.len() < SYNC_INTERVAL {
            self.records.extend_from_slice(key);
            self.records.extend_from_slice(value);
            return Ok(());
        }
        // The record that ends a segment may be large, so it is not copied.
        write_segment(&self.header, self.marker_seed, &mut self.detector, &[&self.records, key, value], out)?;
        self.records.clear();
        Ok(())
    }

    /// Writes the last segment, and the header of a file that has no other.
    pub fn finish(&mut self, out: &mut dyn Write) -> io::Result<()> {
        match self.header.compression {
            Some((codec, _)) if self.block.record_count > 0 => self.write_block(codec, 0, out),
            _ if self.records.is_empty() && self.detector.is_some() => Ok(()),
            _ => write_segment(&self.header, 0, &mut self.detector, &[&mem::take(&mut self.records)], out),
        }
    }

    fn append_to_block(&mut self, codec: Codec, key: &[u8], value: &[u8], out: &mut dyn Write) -> io::Result<()> {
        let block = &mut self.block;
        block.record_count += 1;
        varint::write(key.len() as i64, &mut block.key_lengths);
        block.keys.extend_from_slice(key);
        varint::write(value.len() as i64, &mut block.value_lengths);
        block.values.extend_from_slice(value);
        // The length sections count too, so that a block of empty records is also bounded.
        if block.sections_mut().iter().map(|section| section.len()).sum::<usize>() >= BLOCK_SIZE {
            self.write_block(codec, self.marker_seed, out)?;
        }
        Ok(())
    }

    fn write_block(&mut self, codec: Codec, marker_seed: u64, out: &mut dyn Write) -> io::Result<()> {
        let detector = match &mut self.detector {
            Some(detector) => detector,
            empty_slot => {
                let sections = self.block.sections_mut().map(|section| &section[..]);
                empty_slot.insert(write_header(&self.header, &sections, marker_seed, out)?)
            }
        };
        write_sync_marker(detector, out)?;
        write_length(mem::take(&mut self.block.record_count), out)?;
        for section in self.block.sections_mut() {
            to_java_int(section.len())?;
            let compressed_bytes = self.compressor.compress(codec, section)?;
            detector.check_data(compressed_bytes)?;
            write_length(compressed_bytes.len(), out)?;
            out.write_all(compressed_bytes)?;
            section.clear();
        }
        Ok(())
    }
}

/// Writes the records in `parts`, after the header if they are the first, and otherwise after a sync marker.
fn write_segment(
    header: &Header,
    marker_seed: u64,
    detector: &mut Option<CollisionDetector>,
    parts: &[&[u8]],
    out: &mut dyn Write,
) -> io::Result<()> {
    let detector = match detector {
        Some(detector) => write_sync_marker(detector, out).map(|()| detector)?,
        empty_slot => empty_slot.insert(write_header(header, parts, marker_seed, out)?),
    };
    for part in parts {
        detector.check_data(part)?;
        out.write_all(part)?;
    }
    Ok(())
}

fn write_header(
    header: &Header,
    first_segment: &[&[u8]],
    marker_seed: u64,
    out: &mut dyn Write,
) -> io::Result<CollisionDetector> {
    let marker = derive_marker(header, first_segment, marker_seed);
    out.write_all(&header.to_bytes())?;
    out.write_all(&marker)?;
    Ok(CollisionDetector::new(marker))
}

fn write_sync_marker(detector: &CollisionDetector, out: &mut dyn Write) -> io::Result<()> {
    out.write_all(&SYNC_ESCAPE.to_be_bytes())?;
    out.write_all(&detector.marker)
}

fn to_java_int(len: usize) -> io::Result<i32> {
    i32::try_from(len).map_err(|_| {
        io::Error::new(
            ErrorKind::InvalidInput,
            format!("a SequenceFile record of {len} bytes exceeds the limit of 2 GiB"),
        )
    })
}

fn write_length(len: usize, out: &mut dyn Write) -> io::Result<()> {
    let mut bytes = Vec::new();
    varint::write(to_java_int(len)?.into(), &mut bytes);
    out.write_all(&bytes)
}

/// Compresses a value or a block section. No state carries over between calls, so a clone starts empty.
#[derive(Default)]
struct BufferCompressor {
    encoder: Option<Encoder>,
    compressed_bytes: Vec<u8>,
}

impl BufferCompressor {
    fn compress(&mut self, codec: Codec, input: &[u8]) -> io::Result<&[u8]> {
        let encoder = match &mut self.encoder {
            Some(encoder) => encoder,
            empty_slot => empty_slot.insert(Encoder::new(codec)?),
        };
        encoder.compress(input, &mut self.compressed_bytes)?;
        Ok(&self.compressed_bytes)
    }
}

impl Clone for BufferCompressor {
    fn clone(&self) -> Self {
        Self::default()
    }
}
