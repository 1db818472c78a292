mod mapper;
mod reducer;
#[cfg(test)]
mod tests;

use mr_core::{Job, about};

use crate::{mapper::AnagramMapper, reducer::AnagramReduce};

/// Java's `Anagram.main`.
#[rustfmt::skip]
fn job() -> Job<AnagramMapper> {
    Job::new(about!(), AnagramMapper)
        .reducer(AnagramReduce)
}

fn main() -> std::process::ExitCode {
    job().wait_for_completion()
}
