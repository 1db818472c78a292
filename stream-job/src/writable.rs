//! Hadoop's basic Writable classes: their text for scripts, their sort order and their `hashCode`.

use mr_core::{Context, Field, Result};

use crate::java;

pub const PACKAGE: &str = "org.apache.hadoop.io.";
/// `NullWritable.toString`.
pub const NULL_TEXT: &[u8] = b"(null)";

/// A Writable class, except that all integer classes are one kind.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum WritableKind {
    Text,
    Bytes,
    Integer,
    Float,
    Double,
    Boolean,
    Null,
}

/// The first class of each kind represents that kind.
const CLASSES: [(&str, WritableKind); 12] = [
    ("Text", WritableKind::Text),
    ("BytesWritable", WritableKind::Bytes),
    ("LongWritable", WritableKind::Integer),
    ("IntWritable", WritableKind::Integer),
    ("VLongWritable", WritableKind::Integer),
    ("VIntWritable", WritableKind::Integer),
    ("ShortWritable", WritableKind::Integer),
    ("ByteWritable", WritableKind::Integer),
    ("FloatWritable", WritableKind::Float),
    ("DoubleWritable", WritableKind::Double),
    ("BooleanWritable", WritableKind::Boolean),
    ("NullWritable", WritableKind::Null),
];

impl WritableKind {
    pub fn from_class(class: &str) -> Option<Self> {
        let short_name = class.strip_prefix(PACKAGE)?;
        CLASSES.iter().find(|(name, _)| *name == short_name).map(|&(_, kind)| kind)
    }

    #[inline]
    pub fn from_field(field: Field) -> Self {
        match field {
            Field::Bytes(_) => Self::Bytes,
            Field::Integer(_) => Self::Integer,
            Field::Float(_) => Self::Float,
            Field::Double(_) => Self::Double,
            Field::Boolean(_) => Self::Boolean,
            Field::Null => Self::Null,
            _ => Self::Text,
        }
    }

    /// Returns the full name of a class of this kind.
    pub fn to_class_name(self) -> String {
        let (name, _) = CLASSES.iter().find(|(_, kind)| *kind == self).expect("each kind has a class");
        format!("{PACKAGE}{name}")
    }

    /// Returns the classes of this kind, for a message.
    pub fn describe_classes(self) -> String {
        match self {
            Self::Integer => format!("{} or another integer class", self.to_class_name()),
            _ => self.to_class_name(),
        }
    }

    /// Parses `text`, the representation that a script reads, into a field of this kind.
    #[inline]
    pub fn parse_field(self, text: &[u8]) -> Result<Field<'_>> {
        let describe_error = || format!("expected the text of a {}", self.to_class_name());
        Ok(match self {
            Self::Text => Field::RawText(text),
            Self::Bytes => Field::Bytes(text),
            Self::Integer => Field::Integer(java::decode(text).parse().with_context(describe_error)?),
            Self::Float => Field::Float(java::decode(text).parse().with_context(describe_error)?),
            Self::Double => Field::Double(java::decode(text).parse().with_context(describe_error)?),
            Self::Boolean => Field::Boolean(java::decode(text).parse().with_context(describe_error)?),
            Self::Null => Field::Null,
        })
    }
}

// The first byte of a sort key.
const BYTES_TAG: u8 = 0;
const NUMBER_TAG: u8 = 1;
const SIGN_BIT: u64 = 1 << 63;

/// Appends bytes that sort as `key` does under its class's comparator.
///
/// Text and bytes follow `BYTES_TAG` unchanged. Any other key is `NUMBER_TAG`, 8 order-preserving bytes, and its
/// `hashCode`.
pub fn append_sort_key(key: Field, sort_key: &mut Vec<u8>) {
    let encode_float = |number: f64| match number.to_bits() {
        // `Double.compare` puts NaN above everything.
        _ if number.is_nan() => u64::MAX,
        bits if bits & SIGN_BIT == 0 => bits | SIGN_BIT,
        bits => !bits,
    };
    let (ordered_bits, hash) = match key {
        Field::Text(text) => return append_sort_key(Field::Bytes(text.as_bytes()), sort_key),
        Field::RawText(bytes) | Field::Bytes(bytes) => {
            sort_key.push(BYTES_TAG);
            return sort_key.extend_from_slice(bytes);
        }
        Field::Integer(number) => (number as u64 ^ SIGN_BIT, number as i32),
        Field::Float(number) => (encode_float(number.into()), number.to_bits() as i32),
        Field::Double(number) => (encode_float(number), number.to_bits() as i32),
        Field::Boolean(flag) => (flag.into(), (!flag).into()),
        _ => (0, 0),
    };
    sort_key.push(NUMBER_TAG);
    sort_key.extend(ordered_bits.to_be_bytes());
    sort_key.extend(hash.to_be_bytes());
}

/// Returns the `hashCode` of the key for which [`append_sort_key`] made `sort_key`.
pub fn hash_sort_key(sort_key: &[u8]) -> i32 {
    match sort_key {
        [BYTES_TAG, bytes @ ..] => java::hash(1, bytes.iter().map(|byte| byte.cast_signed())),
        _ => i32::from_be_bytes(*sort_key.last_chunk().expect("a number's sort key ends with its hash")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn build_sort_key(key: Field) -> Vec<u8> {
        let mut sort_key = Vec::new();
        append_sort_key(key, &mut sort_key);
        sort_key
    }

    #[test]
    fn sort_keys_preserve_numeric_order_and_hash_codes() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..5000 {
            let [left, right] = [(); 2].map(|()| rng.i64(..) >> rng.u32(..64));
            let [left_key, right_key] = [left, right].map(|number| build_sort_key(Field::Integer(number.into())));
            assert_eq!(left_key.cmp(&right_key), left.cmp(&right));
            assert_eq!(hash_sort_key(&left_key), left as i32);

            let [left, right] = [left, right].map(|number| number as f64 / 1e9);
            let [left_key, right_key] = [left, right].map(|number| build_sort_key(Field::Double(number)));
            assert_eq!(left_key.cmp(&right_key), left.total_cmp(&right));
        }
    }
}
