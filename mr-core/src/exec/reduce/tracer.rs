//! Runs a worker's reducers on behalf of a [`TraceSink`], which receives their times and the steps that it observes.

use std::{
    cell::Cell,
    time::{Duration, Instant},
};

use anyhow::Result;

use crate::{
    api::{Groups, ReduceContext, counters::Counter},
    exec::{ReduceStep, ReducerInterval, TraceSink},
    job::spec::ReduceRunner,
    record::Layout,
};

pub(super) struct ReduceTracer<'a> {
    pub sink: &'a dyn TraceSink,
    worker_index: usize,
    layout: Layout,
    /// Whether the sink may observe a group of the current key range.
    pub is_range_observed: Cell<bool>,
    /// The time spent in writing output during the current interval.
    pub write_time: Cell<Duration>,
}

impl<'a> ReduceTracer<'a> {
    pub fn new(sink: &'a dyn TraceSink, worker_index: usize, layout: Layout) -> Self {
        Self { sink, worker_index, layout, is_range_observed: Cell::default(), write_time: Cell::default() }
    }

    /// Observes `call`, which runs a reducer's `setup` or `cleanup`.
    pub fn run_step(
        &self,
        step: ReduceStep,
        context: &mut ReduceContext,
        call: impl FnOnce(&mut ReduceContext) -> Result<()>,
    ) -> Result<()> {
        self.measure_interval(context, |context| {
            self.start_step(context)?;
            call(context)?;
            self.finish_step(step, context)
        })
    }

    pub fn reduce(
        &self,
        reducer: &mut dyn ReduceRunner,
        groups: &mut Groups,
        context: &mut ReduceContext,
    ) -> Result<()> {
        self.measure_interval(context, |context| {
            if !self.is_range_observed.get() {
                return reducer.reduce_groups(groups, context);
            }
            while self.reduce_one_group(reducer, groups, context)? {}
            Ok(())
        })
    }

    /// Reduces the next group. Returns `false` if there is none within the limits of `groups`.
    fn reduce_one_group(
        &self,
        reducer: &mut dyn ReduceRunner,
        groups: &mut Groups,
        context: &mut ReduceContext,
    ) -> Result<bool> {
        let Some(key) = groups.next_key() else { return Ok(false) };
        let (offset, ordinal) = (groups.offset(), groups.ordinal());
        let is_observed = self.sink.should_observe_group(self.layout.split_key(key).1);
        if is_observed {
            self.start_step(context)?;
        }
        groups.with_one_group(|group| reducer.reduce_groups(group, context))?;
        let count = groups.ordinal() - ordinal;
        if is_observed {
            self.finish_step(ReduceStep::Group { records: groups.get_records_since(offset), count }, context)?;
        }
        Ok(count > 0)
    }

    fn start_step(&self, context: &mut ReduceContext) -> Result<()> {
        context.flush()?;
        self.sink.on_reduce_step_started(self.worker_index);
        Ok(())
    }

    fn finish_step(&self, step: ReduceStep, context: &mut ReduceContext) -> Result<()> {
        context.flush()?;
        self.sink.on_reduce_step_finished(self.worker_index, context.partition(), step);
        Ok(())
    }

    fn measure_interval(
        &self,
        context: &mut ReduceContext,
        run: impl FnOnce(&mut ReduceContext) -> Result<()>,
    ) -> Result<()> {
        let read_counts = |context: &ReduceContext| {
            [Counter::ReduceInputRecords, Counter::ReduceInputGroups]
                .map(|counter| context.counters.get_measured_value(counter))
        };
        let ([records_before, groups_before], start_time) = (read_counts(context), Instant::now());
        self.write_time.take();
        run(context)?;
        let [records_after, groups_after] = read_counts(context);
        let interval = ReducerInterval {
            partition: context.partition(),
            start_time,
            write_time: self.write_time.get(),
            record_count: records_after - records_before,
            group_count: groups_after - groups_before,
        };
        self.sink.on_reducer_interval(self.worker_index, interval);
        Ok(())
    }
}
