//! The correspondence between key and value types and Hadoop's basic Writables.

use mr_io::sequence_file::WritableValue;

use super::{Bytes, Text, Writable, field::Field};

/// A key or value type of a SequenceFile: one that corresponds to one of Hadoop's basic Writables.
///
/// | Rust | Hadoop |
/// |---|---|
/// | [`Text`], [`Bytes`] | `Text`, `BytesWritable` |
/// | `i32`, `i64`, `u32`, `u64` | `IntWritable`, and `LongWritable` for the other three |
/// | `f32`, `f64`, `bool`, `()` | `FloatWritable`, `DoubleWritable`, `BooleanWritable`, `NullWritable` |
///
/// An integer type reads any of Hadoop's integer classes, if the value is in its range. [`Bytes`] also reads a `Text`.
#[diagnostic::on_unimplemented(
    message = "a SequenceFile cannot hold `{Self}`",
    note = "use `Text`, `Bytes`, a number, `bool` or `()`",
    note = "to pass a struct to the next job, write plain lines, and split their values there: `KeyValueTextInputFormat`"
)]
pub trait SequenceType: Writable {
    #[doc(hidden)]
    const CLASS: &'static str;

    #[doc(hidden)]
    fn from_field(field: Field<'_>) -> Option<Self::Ref<'_>>;
}

macro_rules! impl_sequence_type {
    ($($type:ty: $class:literal, $field:pat => $value:expr;)+) => {$(
        impl SequenceType for $type {
            const CLASS: &'static str = concat!("org.apache.hadoop.io.", $class);

            #[inline]
            fn from_field(field: Field<'_>) -> Option<Self::Ref<'_>> {
                if let $field = field { $value } else { None }
            }
        }
    )+};
}

impl_sequence_type! {
    Text: "Text", Field::Text(text) => Some(text);
    Bytes: "BytesWritable", Field::Bytes(bytes) => Some(bytes);
    i32: "IntWritable", Field::Integer(number) => number.try_into().ok();
    i64: "LongWritable", Field::Integer(number) => number.try_into().ok();
    u32: "LongWritable", Field::Integer(number) => number.try_into().ok();
    u64: "LongWritable", Field::Integer(number) => number.try_into().ok();
    f32: "FloatWritable", Field::Float(number) => Some(number);
    f64: "DoubleWritable", Field::Double(number) => Some(number);
    bool: "BooleanWritable", Field::Boolean(value) => Some(value);
    (): "NullWritable", Field::Null => Some(());
}

impl<'a> Field<'a> {
    #[inline]
    #[doc(hidden)]
    pub fn from_writable(value: WritableValue<'a>) -> Self {
        match value {
            WritableValue::Null => Self::Null,
            WritableValue::Text(value) => Self::Text(value),
            WritableValue::RawText(value) => Self::RawText(value),
            WritableValue::Integer(value) => Self::Integer(value),
            WritableValue::Float(value) => Self::Float(value),
            WritableValue::Double(value) => Self::Double(value),
            WritableValue::Boolean(value) => Self::Boolean(value),
            WritableValue::Bytes(value) => Self::Bytes(value),
        }
    }

    #[inline]
    pub(crate) fn to_writable(self) -> WritableValue<'a> {
        match self {
            Self::Null => WritableValue::Null,
            Self::Text(value) => WritableValue::Text(value),
            Self::RawText(value) => WritableValue::RawText(value),
            Self::Integer(value) => WritableValue::Integer(value),
            Self::Float(value) => WritableValue::Float(value),
            Self::Double(value) => WritableValue::Double(value),
            Self::Boolean(value) => WritableValue::Boolean(value),
            Self::Bytes(value) => WritableValue::Bytes(value),
        }
    }
}
