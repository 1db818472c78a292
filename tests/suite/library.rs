//! User-defined jobs, through `mr-core`'s public API.

use std::collections::BTreeMap;

use fastrand::Rng;
use itertools::Itertools;
use mr_core::{
    Combiner, Composite, Counters, Job, KeyValueTextInputFormat, MapContext, Mapper, Options, Partitioner,
    ReduceContext, Reducer, Result, Sum, Text, Values, join, text,
};
use mr_tests::{Sandbox, assert_same_text, get_all_seeds};

use crate::{
    generate::{self, choose},
    reference,
};

type Pair = (String, i64);

/// Runs `job` with random options on random `word⇥number` lines, and compares each part file with
/// `compute_expected_part(pairs, partition index, partition count)`.
fn check_job<M: Mapper>(
    job: &Job<M>,
    reducer_counts: &[usize],
    compute_expected_part: impl Fn(&[Pair], usize, usize) -> String,
) -> Vec<Counters> {
    let run = |seed| {
        let (random, sandbox) = (&mut Rng::with_seed(seed), Sandbox::default());
        let vocabulary = generate::generate_vocabulary(random, false);
        let pairs = 0..choose(random, &[1, 30, 1500]);
        let pairs = pairs.map(|_| (random.choice(&vocabulary).unwrap().clone(), random.i64(-50..50))).collect_vec();
        let text = pairs.iter().map(|(word, number)| format!("{word}\t{number}\n")).join("");
        sandbox.write("part-00000", &text);

        let mut options = Options::new([sandbox.path("part-00000")], sandbox.path("out"));
        let reducer_count = choose(random, reducer_counts);
        (options.reducers, options.no_sync, options.no_combiner) = (Some(reducer_count), true, random.u8(..4) == 0);
        options.threads = Some(choose(random, &[1, 2, 5]));
        options.split_size = Some(choose(random, &[20, 500, 1 << 20]));
        options.shuffle_memory = Some(choose(random, &[2000, 20_000, 1 << 30]));
        options.merge_factor = Some(choose(random, &[2, 100]));
        options.conf.set("counted.from", "0");
        let context = format!("seed {seed}: {options:?}");
        let counters = job.run(&options).expect(&context);
        for (actual, number) in sandbox.read_parts("out").iter().zip_eq(0..reducer_count.max(1)) {
            assert_same_text(actual, &compute_expected_part(&pairs, number, reducer_count), &context);
        }
        assert_eq!(counters.get("Map input records"), pairs.len() as u64);
        counters
    };
    get_all_seeds(20).map(run).collect()
}

/// Each word of one hash partition with its numbers, latest first.
fn group_partition(pairs: &[Pair], partition_index: usize, partition_count: usize) -> BTreeMap<String, Vec<i64>> {
    let pairs =
        pairs.iter().rev().filter(|(word, _)| reference::compute_partition(word, partition_count) == partition_index);
    pairs.cloned().into_group_map().into_iter().collect()
}

/// Declares a mapper that writes one record for each `word⇥number`.
macro_rules! mapper {
    ($name:ident: $key:ty, $value:ty = |$word:ident, $number:ident| $record:expr) => {
        #[derive(Clone)]
        struct $name;

        impl Mapper for $name {
            type Input = KeyValueTextInputFormat;
            type Key = $key;
            type Value = $value;

            fn map(&mut self, $word: &str, number: &str, context: &mut MapContext<Self>) -> Result<()> {
                let $number: i64 = number.parse()?;
                let (key, value) = $record;
                context.write(key, value);
                Ok(())
            }
        }
    };
}

mapper!(Numbers: Text, i64 = |word, number| (word, number));

/// Carries a total from key to key.
#[derive(Clone, Default)]
struct RunningTotalReducer(i64);

impl Reducer for RunningTotalReducer {
    type Key = Text;
    type Value = i64;

    fn setup(&mut self, context: &mut ReduceContext) -> Result<()> {
        context.write("part", context.partition() as u64);
        Ok(())
    }

    fn reduce(&mut self, word: &str, numbers: Values<Self>, context: &mut ReduceContext) -> Result<()> {
        self.0 += numbers.sum::<i64>();
        context.write(word, self.0);
        Ok(())
    }

    fn cleanup(&mut self, context: &mut ReduceContext) -> Result<()> {
        context.write((), self.0);
        Ok(())
    }
}

fn format_running_total(partition_index: usize, groups: impl IntoIterator<Item = (String, Vec<i64>)>) -> String {
    let (mut text, mut total) = (format!("part\t{partition_index}\n"), 0);
    for (word, numbers) in groups {
        total += numbers.iter().sum::<i64>();
        text += &format!("{word}\t{total}\n");
    }
    format!("{text}{total}\n")
}

#[test]
fn a_stateful_reducer_receives_its_entire_partition() {
    let job = Job::new("totals", Numbers).combiner(Sum).reducer(RunningTotalReducer::default());
    let run_counters = check_job(&job, &[1, 2, 7], |pairs, partition_index, partition_count| {
        format_running_total(partition_index, group_partition(pairs, partition_index, partition_count))
    });
    assert!(run_counters.iter().any(|counters| counters.get("Spilled Records") > counters.get("Map output records")));
}

#[test]
fn a_custom_partitioner_assigns_the_partitions() {
    struct LengthPartitioner;

    impl Partitioner<Text> for LengthPartitioner {
        fn partition(&self, word: &str, reducer_count: usize) -> usize {
            word.len() % reducer_count
        }
    }

    let job = Job::new("totals", Numbers).partitioner(LengthPartitioner).reducer(RunningTotalReducer::default());
    check_job(&job, &[3, 40], |pairs, partition_index, partition_count| {
        format_running_total(
            partition_index,
            group_partition(pairs, 0, 1)
                .into_iter()
                .filter(|(word, _)| word.len() % partition_count == partition_index),
        )
    });
}

#[test]
fn a_secondary_sort_orders_composite_keys() {
    struct Reading {
        station: String,
        degrees: i64,
    }

    impl Composite for Reading {
        type Fields = (Text, i64);

        fn into_fields(self) -> Self::Fields {
            (self.station, self.degrees)
        }

        fn from_fields((station, degrees): Self::Fields) -> Self {
            Self { station, degrees }
        }
    }

    mapper!(Readings: Reading, (f64, Text) = |word, degrees| {
        (Reading { station: word.into(), degrees }, (degrees as f64 / 2.0, word))
    });

    #[derive(Clone)]
    struct AscendingReducer;

    impl Reducer for AscendingReducer {
        type Key = Reading;
        type Value = (f64, Text);
        const PARALLEL: bool = true;

        fn reduce(&mut self, min_reading: Reading, values: Values<Self>, context: &mut ReduceContext) -> Result<()> {
            let degrees = values.with_keys().map(|(reading, (half_degrees, station))| {
                assert_eq!((half_degrees * 2.0, station), (reading.degrees as f64, &*min_reading.station));
                reading.degrees
            });
            context.write(text!(&min_reading.station, ":", min_reading.degrees), join(degrees, " "));
            Ok(())
        }
    }

    let job = Job::new("readings", Readings).group_by_first_field().reducer(AscendingReducer);
    check_job(&job, &[1, 3], |pairs, partition_index, partition_count| {
        let format_line = |(word, group_values): (_, Vec<_>)| {
            format!("{word}:{}\t{}\n", group_values.iter().min().unwrap(), group_values.iter().sorted().join(" "))
        };
        group_partition(pairs, partition_index, partition_count).into_iter().map(format_line).collect()
    });
}

#[test]
fn a_text_combiner_preserves_value_order() {
    mapper!(TextNumbers: Text, Text = |word, number| (word, number));

    #[derive(Clone)]
    struct ConcatReducer;

    impl Combiner<Text, Text> for ConcatReducer {
        fn combine(&self, _: &str, mut values: impl Iterator<Item = Text>) -> Text {
            values.join(" ")
        }
    }

    impl Reducer for ConcatReducer {
        type Key = Text;
        type Value = Text;

        fn reduce(&mut self, word: &str, values: Values<Self>, context: &mut ReduceContext) -> Result<()> {
            context.write(word, join(values, " "));
            Ok(())
        }
    }

    let run_counters = check_job(
        &Job::new("lists", TextNumbers).combiner(ConcatReducer).reducer(ConcatReducer),
        &[1, 3],
        |pairs, partition_index, partition_count| {
            group_partition(pairs, partition_index, partition_count)
                .iter()
                .map(|(word, group_values)| format!("{word}\t{}\n", group_values.iter().join(" ")))
                .collect()
        },
    );
    assert!(run_counters.iter().any(|counters| counters.get("Combine input records") > 0));
}

#[test]
fn a_non_commutative_combiner_preserves_the_first_value() {
    #[derive(Clone)]
    struct LatestValue;

    impl Combiner<Text, i64> for LatestValue {
        fn combine(&self, _: &str, mut values: impl Iterator<Item = i64>) -> i64 {
            values.next().unwrap()
        }
    }

    impl Reducer for LatestValue {
        type Key = Text;
        type Value = i64;
        const PARALLEL: bool = true;

        fn reduce(&mut self, word: &str, mut values: Values<Self>, context: &mut ReduceContext) -> Result<()> {
            context.write(word, values.next().unwrap());
            context.increment("Mine", "Words", 1);
            Ok(())
        }
    }

    let run_counters = check_job(
        &Job::new("latest", Numbers).combiner(LatestValue).reducer(LatestValue),
        &[1, 3],
        |pairs, partition_index, partition_count| {
            group_partition(pairs, partition_index, partition_count)
                .iter()
                .map(|(word, group_values)| format!("{word}\t{}\n", group_values[0]))
                .collect()
        },
    );
    run_counters.iter().for_each(|counters| assert_eq!(counters.get("Words"), counters.get("Reduce input groups")));
}

#[test]
fn a_map_only_job_reads_a_setting_and_increments_a_counter() {
    #[derive(Clone, Default)]
    struct FilterMapper(i64);

    impl Mapper for FilterMapper {
        type Input = KeyValueTextInputFormat;
        type Key = i64;
        type Value = Text;

        fn setup(&mut self, context: &mut MapContext<Self>) -> Result<()> {
            self.0 = context.configuration().parse("counted.from")?.unwrap_or(i64::MIN);
            Ok(())
        }

        fn map(&mut self, word: &str, number: &str, context: &mut MapContext<Self>) -> Result<()> {
            match number.parse::<i64>()? {
                number if number >= self.0 => context.write(number, word),
                _ => context.increment("Mine", "Dropped", 1),
            }
            Ok(())
        }
    }

    let run_counters = check_job(&Job::new("filter", FilterMapper::default()), &[0], |pairs, _, _| {
        pairs.iter().filter(|pair| pair.1 >= 0).map(|(word, number)| format!("{number}\t{word}\n")).collect()
    });
    for counters in run_counters {
        assert_eq!(counters.get("Dropped") + counters.get("Map output records"), counters.get("Map input records"));
    }
}
