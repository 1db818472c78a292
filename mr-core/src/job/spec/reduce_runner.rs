//! The loop that calls a reducer.

use anyhow::{Context, Result};

use crate::{
    api::{Groups, ReduceContext, Reducer, counters::Counter},
    error::{JobError, TaskStep},
    record::{Type, decode},
    util::workers::catch_panic,
};

/// A reducer. A panic in any method becomes an error.
pub(crate) trait ReduceRunner: Send + Sync {
    fn is_parallel(&self) -> bool;

    fn clone_box(&self) -> Box<dyn ReduceRunner>;

    fn run_setup(&mut self, context: &mut ReduceContext) -> Result<()>;

    /// Reduces the remaining groups within the limits of `groups`.
    fn reduce_groups(&mut self, groups: &mut Groups, context: &mut ReduceContext) -> Result<()>;

    fn run_cleanup(&mut self, context: &mut ReduceContext) -> Result<()>;
}

impl<R: Reducer> ReduceRunner for R {
    fn is_parallel(&self) -> bool {
        R::PARALLEL
    }

    fn clone_box(&self) -> Box<dyn ReduceRunner> {
        Box::new(self.clone())
    }

    fn run_setup(&mut self, context: &mut ReduceContext) -> Result<()> {
        let result = catch_panic(|| self.setup(context)).flatten();
        result.context(JobError::Reducer { partition: context.partition(), step: TaskStep::Setup })
    }

    fn reduce_groups(&mut self, groups: &mut Groups, context: &mut ReduceContext) -> Result<()> {
        let (first_ordinal, mut key) = (groups.ordinal(), &[][..]);
        let result = catch_panic(|| reduce_each_group(self, groups, &mut key, context)).flatten();
        context.failure.take().map_or(Ok(()), Err)?;
        let group_count = result.with_context(|| JobError::Reducer {
            partition: context.partition(),
            step: TaskStep::At(groups.quote_key(Type::of::<R::Key>(), key)),
        })?;
        context.counters.add(Counter::ReduceInputGroups, group_count);
        context.counters.add(Counter::ReduceInputRecords, groups.ordinal() - first_ordinal);
        Ok(())
    }

    fn run_cleanup(&mut self, context: &mut ReduceContext) -> Result<()> {
        let result = catch_panic(|| self.cleanup(context)).flatten();
        result.context(JobError::Reducer { partition: context.partition(), step: TaskStep::Cleanup })
    }
}

/// Returns the number of groups. A separate function, so that the compiler knows that its references do not alias, and
/// profiles show its name.
#[inline(never)]
fn reduce_each_group<'a, R: Reducer>(
    reducer: &mut R,
    caller_groups: &mut Groups<'a>,
    current_key: &mut &'a [u8],
    context: &mut ReduceContext,
) -> Result<u64> {
    // A local copy can stay in registers.
    let (mut groups, mut group_count) = (caller_groups.clone(), 0);
    loop {
        context.records_before = groups.ordinal();
        let Some((key, values)) = groups.next_group::<R>() else { break };
        *current_key = key;
        // SAFETY: `groups` holds this job's records, and `Job::reducer` requires `R` to have their types.
        reducer.reduce(unsafe { decode::<R::Key>(key) }, values, context)?;
        groups.finish_group::<R>(key);
        group_count += 1;
    }
    *caller_groups = groups;
    Ok(group_count)
}
