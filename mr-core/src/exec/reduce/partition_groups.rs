//! Divides the partitions into partition groups, which are reduced concurrently.
//!
//! A partition group is one partition, or several adjacent ones if there are many. A worker takes an unstarted group
//! while any remain, and then takes key ranges from another worker's group.

use std::{collections::VecDeque, ops::Range, sync::Arc};

use anyhow::Result;

use super::{
    lifecycle::{Partitions, Reducers},
    sync::{Mutex, RwLock, lock},
    ticket_lock::TicketLock,
};
use crate::{
    input::Position,
    job::spec::ReduceRunner,
    record::Layout,
    shuffle::{KeyRange, KeyRangePartitioner, Merger, RangeCursor},
};

/// Several partition groups for each worker balance partitions of different sizes.
const GROUPS_PER_WORKER: usize = 8;

pub(super) struct PartitionGroup<'a> {
    index: usize,
    pub partitions: Range<usize>,
    /// The cursor, and the number of key ranges that it has returned.
    cursor: Mutex<(RangeCursor, u64)>,
    /// Acquired by each key range in order.
    pub reducers: TicketLock<Reducers<'a>>,
    /// Each active clone of a parallel reducer holds a read lock, so that the reducer's cleanup can wait for all of
    /// them.
    pub active_clones: RwLock<()>,
}

pub(super) struct PartitionGroupScheduler<'a> {
    ranges: &'a KeyRangePartitioner<'a>,
    reducer: &'a dyn ReduceRunner,
    partition_count: usize,
    pub group_count: usize,
    state: Mutex<State<'a>>,
}

struct State<'a> {
    /// The start of the next partition group. `None` if none remains, or the job is stopping.
    cursor: Option<RangeCursor>,
    next_partition: usize,
    /// The first partition and the sorted key of each partition group after the next.
    boundaries: VecDeque<(usize, Vec<u8>)>,
    started_count: usize,
    /// The partition groups that a worker still references.
    active_groups: Vec<Arc<PartitionGroup<'a>>>,
    is_stopped: bool,
}

impl<'a> PartitionGroupScheduler<'a> {
    /// If `worker_count` is 1, all the partitions form one group.
    pub fn new(
        ranges: &'a KeyRangePartitioner<'a>,
        reducer: &'a dyn ReduceRunner,
        partitions: &Partitions,
        worker_count: usize,
    ) -> Result<Self> {
        let group_size = if worker_count == 1 {
            partitions.count
        } else {
            partitions.count.div_ceil(worker_count * GROUPS_PER_WORKER)
        };
        let first_partitions = (group_size..partitions.count).step_by(group_size);
        let boundaries = match partitions.layout.is_partitioned {
            true => first_partitions
                .map(|first_partition| (first_partition, Layout::prefix(first_partition).to_vec()))
                .collect(),
            false => find_total_order_boundaries(ranges, partitions, first_partitions)?,
        };
        let group_count = boundaries.len() + 1;
        let state = State {
            cursor: Some(ranges.create_cursor()?),
            next_partition: 0,
            boundaries,
            started_count: 0,
            active_groups: Vec::new(),
            is_stopped: false,
        };
        Ok(Self { ranges, reducer, partition_count: partitions.count, group_count, state: Mutex::new(state) })
    }

    /// Returns the next key range with its partition group and position, preferring the worker's `current_group`.
    pub fn next(
        &self,
        mut current_group: Option<Arc<PartitionGroup<'a>>>,
    ) -> Result<Option<(Arc<PartitionGroup<'a>>, KeyRange, Position)>> {
        loop {
            if let Some(partition_group) = current_group.filter(|_| !lock(&self.state).is_stopped)
                && let Some((range, position)) = self.next_range(&partition_group)?
            {
                return Ok(Some((partition_group, range, position)));
            }
            current_group = self.select_group()?;
            if current_group.is_none() {
                return Ok(None);
            }
        }
    }

    fn next_range(&self, partition_group: &PartitionGroup) -> Result<Option<(KeyRange, Position)>> {
        let (cursor, range_count) = &mut *lock(&partition_group.cursor);
        let Some(range) = self.ranges.next_range(cursor)? else { return Ok(None) };
        *range_count += 1;
        Ok(Some((range, Position { split: partition_group.index, step: *range_count - 1 })))
    }

    /// Starts the next partition group, or else returns the unfinished one with the fewest workers.
    fn select_group(&self) -> Result<Option<Arc<PartitionGroup<'a>>>> {
        let state = &mut *lock(&self.state);
        state.active_groups.retain(|partition_group| Arc::strong_count(partition_group) > 1);
        let Some(mut cursor) = state.cursor.take().filter(|_| !state.is_stopped) else {
            let unfinished_groups = state
                .active_groups
                .iter()
                .filter(|partition_group| !state.is_stopped && !lock(&partition_group.cursor).0.is_finished());
            return Ok(unfinished_groups.min_by_key(|partition_group| Arc::strong_count(partition_group)).cloned());
        };
        let mut partitions = state.next_partition..self.partition_count;
        if let Some((next_partition, key)) = state.boundaries.pop_front() {
            let head_cursor = self.ranges.split_off(&mut cursor, &key)?;
            state.cursor = Some(std::mem::replace(&mut cursor, head_cursor));
            (partitions.end, state.next_partition) = (next_partition, next_partition);
        }
        let partition_group = Arc::new(PartitionGroup {
            index: state.started_count,
            reducers: TicketLock::new(Reducers::new(self.reducer, partitions.clone())),
            partitions,
            cursor: Mutex::new((cursor, 0)),
            active_clones: RwLock::new(()),
        });
        state.started_count += 1;
        state.active_groups.push(Arc::clone(&partition_group));
        Ok(Some(partition_group))
    }

    /// Stops scheduling key ranges, and wakes every worker that is blocked on a ticket lock.
    pub fn stop(&self) {
        let mut state = lock(&self.state);
        state.is_stopped = true;
        let active_groups = state.active_groups.clone();
        drop(state);
        active_groups.iter().for_each(|partition_group| partition_group.reducers.cancel());
    }
}

/// Returns the first key of each of `first_partitions` in a total order. A partition that starts with a very long key,
/// or has no later record, is skipped, and so joins the preceding partition group.
fn find_total_order_boundaries(
    ranges: &KeyRangePartitioner,
    partitions: &Partitions,
    first_partitions: impl Iterator<Item = usize>,
) -> Result<VecDeque<(usize, Vec<u8>)>> {
    let (mut first_partitions, mut boundaries) = (first_partitions.peekable(), VecDeque::new());
    let (mut cursor, mut merger) = (ranges.create_cursor()?, Merger::default());
    while let Some(&first_partition) = first_partitions.peek()
        && let Some(range) = ranges.next_range(&mut cursor)?
    {
        let ordinals = ranges.resolve_ordinals(&range)?;
        if ordinals.end <= partitions.compute_first_ordinal(first_partition) {
            continue;
        }
        let (merged_range, mut previous_group) = (merger.merge(ranges, &range)?, None);
        for ((key, _), ordinal) in merged_range.iter().zip(ordinals) {
            let group = partitions.layout.get_sorted_group_key(key);
            let starts_group = previous_group.replace(group) != Some(group);
            while let Some(first_partition) = first_partitions.next_if(|&first_partition| {
                starts_group && partitions.compute_first_ordinal(first_partition) <= ordinal
            }) {
                boundaries.extend(KeyRangePartitioner::can_split_at(group).then(|| (first_partition, group.to_vec())));
            }
        }
        merged_range.finish()?;
    }
    Ok(boundaries)
}
