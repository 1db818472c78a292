//! Encodes records for the shuffle, which sorts only by bytewise comparison.

use mr_core::{Bytes, Encode, Field, RawStr, RawText, Writable};

use crate::{key_fields::KeyFieldBasedComparator, writable};

pub type ShuffledKey<'a, O> = <<O as KeyOrder>::Key as Writable>::Ref<'a>;
pub type ShuffledValue<'a, O> = <<O as KeyOrder>::Value as Writable>::Ref<'a>;

/// Converts between a script's key and value and a shuffle record that sorts in the job's order.
pub trait KeyOrder: Clone + Send + Sync + 'static {
    type Key: Writable;
    type Value: Writable;

    /// Whether `Key` encodes only the sort order, and the script's key is stored in `Value`.
    const HAS_SORT_KEYS: bool;

    fn encode_record(&mut self, key: &[u8], value: &[u8]) -> (impl Encode<Self::Key>, impl Encode<Self::Value>);

    /// Like [`Self::encode_record`], for a `key` that is the text of the SequenceFile key `field`.
    fn encode_typed_record(
        &mut self,
        _field: Field,
        key: &[u8],
        value: &[u8],
    ) -> (impl Encode<Self::Key>, impl Encode<Self::Value>) {
        self.encode_record(key, value)
    }

    fn decode_record<'a, 'k: 'a, 'v: 'a>(
        key: ShuffledKey<'k, Self>,
        value: ShuffledValue<'v, Self>,
    ) -> (&'a [u8], &'a [u8]);

    /// Returns the script's key, if all records with the shuffle key `key` are guaranteed to share it.
    fn get_common_key<'a>(key: ShuffledKey<'a, Self>) -> Option<&'a [u8]>;
}

/// Keys sort bytewise, so records are shuffled unchanged.
#[derive(Clone)]
pub struct ByteOrder;

impl KeyOrder for ByteOrder {
    type Key = RawText;
    type Value = RawText;
    const HAS_SORT_KEYS: bool = false;

    #[inline(always)]
    fn encode_record(&mut self, key: &[u8], value: &[u8]) -> (impl Encode<RawText>, impl Encode<RawText>) {
        (RawStr(key), RawStr(value))
    }

    #[inline(always)]
    fn decode_record<'a, 'k: 'a, 'v: 'a>(
        key: ShuffledKey<'k, Self>,
        value: ShuffledValue<'v, Self>,
    ) -> (&'a [u8], &'a [u8]) {
        (key.0, value.0)
    }

    fn get_common_key<'a>(key: ShuffledKey<'a, Self>) -> Option<&'a [u8]> {
        Some(key.0)
    }
}

/// The shuffle key is the comparator's sort key, and the script's key is stored in the shuffle value.
#[derive(Clone)]
pub struct ComparatorOrder {
    /// `None` for the natural order of the key's Writable class.
    comparator: Option<KeyFieldBasedComparator>,
    sort_key: Vec<u8>,
}

impl ComparatorOrder {
    pub fn new(comparator: Option<KeyFieldBasedComparator>) -> Self {
        Self { comparator, sort_key: Vec::new() }
    }
}

impl KeyOrder for ComparatorOrder {
    type Key = Bytes;
    type Value = (RawText, RawText);
    const HAS_SORT_KEYS: bool = true;

    fn encode_record(&mut self, key: &[u8], value: &[u8]) -> (impl Encode<Self::Key>, impl Encode<Self::Value>) {
        self.encode_typed_record(Field::RawText(key), key, value)
    }

    #[inline]
    fn encode_typed_record(
        &mut self,
        field: Field,
        key: &[u8],
        value: &[u8],
    ) -> (impl Encode<Self::Key>, impl Encode<Self::Value>) {
        self.sort_key.clear();
        match &self.comparator {
            Some(comparator) => comparator.append_sort_key(key, &mut self.sort_key),
            None => writable::append_sort_key(field, &mut self.sort_key),
        }
        (&self.sort_key, (RawStr(key), RawStr(value)))
    }

    #[inline(always)]
    fn decode_record<'a, 'k: 'a, 'v: 'a>(
        _: ShuffledKey<'k, Self>,
        (key, value): ShuffledValue<'v, Self>,
    ) -> (&'a [u8], &'a [u8]) {
        (key.0, value.0)
    }

    fn get_common_key<'a>(_: ShuffledKey<'a, Self>) -> Option<&'a [u8]> {
        None
    }
}
