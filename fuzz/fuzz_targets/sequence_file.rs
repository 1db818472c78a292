//! The SequenceFile container in every layout, and Hadoop's basic Writables.

#![no_main]

use std::io;

use arbitrary::Arbitrary;
use libfuzzer_sys::fuzz_target;
use mr_fuzz::{Edit, apply_edits, open_reader, run_with_allocation_limit};
use mr_io::{
    compress::{Codec, DecoderMemory},
    sequence_file::{CompressionType, Reader, WritableClass, Writer},
};

const MAX_RECORD_LEN: usize = 64 << 10;
const MAX_RECORD_COUNT: usize = 8;
/// A block may exceed `MAX_RECORD_LEN` by 4 MiB.
const MAX_BUFFERED_BYTES: usize = 6 << 20;

type Record = (Vec<u8>, Vec<u8>);

#[derive(Arbitrary, Debug)]
enum Input<'a> {
    File { compression: Option<(u8, bool)>, max_read_len: u8, records: Vec<Record>, edits: Vec<Edit> },
    Writable { class_index: u8, bytes: &'a [u8] },
}

/// Returns the first records of `file`, and the error that follows them.
fn read_records(file: &[u8], max_read_len: usize) -> (Vec<Record>, io::Result<()>) {
    let mut records = Vec::new();
    let result = run_with_allocation_limit(DecoderMemory::MIN_BYTES + MAX_BUFFERED_BYTES, || {
        let memory = DecoderMemory::new(DecoderMemory::MIN_BYTES);
        let mut reader = Reader::new(open_reader(file, max_read_len), MAX_RECORD_LEN, &memory)?;
        while let Some((key, value)) = reader.next_record()?
            && records.len() <= MAX_RECORD_COUNT
        {
            assert!(key.len() + value.len() <= MAX_RECORD_LEN);
            records.push((key.to_vec(), value.to_vec()));
        }
        Ok(())
    });
    (records, result)
}

fn check_file(compression: Option<(Codec, CompressionType)>, max_read_len: usize, records: &[Record], edits: &[Edit]) {
    let (mut writer, mut file) = (Writer::new("Key", "Value", compression, 0), Vec::new());
    for (key, value) in records {
        writer.append(key, value, &mut file).unwrap();
    }
    writer.finish(&mut file).unwrap();

    let file = apply_edits(&file, edits);
    let (actual, result) = read_records(&file, max_read_len);
    match edits {
        [] => assert!(result.is_ok() && actual == records, "{result:?}"),
        [Edit::Truncate { .. }] => assert!(records.starts_with(&actual)),
        _ => {
            let (expected, expected_result) = read_records(&file, usize::MAX);
            assert_eq!((actual, result.is_ok()), (expected, expected_result.is_ok()));
        }
    }
}

fn check_writable(class: WritableClass, bytes: &[u8]) {
    let Ok(value) = class.decode(bytes) else { return };
    let mut encoded_bytes = Vec::new();
    class.encode(value, &mut encoded_bytes).unwrap();
    // A varint and a boolean have several encodings, and a NaN is not equal to itself.
    assert!(encoded_bytes == bytes || class.decode(&encoded_bytes).unwrap() == value);
    assert!(encoded_bytes.len() <= bytes.len());
}

fuzz_target!(|input: Input| match input {
    Input::File { compression, max_read_len, mut records, edits } => {
        let compression = compression.map(|(index, has_blocks)| {
            let codec = Codec::ALL[usize::from(index) % Codec::ALL.len()];
            (codec, if has_blocks { CompressionType::Block } else { CompressionType::Record })
        });
        records.truncate(MAX_RECORD_COUNT);
        check_file(compression, usize::from(max_read_len) + 1, &records, &edits);
    }
    Input::Writable { class_index, bytes } => {
        check_writable(WritableClass::ALL[usize::from(class_index) % WritableClass::ALL.len()], bytes);
    }
});
