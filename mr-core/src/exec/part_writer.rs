//! Writes part files, through their output formats if they have any.

use std::{
    borrow::Cow,
    ops::Range,
    sync::atomic::{AtomicU64, Ordering::Relaxed},
    time::Instant,
};

use anyhow::{Context, Result, anyhow};
use itertools::Itertools;

use super::{Execution, OutputFile, TraceSink, path_sorter::PathSorter, resolve_memory_limit};
use crate::{
    api::{Environment, FormatWriter, MAIN_OUTPUT, PartFile, split_chunks},
    error::{Classify, JobError},
    input::InputPlan,
    job::settings::ResolvedJob,
    output::{OutputCommitter, Part, PartLimits},
    paths::job_file_names::{PartName, TaskKind},
    record::{Framing, text::read_fields},
    shuffle::RunStore,
    util::workers::catch_panic,
};

/// The approximate size of each write of an output format's bytes to the file.
const FORMAT_CHUNK_BYTES: usize = 128 << 10;

/// The memory limit allows one file with a name chosen at run time for this many bytes. The commit holds every name.
const MEMORY_PER_FILE_NAME: u64 = 2 << 10;

/// State shared by all of a job's [`PartWriter`]s.
pub(crate) struct PartFiles<'a> {
    job: &'a ResolvedJob<'a>,
    environment: &'a Environment,
    output: &'a OutputCommitter,
    limits: PartLimits,
    trace: Option<&'a dyn TraceSink>,
    bytes_written: AtomicU64,
    binary_input_size: u64,
    /// Provides the limits and the spill directory of a [`PathSorter`].
    store: Option<&'a RunStore>,
    /// The number of files with names chosen at run time.
    path_count: AtomicU64,
}

impl<'a> PartFiles<'a> {
    pub fn new(
        job: &'a ResolvedJob<'a>,
        environment: &'a Environment,
        output: &'a OutputCommitter,
        limits: PartLimits,
        trace: Option<&'a dyn TraceSink>,
    ) -> Self {
        Self {
            job,
            environment,
            output,
            limits,
            trace,
            bytes_written: AtomicU64::new(0),
            binary_input_size: 0,
            store: None,
            path_count: AtomicU64::new(0),
        }
    }

    /// Required if the job chooses file names at run time.
    pub fn with_store(self, store: &'a RunStore) -> Self {
        Self { store: Some(store), ..self }
    }

    /// Sets [`PartFile::binary_input_size`] from `input`.
    pub fn with_input(mut self, input: &InputPlan) -> Self {
        for (index, file) in input.files.iter().enumerate() {
            if !input.reader_config(index).reads_lines() {
                self.binary_input_size += file.len().unwrap_or(0);
            }
        }
        self
    }

    pub fn bytes_written(&self) -> u64 {
        self.bytes_written.load(Relaxed)
    }

    /// Creates a writer for the part numbers in `parts`.
    pub fn create_writer(&'a self, task: TaskKind, parts: Range<usize>) -> PartWriter<'a> {
        let open_parts = self.job.spec.outputs.iter().map(|_| None).collect();
        PartWriter { files: self, task, parts, open_parts, path_sorter: None }
    }

    /// Creates a file of `output`. `base_path` is its name before the task and the number.
    fn open_part(&self, output: usize, task: TaskKind, number: usize, base_path: &str) -> Result<OpenPart> {
        let name = PartName { output: base_path, ..self.job.build_part_name(output, task, number) };
        let file_name = &name.to_string();
        let (output_spec, codec) = (&self.job.spec.outputs[output], self.job.get_output_codec(output));
        let file = match output_spec.has_paths {
            true => self.output.create_file(file_name, codec, self.limits)?,
            false => self.output.create_part(file_name, codec, self.limits)?,
        };
        let (prototype, mut buffer) = (output_spec.format.as_deref(), Vec::new());
        let format = prototype.map(|prototype| call_format(self, name, &mut buffer, |file| prototype.start(file)));
        if let Some(trace) = self.trace {
            trace.on_part_opened(OutputFile { output, task, name });
        }
        let is_typed = output == MAIN_OUTPUT && self.environment.output_types.is_some();
        let name = OwnedFileName { output, task, number, base_path: base_path.into() };
        Ok(OpenPart { name, file, is_typed, format: format.transpose()?.map(|format| (format, buffer)) })
    }

    /// Writes a file for each base output path in `sorter`.
    fn write_sorted_paths(&self, output: usize, task: TaskKind, number: usize, sorter: PathSorter) -> Result<()> {
        let max_path_count = resolve_memory_limit(&self.job.settings.resources) as u64 / MEMORY_PER_FILE_NAME;
        let (mut current_path, mut current_file, mut buffer) = (String::new(), None, Vec::new());
        let close_file = |file: Option<OpenPart>, buffer: &mut Vec<u8>| -> Result<()> {
            let Some(mut file) = file else { return Ok(()) };
            file.write(self, buffer)?;
            buffer.clear();
            file.finish(self)
        };
        sorter.drain(|path, bytes| {
            if path != current_path {
                close_file(current_file.take(), &mut buffer)?;
                if self.path_count.fetch_add(1, Relaxed) >= max_path_count {
                    let error = anyhow!("the job writes more than {max_path_count} files; increase --memory");
                    return Err(JobError::Resources(error).into());
                }
                current_file = Some(self.open_part(output, task, number, path)?);
                path.clone_into(&mut current_path);
            }
            buffer.extend_from_slice(bytes);
            if let Some(file) = current_file.as_mut().filter(|_| buffer.len() >= FORMAT_CHUNK_BYTES) {
                file.write(self, &buffer)?;
                buffer.clear();
            }
            Ok(())
        })?;
        close_file(current_file, &mut buffer)
    }
}

/// Writes part files in ascending part number order. The main output gets a file for every part number; a named output
/// gets one only if it has a record for that number.
pub(crate) struct PartWriter<'a> {
    files: &'a PartFiles<'a>,
    task: TaskKind,
    /// The current part number and the remaining ones.
    parts: Range<usize>,
    /// The open file of each output for the current part number.
    open_parts: Vec<Option<OpenPart>>,
    /// The current part number's output for files with names chosen at run time, and the index of that output.
    path_sorter: Option<(usize, Box<PathSorter<'a>>)>,
}

/// An [`OutputFile`] that owns its base output path.
struct OwnedFileName {
    output: usize,
    task: TaskKind,
    number: usize,
    base_path: String,
}

impl OwnedFileName {
    fn resolve<'a>(&'a self, job: &ResolvedJob<'a>) -> OutputFile<'a> {
        let name = PartName { output: &self.base_path, ..job.build_part_name(self.output, self.task, self.number) };
        OutputFile { output: self.output, task: self.task, name }
    }
}

struct OpenPart {
    name: OwnedFileName,
    file: Part,
    /// Whether the file contains typed records instead of lines.
    is_typed: bool,
    /// The format's clone for this file, and its buffer.
    format: Option<(Box<dyn FormatWriter>, Vec<u8>)>,
}

impl<'a> PartWriter<'a> {
    pub fn write(&mut self, output: usize, part: usize, bytes: &[u8]) -> Result<()> {
        let result = self.close_parts_before(part).and_then(|()| {
            let files = self.files;
            let output_spec = &files.job.spec.outputs[output];
            let Some(store) = files.store.filter(|_| output_spec.has_paths) else {
                return self.open_part(output)?.write(files, bytes);
            };
            let create_sorter = || (output, PathSorter::new(store, output_spec.format.is_none()).into());
            self.path_sorter.get_or_insert_with(create_sorter).1.add(bytes)
        });
        result.classify(JobError::Output)
    }

    pub fn finish(mut self) -> Result<()> {
        self.close_parts_before(self.parts.end).classify(JobError::Output)
    }

    fn close_parts_before(&mut self, part: usize) -> Result<()> {
        let job = self.files.job;
        while self.parts.start < part {
            if !job.spec.has_lazy_output && (self.task == TaskKind::Reduce || job.reducer_count == 0) {
                self.open_part(MAIN_OUTPUT)?;
            }
            for file in self.open_parts.iter_mut().filter_map(Option::take) {
                file.finish(self.files)?;
            }
            if let Some((output, sorter)) = self.path_sorter.take() {
                self.files.write_sorted_paths(output, self.task, self.parts.start, *sorter)?;
            }
            self.parts.start += 1;
        }
        Ok(())
    }

    fn open_part(&mut self, output: usize) -> Result<&mut OpenPart> {
        let (files, slot) = (self.files, &mut self.open_parts[output]);
        if let Some(open_part) = slot {
            return Ok(open_part);
        }
        let base_path = &files.job.spec.outputs[output].name;
        Ok(slot.insert(files.open_part(output, self.task, self.parts.start, base_path)?))
    }
}

impl OpenPart {
    fn write(&mut self, files: &PartFiles, mut bytes: &[u8]) -> Result<()> {
        let Some((format, buffer)) = &mut self.format else {
            let start_time = Instant::now();
            self.file.write(bytes)?;
            if let Some(trace) = files.trace {
                let record_count = match self.is_typed {
                    true => Framing::Lengths.records(bytes).count(),
                    false => memchr::memchr_iter(b'\n', bytes).count(),
                };
                trace.on_part_written(
                    self.name.resolve(files.job),
                    bytes.len() as u64,
                    record_count as u64,
                    start_time,
                );
            }
            return Ok(());
        };
        while !bytes.is_empty() {
            let (start_time, chunk_start) = (Instant::now(), bytes);
            call_format(files, self.name.resolve(files.job).name, buffer, |file| {
                format.write_records(&mut bytes, FORMAT_CHUNK_BYTES, file)
            })?;
            self.file.write(buffer)?;
            if let Some(trace) = files.trace {
                let record_count = for_each_record(&chunk_start[..chunk_start.len() - bytes.len()], |_, _| {});
                trace.on_part_written(self.name.resolve(files.job), buffer.len() as u64, record_count, start_time);
            }
            buffer.clear();
        }
        Ok(())
    }

    fn finish(mut self, files: &PartFiles) -> Result<()> {
        if let Some((format, buffer)) = &mut self.format {
            let start_time = Instant::now();
            call_format(files, self.name.resolve(files.job).name, buffer, |file| format.finish(file))?;
            self.file.write(buffer)?;
            if let Some(trace) = files.trace {
                trace.on_part_written(self.name.resolve(files.job), buffer.len() as u64, 0, start_time);
            }
        }
        files.bytes_written.fetch_add(self.file.finish()?, Relaxed);
        Ok(())
    }
}

fn call_format<T>(
    files: &PartFiles,
    name: PartName,
    bytes: &mut Vec<u8>,
    call: impl FnOnce(&mut PartFile) -> Result<T>,
) -> Result<T> {
    let (conf, codec) = (&files.environment.conf, files.job.settings.codec);
    let mut file = PartFile { bytes, conf, codec, binary_input_size: files.binary_input_size };
    catch_panic(|| call(&mut file)).flatten().with_context(|| format!("the output format failed for {name}"))
}

/// Calls `visit` with the key and value of each record in `bytes`, which are encoded for an output format. Returns the
/// record count.
fn for_each_record(
    mut bytes: &[u8],
    mut visit: impl FnMut(&[crate::record::field::Field], &[crate::record::field::Field]),
) -> u64 {
    let (mut key, mut value, mut record_count) = (Vec::new(), Vec::new(), 0);
    while !bytes.is_empty() {
        read_fields(&mut bytes, &mut key);
        read_fields(&mut bytes, &mut value);
        visit(&key, &value);
        record_count += 1;
    }
    record_count
}

/// Passes the `bytes` that a task wrote to `output` to the trace, if there is one, one file at a time.
pub(super) fn trace_task_output(
    execution: &Execution,
    worker_index: usize,
    (output, task, part): (usize, TaskKind, usize),
    bytes: &[u8],
) {
    let Some(trace) = execution.trace else { return };
    let name = execution.job.build_part_name(output, task, part);
    let trace_file = |base_path: &str, bytes: &[u8]| {
        let file = OutputFile { output, task, name: PartName { output: base_path, ..name } };
        trace.on_task_output(worker_index, file, &|| format_as_lines(&execution.environment, output, bytes));
    };
    if execution.job.spec.outputs[output].has_paths {
        split_chunks(bytes).for_each(|(base_path, bytes)| trace_file(base_path, bytes));
    } else {
        trace_file(name.output, bytes);
    }
}

/// Converts the `bytes` that a task wrote to one file of `output` to the lines that it would write without a format.
pub(crate) fn format_as_lines<'a>(environment: &Environment, output: usize, bytes: &'a [u8]) -> Cow<'a, [u8]> {
    if let Some(types) = environment.output_types.filter(|_| output == MAIN_OUTPUT) {
        let mut text = Vec::new();
        if let Err(error) = types.append_lines(bytes, &environment.output_separator, &mut text) {
            text.extend(format!("(cannot format the record: {error:#})\n").bytes());
        }
        return text.into();
    }
    if !environment.outputs[output].has_format {
        return bytes.into();
    }
    let mut lines = String::new();
    for_each_record(bytes, |key, value| {
        let parts = [key, value].into_iter().filter(|fields| !fields.is_empty());
        lines += &parts.map(|fields| fields.iter().join("\t")).join(&environment.output_separator);
        lines.push('\n');
    });
    lines.into_bytes().into()
}
