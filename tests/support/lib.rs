//! Shared test support: the built binaries, a temporary working directory, and the outcome of a command.

pub mod archive;
mod outcome;
mod paused;
pub mod programs;
mod sandbox;
#[cfg(all(windows, feature = "emulated"))]
mod wine;

use std::{
    env,
    path::{Path, PathBuf},
    process::Command,
    sync::LazyLock,
};

pub use self::{
    outcome::{Outcome, Run},
    paused::PausedJob,
    sandbox::Sandbox,
};

pub const JOBS: [&str; 6] = ["index-step-one", "index-step-two", "invert-index", "kv-text", "anagram", "number-sort"];

pub const SPLIT_SIZE: &str = "-Dmapreduce.input.fileinputformat.split.maxsize";
pub const SHUFFLE_MEMORY: &str = "-Dmr.shuffle.memory.bytes";
pub const MERGE_FACTOR: &str = "-Dmapreduce.task.io.sort.factor";

/// The directory of the binaries, built with the same profile as the tests.
pub static BIN_DIRECTORY: LazyLock<PathBuf> = LazyLock::new(|| build_binaries(!cfg!(debug_assertions)));
pub static RELEASE_BIN_DIRECTORY: LazyLock<PathBuf> = LazyLock::new(|| build_binaries(true));

pub fn get_project_directory() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

/// Builds the workspace's binaries, because Cargo builds only a package's own binaries for its tests. If `MR_BIN_DIR`
/// is set, returns that directory of prebuilt binaries instead.
fn build_binaries(is_release: bool) -> PathBuf {
    if let Some(directory) = env::var_os("MR_BIN_DIR") {
        return get_project_directory().join(directory);
    }
    create_build_command_with_profile(is_release).arg("--bins").run().assert_success();
    get_profile_directory(is_release)
}

/// `cargo build` for the whole workspace, with the same profile as the tests.
pub fn create_build_command() -> Command {
    create_build_command_with_profile(!cfg!(debug_assertions))
}

/// The directory to which [`create_build_command`] writes the examples.
pub fn get_examples_directory() -> PathBuf {
    get_profile_directory(!cfg!(debug_assertions)).join("examples")
}

fn create_build_command_with_profile(is_release: bool) -> Command {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(["build", "--workspace"]);
    cargo.args(is_release.then_some("--release")).current_dir(get_project_directory());
    cargo
}

fn get_profile_directory(is_release: bool) -> PathBuf {
    static TARGET_DIRECTORY: LazyLock<PathBuf> = LazyLock::new(|| {
        let mut cargo = Command::new(env!("CARGO"));
        let outcome =
            cargo.args(["metadata", "--format-version=1", "--no-deps"]).current_dir(get_project_directory()).run();
        let metadata: serde_json::Value = serde_json::from_str(&outcome.assert_success().stdout).unwrap();
        metadata["target_directory"].as_str().unwrap().into()
    });
    TARGET_DIRECTORY.join(if is_release { "release" } else { "debug" })
}

/// The seeds of a property test. `MR_TEST_SEEDS=5..9` replaces the first `count`.
///
/// Wine and QEMU start a process slowly, so there a fifth of them run.
pub fn get_seeds(count: u64) -> std::ops::Range<u64> {
    get_all_seeds(if cfg!(feature = "emulated") { count.div_ceil(5) } else { count })
}

/// Like [`get_seeds`], for a test that needs as many on every system.
pub fn get_all_seeds(count: u64) -> std::ops::Range<u64> {
    let Ok(range) = env::var("MR_TEST_SEEDS") else { return 0..count };
    let (start, end) = range.split_once("..").expect("MR_TEST_SEEDS is FIRST..END");
    start.parse().unwrap()..end.parse().unwrap()
}

/// Like `assert_eq!`, but shows only the first line that differs.
#[track_caller]
pub fn assert_same_text(actual: &str, expected: &str, context: &str) {
    use itertools::Itertools;

    let lines = actual.split_inclusive('\n').zip_longest(expected.split_inclusive('\n'));
    for (index, (actual, expected)) in lines.map(|pair| pair.left_and_right()).enumerate() {
        assert!(actual == expected, "{context}\nline {}:\n     got {actual:?}\nexpected {expected:?}", index + 1);
    }
}
