//! `stream-job` with scripts in Python, which run on every system.

use std::{
    fs,
    io::{ErrorKind, Read},
    net::{TcpListener, TcpStream},
    process::{Child, Command, Stdio},
    thread,
    time::{Duration, Instant},
};

use itertools::Itertools;
use mr_tests::{Outcome, Run, Sandbox, get_project_directory};

const WORD_MAPPER: &str =
    "import sys\nfor line in sys.stdin:\n    for word in line.split():\n        print(word, len(word), sep='\\t')\n";
/// The output of `WORD_MAPPER` for the file `in`. The lengths are correct only if Python decodes its input as UTF-8.
const EXPECTED_LENGTHS: &str = "a\t1\n北京\t2\n天安门\t3\n";

fn create_sandbox() -> Sandbox {
    let sandbox = Sandbox::default();
    sandbox.write("in", "天安门 a\r\n北京\r\n");
    sandbox.write("map.py", format!("#!/usr/bin/env python3\n{WORD_MAPPER}"));
    sandbox
}

/// A `stream-job` command with `mapper`. `options` is split at whitespace.
fn create_stream_job_command(sandbox: &Sandbox, mapper: &str, options: &str) -> Command {
    let mut command = sandbox.parse_command(&format!("stream-job -output - {options}"));
    command.args(["-mapper", mapper]);
    command
}

#[test]
fn the_sample_matches_the_postings_of_the_rust_jobs() {
    let (sandbox, sample) = (Sandbox::default(), get_project_directory().join("stream-job/sample"));
    for (step, input, output) in [("one", sample.join("books"), "counts"), ("two", "counts".into(), "index")] {
        let [mapper, reducer] = ["map", "reduce"].map(|role| format!("step_{step}_{role}.py"));
        let mut job =
            sandbox.parse_command(&format!("stream-job -output {output} -mapper {mapper} -reducer {reducer}"));
        job.arg("-input")
            .arg(input)
            .arg("-file")
            .args([sample.join(mapper), sample.join(reducer)])
            .run()
            .assert_success();
    }
    let expected = sandbox.create_command("run-pipeline.sh").arg(sample.join("books")).arg("-").run();
    assert_eq!(expected.assert_success().stdout.lines().count(), 3);
    assert_eq!(sandbox.read("index/part-00000"), expected.stdout.replace("  \n", "\n"));
    sandbox.assert_entries("counts index");
}

#[test]
fn a_script_runs_directly_or_via_an_interpreter_and_reads_utf8() {
    let sandbox = create_sandbox();
    sandbox.write("脚本 一/分词", format!("#!/usr/bin/env python3\n{WORD_MAPPER}"));
    let nested_script = format!("\"脚本 一{}分词\"", std::path::MAIN_SEPARATOR);
    for mapper in ["map.py", "./map.py", "python3 map.py", "python3 -u map.py", &nested_script] {
        for file_options in ["", "-file map.py", "-file in"] {
            create_stream_job_command(&sandbox, mapper, &format!("-input in {file_options}"))
                .run()
                .assert_stdout(EXPECTED_LENGTHS);
        }
    }
    sandbox.assert_entries("in map.py 脚本 一");
}

#[test]
fn a_task_finds_shipped_modules_files_and_directories() {
    let sandbox = create_sandbox();
    sandbox.write("lib/helper.py", "WORD = '模块'\n");
    sandbox.write("data/deep/词表.txt", "文件夹");
    sandbox
        .write("m.py", "import helper\nprint(helper.WORD, open('data/deep/词表.txt').read(), open('other').read(1))\n");
    let options = "-input in -file m.py lib/helper.py -files data,in#other";
    create_stream_job_command(&sandbox, "python3 m.py", options).run().assert_stdout("模块 文件夹 天\t\n");
    sandbox.assert_entries("data in lib m.py map.py");
}

#[test]
fn a_script_receives_paths_as_hadoop_uris() {
    let sandbox = create_sandbox();
    let names = "'mapreduce_map_input_file', 'mapreduce_input_fileinputformat_inputdir'";
    sandbox.write("m.py", format!("import os\nfor name in {names}:\n    print(os.environ[name])\n"));
    let absolute_path = fs::canonicalize(sandbox.path("in")).unwrap().display().to_string().replace('\\', "/");
    let absolute_path = absolute_path.trim_start_matches("//?/");
    let uri = format!("file:/{}\t\n", absolute_path.trim_start_matches('/'));
    for input in ["in", absolute_path] {
        create_stream_job_command(&sandbox, "python3 m.py", "")
            .args(["-input", input])
            .run()
            .assert_stdout(&uri.repeat(2));
    }
}

#[test]
fn large_input_passes_through_every_script_and_a_failure_is_reported() {
    let sandbox = create_sandbox();
    sandbox.write("large", (0..30_000).map(|number| format!("{number}\t中\n")).join(""));
    sandbox.write("cat.py", "#!/usr/bin/env python3\nimport sys\nsys.stdout.writelines(sys.stdin)\n");
    let options = "-input large -combiner cat.py -reducer cat.py -file cat.py -D mr.shuffle.memory.bytes=600000";
    create_stream_job_command(&sandbox, "cat.py", options)
        .run()
        .assert_stdout(&sandbox.read("large").split_inclusive('\n').sorted().join(""));

    create_stream_job_command(&sandbox, "python3 -c pass", "-input large")
        .run()
        .assert_failure(&["without reading all of its input"]);
    sandbox.write("bad.py", "raise ValueError('坏了')\n");
    create_stream_job_command(&sandbox, "python3 bad.py", "-q -input in")
        .run()
        .assert_exit_code(1)
        .assert_stderr_contains("ValueError: 坏了")
        .assert_stderr_contains("status 1");
}

/// A job whose mapper has spawned a process that sleeps for 900 seconds.
struct JobWithGrandchild {
    command: Command,
    job: Child,
    /// The peer closes this connection when the grandchild exits.
    connection: TcpStream,
}

impl JobWithGrandchild {
    /// Once the grandchild is running, the mapper executes the Python statement `next_statement`.
    fn start(sandbox: &Sandbox, next_statement: &str) -> Self {
        let listener = Self::write_scripts(sandbox, next_statement);
        let mut command = create_stream_job_command(sandbox, "python3 m.py", "-input in -file m.py stay.py");
        let job = command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        Self { command, job, connection: accept_connection(&listener) }
    }

    fn write_scripts(sandbox: &Sandbox, next_statement: &str) -> TcpListener {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let port = listener.local_addr().unwrap().port();
        let connect_statement = format!("connection = socket.create_connection(('127.0.0.1', {port}))");
        sandbox.write(
            "stay.py",
            format!("import socket, time\n{connect_statement}\nprint(flush=True)\ntime.sleep(900)\n"),
        );
        let spawn_statement = "subprocess.Popen([sys.executable, 'stay.py'], stdout=subprocess.PIPE).stdout.readline()";
        sandbox.write("m.py", format!("import subprocess, sys, time\n{spawn_statement}\n{next_statement}\n"));
        listener
    }

    fn wait_for_job_and_grandchild(self) -> Outcome {
        assert_connection_closes(self.connection);
        Outcome::new(&self.command, self.job.wait_with_output().unwrap())
    }
}

const TIMEOUT: Duration = Duration::from_secs(60);

fn accept_connection(listener: &TcpListener) -> TcpStream {
    listener.set_nonblocking(true).unwrap();
    let start = Instant::now();
    loop {
        match listener.accept() {
            Ok((connection, _)) => return connection,
            Err(error) => assert!(start.elapsed() < TIMEOUT, "the script never connected: {error}"),
        }
        thread::sleep(Duration::from_millis(10));
    }
}

fn assert_connection_closes(mut connection: TcpStream) {
    connection.set_nonblocking(false).unwrap();
    connection.set_read_timeout(Some(TIMEOUT)).unwrap();
    let read_result = connection.read(&mut [0]).map_err(|error| error.kind());
    assert!(matches!(read_result, Ok(0) | Err(ErrorKind::ConnectionReset)), "the process lives on: {read_result:?}");
}

#[test]
fn child_processes_of_a_script_terminate_with_the_task() {
    let sandbox = create_sandbox();
    let run = |next_statement| JobWithGrandchild::start(&sandbox, next_statement).wait_for_job_and_grandchild();
    run("sys.exit(3)").assert_failure(&["status 3"]);
    run("print('done')").assert_stdout("done\t\n");
    sandbox.assert_entries("in m.py map.py stay.py");
}

#[cfg(windows)]
mod windows {
    use super::*;

    #[test]
    fn a_crlf_script_runs_with_a_cluster_compatibility_note() {
        let sandbox = create_sandbox();
        for (first_line, note) in [
            ("", "has no #! line"),
            ("#!/usr/bin/python3 -u\r\n", "has CRLF line ends"),
            ("\u{feff}#!/usr/bin/env python\n", "byte-order mark"),
        ] {
            sandbox.write("MAP.PY", format!("{first_line}{}", WORD_MAPPER.replace('\n', "\r\n")));
            create_stream_job_command(&sandbox, "MAP.PY", "-input in -file MAP.PY")
                .run()
                .assert_stdout(EXPECTED_LENGTHS)
                .assert_stderr_contains(note)
                .assert_stderr_contains("cluster");
            for mapper in ["python MAP.PY", "python.exe map.py"] {
                let outcome = create_stream_job_command(&sandbox, mapper, "-input in -file MAP.PY").run();
                assert!(!outcome.assert_stdout(EXPECTED_LENGTHS).stderr.contains(note), "{outcome}");
            }
        }
    }

    #[test]
    fn a_failure_is_not_attributed_to_crlf() {
        let sandbox = create_sandbox();
        sandbox.write("m.py", "import sys\r\nsys.exit(3)\r\n");
        let outcome = create_stream_job_command(&sandbox, "python m.py", "-input in -file m.py").run();
        assert!(!outcome.assert_failure(&["status 3"]).stderr.contains("CRLF"), "{outcome}");
    }

    #[test]
    fn the_microsoft_store_alias_does_not_shadow_an_installed_python() {
        let sandbox = create_sandbox();
        sandbox.write("WindowsApps/python3.exe", "\0 only opens the Microsoft Store");
        let path = format!("{};{}", sandbox.path("WindowsApps").display(), std::env::var("PATH").unwrap());
        for mapper in ["map.py", "python3 map.py"] {
            let mut job = sandbox.create_command(mr_tests::BIN_DIRECTORY.join("stream-job"));
            job.args(["-input", "in", "-output", "-", "-mapper", mapper])
                .env("PATH", &path)
                .run()
                .assert_stdout(EXPECTED_LENGTHS);
        }
    }

    #[test]
    fn a_batch_file_or_a_program_runs_with_or_without_its_suffix() {
        let sandbox = create_sandbox();
        sandbox.write("words.cmd", "@python %1\r\n");
        fs::copy(mr_tests::BIN_DIRECTORY.join("kv-text.exe"), sandbox.path("count.exe")).unwrap();
        for file_options in ["", "-file words.cmd map.py count.exe"] {
            let run = |mapper| create_stream_job_command(&sandbox, mapper, &format!("-input in {file_options}")).run();
            run("words.cmd map.py").assert_stdout(EXPECTED_LENGTHS);
            run("words map.py").assert_stdout(EXPECTED_LENGTHS);
            run("count -q - -").assert_stdout("北京\t1\n天安门\t1\n");
        }
    }

    #[test]
    fn a_spawn_failure_reports_its_cause() {
        let sandbox = create_sandbox();
        for (text, cause) in [("cat\n", "name its interpreter"), ("#!/bin/absent\n", "absent, which was not found")] {
            sandbox.write("script", text);
            create_stream_job_command(&sandbox, "script", "-input in -file script").run().assert_failure(&[cause]);
        }
        create_stream_job_command(&sandbox, "python map.py | sort", "-input in").run().assert_stderr_contains("cmd /c");
        create_stream_job_command(&sandbox, "python", "-input in")
            .args(["-reducer", "python", "r.py"])
            .run()
            .assert_stderr_contains(r#""python r.py""#);
    }

    #[test]
    fn killing_a_job_terminates_its_scripts() {
        let sandbox = create_sandbox();
        let mut running_job = JobWithGrandchild::start(&sandbox, "time.sleep(900)");
        running_job.job.kill().unwrap();
        running_job.wait_for_job_and_grandchild();
    }

    #[test]
    #[cfg_attr(not(feature = "emulated"), ignore = "needs Wine, which turns SIGINT into Ctrl-C")]
    fn ctrl_c_terminates_scripts_and_removes_temporary_files() {
        let sandbox = create_sandbox();
        let listener = JobWithGrandchild::write_scripts(&sandbox, "time.sleep(900)");
        let script = "set -m; stream-job -input in -output out -mapper 'python m.py' -file m.py stay.py &
            until [[ -e go ]]; do sleep 0.05; done; kill -INT $!; if wait $!; then exit 1; fi";
        thread::scope(|scope| {
            scope.spawn(|| _ = sandbox.run_script(script).assert_success());
            let connection = accept_connection(&listener);
            sandbox.write("go", "");
            assert_connection_closes(connection);
        });
        sandbox.assert_entries("go in m.py map.py stay.py");
    }
}
