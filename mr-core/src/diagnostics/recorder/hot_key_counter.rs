//! Computes the exact top keys by record count, with the cheapest method that the job allows.
//!
//! | Job | A key's count is |
//! |---|---|
//! | Without a combiner | The length of its group in the reduce phase |
//! | Adds 1s with `Sum` | The sum of its group's values |
//! | Any other | The sum of its per-run counts, aggregated by [`KeyCounts`] |
//!
//! A job that starts with 1s may write other values later. Those runs then add the difference between each key's
//! count and its sum to `KeyCounts`, and the reduce phase adds the sums.

use std::sync::{
    OnceLock,
    atomic::{AtomicBool, Ordering::Relaxed},
};

use anyhow::Result;

use super::{
    key_counts::{Buckets, KeyCounts},
    run_counts::KeyCount,
    setup::Setup,
    top_keys::{HotKey, TopKeys, for_each_group},
};
use crate::{
    exec::Execution,
    job::settings::ResolvedJob,
    shuffle::{Combine, MergedRange, Partition, SummedInteger},
};

/// State shared by all workers.
pub(super) struct HotKeyCounter {
    counts_keys_in_runs: bool,
    /// `None` unless the reduce phase sees the whole sum of each key's values in one group.
    pub summed_integer: Option<SummedInteger>,
    /// Whether the totals include the sums from the reduce phase. Decided by the first run that is flushed.
    uses_sums: OnceLock<bool>,
    key_counts: KeyCounts,
    has_key_counts: AtomicBool,
}

/// Per-worker state of a [`HotKeyCounter`].
#[derive(Default)]
pub(crate) struct WorkerKeyCounts {
    buckets: Buckets,
    hot_keys: TopKeys,
}

/// Whether keys must be counted per run: a group's size is not the key's record count if the records were combined or
/// distributed over several reducers.
pub(crate) fn counts_keys_in_runs(job: &ResolvedJob) -> bool {
    job.uses_combiner_for(job.reducer_count) || job.reads_values()
}

impl HotKeyCounter {
    pub fn new(execution: &Execution) -> Self {
        let job = execution.job;
        let preserves_sums = !job.reads_values() && job.get_spill_combiner_for(job.reducer_count).is_none();
        Self {
            counts_keys_in_runs: counts_keys_in_runs(job),
            summed_integer: job.combiner().and_then(Combine::summed_integer).filter(|_| preserves_sums),
            uses_sums: OnceLock::new(),
            key_counts: KeyCounts::new(execution.store.temp_dir.clone(), execution.plan.shuffle.max_run_bytes),
            has_key_counts: AtomicBool::new(false),
        }
    }

    pub fn add_run<'a>(
        &self,
        state: &mut WorkerKeyCounts,
        counts: impl Iterator<Item = KeyCount<'a>> + Clone,
        setup: &Setup,
    ) {
        let sums_are_counts = || self.summed_integer.is_some() && counts.clone().all(|key| key.record_count == key.sum);
        let (uses_sums, mut has_key_counts) = (*self.uses_sums.get_or_init(sums_are_counts), false);
        for KeyCount { key, record_count, sum, .. } in counts {
            let count = if uses_sums { record_count.wrapping_sub(sum) } else { record_count };
            if count != 0 {
                self.key_counts.add(&mut state.buckets, setup.layout.group(key), count, setup);
                has_key_counts = true;
            }
        }
        self.has_key_counts.fetch_or(has_key_counts, Relaxed);
    }

    pub fn add_range(&self, state: &mut WorkerKeyCounts, range: &MergedRange, setup: &Setup) {
        if self.counts_keys_in_runs && self.uses_sums.get() != Some(&true) {
            return;
        }
        if self.has_key_counts.load(Relaxed) {
            for_each_group(range, &setup.layout, self.summed_integer, |_, group, sum| {
                self.key_counts.add(&mut state.buckets, group, sum, setup);
            });
        } else {
            state.hot_keys.count_groups(range, self.summed_integer, setup);
        }
    }

    pub fn compute_hot_keys(&self, worker_counts: Vec<WorkerKeyCounts>, setup: &Setup) -> Result<Vec<HotKey>> {
        if self.has_key_counts.load(Relaxed) {
            let buckets = worker_counts.into_iter().map(|key_counts| key_counts.buckets).collect();
            return Ok(self.key_counts.compute_top_keys(buckets, setup)?.keys);
        }
        let mut hot_keys = TopKeys::default();
        worker_counts.into_iter().for_each(|key_counts| hot_keys.merge(key_counts.hot_keys));
        Ok(hot_keys.keys)
    }
}
