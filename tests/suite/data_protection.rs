//! A job deletes none of the files of its user, and prints none of their secrets.

use mr_tests::Sandbox;

#[test]
fn overwrite_preserves_files_that_only_resemble_output() {
    for name in ["sales-m-202401", "sales-r-20240", "part-00000", "part-r-00000.gz"] {
        let sandbox = Sandbox::from_script(&format!("put one a; put mine/{name} text"));
        sandbox.run("word-count --overwrite one mine").assert_failure(&["not a job's output"]);
        assert_eq!(sandbox.read(&format!("mine/{name}")), "text");
    }
    for name in ["sales-m-202401", "sales-m-012024"] {
        let sandbox = Sandbox::from_script(&format!("put one a; word-count one out; put out/{name} text"));
        sandbox.run("word-count --overwrite one out").assert_failure(&[name, "not a job's output"]);
        assert_eq!(sandbox.read(&format!("out/{name}")), "text");
    }
}

#[test]
fn overwrite_preserves_every_file_that_the_job_reads() {
    let mut commands = vec![
        "map-join --overwrite -files p/part-r-00000#products orders p",
        "map-join --overwrite -files p#products orders p",
        "word-count --overwrite --stop-words p/part-r-00000 orders p",
        "tf-idf --overwrite --stop-words 'p/part-*' orders p",
        "word-count --overwrite -D table=p/part-r-00000 orders p",
        "word-count --overwrite -D table=p orders p",
    ];
    if cfg!(unix) {
        commands.extend([
            "word-count --overwrite - p <p/part-r-00000",
            "word-count --overwrite --stop-words - orders p <p/part-r-00000",
            "word-count --overwrite /dev/fd/3 p 3<p/part-r-00000",
            "ln -s p/part-r-00000 link; run-pipeline.sh --overwrite --stop-words link orders p",
            "stream-job --overwrite -files p/part-r-00000 -input orders -output p -mapper cat",
            "mkdir s; ln -s ../p s/p; ln -s nowhere s/.lock; map-join --overwrite -files s#products orders p",
            "stream-job --overwrite -input orders -output p -mapper 'grep -r ink p'",
            "stream-job --overwrite -input orders -output p -mapper \"sh -c 'cat - p/part-*'\"",
            "stream-job --overwrite -input orders -output p -mapper 'grep -v -fp/part-r-00000'",
            "stream-job --overwrite -input orders -output p -mapper cat -cmdenv TABLE=p",
            "stream-job --overwrite -file p -input orders -output p -mapper cat",
            "stream-job -q --overwrite -input orders -output p -mapper 'cat p/part-r-00000 -'",
        ]);
    }
    for command in commands {
        let sandbox =
            Sandbox::from_script(r"put p/part-r-00000 '01,ink\n'; put p/_SUCCESS ''; put orders '1\t01\t2\n'");
        sandbox.run_script(command).assert_exit_code(1).assert_stderr_contains("already exists and contains the");
        assert_eq!(sandbox.read("p/part-r-00000"), "01,ink\n", "{command}");
    }
}

#[test]
fn overwrite_preserves_a_path_with_glob_characters_that_a_setting_names() {
    let sandbox = Sandbox::from_script("put one a; word-count one 'a[1],b'");
    for path in ["a[1],b", "a[1],b/part-r-00000"] {
        sandbox
            .run_script(&format!("word-count --overwrite -D 'table={path}' one 'a[1],b'"))
            .assert_failure(&[path, "of table"]);
    }
    sandbox.run_script("word-count --overwrite -D table=. one 'a[1],b'").assert_success();
}

#[test]
fn a_job_named_like_its_output_can_overwrite_it() {
    let sandbox = Sandbox::from_script("put one a; word-count one out");
    sandbox.run("word-count --overwrite -D mapreduce.job.name=out one out").assert_success();
}

#[test]
fn a_counters_file_does_not_replace_a_side_file() {
    let sandbox = Sandbox::from_script("put one a; word-count --counters c.json one -");
    sandbox.run("word-count --counters c.json -files c.json one -").assert_failure(&["the side file c.json"]);
}

#[cfg(unix)]
#[test]
fn reports_traces_and_messages_contain_no_secret() {
    let sensitive_keys_option = "-D hadoop.security.sensitive-config-keys=^pin\\\\.";
    for (arguments, status) in [
        ("-mapper cat -cmdenv GITHUB_TOKEN=x1x -cmdenv DB=postgres://u:x1x@h -D fs.azure.account.key.a=x1x", 0),
        ("-mapper cat -cmdenv 'PASSWORD=x1x x1x' -cmdenv=ANY=x1x -jobconf apiKey=x1x", 0),
        ("-mapper cat -Dmapreduce.map.env=A=x1x,B=x1x -D mapreduce.reduce.env.C=x1x", 0),
        ("-mapper cat -D 'db=jdbc:mysql://h/d?user=u&password=x1x'", 0),
        (&format!("-mapper cat -D pin.number=x1x {sensitive_keys_option}"), 0),
        (r#"-mapper "sh -c cat --token x1x --db-password='x1x x1x' | x""#, 0),
        (r#"-mapper "sh -c 'cat; printenv API_TOKEN'" -cmdenv API_TOKEN=x1x-and-more"#, 0),
        (r#"-mapper "sh -c 'cat; printenv C >&2'" -cmdenv C=x1xx1xx1x"#, 0),
        (r#"-mapper "sh -c 'cat; printenv API_KEY'" -D mapreduce.map.env.API_KEY=x1xx1xx1x"#, 0),
        (r#"-mapper "sh -c 'cat; printenv TOKEN'" -cmdenv TOKEN=$(seq -s x1x 60)"#, 0),
        (
            r#"-mapper "sh -c 'cat; printenv TOKEN | sed s/.*/reporter:counter:g,\\&,1/ >&2'" -cmdenv TOKEN=x1xx1xx1x"#,
            0,
        ),
        ("-mapper 'false --api-key x1x'", 1),
        ("-mapper cat -D db.secret='x1x${db.secret}'", 1),
        ("-mapper cat -input s3a://id:x1x/x1x@bucket/in", 1),
        ("-mapper cat -cmdenv A=1 B=x1x", 2),
        ("-mapper cat -cmdenv PASSWORD=a x1x", 2),
        ("-mapper cat token=x1x", 2),
    ] {
        let sandbox = Sandbox::from_script("put one a; put r.html ''");
        let outcome =
            sandbox.run_script(&format!("stream-job -v --trace --report r.html -input one -output out {arguments}"));
        assert!(!outcome.assert_exit_code(status).stderr.contains("x1x"), "{outcome}");
        let report = sandbox.read("r.html");
        assert!(!report.contains("x1x") && report.contains("***") == (status == 0), "{arguments}");
    }
}

#[cfg(unix)]
#[test]
fn a_trace_shows_data_that_resembles_a_setting() {
    let sandbox = Sandbox::from_script(r"put in 'COLUMN=10\tcustomer_id\n'");
    let outcome = sandbox.run("stream-job --trace -input in -output - -mapper cat -cmdenv N=1 -cmdenv KEY=customer_id");
    outcome.assert_success().assert_stderr_contains("<COLUMN=10, customer_id>");
}

#[cfg(unix)]
#[test]
fn a_pipeline_reads_a_conf_file_and_a_side_file_from_a_pipe() {
    let format_property =
        |name: &str, value: &str| format!("<property><name>{name}</name><value>{value}</value></property>");
    let properties = format_property("textinputformat.record.delimiter", "&lt;")
        + &format_property("mapred.textoutputformat.separator", "=");
    let sandbox =
        Sandbox::from_script(&format!("put one 'a<b'; put c.xml '<configuration>{properties}</configuration>'"));
    let script = "mkfifo side; echo x >side & run-pipeline.sh -conf <(cat c.xml) -files side one -";
    sandbox.run_script(script).assert_stdout("a=one--1  \nb=one--1  \n");
    sandbox.assert_entries("c.xml one side");
}

#[cfg(target_os = "linux")]
#[test]
fn binary_output_is_not_written_to_a_terminal() {
    use std::{fs::File, process::Stdio};

    let sandbox = Sandbox::from_script("put one a");
    for (command, status) in [
        ("pack-files one -", 1),
        ("stream-job -input one -output - -mapper cat -outputformat SequenceFileOutputFormat", 1),
        ("word-count --compress gz one -", 1),
        ("tf-idf --compress gz missing -", 1),
        ("run-pipeline.sh --compress gz missing -", 1),
        ("word-count one -", 0),
    ] {
        let terminal = File::options().read(true).write(true).open("/dev/ptmx").unwrap();
        let output = sandbox.parse_command(command).stdout(terminal).stderr(Stdio::piped()).output().unwrap();
        let is_rejected = String::from_utf8_lossy(&output.stderr).contains("not written to a terminal");
        assert_eq!((output.status.code(), is_rejected), (Some(status), status == 1), "{command}");
    }
}
