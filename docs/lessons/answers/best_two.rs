//! Finds each student's two highest scores with a secondary sort.

use mr_core::{
    Descending, Job, KeyValueTextInputFormat, MapContext, Mapper, ReduceContext, Reducer, Result, Text, Values, join,
};

#[derive(Clone)]
struct ScoreMapper;

impl Mapper for ScoreMapper {
    type Input = KeyValueTextInputFormat;
    type Key = (Text, Descending<u32>);
    type Value = ();

    fn map(&mut self, student: &str, score: &str, context: &mut MapContext<Self>) -> Result<()> {
        context.write((student, Descending(score.parse::<u32>()?)), ());
        Ok(())
    }
}

#[derive(Clone)]
struct TopScoresReducer;

impl Reducer for TopScoresReducer {
    type Key = (Text, Descending<u32>);
    type Value = ();

    fn reduce(
        &mut self,
        (student, _): (&str, Descending<u32>),
        scores: Values<Self>,
        context: &mut ReduceContext,
    ) -> Result<()> {
        let mut top_scores = Vec::new();
        for ((_, score), ()) in scores.with_keys().take(2) {
            top_scores.push(score.0);
        }
        context.write(student, join(top_scores, ","));
        Ok(())
    }
}

fn job() -> Job<ScoreMapper> {
    Job::new("exercise", ScoreMapper).group_by_first_field().reducer(TopScoresReducer)
}

#[test]
fn exercise() {
    let driver = mr_core::testing::Driver::job(job());
    let driver = driver.input("li\t70\nwu\t55\nli\t100\nli\t85");
    assert_eq!(driver.run(), ["li\t100,85", "wu\t55"]);
    assert!(driver.depends_on().is_empty());
}
