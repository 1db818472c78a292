//! `stream-job` with correct and failing scripts. CI compares its output with Hadoop's.

use std::{
    fs,
    os::unix::process::ExitStatusExt,
    process::Stdio,
    thread,
    time::{Duration, Instant},
};

use itertools::Itertools;
use mr_tests::{Outcome, Sandbox};

/// Sums the counts of each key.
const SUM_REDUCER: &str = "#!/usr/bin/awk -f\nBEGIN { FS = OFS = \"\\t\" }\n\
    NR > 1 && $1 != key { print key, sum; sum = 0 }\n{ key = $1; sum += $2 }\nEND { if (NR) print key, sum }\n";
const WORD_MAPPER: &str = "#!/usr/bin/awk -f\n{ for (i = 1; i <= NF; i++) print $i \"\\t1\" }\n";

/// Creates a sandbox with the inputs `small`, of three lines, and `large`, which exceeds any pipe's capacity.
fn create_sandbox() -> Sandbox {
    let sandbox = Sandbox::from_script(r"put small 'b a\nc a\nb a\n'; seq 400000 >large");
    sandbox.write("words", WORD_MAPPER);
    sandbox.write("sum", SUM_REDUCER);
    sandbox
}

fn run_stream_job(sandbox: &Sandbox, options: &str) -> Outcome {
    sandbox.run_script(&format!("stream-job {options}"))
}

/// Waits until the script has written `file`, and returns the process id in it.
fn read_process_id(sandbox: &Sandbox, file: &str) -> String {
    let read_file = || fs::read_to_string(sandbox.path(file)).ok().filter(|text| text.ends_with('\n'));
    wait_until("a process id", || read_file().is_some());
    read_file().unwrap().trim().into()
}

#[track_caller]
fn wait_until(description: &str, condition: impl Fn() -> bool) {
    let start = Instant::now();
    while !condition() {
        assert!(start.elapsed() < Duration::from_secs(60), "waited in vain for {description}");
        thread::sleep(Duration::from_millis(10));
    }
}

#[track_caller]
fn assert_process_exits(pid: &str) {
    // An orphan may stay a zombie, where nothing reaps it.
    let is_running = || fs::read_to_string(format!("/proc/{pid}/stat")).is_ok_and(|stat| !stat.contains(") Z "));
    wait_until("the process to end", || !is_running());
}

#[test]
fn the_python_sample_matches_the_postings_of_the_rust_jobs() {
    let sandbox = Sandbox::from_script(
        r#"cp -R "$PROJECT"/stream-job/sample/* .
        stream-job -input books -output counts -mapper step_one_map.py -reducer step_one_reduce.py \
          -combiner step_one_reduce.py -file step_one_map.py step_one_reduce.py -numReduceTasks 2
        stream-job -input counts -output index -mapper step_two_map.py -reducer step_two_reduce.py \
          -files step_two_map.py,step_two_reduce.py
        index-step-one books - | index-step-two - expected"#,
    );
    let expected = sandbox.read_parts("expected")[0].replace("  \n", "\n");
    assert_eq!(expected.lines().count(), 3);
    assert_eq!(sandbox.read("index/part-00000"), expected);
}

#[test]
fn counts_are_independent_of_splits_combiner_and_memory() {
    let (sandbox, mut random) = (create_sandbox(), fastrand::Rng::with_seed(1));
    let words = (0..60_000).map(|_| format!("w{}", random.u32(..900))).collect_vec();
    sandbox.write("text", words.chunks(7).map(|line| line.join(" ") + "\n").join(""));
    let expected = words.iter().counts().into_iter().map(|(word, count)| format!("{word}\t{count}")).sorted();
    let spill_option = "-D mr.shuffle.memory.bytes=2000000";
    for options in ["", "-D mapreduce.job.maps=5 -combiner sum", &format!("{spill_option} -combiner sum"), spill_option]
    {
        let job = "-input text -output - -mapper words -reducer sum -file words sum -numReduceTasks 3";
        let outcome = run_stream_job(&sandbox, &format!("{options} {job}"));
        assert!(outcome.assert_success().stdout.lines().sorted().eq(expected.clone()), "{outcome}");
    }
    sandbox.assert_entries("large small sum text words");
}

#[test]
fn combiner_output_of_any_size_is_sorted_again() {
    let options = "-D mr.shuffle.memory.bytes=2000000 -input small -output - -mapper cat -combiner 'seq 30000 -1 1'";
    let expected = (1..=30_000).map(|number| format!("{number}\t\n")).sorted().join("");
    run_stream_job(&create_sandbox(), options).assert_stdout(&expected);
}

#[test]
fn bytes_pass_undecoded_between_the_standard_streams() {
    let script =
        r"printf 'z\377\tv\0\r\n\351\n' | stream-job -input - -output - -mapper cat -reducer cat | od -An -tx1";
    Sandbox::default().run_script(script).assert_stdout(" 7a ff 09 76 00 0a e9 09 0a\n");
}

#[test]
fn no_order_of_reads_and_writes_deadlocks() {
    let sandbox = create_sandbox();
    for (script, line_count) in [
        ("cat", 400_000),
        ("tac", 400_000),
        ("seq 400000; cat >/dev/null", 400_000),
        ("seq 400000 >&2; cat", 400_000),
        ("exec >&- 2>&-; cat >/dev/null", 0),
        ("cat; sleep 900 >/dev/null &", 400_000),
    ] {
        let command = format!("\"sh -c '{script}'\"");
        let outcome =
            run_stream_job(&sandbox, &format!("-q -input large -output - -mapper {command} -reducer {command}"));
        assert_eq!(outcome.assert_success().stdout.lines().count(), line_count, "{script}");
    }
}

#[test]
fn unread_input_fails_a_task_only_if_it_is_large() {
    let sandbox = create_sandbox();
    run_stream_job(&sandbox, "-input small -output - -mapper 'head -1'").assert_stdout("b a\t\n");
    for scripts in ["-mapper 'head -1'", "-mapper cat -reducer true", "-mapper 'head -40000' -reducer 'head -1'"] {
        run_stream_job(&sandbox, &format!("-input large -output out {scripts}"))
            .assert_failure(&["without reading all of its input"]);
    }
    sandbox.assert_entries("large small sum words");
}

#[test]
fn a_failure_reports_stderr_exit_status_and_task() {
    let sandbox = create_sandbox();
    let failing_command = "\"sh -c 'echo it went wrong >&2; exit 3'\"";
    for (options, task) in [
        (format!("-input large -mapper {failing_command}"), "/large, from byte 0)"),
        (format!("-input small -mapper cat -combiner {failing_command}"), "failed on split 0"),
        (format!("-input small -mapper cat -reducer {failing_command}"), "failed on partition 0"),
    ] {
        for shared_option in ["", "-q", "--skip-bad-records", "--check"] {
            let outcome = run_stream_job(&sandbox, &format!("{shared_option} {options} -output out -file sum"));
            outcome
                .assert_exit_code(1)
                .assert_stderr_contains("it went wrong")
                .assert_stderr_contains(task)
                .assert_stderr_contains("it exited with status 3");
        }
    }
    run_stream_job(&sandbox, "-input small -output out -mapper \"sh -c 'kill -9 \\$\\$'\"")
        .assert_failure(&["signal 9"]);
    sandbox.assert_entries("large small sum words");
}

#[test]
fn a_spawn_failure_reports_its_cause() {
    let sandbox = create_sandbox();
    for (text, cause) in [
        ("#!/bin/sh\r\ncat\r\n", "has CRLF line ends"),
        ("import sys\n", "has no #! line"),
        ("\u{feff}#!/bin/sh\n", "byte-order mark"),
        ("#!/no/python\n", "names /no/python, which was not found"),
    ] {
        sandbox.write("script", text);
        run_stream_job(&sandbox, "-input small -output out -mapper cat -reducer script -file script")
            .assert_failure(&["reducer", cause]);
    }
    run_stream_job(&sandbox, "-input small -output out -mapper absent.py").assert_failure(&["absent.py was not found"]);
    run_stream_job(&sandbox, "-input small -output out -mapper cat -file absent.py")
        .assert_failure(&["cannot ship absent.py"]);
    run_stream_job(&sandbox, "-input small -output out -mapper 'cat | sort'")
        .assert_exit_code(1)
        .assert_stderr_contains("no shell runs the command");
    sandbox.write("script", "cat\r\n");
    run_stream_job(&sandbox, "-input small -output out -mapper 'sh script' -file script")
        .assert_exit_code(1)
        .assert_stderr_contains("CRLF line ends");
}

#[test]
fn a_script_that_was_not_shipped_runs_with_a_note() {
    let sandbox = create_sandbox();
    for options in ["-mapper words", "-mapper words -file sum", "-mapper 'awk -f ./words' -file sum"] {
        let outcome = run_stream_job(&sandbox, &format!("-input small -output - -reducer sum {options}"));
        outcome
            .assert_stdout("a\t3\nb\t2\nc\t1\n")
            .assert_stderr_contains("words was not shipped, so it would be missing on a cluster");
    }
    sandbox.run_script("[[ ! -x words && ! -x sum ]]").assert_success();
}

#[test]
fn a_script_cannot_change_a_shipped_file() {
    let sandbox = create_sandbox();
    run_stream_job(&sandbox, "-input small -output - -file sum -mapper \"sh -c 'echo >sum; echo >new'\"")
        .assert_success();
    assert_eq!(sandbox.read("sum"), SUM_REDUCER);
    sandbox.assert_entries("large small sum words");
}

#[test]
fn options_that_require_java_are_rejected_by_name() {
    let sandbox = create_sandbox();
    for (options, status, name) in [
        ("-reducer com.example.Sum", 1, "com.example.Sum"),
        ("-partitioner org.apache.hadoop.mapred.lib.TotalOrderPartitioner", 1, "TotalOrderPartitioner"),
        ("-inputformat com.example.Xml", 1, "com.example.Xml"),
        ("-outputformat com.example.Xml", 1, "com.example.Xml"),
        ("-D mapred.output.key.comparator.class=com.example.Order", 1, "com.example.Order"),
        ("-D mapred.output.value.groupfn.class=com.example.Group", 1, "com.example.Group"),
        ("-io typedbytes", 1, "typedbytes"),
        ("-D stream.map.output=rawbytes", 1, "rawbytes"),
        ("-libjars a.jar", 2, "-libjars"),
        ("-reducers 2", 2, "-reducers"),
        ("stray", 2, "stray"),
    ] {
        run_stream_job(&sandbox, &format!("-input small -output out -mapper cat {options}"))
            .assert_exit_code(status)
            .assert_stderr_contains(name);
    }
}

#[test]
fn reporter_lines_increment_counters() {
    let sandbox = create_sandbox();
    let lines = ["counter:G,Up,5", "counter:G,Up,-2", "counter:G,Down,-4", "counter:G, Bad, 1", "status:busy"];
    sandbox.write("report", format!("#!/bin/sh\nprintf 'reporter:%s\\n' '{}' >&2\n", lines.join("' '")));
    let outcome = run_stream_job(&sandbox, "-input small sum -output - -mapper report -file report");
    outcome
        .assert_success()
        .assert_stderr_contains("Down=-8\n")
        .assert_stderr_contains("G, Bad, 1\", which is not counter:");
    assert_eq!(outcome.get_counter("Up"), 6);
    assert!(!outcome.stderr.contains("busy"), "{outcome}");
}

#[test]
fn an_idle_script_times_out_and_one_that_reports_progress_does_not() {
    let sandbox = create_sandbox();
    let idle_mapper = "-mapper \"sh -c 'sleep 900 & echo \\$! >id; wait'\"";
    for input in ["small", "large"] {
        let outcome =
            run_stream_job(&sandbox, &format!("-D mapred.task.timeout=1500 -input {input} -output out {idle_mapper}"));
        outcome.assert_failure(&["timed out after 1.5s", "mapreduce.task.timeout"]);
        assert_process_exits(&read_process_id(&sandbox, "id"));
    }
    let slow_mapper = "-mapper \"sh -c 'for i in 1 2 3 4 5 6 7 8; do sleep 0.5; echo reporter:status:on >&2; done'\"";
    run_stream_job(&sandbox, &format!("-D mapreduce.task.timeout=3000 -input small -output out {slow_mapper}"))
        .assert_success();
}

#[test]
fn one_failure_kills_the_other_scripts_and_their_children() {
    let sandbox = create_sandbox();
    let script = "#!/bin/sh\nif [ $map_input_start = 0 ]; then sleep 900 & echo $! >id; wait; fi\n\
        until [ -s id ]; do sleep 0.1; done; exit 7\n";
    sandbox.write("script", script);
    let outcome =
        run_stream_job(&sandbox, "-q --threads 2 -D mapreduce.job.maps=2 -input large -output out -mapper script");
    outcome.assert_failure(&["from byte 1344447", "status 7"]);
    assert_process_exits(&read_process_id(&sandbox, "id"));
}

#[test]
fn an_interrupt_terminates_scripts_and_removes_temporary_files() {
    for signal in [libc::SIGINT, libc::SIGTERM] {
        let sandbox = create_sandbox();
        sandbox.write(
            "script",
            format!("#!/bin/sh\ntrap '' INT TERM\nsleep 900 & echo $! >{:?}\nwait\n", sandbox.path("id")),
        );
        let mut command = sandbox.parse_command("stream-job -input large -output out -mapper script -file script");
        let mut job = command.stdin(Stdio::null()).spawn().unwrap();
        let pid = read_process_id(&sandbox, "id");
        // SAFETY: the job has not been waited for, so the id is still its own.
        unsafe { libc::kill(job.id().cast_signed(), signal) };
        assert_eq!(job.wait().unwrap().signal(), Some(signal));
        assert_process_exits(&pid);
        sandbox.assert_entries("id large script small sum words");
    }
}

#[test]
fn an_unbounded_line_respects_the_memory_limit() {
    let outcome = run_stream_job(&create_sandbox(), "--memory 64M -input small -output out -mapper 'cat /dev/zero'");
    outcome.assert_failure(&["it wrote a line that exceeds the size limit", "increase --memory"]);
}

#[test]
fn check_detects_common_script_bugs() {
    let sandbox = create_sandbox();
    sandbox.write("text", "a 1\nb 5\na 2\nc 4\nb 7\na 6\nd 1\nc 9\n");
    sandbox.write("pairs", "#!/usr/bin/awk -f\n{ print $1 \"\\t\" $2 }\n");
    sandbox.write("forgets", SUM_REDUCER.replace("END { if (NR) print key, sum }\n", ""));
    sandbox.write("last", SUM_REDUCER.replace("sum += $2", "sum = $2"));
    sandbox.write("count", SUM_REDUCER.replace("sum += $2", "sum += 1"));
    sandbox.write("skips", "#!/usr/bin/awk -f\nNR > 1 { print $1 \"\\t\" $2 }\n");
    sandbox.write("runs_on", SUM_REDUCER.replace("; sum = 0", ""));
    // Nondeterministic, but its first two runs produce the same output.
    sandbox.write("unsteady", "echo >>runs; if [ $(wc -l <runs) -gt 2 ]; then echo process$$; fi\n");
    let run_check = |scripts| run_stream_job(&sandbox, &format!("--check -input text -output - {scripts}"));
    run_check("-mapper pairs -combiner sum -reducer sum").assert_stdout("a\t9\nb\t12\nc\t13\nd\t1\n");
    for (scripts, expected_hint) in [
        ("-mapper pairs -reducer forgets", "Print that key after the loop"),
        ("-mapper pairs -reducer forgets -numReduceTasks 1", "never writes its last key"),
        ("-mapper pairs -reducer last", "the order of a key's values"),
        ("-mapper pairs -combiner count -reducer count", "must be associative and commutative"),
        ("-mapper skips -reducer sum", "`next(sys.stdin)` drops a line of every split"),
        ("-mapper pairs -reducer runs_on", "never reset when the key changes"),
        ("-mapper pairs -reducer 'wc -l'", "Use a single reducer: `-numReduceTasks 1`"),
        ("-mapper pairs -reducer 'sh unsteady'", "order of a `set`"),
        ("-mapper pairs -reducer sum -D stream.num.map.output.key.fields=2", "lib.KeyFieldBasedPartitioner"),
        (
            "-mapper pairs -reducer sum -D stream.num.map.output.key.fields=2 -numReduceTasks 3 \
             -D mapreduce.job.output.key.comparator.class=KeyFieldBasedComparator \
             -D mapreduce.partition.keycomparator.options=-k1,2r -D mapreduce.partition.keypartitioner.options=-k1,1",
            "groups by the first field",
        ),
        (
            "-mapper pairs -reducer sum -D stream.num.map.output.key.fields=2 -numReduceTasks 3 \
             -partitioner KeyFieldBasedPartitioner",
            "Select the first field with",
        ),
    ] {
        let outcome = run_check(scripts);
        assert_eq!(outcome.assert_exit_code(1).assert_stderr_contains(expected_hint).stdout, "");
        for rust_term in ["cleanup", "total_order", "offset 0", "HashMap", ".reducers("] {
            assert!(!outcome.stderr.contains(rust_term), "{outcome}");
        }
    }
    // Only the order of their lines depends on that of the values.
    run_check("-mapper pairs").assert_success();
    run_check("-mapper pairs -reducer cat").assert_success();
    // The suggested fixes pass the check.
    run_check("-mapper pairs -reducer runs_on -numReduceTasks 1").assert_success();
    run_check(
        "-mapper pairs -reducer sum -D stream.num.map.output.key.fields=2 \
         -partitioner KeyFieldBasedPartitioner -D mapreduce.partition.keypartitioner.options=-k1,1",
    )
    .assert_stdout("a\t9\nb\t12\nc\t13\nd\t1\n");
}

/// Prints the difference between the next key's sum and each key's sum. It needs a single reducer.
const GROWTH_REDUCER: &str = "#!/usr/bin/awk -f\n\
    function show() { if (before) print year, sum - earlier; before = 1; year = key; earlier = sum; sum = 0 }\n\
    NR > 1 && $1 != key { show() }\n{ key = $1; sum += $2 }\nEND { show() }\n";

#[test]
fn check_extends_a_sample_that_has_one_key() {
    let sandbox = create_sandbox();
    sandbox.write("years", (2020..2024).map(|year| format!("{year}\t7\n").repeat(20_000)).collect::<String>());
    sandbox.write("total", "all\t1\nall\t2\n");
    sandbox.write("forgets", SUM_REDUCER.replace("END { if (NR) print key, sum }\n", ""));
    sandbox.write("runs_on", SUM_REDUCER.replace("; sum = 0", ""));
    let run_check = |input, reducer| {
        run_stream_job(&sandbox, &format!("--check -input {input} -output - -mapper cat -reducer {reducer}"))
    };
    run_check("years", "sum")
        .assert_stderr_contains("reducer count   no effect")
        .assert_stdout("2020\t140000\n2021\t140000\n2022\t140000\n2023\t140000\n");
    run_check("years", "forgets").assert_exit_code(1).assert_stderr_contains("Print that key after the loop");
    run_check("years", "forgets -numReduceTasks 1")
        .assert_exit_code(1)
        .assert_stderr_contains("Print that key after the loop");
    run_check("years", "runs_on").assert_exit_code(1).assert_stderr_contains("never reset when the key changes");
    // Only keys far beyond the first few trigger this reducer's bug.
    sandbox.write(
        "century",
        "1900\t7\n".repeat(20_000) + &(1901..2000).map(|year| format!("{year}\t7\n").repeat(2)).collect::<String>(),
    );
    sandbox.write(
        "late",
        SUM_REDUCER
            .replace("; sum = 0", "")
            .replace("NR > 1 &&", "$1 < 1950 { next }\nkey &&")
            .replace("if (NR)", "if (key)"),
    );
    run_check("century", "late").assert_exit_code(1).assert_stderr_contains("the check failed (reducer count)");
    sandbox.write("skewed", "2020\t7\n".repeat(50_000) + "2021\t7\n2022\t7\n2023\t7\n");
    run_check("skewed", "forgets -numReduceTasks 1")
        .assert_exit_code(1)
        .assert_stderr_contains("Print that key after the loop");
    // Correct reducers that write nothing if their input has only the first key.
    sandbox.write("growth", GROWTH_REDUCER);
    sandbox.write("recent", "#!/usr/bin/awk -f\n$1 > 2021 && !seen[$1]++ { print $1 }\n");
    sandbox
        .write("gaps", "#!/usr/bin/awk -f\nNR > 1 && $1 > year + 1 { print \"a gap after\", year }\n{ year = $1 }\n");
    for reducer in ["growth -numReduceTasks 1", "gaps -numReduceTasks 1", "recent"] {
        let outcome = run_check("years", reducer);
        assert!(!outcome.assert_success().stderr.contains("last key"), "{outcome}");
    }
    // With one key in all, a reducer that writes nothing may be a filter.
    run_check("total", "forgets")
        .assert_success()
        .assert_stderr_contains("skipped: all sampled keys go to one reducer")
        .assert_stderr_contains("Verify that it writes its last key");
}

/// The keys have two fields, and the reducer groups by the first. So a sample has many keys but only one group.
#[test]
fn check_detects_bugs_in_a_secondary_sort() {
    let sandbox = create_sandbox();
    let format_line = |day| format!("{}\t{day}\t1\n", 2020 + day / 10_000);
    sandbox.write("sorted", (0..30_001).map(format_line).collect::<String>());
    // This reducer resets its sum only after a group's last record.
    sandbox.write("closes", "#!/usr/bin/awk -f\n{ sum += $3 }\n$2 % 10000 == 9999 { print $1, sum; sum = 0 }\n");
    // Like a join, this reducer keeps a field of a group's first record for the later records.
    sandbox.write("joins", "#!/usr/bin/awk -f\n$2 % 10000 == 0 { first = $2; next }\n{ print first, $2 }\n");
    sandbox.write("mixed", (0..40).map(|number| format_line(number % 4 * 10_000 + number / 4)).collect::<String>());
    sandbox.write("forgets", SUM_REDUCER.replace("END { if (NR) print key, sum }\n", ""));
    sandbox.write("runs_on", SUM_REDUCER.replace("; sum = 0", ""));
    sandbox.write("growth", GROWTH_REDUCER.replace("$2", "$3"));
    let partitioner_options = "-D stream.num.map.output.key.fields=2 -D mapreduce.partition.keypartitioner.options=-k1,1 \
                   -partitioner KeyFieldBasedPartitioner";
    let comparator_options = "-D mapreduce.job.output.key.comparator.class=KeyFieldBasedComparator \
                     -D 'mapreduce.partition.keycomparator.options=-k1,1 -k2,2n'";
    for (input, order) in [("sorted", ""), ("mixed", ""), ("sorted", comparator_options), ("mixed", comparator_options)]
    {
        let run_check = |reducer| {
            run_stream_job(
                &sandbox,
                &format!(
                    "--check -input {input} -output - -mapper cat {partitioner_options} {order} -reducer {reducer}"
                ),
            )
        };
        run_check("sum").assert_success().assert_stderr_contains("reducer count   no effect");
        run_check("sum -numReduceTasks 2").assert_success();
        run_check("joins").assert_success();
        run_check("closes").assert_success();
        run_check("growth -numReduceTasks 1").assert_success();
        for reducer in ["forgets", "forgets -numReduceTasks 1", "forgets -numReduceTasks 2"] {
            run_check(reducer).assert_exit_code(1).assert_stderr_contains("Print that key after the loop");
        }
        run_check("runs_on").assert_exit_code(1).assert_stderr_contains("never reset when the key changes");
    }
}

#[test]
fn check_sample_exceeds_a_reducer_threshold_for_a_frequent_key() {
    let sandbox = create_sandbox();
    sandbox.write("years", (2020..2024).map(|year| format!("{year}\t1\n").repeat(20_000)).collect::<String>());
    let threshold_reducer = SUM_REDUCER.replace("print key, sum", "if (sum >= 100) print key, sum");
    sandbox.write("frequent", &threshold_reducer);
    sandbox.write("runs_on", threshold_reducer.replace("; sum = 0", ""));
    let run_check =
        |reducer| run_stream_job(&sandbox, &format!("--check -input years -output - -mapper cat -reducer {reducer}"));
    run_check("frequent").assert_success().assert_stderr_contains("reducer count   no effect");
    run_check("runs_on").assert_exit_code(1).assert_stderr_contains("never reset when the key changes");
}

#[test]
fn the_trace_shows_text_and_attributes_no_output_to_an_input_line() {
    for options in ["", "-combiner sum -numReduceTasks 2"] {
        let sandbox = create_sandbox();
        let job = "--trace --report run.html -input small -output out -mapper words -reducer sum";
        let outcome = run_stream_job(&sandbox, &format!("{job} {options}"));
        outcome
            .assert_success()
            .assert_stderr_contains("<b, 1>")
            .assert_stderr_contains("[1, 1, 1]")
            .assert_stderr_contains("a⇥3")
            .assert_stderr_contains("b⇥2");
        assert!(!outcome.stderr.contains("(nothing)") && !outcome.stderr.contains("cleanup"), "{outcome}");
        let page = sandbox.read("run.html");
        assert!(page.contains("a⇥3") && !page.contains(r#"["nothing"]"#) && !page.contains("@cleanup"));
    }
}

#[test]
fn the_trace_shows_the_keys_of_a_script_and_not_those_of_its_comparator() {
    let sandbox = create_sandbox();
    sandbox.write("text", "9.a\tx\n10\ty\n9.b\tz\n");
    let job = "-input text -output - -mapper cat -combiner cat -reducer cat -D mapreduce.partition.keycomparator.options=-k1,1nr \
               -D mapreduce.map.output.key.field.separator=. \
               -D mapreduce.job.output.key.comparator.class=KeyFieldBasedComparator";
    let outcome = run_stream_job(&sandbox, &format!("{job} --trace --report run.html"));
    outcome
        .assert_success()
        .assert_stderr_contains("→  <9.a, x>")
        .assert_stderr_contains("[y]")
        .assert_stderr_contains("9.a, 9.b")
        .assert_stderr_contains("<9.b, z>")
        .assert_stderr_contains("into 2 groups");
    assert!(sandbox.read("run.html").contains(r#""keys":["9.a","10"]"#));
    run_stream_job(&sandbox, &format!("{job} --trace-key 10"))
        .assert_success()
        .assert_stderr_contains("Following the key 10: 1 record.");
}

#[test]
fn an_unquoted_shell_operator_emits_a_note() {
    let sandbox = create_sandbox();
    let run =
        |command: &str| run_stream_job(&sandbox, &format!("-input small -output - -mapper cat -reducer \"{command}\""));
    for operator in ["|", ">", ">>", ">x.txt", "2>&1", "&&", "||", ";", "<"] {
        run(&format!("echo {operator} x"))
            .assert_stdout(&format!("{operator} x\t\n"))
            .assert_stderr_contains(&format!("so {operator} is an argument"));
    }
    for command in ["tr '|' ';'", "sh -c 'cat | sort'", "cut -d| -f1"] {
        assert!(!run(command).assert_success().stderr.contains("no shell"), "{command}");
    }
}

#[test]
fn unknown_stream_settings_are_reported() {
    let settings = "-D stream.num.map.output.key.field=2 -D stream.num.reduce.output.key.fields=2 -D my.key=1 -io text";
    let outcome = run_stream_job(&create_sandbox(), &format!("{settings} -input small -output - -mapper cat"));
    outcome.assert_success().assert_stderr_contains("only scripts will see: stream.num.map.output.key.field\n");
    let outcome =
        run_stream_job(&create_sandbox(), "-D mapreduce.partition.keypartitioner.option=-k1,1 -input small -output -");
    outcome
        .assert_success()
        .assert_stderr_contains("only scripts will see: mapreduce.partition.keypartitioner.option\n");
}

#[test]
fn a_combiner_with_different_key_fields_emits_a_note() {
    let job = "-D stream.num.map.output.key.fields=2 -input small -output - -mapper cat -combiner cat";
    run_stream_job(&create_sandbox(), job)
        .assert_success()
        .assert_stderr_contains("stream.num.reduce.output.key.fields");
    let outcome = run_stream_job(&create_sandbox(), &format!("-D stream.num.reduce.output.key.fields=2 {job}"));
    assert!(!outcome.assert_success().stderr.contains("combiner's keys"), "{outcome}");
}

#[test]
fn utf16_input_is_decoded_with_one_note() {
    let sandbox =
        Sandbox::from_script(r"printf '\377\376a\0' >little; printf '\376\377\0a' >big; printf 'a\n\377\376' >other");
    for (input, note_count) in [("little", 1), ("big", 1), ("little big --check", 1), ("other", 0)] {
        let outcome = run_stream_job(&sandbox, &format!("-input {input} -output out --overwrite -mapper cat"));
        assert_eq!(outcome.assert_success().stderr.matches("UTF-16 byte-order mark").count(), note_count, "{outcome}");
    }
}

#[test]
fn exit_status_1_without_stderr_names_the_setting_that_allows_it() {
    let (sandbox, setting) = (create_sandbox(), "stream.non.zero.exit.is.failure");
    let job = "-input small -output - -mapper 'grep zebra'";
    run_stream_job(&sandbox, job).assert_exit_code(1).assert_stderr_contains(&format!("-D {setting}=false"));
    run_stream_job(&sandbox, &format!("-D {setting}=false {job}")).assert_stdout("");
    let outcome = run_stream_job(&sandbox, "-input small -output - -mapper 'cat absent'");
    assert!(!outcome.assert_exit_code(1).assert_stderr_contains("status 1").stderr.contains(setting), "{outcome}");
}

#[test]
fn an_unquoted_command_emits_a_hint() {
    let sandbox = create_sandbox();
    let run = |options: &str| run_stream_job(&sandbox, &format!("-input small -output - {options}"));
    run("-mapper python3 m.py")
        .assert_exit_code(2)
        .assert_stderr_contains("needs quotes, as in -mapper 'python3 m.py'");
    run("-D my.options=-k1,1 -k2,2nr")
        .assert_exit_code(2)
        .assert_stderr_contains("needs quotes, as in -D 'KEY=-k1,1 -k2,2nr'");
    run("-mapper cat -reducer python3 -u r.py")
        .assert_exit_code(2)
        .assert_stderr_contains("-reducer 'python3 -u r.py'");
    run("-mapper cat -q -D a=b -reducer cat -file sum words").assert_success();
}

#[test]
fn the_reducer_of_an_empty_partition_runs_but_its_output_is_dropped() {
    let sandbox = Sandbox::from_script(": >empty");
    run_stream_job(&sandbox, "-input empty -output - -mapper cat -reducer 'wc -l'").assert_stdout("");
    run_stream_job(&sandbox, "-input empty -output - -mapper cat -reducer false")
        .assert_exit_code(1)
        .assert_stderr_contains("partition 0");
}
