//! Finds the products that have no order: a reduce-side anti-join.

use mr_core::{Job, KeyValueTextInputFormat, MapContext, Mapper, ReduceContext, Reducer, Result, Text, Values};

#[derive(Clone)]
struct OrderMapper;

impl Mapper for OrderMapper {
    type Input = KeyValueTextInputFormat;
    type Key = Text;
    type Value = Option<Text>;

    fn map(&mut self, _order_id: &str, product_id: &str, context: &mut MapContext<Self>) -> Result<()> {
        context.write(product_id, None::<&str>);
        Ok(())
    }
}

#[derive(Clone)]
struct ProductMapper;

impl Mapper for ProductMapper {
    type Input = KeyValueTextInputFormat;
    type Key = Text;
    type Value = Option<Text>;

    fn map(&mut self, id: &str, name: &str, context: &mut MapContext<Self>) -> Result<()> {
        context.write(id, Some(name));
        Ok(())
    }
}

#[derive(Clone)]
struct AntiJoinReducer;

impl Reducer for AntiJoinReducer {
    type Key = Text;
    type Value = Option<Text>;

    fn reduce(&mut self, id: &str, rows: Values<Self>, context: &mut ReduceContext) -> Result<()> {
        let mut name = "";
        for row in rows {
            match row {
                Some(product_name) => name = product_name,
                // `None` is an order, so this product is excluded.
                None => return Ok(()),
            }
        }
        context.write(id, name);
        Ok(())
    }
}

fn job() -> Job<OrderMapper> {
    Job::new("exercise", OrderMapper).add_input("products", ProductMapper).reducer(AntiJoinReducer)
}

#[test]
fn exercise() {
    let driver = mr_core::testing::Driver::job(job());
    let driver = driver.input("1001\t02\n1002\t09").input_for("products", "01\ttea\n02\tink");
    assert_eq!(driver.run(), ["01\ttea"]);
    assert!(driver.depends_on().is_empty());
}
