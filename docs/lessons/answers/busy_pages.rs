//! Computes each page's visit count and maximum latency, sorted by visit count descending.

use mr_core::{
    Chain, Job, KeyValueTextInputFormat, MapContext, Mapper, Partitioner, ReduceContext, Reducer, Result, Text, Values,
    Writable, bail,
};

#[derive(Writable)]
struct VisitStats {
    count: u64,
    max_latency_ms: u64,
}

#[derive(Clone)]
struct VisitMapper;

impl Mapper for VisitMapper {
    type Input = KeyValueTextInputFormat;
    type Key = Text;
    type Value = VisitStats;

    fn map(&mut self, page: &str, latency_ms: &str, context: &mut MapContext<Self>) -> Result<()> {
        context.write(page, VisitStats { count: 1, max_latency_ms: latency_ms.parse()? });
        Ok(())
    }
}

#[derive(Clone)]
struct VisitReducer;

impl Reducer for VisitReducer {
    type Key = Text;
    type Value = VisitStats;

    fn reduce(&mut self, page: &str, partial_stats: Values<Self>, context: &mut ReduceContext) -> Result<()> {
        let mut total = VisitStats { count: 0, max_latency_ms: 0 };
        for visits in partial_stats {
            total.count += visits.count;
            total.max_latency_ms = total.max_latency_ms.max(visits.max_latency_ms);
        }
        context.write(page, total);
        Ok(())
    }
}

#[derive(Writable)]
struct Row {
    #[writable(descending)]
    count: u64,
    page: Text,
    max_latency_ms: u64,
}

#[derive(Clone)]
struct RowMapper;

impl Mapper for RowMapper {
    type Input = KeyValueTextInputFormat;
    type Key = Row;
    type Value = ();

    fn map(&mut self, page: &str, visits: &str, context: &mut MapContext<Self>) -> Result<()> {
        let Some((count, max_latency_ms)) = visits.split_once('\t') else {
            bail!("expected a count and a time");
        };
        context
            .write(Row { count: count.parse()?, page: page.to_owned(), max_latency_ms: max_latency_ms.parse()? }, ());
        Ok(())
    }
}

struct ApiPartitioner;

impl Partitioner<Row> for ApiPartitioner {
    fn partition(&self, row: Row, _reducer_count: usize) -> usize {
        if row.page.starts_with("/api/") { 0 } else { 1 }
    }
}

fn chain() -> Chain {
    let visits = Job::new("visits", VisitMapper).reducer(VisitReducer);
    let sort = Job::new("sort", RowMapper).partitioner(ApiPartitioner).reducers(2);
    Chain::new("exercise").then(visits).then(sort)
}

#[test]
fn exercise() {
    let driver = mr_core::testing::Driver::chain(chain());
    let driver = driver.input("/about\t9\n/home\t30\n/api/pay\t700\n/home\t120");
    assert_eq!(driver.parts(), [vec!["1\t/api/pay\t700"], vec!["2\t/home\t120", "1\t/about\t9"]]);
}
