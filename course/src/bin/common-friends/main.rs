//! Finds whom each two people both list: from lines of `A:B,C,D` to lines of `A-B⇥C,D`.
//!
//! The first job finds who lists each friend. Any two of those have that friend in common, which the second collects.

mod invert;
mod pairs;

use mr_core::{Chain, about};

#[rustfmt::skip]
fn chain() -> Chain {
    Chain::new(about!("Finds the common friends of each pair of people, from lines of A:B,C,D"))
        .then(invert::job())
        .then(pairs::job())
}

fn main() -> std::process::ExitCode {
    chain().wait_for_completion()
}

#[cfg(test)]
mod tests {
    use mr_core::testing::Driver;

    use super::*;

    #[test]
    fn pairs_and_friends_are_in_byte_order() {
        let driver = Driver::chain(chain()).input("B:D,C,A\nA:B,C,D\nC:A\nD:");
        assert_eq!(driver.run(), ["A-B\tC,D", "B-C\tA"]);
    }

    #[test]
    fn duplicate_friends_are_counted_once() {
        let driver = Driver::chain(chain()).input("A: C, C,\n\n B :C\nA:C");
        assert_eq!(driver.run(), ["A-B\tC"]);
    }

    #[test]
    fn line_without_one_name_and_a_colon_is_rejected() {
        assert!(Driver::chain(chain()).input("A B,C").error().contains("expected a name, a colon"));
        assert!(Driver::chain(chain()).input("A:B:C").error().contains("\"B:C\" is not one name"));
    }
}
