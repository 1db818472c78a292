//! The diagnosis, error messages and progress that `--check` prints for scripts.

use itertools::Itertools;
use mr_tests::{Outcome, Sandbox, get_seeds};

const COMPARATOR_OPTION: &str = "-D mapreduce.job.output.key.comparator.class=KeyFieldBasedComparator \
                          -D mapreduce.partition.keycomparator.options=-k1,1r";

/// Prints the maximum of each key's values. Each bug below replaces a part of it.
const MAX_REDUCER: &str = r#"
    NR == 1 { max = $NF }
    NR > 1 && $1 != key { print key, max; max = $NF }
    { key = $1; if ($NF > max) max = $NF }
    END { if (NR) print key, max }
"#;

const LAST_KEY_DROPPING_REDUCER: &str = r#"
    NR > 1 && $1 != key { print key "\t" sum + 0; sum = 0 }
    { key = $1; sum += $2 }
"#;

/// Sums each key's values, and exits with status 3 if a value is empty.
const STRICT_SUM_REDUCER: &str = r#"
    BEGIN { FS = "\t" }
    $2 == "" { exit 3 }
    { sums[$1] += $2 }
    END { for (key in sums) print key "\t" sums[key] }
"#;

fn run_check(sandbox: &Sandbox, options: &str) -> Outcome {
    sandbox.run_script(&format!("stream-job --check -input in -output - -mapper cat {options}"))
}

/// Returns lines of a key and a distinct negative value.
fn generate_input(seed: u64, key_count: usize) -> String {
    let mut random = fastrand::Rng::with_seed(seed);
    let mut values = (1..=3 * key_count).collect_vec();
    random.shuffle(&mut values);
    values.iter().enumerate().map(|(index, value)| format!("k{}\t-{value}\n", index % key_count)).collect()
}

#[test]
fn each_reducer_bug_produces_only_its_own_diagnosis() {
    let mutate_reducer = |original, replacement| MAX_REDUCER.replace(original, replacement);
    // The reducer, its expected cause, and whether a single reducer can be a valid fix.
    let cases = [
        (mutate_reducer("NR == 1 { max = $NF }", "BEGIN { max = 0 }"), "its first key differently", false),
        (mutate_reducer("if (NR) print key, max", "if (NR) print key, -max"), "its last key differently", false),
        (mutate_reducer("if (NR) print key, max", ""), "never writes its last key", false),
        (mutate_reducer("max; max = $NF", "max"), "depends on the preceding keys", true),
        (mutate_reducer("print key, max", "print key, max, ++rank"), "with a counter", true),
        ("{ sum += $NF } END { print sum }".into(), "a result over all keys", true),
        ("{ sum += $NF; keys[$1] } END { for (key in keys) print key, sum }".into(), "a result over all keys", true),
    ];
    for (seed, (reducer, expected_cause, may_use_one_reducer)) in get_seeds(1).cartesian_product(&cases) {
        for options in ["", COMPARATOR_OPTION] {
            let sandbox = Sandbox::default();
            sandbox.write("in", generate_input(seed, 8));
            sandbox.write("reducer", format!("#!/usr/bin/awk -f\n{reducer}"));
            let outcome = run_check(&sandbox, &format!("{options} -reducer reducer"));
            let stderr = &outcome.assert_exit_code(1).assert_stderr_contains(expected_cause).stderr;
            assert_eq!(stderr.matches("Cause:").count(), 1, "{outcome}");
            assert_eq!(stderr.contains("-numReduceTasks 1"), *may_use_one_reducer, "{outcome}");
            assert_eq!(stderr.contains("Trade-off: A single reducer"), *may_use_one_reducer, "{outcome}");
        }
    }
}

#[test]
fn a_header_or_a_filter_does_not_hide_a_dropped_last_key() {
    let sandbox = Sandbox::from_script(r"put in 'a\t1\ncat\t1\ncat\t1\ndog\t1\nend\t1\nran\t1\nsat\t1\nthe\t3\n'");
    let check_reducer = |program: &str, reducer_count: usize| {
        sandbox.write("reducer", format!("#!/usr/bin/awk -f\n{program}\n"));
        run_check(&sandbox, &format!("-reducer reducer -numReduceTasks {reducer_count}"))
    };
    let header_reducer = format!("BEGIN {{ print \"word\" }}\n{LAST_KEY_DROPPING_REDUCER}");
    let initial_state_reducer = LAST_KEY_DROPPING_REDUCER.replace("NR > 1 && ", "");
    let filter_reducer = LAST_KEY_DROPPING_REDUCER.replace("print", "if (sum > 1) print");
    for (reducer, reducer_count) in [
        (&header_reducer, 1),
        (&header_reducer, 6),
        (&initial_state_reducer, 1),
        (&initial_state_reducer, 6),
        (&filter_reducer, 6),
    ] {
        check_reducer(reducer, reducer_count).assert_exit_code(1).assert_stderr_contains("never writes its last key");
    }
    check_reducer(&filter_reducer, 1).assert_success().assert_stderr_contains("Verify that it writes its last key");

    // Correct reducers whose output is the same for the first key and for the last.
    for reducer in ["!seen[$1]++ { print ++count }", "!seen[$1]++ { count++ } END { print count }", "$1 == \"dog\""] {
        let outcome = check_reducer(reducer, 1);
        assert!(!outcome.assert_success().stderr.contains("last key"), "{outcome}");
    }
}

#[test]
fn a_combiner_that_drops_or_changes_a_key_is_not_called_non_associative() {
    let sandbox = Sandbox::from_script(r"put in 'a\t1\na\t2\n'");
    sandbox.write("reducer", format!("#!/usr/bin/awk -f\n{STRICT_SUM_REDUCER}"));
    for (combiner, expected_cause) in [
        (LAST_KEY_DROPPING_REDUCER, "writes no record for one of its keys"),
        (r#"{ print; print "other\t1" }"#, "writes a key that it did not read"),
        ("{ print $1, $2 }", "cannot process the combiner's output"),
    ] {
        sandbox.write("combiner", format!("#!/usr/bin/awk -f\n{combiner}\n"));
        let outcome = run_check(&sandbox, "-combiner combiner -reducer reducer");
        let stderr = &outcome.assert_exit_code(1).assert_stderr_contains(expected_cause).stderr;
        assert!(!stderr.contains("associative") && !stderr.contains("cleanup"), "{outcome}");
    }
}

#[test]
fn a_failing_baseline_prints_its_error_and_no_report() {
    let sandbox = Sandbox::from_script(r"put in 'a 1\n'");
    sandbox.write("reducer", format!("#!/usr/bin/awk -f\n{STRICT_SUM_REDUCER}"));
    let outcome = run_check(&sandbox, "-reducer reducer");
    outcome.assert_exit_code(1).assert_stderr_contains("exited with status 3");
    assert!(!outcome.stderr.contains("Check, on"), "{outcome}");
}

#[test]
fn a_bug_that_fails_several_tests_is_diagnosed_once() {
    let sandbox = Sandbox::default();
    sandbox.write("in", generate_input(1, 2));
    let reducer = MAX_REDUCER.replace("if (NR) print key, max", "").replace("key, max", r#"key "\t" max"#);
    sandbox.write("reducer", format!("#!/usr/bin/awk -f\n{reducer}"));
    let outcome = run_check(&sandbox, "-combiner reducer -reducer reducer");
    outcome
        .assert_exit_code(1)
        .assert_stderr_contains("the check failed (combiner count, ")
        .assert_stderr_contains("never writes its last key");
    assert!(!outcome.stderr.contains("associative"), "{outcome}");
}

#[test]
fn a_partitioner_is_suggested_only_if_it_fixes_the_job() {
    let sandbox = Sandbox::default();
    let lines = (0..12).map(|index| format!("{}\t{index}\t-{}\n", 2020 + index / 4, index + 1));
    sandbox.write("in", lines.collect::<String>());
    let whole_key_reducer = MAX_REDUCER.replace("$1", "$1 $2").replace("NR == 1 { max = $NF }", "BEGIN { max = 0 }");
    for (reducer, expected_cause) in [
        (MAX_REDUCER, "the partitioner hashes the whole key"),
        (&whole_key_reducer, "its first key differently"),
        ("END { print NR }", "a result over all keys"),
    ] {
        sandbox.write("reducer", format!("#!/usr/bin/awk -f\n{reducer}"));
        let outcome = run_check(&sandbox, "-D stream.num.map.output.key.fields=2 -reducer reducer");
        outcome.assert_exit_code(1).assert_stderr_contains(expected_cause);
        assert_eq!(outcome.stderr.contains("KeyFieldBasedPartitioner"), reducer == MAX_REDUCER, "{outcome}");
    }
}

#[test]
fn grouping_by_part_of_the_key_is_distinguished_from_a_global_result() {
    let sandbox = Sandbox::from_script(r"put in 'a,1\na,2\nb,3\nb,4\n'");
    let write_reducer =
        |program: &str| sandbox.write("reducer", format!("#!/usr/bin/awk -f\nBEGIN {{ FS = \",\" }}\n{program}\n"));
    let sum_reducer =
        "NR > 1 && $1 != key { print key, sum; sum = 0 }\n{ key = $1; sum += $2 }\nEND { if (NR) print key, sum }";
    // The reducer, and whether it groups by the first field.
    for (reducer, groups_by_field) in [
        (sum_reducer, true),
        ("{ print $0, ++rank[$1] }", true),
        ("{ sum += $2 } END { print sum }", false),
        ("{ print $0, NR }", false),
    ] {
        write_reducer(reducer);
        for options in ["", COMPARATOR_OPTION] {
            let outcome = run_check(&sandbox, &format!("{options} -reducer reducer"));
            let stderr = &outcome.assert_exit_code(1).stderr;
            assert_eq!(stderr.contains("groups by part of the key"), groups_by_field, "{outcome}");
            assert_eq!(stderr.contains("stream.map.output.field.separator"), groups_by_field, "{outcome}");
            assert_eq!(stderr.contains("-numReduceTasks 1"), !groups_by_field, "{outcome}");
        }
    }
    write_reducer(sum_reducer);
    let separator_options = "-D stream.map.output.field.separator=, -D stream.reduce.input.field.separator=,";
    run_check(&sandbox, &format!("{separator_options} -reducer reducer")).assert_stdout("a 3\t\nb 7\t\n");
}

#[test]
fn a_script_may_print_a_header_or_a_footer_but_not_a_total() {
    let sandbox = Sandbox::from_script(r"put in 'a\t1\nb\t2\n'");
    let check_reducer = |program: &str, options: &str| {
        sandbox.write("reducer", format!("#!/usr/bin/awk -f\n{program}\n"));
        run_check(&sandbox, &format!("{options} -reducer reducer"))
    };
    let header_reducer = "BEGIN { print \"key\" }\n1";
    check_reducer(header_reducer, "")
        .assert_stdout("key\t\na\t1\nb\t2\n")
        .assert_stderr_contains("which each reducer writes regardless of its input:\n      \"key\\t\"\n")
        .assert_stderr_contains("reducer count   no effect");
    check_reducer("1\nEND { print \"end\" }", "").assert_stdout("a\t1\nb\t2\nend\t\n");
    check_reducer("{ sum += $2; print }\nEND { print \"total\", sum + 0 }", "")
        .assert_exit_code(1)
        .assert_stderr_contains("the check failed (reducer count)");
    // The real run discards the header of the empty partition.
    let outcome = check_reducer(header_reducer, "-numReduceTasks 3");
    assert_eq!(outcome.assert_success().stdout.matches("key").count(), 2, "{outcome}");
}

#[test]
fn a_counterexample_is_minimal_or_reported_as_not_minimized() {
    let sandbox = Sandbox::default();
    let format_line = |number: u32| format!("k{}\t{number}\n", if number == 4500 { 1500 } else { number });
    sandbox.write("in", (1..=5000).map(format_line).collect::<String>());
    let last_value_reducer =
        "NR > 1 && $1 != key { print key, last }\n{ key = $1; last = $2 }\nEND { if (NR) print key, last }";
    sandbox.write("reducer", format!("#!/usr/bin/awk -f\n{last_value_reducer}\n"));
    let expected_message =
        "Smallest counterexample (value order)\n  input in\n      \"k1500\\t1500\"\n      \"k1500\\t4500\"\n  output";
    run_check(&sandbox, "-reducer reducer").assert_exit_code(1).assert_stderr_contains(expected_message);

    // Verifying that none of 200 records can be removed takes more runs than the budget allows.
    sandbox.write("in", (0..300).map(|number| format!("k\t{number}\n")).collect::<String>());
    sandbox.write("reducer", "#!/usr/bin/awk -f\n{ last = $2 }\nEND { if (NR >= 200) print last }\n");
    let outcome = run_check(&sandbox, "-reducer reducer");
    outcome.assert_exit_code(1).assert_stderr_contains("Counterexample (value order), not minimal");
    assert!(!outcome.stderr.contains("Smallest"), "{outcome}");
}

#[test]
fn an_error_names_the_key_and_not_its_sort_key() {
    let sandbox = Sandbox::from_script(r"put in 'LongValueSum:a\t1\nLongValueSum:a\tx\n'");
    let outcome = run_check(&sandbox, &format!(r#"{COMPARATOR_OPTION} -combiner "sh -c 'exit 3'" -reducer cat"#));
    outcome.assert_exit_code(1).assert_stderr_contains(r#"the combiner failed at key "LongValueSum:a""#);
    for (options, task) in [("", "combiner"), ("--no-combiner", "reducer"), ("--check", "reducer")] {
        let command =
            format!("stream-job -input in -output - -mapper cat {COMPARATOR_OPTION} -reducer aggregate {options}");
        sandbox
            .run_script(&command)
            .assert_exit_code(1)
            .assert_stderr_contains(&format!(r#"the {task} failed at key "LongValueSum:a""#));
    }
}

#[test]
fn a_slow_check_prints_its_progress_unless_it_is_quiet() {
    std::thread::scope(|scope| {
        for (option, expects_progress) in [("", true), ("-q", false)] {
            scope.spawn(move || {
                let sandbox = Sandbox::from_script(r"put in 'a\t1\n'");
                let marker = sandbox.path("started");
                sandbox.write("slow", format!("#!/bin/sh\nmkdir {marker:?} 2>/dev/null && sleep 7\ncat\n"));
                let outcome = run_check(&sandbox, &format!("{option} -reducer slow"));
                let has_progress =
                    outcome.assert_stdout("a\t1\n").stderr.contains("Check in progress: running the baseline");
                assert_eq!(has_progress, expects_progress, "{outcome}");
            });
        }
    });
}
