//! Packs small files into one SequenceFile, with each file's label as the key and its bytes as the value.
//!
//! HDFS and MapReduce both have a cost for each file, so one large file is cheaper than many small ones.

use mr_core::{
    Bytes, Configuration, InputFormat, Job, MapContext, Mapper, Record, RecordKind, Result, SequenceFileOutputFormat,
    Text, about,
};

/// Reads each file as one record. The library provides this as `WholeFileInputFormat`.
#[derive(Default)]
struct SmallFileInputFormat;

impl InputFormat for SmallFileInputFormat {
    type Key<'a> = &'a str;
    type Value<'a> = &'a [u8];

    /// Reads the raw bytes: a compressed file is not decompressed, and an empty file is also a record.
    fn record_kind(&self, _configuration: &Configuration) -> Result<RecordKind> {
        Ok(RecordKind::WholeFile)
    }

    fn read(&self, record: Record, mut map: impl FnMut(&str, &[u8]) -> Result<()>) -> Result<()> {
        map(record.file(), record.bytes())
    }
}

#[derive(Clone)]
struct FileMapper;

impl Mapper for FileMapper {
    type Input = SmallFileInputFormat;
    type Key = Text;
    type Value = Bytes;

    fn map(&mut self, label: &str, bytes: &[u8], context: &mut MapContext<Self>) -> Result<()> {
        context.write(label, bytes);
        Ok(())
    }
}

/// A single identity reducer writes all records to one file.
#[rustfmt::skip]
fn job() -> Job<FileMapper> {
    Job::new(about!("Packs small files into a SequenceFile of their labels and bytes"), FileMapper)
        .reducers(1)
        .output_format(SequenceFileOutputFormat::<Text, Bytes>::default())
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
    fn file_bytes_are_packed_without_decoding() {
        let driver = Driver::job(job())
            .file_of_bytes("b.gz", [0x1f, 0x8b, 0x08])
            .file_of_bytes("empty", [])
            .file_of_bytes("a.txt", "a\r\n");
        // The driver shows bytes in hexadecimal.
        assert_eq!(driver.run(), ["a.txt\t61 0d 0a", "b.gz\t1f 8b 08", "empty\t"]);
    }
}
