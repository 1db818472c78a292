//! Serializes typed fields between `context.write` and an output format.
//!
//! Each field is a byte for its kind, an 8-byte length, and its bytes. [`END`] follows the last.

use super::{TextSink, ToText, sink::write_field};
use crate::{record::field::Field, util::buffer::Buffer};

const END: u8 = 0;
const NULL: u8 = 1;
const TEXT: u8 = 2;
const INTEGER: u8 = 3;
const FLOAT: u8 = 4;
const DOUBLE: u8 = 5;
const BOOLEAN: u8 = 6;
const BYTES: u8 = 7;
const RAW_TEXT: u8 = 8;

const HEADER_LEN: usize = 9;

/// A field keeps its type if it consists of a single write. A second write converts it to text.
pub(crate) struct FieldList<'a> {
    out: &'a mut Buffer,
    /// The offset of the current field's header.
    start: usize,
}

impl<'a> FieldList<'a> {
    /// Appends the fields of one key or value. `()` has none.
    #[inline]
    pub fn append<T: ToText>(value: T, out: &'a mut Buffer) {
        if T::NULL {
            return out.append_array([END]);
        }
        let mut list = Self { start: 0, out };
        list.begin_field();
        value.write_to(&mut list);
        list.end_field();
        list.out.append_array([END]);
    }

    #[inline]
    fn begin_field(&mut self) {
        self.start = self.out.len();
        self.out.append_array([NULL; HEADER_LEN]);
    }

    #[inline]
    fn end_field(&mut self) {
        let len = (self.out.len() - self.start - HEADER_LEN) as u64;
        self.out[self.start + 1..self.start + HEADER_LEN].copy_from_slice(&len.to_ne_bytes());
    }

    #[cold]
    fn convert_to_text(&mut self) {
        let bytes = self.out[self.start + HEADER_LEN..].to_vec();
        let field = to_field(self.out[self.start], &bytes);
        self.out.truncate(self.start + HEADER_LEN);
        write_field(self.out, field);
    }
}

impl TextSink for FieldList<'_> {
    #[inline]
    fn text(&mut self, text: &str) {
        self.begin_text();
        self.out.text(text);
    }

    fn raw_text(&mut self, bytes: &[u8]) {
        match simdutf8::basic::from_utf8(bytes) {
            Err(_) if self.out[self.start] == NULL => self.typed(Field::RawText(bytes)),
            Err(_) => self.text(&String::from_utf8_lossy(bytes)),
            Ok(text) => self.text(text),
        }
    }

    fn next_field(&mut self) {
        self.end_field();
        self.begin_field();
    }

    #[inline]
    fn integer(&mut self, is_negative: bool, magnitude: u64) {
        if self.out[self.start] == TEXT {
            return self.out.integer(is_negative, magnitude);
        }
        self.typed(Field::Integer(if is_negative { -i128::from(magnitude) } else { magnitude.into() }));
    }

    #[inline]
    fn typed(&mut self, field: Field) {
        if self.out[self.start] != NULL {
            return write_field(self, field);
        }
        let mut set_field = |kind, bytes: &[u8]| {
            self.out[self.start] = kind;
            self.out.append(bytes);
        };
        match field {
            Field::Null => {}
            Field::Text(text) => set_field(TEXT, text.as_bytes()),
            Field::RawText(bytes) => set_field(RAW_TEXT, bytes),
            Field::Integer(number) => set_field(INTEGER, &number.to_ne_bytes()),
            Field::Float(number) => set_field(FLOAT, &number.to_ne_bytes()),
            Field::Double(number) => set_field(DOUBLE, &number.to_ne_bytes()),
            Field::Boolean(value) => set_field(BOOLEAN, &[value.into()]),
            Field::Bytes(bytes) => set_field(BYTES, bytes),
        }
    }

    #[inline]
    fn begin_text(&mut self) {
        if !matches!(self.out[self.start], NULL | TEXT) {
            self.convert_to_text();
        }
        self.out[self.start] = TEXT;
    }
}

/// Consumes the fields of one key or value from `bytes`, replacing the contents of `fields`.
#[inline]
pub(crate) fn read_fields<'a>(bytes: &mut &'a [u8], fields: &mut Vec<Field<'a>>) {
    fields.clear();
    while bytes[0] != END {
        let end = HEADER_LEN + bytemuck::pod_read_unaligned::<u64>(&bytes[1..HEADER_LEN]) as usize;
        fields.push(to_field(bytes[0], &bytes[HEADER_LEN..end]));
        *bytes = &bytes[end..];
    }
    *bytes = &bytes[1..];
}

#[inline]
fn to_field(kind: u8, bytes: &[u8]) -> Field<'_> {
    match kind {
        TEXT => Field::Text(simdutf8::basic::from_utf8(bytes).expect("text fields are written from strings")),
        INTEGER => Field::Integer(bytemuck::pod_read_unaligned(bytes)),
        FLOAT => Field::Float(bytemuck::pod_read_unaligned(bytes)),
        DOUBLE => Field::Double(bytemuck::pod_read_unaligned(bytes)),
        BOOLEAN => Field::Boolean(bytes[0] != 0),
        BYTES => Field::Bytes(bytes),
        RAW_TEXT => Field::RawText(bytes),
        _ => Field::Null,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{fields, join, text};

    #[test]
    fn field_type_is_preserved_only_for_single_write() {
        let mut out = Buffer::default();
        FieldList::append(fields((-5, 0.5, text!(1, 2.0), join([7], ","), None::<u8>, &b"ab"[..])), &mut out);
        FieldList::append((), &mut out);
        let (mut rest, mut decoded_fields) = (&out[..], Vec::new());
        read_fields(&mut rest, &mut decoded_fields);
        let (integer, double, bytes) = (Field::Integer(-5), Field::Double(0.5), Field::Bytes(b"ab"));
        assert_eq!(decoded_fields, [integer, double, Field::Text("12.0"), Field::Text("7"), Field::Null, bytes]);
        read_fields(&mut rest, &mut decoded_fields);
        assert!(decoded_fields.is_empty() && rest.is_empty());
    }
}
