//! The first job: writes one record for each page, and counts the pages.

use course::graph::{Link, LinkMapper, LinkRef, create_gather_job};
use mr_core::{Job, ReduceContext, Reducer, Result, Text, Values};

use crate::{
    counters,
    round::{Page, PageRef},
};

#[derive(Clone)]
struct PageReducer;

impl Reducer for PageReducer {
    type Key = Link;
    type Value = ();

    fn reduce(&mut self, first: LinkRef, links: Values<Self>, context: &mut ReduceContext) -> Result<()> {
        context.increment(counters::GROUP, counters::PAGES, 1);
        let links = links.with_keys().filter_map(|(link, ())| link.target).collect();
        // The number of pages is not known yet, so each starts at 0. The first round then gives each an equal rank.
        context.write_typed::<Text, Page>(first.node, PageRef { rank: 0.0, links });
        Ok(())
    }
}

pub fn job() -> Job<LinkMapper> {
    create_gather_job().reducer(PageReducer)
}
