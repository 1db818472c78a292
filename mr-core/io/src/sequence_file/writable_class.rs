//! Hadoop's basic `Writable` classes, and the bytes that each serializes to.

use anyhow::{Context, Result, bail};

use super::varint;

const PACKAGE: &str = "org.apache.hadoop.io.";

/// The value of a basic Writable.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum WritableValue<'a> {
    Null,
    Text(&'a str),
    /// A `Text` that is not valid UTF-8.
    RawText(&'a [u8]),
    Integer(i128),
    Float(f32),
    Double(f64),
    Boolean(bool),
    Bytes(&'a [u8]),
}

/// Each variant has the name of its Java class.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WritableClass {
    Text,
    BytesWritable,
    IntWritable,
    LongWritable,
    VIntWritable,
    VLongWritable,
    ShortWritable,
    ByteWritable,
    FloatWritable,
    DoubleWritable,
    BooleanWritable,
    NullWritable,
}

impl WritableClass {
    pub const ALL: [Self; 12] = [
        Self::Text,
        Self::BytesWritable,
        Self::IntWritable,
        Self::LongWritable,
        Self::VIntWritable,
        Self::VLongWritable,
        Self::ShortWritable,
        Self::ByteWritable,
        Self::FloatWritable,
        Self::DoubleWritable,
        Self::BooleanWritable,
        Self::NullWritable,
    ];

    /// The full Java name, as a SequenceFile's header has it.
    pub fn class_name(self) -> String {
        format!("{PACKAGE}{self:?}")
    }

    pub fn from_class_name(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|class| class.class_name() == name)
    }

    /// Deserializes one value, which must occupy all of `bytes`.
    pub fn decode(self, bytes: &[u8]) -> Result<WritableValue<'_>> {
        let to_integer_value = |number: i64| WritableValue::Integer(number.into());
        let value = match self {
            Self::Text => Some(WritableValue::Text(
                simdutf8::basic::from_utf8(decode_text_bytes(bytes)?).ok().context("a Text is not valid UTF-8")?,
            )),
            Self::BytesWritable => bytes
                .split_first_chunk()
                .filter(|(len, content)| u32::from_be_bytes(**len) as usize == content.len())
                .map(|(_, content)| WritableValue::Bytes(content)),
            Self::IntWritable => to_array(bytes).map(|bytes| to_integer_value(i32::from_be_bytes(bytes).into())),
            Self::LongWritable => to_array(bytes).map(|bytes| to_integer_value(i64::from_be_bytes(bytes))),
            Self::VIntWritable => {
                decode_exact_varint(bytes).filter(|&number| i32::try_from(number).is_ok()).map(to_integer_value)
            }
            Self::VLongWritable => decode_exact_varint(bytes).map(to_integer_value),
            Self::ShortWritable => to_array(bytes).map(|bytes| to_integer_value(i16::from_be_bytes(bytes).into())),
            Self::ByteWritable => to_array(bytes).map(|bytes| to_integer_value(i8::from_be_bytes(bytes).into())),
            Self::FloatWritable => to_array(bytes).map(|bytes| WritableValue::Float(f32::from_be_bytes(bytes))),
            Self::DoubleWritable => to_array(bytes).map(|bytes| WritableValue::Double(f64::from_be_bytes(bytes))),
            Self::BooleanWritable => to_array(bytes).map(|[byte]| WritableValue::Boolean(byte != 0)),
            Self::NullWritable => bytes.is_empty().then_some(WritableValue::Null),
        };
        value.with_context(|| self.format_malformed_error(bytes))
    }

    /// Appends the serialized `value` to `out`. A value that the class cannot represent is an error; it is never
    /// rounded or wrapped.
    pub fn encode(self, value: WritableValue, out: &mut Vec<u8>) -> Result<()> {
        match (self, value) {
            (Self::Text, WritableValue::Text(text)) => varint::write_with_length(text.as_bytes(), out),
            (Self::Text, WritableValue::RawText(bytes)) => varint::write_with_length(bytes, out),
            (Self::BytesWritable, WritableValue::Bytes(bytes)) => {
                out.extend(
                    i32::try_from(bytes.len()).context("a BytesWritable exceeds the limit of 2 GiB")?.to_be_bytes(),
                );
                out.extend_from_slice(bytes);
            }
            (Self::IntWritable, WritableValue::Integer(number)) => {
                out.extend(self.narrow_integer::<i32>(number)?.to_be_bytes())
            }
            (Self::LongWritable, WritableValue::Integer(number)) => {
                out.extend(self.narrow_integer::<i64>(number)?.to_be_bytes())
            }
            (Self::VIntWritable, WritableValue::Integer(number)) => {
                varint::write(self.narrow_integer::<i32>(number)?.into(), out)
            }
            (Self::VLongWritable, WritableValue::Integer(number)) => varint::write(self.narrow_integer(number)?, out),
            (Self::ShortWritable, WritableValue::Integer(number)) => {
                out.extend(self.narrow_integer::<i16>(number)?.to_be_bytes())
            }
            (Self::ByteWritable, WritableValue::Integer(number)) => {
                out.extend(self.narrow_integer::<i8>(number)?.to_be_bytes())
            }
            (Self::FloatWritable, WritableValue::Float(number)) => out.extend(number.to_be_bytes()),
            (Self::DoubleWritable, WritableValue::Float(number)) => out.extend(f64::from(number).to_be_bytes()),
            (Self::DoubleWritable, WritableValue::Double(number)) => out.extend(number.to_be_bytes()),
            (Self::BooleanWritable, WritableValue::Boolean(flag)) => out.push(flag.into()),
            (Self::NullWritable, WritableValue::Null) => {}
            _ => bail!("{self:?} cannot represent {}", describe_type(value)),
        }
        Ok(())
    }

    fn narrow_integer<T: TryFrom<i128>>(self, number: i128) -> Result<T> {
        T::try_from(number).ok().with_context(|| format!("{number} is out of range for {self:?}"))
    }

    fn format_malformed_error(self, bytes: &[u8]) -> String {
        format!("a field of {} bytes is not a valid {self:?}", bytes.len())
    }
}

/// The content of a serialized `Text`, which Hadoop does not require to be UTF-8.
pub fn decode_text_bytes(serialized_text: &[u8]) -> Result<&[u8]> {
    let mut content = serialized_text;
    match varint::read(&mut content) {
        Some(len) if len == content.len() as i64 => Ok(content),
        _ => bail!(WritableClass::Text.format_malformed_error(serialized_text)),
    }
}

fn to_array<const N: usize>(bytes: &[u8]) -> Option<[u8; N]> {
    bytes.try_into().ok()
}

fn decode_exact_varint(mut bytes: &[u8]) -> Option<i64> {
    varint::read(&mut bytes).filter(|_| bytes.is_empty())
}

fn describe_type(value: WritableValue) -> &'static str {
    match value {
        WritableValue::Null => "a null",
        WritableValue::Text(_) | WritableValue::RawText(_) => "text",
        WritableValue::Integer(_) => "an integer",
        WritableValue::Float(_) => "an f32",
        WritableValue::Double(_) => "an f64",
        WritableValue::Boolean(_) => "a boolean",
        WritableValue::Bytes(_) => "bytes",
    }
}
