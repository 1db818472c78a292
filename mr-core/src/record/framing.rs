//! The framing of consecutive records in a batch, a sorted run or a spill.
//!
//! | framing | bytes of a record |
//! |---|---|
//! | bare keys | key |
//! | short | key length (1 byte), value length (1), key, value |
//! | long | 255, 255, key length (4), value length (4), key, value |

use std::ops::Range;

use super::{Encode, Slot, Writable};
use crate::util::buffer::Buffer;

const LONG_MARKER: u8 = u8::MAX;
const SHORT_HEADER_LEN: usize = 2;
const LONG_HEADER_LEN: usize = 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Framing {
    /// Keys of this width with no values, and so no lengths.
    BareKeys(usize),
    Lengths,
}

/// The byte offsets of one record's key and value.
#[derive(Clone, Copy)]
pub(crate) struct RecordOffsets {
    pub key_start: usize,
    pub value_start: usize,
    pub end: usize,
}

impl RecordOffsets {
    #[inline(always)]
    pub fn key(self) -> Range<usize> {
        self.key_start..self.value_start
    }

    #[inline(always)]
    pub fn value(self) -> Range<usize> {
        self.value_start..self.end
    }
}

impl Framing {
    /// The maximum header length in bytes.
    pub const MAX_HEADER_LEN: usize = LONG_HEADER_LEN;
    pub const SHORT_HEADER_LEN: usize = SHORT_HEADER_LEN;

    /// Both lengths must be at most [`Self::MAX_SHORT_VALUE_LEN`].
    #[inline(always)]
    pub fn create_short_header(key_len: usize, value_len: usize) -> [u8; Self::SHORT_HEADER_LEN] {
        [key_len as u8, value_len as u8]
    }

    /// Returns the framing for keys of type `K` and values of type `V`.
    #[inline(always)]
    pub const fn of<K: Writable, V: Writable>() -> Self {
        match (K::SCHEMA.width(), V::SCHEMA.width()) {
            (Some(width @ 1..), Some(0)) => Self::BareKeys(width),
            _ => Self::Lengths,
        }
    }

    /// The framing of the same records with `len` more bytes before each key.
    #[inline(always)]
    pub const fn with_prefix(self, len: usize) -> Self {
        match self {
            Self::BareKeys(width) => Self::BareKeys(len + width),
            Self::Lengths => Self::Lengths,
        }
    }

    /// Returns the offsets of the record at `position`. Only its header must be within `bytes`.
    #[inline(always)]
    pub fn read_offsets(self, bytes: &[u8], position: usize) -> RecordOffsets {
        let (key_start, key_len, value_len) = match self {
            Self::BareKeys(width) => (position, width, 0),
            Self::Lengths => match bytes[position..position + SHORT_HEADER_LEN] {
                [key_len, value_len] if key_len != LONG_MARKER => {
                    (position + SHORT_HEADER_LEN, usize::from(key_len), usize::from(value_len))
                }
                _ => {
                    let [key_len, value_len] = read_long_lengths(&bytes[position..]);
                    (position + LONG_HEADER_LEN, key_len, value_len)
                }
            },
        };
        RecordOffsets { key_start, value_start: key_start + key_len, end: key_start + key_len + value_len }
    }

    /// Returns a lower bound on the length of the header and key of a [`Self::Lengths`] record that starts with
    /// `first_byte`. It is exact for a short header.
    #[inline(always)]
    pub fn compute_min_value_start(first_byte: u8) -> usize {
        SHORT_HEADER_LEN + usize::from(first_byte)
    }

    /// Returns the header length of a [`Self::Lengths`] record that starts with `first_byte`.
    #[inline(always)]
    pub fn get_header_len(first_byte: u8) -> usize {
        if first_byte == LONG_MARKER { LONG_HEADER_LEN } else { SHORT_HEADER_LEN }
    }

    /// The maximum value length in a short header.
    pub const MAX_SHORT_VALUE_LEN: usize = LONG_MARKER as usize - 1;

    /// Returns the offsets of the record at `position` with `len` bytes of header and key, and `width` bytes of value.
    #[inline(always)]
    pub fn compute_short_value_offsets(position: usize, len: usize, width: usize) -> RecordOffsets {
        let header = if len < SHORT_HEADER_LEN + usize::from(LONG_MARKER) { SHORT_HEADER_LEN } else { LONG_HEADER_LEN };
        RecordOffsets { key_start: position + header, value_start: position + len, end: position + len + width }
    }

    /// Iterates over the start position and the offsets of each record.
    #[inline(always)]
    pub fn iter_offsets(self, bytes: &[u8]) -> impl Iterator<Item = (usize, RecordOffsets)> + Clone {
        RecordOffsetsIter { framing: self, bytes, position: 0 }
    }

    /// Iterates over the key and value of each record.
    #[inline]
    pub fn records(self, bytes: &[u8]) -> impl Iterator<Item = (&[u8], &[u8])> + Clone {
        self.iter_offsets(bytes).map(|(_, offsets)| (&bytes[offsets.key()], &bytes[offsets.value()]))
    }

    /// Appends a record whose key and value the two closures append.
    #[inline(always)]
    pub fn append(self, out: &mut Buffer, key: impl FnOnce(&mut Buffer), value: impl FnOnce(&mut Buffer)) {
        if let Self::BareKeys(_) = self {
            return key(out);
        }
        let start = out.len();
        out.append_array([0; SHORT_HEADER_LEN]);
        key(out);
        let key_len = out.len() - start - SHORT_HEADER_LEN;
        value(out);
        let value_len = out.len() - start - SHORT_HEADER_LEN - key_len;
        if key_len < usize::from(LONG_MARKER) && value_len < usize::from(LONG_MARKER) {
            out.set(start, Self::create_short_header(key_len, value_len));
        } else {
            out.with_local_buffer(move |out| expand_header(out, start, [key_len, value_len]));
        }
    }

    /// Appends a record that a job has written, with `prefix` before its key.
    ///
    /// Encoding runs the job's code, which may panic, and the job may catch that. Nothing is appended then.
    #[inline(always)]
    pub fn append_encoded<K, V>(self, out: &mut Buffer, prefix: &[u8], key: impl Encode<K>, value: impl Encode<V>) {
        // SAFETY: `Encode` implementations only append to their buffer, and so does `append`.
        unsafe {
            out.append_atomically(
                #[inline(always)]
                |out| {
                    self.append(
                        out,
                        #[inline(always)]
                        |out| {
                            if !prefix.is_empty() {
                                out.append(prefix);
                            }
                            key.encode(out, Slot::WHOLE);
                        },
                        #[inline(always)]
                        |out| value.encode(out, Slot::WHOLE),
                    );
                },
            );
        }
    }
}

#[derive(Clone)]
struct RecordOffsetsIter<'a> {
    framing: Framing,
    bytes: &'a [u8],
    position: usize,
}

impl Iterator for RecordOffsetsIter<'_> {
    type Item = (usize, RecordOffsets);

    #[inline(always)]
    fn next(&mut self) -> Option<Self::Item> {
        if self.position >= self.bytes.len() {
            return None;
        }
        let offsets = self.framing.read_offsets(self.bytes, self.position);
        Some((std::mem::replace(&mut self.position, offsets.end), offsets))
    }
}

#[cold]
fn read_long_lengths(header: &[u8]) -> [usize; 2] {
    bytemuck::pod_read_unaligned::<[u32; 2]>(&header[SHORT_HEADER_LEN..LONG_HEADER_LEN])
        .map(|len| u32::from_le(len) as usize)
}

#[cold]
fn expand_header(out: &mut Buffer, start: usize, lengths: [usize; 2]) {
    let end = out.len();
    out.append_unfilled_bytes(LONG_HEADER_LEN - SHORT_HEADER_LEN);
    out.copy_within(start + SHORT_HEADER_LEN..end, start + LONG_HEADER_LEN);
    let lengths = lengths.map(|len| u32::try_from(len).expect("a key or value is at most 4 GiB").to_le_bytes());
    out[start..start + SHORT_HEADER_LEN].fill(LONG_MARKER);
    out[start + SHORT_HEADER_LEN..start + LONG_HEADER_LEN].copy_from_slice(lengths.as_flattened());
}
