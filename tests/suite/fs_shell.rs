//! `mr-hadoop fs`, where it cannot be compared with FsShell. `tests/fs_shell` has that comparison.

use mr_tests::Sandbox;

use crate::emulated_hdfs::run_on_emulated_hdfs;

#[test]
fn unsupported_commands_and_options_are_rejected_by_name() {
    let sandbox = Sandbox::from_script("put in a");
    run_on_emulated_hdfs(&sandbox, "fs -setrep 2 /")
        .assert_exit_code(255)
        .assert_stderr_contains("-setrep: Not supported by mr-hadoop");
    run_on_emulated_hdfs(&sandbox, "fs -put -p in /in")
        .assert_exit_code(255)
        .assert_stderr_contains("-put: Option -p is not supported by mr-hadoop");
    run_on_emulated_hdfs(&sandbox, "fs -rm -r ''").assert_exit_code(255).assert_stderr_contains("empty string");
}

#[test]
fn file_uri_without_a_path_is_not_the_working_directory() {
    let sandbox = Sandbox::from_script("put directory/file kept");
    run_on_emulated_hdfs(&sandbox, "cd directory; fs -rm -r -f file://").assert_failure(&["the URI has no path"]);
    run_on_emulated_hdfs(&sandbox, "cd directory; fs -put file:// /copy").assert_failure(&["empty string"]);
    assert_eq!(sandbox.read("directory/file"), "kept");
}

#[cfg(unix)]
#[test]
fn listing_shows_local_time_and_hdfs_permissions() {
    let sandbox = Sandbox::from_script("put in abc");
    run_on_emulated_hdfs(
        &sandbox,
        "umask 077; fs -mkdir /a; fs -put in /b
        TZ=UTC0 touch -t 202401020304 dfs/a; TZ=UTC0 touch -t 202401022359 dfs/b; TZ=CST-8 fs -ls -t /",
    )
    .assert_stdout(
        "Found 2 items\n\
         -rw-r--r--   1 alice supergroup          3 2024-01-03 07:59 /b\n\
         drwxr-xr-x   - alice supergroup          0 2024-01-02 11:04 /a\n",
    );
}

#[test]
fn broken_pipe_terminates_output_silently() {
    let sandbox = Sandbox::from_script("mkdir dfs; seq 500000 >dfs/numbers");
    let outcome =
        run_on_emulated_hdfs(&sandbox, "fs -cat /numbers /numbers | head -n 1; fs -text /numbers | head -n 1");
    assert_eq!(outcome.assert_stdout("1\n1\n").stderr, "");
}

#[cfg(target_os = "linux")]
#[test]
fn write_error_is_reported_and_preserves_the_previous_file() {
    let sandbox = Sandbox::from_script("put dfs/file old; seq 100000 >big; cp big dfs/big; put local old");
    run_on_emulated_hdfs(&sandbox, "fs -cat /file >/dev/full")
        .assert_failure(&["cat: Unable to write to output stream"]);
    for command in ["-put -f big /file", "-get -f /big local", "-getmerge /big local", "-cp /big /new"] {
        run_on_emulated_hdfs(&sandbox, &format!("ulimit -f 64; fs {command}")).assert_failure(&["File too large"]);
    }
    run_on_emulated_hdfs(&sandbox, "fs -getmerge '/missing*' local").assert_failure(&["No such file or directory"]);
    assert_eq!(
        [sandbox.read("dfs/file"), sandbox.read("local"), sandbox.list_names("dfs")],
        ["old", "old", "big file"]
    );
    sandbox.assert_entries("big dfs local");
}

#[cfg(unix)]
#[test]
fn interrupted_put_removes_the_partial_file() {
    use std::{io::Write, os::unix::process::ExitStatusExt, process::Stdio};

    let sandbox = Sandbox::from_script("put dfs/file old");
    for signal in [libc::SIGINT, libc::SIGTERM].repeat(5) {
        let mut command =
            sandbox.parse_command("env MR_DFS_MODE=emulated MR_DFS_ROOT=dfs mr-hadoop fs -put -f - /file");
        let mut child = command.stdin(Stdio::piped()).spawn().unwrap();
        // This exceeds the pipe's capacity, so the copy has started when the write returns.
        child.stdin.as_mut().unwrap().write_all(&vec![b'x'; 2 << 20]).unwrap();
        assert!(sandbox.list_names("dfs").starts_with("._COPYING_"));
        // SAFETY: the child has not been reaped, so the process id is still its own.
        unsafe { libc::kill(child.id().cast_signed(), signal) };
        // `wait` closes the pipe, as Ctrl-C does by terminating its writer.
        assert_eq!(child.wait().unwrap().signal(), Some(signal));
        assert_eq!([sandbox.list_names("dfs"), sandbox.read("dfs/file")], ["file", "old"]);
    }
}

#[cfg(unix)]
#[test]
fn pipes_and_links_are_written_through() {
    let sandbox = Sandbox::from_script("put dfs/out/a 1; put dfs/out/b 2; put real old; ln -s real link; mkfifo pipe");
    run_on_emulated_hdfs(&sandbox, "fs -getmerge /out pipe & cat pipe; wait $!; test -p pipe").assert_stdout("12");
    run_on_emulated_hdfs(&sandbox, "fs -getmerge /out link; test -L link; cat real").assert_stdout("12");
    run_on_emulated_hdfs(&sandbox, "fs -put <(printf 3) /c; fs -cat /c").assert_stdout("3");
}

#[cfg(unix)]
#[test]
fn target_of_a_redirected_descriptor_is_not_replaced() {
    let sandbox = Sandbox::from_script("put dfs/out/a 1; put dfs/out/b 2");
    let script = "{ printf '<'; fs -getmerge /out /dev/stdout; printf '>'; } >log
        fs -get -f /out/a /dev/stderr 2>>log; fs -getmerge /out /dev/fd/3 3>>log; cat log";
    run_on_emulated_hdfs(&sandbox, script).assert_stdout("<12>112");
}

#[cfg(unix)]
#[test]
fn recursive_copy_terminates_on_cycles() {
    let sandbox = Sandbox::from_script("put in/a a; ln -s ../in in/loop");
    run_on_emulated_hdfs(&sandbox, "fs -put in /in").assert_failure(&["in/loop", "symbolic link"]);
    assert_eq!(sandbox.list_names("dfs/in"), "a");
    run_on_emulated_hdfs(&sandbox, "fs -put dfs /in/copy")
        .assert_failure(&["dfs/in/copy", "is a subdirectory of itself"]);
    assert_eq!(sandbox.list_names("dfs/in/copy/in"), "a");
}

#[test]
fn local_checksum_files_are_skipped_and_stale_ones_are_removed() {
    let sandbox = Sandbox::from_script("put in/a old; put in/.a.crc stale; put dfs/a new");
    run_on_emulated_hdfs(&sandbox, "fs -put in /in; fs -get -f /a in").assert_success();
    assert_eq!([sandbox.list_names("dfs/in"), sandbox.list_names("in")], ["a", "a"]);
}

#[test]
fn text_decodes_every_output_codec() {
    let sandbox = Sandbox::from_script("put dfs/in 'a b a'");
    for codec in ["Gzip", "BZip2", "ZStandard", "Default", "Snappy", "Lz4"] {
        let settings = format!("-Dmapred.output.compress=true -Dmapred.output.compression.codec={codec}Codec");
        run_on_emulated_hdfs(&sandbox, &format!("word-count -q --overwrite {settings} /in /out; fs -text '/out/*'"))
            .assert_stdout("a\t2\nb\t1\n");
    }
}
