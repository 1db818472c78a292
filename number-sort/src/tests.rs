use mr_core::testing::Driver;

use crate::{job, mapper::Map, reducer::Reduce};

#[test]
fn mapper_parses_signed_padded_and_64_bit_integers() {
    let driver = Driver::mapper(Map).input("+5\n 007 \n\n−3\n3000000000");
    assert_eq!(driver.run(), ["5", "7", "-3", "3000000000"]);
}

#[test]
fn a_header_is_a_bad_record() {
    let driver = Driver::job(job()).input("score\n2\n1");
    assert!(driver.error().starts_with("input.txt, line 1: \"score\""));
    assert_eq!(driver.args(["--skip-bad-records"]).run(), ["1\t1", "2\t2"]);
}

#[test]
fn equal_numbers_get_consecutive_ranks() {
    let driver = Driver::reducer(Reduce).values(7, [(), ()]).values(-1, [()]);
    assert_eq!(driver.run(), ["1\t-1", "2\t7", "3\t7"]);
}

#[test]
fn ranks_are_global_across_part_files() {
    let driver = Driver::job(job()).args(["--reducers", "2"]).input("40\n10\n30\n20");
    assert_eq!(driver.parts(), [["1\t10", "2\t20"], ["3\t30", "4\t40"]]);
    assert!(driver.depends_on().is_empty());
}
