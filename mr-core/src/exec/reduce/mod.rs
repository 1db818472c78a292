//! The reduce phase: workers merge key ranges, reduce them, and write their output in order.

pub(crate) mod lifecycle;
pub(crate) mod partition_groups;
#[cfg(test)]
mod shuttle_tests;
pub(crate) mod ticket_lock;
mod tracer;
pub(crate) mod worker;

use anyhow::Result;

use self::{lifecycle::Partitions, partition_groups::PartitionGroupScheduler, worker::ReduceWorker};
use super::{Execution, PartFiles, Phase, ordered_output::OrderedOutput, sync};
use crate::{api::counters::Counters, paths::job_file_names::TaskKind, util::workers};

pub(super) fn reduce(execution: &Execution, parts: &PartFiles) -> Result<Counters> {
    let job = execution.job;
    let (ranges, worker_count) = execution.merge_runs()?;
    execution.start_phase(Phase::Reduce, Some(ranges.byte_count()));
    let partitions =
        Partitions { layout: job.compute_layout(), count: job.reducer_count, record_count: ranges.record_count() };

    // A parallel reducer saturates the workers within one partition group. More groups would only delay standard
    // output, or require a search for their boundary keys in a total order.
    let reducer = &*job.spec.reducer;
    let is_single_group = reducer.is_parallel() && (job.writes_to_stdout() || job.spec.is_total_order());
    let scheduler =
        PartitionGroupScheduler::new(&ranges, reducer, &partitions, if is_single_group { 1 } else { worker_count })?;
    let worker_count = worker_count.min(ranges.estimate_range_count().max(scheduler.group_count));
    let output = OrderedOutput::new(parts, TaskKind::Reduce, execution, worker_count);

    let run_worker =
        |worker_index| ReduceWorker::new(execution, worker_index, &ranges, partitions, &output).run(&scheduler);
    let mut counters = Counters::default();
    for worker_counters in workers::run(worker_count, || scheduler.stop(), run_worker)? {
        counters.merge(&worker_counters);
    }
    output.finish()?;
    drop(scheduler);
    ranges.free(worker_count)?;
    Ok(counters)
}
