//! Which files a directory or a glob expands to.

use mr_tests::Sandbox;

#[test]
fn partial_copies_and_system_files_are_skipped_with_a_note() {
    let sandbox = Sandbox::from_script(
        r"put in/a.txt a; put in/b.txt._COPYING_ half; put in/sub/THUMBS.DB '\0'; put in/desktop.ini ini
        put 'in/$RECYCLE.BIN/gone.txt' gone",
    );
    for input in ["in", "in/*", "in/**/*"] {
        sandbox
            .run(&format!("kv-text {input} -"))
            .assert_stdout("a\t1\n")
            .assert_stderr_contains("skipped unfinished copies and system files");
    }
    sandbox.run("kv-text in/b* -").assert_failure(&["--hidden"]);
    sandbox.run("kv-text in/desktop.ini -").assert_stdout("ini\t1\n");
    sandbox.run("kv-text --hidden in/b* -").assert_stdout("half\t1\n");
}

#[test]
fn a_recursive_glob_matches_any_depth() {
    let sandbox =
        Sandbox::from_script("put books/a.txt a; put books/x/b.txt b; put books/x/y/z/c.txt c; put books/x/d.log d");
    sandbox.run("kv-text books/**/*.txt -").assert_stdout("a\t1\nb\t1\nc\t1\n");
    sandbox.run("kv-text **/x/**/[cd].* -").assert_stdout("c\t1\nd\t1\n");
    #[cfg(unix)]
    sandbox.run_script("ln -s .. books/x/up; kv-text 'books/**/*.txt' -").assert_failure(&["books/x/up", "loop"]);
}

#[test]
fn a_partially_replaced_output_is_not_read() {
    let sandbox = Sandbox::from_script("put out/part-r-00000 a; put out/.mr-staging-in-place/old/part-r-00001 b");
    for input in ["out", "out/part-*"] {
        sandbox.run(&format!("kv-text {input} -")).assert_failure(&["cannot read out", "half replaced"]);
    }
}

#[test]
#[cfg(unix)]
fn listing_fails_once_it_exceeds_the_memory_limit() {
    // Links to one directory make a million paths out of two thousand entries.
    let sandbox = Sandbox::from_script("mkdir files in; cd files; seq 1000 | xargs touch");
    for number in 0..1000 {
        std::os::unix::fs::symlink("../files", sandbox.path(format!("in/{number}"))).unwrap();
    }
    sandbox.run("kv-text --memory 32M in -").assert_failure(&["too small for a list", "--memory"]);
}

#[test]
fn exclude_skips_matching_files_and_directories() {
    let sandbox =
        Sandbox::from_script(r"put in/a.txt a; put in/old/b.txt b; put in/new/c.txt c; put in/new/d.pdf 'x\0y'");
    sandbox.run("word-count in -").assert_failure(&["d.pdf"]);
    for (arguments, words) in [
        ("--exclude '*.pdf' in", "abc"),
        ("--exclude '*.{pdf,doc}' --exclude old/ in", "ac"),
        ("--exclude 'new/*' 'in/**/*.*'", "ab"),
        ("--exclude 'in/**/[bd].*' in", "ac"),
        ("--exclude '*.txt' in/a.txt", "a"),
    ] {
        let expected: String = words.chars().map(|word| format!("{word}\t1\n")).collect();
        sandbox.run_script(&format!("word-count -q {arguments} -")).assert_stdout(&expected);
    }
    sandbox
        .run_script("word-count --exclude '*.txt' 'in/*.txt' -")
        .assert_failure(&["matches no files after --exclude"]);
    sandbox.run_script("word-count --exclude '' in -").assert_failure(&["invalid --exclude pattern"]);
    if cfg!(unix) {
        sandbox.run_script(r#"word-count -q --exclude "$(pwd -P)/in/new" in -"#).assert_stdout("a\t1\nb\t1\n");
        sandbox
            .run_script("stream-job --exclude new --exclude old -input in -output - -mapper cat")
            .assert_stdout("a\t\n");
        // The second step must still read the part files of the first.
        let index = sandbox.run_script("run-pipeline.sh -q --exclude new --exclude old --exclude 'part-*' in -");
        assert_eq!(index.assert_success().stdout.trim_end(), "a\ta.txt--1");
    }
}
