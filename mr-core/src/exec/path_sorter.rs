//! Groups one part's output by the file names that the job has chosen at run time.
//!
//! An external sort lets the files be written one at a time, so neither memory nor the number of open files depends on
//! how many there are.

use anyhow::Result;

use crate::{
    api::{CHUNK_BYTES, RecordSorter, split_chunks},
    shuffle::{NestedSorter, RunStore},
};

/// A sort key is the path, a 0 byte and a big-endian sequence number.
const KEY_SUFFIX_LEN: usize = 1 + size_of::<u64>();

pub(super) struct PathSorter<'a> {
    sorter: NestedSorter<'a>,
    /// Whether a chunk may be divided at any byte, as text can.
    may_split_chunks: bool,
    sequence_number: u64,
    key: Vec<u8>,
}

impl<'a> PathSorter<'a> {
    /// Uses at most the memory of one key range of `store`.
    pub fn new(store: &'a RunStore, may_split_chunks: bool) -> Self {
        Self { sorter: NestedSorter::new(store), may_split_chunks, sequence_number: 0, key: Vec::new() }
    }

    pub fn add(&mut self, chunks: &[u8]) -> Result<()> {
        for (path, bytes) in split_chunks(chunks) {
            for bytes in bytes.chunks(if self.may_split_chunks { 2 * CHUNK_BYTES } else { usize::MAX }) {
                self.key.clear();
                self.key.extend_from_slice(path.as_bytes());
                self.key.push(0);
                self.key.extend_from_slice(&self.sequence_number.to_be_bytes());
                self.sequence_number += 1;
                self.sorter.add(&self.key, bytes)?;
            }
        }
        Ok(())
    }

    /// Calls `visit` with each path and chunk, ordered by path and then as they were added.
    pub fn drain(mut self, mut visit: impl FnMut(&str, &[u8]) -> Result<()>) -> Result<()> {
        self.sorter.drain(&mut |records| {
            for (key, bytes) in records {
                visit(str::from_utf8(&key[..key.len() - KEY_SUFFIX_LEN])?, bytes)?;
            }
            Ok(())
        })
    }
}
