//! A simple, unoptimized in-memory engine for small input: map, sort a vector, combine, reduce.
//!
//! It calls a job's code through the same runners as the real engine, but the caller makes the choices that the real
//! engine makes for performance, such as when the combiner runs.

pub(crate) mod execution_variant;
pub(crate) mod input_sample;
mod owned_record;
pub(crate) mod spills;

use std::{
    cell::{Cell, RefCell},
    collections::BTreeMap,
    fmt,
};

use anyhow::{Context, Result, ensure};
use itertools::Itertools;

pub(crate) use self::owned_record::OwnedRecord;
use self::{
    execution_variant::{ExecutionVariant, MapVariant},
    input_sample::SampleFile,
    spills::combine_spills,
};
use crate::{
    api::{
        Environment, Groups, InMemoryStorage, InputSplit, MAIN_OUTPUT, MapOutput, MapTask, PartFile, ReduceContext,
        Splitting, TaskContext, TaskSink,
        counters::{Counter, Counters},
        split_chunks,
    },
    error::{JobError, TaskStep},
    exec::{
        Partitions, Reducers, format_as_lines, load_environment, map::bad_records::make_record_error,
        reduce::lifecycle::ReduceHooks,
    },
    job::{settings::ResolvedJob, spec::ReduceRunner},
    paths::job_file_names::TaskKind,
    util::{buffer::Buffer, escape::quote},
};

/// An encoded key and value that a mapper has written.
#[derive(Clone)]
pub(crate) struct MapRecord {
    pub key: Vec<u8>,
    pub value: Vec<u8>,
    /// The index of its input split.
    pub split: usize,
}

impl MapRecord {
    /// Its estimated memory use, including its allocations and its slot in a growing vector.
    pub fn memory_bytes(&self) -> usize {
        Self::estimate_memory(&self.key, &self.value)
    }

    pub fn estimate_memory(key: &[u8], value: &[u8]) -> usize {
        key.len() + value.len() + RECORD_OVERHEAD
    }
}

const RECORD_OVERHEAD: usize = 160;
/// A task's buffers are flushed at this size, so that [`Simulator::max_bytes`] is enforced promptly.
const BUFFER_BYTES: usize = 64 << 10;

/// The error of a run that writes more than [`Simulator::max_bytes`].
#[derive(Debug)]
pub(crate) struct OutputLimitExceeded;

impl fmt::Display for OutputLimitExceeded {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("the job's output for the sample exceeds the check's share of --memory")
    }
}

/// The bytes of each file, keyed by (output index, whether a reducer wrote it, part number).
type OutputFileMap = BTreeMap<(usize, bool, usize), Vec<u8>>;

/// The output of the map phase.
#[derive(Clone, Default)]
pub(crate) struct MapResult {
    /// For the shuffle, the earliest first.
    pub records: Vec<MapRecord>,
    splits: Vec<InputSplit>,
    files: OutputFileMap,
    pub counters: Counters,
}

impl From<Vec<MapRecord>> for MapResult {
    fn from(records: Vec<MapRecord>) -> Self {
        Self { records, ..Self::default() }
    }
}

/// The output of a simulated run.
pub(crate) struct SimulationResult {
    /// The lines of each part file of the main output. A map-only run has one.
    pub parts: Vec<String>,
    /// The lines of each named output and each base output path, in the order of their files' names.
    pub named_outputs: BTreeMap<String, String>,
    /// The main output's files that have records, by name, as they would be stored without compression.
    pub part_files: BTreeMap<String, Vec<u8>>,
    pub counters: Counters,
}

pub(crate) struct Simulator<'a> {
    pub job: &'a ResolvedJob<'a>,
    environment: Environment,
    /// The memory limit for a run's map output, and separately for its reduce output.
    pub max_bytes: usize,
    /// The number of mappers and reducers that have been started so far.
    pub task_count: Cell<usize>,
}

/// A task sink that buffers all output in memory.
#[derive(Default)]
struct MemorySink {
    /// Batches for the shuffle.
    batches: RefCell<Buffer>,
    files: RefCell<OutputFileMap>,
    is_reducing: bool,
    /// The unused part of the memory limit.
    remaining_bytes: Cell<usize>,
}

impl MemorySink {
    fn reserve_bytes(&self, bytes: usize) -> Result<()> {
        ensure!(bytes <= self.remaining_bytes.get(), OutputLimitExceeded);
        self.remaining_bytes.set(self.remaining_bytes.get() - bytes);
        Ok(())
    }
}

impl TaskSink for MemorySink {
    fn accept_records(&self, records: &mut Buffer, count: usize) -> Result<()> {
        self.reserve_bytes(records.len() + count * RECORD_OVERHEAD)?;
        self.batches.borrow_mut().append_long_slice(records);
        Ok(())
    }

    fn accept_output(&self, output: usize, part: usize, bytes: &mut Buffer) -> Result<()> {
        // Output is held as bytes, as a file, as text and as lines.
        self.reserve_bytes(4 * bytes.len())?;
        self.files.borrow_mut().entry((output, self.is_reducing, part)).or_default().extend_from_slice(bytes);
        Ok(())
    }
}

impl<'a> Simulator<'a> {
    pub fn new(job: &'a ResolvedJob<'a>) -> Result<Self> {
        let environment = Environment { is_dry_run: true, ..load_environment(job)? };
        Ok(Self { job, environment, max_bytes: usize::MAX, task_count: Cell::new(0) })
    }

    /// Runs the job on `files`. `injected_records` bypass the mapper, and precede all map output.
    pub fn run(
        &self,
        files: &[SampleFile],
        injected_records: &[MapRecord],
        variant: ExecutionVariant,
    ) -> Result<SimulationResult> {
        let mut map_result = self.map(files, variant.mapping)?;
        map_result.records.splice(0..0, injected_records.iter().cloned());
        self.finish(map_result, variant)
    }

    /// Runs all the phases after the map phase.
    pub fn finish(&self, map_result: MapResult, variant: ExecutionVariant) -> Result<SimulationResult> {
        let MapResult { records, splits, files, mut counters } = map_result;
        let sorted_run = match variant.reducers {
            0 => Buffer::default(),
            _ => self.shuffle(records, &splits, variant, &mut counters)?,
        };
        self.finish_sorted_run(&sorted_run, files, counters, variant)
    }

    /// Runs one reducer on `groups` in the given order, which need not be key order.
    pub fn reduce_in_order(&self, groups: &[Vec<MapRecord>]) -> Result<SimulationResult> {
        let (variant, mut counters, mut records) =
            (ExecutionVariant::baseline(1), Counters::default(), Buffer::default());
        for group in groups {
            records.append_long_slice(&self.shuffle(group.clone(), &[], variant, &mut counters)?);
        }
        self.finish_sorted_run(&records, OutputFileMap::new(), counters, variant)
    }

    /// Reduces `sorted_run`, and adds the output to the map phase's `files` and `counters`.
    fn finish_sorted_run(
        &self,
        sorted_run: &[u8],
        files: OutputFileMap,
        mut counters: Counters,
        variant: ExecutionVariant,
    ) -> Result<SimulationResult> {
        let sink = MemorySink {
            files: files.into(),
            is_reducing: true,
            remaining_bytes: self.max_bytes.into(),
            ..MemorySink::default()
        };
        if variant.reducers > 0 {
            counters.merge(&self.reduce(sorted_run, variant, &sink)?);
        }

        let outputs = &self.job.spec.outputs;
        let mut parts = vec![String::new(); variant.reducers.max(1)];
        let mut named_outputs: BTreeMap<_, _> = outputs[1..]
            .iter()
            .filter(|output| !output.has_paths)
            .map(|output| (output.name.clone(), String::new()))
            .collect();
        let mut part_files = BTreeMap::new();
        for ((output, is_reduced, part), bytes) in sink.files.take() {
            let task = if is_reduced { TaskKind::Reduce } else { TaskKind::Map };
            let name = self.job.build_part_name(output, task, part);
            let mut files = BTreeMap::<&str, Vec<u8>>::new();
            if outputs[output].has_paths {
                split_chunks(&bytes).for_each(|(path, bytes)| files.entry(path).or_default().extend_from_slice(bytes));
            } else {
                files.insert(&outputs[output].name, bytes);
            }
            for (output_name, bytes) in files {
                let stored_bytes =
                    self.encode_file(output, &bytes).with_context(|| format!("the output format failed for {name}"))?;
                part_files.extend((output == MAIN_OUTPUT).then(|| (name.to_string(), stored_bytes)));
                let text = match output {
                    MAIN_OUTPUT => &mut parts[if is_reduced { part } else { 0 }],
                    _ => named_outputs.entry(output_name.into()).or_default(),
                };
                *text += &String::from_utf8_lossy(&format_as_lines(&self.environment, output, &bytes));
            }
        }
        counters.check_limits()?;
        Ok(SimulationResult { parts, named_outputs, part_files, counters })
    }

    /// Encodes `records` with the output format of `output`.
    fn encode_file(&self, output: usize, mut records: &[u8]) -> Result<Vec<u8>> {
        let Some(prototype) = &self.job.spec.outputs[output].format else { return Ok(records.into()) };
        let mut bytes = Vec::new();
        let mut file = PartFile { bytes: &mut bytes, conf: &self.environment.conf, codec: None, binary_input_size: 0 };
        let mut format = prototype.start(&mut file)?;
        format.write_records(&mut records, usize::MAX, &mut file)?;
        format.finish(&mut file)?;
        Ok(bytes)
    }

    /// Returns the file index, the split and the records of each mapper.
    fn assign_records<'f>(
        &self,
        files: &'f [SampleFile],
        mapping: MapVariant,
    ) -> Vec<(usize, InputSplit, &'f [OwnedRecord])> {
        let mut tasks = Vec::new();
        for (file_index, file) in files.iter().enumerate() {
            let splits = match mapping.splits_per_file {
                Some(max_splits) => file.resplit(max_splits, tasks.len()),
                None => file.assign_to_splits(),
            };
            // A file that cannot seek is one split, within which the engine restarts the mapper.
            let records_per_mapper = match self.job.reader_configs[file.mapper].splitting {
                Splitting::ByRecords(count) => count as usize,
                _ => usize::MAX,
            };
            for (split, records) in splits {
                // An empty split has a mapper too, for its setup and cleanup.
                let chunks = records.chunks(records_per_mapper).pad_using(1, |_| &[]);
                tasks.extend(chunks.map(|records| (file_index, split.clone(), records)));
            }
        }
        tasks
    }

    pub fn map(&self, files: &[SampleFile], mapping: MapVariant) -> Result<MapResult> {
        let (spec, splits) = (self.job.spec, self.assign_records(files, mapping));
        self.task_count.set(self.task_count.get() + splits.len());
        let sink = MemorySink { remaining_bytes: self.max_bytes.into(), ..MemorySink::default() };
        let describe_split = |split: usize| splits[split].1.clone();
        let output = if self.job.reducer_count == 0 { MapOutput::Print(spec.write_batch) } else { MapOutput::Shuffle };
        let context = TaskContext::new(&self.environment, &sink, BUFFER_BYTES);
        let mut task = MapTask::new(context, output, BUFFER_BYTES, spec.hadoop_size_delta());
        task.describe_split = &describe_split;

        let (mut map_records, mut line_counts) = (Vec::new(), vec![0; files.len()]);
        for (split, &(file_index, _, records)) in splits.iter().enumerate() {
            let part = if spec.api.has_part_per_split() { split } else { file_index };
            (task.split, task.file, task.context.part) = (split, &files[file_index].label, part);
            let records = if mapping.skips_records { &[] } else { records };
            self.map_split(&files[file_index], records, mapping, &mut line_counts[file_index], &mut task)?;
            let mut batches = sink.batches.borrow_mut();
            let records = spec.framing.records(&batches);
            map_records.extend(records.map(|(key, value)| MapRecord { key: key.into(), value: value.into(), split }));
            batches.clear();
        }
        let splits = splits.iter().map(|(_, split, _)| split.clone()).collect();
        Ok(MapResult { records: map_records, splits, files: sink.files.take(), counters: task.context.counters })
    }

    fn map_split(
        &self,
        file: &SampleFile,
        records: &[OwnedRecord],
        mapping: MapVariant,
        line: &mut u64,
        task: &mut MapTask,
    ) -> Result<()> {
        let (format, mapper_error) =
            (&self.job.reader_configs[file.mapper], |step| JobError::Mapper { file: file.label.clone(), step });
        let mut mapper = self.job.spec.inputs[file.mapper].mapper.clone_box();
        mapper.setup(task).with_context(|| mapper_error(TaskStep::Setup))?;
        let clone_count = if mapper.is_parallel() { mapping.clone_count } else { 0 };
        let mut clones = (0..clone_count).map(|_| mapper.clone_box()).collect_vec();
        for (index, record) in records.iter().enumerate() {
            let line_number = *line + record.skipped_line_count + 1;
            *line += record.skipped_line_count + record.line_count;
            let current_mapper = if clones.is_empty() { &mut mapper } else { &mut clones[index % clone_count] };
            let mut skipped_count = 0;
            let mut skip_record = |_, cause| match self.job.settings.input.skips_error(&cause) {
                true => {
                    skipped_count += 1;
                    Ok(())
                }
                false => Err(cause),
            };
            let record_result =
                record.as_block(format, |block| current_mapper.map(block, 0..1, task, &mut skip_record));
            task.context.counters.add(Counter::BadRecords, skipped_count);
            task.context.counters.add(Counter::MapInputRecords, 1);
            match record_result {
                Ok(()) => {}
                Err((_, cause)) => {
                    let location = format.locate_record(line_number, record.offset);
                    return Err(make_record_error(
                        file.label.clone(),
                        location,
                        quote(&format.display_record(&record.bytes)),
                        cause,
                    ));
                }
            }
        }
        mapper.cleanup(task).with_context(|| mapper_error(TaskStep::Cleanup))?;
        task.flush()
    }

    /// Partitions, sorts and combines. Returns the records in the layout of a sorted run.
    fn shuffle(
        &self,
        mut records: Vec<MapRecord>,
        splits: &[InputSplit],
        variant: ExecutionVariant,
        counters: &mut Counters,
    ) -> Result<Buffer> {
        let layout = self.job.compute_layout_for(variant.reducers);
        for record in records.iter_mut().filter(|_| layout.is_partitioned) {
            record.key = layout
                .sorted_key(self.job.compute_partition(&record.key, &record.value, variant.reducers)?, &record.key);
        }
        records.reverse();
        if let Some(combiner) = self.job.get_spill_combiner_for(variant.reducers) {
            records = combine_spills(combiner, layout, records, variant.combining, splits, counters)?;
        }
        records.sort_by(|a, b| a.key.cmp(&b.key));
        let (mut sorted_run, mut combined_value) = (Buffer::default(), Buffer::default());
        for key_records in records.chunk_by(|a, b| a.key == b.key) {
            let mut records = variant.order.apply(key_records);
            if let Some(combiner) = self.job.get_combiner_for(variant.reducers) {
                let key = layout.split_key(&key_records[0].key).1;
                records = variant.combining.apply(combiner, key, records, &mut combined_value, counters)?;
            }
            for record in records {
                layout.run_framing().append(
                    &mut sorted_run,
                    |out| out.append(&record.key),
                    |out| out.append(&record.value),
                );
            }
        }
        Ok(sorted_run)
    }

    fn reduce(&self, sorted_run: &[u8], variant: ExecutionVariant, sink: &MemorySink) -> Result<Counters> {
        let layout = self.job.compute_layout_for(variant.reducers);
        let partitions = Partitions {
            layout,
            count: variant.reducers,
            record_count: layout.run_framing().iter_offsets(sorted_run).count() as u64,
        };
        self.task_count.set(self.task_count.get() + variant.reducers);
        let round_robin_clones = RoundRobinClones { count: variant.reducer_clone_count, clones: RefCell::default() };
        let has_clones = variant.reducer_clone_count > 0 && self.job.spec.reducer.is_parallel();
        let hooks: &dyn ReduceHooks = if has_clones { &round_robin_clones } else { &() };
        let mut context = ReduceContext::new(TaskContext::new(&self.environment, sink, BUFFER_BYTES));
        let mut reducers = Reducers::new(&*self.job.spec.reducer, 0..variant.reducers);
        reducers.reduce(
            &partitions,
            &mut Groups::new(sorted_run, &layout, 0, &InMemoryStorage),
            &mut context,
            hooks,
        )?;
        reducers.finish(partitions.record_count, &mut context, hooks)?;
        Ok(context.task.counters)
    }
}

/// Distributes a partition's keys round-robin among clones of its reducer, as the real engine's threads do with key
/// ranges.
struct RoundRobinClones {
    count: usize,
    clones: RefCell<Vec<Box<dyn ReduceRunner>>>,
}

impl ReduceHooks for RoundRobinClones {
    fn reduce(&self, reducer: &mut dyn ReduceRunner, groups: &mut Groups, context: &mut ReduceContext) -> Result<()> {
        let mut clones = self.clones.borrow_mut();
        clones.resize_with(self.count, || reducer.clone_box());
        clones.rotate_left(1);
        groups.with_one_group(|group| clones[0].reduce_groups(group, context))
    }

    fn run_cleanup(&self, reducer: &mut dyn ReduceRunner, context: &mut ReduceContext) -> Result<()> {
        self.clones.take();
        reducer.run_cleanup(context)
    }
}
