//! The first job: a word count, with matches in place of words.

use mr_core::{Arg, Job, RegexMapper, Sum, SumReducer};

#[rustfmt::skip]
pub fn job() -> Job<RegexMapper> {
    let pattern = Arg::new("pattern")
        .long("pattern")
        .value_name("REGEX")
        .required(true)
        .allow_hyphen_values(true)
        .value_parser(RegexMapper::new)
        .help("The regular expression to look for in each line");

    Job::new("count", RegexMapper::from_property("pattern"))
        .option(pattern)
        .combiner(Sum)
        .reducer(SumReducer)
        .without_word_options()
}
