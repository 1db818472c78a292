use mr_core::{ReduceContext, Reducer, Result, Text, TextSink, ToText, Values, join, text};

/// Java's `MyReducer`: emits a word's postings list.
#[derive(Clone)]
pub struct MyReducer;

impl Reducer for MyReducer {
    type Key = (Text, Text);
    type Value = u64;

    fn reduce(&mut self, (word, _): (&str, &str), counts: Values<Self>, context: &mut ReduceContext) -> Result<()> {
        // The shuffle has sorted the word's counts by file, so the counts of one file are adjacent.
        let postings = counts.sum_by_key().map(|((_, file), count)| Posting { file, count });
        context.write(word, join(postings, ","));
        Ok(())
    }
}

/// The term frequency of a word in one file, formatted as `a.txt->2`.
struct Posting<'a> {
    file: &'a str,
    count: u64,
}

impl ToText for Posting<'_> {
    fn write_to(self, out: &mut impl TextSink) {
        out.write(text!(self.file, "->", self.count));
    }
}
