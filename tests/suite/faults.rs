//! After a fault there is one error message and no partial result, and the previous output is unchanged.

use std::{fs::File, thread};

use itertools::Itertools;
use mr_tests::{SHUFFLE_MEMORY, SPLIT_SIZE, Sandbox};

/// Creates a sandbox with numbers in `in`, and a previous output in `out`.
fn create_sandbox_with_output() -> Sandbox {
    Sandbox::from_script("echo old | kv-text - out; seq 30000 >in")
}

#[track_caller]
fn assert_output_unchanged(sandbox: &Sandbox, names: &str) {
    assert_eq!([sandbox.list_names("out"), sandbox.read_parts("out").concat()], ["_SUCCESS part-r-00000", "old\t1\n"]);
    sandbox.assert_entries(names);
}

#[test]
#[cfg_attr(windows, ignore = "needs ulimit")]
#[cfg_attr(all(unix, feature = "emulated"), ignore = "the limit would be on QEMU")]
fn a_part_or_spill_write_error_preserves_the_previous_output() {
    let sandbox = create_sandbox_with_output();
    for (options, expected_path) in [
        ("", "out/part-r-00000"),
        ("--reducers 0", "out/part-m-00000"),
        ("--compress gz", "out/part-r-00000.gz"),
        ("--compress zst", "out/part-r-00000.zst"),
        (&format!("{SHUFFLE_MEMORY}=20000 --temp-dir ."), "spill file in ."),
    ] {
        let job = format!("kv-text --overwrite --threads 3 {SPLIT_SIZE}=9000 {options} in out");
        sandbox.run_script(&format!("ulimit -f 4; {job}")).assert_failure(&[expected_path, "File too large"]);
        assert_output_unchanged(&sandbox, "in out");
    }
}

#[test]
fn an_invalid_temp_dir_is_rejected_even_without_spills() {
    let sandbox = create_sandbox_with_output();
    for directory in ["in", "gone"] {
        sandbox
            .run(&format!("kv-text --overwrite --temp-dir {directory} in out"))
            .assert_failure(&[directory, "--temp-dir"]);
        assert_output_unchanged(&sandbox, "in out");
    }
}

#[cfg(target_os = "linux")]
#[test]
#[cfg_attr(windows, ignore = "needs /dev/full")]
fn a_standard_output_write_error_fails_the_job() {
    let sandbox = Sandbox::from_script("seq 30000 >many; put one a");
    for arguments in ["many", "one", "--compress gz one", "--reducers 0 one"] {
        sandbox
            .run_script(&format!("kv-text {arguments} - >/dev/full"))
            .assert_failure(&["standard output", "No space left"]);
    }
    sandbox.run_script("kv-text one - 2>/dev/full").assert_stdout("a\t1\n");
}

#[test]
fn a_broken_pipe_terminates_the_job_silently() {
    assert_eq!(
        Sandbox::from_script("seq 100000 >in")
            .run_script("number-sort in - | head -n 1")
            .assert_stdout("1\t1\n")
            .stderr,
        ""
    );
}

/// Runs a job with file permissions enforced, even as root.
#[cfg(target_os = "linux")]
fn run_as_unprivileged_user(sandbox: &Sandbox, line: &str) -> mr_tests::Outcome {
    // SAFETY: it has no preconditions.
    let is_root = unsafe { libc::geteuid() } == 0;
    sandbox.run(&format!("{} {line}", if is_root { "setpriv --bounding-set=-all --inh-caps=-all" } else { "" }))
}

#[cfg(target_os = "linux")]
#[test]
#[cfg_attr(windows, ignore = "needs modes")]
fn a_permission_error_names_the_path() {
    let sandbox = create_sandbox_with_output();
    sandbox
        .run_script("put a/secret x; mkdir -p b/closed c/open; chmod 0 a/secret b/closed; chmod 555 c")
        .assert_success();
    run_as_unprivileged_user(&sandbox, "kv-text --overwrite in a out")
        .assert_failure(&["a/secret", "Permission denied"]);
    run_as_unprivileged_user(&sandbox, "kv-text --overwrite in b out")
        .assert_failure(&["b/closed", "Permission denied"]);
    run_as_unprivileged_user(&sandbox, "kv-text in c/new").assert_failure(&["c/new", "Permission denied"]);
    assert_output_unchanged(&sandbox, "a b c in out");

    run_as_unprivileged_user(&sandbox, "kv-text out c/open").assert_success();
    assert_eq!(sandbox.read_parts("c/open"), ["old\t1\n"]);
    sandbox.run_script("chmod 755 b/closed c").assert_success();
}

#[test]
#[cfg_attr(windows, ignore = "needs symbolic links")]
fn a_cyclic_or_dangling_symbolic_link_is_an_error() {
    let sandbox = create_sandbox_with_output();
    sandbox.run_script("mkdir -p a/sub b c; ln -s .. a/sub/up; ln -s self b/self; ln -s gone c/link").assert_success();
    for (input, link) in [("a", "a/sub/up"), ("b", "b/self"), ("b/self", "b/self"), ("c", "c/link")] {
        sandbox.run(&format!("kv-text --overwrite {input} out")).assert_failure(&[link, "link"]);
    }
    sandbox.run("kv-text in b/self").assert_failure(&["b/self"]);
    assert_output_unchanged(&sandbox, "a b c in out");
}

#[test]
fn input_truncation_after_listing_fails_the_job() {
    // Covers mapped and buffered input, truncated at offset 0, in the middle and within the last page, and input that
    // is decoded as a stream.
    for (options, len) in
        [("", 0), ("", 20_000), ("", 599_990), (&format!("{SPLIT_SIZE}=9000"), 20_000), ("--encoding gbk", 20_000)]
    {
        let sandbox = create_sandbox_with_output();
        sandbox.write("in", "some words\n ".repeat(50_000));
        let job = sandbox.start_paused_job("gate", &format!("kv-text --overwrite --threads 1 {options} gate in out"));
        File::options().write(true).open(sandbox.path("in")).unwrap().set_len(len).unwrap();
        job.resume("").assert_failure(&["cannot read in", "shrank"]);
        assert_output_unchanged(&sandbox, "gate in out");
    }
}

#[test]
#[cfg(unix)]
fn an_interrupted_job_removes_its_temporary_files() {
    for signal in [libc::SIGINT, libc::SIGTERM, libc::SIGHUP] {
        let sandbox = create_sandbox_with_output();
        sandbox
            .start_paused_job("pipe", &format!("kv-text --overwrite --threads 1 {SHUFFLE_MEMORY}=20000 in pipe out"))
            .assert_terminates_on_signal(signal);
        sandbox.start_paused_job("pipe2", "kv-text pipe2 new/directories/out").assert_terminates_on_signal(signal);
        assert_output_unchanged(&sandbox, "in out pipe pipe2");
    }
}

#[test]
fn the_next_job_removes_staging_files_of_killed_jobs_only() {
    let sandbox = create_sandbox_with_output();
    // On Windows a job stages its files inside an output that exists.
    let list_names = || format!("{} {}", sandbox.list_names("."), sandbox.list_names("out"));
    let list_hidden_files =
        || list_names().split(' ').filter(|name| name.starts_with('.')).map(String::from).collect_vec();
    let running_job = sandbox.start_paused_job("gate1", "kv-text gate1 live");
    let running_job_files = list_hidden_files();
    sandbox.start_paused_job("gate2", "kv-text --overwrite gate2 out").kill();
    assert!(list_hidden_files().len() > running_job_files.len());
    assert_eq!(sandbox.read_parts("out"), ["old\t1\n"]);

    sandbox.run("kv-text --overwrite in out").assert_success();
    assert_eq!(list_hidden_files(), running_job_files);
    running_job.resume("alive").assert_success();
    assert_eq!(sandbox.read_parts("live"), ["alive\t1\n"]);
    sandbox.assert_entries("gate1 gate2 in live out");
}

#[test]
fn exactly_one_concurrent_job_commits() {
    let previous_job_script = "echo old | kv-text - out";
    let cases = [
        ("", ""),
        ("mkdir out", ""),
        ("", "--overwrite"),
        ("mkdir out", "--overwrite"),
        (previous_job_script, "--overwrite"),
    ];
    // On Windows a directory that exists is filled in place, so its second job is refused before any race.
    let cases = cases.into_iter().filter(|(script, _)| cfg!(unix) || script.is_empty());
    for ((script, option), _round) in cases.cartesian_product(0..5) {
        let sandbox = Sandbox::from_script(script);
        let jobs = ["x", "y", "z"]
            .map(|name| (name, sandbox.start_paused_job(name, &format!("kv-text --no-sync {option} {name} out"))));
        let outcomes = thread::scope(|scope| {
            jobs.map(|(name, job)| scope.spawn(move || (name, job.resume(name)))).map(|job| job.join().unwrap())
        });
        let (successes, failures): (Vec<_>, Vec<_>) =
            outcomes.iter().partition(|(_, outcome)| outcome.status.success());
        assert_eq!(
            successes.iter().map(|(name, _)| format!("{name}\t1\n")).collect_vec(),
            sandbox.read_parts("out"),
            "{option}"
        );
        failures.iter().for_each(|(_, outcome)| _ = outcome.assert_failure(&["output out"]));
        sandbox.assert_entries("out x y z");
    }
}

#[test]
#[cfg_attr(windows, ignore = "needs ulimit")]
fn a_job_runs_within_64_file_descriptors() {
    let sandbox = Sandbox::default();
    for file in 0..150 {
        let text = (0..20).map(|line| format!("{}\n", line * 150 + file + 1)).join("");
        sandbox.write(format!("in/{file}.gz"), mr_tests::archive::compress("gz", text.as_bytes()));
    }
    let ranks = (1..=3000).map(|number| format!("{number}\t{number}\n")).join("");
    let job = format!("number-sort --threads 100 {SPLIT_SIZE}=50 {SHUFFLE_MEMORY}=20000");
    let outcome =
        sandbox.run_script(&format!("ulimit -n 64; {job} --reducers 200 in out; {job} --reducers 0 in unsorted"));
    assert!(outcome.assert_success().get_counter("Spilled Records") > 0);
    assert_eq!(sandbox.read_parts("out").concat(), ranks);
    assert_eq!(sandbox.read_parts("unsorted").len(), 150);
}

#[test]
fn a_limit_error_names_the_limit() {
    let sandbox = create_sandbox_with_output();
    sandbox.write("long", "x".repeat(20 << 20));
    sandbox.run("kv-text --overwrite --memory 1M in out").assert_failure(&["too small", "needs --memory"]);
    sandbox.run("kv-text --overwrite --memory 64M long out").assert_failure(&[
        "long",
        "a line is longer than",
        "--memory",
    ]);
    sandbox
        .run_script("kv-text --overwrite --memory 64M - out <long")
        .assert_failure(&["a line is longer than", "--memory"]);
    sandbox.run("kv-text --overwrite -D mapreduce.job.reduces=65536 in out").assert_failure(&["65535"]);
    sandbox.run("kv-text --overwrite --counters in in out").assert_failure(&["in"]);
    assert_output_unchanged(&sandbox, "in long out");
}
