//! Runs the lifecycle of the reducers of adjacent partitions: setup, groups, cleanup.

use std::ops::Range;

use anyhow::Result;

use crate::{
    api::{Groups, ReduceContext},
    job::spec::ReduceRunner,
    record::Layout,
};

/// Maps a sorted record to its partition.
#[derive(Clone, Copy)]
pub(crate) struct Partitions {
    pub layout: Layout,
    pub count: usize,
    /// The total record count of all partitions.
    pub record_count: u64,
}

impl Partitions {
    /// Returns the partition of the group whose first record has the sorted key `key` and the index `ordinal`.
    ///
    /// In a total order, the records are divided equally among the partitions, and a group belongs to the partition of
    /// its first record.
    pub fn get_partition(&self, key: &[u8], ordinal: u64) -> usize {
        if self.layout.is_partitioned || self.count == 1 {
            return self.layout.split_key(key).0;
        }
        let partition = u128::from(ordinal) * self.count as u128 / u128::from(self.record_count.max(1));
        (partition as usize).min(self.count - 1)
    }

    /// In a total order, the ordinal from which groups belong to `partition` or a later one.
    pub fn compute_first_ordinal(&self, partition: usize) -> u64 {
        (partition as u128 * u128::from(self.record_count)).div_ceil(self.count as u128) as u64
    }
}

/// Hooks around a reducer's calls.
pub(crate) trait ReduceHooks {
    fn run_setup(&self, reducer: &mut dyn ReduceRunner, context: &mut ReduceContext) -> Result<()> {
        reducer.run_setup(context)
    }

    fn reduce(&self, reducer: &mut dyn ReduceRunner, groups: &mut Groups, context: &mut ReduceContext) -> Result<()> {
        reducer.reduce_groups(groups, context)
    }

    fn run_cleanup(&self, reducer: &mut dyn ReduceRunner, context: &mut ReduceContext) -> Result<()> {
        reducer.run_cleanup(context)
    }
}

impl ReduceHooks for () {}

pub(crate) struct Reducers<'a> {
    prototype: &'a dyn ReduceRunner,
    /// The partitions whose reducer has not started.
    remaining_partitions: Range<usize>,
    /// The reducer of the partition before `remaining_partitions`.
    current_reducer: Option<Box<dyn ReduceRunner>>,
}

impl<'a> Reducers<'a> {
    pub fn new(prototype: &'a dyn ReduceRunner, partitions: Range<usize>) -> Self {
        Self { prototype, remaining_partitions: partitions, current_reducer: None }
    }

    /// Reduces `groups`, which may belong to any unfinished partition.
    pub fn reduce(
        &mut self,
        partitions: &Partitions,
        groups: &mut Groups,
        context: &mut ReduceContext,
        hooks: &dyn ReduceHooks,
    ) -> Result<()> {
        while let Some(key) = groups.next_key() {
            let partition = partitions.get_partition(key, groups.ordinal());
            let is_split_by_count = !partitions.layout.is_partitioned && partition + 1 < partitions.count;
            groups.limit_to_partition(if is_split_by_count {
                partitions.compute_first_ordinal(partition + 1)
            } else {
                u64::MAX
            });
            context.records_before = groups.ordinal();
            hooks.reduce(self.advance_to(partition, context, hooks)?, groups, context)?;
        }
        Ok(())
    }

    /// Returns the reducer of `partition`. As in Hadoop, a reducer also runs for each empty partition before it.
    pub fn advance_to(
        &mut self,
        partition: usize,
        context: &mut ReduceContext,
        hooks: &dyn ReduceHooks,
    ) -> Result<&mut dyn ReduceRunner> {
        while self.remaining_partitions.start <= partition {
            self.finish_current_reducer(context, hooks)?;
            context.task.part = self.remaining_partitions.next().expect("the partition is one of these reducers'");
            hooks.run_setup(&mut **self.current_reducer.insert(self.prototype.clone_box()), context)?;
        }
        context.task.part = partition;
        Ok(&mut **self.current_reducer.as_mut().expect("partitions come in order"))
    }

    /// Call it after the last group. `record_count` is the number of records in these partitions and all earlier ones.
    pub fn finish(&mut self, record_count: u64, context: &mut ReduceContext, hooks: &dyn ReduceHooks) -> Result<()> {
        context.records_before = record_count;
        self.advance_to(self.remaining_partitions.end - 1, context, hooks)?;
        self.finish_current_reducer(context, hooks)
    }

    fn finish_current_reducer(&mut self, context: &mut ReduceContext, hooks: &dyn ReduceHooks) -> Result<()> {
        if let Some(mut reducer) = self.current_reducer.take() {
            context.task.part = self.remaining_partitions.start - 1;
            hooks.run_cleanup(&mut *reducer, context)?;
        }
        context.flush()
    }
}
