//! Each job on its sample, in various encodings and line-ending styles.

use std::fs;

use mr_tests::{JOBS, Sandbox, archive, get_project_directory};

const STEP_ONE_OUTPUT: &str = "allen--a.txt\t1\nallen--b.txt\t2\nhello--a.txt\t1\nhello--b.txt\t2\nhello--c.txt\t1\n\
                        jerry--a.txt\t2\njerry--c.txt\t2\n";
const STEP_TWO_OUTPUT: &str =
    "allen\ta.txt--1 b.txt--2  \nhello\tc.txt--1 b.txt--2 a.txt--1  \njerry\tc.txt--2 a.txt--2  \n";
const ARROW_STYLE_OUTPUT: &str =
    "allen\tb.txt-->2 a.txt-->1 \nhello\tc.txt-->1 b.txt-->2 a.txt-->1 \njerry\tc.txt-->2 a.txt-->2 \n";

/// In the order of [`JOBS`].
const EXPECTED_OUTPUTS: [&str; 6] = [
    STEP_ONE_OUTPUT,
    STEP_TWO_OUTPUT,
    "back\tb.txt->1\nhadoop\ta.txt->1\nrust\ta.txt->1,b.txt->1\nsays\tb.txt->1\nto\ta.txt->2\n\
     welcome\ta.txt->2,b.txt->2\n",
    "banzhang\t2\nxihuan\t2\n",
    "act\tact,cat\nart\trat,tar\n",
    "1\t1\n2\t4\n3\t5\n4\t12\n5\t16\n6\t25\n7\t33\n8\t37\n9\t39\n10\t40\n11\t45\n",
];

/// Creates a sandbox whose directory `in` contains the job's sample, converted to bytes by `encode`.
fn create_encoded_sample(job: &str, suffix: &str, encode: impl Fn(&str) -> Vec<u8>) -> Sandbox {
    let sandbox = Sandbox::default();
    for file in fs::read_dir(get_project_directory().join(job).join("sample")).unwrap().map(Result::unwrap) {
        let text = fs::read_to_string(file.path()).unwrap();
        sandbox.write(format!("in/{}{suffix}", file.file_name().display()), encode(&text));
    }
    sandbox
}

pub fn create_sample_sandbox(job: &str) -> Sandbox {
    create_encoded_sample(job, "", |text| text.into())
}

#[test]
fn each_job_produces_the_expected_output() {
    for (job, expected) in JOBS.into_iter().zip(EXPECTED_OUTPUTS) {
        let sandbox = create_sample_sandbox(job);
        sandbox.run(&format!("{job} in out")).assert_stdout("");
        assert_eq!(sandbox.list_names("out"), "_SUCCESS part-r-00000");
        assert_eq!([sandbox.read("out/part-r-00000"), sandbox.read("out/_SUCCESS")], [expected, ""]);
        assert_eq!(sandbox.run(&format!("{job} -q --no-combiner in -")).assert_stdout(expected).stderr, "");
        sandbox.assert_entries("in out");
    }
}

#[test]
fn step_two_writes_arrows() {
    for style in ["--style arrow", "-D style=arrow"] {
        Sandbox::default()
            .run_script(&format!(r#"index-step-two {style} "$PROJECT/index-step-two/sample-tabs" -"#))
            .assert_stdout(ARROW_STYLE_OUTPUT);
    }
}

#[test]
fn encoding_and_whitespace_do_not_affect_the_output() {
    fn encode_utf16(text: &str, to_bytes: fn(u16) -> [u8; 2]) -> Vec<u8> {
        text.encode_utf16().flat_map(to_bytes).collect()
    }
    type Encoder = fn(&str) -> Vec<u8>;
    let encodings: [(&str, Encoder); 13] = [
        ("", |text| text.replace('\n', "\r\n").into()),
        ("", |text| text.replace('\n', "\r").into()),
        ("", |text| text.trim_end().into()),
        ("", |text| format!("\n{}", text.replace('\n', "\n \n\n")).into()),
        ("", |text| format!("  {}", text.replace('\n', " \t\n\t ")).into()),
        ("", |text| text.replace(' ', "\u{a0}").replace('\n', "\u{3000}\n\u{3000}").into()),
        ("", |text| text.replace(' ', "\t").into()),
        ("", |text| format!("\u{feff}{text}").into()),
        // Files that each had a byte-order mark, joined by cat.
        ("", |text| text.replace('\n', "\n\u{feff}").into()),
        ("", |text| encode_utf16(&format!("\u{feff}{}", text.replace('\n', "\r\n")), u16::to_le_bytes)),
        ("", |text| encode_utf16(&format!("\u{feff}{text}"), u16::to_be_bytes)),
        ("--encoding utf-16le", |text| encode_utf16(text, u16::to_le_bytes)),
        ("--encoding gbk", |text| format!("\u{feff}{text}").into()),
    ];
    for (job, expected) in JOBS.into_iter().zip(EXPECTED_OUTPUTS) {
        for (index, (option, encode)) in encodings.into_iter().enumerate() {
            println!("way {index}");
            create_encoded_sample(job, "", encode).run(&format!("{job} {option} in -")).assert_stdout(expected);
        }
    }
}

#[test]
fn a_compressed_sample_differs_only_in_its_labels() {
    for (job, expected) in JOBS.into_iter().zip(EXPECTED_OUTPUTS) {
        for suffix in archive::SUFFIXES {
            let sandbox =
                create_encoded_sample(job, &format!(".{suffix}"), |text| archive::compress(suffix, text.as_bytes()));
            let label_suffix = if job == "index-step-two" { ".txt".into() } else { format!(".txt.{suffix}") };
            sandbox.run(&format!("{job} in -")).assert_stdout(&expected.replace(".txt", &label_suffix));
        }
    }
}

#[test]
fn step_two_normalizes_words() {
    for word in ["caf\u{e9}", "cafe\u{301}", "\u{feff}caf\u{e9}", " \tcafe\u{301}", "\u{3000}caf\u{e9} "] {
        let sandbox = Sandbox::default();
        sandbox.write("in", format!("{word}--a.txt 1\ncaf\u{e9}--b.txt 2\n{word}--c.txt\t3\n"));
        sandbox.run("index-step-two in -").assert_stdout("caf\u{e9}\tc.txt--3 b.txt--2 a.txt--1  \n");
    }
}

#[test]
fn the_pipeline_indexes_the_sample() {
    let sandbox = create_sample_sandbox("index-step-one");
    sandbox.run("run-pipeline.sh --style arrow in out").assert_success();
    assert_eq!(sandbox.read_parts("out"), [ARROW_STYLE_OUTPUT]);
    sandbox.assert_entries("in out");

    sandbox
        .run("run-pipeline.sh in - --keep-intermediate counts")
        .assert_stdout(&ARROW_STYLE_OUTPUT.replace("-->", "--").replace('\n', " \n"));
    assert_eq!(sandbox.read_parts("counts"), [STEP_ONE_OUTPUT]);
}

#[test]
fn the_pipeline_passes_each_option_to_its_step() {
    let sandbox = Sandbox::from_script("put 'my in/-a.txt' 'A b,c\n'");
    sandbox
        .run_script(
            "run-pipeline.sh --separator , 'my in' --ignore-case --reducers=2 out --compress gz --counters n.json",
        )
        .assert_success();
    assert_eq!(sandbox.list_names("out"), "_SUCCESS part-r-00000.gz part-r-00001.gz");
    assert_eq!(sandbox.read_parts("out"), ["a b\t-a.txt--1  \nc\t-a.txt--1  \n", ""]);
    sandbox.assert_entries("my in n.step-one.json n.step-two.json out");
    sandbox.run_script("echo hi | run-pipeline.sh - -").assert_stdout("hi\tstdin--1  \n");
}

#[test]
fn the_pipeline_stops_at_the_first_failure() {
    let sandbox = Sandbox::from_script(r"put in/a.txt 'hi\n'; put bad '\xff\n'; run-pipeline.sh in in/out");
    sandbox.run("run-pipeline.sh bad new").assert_failure(&["bad, line 1"]);
    sandbox.run("run-pipeline.sh in in/out").assert_failure(&["in/out", "--overwrite"]);
    sandbox.run("run-pipeline.sh --style plain in new").assert_exit_code(2);
    sandbox.run("run-pipeline.sh --colour in new").assert_exit_code(2);
    sandbox.assert_entries("bad in");
    sandbox.run("run-pipeline.sh --overwrite in in/out").assert_success();
    assert_eq!(sandbox.read_parts("in/out"), ["hi\ta.txt--1  \n"]);
}

#[test]
#[cfg(unix)]
fn an_interrupted_pipeline_removes_its_temporary_files() {
    for signal in [libc::SIGINT, libc::SIGTERM] {
        let sandbox = Sandbox::default();
        sandbox.start_paused_job("gate", "run-pipeline.sh gate out").assert_terminates_on_signal(signal);
        sandbox.assert_entries("gate");
    }
}
