//! `stream-job`: Hadoop's settings and option spellings, and the notes about where Hadoop differs.

use mr_tests::{Outcome, Sandbox};

const IO_PACKAGE: &str = "org.apache.hadoop.io";
const N_LINE_INPUT_OPTION: &str = "-inputformat org.apache.hadoop.mapred.lib.NLineInputFormat";
const SEQUENCE_OUTPUT_OPTION: &str = "-outputformat org.apache.hadoop.mapred.SequenceFileOutputFormat";

fn create_sandbox() -> Sandbox {
    Sandbox::from_script(
        r"put one 'a\n'; put pairs 'b\t1\na\t10\nc\t9\n'; put side/x 'X\n'; put side/y 'Y\n'; : >empty",
    )
}

/// Runs a job that writes to standard output.
fn run_job(sandbox: &Sandbox, options: &str) -> Outcome {
    sandbox.run_script(&format!("stream-job {options} -output -"))
}

#[track_caller]
fn assert_stderr_omits(outcome: &Outcome, text: &str) {
    assert!(!outcome.stderr.contains(text), "expected no {text:?} from {outcome}");
}

/// Returns an uncompressed SequenceFile of serialized keys and values.
fn build_sequence_file(class_names: [&str; 2], records: &[(Vec<u8>, Vec<u8>)]) -> Vec<u8> {
    let mut bytes = b"SEQ\x06".to_vec();
    for class in class_names {
        bytes.extend(serialize_text(&format!("{IO_PACKAGE}.{class}")));
    }
    // No compression, no metadata, and the sync marker.
    bytes.extend([0; 6]);
    bytes.extend([7; 16]);
    for (key, value) in records {
        bytes.extend(((key.len() + value.len()) as u32).to_be_bytes());
        bytes.extend((key.len() as u32).to_be_bytes());
        bytes.extend(key.iter().chain(value));
    }
    bytes
}

fn serialize_text(text: &str) -> Vec<u8> {
    [&[text.len() as u8], text.as_bytes()].concat()
}

#[test]
fn env_settings_are_exported_to_the_scripts_of_their_stage() {
    let sandbox = create_sandbox();
    sandbox.write("show", "#!/bin/sh\ncat; echo \"$1:${K-unset}\"\n");
    for (settings, map_value, reduce_value) in [
        ("-D mapreduce.map.env=K=2", "2", "unset"),
        ("-D mapreduce.reduce.env=J=1,K=2", "unset", "2"),
        ("-D mapred.map.child.env=K=1 -D mapred.reduce.child.env=K=2", "1", "2"),
        ("-D mapred.child.env=K=3", "3", "3"),
        ("-D mapred.child.env=K=3 -D mapreduce.map.env=J=1", "unset", "3"),
        ("-D mapred.child.env=K=3 -D 'mapreduce.reduce.env.K=a, b=c'", "3", "a, b=c"),
        ("-D mapreduce.admin.user.env=K=a -D mapreduce.map.env=K=b,K=c", "a:b:c", "a"),
        ("-D 'mapreduce.map.env=K=$OUTER/${OUTER}/{{OUTER}}/$MR_UNSET/$'", "o/o/o//$", "unset"),
        ("-D mapred.child.env=K=1 -D K=2", "2", "2"),
        ("-D mapred.child.env=K=1 -cmdenv K=2", "2", "2"),
    ] {
        let job = "-input empty -output - -file show -mapper 'show map' -reducer 'show reduce'";
        let outcome = sandbox.run_script(&format!("OUTER=o stream-job {settings} {job}"));
        outcome.assert_stdout(&format!("map:{map_value}\t\nreduce:{reduce_value}\t\n"));
    }
    // A combiner runs in the map task.
    let settings = "-D mapreduce.map.env=K=map -D mapreduce.reduce.env=K=reduce";
    run_job(&sandbox, &format!("{settings} -input one -mapper cat -combiner 'printenv K'")).assert_stdout("map\t\n");
}

#[test]
fn a_command_is_searched_in_the_path_of_its_stage() {
    let sandbox = create_sandbox();
    sandbox.run_script(r"put bin/cat '#!/bin/sh\necho replaced\n'; chmod +x bin/cat").assert_success();
    for settings in
        [r#"-D "mapreduce.map.env=PATH=$PWD/bin:\$PATH""#, "-files bin#tools -D 'mapreduce.map.env.PATH=$PWD/tools'"]
    {
        run_job(&sandbox, &format!("{settings} -input one -mapper cat -reducer 'cat -e'"))
            .assert_stdout("replaced\t$\n");
    }
}

#[test]
fn messages_name_variables_and_never_print_their_values() {
    let sandbox = create_sandbox();
    for (options, status, expected) in [
        ("-cmdenv 'PASSWORD=hunter two'", 0, "-cmdenv PASSWORD: the value ends at its first space"),
        ("-cmdenv 'K=${hunter}'", 0, "-cmdenv K refers to an undefined key"),
        ("-cmdenv K=a hunter", 2, "unexpected argument after -cmdenv K="),
        ("-cmdenv hunter", 2, "-cmdenv expects NAME=VALUE"),
        ("-D K=a hunter", 2, "unexpected argument after -D K="),
        ("-jobconf K=a hunter", 2, "unexpected argument after -jobconf K="),
        ("-reducer env TOKEN=hunter", 2, "needs quotes"),
        ("-D 'k=hunter${k}'", 1, "cannot expand k"),
        ("-D mapreduce.map.env=K=a,hunter", 0, "entry 2 of mapreduce.map.env is not NAME=VALUE"),
        ("-D 'mapreduce.map.env.K=\"hunter\"'", 0, "YARN passes the value of K through a shell"),
        ("-D mapred.child.env.K=hunter", 0, "mapred.child.env.K has no effect, as on YARN"),
        ("-D mapreduce.job.end-notification.url=http://127.0.0.1/hunter", 0, "no notification is sent"),
    ] {
        let outcome = run_job(&sandbox, &format!("-input one -mapper cat {options}"));
        assert_stderr_omits(outcome.assert_exit_code(status).assert_stderr_contains(expected), "hunter");
    }
}

#[test]
fn lines_of_at_least_the_maximum_length_are_skipped() {
    let sandbox = create_sandbox();
    for key in ["mapreduce.input.linerecordreader.line.maxlength", "mapred.linerecordreader.maxlength"] {
        for options in ["", "-inputformat KeyValueTextInputFormat", "--check"] {
            let outcome = run_job(&sandbox, &format!("-D {key}=5 -input pairs -mapper cat {options}"));
            outcome.assert_stdout("b\t1\nc\t9\n").assert_stderr_contains("byte offset 4 of");
        }
        run_job(&sandbox, &format!("-D {key}=6 -input pairs -mapper cat")).assert_stdout("a\t10\nb\t1\nc\t9\n");
    }
}

#[test]
fn distributed_cache_settings_and_options_ship_files() {
    let sandbox = create_sandbox();
    sandbox.run_script("tar cf x.tar -C side x; tar cf y.tar -C side y").assert_success();
    for (options, paths) in [
        ("-D mapreduce.job.cache.files=side/x#p,side/y", "p y"),
        ("-D mapred.cache.files=side/x -files side/y", "x y"),
        ("-D tmpfiles=side/x,side/y", "x y"),
        ("-D mapreduce.job.cache.archives=x.tar#p -D tmparchives=y.tar#q", "p/x q/y"),
        ("-cacheFile side/x#p side/y#q", "p q"),
        ("-cacheArchive x.tar#p y.tar#q", "p/x q/y"),
    ] {
        let outcome = run_job(&sandbox, &format!("{options} -input one -mapper 'cat {paths}'"));
        assert_stderr_omits(outcome.assert_stdout("X\t\nY\t\n"), "note");
    }
}

#[test]
fn the_input_directory_setting_adds_inputs() {
    run_job(&create_sandbox(), "-D mapred.input.dir=side/x,side/y -input one -mapper cat")
        .assert_stdout("X\t\nY\t\na\t\n");
}

#[test]
fn the_success_marker_can_be_disabled() {
    let sandbox = create_sandbox();
    let setting = "-D mapreduce.fileoutputcommitter.marksuccessfuljobs";
    // The second run replaces the output of the first.
    for (value, marker) in [("true", "_SUCCESS "), ("false", "")] {
        sandbox
            .run_script(&format!("stream-job --overwrite {setting}={value} -input one -output streamed"))
            .assert_success();
        assert_eq!(sandbox.list_names("streamed"), format!("{marker}part-00000"));
        sandbox.run_script(&format!("invert-index --overwrite {setting}={value} one indexed")).assert_success();
        assert_eq!(sandbox.list_names("indexed"), format!("{marker}part-r-00000"));
    }
}

#[test]
fn unsupported_settings_emit_a_note() {
    let sandbox = create_sandbox();
    for (setting, expected) in [
        ("mapred.max.map.failures.percent=10", "mapreduce.map.failures.maxpercent applies in Hadoop"),
        ("mapreduce.map.skip.maxrecords=1", "mapreduce.map.skip.maxrecords applies in Hadoop"),
        ("mapreduce.job.working.dir=/a", "mapreduce.job.working.dir applies in Hadoop"),
        ("mapreduce.input.fileinputformat.input.dir.nonrecursive.ignore.subdirs=true", "always read"),
        ("mapred.max.split.size=1", "split.maxsize has no effect, as in Hadoop"),
        ("mapred.input.format.class=a.B", "use -inputformat"),
        ("mapreduce.output.basename=a", "mapreduce.output.basename has no effect"),
        ("mapreduce.input.lineinputformat.linespermap=2", "only to NLineInputFormat"),
        ("key.value.separator.in.input.line=,", "only to KeyValueTextInputFormat"),
    ] {
        run_job(&sandbox, &format!("-D {setting} -input one -mapper cat"))
            .assert_stdout("a\t\n")
            .assert_stderr_contains(expected);
    }
    let ignored_settings = "-D mapreduce.map.memory.mb=512 -D mapred.job.queue.name=q -D stream.tmpdir=/a -D my.key=1 \
                    -D mapreduce.map.failures.maxpercent=0";
    assert_stderr_omits(
        run_job(&sandbox, &format!("{ignored_settings} -input one -mapper cat")).assert_stdout("a\t\n"),
        "note",
    );
}

#[test]
fn an_empty_value_restores_the_default() {
    let sandbox = create_sandbox();
    for key in [
        "mapreduce.output.textoutputformat.separator",
        "mapred.textoutputformat.separator",
        "stream.map.output.field.separator",
        "stream.reduce.input.field.separator",
        "stream.num.map.output.key.fields",
        "stream.map.output",
        "mapreduce.task.io.sort.mb",
        "mapreduce.job.output.key.comparator.class",
    ] {
        for option in ["-D", "-jobconf"] {
            let outcome =
                run_job(&sandbox, &format!("-D {key}=2 {option} {key}= -input pairs -mapper cat -reducer cat"));
            outcome.assert_stdout("a\t10\nb\t1\nc\t9\n").assert_stderr_contains(&format!("{key} has an empty value"));
        }
    }
    run_job(&sandbox, r#"-D k= -input one -mapper "sh -c 'printenv k || echo unset'""#).assert_stdout("unset\t\n");
}

#[test]
fn option_syntax_that_hadoop_rejects_emits_a_note() {
    let sandbox = create_sandbox();
    for (options, expected) in [
        ("-files side/x -files side/y -mapper cat", "Hadoop uses only the first -files"),
        ("-mapper cat -mapper false", "-mapper is repeated"),
        ("-mapper cat -numReduceTasks 1 -numReduceTasks 2", "-numReduceTasks is repeated"),
        ("-mapper cat -jobconf a=1 b=2", "Hadoop rejects -jobconf with several settings"),
        ("-mapper cat -D a=1", "Hadoop rejects -D after -mapper"),
        ("-mapper=cat", "Hadoop rejects -mapper=VALUE"),
        ("-mapper cat -cacheFile side/x", "Hadoop rejects -cacheFile without a link name"),
        ("-mapper cat -partitioner HashPartitioner", "write org.apache.hadoop.mapred.lib.HashPartitioner"),
        ("-mapper cat -reducer org.apache.hadoop.mapred.IdentityReducer", "mapred.lib.IdentityReducer"),
        ("-mapper cat -outputformat TextOutputFormat", "write org.apache.hadoop.mapred.TextOutputFormat"),
        ("-D mapred.output.key.comparator.class=KeyFieldBasedComparator -mapper cat", "lib.KeyFieldBasedComparator"),
        ("-D mapred.mapper.class=cat", "Hadoop accepts only a Java class in mapred.mapper.class"),
        ("-inputformat KeyValueTextInputFormat", "unless mapreduce.map.output.key.class is org.apache.hadoop.io.Text"),
    ] {
        run_job(&sandbox, &format!("{options} -input one")).assert_stdout("a\t\n").assert_stderr_contains(expected);
    }
    let portable_options = "-jt local -D a=1 -files side/x,side/y -input one -mapper cat -inputformat TextInputFormat \
                    -jobconf b=2 -jobconf c=3 -partitioner org.apache.hadoop.mapred.lib.HashPartitioner";
    assert_stderr_omits(run_job(&sandbox, portable_options).assert_stdout("a\t\n"), "note");
    run_job(&sandbox, "-jt 127.0.0.1:8032 -input one").assert_exit_code(2).assert_stderr_contains("only -jt local");
}

#[test]
fn deprecated_job_variables_are_not_exported() {
    let sandbox = create_sandbox();
    for (old_name, current_name) in [
        ("mapred_reduce_tasks", "mapreduce_job_reduces"),
        ("mapred_job_name", "mapreduce_job_name"),
        ("mapred_input_dir", "mapreduce_input_fileinputformat_inputdir"),
        ("mapred_output_dir", "mapreduce_output_fileoutputformat_outputdir"),
        ("mapred_job_queue_name", "mapreduce_job_queuename"),
    ] {
        let job = "-D mapred.job.name=n -D mapred.job.queue.name=q -input one -mapper 'sh show' -file show";
        sandbox.write("show", format!("echo ${{{old_name}-unset}}\n"));
        run_job(&sandbox, job)
            .assert_stdout("unset\t\n")
            .assert_stderr_contains(&format!("{old_name}, which is not set"))
            .assert_stderr_contains(current_name);
        sandbox.write("show", format!("echo ${{{current_name}+set}}${{{old_name}-}}\n"));
        assert_stderr_omits(run_job(&sandbox, job).assert_stdout("set\t\n"), "note");
    }
    run_job(&sandbox, "-input one -mapper 'printenv mapred_task_partition map_input_length'")
        .assert_stdout("0\t\n2\t\n");
}

#[test]
fn key_only_text_applies_to_each_stream_separately() {
    let sandbox = create_sandbox();
    let job = "-input pairs -mapper cat -reducer cat";
    run_job(&sandbox, &format!("-D stream.reduce.input=keyonlytext {job}")).assert_stdout("a\t\nb\t\nc\t\n");
    run_job(&sandbox, &format!("-D stream.map.output=keyonlytext {job}"))
        .assert_stdout("a\t10\t(null)\nb\t1\t(null)\nc\t9\t(null)\n")
        .assert_stderr_contains("set stream.reduce.input=keyonlytext");
    let job = format!("-D stream.reduce.output=keyonlytext {job} {SEQUENCE_OUTPUT_OPTION}");
    sandbox.run_script(&format!("stream-job {job} -output keys")).assert_success();
    run_job(&sandbox, "-input keys -inputformat SequenceFileInputFormat -reducer NONE")
        .assert_stdout("a\t10\nb\t1\nc\t9\n");
}

#[test]
fn a_script_overrides_the_declared_key_class() {
    let job = format!(
        "-D mapreduce.map.output.key.class={IO_PACKAGE}.LongWritable -input pairs -mapper 'cut -f2' -reducer cat"
    );
    run_job(&create_sandbox(), &job)
        .assert_stdout("1\t\n10\t\n9\t\n")
        .assert_stderr_contains("mapreduce.map.output.key.class has no effect");
}

#[test]
fn sequence_file_keys_sort_by_their_class_without_a_mapper() {
    let sandbox = create_sandbox();
    let records = [100_i64, -1, 9, 10].map(|key| (key.to_be_bytes().to_vec(), serialize_text("v")));
    sandbox.write("longs", build_sequence_file(["LongWritable", "Text"], &records));
    let records = [1e10_f64, -0.5, 9.0].map(|key| (key.to_be_bytes().to_vec(), vec![0, 0, 0, 2, 1, 255]));
    sandbox.write("doubles", build_sequence_file(["DoubleWritable", "BytesWritable"], &records));
    let (format, expected) = ("-inputformat SequenceFileInputFormat", "-1\tv\n9\tv\n10\tv\n100\tv\n");

    assert_stderr_omits(run_job(&sandbox, &format!("-input longs {format}")).assert_stdout(expected), "note");
    run_job(&sandbox, &format!("--check --trace -input longs {format}")).assert_stdout(expected);
    let job = format!("-input longs {format} -reducer cat");
    assert_stderr_omits(
        run_job(&sandbox, &format!("-D mapred.mapoutput.key.class={IO_PACKAGE}.LongWritable {job}"))
            .assert_stdout(expected),
        "note",
    );
    run_job(&sandbox, &job)
        .assert_stdout(expected)
        .assert_stderr_contains("unless mapreduce.map.output.key.class is the input's class");
    run_job(&sandbox, &format!("-input doubles {format}")).assert_stdout("-0.5\t01 ff\n9.0\t01 ff\n1.0E10\t01 ff\n");

    sandbox.run_script(&format!("stream-job -input longs {format} -numReduceTasks 2 -output halves")).assert_success();
    assert_eq!(sandbox.read_parts("halves"), ["10\tv\n100\tv\n", "-1\tv\n9\tv\n"]);
    sandbox
        .run_script(&format!("stream-job -input longs {format} {SEQUENCE_OUTPUT_OPTION} -output sorted"))
        .assert_success();
    run_job(&sandbox, &format!("-input sorted {format}")).assert_stdout(expected);
    let outcome =
        sandbox.run_script(&format!("stream-job -input doubles {format} {SEQUENCE_OUTPUT_OPTION} -output failed"));
    outcome.assert_failure(&["mapreduce.job.output.key.class", "DoubleWritable"]);
}

#[test]
fn the_record_delimiter_applies_only_to_the_text_format() {
    let sandbox = create_sandbox();
    sandbox.write("text", "a;b\n");
    for (format, expected) in [("-inputformat KeyValueTextInputFormat", "a;b\t\n"), (N_LINE_INPUT_OPTION, "0\ta;b\n")] {
        let outcome =
            run_job(&sandbox, &format!("-D 'textinputformat.record.delimiter=;' -input text -mapper cat {format}"));
        outcome.assert_stdout(expected).assert_stderr_contains("applies only to TextInputFormat");
    }
}

#[test]
fn an_empty_file_has_no_n_line_split() {
    let sandbox = create_sandbox();
    for (inputs, expected) in [("empty", ""), ("empty one", "ran\t\n"), ("one empty side/x", "ran\t\nran\t\n")] {
        for options in ["", "-reducer NONE", "--trace", "--check"] {
            run_job(&sandbox, &format!("-input {inputs} {N_LINE_INPUT_OPTION} -mapper 'echo ran' {options}"))
                .assert_stdout(expected);
        }
    }
    sandbox
        .run_script(&format!("stream-job -input empty {N_LINE_INPUT_OPTION} -mapper cat -reducer NONE -output out"))
        .assert_success();
    assert_eq!(sandbox.list_names("out"), "_SUCCESS");
}

#[test]
fn cmdenv_and_settings_expand_variables_for_each_task() {
    let job = "-D n=7 -D 'k=${mapreduce.task.ismap}' -input one -reducer NONE -mapper 'printenv A B C k' \
               -cmdenv 'A=${n}' -cmdenv 'B=${env.MR_UNSET:-d}' -cmdenv 'C=${map.input.length}/${mapred.reduce.tasks}'";
    run_job(&create_sandbox(), job).assert_stdout("7\t\nd\t\n2/0\t\ntrue\t\n");
}

#[test]
fn a_key_option_beyond_the_key_fields_emits_one_note() {
    let sandbox = create_sandbox();
    let comparator_options = "-D mapreduce.job.output.key.comparator.class=org.apache.hadoop.mapred.lib.KeyFieldBasedComparator \
                  -D mapreduce.partition.keycomparator.options=-k2,2nr -input pairs -mapper cat";
    let partitioner_options = "-D mapreduce.partition.keypartitioner.options=-k2,2 -input pairs -mapper cat -numReduceTasks 2 \
                       -partitioner org.apache.hadoop.mapred.lib.KeyFieldBasedPartitioner";
    for job in [comparator_options, partitioner_options] {
        let outcome = run_job(&sandbox, job);
        assert_eq!(outcome.assert_success().stderr.matches("set -D stream.num.map.output.key.fields=2").count(), 1);
    }
    let two_field_options = format!("-D stream.num.map.output.key.fields=2 {comparator_options}");
    assert_stderr_omits(run_job(&sandbox, &two_field_options).assert_stdout("a\t10\t\nc\t9\t\nb\t1\t\n"), "note");
    run_job(&sandbox, &format!("-D mapreduce.map.output.key.field.separator=, {two_field_options}"))
        .assert_success()
        .assert_stderr_contains("mapreduce.map.output.key.field.separator=\",\"");
}
