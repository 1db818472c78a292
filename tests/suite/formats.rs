//! Input and output formats: custom formats, NLine, and SequenceFiles.

use std::{io::Write, sync::Arc, thread};

use fastrand::Rng;
use itertools::Itertools;
use mr_core::{
    Bytes, Codec, Composite, Configuration, Field, InputFormat, Job, KeyValueTextInputFormat, MapContext, Mapper,
    NLineInputFormat, OutputFormat, PartFile, Record, RecordKind, Result, SequenceFileInputFormat,
    SequenceFileOutputFormat, Text, TextInputFormat, TextSink, ToText,
};
use mr_tests::{JOBS, Sandbox, archive, assert_same_text, get_seeds};

use crate::{
    generate::choose,
    own_jobs::{create_options, mapper, reducer, run, try_run_job},
};

/// Writes `[`, its lines and `]`.
#[derive(Clone)]
struct BracketMapper;

impl Mapper for BracketMapper {
    type Input = NLineInputFormat;
    type Key = Text;
    type Value = ();

    fn setup(&mut self, context: &mut MapContext<Self>) -> Result<()> {
        context.write("[", ());
        Ok(())
    }

    fn map(&mut self, _: u64, line: &str, context: &mut MapContext<Self>) -> Result<()> {
        context.write(line, ());
        Ok(())
    }

    fn cleanup(&mut self, context: &mut MapContext<Self>) -> Result<()> {
        context.write("]", ());
        Ok(())
    }
}

#[test]
fn n_line_format_splits_plain_compressed_and_piped_input() {
    for seed in get_seeds(60) {
        let (random, sandbox) = (&mut Rng::with_seed(seed), Sandbox::default());
        let (lines_per_split, line_end) =
            (choose(random, &[1, 1, 2, 7, 3000]), choose(random, &["\n", "\n", "\r\n", "\r"]));
        let lines =
            (0..choose(random, &[1, 2, 15, 4000])).map(|_| "é".repeat(choose(random, &[0, 0, 1, 30]))).collect_vec();
        let mut text = lines.join(line_end);
        if lines[lines.len() - 1].is_empty() || random.bool() {
            text += line_end;
        }
        match seed % 4 {
            0 => sandbox.write("in", archive::compress("gz", text.as_bytes())),
            1 if cfg!(unix) => {
                sandbox.run_script("mkfifo in").assert_success();
                let path = sandbox.path("in");
                thread::spawn(|| std::fs::write(path, text).unwrap());
            }
            _ => sandbox.write("in", text),
        }
        let mut options = create_options(&sandbox);
        options.threads = Some(choose(random, &[1, 3]));
        let context = format!("seed {seed}");
        Job::with_format("n-line", NLineInputFormat::new(lines_per_split as u64), BracketMapper)
            .run(&options)
            .expect(&context);
        let expected = lines.chunks(lines_per_split).map(|lines| format!("[\n{}\n]\n", lines.join("\n"))).join("");
        assert_same_text(&sandbox.read_parts("out").concat(), &expected, &context);
    }
}

#[test]
fn an_empty_first_line_can_be_its_own_split() {
    assert_eq!(run(&Job::new("n-line", BracketMapper), "\na\n\n"), "[\n\n]\n[\na\n]\n[\n\n]\n");
}

/// Records of text that end with a semicolon.
#[derive(Default)]
struct StatementFormat;

impl InputFormat for StatementFormat {
    type Key<'a> = u64;
    type Value<'a> = &'a str;

    fn record_kind(&self, _: &Configuration) -> Result<RecordKind> {
        Ok(RecordKind::Text(Arc::new(|bytes| Some(bytes.iter().position(|&byte| byte == b';')? + 1))))
    }

    fn read(&self, record: Record, mut map: impl FnMut(u64, &str) -> Result<()>) -> Result<()> {
        map(record.offset(), record.text()?)
    }
}

/// Records of any bytes, each after its length in three bytes.
#[derive(Default)]
struct FrameFormat;

impl InputFormat for FrameFormat {
    type Key<'a> = u64;
    type Value<'a> = &'a [u8];

    fn record_kind(&self, _: &Configuration) -> Result<RecordKind> {
        Ok(RecordKind::Binary(Arc::new(|bytes| {
            let &[low_byte, middle_byte, high_byte] = bytes.first_chunk()?;
            Some(3 + u32::from_le_bytes([low_byte, middle_byte, high_byte, 0]) as usize)
        })))
    }

    fn read(&self, record: Record, mut map: impl FnMut(u64, &[u8]) -> Result<()>) -> Result<()> {
        map(record.offset(), &record.bytes()[3..])
    }
}

#[test]
fn a_custom_input_format_splits_text_or_bytes_into_records() {
    mapper!(CopyText: StatementFormat => u64, Text = |offset, text, context| context.write(offset, text));
    mapper!(SumBytes: FrameFormat => u64, u64 = |offset, bytes, context| {
        context.write(offset, bytes.iter().map(|&byte| u64::from(byte)).sum::<u64>())
    });

    for seed in get_seeds(10) {
        let random = &mut Rng::with_seed(seed);
        let (mut text, mut expected_text) = (String::new(), String::new());
        let (mut bytes, mut expected_sums) = (Vec::new(), String::new());
        for _ in 0..choose(random, &[0, 5, 1500, 1500]) {
            let len = if random.u16(..700) == 0 { 200_000 } else { random.usize(..200) };
            let statement = "中\n".repeat(len / 4) + ";";
            expected_text += &format!("{}\t{statement}\n", text.len());
            text += &statement;
            let byte = choose(random, &[0, 10, 26, 255]);
            expected_sums += &format!("{}\t{}\n", bytes.len(), len * usize::from(byte));
            bytes.extend(&len.to_le_bytes()[..3]);
            bytes.resize(bytes.len() + len, byte);
        }
        expected_text += &format!("{}\trest\n", text.len());
        text += "rest";
        let encoded_text = match seed % 3 {
            0 => text.into_bytes(),
            1 => archive::compress("gz", text.as_bytes()),
            _ => format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect(),
        };
        let thread_count = Some(choose(random, &[1, 4]));
        let configure =
            |options: &mut mr_core::Options| (options.threads, options.split_size) = (thread_count, Some(5000));
        let context = format!("seed {seed}");
        assert_same_text(
            &try_run_job(&Job::new("text", CopyText), encoded_text, configure).unwrap().0,
            &expected_text,
            &context,
        );
        assert_same_text(
            &try_run_job(&Job::new("bytes", SumBytes), bytes, configure).unwrap().0,
            &expected_sums,
            &context,
        );
    }
}

#[test]
fn a_custom_output_format_writes_custom_types() {
    #[derive(Clone)]
    struct NumberedRows(u32);

    impl OutputFormat for NumberedRows {
        fn write(&mut self, key: &[Field], value: &[Field], file: &mut PartFile) -> Result<()> {
            self.0 += 1;
            Ok(writeln!(file, "{}: {} = {}", self.0, key.iter().join("/"), value[0])?)
        }

        fn cleanup(&mut self, file: &mut PartFile) -> Result<()> {
            Ok(writeln!(file, "{} rows", self.0)?)
        }
    }

    struct Sale(String, u32);

    impl Composite for Sale {
        type Fields = (Text, u32);

        fn into_fields(self) -> Self::Fields {
            (self.0, self.1)
        }

        fn from_fields((shop, day): Self::Fields) -> Self {
            Self(shop, day)
        }
    }

    struct Cents(u64);

    impl ToText for Cents {
        fn write_to(self, out: &mut impl TextSink) {
            out.write(format_args!("{}.{:02}", self.0 / 100, self.0 % 100));
        }
    }

    mapper!(Sales: KeyValueTextInputFormat => Sale, u64 = |shop, cents, context| {
        context.write(Sale(shop.into(), 7), cents.parse::<u64>()?)
    });
    reducer!(Totals: Sale, u64 = |sale, cents, context| context.write(sale, Cents(cents.sum())));

    let (job, input) = (Job::new("sales", Sales).reducer(Totals), "b\t5\na\t100\na\t7");
    assert_eq!(run(&job, input), "a\t7\t1.07\nb\t7\t0.05\n");
    assert_eq!(run(&job.output_format(NumberedRows(0)), input), "1: a/7 = 1.07\n2: b/7 = 0.05\n2 rows\n");
}

#[test]
fn a_sequence_file_round_trips() {
    mapper!(Store: TextInputFormat => i64, Bytes = |offset, line, context| {
        context.write(-(offset as i64), line.replace('n', "\n\0\0\0\0\r"))
    });
    mapper!(Load: SequenceFileInputFormat<i64, Text> => i64, Text = |key, text, context| context.write(key, text));
    mapper!(LoadBytes: SequenceFileInputFormat<i64, Bytes> => i64, Text = |key, bytes, context| {
        context.write(-key, str::from_utf8(bytes)?.replace("\n\0\0\0\0\r", "n"))
    });

    let codecs = [None, Some(Codec::Deflate), Some(Codec::Snappy), Some(Codec::Lz4), Some(Codec::Zstd)];
    for (seed, (codec, layout)) in (0..).zip(codecs.into_iter().cartesian_product(["BLOCK", "RECORD"])) {
        let (random, sandbox) = (&mut Rng::with_seed(seed), Sandbox::default());
        let (mut text, mut expected) = (String::new(), String::new());
        for _ in 0..choose(random, &[0, 3, 800]) {
            let line = "an é".repeat(random.usize(..200));
            expected += &format!("{}\t{line}\n", text.len());
            text += &format!("{line}\n");
        }
        sandbox.write("in", &text);
        let mut options = create_options(&sandbox);
        (options.compress, options.reducers) = (codec, Some(choose(random, &[0, 1, 3])));
        options.conf.set("mapreduce.output.fileoutputformat.compress.type", layout);
        Job::new("store", Store)
            .output_format(SequenceFileOutputFormat::<i64, Bytes>::default())
            .run(&options)
            .unwrap();

        let options = mr_core::Options::new([sandbox.path("out")], sandbox.path("back"));
        assert_eq!(Job::new("load", Load).run(&options).is_err(), !text.is_empty(), "bytes are not text");
        let options = mr_core::Options::new([sandbox.path("out")], sandbox.path("bytes"));
        Job::new("load", LoadBytes).reducers(1).run(&options).unwrap();
        assert_same_text(&sandbox.read_parts("bytes").concat(), &expected, &format!("{codec:?} {layout}"));
    }
}

#[test]
fn built_in_jobs_read_sequence_file_records_as_lines() {
    mapper!(Lines: TextInputFormat => u64, Text = |offset, line, context| context.write(offset, line));

    for (job, codec) in JOBS.into_iter().cartesian_product([None, Some(Codec::Snappy)]) {
        let text = match job {
            "number-sort" => "30\n-4\n",
            "index-step-two" => "tea--a\t2\ntea--b\t1\n",
            _ => "tea eat 中\n\nate tea\n",
        };
        let sandbox = Sandbox::default();
        sandbox.write("in/part-m-00000", text);
        let mut options = create_options(&sandbox);
        options.compress = codec;
        Job::new("store", Lines).output_format(SequenceFileOutputFormat::<u64, Text>::default()).run(&options).unwrap();
        sandbox.run_script("head -c 3 out/part-m-00000").assert_stdout("SEQ");
        let expected = sandbox.run(&format!("{job} in -")).stdout;
        assert!(!expected.is_empty());
        sandbox.run(&format!("{job} out -")).assert_stdout(&expected);
    }
}

#[test]
fn the_old_api_numbers_parts_by_size_and_prints_them_in_input_order() {
    let sandbox = Sandbox::from_script("put in/1 a; put in/2 bbb; put in/3 cc");
    sandbox.run("env PROGRAM=old-api test-program in out").assert_success();
    assert_eq!(sandbox.read_parts("out"), ["[bbb]", "[cc]", "[a]"]);
    sandbox.run("env PROGRAM=old-api test-program in -").assert_stdout("[a][bbb][cc]");
}
