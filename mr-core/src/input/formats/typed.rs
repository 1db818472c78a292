//! The previous step's typed records as a job's input.

use std::marker::PhantomData;

use anyhow::Result;
use mr_io::conf::Configuration;

use crate::{
    api::{InputFormat, Record, RecordKind},
    record::{RecordTypes, Writable, typed_records::decode_record},
};

/// Reads the `K` keys and `V` values that the previous step of a [`Chain`](crate::Chain) has written, like an
/// intermediate SequenceFile in Hadoop. They can be any [`Writable`] types, and are never converted to text.
///
/// That step's reducer writes them with [`write_typed`](crate::ReduceContext::write_typed). A map-only job, the
/// identity reducer and [`SumReducer`](crate::SumReducer) write the map output types. Each file is one split.
pub struct TypedInputFormat<K, V>(PhantomData<fn(K, V)>);

impl<K, V> Default for TypedInputFormat<K, V> {
    fn default() -> Self {
        Self(PhantomData)
    }
}

impl<K: Writable, V: Writable> InputFormat for TypedInputFormat<K, V> {
    type Key<'a> = K::Ref<'a>;
    type Value<'a> = V::Ref<'a>;

    fn record_kind(&self, _: &Configuration) -> Result<RecordKind> {
        Ok(RecordKind::Typed(RecordTypes::of::<K, V>()))
    }

    #[inline(always)]
    fn read(&self, record: Record, mut map: impl FnMut(K::Ref<'_>, V::Ref<'_>) -> Result<()>) -> Result<()> {
        let (key, value) = decode_record::<K, V>(record.bytes())?;
        map(key, value)
    }
}
