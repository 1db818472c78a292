//! `--report` and `--counters` replace only an earlier file of their kind.

use mr_tests::Sandbox;

const OPTIONS: [&str; 2] = ["--report", "--counters"];

#[test]
fn an_unrelated_existing_file_is_rejected_before_the_job_starts() {
    let sandbox = Sandbox::from_script(
        r#"put a.txt 'a\n'; put b.txt b; put page.html '<!doctype html>\n<title>MapReduce report</title>'
        put data.json '{"a": {"b": 1}}'; ln -s a.txt link; ln b.txt twin; kv-text --reducers 2 a.txt old; mkdir dir"#,
    );
    let take_snapshot =
        || sandbox.run_script("find . -type f | sort | xargs cksum; ls -A").assert_success().stdout.clone();
    let initial_snapshot = take_snapshot();
    for option in OPTIONS {
        for (path, expected_message) in [
            ("a.txt", "not an earlier"),
            ("link", "not an earlier"),
            ("page.html", "not an earlier"),
            ("data.json", "not an earlier"),
            ("b.txt", "input"),
            ("twin", "input"),
            ("old/part-r-00000", "a job's output"),
            ("old/_SUCCESS", "a job's output"),
            ("new/out/part-r-00000", "a job's output"),
            ("new/out", "output directory"),
            ("new", "output directory"),
            ("dir", "directory"),
            ("file/", "directory"),
            ("missing/file", "does not exist"),
            ("-", "/dev/stdout"),
        ] {
            sandbox.run(&format!("kv-text {option} {path} b.txt new/out")).assert_failure(&[
                "cannot write",
                path,
                expected_message,
            ]);
        }
        sandbox.run_script(&format!("invert-index {option} *.txt out")).assert_failure(&["a.txt"]);
        // On Windows the job does not know which file standard input is, and refuses this one for what it holds.
        sandbox.run_script(&format!("kv-text {option} a.txt - out <a.txt")).assert_failure(&[if cfg!(unix) {
            "input"
        } else {
            "not an earlier"
        }]);
        sandbox
            .run(&format!("kv-text --overwrite {option} old/part-r-00001 a.txt old"))
            .assert_failure(&["part-r-00001"]);
    }
    sandbox.run("kv-text --report same --counters dir/../same a.txt out").assert_failure(&["two options"]);
    assert_eq!(take_snapshot(), initial_snapshot);
}

#[test]
#[cfg_attr(windows, ignore = "needs modes, symbolic links and ulimit")]
fn replacing_a_result_file_preserves_its_mode_and_links() {
    let sandbox = Sandbox::from_script(r"put one 'a\n'; put two 'a\nzebra\n'; ln -s real.json c.json; : >r.html");
    sandbox.run_script("kv-text --report r.html --counters c.json one -; chmod 640 r.html real.json").assert_success();
    sandbox.run("kv-text --report r.html --counters c.json two -").assert_success();
    assert!(sandbox.read("r.html").contains("zebra") && sandbox.read("real.json").contains("\"Map input records\": 2"));
    sandbox.run_script("test -L c.json; ls -l r.html real.json | cut -c1-10").assert_stdout("-rw-r-----\n-rw-r-----\n");
    sandbox.run("kv-text --report c.json one -").assert_failure(&["not an earlier report"]);

    // A write that fails leaves the previous file intact.
    let previous_report = sandbox.read("r.html");
    sandbox.run_script("ulimit -f 1; kv-text --report r.html one -").assert_failure(&["r.html", "File too large"]);
    assert_eq!(sandbox.read("r.html"), previous_report);
    sandbox.assert_entries("c.json one r.html real.json two");
}

#[test]
fn a_legacy_report_is_recognized() {
    let sandbox = Sandbox::from_script("put in a");
    let html_header = "<!doctype html>\n<html lang=\"en\">\n<head>\n<meta http-equiv=\"Content-Security-Policy\" \
        content=\"default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'\">\n\
        <title>MapReduce report</title>\n";
    sandbox.write("r.html", html_header);
    sandbox.run("kv-text --report r.html in -").assert_success();
    assert!(sandbox.read("r.html").len() > html_header.len());
}

#[test]
fn a_file_created_during_the_run_is_preserved() {
    let sandbox = Sandbox::default();
    let job = sandbox.start_paused_job("gate", "kv-text -q --counters c.json gate -");
    sandbox.write("c.json", "mine");
    job.resume("a").assert_failure(&["c.json", "not an earlier"]);
    assert_eq!(sandbox.read("c.json"), "mine");
}

#[test]
#[cfg_attr(windows, ignore = "needs /dev/stdout and /dev/fd")]
fn results_are_appended_to_a_stream() {
    let sandbox = Sandbox::from_script(r"put in a; put log 'kept\n'");
    let job = "kv-text -q in - --counters";
    sandbox
        .run_script(&format!("{job} /dev/stdout >>log; {job} /dev/fd/3 3>>log; {job} /dev/null --report /dev/null"))
        .assert_success();
    let log = sandbox.read("log");
    assert!(log.starts_with("kept\na\t1\n{") && log.matches("Map input records").count() == 2, "{log}");
}

#[test]
fn result_files_in_the_output_directory_do_not_block_later_jobs() {
    let sandbox = Sandbox::from_script("put a a; put b b");
    let job = "kv-text --report out/r.html --counters out/c.json";
    sandbox.run(&format!("{job} --reducers 2 a out")).assert_success();
    sandbox.run(&format!("{job} b out")).assert_failure(&["replace it with --overwrite"]);
    sandbox.run(&format!("{job} --overwrite b out")).assert_success();
    assert_eq!(
        [sandbox.list_names("out"), sandbox.read_parts("out").concat()],
        ["_SUCCESS c.json part-r-00000 r.html", "b\t1\n"]
    );
    for input in ["out", "out/*"] {
        sandbox
            .run(&format!("kv-text {input} -"))
            .assert_stdout("b\t1\n")
            .assert_stderr_contains("skipped reports and counters");
    }
    sandbox.run("kv-text --overwrite a out").assert_success();
    assert_eq!(sandbox.read_parts("out"), ["a\t1\n"]);
    sandbox.assert_entries("a b out");
}

#[test]
fn each_pipeline_step_writes_a_separate_result_file() {
    let sandbox = Sandbox::from_script("put in/a a; put in/c.step-two.json mine");
    sandbox
        .run("run-pipeline.sh -q --counters in/c.json in out")
        .assert_exit_code(1)
        .assert_stderr_contains("c.step-two.json");
    assert_eq!(sandbox.read("in/c.step-two.json"), "mine");
    for _ in 0..2 {
        sandbox.run("run-pipeline.sh --overwrite --counters out/c.json in/a out").assert_success();
        assert_eq!(sandbox.list_names("out"), "_SUCCESS c.step-one.json c.step-two.json part-r-00000");
    }
}
