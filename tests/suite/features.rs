//! What `mr-core` brings into a user's build without its cargo features.

use std::process::Command;

use itertools::Itertools;
use mr_tests::{Run, Sandbox, get_project_directory};

fn create_cargo_command(args: &str) -> Command {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(args.split(' ')).current_dir(get_project_directory());
    cargo
}

#[test]
fn a_default_build_has_at_most_105_crates() {
    let tree = create_cargo_command("tree --locked --package mr-core --edges normal,build --prefix none").run();
    let crates =
        tree.assert_success().stdout.lines().map(|line| line.split(" (").next().unwrap()).unique().collect_vec();
    assert!(crates.iter().any(|name| name.starts_with("clap ")), "{crates:?}");
    assert!(crates.len() <= 105, "{} crates: {crates:?}", crates.len());
}

#[test]
#[ignore = "builds the library once more"]
fn a_default_build_has_no_warnings_and_names_a_missing_feature() {
    let target = std::path::Path::new(env!("CARGO_TARGET_TMPDIR")).join("without-features");
    // A user's own package, as the guide sets it up. With our lock file, it needs no crate that we have not fetched.
    let sandbox = Sandbox::from_script(
        r#"put in a; cargo new --vcs none word-count; cd word-count
        cp "$PROJECT/Cargo.lock" .; cp "$PROJECT/course/src/bin/word-count.rs" src/main.rs
        cargo add --offline mr-core --path "$PROJECT/mr-core""#,
    );
    let manifest = sandbox.path("word-count/Cargo.toml");
    let build =
        create_cargo_command("build --offline --manifest-path").arg(manifest).arg("--target-dir").arg(&target).run();
    assert!(!build.assert_success().stderr.contains("warning"), "{build}");
    let run = |args: &str| sandbox.create_command(target.join("debug/word-count")).args(args.split(' ')).run();
    run("in -").assert_stdout("a\t1\n");
    run("--words chinese in -").assert_failure(&["feature", "chinese"]);
    run("hdfs://127.0.0.1:1/in -").assert_failure(&["feature", "hdfs"]);
}
