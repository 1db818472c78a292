//! One round: each page divides its rank among its links, and gets a new rank from what it receives.

use mr_core::{Job, MapContext, Mapper, ReduceContext, Reducer, Result, Text, TypedInputFormat, Values, Writable};

use crate::counters;

/// The part of a page's rank that follows its links.
const DAMPING: f64 = 0.85;

/// A rank has converged if a round changes it by at most this fraction.
const TOLERANCE: f64 = 1e-9;

/// The value that one round passes to the next.
#[derive(Writable)]
#[writable(borrowed = PageRef)]
pub struct Page {
    pub rank: f64,
    pub links: Vec<Text>,
}

/// The map output value: a rank contribution from another page, or the page's own old rank and adjacency list.
#[derive(Writable)]
#[writable(borrowed = MessageRef)]
pub struct Message {
    rank: f64,
    /// `None` in a rank contribution.
    outgoing_links: Option<Vec<Text>>,
}

#[derive(Clone)]
pub struct ShareMapper;

impl Mapper for ShareMapper {
    type Input = TypedInputFormat<Text, Page>;
    type Key = Text;
    type Value = Message;

    fn map(&mut self, name: &str, page: PageRef, context: &mut MapContext<Self>) -> Result<()> {
        let share = page.rank / page.links.len() as f64;
        for target in &page.links {
            context.write(target, MessageRef { rank: share, outgoing_links: None });
        }
        // The next round needs the links again, so they go through the shuffle too.
        context.write(name, MessageRef { rank: page.rank, outgoing_links: Some(page.links) });
        Ok(())
    }
}

#[derive(Clone, Default)]
struct RankReducer {
    /// What each page gets, whether or not any page links to it.
    base_rank: f64,
}

impl Reducer for RankReducer {
    type Key = Text;
    type Value = Message;

    // The field changes only in `setup`.
    const PARALLEL: bool = true;

    fn setup(&mut self, context: &mut ReduceContext) -> Result<()> {
        let page_count = context.earlier_counters()[0].find(counters::GROUP, counters::PAGES);
        let linked_rank = counters::to_rank(context.previous_counter(counters::GROUP, counters::LINKED_RANK));
        // The ranks sum to 1. All that follows no link is shared equally, the rank of pages with no links included.
        self.base_rank = (1.0 - DAMPING * linked_rank) / page_count as f64;
        Ok(())
    }

    fn reduce(&mut self, name: &str, messages: Values<Self>, context: &mut ReduceContext) -> Result<()> {
        let mut old_rank = 0.0;
        let mut links = Vec::new();
        let mut received_rank = 0.0;
        for message in messages {
            match message.outgoing_links {
                Some(outgoing_links) => {
                    old_rank = message.rank;
                    links = outgoing_links;
                }
                None => received_rank += message.rank,
            }
        }
        let rank = self.base_rank + DAMPING * received_rank;
        if (rank - old_rank).abs() > TOLERANCE * rank {
            context.increment(counters::GROUP, counters::MOVED_PAGES, 1);
        }
        if !links.is_empty() {
            context.increment(counters::GROUP, counters::LINKED_RANK, counters::from_rank(rank));
        }
        context.write_typed::<Text, Page>(name, PageRef { rank, links });
        Ok(())
    }
}

#[rustfmt::skip]
pub fn job() -> Job<ShareMapper> {
    Job::new("round", ShareMapper)
        .reducer(RankReducer::default())
}
