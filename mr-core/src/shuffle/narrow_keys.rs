//! Frame-of-reference encoding. Bare 8-byte keys that lie within 2³² of one another, as most numbers do, are sorted and
//! stored as 4-byte deltas from the minimum. That halves their memory, and saves `number-sort` 14% of its time.

use anyhow::Result;

use super::spill_file::WRITE_CHUNK_BYTES;
use crate::{record::Framing, util::platform::cpu::multiversioned};

#[derive(Clone, Copy)]
pub(super) struct NarrowKeys {
    min: u64,
}

impl NarrowKeys {
    /// Returns `None` if `max - min` does not fit in a `u32`.
    pub fn for_range(min: u64, max: u64) -> Option<Self> {
        u32::try_from(max - min).is_ok().then_some(Self { min })
    }

    #[inline(always)]
    pub fn compute_delta(self, key: u64) -> u32 {
        (key - self.min) as u32
    }

    pub fn narrow(self, keys: &[u8], deltas: &mut [u32]) {
        let pairs = keys.as_chunks().0.iter().zip(deltas);
        multiversioned!(
            narrow_keys,
            pairs.for_each(|(&key, delta)| *delta = self.compute_delta(u64::from_be_bytes(key)))
        );
    }

    pub fn widen(self, deltas: &[u32], keys: &mut [u8]) {
        let pairs = keys.as_chunks_mut().0.iter_mut().zip(deltas);
        multiversioned!(widen_keys, pairs.for_each(|(key, &delta)| *key = (self.min + u64::from(delta)).to_be_bytes()));
    }
}

/// How a run stores its records. Everything outside this file counts bytes at the keys' full width.
#[derive(Clone, Copy)]
pub(super) enum KeyWidth {
    Full,
    Narrow(NarrowKeys),
}

impl KeyWidth {
    /// The smallest width that holds these sorted records.
    pub fn for_records(framing: Framing, sorted_records: &[u8]) -> Self {
        match (sorted_records.first_chunk(), sorted_records.last_chunk()) {
            (Some(&first_key), Some(&last_key)) => {
                Self::for_range(framing, u64::from_be_bytes(first_key), u64::from_be_bytes(last_key))
            }
            _ => Self::Full,
        }
    }

    /// The smallest width that holds records whose keys range from `min_key` to `max_key`.
    pub fn for_range(framing: Framing, min_key: u64, max_key: u64) -> Self {
        match framing {
            Framing::BareKeys(8) => NarrowKeys::for_range(min_key, max_key).map_or(Self::Full, Self::Narrow),
            _ => Self::Full,
        }
    }

    /// The stored size of `len` bytes of records.
    pub fn compute_stored_len(self, len: u64) -> u64 {
        match self {
            Self::Full => len,
            Self::Narrow(_) => len / 2,
        }
    }

    /// Fills `stored_bytes`, which has the stored length of `records`.
    pub fn store(self, records: &[u8], stored_bytes: &mut [u8]) {
        match self {
            Self::Full => stored_bytes.copy_from_slice(records),
            Self::Narrow(keys) => keys.narrow(records, bytemuck::cast_slice_mut(stored_bytes)),
        }
    }

    /// Passes the stored form of `records` to `write` in chunks, each with its offset in that form.
    pub fn store_records_with(self, records: &[u8], mut write: impl FnMut(&[u8], u64) -> Result<()>) -> Result<()> {
        let Self::Narrow(keys) = self else { return write(records, 0) };
        let mut deltas = Vec::new();
        for (chunk, offset) in records.chunks(2 * WRITE_CHUNK_BYTES).zip((0..).step_by(WRITE_CHUNK_BYTES)) {
            deltas.resize(chunk.len() / 8, 0);
            keys.narrow(chunk, &mut deltas);
            write(bytemuck::cast_slice(&deltas), offset)?;
        }
        Ok(())
    }

    /// Fills `records` from the start of `stored_bytes`.
    pub fn load(self, stored_bytes: &[u8], records: &mut [u8]) {
        match self {
            Self::Full => records.copy_from_slice(&stored_bytes[..records.len()]),
            Self::Narrow(keys) => keys.widen(bytemuck::cast_slice(stored_bytes), records),
        }
    }

    /// Fills `records` from the stored form, which `read` fetches.
    pub fn load_records_with(self, records: &mut [u8], read: impl FnOnce(&mut [u8]) -> Result<()>) -> Result<()> {
        let Self::Narrow(keys) = self else { return read(records) };
        let mut deltas = vec![0; records.len() / 8];
        read(bytemuck::cast_slice_mut(&mut deltas))?;
        keys.widen(&deltas, records);
        Ok(())
    }
}
