//! NULs, Ctrl-Z and other control bytes, as crashes, DOS and Hive leave them in text.

use mr_tests::{Outcome, Run, SPLIT_SIZE, Sandbox, archive};

/// Runs a job on `text` as a file, in small splits, compressed, and in a pipe.
fn run_on_every_input_kind(job: &str, text: &[u8], check: impl Fn(&Outcome)) {
    let sandbox = Sandbox::default();
    sandbox.write("in", text);
    sandbox.write("in.gz", archive::compress("gz", text));
    let split_size = (text.len() / 20).max(3);
    for input in ["in", &format!("{SPLIT_SIZE}={split_size} in"), "in.gz"] {
        check(&sandbox.run(&format!("{job} {input} -")));
    }
    check(&sandbox.parse_command(&format!("{job} - -")).run_with_stdin(text));
}

#[test]
fn four_or_more_nuls_terminate_a_line() {
    for (prefix_line_count, len) in [(0, 4), (0, 5), (0, 8190), (0, 300_000), (1023, 4), (1024, 4096), (9000, 70_000)] {
        let (prefix, nuls) = ("INFO up\n".repeat(prefix_line_count), "\0".repeat(len));
        let text = format!("{prefix}{nuls}INFO a\nWARN cut{nuls}INFO b\n{nuls}\nINFO c{nuls}");
        let expected = format!("INFO\t{}\nWARN\t1\n", prefix_line_count + 3);
        run_on_every_input_kind("kv-text", text.as_bytes(), |outcome| _ = outcome.assert_stdout(&expected));
    }
    run_on_every_input_kind("number-sort", b"30\0\0\0\x004\n", |outcome| _ = outcome.assert_stdout("1\t4\n2\t30\n"));
    run_on_every_input_kind("kv-text", &[0; 20_000], |outcome| _ = outcome.assert_stdout(""));
}

#[test]
fn any_other_nul_makes_its_line_a_bad_record() {
    for line in ["o\0k\0", "\0ok", "ok\0\0\0", "中\0\0文 a"] {
        let text = format!("{}{line}\r\nok b\n", "ok a\r\n".repeat(1500));
        run_on_every_input_kind("kv-text", text.as_bytes(), |outcome| {
            _ = outcome.assert_failure(&["line 1501", "NUL"])
        });
        run_on_every_input_kind("kv-text --skip-bad-records", text.as_bytes(), |outcome| {
            assert_eq!(outcome.assert_stdout("ok\t1501\n").get_counter("Bad records skipped"), 1);
        });
        let text = format!("ok a\n{line}\n");
        run_on_every_input_kind("invert-index", text.as_bytes(), |outcome| _ = outcome.assert_failure(&["not text"]));
    }
}

#[test]
fn step_two_reads_words_with_nuls_unchanged() {
    let text = format!("{}a\0b--f\t2\nc\0\0\0\0\u{ad}d--f\t3\n", "a--f\t1\n".repeat(1500));
    run_on_every_input_kind("index-step-two", text.as_bytes(), |outcome| {
        assert!(outcome.assert_success().stdout.ends_with("\na\0b\tf--2  \nc\0\0\0\0\u{ad}d\tf--3  \n"), "{outcome}");
    });
}

#[test]
fn a_trailing_ctrl_z_is_stripped() {
    for text in ["30\r\n4\r\n\x1a", "30\n4\x1a", "30\r4\r\x1a\x1a\x1a"] {
        run_on_every_input_kind("number-sort", text.as_bytes(), |outcome| _ = outcome.assert_stdout("1\t4\n2\t30\n"));
        run_on_every_input_kind("kv-text", text.as_bytes(), |outcome| _ = outcome.assert_stdout("30\t1\n4\t1\n"));
    }
    run_on_every_input_kind("kv-text", b"\x1a", |outcome| _ = outcome.assert_stdout(""));
    run_on_every_input_kind("kv-text", b"\xff\xfea\0\n\0\x1a\0", |outcome| _ = outcome.assert_stdout("a\t1\n"));
    run_on_every_input_kind("kv-text", b"a\x1a\nb\n", |outcome| _ = outcome.assert_stdout("a\x1a\t1\nb\t1\n"));
    // Here the Ctrl-Z ends one read of the file, or starts the next.
    for len in [65_535, 65_536] {
        let text = format!("{:len$}\n\x1a", "a", len = len - 1);
        run_on_every_input_kind("kv-text", text.as_bytes(), |outcome| _ = outcome.assert_stdout("a\t1\n"));
    }
}

#[test]
fn a_separator_can_be_an_escape_sequence() {
    let escapes =
        [(r"\001", '\u{1}'), (r"\x01", '\u{1}'), (r"\u0001", '\u{1}'), (r"\x1F", '\u{1f}'), (r"\u3001", '、')];
    for (escape, separator) in escapes {
        let text = format!("bob{separator}30\nbob{separator}41\n");
        let sandbox = Sandbox::default();
        sandbox
            .parse_command(&format!("kv-text --separator {escape} - -"))
            .run_with_stdin(text.as_bytes())
            .assert_stdout("bob\t2\n");
        sandbox.write("in", text);
        let outcome = sandbox.run(&format!("run-pipeline.sh --separator {escape} in -"));
        outcome.assert_stdout("30\tin--1  \n41\tin--1  \nbob\tin--2  \n");
    }
}
