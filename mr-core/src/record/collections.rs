//! Options, lists and maps. A 1 byte precedes each item, and a 0 byte marks `None` or the end.

use std::collections::BTreeMap;

use super::{
    Encode, Schema, Slot, Writable,
    text::{TextSink, ToText, write_items},
};
use crate::util::buffer::Buffer;

#[inline(always)]
fn append_flag(has_item: bool, out: &mut Buffer, slot: Slot) {
    out.append_array([slot.flip(has_item.into())]);
}

/// Consumes a flag byte and returns whether an item follows, or `None` if `bytes` is empty.
#[inline(always)]
pub(crate) fn take_flag(bytes: &mut &[u8], slot: Slot) -> Option<bool> {
    bytes.split_off_first().map(|&flag| slot.flip(flag) != 0)
}

#[inline(always)]
fn encode_items<T>(items: impl IntoIterator<Item: Encode<T>>, out: &mut Buffer, slot: Slot) {
    for item in items {
        append_flag(true, out, slot);
        item.encode(out, slot.field(false));
    }
    append_flag(false, out, slot);
}

/// # Safety
/// `bytes` must start with what [`encode_items`] wrote in the same slot.
#[inline(always)]
unsafe fn decode_items<'a, T: Writable>(bytes: &mut &'a [u8], slot: Slot) -> impl Iterator<Item = T::Ref<'a>> {
    // SAFETY: the caller's guarantee covers each item.
    std::iter::from_fn(move || take_flag(bytes, slot)?.then(|| unsafe { T::decode(bytes, slot.field(false)) }))
}

/// Prints an owned value, which may be a tuple or bytes.
struct OwnedValue<T>(T);

impl<T: Writable> ToText for OwnedValue<T> {
    fn write_to(self, out: &mut impl TextSink) {
        self.0.print(out);
    }
}

// SAFETY: the item is encoded and decoded in the same slot.
unsafe impl<T: Writable, S: Encode<T>> Encode<Option<T>> for Option<S> {
    #[inline(always)]
    fn encode(self, out: &mut Buffer, slot: Slot) {
        append_flag(self.is_some(), out, slot);
        if let Some(item) = self {
            item.encode(out, slot);
        }
    }
}

// SAFETY: as above.
unsafe impl<T: Writable> Writable for Option<T> {
    type Ref<'a> = Option<T::Ref<'a>>;
    const SCHEMA: Schema = Schema::Option(&T::SCHEMA);

    #[inline(always)]
    unsafe fn decode<'a>(bytes: &mut &'a [u8], slot: Slot) -> Self::Ref<'a> {
        // SAFETY: as above.
        take_flag(bytes, slot)?.then(|| unsafe { T::decode(bytes, slot) })
    }

    fn into_owned(item: Self::Ref<'_>) -> Self {
        item.map(<T as Writable>::into_owned)
    }

    fn print(self, out: &mut impl TextSink) {
        out.write(self.map(OwnedValue));
    }
}

// SAFETY: `decode_items` undoes `encode_items`.
#[diagnostic::do_not_recommend]
unsafe impl<T: Writable, I: IntoIterator<Item: Encode<T>>> Encode<Vec<T>> for I {
    #[inline(always)]
    fn encode(self, out: &mut Buffer, slot: Slot) {
        encode_items::<T>(self, out, slot);
    }
}

// SAFETY: as above.
unsafe impl<T: Writable> Writable for Vec<T> {
    type Ref<'a> = Vec<T::Ref<'a>>;
    const SCHEMA: Schema = Schema::List(&T::SCHEMA);

    #[inline]
    unsafe fn decode<'a>(bytes: &mut &'a [u8], slot: Slot) -> Self::Ref<'a> {
        // The item count is not stored. An estimate from the length avoids most reallocations.
        let item_len = 1 + const { T::SCHEMA.width() }.unwrap_or(7);
        let mut items =
            Vec::with_capacity(if slot.is_last { (bytes.len().saturating_sub(1) / item_len).min(64) } else { 0 });
        // SAFETY: as above.
        items.extend(unsafe { decode_items::<T>(bytes, slot) });
        items
    }

    fn into_owned(items: Self::Ref<'_>) -> Self {
        items.into_iter().map(<T as Writable>::into_owned).collect()
    }

    fn print(self, out: &mut impl TextSink) {
        write_items(self.into_iter().map(OwnedValue), ',', out);
    }
}

// SAFETY: a map is a list of pairs.
unsafe impl<K: Writable, V: Writable, A: Encode<K>, B: Encode<V>> Encode<BTreeMap<K, V>> for BTreeMap<A, B> {
    #[inline]
    fn encode(self, out: &mut Buffer, slot: Slot) {
        encode_items::<(K, V)>(self, out, slot);
    }
}

// SAFETY: as above. An array lets a mapper write a small map without allocating one.
unsafe impl<K: Writable, V: Writable, A: Encode<K> + Ord, B: Encode<V>, const N: usize> Encode<BTreeMap<K, V>>
    for [(A, B); N]
{
    #[inline(always)]
    fn encode(self, out: &mut Buffer, slot: Slot) {
        if self.is_sorted_by(|previous, next| previous.0 < next.0) {
            encode_items::<(K, V)>(self, out, slot);
        } else {
            encode_items::<(K, V)>(BTreeMap::from(self), out, slot);
        }
    }
}

// SAFETY: as above.
unsafe impl<K: Writable + Ord, V: Writable> Writable for BTreeMap<K, V>
where
    for<'a> K::Ref<'a>: Ord,
{
    type Ref<'a> = BTreeMap<K::Ref<'a>, V::Ref<'a>>;
    const SCHEMA: Schema = Schema::List(&Schema::Struct { names: Schema::MAP_ENTRY, fields: &[K::SCHEMA, V::SCHEMA] });

    #[inline]
    unsafe fn decode<'a>(bytes: &mut &'a [u8], slot: Slot) -> Self::Ref<'a> {
        let mut map = BTreeMap::new();
        // SAFETY: as above.
        map.extend(unsafe { decode_items::<(K, V)>(bytes, slot) });
        map
    }

    fn into_owned(entries: Self::Ref<'_>) -> Self {
        entries.into_iter().map(<(K, V) as Writable>::into_owned).collect()
    }

    fn print(self, out: &mut impl TextSink) {
        write_items(self.into_iter().map(OwnedValue), ' ', out);
    }
}
