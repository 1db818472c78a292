//! Encodes the fields of a key or value as order-preserving text that contains no tab or line terminator.
//!
//! Text is unchanged, except that a byte below 0x20 becomes [`ESCAPE`] and a letter. A number is its encoding in
//! hexadecimal; in a value, whose sort order is irrelevant, it has no leading zeros. Any other field, such as a list,
//! is the bytes of its encoding in hexadecimal.

use crate::{
    record::{Encode, Schema, Slot, Text},
    util::buffer::Buffer,
};

/// Sorts before any other byte in a field, and after the tab that terminates a field.
const ESCAPE: u8 = 0x1f;
const ESCAPE_BASE: u8 = b'@';

/// The leaf fields of a type, excluding zero-width ones.
pub(super) struct Fields(Vec<(FieldKind, Slot)>);

#[derive(Clone, Copy)]
enum FieldKind {
    Text,
    Number { width: usize },
    Other(Schema),
}

impl Fields {
    pub fn from_schema(schema: Schema) -> Self {
        let mut fields = Vec::new();
        schema.for_each_leaf(&mut |_, leaf, slot| match leaf.width() {
            Some(0) => {}
            Some(width) => fields.push((FieldKind::Number { width }, slot)),
            None if leaf == Schema::Text && !slot.is_descending => fields.push((FieldKind::Text, slot)),
            None => fields.push((FieldKind::Other(leaf), slot)),
        });
        Self(fields)
    }

    /// Appends each field of the key or value in `encoded_bytes`, and a tab after it.
    #[inline]
    pub fn write(&self, mut encoded_bytes: &[u8], is_key: bool, line: &mut Buffer) {
        const TRUNCATED_FIELD_MESSAGE: &str = "a record holds whole fields";
        for &(kind, slot) in &self.0 {
            match kind {
                FieldKind::Text => write_text(
                    crate::record::take_string(&mut encoded_bytes, slot).expect(TRUNCATED_FIELD_MESSAGE),
                    line,
                ),
                FieldKind::Number { width } => {
                    let bytes = encoded_bytes.split_off(..width).expect(TRUNCATED_FIELD_MESSAGE);
                    let number = bytes.iter().fold(0, |number, &byte| number << 8 | u64::from(byte));
                    write_hex(number, if is_key { 2 * width } else { count_hex_digits(number).max(1) }, line);
                }
                FieldKind::Other(schema) => {
                    let start = encoded_bytes;
                    schema.skip(&mut encoded_bytes, slot, false).expect(TRUNCATED_FIELD_MESSAGE);
                    start[..start.len() - encoded_bytes.len()].iter().for_each(|&byte| write_hex(byte.into(), 2, line));
                }
            }
            line.append_array(*b"\t");
        }
    }

    /// Consumes the fields at the start of `line`, and appends their encoding to `encoded_bytes`. Returns `None` if
    /// they are invalid.
    #[inline]
    pub fn read(&self, line: &mut &[u8], encoded_bytes: &mut Buffer) -> Option<()> {
        for &(kind, slot) in &self.0 {
            let field = take_field(line)?;
            match kind {
                // ASCII needs no UTF-8 validation, and the last field needs no terminator.
                FieldKind::Text if slot.is_last && field.iter().all(|byte| (b' '..0x80).contains(byte)) => {
                    encoded_bytes.append(field)
                }
                FieldKind::Text if field.contains(&ESCAPE) => {
                    Encode::<Text>::encode(unescape(field)?, encoded_bytes, slot)
                }
                FieldKind::Text => Encode::<Text>::encode(str::from_utf8(field).ok()?, encoded_bytes, slot),
                FieldKind::Number { width } => {
                    let number = read_hex(field).filter(|_| field.len() <= 2 * width)?;
                    encoded_bytes.append_prefix((number << (64 - 8 * width)).to_be_bytes(), width);
                }
                FieldKind::Other(schema) => {
                    let start = encoded_bytes.len();
                    for digits in field.chunks(2) {
                        encoded_bytes.append_array([read_hex(digits).filter(|_| digits.len() == 2)? as u8]);
                    }
                    let mut rest = &encoded_bytes[start..];
                    schema.skip(&mut rest, slot, true).filter(|()| rest.is_empty())?;
                }
            }
        }
        Some(())
    }
}

/// Consumes the next field and its terminator, a tab or an LF. Returns the field.
#[inline]
pub(super) fn take_field<'a>(line: &mut &'a [u8]) -> Option<&'a [u8]> {
    let end = memchr::memchr2(b'\t', b'\n', line)?;
    line.split_off(..=end).map(|field| &field[..end])
}

#[inline]
fn write_text(text: &[u8], line: &mut Buffer) {
    if text.iter().all(|&byte| byte > ESCAPE) {
        return line.append(text);
    }
    for &byte in text {
        if byte > ESCAPE { line.append_array([byte]) } else { line.append_array([ESCAPE, ESCAPE_BASE + byte]) }
    }
}

#[cold]
fn unescape(field: &[u8]) -> Option<String> {
    let (mut bytes, mut text) = (field.iter(), Vec::new());
    while let Some(&byte) = bytes.next() {
        text.push(match byte {
            ESCAPE => bytes.next()?.checked_sub(ESCAPE_BASE).filter(|&unescaped_byte| unescaped_byte <= ESCAPE)?,
            _ => byte,
        });
    }
    String::from_utf8(text).ok()
}

/// Returns the number of hexadecimal digits in `number`, which is 0 for 0.
#[inline]
pub(super) fn count_hex_digits(number: u64) -> usize {
    16 - number.leading_zeros() as usize / 4
}

#[inline]
pub(super) fn write_hex(number: u64, digit_count: usize, line: &mut Buffer) {
    for (index, digit) in line.append_unfilled_bytes(digit_count).iter_mut().rev().enumerate() {
        *digit = b"0123456789abcdef"[(number >> (4 * index) & 15) as usize];
    }
}

#[inline]
pub(super) fn read_hex(digits: &[u8]) -> Option<u64> {
    // A lookup table, because digits and letters alternate at random and a branch would be mispredicted.
    const DIGIT_VALUES: [u8; 256] = {
        let (mut values, mut value) = ([u8::MAX; 256], 0);
        while value < 16 {
            values[b"0123456789abcdef"[value] as usize] = value as u8;
            value += 1;
        }
        values
    };
    let values = digits.iter().map(|&digit| DIGIT_VALUES[usize::from(digit)]);
    let (number, combined_bits) =
        values.fold((0, 0), |(number, combined_bits), value| (number << 4 | u64::from(value), combined_bits | value));
    (combined_bits < 16 && (1..=16).contains(&digits.len())).then_some(number)
}
