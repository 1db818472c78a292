//! Hadoop's SequenceFiles as a job's input.

use std::{borrow::Cow, marker::PhantomData};

use anyhow::{Context, Result};
use mr_io::conf::Configuration;

pub use crate::record::SequenceType;
use crate::{
    api::{InputFormat, Record, RecordKind},
    input::{SequenceRecord, SerializedWritable},
    record::{Schema, field::Field},
};

/// Reads SequenceFiles of `K` keys and `V` values, like Hadoop's `SequenceFileInputFormat`. A file can be uncompressed,
/// record-compressed or block-compressed. Each file is one split.
pub struct SequenceFileInputFormat<K, V>(PhantomData<fn(K, V)>);

impl<K, V> Default for SequenceFileInputFormat<K, V> {
    fn default() -> Self {
        Self(PhantomData)
    }
}

impl<K: SequenceType, V: SequenceType> InputFormat for SequenceFileInputFormat<K, V> {
    type Key<'a> = K::Ref<'a>;
    type Value<'a> = V::Ref<'a>;

    fn record_kind(&self, _: &Configuration) -> Result<RecordKind> {
        Ok(RecordKind::SequenceFile)
    }

    #[inline]
    fn read(&self, record: Record, mut map: impl FnMut(K::Ref<'_>, V::Ref<'_>) -> Result<()>) -> Result<()> {
        let record = parse_record(record)?;
        map(convert_field::<K>(record.key, "key")?, convert_field::<V>(record.value, "value")?)
    }
}

impl<'a> Record<'a> {
    /// Deserializes the key and the value of a [`RecordKind::SequenceFile`] record, of any basic Writable classes.
    pub fn sequence_fields(self) -> Result<(Field<'a>, Field<'a>)> {
        let decode = |writable: SerializedWritable<'a>| writable.decode().or_else(|_| writable.decode_raw());
        let record = parse_record(self)?;
        Ok((decode(record.key)?, decode(record.value)?))
    }
}

#[inline]
fn parse_record(record: Record<'_>) -> Result<SequenceRecord<'_>> {
    SequenceRecord::parse(record.bytes()).context("it is not a SequenceFile record")
}

#[inline]
fn convert_field<'a, T: SequenceType>(writable: SerializedWritable<'a>, field_name: &str) -> Result<T::Ref<'a>> {
    let expects_bytes = const { matches!(T::SCHEMA, Schema::Bytes | Schema::RawText) };
    let field = match if expects_bytes { writable.decode_raw()? } else { writable.decode()? } {
        Field::RawText(bytes) => Field::Bytes(bytes),
        field => field,
    };
    let class = writable.class;
    T::from_field(field).with_context(|| {
        format!("its {field_name} is a {class:?} that this mapper cannot take as {}", std::any::type_name::<T>())
    })
}

/// Reads SequenceFiles of any basic Writables, and converts each key and value to text (a `&str`), like Hadoop's
/// `SequenceFileAsTextInputFormat`.
#[derive(Clone, Copy, Debug, Default)]
pub struct SequenceFileAsTextInputFormat;

impl InputFormat for SequenceFileAsTextInputFormat {
    type Key<'a> = &'a str;
    type Value<'a> = &'a str;

    fn record_kind(&self, _: &Configuration) -> Result<RecordKind> {
        Ok(RecordKind::SequenceFile)
    }

    fn read(&self, record: Record, mut map: impl FnMut(&str, &str) -> Result<()>) -> Result<()> {
        fn as_text(writable: SerializedWritable<'_>) -> Result<Cow<'_, str>> {
            Ok(match writable.decode()? {
                Field::Text(text) => text.into(),
                Field::Null => "(null)".into(),
                other => other.to_string().into(),
            })
        }

        let record = parse_record(record)?;
        map(&as_text(record.key)?, &as_text(record.value)?)
    }
}
