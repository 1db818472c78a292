use mr_core::{ReduceContext, Reducer, Result, Values};

/// Java's `NumberSort.Reduce`: a record's rank is the number of preceding records plus one.
#[derive(Clone)]
pub struct Reduce;

impl Reducer for Reduce {
    type Key = i64;
    type Value = ();

    fn reduce(&mut self, number: i64, copies: Values<Self>, context: &mut ReduceContext) -> Result<()> {
        let mut rank = context.records_before();
        for _copy in copies {
            rank += 1;
            context.write(rank, number);
        }
        Ok(())
    }
}
