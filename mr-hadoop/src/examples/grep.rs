//! Hadoop's `Grep`: one job counts the matches of a regular expression, and a second sorts them by descending count.

use mr_core::{
    Chain, Context, Descending, Job, MapContext, Mapper, RegexMapper, Result, SequenceFileInputFormat,
    SequenceFileOutputFormat, Sum, SumReducer, Text, ensure,
};

use super::java_regex;

#[derive(Clone)]
struct InverseMapper;

impl Mapper for InverseMapper {
    type Input = SequenceFileInputFormat<Text, u64>;
    type Key = Descending<u64>;
    type Value = Text;

    fn map(&mut self, matched_text: &str, count: u64, context: &mut MapContext<Self>) -> Result<()> {
        context.write(Descending(count), matched_text);
        Ok(())
    }
}

/// `pattern` is in the syntax of `java.util.regex`.
pub fn build_chain(pattern: &str, group: usize) -> Result<Chain> {
    let regex = java_regex::compile(pattern).with_context(|| format!("cannot use the regular expression {pattern}"))?;
    ensure!(group < regex.captures_len(), "the regular expression {pattern} has no group {group}");
    let mapper = RegexMapper::new(regex.as_str())?.group(group).with_empty_matches();
    let search_job = Job::new("grep-search", mapper)
        .combiner(Sum)
        .reducer(SumReducer)
        .output_format(SequenceFileOutputFormat::<Text, u64>::default())
        .without_word_options();
    Ok(Chain::new("grep").then(search_job).then(Job::new("grep-sort", InverseMapper)))
}
