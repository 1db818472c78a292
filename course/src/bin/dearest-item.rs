//! Finds each order's dearest item, from lines of `order⇥item⇥price`.
//!
//! This is a secondary sort: the shuffle sorts by the whole key, but the reducer gets one group for each order.

use course::table::create_table_format;
use mr_core::{
    CsvInputFormat, CsvRow, Job, MapContext, Mapper, ReduceContext, Reducer, Result, Text, Values, Writable, about,
    fields,
};

/// The composite key. Sorts by `order`, then by `price` descending, then by `item`.
/// `SaleRef` has the same fields with `&str` for `Text`, so that no text is copied.
#[derive(Writable)]
#[writable(borrowed = SaleRef)]
struct Sale {
    order: Text,
    #[writable(descending)]
    price: f64,
    item: Text,
}

#[derive(Clone)]
struct SaleMapper;

impl Mapper for SaleMapper {
    type Input = CsvInputFormat;
    type Key = Sale;
    type Value = ();

    fn map(&mut self, _offset: u64, row: CsvRow, context: &mut MapContext<Self>) -> Result<()> {
        let [order, item, price] = row.columns(["order", "item", "price"])?;
        context.write(SaleRef { order: order.as_field()?, price: price.parse()?, item: item.as_field()? }, ());
        Ok(())
    }
}

/// `reduce` receives the group's first key, which has the highest price, so it need not iterate over the values.
#[derive(Clone)]
struct DearestReducer;

impl Reducer for DearestReducer {
    type Key = Sale;
    type Value = ();

    fn reduce(&mut self, dearest: SaleRef, _sales: Values<Self>, context: &mut ReduceContext) -> Result<()> {
        context.write(dearest.order, fields((dearest.item, dearest.price)));
        Ok(())
    }
}

#[rustfmt::skip]
fn job() -> Job<SaleMapper> {
    let name = about!("Finds each order's most expensive item, from lines of order, item and price");

    Job::with_format(name, create_table_format(), SaleMapper)
        .group_by_first_field()
        .reducer(DearestReducer)
        .without_word_options()
}

fn main() -> std::process::ExitCode {
    job().wait_for_completion()
}

#[cfg(test)]
mod tests {
    use mr_core::testing::Driver;

    use super::*;

    #[test]
    fn highest_price_is_selected_and_ties_are_broken_by_name() {
        let driver = Driver::job(job()).input("2\tink\t9\n1\ttea\t3.50\n2\tpen\t10\n1\tjam\t3.5\n1\tegg\t0.2");
        assert_eq!(driver.run(), ["1\tjam\t3.5", "2\tpen\t10.0"]);
    }

    #[test]
    fn a_price_must_be_a_finite_number() {
        for line in ["1\ttea\tNaN", "1\ttea\tinf", "1\ttea\t1e999", "1\ttea\t3,50"] {
            assert!(Driver::job(job()).input(line).error().contains("expected a finite number"));
        }
    }
}
