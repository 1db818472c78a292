//! A user's job that exercises every requirement on a task: a partitioner, a non-commutative combiner, a stateful
//! reducer, an option, a counter, and arbitrary characters in keys and values.

use mr_core::{
    Arg, Combiner, Job, MapContext, Mapper, Partitioner, ReduceContext, Reducer, Result, Text, TextInputFormat, Values,
    join, text,
};

type Key = (i32, Text);

#[derive(Clone)]
struct EdgeCaseJob;

impl Mapper for EdgeCaseJob {
    type Input = TextInputFormat;
    type Key = Key;
    type Value = Text;

    fn map(&mut self, offset: u64, line: &str, context: &mut MapContext<Self>) -> Result<()> {
        let (marker, file) = (context.configuration().get("mark").unwrap_or_default(), context.file());
        for word in context.words(line) {
            context.increment("Awkward, very", "Words", 1);
            context.write(
                (3 - word.len() as i32, text!(&*word, "\t\n\r\0\u{1}\u{1f}")),
                text!(file, marker, offset, "\r\n\t\0"),
            );
        }
        Ok(())
    }
}

impl Combiner<Key, Text> for EdgeCaseJob {
    fn combine(&self, _: (i32, &str), values: impl Iterator<Item = Text>) -> Text {
        values.collect()
    }
}

impl Partitioner<Key> for EdgeCaseJob {
    fn partition(&self, (number, _): (i32, &str), reducer_count: usize) -> usize {
        // Partition 0 stays empty.
        1 + number.unsigned_abs() as usize % (reducer_count - 1)
    }
}

#[derive(Clone, Default)]
struct JoinReducer {
    key_count: u64,
}

impl Reducer for JoinReducer {
    type Key = Key;
    type Value = Text;

    fn reduce(&mut self, (number, word): (i32, &str), values: Values<Self>, context: &mut ReduceContext) -> Result<()> {
        self.key_count += 1;
        context.write(text!(number, word), join(values, ""));
        Ok(())
    }

    fn cleanup(&mut self, context: &mut ReduceContext) -> Result<()> {
        context.write(text!("keys in partition ", context.partition()), self.key_count);
        Ok(())
    }
}

fn main() -> std::process::ExitCode {
    let job = Job::new("awkward-job", EdgeCaseJob)
        .combiner(EdgeCaseJob)
        .partitioner(EdgeCaseJob)
        .reducer(JoinReducer::default());
    job.option(Arg::new("mark").long("mark")).wait_for_completion()
}
