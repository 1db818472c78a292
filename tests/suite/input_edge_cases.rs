//! Input that is easy to misread: links, containers, byte-order marks and compression without a suffix.

use std::{fs, sync::Arc};

use fastrand::Rng;
use itertools::Itertools;
use mr_core::{
    Configuration, Fatal, InputFormat, Job, JobError, NLineInputFormat, Record, RecordKind, Result,
    SequenceFileInputFormat, SequenceFileOutputFormat, Text, TextInputFormat, WholeTextInputFormat, ensure,
    testing::Driver,
};
use mr_tests::{Run, Sandbox, archive, assert_same_text, get_seeds};

use crate::own_jobs::{create_options, mapper, run, try_run_job};

const BYTE_ORDER_MARK: &str = "\u{feff}";
const PNG_HEADER: &[u8] = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR";

mapper!(SplitPairs: TextInputFormat => Text, Text = |_, line, context| {
    let (key, value) = line.split_once(' ').unwrap();
    context.write(key, value)
});
mapper!(CopyPairs: SequenceFileInputFormat<Text, Text> => Text, Text = |key, value, context| {
    ensure!(key != "bad", "rejected");
    context.write(key, value)
});

/// A SequenceFile with a record for each line `KEY VALUE`.
fn build_sequence_file(lines: &str) -> Vec<u8> {
    let sandbox = Sandbox::default();
    sandbox.write("in", lines);
    let job = Job::new("convert", SplitPairs).output_format(SequenceFileOutputFormat::<Text, Text>::default());
    job.run(&create_options(&sandbox)).unwrap();
    fs::read(sandbox.path("out/part-m-00000")).unwrap()
}

fn encode_utf16(text: &str, to_bytes: fn(u16) -> [u8; 2]) -> Vec<u8> {
    format!("{BYTE_ORDER_MARK}{text}").encode_utf16().flat_map(to_bytes).collect()
}

#[test]
#[cfg_attr(windows, ignore = "needs symbolic links")]
fn hard_links_are_separate_files_and_a_canonical_path_is_read_once() {
    let sandbox = Sandbox::from_script("put in/a hi; ln in/a in/b; ln -s a in/c; ln -s in alias");
    sandbox.run("invert-index in -").assert_stdout("hi\ta->1,b->1\n");
    sandbox.run("kv-text in in/b ./in/../in/a alias -").assert_stdout("hi\t2\n");
    assert_eq!(sandbox.run("pack-files in out").assert_success().get_counter("Map input records"), 2);
}

#[test]
fn only_the_data_of_a_map_file_is_read() {
    let sandbox = Sandbox::default();
    sandbox.write("in/part-r-00000/data", build_sequence_file("a 1\nb 2"));
    sandbox.write("in/part-r-00000/index", build_sequence_file("a 128"));
    sandbox.write("in/part-r-00000/bloom", b"\xff\xff\xff\xff\0\0");
    Job::new("copy", CopyPairs).run(&create_options(&sandbox)).unwrap();
    assert_eq!(sandbox.read_parts("out"), ["a\t1\nb\t2\n"]);
    for input in ["in", "--hidden in", "in/part-*", "in/part-r-00000", "in/*/*", "in/**/*"] {
        sandbox
            .run(&format!("kv-text {input} -"))
            .assert_stdout("a\t1\nb\t1\n")
            .assert_stderr_contains("indexes of MapFiles");
    }
    sandbox.run("kv-text in/part-r-00000/index -").assert_stdout("a\t1\n");
    assert_eq!(sandbox.run("pack-files in packed").assert_success().get_counter("Map input records"), 3);

    Sandbox::from_script("put in/data a; put in/index b").run("kv-text in -").assert_stdout("a\t1\nb\t1\n");
}

#[test]
fn byte_order_marks_are_removed_from_concatenated_files() {
    let text = "136\t1\t2\n";
    let utf8_bytes = format!("{BYTE_ORDER_MARK}{text}").into_bytes();
    let (utf16le_bytes, utf16be_bytes) = (encode_utf16(text, u16::to_le_bytes), encode_utf16(text, u16::to_be_bytes));
    for bytes in [
        utf8_bytes.repeat(3),
        [text.as_bytes(), BYTE_ORDER_MARK.as_bytes(), &utf8_bytes, &utf8_bytes, BYTE_ORDER_MARK.as_bytes()].concat(),
        archive::compress("gz", &utf8_bytes).repeat(3),
        utf16le_bytes.repeat(3),
        archive::compress("zst", &utf16be_bytes).repeat(3),
        [&utf16le_bytes[..], &utf16be_bytes, &utf16le_bytes].concat(),
    ] {
        let sandbox = Sandbox::default();
        sandbox.write("in", &bytes);
        for input in ["in", "-"] {
            let outcome = sandbox.parse_command(&format!("flow-sum {input} -")).run_with_stdin(&bytes);
            assert_eq!(outcome.assert_stdout("136\t3\t6\t9\n").get_counter("Map input records"), 3);
        }
    }
}

#[test]
fn removing_byte_order_marks_preserves_offsets_and_splits() {
    mapper!(CopyLines: TextInputFormat => u64, Text = |offset, line, context| context.write(offset, line));
    mapper!(CopyGroups: NLineInputFormat => u64, Text = |offset, line, context| context.write(offset, line));

    for seed in get_seeds(8) {
        let mut random = Rng::with_seed(seed);
        let (mut text, mut expected) = (String::new(), String::new());
        for _ in 0..3000 {
            let line = random.choice(["", "a", "，é", "a\u{feff}b", "a longer line of text"]).unwrap();
            expected += &format!("{}\t{line}\n", text.len());
            text += &BYTE_ORDER_MARK.repeat(random.usize(..3));
            text += line;
            text += random.choice(["\n", "\r\n"]).unwrap();
        }
        let split_size = Some(random.u64(500..100_000));
        let (output, _) =
            try_run_job(&Job::new("lines", CopyLines), &text, |options| options.split_size = split_size).unwrap();
        assert_same_text(&output, &expected, &format!("seed {seed}"));
        let job = Job::with_format("groups", NLineInputFormat::new(100), CopyGroups);
        assert_same_text(&run(&job, &text), &expected, &format!("seed {seed}"));
    }
}

#[test]
fn byte_order_marks_are_removed_from_each_line_of_a_record() {
    mapper!(CopyText: WholeTextInputFormat => Text, u32 = |_, text, context| context.write(text, 1));
    assert_eq!(run(&Job::new("text", CopyText), "\u{feff}a\n\u{feff}b\u{feff}"), "a\nb\u{feff}\t1\n");
}

#[test]
fn document_count_excludes_skipped_files() {
    let sandbox = Sandbox::from_script("put in/a 'cat the'; put in/z the");
    sandbox.write("in/picture", PNG_HEADER);
    sandbox.write("in/picture.gz", archive::compress("gz", PNG_HEADER));
    sandbox.write("in/large", PNG_HEADER.repeat(100_000));
    let outcome = sandbox.run("tf-idf --skip-bad-records --trace --report report.html in out");
    assert_eq!(outcome.assert_success().get_counter("Files"), 2);
    // 1/2 × ln 2
    assert_eq!(sandbox.read_parts("out"), ["cat\ta\t0.346574\nthe\ta\t0.000000\nthe\tz\t0.000000\n"]);
}

#[test]
#[cfg_attr(windows, ignore = "needs symbolic links")]
fn a_dangling_link_is_an_error_only_if_it_is_an_input() {
    let sandbox = Sandbox::from_script(
        "put d/a.txt hi; put d/sub/c.txt hi; ln -s nowhere d/b; ln -s self d/sub/self; ln -s a.txt/x d/through",
    );
    sandbox.run("invert-index d/**/*.txt -").assert_stdout("hi\ta.txt->1,c.txt->1\n");
    for glob in ["d/*/*.txt", "d/*/c.txt", "d/{b,sub}/*.txt", "d/**/sub/c.txt"] {
        sandbox.run(&format!("invert-index {glob} -")).assert_stdout("hi\tc.txt->1\n");
    }
    for input in ["d", "d/*", "d/**/*", "d d/*", "d/{a.txt,b,sub,through}"] {
        sandbox.run(&format!("kv-text {input} -")).assert_failure(&["cannot resolve symbolic link"]);
        let outcome = sandbox.run(&format!("kv-text --check --skip-bad-records {input} -"));
        assert_eq!(
            outcome
                .assert_stdout("hi\t2\n")
                .assert_stderr_contains("d/b: cannot resolve symbolic link to nowhere")
                .get_counter("Bad records skipped"),
            3
        );
    }
    sandbox.run("kv-text --skip-bad-records d/b -").assert_failure(&["d/b", "cannot resolve symbolic link"]);
}

/// Records of text that end with a semicolon.
#[derive(Default)]
struct StatementFormat;

impl InputFormat for StatementFormat {
    type Key<'a> = ();
    type Value<'a> = &'a str;

    fn record_kind(&self, _: &Configuration) -> Result<RecordKind> {
        Ok(RecordKind::Text(Arc::new(|bytes| Some(bytes.iter().position(|&byte| byte == b';')? + 1))))
    }

    fn read(&self, record: Record, mut map: impl FnMut((), &str) -> Result<()>) -> Result<()> {
        map((), record.text()?)
    }
}

#[test]
fn a_bad_record_that_is_not_a_line_is_located_by_number_and_offset() {
    mapper!(Validate: StatementFormat => Text, u32 = |_, text, _| {
        ensure!(text != "bad;", "rejected");
        if text == "fatal;" {
            return Err(Fatal(mr_core::Error::msg("stopped")).into());
        }
    });
    let create_job = || Job::new("validate", Validate);
    let valid_records = "a\nb;".repeat(100_000);
    for last_record in ["bad;", "fatal;"] {
        let error =
            try_run_job(&create_job(), format!("{valid_records}{last_record}"), |options| options.threads = Some(3));
        let error = error.unwrap_err();
        assert!(error.to_string().contains("in, record 100001 at byte offset 400000: "), "{error}");
        let is_bad_record = matches!(
            error.downcast_ref(),
            Some(JobError::BadNonLineRecord { number: 100_001, offset: Some(400_000), .. })
        );
        assert_eq!(is_bad_record, last_record == "bad;");
    }
    let error = Driver::job(create_job()).input("a\nb;bad;").error();
    assert!(error.contains("record 2 at byte offset 4: "), "{error}");

    let error = try_run_job(&Job::new("copy", CopyPairs), build_sequence_file("a 1\nbad 2"), |_| {}).unwrap_err();
    assert!(error.to_string().contains("in, record 2: "), "{error}");

    let sandbox = Sandbox::from_script(r"put in '1\n\n|2\n|x'");
    let outcome = sandbox.run("number-sort -Dtextinputformat.record.delimiter=| in -");
    outcome.assert_failure(&["bad record: in, record 3 at byte offset 7: \"x\"", "--skip-bad-records"]);
}

/// What `lz4 -l` writes for these blocks.
fn build_legacy_lz4_frame(blocks: &[&[u8]]) -> Vec<u8> {
    let mut frame = vec![0x02, 0x21, 0x4c, 0x18];
    for compressed_block in blocks.iter().map(|block| lz4_flex::block::compress(block)) {
        frame.extend((compressed_block.len() as u32).to_le_bytes());
        frame.extend(compressed_block);
    }
    frame
}

#[test]
fn legacy_lz4_frames_can_be_concatenated() {
    let mut random = Rng::with_seed(1);
    // Some of these blocks have a compressed length whose first byte is zero, like padding.
    let lines =
        (200..300).map(|len| format!("up {}\n", (0..len).map(|_| random.alphanumeric()).join(""))).collect_vec();
    let legacy_frame = build_legacy_lz4_frame(&lines.iter().map(String::as_bytes).collect_vec());
    let mut encoder = lz4_flex::frame::FrameEncoder::new(Vec::new());
    std::io::Write::write_all(&mut encoder, b"down\n").unwrap();
    let (modern_frame, empty_frame, skippable_frame) =
        (encoder.finish().unwrap(), build_legacy_lz4_frame(&[]), b"P*M\x18\x02\0\0\0hi");
    let bytes = [
        &legacy_frame[..],
        &legacy_frame,
        &empty_frame,
        &modern_frame,
        &legacy_frame,
        skippable_frame,
        &legacy_frame,
        &[0; 512],
    ]
    .concat();

    let sandbox = Sandbox::default();
    sandbox.parse_command("kv-text - -").run_with_stdin(&bytes).assert_stdout("down\t1\nup\t400\n");
    for corrupt_bytes in [
        &legacy_frame[..legacy_frame.len() - 1],
        &[&legacy_frame[..], b"text"].concat(),
        &[&bytes[..], &legacy_frame].concat(),
    ] {
        sandbox.parse_command("kv-text - -").run_with_stdin(corrupt_bytes).assert_failure(&["truncated or corrupt"]);
    }
}

#[test]
#[ignore = "needs bzip2, lz4, xz and zstd"]
fn full_blocks_of_the_lz4_command_are_read() {
    let sandbox = Sandbox::from_script("printf 'up %0999d\n' $(seq 9000) | lz4 -l >one; cat one one >in");
    sandbox.run("kv-text in -").assert_stdout("up\t18000\n");
}

#[cfg(unix)]
mod stream_job {
    use mr_tests::Outcome;

    use super::*;

    fn run_stream_job(sandbox: &Sandbox, arguments: &str) -> Outcome {
        sandbox.run_script(&format!("stream-job -output - -numReduceTasks 0 {arguments}"))
    }

    #[test]
    fn utf16_is_decoded() {
        let sandbox = Sandbox::default();
        // The code unit of 上 contains the byte of a line feed.
        let text = "a\t上\n".repeat(20_000);
        sandbox.write("little", encode_utf16(&text, u16::to_le_bytes));
        sandbox.write("big.gz", archive::compress("gz", &encode_utf16(&text, u16::to_be_bytes)));
        for input in ["little", "big.gz", "- <little", "little -D mapreduce.job.maps=3"] {
            run_stream_job(&sandbox, &format!("-mapper cat -input {input}"))
                .assert_stdout(&text)
                .assert_stderr_contains("a cluster would not");
        }
        sandbox.write("truncated", b"\xff\xfea\0\n");
        run_stream_job(&sandbox, "-mapper cat -input truncated")
            .assert_exit_code(1)
            .assert_stderr_contains("invalid in UTF-16LE");
    }

    #[test]
    fn compression_is_detected_by_signature() {
        let sandbox = Sandbox::default();
        let text = (0..1000).map(|number| format!("{number}\tx\n")).join("");
        let mut files = ["gz", "bz2", "zst"].map(|suffix| archive::compress(suffix, text.as_bytes())).to_vec();
        files.push(build_legacy_lz4_frame(&[text.as_bytes()]));
        for (bytes, name) in files.iter().cartesian_product(["plain", "named.lz4"]) {
            sandbox.write(name, bytes);
            for input in [name.to_owned(), format!("- <{name}"), format!("{name} -D mapreduce.job.maps=3")] {
                run_stream_job(&sandbox, &format!("-mapper cat -input {input}"))
                    .assert_stdout(&text)
                    .assert_stderr_contains("on a cluster");
            }
        }
        sandbox.write("named.gz", &files[0]);
        let outcome = run_stream_job(&sandbox, "-mapper cat -input named.gz");
        assert!(!outcome.assert_stdout(&text).stderr.contains("note:"), "{outcome}");
    }

    #[test]
    fn a_binary_container_is_rejected_by_name() {
        let sandbox = Sandbox::from_script(
            r"put BMW 'a\tb\n'; tar -cf a.tar BMW; tar -czf a.tar.gz BMW; put a.zip 'PK\3\4\24\0\0\0\10\0'
            put utf32 '\377\376\0\0a\0\0\0'; put raw 'BMW\0\0\tx\n'",
        );
        sandbox.write("sequence", build_sequence_file("a 1"));
        let suggested_option = "-inputformat SequenceFileAsTextInputFormat";
        for (input, expected) in [
            ("sequence", suggested_option),
            ("- <sequence", "Hadoop SequenceFile"),
            ("a.zip", "ZIP"),
            ("a.tar", "TAR"),
            ("a.tar.gz", "TAR"),
            ("a.tar -inputformat NLineInputFormat", "TAR"),
            ("utf32", "UTF-32"),
        ] {
            run_stream_job(&sandbox, &format!("-mapper cat -input {input}"))
                .assert_exit_code(1)
                .assert_stderr_contains(expected);
        }
        run_stream_job(&sandbox, &format!("-mapper cat -input sequence {suggested_option}")).assert_stdout("a\t1\n");
        run_stream_job(&sandbox, "-mapper cat -input raw").assert_stdout("BMW\0\0\tx\n");
        run_stream_job(&sandbox, "--skip-bad-records -mapper 'grep -c .' -input a.zip BMW").assert_stdout("1\t\n");
    }

    #[test]
    fn inner_byte_order_marks_are_removed_with_a_note() {
        let sandbox = Sandbox::from_script(r"put one '\357\273\277a\t1\n'; cat one one >two");
        run_stream_job(&sandbox, "-mapper cat -input two")
            .assert_stdout("a\t1\na\t1\n")
            .assert_stderr_contains("a cluster would remove only");
        let outcome = run_stream_job(&sandbox, "-mapper cat -input one");
        assert!(!outcome.assert_stdout("a\t1\n").stderr.contains("note:"), "{outcome}");
    }

    #[test]
    fn a_shipped_directory_is_listed_like_an_input_directory() {
        let sandbox = Sandbox::from_script(
            "put one a; put lib/_sub/__init__.py x; mkdir lib/empty; ln -s _sub lib/alias; mkfifo lib/pipe",
        );
        let arguments = r#"-files lib -input one -mapper "sh -c 'find lib/ -mindepth 1 | LC_ALL=C sort'""#;
        let names = ["_sub", "_sub/__init__.py", "alias", "alias/__init__.py", "empty"];
        let expected = names.map(|name| format!("lib/{name}\t\n")).concat();
        run_stream_job(&sandbox, arguments).assert_stdout(&expected).assert_stderr_contains("lib/pipe");
        sandbox.run_script("ln -s . lib/loop").assert_success();
        run_stream_job(&sandbox, arguments)
            .assert_exit_code(1)
            .assert_stderr_contains("lib/loop: it is a symbolic link to one of its ancestors");
    }
}
