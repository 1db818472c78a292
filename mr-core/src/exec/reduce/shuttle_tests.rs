//! Tests the ticket lock, the ordered output and the whole reduce phase under controlled thread schedules.
#![expect(clippy::duplicate_mod, reason = "these copies use shuttle's locks")]

#[path = "../ordered_output.rs"]
mod ordered_output;
#[path = "partition_groups.rs"]
mod partition_groups;
#[path = "ticket_lock.rs"]
mod ticket_lock;
#[path = "worker.rs"]
mod worker;

use std::{
    fs,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::SeqCst},
    },
};

use anyhow::{Result, ensure};
use itertools::Itertools;

use self::{
    ordered_output::OrderedOutput, partition_groups::PartitionGroupScheduler, sync::atomic::AtomicUsize,
    ticket_lock::TicketLock, worker::ReduceWorker,
};
use super::{lifecycle, lifecycle::Partitions, tracer};
use crate::{
    Job, MapContext, Mapper, Options, Partitioner, ReduceContext, Reducer, TextInputFormat, Values,
    api::MAIN_OUTPUT,
    exec::{self, Execution, PartFiles, PartWriter},
    input::Position,
    job::settings::ResolvedJob,
    paths::job_file_names::TaskKind,
    util::{
        buffer::Buffer,
        shuttle_support::{explore_schedules, run_workers, sync},
        workers::Stopped,
    },
};

const WORKER_COUNT: usize = 4;
const KEY_COUNT: u64 = 60;
/// With this many reducers, each partition group has two partitions.
const GROUPED_REDUCER_COUNT: usize = 34;

#[test]
fn tickets_are_served_in_order() {
    explore_schedules(200, || {
        let lock = TicketLock::new(Vec::new());
        run_workers(WORKER_COUNT, |worker| {
            for ticket in [worker, worker + WORKER_COUNT] {
                let mut guard = lock.acquire(ticket as u64).unwrap();
                guard.push(ticket);
                guard.release();
            }
        });
        assert_eq!(*lock.acquire(2 * WORKER_COUNT as u64).unwrap(), Vec::from_iter(0..2 * WORKER_COUNT));
    });
}

#[test]
fn cancel_wakes_all_waiting_threads() {
    explore_schedules(200, || {
        let lock = TicketLock::new(());
        run_workers(WORKER_COUNT, |worker| match worker {
            0 => lock.cancel(),
            ticket => assert!(lock.acquire(ticket as u64).is_err_and(|error| error.is::<Stopped>())),
        });
    });
}

/// Writes the keys `0..KEY_COUNT` for its only line.
#[derive(Clone)]
struct KeyMapper;

impl Mapper for KeyMapper {
    type Input = TextInputFormat;
    type Key = u64;
    type Value = u64;

    fn map(&mut self, _: u64, _: &str, context: &mut MapContext<Self>) -> Result<()> {
        (0..KEY_COUNT).for_each(|key| context.write(key, key));
        Ok(())
    }
}

struct ModuloPartitioner;

impl Partitioner<u64> for ModuloPartitioner {
    fn partition(&self, key: u64, reducer_count: usize) -> usize {
        key as usize % reducer_count
    }
}

/// Writes its keys, and in `cleanup` the number of keys that it and its clones have reduced.
#[derive(Clone, Default)]
struct CountingReducer<const PARALLEL: bool> {
    key_count: Arc<AtomicUsize>,
    failing_key: Option<u64>,
    /// Set by a `cleanup` of partition 0.
    has_cleaned_up: Arc<AtomicBool>,
}

impl<const PARALLEL: bool> Reducer for CountingReducer<PARALLEL> {
    type Key = u64;
    type Value = u64;
    const PARALLEL: bool = PARALLEL;

    fn setup(&mut self, context: &mut ReduceContext) -> Result<()> {
        self.key_count = Arc::default();
        context.write("setup", ());
        Ok(())
    }

    fn reduce(&mut self, key: u64, _: Values<Self>, context: &mut ReduceContext) -> Result<()> {
        self.key_count.fetch_add(1, SeqCst);
        ensure!(self.failing_key != Some(key), "injected failure");
        context.write(key, ());
        Ok(())
    }

    fn cleanup(&mut self, context: &mut ReduceContext) -> Result<()> {
        self.has_cleaned_up.fetch_or(context.partition() == 0, SeqCst);
        context.write("cleanup", self.key_count.load(SeqCst));
        Ok(())
    }
}

/// Runs a job on one thread, with `reduce_phase` in place of its reduce phase. Returns the text of each part file.
fn run_job(
    reducer: impl Reducer<Key = u64, Value = u64>,
    reducer_count: usize,
    output_buffer_bytes: usize,
    reduce_phase: impl FnOnce(&Execution, &PartFiles) -> Result<()>,
) -> Result<Vec<String>> {
    let directory = tempfile::tempdir()?;
    let (input_path, output_path) = (directory.path().join("in"), directory.path().join("out"));
    fs::write(&input_path, "line\n")?;
    // The small shuffle memory yields key ranges of a few keys each.
    let options = Options {
        threads: Some(1),
        shuffle_memory: Some(4096),
        no_sync: true,
        ..Options::new([input_path], &output_path)
    };
    let job = Job::new("test", KeyMapper).partitioner(ModuloPartitioner).reducer(reducer).reducers(reducer_count);
    let job = ResolvedJob::new(&job.spec, &options)?;
    let input = exec::list_input(&job)?;
    let mut execution = Execution::new(&job, &input, &(), None)?;
    execution.plan.output_buffer_bytes = output_buffer_bytes;
    let committer = exec::prepare_output(&job, &input)?;
    let parts = PartFiles::new(&job, &execution.environment, &committer, execution.plan.part, None);
    reduce_phase(&execution, &parts)?;
    committer.commit()?;
    (0..reducer_count).map(|part| Ok(fs::read_to_string(output_path.join(format!("part-r-{part:05}")))?)).collect()
}

/// Runs the map phase, and then the engine's reduce workers on shuttle's threads.
fn map_and_reduce(execution: &Execution, parts: &PartFiles) -> Result<()> {
    exec::map::map(execution, None)?;
    let (job, (ranges, _)) = (execution.job, execution.merge_runs()?);
    assert!(ranges.estimate_range_count() > WORKER_COUNT);
    let partitions =
        Partitions { layout: job.compute_layout(), count: job.reducer_count, record_count: ranges.record_count() };
    let scheduler = PartitionGroupScheduler::new(&ranges, &*job.spec.reducer, &partitions, WORKER_COUNT)?;
    assert_eq!(scheduler.group_count, job.reducer_count.min(GROUPED_REDUCER_COUNT / 2));
    let output = OrderedOutput::new(parts, TaskKind::Reduce, execution, WORKER_COUNT);
    let results = run_workers(WORKER_COUNT, |worker| {
        ReduceWorker::new(execution, worker, &ranges, partitions, &output)
            .run(&scheduler)
            .inspect_err(|_| scheduler.stop())
    });
    let error = results.into_iter().filter_map(Result::err).min_by_key(|error| error.is::<Stopped>());
    error.map_or_else(|| output.finish(), Err)
}

fn assert_parts_are_complete_and_ordered<const PARALLEL: bool>(reducer_count: usize) {
    let parts = run_job(CountingReducer::<PARALLEL>::default(), reducer_count, 32 << 10, map_and_reduce).unwrap();
    for (partition, actual) in parts.iter().enumerate() {
        let keys = (partition as u64..KEY_COUNT).step_by(reducer_count).collect_vec();
        assert_eq!(*actual, format!("setup\n{}\ncleanup\t{}\n", keys.iter().join("\n"), keys.len()));
    }
}

#[test]
fn reducer_output_is_complete_and_sorted() {
    for reducer_count in [1, 3, GROUPED_REDUCER_COUNT] {
        explore_schedules(25, move || assert_parts_are_complete_and_ordered::<false>(reducer_count));
        explore_schedules(25, move || assert_parts_are_complete_and_ordered::<true>(reducer_count));
    }
}

fn assert_failure_stops_workers<const PARALLEL: bool>(reducer_count: usize) {
    // The key belongs to partition 0, shortly before its last key range.
    let reducer = CountingReducer::<PARALLEL> { failing_key: Some(42), ..CountingReducer::default() };
    let error = run_job(reducer.clone(), reducer_count, 32 << 10, map_and_reduce).unwrap_err();
    assert_eq!(error.root_cause().to_string(), "injected failure");
    assert!(!reducer.has_cleaned_up.load(SeqCst), "cleanup ran on an incomplete partition");
}

#[test]
fn a_failure_stops_all_workers_and_cancels_the_cleanup() {
    for reducer_count in [1, 3] {
        explore_schedules(25, move || assert_failure_stops_workers::<false>(reducer_count));
        explore_schedules(25, move || assert_failure_stops_workers::<true>(reducer_count));
    }
}

const STEP_COUNT: u64 = 4;

/// Writes two lines at each of `STEP_COUNT` positions in each part.
fn write_positions(execution: &Execution, parts: &PartFiles) -> Result<()> {
    let output = OrderedOutput::new(parts, TaskKind::Reduce, execution, WORKER_COUNT);
    let positions = sync::Mutex::new((0..execution.job.reducer_count).cartesian_product(0..STEP_COUNT));
    let next_position = || sync::lock(&positions).next().map(|(split, step)| Position { split, step });
    let results = run_workers(WORKER_COUNT, |_| {
        let mut bytes = Buffer::default();
        while let Some(position @ Position { split: part, step }) = next_position() {
            if step == 0 {
                output.begin_sequence(position, part..part + 1)?;
            }
            for line in 0..2 {
                bytes.clear();
                bytes.append(format!("{part} {step} {line}\n").as_bytes());
                output.write(position, MAIN_OUTPUT, part, &mut bytes)?;
            }
            output.finish_position(position, Position { step: step + 1, ..position }, step + 1 == STEP_COUNT)?;
        }
        Ok(())
    });
    results.into_iter().collect::<Result<()>>()?;
    output.finish()
}

#[test]
fn output_is_ordered_whether_it_is_spilled_or_queued() {
    // Queued output may fill no buffer, two buffers, or any number.
    for output_buffer_bytes in [16, 32 << 10, 1 << 20] {
        explore_schedules(40, move || {
            let parts = run_job(CountingReducer::<false>::default(), 2, output_buffer_bytes, write_positions).unwrap();
            for (part, actual) in parts.iter().enumerate() {
                let lines = (0..STEP_COUNT).cartesian_product(0..2);
                assert_eq!(*actual, lines.map(|(step, line)| format!("{part} {step} {line}\n")).join(""));
            }
        });
    }
}
