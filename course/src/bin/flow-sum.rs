//! Adds up each phone's traffic: from `phone⇥up⇥down` to `phone⇥up⇥down⇥total`.
//!
//! The value is a struct of our own, which Java calls a bean. A partitioner gives each prefix its own part file.

use course::table::create_table_format;
use mr_core::{
    Combiner, CsvCell, CsvInputFormat, CsvRow, Job, MapContext, Mapper, Partitioner, ReduceContext, Reducer, Result,
    Text, Values, Writable, about, ensure, fields,
};

/// Bytes sent and received. Its text format is `up⇥down`.
#[derive(Writable, Clone, Copy)]
struct Flow {
    up: u64,
    down: u64,
}

/// A plain `+` would wrap around in a release build, and silently return a wrong sum.
fn add_bytes(left: u64, right: u64) -> u64 {
    left.checked_add(right).expect("the phone's traffic does not fit in 64 bits")
}

fn add_flows(flows: impl Iterator<Item = Flow>) -> Flow {
    let mut sum = Flow { up: 0, down: 0 };
    for flow in flows {
        sum.up = add_bytes(sum.up, flow.up);
        sum.down = add_bytes(sum.down, flow.down);
    }
    sum
}

/// Returns the phone, up and down columns. A log line of six or more columns has a row number first and a status last,
/// and its middle columns vary in number.
fn select_columns(row: CsvRow<'_>) -> Result<[CsvCell<'_, 'static>; 3]> {
    let column_count = row.trim_end().len();
    if column_count < 6 {
        return row.columns(["phone", "up", "down"]);
    }
    ensure!(column_count == row.len(), "the last column is empty, and may be the status or padding; fill or remove it");
    Ok([row.get(1)?, row.get(column_count - 3)?, row.get(column_count - 2)?])
}

#[derive(Clone)]
struct FlowMapper;

impl Mapper for FlowMapper {
    type Input = CsvInputFormat;
    type Key = Text;
    type Value = Flow;

    fn map(&mut self, _offset: u64, row: CsvRow, context: &mut MapContext<Self>) -> Result<()> {
        let [phone, up, down] = select_columns(row)?;
        context.write(phone.as_field()?, Flow { up: up.parse()?, down: down.parse()? });
        Ok(())
    }
}

struct FlowCombiner;

impl Combiner<Text, Flow> for FlowCombiner {
    // A sum does not depend on the order of its operands.
    const COMMUTATIVE: bool = true;

    fn combine(&self, _phone: &str, flows: impl Iterator<Item = Flow>) -> Flow {
        add_flows(flows)
    }
}

/// Assigns four prefixes to partitions 0 to 3, and all other phone numbers to partition 4.
struct PrefixPartitioner;

impl Partitioner<Text> for PrefixPartitioner {
    fn partition(&self, phone: &str, reducer_count: usize) -> usize {
        let partition = match phone.get(..3) {
            Some("136") => 0,
            Some("137") => 1,
            Some("138") => 2,
            Some("139") => 3,
            _ => 4,
        };
        // With fewer reducers, the last one receives the remaining prefixes.
        partition.min(reducer_count - 1)
    }
}

#[derive(Clone)]
struct FlowReducer;

impl Reducer for FlowReducer {
    type Key = Text;
    type Value = Flow;

    fn reduce(&mut self, phone: &str, flows: Values<Self>, context: &mut ReduceContext) -> Result<()> {
        let sum = add_flows(flows);
        let total = add_bytes(sum.up, sum.down);
        context.write(phone, fields((sum, total)));
        Ok(())
    }
}

#[rustfmt::skip]
fn job() -> Job<FlowMapper> {
    let name = about!("Sums each phone's traffic, from lines of phone, upload and download");

    Job::with_format(name, create_table_format(), FlowMapper)
        .combiner(FlowCombiner)
        .partitioner(PrefixPartitioner)
        .reducer(FlowReducer)
        .without_word_options()
}

fn main() -> std::process::ExitCode {
    job().wait_for_completion()
}

#[cfg(test)]
mod tests {
    use mr_core::testing::Driver;

    use super::*;

    const TRAFFIC_ROWS: &str = "1370\t1\t2\n\n15\t5\t5\n 1370 \t10\t20 \n1390\t0\t7";

    #[test]
    fn each_prefix_has_its_own_partition() {
        let parts = Driver::job(job()).args(["--reducers", "5"]).input(TRAFFIC_ROWS).parts();
        assert_eq!(parts, [vec![], vec!["1370\t11\t22\t33"], vec![], vec!["1390\t0\t7\t7"], vec!["15\t5\t5\t10"]]);
    }

    #[test]
    fn last_reducer_receives_the_remaining_prefixes() {
        let parts = Driver::job(job()).args(["--reducers", "3"]).input(TRAFFIC_ROWS).parts();
        assert_eq!(parts[2], ["1390\t0\t7\t7", "15\t5\t5\t10"]);
    }

    #[test]
    fn log_line_columns_are_selected_by_position() {
        let driver = Driver::job(job()).input("1\t136\t10.0.0.1\t\t10\t20\t200\n2\t136\t10.0.0.2\t1\t2\t404");
        assert_eq!(driver.run(), ["136\t11\t22\t33"]);
        assert!(Driver::job(job()).input("1\t136\t10.0.0.1\t4\t100\t200\t").error().contains("last column is empty"));
    }

    #[test]
    fn header_names_select_reordered_columns() {
        let driver = Driver::job(job()).args(["--header"]).input("Phone;Down;Up\n136;100;1");
        assert_eq!(driver.run(), ["136\t1\t100\t101"]);
    }

    #[test]
    fn bad_numbers_fail_the_job() {
        assert!(Driver::job(job()).input("136\t1\t-2").error().contains("column down is \"-2\": expected an integer"));
        assert!(Driver::job(job()).input("136\t18446744073709551615\t1").error().contains("phone's traffic"));
    }
}
