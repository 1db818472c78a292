//! Part files, `--overwrite`, Hadoop's keys and the counters.

use mr_tests::{MERGE_FACTOR, SHUFFLE_MEMORY, Sandbox, archive};

use crate::samples::create_sample_sandbox;

#[test]
fn partitioning_matches_hadoop() {
    let sandbox = Sandbox::from_script(r"put in 'a\nhello--a.txt\né\n中文\n😀\n'; kv-text --reducers 3 in out");
    assert_eq!(sandbox.read_parts("out"), ["中文\t1\n", "😀\t1\n", "a\t1\nhello--a.txt\t1\né\t1\n"]);
    sandbox.run("kv-text --reducers 3 in -").assert_stdout(&sandbox.read_parts("out").concat());
}

#[test]
fn compressed_parts_are_complete_streams_even_if_empty() {
    let sandbox = Sandbox::from_script("put one a; seq 200000 >many");
    let ranks: String = (1..=200_000).map(|number| format!("{number}\t{number}\n")).collect();
    for suffix in archive::SUFFIXES {
        sandbox.run(&format!("kv-text --overwrite --compress {suffix} --reducers 2 one out")).assert_success();
        assert_eq!(sandbox.list_names("out"), format!("_SUCCESS part-r-00000.{suffix} part-r-00001.{suffix}"));
        assert_eq!(sandbox.read_parts("out"), ["a\t1\n", ""]);
        sandbox.run(&format!("number-sort --overwrite --threads 3 --compress {suffix} many out")).assert_success();
        mr_tests::assert_same_text(&sandbox.read_parts("out")[0], &ranks, suffix);
    }
    sandbox.run_script("kv-text --compress gz --reducers 3 one - | gzip -d").assert_stdout("a\t1\n");
}

#[test]
fn zero_reducers_produce_a_part_for_each_file() {
    let sandbox =
        Sandbox::from_script(r"put in/a 'b a\nb\n'; put in/b ''; put in/c c; index-step-one --reducers 0 in out");
    assert_eq!(sandbox.list_names("out"), "_SUCCESS part-m-00000 part-m-00001 part-m-00002");
    assert_eq!(sandbox.read_parts("out"), ["b--a\t1\na--a\t1\nb--a\t1\n", "", "c--c\t1\n"]);
}

#[test]
fn overwrite_replaces_an_earlier_output_only_on_success() {
    let sandbox =
        Sandbox::from_script(r"put a a; put b b; put bad '\xff'; kv-text --reducers 2 a out; put out/._SUCCESS.crc x");
    sandbox.run("kv-text b out").assert_failure(&["out already exists", "--overwrite"]);
    sandbox.run("kv-text --overwrite bad out").assert_failure(&["bad, line 1"]);
    sandbox.run("kv-text --overwrite out out").assert_failure(&["contains the input"]);
    sandbox.run("kv-text --overwrite b a").assert_failure(&["not a directory"]);
    assert_eq!(sandbox.read_parts("out"), ["a\t1\n", ""]);
    sandbox.run("kv-text --overwrite b out").assert_success();
    assert_eq!([sandbox.list_names("out"), sandbox.read_parts("out").concat()], ["_SUCCESS part-r-00000", "b\t1\n"]);
    sandbox.assert_entries("a b bad out");
}

#[test]
fn output_to_the_working_directory_is_committed_in_place() {
    let script = "put a a; put b b; mkdir out; cd out; kv-text --reducers 2 ../a .; kv-text --overwrite ../b .; ls -A";
    Sandbox::default()
        .run_script(&format!("export LC_ALL=C; {script}; cat part-*"))
        .assert_stdout("_SUCCESS\npart-r-00000\nb\t1\n");
}

#[test]
fn current_and_deprecated_hadoop_keys_are_accepted() {
    let gzip_class = "org.apache.hadoop.io.compress.GzipCodec";
    let (compress_key, separator) = ("mapreduce.output.fileoutputformat.compress", "textoutputformat.separator");
    let sandbox = Sandbox::from_script(
        "put in a,b; put site.xml '<configuration><property><name>mapred.reduce.tasks</name><value>2</value>\
         </property></configuration>'",
    );
    for (options, parts, text) in [
        ("-D mapreduce.job.reduces=2".into(), "part-r-00000 part-r-00001", "a,b\t1\n"),
        ("-Dmapred.reduce.tasks=0x2".into(), "part-r-00000 part-r-00001", "a,b\t1\n"),
        ("-conf site.xml".into(), "part-r-00000 part-r-00001", "a,b\t1\n"),
        ("-D mapreduce.job.reduces=1 -conf site.xml".into(), "part-r-00000", "a,b\t1\n"),
        ("--reducers 1 -D mapreduce.job.reduces=2 -fs file:///".into(), "part-r-00000", "a,b\t1\n"),
        ("-D key.value.separator.in.input.line=,".into(), "part-r-00000", "a\t1\n"),
        (format!("-D mapreduce.output.{separator}==>"), "part-r-00000", "a,b=>1\n"),
        (format!("-D mapred.{separator}="), "part-r-00000", "a,b1\n"),
        (format!("-D {compress_key}=true"), "part-r-00000.deflate", "a,b\t1\n"),
        (format!("-D {compress_key}.codec={gzip_class}"), "part-r-00000", "a,b\t1\n"),
        (
            format!("-D {compress_key}=TRUE -D mapred.output.compression.codec={gzip_class}"),
            "part-r-00000.gz",
            "a,b\t1\n",
        ),
    ] {
        sandbox.run(&format!("kv-text in {options} out --overwrite")).assert_success();
        assert_eq!(
            [sandbox.list_names("out"), sandbox.read_parts("out").concat()],
            [&format!("_SUCCESS {parts}"), text],
            "{options}"
        );
    }
}

#[test]
fn an_invalid_setting_is_rejected_and_an_unused_one_is_reported() {
    let sandbox = Sandbox::from_script("put in a");
    for setting in
        ["mapreduce.job.reduces=two", "mapred.reduce.tasks=-1", "io.sort.mb=64m", "mapred.output.compress=yes"]
    {
        sandbox
            .run(&format!("kv-text -D {setting} in out"))
            .assert_exit_code(1)
            .assert_stderr_contains(setting.split_once('=').unwrap().1);
    }
    sandbox.run("kv-text -conf missing.xml in out").assert_failure(&["missing.xml"]);
    for arguments in ["", "in", "--colour in out", "--threads 0 in out", "--memory lots in out", "-D key in out"] {
        sandbox.run(&format!("kv-text {arguments}")).assert_exit_code(2);
    }
    sandbox.assert_entries("in");
    sandbox
        .run("kv-text -D mapreduce.job.name=x in -")
        .assert_stdout("a\t1\n")
        .assert_stderr_contains("no effect here: mapreduce.job.name");
}

#[test]
fn counters_match_hadoop() {
    const COUNTER_NAMES: [&str; 7] = [
        "Map input records",
        "Map output records",
        "Map output bytes",
        "Reduce input groups",
        "Reduce output records",
        "Bytes Read",
        "Bytes Written",
    ];
    // From Hadoop 3.5.0, less the 12 bytes of its .crc file.
    for (job, values) in [
        ("index-step-two", [7, 7, 105, 3, 3, 105, 87]),
        ("kv-text", [4, 4, 64, 2, 2, 78, 20]),
        ("anagram", [5, 5, 40, 3, 2, 20, 24]),
        ("number-sort", [11, 11, 88, 11, 11, 30, 54]),
    ] {
        let sandbox = create_sample_sandbox(job);
        let outcome = sandbox.run(&format!("{job} --counters n.json in out"));
        assert_eq!(COUNTER_NAMES.map(|name| outcome.get_counter(name)), values, "{job}");
        let json: serde_json::Value = serde_json::from_str(&sandbox.read("n.json")).unwrap();
        assert_eq!(json["Map-Reduce Framework"]["Map input records"], values[0]);
        assert_eq!(json["File Output Format Counters"]["Bytes Written"], values[6]);
    }
    let names = ["Combine input records", "Combine output records", "Reduce input records"];
    for (option, values) in [("", [4, 2, 2]), ("--no-combiner", [0, 0, 4])] {
        let outcome = create_sample_sandbox("kv-text").run(&format!("kv-text {option} in -"));
        assert_eq!(names.map(|name| outcome.get_counter(name)), values);
    }
}

#[test]
fn the_combiner_is_reapplied_when_runs_are_merged() {
    // A run holds far fewer than these 500 keys, so only merging brings equal keys together.
    let sandbox = Sandbox::default();
    sandbox.write("in", (0..20_000).map(|line| format!("word{}\n", line % 500)).collect::<String>());
    let outcome = sandbox.run(&format!("kv-text {SHUFFLE_MEMORY}=20000 {MERGE_FACTOR}=2 --threads 1 in out"));
    let mut expected: Vec<String> = (0..500).map(|word| format!("word{word}\t40\n")).collect();
    expected.sort();
    assert_eq!(sandbox.read_parts("out"), [expected.concat()]);

    assert_eq!(outcome.get_counter("Combine input records"), 20_000);
    assert_eq!(outcome.get_counter("Combine output records"), outcome.get_counter("Reduce input records"));
    assert!(outcome.get_counter("Reduce input records") <= 2 * 500, "two runs are left, each with a key once");
}
