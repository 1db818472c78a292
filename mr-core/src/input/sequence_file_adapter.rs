//! Adapts `mr-io`'s SequenceFile reader to the engine's input. No other input code knows how a Writable is serialized.
//!
//! The container is read sequentially, into a buffer that the next record overwrites. So that all workers can map its
//! records, each is copied into a chunk after a fixed-size header. Its Writables are deserialized once, by the worker.

use std::{
    fmt,
    io::{self, BufRead, Cursor, Read, Write},
};

use anyhow::Result;
use mr_io::{
    encoding::ByteStream,
    sequence_file::{Header, Reader, WritableClass, decode_text_bytes, is_sequence_file},
};

use super::long_records::ReadLimits;
use crate::{error::NotText, record::field::Field};

/// The header of each record: two class ids, and the 4-byte lengths of the key and the value.
const RECORD_HEADER_LEN: usize = 10;

/// The number of bytes that are transcoded at a time.
const TRANSCODE_BATCH_BYTES: usize = 32 << 10;

/// A message or a trace displays only this much of a `BytesWritable`, whose text is three times its size.
const MAX_DISPLAYED_BYTES: usize = 256;

/// A key or a value in Hadoop's serialized form.
#[derive(Clone, Copy)]
pub(crate) struct SerializedWritable<'a> {
    pub class: WritableClass,
    bytes: &'a [u8],
}

impl<'a> SerializedWritable<'a> {
    /// Fails for a `Text` that is not valid UTF-8.
    #[inline]
    pub fn decode(self) -> Result<Field<'a>> {
        self.class.decode(self.bytes).map(Field::from_writable)
    }

    /// Like [`Self::decode`], but returns any `Text` as [`Field::RawText`], without validating it.
    #[inline]
    pub fn decode_raw(self) -> Result<Field<'a>> {
        match self.class {
            WritableClass::Text => decode_text_bytes(self.bytes).map(Field::RawText),
            _ => self.decode(),
        }
    }
}

/// One record of a SequenceFile, as framed by [`transcode_to_records`].
pub(crate) struct SequenceRecord<'a> {
    pub key: SerializedWritable<'a>,
    pub value: SerializedWritable<'a>,
}

impl<'a> SequenceRecord<'a> {
    #[inline]
    pub fn parse(record: &'a [u8]) -> Option<Self> {
        let [key_len, _] = parse_lengths(record)?;
        let (key, value) = record[RECORD_HEADER_LEN..].split_at_checked(key_len)?;
        let with_class = |class_id: u8, bytes| {
            Some(SerializedWritable { class: *WritableClass::ALL.get(usize::from(class_id))?, bytes })
        };
        Some(Self { key: with_class(record[0], key)?, value: with_class(record[1], value)? })
    }
}

impl fmt::Display for SequenceRecord<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [key, value] = [self.key, self.value].map(|writable| match writable.decode() {
            Ok(Field::Bytes(bytes)) => Field::Bytes(&bytes[..bytes.len().min(MAX_DISPLAYED_BYTES)]),
            field => field.unwrap_or(Field::Text("?")),
        });
        write!(out, "{key}\t{value}")
    }
}

#[inline]
fn parse_lengths(record: &[u8]) -> Option<[usize; 2]> {
    Some(bytemuck::pod_read_unaligned::<[u32; 2]>(record.get(2..RECORD_HEADER_LEN)?).map(|len| len as usize))
}

/// Returns the length of the first record in `bytes`, or `None` if that record is incomplete.
#[inline]
pub(super) fn find_record_len(bytes: &[u8]) -> Option<usize> {
    let [key_len, value_len] = parse_lengths(bytes)?;
    Some(RECORD_HEADER_LEN + key_len + value_len).filter(|&len| len <= bytes.len())
}

/// Returns the records of a file that starts with `head`, each after a header of [`RECORD_HEADER_LEN`] bytes.
pub(super) fn transcode_to_records(head: &[u8], bytes: ByteStream, limits: &ReadLimits) -> Result<ByteStream> {
    if head.is_empty() {
        return Ok(bytes);
    }
    if !is_sequence_file(head) {
        return Err(NotText("it is not a SequenceFile".into()).into());
    }
    let reader = open_reader(bytes, limits)?;
    let Some(classes) = parse_classes(reader.header()) else {
        return Err(make_unsupported_classes_error(reader.header(), "only Hadoop's basic Writables can be read"));
    };
    let class_ids = classes.map(|class| WritableClass::ALL.iter().take_while(|&&other| other != class).count() as u8);
    Ok(TranscodingReader::new(reader, move |key, value, out| {
        out.extend(class_ids);
        out.extend(bytemuck::bytes_of(&[key.len() as u32, value.len() as u32]));
        out.extend(key);
        out.extend(value);
        Ok(())
    }))
}

/// A SequenceFile that holds text, as lines of `key⇥value`.
///
/// A `LongWritable` key with a `Text` value is omitted, because it is the line's offset. An empty key is omitted too.
pub(super) fn transcode_to_lines(bytes: ByteStream, terminator: &[u8], limits: &ReadLimits) -> Result<ByteStream> {
    use WritableClass::{BytesWritable, LongWritable, NullWritable, Text};

    let reader = open_reader(bytes, limits)?;
    let Some([key_class, value_class]) = parse_classes(reader.header()).filter(|[_, value]| *value != BytesWritable)
    else {
        return Err(make_unsupported_classes_error(
            reader.header(),
            "this job reads only those that contain text or numbers",
        ));
    };
    let has_key = !matches!([key_class, value_class], [LongWritable, Text] | [NullWritable | BytesWritable, _]);
    let terminator = terminator.to_vec();
    Ok(TranscodingReader::new(reader, move |key, value, out| {
        let key = SerializedWritable { class: key_class, bytes: key };
        let value = SerializedWritable { class: value_class, bytes: value };
        // Hive writes empty bytes where there is no key. Any others would be lost.
        let has_binary_key = key_class == BytesWritable && key.decode()? != Field::Bytes(&[]);
        anyhow::ensure!(!has_binary_key, "it is a SequenceFile whose keys are bytes, and not text");
        let columns = [has_key.then_some(key), (value_class != NullWritable).then_some(value)];
        for (index, writable) in columns.into_iter().flatten().enumerate() {
            out.extend((index > 0).then_some(b'\t'));
            // Invalid UTF-8 must produce a bad record, not fail the whole file.
            match writable.decode_raw()? {
                Field::RawText(text) => out.extend(text),
                field => write!(out, "{field}")?,
            }
        }
        out.extend(&terminator);
        Ok(())
    }))
}

fn open_reader(bytes: ByteStream, limits: &ReadLimits) -> io::Result<Reader> {
    Reader::new(bytes, limits.max_compressed_record_len, &limits.decoders)
}

fn parse_classes(header: &Header) -> Option<[WritableClass; 2]> {
    Some([WritableClass::from_class_name(&header.key_class)?, WritableClass::from_class_name(&header.value_class)?])
}

fn make_unsupported_classes_error(header: &Header, reason: &str) -> anyhow::Error {
    NotText(format!("it is a SequenceFile of {} and {}; {reason}", header.key_class, header.value_class)).into()
}

/// A reader of the bytes that `transcode` appends for each key and value.
struct TranscodingReader<F> {
    reader: Reader,
    transcode: F,
    bytes: Cursor<Vec<u8>>,
}

impl<F: FnMut(&[u8], &[u8], &mut Vec<u8>) -> Result<()> + Send + 'static> TranscodingReader<F> {
    #[expect(clippy::new_ret_no_self, reason = "every caller requires a `ByteStream`")]
    fn new(reader: Reader, transcode: F) -> ByteStream {
        Box::new(Self { reader, transcode, bytes: Cursor::default() })
    }
}

impl<F: FnMut(&[u8], &[u8], &mut Vec<u8>) -> Result<()>> Read for TranscodingReader<F> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        if self.bytes.fill_buf()?.is_empty() {
            self.bytes.set_position(0);
            let bytes = self.bytes.get_mut();
            bytes.clear();
            while bytes.len() < TRANSCODE_BATCH_BYTES
                && let Some((key, value)) = self.reader.next_record()?
            {
                (self.transcode)(key, value, bytes).map_err(io::Error::other)?;
            }
        }
        self.bytes.read(out)
    }
}
