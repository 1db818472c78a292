//! A key's values, read without copying from sorted records.

use std::marker::PhantomData;

use super::{
    Reducer, SumMap, Summable,
    distinct::Deduplicator,
    groups::{Cursor, Group},
};
use crate::{
    record::{Invariant, Writable, decode},
    util::platform::cpu::bytes_equal,
};

type Key<'a, R> = <<R as Reducer>::Key as Writable>::Ref<'a>;
type Value<'a, R> = <<R as Reducer>::Value as Writable>::Ref<'a>;

/// An iterator over the values of one key, like the `Iterable` that Hadoop passes to `reduce`.
///
/// The values are in reverse input order: those from the last line of the last file come first. They are read lazily,
/// so they need not fit in memory.
pub struct Values<'a, R> {
    pub(super) group: Group<'a>,
    pub(super) cursor: &'a mut Cursor,
    reducer: Invariant<R>,
}

impl<'a, R: Reducer> Iterator for Values<'a, R> {
    type Item = Value<'a, R>;

    #[inline(always)]
    fn next(&mut self) -> Option<Self::Item> {
        let (_, value) = self.group.next::<R>(self.cursor)?;
        // SAFETY: the group holds records of the types of `R`.
        Some(unsafe { decode::<R::Value>(value) })
    }
}

impl<'a, R: Reducer> Values<'a, R> {
    #[inline(always)]
    pub(super) fn new(group: Group<'a>, cursor: &'a mut Cursor) -> Self {
        Self { group, cursor, reducer: PhantomData }
    }

    /// Iterates over the group's (key, value) pairs. In a secondary sort, the composite keys of a group differ in the
    /// fields after the grouping fields, as Hadoop's key object changes during the iteration.
    #[inline(always)]
    pub fn with_keys(self) -> impl Iterator<Item = (Key<'a, R>, Value<'a, R>)> {
        std::iter::from_fn(
            #[inline(always)]
            move || {
                let (key, value) = self.group.next::<R>(self.cursor)?;
                // SAFETY: the group holds records of the types of `R`.
                Some(unsafe { (decode::<R::Key>(key), decode::<R::Value>(value)) })
            },
        )
    }

    /// Consumes the next record, and returns its encoded key and value.
    #[inline(always)]
    pub(super) fn next_encoded(&mut self) -> Option<(&'a [u8], &'a [u8])> {
        self.group.next::<R>(self.cursor)
    }

    /// Returns the encoded key of the next record, without consuming it.
    #[inline(always)]
    pub(super) fn peek_encoded_key(&self) -> Option<&'a [u8]> {
        self.group.next::<R>(&mut self.group.fork_cursor(self.cursor)).map(|(key, _)| key)
    }

    /// Like [`Self::with_keys`], but does not consume the values. Each clone of the iterator reads them again, as
    /// after `reset` on Hadoop's `MarkableIterator`, so a second pass needs no `Vec`.
    #[inline(always)]
    pub fn lookahead(&self) -> impl Iterator<Item = (Key<'a, R>, Value<'a, R>)> + Clone + use<'a, R> {
        let (group, mut cursor) = (self.group, self.group.fork_cursor(self.cursor));
        std::iter::from_fn(
            #[inline(always)]
            move || {
                let (key, value) = group.next::<R>(&mut cursor)?;
                // SAFETY: the group holds records of the types of `R`.
                Some(unsafe { (decode::<R::Key>(key), decode::<R::Value>(value)) })
            },
        )
    }

    /// Iterates over the distinct composite keys of the group in a secondary sort, in sorted order.
    #[inline(always)]
    pub fn distinct_keys(self) -> impl Iterator<Item = Key<'a, R>> {
        self.aggregate_by_key(|| (), |(), _| ()).map(|(key, ())| key)
    }

    /// Iterates over the distinct composite keys of the group in a secondary sort, each with the sum of its values.
    /// Integer overflow fails the job.
    #[inline(always)]
    pub fn sum_by_key(self) -> impl Iterator<Item = (Key<'a, R>, R::Value)>
    where
        R::Value: Summable,
    {
        self.aggregate_by_key(R::Value::default, |sum, value| {
            // SAFETY: the group holds records of the types of `R`.
            let sum = sum.plus(R::Value::into_owned(unsafe { decode::<R::Value>(value) }));
            sum.unwrap_or_else(|| panic!("{}", super::sum::format_overflow_error::<R::Value>()))
        })
    }

    /// Aggregates the encoded values of each run of equal keys.
    #[inline(always)]
    fn aggregate_by_key<T>(
        self,
        create_accumulator: impl Fn() -> T,
        accumulate: impl Fn(T, &'a [u8]) -> T,
    ) -> impl Iterator<Item = (Key<'a, R>, T)> {
        let Self { group, cursor, .. } = self;
        let mut next_record = group.next::<R>(cursor);
        std::iter::from_fn(
            #[inline(always)]
            move || {
                let (key, mut value) = next_record?;
                let mut result = create_accumulator();
                loop {
                    result = accumulate(result, value);
                    next_record = group.next::<R>(cursor);
                    match next_record {
                        Some((next_key, next_value)) if bytes_equal(next_key, key) => value = next_value,
                        // SAFETY: the group holds records of the types of `R`.
                        _ => return Some((unsafe { decode::<R::Key>(key) }, result)),
                    }
                }
            },
        )
    }

    /// Creates an empty [`SumMap`], for sums over more keys than fit in memory.
    pub fn sum_map<K: Writable>(&self) -> SumMap<'a, K> {
        SumMap::new(self.group.storage)
    }

    /// Removes duplicates: iterates over the first occurrence of each value. Unlike a `HashSet`, it respects the memory
    /// limit.
    #[inline(always)]
    pub fn distinct(self) -> impl Iterator<Item = Value<'a, R>> {
        let Self { group, cursor, .. } = self;
        let mut deduplicator = Deduplicator::new(group.storage);
        std::iter::from_fn(
            #[inline(always)]
            move || {
                loop {
                    let (_, value) = group.next::<R>(cursor)?;
                    let mut lookahead_cursor = *cursor;
                    let remaining_values =
                        std::iter::from_fn(move || group.next::<R>(&mut lookahead_cursor).map(|(_, value)| value));
                    if deduplicator.is_new(value, remaining_values) {
                        // SAFETY: the group holds records of the types of `R`.
                        return Some(unsafe { decode::<R::Value>(value) });
                    }
                }
            },
        )
    }
}
