//! Entry points to private parsers, for the targets in `fuzz/`. They are not part of the public API.

use std::path::Path;

use anyhow::Result;
use mr_io::compress::DecoderMemory;

pub use crate::exec::hadoop::streaming_task::fuzzing::{
    TaskRecord, format_partition_tag, format_task_fields, read_task_lines,
};
use crate::{
    RecordKind, Segmentation, Writable,
    api::{
        Block,
        words::{Tokenizer, WordSettings, chinese::user_dictionary},
    },
    input::{
        BlockReader, InputFile, InputPlan, InputScanner, MAX_RECORD_LEN, Morsel, ReadLimits, ReaderConfig, SplitRule,
        listing, read_bytes,
    },
    paths::job_file_names::PartName,
    record::{Slot, decode},
    util::buffer::Buffer,
};

/// The offset and the bytes of each record.
pub type Records = Vec<(u64, Vec<u8>)>;

/// Reads `bytes` sequentially, as from a pipe. No chunk is longer than about `max_record_len`.
pub fn read_stream(bytes: &[u8], kind: RecordKind, delimiter: Option<&str>, max_record_len: usize) -> Result<Records> {
    let config = ReaderConfig::new(kind, delimiter, None);
    let limits = ReadLimits::single_threaded(max_record_len, DecoderMemory::MIN_BYTES);
    let mut records = Vec::new();
    read_bytes(&InputFile::piped(None), bytes.into(), &config, &limits, |block| {
        records.extend(copy_records(block));
        Ok(true)
    })?;
    Ok(records)
}

/// Reads the file at `path` in splits of `split_size` bytes.
pub fn read_splits(path: &Path, kind: RecordKind, delimiter: Option<&str>, split_size: u64) -> Result<Records> {
    let config = ReaderConfig::new(kind, delimiter, None);
    let limits = ReadLimits::single_threaded(MAX_RECORD_LEN, DecoderMemory::MIN_BYTES);
    let mut input = InputPlan::new(vec![(listing::list_with_defaults(&[path.into()])?, config)]);
    let rule = SplitRule { min: 1, max: split_size, map_count: None, local_block_size: None };
    input.plan_splits(rule, 1, usize::MAX, &limits)?;
    let mut records = Vec::new();
    let mut visit = |_: Morsel, blocks: &mut BlockReader| {
        while let Some(block) = blocks.next()? {
            records.extend(copy_records(&block));
        }
        Ok(())
    };
    InputScanner::new(&input, &limits, 1, &|_| Ok(())).read(0, &mut visit).map_err(|(_, error)| error)?;
    Ok(records)
}

fn copy_records(block: &Block) -> Records {
    (0..block.len()).map(|index| block.get(index)).map(|(offset, bytes)| (offset, bytes.to_vec())).collect()
}

pub fn encode_value<W: Writable>(value: W) -> Vec<u8> {
    let mut out = Buffer::default();
    value.encode(&mut out, Slot::WHOLE);
    out.to_vec()
}

/// Validates and decodes all of `bytes`.
pub fn decode_value<W: Writable>(bytes: &[u8]) -> Option<W> {
    let mut rest = bytes;
    W::SCHEMA.skip(&mut rest, Slot::WHOLE, true).filter(|()| rest.is_empty())?;
    // SAFETY: `bytes` have passed the validation.
    Some(W::into_owned(unsafe { decode::<W>(bytes) }))
}

pub fn split_words(
    line: &str,
    segmentation: &Segmentation,
    ignore_case: bool,
    stop_words: Option<&str>,
) -> Vec<String> {
    let settings = WordSettings { segmentation, ignore_case, stop_words, dictionary: None };
    let tokenizer = Tokenizer::new(settings).expect("only a dictionary can be invalid");
    tokenizer.words(line).map(String::from).collect()
}

/// Returns each entry's word and frequency.
pub fn parse_user_dictionary(text: &str) -> Result<Vec<(String, Option<usize>)>> {
    Ok(user_dictionary::parse(text)?.into_iter().map(|entry| (entry.word, entry.frequency)).collect())
}

/// Parses the name of a part file, and formats it again.
pub fn reformat_part_name(name: &str) -> Option<String> {
    PartName::parse(name).map(|part| part.to_string())
}
