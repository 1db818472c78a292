//! `--task` through pipes, with `sort` as the shuffle.

use std::fmt::Write;

use itertools::Itertools;
use mr_tests::{JOBS, Run, SHUFFLE_MEMORY, Sandbox};

const EDGE_CASE_JOB: &str = env!("CARGO_BIN_EXE_awkward-job");

/// A sandbox with a file `in` that suits the job, and has many repeats.
fn create_sandbox_with_input(job: &str) -> Sandbox {
    let (mut rng, mut text) = (fastrand::Rng::with_seed(1), String::new());
    for _ in 0..6000 {
        let mut generate_word =
            || (0..rng.usize(1..4)).map(|_| rng.choice(['a', 'b', 'é', '\u{1}', '\\']).unwrap()).collect();
        let (first, second): (String, String) = (generate_word(), generate_word());
        match job {
            "number-sort" => writeln!(text, "{}", rng.i64(..) >> rng.u32(0..64)),
            "index-step-two" => writeln!(text, "{first}--{second}\t{}", rng.u8(..)),
            _ => writeln!(text, "{first} {second}"),
        }
        .unwrap();
    }
    let sandbox = Sandbox::default();
    sandbox.write("in", text);
    sandbox
}

#[test]
fn task_output_matches_a_local_run() {
    for job in JOBS.into_iter().chain([EDGE_CASE_JOB]) {
        let sandbox = create_sandbox_with_input(job);
        let job_options = match job {
            "index-step-two" => "--style arrow",
            EDGE_CASE_JOB => "--mark @",
            _ => "",
        };
        for options in ["", "--reducers 5", "--no-combiner -Dmapred.textoutputformat.separator=:"] {
            let job = format!("'{job}' -q {job_options} {options}");
            let local_output = sandbox.run_script(&format!("{job} - - <in")).assert_success().stdout.clone();
            let map_pipeline = format!("{job} {SHUFFLE_MEMORY}=20000 --task map <in | LC_ALL=C sort");
            sandbox.run_script(&format!("{map_pipeline} | {job} --task reduce")).assert_stdout(&local_output);
            sandbox
                .run_script(&format!("{map_pipeline} | {job} --task combine | {job} --task reduce"))
                .assert_stdout(&local_output);
        }
        let local_output = sandbox.run_script(&format!("'{job}' --reducers 0 - - <in")).assert_success().stdout.clone();
        sandbox.run_script(&format!("'{job}' --reducers 0 --task map <in")).assert_stdout(&local_output);
    }
}

#[test]
fn map_and_combine_tasks_run_the_combiner() {
    let sandbox = Sandbox::from_script("put in 'b\nb\na\nb\n'");
    sandbox.run_script("kv-text --task map <in").assert_stdout("a\t\t1\nb\t\t3\n");
    let map_command = "kv-text -q --task map --no-combiner <in";
    sandbox.run_script(map_command).assert_stdout("a\taa\t1\nb\taa\t1\nb\tab1\t1\nb\tab2\t1\n");
    let combine_outcome = sandbox.run_script(&format!("{map_command} | kv-text --task combine"));
    assert_eq!(combine_outcome.assert_stdout("a\taa\t1\nb\taa\t3\n").get_counter("Combine input records"), 3);
}

#[test]
fn a_group_that_exceeds_memory_is_reduced_completely() {
    let sandbox = create_sandbox_with_input("anagram");
    let local_output = sandbox.run_script("anagram - - <in").assert_success().stdout.clone();
    sandbox
        .run_script(&format!("anagram --task map <in | anagram {SHUFFLE_MEMORY}=2000 --task reduce"))
        .assert_stdout(&local_output);
    sandbox.assert_entries("in");
    let unwritable_spill_script = format!(
        "anagram -q --task map <in >lines; anagram {SHUFFLE_MEMORY}=2000 --temp-dir /proc --task reduce <lines"
    );
    if cfg!(target_os = "linux") {
        sandbox.run_script(&unwritable_spill_script).assert_failure(&["spill file"]);
    }
}

#[test]
fn malformed_intermediate_lines_are_rejected() {
    let sandbox = Sandbox::default();
    for task in ["combine", "reduce"] {
        let run_task = |lines: &[u8]| sandbox.parse_command(&format!("kv-text --task {task}")).run_with_stdin(lines);
        for line in [&b"\xff\t\t1\n"[..], b"b\t1\n", b"b\t\tx\n", b"b\t\t1\t1\n", b"b\x1f\t\t1\n", b"\n"] {
            run_task(&[b"a\t\t1\n", line].concat()).assert_failure(&["line 2", "--task map"]);
        }
        run_task(b"b\t\t1\na\t\t1\n").assert_failure(&["line 2", "LC_ALL=C sort"]);
        run_task(b"a\t\t1").assert_failure(&["line 1", "ends in the middle"]);
        run_task(b"").assert_stdout("");
    }
}

#[test]
fn a_hadoop_task_reads_its_input_file_name_and_reports_counters() {
    let sandbox = Sandbox::default();
    let run_task = |program: &str, arguments: &str, input: &[u8]| {
        let mut command = sandbox.create_command(program);
        command.args(arguments.split(' ')).env("mapreduce_task_id", "task_1_m_0").env("mapreduce_job_reduces", "1");
        command.env("mapreduce_map_input_file", "hdfs://localhost/in/a b.txt").run_with_stdin(input)
    };
    run_task("invert-index", "--task map", b"hi hi\n")
        .assert_stdout("hi\ta b.txt\t\t2\n")
        .assert_stderr_contains("reporter:counter:mr-core,Map output records,2\n");
    run_task("index-step-two", "--task map", b"\nhi\n").assert_failure(&["a b.txt, line 2"]);
    let outcome = sandbox
        .create_command(EDGE_CASE_JOB)
        .args(["--task", "map"])
        .env("mapreduce_task_id", "task_1_m_0")
        .run_with_stdin(b"a b\n");
    outcome.assert_success().assert_stderr_contains("reporter:counter:Awkward  very,Words,2\n");
}

#[test]
fn plain_streaming_with_several_reducers_is_rejected() {
    for (job, task) in mr_tests::JOBS.into_iter().cartesian_product(["map", "combine", "reduce"]) {
        let mut command = Sandbox::default().create_command(job);
        command
            .current_dir("/")
            .args(["--task", task])
            .env("mapreduce_job_reduces", "2")
            .run()
            .assert_failure(&["run-on-cluster.sh"]);
    }
}

#[test]
fn a_map_task_skips_decompression_and_respects_its_container_memory() {
    let sandbox = Sandbox::default();
    let mut task = sandbox.parse_command("kv-text -q --task map");
    task.env("mapreduce_map_input_file", "hdfs://localhost/a.txt.gz")
        .run_with_stdin(b"up a\n")
        .assert_stdout("up\t\t1\n");
    task.env("mapreduce_map_memory_mb", "16")
        .run_with_stdin(b"up a\n")
        .assert_failure(&["a memory limit of 6.0 MiB is too small"]);
}

#[test]
fn incompatible_options_are_rejected() {
    let sandbox = Sandbox::from_script("put in 'a\n'; put streaming.jar ''");
    sandbox.run("kv-text --task map --trace").assert_failure(&["--trace", "local run"]);
    sandbox.run("kv-text --task reduce --reducers 0").assert_failure(&["only --task map"]);
    let submit_job = |arguments: &str| sandbox.run(&format!("kv-text --submit streaming.jar {arguments}"));
    submit_job("--check in out").assert_failure(&["--check", "cluster"]);
    submit_job("--temp-dir . in out").assert_failure(&["--temp-dir", "cluster"]);
    submit_job("-fs file:/// in out").assert_failure(&["hadoop fs -put"]);
    sandbox.assert_entries("in streaming.jar");
}
