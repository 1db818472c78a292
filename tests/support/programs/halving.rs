//! A chain that halves numbers until none is above `--limit`, and then counts them.

use mr_core::{Arg, Chain, Job, MapContext, Mapper, Result, SumReducer, TextInputFormat, ensure};

#[derive(Clone)]
struct NumberMapper;

impl Mapper for NumberMapper {
    type Input = TextInputFormat;
    type Key = u64;
    type Value = ();

    fn map(&mut self, _: u64, line: &str, context: &mut MapContext<Self>) -> Result<()> {
        for word in context.words(line) {
            context.write(word.parse::<u64>()?, ());
        }
        Ok(())
    }
}

#[derive(Clone)]
struct HalvingMapper;

impl Mapper for HalvingMapper {
    type Input = TextInputFormat;
    type Key = u64;
    type Value = ();

    fn map(&mut self, _: u64, line: &str, context: &mut MapContext<Self>) -> Result<()> {
        let (mut number, limit) = (line.parse::<u64>()?, context.configuration().require::<u64>("limit")?);
        ensure!(number != 13, "unlucky");
        if number > limit {
            number /= 2;
            context.increment("Halving", "Halved", 1);
        }
        context.write(number, ());
        Ok(())
    }
}

#[derive(Clone)]
struct CountMapper;

impl Mapper for CountMapper {
    type Input = TextInputFormat;
    type Key = u64;
    type Value = i32;

    /// `-D gate=PIPE` blocks the last step until the test closes `PIPE`.
    fn setup(&mut self, context: &mut MapContext<Self>) -> Result<()> {
        if let Some(pipe) = context.configuration().get("gate") {
            std::fs::read(pipe)?;
        }
        Ok(())
    }

    fn map(&mut self, _: u64, line: &str, context: &mut MapContext<Self>) -> Result<()> {
        context.write(line.parse::<u64>()?, 1);
        Ok(())
    }
}

fn create_halve_job() -> Job<HalvingMapper> {
    Job::new("halve", HalvingMapper).option(Arg::new("limit").long("limit").default_value("3")).reducers(2)
}

/// The chain without the counting step. It fails after 12 iterations.
pub fn create_partial_chain() -> Chain {
    let chain = Chain::new("halving").then(Job::new("read", NumberMapper));
    chain.repeat_until(create_halve_job(), 12, |counters| counters.find("Halving", "Halved") == 0)
}

pub fn create_chain() -> Chain {
    create_partial_chain().then(Job::new("count", CountMapper).reducer(SumReducer))
}
