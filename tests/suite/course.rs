//! The programs of the course, against references that work in memory and share no code with them.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet},
    fs,
};

use fastrand::Rng;
use itertools::{Itertools, iproduct};
use mr_tests::{SHUFFLE_MEMORY, SPLIT_SIZE, Sandbox, archive, assert_same_text, get_project_directory, get_seeds};

/// Random input in the directory `in`, and the program's expected output.
struct Case {
    sandbox: Sandbox,
    random: Rng,
    /// The program's own options.
    options: String,
    /// The lines of the output, with one reducer.
    expected: Vec<String>,
}

impl Case {
    fn new(seed: u64) -> Self {
        Self { sandbox: Sandbox::default(), random: Rng::with_seed(seed), options: String::new(), expected: Vec::new() }
    }

    /// Returns one of `count` names. Some are prefixes of others, and some are not ASCII.
    fn generate_name(&mut self, count: usize) -> String {
        let number = self.random.usize(..count);
        format!("{}{}", ["a", "B", "é", "猫"][number % 4], number / 4 * 5)
    }

    fn generate_names(&mut self, max_count: usize, count: usize) -> Vec<String> {
        (0..self.random.usize(..=max_count)).map(|_| self.generate_name(count)).collect()
    }

    fn generate_rows<T>(&mut self, max_count: usize, mut generate_row: impl FnMut(&mut Self) -> T) -> Vec<T> {
        (0..self.random.usize(max_count / 4..=max_count)).map(|_| generate_row(self)).collect()
    }

    /// Writes `lines` in order to three files in `directory`, with LF or CRLF.
    fn write_input(&mut self, directory: &str, lines: &[String]) {
        for (number, lines) in lines.chunks(lines.len().div_ceil(3)).enumerate() {
            let line_end = if self.random.bool() { "\n" } else { "\r\n" };
            self.sandbox.write(format!("{directory}/{number}.txt"), lines.join(line_end) + line_end);
        }
    }

    /// Like `write_input`, but adds blank lines, and spaces around the lines and their separators.
    fn write_padded_input(&mut self, directory: &str, lines: impl IntoIterator<Item = String>) {
        let mut padded_lines = Vec::new();
        for line in lines {
            match self.random.u8(..10) {
                0 => padded_lines.extend([String::new(), line, "  ".into()]),
                1 => padded_lines
                    .push(format!(" {} ", line.replace('\t', " \t ").replace(',', " , ").replace(':', " : "))),
                _ => padded_lines.push(line),
            }
        }
        self.write_input(directory, &padded_lines);
    }

    fn generate_settings(&mut self) -> String {
        let random = &mut self.random;
        let split_size = random.choice([97, 400, 1 << 20]).unwrap();
        let shuffle_memory = random.choice([2000, 20_000, 1 << 26]).unwrap();
        let combiner = if random.u8(..4) == 0 { "--no-combiner" } else { "" };
        let thread_count = random.u8(1..=4);
        format!("--threads {thread_count} {SPLIT_SIZE}={split_size} {SHUFFLE_MEMORY}={shuffle_memory} {combiner}")
    }

    fn run(&self, program: &str, settings: &str) {
        self.sandbox
            .run(&format!("{program} -q --no-sync --overwrite {} {settings} in out", self.options))
            .assert_success();
    }

    /// The text of the output's files whose names start with `prefix`.
    fn read_output(&self, prefix: &str) -> String {
        let names = self.sandbox.list_names("out");
        let names = names.split(' ').filter(|name| name.starts_with(prefix));
        names.map(|name| self.sandbox.read(&format!("out/{name}"))).collect()
    }
}

fn join_lines(lines: impl IntoIterator<Item: AsRef<str>>) -> String {
    lines.into_iter().map(|line| format!("{}\n", line.as_ref())).collect()
}

fn generate_word_count_case(case: &mut Case) {
    let lines = case.generate_rows(200, |case| case.generate_names(8, 60));
    case.write_padded_input("in", lines.iter().map(|words| words.join(" ")));
    let counts = lines.iter().flatten().sorted().dedup_with_count();
    case.expected = counts.map(|(count, word)| format!("{word}\t{count}")).collect();
}

fn generate_phone_number(case: &mut Case) -> String {
    format!("{}{}", case.random.u32(134..141), case.random.u32(..12))
}

fn generate_flow_sum_case(case: &mut Case) {
    let rows = case
        .generate_rows(300, |case| (generate_phone_number(case), case.random.u64(..1 << 40), case.random.u64(..1000)));
    case.write_padded_input(
        "in",
        rows.iter().map(|(phone, upload_bytes, download_bytes)| format!("{phone}\t{upload_bytes}\t{download_bytes}")),
    );
    for phone in rows.iter().map(|row| &row.0).sorted().dedup() {
        let matching_rows = rows.iter().filter(|row| row.0 == *phone);
        let (upload_bytes, download_bytes): (u64, u64) =
            (matching_rows.clone().map(|row| row.1).sum(), matching_rows.map(|row| row.2).sum());
        case.expected.push(format!("{phone}\t{upload_bytes}\t{download_bytes}\t{}", upload_bytes + download_bytes));
    }
}

fn generate_flow_top_case(case: &mut Case) {
    let mut rows =
        case.generate_rows(300, |case| (generate_phone_number(case), case.random.u64(..3), case.random.u64(..12)));
    let format_line = |(phone, upload_bytes, download_bytes): &(String, u64, u64)| {
        format!("{phone}\t{upload_bytes}\t{download_bytes}\t{}", upload_bytes + download_bytes)
    };
    case.write_padded_input("in", rows.iter().map(format_line));
    rows.sort_by_key(|row| (Reverse(row.1 + row.2), row.clone()));
    if let Some(limit) = case.random.choice([None, Some(0), Some(1), Some(7), Some(40), Some(20_000)]).unwrap() {
        case.options = format!("--top {limit}");
        rows.truncate(limit);
    }
    case.expected = rows.iter().map(format_line).collect();
}

fn generate_max_price_case(case: &mut Case) {
    // In ascending order of price: the input text, and Java's formatting of it.
    const PRICES: [(&str, &str); 7] = [
        ("-3", "-3.0"),
        ("0", "0.0"),
        ("0.0005", "5.0E-4"),
        ("9.90", "9.9"),
        ("10", "10.0"),
        ("222.8", "222.8"),
        ("12500000", "1.25E7"),
    ];
    let rows = case
        .generate_rows(300, |case| (case.generate_name(90), case.generate_name(12), case.random.usize(..PRICES.len())));
    case.write_padded_input(
        "in",
        rows.iter().map(|(order, item, price)| format!("{order}\t{item}\t{}", PRICES[*price].0)),
    );
    for order in rows.iter().map(|row| &row.0).sorted().dedup() {
        let matching_rows = rows.iter().filter(|row| row.0 == *order);
        let (_, item, price) = matching_rows.min_by_key(|row| (Reverse(row.2), &row.1)).unwrap();
        case.expected.push(format!("{order}\t{item}\t{}", PRICES[*price].1));
    }
}

/// Returns product id, order, amount and name, in the input order of the orders. Some ids have no product, and some
/// have several.
fn generate_join_rows(case: &mut Case) -> Vec<(String, String, String, String)> {
    let products = case.generate_rows(30, |case| (case.generate_name(25), format!("{} box", case.generate_name(9))));
    let orders = case
        .generate_rows(200, |case| (case.generate_name(70), case.generate_name(25), case.random.u32(..20).to_string()));
    case.sandbox.write("products", join_lines(products.iter().map(|(id, name)| format!("{id}, {name} \r\n"))));
    case.write_padded_input(
        "in",
        orders.iter().map(|(order, product, amount)| format!("{order}\t{product}\t{amount}")),
    );
    let pairs = iproduct!(orders, products.into_iter().sorted()).filter(|(order, product)| order.1 == product.0);
    pairs.map(|((order, id, amount), (_, name))| (id, order, amount, name)).collect()
}

fn format_joined_row((_, order, amount, name): (String, String, String, String)) -> String {
    format!("{order}\t{name}\t{amount}")
}

fn generate_reduce_join_case(case: &mut Case) {
    case.options = "--products products".into();
    // Duplicate orders do not interleave their output lines.
    let rows = generate_join_rows(case).into_iter().sorted_by_key(|row| (row.0.clone(), row.1.clone(), row.2.clone()));
    case.expected = rows.map(format_joined_row).collect();
}

fn generate_map_join_case(case: &mut Case) {
    case.options = "-files products#products".into();
    case.expected = generate_join_rows(case).into_iter().map(format_joined_row).collect();
}

/// Here `case.expected` is the whole log.
fn generate_log_split_case(case: &mut Case) {
    case.options = "--match é1".into();
    let lines = case.generate_rows(300, |case| case.generate_names(4, 30).join(" \t"));
    case.write_input("in", &lines);
    case.expected = lines;
}

/// Here `case.expected` is each label with its bytes, in Hadoop's text format.
fn generate_pack_files_case(case: &mut Case) {
    let mut files =
        BTreeMap::from([("empty".to_owned(), Vec::new()), ("a.gz".into(), archive::compress("gz", b"text"))]);
    for _ in 0..20 {
        let bytes = case.generate_rows(300, |case| case.random.u8(..));
        files.insert(format!("{}/{}", case.generate_name(3), case.generate_name(50)), bytes);
    }
    for (label, bytes) in files {
        case.sandbox.write(format!("in/{label}"), &bytes);
        case.expected.push(format!("{label}\t{:02x}", bytes.iter().format(" ")));
    }
}

fn generate_grep_count_case(case: &mut Case) {
    case.options = "--pattern [aé][0-9]+".into();
    let lines = case.generate_rows(200, |case| case.generate_names(6, 80));
    case.write_padded_input("in", lines.iter().map(|words| words.concat()));
    let counts = lines.iter().flatten().filter(|word| word.starts_with(['a', 'é'])).counts();
    let counts = counts.into_iter().sorted_by_key(|&(word, count)| (Reverse(count), word));
    case.expected = counts.map(|(word, count)| format!("{count}\t{word}")).collect();
}

fn generate_common_friends_case(case: &mut Case) {
    let rows = case.generate_rows(40, |case| (case.generate_name(24), case.generate_names(7, 30)));
    case.write_padded_input("in", rows.iter().map(|(person, friends)| format!("{person}:{}", friends.join(","))));
    let mut lists = BTreeMap::<String, BTreeSet<String>>::new();
    for (person, friends) in rows {
        lists.entry(person).or_default().extend(friends);
    }
    for ((first, first_friends), (second, second_friends)) in iproduct!(&lists, &lists) {
        if first < second && !first_friends.is_disjoint(second_friends) {
            case.expected.push(format!("{first}-{second}\t{}", first_friends.intersection(second_friends).join(",")));
        }
    }
}

/// Adds decimals to six until there are six significant digits.
fn format_decimal(number: f64) -> String {
    let rounded_number: f64 = format!("{number:.5e}").parse().unwrap();
    let leading_zero_count = format!("{rounded_number:.15}").chars().take_while(|digit| "0.".contains(*digit)).count();
    let decimal_count = if number == 0.0 || number >= 1.0 { 6 } else { leading_zero_count + 4 };
    format!("{number:.decimal_count$}")
}

fn generate_tf_idf_case(case: &mut Case) {
    let mut files = BTreeMap::from([("empty".to_owned(), Vec::new())]);
    for number in 0..6 {
        files.insert(format!("file {number}"), case.generate_names(150, 70));
    }
    for (label, words) in &files {
        case.sandbox.write(format!("in/{label}"), join_lines(words.chunks(5).map(|line| line.join(" "))));
    }
    for (word, (label, words)) in iproduct!(files.values().flatten().sorted().dedup(), &files) {
        let count = words.iter().filter(|other| *other == word).count();
        let document_frequency = files.values().filter(|words| words.contains(word)).count();
        if count > 0 {
            let score = count as f64 / words.len() as f64 * (files.len() as f64 / document_frequency as f64).ln();
            case.expected.push(format!("{word}\t{label}\t{}", format_decimal(score)));
        }
    }
}

fn generate_co_occurrence_case(case: &mut Case) {
    let lines = case.generate_rows(200, |case| case.generate_names(6, 30));
    case.write_padded_input("in", lines.iter().map(|words| words.join(" ")));
    let pairs = lines
        .iter()
        .flat_map(|words| words.windows(2))
        .flat_map(|window| [(&window[0], &window[1]), (&window[1], &window[0])]);
    for (word, counts) in &pairs.sorted().dedup_with_count().chunk_by(|(_, pair)| pair.0) {
        let stripe = counts.map(|(count, (_, other))| format!("{other}:{count}")).join(" ");
        case.expected.push(format!("{word}\t{stripe}"));
    }
}

/// The reference runs power iteration on the dense transition matrix, far beyond convergence.
fn generate_page_rank_case(case: &mut Case) {
    let rows = case.generate_rows(24, |case| (case.generate_name(16), case.generate_names(4, 22)));
    case.write_padded_input("in", rows.iter().map(|(page, links)| format!("{page}\t{}", links.join(" "))));
    let pages = rows.iter().flat_map(|(page, links)| links.iter().chain([page])).sorted().dedup().collect_vec();
    let compute_probability = |source: &String, target: &String| {
        let links = rows.iter().filter(|row| row.0 == *source).flat_map(|row| &row.1).collect_vec();
        let links = if links.is_empty() { &pages } else { &links };
        0.85 * links.iter().filter(|link| **link == target).count() as f64 / links.len() as f64
            + 0.15 / pages.len() as f64
    };
    let matrix = pages
        .iter()
        .map(|target| pages.iter().map(|source| compute_probability(source, target)).collect_vec())
        .collect_vec();
    let mut ranks = vec![1.0 / pages.len() as f64; pages.len()];
    for _ in 0..300 {
        ranks = matrix
            .iter()
            .map(|row| row.iter().zip(&ranks).map(|(probability, rank)| probability * rank).sum())
            .collect();
    }
    case.expected = pages.iter().zip(ranks).map(|(page, rank)| format!("{page}\t{}", format_decimal(rank))).collect();
}

/// Each record is a line, so that it can be compared as text. Many keys are equal.
fn generate_terasort_case(case: &mut Case) {
    let mut records =
        case.generate_rows(300, |case| format!("{:010}{:089}", case.random.u32(..90), case.random.u64(..)));
    case.sandbox.write("in/records", join_lines(&records));
    records.sort();
    case.expected = records;
}

/// The reference is the Bellman-Ford algorithm.
fn generate_shortest_paths_case(case: &mut Case) {
    let edges = case.generate_rows(90, |case| (case.generate_name(40), case.generate_name(44)));
    let delimiter = case.random.choice(["\t", ",", " "]).unwrap();
    case.write_padded_input("in", edges.iter().map(|(source, target)| format!("{source}{delimiter}{target}")));
    case.options = format!("--source {}", edges[0].0);
    let mut hop_counts = BTreeMap::from([(&edges[0].0, 0)]);
    for (_, (source, target)) in iproduct!(&edges, &edges) {
        if let Some(candidate_count) = hop_counts.get(source).map(|hop_count| hop_count + 1) {
            hop_counts.insert(
                target,
                hop_counts.get(target).map_or(candidate_count, |&known_count| candidate_count.min(known_count)),
            );
        }
    }
    case.expected = hop_counts.iter().map(|(node, hop_count)| format!("{node}\t{hop_count}")).collect();
}

/// The coordinates are multiples of 1/4, so their sums are exact in any order, and ties are frequent.
fn generate_k_means_case(case: &mut Case) {
    let dimension_count = case.random.usize(1..4);
    let generate_point =
        |case: &mut Case| (0..dimension_count).map(|_| f64::from(case.random.u8(4..60)) / 4.0).collect_vec();
    let (points, mut centroids) = (case.generate_rows(200, generate_point), case.generate_rows(12, generate_point));
    case.write_padded_input("in", points.iter().map(|point| point.iter().join(",")));
    case.sandbox.write("centroids", join_lines(centroids.iter().map(|point| point.iter().join(","))));
    let round_count = case.random.choice([1, 3, 100]).unwrap();
    case.options = format!("-files centroids --max-iterations {round_count}");
    for _ in 0..round_count {
        let clusters = points.iter().into_group_map_by(|point| {
            let distances = centroids
                .iter()
                .map(|centroid| (0..dimension_count).map(|axis| (point[axis] - centroid[axis]).powi(2)).sum::<f64>());
            distances.position_min_by(f64::total_cmp).unwrap()
        });
        for (index, members) in clusters {
            let compute_mean =
                |axis: usize| members.iter().map(|point| point[axis]).sum::<f64>() / members.len() as f64;
            centroids[index] = (0..dimension_count).map(compute_mean).collect();
        }
    }
    let format_line = |(index, point): (usize, &Vec<f64>)| format!("{index}\t{:?}", point.iter().format(","));
    case.expected = centroids.iter().enumerate().map(format_line).collect();
}

/// The reference multiplies dense matrices. Their values are multiples of 1/2, so some sums are exactly 0.
fn generate_matrix_multiply_case(case: &mut Case) {
    const SIZE: usize = 13;
    let [left, right] = ["in", "right"].map(|directory| {
        let cells = case.generate_rows(100, |case| {
            (case.random.usize(..SIZE), case.random.usize(..SIZE), f64::from(case.random.i8(-3..=3)) / 2.0)
        });
        case.write_padded_input(directory, cells.iter().map(|(row, column, value)| format!("{row},{column},{value}")));
        let mut matrix = [[0.0; SIZE]; SIZE];
        cells.into_iter().for_each(|(row, column, value)| matrix[row][column] += value);
        matrix
    });
    case.options = "--right right".into();
    for (row, column) in iproduct!(0..SIZE, 0..SIZE) {
        let value: f64 = (0..SIZE).map(|inner_index| left[row][inner_index] * right[inner_index][column]).sum();
        if value != 0.0 {
            case.expected.push(format!("{row}\t{column}\t{value:?}"));
        }
    }
}

/// A program's name, the arguments for its sample relative to the sample's directory, and its random case generator.
type Program = (&'static str, &'static str, fn(&mut Case));

const PROGRAMS: [Program; 17] = [
    ("word-count", ".", generate_word_count_case),
    ("flow-sum", "--reducers 5 .", generate_flow_sum_case),
    ("flow-top", "--top 3 .", generate_flow_top_case),
    ("dearest-item", ".", generate_max_price_case),
    ("reduce-join", "--products products.csv orders.tsv", generate_reduce_join_case),
    ("map-join", "-files products.csv#products orders.tsv", generate_map_join_case),
    ("log-split", "--match ERROR .", generate_log_split_case),
    ("pack-files", ".", generate_pack_files_case),
    ("grep-count", "--pattern '[a-z]at' .", generate_grep_count_case),
    ("common-friends", ".", generate_common_friends_case),
    ("tf-idf", ".", generate_tf_idf_case),
    ("co-occurrence", ".", generate_co_occurrence_case),
    ("page-rank", ".", generate_page_rank_case),
    ("shortest-paths", "--source home .", generate_shortest_paths_case),
    ("k-means", "-files centroids.csv#centroids points.csv", generate_k_means_case),
    ("matrix-multiply", "--right right.csv left.csv", generate_matrix_multiply_case),
    ("terasort", "--reducers 2 .", generate_terasort_case),
];

fn create_random_case(program: &str, seed: u64) -> Case {
    let (.., generate_case) = PROGRAMS.iter().find(|entry| entry.0 == program).unwrap();
    let mut case = Case::new(seed);
    generate_case(&mut case);
    case
}

/// Reads the files of `pack-files` with a job of the library's, as lines of a label and bytes in hexadecimal.
fn read_packed_files(case: &Case) -> String {
    use mr_core::{Job, Options, SequenceFileAsTextInputFormat, Text};

    crate::own_jobs::mapper!(Print: SequenceFileAsTextInputFormat => Text, Text = |label, bytes, context| {
        context.write(label, bytes)
    });

    let mut options = Options::new([case.sandbox.path("out")], case.sandbox.path("unpacked"));
    options.overwrite = true;
    Job::new("unpack", Print).run(&options).unwrap();
    case.sandbox.read_parts("unpacked").concat()
}

fn assert_matches_reference(program: &str, case_count: u64) {
    for seed in get_seeds(case_count) {
        let mut case = create_random_case(program, seed);
        let has_reducers = !matches!(program, "map-join" | "log-split");
        for reducer_count in [1, case.random.u8(2..8)] {
            let mut settings = case.generate_settings();
            if has_reducers && reducer_count > 1 {
                settings += &format!(" --reducers {reducer_count}");
            }
            case.run(program, &settings);
            let context = format!("seed {seed}: {program} {} {settings}", case.options);
            if program == "log-split" {
                let (matching_lines, other_lines): (Vec<_>, Vec<_>) =
                    case.expected.iter().partition(|line| line.contains("é1"));
                assert_same_text(&case.read_output("match-m-"), &join_lines(matching_lines), &context);
                assert_same_text(&case.read_output("other-m-"), &join_lines(other_lines), &context);
                assert!(!case.sandbox.list_names("out").contains("part-"), "{context}");
                continue;
            }
            let actual = if program == "pack-files" { read_packed_files(&case) } else { case.read_output("part-") };
            if reducer_count == 1
                || matches!(program, "map-join" | "flow-top" | "grep-count" | "terasort" | "matrix-multiply")
            {
                assert_same_text(&actual, &join_lines(&case.expected), &context);
            } else {
                assert_same_text(
                    &join_lines(actual.lines().sorted()),
                    &join_lines(case.expected.iter().sorted()),
                    &context,
                );
            }
        }
    }
}

#[test]
fn single_jobs_match_their_references() {
    for program in ["word-count", "flow-sum", "dearest-item", "reduce-join", "map-join", "log-split", "co-occurrence"] {
        assert_matches_reference(program, 5);
    }
    assert_matches_reference("flow-top", 12);
    assert_matches_reference("pack-files", 3);
    assert_matches_reference("terasort", 3);
}

#[test]
fn chains_match_their_references() {
    for program in ["grep-count", "common-friends", "tf-idf"] {
        assert_matches_reference(program, 5);
    }
    assert_matches_reference("page-rank", 3);
}

#[test]
fn numeric_and_graph_chains_match_their_references() {
    for program in ["shortest-paths", "k-means", "matrix-multiply"] {
        assert_matches_reference(program, 5);
    }
}

#[test]
fn floating_point_results_do_not_depend_on_threads_or_memory() {
    let mut case = Case::new(1);
    let lines = case.generate_rows(12_000, |case| {
        format!("{},{},{}", case.random.u8(..10), case.random.u16(..500), case.random.f64() - 0.5)
    });
    case.sandbox.write("in", join_lines(&lines));
    case.sandbox.write("centroids", join_lines(&lines[..4]));
    case.sandbox.write("right", join_lines((0..500).map(|row| format!("{row},{},0.{row}1", row % 3))));
    for (program, options) in [("k-means", "-files centroids --max-iterations 4"), ("matrix-multiply", "--right right")]
    {
        let outputs = ["--threads 1 --check=strict", &format!("--threads 4 {SHUFFLE_MEMORY}=40000")].map(|settings| {
            case.run(program, &format!("{options} {SPLIT_SIZE}=30000 {settings}"));
            case.read_output("part-")
        });
        assert!(!outputs[0].is_empty());
        assert_same_text(&outputs[0], &outputs[1], program);
    }
}

#[test]
fn k_means_skips_the_header_of_the_points_in_every_round() {
    let sandbox = Sandbox::from_script(r"put points 'x,y\n0,0\n2,0\n10,0\n12,0'; put centroids 'x,y\n0,0\n2,0'");
    sandbox.run("k-means -q --header -files centroids points -").assert_stdout("0\t1.0,0.0\n1\t11.0,0.0\n");
    sandbox.run("k-means -q -files centroids points -").assert_failure(&["--header"]);
    sandbox.run("k-means -q -files centroids - -").assert_failure(&["cannot read a pipe"]);

    sandbox.write("centroids", "0,0\n2,0");
    let outcome = sandbox.run("k-means --skip-bad-records -files centroids points -");
    assert_eq!(
        outcome.assert_success().assert_stderr_contains("3 rounds").stderr.matches("skipped a bad record").count(),
        1,
        "{outcome}"
    );
}

#[test]
fn a_small_tf_idf_score_has_six_significant_digits() {
    let sandbox = Sandbox::from_script("put in/other x");
    sandbox.write("in/long", "x x x x x x x x x x\n".repeat(20_000) + "rare");
    // ln 2 / 200,001
    sandbox.run("tf-idf -q in -").assert_stdout("rare\tlong\t0.00000346572\nx\tlong\t0.000000\nx\tother\t0.000000\n");
}

#[test]
fn flow_sum_partitions_by_phone_prefix() {
    let case = create_random_case("flow-sum", 0);
    case.run("flow-sum", "--reducers 5");
    let get_partition =
        |line: &str| ["136", "137", "138", "139", ""].iter().position(|prefix| line.starts_with(prefix));
    let expected = (0..5).map(|part| join_lines(case.expected.iter().filter(|line| get_partition(line) == Some(part))));
    assert_eq!(case.sandbox.read_parts("out"), expected.collect_vec());
}

#[test]
fn the_program_table_covers_every_sample() {
    let samples = fs::read_dir(get_project_directory().join("course/samples")).unwrap();
    let samples = samples.map(|entry| entry.unwrap().file_name().into_string().unwrap()).sorted();
    assert_eq!(samples.collect_vec(), PROGRAMS.iter().map(|program| program.0).sorted().collect_vec());
}

/// Runs a program on its sample, into `output` in the sandbox.
fn run_on_sample(sandbox: &Sandbox, (program, sample, _): Program, options: &str, output: &str) -> mr_tests::Outcome {
    let directory = format!("\"$PROJECT/course/samples/{program}\"");
    sandbox.run_script(&format!("here=$PWD; cd {directory}; {program} --no-sync {options} {sample} \"$here/{output}\""))
}

#[test]
fn trace_and_report_do_not_affect_the_output() {
    for program in PROGRAMS {
        let sandbox = Sandbox::default();
        run_on_sample(&sandbox, program, "-q", "plain").assert_success();
        run_on_sample(&sandbox, program, "--trace", "traced").assert_success();
        run_on_sample(&sandbox, program, "-q --report \"$here/report.html\"", "reported").assert_success();
        assert!(sandbox.list_names(".").contains("report"), "{} wrote no report", program.0);
        // Each SequenceFile has a random sync marker of its own.
        if program.0 != "pack-files" {
            sandbox
                .run_script("diff -r plain traced; diff -r plain reported; test -n \"$(cat plain/*)\"")
                .assert_success();
        }
    }
}

#[test]
fn empty_input_produces_empty_output() {
    // An empty file is a record, centroids without points stay, and an empty graph lacks the source.
    let exceptions = ["pack-files", "k-means", "shortest-paths"];
    for (program, ..) in PROGRAMS.iter().filter(|program| !exceptions.contains(&program.0)) {
        let case = create_random_case(program, 0);
        case.sandbox.run_script("rm -r in; put in/empty ''").assert_success();
        case.run(program, "");
        assert_eq!(case.read_output(""), "", "{program}");
    }
}

#[test]
fn bad_input_is_reported_with_its_file_and_line() {
    let sandbox = Sandbox::from_script(r"put in '\n1\t2\tx\n'; put orders '1\t2\t3\n'; put products '2,tea\n3 ink\n'");
    sandbox.run("flow-sum -q in out").assert_failure(&["in, line 2", "column down is \"x\""]);
    sandbox.run("flow-top -q in out").assert_failure(&["in, line 2", "(phone, up, down, total), but found 3"]);
    sandbox.run("dearest-item -q in out").assert_failure(&["in, line 2", "expected a finite number"]);
    sandbox.run("common-friends -q in out").assert_failure(&["in, line 2", "such as A:B,C,D"]);
    sandbox
        .run("reduce-join -q --products products orders out")
        .assert_failure(&["products, line 2", "(id, name), but found 1"]);
    sandbox
        .run("map-join -q -files products orders out")
        .assert_failure(&["products: line 2", "(id, name), but found 1"]);
    sandbox.run("map-join -q orders out").assert_failure(&["-files PATH#products"]);
    sandbox.assert_entries("in orders products");
}

#[test]
fn joins_accept_common_course_table_formats() {
    for join in ["reduce-join --products products", "map-join -files products"] {
        let run = |products: &str, orders: &str, options: &str| {
            let sandbox = Sandbox::default();
            sandbox.write("products", products);
            sandbox.write("orders", orders);
            sandbox.run(&format!("{join} {options} orders -"))
        };
        run("07\t茶", "2001\t07\t3", "").assert_stdout("2001\t茶\t3\n");
        run("p1\ttea, green", "o9\tp1\t5", "").assert_stdout("o9\ttea, green\t5\n");
        run("01,\"12\"\" ruler\"\n01,ink,", "a,01,1", "").assert_stdout("a\t12\" ruler\t1\na\tink\t1\n");
        run("01,ink\n02,tea,4.50", "a,01,1", "")
            .assert_failure(&["line 2", "expected 2 columns (id, name), but found 3"]);
        run("01,\"two\nlines\"", "a,01,1", "").assert_failure(&["line 1", "would corrupt the output"]);

        let (products, orders) = ("id,name\n01,tea", "order\tid\tamount\na\t01\t2");
        run(products, orders, "").assert_failure(&["orders, line 1", "--header"]);
        assert!(!run(products, orders, "--header").assert_stdout("a\ttea\t2\n").stderr.contains("no order matches"));
        run("01,tea", "a\t1\t2", "").assert_stdout("").assert_stderr_contains("no order matches any product");
    }
}

#[test]
fn header_is_rejected_where_it_cannot_apply() {
    let sandbox = Sandbox::from_script(r"put in 'phone,up,down\n136,1,2\n'");
    sandbox.run_script("gzip <in | flow-sum -q --header - -").assert_stdout("136\t1\t2\t3\n");
    sandbox
        .run("word-count --header in -")
        .assert_exit_code(2)
        .assert_stderr_contains("--header applies only to CSV input");
    sandbox.run_script("flow-sum --header --task map <in").assert_failure(&["cannot read a header row"]);
}

/// Applies `convert` to the cells of each line of a table. `name` determines the delimiter.
fn convert_rows(name: &str, text: &str, convert: fn(Vec<&str>) -> Vec<String>) -> Vec<u8> {
    let delimiter = match name {
        _ if name.ends_with(".tsv") => "\t",
        _ if name.ends_with(".csv") || name == "friends.txt" => ",",
        _ => return text.into(),
    };
    // In quotes, `#` does not start a comment.
    let rows = text.lines().filter(|line| !line.starts_with('#'));
    join_lines(rows.map(|line| convert(line.split(delimiter).collect()).join(delimiter))).into()
}

#[test]
fn windows_and_spreadsheet_exports_produce_identical_output() {
    type Converter = fn(&str, &str) -> Vec<u8>;
    let converters: [(&str, Converter); 5] = [
        ("BOM", |_, text| format!("\u{feff}{text}").into()),
        ("CRLF", |_, text| text.trim_end().replace('\n', "\r\n").into()),
        ("UTF-16", |_, text| format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect()),
        ("quotes", |name, text| convert_rows(name, text, |row| row.iter().map(|cell| format!("\"{cell}\"")).collect())),
        ("trailing", |name, text| convert_rows(name, text, |row| row.into_iter().chain([""]).map_into().collect())),
    ];
    // `pack-files` stores bytes without reading them as text.
    for (program, arguments, _) in PROGRAMS.into_iter().filter(|program| program.0 != "pack-files") {
        let sandbox = Sandbox::default();
        let run = |variant: &str, convert: Converter| {
            for entry in fs::read_dir(get_project_directory().join("course/samples").join(program)).unwrap() {
                let (path, name) = entry.map(|entry| (entry.path(), entry.file_name().into_string().unwrap())).unwrap();
                sandbox.write(format!("{variant}/{name}"), convert(&name, &fs::read_to_string(path).unwrap()));
            }
            sandbox.run_script(&format!(
                "cd {variant}; {program} -q --no-sync {arguments} ../{variant}.out; cat ../{variant}.out/*"
            ))
        };
        let expected = run("original", |_, text| text.into()).assert_success().stdout.clone();
        for (variant, convert) in converters {
            let outcome = run(variant, convert);
            if program == "terasort" && !outcome.status.success() {
                outcome.assert_failure(&["partial record"]);
            } else {
                assert_same_text(&outcome.stdout, &expected, &format!("{program}, {variant}: {outcome}"));
            }
        }
    }
}

#[test]
fn a_required_option_can_be_given_as_a_setting() {
    let sandbox = Sandbox::from_script(r"put orders '1\t2\t3'; put products 2,tea");
    sandbox.run("reduce-join -q -D products=products orders -").assert_stdout("1\ttea\t3\n");
    sandbox.run("grep-count -q -D pattern=t.a products -").assert_stdout("1\ttea\n");
    sandbox.run("reduce-join orders -").assert_exit_code(2).assert_stderr_contains("this job needs --products <PATH>");
    sandbox.run("reduce-join --generate man").assert_success();
    sandbox.run("stream-job -input orders").assert_exit_code(2).assert_stderr_contains("--output");
}

#[test]
fn a_chain_preserves_text_that_resembles_a_separator_or_a_file_signature() {
    let sandbox = Sandbox::from_script(r"put docs/a 'x\ty,z'; put docs/b z; put friends 'a-b:SEQ\6\nc:SEQ\6'");
    sandbox.run("tf-idf -q --separator , docs -").assert_stdout("x\ty\ta\t0.346574\nz\ta\t0.000000\nz\tb\t0.000000\n");
    sandbox.run("common-friends -q friends -").assert_stdout("a-b-c\tSEQ\u{6}\n");
    sandbox
        .run_script(r"put friends 'a:BZh91AY&SY\nb:BZh91AY&SY'; common-friends -q friends -")
        .assert_stdout("a-b\tBZh91AY&SY\n");
}

#[test]
fn every_program_passes_the_check() {
    for program in PROGRAMS {
        run_on_sample(&Sandbox::default(), program, "--check=strict", "out").assert_success();
        for seed in get_seeds(2) {
            create_random_case(program.0, seed).run(program.0, "--check=strict");
        }
    }
}

#[test]
#[ignore = "needs Java and Maven"]
fn the_java_translations_match_on_random_input() {
    let java_jobs = [
        ("flow-sum", "-D mapreduce.job.reduces=5"),
        ("dearest-item", "-D mapreduce.job.reduces=3"),
        ("reduce-join", "-D mapreduce.job.reduces=2 -D products=products"),
        ("log-split", "-D match=a1"),
        ("common-friends", ""),
    ];
    for (program, settings) in java_jobs {
        let outcome = create_random_case(program, 1)
            .sandbox
            .run_script(&format!("compare-with-hadoop.sh {settings} {program} in"));
        assert!(
            outcome.status.success() && outcome.stdout.ends_with("1 passed, 0 failed\n"),
            "{}{outcome}",
            outcome.stdout
        );
    }
}

#[test]
#[ignore = "needs Java and Maven"]
fn hadoop_reads_packed_files() {
    let case = create_random_case("pack-files", 1);
    case.run("pack-files", "");
    let script = r#"pack-files --compress deflate in small; mv out/part-* plain; mv small/part-* compressed
        "$PROJECT/scripts/hadoop/copy-sequence-files.sh" plain compressed"#;
    case.sandbox.run_script(script).assert_success();
    for name in ["plain.txt", "compressed.txt"] {
        assert_same_text(&case.sandbox.read(name), &join_lines(&case.expected), name);
    }
}
