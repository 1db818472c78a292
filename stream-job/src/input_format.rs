//! Streaming's input formats. A script receives the raw bytes of each line, without UTF-8 validation.

use std::borrow::Cow;

use mr_core::{
    Configuration, Context, Field, InputFormat, NLineInputFormat, Record, RecordKind, Result, Splitting,
    TaggedInputFormat, ensure,
};

use crate::{classes, java, writable::NULL_TEXT};

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum StreamInputFormat {
    #[default]
    Text,
    KeyValueText {
        separator: u8,
    },
    NLine,
    SequenceFile,
    SequenceFileAsText,
    /// `-inputreader StreamXmlRecordReader`
    Tagged,
}

/// The key of an input record. An offset is formatted lazily, because most jobs never use it.
#[derive(Clone, Copy)]
pub enum InputKey<'a> {
    Offset(u64),
    Bytes(&'a [u8]),
}

impl<'a> InputKey<'a> {
    pub fn to_bytes(self) -> Cow<'a, [u8]> {
        match self {
            Self::Offset(offset) => offset.to_string().into_bytes().into(),
            Self::Bytes(bytes) => bytes.into(),
        }
    }
}

impl StreamInputFormat {
    pub fn from_class(class: &str, conf: &Configuration) -> Result<Self> {
        const SEPARATOR_KEY: &str = "mapreduce.input.keyvaluelinerecordreader.key.value.separator";
        // Hadoop uses only the low byte of the first character.
        let first_code_unit = conf.get(SEPARATOR_KEY).unwrap_or("\t").encode_utf16().next();
        let separator = first_code_unit.with_context(|| format!("{SEPARATOR_KEY} cannot be empty"))? as u8;
        let supported_formats = [
            ("TextInputFormat", Self::Text),
            ("KeyValueTextInputFormat", Self::KeyValueText { separator }),
            ("NLineInputFormat", Self::NLine),
            ("SequenceFileInputFormat", Self::SequenceFile),
            ("SequenceFileAsTextInputFormat", Self::SequenceFileAsText),
        ];
        classes::resolve_class("-inputformat", class, &supported_formats)
    }

    pub fn reads_lines(self) -> bool {
        !matches!(self, Self::SequenceFile | Self::SequenceFileAsText | Self::Tagged)
    }

    pub fn has_offsets_as_keys(self) -> bool {
        matches!(self, Self::Text | Self::NLine)
    }

    /// Returns the bytes that a script receives for `field`, a key or value of a SequenceFile.
    pub fn encode_field_bytes(self, field: Field<'_>) -> Cow<'_, [u8]> {
        match field {
            Field::Text(text) => text.as_bytes().into(),
            Field::Bytes(bytes) | Field::RawText(bytes) if self == Self::SequenceFile => bytes.into(),
            Field::RawText(bytes) => java::decode(bytes).into_owned().into_bytes().into(),
            Field::Null => NULL_TEXT.into(),
            other => other.to_string().into_bytes().into(),
        }
    }
}

impl InputFormat for StreamInputFormat {
    type Key<'a> = InputKey<'a>;
    type Value<'a> = &'a [u8];

    fn record_kind(&self, conf: &Configuration) -> Result<RecordKind> {
        Ok(match self {
            Self::SequenceFile | Self::SequenceFileAsText => RecordKind::SequenceFile,
            Self::Tagged => TaggedInputFormat::default().record_kind(conf)?,
            _ => RecordKind::RawLine,
        })
    }

    fn splitting(&self, conf: &Configuration) -> Result<Splitting> {
        if *self == Self::NLine { NLineInputFormat::default().splitting(conf) } else { Ok(Splitting::BySize) }
    }

    #[inline]
    fn read(&self, record: Record, mut map: impl FnMut(InputKey, &[u8]) -> Result<()>) -> Result<()> {
        let line = record.bytes();
        match *self {
            Self::Text | Self::NLine => map(InputKey::Offset(record.offset()), line),
            Self::KeyValueText { separator } => match memchr::memchr(separator, line) {
                Some(end) => map(InputKey::Bytes(&line[..end]), &line[end + 1..]),
                None => map(InputKey::Bytes(line), b""),
            },
            Self::Tagged => {
                ensure!(!record.is_truncated(), "the record has no end tag");
                map(InputKey::Bytes(line), b"")
            }
            Self::SequenceFile | Self::SequenceFileAsText => {
                let (key, value) = record.sequence_fields()?;
                map(InputKey::Bytes(&self.encode_field_bytes(key)), &self.encode_field_bytes(value))
            }
        }
    }
}
