use mr_core::testing::Driver;

use crate::{job, mapper::MyMapper};

#[test]
fn mapper_emits_word_and_file_as_separate_fields() {
    let driver = Driver::mapper(MyMapper).file("doc_1.txt", "user_id");
    assert_eq!(driver.run(), ["user_id\tdoc_1.txt\t1"]);
}

#[test]
fn counts_are_summed_without_a_combiner() {
    let driver = Driver::job(job()).args(["--no-combiner"]).values(("hi", "b"), [1, 2]).values(("hi", "a"), [4]);
    assert_eq!(driver.run(), ["hi\ta->4,b->3"]);
}

#[test]
fn postings_of_a_word_are_grouped_in_one_partition() {
    let driver = Driver::job(job()).args(["--reducers", "2"]).file("a.txt", "hi").file("b.txt", "hi");
    assert_eq!(driver.parts(), [vec!["hi\ta.txt->1,b.txt->1"], vec![]]);
}

#[test]
fn files_are_listed_in_order() {
    let driver = Driver::job(job()).file("b.txt", "C C++\nC C").file("a.txt", "C");
    assert_eq!(driver.run(), ["C\ta.txt->1,b.txt->3", "C++\tb.txt->1"]);
    assert!(driver.depends_on().is_empty());
}
