//! The last job: drops the links, and rounds the ranks.

use course::decimal::Decimal;
use mr_core::{Job, MapContext, Mapper, Result, Text, TypedInputFormat};

use crate::round::{Page, PageRef};

#[derive(Clone)]
pub struct RankMapper;

impl Mapper for RankMapper {
    type Input = TypedInputFormat<Text, Page>;
    type Key = Text;
    type Value = Text;

    fn map(&mut self, name: &str, page: PageRef, context: &mut MapContext<Self>) -> Result<()> {
        context.write(name, Decimal(page.rank));
        Ok(())
    }
}

/// The job names no reducer, so it gets the identity reducer.
#[rustfmt::skip]
pub fn job() -> Job<RankMapper> {
    Job::new("print", RankMapper)
        .reducers(1)
}
