//! Deliberately incorrect, to demonstrate `--check`: Java's `IndexStepTwo` uses its reducer as the combiner,
//! and every pass adds a space.
//!
//! The fix is to remove the combiner: concatenation does not shrink the map output.

use mr_core::{Combiner, Job, MapContext, Mapper, ReduceContext, Reducer, Result, Text, TextInputFormat, Values, bail};

#[derive(Clone)]
struct PostingMapper;

impl Mapper for PostingMapper {
    type Input = TextInputFormat;
    type Key = Text;
    type Value = Text;

    fn map(&mut self, _offset: u64, line: &str, context: &mut MapContext<Self>) -> Result<()> {
        let Some((word, posting)) = line.split_once("--") else { bail!("expected word--file count") };
        context.write(word, posting.replace(' ', "--"));
        Ok(())
    }
}

#[derive(Clone)]
struct ConcatReducer;

impl Combiner<Text, Text> for ConcatReducer {
    fn combine(&self, _word: &str, postings: impl Iterator<Item = Text>) -> Text {
        postings.map(|posting| posting + " ").collect()
    }
}

impl Reducer for ConcatReducer {
    type Key = Text;
    type Value = Text;

    fn reduce(&mut self, word: &str, postings: Values<Self>, context: &mut ReduceContext) -> Result<()> {
        context.write(word, self.combine(word, postings.map(Text::from)));
        Ok(())
    }
}

fn job() -> Job<PostingMapper> {
    Job::new("wrong-list", PostingMapper).combiner(ConcatReducer).reducer(ConcatReducer).without_word_options()
}

fn main() -> std::process::ExitCode {
    job().wait_for_completion()
}

#[test]
fn check_detects_dependence_on_combiner_count_and_value_order() {
    let driver = mr_core::testing::Driver::job(job()).input("hi--a.txt 1\nhi--b.txt 2");
    assert_eq!(driver.depends_on(), ["combiner count", "value order"]);
}
