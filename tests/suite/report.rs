//! The statistics and files of `--report`. `.ci/checks/50-report` tests the page's rendering and animation in a
//! browser.

use std::{cmp::Reverse, collections::HashMap};

use fastrand::Rng;
use itertools::Itertools;
use mr_tests::{MERGE_FACTOR, SHUFFLE_MEMORY, Sandbox, get_seeds};
use serde_json::{Value, json};

/// Returns the embedded JSON from which `page` is rendered.
pub fn read_report_data(sandbox: &Sandbox, page: &str) -> Value {
    let page = sandbox.read(page);
    serde_json::from_str(page.split_once("id=\"data\">").unwrap().1.split_once("</script>").unwrap().0).unwrap()
}

fn run_and_read_job_report(sandbox: &Sandbox, command: &str) -> Value {
    sandbox.run_script(&format!("{command} -q --report r.html >/dev/null")).assert_success();
    read_report_data(sandbox, "r.html")["jobs"][0].take()
}

pub fn get_column(rows: &Value, field: &str) -> Vec<Value> {
    rows.as_array().unwrap().iter().map(|row| row[field].clone()).collect()
}

/// Returns the nodes of a stage's column, from all its boxes.
pub fn list_nodes<'a>(job: &'a Value, stage: &str) -> Vec<&'a Value> {
    let columns = job["columns"].as_array().unwrap().iter().filter(|column| column["stage"] == stage);
    let boxes = columns.flat_map(|column| column["boxes"].as_array().unwrap());
    boxes.flat_map(|node_group| node_group["nodes"].as_array().unwrap()).collect()
}

fn list_texts<'a>(job: &'a Value, stage: &str) -> Vec<&'a str> {
    list_nodes(job, stage).into_iter().map(|node| node["text"].as_str().unwrap()).collect()
}

fn list_phases(job: &Value) -> Vec<&str> {
    job["timeline"]["phases"].as_array().unwrap().iter().map(|phase| phase[0].as_str().unwrap()).collect()
}

fn assert_top_keys(job: &Value, keys: impl Iterator<Item = String>, context: &str) {
    let counts: HashMap<String, usize> = keys.counts();
    let top_ten_keys = counts.into_iter().sorted_by_key(|(key, count)| (Reverse(*count), key.clone())).take(10);
    let expected = top_ten_keys.map(|(key, count)| (json!(key), json!(count))).collect_vec();
    let actual =
        get_column(&job["hottest"], "name").into_iter().zip(get_column(&job["hottest"], "records")).collect_vec();
    assert_eq!(actual, expected, "{context}");
}

/// Words whose frequencies follow Zipf's law, as those of prose do.
fn generate_zipf_text(random: &mut Rng, line_count: usize) -> String {
    let mut generate_word = || {
        let rank = 30_000_f64.powf(random.f64()) as u32;
        rank.to_string()
            .bytes()
            .map(|digit| ["ta", "e", "on", "ir", "s", "hu", "dy", "l", "cw", "m"][usize::from(digit - b'0')])
            .join("")
    };
    (0..line_count).map(|_| (0..9).map(|_| generate_word()).join(" ") + "\n").collect()
}

#[test]
fn top_key_counts_are_exact_across_many_files() {
    for seed in get_seeds(2) {
        let (random, sandbox) = (&mut Rng::with_seed(seed), Sandbox::default());
        let mut files = Vec::new();
        for number in 0..400 {
            let line_count = if number % 100 == 0 { 1000 } else { random.usize(1..40) };
            files.push((format!("{number}.txt"), generate_zipf_text(random, line_count)));
        }
        files.iter().for_each(|(name, text)| sandbox.write(format!("in/{name}"), text));
        let iter_words = || files.iter().flat_map(|(name, text)| text.split_whitespace().map(move |word| (word, name)));
        let low_memory_options = format!("--threads 3 --reducers 3 {SHUFFLE_MEMORY}=600000");
        for options in ["", &low_memory_options, "--no-combiner --reducers 2"] {
            let context = format!("seed {seed}: {options}");
            let step_one_job = run_and_read_job_report(&sandbox, &format!("index-step-one in - {options}"));
            assert_top_keys(&step_one_job, iter_words().map(|(word, file)| format!("{word}--{file}")), &context);
            let grouped_job = run_and_read_job_report(&sandbox, &format!("invert-index in - {options}"));
            assert_top_keys(&grouped_job, iter_words().map(|(word, _)| word.into()), &context);
        }
    }
}

#[test]
fn top_keys_include_a_key_that_is_rare_in_each_run() {
    let sandbox = Sandbox::default();
    let keys = (0..300_000).map(|n| if n % 3000 == 0 { "spread".into() } else { format!("{n:040}") }).collect_vec();
    sandbox.write("in", keys.join("\n"));
    let job = run_and_read_job_report(&sandbox, &format!("kv-text in - {SHUFFLE_MEMORY}=500000"));
    assert_top_keys(&job, keys.into_iter(), "");
}

#[test]
fn record_counts_are_independent_of_value_sums() {
    const LINE_COUNT: usize = 60_000;
    for seed in get_seeds(1) {
        let (random, sandbox) = (&mut Rng::with_seed(seed), Sandbox::default());
        // The lines whose values are not 1: none, all, the first, the last, and a few in the middle.
        for non_unit_lines in
            [0..0, 0..LINE_COUNT, 0..100, LINE_COUNT - 1..LINE_COUNT, LINE_COUNT / 2..LINE_COUNT / 2 + 100]
        {
            // Keys that seldom repeat make the engine combine after the sort, and not in its hash table.
            for hot_key_fraction in [0.9, 0.02] {
                let mut generate_key =
                    || if random.f64() < hot_key_fraction { random.u32(..15) } else { random.u32(..) }.to_string();
                let keys = (0..LINE_COUNT).map(|_| generate_key()).collect_vec();
                // 0 and 2 add up to what two 1s would.
                let get_value =
                    |line: usize| if non_unit_lines.contains(&line) { [0, 2, -7, 300][line % 4] } else { 1 };
                sandbox.write(
                    "in",
                    keys.iter().enumerate().map(|(line, key)| format!("{key}\t{}\n", get_value(line))).join(""),
                );
                let low_memory_options = format!("{SHUFFLE_MEMORY}=300000");
                for (name, options) in [
                    ("sum", String::new()),
                    ("sum", format!("--threads 1 {low_memory_options}")),
                    ("small-sum", format!("--threads 3 --reducers 3 {low_memory_options}")),
                    ("mean", low_memory_options),
                ] {
                    let job =
                        run_and_read_job_report(&sandbox, &format!("TRACED_JOB={name} traced-job in - {options}"));
                    let context = format!("seed {seed}: {name} {options}, {non_unit_lines:?}, {hot_key_fraction}");
                    assert_top_keys(&job, keys.iter().cloned(), &context);
                }
            }
        }
    }
}

#[test]
fn top_numeric_keys_are_exact_and_ties_sort_ascending() {
    for seed in get_seeds(2) {
        let (random, sandbox) = (&mut Rng::with_seed(seed), Sandbox::default());
        // From numbers that all repeat to numbers that never do. With one length, they sort as their text does.
        for cardinality in [50, 20_000, 1_000_000, 100_000_000, 1 << 58] {
            let numbers = (0..50_000).map(|_| (10_u64.pow(18) + random.u64(..cardinality)).to_string()).collect_vec();
            sandbox.write("in", numbers.join("\n"));
            for program in ["number-sort", "kv-text --reducers 5"] {
                let job =
                    run_and_read_job_report(&sandbox, &format!("{program} in - --threads 3 {SHUFFLE_MEMORY}=400000"));
                assert_top_keys(&job, numbers.iter().cloned(), &format!("seed {seed}: {program}, {cardinality}"));
            }
        }
    }
}

#[test]
fn long_keys_and_scattered_keys_are_counted() {
    let (sandbox, long_key) = (Sandbox::default(), "x".repeat(5000));
    sandbox.write("in", format!("{long_key}a\t1\n{long_key}b\t1\n{long_key}a\t-1\nshort\t1\nshort\t-1\nshort\t1\n"));
    for command in ["kv-text in -", "kv-text in - --no-combiner", "TRACED_JOB=signs traced-job in -"] {
        let top_keys = &run_and_read_job_report(&sandbox, command)["hottest"];
        assert_eq!(get_column(top_keys, "records"), [3, 2, 1], "{command}");
        assert_eq!(top_keys[1]["name"], format!("{}…", &long_key[..160]));
    }
}

#[test]
fn partition_and_file_statistics_match_the_output() {
    let sandbox = Sandbox::default();
    sandbox.write("in", (0..1000).map(|n| format!("{n}\n")).join(""));
    let job = run_and_read_job_report(&sandbox, "kv-text in out --reducers 17");
    let parts = sandbox.read_parts("out");
    let line_counts = parts.iter().map(|part| part.lines().count()).collect_vec();
    assert_eq!(get_column(&job["partitions"], "records"), line_counts);
    assert_eq!(get_column(&job["files"], "records"), line_counts);
    assert_eq!(get_column(&job["files"], "bytes"), parts.iter().map(String::len).collect_vec());
}

#[test]
fn spilled_bytes_match_the_bytes_written_to_disk() {
    let sandbox = Sandbox::default();
    sandbox.write("in", (0..50_000).map(|n| format!("{:08}\n", n * 7919 % 50_000)).join(""));
    let statistics = &run_and_read_job_report(&sandbox, &format!("kv-text in - {SHUFFLE_MEMORY}=400000"))["facts"];
    let [record_count, byte_count] = ["spilledRecords", "spilledBytes"].map(|name| statistics[name].as_u64().unwrap());
    // Two bytes of lengths, the key, and the count.
    assert!(record_count > 0 && byte_count == record_count * (2 + 8 + 8), "{statistics}");

    // These keys are stored in fewer bytes than they have in memory.
    let statistics = &run_and_read_job_report(&sandbox, &format!("number-sort in - {SHUFFLE_MEMORY}=200000"))["facts"];
    let [record_count, byte_count] = ["spilledRecords", "spilledBytes"].map(|name| statistics[name].as_u64().unwrap());
    assert!(record_count > 0 && byte_count < record_count * 8, "{statistics}");

    let map_only_job = run_and_read_job_report(&sandbox, &format!("kv-text in - --reducers 0 {SHUFFLE_MEMORY}=1000"));
    assert_eq!(map_only_job["facts"]["spilledRecords"], 0);
}

#[test]
fn a_report_records_its_command_and_start_time() {
    let sandbox = Sandbox::from_script(r"put 'my in' '1\n'; put bad 'x\n'; seq 300000 >many");
    let get_unix_time = || std::time::UNIX_EPOCH.elapsed().unwrap().as_secs();
    let start_time = get_unix_time();
    sandbox.run_script("number-sort 'my in' - --report r.html -Ddb.password=hunter2").assert_success();
    let data = read_report_data(&sandbox, "r.html");
    assert_eq!(data["command"], "number-sort 'my in' - --report r.html '-Ddb.password=***'");
    assert!((start_time..=get_unix_time()).contains(&data["started"].as_u64().unwrap()));

    sandbox
        .run("number-sort bad - --report r.html")
        .assert_exit_code(1)
        .assert_stderr_contains("r.html still shows an earlier run");
    sandbox
        .run_script("number-sort many - --report new.html | head -1")
        .assert_success()
        .assert_stderr_contains("no report was written");
    assert_eq!(read_report_data(&sandbox, "r.html"), data);
    sandbox.assert_entries("bad many my in r.html");
}

#[test]
fn a_chain_report_omits_middle_rounds() {
    let sandbox = Sandbox::from_script(r"put in 'a\t1000000\na\t1000000\n'; put mine text");
    sandbox.run_script("TRACED_JOB=chain traced-job in out --report mine").assert_failure(&["not an earlier report"]);
    sandbox.run_script("TRACED_JOB=chain traced-job in out --report r.html").assert_success();
    sandbox.assert_entries("in mine out r.html");
    let jobs = &read_report_data(&sandbox, "r.html")["jobs"];
    assert_eq!(get_column(jobs, "name"), ["sum", "halve", "halve", "halve", "sort"]);
    assert_eq!(get_column(jobs, "step"), [1, 2, 3, 22, 23]);
}

#[test]
fn the_pipeline_has_a_page_for_each_step_and_one_for_both() {
    let sandbox = Sandbox::from_script("put in/a a; put mine.html text");
    sandbox
        .run("run-pipeline.sh in out --report mine.html")
        .assert_exit_code(1)
        .assert_stderr_contains("not an earlier report");
    sandbox.assert_entries("in mine.html");
    for _ in 0..2 {
        sandbox.run("run-pipeline.sh in out --overwrite --report out/r.html").assert_success();
    }
    for (page, jobs) in [
        ("out/r.step-one.html", &["index-step-one"][..]),
        ("out/r.step-two.html", &["index-step-two"]),
        ("out/r.html", &["index-step-one", "index-step-two"]),
    ] {
        let data = read_report_data(&sandbox, page);
        assert_eq!(get_column(&data["jobs"], "name"), jobs);
        assert_eq!(data["command"], "run-pipeline.sh in out --overwrite --report out/r.html");
    }
}

#[test]
fn the_pipeline_propagates_the_sample_and_traced_key_to_step_two() {
    let sandbox = Sandbox::default();
    sandbox.write("in/a", (0..60_000).map(|n| format!("w{}\n", n * 7919 % 60_000)).join(""));
    for options in ["", "--trace-key w59999--a"] {
        sandbox.run_script(&format!("run-pipeline.sh in - -q --report r.html {options} >/dev/null")).assert_success();
        let jobs = &read_report_data(&sandbox, "r.html")["jobs"];
        let outputs = list_texts(&jobs[0], "reduce").into_iter().filter(|text| !text.is_empty()).collect_vec();
        assert!(!outputs.is_empty());
        assert_eq!(list_texts(&jobs[1], "input"), outputs);
        let links = list_nodes(&jobs[1], "input").into_iter().map(|node| node["reads"].clone()).collect_vec();
        assert_eq!(links, (0..outputs.len()).map(|line| json!([line])).collect_vec());
    }
}

#[test]
fn every_job_of_a_chain_has_a_sample_with_a_traced_key() {
    let sandbox = Sandbox::from_script(r"put in/a 'x y\n'; put in/b 'x z\n'");
    for (key, selections) in
        [("y", ["tracedKey", "previousOutput", "tracedKey"]), ("b", ["firstRecords", "tracedKey", "previousOutput"])]
    {
        sandbox.run_script(&format!("tf-idf in - -q --report r.html --trace-key {key}")).assert_success();
        let jobs = read_report_data(&sandbox, "r.html")["jobs"].take();
        assert_eq!(get_column(&jobs, "sample").iter().map(|sample| &sample["selection"]).collect_vec(), selections);
        for job in &jobs.as_array().unwrap()[1..] {
            assert!(list_nodes(job, "input").iter().any(|node| node["reads"] != json!([])), "{job}");
        }
    }
}

#[test]
fn typed_records_are_linked_across_omitted_rounds() {
    let sandbox = Sandbox::from_script(r"put in 'a b\n'");
    sandbox.run_script("PROGRAM=typed-rounds test-program in out --rounds 6 --report r.html").assert_success();
    let jobs = read_report_data(&sandbox, "r.html")["jobs"].take();
    assert_eq!(get_column(&jobs, "source"), [json!(null), json!(1), json!(2), json!(3)]);
    for job in &jobs.as_array().unwrap()[1..] {
        let links = list_nodes(job, "input").into_iter().map(|node| node["reads"].clone()).collect_vec();
        assert_eq!(links, [json!([0]), json!([1])], "{job}");
    }
}

#[test]
fn files_with_run_time_names_are_listed_by_those_names() {
    let sandbox = Sandbox::default();
    sandbox.write("in", (10..50).map(|n| format!("team/u{n}\tlogin\n")).join(""));
    let job = run_and_read_job_report(&sandbox, "PROGRAM=sessions test-program in out");
    let names = (10..42).map(|n| format!("team/u{n}-r-00000")).chain(["…".into()]).collect_vec();
    assert_eq!(get_column(&job["files"], "name"), names);
    assert_eq!([&job["files"][32]["files"], &job["files"][32]["records"]], [8, 8]);
    assert_eq!(list_nodes(&job, "reduce")[0]["tag"], "team/u10-r-00000");
    assert_eq!(job["columns"][3]["boxes"][0]["title"], json!(["reducer", 0]));
}

#[test]
fn a_job_with_only_named_outputs_names_no_part_file() {
    let sandbox = Sandbox::from_script(r"put in 'ERROR\nok\nok\n'");
    let job = run_and_read_job_report(&sandbox, "log-split --match ERROR in out");
    assert_eq!(job["facts"]["mapNamedOutputs"], json!([["match", 1], ["other", 2]]));
    assert!(!job.to_string().contains("part-m"), "{job}");
}

#[test]
fn the_timeline_lists_phases_in_execution_order() {
    const MERGE_ACTIVITY: usize = 3;
    let sandbox = Sandbox::default();
    sandbox.write("in", (0..20_000).map(|n| format!("{n}\n")).join(""));
    let options = format!("--check --no-sync {SHUFFLE_MEMORY}=50000 {MERGE_FACTOR}=2");
    let job = run_and_read_job_report(&sandbox, &format!("kv-text in out {options}"));
    assert_eq!(list_phases(&job), ["splits", "check", "setup", "map", "merge", "reduce", "commit"]);
    assert_eq!(job["facts"]["syncsOutput"], false);
    let timeline = &job["timeline"];
    let slots = timeline["lanes"][0]["slots"].as_array().unwrap();
    let first_merge_slot = slots.iter().position(|slot| slot[MERGE_ACTIVITY] != 0).unwrap() as u64;
    let merge_start_slot = timeline["phases"][4][1].as_u64().unwrap() / timeline["slotNanos"].as_u64().unwrap();
    let reduce_start_slot = timeline["phases"][5][1].as_u64().unwrap() / timeline["slotNanos"].as_u64().unwrap();
    assert!((merge_start_slot..reduce_start_slot).contains(&first_merge_slot), "{timeline}");

    assert_eq!(
        list_phases(&run_and_read_job_report(&sandbox, "kv-text in - --reducers 0")),
        ["splits", "setup", "map", "commit"]
    );
}

#[test]
#[cfg(unix)]
fn the_slowest_and_largest_reducers_are_reported() {
    let sandbox = Sandbox::from_script(r"put in 'a\nb\nb\nc\n'");
    sandbox.write("reducer.sh", "if [ $mapreduce_task_partition = 2 ]; then sleep 3; fi; cat");
    let command =
        "stream-job -input in -output out -mapper cat -files reducer.sh -reducer 'sh reducer.sh' -numReduceTasks 3";
    let job = run_and_read_job_report(&sandbox, command);
    assert_eq!(job["slowestReducer"]["partition"], 2);
    assert!(job["partitions"][2]["nanos"].as_u64().unwrap() >= 3_000_000_000, "{job}");
    let largest_partition_index = sandbox.read_parts("out").iter().position(|part| part.contains('b')).unwrap();
    assert_eq!([&job["largestReducer"]["partition"], &job["largestReducer"]["value"]], [largest_partition_index, 2]);
}

#[test]
#[cfg(unix)]
fn a_combiner_script_is_described_by_its_input_groups_and_its_output() {
    let sandbox = Sandbox::from_script(r"put in 'a\t1\na\t2\nb\t3\n'");
    for (combiner, output_count, first_call) in
        [("cat", 3, "a\n[2, 1] → 2, 1"), ("sed p", 6, "a\n[2, 1] → 2, 2, 1, 1"), ("sed s/a/z/", 3, "a\n[2, 1] → ")]
    {
        let command =
            format!("stream-job -D mapreduce.job.maps=1 -input in -output - -mapper cat -combiner '{combiner}'");
        let job = run_and_read_job_report(&sandbox, &command);
        assert_eq!(["combineIn", "combineGroups", "combineOut"].map(|name| &job["facts"][name]), [3, 2, output_count]);
        assert_eq!(list_texts(&job, "combine")[0], first_call);
        let expected_remark = if combiner == "sed s/a/z/" { json!(["noRecordWithKey"]) } else { Value::Null };
        assert_eq!(list_nodes(&job, "combine")[0]["remark"], expected_remark);
        assert_eq!(list_texts(&job, "shuffle").len(), 2, "{job}");
    }
}

#[test]
#[cfg(unix)]
fn a_script_output_line_is_linked_to_a_key_that_a_space_follows() {
    let sandbox = Sandbox::from_script(r"put in 'a\t1\nb\t2\n'");
    for (fields, expected_sources, is_unmatched) in
        [("$1, $2", [json!([0]), json!([1])], false), ("$2, $1", [json!([]), json!([])], true)]
    {
        sandbox.write("reducer.awk", format!("{{ print {fields} }}\n"));
        let command = "stream-job -files reducer.awk -input in -output - -mapper cat -reducer 'awk -f reducer.awk'";
        let job = run_and_read_job_report(&sandbox, command);
        let sources = list_nodes(&job, "reduce").into_iter().map(|node| node["from"].clone()).collect_vec();
        assert_eq!(sources, expected_sources, "{job}");
        assert_eq!(job["facts"]["hasUnmatchedScriptOutput"], is_unmatched);
    }
}

#[test]
fn omitting_empty_reducers_does_not_make_a_report_incomplete() {
    let sandbox = Sandbox::from_script(r"put in 'a\n'");
    let job = run_and_read_job_report(&sandbox, "word-count in - --reducers 13");
    assert_eq!(job["isComplete"], true, "{job}");
    assert_eq!(job["columns"].as_array().unwrap().last().unwrap()["omitted"], json!([[12, "reducer"]]));
}

#[test]
#[cfg(unix)]
fn all_counters_are_listed_with_their_signs_and_change_no_total() {
    let sandbox = Sandbox::from_script(r"put in 'a\n'");
    let counters =
        (100..350).map(|n| format!("g,n{n},-{n}")).chain(["Map-Reduce Framework,Map output records,7".into()]);
    sandbox.write("counters", counters.map(|counter| format!("reporter:counter:{counter}\n")).join(""));
    let command = "stream-job -input in -output - -files counters -mapper \"sh -c 'cat counters >&2; cat'\"";
    let job = run_and_read_job_report(&sandbox, command);
    let rows = job["counters"].as_array().unwrap().iter().filter(|row| row[0] == "g").cloned().collect_vec();
    assert_eq!(rows, (100..350).map(|n| json!(["g", format!("n{n}"), format!("-{n}")])).collect_vec());
    assert_eq!(job["facts"]["mapOut"], 1);
}
