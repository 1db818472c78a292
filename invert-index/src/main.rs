mod mapper;
mod reducer;
#[cfg(test)]
mod tests;

use mr_core::{Job, Sum, about};

use crate::{mapper::MyMapper, reducer::MyReducer};

/// Java's `InvertIndex2.main`. Its `MyCombiner` changes the key; here the file stays in the key.
#[rustfmt::skip]
fn job() -> Job<MyMapper> {
    Job::new(about!(), MyMapper)
        .combiner(Sum)
        .group_by_first_field()
        .reducer(MyReducer)
}

fn main() -> std::process::ExitCode {
    job().wait_for_completion()
}
