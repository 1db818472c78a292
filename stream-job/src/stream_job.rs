//! The driver, equivalent to Hadoop's `StreamJob`: it builds a job from the options and runs it.

use std::{ffi::OsString, marker::PhantomData, sync::Arc};

use mr_core::{ArgMatches, Context, Job, Launch, Mapper, Result, about};

use crate::{
    aggregate::{ValueAggregatorCombiner, ValueAggregatorReducer},
    cluster_notes::ClusterNotes,
    extension::StreamingExtension,
    identity_reducer::IdentityReducer,
    input_format::StreamInputFormat,
    input_reader,
    job_scripts::Scripts,
    key_order::{ByteOrder, ComparatorOrder, KeyOrder},
    line_limit::LineLimitedFormat,
    partitioner::{KeyHash, WritableHash},
    pipe_combiner::PipeCombiner,
    pipe_mapper::PipeMapper,
    pipe_reducer::PipeReducer,
    plan::{Plan, ReducerKind},
    record_types::{self, RecordTypes},
    sequence_mapper::{self, SequenceMapper},
    sequence_output::SequenceOutput,
};

pub fn run(matches: &ArgMatches, launch: &mut Launch, mut notes: ClusterNotes) -> Result<()> {
    let plan = Plan::new(matches, launch, &mut notes)?;
    record_types::check_type_mismatches(&plan, &mut notes);

    let options = launch.options();
    // `-input` appends to this key.
    options.inputs =
        plan.conf.get("mapreduce.input.fileinputformat.inputdir").map(OsString::from).into_iter().collect();
    options.inputs.extend(matches.get_many::<OsString>("input").into_iter().flatten().cloned());
    options.output = matches.get_one::<OsString>("output").context("-output is missing")?.clone();
    // `--check` varies the reducer count only if the user has not specified it.
    options.reducers = plan.explicit_reducer_count;
    if plan.input_format != StreamInputFormat::Text {
        // An empty delimiter overrides `textinputformat.record.delimiter` with line ends.
        options.record_delimiter = Some(String::new());
    }
    for (key, value) in input_reader::list_settings(&plan.conf) {
        options.conf.set(key, value);
    }
    // With key-only output every value is empty, so an empty separator leaves only the key.
    if plan.has_key_only_job_output() || sequence_mapper::writes_separator(&plan) {
        options.output_separator = Some(String::new());
    }

    let scripts = Scripts::prepare(&plan, matches, launch, &mut notes)?;
    match plan.has_typed_records() {
        true => run_with_sequence_mapper(plan, scripts, launch)?,
        false => run_with_pipe_mapper(plan, scripts, launch)?,
    }
    notes.log_notes();
    Ok(())
}

fn run_with_pipe_mapper(plan: Plan, scripts: Scripts, launch: &Launch) -> Result<()> {
    fn build_job<O: KeyOrder>(plan: &Plan, mut scripts: Scripts, order: O) -> Result<Job<PipeMapper<O>>> {
        let mapper = PipeMapper::new(scripts.mapper.take().map(Arc::new), order.clone());
        let format = LineLimitedFormat::new(plan.input_format, &plan.conf)?;
        complete_job(Job::with_format(about!(), format, mapper), plan, scripts, order)
    }

    match plan.comparator.clone() {
        // `KeyHash::Text` is the engine's default partitioner.
        None if matches!(plan.key_hash, KeyHash::Text) => launch.run(&build_job(&plan, scripts, ByteOrder)?),
        None => launch.run(&build_job(&plan, scripts, ByteOrder)?.partitioner(plan.key_hash)),
        comparator => {
            launch.run(&build_job(&plan, scripts, ComparatorOrder::new(comparator))?.value_partitioner(plan.key_hash))
        }
    }
}

fn run_with_sequence_mapper(plan: Plan, scripts: Scripts, launch: &Launch) -> Result<()> {
    fn build_job<O: KeyOrder>(plan: &Plan, scripts: Scripts, order: O) -> Result<Job<SequenceMapper<O>>> {
        complete_job(Job::new(about!(), SequenceMapper::new(plan, order.clone())), plan, scripts, order)
    }

    if plan.reducer_count == 0 {
        return launch.run(&build_job(&plan, scripts, ByteOrder)?);
    }
    let job = build_job(&plan, scripts, ComparatorOrder::new(plan.comparator.clone()))?;
    match plan.key_hash {
        KeyHash::Text if plan.comparator.is_none() => launch.run(&job.value_partitioner(WritableHash)),
        key_hash => launch.run(&job.value_partitioner(key_hash)),
    }
}

/// Adds the combiner, the reducer and the output format to `job`.
fn complete_job<O, M>(job: Job<M>, plan: &Plan, scripts: Scripts, order: O) -> Result<Job<M>>
where
    O: KeyOrder,
    M: Mapper<Key = O::Key, Value = O::Value>,
{
    let mut job = job.old_api().extension(StreamingExtension::<O>::new(plan));
    if let Some(script) = scripts.combiner {
        job = job.spill_combiner(PipeCombiner { script: Arc::new(script), order: order.clone() });
    }
    job = match scripts.reducer {
        Some(script) => job.reducer(PipeReducer::<O>::new(Arc::new(script))),
        None if plan.reducer_kind == ReducerKind::Aggregate => {
            job.spill_combiner(ValueAggregatorCombiner(order)).reducer(ValueAggregatorReducer::<O>::new())
        }
        None => job.reducer(IdentityReducer(PhantomData::<O>)),
    };

    if plan.writes_sequence_files {
        let types = RecordTypes::find_job_output_types(plan)
            .unwrap_or_else(|| RecordTypes::get_declared_job_output_types(plan));
        job = job
            .output_format(SequenceOutput::new(&types)?)
            .set("mapreduce.output.fileoutputformat.compress.type", "RECORD");
    }
    Ok(if plan.has_lazy_output { job.lazy_output() } else { job })
}
