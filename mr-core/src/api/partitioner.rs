//! The partitioner: assigns each key to a reducer.

use crate::record::Writable;

/// Assigns each map output key to a partition, like Hadoop's `Partitioner`. Each partition has one reduce task and one
/// part file. The default is equivalent to Hadoop's `HashPartitioner`.
///
/// In a secondary sort it must assign all the keys of a group to the same partition.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot partition this mapper's `{K}` keys",
    note = "write `impl Partitioner<{K}>` for it"
)]
pub trait Partitioner<K: Writable>: Send + Sync + 'static {
    /// Returns the partition of `key`, in `0..reducer_count`, like Hadoop's `getPartition`.
    ///
    /// It is not called if `reducer_count` is 1, and its result may be cached for other records with the same key. To
    /// distribute the records of a hot key (data skew) over several reducers, implement [`ValuePartitioner`].
    fn partition(&self, key: K::Ref<'_>, reducer_count: usize) -> usize;

    /// Whether this is a hash partitioner, like `HashPartitioner`. A reducer then cannot rely on which keys it
    /// receives, so `--check` expects the same result for any number of reducers. The default is `false`.
    fn is_plain_hash(&self) -> bool {
        false
    }
}

/// A [`Partitioner`] that also receives the value, as Hadoop's `getPartition` does. Records with the same key may then
/// be assigned to different partitions.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot partition this mapper's `{K}` keys and `{V}` values",
    note = "write `impl ValuePartitioner<{K}, {V}>` for it"
)]
pub trait ValuePartitioner<K: Writable, V: Writable>: Send + Sync + 'static {
    /// Returns the partition of the record, in `0..reducer_count`. It is called before the combiner, and never if
    /// `reducer_count` is 1.
    fn partition(&self, key: K::Ref<'_>, value: V::Ref<'_>, reducer_count: usize) -> usize;

    /// See [`Partitioner::is_plain_hash`].
    fn is_plain_hash(&self) -> bool {
        false
    }
}

/// Hadoop's `HashPartitioner`.
#[inline]
pub(crate) fn hash_partition(hash_code: i32, reducer_count: usize) -> usize {
    ((hash_code & i32::MAX) as u32 % reducer_count as u32) as usize
}
