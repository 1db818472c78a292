//! Input on which the Java originals crash or are silently wrong, and what they get right.

use ExpectedResult::*;
use mr_tests::Sandbox;

enum ExpectedResult {
    /// The whole of `out/part-r-00000`.
    Output(&'static str),
    /// Status 1, no `out`, and a message with this text.
    Failure(&'static str),
}

/// Each row is a script that makes the input, the job's arguments before `out`, and the expected result.
fn check_cases(job: &str, rows: &[(&str, &str, ExpectedResult)]) {
    for (script, arguments, expected) in rows {
        let sandbox = Sandbox::default();
        let outcome = sandbox.run_script(&format!("a() {{ put in/a.txt \"$1\"; }}; {script}; {job} {arguments} out"));
        match expected {
            Output(text) => {
                outcome.assert_success();
                assert_eq!(sandbox.read("out/part-r-00000"), *text, "{outcome}");
            }
            Failure(text) => {
                outcome.assert_failure(&[text]);
                sandbox.assert_entries("in");
            }
        }
    }
}

#[test]
fn index_step_one_handles_edge_cases() {
    let gbk_script = r"a '\xb1\xb1\xbe\xa9 \xba\xd3\xc4\xcf\n'";
    check_cases(
        "index-step-one",
        &[
            (r"a ' a  b \n\n'", "in", Output("a--a.txt\t1\nb--a.txt\t1\n")),
            ("a 'a\tb\u{a0}c\u{3000}d\n'", "in", Output("a--a.txt\t1\nb--a.txt\t1\nc--a.txt\t1\nd--a.txt\t1\n")),
            ("a 'caf\u{e9} cafe\u{301}\n'", "in", Output("caf\u{e9}--a.txt\t2\n")),
            (gbk_script, "in", Failure("bad record: in/a.txt, line 1")),
            (gbk_script, "--encoding gbk in", Output("北京--a.txt\t1\n河南--a.txt\t1\n")),
            (r"a '\xff\xfeh\0i\0 \0h\0i\0\r\0\n\0'", "in", Output("hi--a.txt\t2\n")),
            (r"put in/x/a.txt 'hi\n'; put in/y/a.txt 'hi\n'", "'in/*'", Output("hi--x/a.txt\t1\nhi--y/a.txt\t1\n")),
            (r"a 'hi\n'; put in/sub/b.txt 'hi\n'", "in", Output("hi--a.txt\t1\nhi--sub/b.txt\t1\n")),
            (r"put 'in/a[1].txt' 'right\n'; put in/a1.txt 'wrong\n'", "'in/a[1].txt'", Output("right--a[1].txt\t1\n")),
            (r"put in/_b.txt 'hi\n'", "in/_b.txt", Output("hi--_b.txt\t1\n")),
            (
                r"a 'hi\n'; put in/logo.png '\x89PNG\r\n\x1a\n\0\0\0\rIHDR'",
                "in",
                Failure("in/logo.png: it is not text"),
            ),
            (r"a '\xef\xbb\xbfa\r\na\ra'", "in", Output("a--a.txt\t3\n")),
            (r"a 'Hi hi, hi\n'", "in", Output("Hi--a.txt\t1\nhi,--a.txt\t1\nhi--a.txt\t1\n")),
            (r"a 'p->next\n'", "in", Output("p->next--a.txt\t1\n")),
            (r"a 'hi\n'; gzip in/a.txt; cp in/a.txt.gz in/b.GZ", "in", Output("hi--a.txt.gz\t1\nhi--b.GZ\t1\n")),
            ("mkdir in", "in/missing", Failure("in/missing does not exist")),
        ],
    );
    let sandbox = Sandbox::from_script(r"for name in a.txt _b.txt .c.txt; do put in/$name 'hi\n'; done");
    sandbox.run("index-step-one in -").assert_stdout("hi--a.txt\t1\n").assert_stderr_contains("in/.c.txt, in/_b.txt");
}

#[test]
fn index_step_two_handles_edge_cases() {
    let expected_postings = "a\tz--1 y--1 x--1  \nb\tz--1 y--1 x--1  \nc\tz--1 y--1 x--1  \nd\tz--1 y--1 x--1  \n\
                   e\tz--1 y--1 x--1  \n";
    let arrow_arguments = "--style arrow in";
    check_cases(
        "index-step-two",
        &[
            (r"a 'hi--a.txt\t2\nhi--b.txt\t1\n'", "in", Output("hi\tb.txt--1 a.txt--2  \n")),
            (r"a 'hi--a.txt 1\n\n'", "in", Output("hi\ta.txt--1  \n")),
            (r"a 'hi--a.txt  3\n'", "in", Output("hi\ta.txt--3  \n")),
            (r"a 'hi--my notes.txt 3\n'", "in", Output("hi\tmy notes.txt--3  \n")),
            (r"a 'hi--a.txt many\n'", "in", Failure("bad record: in/a.txt, line 1")),
            (
                r"a 'well--known--a.txt\t1\n--help--a.txt\t1\n'",
                arrow_arguments,
                Output("--help\ta.txt-->1 \nwell--known\ta.txt-->1 \n"),
            ),
            (r"a 're---a.txt\t1\n'", arrow_arguments, Output("re-\ta.txt-->1 \n")),
            (r"a 'hi--a.txt\t1\n\n'", arrow_arguments, Output("hi\ta.txt-->1 \n")),
            (r"put x--y.txt 'hi\n'; index-step-one x--y.txt in", arrow_arguments, Output("hi\tx--y.txt-->1 \n")),
            (r"put in/p0 'hi--a.txt 1\n'; put in/p1 'hi--b.txt 2\n'", "in", Output("hi\tb.txt--2 a.txt--1  \n")),
            (r"printf '%s 1\n' {a..e}--{x..z} >in", "in", Output(expected_postings)),
        ],
    );
    let sandbox = Sandbox::from_script(r"put in/a.txt 'hi--a.txt 1\n'; put out/thesis.doc mine");
    for option in ["", "--overwrite"] {
        sandbox.run(&format!("index-step-two {option} in out")).assert_failure(&["thesis.doc"]);
        sandbox.run(&format!("index-step-two {option} in in")).assert_failure(&["output in"]);
        assert_eq!([sandbox.read("out/thesis.doc"), sandbox.read("in/a.txt")], ["mine", "hi--a.txt 1\n"]);
    }
}

#[test]
#[cfg_attr(windows, ignore = "needs > in a file's name")]
fn invert_index_handles_edge_cases() {
    let four_files_script = r"for name in a b c d; do put in/$name.txt 'hi\n'; done";
    let many_lines_script = r"a ''; printf 'hi\n%.0s' {1..100000} >in/a.txt";
    check_cases(
        "invert-index",
        &[
            (r"a 'hi there hi\n'", "in", Output("hi\ta.txt->2\nthere\ta.txt->1\n")),
            (r"a 'user_id\n'", "in", Output("user_id\ta.txt->1\n")),
            (r"put in/doc_1.txt 'hi\n'; put in/doc_2.txt 'hi\n'", "in", Output("hi\tdoc_1.txt->1,doc_2.txt->1\n")),
            (r"put 'in/a->b.txt' 'hi\n'", "in", Output("hi\ta->b.txt->1\n")),
            (r"a 'C\tC++\n'; cp in/{a,b}.txt", "in", Output("C\ta.txt->1,b.txt->1\nC++\ta.txt->1,b.txt->1\n")),
            (many_lines_script, "-D mapreduce.task.io.sort.mb=1 in", Output("hi\ta.txt->100000\n")),
            (four_files_script, "in", Output("hi\ta.txt->1,b.txt->1,c.txt->1,d.txt->1\n")),
            (r"put in/a,b.txt 'hi\n'", "in/a,b.txt", Output("hi\ta,b.txt->1\n")),
            (r"a 'hi\n'", "in,in/a.txt", Output("hi\ta.txt->1\n")),
            (r"a '\xff'", "in", Failure("bad record: in/a.txt, line 1")),
        ],
    );
    let sandbox = Sandbox::from_script(r"put in/a.txt 'hi\n'; put in/b.txt 'hi\n'; invert-index --reducers 2 in out");
    assert_eq!(sandbox.read_parts("out"), ["hi\ta.txt->1,b.txt->1\n", ""]);
}

#[test]
fn kv_text_handles_edge_cases() {
    let comma_arguments = "-D mapreduce.input.keyvaluelinerecordreader.key.value.separator=, in";
    check_cases(
        "kv-text",
        &[
            (r"a ' a x\n\na y\n'", "in", Output("a\t2\n")),
            ("a 'a\tx\na\u{3000}y\n'", "in", Output("a\t2\n")),
            (r"a 'a,x y\na,z\n'", comma_arguments, Output("a\t2\n")),
        ],
    );
}

#[test]
fn anagram_handles_edge_cases() {
    check_cases(
        "anagram",
        &[
            (r"a 'the cat can act\n'", "in", Output("act\tact,cat\n")),
            (r"a 'cat \nact\n'", "in", Output("act\tact,cat\n")),
            (r"a 'cat\ncat\n'", "in", Output("")),
            (r"a 'cat\n\n\n'", "in", Output("")),
            ("a 'caf\u{e9}\nface\u{301}\n'", "in", Output("acf\u{e9}\tfac\u{e9},caf\u{e9}\n")),
            (r"a '😀👍\n👍😀\n'", "in", Output("👍😀\t👍😀,😀👍\n")),
            (r"a 'cat\n'; put in/b.txt 'act\nxx\n'", "in", Output("act\tact,cat\n")),
            (r"a 'cat\nxx\n'; put in/b.txt 'act\n'", "in", Output("act\tact,cat\n")),
            (r"a 'Listen\nsilent\n'", "in", Output("")),
        ],
    );
}

#[test]
fn number_sort_handles_edge_cases() {
    check_cases(
        "number-sort",
        &[
            (r"a '2\n1\n\n'", "in", Output("1\t1\n2\t2\n")),
            (r"a '2 \n1\n'", "in", Output("1\t1\n2\t2\n")),
            (r"a ' 2\n1\n'", "in", Output("1\t1\n2\t2\n")),
            (r"a '3000000000\n1\n'", "in", Output("1\t1\n2\t3000000000\n")),
            ("a '\u{2212}5\n'", "in", Output("1\t-5\n")),
            (r"a 'score\n2\n1\n'", "in", Failure("bad record: in/a.txt, line 1")),
            (r"a '1.5\n'", "in", Failure("bad record: in/a.txt, line 1")),
            (r"a '3 1 2\n'", "in", Failure("bad record: in/a.txt, line 1")),
            (r"a '1\n1,234\n'", "in", Failure("bad record: in/a.txt, line 2")),
            (r"a '9223372036854775808\n'", "in", Failure("bad record: in/a.txt, line 1")),
            (r"a 'score\n2\n1\n'", "--skip-bad-records in", Output("1\t1\n2\t2\n")),
            (r"a '+5\n007\n-3\n-0\n7\n１２\n'", "in", Output("1\t-3\n2\t0\n3\t5\n4\t7\n5\t7\n6\t12\n")),
        ],
    );
    let sandbox = Sandbox::from_script(r"put in '1\n2\n3\n4\n'; number-sort --reducers 2 in out");
    assert_eq!(sandbox.read_parts("out"), ["1\t1\n2\t2\n", "3\t3\n4\t4\n"]);
}

#[test]
fn empty_input_produces_an_empty_part() {
    for job in mr_tests::JOBS {
        check_cases(
            job,
            &[("a ''", "in", Output("")), ("mkdir in", "in", Output("")), ("put in/a.gz ''", "in", Output(""))],
        );
    }
}

#[test]
fn a_failed_run_does_not_block_the_next() {
    for job in ["kv-text", "index-step-one --no-combiner"] {
        let sandbox = Sandbox::from_script("mkdir in; seq 100 | gzip >whole.gz; head -c 40 whole.gz >in/a.gz");
        sandbox.run(&format!("{job} in out")).assert_failure(&["in/a.gz"]);
        sandbox.assert_entries("in whole.gz");
        sandbox.run_script(&format!("mv whole.gz in/a.gz; {job} in out")).assert_success();
        assert_eq!(sandbox.read_parts("out")[0].lines().count(), 100);
    }
}
