mod mapper;
mod reducer;
#[cfg(test)]
mod tests;

use mr_core::{Job, about};

use crate::{mapper::Map, reducer::Reduce};

/// Java's `NumberSort.main`.
#[rustfmt::skip]
fn job() -> Job<Map> {
    Job::new(about!(), Map)
        .total_order()
        .reducer(Reduce)
        .without_word_options()
}

fn main() -> std::process::ExitCode {
    job().wait_for_completion()
}
