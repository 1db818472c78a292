//! Programs that a user of `mr-core` might write. `PROGRAM=NAME test-program ..` runs one.

mod backtraces;
#[cfg(unix)]
mod bus_error;
pub mod halving;
mod life_cycle;
mod old_api;
pub mod sessions;
pub mod top;
pub mod typed_rounds;
mod word_median;

use std::process::ExitCode;

/// Some names take a variant after a colon.
pub fn run(name: &str) -> ExitCode {
    match name.split_once(':').unwrap_or((name, "")) {
        ("halving", _) => halving::create_chain().wait_for_completion(),
        ("life-cycle", features) => life_cycle::run(features),
        ("old-api", _) => old_api::run(),
        ("top", _) => top::create_job().wait_for_completion(),
        ("sessions", _) => sessions::job().wait_for_completion(),
        ("typed-rounds", _) => typed_rounds::create_chain().wait_for_completion(),
        ("word-median", _) => word_median::run(),
        ("backtraces", _) => backtraces::report_backtraces(),
        #[cfg(unix)]
        ("bus-error", variant) => bus_error::truncate_own_input(variant),
        _ => panic!("there is no program called {name}"),
    }
}
