//! Lists the largest numbers of each key. It reads settings from every configuration source that a job has.

use mr_core::{
    Arg, ArgAction, Job, KeyValueTextInputFormat, MapContext, Mapper, ReduceContext, Reducer, Result, Text, Values,
    join, value_parser,
};

#[derive(Clone)]
pub struct Top;

impl Mapper for Top {
    type Input = KeyValueTextInputFormat;
    type Key = Text;
    type Value = i64;

    fn map(&mut self, key: &str, number: &str, context: &mut MapContext<Self>) -> Result<()> {
        context.write(key, number.parse::<i64>()?);
        Ok(())
    }
}

impl Reducer for Top {
    type Key = Text;
    type Value = i64;

    fn reduce(&mut self, key: &str, numbers: Values<Self>, context: &mut ReduceContext) -> Result<()> {
        let configuration = context.configuration();
        let mut numbers: Vec<i64> = numbers.collect();
        numbers.sort_unstable();
        if !configuration.require::<bool>("least")? {
            numbers.reverse();
        }
        numbers.truncate(configuration.require("top")?);
        context.write(key, join(numbers, configuration.get("between").unwrap_or(" ")));
        Ok(())
    }
}

pub fn create_job() -> Job<Top> {
    Job::new("top", Top)
        .reducer(Top)
        .option(Arg::new("top").long("top").value_parser(value_parser!(usize)).default_value("2"))
        .option(Arg::new("least").long("least").action(ArgAction::SetTrue))
        .set("mapreduce.input.keyvaluelinerecordreader.key.value.separator", ",")
}
