//! Runs one of the [`mr_tests::programs`], for the tests that need a process or a command line.

fn main() -> std::process::ExitCode {
    mr_tests::programs::run(&std::env::var("PROGRAM").expect("PROGRAM names what to run"))
}
