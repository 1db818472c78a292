//! Sorts 100-byte records by their 10-byte keys, across all part files.
//!
//! The key is a record's first ten bytes, so sorting whole records sorts by key. It also orders records with equal keys,
//! which makes the output independent of the input order.

use std::io::Write;

use mr_core::{
    Bytes, Field, FixedLengthInputFormat, Job, MapContext, Mapper, OutputFormat, PartFile, Result, about, bail,
};

const RECORD_LENGTH: usize = 100;

#[derive(Clone)]
struct RecordMapper;

impl Mapper for RecordMapper {
    type Input = FixedLengthInputFormat;
    type Key = Bytes;
    type Value = ();

    fn map(&mut self, _offset: u64, record: &[u8], context: &mut MapContext<Self>) -> Result<()> {
        context.write(record, ());
        Ok(())
    }
}

/// Writes each record's bytes with no separator, like Hadoop's `TeraOutputFormat`.
#[derive(Clone)]
struct TeraOutputFormat;

impl OutputFormat for TeraOutputFormat {
    const IS_BINARY: bool = true;

    fn write(&mut self, key: &[Field], _value: &[Field], file: &mut PartFile) -> Result<()> {
        let [Field::Bytes(record)] = key else {
            bail!("expected a key of bytes");
        };
        Ok(file.write_all(record)?)
    }
}

/// With no reducer of its own, the job writes the sorted records unchanged.
#[rustfmt::skip]
fn job() -> Job<RecordMapper> {
    let format = FixedLengthInputFormat::new(RECORD_LENGTH);

    Job::with_format(about!("Sorts 100-byte records by their first 10 bytes"), format, RecordMapper)
        .total_order()
        .output_format(TeraOutputFormat)
        .without_word_options()
}

fn main() -> std::process::ExitCode {
    job().wait_for_completion()
}

#[cfg(test)]
mod tests {
    use mr_core::testing::Driver;

    use super::*;

    #[test]
    fn a_partial_record_is_a_bad_record() {
        let error = Driver::job(job()).file_of_bytes("in", [b'a'; 130]).error();
        assert!(
            error.contains("record 2 at byte offset 100") && error.contains("partial record of 30 bytes"),
            "{error}"
        );
    }
}
