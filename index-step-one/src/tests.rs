use mr_core::testing::Driver;

use crate::{job, mapper::IndexStepOneMapper, reducer::IndexStepOneReducer};

#[test]
fn the_mapper_joins_each_word_to_its_file() {
    let driver = Driver::mapper(IndexStepOneMapper::default()).file("a.txt", " hi  there\thi");
    assert_eq!(driver.run(), ["hi--a.txt\t1", "there--a.txt\t1", "hi--a.txt\t1"]);
}

#[test]
fn dashes_in_a_file_name_are_escaped() {
    let driver = Driver::mapper(IndexStepOneMapper::default()).file("-x--y-z", "hi");
    assert_eq!(driver.run(), ["hi--\\-x-\\-y-z\t1"]);
}

#[test]
fn reducer_sum_can_exceed_32_bits() {
    let driver = Driver::reducer(IndexStepOneReducer).values("hi--a.txt", [1 << 32, 1]);
    assert_eq!(driver.run(), ["hi--a.txt\t4294967297"]);
}

#[test]
fn words_are_counted_per_file() {
    let driver = Driver::job(job()).file("a.txt", "hi ho\nhi hi").file("b.txt", "hi");
    assert_eq!(driver.run(), ["hi--a.txt\t3", "hi--b.txt\t1", "ho--a.txt\t1"]);
    assert!(driver.depends_on().is_empty());
}
