//! Entry points for fuzzing the lines that pass between tasks.

#![allow(missing_docs)]

use anyhow::Result;

use super::{fields::Fields, reader::Reader, tag};
use crate::{record::Writable, util::buffer::Buffer};

/// A record between tasks, with its key and value encoded.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct TaskRecord {
    pub partition: usize,
    pub key: Vec<u8>,
    pub value: Vec<u8>,
}

pub fn read_task_lines<K: Writable, V: Writable>(lines: &[u8], reducer_count: usize) -> Result<Vec<TaskRecord>> {
    let mut reader = Reader::new(lines, K::SCHEMA, V::SCHEMA, reducer_count, lines.len() + 1);
    let mut records = Vec::new();
    while reader.advance()?.is_some() {
        let (key, value) = (reader.key.to_vec(), reader.value.to_vec());
        records.push(TaskRecord { partition: reader.partition, key, value });
    }
    Ok(records)
}

/// Returns the fields of the key or value in `encoded_bytes` as text, each with a tab after it.
pub fn format_task_fields<W: Writable>(encoded_bytes: &[u8], is_key: bool) -> Vec<u8> {
    let mut line = Buffer::default();
    Fields::from_schema(W::SCHEMA).write(encoded_bytes, is_key, &mut line);
    line.to_vec()
}

pub fn format_partition_tag(partition: usize, reducer_count: usize) -> Vec<u8> {
    tag::encode(partition, reducer_count).into()
}
