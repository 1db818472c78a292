//! The life cycle that a job observes is Hadoop's, for any thread count and memory limit: one mapper for each split,
//! one reducer for each partition, and the output of each in order.

use std::collections::BTreeMap;

use fastrand::Rng;
use itertools::Itertools;
use mr_tests::{MERGE_FACTOR, SHUFFLE_MEMORY, SPLIT_SIZE, Sandbox, archive, assert_same_text, get_seeds};

use crate::{generate::choose, reference};

struct Case {
    /// Each file's name and text.
    files: Vec<(String, String)>,
    split_size: usize,
    reducer_count: usize,
    features: Vec<&'static str>,
    options: String,
}

type Record = (String, String);

impl Case {
    fn new(random: &mut Rng, reducer_counts: &[usize], mut features: Vec<&'static str>) -> Self {
        let (max_line_count, key_count) = (choose(random, &[3, 200, 4000, 4000]), choose(random, &[2, 40, 5000]));
        let mut files = Vec::new();
        for number in 0..random.usize(1..5) {
            let mut text = String::new();
            for _ in 0..random.usize(..max_line_count) {
                let key = if random.u8(..4) == 0 { 1 } else { random.usize(..key_count) };
                text += &format!("{}{key}\n", "k".repeat(if key % 97 == 96 { 1500 } else { key % 23 }));
            }
            files.push((format!("{number}.{}", choose(random, &["txt", "txt", "txt", "gz"])), text));
        }
        features.extend(["parallel-mapper", "parallel-reducer"].into_iter().filter(|_| random.bool()));
        let (split_size, reducer_count) = (choose(random, &[1000, 40_000, 1 << 20]), choose(random, reducer_counts));
        let options = format!(
            "--no-sync --reducers {reducer_count} --threads {} {SPLIT_SIZE}={split_size} \
             {SHUFFLE_MEMORY}={} {MERGE_FACTOR}={}",
            choose(random, &[1, 2, 3, 8]),
            choose(random, &[30_000, 300_000, 1 << 30]),
            choose(random, &[2, 100]),
        );
        Self { files, split_size, reducer_count, features, options }
    }

    fn has_feature(&self, name: &str) -> bool {
        self.features.contains(&name)
    }

    /// The records that the mappers of one file write.
    fn compute_map_output(&self, (name, text): &(String, String)) -> Vec<Record> {
        let mut split_offsets = vec![0];
        while !name.ends_with("gz") && (text.len() - split_offsets[split_offsets.len() - 1]) * 10 > self.split_size * 11
        {
            split_offsets.push(split_offsets.len() * self.split_size);
        }
        let (mut records, mut lines) = (Vec::new(), iter_lines_with_offsets(text).peekable());
        for (index, start) in split_offsets.iter().enumerate() {
            let (end, mut count) = (split_offsets.get(index + 1).copied().unwrap_or(text.len()), 0);
            records.push(("map setup".into(), format!("{name}@{start}")));
            while let Some((offset, line)) = lines.next_if(|&(offset, _)| offset <= end) {
                records.push((line.into(), format!("{name}@{start}:{offset}")));
                count += usize::from(!self.has_feature("parallel-mapper"));
            }
            records.push(("map cleanup".into(), format!("{name}@{start}:{count}")));
        }
        records
    }

    /// Each partition's keys with their values, latest first.
    fn compute_partitions(&self) -> Vec<BTreeMap<String, Vec<String>>> {
        let records = self.files.iter().flat_map(|file| self.compute_map_output(file)).collect_vec();
        let sorted_keys = records.iter().map(|(key, _)| key).sorted().collect_vec();
        let mut partitions = vec![BTreeMap::<_, Vec<_>>::new(); self.reducer_count];
        for (key, value) in records.iter().rev() {
            let partition = if self.has_feature("total") {
                sorted_keys.partition_point(|other| *other < key) * self.reducer_count / records.len()
            } else if self.has_feature("by-key") {
                key.len() % self.reducer_count
            } else if self.has_feature("by-value") {
                value.len() % self.reducer_count
            } else {
                reference::compute_partition(key, self.reducer_count)
            };
            partitions[partition].entry(key.clone()).or_default().push(value.clone());
        }
        partitions
    }

    /// The name and text of each file of the output.
    fn compute_expected_output(&self) -> BTreeMap<String, String> {
        let mut output = BTreeMap::new();
        for (number, file) in self.files.iter().enumerate() {
            if self.reducer_count == 0 {
                let text =
                    self.compute_map_output(file).iter().map(|(key, value)| format!("{key}\t{value}\n")).join("");
                output.insert(format!("part-m-{number:05}"), text);
            }
            if self.has_feature("named") && !file.1.is_empty() {
                let text =
                    iter_lines_with_offsets(&file.1).map(|(offset, line)| format!("{line}\t{offset}\n")).join("");
                output.insert(format!("lines-m-{number:05}"), text);
            }
        }
        let partitions = if self.reducer_count == 0 { Vec::new() } else { self.compute_partitions() };
        let mut preceding_record_count = 0;
        for (number, groups) in partitions.iter().enumerate() {
            let (mut text, mut key_count) = (format!("setup\t{number} {preceding_record_count}\n"), 0);
            for (key, values) in groups {
                key_count += usize::from(!self.has_feature("parallel-reducer"));
                text += &format!("{key}\t{preceding_record_count} {key_count} {}\n", values.join(","));
                preceding_record_count += values.len();
            }
            output.insert(format!("part-r-{number:05}"), format!("{text}cleanup\t{number} {key_count}\n"));
            if self.has_feature("named") && !groups.is_empty() {
                output.insert(format!("keys-r-{number:05}"), groups.keys().map(|key| format!("{key}\n")).join(""));
            }
        }
        output
    }

    /// Runs the job into a directory and, if it has no named outputs, to standard output.
    fn check(&self, seed: u64) {
        let sandbox = Sandbox::default();
        for (name, text) in &self.files {
            let bytes =
                if name.ends_with("gz") { archive::compress("gz", text.as_bytes()) } else { text.clone().into() };
            sandbox.write(format!("in/{name}"), bytes);
        }
        let line = format!("env PROGRAM=life-cycle:{} test-program {} in", self.features.join(","), self.options);
        let (expected, context) = (self.compute_expected_output(), format!("seed {seed}: {line}"));
        sandbox.run(&format!("{line} out")).assert_success();
        assert_eq!(sandbox.list_names("out"), format!("_SUCCESS {}", expected.keys().join(" ")), "{context}");
        for (name, text) in &expected {
            assert_same_text(&sandbox.read(&format!("out/{name}")), text, &format!("{context}: {name}"));
        }
        if !self.has_feature("named") {
            assert_same_text(
                &sandbox.run(&format!("{line} -")).assert_success().stdout,
                &expected.values().join(""),
                &context,
            );
        }
        sandbox.assert_entries("in out");
    }
}

fn iter_lines_with_offsets(text: &str) -> impl Iterator<Item = (usize, &str)> {
    text.lines().map(|line| (line.as_ptr().addr() - text.as_ptr().addr(), line))
}

fn check_life_cycle(reducer_counts: &[usize], features: &[&'static str]) {
    for seed in get_seeds(12) {
        // Each test gets cases of its own.
        let random = &mut Rng::with_seed(seed * 1000 + (features.concat().len() * 10 + reducer_counts.len()) as u64);
        Case::new(random, reducer_counts, features.into()).check(seed);
    }
}

#[test]
fn life_cycle_matches_hadoop_with_hash_partitioning() {
    check_life_cycle(&[1, 2, 5, 70], &[]);
}

#[test]
fn life_cycle_matches_hadoop_with_a_key_partitioner() {
    check_life_cycle(&[2, 5, 70], &["by-key"]);
}

#[test]
fn life_cycle_matches_hadoop_with_a_value_partitioner() {
    check_life_cycle(&[2, 5, 70], &["by-value"]);
}

#[test]
fn life_cycle_matches_hadoop_with_a_total_order() {
    check_life_cycle(&[1, 2, 5, 70], &["total"]);
}

#[test]
fn life_cycle_matches_hadoop_without_reducers() {
    check_life_cycle(&[0], &[]);
}

#[test]
fn life_cycle_matches_hadoop_with_named_outputs() {
    check_life_cycle(&[0, 1, 5], &["named"]);
}
