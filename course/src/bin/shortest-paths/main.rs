//! Finds the number of links from `--source` to each reachable node, as `node⇥hops`.
//!
//! This is a breadth-first search. Each round follows the links of the frontier: the nodes that were reached last.

mod gather;
mod print;
mod round;

use mr_core::{Chain, CompletedJob, Result, about, ensure};

const SOURCE: &str = "source";

const COUNTER_GROUP: &str = "Shortest paths";
const FRONTIER_NODES: &str = "Frontier nodes";
const REACHED_NODES: &str = "Reached nodes";

fn is_done(job: &CompletedJob) -> Result<bool> {
    let source: String = job.configuration.require(SOURCE)?;
    ensure!(job.counters.find(COUNTER_GROUP, REACHED_NODES) > 0, "--source {source:?} is not a node of the graph");
    Ok(job.counters.find(COUNTER_GROUP, FRONTIER_NODES) == 0)
}

#[rustfmt::skip]
fn chain() -> Chain {
    Chain::new(about!("Finds the number of links from --source to each reachable node"))
        .then(gather::job())
        .iterate(round::job(), is_done)
        .then(print::job())
}

fn main() -> std::process::ExitCode {
    chain().wait_for_completion()
}

#[cfg(test)]
mod tests {
    use mr_core::testing::Driver;

    use super::*;

    fn create_driver(source: &str) -> Driver<(), ()> {
        Driver::chain(chain()).args(["--source", source]).input("a\tb c\nb\tc\nc\td a\ne\ta")
    }

    #[test]
    fn only_reachable_nodes_are_listed() {
        assert_eq!(create_driver("a").run(), ["a\t0", "b\t1", "c\t1", "d\t2"]);
        assert_eq!(create_driver("d").run(), ["d\t0"]);
    }

    #[test]
    fn source_must_be_a_node() {
        assert!(create_driver("x").error().contains("\"x\" is not a node"));
    }
}
