use mr_core::testing::Driver;

use crate::{job, mapper::IndexStepTwoMapper, reducer::IndexStepTwoReduce};

#[test]
fn mapper_accepts_a_tab_or_spaces_as_separator() {
    let driver = Driver::mapper(IndexStepTwoMapper::default()).input("hi--a.txt\t2\n\nhi--my notes.txt  3");
    assert_eq!(driver.run(), ["hi\ta.txt--2", "hi\tmy notes.txt--3"]);
}

#[test]
fn the_mapper_splits_at_the_last_two_dashes() {
    let driver = Driver::mapper(IndexStepTwoMapper::default()).input("well--known--x-\\-y\t1");
    assert_eq!(driver.run(), ["well--known\tx--y--1"]);
}

#[test]
fn a_count_must_be_a_number() {
    let error = Driver::job(job()).input("hi--a.txt 1\nhi--b.txt many").error();
    assert!(error.starts_with("input.txt, line 2: \"hi--b.txt many\": expected word--file"), "{error}");
}

#[test]
fn an_extra_column_is_a_bad_record() {
    for line in ["hi--a.txt\t1\t2", "hi--a.txt\t1 000", "hi--a.txt\tabout 1"] {
        assert!(Driver::job(job()).input(line).error().contains("expected word--file"), "{line}");
    }
}

#[test]
fn the_reducer_ends_a_line_with_two_spaces() {
    let driver = Driver::reducer(IndexStepTwoReduce::default()).values("hi", ["b.txt--1", "a.txt--2"]);
    assert_eq!(driver.run(), ["hi\tb.txt--1 a.txt--2  "]);
}

#[test]
fn arrow_style_lists_files_in_reverse_input_order() {
    let driver = Driver::job(job()).args(["--style", "arrow"]).input("hi--a.txt\t2\nhi--b.txt\t1");
    assert_eq!(driver.run(), ["hi\tb.txt-->1 a.txt-->2 "]);
    assert_eq!(driver.depends_on(), ["value order"]);
}
