//! Sorts the output of `flow-sum` by total, the greatest first. `--top N` keeps the first N lines.
//!
//! The shuffle sorts by key, so the whole line is the key and the total is its first field.

use std::collections::BinaryHeap;

use course::table::create_table_format;
use mr_core::{
    Arg, CsvInputFormat, CsvRow, Descending, Job, MapContext, Mapper, ReduceContext, Reducer, Result, Text, Values,
    Writable, about, fields, value_parser,
};

/// For a larger `--top`, the mappers leave the choice to the shuffle, which can use the disk when memory runs out.
const MAX_HEAP_LEN: usize = 10_000;
/// They also leave a line with a longer phone to the shuffle, so that the heap stays small.
const MAX_HEAP_PHONE_LEN: usize = 64;

/// The shuffle and `Ord` both compare the fields from the first to the last, so equal totals are sorted by phone.
#[derive(Writable, Clone, PartialEq, Eq, PartialOrd, Ord)]
#[writable(borrowed = UsageRef)]
struct Usage {
    total: Descending<u64>,
    phone: Text,
    up: u64,
    down: u64,
}

/// Only the first N lines of a split can be among the first N of all, so the mapper writes no others.
#[derive(Clone, Default)]
struct TopMapper {
    top: Option<usize>,
    /// The best lines so far. `peek` and `pop` give the one that sorts last.
    heap: BinaryHeap<Usage>,
}

impl Mapper for TopMapper {
    type Input = CsvInputFormat;
    type Key = Usage;
    type Value = ();

    fn setup(&mut self, context: &mut MapContext<Self>) -> Result<()> {
        let top = context.configuration().parse("top")?;
        self.top = top.filter(|&top| top <= MAX_HEAP_LEN);
        Ok(())
    }

    fn map(&mut self, _offset: u64, row: CsvRow, context: &mut MapContext<Self>) -> Result<()> {
        let [phone, up, down, total] = row.columns(["phone", "up", "down", "total"])?;
        let phone = phone.as_field()?;
        let up = up.parse()?;
        let down = down.parse()?;
        let total = Descending(total.parse()?);

        let Some(top) = self.top.filter(|_| phone.len() <= MAX_HEAP_PHONE_LEN) else {
            context.write(UsageRef { total, phone, up, down }, ());
            return Ok(());
        };
        let sorts_after_heap = self.heap.peek().is_some_and(|last_usage| total > last_usage.total);
        if self.heap.len() == top && sorts_after_heap {
            return Ok(());
        }
        self.heap.push(Usage { total, phone: phone.to_owned(), up, down });
        if self.heap.len() > top {
            self.heap.pop();
        }
        Ok(())
    }

    /// Only after the split's last line is it known which lines are the best.
    fn cleanup(&mut self, context: &mut MapContext<Self>) -> Result<()> {
        for usage in self.heap.drain() {
            context.write(usage, ());
        }
        Ok(())
    }
}

/// Without `--top` this is an identity reducer: it writes each record that it gets, and the shuffle has done the work.
#[derive(Clone, Default)]
struct TopReducer {
    top: u64,
}

impl Reducer for TopReducer {
    type Key = Usage;
    type Value = ();

    // The field changes only in `setup`.
    const PARALLEL: bool = true;

    fn setup(&mut self, context: &mut ReduceContext) -> Result<()> {
        self.top = context.configuration().parse("top")?.unwrap_or(u64::MAX);
        Ok(())
    }

    fn reduce(&mut self, usage: UsageRef, occurrences: Values<Self>, context: &mut ReduceContext) -> Result<()> {
        // This includes the lines of earlier reducers. With a count of its own, each reducer would write N lines.
        let preceding_line_count = context.records_before();
        let remaining_line_count = self.top.saturating_sub(preceding_line_count);
        for _ in 0..remaining_line_count.min(occurrences.count() as u64) {
            context.write(usage.phone, fields((usage.up, usage.down, usage.total)));
        }
        Ok(())
    }
}

#[rustfmt::skip]
fn job() -> Job<TopMapper> {
    let top = Arg::new("top")
        .long("top")
        .value_name("N")
        .value_parser(value_parser!(usize))
        .help("Keep only the first N lines");
    let name = about!("Sorts the output of flow-sum by total, in descending order");

    Job::with_format(name, create_table_format(), TopMapper::default())
        .option(top)
        .total_order()
        .reducer(TopReducer::default())
        .without_word_options()
}

fn main() -> std::process::ExitCode {
    job().wait_for_completion()
}

#[cfg(test)]
mod tests {
    use mr_core::testing::Driver;

    use super::*;

    const SUMS: &str = "139\t4\t5\t9\n137\t5\t5\t10\n135\t1\t1\t2\n136\t9\t0\t9";

    #[test]
    fn equal_totals_are_sorted_by_phone() {
        let driver = Driver::job(job()).input(SUMS);
        assert_eq!(driver.run(), ["137\t5\t5\t10", "136\t9\t0\t9", "139\t4\t5\t9", "135\t1\t1\t2"]);
    }

    #[test]
    fn top_limit_is_global_across_files_and_reducers() {
        let driver = Driver::job(job()).args(["--top", "2", "--reducers", "3"]);
        assert_eq!(driver.file("a", SUMS).file("b", "138\t3\t3\t6").run(), ["137\t5\t5\t10", "136\t9\t0\t9"]);
    }

    #[test]
    fn mapper_emits_only_its_top_records() {
        let driver = Driver::job(job()).args(["--top", "1"]).input(SUMS);
        assert_eq!(driver.counter("Map output records"), 1);
    }
}
