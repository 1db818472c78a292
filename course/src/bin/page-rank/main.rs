//! Ranks pages by the links between them: from lines of `page⇥link link …` to lines of `page⇥rank`.
//!
//! One job is repeated on its own output, a typed record for each page, until the ranks converge.
//! What a round must know about all pages together reaches it through the counters of the jobs before.

mod counters;
mod gather;
mod print;
mod round;

use mr_core::{Chain, Counters, about};

/// Each round multiplies the total error by 0.85 or less, so a billion pages need about 270.
const MAX_ROUNDS: usize = 400;

fn has_converged(round: &Counters) -> bool {
    round.find(counters::GROUP, counters::MOVED_PAGES) == 0
}

#[rustfmt::skip]
fn chain() -> Chain {
    Chain::new(about!("Computes the PageRank of each page in a link graph"))
        .then(gather::job())
        .repeat_until(round::job(), MAX_ROUNDS, has_converged)
        .then(print::job())
}

fn main() -> std::process::ExitCode {
    chain().wait_for_completion()
}

#[cfg(test)]
mod tests {
    use mr_core::testing::Driver;

    use super::*;

    #[test]
    fn pages_in_a_cycle_have_equal_ranks() {
        let driver = Driver::chain(chain()).input("a\tb\n\nb\t c \nc\ta");
        assert_eq!(driver.run(), ["a\t0.333333", "b\t0.333333", "c\t0.333333"]);
    }

    #[test]
    fn dangling_page_rank_is_distributed_to_all_pages() {
        // a = 0.15/2 + 0.85 b/2 and a + b = 1, so a = 20/57.
        assert_eq!(Driver::chain(chain()).input("a\tb").run(), ["a\t0.350877", "b\t0.649123"]);
    }

    #[test]
    fn links_may_be_separated_by_commas() {
        for graph in ["A\tB,C\nB\tA\nC\tA", "A;B,C\nB;A\nC;A"] {
            let driver = Driver::chain(chain()).input(graph);
            assert_eq!(driver.run(), ["A\t0.486486", "B\t0.256757", "C\t0.256757"]);
        }
    }

    #[test]
    fn edge_lists_may_have_any_delimiter_quotes_and_comments() {
        for edges in ["1,2\n2,1", "1 2\n2  1", "\"1\",\"2\"\n\"2\"\t\"1\"", "#src\tdst\n1\t2\n2\t1"] {
            assert_eq!(Driver::chain(chain()).input(edges).run(), ["1\t0.500000", "2\t0.500000"], "{edges}");
        }
    }

    #[test]
    fn a_name_cannot_contain_a_space() {
        assert!(Driver::chain(chain()).input("a b\tc").error().contains("cannot be empty or contain a space"));
    }
}
