//! The files in which one step of a chain passes typed records to the next.
//!
//! A file has no header. It is a sequence of encoded keys and values in [`Framing::Lengths`].

use std::any::{TypeId, type_name};

use anyhow::{Result, ensure};

use super::{
    Framing, Slot, Writable, decode,
    text::{TextSink, ToFields},
};
use crate::util::workers::catch_panic;

/// The key and value types of a file of typed records.
#[derive(Clone, Copy, Debug)]
pub struct RecordTypes {
    id: TypeId,
    /// The name of the tuple of both types, for messages.
    pub(crate) name: &'static str,
    append_line: fn(&[u8], &str, &mut Vec<u8>) -> Result<()>,
}

impl PartialEq for RecordTypes {
    fn eq(&self, other: &Self) -> bool {
        self.id == other.id
    }
}

impl RecordTypes {
    pub(crate) fn of<K: Writable, V: Writable>() -> Self {
        Self { id: TypeId::of::<(K, V)>(), name: type_name::<(K, V)>(), append_line: append_line::<K, V> }
    }

    #[inline(always)]
    pub(crate) fn matches<K: Writable, V: Writable>(&self) -> bool {
        self.id == TypeId::of::<(K, V)>()
    }

    /// Appends `records` to `text` as the lines that a job writes for them.
    pub(crate) fn append_lines(&self, records: &[u8], separator: &str, text: &mut Vec<u8>) -> Result<()> {
        catch_panic(|| split_records(records).try_for_each(|record| (self.append_line)(record, separator, text)))
            .flatten()
    }
}

/// Iterates over the records in `bytes`, the last of which may be truncated.
pub(crate) fn split_records(mut bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
    std::iter::from_fn(move || {
        let len = get_record_len(bytes).unwrap_or(bytes.len());
        bytes.split_off(..len).filter(|record| !record.is_empty())
    })
}

/// Returns the length of the first record in `bytes`, or `None` if it is incomplete.
#[inline(always)]
pub(crate) fn get_record_len(bytes: &[u8]) -> Option<usize> {
    let has_header = bytes.len() >= Framing::get_header_len(*bytes.first()?);
    has_header.then(|| Framing::Lengths.read_offsets(bytes, 0).end).filter(|&len| len <= bytes.len())
}

/// Validates and decodes one `record` that was read from a file.
#[inline(always)]
pub(crate) fn decode_record<K: Writable, V: Writable>(record: &[u8]) -> Result<(K::Ref<'_>, V::Ref<'_>)> {
    ensure!(get_record_len(record) == Some(record.len()), "the record is truncated");
    let offsets = Framing::Lengths.read_offsets(record, 0);
    Ok((validate_and_decode::<K>(&record[offsets.key()])?, validate_and_decode::<V>(&record[offsets.value()])?))
}

#[inline(always)]
fn validate_and_decode<W: Writable>(bytes: &[u8]) -> Result<W::Ref<'_>> {
    let is_valid = match const { W::SCHEMA.width() } {
        Some(width) => bytes.len() == width,
        None => W::SCHEMA.skip(&mut &bytes[..], Slot::WHOLE, true).is_some(),
    };
    ensure!(is_valid, "the record does not contain a valid {}", type_name::<W>());
    // SAFETY: `bytes` have passed the validation. For a fixed-width type, every bit pattern is valid.
    Ok(unsafe { decode::<W>(bytes) })
}

fn append_line<K: Writable, V: Writable>(record: &[u8], separator: &str, text: &mut Vec<u8>) -> Result<()> {
    let (key, value) = decode_record::<K, V>(record)?;
    let (has_key, has_value) = (!<K::Ref<'_> as ToFields>::NULL, !<V::Ref<'_> as ToFields>::NULL);
    let mut line = ByteSink(text);
    key.write_fields(&mut line);
    if has_key && has_value {
        line.text(separator);
    }
    value.write_fields(&mut line);
    if has_key || has_value {
        line.text("\n");
    }
    Ok(())
}

struct ByteSink<'a>(&'a mut Vec<u8>);

impl TextSink for ByteSink<'_> {
    fn text(&mut self, text: &str) {
        self.raw_text(text.as_bytes());
    }

    fn raw_text(&mut self, bytes: &[u8]) {
        self.0.extend_from_slice(bytes);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{record::Text, util::buffer::Buffer};

    type Value = (Vec<Text>, f64);

    #[test]
    fn truncated_or_corrupt_record_is_an_error() {
        for key in ["é".to_owned(), "é".repeat(200)] {
            let mut record = Buffer::default();
            Framing::Lengths.append_encoded::<Text, Value>(&mut record, &[], &key, (["a\0", "b"], 0.5));
            assert_eq!(decode_record::<Text, Value>(&record).unwrap(), (&*key, (vec!["a\0", "b"], 0.5)));
            for len in 0..record.len() {
                assert!(decode_record::<Text, Value>(&record[..len]).is_err());
            }
            let key_start = Framing::get_header_len(record[0]);
            record[key_start] = 0xff;
            assert!(decode_record::<Text, Value>(&record).is_err());
        }
    }
}
