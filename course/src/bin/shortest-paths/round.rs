//! One round: each node of the frontier offers its neighbours a path, and each node keeps its shortest.

use mr_core::{Job, MapContext, Mapper, ReduceContext, Reducer, Result, Text, TypedInputFormat, Values, Writable};

use crate::{COUNTER_GROUP, FRONTIER_NODES, REACHED_NODES};

#[derive(Writable)]
#[writable(borrowed = NodeRef)]
pub struct Node {
    /// `None` until the node is reached.
    pub hops: Option<u64>,
    /// The links that have not been followed yet.
    pub links: Vec<Text>,
}

#[derive(Clone)]
pub struct ExpandMapper;

impl Mapper for ExpandMapper {
    type Input = TypedInputFormat<Text, Node>;
    type Key = Text;
    type Value = Node;

    fn map(&mut self, name: &str, mut node: NodeRef, context: &mut MapContext<Self>) -> Result<()> {
        if let Some(hops) = node.hops {
            for target in node.links.drain(..) {
                context.write(target, NodeRef { hops: Some(hops + 1), links: Vec::new() });
            }
        }
        context.write(name, node);
        Ok(())
    }
}

#[derive(Clone)]
struct MinReducer;

impl Reducer for MinReducer {
    type Key = Text;
    type Value = Node;

    fn reduce(&mut self, name: &str, candidates: Values<Self>, context: &mut ReduceContext) -> Result<()> {
        let mut node = NodeRef { hops: None, links: Vec::new() };
        for candidate in candidates {
            node.hops = [node.hops, candidate.hops].into_iter().flatten().min();
            if !candidate.links.is_empty() {
                node.links = candidate.links;
            }
        }
        if node.hops.is_some() {
            context.increment(COUNTER_GROUP, REACHED_NODES, 1);
            context.increment(COUNTER_GROUP, FRONTIER_NODES, u64::from(!node.links.is_empty()));
        }
        context.write_typed::<Text, Node>(name, node);
        Ok(())
    }
}

#[rustfmt::skip]
pub fn job() -> Job<ExpandMapper> {
    Job::new("round", ExpandMapper)
        .reducer(MinReducer)
}
