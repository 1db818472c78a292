//! Compressed files as the usual tools and Hadoop write them.

use itertools::Itertools;
use mr_tests::{Run, SPLIT_SIZE, Sandbox, archive};

const TOOLS: [&str; 9] =
    ["gzip", "bzip2", "zstd", "xz", "xz -C sha256", "xz -T2 --block-size=2", "lz4", "lz4 -BD -B4 -BX", "zstd -19"];

#[test]
fn hadoops_snappy_and_lz4_are_read_and_written() {
    let sandbox = Sandbox::from_script(
        r"put part-00000.snappy '\0\0\0\5\0\0\0\7\5\20up a\n'; put part-00000.lz4 '\0\0\0\5\0\0\0\6\x50up a\n'
          put empty.snappy '\0\0\0\0'",
    );
    for suffix in ["snappy", "lz4"] {
        sandbox.run(&format!("kv-text part-00000.{suffix} empty.snappy -")).assert_stdout("up\t1\n");
        // An empty part on standard output must not end the file for Hadoop.
        sandbox
            .run_script(&format!("kv-text --compress {suffix} --reducers 9 part-00000.lz4 - >joined"))
            .assert_success();
        assert_eq!(archive::decompress(suffix, &std::fs::read(sandbox.path("joined")).unwrap()), b"up\t1\n");
    }
}

#[test]
fn a_compressed_pipe_is_decompressed() {
    for suffix in ["gz", "bz2", "zst"] {
        Sandbox::default()
            .parse_command("kv-text - -")
            .run_with_stdin(&archive::compress(suffix, b"up a\n"))
            .assert_stdout("up\t1\n");
    }
}

#[test]
#[ignore = "needs bzip2, lz4, xz and zstd"]
fn the_signature_overrides_the_file_name() {
    for tool in TOOLS {
        let sandbox = Sandbox::from_script(&format!(
            r"mkdir in; {{ echo up a | {tool}; true | {tool}; echo up b | {tool}; }} >packed
              for name in plain e.gzip a.txt a.gz a.lz4 a.snappy part-r-00000; do cp packed in/$name; done"
        ));
        sandbox.run("kv-text in -").assert_stdout("up\t14\n");
        sandbox.run(&format!("kv-text {SPLIT_SIZE}=7 in -")).assert_stdout("up\t14\n");
        sandbox.run_script("cat packed | kv-text - <(cat packed) -").assert_stdout("up\t4\n");
    }
}

#[test]
fn text_with_a_partial_codec_signature_is_not_decompressed() {
    for word in ["BZh", "BZh9", "BZh91AY&SY", "BZh91AY&SYabcdefgh", "P*M", "7zXZ"] {
        let sandbox = Sandbox::default();
        sandbox.write("in", format!("{word} and so on\n"));
        sandbox.run("kv-text in -").assert_stdout(&format!("{word}\t1\n"));
    }
}

#[test]
fn a_mismatched_suffix_is_an_error() {
    for suffix in archive::SUFFIXES.into_iter().chain(["xz", "sz"]) {
        let (sandbox, name) = (Sandbox::default(), format!("part-00000.{suffix}"));
        sandbox.write(&name, "plain text, and enough of it\n");
        sandbox
            .run(&format!("kv-text --skip-bad-records {name} -"))
            .assert_failure(&[&name, &format!("not .{suffix}")]);
    }
}

#[test]
#[ignore = "needs bzip2, lz4, xz and zstd"]
fn a_truncated_file_is_an_error_under_any_name() {
    for (tool, missing_len) in ["gzip", "bzip2", "zstd", "xz", "lz4"].into_iter().cartesian_product([1, 4, 9, 300]) {
        let sandbox = Sandbox::from_script(&format!("seq 5000 | {tool} >whole"));
        let intact_bytes = std::fs::read(sandbox.path("whole")).unwrap();
        sandbox.write("in", &intact_bytes[..intact_bytes.len() - missing_len]);
        sandbox.run("kv-text --skip-bad-records in out").assert_failure(&["cannot read in", "truncated or corrupt"]);
    }
}

#[test]
#[ignore = "needs bzip2, lz4, xz and zstd"]
fn a_large_window_is_read_on_any_number_of_threads() {
    for (tool, suffix) in [("zstd --long", "zst"), ("xz --lzma2=preset=0,dict=128MiB", "xz")] {
        let script = format!("mkdir in; seq 20000 | {tool} >one; for n in 1 2 3 4; do cp one in/$n.{suffix}; done");
        let sandbox = Sandbox::from_script(&script);
        for thread_count in [1, 8, 64] {
            let outcome = sandbox.run(&format!("number-sort --memory 1G --threads {thread_count} in -"));
            assert_eq!(outcome.assert_success().stdout.lines().last(), Some("80000\t20000"));
            sandbox
                .run(&format!("number-sort --memory 100M --threads {thread_count} in -"))
                .assert_failure(&["increase --memory"]);
        }
    }
}
