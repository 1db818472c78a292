//! Jobs that use features that the six main jobs do not, for the tests of `--trace` and `--report`. `TRACED_JOB`
//! selects the job.

use std::{collections::BTreeMap, process::ExitCode};

use mr_core::{
    Bytes, Chain, Combiner, Job, KeyValueTextInputFormat, MapContext, Mapper, NLineInputFormat, ReduceContext, Reducer,
    Result, SequenceFileInputFormat, SequenceFileOutputFormat, Sum, SumReducer, Text, TextInputFormat,
    ValuePartitioner, Values, WholeFileInputFormat, Writable,
};

/// Declares a mapper by its types and the body of its `map`.
macro_rules! mapper {
    ($name:ident<$input:ty, $key:ty, $value:ty> = |$k:tt: $in_key:ty, $v:tt: $in_value:ty, $context:ident| $body:expr) => {
        #[derive(Clone)]
        struct $name;

        impl Mapper for $name {
            type Input = $input;
            type Key = $key;
            type Value = $value;

            fn map(&mut self, $k: $in_key, $v: $in_value, $context: &mut MapContext<Self>) -> Result<()> {
                $body;
                Ok(())
            }
        }
    };
}

#[derive(Writable)]
struct Sale {
    shop: Text,
    year: u32,
    #[writable(descending)]
    item: Text,
}

type Collections = (Option<i32>, Vec<u32>, BTreeMap<Text, f64>, Bytes);

mapper!(Sales<KeyValueTextInputFormat, Sale, u64> = |shop: &str, item: &str, context| {
    context.write(Sale { shop: shop.into(), year: 2020, item: item.into() }, 1)
});
mapper!(CollectionMapper<TextInputFormat, Collections, ()> = |_: u64, line: &str, context| {
    let map = BTreeMap::from([("a", 0.5), ("b", 2.0)]);
    context.write((line.parse::<i32>().ok(), [1_u32, 2], map, line), ())
});
mapper!(Numbers<KeyValueTextInputFormat, Text, i64> = |key: &str, number: &str, context| {
    context.write(key, number.parse::<i64>()?)
});
mapper!(SmallNumbers<KeyValueTextInputFormat, Text, i32> = |key: &str, number: &str, context| {
    context.write(key, number.parse::<i32>()?)
});
mapper!(Lengths<TextInputFormat, Text, i64> = |_: u64, line: &str, context| context.write(line, line.len() as i64));
mapper!(Sizes<WholeFileInputFormat, Text, i64> = |name: &str, bytes: &[u8], context| {
    context.write(name, bytes.len() as i64)
});
mapper!(Sequence<SequenceFileInputFormat<Text, i64>, Text, i64> = |key: &str, number: i64, context| {
    context.write(key, number)
});
mapper!(Lines<NLineInputFormat, Text, ()> = |_: u64, line: &str, context| context.write(line, ()));
mapper!(ValidatingMapper<KeyValueTextInputFormat, Text, i64> = |key: &str, number: &str, context| match number.parse::<i64>() {
    Ok(number) => context.write(key, number),
    Err(_) => context.write_named("bad", key, number),
});
mapper!(HalvingMapper<KeyValueTextInputFormat, Text, i64> = |key: &str, number: &str, context| {
    let half = number.parse::<i64>()? / 2;
    context.increment("Halve", "Left", u64::from(half > 0));
    context.write(key, half)
});

#[derive(Clone)]
struct SignSplitter;

impl ValuePartitioner<Text, i64> for SignSplitter {
    fn partition(&self, _: &str, number: i64, _: usize) -> usize {
        usize::from(number >= 0)
    }
}

impl Reducer for SignSplitter {
    type Key = Text;
    type Value = i64;

    fn reduce(&mut self, key: &str, numbers: Values<Self>, context: &mut ReduceContext) -> Result<()> {
        for number in numbers {
            if number < 0 { context.write_named("negative", key, number) } else { context.write(key, number) }
        }
        Ok(())
    }
}

/// Not associative, so its result depends on how the values are batched.
struct MeanCombiner;

impl Combiner<Text, i64> for MeanCombiner {
    fn combine(&self, _: &str, numbers: impl Iterator<Item = i64>) -> i64 {
        let (sum, count) = numbers.fold((0, 0), |(sum, count), number| (sum + number, count + 1));
        sum / count
    }
}

fn main() -> ExitCode {
    let name = std::env::var("TRACED_JOB").expect("TRACED_JOB names a job");
    let name = name.as_str();
    match name {
        "sales" => Job::new(name, Sales).group_by_first_fields(2).reducers(1).wait_for_completion(),
        "collections" => Job::new(name, CollectionMapper).wait_for_completion(),
        "mean" => Job::new(name, Numbers).combiner(MeanCombiner).reducers(1).wait_for_completion(),
        "sum" => Job::new(name, Numbers).combiner(Sum).reducer(SumReducer).wait_for_completion(),
        "small-sum" => Job::new(name, SmallNumbers).combiner(Sum).reducer(SumReducer).wait_for_completion(),
        "signs" => {
            Job::new(name, Numbers).combiner(Sum).value_partitioner(SignSplitter).reducers(2).wait_for_completion()
        }
        "two-mappers" => Job::new(name, Numbers).add_input("lines", Lengths).reducer(SumReducer).wait_for_completion(),
        "sizes" => {
            Job::new(name, Sizes).output_format(SequenceFileOutputFormat::<Text, i64>::default()).wait_for_completion()
        }
        "sequence" => Job::new(name, Sequence).wait_for_completion(),
        "n-lines" => Job::new(name, Lines).wait_for_completion(),
        "named" => Job::new(name, ValidatingMapper)
            .reducer(SignSplitter)
            .named_output("bad")
            .named_output("negative")
            .wait_for_completion(),
        "chain" => Chain::new(name)
            .then(Job::new("sum", Numbers).reducer(SumReducer))
            .repeat_until(Job::new("halve", HalvingMapper), 100, |counters| counters.find("Halve", "Left") == 0)
            .then(Job::new("sort", Numbers).reducers(1))
            .wait_for_completion(),
        _ => panic!("no job is called {name}"),
    }
}
