//! Paths, labels, archives, encodings and words.

use itertools::Itertools;
use mr_tests::{Run, SPLIT_SIZE, Sandbox, archive};

#[test]
fn paths_resolve_to_labelled_files() {
    let sandbox = Sandbox::from_script("for file in a b sub/a sub/deep/c _h .d/e; do put in/$file hi; done");
    for (inputs, labels) in [
        ("in", "a b sub/a sub/deep/c"),
        ("--hidden in/", ".d/e _h a b sub/a sub/deep/c"),
        ("in/b in/a ./in/../in/a", "a b"),
        ("in/a,in/sub/deep", "a c"),
        ("in/a in/sub/a", "a sub/a"),
        ("'in/?'", "a b"),
        ("'in/[^a]'", "b"),
        ("'in/{b,sub/deep/c}'", "b c"),
        ("'in/**/*/c'", "c"),
        ("in/.d", "e"),
        ("'in/_*'", "_h"),
        ("file://$PWD/in/b", "b"),
        ("- in/a <in/b", "a stdin"),
    ] {
        let list = labels.split(' ').map(|label| format!("{label}->1")).join(",");
        sandbox.run_script(&format!("invert-index {inputs} -")).assert_stdout(&format!("hi\t{list}\n"));
    }
    sandbox.run("kv-text in/**/none out").assert_failure(&["in/**/none matches no files"]);
    sandbox.run("kv-text in/a,in/x out").assert_failure(&["in/x does not exist"]);
    sandbox.assert_entries("in");
}

#[test]
#[cfg_attr(windows, ignore = "needs a pipe in a directory")]
fn a_pipe_is_read_only_as_an_explicit_input() {
    let sandbox = Sandbox::from_script("put in/a hi; mkfifo in/pipe");
    sandbox.run("kv-text in -").assert_stdout("hi\t1\n").assert_stderr_contains("in/pipe");
    sandbox.run_script("kv-text <(echo a) <(echo a; echo b) -").assert_stdout("a\t2\nb\t1\n");
}

#[cfg(target_os = "linux")]
#[test]
fn labels_escape_control_characters() {
    Sandbox::from_script(r"put $'in/a\t\n\r\\\xff' hi")
        .run("invert-index in -")
        .assert_stdout("hi\ta\\t\\n\\r\\\\\\xff->1\n");
}

#[test]
fn an_output_inside_the_input_is_not_read() {
    let sandbox = Sandbox::from_script("put in/a hi; kv-text in in/out; kv-text --overwrite in in/out");
    assert_eq!(sandbox.read_parts("in/out"), ["hi\t1\n"]);
}

#[test]
fn every_member_of_an_archive_is_read() {
    for suffix in archive::SUFFIXES {
        let (sandbox, name) = (Sandbox::default(), format!("a.{}", suffix.to_uppercase()));
        sandbox
            .write(&name, ["a\nb", "", "c\r", "\na\n"].map(|text| archive::compress(suffix, text.as_bytes())).concat());
        assert_eq!(
            sandbox.run(&format!("kv-text {name} -")).assert_stdout("a\t2\nbc\t1\n").get_counter("Map input records"),
            3
        );
    }
}

#[test]
fn zeros_may_pad_an_archive_but_not_separate_its_members() {
    for suffix in ["gz", "bz2", "deflate"] {
        let (sandbox, name, member) = (Sandbox::default(), format!("a.{suffix}"), archive::compress(suffix, b"a\n"));
        let padded_bytes = [&member[..], &member, &[0; 70_000]].concat();
        sandbox.write(&name, &padded_bytes);
        sandbox.run(&format!("kv-text {name} -")).assert_stdout("a\t2\n");
        sandbox.write(&name, [padded_bytes, member].concat());
        sandbox.run(&format!("kv-text {name} -")).assert_failure(&[&name, "corrupt"]);
    }
}

#[test]
fn a_truncated_or_corrupt_archive_is_an_error() {
    for (suffix, line_count) in archive::CHECKSUM_SUFFIXES.into_iter().cartesian_product([3, 30_000]) {
        let text = (0..line_count).map(|number| format!("{number}\n")).join("");
        let intact_bytes = archive::compress(suffix, text.as_bytes());
        let truncated_lengths = [
            1,
            2,
            5,
            11,
            intact_bytes.len() / 2,
            intact_bytes.len() - 5,
            intact_bytes.len() - 4,
            intact_bytes.len() - 1,
        ];
        let mut corrupt_files = truncated_lengths.map(|len| intact_bytes[..len].to_vec()).to_vec();
        let mut flipped_bytes = intact_bytes.clone();
        flipped_bytes[intact_bytes.len() - 3] ^= 0x10;
        corrupt_files.extend([
            flipped_bytes,
            [&intact_bytes[..], &intact_bytes[..intact_bytes.len() / 2]].concat(),
            b"plain text\n".to_vec(),
        ]);
        let (sandbox, name) = (Sandbox::default(), format!("a.{suffix}"));
        for (case, bytes) in corrupt_files.iter().enumerate() {
            println!("{name}, {line_count} lines, case {case}");
            sandbox.write(&name, bytes);
            sandbox
                .run(&format!("kv-text --skip-bad-records {name} out"))
                .assert_failure(&[&name, "truncated or corrupt"]);
            sandbox.assert_entries(&name);
        }
    }
}

#[test]
fn input_is_decoded_with_the_given_encoding() {
    let sandbox = Sandbox::default();
    for (encoding, bytes, word) in [
        ("latin1", &b"caf\xe9\n"[..], "caf\u{e9}"),
        ("GBK", b"\xb1\xb1\xbe\xa9\r\n", "北京"),
        ("shift_jis", b"\x95\x5c\n", "表"),
        ("utf-16be", b"\xd8\x3d\xde\x00\x4e\x0a\0\n", "😀上"),
    ] {
        // Long enough for characters to straddle the decoder's buffers.
        let bytes = bytes.repeat(30_000);
        sandbox.write("in/a", &bytes);
        sandbox.write("in/b.gz", archive::compress("gz", &bytes));
        let outcome = sandbox.parse_command(&format!("kv-text --encoding {encoding} in - -")).run_with_stdin(&bytes);
        outcome.assert_stdout(&format!("{word}\t90000\n"));
    }
    sandbox.run("kv-text --encoding klingon in -").assert_exit_code(2).assert_stderr_contains("klingon");
}

#[test]
fn only_an_undecodable_line_is_a_bad_record() {
    for (option, bytes) in [("", &b"a\nb\xff\na\n"[..]), ("--encoding gbk", b"a\n\xb1\na\n")] {
        let sandbox = Sandbox::default();
        sandbox.write("in", bytes);
        sandbox.run(&format!("kv-text {option} in -")).assert_failure(&["in, line 2", "--encoding"]);
        sandbox
            .run(&format!("kv-text {option} --skip-bad-records in -"))
            .assert_stdout("a\t2\n")
            .assert_stderr_contains("in, line 2");
    }
}

#[test]
fn a_nul_in_the_first_8_kib_makes_a_file_one_bad_record() {
    for (name, split_size) in ["in", "in.gz"].into_iter().cartesian_product([100, 1 << 20]) {
        for (space_count, expected, skipped_count) in [(8190, "", 1), (8192, "a\t1\n", 1)] {
            let (sandbox, text) = (Sandbox::default(), format!("{}\0\na\n", " ".repeat(space_count)).into_bytes());
            sandbox.write(name, if name == "in" { text } else { archive::compress("gz", &text) });
            let outcome = sandbox.run(&format!("kv-text --skip-bad-records {SPLIT_SIZE}={split_size} {name} -"));
            assert_eq!(outcome.assert_stdout(expected).get_counter("Bad records skipped"), skipped_count);
        }
    }
}

#[test]
fn only_step_two_accepts_nul_characters() {
    let sandbox = Sandbox::from_script(r"put part-r-00000 '\0x\0\0\0\0\0y--a\t1\n'; gzip -k part-r-00000");
    for name in ["part-r-00000", "part-r-00000.gz"] {
        sandbox.run(&format!("index-step-two {name} -")).assert_stdout("\0x\0\0\0\0\0y\ta--1  \n");
        sandbox.run(&format!("kv-text {name} -")).assert_failure(&[name, "it is not text"]);
    }
}

#[test]
fn error_messages_escape_control_characters() {
    let outcome = Sandbox::from_script(r"put $'in/a\n\e[2J' 'x\e[2J\n'").run("number-sort in -");
    assert!(!outcome.assert_exit_code(1).stderr.contains('\u{1b}'), "{outcome}");
}

#[test]
fn word_options_select_the_tokenizer() {
    for (job, text, expected) in [
        (r"invert-index --separator \t", " New York \tRome\t\t\n", "New York\tstdin->1\nRome\tstdin->1\n"),
        ("invert-index --separator ，", "甲，乙，甲\n", "乙\tstdin->1\n甲\tstdin->2\n"),
        ("invert-index --words unicode", "Don't stop, (stop)!\n", "Don't\tstdin->1\nstop\tstdin->2\n"),
        ("invert-index --words chinese", "北京，天安门北京。\n", "北京\tstdin->2\n天安门\tstdin->1\n"),
        ("index-step-one --ignore-case", "Hi HI \u{c9} e\u{301}\n", "hi--stdin\t2\n\u{e9}--stdin\t2\n"),
        ("anagram --ignore-case --words unicode", "Listen, silent! LISTEN.\n", "eilnst\tlisten,silent\n"),
        ("kv-text --separator ::", "a b::c\na b\n::d\na:b::\n", "a b\t2\na:b\t1\n"),
        ("kv-text --words unicode", "\"Well, then\nWell.\n...\n", "Well\t2\n"),
        ("run-pipeline.sh --separator ,", "a\tb 1,c--d 2\n", "a\tb 1\tstdin--1  \nc--d 2\tstdin--1  \n"),
    ] {
        Sandbox::default().parse_command(&format!("{job} - -")).run_with_stdin(text.as_bytes()).assert_stdout(expected);
    }
}

#[test]
fn a_record_delimiter_replaces_line_ends() {
    for split_size in [1, 3, 100] {
        let line = format!("kv-text -Dtextinputformat.record.delimiter=|| {SPLIT_SIZE}={split_size} in -");
        let outcome = Sandbox::from_script(r"put in 'a||b\nc||||a|||d\n'").run(&line);
        assert_eq!(outcome.assert_stdout("a\t2\nb\t1\n|d\t1\n").get_counter("Map input records"), 5);
    }
}
