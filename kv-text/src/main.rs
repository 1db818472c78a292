mod mapper;
mod reducer;
#[cfg(test)]
mod tests;

use mr_core::{Job, KeyValueTextInputFormat, Sum, about};

use crate::{mapper::KVTextMapper, reducer::KVTextReducer};

/// Java's `KVTextDriver.main`.
#[rustfmt::skip]
fn job() -> Job<KVTextMapper> {
    Job::with_format(about!(), KeyValueTextInputFormat::first_word(), KVTextMapper)
        .combiner(Sum)
        .reducer(KVTextReducer)
}

fn main() -> std::process::ExitCode {
    job().wait_for_completion()
}
