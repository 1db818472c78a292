//! Unedited shell scripts under `mr-hadoop exec` and `mr-hadoop env`.

use std::os::unix::process::ExitStatusExt;

use mr_tests::{Run, Sandbox, get_seeds};

const WORD_COUNTS: &str = "be\t2\nnot\t1\nor\t1\nto\t2\n";

#[test]
fn the_sample_runs_repeatedly_under_exec_and_env() {
    let sandbox = Sandbox::default();
    sandbox.run_script(r#"mr-hadoop exec "$PROJECT/mr-hadoop/sample/run.sh""#).assert_stdout(WORD_COUNTS);
    sandbox.run_script(r#"eval "$(mr-hadoop env)"; "$PROJECT/mr-hadoop/sample/run.sh""#).assert_stdout(WORD_COUNTS);
    assert_eq!(sandbox.list_names("."), "");
}

#[test]
fn hadoop_home_contains_the_standard_jars_and_commands() {
    let script = r#"eval "$(mr-hadoop env)"; cd "$HADOOP_HOME"; find . -name '*.jar' | sort; ls bin"#;
    Sandbox::default().run_script(script).assert_stdout(
        "./share/hadoop/mapreduce/hadoop-mapreduce-examples-3.5.0.jar\n\
         ./share/hadoop/tools/lib/hadoop-streaming-3.5.0.jar\nhadoop\nhdfs\nmapred\nyarn\n",
    );
}

#[test]
fn an_installed_hadoop_is_shadowed_but_its_site_files_apply() {
    let script = r#"export HADOOP_HOME=/opt/hadoop HADOOP_PREFIX=/opt/hadoop
        eval "$(mr-hadoop env)"; first_path=$PATH; eval "$(mr-hadoop env)"
        test "$PATH" = "$first_path"; test "$HADOOP_PREFIX" = "$HADOOP_HOME"; test -x "$HADOOP_HOME/bin/hadoop"
        echo "$HADOOP_CONF_DIR""#;
    Sandbox::default().run_script(script).assert_stdout("/opt/hadoop/etc/hadoop\n");
}

#[test]
fn env_preserves_any_directory_name() {
    let sandbox = Sandbox::default();
    for seed in get_seeds(20) {
        let mut random = fastrand::Rng::with_seed(seed);
        let fragments = ["'", "\"", "$(exit 1)", "`", "\\", " ", "\n", "中", ";", "*", "!"];
        let name: String = (0..6).map(|_| random.choice(fragments).unwrap()).collect();
        let root = sandbox.path(&name);
        let script = r#"exports=$(mr-hadoop env); unset MR_DFS_ROOT; eval "$exports"; printf %s "$MR_DFS_ROOT""#;
        sandbox
            .create_command("sh")
            .args(["-ec", script])
            .env("MR_DFS_ROOT", &root)
            .run()
            .assert_stdout(root.to_str().unwrap());
    }
}

#[test]
fn relative_path_settings_apply_to_every_job_in_any_working_directory() {
    let sandbox = Sandbox::default();
    sandbox.write("subdirectory/words", "cat act\n");
    sandbox.write(
        "run.sh",
        "set -e; cd subdirectory; hdfs dfs -put words /words; hadoop jar anagram /words /one\n\
         mapred streaming -input /one -output /two -mapper cat -reducer cat\n\
         hadoop jar hadoop-examples.jar grep /two /three cat\n",
    );
    let outcome = sandbox.run("env MR_DFS_ROOT=dfs mr-hadoop exec --trace --check --report reports run.sh");
    outcome.assert_success();
    assert_eq!(sandbox.list_names("reports"), ".last-report 001-anagram.html 002-stream-job.html 003-grep.html");
    assert_eq!(sandbox.read_parts("dfs/three"), ["1\tcat\n"]);
    assert_eq!(sandbox.list_names("subdirectory"), "words");
    // Each job printed the trace and the check that it prints when it is run directly.
    let direct_outcome = sandbox.run("anagram --trace --check subdirectory/words -");
    let first_line = direct_outcome.assert_success().stderr.lines().next().unwrap();
    assert!(outcome.stderr.contains(first_line), "{first_line}\n{outcome}");
}

#[test]
fn a_missing_jar_of_any_name_with_streaming_runs_a_mapper() {
    let sandbox = Sandbox::from_script("put in 'a\\t1'");
    sandbox
        .run("mr-hadoop --mode standalone jar streaming.jar -input in -output - -mapper cat")
        .assert_stdout("a\t1\n");
}

#[test]
fn jobs_run_in_a_directory_whose_name_has_a_colon() {
    let sandbox = Sandbox::from_script("put 12:00/in 'cat act'");
    sandbox.run_script("cd 12:00; mr-hadoop --mode standalone jar anagram in -").assert_stdout("act\tact,cat\n");
}

#[test]
fn a_failed_check_stops_the_script() {
    let sandbox = Sandbox::default();
    sandbox.write("in", "a\t1\na\t2\na\t3\n");
    sandbox.write("run.sh", "mapred streaming -input in -output - -mapper cat -combiner 'sed s/$/0/' -reducer cat\n");
    sandbox.run("mr-hadoop --mode standalone exec run.sh").assert_success();
    sandbox
        .run("mr-hadoop --mode standalone --check exec run.sh")
        .assert_exit_code(1)
        .assert_stderr_contains("combiner");
}

#[test]
fn exec_forwards_arguments_exit_status_and_signals() {
    let sandbox = Sandbox::default();
    let run_shell =
        |script: &str| sandbox.parse_command("mr-hadoop exec sh -c").args([script, "--quiet", "a b", "--"]).run();
    run_shell(r#"printf '%s|' "$0" "$@""#).assert_stdout("--quiet|a b|--|");
    run_shell("exit 7").assert_exit_code(7);
    assert_eq!(run_shell("kill -TERM $$").status.signal(), Some(libc::SIGTERM));
}

#[test]
fn a_malformed_script_runs_or_is_diagnosed() {
    let sandbox = Sandbox::default();
    sandbox.write("no-permission.sh", "#!/bin/bash\n[[ $1 == a ]] && echo bash");
    sandbox.write("no-interpreter.sh", "[[ $1 == a ]] && echo bash");
    sandbox.write("crlf.sh", "#!/usr/bin/env bash\r\necho a\r\n");
    sandbox.write("bom.sh", "\u{feff}#!/bin/bash\necho a\n");
    sandbox.write("job.py", "print(1)\n");
    sandbox.run_script("chmod +x no-interpreter.sh crlf.sh").assert_success();
    sandbox.run("mr-hadoop exec ./no-permission.sh a").assert_stdout("bash\n");
    sandbox.run("mr-hadoop exec no-interpreter.sh a").assert_stdout("bash\n");
    sandbox.run("mr-hadoop exec ./crlf.sh").assert_failure(&["crlf.sh has CRLF line ends"]);
    sandbox.run("mr-hadoop exec ./bom.sh").assert_failure(&["byte-order mark"]);
    sandbox.run("mr-hadoop exec ./job.py").assert_failure(&["job.py is not executable"]);
}
