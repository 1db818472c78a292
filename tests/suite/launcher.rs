//! `mr-hadoop`'s commands and the programs that `jar` selects. These tests need neither a shell nor Java.

use mr_tests::Sandbox;

const FETCH_JARS_HINT: &str = "run `mr-hadoop fetch-jars`";

/// A sandbox whose emulated HDFS has `text` in `/input`.
fn create_sandbox(text: &str) -> Sandbox {
    let sandbox = Sandbox::default();
    sandbox.write("local.txt", text);
    sandbox.run("mr-hadoop fs -put local.txt /input").assert_success();
    sandbox
}

/// Writes a jar whose manifest names `main_class`.
fn write_jar(sandbox: &Sandbox, name: &str, main_class: &str) {
    sandbox.write("META-INF/MANIFEST.MF", format!("Manifest-Version: 1.0\r\nMain-Class: {main_class}\r\n"));
    let python = if cfg!(windows) { "python" } else { "python3" };
    sandbox.run(&format!("{python} -m zipfile --create {name} META-INF")).assert_success();
}

#[test]
fn hadoop_commands_exist_under_exec() {
    let sandbox = Sandbox::default();
    for program in ["hadoop", "hdfs", "yarn", "mapred"] {
        let outcome = sandbox.run(&format!("mr-hadoop exec {program} version"));
        assert_eq!(outcome.assert_success().stdout.lines().next(), Some("Hadoop 3.5.0"));
        assert!(sandbox.run(&format!("mr-hadoop exec {program}")).assert_exit_code(1).stdout.starts_with("Usage: "));
    }
    sandbox.run("mr-hadoop exec hadoop distcp a b").assert_failure(&["`hadoop distcp` is not supported"]);
    sandbox.run("mr-hadoop exec no-such-program").assert_failure(&["no-such-program: command not found"]);
    sandbox
        .run("mr-hadoop --mode other version")
        .assert_exit_code(2)
        .assert_stderr_contains("expected emulated, standalone or cluster");
    sandbox.run("env MR_DFS_MODE=other mr-hadoop version").assert_failure(&["MR_DFS_MODE"]);
}

#[test]
fn daemon_commands_succeed_and_change_no_data() {
    let sandbox = create_sandbox("a\n");
    let extension = if cfg!(windows) { "cmd" } else { "sh" };
    for command in [
        &format!("start-dfs.{extension}"),
        &format!("stop-all.{extension}"),
        "hdfs namenode -format -force",
        "hadoop namenode -format",
        "hdfs --daemon start namenode",
        "hdfs dfsadmin -report",
        "hdfs fsck /",
    ] {
        sandbox.run(&format!("mr-hadoop exec {command}")).assert_stdout("").assert_stderr_contains("no cluster");
    }
    sandbox
        .run("mr-hadoop exec hdfs dfsadmin -safemode wait")
        .assert_stdout("Safe mode is OFF\n")
        .assert_stderr_contains("no cluster");
    sandbox.run("mr-hadoop exec hdfs --config conf dfs -cat /input").assert_stdout("a\n");

    sandbox
        .run("mr-hadoop exec hdfs dfsadmin -setQuota 1 /")
        .assert_failure(&["`dfsadmin -setQuota` is not supported"]);
    sandbox.run("mr-hadoop --mode cluster exec hdfs dfsadmin -safemode get").assert_failure(&["real cluster"]);
}

#[test]
fn a_job_binary_runs_by_name_or_path_on_the_emulated_files() {
    let sandbox = create_sandbox("cat act dog\n");
    sandbox
        .run("mr-hadoop exec yarn jar anagram /input output")
        .assert_success()
        .assert_stderr_contains("INFO mapreduce.Job: Counters: ");
    sandbox.run("mr-hadoop fs -cat output/part-r-00000").assert_stdout("act\tact,cat\n");

    let binary_name = format!("own-job{}", std::env::consts::EXE_SUFFIX);
    let source = mr_tests::BIN_DIRECTORY.join(format!("anagram{}", std::env::consts::EXE_SUFFIX));
    cfg_select! {
        unix => { std::os::unix::fs::symlink(source, sandbox.path(binary_name)).unwrap(); }
        _ => { std::fs::copy(source, sandbox.path(binary_name)).unwrap(); }
    }
    for name in ["own-job", "./own-job"] {
        sandbox.run(&format!("mr-hadoop jar {name} hdfs://127.0.0.1:1/input -")).assert_stdout("act\tact,cat\n");
    }
    sandbox.run("mr-hadoop --mode standalone jar anagram local.txt -").assert_stdout("act\tact,cat\n");
    sandbox.run("mr-hadoop jar anagram local.txt -").assert_failure(&["only on the local file system"]);
    sandbox.run("mr-hadoop jar anagram").assert_exit_code(2);
    sandbox.run("mr-hadoop jar no-such-job a b").assert_failure(&["no-such-job is neither"]);
}

#[test]
fn every_streaming_alias_runs_stream_job() {
    let sandbox = create_sandbox("b\t1\na\t2\n");
    write_jar(&sandbox, "renamed.jar", "org.apache.hadoop.streaming.HadoopStreaming");
    for command in [
        "exec hadoop jar /usr/lib/hadoop-mapreduce/hadoop-streaming.jar",
        "exec yarn jar /missing/hadoop-*streaming*.jar",
        "exec mapred streaming",
        "jar renamed.jar",
        "streaming",
    ] {
        let options = "-input /input -output - -inputformat KeyValueTextInputFormat";
        sandbox.run(&format!("mr-hadoop {command} {options}")).assert_stdout("a\t2\nb\t1\n");
    }
}

#[test]
fn a_users_jar_is_never_replaced_by_a_built_in_job() {
    let sandbox = create_sandbox("a\n");
    for (jar, main_class, args) in [
        ("anagram.jar", "Anagram", "/input -"),
        ("hadoop-streaming-homework.jar", "Homework", "-input /input -output -"),
        ("hadoop-mapreduce-examples-3.5.0.jar", "org.apache.hadoop.examples.ExampleDriver", "wordcount /input -"),
    ] {
        write_jar(&sandbox, jar, main_class);
        sandbox.run(&format!("mr-hadoop jar {jar} {args}")).assert_failure(&["JDK", FETCH_JARS_HINT]);
    }
    sandbox.run("mr-hadoop jar word-count.jar WordCount /input -").assert_failure(&["JAR does not exist"]);
    sandbox.run("mr-hadoop jar my-streaming.jar Main /input -").assert_failure(&["JAR does not exist"]);
    sandbox.run("mr-hadoop jar log-streaming.jar -input /input -output -").assert_failure(&["JAR does not exist"]);
    sandbox.write("corrupt.jar", "text");
    sandbox.run("mr-hadoop jar corrupt.jar Main").assert_failure(&["corrupt.jar is not a valid jar"]);
    sandbox.run("mr-hadoop jar hadoop-examples.jar pi 2 2").assert_failure(&["not pi", FETCH_JARS_HINT]);
    sandbox.run("mr-hadoop exec hadoop com.sun.tools.javac.Main A.java").assert_failure(&[FETCH_JARS_HINT]);
}

#[test]
fn wordcount_tokenization_matches_java_string_tokenizer() {
    let sandbox = create_sandbox("\u{feff}a\u{a0}b\x0cc\te\u{301}\r\né c");
    let expected = "a\u{a0}b\t1\nc\t2\ne\u{301}\t1\né\t1\n";
    sandbox.run("mr-hadoop jar hadoop-mapreduce-examples-2.7.3.jar wordcount /input -").assert_stdout(expected);
}

#[test]
fn grep_counts_matches_or_groups() {
    let sandbox = create_sandbox("-a1 -b2\n-a1 -c\n");
    let run_grep = |args: &str| sandbox.run(&format!("mr-hadoop jar hadoop-examples.jar grep {args}"));
    run_grep(r"/input - -\w+").assert_stdout("2\t-a1\n1\t-c\n1\t-b2\n");
    run_grep(r"/input - [a-z](\d)? 1").assert_stdout("2\t1\n1\t2\n");
    // Java also finds an empty match directly after another match.
    run_grep(r"/input - \S*").assert_stdout("4\t\n2\t-a1\n1\t-c\n1\t-b2\n");
    run_grep("-D mapreduce.job.reduces=3 /input /output a").assert_success();
    sandbox.run("mr-hadoop fs -test -e /output/part-r-00001").assert_exit_code(1);
    sandbox.run("mr-hadoop fs -cat /output/part-r-00000").assert_stdout("2\ta\n");

    run_grep("/input - a 1").assert_failure(&["has no group 1"]);
    run_grep("/input - (?=a)").assert_failure(&["(?=a)", "look-around"]);
    run_grep("/input -").assert_failure(&["usage: grep"]);
}

#[test]
fn concurrent_jobs_write_separate_reports() {
    let sandbox = create_sandbox("cat act\n");
    sandbox.write("reports/001-anagram.html", "an earlier report");
    std::thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| sandbox.run("mr-hadoop --report reports jar anagram /input -").assert_success().status);
        }
    });
    let expected = ".last-report 001-anagram.html 002-anagram.html 003-anagram.html 004-anagram.html 005-anagram.html";
    assert_eq!(sandbox.list_names("reports"), expected);
    assert_eq!(sandbox.read("reports/001-anagram.html"), "an earlier report");
}
