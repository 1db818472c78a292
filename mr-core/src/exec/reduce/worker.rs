//! A reduce phase worker, which merges and reduces one key range at a time.
//!
//! Key ranges acquire a partition group's reducers in order, so each reducer sees its partition's keys in order. A
//! range within one partition of a parallel reducer only clones the reducer, and releases the lock immediately.

use std::{
    cell::Cell,
    sync::{Arc, PoisonError},
    time::Instant,
};

use anyhow::{Result, ensure};

use super::{
    OrderedOutput,
    lifecycle::{Partitions, ReduceHooks},
    partition_groups::{PartitionGroup, PartitionGroupScheduler},
    sync::RwLockReadGuard,
    tracer::ReduceTracer,
};
use crate::{
    api::{Groups, ReduceContext, TaskContext, TaskSink, counters::Counters},
    exec::{Execution, ReduceStep, part_writer::trace_task_output},
    input::Position,
    job::spec::ReduceRunner,
    paths::job_file_names::TaskKind,
    shuffle::{KeyRange, KeyRangePartitioner, MergedRange, Merger},
    util::{buffer::Buffer, workers::Stopped},
};

pub(super) struct ReduceWorker<'a> {
    execution: &'a Execution<'a>,
    worker_index: usize,
    ranges: &'a KeyRangePartitioner<'a>,
    partitions: Partitions,
    output: &'a OrderedOutput<'a>,
    /// The position of the current key range.
    position: Cell<Position>,
    tracer: Option<ReduceTracer<'a>>,
}

/// State that a worker reuses across key ranges.
struct WorkerState<'c> {
    context: ReduceContext<'c>,
    merger: Merger,
    /// The worker's clone of a parallel reducer, and that reducer's partition.
    reducer_clone: Option<(usize, Box<dyn ReduceRunner>)>,
}

impl<'a> ReduceWorker<'a> {
    pub fn new(
        execution: &'a Execution<'a>,
        worker_index: usize,
        ranges: &'a KeyRangePartitioner<'a>,
        partitions: Partitions,
        output: &'a OrderedOutput<'a>,
    ) -> Self {
        Self {
            execution,
            worker_index,
            ranges,
            partitions,
            output,
            position: Cell::default(),
            tracer: execution.trace.map(|sink| ReduceTracer::new(sink, worker_index, partitions.layout)),
        }
    }

    pub fn run(&self, scheduler: &PartitionGroupScheduler) -> Result<Counters> {
        let task = TaskContext::new(&self.execution.environment, self, self.execution.plan.output_buffer_bytes);
        let mut state =
            WorkerState { context: ReduceContext::new(task), merger: Merger::default(), reducer_clone: None };
        let mut current_group: Option<Arc<PartitionGroup>> = None;
        while let Some((partition_group, range, position)) = scheduler.next(current_group.take())? {
            self.position.set(position);
            if position.step == 0 {
                self.output.begin_sequence(position, partition_group.partitions.clone())?;
            }
            if let Some(tracer) = &self.tracer {
                tracer.is_range_observed.set(tracer.sink.should_observe_range(&range));
            }
            let hooks = WorkerHooks { tracer: self.tracer.as_ref(), partition_group: &partition_group };
            match self.find_parallel_partition(&range)? {
                Some(partition) => self.reduce_with_clone(partition, &range, &hooks, &mut state)?,
                None => self.reduce_sequentially(&range, &hooks, &mut state)?,
            }
            state.context.flush()?;
            let next_position = match range.is_last {
                true => Position { split: position.split + 1, step: 0 },
                false => Position { step: position.step + 1, ..position },
            };
            self.output.finish_position(position, next_position, range.is_last)?;
            current_group = Some(partition_group);
        }
        Ok(state.context.task.counters)
    }

    /// Returns the only partition of `range`, if a clone of the reducer can process the whole range.
    fn find_parallel_partition(&self, range: &KeyRange) -> Result<Option<usize>> {
        if range.is_last || !self.execution.job.spec.reducer.is_parallel() {
            return Ok(None);
        }
        let ([start_key, end_key], ordinals) = (range.bounds(), self.ranges.resolve_ordinals(range)?);
        let partition = self.partitions.get_partition(start_key, ordinals.start);
        Ok((partition == self.partitions.get_partition(end_key, ordinals.end)).then_some(partition))
    }

    fn reduce_with_clone(
        &self,
        partition: usize,
        range: &KeyRange,
        hooks: &WorkerHooks,
        state: &mut WorkerState,
    ) -> Result<()> {
        let WorkerState { context, merger, reducer_clone } = state;
        context.records_before = self.ranges.resolve_ordinals(range)?.start;
        let mut reducers = hooks.partition_group.reducers.acquire(self.position.get().step)?;
        let reducer = reducers.advance_to(partition, context, hooks)?;
        let (_, reducer_clone) = match reducer_clone {
            Some(cached_clone) if cached_clone.0 == partition => cached_clone,
            cache_slot => cache_slot.insert((partition, reducer.clone_box())),
        };
        let mut clone_guard = ActiveCloneGuard {
            _guard: hooks.partition_group.active_clones.read().unwrap_or_else(PoisonError::into_inner),
            cancel_on_drop: Some(hooks.partition_group),
        };
        reducers.release();
        self.merge_and_reduce(range, merger, |merged_range| {
            hooks.reduce(&mut **reducer_clone, &mut merged_range.groups(), context)
        })?;
        clone_guard.cancel_on_drop = None;
        Ok(())
    }

    fn reduce_sequentially(&self, range: &KeyRange, hooks: &WorkerHooks, state: &mut WorkerState) -> Result<()> {
        let WorkerState { context, merger, .. } = state;
        self.merge_and_reduce(range, merger, |merged_range| {
            let (mut reducers, mut groups) =
                (hooks.partition_group.reducers.acquire(self.position.get().step)?, merged_range.groups());
            reducers.reduce(&self.partitions, &mut groups, context, hooks)?;
            if range.is_last {
                reducers.finish(groups.ordinal(), context, hooks)?;
            }
            reducers.release();
            Ok(())
        })
    }

    fn merge_and_reduce(
        &self,
        range: &KeyRange,
        merger: &mut Merger,
        reduce: impl FnOnce(&MergedRange) -> Result<()>,
    ) -> Result<()> {
        let start_time = Instant::now();
        let merged_range = merger.merge(self.ranges, range)?;
        if let Some(trace) = self.execution.trace {
            trace.on_range_merged(self.worker_index, &merged_range, start_time);
        }
        reduce(&merged_range)?;
        self.execution.progress.on_progress(merged_range.records().len() as u64);
        merged_range.finish()
    }
}

/// Blocks a reducer's cleanup while a clone is running, and cancels the cleanup if the clone fails.
struct ActiveCloneGuard<'s, 'a> {
    cancel_on_drop: Option<&'s PartitionGroup<'a>>,
    _guard: RwLockReadGuard<'s, ()>,
}

impl Drop for ActiveCloneGuard<'_, '_> {
    fn drop(&mut self) {
        self.cancel_on_drop.inspect(|partition_group| partition_group.reducers.mark_cancelled());
    }
}

impl TaskSink for ReduceWorker<'_> {
    fn accept_output(&self, output: usize, part: usize, bytes: &mut Buffer) -> Result<()> {
        let Some(tracer) = &self.tracer else { return self.output.write(self.position.get(), output, part, bytes) };
        trace_task_output(self.execution, self.worker_index, (output, TaskKind::Reduce, part), bytes);
        let start_time = Instant::now();
        self.output.write(self.position.get(), output, part, bytes)?;
        tracer.write_time.set(tracer.write_time.get() + start_time.elapsed());
        Ok(())
    }
}

struct WorkerHooks<'h, 'w, 's> {
    tracer: Option<&'h ReduceTracer<'w>>,
    partition_group: &'h PartitionGroup<'s>,
}

impl ReduceHooks for WorkerHooks<'_, '_, '_> {
    fn run_setup(&self, reducer: &mut dyn ReduceRunner, context: &mut ReduceContext) -> Result<()> {
        match self.tracer {
            Some(tracer) => tracer.run_step(ReduceStep::Setup, context, |context| reducer.run_setup(context)),
            None => reducer.run_setup(context),
        }
    }

    fn reduce(&self, reducer: &mut dyn ReduceRunner, groups: &mut Groups, context: &mut ReduceContext) -> Result<()> {
        match self.tracer {
            Some(tracer) => tracer.reduce(reducer, groups, context),
            None => reducer.reduce_groups(groups, context),
        }
    }

    fn run_cleanup(&self, reducer: &mut dyn ReduceRunner, context: &mut ReduceContext) -> Result<()> {
        drop(self.partition_group.active_clones.write());
        ensure!(!self.partition_group.reducers.is_cancelled(), Stopped);
        match self.tracer {
            Some(tracer) => tracer.run_step(ReduceStep::Cleanup, context, |context| reducer.run_cleanup(context)),
            None => reducer.run_cleanup(context),
        }
    }
}
