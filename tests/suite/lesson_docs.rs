//! Checks that the exercises are solvable, that each Chinese page matches its English original, and that the manual's
//! links resolve.

#[path = "../../docs/lessons/answers/mod.rs"]
mod answers;

use std::{fs, path::Path};

use itertools::Itertools;
use mr_tests::{Sandbox, assert_same_text, get_project_directory};

use crate::docs::{END_MARKER, list_all_pages, list_pages, read_project_file, split_section};

/// These and the lessons must have a Chinese translation.
const TRANSLATED_PAGES: [&str; 4] = ["README.md", "docs/README.md", "docs/install.md", "docs/hadoop-to-rust.md"];

fn get_translation_path(page: &str) -> String {
    match page.strip_prefix("docs/") {
        Some(name) => format!("docs/zh/{name}"),
        None => page.replace(".md", ".zh.md"),
    }
}

/// The structure that a page shares with its translation: the comments and commands of the generated parts, and the
/// number of headings and table rows between them. The rest of a generated part follows from its comment and commands.
fn build_outline(page: &str) -> String {
    let mut outline = String::new();
    for section in read_project_file(page).split_inclusive(END_MARKER) {
        let (prose, comment, part) = split_section(section).unwrap_or((section, "the page's end", ""));
        let count_lines = |start| prose.lines().filter(|line| line.starts_with(start)).count();
        outline += &format!("{} headings and {} table rows, then {comment}\n", count_lines("##"), count_lines("|"));
        outline.extend(part.split_inclusive('\n').filter(|line| line.starts_with("$ ")));
    }
    outline
}

#[test]
fn each_translation_has_the_same_generated_parts_as_its_original() {
    let english_pages = TRANSLATED_PAGES.map(String::from).into_iter().chain(list_pages("docs/lessons")).collect_vec();
    for page in &english_pages {
        let translation = get_translation_path(page);
        assert!(get_project_directory().join(&translation).exists(), "{page} lacks its twin, {translation}");
        for (source_page, target_page) in [(page, &translation), (&translation, page)] {
            let resolve_link =
                |link: &String| get_project_directory().join(source_page).with_file_name(link).canonicalize().ok();
            let expected = get_project_directory().join(target_page).canonicalize().ok();
            assert!(
                extract_links(source_page).iter().any(|link| resolve_link(link) == expected),
                "{source_page} does not link its twin"
            );
        }
        assert_same_text(
            &build_outline(&translation),
            &build_outline(page),
            &format!("{translation} is out of step with {page}"),
        );
    }
    for translation in list_pages("docs/zh") {
        assert!(
            english_pages.iter().any(|page| get_translation_path(page) == translation),
            "{translation} lacks its English twin"
        );
    }
}

#[test]
fn the_translated_hadoop_table_has_the_same_code_spans() {
    let extract_table_code =
        |page| read_project_file(page).lines().filter(|line| line.starts_with('|')).map(extract_code_spans).join("\n");
    assert_same_text(
        &extract_table_code("docs/zh/hadoop-to-rust.md"),
        &extract_table_code("docs/hadoop-to-rust.md"),
        "the tables differ",
    );
}

/// They are sorted, because the two languages order a sentence differently.
fn extract_code_spans(line: &str) -> String {
    line.split('`').skip(1).step_by(2).sorted().join(" ")
}

/// The targets of a page's links into the project.
fn extract_links(page: &str) -> Vec<String> {
    let text = read_project_file(page);
    let prose = text.split("```").step_by(2).join("");
    let targets = prose.split("](").skip(1).filter_map(|rest| Some(rest.split_once(')')?.0));
    targets.filter(|target| !target.contains("://")).map(String::from).collect()
}

/// Returns the URL fragment that links to `heading`.
fn heading_to_anchor(heading: &str) -> String {
    let title = heading.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
    title.chars().filter(|&character| character.is_alphanumeric() || "-_".contains(character)).collect()
}

#[test]
fn all_links_resolve() {
    let mut broken_links = Vec::new();
    for page in list_all_pages() {
        for link in extract_links(&page) {
            let (path, heading) = link.split_once('#').unwrap_or((&link, ""));
            let page_path = get_project_directory().join(&page);
            let target = if path.is_empty() { page_path } else { page_path.with_file_name(path) };
            if !target.exists() || !heading.is_empty() && !has_heading(&target, heading) {
                broken_links.push(format!("{page}: {link}"));
            }
        }
    }
    assert!(broken_links.is_empty(), "broken links:\n{}", broken_links.join("\n"));
}

fn has_heading(page: &Path, expected: &str) -> bool {
    fs::read_to_string(page).unwrap().lines().any(|line| line.starts_with('#') && heading_to_anchor(line) == expected)
}

#[test]
fn the_contents_page_lists_every_page() {
    let listed_pages = extract_links("docs/README.md");
    for page in list_pages("docs").iter().filter(|page| !page.starts_with("docs/zh/") && *page != "docs/README.md") {
        assert!(listed_pages.iter().any(|link| format!("docs/{link}") == *page), "docs/README.md does not list {page}");
    }
}

#[test]
fn the_python_exercise_is_solvable() {
    let lesson = read_project_file("docs/lessons/12-python.md");
    let (_, rest) = lesson.split_once("```sh\n").expect("the exercise has a command that marks it");
    let grading_script = rest.split("```").next().unwrap().replace("CLONE", "\"$PROJECT\"");
    Sandbox::from_script(&format!("cp \"$PROJECT\"/docs/lessons/answers/*.py .; {grading_script}"));
}
