//! `--trace` and `--trace-key`.

use itertools::Itertools;
use mr_tests::{Run, SHUFFLE_MEMORY, SPLIT_SIZE, Sandbox, assert_same_text};

fn run_trace(sandbox: &Sandbox, line: &str) -> String {
    sandbox.run(&format!("{line} - -q --trace")).assert_success().stderr.clone()
}

/// The trace of one of the jobs in `support/traced_job.rs`.
fn run_traced_job(sandbox: &Sandbox, job: &str, arguments: &str) -> String {
    sandbox.run_script(&format!("TRACED_JOB={job} traced-job -q --trace {arguments}")).assert_success().stderr.clone()
}

/// The rows of one stage, with single spaces.
pub fn get_stage_rows(trace: &str, name: &str) -> Vec<String> {
    let lines = trace.lines().skip_while(|line| !line.starts_with(name)).skip(1).take_while(|line| !line.is_empty());
    lines.map(|line| line.split_whitespace().join(" ")).collect()
}

/// Like [`get_stage_rows`], without the rows that only count omissions.
fn get_displayed_rows(trace: &str, name: &str) -> Vec<String> {
    get_stage_rows(trace, name)
        .into_iter()
        .filter(|row| !row.contains(" more ") && !row.contains("not shown"))
        .collect()
}

fn generate_numbers(range: std::ops::Range<u64>) -> String {
    range.map(|number| format!("{}\n", number * 7919 % 100_000)).collect()
}

#[test]
fn shows_every_stage_aligned_and_does_not_change_the_output() {
    let sandbox = Sandbox::from_script(r"put in/课.txt '数据 a\na a\n'; put in/b.txt 'a\n\n'");
    let outcome = sandbox.run("invert-index in - -q --trace --reducers 2");
    outcome.assert_stdout("a\tb.txt->1,课.txt->3\n数据\t课.txt->1\n");
    let expected = "\
INPUT: 2 files, 16 B, in 2 splits
  b.txt   from byte 0   3 bytes  2 lines
  课.txt  from byte 0  13 bytes  2 lines

MAP: 4 lines in, 5 records out
  b.txt   0  a       →  <(a, b.txt), 1>
          2          →  (nothing)
  课.txt  0  数据 a  →  <(数据, 课.txt), 1>
                        <(a, 课.txt), 1>
          9  a a     →  <(a, 课.txt), 1>
                        <(a, 课.txt), 1>

COMBINE: 5 records in, 3 out
  run 1  (a, b.txt)      1       →  1 (no call)
         (a, 课.txt)     [1, 1]  →  2
                         [1, 2]  →  3
         (数据, 课.txt)  1       →  1 (no call)

PARTITION: 2 reducers, by the hash of the key's first field
  a     →  reducer 0
  数据  →  reducer 1

SHUFFLE: 3 records from 1 sorted run into 2 groups, by the key's first field
  reducer 0  a     [<b.txt, 1>, <课.txt, 3>]
  reducer 1  数据  [<课.txt, 1>]

REDUCE: 2 groups in, 2 records out
  reducer 0  a     →  a⇥b.txt->1,课.txt->3
  reducer 1  数据  →  数据⇥课.txt->1

OUTPUT: 2 lines in 2 parts, on standard output
  part-r-00000  1 line  22 bytes
  part-r-00001  1 line  18 bytes
";
    assert_same_text(&outcome.stderr, expected, &outcome.stderr);
}

#[test]
fn a_small_input_in_many_splits_is_combined_in_one_run() {
    let sandbox = Sandbox::default();
    sandbox.write("in", "a\nb\n".repeat(20));
    let trace = run_trace(&sandbox, &format!("anagram in {SPLIT_SIZE}=2"));
    assert!(trace.contains("in 40 splits") && trace.contains("40 records from 1 sorted run"), "{trace}");
}

#[test]
fn reports_no_combiner_no_reducers_and_a_total_order() {
    let sandbox = Sandbox::from_script(r"put in '3\n1\n3\n2\n'");
    let no_combiner_trace = run_trace(&sandbox, "kv-text in --no-combiner");
    assert!(no_combiner_trace.contains("COMBINE: the combiner is turned off\n\n"), "{no_combiner_trace}");
    assert_eq!(get_stage_rows(&no_combiner_trace, "SHUFFLE"), ["1 [1]", "2 [1]", "3 [1, 1]"]);

    let map_only_trace = run_trace(&sandbox, "kv-text in --reducers 0");
    assert!(!map_only_trace.contains("SHUFFLE") && !map_only_trace.contains("COMBINE"), "{map_only_trace}");
    assert_eq!(get_stage_rows(&map_only_trace, "OUTPUT"), ["part-m-00000 4 lines 16 bytes"]);

    let total_order_trace = run_trace(&sandbox, "number-sort in --reducers 2");
    assert_eq!(
        get_stage_rows(&total_order_trace, "REDUCE"),
        ["reducer 0 1 → 1⇥1", "2 → 2⇥2", "reducer 1 3 → 3⇥3", "4⇥3"]
    );
}

#[test]
fn every_shuffled_value_appears_in_an_earlier_stage() {
    let sandbox = Sandbox::default();
    sandbox.write("in", "a\n".repeat(5));
    let job = format!("kv-text in {SHUFFLE_MEMORY}=1");
    assert!(sandbox.run(&format!("{job} -")).get_counter("Combine output records") < 5, "merging combines");
    let trace = run_trace(&sandbox, &job);
    assert!(trace.contains("5 records in, 5 out") && trace.contains("[1, 1, 1, 1, 1]"), "{trace}");
}

#[test]
fn spills_show_each_run_and_the_full_group_key() {
    let sandbox = Sandbox::default();
    sandbox.write("in", "a-rather-long-key-of-30-bytes\n".repeat(3));
    let trace = run_trace(&sandbox, &format!("kv-text in {SHUFFLE_MEMORY}=1"));
    let runs = [1, 2, 3].map(|run| format!("run {run} a-rather-long-key-of-30-bytes 1 → 1 (no call)"));
    assert_eq!(get_stage_rows(&trace, "COMBINE"), runs);
    assert!(trace.contains("[1, 1, 1]\n  Spilled to disk, in all passes: "), "{trace}");
    assert_eq!(get_stage_rows(&trace, "REDUCE"), ["a-rather-long-key-of-30-bytes → a-rather-long-key-of-30-bytes⇥3"]);
}

#[test]
fn each_sampled_key_of_a_large_input_is_traced_to_its_output() {
    let sandbox = Sandbox::default();
    sandbox.write("in", generate_numbers(0..100_000));
    for job in ["number-sort", "kv-text"] {
        let line = format!("{job} in - -q --trace --reducers 3 --threads 3 {SHUFFLE_MEMORY}=200000 {SPLIT_SIZE}=9000");
        let outcome = sandbox.run(&line);
        outcome.assert_success().assert_stderr_contains("A sample: 15 of 100,000 lines");
        let rows = get_displayed_rows(&outcome.stderr, "REDUCE");
        assert_eq!(rows.len(), 15, "{outcome}");
        for row in rows {
            let output_line = row.split_once("→ ").unwrap().1.replace('⇥', "\t");
            assert!(outcome.stdout.lines().contains(&&*output_line), "{row}");
        }
    }
}

#[test]
fn traces_a_key_at_any_input_offset() {
    let sandbox = Sandbox::default();
    sandbox.write("in", generate_numbers(0..100_000) + "-5\n");
    let rare_key_trace = run_trace(&sandbox, "number-sort in --trace-key -5");
    assert!(rare_key_trace.starts_with("Following the key -5: 1 record.\n"), "{rare_key_trace}");
    assert_eq!(
        get_stage_rows(&rare_key_trace, "MAP"),
        ["in 588890 -5 → -5", "… not shown: 100,000 input lines, 100,000 map output records"]
    );
    assert_eq!(get_stage_rows(&rare_key_trace, "REDUCE"), ["-5 → 1⇥-5", "(other groups) → … 100,000 more lines"]);

    sandbox.write("words", "ab a abc\n".repeat(1000));
    let frequent_key_trace = run_trace(&sandbox, "invert-index words --trace-key ab");
    assert!(
        frequent_key_trace.starts_with("Following the key ab: a sample of 60 of its 1,000 records.\n"),
        "{frequent_key_trace}"
    );
    assert_eq!(get_stage_rows(&frequent_key_trace, "COMBINE")[7..9], ["… → 1000", "(1,000 values in, 1 out)"]);
    assert_eq!(get_displayed_rows(&frequent_key_trace, "REDUCE"), ["ab → ab⇥words->1000"]);

    let no_combiner_trace = run_trace(&sandbox, "kv-text words --trace-key ab --no-combiner");
    assert_eq!(get_stage_rows(&no_combiner_trace, "SHUFFLE"), ["ab (1,000 values) [1, 1, 1, 1, 1, 1, 1, 1, …]"]);

    assert!(run_trace(&sandbox, "invert-index words --trace-key b").starts_with("No mapper wrote the key b.\n"));
    sandbox.run("number-sort in out --trace-key five").assert_failure(&["--trace-key five", "type"]);
    sandbox.assert_entries("in words");
}

#[test]
fn truncated_long_keys_are_distinguishable() {
    let sandbox = Sandbox::default();
    let long_key = "长".repeat(100_000);
    sandbox.write("in", format!("{long_key}a\n{long_key}b\n{long_key}a\n"));
    let trace = run_trace(&sandbox, &format!("kv-text in --reducers 65535 --report page {SPLIT_SIZE}=4000000"));
    assert_eq!(get_displayed_rows(&trace, "SHUFFLE").len(), 2, "{trace}");
    assert_eq!(get_stage_rows(&trace, "OUTPUT").len(), 32);
    assert!(trace.len() < 8_000 && sandbox.read("page").len() < 100_000);
}

#[test]
fn control_characters_and_markup_are_escaped() {
    let sandbox = Sandbox::default();
    sandbox.write("in/<b>\u{1b}[31m", "\u{1b}[2J </script> <!-- \u{202e}x\n");
    let outcome = sandbox.parse_command("invert-index in out --trace --report page").run();
    outcome.assert_success().assert_stderr_contains(r"\u{1b}[2J </script> <!-- \u{202e}x");
    let page = sandbox.read("page");
    for text in [&outcome.stderr, &page] {
        assert!(!text.contains(['\u{1b}', '\u{202e}']));
    }
    assert_eq!(["</script>", "<!--", "<b>"].map(|markup| page.matches(markup).count()), [2, 0, 0]);
}

#[test]
fn similar_keys_are_suggested_for_an_unknown_trace_key() {
    let sandbox = Sandbox::from_script("put in/a.txt 'say hello'; put in/b.txt hello");
    let similar_key_trace = run_trace(&sandbox, "index-step-one in --trace-key hello");
    let expected = "No mapper wrote the key hello.\nTry a key such as hello--a.txt or hello--b.txt\n";
    assert!(similar_key_trace.starts_with(expected), "{similar_key_trace}");
    let dissimilar_key_trace = run_trace(&sandbox, "invert-index in --trace-key zebra");
    assert!(dissimilar_key_trace.contains("Try a key such as hello or say\n"), "{dissimilar_key_trace}");
}

#[test]
fn a_struct_shows_its_names_and_groups_by_several_fields() {
    let sandbox = Sandbox::from_script(r"put in 'north\tfig\nnorth\tplum\nsouth\tfig\n'");
    let trace = run_traced_job(&sandbox, "sales", "in -");
    assert_eq!(get_stage_rows(&trace, "MAP")[0], "in 0 north⇥fig → <(shop: north, year: 2020, item: fig), 1>");
    assert_eq!(get_stage_rows(&trace, "SHUFFLE")[0], "(shop: north, year: 2020) [<(item: plum), 1>, <(item: fig), 1>]");
    assert!(trace.contains("by the key's first 2 fields") && trace.contains("by the identity reducer"), "{trace}");
    for (key, record_count) in [
        ("north", 2),
        (r"$'north\t2020'", 2),
        (r"$'north\t2020\tfig'", 1),
        ("'(shop: north, year: 2020)'", 2),
        ("'(shop: south, year: 2020, item: fig)'", 1),
        ("nort", 0),
    ] {
        let key_trace = run_traced_job(&sandbox, "sales", &format!("in - --trace-key {key}"));
        assert_eq!(get_displayed_rows(&key_trace, "MAP").len(), record_count, "{key_trace}");
    }
}

#[test]
fn options_lists_maps_and_bytes_are_displayed_in_output_format() {
    let sandbox = Sandbox::from_script(r"put in '-7\nx\n'");
    let outcome = sandbox.run_script("TRACED_JOB=collections traced-job -q --trace in -");
    outcome.assert_stdout("-7\t1,2\ta:0.5 b:2.0\t2d 37\n\t1,2\ta:0.5 b:2.0\t78\n");
    let rows = ["in 0 -7 → (-7, 1,2, a:0.5 b:2.0, 2d 37)", "3 x → (\"\", 1,2, a:0.5 b:2.0, 78)"];
    assert_eq!(get_stage_rows(&outcome.stderr, "MAP"), rows);
    assert!(!outcome.stderr.to_lowercase().contains("reduce"), "{outcome}");
    for line in outcome.stdout.lines() {
        let key_trace = run_traced_job(&sandbox, "collections", &format!("in - --trace-key='{line}'"));
        assert_eq!(get_displayed_rows(&key_trace, "MAP").len(), 1, "{key_trace}");
    }
}

#[test]
fn each_call_of_the_combiner_is_shown() {
    let sandbox = Sandbox::from_script(r"put in 'a\t60\na\t90\nb\t1\na\t30\n'");
    let calls = ["run 1 a [90, 60] → 75", "[30, 75] → 52", "b 1 → 1 (no call)"];
    assert_eq!(get_stage_rows(&run_traced_job(&sandbox, "mean", "in -"), "COMBINE"), calls);
}

#[test]
fn a_value_partitioner_splits_the_values_of_one_key() {
    let sandbox = Sandbox::from_script(r"put in 'a\t1\na\t-5\na\t2\n'");
    let trace = run_traced_job(&sandbox, "signs", "in -");
    assert_eq!(get_stage_rows(&trace, "COMBINE"), ["run 1 a -5 → -5 (no call)", "a [2, 1] → 3"]);
    assert_eq!(get_stage_rows(&trace, "PARTITION"), ["a [-5] → reducer 0", "a [3] → reducer 1"]);
}

#[test]
fn each_input_names_its_mapper() {
    let sandbox = Sandbox::from_script(r"put numbers 'ab\t5\n'; put lines 'ab\n'");
    let trace = run_traced_job(&sandbox, "two-mappers", "numbers - -Dlines=lines");
    assert_eq!(
        get_stage_rows(&trace, "MAP"),
        ["numbers (mapper 1) 0 ab⇥5 → <ab, 5>", "lines (mapper 2) 0 ab → <ab, 2>"]
    );
}

#[test]
fn whole_files_and_sequence_files_are_records() {
    let sandbox = Sandbox::default();
    sandbox.write("in/a", b"one\n\xfftwo");
    let writer_trace = run_traced_job(&sandbox, "sizes", "in packed");
    assert_eq!(get_stage_rows(&writer_trace, "MAP"), [r"a 0 one\n\xfftwo → <a, 8>"]);
    let file_size = sandbox.path("packed/part-m-00000").metadata().unwrap().len();
    assert_eq!(get_stage_rows(&writer_trace, "OUTPUT"), [format!("part-m-00000 1 record {file_size} bytes")]);
    let reader_trace = run_traced_job(&sandbox, "sequence", "packed -");
    assert!(
        reader_trace.contains("MAP: 1 record in") && get_stage_rows(&reader_trace, "MAP")[0].ends_with(" a⇥8 → <a, 8>"),
        "{reader_trace}"
    );
}

#[test]
fn n_line_splits_are_displayed_for_splittable_and_unsplittable_files() {
    let sandbox = Sandbox::from_script(r"put in 'a\nb\nc\n'; gzip -k in");
    let lines_per_map_option = "-Dmapreduce.input.lineinputformat.linespermap=2";
    let uncompressed_trace = run_traced_job(&sandbox, "n-lines", &format!("in - {lines_per_map_option}"));
    assert!(
        uncompressed_trace.contains("in 2 splits")
            && get_stage_rows(&uncompressed_trace, "INPUT")[0].ends_with("2 lines"),
        "{uncompressed_trace}"
    );
    assert_eq!(get_stage_rows(&uncompressed_trace, "MAP"), ["in 0 a → a", "2 b → b", "4 c → c"]);
    assert_eq!(
        get_stage_rows(&run_traced_job(&sandbox, "n-lines", &format!("in.gz - {lines_per_map_option}")), "MAP").len(),
        3
    );
}

#[test]
fn named_outputs_show_the_file_of_each_line() {
    let sandbox = Sandbox::from_script(r"put in 'a\t1\nb\tx\na\t-2\n'");
    let trace = run_traced_job(&sandbox, "named", "in out");
    assert_eq!(get_stage_rows(&trace, "MAP")[1], "4 b⇥x → bad-m-00000: b⇥x");
    assert_eq!(get_stage_rows(&trace, "REDUCE"), ["a → a⇥1", "negative-r-00000: a⇥-2"]);
    let files = ["part-r-00000 1 line 4 bytes", "bad-m-00000 1 line 4 bytes", "negative-r-00000 1 line 5 bytes"];
    assert_eq!(get_stage_rows(&trace, "OUTPUT"), files);
    assert_eq!(sandbox.list_names("out"), "_SUCCESS bad-m-00000 negative-r-00000 part-r-00000");
}

#[test]
fn a_scripts_lines_are_not_matched_to_its_input() {
    let sandbox = Sandbox::from_script(r"put in 'b\t1\na\t2\n'");
    let outcome = sandbox.run("stream-job -q --trace --report page -input in -output out -mapper cat -reducer cat");
    let trace = &outcome.assert_success().stderr;
    assert_eq!(get_stage_rows(trace, "MAP"), ["in 0 b⇥1", "4 a⇥2", "script → <b, 1>", "<a, 2>"]);
    assert_eq!(get_stage_rows(trace, "REDUCE"), ["script → a⇥2", "b⇥1"]);
    assert!(sandbox.read("page").contains("a⇥2"));
}

#[test]
fn a_line_with_many_words_is_displayed_completely() {
    let sandbox = Sandbox::default();
    sandbox.write("in", (0..130).map(|n| if n < 30 { format!("w{n} ") } else { "the ".into() }).join(""));
    let trace = run_trace(&sandbox, "word-count in --no-combiner");
    assert_eq!(get_stage_rows(&trace, "MAP").len(), 130);
    assert_eq!(get_stage_rows(&trace, "REDUCE").len(), 31);
    let shuffle_text = get_stage_rows(&trace, "SHUFFLE").join(" ");
    assert!(shuffle_text.starts_with(&format!("the [{}]", ["1"; 100].join(", "))), "{trace}");
}

#[test]
#[cfg(unix)]
fn a_large_script_output_is_counted_exactly() {
    let sandbox = Sandbox::default();
    sandbox.write("in", generate_numbers(0..100_000));
    let outcome = sandbox.run("stream-job -q --trace -D mapreduce.job.maps=1 -input in -output out -mapper cat");
    let rows = get_stage_rows(&outcome.assert_success().stderr, "MAP");
    assert_eq!(rows[5..], ["… 99,997 more records", "… not shown: 99,998 input lines"]);
}

#[test]
#[cfg(unix)]
fn a_scripts_key_is_traced_by_its_first_fields_to_its_output_lines() {
    for separator in ['\t', '.'] {
        let sandbox = Sandbox::default();
        let lines = (0..500).map(|n| format!("k{}{separator}{n}{separator}v\n", n / 2));
        sandbox.write("in", lines.collect::<String>());
        let options =
            format!("-D stream.num.map.output.key.fields=2 -D 'stream.map.output.field.separator={separator}'");
        let command = format!("stream-job {options} -input in -output out -mapper cat -reducer cat --trace-key k24 -q");
        let outcome = sandbox.run_script(&command);
        outcome
            .assert_success()
            .assert_stderr_contains("Following the key k24: 2 records.")
            .assert_stderr_contains("no input record is shown");
        let displayed_separator = separator.to_string().replace('\t', "⇥");
        let expected = [
            format!("script → k24{displayed_separator}48⇥v"),
            format!("k24{displayed_separator}49⇥v"),
            "… 498 more lines".into(),
        ];
        assert_eq!(get_stage_rows(&outcome.stderr, "REDUCE"), expected);
    }
}

#[test]
#[cfg(unix)]
fn a_space_separates_the_key_only_in_a_script_output_line_with_a_single_field() {
    let sandbox = Sandbox::from_script(r"put in 'the\t3\nthen\t1\n'");
    for (reducer, expected_rows, is_unmatched) in [
        ("print $1, $2", &["script → the 3⇥", "… 1 more line"][..], false),
        ("print $2, $1", &["script → … 2 more lines"][..], true),
        (r#"print $1 " end\t" $2"#, &["script → … 2 more lines"][..], true),
    ] {
        sandbox.write("reducer.awk", format!("{{ {reducer} }}\n"));
        let scripts = "-files reducer.awk -mapper cat -reducer 'awk -f reducer.awk'";
        let outcome = sandbox.run_script(&format!("stream-job {scripts} -input in -output - --trace-key the -q"));
        let trace = &outcome.assert_success().stderr;
        assert_eq!(get_stage_rows(trace, "REDUCE"), expected_rows, "{trace}");
        assert_eq!(trace.contains("No output line matched."), is_unmatched, "{trace}");
    }
}

#[test]
#[cfg(unix)]
fn a_combiner_that_changes_the_key_writes_no_record_with_that_key() {
    let sandbox = Sandbox::from_script(r"put in 'a\t1\n'");
    let outcome = sandbox.run_script("stream-job -input in -output - -mapper cat -combiner 'sed s/a/z/' -q --trace");
    let trace = &outcome.assert_success().stderr;
    let expected_rows = ["run 1 a [1] → (no record with this key)", "… not shown: 1 output record"];
    assert_eq!(get_stage_rows(trace, "COMBINE"), expected_rows);
    assert_eq!(get_stage_rows(trace, "SHUFFLE"), ["z [1]"]);
}

#[test]
fn an_empty_reducer_is_listed_and_many_are_counted() {
    let sandbox = Sandbox::from_script(r"put in 'a\n'");
    let two_reducer_trace = run_trace(&sandbox, "kv-text in --reducers 2");
    assert_eq!(get_stage_rows(&two_reducer_trace, "SHUFFLE"), ["reducer 0 a [1]", "reducer 1 (no input)"]);
    assert_eq!(get_stage_rows(&two_reducer_trace, "REDUCE"), ["reducer 0 a → a⇥1", "reducer 1 → (nothing)"]);
    let hundred_reducer_trace = run_trace(&sandbox, "kv-text in --reducers 100");
    assert_eq!(get_stage_rows(&hundred_reducer_trace, "REDUCE"), ["reducer 28 a → a⇥1", "… not shown: 99 reducers"]);
}

#[test]
fn right_to_left_text_is_isolated() {
    let sandbox = Sandbox::from_script(r"put in 'سلام\nسلام\n'");
    let trace = run_trace(&sandbox, "kv-text in --trace-key سلام");
    assert_eq!(get_stage_rows(&trace, "REDUCE"), ["\u{2068}سلام\u{2069} → \u{2068}سلام\u{2069}⇥2"]);
    assert_eq!(trace.matches("سلام").count(), trace.matches("\u{2068}سلام\u{2069}").count());
}

#[test]
fn the_documented_trace_matches_the_actual_output() {
    let manual = std::fs::read_to_string(mr_tests::get_project_directory().join("docs/trace-and-report.md")).unwrap();
    let (command, quoted_trace) = manual.split_once("```console\n$ ").unwrap().1.split_once('\n').unwrap();
    let outcome = Sandbox::default().run_script(&format!("cd \"$PROJECT\"; {command}"));
    assert_same_text(&outcome.assert_success().stderr, quoted_trace.split_once("```").unwrap().0, command);
}
