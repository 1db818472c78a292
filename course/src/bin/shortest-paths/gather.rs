//! The first job: writes one record for each node. Only the source has been reached.

use course::graph::{Link, LinkMapper, LinkRef, create_gather_job};
use mr_core::{Arg, Job, ReduceContext, Reducer, Result, Text, Values};

use crate::{
    SOURCE,
    round::{Node, NodeRef},
};

#[derive(Clone, Default)]
struct NodeReducer {
    source: String,
}

impl Reducer for NodeReducer {
    type Key = Link;
    type Value = ();

    // The field changes only in `setup`.
    const PARALLEL: bool = true;

    fn setup(&mut self, context: &mut ReduceContext) -> Result<()> {
        self.source = context.configuration().require(SOURCE)?;
        Ok(())
    }

    fn reduce(&mut self, first: LinkRef, links: Values<Self>, context: &mut ReduceContext) -> Result<()> {
        let hops = if first.node == self.source { Some(0) } else { None };
        let links = links.distinct_keys().filter_map(|link| link.target).collect();
        context.write_typed::<Text, Node>(first.node, NodeRef { hops, links });
        Ok(())
    }
}

#[rustfmt::skip]
pub fn job() -> Job<LinkMapper> {
    let source = Arg::new(SOURCE)
        .long(SOURCE)
        .value_name("NODE")
        .required(true)
        .allow_hyphen_values(true)
        .help("The node at which every path starts");

    create_gather_job()
        .reducer(NodeReducer::default())
        .option(source)
}
