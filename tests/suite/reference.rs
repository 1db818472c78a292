//! Naive reference implementations of the six jobs: map, sort a vector, group, reduce.

use itertools::Itertools;
use unicode_normalization::UnicodeNormalization;

/// An input file's label and lines.
pub type File = (String, Vec<String>);

pub fn split_words(line: &str) -> Vec<String> {
    let words = line.split(|character: char| character.is_whitespace() || character == '\u{feff}');
    words.filter(|word| !word.is_empty()).map(|word| word.nfc().collect()).collect()
}

/// Hadoop's `HashPartitioner` for a `Text`.
pub fn compute_partition(key: &str, reducer_count: usize) -> usize {
    let hash = key.bytes().fold(1i32, |hash, byte| hash.wrapping_mul(31).wrapping_add(byte.cast_signed().into()));
    (hash & i32::MAX) as usize % reducer_count
}

/// Every part file of `job`. The files are in the order of their paths.
pub fn compute_parts(job: &str, files: &[File], reducer_count: usize) -> Vec<String> {
    let lines = files.iter().flat_map(|(label, lines)| lines.iter().map(move |line| (label, line)));
    let mut records = lines.flat_map(|(label, line)| map(job, label, line)).collect_vec();
    records.reverse();
    records.sort_by(|left, right| left.0.cmp(&right.0));
    let mut parts = vec![String::new(); reducer_count];
    for group in records.chunk_by(|left, right| left.0 == right.0) {
        let (key, values) = (&group[0].0, group.iter().map(|record| record.1.as_str()).collect_vec());
        if let Some(value) = reduce(job, &values) {
            parts[compute_partition(key, reducer_count)] += &format!("{key}\t{value}\n");
        }
    }
    parts
}

fn map(job: &str, label: &str, line: &str) -> Vec<(String, String)> {
    let words = split_words(line).into_iter();
    match job {
        "index-step-one" => words.map(|word| (format!("{word}--{label}"), String::new())).collect(),
        "index-step-two" => {
            let Some((key, count)) = words.collect_tuple() else { return Vec::new() };
            let (word, file) = key.rsplit_once("--").unwrap();
            vec![(word.into(), format!("{file}--{count}"))]
        }
        "invert-index" => words.map(|word| (word, label.into())).collect(),
        "kv-text" => words.take(1).map(|word| (word, String::new())).collect(),
        "anagram" => words.map(|word| (word.chars().sorted().collect(), word)).collect(),
        _ => panic!("{job} has no text keys"),
    }
}

fn reduce(job: &str, values: &[&str]) -> Option<String> {
    let values = values.iter();
    match job {
        "index-step-two" => Some(format!("{}  ", values.format(" "))),
        "invert-index" => {
            Some(values.sorted().dedup_with_count().map(|(count, file)| format!("{file}->{count}")).join(","))
        }
        "anagram" => {
            Some(values.unique().collect_vec()).filter(|words| words.len() > 1).map(|words| words.iter().join(","))
        }
        _ => Some(values.len().to_string()),
    }
}

/// The part files of number-sort, joined.
pub fn compute_ranks(files: &[File]) -> String {
    let numbers = files.iter().flat_map(|file| &file.1).flat_map(|line| split_words(line));
    let numbers = numbers.map(|number| number.parse::<i64>().unwrap()).sorted();
    numbers.zip(1..).map(|(number, rank)| format!("{rank}\t{number}\n")).collect()
}
