//! The rule of `--report` and `--trace`, on random jobs: whatever is displayed is in the input and the output files, and
//! in each stage the displayed records and the marked omissions add up to the total. The counts of map output
//! records, groups and values are computed from the input.

use std::collections::BTreeMap;

use fastrand::Rng;
use itertools::Itertools;
use mr_tests::{SHUFFLE_MEMORY, SPLIT_SIZE, Sandbox, get_seeds};
use serde_json::Value;

use crate::{
    report::{get_column, list_nodes, read_report_data},
    trace::get_stage_rows,
};

/// The lines of each file in the output directory, keyed by name, with `⇥` for a tab.
type OutputFiles = BTreeMap<String, Vec<String>>;

/// A reference implementation of the map side of a command's first job.
#[derive(Clone, Copy)]
struct JobModel {
    /// Returns the map output keys of an input line. A line without any is written to a named output.
    list_keys: fn(&str) -> Vec<&str>,
    /// Returns how many copies of each record with a key the combiner script writes.
    count_copies: fn(&str) -> usize,
}

const WORD_MODEL: JobModel = JobModel { list_keys: list_words, count_copies: |_| 1 };
const FIRST_FIELD_MODEL: JobModel = JobModel { list_keys: list_key_of_numeric_line, ..WORD_MODEL };

fn list_words(line: &str) -> Vec<&str> {
    line.split_whitespace().collect()
}

fn list_key_of_numeric_line(line: &str) -> Vec<&str> {
    line.split_once('\t').filter(|(_, value)| value.parse::<i64>().is_ok()).map(|(key, _)| key).into_iter().collect()
}

/// Each line is a word, a tab and a number, followed by up to `max_word_count` more words.
fn generate_input(random: &mut Rng, line_count: usize, key_count: usize, max_word_count: usize) -> String {
    let mut input = String::new();
    for _ in 0..line_count {
        let number = if random.u8(..8) == 0 { -random.i32(1..9) } else { random.i32(0..9) };
        input += &format!("w{}\t{number}", random.usize(..key_count));
        for _ in 0..random.usize(..=max_word_count) {
            input += &format!(" w{}", random.usize(..key_count));
        }
        input.push('\n');
    }
    input
}

/// Yields each seed with each reducer count from 0 to 9, and a generator for that pair.
fn iter_cases(seed_count: u64) -> impl Iterator<Item = (u64, u64, Rng)> {
    let cases = get_seeds(seed_count).cartesian_product(0..=9_u64);
    cases.map(|(seed, reducer_count)| (seed, reducer_count, Rng::with_seed(seed * 10 + reducer_count)))
}

struct RandomRun {
    input: String,
    options: String,
    traces_key: bool,
    /// Whether the input is small enough that every record must be displayed.
    is_small: bool,
}

impl RandomRun {
    fn generate(random: &mut Rng, has_words: bool) -> Self {
        let line_count = [0, 1, 6, 12, 150, 900][random.usize(..6)];
        let (key_count, max_word_count) = ([1, 5, 300][random.usize(..3)], if has_words { 9 } else { 0 });
        let input = generate_input(random, line_count, key_count, max_word_count);
        let traces_key = random.u8(..4) == 0;
        let options = [
            (traces_key, "--trace-key w0".into()),
            (random.bool(), format!("{SPLIT_SIZE}={}", input.len() / 3 + 1)),
            (random.u8(..3) == 0, format!("{SHUFFLE_MEMORY}={}", input.len() + 200)),
            (random.u8(..3) == 0, "--threads 3".into()),
        ];
        let options = options.into_iter().filter_map(|(is_set, option)| is_set.then_some(option)).join(" ");
        Self { input, options, traces_key, is_small: line_count <= 12 }
    }

    /// Runs `command`, which reads `in` and writes `out`, and checks its report and its trace. Returns the report's jobs.
    fn check(&self, command: &str, model: JobModel, seed: u64) -> Vec<Value> {
        let (sandbox, command) = (Sandbox::default(), format!("{command} -q --trace --report r.html {}", self.options));
        println!("seed {seed}: {command}");
        sandbox.write("in", &self.input);
        let outcome = sandbox.run_script(&command);
        let trace = &outcome.assert_success().stderr;
        let jobs = read_report_data(&sandbox, "r.html")["jobs"].as_array().unwrap().clone();

        assert_eq!(jobs[0]["facts"]["mapIn"], self.input.lines().count());
        for node in list_nodes(&jobs[0], "input") {
            let offset: usize = node["tag"].as_str().unwrap()[1..].parse().unwrap();
            assert_eq!(node["text"], self.input[offset..].lines().next().unwrap().replace('\t', "⇥"));
        }
        check_map_counts(&jobs[0], &self.input, model);
        check_group_counts(&jobs[0], &self.input, model);
        for job in &jobs {
            check_stage_totals(job);
            assert!(self.traces_key || !self.is_small || job["isComplete"] == true, "{job}");
            let reducer_count = to_count(&job["facts"]["reducers"]);
            if !self.traces_key && reducer_count > 0 {
                assert_eq!(get_stage(job, "reduce")["boxes"].as_array().unwrap().len(), reducer_count, "{job}");
            }
        }
        let (last_job, files) = (&jobs[jobs.len() - 1], read_output_files(&sandbox));
        check_map_output(last_job, &files);
        check_output(last_job, &files);
        check_trace(trace.rsplit("\nStep ").next().unwrap(), last_job, &files);
        jobs
    }
}

fn read_output_files(sandbox: &Sandbox) -> OutputFiles {
    let names = sandbox.list_names("out");
    let names = names.split(' ').filter(|name| !name.starts_with(['_', '.']));
    let read_lines = |name| sandbox.read(&format!("out/{name}")).lines().map(|line| line.replace('\t', "⇥")).collect();
    names.map(|name| (name.to_owned(), read_lines(name))).collect()
}

fn to_count(value: &Value) -> usize {
    value.as_u64().unwrap().try_into().unwrap()
}

fn get_stage<'a>(job: &'a Value, stage: &str) -> &'a Value {
    job["columns"].as_array().unwrap().iter().find(|column| column["stage"] == stage).unwrap_or(&Value::Null)
}

/// Returns the number of items that `nodes` display or mark as omitted.
fn count_items<'a>(nodes: impl IntoIterator<Item = &'a Value>) -> usize {
    let count_node_items = |node: &Value| match node["remark"][0].as_str() {
        Some("more") => to_count(&node["remark"][1]),
        Some("nothing" | "noInput") => 0,
        _ => 1,
    };
    nodes.into_iter().map(count_node_items).sum()
}

/// Returns the sum of the amounts below a stage's column whose noun is one of `nouns`.
fn count_omitted_items(job: &Value, stage: &str, units: &[&str]) -> usize {
    let amounts = get_stage(job, stage)["omitted"].as_array().unwrap().iter();
    amounts.filter(|amount| units.contains(&amount[1].as_str().unwrap())).map(|amount| to_count(&amount[0])).sum()
}

fn count_named_output_records(job: &Value, statistic_name: &str) -> usize {
    job["facts"][statistic_name].as_array().unwrap().iter().map(|output| to_count(&output[1])).sum()
}

/// Compares the map output record count, in total and for each displayed input line, with that of `model`.
fn check_map_counts(job: &Value, input: &str, model: JobModel) {
    assert_eq!(job["facts"]["mapOut"], input.lines().flat_map(model.list_keys).count(), "{job}");
    if job["facts"]["hasAsynchronousOutput"] == true {
        return;
    }
    let (map_nodes, is_traced) = (list_nodes(job, "map"), job["sample"]["selection"] == "tracedKey");
    for (index, input_node) in list_nodes(job, "input").into_iter().enumerate() {
        let line = input_node["text"].as_str().unwrap().replace('⇥', "\t");
        let key_count = (model.list_keys)(&line).into_iter().filter(|key| !is_traced || *key == "w0").count();
        let output_nodes = map_nodes.iter().copied().filter(|node| node["from"][0] == index);
        assert_eq!(count_items(output_nodes), key_count.max(1), "{input_node} in {job}");
    }
}

/// Compares the group count, and the value count of each displayed group, with those of `model`.
fn check_group_counts(job: &Value, input: &str, model: JobModel) {
    let statistics = &job["facts"];
    if statistics["reducers"] == 0 {
        return;
    }
    let keys = input.lines().flat_map(model.list_keys);
    let value_counts = keys.flat_map(|key| std::iter::repeat_n(key, (model.count_copies)(key))).counts();
    assert_eq!(statistics["groups"], value_counts.len(), "{job}");
    // The value count after a summing combiner depends on the runs, but the sum of the values does not.
    let has_partial_sums = statistics["runsCombiner"] == true && statistics["isSpillCombiner"] == false;
    assert!(has_partial_sums || statistics["reduceIn"] == value_counts.values().sum::<usize>(), "{job}");
    for node in list_nodes(job, "shuffle") {
        let Some((key, list)) = node["text"].as_str().unwrap().split_once(" [") else { continue };
        let values = list.trim_end_matches(']').split(", ");
        let actual_count = match (has_partial_sums, node["remark"].is_null()) {
            (true, true) => values.map(|value| value.parse::<usize>().unwrap()).sum::<usize>(),
            (true, false) => continue,
            (false, true) => values.count(),
            (false, false) => to_count(&node["remark"][1]),
        };
        assert_eq!(Some(&actual_count), value_counts.get(key), "{node} in {job}");
    }
}

fn check_stage_totals(job: &Value) {
    let get_statistic = |name: &str| to_count(&job["facts"][name]);
    let count_stage_items =
        |stage, units: &[&str]| count_items(list_nodes(job, stage)) + count_omitted_items(job, stage, units);
    assert_eq!(count_stage_items("input", &["input line", "input record"]), get_statistic("mapIn"), "{job}");
    let map_output_count = get_statistic("mapOut") + count_named_output_records(job, "mapNamedOutputs");
    assert_eq!(count_stage_items("map", &["map output record", "named output record"]), map_output_count, "{job}");
    if job["facts"]["runsCombiner"] == true {
        let count_inputs = |node: &Value| match node["remark"][0].as_str() {
            Some("combined") => to_count(&node["remark"][1]),
            _ => node["from"].as_array().unwrap().len(),
        };
        let displayed_count: usize = list_nodes(job, "combine").into_iter().map(count_inputs).sum();
        assert_eq!(
            displayed_count + count_omitted_items(job, "combine", &["input record"]),
            get_statistic("mapOut"),
            "{job}"
        );
    }
    if get_statistic("reducers") == 0 {
        return;
    }
    assert_eq!(count_stage_items("shuffle", &["group"]), get_statistic("groups"), "{job}");
    assert_eq!(
        count_stage_items("reduce", &["line", "record"]),
        get_statistic("outputRecords") - count_named_output_records(job, "mapNamedOutputs")
    );
    for stage in ["shuffle", "reduce"] {
        let box_count = get_stage(job, stage)["boxes"].as_array().unwrap().len();
        assert_eq!(box_count + count_omitted_items(job, stage, &["reducer"]), get_statistic("reducers"), "{job}");
    }
    if job["isComplete"] == true {
        let count_values =
            |node: &&Value| node["text"].as_str().unwrap().split(", ").filter(|text| !text.is_empty()).count();
        assert_eq!(
            list_nodes(job, "shuffle").iter().map(count_values).sum::<usize>(),
            get_statistic("reduceIn"),
            "{job}"
        );
    }
}

/// Checks that the mappers' files contain the displayed records in order: those of named outputs, and all those of a
/// map-only job.
fn check_map_output(job: &Value, files: &OutputFiles) {
    let is_map_only = job["facts"]["reducers"] == 0;
    let format_record = |line: &str| {
        let (key, value) = line.split_once('⇥').unwrap_or((line, ""));
        format!("<{key}, {}>", if value.is_empty() { r#""""# } else { value })
    };
    let mut displayed_count = 0;
    for mapper_box in get_stage(job, "map")["boxes"].as_array().unwrap() {
        let mut remaining_lines: BTreeMap<_, _> =
            files.iter().map(|(name, lines)| (name.as_str(), lines.iter())).collect();
        for node in mapper_box["nodes"].as_array().unwrap().iter().filter(|node| node["remark"].is_null()) {
            let (tag, text) = (node["tag"].as_str().unwrap(), node["text"].as_str().unwrap());
            if !tag.is_empty() {
                assert!(remaining_lines.get_mut(tag).unwrap().any(|line| line == text), "{node} in {job}");
            } else if is_map_only {
                let lines = remaining_lines.get_mut(mapper_box["title"][2].as_str().unwrap()).unwrap();
                assert!(lines.any(|line| format_record(line.as_str()) == text), "{node} in {job}");
            }
            displayed_count += 1;
        }
    }
    if is_map_only && job["isComplete"] == true {
        assert_eq!(displayed_count, files.values().map(Vec::len).sum::<usize>(), "{job}");
    }
}

fn check_output(job: &Value, files: &OutputFiles) {
    let rows = get_column(&job["files"], "name").into_iter().zip(get_column(&job["files"], "records"));
    let rows: BTreeMap<_, _> =
        rows.map(|(name, count)| (name.as_str().unwrap().to_owned(), to_count(&count))).collect();
    assert_eq!(rows, files.iter().map(|(name, lines)| (name.clone(), lines.len())).collect());
    for mapper_box in get_stage(job, "map")["boxes"].as_array().unwrap() {
        assert!(mapper_box["title"][2].as_str().is_none_or(|name| files.contains_key(name)), "{job}");
    }

    let Some(boxes) = get_stage(job, "reduce")["boxes"].as_array() else { return };
    let groups = list_nodes(job, "shuffle");
    for (reducer_box, shuffle_box) in boxes.iter().zip(get_stage(job, "shuffle")["boxes"].as_array().unwrap()) {
        let (nodes, suffix) =
            (reducer_box["nodes"].as_array().unwrap(), format!("{:05}", to_count(&shuffle_box["title"][1])));
        let reducer_files = files.iter().filter(|(name, _)| name.ends_with(&suffix) && !name.contains("-m-"));
        let reducer_lines = reducer_files.flat_map(|(_, lines)| lines).collect_vec();
        assert_eq!(count_items(nodes), reducer_lines.len(), "{job}");
        // Every job here writes at least one line for each group.
        let group_count = reducer_lines.iter().map(|line| line.split('⇥').next()).unique().count();
        assert_eq!(count_items(shuffle_box["nodes"].as_array().unwrap()), group_count, "{job}");

        let mut remaining_lines: BTreeMap<_, _> =
            files.iter().map(|(name, lines)| (name.as_str(), lines.iter())).collect();
        for node in nodes.iter().filter(|node| node["remark"].is_null()) {
            let name = node["tag"].as_str().filter(|tag| !tag.is_empty()).or(reducer_box["title"][1].as_str());
            let text = node["text"].as_str().unwrap();
            assert!(remaining_lines.get_mut(name.unwrap()).unwrap().any(|line| line == text), "{node} in {job}");
            // Every job here writes lines that start with their key.
            let sources = node["from"].as_array().unwrap();
            for group in sources.iter().map(|index| groups[to_count(index)]["text"].as_str().unwrap()) {
                assert_eq!(group.split(" [").next(), text.split('⇥').next(), "{job}");
            }
            assert!(job["isComplete"] == false || sources.len() == 1, "{node} in {job}");
        }
    }
}

/// Returns the number of items that the trace's `stage` displays, in rows that satisfy `is_item`, or marks as omitted.
fn count_trace_items(trace: &str, stage: &str, units: &[&str], is_item: impl Fn(&str) -> bool) -> usize {
    let parse_count = |text: &str| text.split(' ').next().unwrap().replace(',', "").parse::<usize>().unwrap();
    let count_row_items = |row: &String| match row.strip_prefix("… not shown: ") {
        Some(amounts) => {
            amounts.split(", ").filter(|amount| units.iter().any(|unit| amount.contains(unit))).map(parse_count).sum()
        }
        None if row.contains(" more ") => parse_count(row.rsplit("… ").next().unwrap()),
        None => usize::from(is_item(row)),
    };
    get_stage_rows(trace, stage).iter().map(count_row_items).sum()
}

fn check_trace(trace: &str, job: &Value, files: &OutputFiles) {
    let get_statistic = |name: &str| to_count(&job["facts"][name]);
    let is_record = |row: &str| row.contains('<') || row.contains("-m-");
    let map_output_count = get_statistic("mapOut") + count_named_output_records(job, "mapNamedOutputs");
    assert_eq!(count_trace_items(trace, "MAP", &["output record"], is_record), map_output_count, "{trace}");
    if get_statistic("reducers") > 0 {
        let group_count = count_trace_items(trace, "SHUFFLE", &["group"], |row| row.contains('['));
        assert_eq!(group_count, get_statistic("groups"), "{trace}");
        let line_count: usize =
            files.iter().filter(|(name, _)| !name.contains("-m-")).map(|(_, lines)| lines.len()).sum();
        assert_eq!(count_trace_items(trace, "REDUCE", &["line"], |row| row.contains('⇥')), line_count, "{trace}");
    }
}

/// Returns a `stream-job` command whose mapper writes each word as a key.
#[cfg(unix)]
fn format_script_command(options: &str, reducer_count: u64) -> String {
    let mapper = r#"'awk "{ for (i = 1; i <= NF; i++) print $i }"'"#;
    format!("stream-job -input in -output out -mapper {mapper} {options} -numReduceTasks {reducer_count}")
}

#[test]
fn rust_job_report_matches_its_input_and_output() {
    for (seed, reducer_count, mut random) in iter_cases(3) {
        let run = RandomRun::generate(&mut random, true);
        let combiner_option = if random.bool() { "" } else { "--no-combiner" };
        run.check(&format!("word-count in out --reducers {reducer_count} {combiner_option}"), WORD_MODEL, seed);
    }
}

#[test]
#[cfg(unix)]
fn script_job_report_matches_its_input_and_output() {
    for (seed, reducer_count, mut random) in iter_cases(3) {
        let run = RandomRun::generate(&mut random, true);
        let (combiner, model) = [
            ("", WORD_MODEL),
            ("-combiner cat", WORD_MODEL),
            ("-combiner 'sed p'", JobModel { count_copies: |_| 2, ..WORD_MODEL }),
            ("-combiner 'sed /1/d'", JobModel { count_copies: |key| usize::from(!key.contains('1')), ..WORD_MODEL }),
        ][random.usize(..4)];
        let reducer = ["cat", "uniq"][random.usize(..2)];
        run.check(&format_script_command(&format!("{combiner} -reducer {reducer}"), reducer_count), model, seed);
    }
}

#[test]
fn large_input_report_matches_its_input_and_output() {
    for seed in get_seeds(1) {
        let input = generate_input(&mut Rng::with_seed(seed), 11_000, 300, 9);
        assert!(input.len() > 256 << 10);
        let options = format!("--threads 3 {SPLIT_SIZE}={}", input.len() / 3 + 1);
        let run = RandomRun { input, options, traces_key: false, is_small: false };
        for command in [
            "word-count in out --reducers 0".to_owned(),
            "word-count in out --reducers 3".to_owned(),
            #[cfg(unix)]
            format_script_command("-reducer uniq", 3),
        ] {
            let jobs = run.check(&command, WORD_MODEL, seed);
            assert!((1..=15).contains(&to_count(&jobs[0]["sample"]["inputs"])), "{}", jobs[0]);
        }
    }
}

#[test]
fn named_output_report_matches_the_output_files() {
    for (seed, reducer_count, mut random) in iter_cases(2) {
        let mut run = RandomRun::generate(&mut random, false);
        // The mapper writes a line without a number to its named output.
        run.input = run.input.replace("\t7", "\tx");
        run.check(&format!("TRACED_JOB=named traced-job in out --reducers {reducer_count}"), FIRST_FIELD_MODEL, seed);
    }
}

#[test]
fn chain_report_matches_its_output_and_links_its_jobs() {
    for (seed, reducer_count, mut random) in iter_cases(1) {
        let command = format!("TRACED_JOB=chain traced-job in out --reducers {reducer_count}");
        let jobs = RandomRun::generate(&mut random, false).check(&command, FIRST_FIELD_MODEL, seed);
        for (source, job) in jobs.iter().tuple_windows() {
            assert_eq!(job["source"], source["step"]);
            let last_stage = if source["facts"]["reducers"] == 0 { "map" } else { "reduce" };
            // In this chain a record keeps its key, which may be in angle brackets.
            let get_key = |node: &Value| {
                node["text"].as_str().unwrap().trim_start_matches('<').split([',', '⇥']).next().unwrap().to_owned()
            };
            let output_nodes = list_nodes(source, last_stage);
            for node in list_nodes(job, "input") {
                let same_key_outputs = output_nodes.iter().filter(|output| get_key(output) == get_key(node));
                let expected_lines = same_key_outputs.map(|output| output["line"].clone()).collect_vec();
                assert_eq!(node["reads"], Value::Array(expected_lines), "{source}\n{job}");
            }
        }
    }
}
