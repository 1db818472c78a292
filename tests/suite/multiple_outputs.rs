//! Output files whose names a job chooses at run time.

use std::collections::BTreeMap;

use itertools::Itertools;
use mr_core::{
    Job, KeyValueTextInputFormat, SequenceFileInputFormat, SequenceFileOutputFormat, Text, join, testing::Driver, text,
};
use mr_tests::{Sandbox, get_seeds, programs::sessions};

use crate::own_jobs::{self, create_options, mapper, try_run_job};

const SESSIONS_COMMAND: &str = "env PROGRAM=sessions test-program";

/// Returns random input, and the expected text of each user's file.
fn generate_events(seed: u64, user_count: usize, event_count: usize) -> (String, BTreeMap<String, String>) {
    let mut random = fastrand::Rng::with_seed(seed);
    let (mut input, mut counts, mut expected) = (String::new(), BTreeMap::new(), BTreeMap::<_, String>::new());
    for _ in 0..event_count {
        let index = random.usize(..user_count);
        let user = format!("{}{index}", ["user", "a.b-é ", "2024/01/", "2024/02/x"][index % 4]);
        let event = random.u32(..1000).to_string();
        input += &format!("{user}\t{event}\n");
        *counts.entry((user, event)).or_insert(0) += 1;
    }
    for ((user, event), count) in counts {
        *expected.entry(user).or_default() += &format!("{event}\t{count}\n");
    }
    (input, expected)
}

#[test]
fn output_is_written_to_one_file_per_user() {
    for seed in get_seeds(4) {
        let (sandbox, (input, expected)) = (Sandbox::default(), generate_events(seed, 30, 3000));
        sandbox.write("in", &input);
        let mut options = create_options(&sandbox);
        options.shuffle_memory = (seed % 2 == 0).then_some(64 << 10);
        let counters = sessions::job().run(&options).unwrap();
        assert_eq!(counters.get("Bytes Written"), expected.values().map(String::len).sum::<usize>() as u64);

        let driver = Driver::job(sessions::job()).input(&input);
        assert_eq!(driver.output_names(), expected.keys().cloned().collect_vec());
        assert_eq!(driver.named("user0"), expected["user0"].lines().collect_vec());
        for (user, text) in &expected {
            assert_eq!(&sandbox.read(&format!("out/{user}-r-00000")), text);
        }
    }
}

#[cfg(unix)]
#[test]
fn descriptor_usage_is_bounded_with_thousands_of_output_files() {
    let (sandbox, (input, expected)) = (Sandbox::default(), generate_events(1, 4000, 100_000));
    sandbox.write("in", &input);
    let command = format!("ulimit -n 32; {SESSIONS_COMMAND} --memory 40M --no-sync --overwrite in out");
    sandbox.run_script(&format!("{command}; {command}")).assert_success();
    for (user, text) in &expected {
        assert_eq!(&sandbox.read(&format!("out/{user}-r-00000")), text);
    }
    sandbox.assert_entries("in out");
}

#[test]
fn mapper_writes_long_lines_in_input_order() {
    mapper!(Split: KeyValueTextInputFormat => (), () = |name, count, context| {
        let items = std::iter::repeat_n("0123456789", count.parse()?);
        context.write_to_file(count, join(items, ""), text!("by-name/", name))
    });
    let sandbox = Sandbox::from_script(r"put in/1 'a\t1\nb\t90000\na\t70000\nb\t0\n'; put in/2 'a\t2'");
    let mut options = create_options(&sandbox);
    options.shuffle_memory = Some(64 << 10);
    Job::new("split", Split).multiple_outputs().run(&options).unwrap();
    assert_eq!(sandbox.list_names("out"), ".mr-outputs _SUCCESS by-name part-m-00000 part-m-00001");
    let format_line = |count: &usize| format!("{count}\t{}\n", "0123456789".repeat(*count));
    for (name, counts) in [("a-m-00000", &[1, 70000][..]), ("b-m-00000", &[90000, 0]), ("a-m-00001", &[2])] {
        assert!(sandbox.read(&format!("out/by-name/{name}")) == counts.iter().map(format_line).join(""), "{name}");
    }
}

#[test]
fn files_have_the_format_and_the_codec_of_the_part_files() {
    mapper!(Read: SequenceFileInputFormat<Text, u64> => Text, u64 = |key, count, context| context.write(key, count));
    let sandbox = Sandbox::from_script(r"put in 'ann\tx\nbob\ty\nann\tx\n'");
    let job = sessions::job().output_format(SequenceFileOutputFormat::<Text, u64>::default());
    job.run(&create_options(&sandbox)).unwrap();
    let sequence_file = std::fs::read(sandbox.path("out/ann-r-00000")).unwrap();
    assert_eq!(own_jobs::run(&Job::new("read", Read), sequence_file), "x\t2\n");

    sandbox.run(&format!("{SESSIONS_COMMAND} --compress gz --overwrite in out")).assert_success();
    assert_eq!(sandbox.list_names("out"), "_SUCCESS ann-r-00000.gz bob-r-00000.gz");
    sandbox.run_script("gzip -dc out/bob-r-00000.gz").assert_stdout("y\t1\n");
}

#[test]
fn invalid_name_fails_the_job_without_output() {
    let oversized_name = "x".repeat(231);
    for name in
        ["", "../x", "a/../../x", "/x", "a//b", "a/", "./a", "_a", "a/.b", r"..\x", "C:x", "a\u{1b}", &oversized_name]
    {
        let error = try_run_job(&sessions::job(), format!("{name}\tx\nvalid/user\tx"), |_| {}).unwrap_err();
        assert!(format!("{error:#}").contains("invalid output name"), "{name}: {error:#}");
    }
}

#[test]
fn undeclared_or_colliding_output_is_an_error() {
    mapper!(Split: KeyValueTextInputFormat => (), () = |name, value, context| context.write_to_file(value, (), name));
    let get_error = |job| format!("{:#}", try_run_job(&job, "part\tx", |_| {}).unwrap_err());
    assert!(get_error(Job::new("split", Split)).contains(".multiple_outputs()"));
    assert!(get_error(Job::new("split", Split).multiple_outputs()).contains("two outputs of the job have that name"));
}

#[test]
fn overwrite_replaces_only_the_files_that_the_job_wrote() {
    let sandbox = Sandbox::from_script(r"put first 'a/b/c\tx\nd.e\tx'; put second 'f/g\tx'");
    sandbox.run(&format!("{SESSIONS_COMMAND} first out")).assert_success();
    sandbox.run(&format!("{SESSIONS_COMMAND} second out")).assert_failure(&["--overwrite"]);
    sandbox.run(&format!("{SESSIONS_COMMAND} --overwrite out/a/b/c-r-00000 out")).assert_failure(&["the input"]);
    for user_file in ["a/b/notes", "a/part-r-00000", "d.f-r-00000"] {
        sandbox.write(format!("out/{user_file}"), "mine");
        sandbox
            .run(&format!("{SESSIONS_COMMAND} --overwrite second out"))
            .assert_failure(&[user_file, "not a job's output"]);
        std::fs::remove_file(sandbox.path(format!("out/{user_file}"))).unwrap();
    }
    // The working directory cannot be renamed, so this commit is in place.
    sandbox.run_script(&format!("cd out; {SESSIONS_COMMAND} --overwrite ../second .")).assert_success();
    assert_eq!(sandbox.list_names("out"), ".mr-outputs _SUCCESS f");
    assert_eq!(sandbox.read("out/f/g-r-00000"), "x\t1\n");
    let outcome = sandbox.run(&format!("{SESSIONS_COMMAND} out next"));
    assert!(!outcome.assert_success().stderr.contains("note"), "{outcome}");

    sandbox.run("env PROGRAM=halving test-program --overwrite - out").assert_success();
    assert_eq!(sandbox.list_names("out"), "_SUCCESS part-r-00000");
}

#[test]
fn trace_check_and_report_show_the_file_names() {
    let sandbox = Sandbox::from_script(r"put in 'ann\tx\nteam/bob\ty\nann\tx\n'");
    sandbox
        .run(&format!("{SESSIONS_COMMAND} --trace --check --report r.html in out"))
        .assert_success()
        .assert_stderr_contains("team/bob-r-00000: y");
    assert!(sandbox.read("r.html").contains("ann-r-00000"));
}
