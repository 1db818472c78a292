//! Computes a mean with an associative combiner over `(sum, count)` pairs.

use mr_core::{
    Combiner, Job, KeyValueTextInputFormat, MapContext, Mapper, ReduceContext, Reducer, Result, Text, Values,
};

fn add_pairs(pairs: impl Iterator<Item = (f64, u64)>) -> (f64, u64) {
    let mut total = (0.0, 0);
    for (sum, count) in pairs {
        total = (total.0 + sum, total.1 + count);
    }
    total
}

#[derive(Clone)]
struct ScoreMapper;

impl Mapper for ScoreMapper {
    type Input = KeyValueTextInputFormat;
    type Key = Text;
    type Value = (f64, u64);

    fn map(&mut self, name: &str, score: &str, context: &mut MapContext<Self>) -> Result<()> {
        context.write(name, (score.parse::<f64>()?, 1));
        Ok(())
    }
}

struct PairCombiner;

impl Combiner<Text, (f64, u64)> for PairCombiner {
    fn combine(&self, _name: &str, pairs: impl Iterator<Item = (f64, u64)>) -> (f64, u64) {
        add_pairs(pairs)
    }
}

#[derive(Clone)]
struct MeanReducer;

impl Reducer for MeanReducer {
    type Key = Text;
    type Value = (f64, u64);

    fn reduce(&mut self, name: &str, pairs: Values<Self>, context: &mut ReduceContext) -> Result<()> {
        let (sum, count) = add_pairs(pairs);
        context.write(name, sum / count as f64);
        Ok(())
    }
}

fn job() -> Job<ScoreMapper> {
    Job::new("exercise", ScoreMapper).combiner(PairCombiner).reducer(MeanReducer)
}

#[test]
fn exercise() {
    let driver = mr_core::testing::Driver::job(job());
    let driver = driver.input("li\t60\nli\t90\nli\t30");
    assert_eq!(driver.run(), ["li\t60.0"]);
    assert_eq!(driver.counter("Combine input records"), 3);
    assert!(driver.depends_on().is_empty());
}
