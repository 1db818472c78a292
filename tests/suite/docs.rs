//! Checks the docs against the sources and the binaries. `MR_UPDATE_DOCS=1` rewrites the pages.
//!
//! A page has a generated part between one of these comments and `<!-- end -->`:
//!
//! | comment | the part |
//! |---|---|
//! | `<!-- console -->` | a console block, whose `$` lines are run in the project's directory |
//! | `<!-- excerpt PATH NAME... -->` | those types and functions of a file, or with no names all of it |
//! | `<!-- excerpt PATH NAME... PATH NAME... -->` | two excerpts side by side |

use std::{env, fs};

use itertools::Itertools;
use mr_tests::{Run, Sandbox, assert_same_text, create_build_command, get_examples_directory, get_project_directory};

pub const END_MARKER: &str = "<!-- end -->\n";

pub fn read_project_file(path: &str) -> String {
    fs::read_to_string(get_project_directory().join(path)).unwrap_or_else(|cause| panic!("cannot read {path}: {cause}"))
}

/// The Markdown files in a directory and below it, as paths from the project's directory.
pub fn list_pages(directory: &str) -> Vec<String> {
    let mut pages = Vec::new();
    for entry in fs::read_dir(get_project_directory().join(directory)).unwrap() {
        let entry = entry.unwrap();
        let path = format!("{directory}/{}", entry.file_name().display());
        if entry.path().is_dir() {
            pages.extend(list_pages(&path));
        } else if path.ends_with(".md") {
            pages.push(path);
        }
    }
    assert!(directory != "docs/lessons" || !pages.is_empty(), "there are no lessons");
    pages.into_iter().sorted().collect()
}

pub fn list_all_pages() -> Vec<String> {
    list_pages("docs").into_iter().chain(["README.md", "README.zh.md"].map(String::from)).collect()
}

/// Splits a `section` that ends with `END_MARKER` into prose, the opening comment's text and the generated part.
pub fn split_section(section: &str) -> Option<(&str, &str, &str)> {
    let (prose, rest) = section.strip_suffix(END_MARKER)?.rsplit_once("\n<!-- ").expect("a comment opens each part");
    let (comment, part) = rest.split_once(" -->\n").expect("the comment has a line of its own");
    Some((prose, comment, part))
}

fn regenerate_section(section: &str) -> String {
    let Some((prose, comment, old_part)) = split_section(section) else { return section.into() };
    let new_part = match comment.split(' ').collect_vec()[..] {
        ["console"] => run_console_block(old_part),
        ["excerpt", ref paths_and_names @ ..] => render_excerpts(paths_and_names),
        _ => panic!("unknown comment: {comment}"),
    };
    format!("{prose}\n<!-- {comment} -->\n{new_part}{END_MARKER}")
}

fn run_console_block(old_block: &str) -> String {
    let mut block = String::from("```console\n");
    for line in old_block.lines().filter_map(|line| line.strip_prefix("$ ")) {
        let script = format!("exec 2>&1; cd \"$PROJECT\"; PATH={:?}:$PATH; {line}", get_examples_directory());
        let outcome = Sandbox::default().run_script(&script);
        let (has_error, transcript) = (contains_error(&outcome.stdout), format!("$ {line}\n{}", outcome.stdout));
        if line.starts_with("wrong_") {
            assert!(has_error, "an example that is wrong on purpose must fail:\n{transcript}");
        } else {
            assert!(
                !has_error || contains_error(old_block),
                "a block shows an error only if its author put one there:\n{transcript}"
            );
        }
        // Unless the line prints its status, a reader takes it from whether there is an error message.
        let statuses: &[i32] = if has_error && !line.contains("$?") { &[1, 2] } else { &[0] };
        assert!(outcome.status.code().is_some_and(|code| statuses.contains(&code)), "{outcome}{transcript}");
        block += &transcript;
    }
    block + "```\n"
}

fn contains_error(output: &str) -> bool {
    output.lines().any(|line| line.starts_with("error: ") || line.contains(": error: "))
}

fn render_excerpts(paths_and_names: &[&str]) -> String {
    let files = paths_and_names.chunk_by(|_, next_argument| !next_argument.contains('/'));
    match &files.map(|file| render_excerpt(file[0], &file[1..])).collect_vec()[..] {
        [(_, code)] => code.clone(),
        columns => {
            let headers = columns.iter().map(|(language, _)| format!("<th>{language}</th>")).join("");
            let cells = columns.iter().map(|(_, code)| format!("<td valign=\"top\">\n\n{code}\n</td>")).join("");
            format!("<table><tr>{headers}</tr><tr>{cells}</tr></table>\n\n")
        }
    }
}

/// Returns the file's language, and a fenced block of code.
fn render_excerpt(path: &str, names: &[&str]) -> (&'static str, String) {
    let language = match path.rsplit('.').next() {
        Some("java") => "Java",
        Some("py") => "Python",
        Some("rs") => "Rust",
        _ => panic!("{path} is in an unknown language"),
    };
    let source = read_project_file(path);
    let code = match names {
        [] => source.trim_end().to_owned(),
        _ => names.iter().flat_map(|name| extract_items(&source, name, path)).join("\n\n"),
    };
    (language, format!("```{}\n{code}\n```\n", language.to_lowercase()))
}

/// Returns the items that declare or implement `name`, unindented, with their comments and attributes.
fn extract_items(source: &str, name: &str, path: &str) -> Vec<String> {
    let lines = source.lines().collect_vec();
    let mut items = Vec::new();
    for first_index in (0..lines.len()).filter(|&index| is_declaration(lines[index], name)) {
        let indent = lines[first_index].len() - lines[first_index].trim_start().len();
        let header_lines =
            lines[..first_index].iter().rev().take_while(|line| line.trim_start().starts_with(['/', '*', '#']));
        let is_last_line = |line: &&str| line.ends_with(['}', ';']) && line.len() - line.trim_start().len() == indent;
        let last_index = first_index + lines[first_index..].iter().position(is_last_line).expect("an item has an end");
        let item = &lines[first_index - header_lines.count()..=last_index];
        items.push(item.iter().map(|line| line.get(indent..).unwrap_or("")).join("\n"));
    }
    assert!(!items.is_empty(), "{path} has no {name}");
    items
}

fn is_declaration(line: &str, name: &str) -> bool {
    let words = line.split(|character: char| !character.is_alphanumeric() && character != '_');
    let keywords: &[&str] = match line.chars().next() {
        Some('/') => &[],
        // A nested Java class or `main`. In Rust, only items at the top level match.
        Some(' ') => &["class", "void"],
        _ if line.starts_with("impl") => &["for"],
        _ => &["class", "struct", "type", "fn"],
    };
    words.tuple_windows().any(|(keyword, word)| keywords.contains(&keyword) && word == name)
}

fn assert_pages_up_to_date(pages: impl Iterator<Item = String>) {
    // Prebuilt binaries come without the examples, so these are always built.
    create_build_command().arg("--examples").run().assert_success();
    for page in pages {
        let old_text = read_project_file(&page);
        let requires_generated_part = page.contains("lessons/") || page.contains("jobs/") || page.starts_with("README");
        assert!(old_text.contains(END_MARKER) || !requires_generated_part, "{page} has no generated part");
        let new_text: String = old_text.split_inclusive(END_MARKER).map(regenerate_section).collect();
        if env::var_os("MR_UPDATE_DOCS").is_none() {
            let update_command = "MR_UPDATE_DOCS=1 cargo test --workspace --test suite docs::";
            assert_same_text(&old_text, &new_text, &format!("{page} is out of date: run {update_command}"));
        } else if new_text != old_text {
            fs::write(get_project_directory().join(&page), new_text).unwrap();
        }
    }
}

#[test]
fn the_lessons_are_up_to_date() {
    assert_pages_up_to_date(list_all_pages().into_iter().filter(|page| page.contains("lessons/")));
}

#[test]
fn the_other_pages_are_up_to_date() {
    assert_pages_up_to_date(list_all_pages().into_iter().filter(|page| !page.contains("lessons/")));
}
