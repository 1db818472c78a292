//! Real Hadoop reads our files, prints their records, and writes copies for us to read.

use std::{fs, process::Command};

use fastrand::Rng;
use itertools::Itertools;

use super::{
    writables::{create_samples, encode_value},
    *,
};
use crate::sequence_file::WritableValue;

struct TestCase<'a> {
    key_class: WritableClass,
    value_class: WritableClass,
    compression: Compression,
    fields: Vec<(WritableValue<'a>, WritableValue<'a>)>,
}

impl TestCase<'_> {
    fn encode_records(&self) -> Vec<Record> {
        self.fields
            .iter()
            .map(|&(key, value)| (encode_value(self.key_class, key), encode_value(self.value_class, value)))
            .collect()
    }

    fn encode_file(&self) -> Vec<u8> {
        write_records(
            Writer::new(&self.key_class.class_name(), &self.value_class.class_name(), self.compression, 0),
            &self.encode_records(),
        )
    }
}

/// Returns the result of the Writable's `toString` in Java.
fn to_java_string(field: WritableValue) -> String {
    match field {
        WritableValue::Null => "(null)".to_owned(),
        WritableValue::Text(text) => text.to_owned(),
        WritableValue::RawText(bytes) => String::from_utf8_lossy(bytes).into_owned(),
        WritableValue::Integer(number) => number.to_string(),
        WritableValue::Float(number) => format!("{number:?}"),
        WritableValue::Double(number) => format!("{number:?}"),
        WritableValue::Boolean(flag) => flag.to_string(),
        WritableValue::Bytes(bytes) => bytes.iter().map(|byte| format!("{byte:02x}")).join(" "),
    }
}

#[test]
#[ignore = "needs Java and Maven"]
fn files_round_trip_through_hadoop() {
    use WritableClass::{BytesWritable, NullWritable, Text};

    // Enough for several blocks and sync markers, with one value that exceeds Hadoop's buffers.
    let mut random = Rng::with_seed(1);
    let mut generate_text = |len| std::iter::repeat_with(|| random.alphanumeric()).take(len).collect::<String>();
    let texts =
        (0..400).map(|index| generate_text(if index == 150 { 600_000 } else { index * 7 % 3000 })).collect_vec();
    let text_pairs =
        texts.iter().map(|text| WritableValue::Text(text)).tuples().map(|(value, key)| (key, value)).collect_vec();

    let mut cases = Vec::new();
    // Hadoop's zstd codec needs a native library that its jars do not have.
    for compression in list_layouts().into_iter().filter(|layout| !matches!(layout, Some((Codec::Zstd, _)))) {
        cases.push(TestCase { key_class: Text, value_class: Text, compression, fields: text_pairs.clone() });
        cases.push(TestCase { key_class: Text, value_class: Text, compression, fields: Vec::new() });
        let null_pairs = vec![(WritableValue::Null, WritableValue::Null); 3];
        cases.push(TestCase { key_class: NullWritable, value_class: NullWritable, compression, fields: null_pairs });
    }
    for class in WritableClass::ALL {
        let fields = create_samples(class).into_iter().map(|field| (field, field)).collect();
        cases.push(TestCase { key_class: class, value_class: class, compression: None, fields });
    }
    // A file that holds a file of the same classes, with several sync markers in each split.
    let create_binary_case =
        |fields| TestCase { key_class: Text, value_class: BytesWritable, compression: None, fields };
    let inner_file =
        create_binary_case(vec![(WritableValue::Text("inner"), WritableValue::Bytes(&[7; 60_000])); 10]).encode_file();
    cases.push(create_binary_case(vec![(WritableValue::Text("outer"), WritableValue::Bytes(&inner_file)); 2]));

    let directory = tempfile::tempdir().unwrap();
    let paths = (0..cases.len()).map(|index| directory.path().join(index.to_string())).collect_vec();
    for (case, path) in cases.iter().zip(&paths) {
        fs::write(path, case.encode_file()).unwrap();
    }
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/../../scripts/hadoop/copy-sequence-files.sh");
    assert!(Command::new(script).args(&paths).status().unwrap().success());

    for (case, path) in cases.iter().zip(&paths) {
        let name = format!("{:?}, {:?}, {} records", case.key_class, case.compression, case.fields.len());
        let lines = case
            .fields
            .iter()
            .map(|&(key, value)| format!("{}\t{}\n", to_java_string(key), to_java_string(value)))
            .join("");
        assert!(fs::read_to_string(path.with_extension("txt")).unwrap() == lines, "Hadoop misread {name}");
        let (header, records) = read_records(&fs::read(path.with_extension("copy")).unwrap(), 1 << 20).expect(&name);
        assert_eq!((header.key_class, header.compression), (case.key_class.class_name(), case.compression));
        assert!(records == case.encode_records(), "we misread {name}");
    }
}
