//! The reducer, and the context through which it writes.

use std::{
    marker::PhantomData,
    ops::{Deref, DerefMut},
};

use anyhow::Result;

use super::{TaskContext, Values, counters::Counter};
use crate::record::{
    Encode, Writable,
    text::{ToText, fields},
};

/// Reduces each intermediate key and its values to zero or more output records, like Hadoop's `Reducer`.
///
/// Each partition is one reduce task, with its own clone of the job's reducer, which receives the partition's keys in
/// sorted order. Reduce tasks run concurrently.
pub trait Reducer: Clone + Send + Sync + 'static {
    /// The input key type, which must be the map output key type.
    type Key: Writable;
    /// The input value type, which must be the map output value type.
    type Value: Writable;

    /// Whether `reduce` is stateless: no call affects a later call or `cleanup`. The default is `true` only for a
    /// zero-sized reducer, such as one with no fields. Set it for a reducer whose fields change only in `setup`.
    ///
    /// Multiple threads can then process one partition, each with a clone that is made after `setup`. `setup` and
    /// `cleanup` still run once per partition, and the output is still in key order.
    const PARALLEL: bool = size_of::<Self>() == 0;

    /// Called once per reduce task, before the first key, even if the partition is empty.
    fn setup(&mut self, _context: &mut ReduceContext) -> Result<()> {
        Ok(())
    }

    /// Called once for each key, or for each group in a secondary sort. An error fails the job and is reported with
    /// `key`.
    fn reduce(
        &mut self,
        key: <Self::Key as Writable>::Ref<'_>,
        values: Values<Self>,
        context: &mut ReduceContext,
    ) -> Result<()>;

    /// Called once per reduce task, after the last key, unless the job is being aborted.
    fn cleanup(&mut self, _context: &mut ReduceContext) -> Result<()> {
        Ok(())
    }
}

/// The argument of [`Job::reducer`](crate::Job::reducer): a [`Reducer`] of the map output types, or
/// [`SumReducer`](crate::SumReducer) for any numeric value type. The compiler infers `Via`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot reduce this mapper's `{K}` keys and `{V}` values",
    note = "give the reducer the mapper's `type Key` and `type Value`"
)]
pub trait IntoReducer<K, V, Via> {
    #[doc(hidden)]
    fn into_reducer(self) -> impl Reducer<Key = K, Value = V>;
}

#[diagnostic::do_not_recommend]
impl<R: Reducer> IntoReducer<R::Key, R::Value, ()> for R {
    fn into_reducer(self) -> impl Reducer<Key = R::Key, Value = R::Value> {
        self
    }
}

/// Writes each record unchanged, as Hadoop's `Reducer` class does. It is the default for a job that has reduce tasks
/// but sets no reducer.
pub(crate) struct IdentityReducer<K, V>(pub PhantomData<fn(K, V)>);

impl<K, V> Clone for IdentityReducer<K, V> {
    fn clone(&self) -> Self {
        Self(PhantomData)
    }
}

impl<K: Writable, V: Writable> Reducer for IdentityReducer<K, V> {
    type Key = K;
    type Value = V;

    #[inline(always)]
    fn reduce(&mut self, _: K::Ref<'_>, mut values: Values<Self>, context: &mut ReduceContext) -> Result<()> {
        if context.has_typed_output() {
            while let Some((key, value)) = values.next_encoded() {
                context.counters.add(Counter::ReduceOutputRecords, 1);
                context.write_encoded_record::<K, V>(key, value);
            }
            return Ok(());
        }
        for (key, value) in values.with_keys() {
            context.write(fields(key), fields(value));
        }
        Ok(())
    }
}

/// The context of a reduce task, like Hadoop's `Reducer.Context`. It collects the output records, and dereferences to
/// `TaskContext` for the configuration, counters and side files.
pub struct ReduceContext<'a> {
    pub(crate) task: TaskContext<'a>,
    pub(crate) records_before: u64,
}

impl<'a> ReduceContext<'a> {
    pub(crate) fn new(task: TaskContext<'a>) -> Self {
        Self { task, records_before: 0 }
    }

    /// Writes an output record. By default that is the line `key⇥value`, as with Hadoop's `TextOutputFormat`; otherwise
    /// the job's [output format](crate::Job::output_format) writes it. A `key` or `value` of `()`, the equivalent of
    /// `NullWritable`, is omitted together with the tab.
    #[inline(always)]
    pub fn write<K: ToText, V: ToText>(&mut self, key: K, value: V) {
        self.task.counters.add(Counter::ReduceOutputRecords, 1);
        self.task.write_output(key, value);
    }

    /// Writes a serialized `K` and `V`, if the next step of the chain reads
    /// [`TypedInputFormat<K, V>`](crate::TypedInputFormat). For any other input format, and in the final output, it
    /// writes their fields as [`Self::write`] does.
    #[inline(always)]
    pub fn write_typed<K: Writable, V: Writable>(&mut self, key: impl Encode<K>, value: impl Encode<V>) {
        self.task.counters.add(Counter::ReduceOutputRecords, 1);
        self.task.write_typed_output(key, value);
    }

    /// The number of reduce input records that precede the current key, in this partition and all lower-numbered ones.
    /// Without a combiner, `records_before() + 1` is the key's global rank.
    #[inline(always)]
    pub fn records_before(&self) -> u64 {
        self.records_before
    }

    /// The zero-based partition number of this reduce task, which is also the number in its part file's name.
    pub fn partition(&self) -> usize {
        self.task.part
    }
}

impl<'a> Deref for ReduceContext<'a> {
    type Target = TaskContext<'a>;

    #[inline(always)]
    fn deref(&self) -> &Self::Target {
        &self.task
    }
}

impl DerefMut for ReduceContext<'_> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.task
    }
}
