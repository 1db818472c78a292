//! The second job: moves the count into the key, so that the shuffle sorts by it.

use mr_core::{Descending, Job, MapContext, Mapper, Result, Text, TypedInputFormat};

#[derive(Clone)]
pub struct SwapMapper;

impl Mapper for SwapMapper {
    type Input = TypedInputFormat<Text, u64>;
    type Key = (Descending<u64>, Text);
    type Value = ();

    fn map(&mut self, matched_text: &str, count: u64, context: &mut MapContext<Self>) -> Result<()> {
        context.write((Descending(count), matched_text), ());
        Ok(())
    }
}

/// The job sets no reducer, so the identity reducer writes each key as `count⇥match`.
#[rustfmt::skip]
pub fn job() -> Job<SwapMapper> {
    Job::new("sort", SwapMapper)
        .total_order()
}
