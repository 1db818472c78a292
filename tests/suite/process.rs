//! The process that a job runs in: its limits, its environment and its signal handlers.

use std::io::Write;

use itertools::Itertools;
use mr_tests::{Run, Sandbox};

#[test]
#[cfg(target_os = "linux")]
#[cfg_attr(feature = "emulated", ignore = "the limit would be on QEMU")]
fn many_threads_fit_in_a_limited_address_space() {
    let sandbox = Sandbox::from_script("seq 200000 >in; gzip -k in");
    for (limit_kib, thread_count, input) in [(1_000_000, 16, "in"), (600_000, 64, "in"), (1_000_000, 200, "in.gz")] {
        let script = format!("ulimit -v {limit_kib}; index-step-one --threads {thread_count} {input} - | wc -l");
        sandbox.run_script(&script).assert_stdout("200000\n");
    }
}

#[test]
fn the_zstd_window_limit_is_independent_of_the_thread_count() {
    let sandbox = Sandbox::default();
    let mut encoder = zstd::Encoder::new(Vec::new(), 1).unwrap();
    encoder.window_log(27).unwrap();
    encoder.write_all((1..=20_000).rev().join("\n").as_bytes()).unwrap();
    let compressed_bytes = encoder.finish().unwrap();
    (0..4).for_each(|number| sandbox.write(format!("in/{number}.zst"), &compressed_bytes));
    let ranks = (0..80_000).map(|index| format!("{}\t{}\n", index + 1, index / 4 + 1)).join("");
    for thread_count in [1, 8, 200] {
        sandbox.run(&format!("number-sort --threads {thread_count} --memory 1G in -")).assert_stdout(&ranks);
        sandbox
            .run(&format!("number-sort --threads {thread_count} --memory 100M in -"))
            .assert_failure(&[".zst", "--memory"]);
    }
    sandbox.parse_command("number-sort --threads 8 - out").run_with_stdin(&compressed_bytes).assert_success();
}

#[test]
#[cfg_attr(all(unix, feature = "emulated"), ignore = "QEMU adds a thread to each process")]
fn backtraces_are_captured_for_panics_but_not_for_bad_records() {
    let run = |variables: &str, line: &[u8]| {
        Sandbox::default()
            .parse_command(&format!("env {variables} PROGRAM=backtraces test-program - -"))
            .run_with_stdin(line)
    };
    run("RUST_BACKTRACE=1", b"a").assert_stdout("Disabled\tfalse\n");
    run("RUST_BACKTRACE=full", b"a").assert_stdout("Disabled\tfalse\n");
    run("RUST_LIB_BACKTRACE=1", b"a").assert_stdout("Captured\ttrue\n");
    run("RUST_BACKTRACE=1", b"panic").assert_exit_code(1).assert_stderr_contains("stack backtrace");
}

#[test]
#[cfg(unix)]
fn truncated_input_preserves_the_host_process_and_its_sigbus_handler() {
    for variant in ["before", "between", "blocked"] {
        let outcome = Sandbox::default().run(&format!("env PROGRAM=bus-error:{variant} test-program"));
        outcome.assert_stdout("cannot read in: it shrank\ncannot read in: it shrank\nhandled 1\n");
    }
}
