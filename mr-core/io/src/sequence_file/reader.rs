//! Reads the records of a SequenceFile sequentially, into reused buffers.

use std::{
    io::{self, ErrorKind, Read},
    ops::Range,
    sync::Arc,
};

use bytesize::ByteSize;

use super::{
    CompressionType, Header, SYNC_ESCAPE, SyncMarker,
    input::{Input, validate_length},
    make_corruption_error, varint,
};
use crate::compress::{Decoder, DecoderMemory};

/// The number of bytes by which a block may exceed the record size limit. By default Hadoop ends a block after 1 MB of
/// keys and values, and their lengths can take another 2 MB.
const MAX_BLOCK_OVERHEAD: usize = 4 << 20;

pub struct Reader {
    header: Header,
    input: Input,
    sync_marker: SyncMarker,
    max_record_len: usize,
    /// A record or a block section, before decompression.
    raw_bytes: Vec<u8>,
    decompression_buffer: DecompressionBuffer,
    block: Block,
}

/// The unread part of a block, as offsets into [`DecompressionBuffer::bytes`].
#[derive(Default)]
struct Block {
    record_count: usize,
    keys: Column,
    values: Column,
}

/// A block's keys, or its values.
#[derive(Default)]
struct Column {
    lengths: Range<usize>,
    items: Range<usize>,
}

impl Reader {
    /// Reads the header. A record of more than `max_record_len` bytes is an error, and so is a block that exceeds that
    /// limit by 4 MiB. The reader buffers one record or block, both compressed and decompressed. It holds a reservation
    /// in `memory` until it is dropped or reaches the end of the file.
    pub fn new(bytes: Box<dyn Read + Send>, max_record_len: usize, memory: &Arc<DecoderMemory>) -> io::Result<Self> {
        let mut input = Input::new(bytes);
        let header = Header::read(&mut input)?;
        let sync_marker = input.read_array()?;
        let decoder = header.compression.map(|(codec, _)| Decoder::new(codec, memory));
        let decompression_buffer = DecompressionBuffer { decoder, bytes: Vec::new(), len: 0 };
        Ok(Self {
            header,
            input,
            sync_marker,
            max_record_len,
            raw_bytes: Vec::new(),
            decompression_buffer,
            block: Block::default(),
        })
    }

    pub fn header(&self) -> &Header {
        &self.header
    }

    /// Returns the next serialized key and value. Must not be called again after an error.
    pub fn next_record(&mut self) -> io::Result<Option<(&[u8], &[u8])>> {
        match self.header.compression {
            Some((_, CompressionType::Block)) => self.next_block_record(),
            _ => self.next_unblocked_record(),
        }
    }

    fn next_unblocked_record(&mut self) -> io::Result<Option<(&[u8], &[u8])>> {
        let record_len = loop {
            if self.check_eof()? {
                return Ok(None);
            }
            match self.input.read_i32()? {
                SYNC_ESCAPE => self.check_sync_marker()?,
                len => break validate_length(len)?,
            }
        };
        let key_len = validate_length(self.input.read_i32()?)?;
        if key_len > record_len {
            return Err(make_corruption_error(format!("key length {key_len} exceeds record length {record_len}")));
        }
        self.read_raw_bytes(record_len, self.max_record_len)?;
        let (key, value) = self.raw_bytes.split_at(key_len);
        if self.header.compression.is_none() {
            return Ok(Some((key, value)));
        }
        self.decompression_buffer.len = 0;
        let value = self.decompression_buffer.append(value, self.max_record_len - key_len)?;
        Ok(Some((key, &self.decompression_buffer.bytes[value])))
    }

    fn next_block_record(&mut self) -> io::Result<Option<(&[u8], &[u8])>> {
        while self.block.record_count == 0 {
            if !self.block.keys.is_exhausted() || !self.block.values.is_exhausted() {
                return Err(make_corruption_error("a block has data after its last record"));
            }
            if self.check_eof()? {
                return Ok(None);
            }
            self.read_block()?;
        }
        self.block.record_count -= 1;
        let key = self.block.keys.next_item(&self.decompression_buffer.bytes)?;
        let value = self.block.values.next_item(&self.decompression_buffer.bytes)?;
        if key.len() + value.len() > self.max_record_len {
            return Err(make_size_limit_error(self.max_record_len));
        }
        Ok(Some((key, value)))
    }

    fn read_block(&mut self) -> io::Result<()> {
        if self.input.read_i32()? != SYNC_ESCAPE {
            return Err(make_corruption_error("a block does not start with a sync marker"));
        }
        self.check_sync_marker()?;
        let record_count = self.input.read_length()?;
        self.decompression_buffer.len = 0;
        let keys = Column { lengths: self.read_section()?, items: self.read_section()? };
        let values = Column { lengths: self.read_section()?, items: self.read_section()? };
        self.block = Block { record_count, keys, values };
        Ok(())
    }

    fn read_section(&mut self) -> io::Result<Range<usize>> {
        let max_len = self.max_record_len.saturating_add(MAX_BLOCK_OVERHEAD);
        let len = self.input.read_length()?;
        self.read_raw_bytes(len, max_len)?;
        self.decompression_buffer.append(&self.raw_bytes, max_len)
    }

    fn read_raw_bytes(&mut self, len: usize, max_len: usize) -> io::Result<()> {
        if len > max_len {
            // If the file has fewer than `len` bytes left, `len` is corrupt and more memory would not help.
            self.input.read_chunks(len, |_| {})?;
            return Err(make_size_limit_error(max_len));
        }
        self.input.read_into(len, &mut self.raw_bytes)
    }

    fn check_sync_marker(&mut self) -> io::Result<()> {
        if self.input.read_array()? != self.sync_marker {
            return Err(make_corruption_error("a sync marker differs from the header's"));
        }
        Ok(())
    }

    /// Returns whether the input is exhausted, and if so drops the decoder, because other readers may be waiting for
    /// its memory.
    fn check_eof(&mut self) -> io::Result<bool> {
        let is_eof = self.input.is_eof()?;
        if is_eof {
            self.decompression_buffer.decoder = None;
        }
        Ok(is_eof)
    }
}

impl Column {
    fn next_item<'a>(&mut self, block: &'a [u8]) -> io::Result<&'a [u8]> {
        let make_truncation_error = || make_corruption_error("a block ends before its last record");
        let mut lengths = &block[self.lengths.clone()];
        let len = validate_length(varint::read(&mut lengths).ok_or_else(make_truncation_error)?)?;
        self.lengths.start = self.lengths.end - lengths.len();
        let item = block[self.items.clone()].get(..len).ok_or_else(make_truncation_error)?;
        self.items.start += len;
        Ok(item)
    }

    fn is_exhausted(&self) -> bool {
        self.lengths.is_empty() && self.items.is_empty()
    }
}

/// A decompressed value, or the decompressed sections of a block.
struct DecompressionBuffer {
    decoder: Option<Decoder>,
    /// Only the first `len` bytes are valid. The rest is kept, to avoid zeroing it for each record.
    bytes: Vec<u8>,
    len: usize,
}

impl DecompressionBuffer {
    /// Decompresses and appends `compressed_bytes`, and returns its offsets. Fails if the total exceeds `max_len`.
    fn append(&mut self, mut compressed_bytes: &[u8], max_len: usize) -> io::Result<Range<usize>> {
        let decoder = self.decoder.as_mut().ok_or_else(|| make_corruption_error("data after the end of the file"))?;
        let start = self.len;
        while self.len <= max_len {
            if self.len == self.bytes.len() {
                // One byte beyond the limit shows whether there is more.
                let additional_len = self.len.max(4096).min((max_len - self.len).saturating_add(1));
                self.bytes.reserve_exact(additional_len);
                self.bytes.resize(self.len + additional_len, 0);
            }
            match decoder.read(&mut compressed_bytes, &mut self.bytes[self.len..]) {
                Ok(0) => return Ok(start..self.len),
                Ok(count) => self.len += count,
                Err(error) if error.kind() == ErrorKind::OutOfMemory => return Err(error),
                Err(error) => return Err(make_corruption_error(error)),
            }
        }
        Err(make_size_limit_error(max_len))
    }
}

fn make_size_limit_error(max_len: usize) -> io::Error {
    let message = format!("a record or block exceeds the limit of {}; increase --memory", ByteSize(max_len as u64));
    io::Error::new(ErrorKind::OutOfMemory, message)
}
