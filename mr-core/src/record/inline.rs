//! Fixed-size records that hold a short key and a fixed-width value, with no framing.
//!
//! A job with a combiner passes them from its mapper to the inline hash table, which stores them as they are.

use bytemuck::{Pod, Zeroable, cast};

use super::{Framing, Writable};
use crate::util::{buffer::Buffer, platform::cpu::load_first_16_as_words};

/// All zeros is an empty slot, which no key equals.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct InlineRecord {
    /// The key's bytes, zero-padded to [`Self::MAX_KEY_LEN`], followed by their length plus one.
    pub padded_key: [u64; 2],
    /// The bytes after the value's width are unspecified.
    pub value: [u8; InlineRecord::MAX_VALUE_LEN],
}

impl InlineRecord {
    pub const MAX_KEY_LEN: usize = 15;
    pub const MAX_VALUE_LEN: usize = 16;
    /// The maximum size of a record after [`Self::append_framed`].
    pub const MAX_FRAMED_LEN: usize = Framing::SHORT_HEADER_LEN + Self::MAX_KEY_LEN + Self::MAX_VALUE_LEN;

    /// Returns the width of `V`, if records of these types can be inline.
    pub const fn get_value_width<K: Writable, V: Writable>() -> Option<usize> {
        match (Framing::of::<K, V>(), V::SCHEMA.width()) {
            (Framing::Lengths, Some(width @ ..=Self::MAX_VALUE_LEN)) => Some(width),
            _ => None,
        }
    }

    /// `key` must have at most [`Self::MAX_KEY_LEN`] bytes.
    #[inline(always)]
    fn set_key(&mut self, key: &[u8]) {
        /// For each key length, the mask of the key's bytes and the padding after them.
        const MASKS_AND_PADDING: &[[[u8; 16]; 2]; 16] = &{
            let (mut table, mut len) = ([[[0; 16]; 2]; 16], 0);
            while len < 16 {
                table[len][0] = (!(u128::MAX << (8 * len))).to_le_bytes();
                table[len][1][InlineRecord::MAX_KEY_LEN] = len as u8 + 1;
                len += 1;
            }
            table
        };
        debug_assert!(key.len() <= Self::MAX_KEY_LEN);
        let [first_word, second_word] = load_first_16_as_words(key);
        let [mask, padding]: [[u64; 2]; 2] = cast(MASKS_AND_PADDING[key.len() % 16]);
        self.padded_key = [first_word & mask[0], second_word & mask[1] | padding[1]];
    }

    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.padded_key[1] == 0
    }

    /// The key of a record that is not empty.
    #[inline(always)]
    pub fn key(&self) -> &[u8] {
        let bytes: &[u8; 16] = bytemuck::cast_ref(&self.padded_key);
        &bytes[..usize::from(bytes[Self::MAX_KEY_LEN].wrapping_sub(1)) % 16]
    }

    /// Appends the record to `out` with [`Framing::Lengths`], unless it is empty. It does not branch on that, because
    /// a hash table's empty slots are unpredictable.
    #[inline(always)]
    pub fn append_framed(&self, value_width: usize, out: &mut Buffer) {
        const KEY_START: usize = Framing::SHORT_HEADER_LEN;
        let key_len = self.key().len();
        out.append_with(|bytes: &mut [u8; Self::MAX_FRAMED_LEN]| {
            bytes[..KEY_START].copy_from_slice(&Framing::create_short_header(key_len, value_width));
            bytes[KEY_START..][..16].copy_from_slice(bytemuck::bytes_of(&self.padded_key));
            bytes[KEY_START + key_len..][..Self::MAX_VALUE_LEN].copy_from_slice(&self.value);
            usize::from(!self.is_empty()) * (KEY_START + key_len + value_width)
        });
    }
}

/// The inline records that a mapper has written since the engine last took them.
pub(crate) struct InlineBatch {
    records: [InlineRecord; Self::CAPACITY],
    len: usize,
    key_bytes: usize,
    pub value_width: usize,
}

impl InlineBatch {
    pub const CAPACITY: usize = 256;

    pub fn new(value_width: usize) -> Self {
        Self { records: [InlineRecord::zeroed(); _], len: 0, key_bytes: 0, value_width }
    }

    #[inline(always)]
    pub fn records(&self) -> &[InlineRecord] {
        &self.records[..self.len]
    }

    /// Returns the total size of the records with [`Framing::Lengths`].
    pub fn compute_framed_len(&self) -> usize {
        self.key_bytes + self.len * (Framing::SHORT_HEADER_LEN + self.value_width)
    }

    pub fn clear(&mut self) {
        (self.len, self.key_bytes) = (0, 0);
    }

    /// Appends a record whose value `write_value` fills in, and returns the record count. The batch must not be full,
    /// and `key` must have at most [`InlineRecord::MAX_KEY_LEN`] bytes. If `write_value` panics, nothing is appended.
    #[inline(always)]
    pub fn push(&mut self, key: &[u8], write_value: impl FnOnce(&mut [u8; InlineRecord::MAX_VALUE_LEN])) -> usize {
        let len = self.len;
        debug_assert!(len < Self::CAPACITY);
        let record = &mut self.records[len % Self::CAPACITY];
        record.set_key(key);
        write_value(&mut record.value);
        self.key_bytes += key.len();
        self.len = len + 1;
        len + 1
    }
}
