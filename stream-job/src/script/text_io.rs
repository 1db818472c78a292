//! Serializes records to a script's input lines, and parses its output lines into records.

use mr_core::{Configuration, Result, bail, ensure};

use crate::{separator::find_separator, writable::NULL_TEXT};

/// The equivalent of Hadoop's `TextInputWriter` and `KeyOnlyTextInputWriter`.
#[derive(Clone, PartialEq)]
pub enum InputWriter {
    KeyAndValue { separator: Vec<u8> },
    ValueOnly,
    KeyOnly,
}

impl InputWriter {
    /// `phase` is `map` or `reduce`. `ignores_key` is the default of `stream.map.input.ignoreKey`.
    pub fn new(conf: &Configuration, phase: &str, ignores_key: bool) -> Result<Self> {
        if is_key_only(conf, &format!("stream.{phase}.input"))? {
            return Ok(Self::KeyOnly);
        }
        if phase == "map" && conf.boolean("stream.map.input.ignoreKey")?.unwrap_or(ignores_key) {
            return Ok(Self::ValueOnly);
        }
        Ok(Self::KeyAndValue {
            separator: conf.get(&format!("stream.{phase}.input.field.separator")).unwrap_or("\t").into(),
        })
    }

    /// Adapts the writer to `NullWritable` values, which are empty here and which Hadoop prints as `(null)`.
    pub fn expect_null_values(&mut self) {
        if let Self::KeyAndValue { separator } = self {
            separator.extend(NULL_TEXT);
        }
    }

    #[inline(always)]
    pub fn has_keys(&self) -> bool {
        !matches!(self, Self::ValueOnly)
    }

    #[inline(always)]
    pub fn append(&self, key: &[u8], value: &[u8], buffer: &mut Vec<u8>) {
        match self {
            Self::KeyAndValue { separator } => {
                buffer.extend_from_slice(key);
                append_short_slice(separator, buffer);
                append_short_slice(value, buffer);
            }
            Self::ValueOnly => buffer.extend_from_slice(value),
            Self::KeyOnly => buffer.extend_from_slice(key),
        }
        buffer.push(b'\n');
    }
}

/// Appends `bytes`, with a fast path for one byte, the usual length of a separator or a count.
#[inline(always)]
fn append_short_slice(bytes: &[u8], buffer: &mut Vec<u8>) {
    match *bytes {
        [byte] => buffer.push(byte),
        _ => buffer.extend_from_slice(bytes),
    }
}

/// The equivalent of Hadoop's `TextOutputReader` and `KeyOnlyTextOutputReader`.
#[derive(Clone, PartialEq)]
pub enum OutputReader {
    KeyAndValue { separator: Vec<u8>, key_field_count: usize },
    KeyOnly,
}

impl OutputReader {
    /// `phase` is `map` or `reduce`.
    pub fn new(conf: &Configuration, phase: &str) -> Result<Self> {
        if is_key_only(conf, &format!("stream.{phase}.output"))? {
            return Ok(Self::KeyOnly);
        }
        let separator_key = format!("stream.{phase}.output.field.separator");
        let separator = conf.get(&separator_key).unwrap_or("\t");
        ensure!(!separator.is_empty(), "{separator_key} cannot be empty");
        let key_field_count: i32 = conf.parse(&format!("stream.num.{phase}.output.key.fields"))?.unwrap_or(1);
        Ok(Self::KeyAndValue { separator: separator.into(), key_field_count: key_field_count.max(1) as usize })
    }

    /// Splits `line` into a key and a value. With too few separators, the key is the entire line and the value is
    /// empty.
    #[inline(always)]
    pub fn split_key_value<'a>(&self, line: &'a [u8]) -> (&'a [u8], &'a [u8]) {
        let Self::KeyAndValue { separator, key_field_count } = self else { return (line, b"") };
        let mut value_start = 0;
        for _ in 0..*key_field_count {
            let Some(field_length) = find_separator(&line[value_start..], separator) else { return (line, b"") };
            value_start += field_length + separator.len();
        }
        (&line[..value_start - separator.len()], &line[value_start..])
    }
}

fn is_key_only(conf: &Configuration, key: &str) -> Result<bool> {
    let format = conf.get(key).unwrap_or("text");
    match &*format.to_ascii_lowercase() {
        "text" => Ok(false),
        "keyonlytext" => Ok(true),
        _ => bail!("{key}={format} is not supported; scripts exchange text or keyonlytext"),
    }
}
