//! Differences between operating systems must not affect the output. Every system expects the same bytes here.

use itertools::Itertools;
use mr_tests::{MERGE_FACTOR, Run, SHUFFLE_MEMORY, Sandbox};

/// Creates a sandbox with the word `hi` in each of four files.
fn create_sandbox_with_books() -> Sandbox {
    let sandbox = Sandbox::default();
    for file in ["书/第一章.txt", "书/卷 二/第二章.txt", "书/卷 二/附录/a.log", "书/卷三/第一章.txt"]
    {
        sandbox.write(file, "hi\r\n");
    }
    sandbox
}

#[track_caller]
fn assert_labels(sandbox: &Sandbox, inputs: &[&str], labels: &[&str]) {
    let list = labels.iter().map(|label| format!("{label}->1")).join(",");
    sandbox.create_command("invert-index").args(inputs).arg("-").run().assert_stdout(&format!("hi\t{list}\n"));
}

const ALL_LABELS: [&str; 4] = ["卷 二/第二章.txt", "卷 二/附录/a.log", "卷三/第一章.txt", "第一章.txt"];

#[test]
fn labels_use_forward_slashes_for_any_input_path_syntax() {
    let sandbox = create_sandbox_with_books();
    let absolute_path = sandbox.path("").display().to_string();
    let uri = format!("file:///{}", absolute_path.trim_start_matches('/'));
    let mut prefixes = vec![String::new(), "./".into(), "书/../".into(), absolute_path.clone(), uri];
    if cfg!(windows) {
        let (drive, root_relative_path) = absolute_path.split_at(2);
        prefixes.extend([
            drive.into(),
            root_relative_path.into(),
            format!("{}{root_relative_path}", drive.to_lowercase()),
        ]);
    }
    let cases: [(&[&str], &[&str]); 7] = [
        (&["书"], &ALL_LABELS),
        (&["书/"], &ALL_LABELS),
        (&["书/第?章.txt"], &["第一章.txt"]),
        (&["书/卷*/第[二三]章.*"], &["第二章.txt"]),
        (&["书/**/*.txt"], &["卷 二/第二章.txt", "卷三/第一章.txt", "第一章.txt"]),
        (&["书/{卷 二/附录,卷三}/*"], &["a.log", "第一章.txt"]),
        (&["书/卷三", "书/第一章.txt", "书/卷三/第一章.txt"], &["卷三/第一章.txt", "第一章.txt"]),
    ];
    for (prefix, (inputs, labels)) in prefixes.iter().cartesian_product(cases) {
        let to_native_path = |input: &&str| format!("{prefix}{}", input.replace('/', std::path::MAIN_SEPARATOR_STR));
        assert_labels(&sandbox, &[&inputs.iter().map(to_native_path).join(",")], labels);
    }
}

#[test]
fn a_hard_link_is_a_separate_input_and_prevents_overwriting_its_output() {
    let sandbox = Sandbox::default();
    sandbox.write("in/a", "hi");
    std::fs::hard_link(sandbox.path("in/a"), sandbox.path("in/b")).unwrap();
    assert_labels(&sandbox, &["in"], &["a", "b"]);

    sandbox.run("kv-text in out").assert_success();
    std::fs::hard_link(sandbox.path("out/part-r-00000"), sandbox.path("twin")).unwrap();
    sandbox.run("kv-text --overwrite twin out").assert_failure(&["contains the input"]);
}

#[test]
fn spill_and_output_directories_support_long_chinese_names() {
    let sandbox = Sandbox::default();
    sandbox.write("数字.txt", (1..=50_000).rev().join("\r\n"));
    sandbox.write("临时/mine", "");
    // Longer than the 260 characters at which many Windows calls fail.
    let output = ["很长的名字".repeat(10).as_str(); 6].join("/");
    let job =
        format!("number-sort {SHUFFLE_MEMORY}=20000 {MERGE_FACTOR}=3 --temp-dir 临时 --overwrite 数字.txt {output}");
    for reducer_count in [3, 2] {
        assert!(
            sandbox.run(&format!("{job} --reducers {reducer_count}")).assert_success().get_counter("Spilled Records")
                > 50_000
        );
        let parts = sandbox.read_parts(&output);
        assert_eq!(parts.len(), reducer_count);
        assert!(parts.concat() == (1..=50_000).map(|number| format!("{number}\t{number}\n")).join(""));
    }
    assert_eq!(sandbox.list_names("临时"), "mine");
}

#[test]
fn a_file_uri_names_a_local_path_in_every_setting() {
    let sandbox = Sandbox::default();
    let to_uri = |name| format!("file:///{}", sandbox.path(name).display().to_string().trim_start_matches('/'));
    let format_site_file =
        |body: &str| format!(r#"<configuration xmlns:xi="http://www.w3.org/2001/XInclude">{body}</configuration>"#);
    sandbox.write("in", "a");
    sandbox
        .write("more.xml", format_site_file("<property><name>mapreduce.job.reduces</name><value>2</value></property>"));
    sandbox.write("site.xml", format_site_file(&format!(r#"<xi:include href="{}"/>"#, to_uri("more.xml"))));
    sandbox.create_command("kv-text").args(["-conf", "site.xml", &to_uri("in"), &to_uri("out")]).run().assert_success();
    assert_eq!(sandbox.read_parts("out"), ["a\t1\n", ""]);
}

#[cfg(windows)]
mod windows {
    use std::{fs::File, os::windows::fs::OpenOptionsExt, thread, time::Duration};

    use super::*;

    #[test]
    fn paths_are_case_insensitive() {
        let sandbox = Sandbox::default();
        sandbox.write("in/a", "hi");
        assert_labels(&sandbox, &["in", "IN"], &["a"]);
        sandbox.run(r"kv-text in in\out").assert_success();
        sandbox.run(r"kv-text in IN\OUT").assert_failure(&["already exists"]);
        sandbox.run(r"kv-text --overwrite in\out IN\OUT").assert_failure(&["contains the input"]);
        sandbox.run(r"kv-text --overwrite in IN\OUT").assert_success();
        assert_eq!([sandbox.list_names("in"), sandbox.read_parts("in/out").concat()], ["a out", "hi\t1\n"]);
    }

    #[test]
    fn a_verbatim_path_is_accepted_and_messages_add_no_verbatim_prefix() {
        let sandbox = create_sandbox_with_books();
        let verbatim_path = sandbox.path("书").canonicalize().unwrap().display().to_string();
        assert!(verbatim_path.starts_with(r"\\?\"));
        assert_labels(&sandbox, &[&verbatim_path], &ALL_LABELS);
        assert_labels(&sandbox, &[&format!(r"{verbatim_path}\*.txt")], &["第一章.txt"]);

        sandbox.write(".mr-staging-1.lock", "");
        let outcome = sandbox.run("kv-text 书 out");
        outcome
            .assert_success()
            .assert_stderr_contains(&format!("removing {}", sandbox.path(".mr-staging-1").display()));
    }

    #[test]
    fn a_message_shows_a_path_with_backslashes_only() {
        let sandbox = Sandbox::default();
        sandbox.write("in/sub/a", "x");
        sandbox.run("number-sort in -").assert_failure(&[r"in\sub\a, line 1"]);
    }

    #[test]
    #[cfg_attr(not(feature = "emulated"), ignore = "needs TMP on another drive than LOCALAPPDATA")]
    fn inputs_spills_and_outputs_may_be_on_different_drives() {
        let (sandbox, other_directory) =
            (Sandbox::default(), tempfile::tempdir_in(std::env::var("LOCALAPPDATA").unwrap()).unwrap());
        let [first_path, second_path] =
            [sandbox.path("a"), other_directory.path().join("a")].map(|path| path.display().to_string());
        assert_ne!(first_path[..2], second_path[..2]);
        for path in [&first_path, &second_path] {
            std::fs::write(path, "hi").unwrap();
        }
        let labels = [&first_path, &second_path].map(|path| path.replace('\\', "/"));
        assert_labels(
            &sandbox,
            &[&first_path, &second_path],
            &labels.iter().map(String::as_str).sorted().collect_vec(),
        );

        let output = other_directory.path().join("out").display().to_string();
        for _ in 0..2 {
            sandbox.parse_command("run-pipeline.sh --overwrite a").arg(&output).run().assert_success();
            assert_eq!(sandbox.read_parts(&output), ["hi\ta--1  \n"]);
        }
    }

    /// Opens a file as Excel or a virus scanner does, so that it can be neither renamed nor removed.
    fn lock_file(sandbox: &Sandbox, path: &str) -> File {
        const FILE_SHARE_READ: u32 = 1;
        File::options().read(true).share_mode(FILE_SHARE_READ).open(sandbox.path(path)).unwrap()
    }

    #[test]
    fn overwrite_retries_a_locked_file_and_preserves_the_previous_output_on_timeout() {
        let sandbox = Sandbox::default();
        sandbox.parse_command("kv-text --reducers 2 - out").run_with_stdin(b"a\nb\n").assert_success();
        let locked_file = lock_file(&sandbox, "out/part-r-00001");
        sandbox
            .parse_command("kv-text --overwrite - out")
            .run_with_stdin(b"new")
            .assert_failure(&["part-r-00001", "another program"]);
        assert_eq!(sandbox.list_names("out"), "_SUCCESS part-r-00000 part-r-00001");
        assert_eq!(sandbox.read_parts("out"), ["a\t1\n", "b\t1\n"]);

        let job = sandbox.start_paused_job("gate", "kv-text --overwrite gate out");
        let outcome = thread::scope(|scope| {
            let outcome = scope.spawn(|| job.resume("new"));
            // `_SUCCESS` is the first to move.
            while sandbox.path("out/_SUCCESS").exists() && !outcome.is_finished() {
                thread::sleep(Duration::from_millis(5));
            }
            thread::sleep(Duration::from_millis(100));
            drop(locked_file);
            outcome.join().unwrap()
        });
        outcome.assert_success();
        assert_eq!(sandbox.read_parts("out"), ["new\t1\n"]);
    }

    #[test]
    #[cfg_attr(not(feature = "emulated"), ignore = "needs Wine, which turns SIGINT into Ctrl-C")]
    fn ctrl_c_removes_temporary_files() {
        // With job control on, Bash does not make a background command ignore SIGINT.
        let sandbox = Sandbox::from_script(
            "set -m; mkfifo gate; kv-text - new/out <gate & exec 3>gate; seq 100000 >&3; ls -A new | grep staging
            kill -INT $!; if wait $!; then exit 1; fi; rm gate",
        );
        sandbox.assert_entries("");
    }
}
