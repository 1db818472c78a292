//! `stream-job`'s parsers: arguments, commands, `-k` options, environment lists, script output and Java's strings.
//!
//! It is a binary crate, so its modules are included by path. No command is run.

#![no_main]
#![allow(dead_code, unused_imports)]

#[path = "../../stream-job/src/classes.rs"]
mod classes;
#[path = "../../stream-job/src/cluster_notes.rs"]
mod cluster_notes;
#[path = "../../stream-job/src/script/command_words.rs"]
mod command_words;
#[path = "../../stream-job/src/script/container_env.rs"]
mod container_env;
#[path = "../../stream-job/src/java.rs"]
mod java;
#[path = "../../stream-job/src/key_fields/mod.rs"]
mod key_fields;
#[path = "../../stream-job/src/script/lines.rs"]
mod lines;
#[path = "../../stream-job/src/once_note.rs"]
mod once_note;
#[path = "../../stream-job/src/options.rs"]
mod options;
#[path = "../../stream-job/src/platform.rs"]
mod platform;
#[path = "../../stream-job/src/separator.rs"]
mod separator;

use std::ffi::OsString;

use arbitrary::Arbitrary;
use libfuzzer_sys::fuzz_target;
use mr_core::Configuration;
use mr_fuzz::{build_text, split_lines};

use self::key_fields::{KeyFieldBasedComparator, KeyFieldHelper};

#[rustfmt::skip]
const ARGUMENT_TOKENS: &[&str] = &[
    "\0-mapper", "\0-input", "\0-output", "\0-file", "\0-files", "\0-D", "\0-jobconf", "\0-cmdenv", "\0-jt", "\0local",
    "\0--trace-key", "\0-numReduceTasks", "\0a=b", "é",
];

/// What `container_env` needs of the script's task.
pub enum Task {
    Map(()),
    Reduce(()),
}

#[derive(Arbitrary, Debug)]
enum Input<'a> {
    Arguments(&'a [u8]),
    Command(&'a str),
    KeyOptions { separator: &'a str, key: &'a [u8], options: &'a [u8] },
    TextOrder { uses_second_field: bool, is_reversed: bool, keys: [[&'a [u8]; 2]; 2] },
    NumericOrder { is_reversed: bool, hundredths: [i32; 2] },
    Environment(&'a str),
    Lines { chunk_len: u8, bytes: &'a [u8] },
    JavaText(&'a [u8]),
}

/// Arguments in the parser's syntax need no further conversion.
fn check_arguments(text: &str) {
    let Ok(normalized_args) = options::normalize_args(text.split('\0').map(OsString::from)) else { return };
    if let Ok(renormalized_args) = options::normalize_args(normalized_args.args.iter().cloned()) {
        assert!(
            renormalized_args.args == normalized_args.args || !renormalized_args.notes.is_empty(),
            "{:?} {:?}",
            normalized_args.args,
            renormalized_args.args
        );
    }
}

fn check_command(text: &str) {
    let split_command =
        |text: &str| command_words::split_words(text).into_iter().map(|word| word.text).collect::<Vec<_>>();
    let words = split_command(text);
    let remove_syntax = |text: &str| text.replace([' ', '"', '\''], "");
    assert_eq!(remove_syntax(&words.concat()), remove_syntax(text));
    let quote_word = |word: &String| if word.contains('"') { format!("'{word}' ") } else { format!("\"{word}\" ") };
    assert_eq!(split_command(&words.iter().map(quote_word).collect::<String>()), words);
}

fn build_sort_key(options: &str, conf: &Configuration, key: &[u8]) -> Vec<u8> {
    let mut sort_key = Vec::new();
    KeyFieldBasedComparator::new(options, conf).unwrap().unwrap().append_sort_key(key, &mut sort_key);
    sort_key
}

fn check_key_options(options: &str, separator: &str, key: &[u8]) {
    let mut conf = Configuration::default();
    conf.set("mapreduce.map.output.key.field.separator", separator);
    let Ok(Some(helper)) = KeyFieldHelper::new(options, &conf) else { return };
    assert!(helper.specs.iter().filter_map(|spec| helper.find_range(key, spec)).all(|range| key.get(range).is_some()));
    assert!(build_sort_key(options, &conf, key).len() <= helper.specs.len() * (2 * key.len() + 12));
}

fn check_order<T: Ord>(options: &str, is_reversed: bool, keys: [Vec<u8>; 2], values: [T; 2]) {
    let options = format!("{options}{}", if is_reversed { "r" } else { "" });
    let [left, right] = keys.map(|key| build_sort_key(&options, &Configuration::default(), &key));
    let order = values[0].cmp(&values[1]);
    assert_eq!(left.cmp(&right), if is_reversed { order.reverse() } else { order });
}

fn check_environment(text: &str) {
    let mut conf = Configuration::default();
    conf.set("mapreduce.reduce.env", text);
    conf.set("mapreduce.map.env.A", text);
    let environment = container_env::ContainerEnv::new(&conf, &mut Default::default());
    assert!(text.contains(['$', '{']) || environment.get_variables(&Task::Map(()))["A"] == text);
    assert!(environment.get_variables(&Task::Reduce(())).keys().all(|name| text.contains(&format!("{name}="))));
}

fn check_lines(bytes: &[u8], chunk_len: usize) {
    let (mut splitter, mut actual) = (lines::LineSplitter::default(), Vec::new());
    for chunk in bytes.chunks(chunk_len).chain([&[][..]]) {
        splitter.feed(chunk, |line| actual.push(line.to_vec()));
    }
    assert_eq!(actual, split_lines(bytes));
}

fn check_java_text(bytes: &[u8]) {
    // Java and Rust differ only in the number of replacement characters for a surrogate, which starts with 0xED.
    let (actual, expected) = (java::decode(bytes), String::from_utf8_lossy(bytes));
    assert!(actual == expected || bytes.contains(&0xed));
    assert_eq!(actual.replace('\u{fffd}', ""), expected.replace('\u{fffd}', ""));
    if let Ok(number) = java::parse_double(&actual)
        && number.is_finite()
    {
        assert_eq!(java::parse_double(&format!(" {number:E}d")).unwrap(), number);
    }
}

fuzz_target!(|input: Input| match input {
    Input::Arguments(choices) => check_arguments(&build_text(choices, ARGUMENT_TOKENS)),
    Input::Command(text) => check_command(text),
    Input::KeyOptions { separator, key, options } => {
        check_key_options(&build_text(options, &[" -k", " -nr", "1", "2,", "1.2", "4294967295", "é"]), separator, key);
    }
    Input::TextOrder { uses_second_field, is_reversed, keys } => {
        // An empty last field counts as missing.
        if keys.as_flattened().iter().all(|field| !field.is_empty() && !field.contains(&b'\t')) {
            let options = if uses_second_field { "-k2,2" } else { "-k1,1" };
            let values = keys.map(|fields| fields[usize::from(uses_second_field)]);
            check_order(options, is_reversed, keys.map(|fields| fields.join(&b'\t')), values);
        }
    }
    Input::NumericOrder { is_reversed, hundredths } => {
        let keys = hundredths.map(|number| (f64::from(number) / 100.0).to_string().into_bytes());
        check_order("-k1,1n", is_reversed, keys, hundredths);
    }
    Input::Environment(text) => check_environment(text),
    Input::Lines { chunk_len, bytes } => check_lines(bytes, usize::from(chunk_len) + 1),
    Input::JavaText(bytes) => check_java_text(bytes),
});
