//! Joins orders with their products in the reducer, so both tables may be of any size.
//!
//! Each table has its own mapper. The shuffle brings a product and its orders together, with the product first.

use course::{
    shop::{Order, Product, warn_if_nothing_matched},
    table::create_table_format,
};
use mr_core::{
    Arg, CsvInputFormat, CsvRow, Job, MapContext, Mapper, ReduceContext, Reducer, Result, Text, Values, Writable,
    about, fields,
};

/// A row of either table. All fields are in the key, so the output order is independent of the input order.
#[derive(Writable)]
#[writable(borrowed = RowRef)]
struct Row {
    product_id: Text,
    /// A product has `None`, which sorts before any order.
    order_id: Option<Text>,
    name_or_amount: Text,
}

#[derive(Clone)]
struct OrderMapper;

impl Mapper for OrderMapper {
    type Input = CsvInputFormat;
    type Key = Row;
    type Value = ();

    fn map(&mut self, _offset: u64, row: CsvRow, context: &mut MapContext<Self>) -> Result<()> {
        let order = Order::from_row(row)?;
        let key = RowRef { product_id: order.product_id, order_id: Some(order.id), name_or_amount: order.amount };
        context.write(key, ());
        Ok(())
    }
}

#[derive(Clone)]
struct ProductMapper;

impl Mapper for ProductMapper {
    type Input = CsvInputFormat;
    type Key = Row;
    type Value = ();

    fn map(&mut self, _offset: u64, row: CsvRow, context: &mut MapContext<Self>) -> Result<()> {
        let product = Product::from_row(row)?;
        let key = RowRef { product_id: product.id, order_id: None, name_or_amount: product.name };
        context.write(key, ());
        Ok(())
    }
}

/// An inner join: emits one record for each order and matching product, and drops orders with no match.
#[derive(Clone)]
struct JoinReducer;

impl Reducer for JoinReducer {
    type Key = Row;
    type Value = ();

    fn reduce(&mut self, _first_row: RowRef, rows: Values<Self>, context: &mut ReduceContext) -> Result<()> {
        // The products come first. Each order reads them again, so they need not fit in memory.
        let products = rows.lookahead();
        let mut product_count = 0;
        for (row, ()) in rows.with_keys() {
            let Some(order_id) = row.order_id else {
                product_count += 1;
                continue;
            };
            if product_count == 0 {
                context.increment("Join", "Orders without a product", 1);
            }
            for (product, ()) in products.clone().take(product_count) {
                context.write(order_id, fields((product.name_or_amount, row.name_or_amount)));
            }
        }
        Ok(())
    }
}

#[rustfmt::skip]
fn job() -> Job<OrderMapper> {
    let products = Arg::new("products")
        .long("products")
        .value_name("PATH")
        .required(true)
        .help("The products, as lines of id,name");
    let name = about!("Joins lines of order, product id and amount with the products' names");

    Job::with_format(name, create_table_format(), OrderMapper)
        .option(products)
        .add_input_with_format("products", create_table_format(), ProductMapper)
        .group_by_first_field()
        .reducer(JoinReducer)
        .without_word_options()
}

fn main() -> std::process::ExitCode {
    job().wait_for_completion_then(|job| {
        warn_if_nothing_matched(job.counters, "Reduce output records");
        Ok(())
    })
}

#[cfg(test)]
mod tests {
    use mr_core::testing::Driver;

    use super::*;

    #[test]
    fn output_is_sorted_by_product_id_then_order_id() {
        let driver = Driver::job(job())
            .input_for("products", "02, ink \n\n01\ttea, green\n03,jam")
            .input("c\t02\t1\nb\t01\t2\nd\t09\t3\na\t02\t4");
        assert_eq!(driver.run(), ["b\ttea, green\t2", "a\tink\t4", "c\tink\t1"]);
        assert_eq!(driver.counter("Orders without a product"), 1);
    }

    #[test]
    fn both_inputs_accept_quoted_fields() {
        for product in ["01\ttea, green", "\"01\",\"tea, green\""] {
            for order in ["a\t01\t2", "\"a\"\t\"01\"\t2"] {
                assert_eq!(Driver::job(job()).input_for("products", product).input(order).run(), ["a\ttea, green\t2"]);
            }
        }
    }

    #[test]
    fn duplicate_product_id_produces_one_line_per_product() {
        let driver = Driver::job(job()).input_for("products", "01,tea\n01,chai").input("a\t01\t2");
        assert_eq!(driver.run(), ["a\tchai\t2", "a\ttea\t2"]);
    }
}
