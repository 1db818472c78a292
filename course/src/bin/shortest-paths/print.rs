//! The last job: writes the nodes that have been reached.

use mr_core::{Job, MapContext, Mapper, Result, Text, TypedInputFormat};

use crate::round::{Node, NodeRef};

#[derive(Clone)]
pub struct HopsMapper;

impl Mapper for HopsMapper {
    type Input = TypedInputFormat<Text, Node>;
    type Key = Text;
    type Value = u64;

    fn map(&mut self, name: &str, node: NodeRef, context: &mut MapContext<Self>) -> Result<()> {
        if let Some(hops) = node.hops {
            context.write(name, hops);
        }
        Ok(())
    }
}

/// The job names no reducer, so it gets the identity reducer.
#[rustfmt::skip]
pub fn job() -> Job<HopsMapper> {
    Job::new("print", HopsMapper)
        .reducers(1)
}
