//! Reads the integers and byte strings of a SequenceFile. A premature end of input is reported as truncation.

use std::io::{self, BufRead, BufReader, ErrorKind, Read};

use super::{make_corruption_error, varint};

const BUFFER_SIZE: usize = 64 << 10;

pub(super) struct Input(BufReader<Box<dyn Read + Send>>);

impl Input {
    pub(super) fn new(bytes: Box<dyn Read + Send>) -> Self {
        Self(BufReader::with_capacity(BUFFER_SIZE, bytes))
    }

    pub(super) fn is_eof(&mut self) -> io::Result<bool> {
        loop {
            match self.0.fill_buf() {
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                result => return result.map(<[u8]>::is_empty),
            }
        }
    }

    /// Passes the next `len` bytes to `visit`, in chunks.
    pub(super) fn read_chunks(&mut self, mut len: usize, mut visit: impl FnMut(&[u8])) -> io::Result<()> {
        while len > 0 {
            if self.is_eof()? {
                return Err(make_corruption_error("unexpected end of file"));
            }
            let count = self.0.buffer().len().min(len);
            visit(&self.0.buffer()[..count]);
            self.0.consume(count);
            len -= count;
        }
        Ok(())
    }

    /// Replaces the contents of `out` with the next `len` bytes. `out` grows only as bytes arrive, so a corrupt `len`
    /// causes no large allocation.
    pub(super) fn read_into(&mut self, len: usize, out: &mut Vec<u8>) -> io::Result<()> {
        out.clear();
        self.read_chunks(len, |chunk| out.extend_from_slice(chunk))
    }

    fn read_exact(&mut self, mut out: &mut [u8]) -> io::Result<()> {
        self.read_chunks(out.len(), |chunk| {
            out.split_off_mut(..chunk.len()).expect("the chunks add up to the length").copy_from_slice(chunk);
        })
    }

    pub(super) fn read_array<const N: usize>(&mut self) -> io::Result<[u8; N]> {
        if let Some(&bytes) = self.0.buffer().first_chunk() {
            self.0.consume(N);
            return Ok(bytes);
        }
        let mut bytes = [0; N];
        self.read_exact(&mut bytes)?;
        Ok(bytes)
    }

    pub(super) fn read_i32(&mut self) -> io::Result<i32> {
        self.read_array().map(i32::from_be_bytes)
    }

    /// A length or a count that is stored as a varint.
    pub(super) fn read_length(&mut self) -> io::Result<usize> {
        let mut bytes = [0; 9];
        [bytes[0]] = self.read_array()?;
        let rest_len = varint::count_trailing_bytes(bytes[0]);
        self.read_exact(&mut bytes[1..][..rest_len])?;
        validate_length(varint::read(&mut &bytes[..]).expect("no varint is longer"))
    }
}

/// Checks a length or a count, which Hadoop keeps in a Java `int`.
pub(super) fn validate_length(number: impl Into<i64>) -> io::Result<usize> {
    let number = number.into();
    match i32::try_from(number) {
        Ok(len @ 0..) => Ok(len as usize),
        _ => Err(make_corruption_error(format!("length {number} is out of range"))),
    }
}
