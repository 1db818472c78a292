//! Tests the memory limit and the maximum line length, with release binaries. They need 8 GiB of memory and 3 GiB of
//! disk.
//!
//! Files are streamed, because a child's peak resident memory starts from this process's.

#![cfg(target_os = "linux")]

use std::{
    fs::File,
    io::{BufWriter, Write},
    process::{Command, Stdio},
};

use mr_tests::{RELEASE_BIN_DIRECTORY, Run, Sandbox};

/// Writes `count` generated chunks to the file `name`.
fn generate_file(sandbox: &Sandbox, name: &str, chunk_count: u64, generate_chunk: impl Fn(u64) -> String) {
    let mut file = BufWriter::new(File::create(sandbox.path(name)).unwrap());
    (0..chunk_count).for_each(|index| file.write_all(generate_chunk(index).as_bytes()).unwrap());
    file.flush().unwrap();
}

/// Runs a command, and returns its wait status and its peak resident memory.
fn measure_peak_rss(command: &mut Command) -> (i32, i64) {
    let pid = command.stdin(Stdio::null()).spawn().unwrap().id().cast_signed();
    // SAFETY: all zeros is a valid `rusage`, and the call only fills in it and the status.
    unsafe {
        let (mut status, mut usage) = (0, std::mem::zeroed());
        assert_eq!(libc::wait4(pid, &mut status, 0, &mut usage), pid);
        (status, usage.ru_maxrss)
    }
}

/// Runs a job into `out` under `--memory 64M`, with one thread and with more threads than that limit supports. Each
/// time, the concatenated part files, piped through `filter`, must equal the file `expected`.
fn assert_within_64_mib(sandbox: &Sandbox, job: &str, arguments: &str, filter: &str) {
    for thread_count in ["1", "16"] {
        let mut command = sandbox.create_command(RELEASE_BIN_DIRECTORY.join(job));
        command.args(["-q", "--no-sync", "--overwrite", "--memory", "64M", "--threads", thread_count]);
        let (status, peak_kib) = measure_peak_rss(command.args(arguments.split(' ')).arg("out"));
        println!("{job} {arguments} on {thread_count} threads: {peak_kib} KiB");
        assert_eq!(status, 0);
        assert!(peak_kib <= 64 << 10);
        sandbox.run_script(&format!("export LC_ALL=C; cat out/part-* | {filter} | cmp - expected")).assert_success();
    }
}

/// A permutation of `0..count`. The only prime factors of `count` must be 2 and 5.
fn permute_index(index: u64, count: u64) -> u64 {
    index * 7_654_321 % count
}

#[test]
#[ignore = "large"]
fn ten_million_values_of_one_key_fit_in_the_memory_limit() {
    const COUNT: u64 = 10_000_000;
    let sandbox = Sandbox::default();
    generate_file(&sandbox, "in", COUNT, |index| format!("hot--f{index} 1\n"));
    generate_file(&sandbox, "expected", COUNT + 2, |index| match index {
        0 => "hot\t".into(),
        1..=COUNT => format!("f{}--1 ", COUNT - index),
        _ => " \n".into(),
    });
    assert_within_64_mib(&sandbox, "index-step-two", "in", "cat");
}

#[test]
#[ignore = "large"]
fn millions_of_anagrams_in_one_group_fit_in_the_memory_limit() {
    const COUNT: u64 = 3_000_000;
    let generate_word = |mut index: u64| {
        let mut letters: Vec<char> = ('a'..='j').collect();
        let mut word = String::new();
        for remaining_count in (1..=10).rev() {
            word.push(letters.remove((index % remaining_count) as usize));
            index /= remaining_count;
        }
        word
    };
    let sandbox = Sandbox::default();
    generate_file(&sandbox, "in", COUNT + 1000, |index| generate_word(index % COUNT) + "\n");
    generate_file(&sandbox, "expected", COUNT, |index| {
        let (start, end) = (if index == 0 { "abcdefghij\t" } else { "" }, if index + 1 == COUNT { '\n' } else { ',' });
        format!("{start}{}{end}", generate_word((COUNT + 999 - index) % COUNT))
    });
    assert_within_64_mib(&sandbox, "anagram", "in", "cat");
}

#[test]
#[ignore = "large"]
fn distinct_keys_fit_in_the_memory_limit_with_any_reducer_count() {
    const COUNT: u64 = 5_000_000;
    let sandbox = Sandbox::default();
    generate_file(&sandbox, "in", COUNT, |index| format!("{:012}\n", permute_index(index, COUNT)));
    generate_file(&sandbox, "expected", COUNT, |index| format!("{index:012}\t1\n"));
    assert_within_64_mib(&sandbox, "kv-text", "in", "cat");
    assert_within_64_mib(&sandbox, "kv-text", "--reducers 1000 in", "sort");
    generate_file(&sandbox, "expected", COUNT, |index| format!("{}\t{index}\n", index + 1));
    assert_within_64_mib(&sandbox, "number-sort", "--reducers 1000 --compress gz in", "gzip -d");
}

#[test]
#[ignore = "large"]
fn nfc_normalization_of_a_long_line_fits_in_the_memory_limit() {
    let sandbox = Sandbox::default();
    sandbox.write("in", "a,".repeat(1_500_000) + "e\u{301}");
    sandbox.write("expected", "a\tin->1500000\n\u{e9}\tin->1\n");
    assert_within_64_mib(&sandbox, "invert-index", "--words unicode in", "cat");
}

#[test]
#[ignore = "large"]
fn a_late_write_error_in_a_large_part_leaves_no_output() {
    let sandbox = Sandbox::default();
    generate_file(&sandbox, "in", 2_000_000, |index| format!("{index}\n"));
    // In blocks of 512 bytes or 1 KiB, the limit falls after write-back has started, and on no round offset.
    let mut command = sandbox.create_command("sh");
    command.args(["-c", "ulimit -f 13001 && exec \"$0\" in out"]).arg(RELEASE_BIN_DIRECTORY.join("number-sort"));
    command.run().assert_failure(&["cannot write", "part-r-00000", "too large"]);
    sandbox.run_script("ls -A").assert_stdout("in\n");
}

#[test]
#[ignore = "large"]
fn a_hundred_thousand_files_fit_in_the_memory_limit() {
    const COUNT: u64 = 100_000;
    let sandbox = Sandbox::default();
    (0..COUNT).for_each(|index| sandbox.write(format!("in/{:03}/{:03}.txt", index / 1000, index % 1000), "a b a\n"));
    generate_file(&sandbox, "expected", 2 * COUNT, |index| {
        let (word, count) = if index < COUNT { ('a', 2) } else { ('b', 1) };
        format!("{word}--{:03}/{:03}.txt\t{count}\n", index % COUNT / 1000, index % 1000)
    });
    assert_within_64_mib(&sandbox, "index-step-one", "in", "cat");
}

#[test]
#[ignore = "large"]
fn a_million_files_are_rejected_within_the_memory_limit() {
    // Links to one directory make a million paths out of two thousand entries.
    let sandbox = Sandbox::from_script("mkdir files in; cd files; seq 1000 | xargs touch");
    for number in 0..1000 {
        std::os::unix::fs::symlink("../files", sandbox.path(format!("in/{number}"))).unwrap();
    }
    for input in ["in", "in/**/*"] {
        let mut command = sandbox.create_command(RELEASE_BIN_DIRECTORY.join("kv-text"));
        command.args(["--memory", "64M", input, "out"]).stderr(File::create(sandbox.path("errors")).unwrap());
        let (status, peak_kib) = measure_peak_rss(&mut command);
        println!("{input}: {peak_kib} KiB");
        assert!(libc::WEXITSTATUS(status) == 1 && sandbox.read("errors").contains("too small for a list"));
        assert!(peak_kib <= 64 << 10);
    }
}

#[test]
#[ignore = "large"]
fn the_max_line_length_is_one_gib() {
    let (sandbox, mib_chunk) = (Sandbox::default(), "some-thirty-one-bytes-of-a-word ".repeat(1 << 15));
    generate_file(&sandbox, "in", 1 << 10, |_| mib_chunk.clone());
    let run = |memory| {
        sandbox.create_command(RELEASE_BIN_DIRECTORY.join("invert-index")).args(["--memory", memory, "in", "-"]).run()
    };
    run("12G").assert_stdout(&format!("some-thirty-one-bytes-of-a-word\tin->{}\n", 1 << 25));
    run("1G").assert_failure(&["cannot read in", "increase --memory"]);
    sandbox.run_script("printf x >>in").assert_success();
    run("12G").assert_failure(&["cannot read in", "longer than 1 GiB"]);
}

#[test]
#[ignore = "large"]
fn millions_of_combining_marks_are_read_or_rejected_within_the_memory_limit() {
    let sandbox = Sandbox::default();
    for (marks, repeat_count) in [("\u{301}\u{323}", 1_000_000), ("\u{301}\u{323}", 500_000), ("\u{344}", 1_000_000)] {
        generate_file(&sandbox, "in", 3 * (repeat_count + 1), |index| {
            if index % (repeat_count + 1) == 0 { "\nA" } else { marks }.into()
        });
        for job in ["invert-index", "index-step-one", "anagram"] {
            let mut command = sandbox.create_command(RELEASE_BIN_DIRECTORY.join(job));
            command.args(["--memory", "64M", "--threads", "7", "--ignore-case", "--overwrite", "in", "out"]);
            let (status, peak_kib) = measure_peak_rss(command.stderr(File::create(sandbox.path("errors")).unwrap()));
            println!("{job} on {repeat_count} times {marks:?}: status {status}, {peak_kib} KiB");
            assert!(status == 0 || libc::WEXITSTATUS(status) == 1 && sandbox.read("errors").contains("--memory"));
            assert!(peak_kib <= 64 << 10);
        }
    }
}

#[test]
#[ignore = "large"]
fn the_default_memory_limit_respects_the_address_space_limit() {
    const COUNT: u64 = 20_000_000;
    let sandbox = Sandbox::default();
    generate_file(&sandbox, "in", COUNT, |index| format!("{:024}\n", permute_index(index, COUNT)));
    let mut command = sandbox.create_command("bash");
    command.args(["-o", "pipefail", "-c", "ulimit -v 1000000 && \"$0\" --threads 16 in - | wc -l"]);
    command.arg(RELEASE_BIN_DIRECTORY.join("index-step-one")).run().assert_stdout(&format!("{COUNT}\n"));
}

/// Runs a Bash command line under `--memory 64M`, with one thread and with 16, and checks its peak resident memory.
/// With `Ok(script)` it must succeed and `script` must accept its output `out`. With `Err(text)` it must be refused.
fn check_peak_memory(sandbox: &Sandbox, command_line: &str, expected: Result<&str, &str>) {
    let (program, arguments) = command_line.split_once(' ').unwrap();
    for thread_count in [1, 16] {
        let script =
            format!("exec \"$0\" -q --no-sync --overwrite --memory 64M --threads {thread_count} {arguments} 2>errors");
        let mut command = sandbox.create_command("bash");
        let (status, peak_kib) =
            measure_peak_rss(command.args(["-c", &script]).arg(RELEASE_BIN_DIRECTORY.join(program)));
        let stderr = sandbox.read("errors");
        println!("{command_line} on {thread_count} threads: {peak_kib} KiB");
        assert!(peak_kib <= 64 << 10);
        match expected {
            Ok(script) => {
                assert_eq!(status, 0, "{stderr}");
                sandbox.run_script(&format!("export LC_ALL=C; {script}")).assert_success();
            }
            Err(text) => assert!(libc::WEXITSTATUS(status) == 1 && stderr.contains(text), "{stderr}"),
        }
    }
}

#[test]
#[ignore = "large"]
fn a_large_co_occurrence_stripe_fits_in_the_memory_limit() {
    let sandbox = Sandbox::from_script("seq 3000000 | sed 's/^/the w/' >in");
    let script = r"head -1 out/part-* | cut -f2 | tr ' ' '\n' | cmp - <(seq 3000000 | sort | sed 's/.*/w&:1/')";
    check_peak_memory(&sandbox, "co-occurrence in out", Ok(script));
}

#[test]
#[ignore = "large"]
fn a_large_multiline_csv_file_fits_in_the_memory_limit() {
    let sandbox = Sandbox::from_script(r#"seq 4000000 | sed 's/.*/&,136,"two\n""lines""",1,2,200/' >in"#);
    check_peak_memory(&sandbox, "flow-sum in out", Ok("grep -qP '^136\t4000000\t8000000' out/part-*"));
}

#[test]
#[ignore = "large"]
fn a_large_join_group_fits_in_the_memory_limit() {
    let sandbox = Sandbox::from_script(r"seq -w 3000000 | sed 's/^/1,/' >products; printf 'a\t1\t2\n' >in");
    let script = "cut -f2 out/part-* | cmp - <(seq -w 3000000)";
    check_peak_memory(&sandbox, "reduce-join --products products in out", Ok(script));
}

#[test]
#[ignore = "large"]
fn common_friends_rejects_an_oversized_intermediate_line() {
    // The first job must finish. Its one line is too long for the second.
    let sandbox = Sandbox::from_script("seq 3000000 | sed 's/$/:f/' >in");
    check_peak_memory(&sandbox, "common-friends in out", Err("step 2"));
}

#[test]
#[ignore = "large"]
fn a_long_posting_list_fits_in_the_memory_limit() {
    let sandbox = Sandbox::default();
    (0..2000).for_each(|index| sandbox.write(format!("in/{index:0100}"), "a ".repeat(500)));
    let script = r"[[ $(tr , '\n' <out/part-r-00000 | grep -c '>500$') == 2000 ]]";
    check_peak_memory(&sandbox, "invert-index --no-combiner in out", Ok(script));
}

#[test]
#[ignore = "large"]
fn top_n_of_long_lines_fits_in_the_memory_limit() {
    let sandbox = Sandbox::default();
    generate_file(&sandbox, "in", 1000, |index| format!("{}\t0\t{index}\t{index}\n", "7".repeat(100_000)));
    let script = "cut -f4 out/part-* | cmp - <(seq 999 -1 100)";
    check_peak_memory(&sandbox, "flow-top --top 900 -D fs.local.block.size=200000000 in out", Ok(script));
}

#[test]
#[ignore = "large"]
fn side_files_are_loaded_or_rejected_within_the_memory_limit() {
    let sandbox = Sandbox::from_script(
        r"printf 'a\t77\t2\n' >in; seq 400000 | sed 's/.*/&,name&/' >products
        seq 2000000 | sed 's/.*/1,a/' >short; seq 1000000 >words",
    );
    check_peak_memory(&sandbox, "map-join -files products in out", Ok("grep -q name77 out/part-*"));
    let file_options = (0..9).map(|index| format!("-files products#{index} ")).collect::<String>();
    for command_line in [
        "map-join -files short#products in out",
        &format!("map-join {file_options} in out"),
        "word-count --stop-words words in out",
        "word-count --words chinese --dictionary words in out",
    ] {
        check_peak_memory(&sandbox, command_line, Err("needs --memory"));
    }
}

#[test]
#[ignore = "large"]
fn large_aggregates_fit_in_the_memory_limit() {
    let sandbox = Sandbox::from_script(
        r"seq 1500000 | sed 's/.*/UniqValueCount:u\t&\nValueHistogram:h\t&\t&/' >in
        printf 'u\t1500000\nh\t1500000\t1\t750001\t1500000\t750000.5\n' >expected",
    );
    for options in ["", "-D mapreduce.job.output.key.comparator.class=KeyFieldBasedComparator"] {
        let command_line = format!("stream-job {options} -input in -output out -mapper cat -reducer aggregate");
        check_peak_memory(&sandbox, &command_line, Ok("cut -f1-6 out/part-* | cmp - expected"));
    }
}

#[test]
#[ignore = "large"]
fn long_lines_in_concurrent_scripts_fit_in_the_memory_limit() {
    let (sandbox, text) = (Sandbox::default(), "x".repeat(3_000_000));
    for file_index in 0..8 {
        generate_file(&sandbox, &format!("in{file_index}"), 4, |index| {
            format!("UniqValueCount:u\t{text}{file_index}{index}\n")
        });
    }
    let comparison_script = "cat out/part-* | sort | cmp - <(cat in?)";
    for (options, script) in [
        ("-numReduceTasks 0", comparison_script),
        ("-combiner cat -reducer cat -numReduceTasks 8", comparison_script),
        ("-reducer aggregate", "grep -qx 'u.32' out/part-*"),
    ] {
        check_peak_memory(&sandbox, &format!("stream-job -input in? -output out -mapper cat {options}"), Ok(script));
    }
}

#[test]
#[ignore = "large"]
fn excess_counter_names_are_rejected_within_the_memory_limit() {
    let sandbox =
        Sandbox::from_script("mkdir in; touch in/{1..8}; seq 400000 | sed 's/.*/reporter:counter:g,n&,1/' >names");
    let command_line = "stream-job -input in -output out -mapper \"sh -c 'cat names >&2'\"";
    check_peak_memory(&sandbox, command_line, Err("too many counters"));
}

#[test]
#[ignore = "large"]
fn a_zip_file_with_too_many_entries_is_rejected_within_the_memory_limit() {
    let sandbox = Sandbox::from_script(
        r#"touch in; python3 -c "import zipfile
with zipfile.ZipFile('f.zip', 'w') as archive:
    for index in range(300000): archive.writestr(str(index), '')""#,
    );
    check_peak_memory(
        &sandbox,
        "stream-job -archives f.zip -input in -output out -mapper cat",
        Err("increase --memory"),
    );
}
