//! The map phase: each worker runs a mapper on input morsels, and writes to its map output buffer or the part files.

pub(crate) mod bad_records;
pub(crate) mod sink;
pub(crate) mod worker;

use std::{collections::HashMap, sync::Mutex};

use anyhow::Result;

use self::{
    bad_records::{BadRecord, LineCounts},
    sink::MapSink,
    worker::{MapWorker, SharedSplits},
};
use super::{Execution, Phase, ordered_output::OrderedOutput, part_writer::PartFiles};
use crate::{
    api::counters::{Counter, Counters},
    input::InputScanner,
    paths::job_file_names::TaskKind,
    util::{workers, workers::Stopped},
};

/// Runs the map phase. If `parts` is `None`, the mappers' named output is discarded.
pub(super) fn map(execution: &Execution, parts: Option<&PartFiles>) -> Result<Counters> {
    let Execution { job, input, plan, store, .. } = execution;
    execution.start_phase(Phase::Map, input.total_bytes());
    let writes_output = job.reducer_count == 0 || job.spec.has_named_outputs();
    let output = parts
        .filter(|_| writes_output)
        .map(|parts| OrderedOutput::new(parts, TaskKind::Map, execution, plan.worker_count));
    let reclaim_memory = |purpose| store.shrink_to(plan.get_in_memory_run_limit(purpose));
    let scanner =
        InputScanner::new(input, &plan.read, if writes_output { 1 } else { plan.worker_count }, &reclaim_memory);
    let shared_splits: SharedSplits = Mutex::new(HashMap::new());
    let describe_split = |split| input.describe_split(split);
    let is_abandoned = |split| scanner.is_abandoned(split);

    let run_worker = |worker_index| {
        let sink = MapSink::new(execution, worker_index, output.as_ref());
        let mut worker = MapWorker::new(execution, &is_abandoned, &shared_splits, &sink, &describe_split);
        let failure = match scanner.read(worker_index, &mut |morsel, blocks| worker.map_morsel(morsel, blocks)) {
            // A sink failure is not caused by the input, so there is no earlier input failure to search for.
            Err((_, error)) if sink.has_failed() => return Err(error),
            read_result => read_result.err(),
        };
        let (mut counters, line_counts) = worker.finish();
        if !scanner.has_stopped() {
            counters.merge(&sink.finish()?);
        }
        Ok((counters, line_counts, failure))
    };

    let (mut counters, mut line_counts, mut failures) = (Counters::default(), LineCounts::default(), Vec::new());
    for (worker_counters, worker_line_counts, failure) in
        workers::run(plan.worker_count, || scanner.stop(), run_worker)?
    {
        counters.merge(&worker_counters);
        line_counts.merge(worker_line_counts);
        failures.extend(failure);
    }
    failures.retain(|(_, error)| !error.is::<Stopped>());
    if let Some((_, error)) = failures.into_iter().min_by_key(|(position, _)| *position) {
        return Err(error
            .downcast::<BadRecord>()
            .map_or_else(|error| error, |record| line_counts.to_error(record, input)));
    }
    line_counts.report_skipped_records(counters.value(Counter::BadRecords), input);
    output.as_ref().map_or(Ok(()), OrderedOutput::finish)?;
    Ok(counters)
}
