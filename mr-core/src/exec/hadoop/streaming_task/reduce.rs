//! The reduce task: reads sorted lines, and writes the job's output.

use std::{cell::RefCell, ops::Range};

use anyhow::{Result, ensure};

use super::{Reporter, groups::GroupReader, writer::WRITE_BUFFER_BYTES};
use crate::{
    api::{
        ReduceContext, TaskContext, TaskSink,
        counters::{Counter, Counters},
    },
    exec::{MemoryPlan, PartFiles, PartWriter, Reducers, load_environment, plan_input},
    job::settings::ResolvedJob,
    output::OutputCommitter,
    paths::job_file_names::TaskKind,
    shuffle::RunStore,
    util::buffer::Buffer,
};

/// Reduces `partitions`, which are consecutive on standard input, into the job's output.
pub(crate) fn reduce(job: &ResolvedJob, partitions: Range<usize>, reporter: &Reporter) -> Result<Counters> {
    let (environment, settings) = (load_environment(job)?, &job.settings);
    let plan = MemoryPlan::new(job, &plan_input(job, Vec::new())?)?;
    let store = RunStore::new(job.compute_layout_for(1), plan.shuffle, settings.resources.temp_dir.clone());
    let output = OutputCommitter::prepare(&settings.output, &settings.path_resolver, &|_| None)?;
    let parts = PartFiles::new(job, &environment, &output, plan.part, None);
    let sink = Sink(RefCell::new(parts.create_writer(TaskKind::Reduce, partitions.clone())));
    let mut context = ReduceContext::new(TaskContext::new(&environment, &sink, 4 * WRITE_BUFFER_BYTES));

    let mut reducers = Reducers::new(&*job.spec.reducer, partitions.clone());
    let mut groups = GroupReader::from_stdin(job, &store, false)?;
    while let Some(partition) = groups.next_partition() {
        ensure!(
            partitions.contains(&partition),
            "this task was sent keys of partition {partition}; another partitioner is in force"
        );
        context.records_before = groups.records_before();
        let reducer = reducers.advance_to(partition, &mut context, &())?;
        groups.read_batch(|merged_range| reducer.reduce_groups(&mut merged_range.groups(), &mut context))?;
        reporter.send_heartbeat();
    }
    reducers.finish(groups.records_before(), &mut context, &())?;

    let mut counters = context.task.counters;
    sink.0.into_inner().finish()?;
    counters.add(Counter::BytesWritten, parts.bytes_written());
    counters.check_limits()?;
    output.commit()?;
    Ok(counters)
}

struct Sink<'a>(RefCell<PartWriter<'a>>);

impl TaskSink for Sink<'_> {
    fn accept_output(&self, output: usize, part: usize, bytes: &mut Buffer) -> Result<()> {
        self.0.borrow_mut().write(output, part, bytes)
    }
}
