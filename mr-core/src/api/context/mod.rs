//! The state and methods common to the map and reduce contexts, including the writing of output records.

mod checked_line;
pub(super) mod multiple_outputs;
mod typed_output;

use std::{fmt::Display, mem, str::FromStr, sync::Arc};

use anyhow::{Error, Result, anyhow};
use mr_io::conf::Configuration;

use self::{checked_line::CheckedLineWriter, multiple_outputs::PathChunks};
use super::{Environment, SideIndex, counters::Counters};
use crate::{
    record::{
        InlineBatch,
        text::{FieldList, LeadingDigits, TextSink, ToText},
    },
    util::{buffer::Buffer, workers::catch_internal_panic},
};

/// The index of the main output (the part files) among a job's outputs. Named outputs follow it.
pub(crate) const MAIN_OUTPUT: usize = 0;

/// Receives a task's output, one buffer at a time. It may swap the buffer for another.
pub(crate) trait TaskSink {
    /// Receives `record_count` encoded map output records. In a map-only job they have already been written to the
    /// output.
    fn accept_records(&self, _records: &mut Buffer, _record_count: usize) -> Result<()> {
        unreachable!("only a mapper's sink is given records")
    }

    /// Receives map output records after [`MapTask::enable_inline_records`](super::MapTask::enable_inline_records).
    fn accept_inline_records(&self, _batch: &InlineBatch) -> Result<()> {
        unreachable!("only the shuffle's sink is given inline records")
    }

    /// Receives lines of text, the last of which may be incomplete, or else complete records for an output format.
    fn accept_output(&self, output: usize, part: usize, bytes: &mut Buffer) -> Result<()>;
}

/// The methods common to [`MapContext`](crate::MapContext) and [`ReduceContext`](crate::ReduceContext), like Hadoop's
/// `TaskInputOutputContext`: the configuration, counters, side files and multiple outputs.
pub struct TaskContext<'a> {
    pub(crate) environment: &'a Environment,
    pub(crate) sink: &'a dyn TaskSink,
    pub(crate) counters: Counters,
    /// The index in the names of the part files that are being written.
    pub(crate) part: usize,
    /// The first error, after which nothing is passed to the sink. The engine polls it, so that `write` need not return
    /// a `Result`.
    pub(crate) failure: Option<Error>,
    /// A buffer is flushed to the sink once it holds this many bytes.
    buffer_limit: usize,
    main_buffer: Buffer,
    named_buffers: Vec<Buffer>,
    path_chunks: PathChunks,
    has_typed_output: bool,
    /// Holds a typed record while it is formatted as text.
    scratch_record: Buffer,
    /// The output separator, if the main output is unchecked lines and that is one byte: the common case.
    fast_path_separator: Option<u8>,
    /// The leading-digit caches for keys and for values.
    leading_digits: [LeadingDigits; 2],
    /// The number of records that have been partially flushed to the sink and not completed.
    incomplete_record_count: usize,
}

impl<'a> TaskContext<'a> {
    pub(crate) fn new(environment: &'a Environment, sink: &'a dyn TaskSink, buffer_limit: usize) -> Self {
        let has_typed_output = environment.output_types.is_some();
        let fast_path_separator = match *environment.output_separator.as_bytes() {
            _ if has_typed_output => None,
            [byte] if !environment.outputs[MAIN_OUTPUT].has_format && environment.line_checks.is_empty() => Some(byte),
            _ => None,
        };
        Self {
            environment,
            sink,
            counters: Counters::default(),
            part: 0,
            failure: None,
            buffer_limit: (buffer_limit / environment.outputs.len()).max(1),
            main_buffer: Buffer::default(),
            named_buffers: environment.outputs[1..].iter().map(|_| Buffer::default()).collect(),
            path_chunks: PathChunks::new(environment.outputs.iter().position(|output| output.has_paths)),
            has_typed_output,
            scratch_record: Buffer::default(),
            fast_path_separator,
            leading_digits: Default::default(),
            incomplete_record_count: 0,
        }
    }

    /// Returns the job's configuration, like Hadoop's `getConfiguration`.
    pub fn configuration(&self) -> &'a Configuration {
        &self.environment.conf
    }

    /// Like [`Configuration::require`], for a type that is expensive to parse, such as a regular expression. The
    /// property `key` is parsed once, and all map and reduce tasks share the result.
    pub fn shared_setting<T: FromStr<Err: Display> + Send + Sync + 'static>(&self, key: &str) -> Result<Arc<T>> {
        self.environment.parsed_settings.get_or_parse(key, || self.configuration().require(key))
    }

    /// Whether this is one of the in-memory dry runs of `--check` or of a test driver, in which a job should print
    /// nothing.
    pub fn is_trial(&self) -> bool {
        self.environment.is_dry_run
    }

    /// Adds `amount` to the counter `name` of `group`, like Hadoop's `getCounter(group, name).increment(amount)`. The
    /// job fails if it exceeds the limits of [`Counters`].
    pub fn increment(&mut self, group: &str, name: &str, amount: u64) {
        self.counters.add_named_counter(group, name, amount);
    }

    /// Like [`Self::increment`], but a negative `amount` decrements the counter.
    pub fn adjust_counter(&mut self, group: &str, name: &str, amount: i64) {
        self.counters.adjust_named_counter(group, name, amount.into());
    }

    /// Returns the counter `name` of `group` from the previous step or round of a [`Chain`](crate::Chain). Returns 0 if
    /// there is no previous step or no such counter.
    pub fn previous_counter(&self, group: &str, name: &str) -> u64 {
        self.earlier_counters().last().map_or(0, |counters| counters.find(group, name))
    }

    /// The counters of every earlier step of a [`Chain`](crate::Chain), in execution order.
    pub fn earlier_counters(&self) -> &'a [Counters] {
        &self.environment.earlier_counters
    }

    /// The 1-based round (iteration number) of a repeated step of a [`Chain`](crate::Chain). It is 1 in any other job.
    pub fn round(&self) -> usize {
        self.environment.round
    }

    /// Returns the text of a side file, the equivalent of a file in Hadoop's distributed cache.
    ///
    /// `name` is the `NAME` of `-files PATH#NAME`, or the file name of `PATH`; an unknown `name` is an error. The text
    /// is decoded like an input file, and its line terminators are converted to LF.
    pub fn side_file(&self, name: &str) -> Result<&'a str> {
        self.environment.side_files.text(name)
    }

    /// Returns the raw bytes of the side file `name`.
    pub fn side_file_bytes(&self, name: &str) -> Result<&'a [u8]> {
        self.environment.side_files.bytes(name)
    }

    /// Returns the result of `parse` on a side file's text. `parse` runs once for each file and type `T`, and all
    /// mappers and reducers share the result. An error or a panic is not cached. Unlike [`Self::side_index`], the
    /// result is not checked against `--memory`.
    ///
    /// `parse` may call `side_table` itself. If the inner call requests a table that depends on that call, it gets
    /// the result of its own parser, which is not shared.
    pub fn side_table<T: Send + Sync + 'static>(
        &self,
        name: &str,
        parse: impl FnOnce(&str) -> Result<T>,
    ) -> Result<Arc<T>> {
        self.environment.side_files.get_or_parse(name, parse)
    }

    /// Returns the lookup table that [`Job::side_index`](crate::Job::side_index) has declared for the side file `name`,
    /// or an error if the job has declared none.
    pub fn side_index(&self, name: &str) -> Result<Arc<SideIndex>> {
        self.environment.side_files.get_index(name)
    }

    /// Writes a record to the [named output](crate::Job::named_output) `name`, like Hadoop's `MultipleOutputs.write`.
    /// The job fails if it has not declared `name`.
    #[inline]
    pub fn write_named(&mut self, name: &str, key: impl ToText, value: impl ToText) {
        match self.environment.outputs[1..].iter().position(|output| output.name == name && !output.has_paths) {
            Some(index) => self.write_record(index + 1, key, value),
            None => {
                let error = anyhow!("there is no output called {name}; add .named_output({name:?}) to the job");
                self.fail(crate::error::JobError::Settings(error).into());
            }
        }
    }

    /// Writes a record to the part file.
    #[inline(always)]
    pub(crate) fn write_output<K: ToText, V: ToText>(&mut self, key: K, value: V) {
        match self.fast_path_separator {
            Some(byte) => LineWriter::build(
                self,
                MAIN_OUTPUT,
                #[inline(always)]
                |line| line.write_pair(key, |line| line.text.append_array([byte]), value),
            ),
            None => {
                std::hint::cold_path();
                self.write_record(MAIN_OUTPUT, key, value);
            }
        }
    }

    #[inline(never)]
    fn write_record<K: ToText, V: ToText>(&mut self, output: usize, key: K, value: V) {
        if output == MAIN_OUTPUT && self.has_typed_output {
            return self.reject_record("text");
        }
        let environment = self.environment;
        LineWriter::build(self, output, |line| {
            let is_checked = output == MAIN_OUTPUT && !environment.line_checks.is_empty();
            if environment.outputs[output].has_format {
                let record_start = line.text.len();
                FieldList::append(key, &mut line.text);
                FieldList::append(value, &mut line.text);
                if is_checked {
                    line.check_fields(record_start);
                }
            } else if is_checked {
                CheckedLineWriter::write_pair(line, key, value);
            } else {
                line.write_pair(key, |line| line.text(&environment.output_separator), value);
            }
        });
    }

    #[inline(always)]
    fn buffer_mut(&mut self, output: usize) -> &mut Buffer {
        if output == MAIN_OUTPUT { &mut self.main_buffer } else { &mut self.named_buffers[output - 1] }
    }

    /// Flushes all buffered output to the sink, and returns any deferred error.
    pub(crate) fn flush(&mut self) -> Result<()> {
        if self.incomplete_record_count > 0 {
            self.fail(crate::error::JobError::Output(anyhow!("a caught panic left an output line incomplete")).into());
        }
        if let Err(error) = self.counters.check_counter_count() {
            self.fail(error);
        }
        (0..=self.named_buffers.len()).for_each(|output| self.flush_output(output));
        self.failure.take().map_or(Ok(()), Err)
    }

    #[inline(never)]
    fn flush_output(&mut self, output: usize) {
        if self.path_chunks.output == Some(output) {
            return self.flush_chunks(output);
        }
        let bytes = mem::take(self.buffer_mut(output));
        *self.buffer_mut(output) = self.send_to_sink(output, bytes);
    }

    /// Returns an empty buffer to use instead of `bytes`.
    fn send_to_sink(&mut self, output: usize, mut bytes: Buffer) -> Buffer {
        if self.failure.is_none() && !bytes.is_empty() {
            self.failure = catch_internal_panic(|| self.sink.accept_output(output, self.part, &mut bytes)).err();
        }
        bytes.clear_and_shrink(self.buffer_limit.saturating_mul(2));
        bytes
    }

    #[cold]
    pub(crate) fn fail(&mut self, error: Error) {
        self.failure.get_or_insert(error);
    }
}

/// Writes one output record.
///
/// It holds a copy of the buffer's handle, which the compiler can keep in registers.
struct LineWriter<'c, 'a> {
    text: Buffer,
    context: &'c mut TaskContext<'a>,
    output: usize,
    /// Whether a prefix of the record has already been flushed to the sink.
    is_partially_flushed: bool,
    /// Whether the key has been written.
    is_in_value: bool,
}

impl<'c, 'a> LineWriter<'c, 'a> {
    /// Calls `write` to append one record. If the job's [`ToText`] implementation panics, the incomplete record is
    /// discarded.
    #[inline(always)]
    fn build(context: &'c mut TaskContext<'a>, output: usize, write: impl FnOnce(&mut Self)) {
        // SAFETY: the writer has exclusive access to `context`, and returns the copied handle before it uses the
        // buffer.
        let text = unsafe { context.buffer_mut(output).detach_handle() };
        let mut line = Self { text, context, output, is_partially_flushed: false, is_in_value: false };
        write(&mut line);
        let Self { text, context, is_partially_flushed, .. } = line;
        let is_full = text.len() >= context.buffer_limit;
        context.buffer_mut(output).commit_handle(text);
        context.incomplete_record_count -= usize::from(is_partially_flushed);
        if is_full {
            std::hint::cold_path();
            context.flush_output(output);
        }
    }

    /// Writes as Hadoop's `TextOutputFormat` does.
    #[inline(always)]
    fn write_pair<K: ToText, V: ToText>(&mut self, key: K, separator: impl FnOnce(&mut Self), value: V) {
        key.write_to(self);
        if !K::NULL && !V::NULL {
            separator(self);
        }
        self.is_in_value = true;
        value.write_to(self);
        if !K::NULL || !V::NULL {
            self.text.append_array(*b"\n");
        }
    }
}

impl TextSink for LineWriter<'_, '_> {
    #[inline(always)]
    fn text(&mut self, text: &str) {
        self.text.text(text);
    }

    #[inline(always)]
    fn raw_text(&mut self, bytes: &[u8]) {
        self.text.append(bytes);
    }

    #[inline(always)]
    fn character(&mut self, character: char) {
        self.text.character(character);
    }

    #[inline(always)]
    fn integer(&mut self, is_negative: bool, magnitude: u64) {
        self.context.leading_digits[usize::from(self.is_in_value)].append_integer(
            &mut self.text,
            is_negative,
            magnitude,
        );
    }

    #[inline(always)]
    fn pause(&mut self) {
        if self.text.len() >= self.context.buffer_limit {
            self.context.incomplete_record_count += usize::from(!mem::replace(&mut self.is_partially_flushed, true));
            self.context.buffer_mut(self.output).commit_handle(mem::take(&mut self.text));
            self.context.flush_output(self.output);
            // SAFETY: as in `build`.
            self.text = unsafe { self.context.buffer_mut(self.output).detach_handle() };
        }
    }
}
