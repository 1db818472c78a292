//! Reads the lines that [`super::writer`] wrote. It validates every line, because decoding assumes valid input.

use std::{
    cmp::Ordering,
    io::{BufRead, BufReader, Read, Stdin},
    mem,
    ops::Range,
};

use anyhow::{Context, Result, ensure};
use bytesize::ByteSize;

use super::{
    fields::{Fields, read_hex, take_field},
    tag,
    tag::TAG_LEN,
    writer::{COUNT_MARKER, RECORD_MARKER},
};
use crate::{
    record::Schema,
    util::{buffer::Buffer, escape::quote},
};

pub(super) struct Reader<R = Stdin> {
    input: BufReader<R>,
    key_fields: Fields,
    value_fields: Fields,
    reducer_count: usize,
    max_line_len: usize,
    line: Vec<u8>,
    line_number: u64,
    order: Range<usize>,
    /// The most recent tag, which decodes to `partition`.
    tag: Option<[u8; TAG_LEN]>,
    pub partition: usize,
    /// The current record's encoded key and value.
    pub key: Buffer,
    pub value: Buffer,
    pub previous_key: Buffer,
    /// The sum of the COUNT lines read so far.
    pub earlier_partition_record_count: u64,
}

/// How a record differs from the one before it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Change {
    Value,
    Key,
    Partition,
}

enum LineKind {
    Record,
    Count,
}

impl<R: Read> Reader<R> {
    pub fn new(input: R, key: Schema, value: Schema, reducer_count: usize, max_line_len: usize) -> Self {
        Self {
            input: BufReader::with_capacity(64 << 10, input),
            key_fields: Fields::from_schema(key),
            value_fields: Fields::from_schema(value),
            reducer_count,
            max_line_len,
            line: Vec::new(),
            line_number: 0,
            order: 0..0,
            tag: None,
            partition: 0,
            key: Buffer::default(),
            value: Buffer::default(),
            previous_key: Buffer::default(),
            earlier_partition_record_count: 0,
        }
    }

    /// Moves to the next record, if there is one.
    pub fn advance(&mut self) -> Result<Option<Change>> {
        let previous_partition = (self.line_number > 0).then_some(self.partition);
        mem::swap(&mut self.key, &mut self.previous_key);
        loop {
            if !self.read_line().with_context(|| self.describe_line())? {
                return Ok(None);
            }
            let message = "it is not what this job's --task map writes, with the same --reducers";
            if let LineKind::Record =
                self.parse_line().with_context(|| format!("{}: {message}", self.describe_line()))?
            {
                break;
            }
        }
        let partition_order = Some(self.partition).cmp(&previous_partition);
        let order = partition_order.then_with(|| self.key.cmp(&self.previous_key));
        ensure!(
            order != Ordering::Less,
            "{}: it is out of order; sort the lines with LC_ALL=C sort",
            self.describe_line()
        );
        Ok(Some(match (partition_order, order) {
            (Ordering::Greater, _) => Change::Partition,
            (_, Ordering::Greater) => Change::Key,
            _ => Change::Value,
        }))
    }

    /// The current record's ORDER field.
    pub fn order(&self) -> &[u8] {
        &self.line[self.order.clone()]
    }

    fn read_line(&mut self) -> Result<bool> {
        self.line.clear();
        self.line_number += 1;
        let len = self.input.by_ref().take(self.max_line_len as u64).read_until(b'\n', &mut self.line)?;
        if len > 0 && !self.line.ends_with(b"\n") {
            let limit = ByteSize(self.max_line_len as u64);
            ensure!(len == self.max_line_len, "the input ends in the middle of it");
            anyhow::bail!("it is longer than {limit}, the maximum for this memory limit; increase --memory");
        }
        Ok(len > 0)
    }

    fn parse_line(&mut self) -> Option<LineKind> {
        let mut rest = &self.line[..];
        if self.reducer_count > 1 {
            let (&tag, remaining_bytes) = rest.split_first_chunk()?;
            if self.tag.replace(tag) != Some(tag) {
                self.partition = tag::decode(tag, self.reducer_count)?;
            }
            rest = match remaining_bytes.split_first()? {
                (&RECORD_MARKER, record) => record,
                (&COUNT_MARKER, count) => {
                    let count = read_hex(count.strip_suffix(b"\n")?)?;
                    self.earlier_partition_record_count = self.earlier_partition_record_count.checked_add(count)?;
                    return Some(LineKind::Count);
                }
                _ => return None,
            };
        }
        self.key.clear_and_shrink(1 << 20);
        self.key_fields.read(&mut rest, &mut self.key)?;
        let order_start = self.line.len() - rest.len();
        self.order = order_start..order_start + take_field(&mut rest)?.len();
        self.value.clear_and_shrink(1 << 20);
        self.value_fields.read(&mut rest, &mut self.value)?;
        rest.is_empty().then_some(LineKind::Record)
    }

    #[cold]
    fn describe_line(&self) -> String {
        let line = self.line.strip_suffix(b"\n").unwrap_or(&self.line);
        format!("standard input, line {}: {}", self.line_number, quote(line))
    }
}
