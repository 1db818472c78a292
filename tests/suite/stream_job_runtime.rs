//! What `stream-job` ships to its scripts, how it terminates them, and how it aggregates their output.

use std::{collections::BTreeMap, fs};

use itertools::Itertools;
use mr_tests::{Outcome, Run, SHUFFLE_MEMORY, Sandbox, get_seeds};

const STREAM_JOB: &str = "stream-job -input one -output -";
const COMPARATOR_OPTION: &str =
    "-D mapreduce.job.output.key.comparator.class=org.apache.hadoop.mapred.lib.KeyFieldBasedComparator";
const MAX: i64 = i64::MAX;

fn create_sandbox(script: &str) -> Sandbox {
    Sandbox::from_script(&format!("echo a >one\n{script}"))
}

fn run_aggregate(input: impl AsRef<[u8]>, options: &str) -> Outcome {
    let command = format!("stream-job {options} -input - -output - -mapper cat -reducer aggregate");
    Sandbox::default().parse_command(&command).run_with_stdin(input.as_ref())
}

/// The archives hold `a` and `b`. The zip file also holds a nested, uncompressed zip file.
fn create_archives() -> Sandbox {
    create_sandbox(
        "seq 300 >a; seq 301 600 >b; tar -cf f.tar a b; gzip <f.tar >f.tgz
        python3 -m zipfile -c inner.jar one
        python3 -c \"import zipfile
with zipfile.ZipFile('f.zip', 'w') as archive:
    archive.write('a', compress_type=zipfile.ZIP_DEFLATED); archive.write('b'); archive.write('inner.jar')\"",
    )
}

/// Ships `bytes` as the archive `name`. The job prints the names and the line count of its contents.
fn ship_archive(sandbox: &Sandbox, name: &str, bytes: &[u8]) -> Outcome {
    sandbox.write(name, bytes);
    sandbox.run_script(&format!("{STREAM_JOB} -q -archives {name}#A -mapper \"sh -c 'ls A; cat A/* | cksum'\""))
}

#[test]
fn a_corrupt_or_truncated_archive_fails_the_job() {
    let sandbox = create_archives();
    let [tar, tgz, zip] = ["f.tar", "f.tgz", "f.zip"].map(|name| fs::read(sandbox.path(name)).unwrap());
    let flip_bit =
        |bytes: &[u8], offset: usize| [&bytes[..offset], &[bytes[offset] ^ 1], &bytes[offset + 1..]].concat();
    let find_last_offset = |text: &[u8]| zip.windows(text.len()).rposition(|window| window == text).unwrap();
    let second_header_offset = 4 * 512;
    for (name, bytes) in [
        ("checksum.tgz", flip_bit(&tgz, tgz.len() - 8)),
        ("data.tar.gz", flip_bit(&tgz, tgz.len() / 2)),
        ("trailer.tgz", tgz[..tgz.len() - 1].into()),
        ("empty.tgz", Vec::new()),
        ("empty.tar", Vec::new()),
        ("boundary.tar", tar[..second_header_offset].into()),
        ("data.tar", tar[..1000].into()),
        ("header.tar", flip_bit(&tar, second_header_offset)),
        ("zeros.tar", [&tar[..second_header_offset], &[0; 512], &tar[second_header_offset + 512..]].concat()),
        ("data.zip", flip_bit(&zip, find_last_offset(b"555\n"))),
        ("name.jar", flip_bit(&zip, find_last_offset(b"inner.jar"))),
        ("count.zip", flip_bit(&flip_bit(&zip, zip.len() - 12), zip.len() - 14)),
        ("directory.zip", zip[..zip.len() - 22].into()),
    ] {
        ship_archive(&sandbox, name, &bytes).assert_failure(&["cannot extract", name]);
    }
}

#[test]
fn a_randomly_corrupted_archive_is_rejected_or_extracted_intact() {
    let sandbox = create_archives();
    for name in ["f.tgz", "f.zip"] {
        let original = fs::read(sandbox.path(name)).unwrap();
        let expected = ship_archive(&sandbox, name, &original).assert_success().stdout.clone();
        for seed in get_seeds(20) {
            let (mut random, mut bytes) = (fastrand::Rng::with_seed(seed), original.clone());
            let offset = random.usize(..bytes.len());
            if random.bool() {
                bytes[offset] ^= 1 << random.u8(..8)
            } else {
                bytes.truncate(offset)
            }
            let outcome = ship_archive(&sandbox, name, &bytes);
            let is_rejected = outcome.status.code() == Some(1) && outcome.stderr.contains(name);
            assert!(is_rejected || outcome.stdout == expected, "seed {seed}: {outcome}");
        }
    }
}

#[test]
fn padded_and_concatenated_gzip_members_and_prefixed_jars_are_extracted() {
    let sandbox = create_archives();
    let script = "{ head -c 1000 f.tar | gzip; tail -c +1001 f.tar | gzip; head -c 700 /dev/zero; } >g.tgz
        { echo '#!/bin/sh'; cat f.zip; } >g.jar";
    sandbox.run_script(script).assert_success();
    for name in ["f.tar", "g.tgz", "g.jar"] {
        sandbox.run_script(&format!("{STREAM_JOB} -archives {name}#A -mapper 'tail -1 A/b'")).assert_stdout("600\t\n");
    }
}

#[test]
fn extracted_files_are_executable_and_link_targets_are_unchanged() {
    let sandbox = create_sandbox(
        r#"put bin/run '#!/bin/sh\necho ran\n'; python3 -m zipfile -c f.zip bin
        ln -s "$PWD/one" bin/outside; ln -s . bin/cycle; ln -s absent bin/dangling; tar -czf f.tgz bin; rm -r bin"#,
    );
    for name in ["f.zip", "f.tgz"] {
        sandbox
            .run_script(&format!("{STREAM_JOB} -archives {name}#A -mapper \"sh -c A/bin/run\""))
            .assert_stdout("ran\t\n");
    }
    sandbox.run_script("[[ ! -x one ]]").assert_success();
}

#[test]
fn an_archive_with_an_unknown_suffix_is_shipped_as_a_file() {
    let sandbox = create_sandbox("echo data >f.rar");
    for options in ["f.rar#A -mapper 'cat A'", "f.rar -mapper 'cat f.rar'"] {
        sandbox
            .run_script(&format!("{STREAM_JOB} -archives {options}"))
            .assert_stdout("data\t\n")
            .assert_stderr_contains("f.rar is not extracted");
    }
}

#[test]
fn aggregate_preserves_non_utf8_bytes() {
    for function in ["UniqValueCount", "ValueHistogram"] {
        let input = [function.as_bytes(), b":u\tcaf\xe9\n", function.as_bytes(), b":u\tcaf\xe8\n"].concat();
        for options in ["", "--no-combiner", "--check", COMPARATOR_OPTION] {
            let outcome = run_aggregate(&input, options);
            assert_eq!(outcome.assert_success().stdout.split_whitespace().nth(1), Some("2"), "{outcome}");
            assert!(options == "--no-combiner" || outcome.stderr.matches("U+FFFD").count() == 1, "{outcome}");
        }
    }
    let script = r"printf 'LongValueSum:\351\t1\nLongValueSum:\350\t2\n' >in
        printf 'StringValueM%b\n' 'ax:x\t\0351' 'ax:x\t\0350' 'in:y\t\0350' 'in:y\t\0351' >>in
        printf '\350\t2\n\351\t1\nx\t\351\ny\t\350\n' >expected
        stream-job -input in -output - -mapper cat -reducer aggregate | cmp - expected";
    Sandbox::default().run_script(script).assert_success();
}

#[test]
fn aggregate_fails_only_if_a_final_sum_overflows() {
    for options in ["-q", "-q --no-combiner"] {
        for (prefix, numbers) in
            [("LongValueSum:k", [MAX, 1]), ("LongValueSum:k", [i64::MIN, -1]), ("ValueHistogram:k\tx", [MAX, 1])]
        {
            let input = numbers.map(|number| format!("{prefix}\t{number}\n")).concat();
            run_aggregate(input, options).assert_failure(&[":k\"", "overflows a 64-bit integer"]);
        }
    }
    // Each file's partial sum overflows in the combiner.
    let sandbox = Sandbox::default();
    for (name, number) in [("in/a", MAX), ("in/b", -MAX + 1)] {
        sandbox.write(name, format!("LongValueSum:s\t{number}\nValueHistogram:h\tx\t{number}\n").repeat(3));
    }
    sandbox
        .run("stream-job -input in -output - -mapper cat -reducer aggregate")
        .assert_stdout("s\t3\nh\t1\t3\t3\t3\t3.0\t0.0\n");
    run_aggregate(format!("ValueHistogram:h\tx\t{MAX}\nValueHistogram:h\ty\t{MAX}\n"), "")
        .assert_stdout(&format!("h\t2\t{MAX}\t{MAX}\t{MAX}\t9.223372036854776E18\t0.0\n"));
}

#[test]
fn the_limit_on_unique_values_applies_as_in_hadoop() {
    let input: String = (0..6).map(|value| format!("UniqValueCount:u\t{value}\n")).collect();
    for (limit, expected) in [(2, 3), (1, 2), (6, 6), (0, 6), (-1, 6)] {
        for options in ["", COMPARATOR_OPTION] {
            run_aggregate(&input, &format!("{options} -D aggregate.max.num.unique.values={limit}"))
                .assert_stdout(&format!("u\t{expected}\n"));
        }
    }
}

#[test]
fn aggregates_that_spill_equal_those_computed_in_memory() {
    for seed in get_seeds(3) {
        let (mut random, mut input, mut totals) = (fastrand::Rng::with_seed(seed), String::new(), BTreeMap::new());
        for _ in 0..4000 {
            let (item, count) = (random.u32(..3000), random.i64(-50..500));
            input += &format!("UniqValueCount:u\t{item}\nValueHistogram:h\t{item}\t{count}\n");
            *totals.entry(item).or_insert(0) += count;
        }
        let totals = totals.into_values().sorted().collect_vec();
        let (count, mean) = (totals.len(), totals.iter().sum::<i64>() as f64 / totals.len() as f64);
        let squared_error_sum: f64 = totals.iter().map(|&total| (total as f64 - mean).powi(2)).sum();
        let (min, median, max, deviation) =
            (totals[0], totals[count / 2], totals[count - 1], (squared_error_sum / count as f64).sqrt());
        let expected = format!("u\t{count}\nh\t{count}\t{min}\t{median}\t{max}\t{mean:?}\t{deviation:?}\n");
        for options in
            ["", &format!("{SHUFFLE_MEMORY}=200000"), &format!("{SHUFFLE_MEMORY}=200000 {COMPARATOR_OPTION}")]
        {
            run_aggregate(&input, options).assert_stdout(&expected);
        }
    }
}

#[test]
fn counters_are_exact_or_fail_the_job() {
    let sandbox = create_sandbox("");
    let run_with_counters = |lines: &[String]| {
        sandbox.write("lines", lines.iter().map(|line| format!("reporter:counter:{line}\n")).join(""));
        sandbox.run_script("rm -rf out; stream-job -input one -output out -mapper \"sh -c 'cat lines >&2'\"")
    };
    let format_increments =
        |counter: &str, amounts: &[i64]| amounts.iter().map(|amount| format!("{counter},{amount}")).collect_vec();
    assert_eq!(run_with_counters(&format_increments("g,n", &[MAX, MAX, MAX, -MAX, -MAX])).get_counter("n"), MAX as u64);
    let create_names = |count| (0..count).map(|index| format!("g,n{index},1")).collect_vec();
    assert_eq!(run_with_counters(&create_names(10_000)).get_counter("n9999"), 1);
    for (lines, message) in [
        (format_increments("g,n", &[MAX; 3]), "counter \"n\" in group \"g\" overflows"),
        (format_increments("g,n", &[i64::MIN, -1]), "overflows"),
        (format_increments("Map-Reduce Framework,Map input records", &[MAX, MAX, 1]), "overflows"),
        (create_names(10_001), "limit of 10000 counters"),
        ((0..1001).map(|index| format!("g{index},n,1")).collect(), "1000 groups"),
        ((0..600).map(|index| format!("g,{index:01000},1")).collect(), "512 KiB of names"),
    ] {
        run_with_counters(&lines).assert_failure(&[message]);
        assert!(!sandbox.path("out").exists());
    }
}

#[test]
fn long_lines_pass_through_scripts_unchanged() {
    let (sandbox, mut random) = (Sandbox::default(), fastrand::Rng::with_seed(1));
    let lengths = [300_000, 1, 128 << 10, 256 << 10, 0, 900_000, 512 << 10, 5, 400_000];
    let lines = lengths.iter().enumerate().map(|(key, &len)| format!("{key}\t{}", "x".repeat(len))).collect_vec();
    let input_text = lines.iter().map(|line| format!("{line}{}", ["\n", "\r\n", "\r"][random.usize(..3)])).join("");
    sandbox.write("in", input_text.trim_end());
    sandbox.write("one", "a\n");
    let outcome = sandbox.run_script(&format!("{STREAM_JOB} -mapper 'cat in' -combiner cat -reducer cat"));
    assert!(outcome.assert_success().stdout == lines.join("\n") + "\n");
}

/// An orphan may stay a zombie, where nothing reaps it.
#[cfg(target_os = "linux")]
const WAIT_FUNCTIONS: &str = r#"
    wait_until() { for _ in $(seq 600); do eval "$1" && return; sleep 0.1; done; return 1; }
    wait_for_exit() { wait_until "! grep -sq 'State:.[^Z]' /proc/$1/status"; }
"#;

#[cfg(target_os = "linux")]
#[test]
fn sigkill_terminates_the_scripts_and_all_their_descendants() {
    let sandbox = create_sandbox("");
    let script = "sleep 300 & echo $! >>ids
        env -i sleep 300 & echo $! >>ids
        (setsid sh -c 'echo $$ >>ids; exec sleep 300' <&- >&- 2>&- &)
        timeout 300 sh -c 'echo $$ >>ids; exec sleep 300' &
        echo $$ >>ids; wait";
    sandbox.write("script", script);
    let test_script = r#": >ids; stream-job -input one -output out -mapper 'sh script' >/dev/null 2>&1 &
        wait_until '[[ $(wc -l <ids) == 5 ]]'
        kill -9 $!
        for id in $(cat ids); do wait_for_exit $id; done"#;
    sandbox.run_script(&format!("{WAIT_FUNCTIONS}{test_script}")).assert_success();
}

#[cfg(target_os = "linux")]
#[test]
fn sigkill_terminates_the_first_step_of_a_pipeline() {
    // The shell keeps the FIFO open, so the first step never reaches the end of its input.
    let test_script = r#"mkfifo in; run-pipeline.sh in out >/dev/null 2>&1 &
        exec 3>in
        status_file=$(grep -ls "^PPid:.$!$" /proc/[0-9]*/status || :); [[ -n $status_file ]]
        kill -9 $!
        wait_for_exit "${status_file//[^0-9]}""#;
    Sandbox::default().run_script(&format!("{WAIT_FUNCTIONS}{test_script}")).assert_success();
}

#[test]
fn an_unshipped_file_is_reported() {
    let sandbox = create_sandbox("touch stop.txt 'my list' helper.py; put data/table ''; put jobs/beside.txt ''");
    for (statement, source) in [
        ("open('stop.txt')", "stop.txt"),
        ("open('./my list')", "my list"),
        ("open('data/table')", "data"),
        ("import helper", "helper.py"),
        ("import os; open(os.path.join(os.path.dirname(os.path.realpath(__file__)), 'beside.txt'))", "jobs/beside.txt"),
    ] {
        sandbox.write("jobs/map.py", statement);
        let outcome = sandbox.run_script(&format!("{STREAM_JOB} -files jobs/map.py -mapper 'python3 map.py'"));
        outcome.assert_exit_code(1).assert_stderr_contains(&format!("was not shipped; add -files {source}\n"));
    }
    sandbox.write("map.sh", "cat stop.txt; cat");
    sandbox
        .run_script(&format!("{STREAM_JOB} -files map.sh -mapper 'sh map.sh'"))
        .assert_success()
        .assert_stderr_contains("add -files stop.txt");
    let outcome = sandbox.run_script(&format!("{STREAM_JOB} -files map.sh -mapper 'cat absent.txt'"));
    assert!(!outcome.assert_exit_code(1).stderr.contains("not shipped"), "{outcome}");
}

#[test]
fn python3_is_suggested_where_python_is_missing() {
    let sandbox = create_sandbox(
        r#"mkdir bin; ln -s "$(command -v sh)" bin/sh; ln -s "$(command -v cat)" bin/python3
        put by-env '#!/usr/bin/env python\n'; put by-path '#!/absent/python2.7\n'"#,
    );
    let run =
        |mapper: &str| sandbox.run_script(&format!(r#"PATH="$PWD/bin" "$MR_BIN_DIR"/{STREAM_JOB} -mapper "{mapper}""#));
    for mapper in ["python map.py", "python2 map.py", "by-env", "by-path", "sh -c 'python map.py'"] {
        run(mapper).assert_exit_code(1).assert_stderr_contains("python3");
    }
    sandbox.run_script("rm bin/python3").assert_success();
    assert!(!run("python map.py").assert_exit_code(1).stderr.contains("python3"));
}

#[test]
fn help_lists_only_the_options_that_apply() {
    let sandbox = create_sandbox("");
    for (program, absent_options, present_options) in [
        ("stream-job", &["--encoding", "normal", "--task"][..], &["--check", "--no-combiner", "--files"][..]),
        ("word-count", &["--files"], &["--task", "--no-combiner", "--encoding", "--reducers", "normal"]),
        ("anagram", &["--files", "--no-combiner"], &["--task"]),
        ("map-join", &["--no-combiner"], &["--files", "--task"]),
        ("reduce-join", &["--task"], &["--encoding"]),
        ("pack-files", &["--task", "--encoding"], &["--compress"]),
        ("log-split", &["--task", "--reducers", "--trace-key", "standard output"], &["--trace"]),
        ("tf-idf", &["--task"], &["--no-combiner"]),
        ("page-rank", &["--task", "--no-combiner"], &["--reducers"]),
        ("run-pipeline.sh", &["--task", "--files"], &["--no-combiner"]),
    ] {
        let requests =
            if program.ends_with(".sh") { &["-h", "--help"][..] } else { &["-h", "--help", "--generate man"] };
        for request in requests {
            let text = sandbox.run(&format!("{program} {request}")).assert_success().stdout.replace("\\-", "-");
            assert_eq!(absent_options.iter().find(|option| text.contains(**option)), None, "{program} {request}");
            assert!(
                *request == "-h" || present_options.iter().all(|option| text.contains(option)),
                "{program}: {text}"
            );
        }
    }
    sandbox.run("anagram --no-combiner -files one one -").assert_success();
    sandbox
        .run(&format!("{STREAM_JOB} -mapper cat --check=normal"))
        .assert_success()
        .assert_stderr_contains("same as --check=strict");
}

#[test]
fn a_tar_file_with_one_end_block_is_complete() {
    let sandbox =
        Sandbox::from_script(r"put in 'a\n'; put f 'b\n'; tar -cf whole.tar f; head -c 1536 whole.tar >short.tar");
    sandbox.run_script("stream-job -archives short.tar#A -input in -output - -mapper 'cat A/f'").assert_stdout("b\t\n");
}

#[test]
fn utf16_without_a_byte_order_mark_is_rejected() {
    for bytes in [r"a\0\n\0b\0\n\0", r"\0a\0\n\0b\0\n"] {
        let sandbox = Sandbox::from_script(&format!("put in '{bytes}'"));
        sandbox.run("stream-job -input in -output - -mapper cat").assert_failure(&["UTF-16 without a byte-order mark"]);
    }
}
