//! Writes typed records for the next step or round of a chain, and reads the previous round's.

use std::{any::type_name, mem};

use anyhow::{Result, anyhow, ensure};

use super::{MAIN_OUTPUT, TaskContext};
use crate::{
    error::JobError,
    record::{
        Encode, Framing, Writable, decode,
        text::fields,
        typed_records::{decode_record, split_records},
    },
    util::buffer::Buffer,
};

impl TaskContext<'_> {
    /// Returns the previous round's records in a job of
    /// [`Chain::iterate_with_typed_side_file`](crate::Chain::iterate_with_typed_side_file), in part file order. Returns
    /// `None` in round 1, where [`Self::side_file`] reads the file of `-files` instead.
    pub fn typed_side_file<K: Writable, V: Writable>(&self, name: &str) -> Result<Option<Vec<(K, V)>>> {
        if self.round() == 1 {
            return Ok(None);
        }
        let environment = self.environment;
        ensure!(
            environment.round_side_file.as_deref() == Some(name)
                && environment.output_types.is_some_and(|types| types.matches::<K, V>()),
            "side file {name} does not contain the previous round's {} records",
            type_name::<(K, V)>()
        );
        let records = split_records(self.side_file_bytes(name)?).map(decode_record::<K, V>);
        records.map(|record| record.map(<(K, V)>::into_owned)).collect::<Result<_>>().map(Some)
    }

    /// Whether the main output consists of typed records instead of lines.
    #[inline(always)]
    pub(crate) fn has_typed_output(&self) -> bool {
        self.has_typed_output
    }

    /// Writes a record to the part file: encoded if the output is typed, and otherwise as its fields.
    #[inline(always)]
    pub(crate) fn write_typed_output<K: Writable, V: Writable>(&mut self, key: impl Encode<K>, value: impl Encode<V>) {
        if self.has_typed_output() {
            return self.append_typed_record::<K, V>(|out| Framing::Lengths.append_encoded(out, &[], key, value));
        }
        let mut record = mem::take(&mut self.scratch_record);
        Framing::Lengths.append_encoded(&mut record, &[], key, value);
        let offsets = Framing::Lengths.read_offsets(&record, 0);
        // SAFETY: the record has just been encoded with these types.
        let (key, value) = unsafe { (decode::<K>(&record[offsets.key()]), decode::<V>(&record[offsets.value()])) };
        self.write_output(fields(key), fields(value));
        record.clear_and_shrink(self.buffer_limit);
        self.scratch_record = record;
    }

    /// Writes an encoded `K` and `V` to a typed output.
    #[inline(never)]
    pub(crate) fn write_encoded_record<K: Writable, V: Writable>(&mut self, key: &[u8], value: &[u8]) {
        self.append_typed_record::<K, V>(|out| {
            Framing::Lengths.append(out, |out| out.append(key), |out| out.append(value))
        });
    }

    /// Calls `append` to add one record to a typed output, unless the next step expects other types than `K` and `V`.
    #[inline(always)]
    pub(crate) fn append_typed_record<K: Writable, V: Writable>(&mut self, append: impl FnOnce(&mut Buffer)) {
        if !self.environment.output_types.as_ref().is_some_and(|types| types.matches::<K, V>()) {
            return self.reject_record(type_name::<(K, V)>());
        }
        append(&mut self.main_buffer);
        if self.main_buffer.len() >= self.buffer_limit {
            self.flush_output(MAIN_OUTPUT);
        }
    }

    /// Fails the task, which has written a `written_type` that the next step cannot read.
    #[cold]
    pub(super) fn reject_record(&mut self, written_type: &str) {
        if let Some(types) = self.environment.output_types.filter(|_| self.failure.is_none()) {
            let error = anyhow!(
                "the job writes {written_type}, but the next step reads {}; \
                 write those types, in a reducer with context.write_typed::<K, V>(key, value)",
                types.name
            );
            self.fail(JobError::Settings(error).into());
        }
    }
}
