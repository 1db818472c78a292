//! Adds up the units of each city, from JSON Lines such as `{"city": "Oslo", "units": 2}`.

use mr_core::{Context, InputFormat, Job, MapContext, Mapper, Record, Result, Sum, SumReducer, Text};
use serde_json::Value;

/// One JSON value on each line. Blank lines are skipped.
#[derive(Default)]
struct JsonLinesInputFormat;

impl InputFormat for JsonLinesInputFormat {
    type Key<'a> = u64;
    type Value<'a> = Value;

    fn read(&self, record: Record, mut map: impl FnMut(u64, Value) -> Result<()>) -> Result<()> {
        let line = record.text()?;
        if line.trim().is_empty() {
            return Ok(());
        }
        map(record.offset(), serde_json::from_str(line).context("invalid JSON")?)
    }
}

#[derive(Clone)]
struct SalesMapper;

impl Mapper for SalesMapper {
    type Input = JsonLinesInputFormat;
    type Key = Text;
    type Value = u64;

    fn map(&mut self, _offset: u64, sale: Value, context: &mut MapContext<Self>) -> Result<()> {
        let city = sale["city"].as_str().context("city must be a string")?;
        let unit_count = sale["units"].as_u64().context("units must be an integer")?;
        context.write(city, unit_count);
        Ok(())
    }
}

fn job() -> Job<SalesMapper> {
    Job::new("json_lines", SalesMapper).combiner(Sum).reducer(SumReducer).without_word_options()
}

fn main() -> std::process::ExitCode {
    job().wait_for_completion()
}

#[test]
fn units_are_summed_and_json_error_includes_line_number() {
    let driver = mr_core::testing::Driver::job(job());
    let driver = driver.input("{\"city\": \"Oslo\", \"units\": 2}\n\n{\"units\": 3, \"city\": \"Oslo\"}");
    assert_eq!(driver.run(), ["Oslo\t5"]);
    let error = driver.input("{\"city\"").error();
    assert!(error.contains("line 4") && error.contains("invalid JSON"), "{error}");
}
