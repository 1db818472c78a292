use itertools::Itertools;

use super::{InputFile, Request, list_files, list_with_defaults};
use crate::paths::{
    resolver::PathResolver,
    test_directory::{TestDirectory, assert_error_contains, read_text},
};

/// The labels of `inputs`, for a job whose outputs are `out` and `last`.
fn list_labels_with(test_directory: &TestDirectory, inputs: &[&str], reads_hidden: bool) -> String {
    let (inputs, path_resolver) = (test_directory.paths(inputs), PathResolver::default());
    let outputs_to_skip = &[test_directory.root.join("out/"), test_directory.root.join("last")];
    let request = Request { reads_hidden, outputs_to_skip, ..Request::new(&inputs, &path_resolver) };
    list_files(&request).unwrap().iter().map(InputFile::label).join(" ")
}

fn list_labels(test_directory: &TestDirectory, inputs: &[&str]) -> String {
    list_labels_with(test_directory, inputs, false)
}

#[test]
fn input_file_is_at_most_72_bytes() {
    assert!(size_of::<InputFile>() <= 72);
}

#[test]
fn double_star_glob_matches_any_depth() {
    let test_directory =
        TestDirectory::new(&["in/a.txt", "in/x/b.txt", "in/x/y/z/c.txt", "in/x/d.log", "in/.git/e.txt", "out/f.txt"]);
    for glob in ["@in/**/*.txt", "@**/*.txt", "@in/**/**/*.txt", "@**/{x,in}/**/?.txt"] {
        assert_eq!(list_labels(&test_directory, &[glob]), "a.txt b.txt c.txt", "{glob}");
    }
    assert_eq!(list_labels(&test_directory, &["@in/**/c.txt"]), "c.txt");
    assert_eq!(list_labels(&test_directory, &["@in/**"]), "a.txt b.txt d.log y/z/c.txt");
    assert_eq!(list_labels(&test_directory, &["@in/**.txt"]), "a.txt");
}

#[test]
fn files_are_deduplicated_and_sorted_by_path_bytes() {
    let test_directory = TestDirectory::new(&["in/b", "in/a/z", "in/a.txt", "in/C", "in/empty/"]);
    for inputs in [&["@in"][..], &["@in/"], &["@in/b,@in/a/z,@in"], &["@in/a/../b", "@in/./a", "@in", "@in"]] {
        assert_eq!(list_labels(&test_directory, inputs), "C a.txt a/z b", "{inputs:?}");
    }
    assert_eq!(list_labels(&test_directory, &["@in/empty"]), "");
    assert_eq!(list_labels(&test_directory, &["@in/b,-", "-"]), "stdin b");
}

#[test]
fn a_uri_is_absolute_and_has_a_scheme() {
    let test_directory = TestDirectory::new(&["in/sub/a b"]);
    let files = list_with_defaults(&test_directory.paths(&["@in/../in"])).unwrap();
    let root = test_directory.root.to_string().replace('\\', "/");
    let root = if test_directory.root.is_remote() { root } else { format!("file:/{}", root.trim_start_matches('/')) };
    assert_eq!(files[0].uri(), format!("{root}/in/sub/a b"));
    assert_eq!(files[0].block_size().is_some(), test_directory.root.is_remote());
}

#[test]
fn labels_are_extended_until_unique() {
    let test_directory = TestDirectory::new(&["in/x/a", "in/x/b", "in/y/a", "in/stdin"]);
    assert_eq!(list_labels(&test_directory, &["@in/?"]), "x/a x/b y/a");
    let files = list_with_defaults(&test_directory.paths(&["@in/y", "@in/x/a"])).unwrap();
    assert_eq!(files.iter().map(|file| read_text(file.open().unwrap())).join(" "), "in/x/a in/y/a");
    let labels = list_labels(&test_directory, &["-", "@in/stdin"]);
    assert!(labels.starts_with("stdin ") && labels.ends_with("/in/stdin"), "{labels}");
}

#[test]
fn existing_path_is_not_expanded_as_glob() {
    let test_directory = TestDirectory::new(&["a[1]", "a1", "a,b", "{x}[1]/c", "x1/d"]);
    assert_eq!(list_labels(&test_directory, &["@a[1]", "@a,b"]), "a,b a[1]");
    assert_eq!(list_labels(&test_directory, &["@a[12]"]), "a1");
    assert_eq!(list_labels(&test_directory, &["@{x}[1]/*"]), "c");
}

#[test]
fn globs_match_multiple_directory_levels() {
    let test_directory = TestDirectory::new(&["23/12/a", "23/11/b", "24/01/c", "24/d", "file"]);
    assert_eq!(list_labels(&test_directory, &["@{23/12,24/01,25}"]), "a c");
    assert_eq!(list_labels(&test_directory, &["@*/*/[ab],@*/d"]), "b a d");
    assert_eq!(list_labels(&test_directory, &["@24/{,01}/[cd]"]), "c d");
}

#[test]
fn an_input_without_matches_is_an_error() {
    let test_directory = TestDirectory::new(&["in/a", "in/_b.txt"]);
    for (input, expected_message) in [
        ("@none", "none does not exist"),
        ("@in/a/b", "b does not exist"),
        ("@in/*.gz", "matches no files"),
        ("@in/*.txt", "--hidden"),
        ("@in,@none", "none does not exist"),
        ("@in,", "a path is empty"),
    ] {
        assert_error_contains(list_with_defaults(&test_directory.paths(&[input])), expected_message);
    }
}

#[test]
fn hidden_files_are_listed_only_when_requested() {
    let test_directory = TestDirectory::new(&["in/a", "in/_b", "in/.c/d", "in/.mr-staging-1/new/part-r-00000"]);
    assert_eq!(list_labels(&test_directory, &["@in", "@in/*"]), "a");
    assert_eq!(list_labels(&test_directory, &["@in/_b", "@in/.c"]), "d _b");
    assert_eq!(list_labels(&test_directory, &["@in/_*"]), "_b");
    assert_eq!(list_labels_with(&test_directory, &["@in"], true), ".c/d _b a");
}

#[test]
fn listing_skips_job_output_directories() {
    let test_directory = TestDirectory::new(&["a", "out/part-r-00000", "last/part-r-00001"]);
    assert_eq!(list_labels(&test_directory, &["@", "@*"]), "a");
}

#[cfg(unix)]
#[test]
fn symlinks_are_deduplicated_but_hard_links_are_not() {
    let test_directory = TestDirectory::local(&["in/real", "far/away"]);
    test_directory.create_symlink("in/alias", "real");
    test_directory.create_symlink("in/far", "../far");
    test_directory.create_symlink("in/.#editor-lock", "nowhere");
    std::fs::hard_link(test_directory.root.path.join("in/real"), test_directory.root.path.join("in/twin")).unwrap();
    assert_eq!(list_labels(&test_directory, &["@in"]), "far/away real twin");
}

#[cfg(unix)]
#[test]
fn symlink_cycles_and_dangling_links_are_errors() {
    for (target, expected_message) in [
        ("..", "one of its ancestors"),
        ("link", "cannot resolve symbolic link"),
        ("nowhere", "cannot resolve symbolic link"),
    ] {
        let test_directory = TestDirectory::local(&["in/a"]);
        test_directory.create_symlink("in/link", target);
        assert_error_contains(list_with_defaults(&test_directory.paths(&["@in"])), expected_message);
    }
}

#[cfg(target_os = "linux")]
#[test]
fn devices_and_generated_files_have_no_length() {
    let files = list_with_defaults(&["/dev/null".into(), "/proc/version".into()]).unwrap();
    assert_eq!(files.iter().map(|file| file.len()).collect_vec(), [None, None]);
    assert!(read_text(files[1].open().unwrap()).starts_with("Linux"));
}
