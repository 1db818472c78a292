//! Scores how typical each word is of each file, as `word⇥file⇥score`.
//!
//! The score is the word's share of the file's words, times ln(files / files with the word).
//! Each of the three jobs groups by something else: by word and file, by file, and by word.

mod count;
mod score;
mod share;

use mr_core::{Chain, about};

/// The group and the name of the counter through which the last job learns the number of files from the first.
const COUNTER_GROUP: &str = "TF-IDF";
const FILE_COUNTER: &str = "Files";

#[rustfmt::skip]
fn chain() -> Chain {
    Chain::new(about!("Computes the TF-IDF score of each word in each file"))
        .then(count::job())
        .then(share::job())
        .then(score::job())
}

fn main() -> std::process::ExitCode {
    chain().wait_for_completion()
}

#[cfg(test)]
mod tests {
    use mr_core::testing::Driver;

    use super::*;

    #[test]
    fn word_in_every_file_has_a_zero_score() {
        let driver = Driver::chain(chain()).file("a", "the cat\ncat cat").file("b c", "the");
        // 3/4 × ln 2
        assert_eq!(driver.run(), ["cat\ta\t0.519860", "the\ta\t0.000000", "the\tb c\t0.000000"]);
    }

    #[test]
    fn document_count_includes_empty_files() {
        let driver = Driver::chain(chain()).file("a", "cat").file("empty", "");
        assert_eq!(driver.run(), ["cat\ta\t0.693147"]);
    }
}
