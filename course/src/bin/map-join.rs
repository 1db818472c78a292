//! Joins orders with their products in the mapper. The products come as `-files PATH#products`.
//!
//! The products must fit in memory. In return there is no shuffle, and the orders keep their order.

use std::sync::Arc;

use course::{
    shop::{Order, Product, warn_if_nothing_matched},
    table::create_table_format,
};
use mr_core::{CsvInputFormat, CsvRow, Job, MapContext, Mapper, Result, SideIndex, Text, about};

/// Returns the key and the value of one row of the side file.
fn parse_product(row: CsvRow<'_>) -> Result<(&str, &str)> {
    let product = Product::from_row(row)?;
    Ok((product.id, product.name))
}

/// An inner join: emits one record for each order and matching product, and drops orders with no match.
#[derive(Clone, Default)]
struct JoinMapper {
    /// The names of the products with each id. All mappers share one index.
    products: Arc<SideIndex>,
}

impl Mapper for JoinMapper {
    type Input = CsvInputFormat;
    type Key = Text;
    type Value = (Text, Text);

    // Only `setup` modifies the field, so several threads may process one split.
    const PARALLEL: bool = true;

    fn setup(&mut self, context: &mut MapContext<Self>) -> Result<()> {
        self.products = context.side_index("products")?;
        Ok(())
    }

    fn map(&mut self, _offset: u64, row: CsvRow, context: &mut MapContext<Self>) -> Result<()> {
        let order = Order::from_row(row)?;
        let Some(names) = self.products.get(order.product_id) else {
            context.increment("Join", "Orders without a product", 1);
            return Ok(());
        };
        for name in names {
            context.write(order.id, (name, order.amount));
        }
        Ok(())
    }
}

/// A map-only job: the map output is the job output.
#[rustfmt::skip]
fn job() -> Job<JoinMapper> {
    let name = about!("Joins orders with the names in -files PATH#products");

    Job::with_format(name, create_table_format(), JoinMapper::default())
        .csv_side_index("products", create_table_format(), parse_product)
        .without_word_options()
}

fn main() -> std::process::ExitCode {
    job().wait_for_completion_then(|job| {
        warn_if_nothing_matched(job.counters, "Map output records");
        Ok(())
    })
}

#[cfg(test)]
mod tests {
    use mr_core::testing::Driver;

    use super::*;

    #[test]
    fn output_preserves_input_order() {
        let driver = Driver::job(job())
            .side_file("products", "02,ink\r\n\r\n01,tea\r\n01,chai\r\n")
            .input("c\t02\t1\nb\t01\t2\nd\t09\t3\na\t02\t4");
        assert_eq!(driver.run(), ["c\tink\t1", "b\tchai\t2", "b\ttea\t2", "a\tink\t4"]);
        assert_eq!(driver.counter("Orders without a product"), 1);
    }

    #[test]
    fn invalid_product_error_includes_the_line_number() {
        let driver = Driver::job(job()).side_file("products", "01,tea\n02 ink").input("a\t01\t1");
        assert!(driver.error().contains("side file products: line 2: expected 2 columns (id, name)"));
    }
}
