//! The layout of a job's records in the shuffle: framing, partition prefix and grouping key.
//!
//! With several partitions, each key in a sorted run starts with its partition's number, so that
//! one sort orders the records by partition and then by key. Only this file reads and writes that prefix.

use super::{Framing, Schema, Type};
use crate::util::escape::quote;

const PREFIX_BYTES: usize = size_of::<u16>();

/// The maximum number of partitions: a partition index must fit in the prefix.
pub(crate) const MAX_REDUCERS: usize = u16::MAX as usize;

/// Returns the text key and value for an encoded key and value.
pub(crate) type ProjectFn = for<'a> fn(&'a [u8], &'a [u8]) -> (&'a [u8], &'a [u8]);

/// A secondary sort: records belong to one group if their keys agree in the first `fields`.
#[derive(Clone, Copy)]
pub(crate) struct Grouping {
    pub key: Schema,
    pub fields: usize,
}

#[derive(Clone, Copy)]
pub(crate) struct Layout {
    /// The framing of the map output.
    pub map_output_framing: Framing,
    pub grouping: Option<Grouping>,
    /// Whether keys in sorted runs start with their partition.
    pub is_partitioned: bool,
    /// Set if a key encodes only a sort order, and the user's key is stored in the value.
    pub project: Option<ProjectFn>,
}

impl Layout {
    /// Records with any keys and values, in one partition.
    pub const UNPARTITIONED: Self =
        Self { map_output_framing: Framing::Lengths, grouping: None, is_partitioned: false, project: None };

    #[inline(always)]
    pub fn prefix_len(&self) -> usize {
        if self.is_partitioned { PREFIX_BYTES } else { 0 }
    }

    /// The framing of sorted runs.
    #[inline(always)]
    pub fn run_framing(&self) -> Framing {
        self.map_output_framing.with_prefix(self.prefix_len())
    }

    /// The bytes with which the sorted keys of `partition` start.
    #[inline(always)]
    pub fn prefix(partition: usize) -> [u8; PREFIX_BYTES] {
        (partition as u16).to_be_bytes()
    }

    /// Compares two prefixes, which may both be empty, without a call.
    #[inline(always)]
    pub fn is_same_prefix(a: &[u8], b: &[u8]) -> bool {
        b.first_chunk::<PREFIX_BYTES>().is_none_or(|b| a.first_chunk() == Some(b))
    }

    /// Returns the map output `key` with the prefix of `partition`, as stored in a sorted run.
    pub fn sorted_key(&self, partition: usize, key: &[u8]) -> Vec<u8> {
        [&Self::prefix(partition)[..self.prefix_len()], key].concat()
    }

    /// Splits `sorted_key` into its partition index, which is 0 without a prefix, and the map output key.
    #[inline(always)]
    pub fn split_key<'a>(&self, sorted_key: &'a [u8]) -> (usize, &'a [u8]) {
        match sorted_key.split_first_chunk() {
            Some((&prefix, key)) if self.is_partitioned => (u16::from_be_bytes(prefix).into(), key),
            _ => (0, sorted_key),
        }
    }

    /// Quotes the user's key of a map output record, for an error message.
    pub fn quote_key(&self, key_type: Type, key: &[u8], value: &[u8]) -> String {
        self.project.map_or_else(|| key_type.quote(key), |project| quote(project(key, value).0))
    }

    /// Returns the grouping key: the prefix of the map output `key` that all keys of its group share.
    #[inline(always)]
    pub fn group<'a>(&self, key: &'a [u8]) -> &'a [u8] {
        match &self.grouping {
            Some(grouping) => &key[..grouping.key.measure_leading_fields(key, grouping.fields)],
            None => key,
        }
    }

    /// Like [`Self::group`] for `sorted_key`. The result includes the partition prefix.
    #[inline(always)]
    pub fn get_sorted_group_key<'a>(&self, sorted_key: &'a [u8]) -> &'a [u8] {
        &sorted_key[..self.prefix_len() + self.group(&sorted_key[self.prefix_len()..]).len()]
    }
}
