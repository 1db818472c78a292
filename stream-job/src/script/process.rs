//! One execution of a script: writes records to its standard input, and collects its output between writes.

use std::{
    mem,
    process::ExitStatus,
    sync::{
        Arc,
        mpsc::{Receiver, RecvTimeoutError, Sender},
    },
    thread,
    time::{Duration, Instant},
};

use mr_core::{ChildProcess, Context, Error, ProcessError, Result, anyhow, bail, ensure};
use tempfile::TempDir;

use super::{
    InputWriter, OutputCollector, Script, Task,
    diagnosis::diagnose_messages,
    error_stream::ErrorStream,
    lines::LineSplitter,
    long_line::{LongLine, MAX_BUFFERED_LINE_BYTES},
    pipe_threads::{self, CHUNK_BYTES, Event, InputChunk},
};

/// The interval at which a script that produces no events is polled for exit and timeout.
const POLL_INTERVAL: Duration = Duration::from_millis(50);
/// How long a script's orphaned child processes may keep its pipes open after it exits.
const GRACE_PERIOD: Duration = Duration::from_secs(1);

const SPILL_ERROR_MESSAGE: &str = "cannot spill a long output line to --temp-dir";

/// A running script. Dropping it kills the process.
pub struct Process {
    script: Arc<Script>,
    task: Task,
    is_dry_run: bool,
    /// `None` once it has been killed.
    child: Option<ChildProcess>,
    working_directory: Option<TempDir>,
    input: Sender<InputChunk>,
    events: Receiver<Event>,

    /// Input lines that have not been sent to the script yet.
    input_buffer: Vec<u8>,
    spare_buffer: Vec<u8>,
    in_flight_chunk_count: usize,
    stdout_splitter: LineSplitter,
    /// The partial output line, if it is too long for `stdout_splitter`.
    long_line: Option<LongLine>,
    output_record_count: u64,
    error_stream: ErrorStream,

    /// Whether the script has consumed the required part of its input. `None` until that is known.
    was_input_consumed: Option<bool>,
    is_stdout_closed: bool,
    is_stderr_closed: bool,
    /// The script's exit status, and the time at which the exit was detected.
    exit_state: Option<(ExitStatus, Instant)>,
}

impl Process {
    pub fn start(script: &Arc<Script>, task: Task, is_dry_run: bool) -> Result<Self> {
        let working_directory = script.shared.cache.create_working_directory()?;
        let mut command = script.command.to_command();
        command.envs(script.shared.environment.build_variables(&task));
        if let Some(directory) = &working_directory {
            command.current_dir(directory).env("PWD", directory.path());
        }
        let spawn_result = ChildProcess::spawn(&mut command).and_then(|(child, stdin, stdout, stderr)| {
            Ok((child, pipe_threads::spawn_threads(stdin, stdout, stderr)?))
        });
        let (child, (input, events)) = spawn_result
            .context("it could not be started")
            .map_err(|cause| build_job_error(script, &task, is_dry_run, String::new(), &cause))?;
        Ok(Self {
            script: Arc::clone(script),
            task,
            is_dry_run,
            child: Some(child),
            working_directory,
            input,
            events,
            input_buffer: Vec::new(),
            spare_buffer: Vec::new(),
            in_flight_chunk_count: 0,
            stdout_splitter: LineSplitter::default(),
            long_line: None,
            output_record_count: 0,
            error_stream: ErrorStream::new(is_dry_run || !log::log_enabled!(log::Level::Info)),
            was_input_consumed: None,
            is_stdout_closed: false,
            is_stderr_closed: false,
            exit_state: None,
        })
    }

    #[inline(always)]
    pub fn write(&mut self, key: &[u8], value: &[u8], output: &mut impl OutputCollector) -> Result<()> {
        if self.input_buffer.len() + key.len() + value.len() > CHUNK_BYTES {
            return self.write_across_chunks(key, value, output);
        }
        self.script.input.append(key, value, &mut self.input_buffer);
        Ok(())
    }

    /// Writes a record that fills the current chunk. A long one is sent in several chunks, and never copied whole.
    #[cold]
    fn write_across_chunks(&mut self, key: &[u8], value: &[u8], output: &mut impl OutputCollector) -> Result<()> {
        let script = Arc::clone(&self.script);
        let parts: &[&[u8]] = match &script.input {
            InputWriter::KeyAndValue { separator } => &[key, separator, value],
            InputWriter::ValueOnly => &[value],
            InputWriter::KeyOnly => &[key],
        };
        for bytes in parts.iter().flat_map(|part| part.chunks(CHUNK_BYTES)) {
            if self.input_buffer.len() + bytes.len() > 2 * CHUNK_BYTES {
                self.send_chunk(output)?;
            }
            self.input_buffer.extend_from_slice(bytes);
        }
        self.input_buffer.push(b'\n');
        if self.input_buffer.len() > CHUNK_BYTES { self.send_chunk(output) } else { Ok(()) }
    }

    #[inline(never)]
    fn send_chunk(&mut self, output: &mut impl OutputCollector) -> Result<()> {
        self.spare_buffer.clear();
        let chunk = mem::replace(&mut self.input_buffer, mem::take(&mut self.spare_buffer));
        // If the writer thread has exited, its last event reports the cause.
        let _ = self.input.send(InputChunk::Full(chunk));
        self.in_flight_chunk_count += 1;
        let has_capacity = |process: &Self| process.in_flight_chunk_count < 2 && process.was_input_consumed.is_none();
        self.handle_events_until(has_capacity, output).map_err(|cause| self.abort_with_error(&cause))
    }

    /// Closes the script's standard input, and collects its remaining output.
    pub fn finish(mut self, output: &mut impl OutputCollector) -> Result<()> {
        let _ = self.input.send(InputChunk::Last(mem::take(&mut self.input_buffer)));
        self.handle_events_until(|_| false, output).map_err(|cause| self.abort_with_error(&cause))?;
        // A shell script continues after a command has failed, and may end with status 0.
        if let Some(advice) = self.diagnose_stderr().filter(|_| !self.is_dry_run) {
            self.script
                .shared
                .advice_note
                .call_once(|| log::warn!("the {} reported an error: {advice}", self.script.role));
        }
        Ok(())
    }

    /// Handles events until `is_ready` returns `true`. If the script exits first, returns the result of
    /// `check_outcome`.
    fn handle_events_until(
        &mut self,
        is_ready: impl Fn(&Self) -> bool,
        output: &mut impl OutputCollector,
    ) -> Result<()> {
        let mut last_event_time = Instant::now();
        while !is_ready(self) {
            ensure!(self.script.shared.first_failure.get().is_none(), "another task has failed");
            let are_pipes_closed = self.is_stdout_closed && self.is_stderr_closed && self.was_input_consumed.is_some();
            if self.poll_exit()? && are_pipes_closed {
                return self.check_outcome();
            }
            match self.events.recv_timeout(POLL_INTERVAL) {
                Ok(event) => {
                    self.handle_event(event, output)?;
                    last_event_time = Instant::now();
                    continue;
                }
                // The pipes close shortly before the process exits.
                Err(RecvTimeoutError::Disconnected) => {
                    thread::sleep((last_event_time.elapsed() / 4).min(POLL_INTERVAL))
                }
                // A process that could not be killed holds a pipe open.
                Err(RecvTimeoutError::Timeout) if self.child.is_none() => return self.check_outcome(),
                Err(RecvTimeoutError::Timeout) => {}
            }
            if let Some(timeout) = self.script.shared.timeout.filter(|timeout| last_event_time.elapsed() > *timeout) {
                bail!("it timed out after {timeout:?} without reading or writing (mapreduce.task.timeout)");
            }
        }
        Ok(())
    }

    fn handle_event(&mut self, event: Event, output: &mut impl OutputCollector) -> Result<()> {
        match event {
            Event::Stdout(chunk) => self.collect_lines(&chunk, output)?,
            Event::Stderr(chunk) => {
                self.error_stream.feed(&chunk, &self.script, output);
                self.is_stderr_closed = chunk.is_empty();
            }
            Event::ReadFailed(cause) => return Err(cause).context("its output could not be read"),
            Event::Progress => {}
            Event::ChunkWritten(buffer) => {
                self.spare_buffer = buffer;
                self.in_flight_chunk_count -= 1;
            }
            Event::StdinClosed { was_consumed } => self.was_input_consumed = Some(was_consumed),
        }
        Ok(())
    }

    #[inline(never)]
    fn collect_lines(&mut self, chunk: &[u8], output: &mut impl OutputCollector) -> Result<()> {
        self.is_stdout_closed = chunk.is_empty();
        let chunk = self.append_to_long_line(chunk, output)?;
        let (reader, mut record_count) = (&self.script.output, 0);
        self.stdout_splitter.feed(
            chunk,
            #[inline(always)]
            |line| {
                let (key, value) = reader.split_key_value(line);
                output.collect(key, value);
                record_count += 1;
            },
        );
        self.output_record_count += record_count;
        if self.stdout_splitter.partial_line_len() > MAX_BUFFERED_LINE_BYTES {
            self.long_line = Some(LongLine::create(&self.script.shared.temp_dir).context(SPILL_ERROR_MESSAGE)?);
            let start = self.stdout_splitter.take_partial_line();
            self.append_to_long_line(&start, output)?;
        }
        Ok(())
    }

    /// If a long line is unfinished, appends to it and collects it at its end. Returns the rest of `chunk`.
    fn append_to_long_line<'c>(&mut self, chunk: &'c [u8], output: &mut impl OutputCollector) -> Result<&'c [u8]> {
        let Some(mut line) = self.long_line.take() else { return Ok(chunk) };
        let (bytes, rest) = chunk.split_at(memchr::memchr2(b'\n', b'\r', chunk).unwrap_or(chunk.len()));
        line.append(bytes).context(SPILL_ERROR_MESSAGE)?;
        let max_line_bytes = self.script.shared.max_line_bytes;
        ensure!(
            line.byte_count() <= max_line_bytes,
            "it wrote a line that exceeds the size limit of {max_line_bytes} bytes for this memory limit; increase --memory"
        );
        if rest.is_empty() && !self.is_stdout_closed {
            self.long_line = Some(line);
            return Ok(rest);
        }
        let collect = |line: &[u8]| {
            let (key, value) = self.script.output.split_key_value(line);
            output.collect(key, value);
        };
        line.load(collect).context(SPILL_ERROR_MESSAGE)?;
        self.output_record_count += 1;
        let Some((&terminator, rest)) = rest.split_first() else { return Ok(rest) };
        self.stdout_splitter.resume_after_terminator(terminator);
        Ok(rest)
    }

    /// Returns whether the script has exited. Also kills its orphaned processes after `GRACE_PERIOD`, once they can no
    /// longer add to the output of a successful run.
    fn poll_exit(&mut self) -> Result<bool> {
        if let (None, Some(child)) = (self.exit_state, &self.child) {
            self.exit_state = child.status()?.map(|status| (status, Instant::now()));
        }
        let Some((status, exit_time)) = self.exit_state else { return Ok(false) };
        if (self.is_stdout_closed || self.is_failure(status)) && exit_time.elapsed() > GRACE_PERIOD {
            self.child = None;
        }
        Ok(true)
    }

    fn is_failure(&self, status: ExitStatus) -> bool {
        !status.success() && self.script.shared.non_zero_exit_is_failure
    }

    fn check_outcome(&self) -> Result<()> {
        if let Some((status, _)) = self.exit_state.filter(|(status, _)| self.is_failure(*status)) {
            match status.code() {
                Some(1) if !self.error_stream.has_messages() => bail!(
                    "it exited with status 1 and no error output, as grep does when nothing matches; \
                     if that is expected, set -D stream.non.zero.exit.is.failure=false"
                ),
                Some(code) => bail!("it exited with status {code}"),
                None => bail!("it was terminated by {}", status.to_string().replacen(':', "", 1)),
            }
        }
        let is_early_exit_allowed =
            self.script.min_records_for_early_exit.is_some_and(|min_records| self.output_record_count >= min_records);
        ensure!(
            self.was_input_consumed == Some(true) || is_early_exit_allowed,
            "it exited without reading all of its input, which fails a task in Hadoop too"
        );
        Ok(())
    }

    fn abort_with_error(&mut self, cause: &Error) -> Error {
        self.child = None;
        let cause = match self.diagnose_stderr() {
            Some(advice) => &anyhow!("{cause:#}; {advice}"),
            None => cause,
        };
        build_job_error(&self.script, &self.task, self.is_dry_run, self.error_stream.format_unlogged_messages(), cause)
    }

    fn diagnose_stderr(&self) -> Option<String> {
        let working_directory = self.working_directory.as_ref().map(TempDir::path);
        diagnose_messages(self.error_stream.iter_recent_messages(), &self.script.shared.cache, working_directory)
    }
}

/// Returns the error that fails the job: the first failure of any script, since the other scripts were only cancelled.
fn build_job_error(script: &Script, task: &Task, is_dry_run: bool, error_text: String, cause: &Error) -> Error {
    let hint = script.command.hint.as_ref().map_or_else(String::new, |hint| format!("; {hint}"));
    let message = format!("the {} `{}` failed on {task}: {cause:#}{hint}", script.role, script.command.text);
    let error = ProcessError { message, error_text };
    // `--check` continues after a failure, so a dry run does not set `first_failure`.
    if is_dry_run { error.into() } else { script.shared.first_failure.get_or_init(|| error).clone().into() }
}
