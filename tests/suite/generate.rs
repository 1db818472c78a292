//! Random input, and random ways to run a job that must not change its result.

use fastrand::Rng;
use itertools::Itertools;
use mr_tests::{MERGE_FACTOR, SHUFFLE_MEMORY, SPLIT_SIZE};

const LETTERS: [&str; 24] = [
    "a",
    "b",
    "c",
    "a",
    "b",
    "e",
    "Z",
    "-",
    "--",
    "\\",
    "_",
    "->",
    ",",
    "7",
    "\u{1}",
    "\u{7f}",
    "é",
    "e\u{301}",
    "中",
    "文",
    "я",
    "😀",
    "\u{1112}\u{1161}",
    "\u{212b}",
];
const SPACES: [&str; 9] = [" ", " ", " ", "\t", "  ", "\u{a0}", "\u{3000}", "\u{feff}", "\u{b}\u{85}"];

pub fn choose<T: Copy>(random: &mut Rng, choices: &[T]) -> T {
    choices[random.usize(..choices.len())]
}

pub fn generate_short_word(random: &mut Rng) -> String {
    (0..random.usize(1..6)).map(|_| choose(random, &LETTERS)).collect()
}

/// Words that stress the shuffle: long words, words that differ only at the end, and large anagram groups.
pub fn generate_vocabulary(random: &mut Rng, with_nuls: bool) -> Vec<String> {
    let generate_word = |random: &mut Rng| match random.u8(..20) {
        0 => "x".repeat(choose(random, &[126, 250, 254, 510, 700])) + &generate_short_word(random),
        1..=3 => "x".repeat(random.usize(..34)) + choose(random, &["a", "b", "\u{1}"]),
        4..=6 if with_nuls => {
            choose(random, &["", "a", "xxxxxxx", "a\0b"]).to_owned() + &"\0".repeat(random.usize(1..10))
        }
        7..=12 => {
            let mut letters = ['a', 'b', 'c', 'd', 'é'];
            random.shuffle(&mut letters);
            letters.iter().collect()
        }
        _ => generate_short_word(random),
    };
    (0..choose(random, &[1, 5, 60, 600])).map(|_| generate_word(random)).collect()
}

/// A line that `job` accepts. The first word of the vocabulary is a hot key.
pub fn generate_line(random: &mut Rng, job: &str, vocabulary: &[String]) -> String {
    let generate_word =
        |random: &mut Rng| vocabulary[if random.u8(..4) == 0 { 0 } else { random.usize(..vocabulary.len()) }].clone();
    let fields = match job {
        _ if random.u8(..20) == 0 => Vec::new(),
        "index-step-two" => vec![format!("{}--f{}\t{}", generate_word(random), random.u8(..), random.u16(..))],
        "number-sort" => vec![match random.u8(..8) {
            0 => choose(random, &["-9223372036854775808", "9223372036854775807", "+007", "-0", "4294967296"]).into(),
            1 | 2 => "5".into(),
            3 | 4 => (random.i64(..) >> random.u8(..64)).to_string(),
            _ => random.i64(-3..vocabulary.len() as i64).to_string(),
        }],
        _ => (0..choose(random, &[1, 1, 2, 3, 12])).map(|_| generate_word(random)).collect(),
    };
    let generate_padding = |random: &mut Rng| if random.u8(..5) == 0 { choose(random, &SPACES) } else { "" };
    format!("{}{}{}", generate_padding(random), fields.iter().join(choose(random, &SPACES)), generate_padding(random))
}

/// The lines with one kind of line end or all three, and perhaps none after the last.
pub fn generate_text(random: &mut Rng, lines: &[String]) -> String {
    let line_ends = choose(random, &[&["\n"][..], &["\n"], &["\r\n"], &["\r"], &["\n", "\r\n", "\r"]]);
    let mut text = String::new();
    for line in lines {
        text += line;
        // An LF would merge with the CR before it.
        let line_end = if text.ends_with('\r') { "\r" } else { choose(random, line_ends) };
        text += line_end;
    }
    if random.bool() && lines.last().is_some_and(|line| !line.is_empty()) {
        text.truncate(text.trim_end_matches(['\r', '\n']).len());
    }
    text
}

/// Options for threads, splits and memory, for an input of `input_size` bytes.
pub fn generate_execution_options(random: &mut Rng, input_size: usize) -> String {
    let split_size = choose(random, &[1, 2, 7, 64, 1000, 1 << 20]).max(input_size / 5000);
    let shuffle_memory = choose(random, &[1, 2000, 20_000, 200_000, 1 << 30]).max(input_size / 50);
    let (thread_count, merge_factor) = (choose(random, &[1, 2, 3, 8]), choose(random, &[2, 3, 100]));
    format!(
        "--no-sync --threads {thread_count} {SPLIT_SIZE}={split_size} \
         {SHUFFLE_MEMORY}={shuffle_memory} {MERGE_FACTOR}={merge_factor}"
    )
}
