//! Compares every job with the reference implementation, on random input and with random execution options.

use std::collections::BTreeMap;

use fastrand::Rng;
use itertools::Itertools;
use mr_tests::{Run, Sandbox, archive, assert_same_text, get_seeds};

use crate::{
    generate::{self, choose},
    reference::{self, File},
};

/// Generates up to four files, some of them compressed, or else standard input.
fn generate_files(random: &mut Rng, job: &str) -> Vec<File> {
    // Only step two takes a NUL as a character.
    let with_nuls = job == "index-step-two" && random.bool();
    let vocabulary = generate::generate_vocabulary(random, with_nuls);
    let labels = match random.u8(..6) {
        0 => vec!["stdin".into()],
        _ => ["a", "a/b", "ab", "é"][..random.usize(1..=4)]
            .iter()
            .map(|name| {
                format!("{name}.{}", choose(random, &["txt", "txt", "txt", "txt", "gz", "bz2", "zst", "deflate"]))
            })
            .collect_vec(),
    };
    let generate_file = |label| {
        let line_count = choose(random, &[0, 1, 10, 100, 100, 1000]);
        (label, (0..line_count).map(|_| generate::generate_line(random, job, &vocabulary)).collect())
    };
    labels.into_iter().map(generate_file).collect()
}

fn assert_matches_reference(job: &str) {
    for seed in get_seeds(25) {
        let random = &mut Rng::with_seed(seed ^ (job.len() as u64) << 32);
        let (sandbox, files) = (Sandbox::default(), generate_files(random, job));
        let (mut input, mut stdin, mut input_size) = ("in", String::new(), 0);
        for (label, lines) in &files {
            let text = generate::generate_text(random, lines);
            input_size += text.len();
            match label.rsplit_once('.') {
                None => (input, stdin) = ("-", text),
                Some((_, "txt")) => sandbox.write(format!("in/{label}"), text),
                Some((_, suffix)) => sandbox.write(format!("in/{label}"), archive::compress(suffix, text.as_bytes())),
            }
        }
        for output_directory in ["out1", "out2"] {
            let reducer_count = choose(random, &[1, 1, 2, 7, 300]);
            let combiner = choose(random, &["", "--no-combiner"]);
            let line = format!(
                "{job} {} {combiner} --reducers {reducer_count} {input} {output_directory}",
                generate::generate_execution_options(random, input_size)
            );
            let context = format!("seed {seed}: {line}");
            println!("{context}");
            let outcome = sandbox.parse_command(&line).run_with_stdin(stdin.as_bytes());
            let lines: usize = files.iter().map(|file| file.1.len()).sum();
            assert_eq!(outcome.assert_success().get_counter("Map input records"), lines as u64, "{context}");

            let parts = sandbox.read_parts(output_directory);
            assert_eq!(parts.len(), reducer_count, "{context}");
            assert_eq!(
                outcome.get_counter("Reduce output records"),
                parts.concat().matches('\n').count() as u64,
                "{context}"
            );
            if job == "number-sort" {
                assert_same_text(&parts.concat(), &reference::compute_ranks(&files), &context);
                sandbox
                    .parse_command(&format!(
                        "{job} --no-sync --reducers {reducer_count} {input} {output_directory}-plain"
                    ))
                    .run_with_stdin(stdin.as_bytes())
                    .assert_success();
                assert!(
                    parts == sandbox.read_parts(&format!("{output_directory}-plain")),
                    "the parts are cut elsewhere: {context}"
                );
            } else {
                let expected = reference::compute_parts(job, &files, reducer_count);
                parts.iter().zip(expected).for_each(|(part, expected)| assert_same_text(part, &expected, &context));
            }
        }
    }
}

#[test]
fn index_step_one_matches_the_reference() {
    assert_matches_reference("index-step-one");
}

#[test]
fn index_step_two_matches_the_reference() {
    assert_matches_reference("index-step-two");
}

#[test]
fn invert_index_matches_the_reference() {
    assert_matches_reference("invert-index");
}

#[test]
fn kv_text_matches_the_reference() {
    assert_matches_reference("kv-text");
}

#[test]
fn anagram_matches_the_reference() {
    assert_matches_reference("anagram");
}

#[test]
fn number_sort_matches_the_reference() {
    assert_matches_reference("number-sort");
}

#[test]
fn the_pipeline_preserves_any_word_and_any_file_name() {
    const NAME_PARTS: [&str; 15] =
        ["-", "--", "\\", "\\-", " ", "\t", "\n", "\r", "a", "t", "1", ",", "*", "中", "\u{a0}"];
    for seed in get_seeds(25) {
        let random = &mut Rng::with_seed(seed);
        let (sandbox, vocabulary) = (Sandbox::default(), generate::generate_vocabulary(random, false));
        let names = (0..8)
            .map(|_| (0..random.usize(1..5)).map(|_| choose(random, &NAME_PARTS)).join(""))
            .unique()
            .collect_vec();
        let mut index: BTreeMap<String, Vec<String>> = BTreeMap::new();
        for name in names {
            let text = (0..10).map(|_| generate::generate_line(random, "index-step-one", &vocabulary)).join("\n");
            sandbox.write(format!("in/{name}"), " ".repeat(8 << 10) + &text);
            let label = name.replace('\\', r"\\").replace('\t', r"\t").replace('\n', r"\n").replace('\r', r"\r");
            for (word, count) in reference::split_words(&text).into_iter().counts() {
                index.entry(word).or_default().push(format!("{label}-->{count} "));
            }
        }
        println!("seed {seed}");
        let outcome = sandbox.run("run-pipeline.sh --style arrow in -");
        // No label holds a `>`, so each entry ends at the first space after one.
        let parse_entries = |mut list: &str| {
            let mut entries = Vec::new();
            while let Some(arrow_index) = list.find('>') {
                let (entry, rest) = list.split_at(arrow_index + list[arrow_index..].find(' ').unwrap() + 1);
                entries.push(entry.to_owned());
                list = rest;
            }
            entries.into_iter().sorted().collect_vec()
        };
        let lines = outcome.assert_success().stdout.lines().map(|line| line.split_once('\t').unwrap());
        let actual = lines.map(|(word, list)| (word.to_owned(), parse_entries(list))).collect_vec();
        index.values_mut().for_each(|entries| entries.sort());
        itertools::assert_equal(actual, index);
    }
}

#[test]
fn bad_records_are_reported_with_their_line_number() {
    for seed in get_seeds(40) {
        let random = &mut Rng::with_seed(seed);
        let (sandbox, mut bad_records, mut valid_count) = (Sandbox::default(), Vec::new(), 0);
        for name in ["in/a", "in/b.gz", "in/c"] {
            let bad_record_interval = choose(random, &[10, 300, 10_000]);
            let generate_line = |number| match random.u32(..bad_record_interval) {
                0 => {
                    bad_records.push(format!("{name}, line {number}: \"x{number}\""));
                    format!("x{number}")
                }
                1..4 => String::new(),
                _ => {
                    valid_count += 1;
                    random.u32(..).to_string()
                }
            };
            let lines = (1..300).map(generate_line).collect_vec();
            let text = generate::generate_text(random, &lines).into_bytes();
            sandbox.write(name, if name.ends_with(".gz") { archive::compress("gz", &text) } else { text });
        }
        println!("seed {seed}");
        let execution_options = generate::generate_execution_options(random, 0);
        if let Some(first_bad_record) = bad_records.first() {
            sandbox
                .run(&format!("number-sort {execution_options} in out"))
                .assert_failure(&[first_bad_record, "--skip-bad-records"]);
        }
        let outcome = sandbox.run(&format!("number-sort {execution_options} --skip-bad-records in -"));
        assert_eq!(outcome.assert_success().stdout.lines().count(), valid_count);
        assert_eq!(outcome.get_counter("Bad records skipped"), bad_records.len() as u64);
        assert_eq!(outcome.stderr.matches(", line ").count(), bad_records.len().min(5));
        bad_records.iter().take(5).for_each(|record| _ = outcome.assert_stderr_contains(record));
    }
}
