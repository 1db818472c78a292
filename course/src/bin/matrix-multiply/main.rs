//! Multiplies two sparse matrices of `row,column,value`: the input, and `--right PATH`.
//!
//! Cell (i, j) of the result is the sum over k of left(i, k) × right(k, j). The first job joins the matrices on k and
//! multiplies. The second groups the products by (i, j) and adds.

mod multiply;
mod sum;

use mr_core::{Chain, Writable, about};

/// Sorts by row, then by column.
#[derive(Writable)]
pub struct Position {
    row: u64,
    column: u64,
}

#[rustfmt::skip]
fn chain() -> Chain {
    Chain::new(about!("Multiplies the input by the matrix in --right, both as lines of row,column,value"))
        .then(multiply::job())
        .then(sum::job())
}

fn main() -> std::process::ExitCode {
    chain().wait_for_completion()
}

#[cfg(test)]
mod tests {
    use mr_core::testing::Driver;

    use super::*;

    fn create_driver(left: &str, right: &str) -> Driver<(), ()> {
        Driver::chain(chain()).input(left).input_for("right", right)
    }

    #[test]
    fn nonzero_cells_are_in_numeric_order() {
        let driver = create_driver("10,0,0.5\n9,0,1\n9,1,2", "0,0,4\n0,1,2\n1,1,-1\n7,7,7");
        assert_eq!(driver.run(), ["9\t0\t4.0", "10\t0\t2.0", "10\t1\t1.0"]);
    }

    #[test]
    fn repeated_cells_are_added() {
        assert_eq!(create_driver("0,0,1\n0,0,2", "0,0,5").run(), ["0\t0\t15.0"]);
    }

    #[test]
    fn overflow_is_an_error() {
        assert!(create_driver("0,0,1e200", "0,0,1e200").error().contains("overflows"));
    }
}
