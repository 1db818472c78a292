//! The encoding of keys and values, and the lines that pass between Hadoop Streaming tasks.

#![no_main]

use std::collections::BTreeMap;

use arbitrary::Arbitrary;
use libfuzzer_sys::fuzz_target;
use mr_core::{
    Bytes, Descending, Text,
    fuzzing::{TaskRecord, decode_value, encode_value, format_partition_tag, format_task_fields, read_task_lines},
};
use mr_fuzz::{Edit, apply_edits};

type Key = (Text, i64, Descending<Text>, Option<Bytes>, Vec<Text>, Text);
type Value = (u32, bool, BTreeMap<Text, i32>, Text);
/// A `Key` without its `Descending`, which is not `Arbitrary`.
type KeyFields = (Text, i64, Text, Option<Bytes>, Vec<Text>, Text);

#[derive(Arbitrary, Debug)]
enum Input {
    Order(KeyFields, KeyFields),
    Encoding(KeyFields, Vec<Edit>),
    TaskLines { reducer_count: u16, records: Vec<(u16, KeyFields, Value)>, edits: Vec<Edit> },
}

fn to_key((first_text, number, descending_text, bytes, list, last_text): KeyFields) -> Key {
    (first_text, number, Descending(descending_text), bytes, list, last_text)
}

fn check_order(left: Key, right: Key) {
    let (left_bytes, right_bytes) = (encode_value(left.clone()), encode_value(right.clone()));
    assert_eq!(left_bytes.partial_cmp(&right_bytes), left.partial_cmp(&right));
    assert_eq!(decode_value(&left_bytes), Some(left));
}

/// Decoding skips UTF-8 validation, so it is sound only if every encoding that passes validation has valid text.
fn check_encoding(bytes: &[u8]) {
    let Some(key) = decode_value::<Key>(bytes) else { return };
    let (first_text, _, Descending(descending_text), _, list, last_text) = &key;
    assert!(
        [first_text, descending_text, last_text]
            .into_iter()
            .chain(list)
            .all(|text| str::from_utf8(text.as_bytes()).is_ok())
    );
    assert_eq!(decode_value(&encode_value(key.clone())), Some(key));
}

fn format_line(record: &TaskRecord, reducer_count: usize) -> Vec<u8> {
    let mut line = Vec::new();
    if reducer_count > 1 {
        line.extend(format_partition_tag(record.partition, reducer_count));
        line.push(b':');
    }
    line.extend(format_task_fields::<Key>(&record.key, true));
    line.push(b'\t');
    line.extend(format_task_fields::<Value>(&record.value, false));
    line.pop();
    assert!(!line.contains(&b'\n') && !line.contains(&b'\r'));
    line.push(b'\n');
    line
}

fn check_task_lines(mut records: Vec<TaskRecord>, reducer_count: usize, edits: &[Edit]) {
    let mut lines: Vec<_> = records.iter().map(|record| format_line(record, reducer_count)).collect();
    lines.sort();
    let result = read_task_lines::<Key, Value>(&apply_edits(&lines.concat(), edits), reducer_count);
    let Ok(mut actual) = result else { return assert!(!edits.is_empty(), "{result:?}") };
    assert!(actual.is_sorted_by_key(|record| (record.partition, record.key.clone())));
    for record in &actual {
        assert!(record.partition < reducer_count);
        assert!(decode_value::<Key>(&record.key).is_some() && decode_value::<Value>(&record.value).is_some());
    }
    if edits.is_empty() {
        actual.sort();
        records.sort();
        assert_eq!(actual, records);
    }
}

fuzz_target!(|input: Input| match input {
    Input::Order(left, right) => check_order(to_key(left), to_key(right)),
    Input::Encoding(key, edits) => check_encoding(&apply_edits(&encode_value(to_key(key)), &edits)),
    Input::TaskLines { reducer_count, records, edits } => {
        let reducer_count = usize::from(reducer_count.max(1));
        let encode_record = |(partition, key, value): (u16, KeyFields, Value)| TaskRecord {
            partition: usize::from(partition) % reducer_count,
            key: encode_value(to_key(key)),
            value: encode_value(value),
        };
        check_task_lines(records.into_iter().take(4).map(encode_record).collect(), reducer_count, &edits);
    }
});
