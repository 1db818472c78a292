//! Combiners and partitioners that read the job's settings.

use std::collections::BTreeMap;

use itertools::Itertools;
use mr_core::{
    Combiner, Configurable, Configuration, Job, JobError, KeyValueTextInputFormat, Partitioner, Result, Text,
    ValuePartitioner, testing::Driver,
};
use mr_tests::get_seeds;

use crate::own_jobs::{mapper, reducer, try_run_job};

struct TopCombiner {
    count: usize,
}

impl Configurable for TopCombiner {
    fn configure(configuration: &Configuration) -> Result<Self> {
        Ok(Self { count: configuration.require("top")? })
    }
}

impl Combiner<Text, Vec<u64>> for TopCombiner {
    const COMMUTATIVE: bool = true;

    fn combine(&self, _: &str, lists: impl Iterator<Item = Vec<u64>>) -> Vec<u64> {
        lists.flatten().k_largest(self.count).collect()
    }
}

mapper!(ScoreMapper: KeyValueTextInputFormat => Text, Vec<u64> = |key, score, context| {
    context.write(key, [score.parse::<u64>()?])
});
reducer!(TopReducer: Text, Vec<u64> = |key, lists, context| {
    let top_scores = TopCombiner::configure(context.configuration())?.combine(key, lists);
    context.write(key, top_scores)
});

fn create_top_job() -> Job<ScoreMapper> {
    Job::new("top", ScoreMapper).configured_combiner::<TopCombiner>().reducer(TopReducer)
}

#[test]
fn one_job_finds_the_top_scores_for_each_setting() {
    let job = create_top_job();
    for seed in get_seeds(5) {
        let mut random = fastrand::Rng::with_seed(seed);
        let (count, mut scores, mut input) = (random.usize(1..30), BTreeMap::<_, Vec<_>>::new(), String::new());
        for _ in 0..3000 {
            let (key, score) = (random.u32(10..60), random.u64(..10_000));
            scores.entry(key).or_default().push(score);
            input += &format!("{key}\t{score}\n");
        }
        let format_line = |(key, scores): (&u32, &Vec<u64>)| {
            format!("{key}\t{}\n", scores.iter().sorted().rev().take(count).join(","))
        };
        let (output, counters) = try_run_job(&job, &input, |options| {
            options.conf.set("top", count.to_string());
            options.sort_buffer = Some(8 << 10);
        })
        .unwrap();
        assert_eq!(output, scores.iter().map(format_line).join(""));
        assert!(counters.get("Combine output records") < counters.get("Combine input records"));

        let driver = Driver::job(create_top_job()).args([format!("-Dtop={count}")]).input(&input);
        assert_eq!(driver.run(), output.lines().collect_vec());
        assert_eq!(driver.depends_on(), [""; 0]);
    }
}

#[test]
fn invalid_setting_rejects_the_job() {
    let error = try_run_job(&create_top_job(), "not a record", |options| options.conf.set("top", "x")).unwrap_err();
    assert!(matches!(error.downcast_ref(), Some(JobError::Settings(_))));
    assert!(format!("{error:#}").starts_with("cannot configure the combiner: top=x"), "{error:#}");
}

struct PivotPartitioner {
    pivot: String,
}

impl Configurable for PivotPartitioner {
    fn configure(configuration: &Configuration) -> Result<Self> {
        Ok(Self { pivot: configuration.require("pivot")? })
    }
}

impl Partitioner<Text> for PivotPartitioner {
    fn partition(&self, key: &str, _: usize) -> usize {
        usize::from(*key >= *self.pivot)
    }
}

impl ValuePartitioner<Text, Text> for PivotPartitioner {
    fn partition(&self, _: &str, value: &str, _: usize) -> usize {
        usize::from(*value >= *self.pivot)
    }
}

#[test]
fn partitioners_read_the_settings() {
    mapper!(Copy: KeyValueTextInputFormat => Text, Text = |key, value, context| context.write(key, value));
    let create_job = || Job::new("split", Copy).reducers(2);
    let run = |job, setting| Driver::job(job).args([setting]).input("a\tc\nb\tb\nc\ta").parts();
    let create_key_partitioned_job = || create_job().configured_partitioner::<PivotPartitioner>();
    assert_eq!(run(create_key_partitioned_job(), "-Dpivot=b"), [vec!["a\tc"], vec!["b\tb", "c\ta"]]);
    assert_eq!(run(create_key_partitioned_job(), "-Dpivot=c"), [vec!["a\tc", "b\tb"], vec!["c\ta"]]);
    let value_partitioned_job = create_job().configured_value_partitioner::<PivotPartitioner>();
    assert_eq!(run(value_partitioned_job, "-Dpivot=c"), [vec!["b\tb", "c\ta"], vec!["a\tc"]]);
}
