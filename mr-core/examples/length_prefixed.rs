//! Counts the messages of each length in files where one byte precedes each message and holds its length.

use std::sync::Arc;

use mr_core::{
    Configuration, InputFormat, Job, MapContext, Mapper, Record, RecordKind, Result, Sum, SumReducer, ensure,
};

/// Each record is a length byte, followed by a message of that length.
#[derive(Default)]
struct MessageInputFormat;

impl InputFormat for MessageInputFormat {
    type Key<'a> = u64;
    type Value<'a> = &'a [u8];

    fn record_kind(&self, _conf: &Configuration) -> Result<RecordKind> {
        Ok(RecordKind::Binary(Arc::new(|bytes| Some(1 + usize::from(*bytes.first()?)))))
    }

    fn read(&self, record: Record, mut map: impl FnMut(u64, &[u8]) -> Result<()>) -> Result<()> {
        let (length, message) = (record.bytes()[0], &record.bytes()[1..]);
        ensure!(message.len() == usize::from(length), "the file ends inside a message of {length} bytes");
        map(record.offset(), message)
    }
}

#[derive(Clone)]
struct LengthMapper;

impl Mapper for LengthMapper {
    type Input = MessageInputFormat;
    type Key = u64;
    type Value = u64;

    fn map(&mut self, _offset: u64, message: &[u8], context: &mut MapContext<Self>) -> Result<()> {
        context.write(message.len() as u64, 1);
        Ok(())
    }
}

fn job() -> Job<LengthMapper> {
    Job::new("length_prefixed", LengthMapper).combiner(Sum).reducer(SumReducer).without_word_options()
}

fn main() -> std::process::ExitCode {
    job().wait_for_completion()
}

#[test]
fn messages_are_counted_and_a_truncated_message_is_a_bad_record() {
    let create_driver = |bytes: &[u8]| mr_core::testing::Driver::job(job()).file_of_bytes("in", bytes);
    assert_eq!(create_driver(b"\x02a\n\x00\x02bc").run(), ["0\t1", "2\t2"]);
    let error = create_driver(b"\x01a\x05bc").error();
    assert!(error.contains("record 2 at byte offset 2") && error.contains("message of 5 bytes"), "{error}");
}
