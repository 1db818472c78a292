//! Ranks numbers in descending order. Ties share a rank.

use mr_core::{Descending, Job, MapContext, Mapper, ReduceContext, Reducer, Result, TextInputFormat, Values};

#[derive(Clone)]
struct NumberMapper;

impl Mapper for NumberMapper {
    type Input = TextInputFormat;
    type Key = Descending<i64>;
    type Value = ();

    fn map(&mut self, _offset: u64, line: &str, context: &mut MapContext<Self>) -> Result<()> {
        context.write(Descending(line.parse::<i64>()?), ());
        Ok(())
    }
}

#[derive(Clone)]
struct RankReducer;

impl Reducer for RankReducer {
    type Key = Descending<i64>;
    type Value = ();

    fn reduce(
        &mut self,
        number: Descending<i64>,
        occurrences: Values<Self>,
        context: &mut ReduceContext,
    ) -> Result<()> {
        let rank = context.records_before() + 1;
        for _occurrence in occurrences {
            context.write(rank, number.0);
        }
        Ok(())
    }
}

fn job() -> Job<NumberMapper> {
    Job::new("exercise", NumberMapper).total_order().reducer(RankReducer)
}

#[test]
fn exercise() {
    let driver = mr_core::testing::Driver::job(job());
    let driver = driver.args(["--reducers", "2"]).input("70\n90\n8\n90");
    assert_eq!(driver.run(), ["1\t90", "1\t90", "3\t70", "4\t8"]);
    assert!(driver.depends_on().is_empty());
}
