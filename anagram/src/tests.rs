use mr_core::testing::Driver;

use crate::{job, mapper::AnagramMapper, reducer::AnagramReduce};

#[test]
fn the_mapper_sorts_the_letters_of_each_word() {
    let driver = Driver::mapper(AnagramMapper).input("the cat\n😀👍");
    assert_eq!(driver.run(), ["eht\tthe", "act\tcat", "👍😀\t😀👍"]);
}

#[test]
fn reducer_skips_groups_with_one_distinct_word() {
    let driver = Driver::reducer(AnagramReduce).values("act", ["cat", "act", "cat"]).values("dgo", ["dog", "dog"]);
    assert_eq!(driver.run(), ["act\tcat,act"]);
}

#[test]
fn grouping_is_case_sensitive_without_ignore_case() {
    let driver = Driver::job(job()).input("Listen silent");
    assert!(driver.run().is_empty());
    assert_eq!(driver.args(["--ignore-case"]).run(), ["eilnst\tsilent,listen"]);
}

#[test]
fn words_are_listed_in_reverse_input_order() {
    let driver = Driver::job(job()).input("cat\ntar\nbar\nact\nrat");
    assert_eq!(driver.run(), ["act\tact,cat", "art\trat,tar"]);
    assert_eq!(driver.depends_on(), ["value order"]);
}
