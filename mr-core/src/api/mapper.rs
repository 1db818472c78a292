//! The mapper, and the context through which it writes.

use std::{
    borrow::Cow,
    hint::cold_path,
    mem,
    ops::{Deref, DerefMut},
    sync::Arc,
};

use anyhow::{Context, Result};
use bytemuck::TransparentWrapper;

use super::{InputBlock, InputFormat, TaskContext, counters::Counter, words::Words};
use crate::{
    error::{Classify, JobError},
    record::{Encode, Framing, InlineBatch, InlineRecord, Invariant, Slot, Writable},
    util::{
        buffer::Buffer,
        workers::{catch_internal_panic, catch_panic},
    },
};

/// Maps each input record to zero or more intermediate key-value pairs, like Hadoop's `Mapper`.
///
/// Each input split is one map task, with its own clone of the job's mapper. By default a split is one block of a file:
/// 32 MiB for a local file, and the file's block size on HDFS. A smaller or compressed file is one split.
pub trait Mapper: Clone + Send + Sync + 'static {
    /// The input format, such as [`TextInputFormat`](struct@crate::TextInputFormat).
    type Input: InputFormat;
    /// The map output key type. For strings, use [`Text`](crate::Text), not `&str`.
    type Key: Writable;
    /// The map output value type.
    type Value: Writable;

    /// Whether `map` is stateless: no call affects a later call or `cleanup`. The default is `true` only for a
    /// zero-sized mapper, such as one with no fields. Set it for a mapper whose fields change only in `setup`.
    ///
    /// Multiple threads can then process one split, as with Hadoop's `MultithreadedMapper`, each with a clone that is
    /// made after `setup`. `setup` and `cleanup` still run once per split, before and after all of its records.
    const PARALLEL: bool = size_of::<Self>() == 0;

    /// Called once per map task, before the first record of its split.
    fn setup(&mut self, _context: &mut MapContext<Self>) -> Result<()> {
        Ok(())
    }

    /// Called once for each input record. It emits key-value pairs with `context.write`.
    ///
    /// Returning an error makes the record a bad record, which fails the job and is reported with its file and line
    /// number. With `--skip-bad-records` the job continues, and keeps any output written before the error.
    fn map(
        &mut self,
        key: <Self::Input as InputFormat>::Key<'_>,
        value: <Self::Input as InputFormat>::Value<'_>,
        context: &mut MapContext<Self>,
    ) -> Result<()>;

    /// Called for each block of consecutive input records. The default calls [`Self::map`] for each. Override it, as
    /// you would Hadoop's `Mapper.run`, if processing many records at once is faster.
    ///
    /// The output must not depend on how the input is divided into blocks, which varies between runs. `--check` and the
    /// test driver pass one record at a time. Returning an error fails the job, even with `--skip-bad-records`.
    #[inline(always)]
    fn map_input_block(&mut self, block: InputBlock<Self::Input>, context: &mut MapContext<Self>) -> Result<()> {
        block.for_each(
            #[inline(always)]
            |key, value| self.map(key, value, context),
        )
    }

    /// Called once per map task, after the last record of its split, unless the job is being aborted.
    fn cleanup(&mut self, _context: &mut MapContext<Self>) -> Result<()> {
        Ok(())
    }
}

/// The byte range of a file that one map task reads, like Hadoop's `FileSplit`.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct InputSplit {
    /// The file's URI in Hadoop's format: `file:/data/a.txt` or `hdfs://host:8020/data/a.txt`.
    pub path: Arc<str>,
    /// The byte offset of the split in its file. As in Hadoop's `LineRecordReader`, the split's first line is the first
    /// that starts after `start`, or the file's first line if `start` is 0.
    pub start: u64,
    /// The length of the split in bytes, before decompression. It is 0 for a pipe.
    pub length: u64,
    /// The zero-based index of the map task. As in Hadoop, tasks are numbered in descending order of split length.
    pub task: usize,
}

/// The context of a map task, like Hadoop's `Mapper.Context`. It collects the map output, and provides the input split.
/// It dereferences to `TaskContext` for the configuration, counters and side files.
#[repr(transparent)]
pub struct MapContext<'a, M> {
    task: MapTask<'a>,
    mapper: Invariant<M>,
}

// SAFETY: `MapContext` is `repr(transparent)` over its `MapTask`. No `MapTask` is accessible outside this crate, so a
// job cannot wrap one with another mapper's types.
unsafe impl<'a, M> TransparentWrapper<MapTask<'a>> for MapContext<'a, M> {}

/// The destination of a mapper's records.
#[derive(Clone, Copy)]
pub(crate) enum MapOutput {
    Shuffle,
    /// In a map-only job, this function writes each batch to the output.
    Print(fn(&[u8], &mut TaskContext)),
}

/// A type-erased [`MapContext`], which is the form that the engine uses.
pub(crate) struct MapTask<'a> {
    pub context: TaskContext<'a>,
    /// The label of the current split's file.
    pub file: &'a str,
    /// The index of the current split. Few jobs request its [`InputSplit`], so `describe_split` builds that lazily.
    pub split: usize,
    pub describe_split: &'a dyn Fn(usize) -> InputSplit,
    output: MapOutput,
    batch: Buffer,
    batch_record_count: usize,
    batch_limit: usize,
    /// Takes the records whose keys have fewer than `inline_key_limit` bytes, in place of `batch`.
    inline_batch: InlineBatch,
    /// 0 unless the sink accepts inline records.
    inline_key_limit: usize,
    inline_batch_limit: usize,
    /// A record's size as Hadoop counts it, minus its encoded size here.
    hadoop_size_delta: isize,
}

impl<'a> MapTask<'a> {
    pub fn new(context: TaskContext<'a>, output: MapOutput, batch_limit: usize, hadoop_size_delta: isize) -> Self {
        Self {
            context,
            file: "",
            split: 0,
            describe_split: &|_| InputSplit::default(),
            output,
            batch: Buffer::default(),
            batch_record_count: 0,
            batch_limit,
            inline_batch: InlineBatch::new(0),
            inline_key_limit: 0,
            inline_batch_limit: (batch_limit / size_of::<InlineRecord>()).clamp(1, InlineBatch::CAPACITY),
            hadoop_size_delta,
        }
    }

    /// Sends the records of short keys to [`TaskSink::accept_inline_records`](super::TaskSink::accept_inline_records).
    /// `value_width` is the result of [`InlineRecord::get_value_width`] for the job's types.
    pub fn enable_inline_records(&mut self, value_width: usize) {
        (self.inline_batch.value_width, self.inline_key_limit) = (value_width, InlineRecord::MAX_KEY_LEN + 1);
    }

    /// Flushes all buffered output to the sink, and returns any deferred error.
    pub fn flush(&mut self) -> Result<()> {
        self.flush_batch();
        self.flush_inline_batch();
        self.context.flush()
    }

    /// `framed_len` is the total size of the records with their framing.
    fn count_output_records(&mut self, record_count: usize, framed_len: usize) {
        let bytes = framed_len.saturating_add_signed(record_count as isize * self.hadoop_size_delta);
        self.context.counters.add(Counter::MapOutputRecords, record_count as u64);
        self.context.counters.add(Counter::MapOutputBytes, bytes as u64);
    }

    #[inline(never)]
    fn flush_inline_batch(&mut self) {
        let record_count = self.inline_batch.records().len();
        if record_count > 0 && self.context.failure.is_none() {
            self.count_output_records(record_count, self.inline_batch.compute_framed_len());
            catch_internal_panic(|| self.context.sink.accept_inline_records(&self.inline_batch))
                .unwrap_or_else(|error| self.context.fail(error));
        }
        self.inline_batch.clear();
    }

    /// Moves the last record of `batch`, which starts at `start` and has a short key, to the inline batch.
    #[inline(always)]
    fn move_to_inline_batch(&mut self, start: usize, value_width: usize) {
        let key_and_value = &self.batch[start + Framing::SHORT_HEADER_LEN..];
        let (key, value) = key_and_value.split_at(key_and_value.len() - value_width);
        let record_count = self.inline_batch.push(key, |bytes| bytes[..value_width].copy_from_slice(value));
        self.batch.truncate(start);
        if record_count >= self.inline_batch_limit {
            cold_path();
            self.flush_inline_batch();
        }
    }

    #[inline(never)]
    fn flush_batch(&mut self) {
        let record_count = mem::take(&mut self.batch_record_count);
        if record_count > 0 && self.context.failure.is_none() {
            self.count_output_records(record_count, self.batch.len());
            let context = &mut self.context;
            // No panic may unwind into the mapper, which could catch it and continue with a partly consumed batch.
            if let MapOutput::Print(print) = self.output {
                let result = catch_panic(|| print(&self.batch, context)).context("cannot format a map output record");
                result.classify(JobError::Output).unwrap_or_else(|error| context.fail(error));
            }
            catch_internal_panic(|| context.sink.accept_records(&mut self.batch, record_count))
                .unwrap_or_else(|error| context.fail(error));
        }
        self.batch.clear_and_shrink(1 << 20);
    }
}

impl<'a, M: Mapper> MapContext<'a, M> {
    /// Emits an intermediate key-value pair. To write a concatenated [`Text`](crate::Text) without allocating, pass
    /// `text!(word, "--", file)`.
    #[inline(always)]
    pub fn write(&mut self, key: impl Encode<M::Key>, value: impl Encode<M::Value>) {
        let task = &mut self.task;
        let inline_value_width = const { InlineRecord::get_value_width::<M::Key, M::Value>() };
        if let Some(value_width) = inline_value_width
            && let Some(key_bytes) = <_ as Encode<M::Key>>::get_encoding(&key)
            && key_bytes.len() < task.inline_key_limit
        {
            let record_count = task.inline_batch.push(
                key_bytes,
                #[inline(always)]
                // SAFETY: `Encode` implementations only append to their buffer.
                |bytes| unsafe {
                    Buffer::overwrite(
                        &mut bytes[..value_width],
                        #[inline(always)]
                        |out| value.encode(out, Slot::WHOLE),
                    )
                },
            );
            if record_count >= task.inline_batch_limit {
                cold_path();
                task.flush_inline_batch();
            }
            return;
        }

        let start = task.batch.len();
        const { Framing::of::<M::Key, M::Value>() }.append_encoded(&mut task.batch, &[], key, value);
        // The length of any other key is known only now. Equal keys must take the same path, to keep the value order.
        if let Some(value_width) = inline_value_width
            && task.batch.len() - start < Framing::SHORT_HEADER_LEN + task.inline_key_limit + value_width
        {
            return task.move_to_inline_batch(start, value_width);
        }
        task.batch_record_count += 1;
        if task.batch.len() >= task.batch_limit {
            cold_path();
            task.flush_batch();
        }
    }

    /// Tokenizes `line`, like Java's `StringTokenizer`. By default it splits at white space, and normalizes each word
    /// to Unicode NFC. `--separator`, `--words`, `--ignore-case` and `--stop-words` configure the tokenizer.
    #[inline(always)]
    pub fn words<'l>(&self, line: &'l str) -> Words<'l>
    where
        'a: 'l,
    {
        self.environment.tokenizer.words(line)
    }

    /// Returns `text` as a single token: trimmed of white space, and normalized as by [`Self::words`]. Returns the
    /// empty string if that is a stop word.
    #[inline(always)]
    pub fn word<'t>(&self, text: &'t str) -> Cow<'t, str> {
        self.environment.tokenizer.normalize_word(text)
    }

    /// Returns the label of the split's file: its path relative to the input directory. In a directory with no
    /// subdirectories that is the file name, as from Hadoop's `FileSplit.getPath().getName()`.
    pub fn file(&self) -> &'a str {
        self.task.file
    }

    /// Returns the URI of the split's file and the split's byte range, like Hadoop's `getInputSplit`.
    pub fn input_split(&self) -> InputSplit {
        (self.task.describe_split)(self.task.split)
    }
}

impl<'a, M> Deref for MapContext<'a, M> {
    type Target = TaskContext<'a>;

    #[inline(always)]
    fn deref(&self) -> &Self::Target {
        &self.task.context
    }
}

impl<M> DerefMut for MapContext<'_, M> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.task.context
    }
}
