use mr_core::testing::Driver;

use crate::{job, mapper::KVTextMapper, reducer::KVTextReducer};

#[test]
fn mapper_skips_empty_keys() {
    assert_eq!(Driver::mapper(KVTextMapper).input("a\tx\n\nb\ty").run(), ["a\t1", "b\t1"]);
}

#[test]
fn the_reducer_sums_the_counts() {
    assert_eq!(Driver::reducer(KVTextReducer).values("a", [2, 1]).run(), ["a\t3"]);
}

#[test]
fn a_separator_ends_the_key() {
    let driver = Driver::job(job()).args(["--separator", ","]).input("a b,x y\na b,z");
    assert_eq!(driver.run(), ["a b\t2"]);
}

#[test]
fn only_the_first_word_of_each_line_is_counted() {
    let driver = Driver::job(job()).input(" a x\n\na\ty\nb a\na");
    assert_eq!(driver.run(), ["a\t3", "b\t1"]);
    assert!(driver.depends_on().is_empty());
}
