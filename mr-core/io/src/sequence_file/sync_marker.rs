//! Chooses a file's sync marker, and verifies that it does not occur in the file's data.
//!
//! A reader of a split treats any occurrence of the marker as a record boundary. Hadoop generates the marker randomly.
//! Here it is a hash, so that output is deterministic, and the hash must distinguish a file from any file that it
//! contains.

use std::io::{self, ErrorKind};

use super::{Header, SyncMarker};

/// Derives the marker from `header`, from `first_segment` (the records before the second marker), and from `seed`.
pub(super) fn derive_marker(header: &Header, first_segment: &[&[u8]], seed: u64) -> SyncMarker {
    const FNV_OFFSET_BASIS: u128 = 0x6c62_272e_07bb_0142_62b8_2175_6295_c58d;
    const FNV_PRIME: u128 = (1 << 88) + 0x13b;
    // One record may be large, and FNV-1a takes a multiplication for each byte.
    let (mut checksum, mut data_len) = (crc32fast::Hasher::new(), 0);
    for part in first_segment {
        checksum.update(part);
        data_len += part.len() as u64;
    }
    let numbers = [checksum.finalize().into(), data_len, seed].map(u64::to_be_bytes);
    let mut hash = FNV_OFFSET_BASIS;
    for byte in numbers.into_iter().flatten().chain(header.to_bytes()) {
        hash = (hash ^ u128::from(byte)).wrapping_mul(FNV_PRIME);
    }
    hash.to_be_bytes()
}

/// Searches a file's data for its marker, also across the boundaries of the slices that it is given.
#[derive(Clone)]
pub(super) struct CollisionDetector {
    pub marker: SyncMarker,
    /// The last bytes of the data so far, one fewer than the marker has.
    tail: Vec<u8>,
}

impl CollisionDetector {
    pub(super) fn new(marker: SyncMarker) -> Self {
        Self { marker, tail: Vec::new() }
    }

    /// Fails if `data`, appended to the data so far, completes an occurrence of the marker.
    pub(super) fn check_data(&mut self, data: &[u8]) -> io::Result<()> {
        const OVERLAP_LEN: usize = size_of::<SyncMarker>() - 1;
        self.tail.extend(&data[..data.len().min(OVERLAP_LEN)]);
        if [&self.tail, data].iter().any(|bytes| memchr::memmem::find(bytes, &self.marker).is_some()) {
            let message = "a record contains the sync marker of its SequenceFile, so Hadoop would misread the file's \
                           splits; choose another --compress codec, which changes the marker";
            return Err(io::Error::new(ErrorKind::InvalidData, message));
        }
        self.tail.extend(&data[data.len().saturating_sub(OVERLAP_LEN).max(OVERLAP_LEN).min(data.len())..]);
        self.tail.drain(..self.tail.len().saturating_sub(OVERLAP_LEN));
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_marker_is_detected_across_any_slice_boundaries() {
        let mut random = fastrand::Rng::with_seed(1);
        let marker = *b"0123456789abcdef";
        for _ in 0..2000 {
            let marker_len = random.usize(15..=16);
            let data = [&vec![0; random.usize(..80)], &marker[..marker_len], &[0; 40]].concat();
            let (mut detector, mut rest, mut is_detected) = (CollisionDetector::new(marker), &data[..], false);
            while !rest.is_empty() && !is_detected {
                let slice_len = (random.usize(..64) >> random.u32(..4)).min(rest.len());
                is_detected = detector.check_data(rest.split_off(..slice_len).unwrap()).is_err();
            }
            assert_eq!(is_detected, marker_len == 16, "{data:?}");
        }
    }
}
