//! A job whose output records every mapper and reducer call, and the instance that received it.

use std::process::ExitCode;

use mr_core::{
    Job, MapContext, Mapper, Partitioner, ReduceContext, Reducer, Result, Text, TextInputFormat, ValuePartitioner,
    Values, join, text,
};

/// `features` is a comma-separated list of `parallel-mapper`, `parallel-reducer`, `named`, and one of `by-key`,
/// `by-value` or `total`.
pub fn run(features: &str) -> ExitCode {
    let has_feature = |name: &str| features.split(',').any(|feature| feature == name);
    if has_feature("parallel-mapper") {
        run_with_features::<true>(&has_feature)
    } else {
        run_with_features::<false>(&has_feature)
    }
}

fn run_with_features<const PARALLEL: bool>(has_feature: &dyn Fn(&str) -> bool) -> ExitCode {
    let has_named_outputs = has_feature("named");
    let mut job = Job::new(
        "life-cycle",
        SplitLoggingMapper::<PARALLEL> { split: String::new(), line_count: 0, has_named_outputs },
    );
    job = match has_feature("parallel-reducer") {
        true => job.reducer(PartitionLoggingReducer::<true> { partition: None, key_count: 0, has_named_outputs }),
        false => job.reducer(PartitionLoggingReducer::<false> { partition: None, key_count: 0, has_named_outputs }),
    };
    if has_named_outputs {
        job = job.named_output("lines").named_output("keys");
    }
    if has_feature("by-key") {
        job = job.partitioner(LengthPartitioner);
    } else if has_feature("by-value") {
        job = job.value_partitioner(LengthPartitioner);
    } else if has_feature("total") {
        job = job.total_order();
    }
    job.wait_for_completion()
}

#[derive(Clone)]
struct SplitLoggingMapper<const PARALLEL: bool> {
    split: String,
    /// Stays 0 in a parallel mapper, which must keep no state between records.
    line_count: u64,
    has_named_outputs: bool,
}

impl<const PARALLEL: bool> Mapper for SplitLoggingMapper<PARALLEL> {
    type Input = TextInputFormat;
    type Key = Text;
    type Value = Text;
    const PARALLEL: bool = PARALLEL;

    fn setup(&mut self, context: &mut MapContext<Self>) -> Result<()> {
        self.split += &format!("{}@{}", context.file(), context.input_split().start);
        context.write("map setup", &self.split);
        Ok(())
    }

    fn map(&mut self, offset: u64, line: &str, context: &mut MapContext<Self>) -> Result<()> {
        self.line_count += u64::from(!PARALLEL);
        context.write(line, text!(&self.split, ":", offset));
        if self.has_named_outputs {
            context.write_named("lines", line, offset);
        }
        Ok(())
    }

    fn cleanup(&mut self, context: &mut MapContext<Self>) -> Result<()> {
        context.write("map cleanup", text!(&self.split, ":", self.line_count));
        Ok(())
    }
}

struct LengthPartitioner;

impl Partitioner<Text> for LengthPartitioner {
    fn partition(&self, key: &str, reducer_count: usize) -> usize {
        key.len() % reducer_count
    }
}

impl ValuePartitioner<Text, Text> for LengthPartitioner {
    fn partition(&self, _: &str, value: &str, reducer_count: usize) -> usize {
        value.len() % reducer_count
    }
}

#[derive(Clone)]
struct PartitionLoggingReducer<const PARALLEL: bool> {
    partition: Option<usize>,
    /// Stays 0 in a parallel reducer.
    key_count: u64,
    has_named_outputs: bool,
}

impl<const PARALLEL: bool> Reducer for PartitionLoggingReducer<PARALLEL> {
    type Key = Text;
    type Value = Text;
    const PARALLEL: bool = PARALLEL;

    fn setup(&mut self, context: &mut ReduceContext) -> Result<()> {
        assert_eq!(self.partition.replace(context.partition()), None);
        context.write("setup", text!(context.partition(), " ", context.records_before()));
        Ok(())
    }

    fn reduce(&mut self, key: &str, values: Values<Self>, context: &mut ReduceContext) -> Result<()> {
        assert_eq!(self.partition, Some(context.partition()));
        self.key_count += u64::from(!PARALLEL);
        context.write(key, text!(context.records_before(), " ", self.key_count, " ", join(values, ",")));
        if self.has_named_outputs {
            context.write_named("keys", key, ());
        }
        Ok(())
    }

    fn cleanup(&mut self, context: &mut ReduceContext) -> Result<()> {
        context.write("cleanup", text!(context.partition(), " ", self.key_count));
        Ok(())
    }
}
