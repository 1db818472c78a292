//! Fails, or kills the job at, each I/O operation of a small job that spills, with strace.

use itertools::Itertools;
use mr_tests::{Outcome, SHUFFLE_MEMORY, Sandbox};

const SETUP_SCRIPT: &str = r"rm -rf work; put work/out/part-r-00000 'old\t1\n'; cd work; : >out/_SUCCESS";

/// Injects `fault` into each of the job's system calls in turn, and calls `check` after each run.
fn inject_at_every_syscall(fault: &str, check: impl Fn(&Sandbox, &Outcome, &str, &str)) {
    // The second job fills its output in place.
    for (directory, paths) in [(".", "../in out"), ("out", "../../in .")] {
        let sandbox = Sandbox::from_script("mkdir in; seq 9 >in/a; seq 9 | gzip >in/b.gz");
        let job = format!("kv-text --threads 1 --memory 1G --reducers 2 --overwrite {SHUFFLE_MEMORY}=600 {paths}");
        let run = |options: &str| {
            sandbox.run_script(&format!(
                "trace=$PWD/trace; {SETUP_SCRIPT}; cd {directory}; strace -f -qq -o \"$trace\" {options} {job}"
            ))
        };

        assert!(run("-y -e trace=%file,%desc").assert_success().get_counter("Spilled Records") > 0);
        let new_output = sandbox.read_parts("work/out").concat();
        for (call, number) in parse_syscalls(&sandbox.read("trace")) {
            println!("in {directory}: {call} number {number}");
            let outcome = run(&format!("-e trace={call} -e inject={call}:{fault}:when={number}"));
            check(&sandbox, &outcome, &new_output, directory);

            // The next job is not blocked, and finds one of the two results intact.
            sandbox.run("kv-text -q in work/out").assert_failure(&["already exists"]);
            let actual = sandbox.read_parts("work/out").concat();
            assert!(
                actual == new_output || actual == "old\t1\n" && !outcome.status.success(),
                "{actual:?} after {outcome}"
            );
            assert_eq!(sandbox.list_names("work"), "out");
            assert!(!sandbox.list_names("work/out").starts_with('.'));
            sandbox.assert_entries("in trace work");
        }
    }
}

/// Each call on the job's own files, by its name and its number among its thread's calls of that name.
fn parse_syscalls(trace: &str) -> Vec<(String, usize)> {
    let calls = trace.lines().filter_map(|line| {
        let (thread_id, call) = line.split_once(' ')?;
        call.trim_start().split_once('(').filter(|_| !line.contains("resumed>")).map(|call| (thread_id, call))
    });
    let calls_by_name = calls.into_group_map_by(|&(thread_id, (name, _))| (name, thread_id));
    let job_calls = calls_by_name.into_iter().flat_map(|((name, _), calls)| {
        let is_job_file =
            |arguments: &str| !["\"/proc", "\"/sys", "\"/etc", ".so"].iter().any(|text| arguments.contains(text));
        let numbered_calls = calls.into_iter().zip(1..);
        numbered_calls
            .filter(move |((_, (_, arguments)), _)| arguments.contains("mr-test-") && is_job_file(arguments))
            .map(move |(_, number)| (name.to_owned(), number))
    });
    // The standard library's debug build aborts if its validity check of a file descriptor fails.
    let operations = job_calls
        .filter(|(name, _)| !["execve", "close", "fcntl"].contains(&name.as_str()))
        .sorted()
        .dedup()
        .collect_vec();
    assert!(operations.len() > 50, "{trace}");
    operations
}

#[test]
#[ignore = "needs strace"]
fn output_commit_is_atomic_under_an_error_at_any_syscall() {
    inject_at_every_syscall("error=ENOSPC", |sandbox, outcome, new_output, _| {
        let actual = sandbox.read_parts("work/out").concat();
        if outcome.status.success() {
            assert_eq!(actual, new_output, "{outcome}");
        } else {
            outcome.assert_failure(&["No space left on device"]);
            assert!(actual == "old\t1\n" || outcome.stderr.contains("is complete"), "{actual:?} after {outcome}");
        }
    });
}

#[test]
#[ignore = "needs strace"]
fn sigkill_at_any_syscall_commits_no_partial_output() {
    inject_at_every_syscall("signal=KILL", |sandbox, outcome, new_output, directory| {
        if directory == "." || sandbox.path("work/out/_SUCCESS").exists() {
            let actual = sandbox.read_parts("work/out").concat();
            assert!(actual == new_output || actual == "old\t1\n", "{actual:?} after {outcome}");
        }
    });
}

#[test]
#[ignore = "needs strace"]
fn output_is_synced_before_the_rename() {
    let sandbox = Sandbox::from_script("put in a");
    let trace_syscalls = |options| {
        let trace = "strace -f -qq -y -o trace -e trace=fsync,fdatasync,syncfs,/^rename";
        sandbox.run_script(&format!("rm -rf out; {trace} kv-text {options} in out")).assert_success();
        sandbox.read("trace")
    };
    let trace = trace_syscalls("");
    let (trace_before_rename, trace_after_rename) = trace.split_once("rename").unwrap();
    assert!(
        trace_before_rename.contains("part-r-00000>")
            && trace_before_rename.contains("/new>")
            && trace_after_rename.contains("fsync("),
        "{trace}"
    );
    assert!(!trace_syscalls("--no-sync").contains("sync"));
}
