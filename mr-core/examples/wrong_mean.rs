//! Deliberately incorrect, to demonstrate `--check`: the mean is not associative, so it cannot be a combiner.
//!
//! The fix is to emit `(sum, count)` values, sum them in the combiner and divide once in the reducer.

use mr_core::{
    Combiner, Job, KeyValueTextInputFormat, MapContext, Mapper, ReduceContext, Reducer, Result, Text, Values,
};

#[derive(Clone)]
struct ScoreMapper;

impl Mapper for ScoreMapper {
    type Input = KeyValueTextInputFormat;
    type Key = Text;
    type Value = f64;

    fn map(&mut self, name: &str, score: &str, context: &mut MapContext<Self>) -> Result<()> {
        context.write(name, score.parse::<f64>()?);
        Ok(())
    }
}

#[derive(Clone)]
struct Mean;

impl Combiner<Text, f64> for Mean {
    fn combine(&self, _name: &str, scores: impl Iterator<Item = f64>) -> f64 {
        let (sum, count) = scores.fold((0.0, 0.0), |(sum, count), score| (sum + score, count + 1.0));
        sum / count
    }
}

impl Reducer for Mean {
    type Key = Text;
    type Value = f64;

    fn reduce(&mut self, name: &str, scores: Values<Self>, context: &mut ReduceContext) -> Result<()> {
        context.write(name, self.combine(name, scores));
        Ok(())
    }
}

fn job() -> Job<ScoreMapper> {
    Job::new("wrong-mean", ScoreMapper).combiner(Mean).reducer(Mean).without_word_options()
}

fn main() -> std::process::ExitCode {
    job().wait_for_completion()
}

#[test]
fn check_detects_dependence_on_combiner_count() {
    let driver = mr_core::testing::Driver::job(job()).input(include_str!("data/scores.tsv"));
    assert_eq!(driver.depends_on(), ["combiner count"]);
}
