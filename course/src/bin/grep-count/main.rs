//! Counts the matches of `--pattern REGEX`, and lists them as `count⇥match`, the most frequent first.
//!
//! A shuffle sorts by key, and the counts are known only after one. Sorting by count therefore takes a second job.

mod count;
mod sort;

use mr_core::{Chain, about};

#[rustfmt::skip]
fn chain() -> Chain {
    Chain::new(about!("Counts the matches of a regular expression, the most frequent first"))
        .then(count::job())
        .then(sort::job())
}

fn main() -> std::process::ExitCode {
    chain().wait_for_completion()
}

#[cfg(test)]
mod tests {
    use mr_core::testing::Driver;

    use super::*;

    fn create_driver(pattern: &str) -> Driver<(), ()> {
        Driver::chain(chain()).args(["--pattern", pattern])
    }

    #[test]
    fn equal_counts_are_sorted_by_match() {
        assert_eq!(create_driver("[a-z]at").input("rat cat\nthe hat, the rat").run(), ["2\trat", "1\tcat", "1\that"]);
    }

    #[test]
    fn whitespace_matches_are_counted_and_empty_matches_are_skipped() {
        assert_eq!(create_driver(r"\s*").input("a\tb \tc\td").run(), ["2\t\t", "1\t \t"]);
    }

    #[test]
    fn invalid_pattern_is_rejected() {
        assert!(create_driver("(a").input("a").error().contains("unclosed group"));
    }
}
