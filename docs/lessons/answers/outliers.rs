//! The mean of some numbers, recomputed twice without those that are far from it.

use mr_core::{Chain, CompletedJob, Job, MapContext, Mapper, ReduceContext, Reducer, Result, TextInputFormat, Values};

#[derive(Clone, Default)]
struct OutlierFilterMapper {
    /// `None` in round 1, which keeps every number.
    mean: Option<f64>,
}

impl Mapper for OutlierFilterMapper {
    type Input = TextInputFormat;
    type Key = ();
    type Value = f64;

    fn setup(&mut self, context: &mut MapContext<Self>) -> Result<()> {
        if let Some(records) = context.typed_side_file::<(), f64>("mean")? {
            self.mean = records.first().map(|((), mean)| *mean);
        }
        Ok(())
    }

    fn map(&mut self, _offset: u64, line: &str, context: &mut MapContext<Self>) -> Result<()> {
        let number: f64 = line.parse()?;
        if self.mean.is_none_or(|mean| (number - mean).abs() <= 20.0) {
            context.write((), number);
        }
        Ok(())
    }
}

#[derive(Clone)]
struct MeanReducer;

impl Reducer for MeanReducer {
    type Key = ();
    type Value = f64;

    fn reduce(&mut self, (): (), numbers: Values<Self>, context: &mut ReduceContext) -> Result<()> {
        let count = numbers.lookahead().count();
        context.write_typed::<(), f64>((), numbers.sum::<f64>() / count as f64);
        Ok(())
    }
}

fn is_done(job: &CompletedJob) -> Result<bool> {
    Ok(job.round == 3)
}

fn chain() -> Chain {
    let round = Job::new("round", OutlierFilterMapper::default()).reducer(MeanReducer);
    Chain::new("exercise").iterate_with_typed_side_file::<(), f64>(round, "mean", is_done)
}

#[test]
fn exercise() {
    let driver = mr_core::testing::Driver::chain(chain());
    let driver = driver.input("1\n2\n3\n34\n60");
    assert_eq!(driver.run(), ["2.0"]);
}
