//! The second job: adds the products of each cell.

use mr_core::{Job, MapContext, Mapper, ReduceContext, Reducer, Result, TypedInputFormat, Values, ensure};

use crate::Position;

#[derive(Clone)]
pub struct ProductMapper;

impl Mapper for ProductMapper {
    type Input = TypedInputFormat<Position, f64>;
    type Key = Position;
    type Value = f64;

    fn map(&mut self, position: Position, product: f64, context: &mut MapContext<Self>) -> Result<()> {
        context.write(position, product);
        Ok(())
    }
}

#[derive(Clone)]
struct CellReducer;

impl Reducer for CellReducer {
    type Key = Position;
    type Value = f64;

    fn reduce(&mut self, position: Position, products: Values<Self>, context: &mut ReduceContext) -> Result<()> {
        let value: f64 = products.sum();
        ensure!(value.is_finite(), "the value overflows f64");
        if value != 0.0 {
            context.write(position, value);
        }
        Ok(())
    }
}

/// There is no combiner, because the last digits of a sum would then depend on the number of threads.
#[rustfmt::skip]
pub fn job() -> Job<ProductMapper> {
    Job::new("sum", ProductMapper)
        .total_order()
        .reducer(CellReducer)
}
