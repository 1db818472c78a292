//! The compiler's messages that `docs/write-a-job.md` quotes. Each is triggered by one edit to a valid program.

use std::{fs, path::Path, process::Command, sync::LazyLock};

use itertools::Itertools;
use mr_tests::{Outcome, Run, Sandbox, get_project_directory};

const PROGRAM: &str = "
use mr_core::*;

#[derive(Clone)] struct M;
impl Mapper for M {
    type Input = TextInputFormat;
    type Key = Text; type Value = u64; // mapper
    fn map(&mut self, _: u64, line: &str, context: &mut MapContext<Self>) -> Result<()> {
        context.write(line, 1);
        Ok(()) // map
    }
}

#[derive(Clone)] struct R;
impl Reducer for R {
    type Key = Text; type Value = u64; // reducer
    fn reduce(&mut self, word: &str, counts: Values<Self>, context: &mut ReduceContext) -> Result<()> {
        context.write(word, counts.sum::<u64>());
        Ok(())
    }
}

fn main() -> std::process::ExitCode {
    Job::new(\"job\", M).combiner(Sum).reducer(R).wait_for_completion()
}";

const MAPPER_WRITE_CALL: &str = "context.write(line, 1)";
const REDUCER_WRITE_CALL: &str = "context.write(word, counts.sum::<u64>())";

/// Some words of a row of the table, and the text of [`PROGRAM`] to replace to get its message.
const ERROR_CASES: &[(&str, &str, &str)] = &[
    (": Clone`", "#[derive(Clone)] struct M", "struct M"),
    ("writes `usize`", MAPPER_WRITE_CALL, "context.write(line, line.len())"),
    ("writes `!`", MAPPER_WRITE_CALL, "context.write(line, line.parse()?)"),
    ("cannot be a key", "u64; // mapper", "usize;"),
    ("found `()`", "Ok(()) // map", ""),
    ("type mismatch", "u64; // reducer", "u32;"),
    ("missing lifetime", "Text; type Value = u64; // mapper", "&str; type Value = u64;"),
    ("cannot combine", "combiner(Sum)", "combiner(R)"),
    ("type annotations needed", "sum::<u64>()", "sum()"),
    ("incompatible type", "word: &str", "word: Text"),
    ("cannot be written as text", REDUCER_WRITE_CALL, "context.write((word, 1), 1)"),
];

/// The options with which `rustc` finds the library as the binaries are linked with it.
static LIBRARY_OPTIONS: LazyLock<Vec<String>> = LazyLock::new(|| {
    let mut cargo = mr_tests::create_build_command();
    let build_outcome = cargo.args(["--lib", "--message-format=json"]).run();
    let mut options = Vec::new();
    for line in build_outcome.assert_success().stdout.lines() {
        let message: serde_json::Value = serde_json::from_str(line).unwrap();
        for file in message["filenames"].as_array().into_iter().flatten() {
            let file = Path::new(file.as_str().unwrap());
            // Each dependency has a directory of its own.
            options.push(format!("-Ldependency={}", file.parent().unwrap().display()));
            if message["target"]["name"] == "mr_core" && file.extension().unwrap() == "rmeta" {
                options.push(format!("--extern=mr_core={}", file.display()));
            }
        }
    }
    options
});

/// Type-checks [`PROGRAM`] with one replacement.
fn compile_program(original: &str, replacement: &str) -> Outcome {
    assert!(PROGRAM.contains(original), "{original}");
    let sandbox = Sandbox::default();
    sandbox.write("job.rs", PROGRAM.replacen(original, replacement, 1));
    let mut rustc = Command::new(Path::new(env!("CARGO")).with_file_name("rustc"));
    rustc.args(["--edition=2024", "--emit=metadata", "--cap-lints=allow", "job.rs"]).current_dir(sandbox.path("."));
    rustc.args(&*LIBRARY_OPTIONS).run()
}

#[test]
fn the_unmodified_program_compiles() {
    compile_program("", "").assert_success();
    compile_program(MAPPER_WRITE_CALL, "context.write(text!(line, '-', 1), line.parse::<u64>()?)").assert_success();
    compile_program(REDUCER_WRITE_CALL, "context.write(fields((word, 1)), join(counts.map(|n| text!(n, ':')), \" \"))")
        .assert_success();
}

#[test]
fn compiler_messages_match_the_guide() {
    let guide = fs::read_to_string(get_project_directory().join("docs/write-a-job.md")).unwrap();
    let (_, section) = guide.split_once("## When it does not compile").unwrap();
    let rows = section.lines().skip_while(|line| !line.starts_with('|')).take_while(|line| line.starts_with('|'));
    let quotes = rows.skip(2).map(|row| row.split('|').nth(1).unwrap().trim()).collect_vec();
    assert_eq!(quotes.len(), ERROR_CASES.len(), "each row needs its mistake");
    for (fragment, original, replacement) in ERROR_CASES {
        let quote =
            quotes.iter().find(|quote| quote.contains(fragment)).unwrap_or_else(|| panic!("no row has {fragment}"));
        compile_program(original, replacement)
            .assert_exit_code(1)
            .assert_stderr_contains(quote.split(", at `").next().unwrap());
    }
}

#[test]
fn a_tuple_as_text_is_rejected_with_a_suggested_fix() {
    for (original, replacement) in [
        (MAPPER_WRITE_CALL, "context.write((line, \"--\", context.file()), 1)"),
        (REDUCER_WRITE_CALL, "context.write((word, 1), 1)"),
        (REDUCER_WRITE_CALL, "context.write(word, (1, \":\", 2))"),
        (REDUCER_WRITE_CALL, "context.write(word, join(counts.map(|count| (count, \":\")), \" \"))"),
    ] {
        compile_program(original, replacement)
            .assert_exit_code(1)
            .assert_stderr_contains("`text!(a, b)`")
            .assert_stderr_contains("`fields((a, b))`");
    }
}

#[test]
fn a_parse_without_its_type_is_rejected_with_a_suggested_fix() {
    compile_program(MAPPER_WRITE_CALL, "context.write(line, line.parse()?)")
        .assert_exit_code(1)
        .assert_stderr_contains("parse::<u64>()?");
    let tuple_code = "let key = (line, line.parse()?); fn write(_: impl Encode<(Text, i32)>) {} write(key)";
    compile_program(MAPPER_WRITE_CALL, tuple_code).assert_exit_code(1).assert_stderr_contains("parse::<i32>()?");
}

#[test]
fn safe_code_cannot_create_text_from_arbitrary_bytes() {
    let decode_code = "let decode: fn(&mut &'static [u8], derived::Slot) -> &'static str = <Text as Writable>::decode";
    compile_program(MAPPER_WRITE_CALL, decode_code).assert_exit_code(1).assert_stderr_contains("found unsafe fn");
    let encode_code =
        "struct Raw; impl Encode<Text> for Raw { fn encode(self, _: &mut derived::Buffer, _: derived::Slot) {} }";
    compile_program(MAPPER_WRITE_CALL, encode_code)
        .assert_exit_code(1)
        .assert_stderr_contains("requires an `unsafe impl`");
}

#[test]
fn safe_code_cannot_pass_a_combiner_an_invalid_key() {
    let call = "Combiner::<Text, u64>::combine_encoded(&Sum, &[0xff], [1].into_iter())";
    compile_program(MAPPER_WRITE_CALL, call).assert_exit_code(1).assert_stderr_contains("call to unsafe function");
}

/// A type and its subtype can implement `Mapper`, `Reducer` or `Composite` with different record types.
#[test]
fn subtyping_cannot_change_the_record_types() {
    for container_type in ["Values<'static, T>", "Job<T>", "testing::Driver<T, ()>", "testing::Driver<(), T>"] {
        let [supertype, subtype] = ["fn(&'static ())", "fn(&())"].map(|argument| container_type.replace('T', argument));
        let coercion = format!("fn coerce(holder: {supertype}) -> {subtype} {{ holder }}");
        compile_program(MAPPER_WRITE_CALL, &coercion)
            .assert_exit_code(1)
            .assert_stderr_contains("one type is more general than the other");
    }
}

#[test]
fn an_unsupported_field_type_is_reported_with_a_suggested_fix() {
    for attribute in ["", "#[writable(borrowed = StatRef)]"] {
        for replacement in ["usize", "char", "HashMap<String, u64>", "Vec<usize>"] {
            let bean = format!("#[derive(Writable)] {attribute}\nstruct Stat {{ word: Text,\ncount: {replacement} }}");
            let outcome = compile_program("\n", &format!("use std::collections::HashMap; {bean}\n"));
            let errors = outcome.assert_exit_code(1).stderr.split("error[").skip(1).collect_vec();
            for fragment in
                [&format!("`{replacement}` cannot be a key or a value"), "job.rs:3:8", "for `usize` use `u64`"]
            {
                assert!(errors[0].contains(fragment), "{outcome}");
            }
            assert!(errors.len() == 1 || !attribute.is_empty(), "{outcome}");
        }
    }
}
