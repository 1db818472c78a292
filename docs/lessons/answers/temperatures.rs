//! Finds each city's minimum and maximum temperature.

use mr_core::{
    Job, KeyValueTextInputFormat, MapContext, Mapper, Partitioner, ReduceContext, Reducer, Result, Text, Values,
    Writable,
};

#[derive(Writable)]
struct TemperatureRange {
    min: i32,
    max: i32,
}

#[derive(Clone)]
struct TemperatureMapper;

impl Mapper for TemperatureMapper {
    type Input = KeyValueTextInputFormat;
    type Key = Text;
    type Value = TemperatureRange;

    fn map(&mut self, city: &str, degrees: &str, context: &mut MapContext<Self>) -> Result<()> {
        let degrees = degrees.parse()?;
        context.write(city, TemperatureRange { min: degrees, max: degrees });
        Ok(())
    }
}

struct AlphabetPartitioner;

impl Partitioner<Text> for AlphabetPartitioner {
    fn partition(&self, city: &str, _reducer_count: usize) -> usize {
        if city < "n" { 0 } else { 1 }
    }
}

#[derive(Clone)]
struct RangeReducer;

impl Reducer for RangeReducer {
    type Key = Text;
    type Value = TemperatureRange;

    fn reduce(&mut self, city: &str, ranges: Values<Self>, context: &mut ReduceContext) -> Result<()> {
        let mut merged_range = TemperatureRange { min: i32::MAX, max: i32::MIN };
        for range in ranges {
            merged_range.min = merged_range.min.min(range.min);
            merged_range.max = merged_range.max.max(range.max);
        }
        context.write(city, merged_range);
        Ok(())
    }
}

fn job() -> Job<TemperatureMapper> {
    Job::new("exercise", TemperatureMapper).partitioner(AlphabetPartitioner).reducers(2).reducer(RangeReducer)
}

#[test]
fn exercise() {
    let driver = mr_core::testing::Driver::job(job());
    let driver = driver.input("harbin\t-20\nsanya\t31\nharbin\t4\nbeijing\t9");
    assert_eq!(driver.parts(), [vec!["beijing\t9\t9", "harbin\t-20\t4"], vec!["sanya\t31\t31"]]);
}
