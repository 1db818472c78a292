//! Decodes a key or value into displayable fields, with struct field names, for the trace and the report.
//!
//! Decoding uses the type's [`Schema`] and runs none of the job's code, so it also works on a prefix of a key's fields.

use std::{fmt, iter};

use itertools::Itertools;

use super::excerpt;
use crate::record::{
    Schema, Slot, Writable, take_flag, take_string,
    text::{TextSink, ToText, write_items},
};

/// The fields of a key or value. Nested tuples and structs are flattened, and `()` has none.
#[derive(Clone, Default, PartialEq, Eq)]
pub(crate) struct Fields(Vec<Field>);

#[derive(Clone, PartialEq, Eq)]
struct Field {
    name: Option<&'static str>,
    text: String,
}

impl Fields {
    pub fn decode(schema: Schema, encoded_bytes: &[u8]) -> Self {
        Self::decode_prefix(schema, encoded_bytes, if schema.width() == Some(0) { 0 } else { usize::MAX })
    }

    /// Decodes the first `count` fields. `encoded_bytes` need not contain the rest.
    pub fn decode_prefix(schema: Schema, mut encoded_bytes: &[u8], count: usize) -> Self {
        let mut fields = Vec::new();
        schema.for_each_leaf(&mut |name, leaf, slot| {
            if fields.len() < count {
                let mut prefix = TextPrefix::default();
                print_value(leaf, slot, &mut encoded_bytes, &mut prefix);
                let text = if prefix.0.is_empty() { "\"\"".into() } else { excerpt::format_text(&prefix.0) };
                fields.push(Field { name, text });
            }
        });
        Self(fields)
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// Returns the first `count` fields and the rest.
    pub fn split_at(&self, count: usize) -> (Self, Self) {
        let (first, rest) = self.0.split_at(count.min(self.len()));
        (Self(first.into()), Self(rest.into()))
    }
}

impl fmt::Display for Fields {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let [Field { name: None, text }] = &self.0[..] {
            return out.write_str(text);
        }
        let format_field =
            |Field { name, text }: &Field| name.map_or_else(|| text.clone(), |name| format!("{name}: {text}"));
        write!(out, "({})", self.0.iter().map(format_field).join(", "))
    }
}

/// Formats a record as `<key, value>`, or only its key if the job has no values.
pub(crate) fn format_record(key: &Fields, value: &Fields) -> String {
    if value.len() == 0 { key.to_string() } else { format!("<{key}, {value}>") }
}

/// Returns the number of leaf fields in the first `count` fields of `schema`.
pub(crate) fn count_flattened_fields(schema: Schema, count: usize) -> usize {
    match schema {
        Schema::Descending(inner) => count_flattened_fields(*inner, count),
        Schema::Struct { fields, .. } => {
            fields.iter().take(count).map(|&field| count_flattened_fields(field, usize::MAX)).sum()
        }
        _ => 1,
    }
}

/// Consumes one value from `bytes`, and prints it as its type's `Writable::print` would.
fn print_value(schema: Schema, slot: Slot, bytes: &mut &[u8], out: &mut impl TextSink) {
    fn print_number<N: Writable>(bytes: &mut &[u8], slot: Slot, out: &mut impl TextSink) {
        // SAFETY: according to the schema, `bytes` starts with a value of type `N`.
        N::into_owned(unsafe { N::decode(bytes, slot) }).print(out);
    }

    match schema {
        Schema::Null => {}
        Schema::Bool => print_number::<bool>(bytes, slot, out),
        Schema::I32 => print_number::<i32>(bytes, slot, out),
        Schema::I64 => print_number::<i64>(bytes, slot, out),
        Schema::U32 => print_number::<u32>(bytes, slot, out),
        Schema::U64 => print_number::<u64>(bytes, slot, out),
        Schema::F32 => print_number::<f32>(bytes, slot, out),
        Schema::F64 => print_number::<f64>(bytes, slot, out),
        Schema::Text | Schema::RawText => out.raw_text(take_string(bytes, slot).unwrap_or_default()),
        Schema::Bytes => out.write(excerpt::take_prefix(take_string(bytes, slot).unwrap_or_default())),
        Schema::Option(item) => {
            if take_flag(bytes, slot) == Some(true) {
                print_value(*item, slot, bytes, out);
            }
        }
        Schema::List(&item) => {
            let is_map = matches!(item, Schema::Struct { names, .. } if names == Schema::MAP_ENTRY);
            let items = iter::from_fn(|| {
                take_flag(bytes, slot).filter(|has_item| *has_item)?;
                let encoded_item = EncodedItem { schema: item, slot: slot.field(false), bytes };
                item.skip(bytes, encoded_item.slot, false).map(|()| encoded_item)
            });
            write_items(items, if is_map { ' ' } else { ',' }, out);
        }
        Schema::Descending(inner) => print_value(*inner, slot.reversed(), bytes, out),
        Schema::Struct { fields, .. } => {
            for (index, field) in fields.iter().enumerate() {
                if index > 0 {
                    out.next_field();
                }
                print_value(*field, slot.field(index + 1 == fields.len()), bytes, out);
            }
        }
    }
}

/// The item of a list or map with which `bytes` starts.
struct EncodedItem<'a> {
    schema: Schema,
    slot: Slot,
    bytes: &'a [u8],
}

impl ToText for EncodedItem<'_> {
    fn write_to(mut self, out: &mut impl TextSink) {
        // Erasing the sink's type ends the recursion of generic instantiations for nested lists.
        print_value(self.schema, self.slot, &mut self.bytes, &mut (out as &mut dyn TextSink));
    }
}

/// A text sink that retains only the prefix that [`excerpt::format_text`] needs.
#[derive(Default)]
struct TextPrefix(Vec<u8>);

impl TextSink for TextPrefix {
    fn text(&mut self, text: &str) {
        self.raw_text(text.as_bytes());
    }

    fn raw_text(&mut self, bytes: &[u8]) {
        self.0.extend(excerpt::take_prefix(bytes));
        self.0.truncate(excerpt::take_prefix(&self.0).len());
    }
}
