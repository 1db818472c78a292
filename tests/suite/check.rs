//! `--check` before a real run. `docs/check.md` runs the examples that fail the check.

use itertools::Itertools;
use mr_tests::{JOBS, Run, Sandbox};

#[test]
fn every_job_passes_the_check_with_unchanged_output() {
    for job in JOBS {
        let run = |options| Sandbox::default().run_script(&format!("{job} {options} \"$PROJECT/{job}/sample\" -"));
        let checked_outcome = run("--check");
        checked_outcome.assert_stdout(&run("").stdout).assert_stderr_contains("reducer count   no effect");
        let has_value_lists = ["anagram", "index-step-two"].contains(&job);
        assert_eq!(checked_outcome.stderr.contains("changes the result"), has_value_lists, "{checked_outcome}");
        assert_eq!(run("--check -q").assert_success().stderr, "");
    }
}

#[test]
#[cfg_attr(windows, ignore = "needs a pipe with a path")]
fn sampling_a_pipe_loses_no_records() {
    for line_count in [3, 100_000] {
        let numbers: String = (1..=line_count).map(|number| format!("{number}\n")).collect();
        let expected_ranks = (1..=line_count).map(|number| format!("{number}\t{number}\n")).join("");
        let sandbox = Sandbox::default();
        sandbox
            .parse_command("number-sort --check - -")
            .run_with_stdin(numbers.as_bytes())
            .assert_stdout(&expected_ranks)
            .assert_stderr_contains("Check, on ");
        sandbox.write("numbers", numbers);
        sandbox
            .run_script("mkfifo a.gz; gzip <numbers >a.gz & number-sort --check a.gz -")
            .assert_stdout(&expected_ranks)
            .assert_stderr_contains("Check, on ");
    }
}

#[test]
#[cfg_attr(windows, ignore = "needs a pipe with a path")]
fn sequentially_written_pipes_do_not_deadlock() {
    let script = "mkfifo a b; { seq 100000 >a; seq 5 >b; } & number-sort --check --threads 1 a b out";
    assert_eq!(Sandbox::default().run_script(script).assert_success().get_counter("Map input records"), 100_005);
}

#[test]
fn the_sample_is_bounded_and_uses_the_job_encoding() {
    let sandbox = Sandbox::from_script(
        r"mkdir in; for n in {1..100}; do seq 10000 13000 >in/$n; done; put gbk '\xb1\xb1 \xbe\xa9\n'",
    );
    sandbox
        .run("number-sort --check in out")
        .assert_success()
        .assert_stderr_contains("Check, on 10944 lines from 32 files");
    sandbox
        .run("kv-text --check --encoding gbk gbk -")
        .assert_stdout("北\t1\n")
        .assert_stderr_contains("no key in the sample has two values");
}

#[test]
fn a_bad_record_in_the_sample_leaves_no_output() {
    let sandbox = Sandbox::from_script(r"put a '2\nscore\n1\n'");
    sandbox.run("number-sort --check a out").assert_failure(&["the check's sample", "a, line 2: \"score\""]);
    sandbox.assert_entries("a");
    sandbox.run("number-sort --check --skip-bad-records a -").assert_stdout("1\t1\n2\t2\n");
}

#[test]
fn an_empty_sample_is_reported() {
    let sandbox = Sandbox::from_script("touch empty; seq -s ' ' 300000 >long");
    sandbox.run("kv-text --check empty -").assert_stdout("").assert_stderr_contains("nothing was checked");
    sandbox.run("kv-text --check long -").assert_stdout("1\t1\n").assert_stderr_contains("nothing was checked");
}

#[test]
fn strict_check_detects_value_order_dependence_at_any_input_offset() {
    let sandbox = Sandbox::from_script(r"put near 'cat\nact\n'");
    sandbox.run("anagram --check near out").assert_success().assert_stderr_contains("changes the result: allowed");
    sandbox
        .run("anagram --check=strict near -")
        .assert_exit_code(1)
        .assert_stderr_contains("value order")
        .assert_stderr_contains("FAILED")
        .assert_stderr_contains("secondary sort");
    sandbox.run("kv-text --check=strict near -").assert_success();

    let padding_lines = (0..20_000).map(|number| format!("w{number}--a.txt\t1\n")).join("");
    sandbox.write("far", format!("hi--a.txt\t1\n{padding_lines}hi--b.txt\t2\n"));
    let expected_message = "input far\n      \"hi--a.txt\\t1\"\n      \"hi--b.txt\\t2\"\n  output";
    sandbox
        .run("index-step-two --check=strict far -")
        .assert_exit_code(1)
        .assert_stderr_contains(expected_message)
        .assert_stderr_contains("Keys with several values: 1.");
    sandbox
        .run_script("cat far | index-step-two --check=strict - -")
        .assert_exit_code(1)
        .assert_stderr_contains("hi--b.txt")
        .assert_stderr_contains("FAILED");
}

#[test]
#[cfg_attr(windows, ignore = "needs a pipe with a path")]
fn a_full_scan_of_a_pipe_loses_no_records() {
    let script = "mkfifo a b; { seq 400000 >a; seq 5 >b; } & kv-text --check --memory 48M a b out";
    let outcome = Sandbox::default().run_script(script);
    assert_eq!(
        outcome
            .assert_success()
            .assert_stderr_contains("Keys with several values: 5.")
            .get_counter("Map input records"),
        400_005
    );
}

#[test]
fn strict_applies_to_both_steps_of_a_pipeline() {
    let run = |option| {
        Sandbox::default().run_script(&format!("run-pipeline.sh {option} \"$PROJECT/index-step-one/sample\" -"))
    };
    assert_eq!(run("--check").assert_success().stderr.matches("Check, on").count(), 2);
    run("--check=strict").assert_exit_code(1).assert_stderr_contains("the check failed (value order)");
}

#[test]
#[cfg_attr(windows, ignore = "needs a pipe with a path")]
fn check_does_not_consume_a_piped_word_list() {
    let sandbox = Sandbox::from_script(r"put in 'a b\n'");
    let run = |option| sandbox.run_script(&format!("invert-index {option} --stop-words <(echo a) in -"));
    let unchecked_outcome = run("");
    assert!(unchecked_outcome.assert_success().stdout.starts_with("b\t"), "{unchecked_outcome}");
    run("--check").assert_stdout(&unchecked_outcome.stdout);
}

#[test]
#[cfg_attr(windows, ignore = "needs a shell script")]
fn only_splits_that_the_job_allows_are_tested() {
    let sandbox = Sandbox::from_script("seq 100 >small; seq 1000 >large; gzip -k small; bzip2 -k small");
    let run_check =
        |options: &str| sandbox.run_script(&format!("stream-job --check -output - -mapper 'wc -l' {options}"));
    let min_size_option = "-D mapreduce.input.fileinputformat.split.minsize=1000";
    for options in [min_size_option, "-D mapred.min.split.size=1000"] {
        run_check(&format!("{options} -input small"))
            .assert_stdout("100\t\n")
            .assert_stderr_contains("the minimum split size keeps each file");
    }
    run_check(&format!("{min_size_option} -input - <small")).assert_stdout("100\t\n");
    run_check("-input small.gz")
        .assert_stdout("100\t\n")
        .assert_stderr_contains("the compression codec is not splittable");
    for options in ["-input small", "-input small.bz2", "-input - <small"] {
        run_check(options).assert_exit_code(1).assert_stderr_contains("the check failed (splits)");
    }
    let outcome = run_check(&format!("{min_size_option} -input small -input large"));
    assert!(
        !outcome.assert_exit_code(1).assert_stderr_contains("input large").stderr.contains("input small"),
        "{outcome}"
    );
}
