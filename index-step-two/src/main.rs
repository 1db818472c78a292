mod line;
mod mapper;
mod reducer;
#[cfg(test)]
mod tests;

use mr_core::{Arg, Job, TextInputFormat, about};

use crate::{mapper::IndexStepTwoMapper, reducer::IndexStepTwoReduce};

/// An index written by version 0.1.0 may contain NUL characters in its words.
fn create_input_format() -> TextInputFormat {
    TextInputFormat::allowing_nuls()
}

/// Java's `IndexStepTwo.main`. With `--style arrow`, `InvalidDriver2.main`.
#[rustfmt::skip]
fn job() -> Job<IndexStepTwoMapper> {
    let style = Arg::new("style")
        .long("style")
        .value_parser(["dashes", "arrow"])
        .default_value("dashes")
        .help("Write a.txt--2 (dashes) or a.txt-->2 (arrow)");

    Job::with_format(about!(), create_input_format(), IndexStepTwoMapper::default())
        .reducer(IndexStepTwoReduce::default())
        .option(style)
        .without_word_options()
}

fn main() -> std::process::ExitCode {
    job().wait_for_completion()
}
