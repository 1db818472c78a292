//! Limits on the cost of a check. Cost is counted rather than timed, so that a check is deterministic.

use crate::{diagnostics::simulator::input_sample::SampleSize, exec::resolve_memory_limit, job::settings::ResolvedJob};

#[derive(Clone, Copy)]
pub(super) struct CheckBudget {
    pub sample_size: SampleSize,
    /// The number of times that the baseline run is repeated to test for determinism.
    pub repeat_count: usize,
    /// The numbers of splits to try, for all files together.
    pub split_counts: &'static [usize],
    /// The numbers of reducers to try, besides the run's own.
    pub reducer_counts: &'static [usize],
    /// The cost of starting a mapper or a reducer, where processing one record costs 1.
    pub task_cost: usize,
    /// The memory limit for one run's map output. A few copies of that output are held at once.
    pub max_bytes: usize,
}

impl CheckBudget {
    /// The maximum cost of shrinking one counterexample, or of any other search that uses dry runs.
    pub const MAX_SEARCH_COST: usize = 400_000;

    /// The number of additional baseline runs of a script that rule out nondeterminism before a violation is reported.
    pub const DETERMINISM_REPEATS: usize = 8;

    pub fn for_job(job: &ResolvedJob) -> Self {
        let max_bytes = (resolve_memory_limit(&job.settings.resources) / 16).min(32 << 20);
        if job.spec.extension.has_process_per_task {
            let sample_size = SampleSize { file_count: 4, split_count: 6 };
            return Self {
                sample_size,
                repeat_count: 1,
                split_counts: &[2, 7],
                reducer_counts: &[2, 3],
                task_cost: 3000,
                max_bytes,
            };
        }
        let sample_size = SampleSize { file_count: 32, split_count: 256 };
        Self {
            sample_size,
            repeat_count: 3,
            split_counts: &[2, 7, 128],
            reducer_counts: &[2, 3, 7],
            task_cost: 10,
            max_bytes,
        }
    }
}
