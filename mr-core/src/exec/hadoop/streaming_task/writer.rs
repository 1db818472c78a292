//! Writes the lines that pass between tasks.
//!
//! ```text
//! [TAG:]KEY FIELDS⇥ORDER[⇥VALUE FIELDS]    a record
//! TAG#COUNT                                a map task's record count in the partitions before TAG's
//! ```
//!
//! Tags are written only with several reducers. ORDER sorts a key's values in reverse input order, and is empty if
//! value order is irrelevant.

use anyhow::Result;

use super::{
    fields::{Fields, count_hex_digits, write_hex},
    tag,
    tag::TAG_LEN,
};
use crate::{
    job::settings::ResolvedJob,
    output::{OutputCommitter, Part, PartLimits},
    util::buffer::Buffer,
};

pub(super) const RECORD_MARKER: u8 = b':';
/// Sorts before [`RECORD_MARKER`], so that a reducer reads its counts before its first record.
pub(super) const COUNT_MARKER: u8 = b'#';

pub(super) const WRITE_BUFFER_BYTES: usize = 64 << 10;

pub(super) struct Writer {
    key: Fields,
    value: Fields,
    reducer_count: usize,
    /// The most recent partition, and its tag.
    cached_tag: (usize, [u8; TAG_LEN]),
    buffer: Buffer,
    output: Part,
}

impl Writer {
    pub fn to_stdout(job: &ResolvedJob) -> Result<Self> {
        let output = OutputCommitter::for_stdout().create_file("", None, PartLimits::default())?;
        let (key, value, reducer_count) =
            (Fields::from_schema(job.spec.key.schema), Fields::from_schema(job.spec.value.schema), job.reducer_count);
        Ok(Self {
            key,
            value,
            reducer_count,
            cached_tag: (0, tag::encode(0, reducer_count)),
            buffer: Buffer::default(),
            output,
        })
    }

    #[inline]
    pub fn write_record(
        &mut self,
        partition: usize,
        key: &[u8],
        write_order: impl FnOnce(&mut Buffer),
        value: &[u8],
    ) -> Result<()> {
        if self.reducer_count > 1 {
            self.write_tag(partition, RECORD_MARKER);
        }
        self.key.write(key, true, &mut self.buffer);
        write_order(&mut self.buffer);
        self.buffer.append_array(*b"\t");
        self.value.write(value, false, &mut self.buffer);
        // The last field's tab becomes the line terminator.
        self.buffer.truncate(self.buffer.len() - 1);
        self.finish_line()
    }

    pub fn write_count(&mut self, partition: usize, records_before: u64) -> Result<()> {
        self.write_tag(partition, COUNT_MARKER);
        write_hex(records_before, 16, &mut self.buffer);
        self.finish_line()
    }

    pub fn finish(mut self) -> Result<()> {
        self.output.write(&self.buffer)?;
        self.output.finish().map(drop)
    }

    #[inline]
    fn write_tag(&mut self, partition: usize, marker: u8) {
        if self.cached_tag.0 != partition {
            self.cached_tag = (partition, tag::encode(partition, self.reducer_count));
        }
        self.buffer.append_array(self.cached_tag.1);
        self.buffer.append_array([marker]);
    }

    #[inline]
    fn finish_line(&mut self) -> Result<()> {
        self.buffer.append_array(*b"\n");
        if self.buffer.len() >= WRITE_BUFFER_BYTES {
            self.output.write(&self.buffer)?;
            self.buffer.clear_and_shrink(4 * WRITE_BUFFER_BYTES);
        }
        Ok(())
    }
}

/// Appends a letter for the number of digits, and then the digits: short text that sorts as the number does.
#[inline]
pub(super) fn write_ordinal(number: u64, line: &mut Buffer) {
    line.append_array([b'a' + count_hex_digits(number) as u8]);
    write_hex(number, count_hex_digits(number), line);
}
