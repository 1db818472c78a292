//! Reduces the number of runs when there are too many to read a slice of each for every key range.

use std::{sync::Mutex, time::Instant};

use anyhow::Result;
use mr_io::sync::lock;

use super::{
    combine::Combine, key_ranges::KeyRangePartitioner, merge::Merger, narrow_keys::KeyWidth, run::Run,
    run_store::RunStore, trace_sink::ShuffleTraceSink,
};
use crate::util::workers;

/// Up to this width, the cost per record of a merge is about constant. A wider merge lets the combiner eliminate more
/// records.
const PREFERRED_MERGE_WIDTH: usize = 64;

/// The parameters of the intermediate merge passes that precede range partitioning.
#[derive(Clone, Copy)]
pub(crate) struct MergePasses<'a> {
    /// The maximum number of runs in one merge, and after the last pass.
    pub fan_in: usize,
    pub thread_count: usize,
    pub combiner: Option<&'a dyn Combine>,
    pub trace: Option<&'a dyn ShuffleTraceSink>,
}

impl<'a> KeyRangePartitioner<'a> {
    /// Takes the runs of `store`. If there are more than `passes.fan_in`, calls `on_merge` and runs merge passes.
    pub fn new(store: &'a RunStore, passes: MergePasses, on_merge: impl FnOnce()) -> Result<Self> {
        let mut runs = store.take_runs();
        if runs.len() > passes.fan_in || !store.has_usable_buckets() {
            runs = passes.sort_bucketed_runs(store, runs)?;
        }
        if runs.len() > passes.fan_in {
            on_merge();
        }
        Ok(Self::from_runs(store, passes.merge_to_fan_in(store, runs)?))
    }
}

impl MergePasses<'_> {
    /// Returns `runs` with each bucketed one sorted. That may reorder them, which bare keys allow.
    fn sort_bucketed_runs(self, store: &RunStore, runs: Vec<Run>) -> Result<Vec<Run>> {
        let (bucketed_runs, mut runs): (Vec<_>, Vec<_>) = runs.into_iter().partition(|run| run.is_bucketed);
        if !bucketed_runs.is_empty() {
            let queue = Mutex::new(bucketed_runs);
            let pop_run = || lock(&queue).pop();
            let sorted_runs = workers::run(
                self.thread_count,
                || lock(&queue).clear(),
                |_| {
                    let mut merger = Merger::default();
                    std::iter::from_fn(pop_run).map(|run| merger.sort_run(store, run)).collect::<Result<Vec<_>>>()
                },
            )?;
            runs.extend(sorted_runs.into_iter().flatten());
        }
        Ok(runs)
    }

    /// Merges adjacent runs until at most `fan_in` remain.
    pub(super) fn merge_to_fan_in(self, store: &RunStore, mut runs: Vec<Run>) -> Result<Vec<Run>> {
        let Self { fan_in, thread_count, .. } = self;
        while runs.len() > fan_in {
            let width = self.compute_merge_width(runs.len());
            let merge_count = (runs.len() - fan_in).div_ceil(width - 1);
            let remaining_runs = runs.split_off(runs.len().min(merge_count * width));
            let queue = Mutex::new((0, runs.into_iter()));
            let take_group = || {
                let (group_index, runs) = &mut *lock(&queue);
                let adjacent_runs: Vec<Run> = runs.take(width).collect();
                *group_index += 1;
                (!adjacent_runs.is_empty()).then_some((*group_index, adjacent_runs))
            };
            let stop = || lock(&queue).1 = Default::default();
            let merged_runs = workers::run(thread_count.min(merge_count), stop, |worker_index| {
                let (mut merger, mut merged_runs) = (Merger::default(), Vec::new());
                while let Some((group_index, adjacent_runs)) = take_group() {
                    let start_time = Instant::now();
                    merged_runs.push((group_index, self.merge_runs(store, adjacent_runs, &mut merger)?));
                    if let Some(trace) = self.trace {
                        trace.on_runs_merged(worker_index, start_time);
                    }
                }
                Ok(merged_runs)
            })?;
            let mut merged_runs: Vec<_> = merged_runs.into_iter().flatten().collect();
            merged_runs.sort_unstable_by_key(|(group_index, _)| *group_index);
            runs = merged_runs.into_iter().map(|(_, run)| run).chain(remaining_runs).collect();
        }
        Ok(runs)
    }

    /// Returns the number of runs per merge in the next pass. It balances the threads' work and avoids rewriting runs
    /// unnecessarily.
    fn compute_merge_width(self, run_count: usize) -> usize {
        let excess_run_count = run_count - self.fan_in;
        let merge_count = excess_run_count.div_ceil(PREFERRED_MERGE_WIDTH - 1).next_multiple_of(self.thread_count);
        let single_pass_width = run_count.div_ceil(self.fan_in);
        (excess_run_count.div_ceil(merge_count) + 1).max(single_pass_width).min(self.fan_in)
    }

    fn merge_runs(self, store: &RunStore, adjacent_runs: Vec<Run>, merger: &mut Merger) -> Result<Run> {
        // Combining fixed-width values cannot exceed the space that is reserved for the new run.
        let combiner = self.combiner.filter(|combiner| combiner.can_aggregate());
        let ranges = KeyRangePartitioner::from_runs(store, adjacent_runs);
        let (mut cursor, mut writer) =
            (ranges.create_cursor()?, store.create_writer(ranges.byte_count(), KeyWidth::Full)?);
        while let Some(range) = ranges.next_range(&mut cursor)? {
            merger.write_range(&ranges, &range, combiner, &mut writer)?;
        }
        let run = writer.finish()?;
        store.add_eliminated_records(ranges.record_count() - run.record_count);
        ranges.discard();
        Ok(run)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn merge_width_is_minimal_and_balanced_across_threads() {
        let compute_width = |run_count| {
            MergePasses { fan_in: 256, thread_count: 2, combiner: None, trace: None }.compute_merge_width(run_count)
        };
        assert_eq!(compute_width(257), 2);
        assert_eq!(compute_width(382), 64, "two merges");
        assert_eq!(compute_width(383), 33, "four merges, not three");
        assert_eq!(compute_width(256 * 100), 100);
        assert_eq!(compute_width(256 * 1000), 256);
    }
}
