//! The runtime description of a key or value type: the engine's only source of type information.

use super::{Encode, Slot, Text, Writable, collections::take_flag, terminated};
use crate::util::buffer::Buffer;

#[doc(hidden)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Schema {
    Null,
    Bool,
    I32,
    I64,
    U32,
    U64,
    F32,
    F64,
    Text,
    /// Encoded as `Bytes`, but printed as text.
    RawText,
    Bytes,
    Option(&'static Schema),
    /// A map is a list of pairs.
    List(&'static Schema),
    Descending(&'static Schema),
    /// A tuple has no `names`.
    Struct {
        names: &'static [&'static str],
        fields: &'static [Schema],
    },
}

impl Schema {
    /// The `names` of a map entry, which distinguish a map from a list of tuples. They are not valid identifiers.
    pub(crate) const MAP_ENTRY: &'static [&'static str] = &["map key", "map value"];

    /// Returns the encoded size in bytes if the type is fixed-width.
    pub(crate) const fn width(&self) -> Option<usize> {
        match self {
            Self::Null => Some(0),
            Self::Bool => Some(1),
            Self::I32 | Self::U32 | Self::F32 => Some(4),
            Self::I64 | Self::U64 | Self::F64 => Some(8),
            Self::Text | Self::RawText | Self::Bytes | Self::Option(_) | Self::List(_) => None,
            Self::Descending(inner) => inner.width(),
            Self::Struct { fields, .. } => {
                let (mut total, mut index) = (0, 0);
                while index < fields.len() {
                    let Some(width) = fields[index].width() else { return None };
                    total += width;
                    index += 1;
                }
                Some(total)
            }
        }
    }

    pub(crate) const fn is_integer(&self) -> bool {
        matches!(self, Self::I32 | Self::I64 | Self::U32 | Self::U64)
    }

    /// The number of [`Self::fields`].
    pub(crate) const fn field_count(&self) -> usize {
        match self {
            Self::Descending(inner) => inner.field_count(),
            Self::Struct { fields, .. } => fields.len(),
            _ => 1,
        }
    }

    /// Iterates over the top-level fields and their slots. A type other than a tuple or struct has one field: itself.
    #[inline(always)]
    fn fields(&self) -> impl ExactSizeIterator<Item = (&Self, Slot)> {
        let (mut schema, mut slot) = (self, Slot::WHOLE);
        while let Self::Descending(inner) = schema {
            (schema, slot) = (inner, slot.reversed());
        }
        let fields = if let Self::Struct { fields, .. } = schema { fields } else { std::slice::from_ref(schema) };
        zip_with_slots(fields, slot)
    }

    /// Calls `visit` for each leaf field, with its name if it has one.
    pub(crate) fn for_each_leaf(&self, visit: &mut impl FnMut(Option<&'static str>, Self, Slot)) {
        self.visit_leaves(None, Slot::WHOLE, visit);
    }

    fn visit_leaves(
        &self,
        name: Option<&'static str>,
        slot: Slot,
        visit: &mut impl FnMut(Option<&'static str>, Self, Slot),
    ) {
        match self {
            Self::Descending(inner) => inner.visit_leaves(name, slot.reversed(), visit),
            Self::Struct { names, fields } => {
                for (index, (field, slot)) in zip_with_slots(fields, slot).enumerate() {
                    field.visit_leaves(names.get(index).copied(), slot, visit);
                }
            }
            leaf => visit(name, *leaf, slot),
        }
    }

    /// The length of an encoded key's first `count` fields.
    #[inline(always)]
    pub(crate) fn measure_leading_fields(&self, key: &[u8], count: usize) -> usize {
        let mut rest = key;
        for (field, slot) in self.fields().take(count) {
            let result = match field {
                // Inlined fast path for the most common type of grouping field.
                Self::Text => terminated::take(&mut rest, slot).map(drop),
                _ => field.skip(&mut rest, slot, false),
            };
            result.expect("a record holds whole fields");
        }
        key.len() - rest.len()
    }

    /// Advances `bytes` past one value. Returns `None` if it is truncated or, with `check_text`, contains invalid
    /// UTF-8.
    pub(crate) fn skip(&self, bytes: &mut &[u8], slot: Slot, check_text: bool) -> Option<()> {
        match self {
            Self::Text if check_text => {
                // For short text, `is_ascii` is much faster.
                terminated::take(bytes, slot).filter(|text| text.is_ascii() || str::from_utf8(text).is_ok()).map(drop)
            }
            Self::Text | Self::RawText | Self::Bytes => terminated::take(bytes, slot).map(drop),
            Self::Option(item) if take_flag(bytes, slot)? => item.skip(bytes, slot, check_text),
            Self::Option(_) => Some(()),
            Self::List(item) => {
                while take_flag(bytes, slot)? {
                    item.skip(bytes, slot.field(false), check_text)?;
                }
                Some(())
            }
            Self::Descending(inner) => inner.skip(bytes, slot.reversed(), check_text),
            Self::Struct { fields, .. } => {
                zip_with_slots(fields, slot).try_for_each(|(field, slot)| field.skip(bytes, slot, check_text))
            }
            fixed_width_schema => bytes.split_off(..fixed_width_schema.width()?).map(drop),
        }
    }

    /// Java's `hashCode` of an encoded key's first `count` fields.
    #[inline]
    pub(crate) fn hash(&self, mut key: &[u8], count: usize) -> i32 {
        // Fast path for the most common key types, which have a single field.
        if matches!(self, Self::Text | Self::RawText | Self::Bytes) {
            return hash_bytes(key);
        }
        self.fields().take(count).fold(0, |hash, (field, slot)| combine_hash(hash, field.take_hash(&mut key, slot)))
    }

    fn take_hash(&self, bytes: &mut &[u8], slot: Slot) -> i32 {
        fn decode_number<N: Writable>(bytes: &mut &[u8], slot: Slot) -> N {
            // SAFETY: every bit pattern is a valid number.
            Writable::into_owned(unsafe { N::decode(bytes, slot) })
        }

        match self {
            Self::Null => 0,
            // `BooleanWritable.hashCode` is 0 for true and 1 for false.
            Self::Bool => i32::from(!decode_number::<bool>(bytes, slot)),
            Self::I32 => decode_number::<i32>(bytes, slot),
            Self::I64 => decode_number::<i64>(bytes, slot) as i32,
            Self::U32 => decode_number::<u32>(bytes, slot) as i32,
            Self::U64 => decode_number::<u64>(bytes, slot) as i32,
            Self::F32 => decode_number::<f32>(bytes, slot).to_bits() as i32,
            Self::F64 => decode_number::<f64>(bytes, slot).to_bits() as i32,
            Self::Text | Self::RawText | Self::Bytes => hash_bytes(terminated::take(bytes, slot).unwrap_or_default()),
            Self::Option(item) if take_flag(bytes, slot) == Some(true) => item.take_hash(bytes, slot),
            Self::Option(_) => 0,
            Self::List(item) => {
                let mut hash = 1;
                while take_flag(bytes, slot) == Some(true) {
                    hash = combine_hash(hash, item.take_hash(bytes, slot.field(false)));
                }
                hash
            }
            Self::Descending(inner) => inner.take_hash(bytes, slot.reversed()),
            Self::Struct { fields, .. } => zip_with_slots(fields, slot)
                .fold(0, |hash, (field, slot)| combine_hash(hash, field.take_hash(bytes, slot))),
        }
    }

    /// Parses `text` and appends its encoding. For a tuple or struct, `text` is only the first field.
    pub(crate) fn encode_text(&self, text: &str, slot: Slot, out: &mut Buffer) -> Option<()> {
        fn parse_and_encode<N: Writable + std::str::FromStr>(text: &str, slot: Slot, out: &mut Buffer) -> Option<()> {
            text.parse::<N>().ok().map(|number| Encode::<N>::encode(number, out, slot))
        }

        match self {
            Self::Null => text.is_empty().then_some(()),
            Self::Bool => parse_and_encode::<bool>(text, slot, out),
            Self::I32 => parse_and_encode::<i32>(text, slot, out),
            Self::I64 => parse_and_encode::<i64>(text, slot, out),
            Self::U32 => parse_and_encode::<u32>(text, slot, out),
            Self::U64 => parse_and_encode::<u64>(text, slot, out),
            Self::F32 => parse_and_encode::<f32>(text, slot, out),
            Self::F64 => parse_and_encode::<f64>(text, slot, out),
            Self::Text | Self::RawText | Self::Bytes => parse_and_encode::<Text>(text, slot, out),
            Self::Option(item) => {
                out.append_array([slot.flip(1)]);
                item.encode_text(text, slot, out)
            }
            Self::List(_) => None,
            Self::Descending(inner) => inner.encode_text(text, slot.reversed(), out),
            Self::Struct { fields, .. } => {
                let (first, slot) = zip_with_slots(fields, slot).next()?;
                first.encode_text(text, slot, out)
            }
        }
    }
}

#[inline(always)]
fn zip_with_slots(fields: &[Schema], slot: Slot) -> impl ExactSizeIterator<Item = (&Schema, Slot)> {
    fields.iter().enumerate().map(move |(index, field)| (field, slot.field(index + 1 == fields.len())))
}

/// Hadoop's `WritableComparator.hashBytes`, for which bytes are signed.
#[inline(always)]
fn hash_bytes(bytes: &[u8]) -> i32 {
    bytes.iter().fold(1, |hash, &byte| combine_hash(hash, byte.cast_signed().into()))
}

/// One step of Java's polynomial hash: `31 * hash + next`.
#[inline(always)]
fn combine_hash(hash: i32, next: i32) -> i32 {
    hash.wrapping_mul(31).wrapping_add(next)
}
