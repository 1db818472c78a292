mod escape;
mod mapper;
mod reducer;
#[cfg(test)]
mod tests;

use mr_core::{Job, Sum, about};

use crate::{mapper::IndexStepOneMapper, reducer::IndexStepOneReducer};

/// Java's `IndexStepOne.main`. With `--no-combiner`, `InvalidDriver.main`.
#[rustfmt::skip]
fn job() -> Job<IndexStepOneMapper> {
    Job::new(about!(), IndexStepOneMapper::default())
        .combiner(Sum)
        .reducer(IndexStepOneReducer)
}

fn main() -> std::process::ExitCode {
    job().wait_for_completion()
}
