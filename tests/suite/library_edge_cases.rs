//! Soundness, error kinds, side tables and SequenceFile sync markers.

use std::{
    panic::{AssertUnwindSafe, catch_unwind, resume_unwind},
    sync::{
        Barrier,
        atomic::{AtomicUsize, Ordering::SeqCst},
        mpsc,
    },
    thread,
    time::Duration,
};

use mr_core::{
    CombineContext, Composite, Error, Job, JobError, MapContext, Mapper, Result, SpillCombiner, Text, TextInputFormat,
    TextSink, ToText, Writable, bail, testing::Driver,
};
use mr_tests::Sandbox;

use crate::own_jobs::{create_options, mapper, reducer, run, try_run_job};

mapper!(LineMapper: TextInputFormat => Text, Text = |_, line, context| context.write(line, line));

/// Writes one three-byte character, and then panics.
struct PanickingText;

impl ToText for PanickingText {
    fn write_to(self, out: &mut impl TextSink) {
        out.text("中");
        resume_unwind(Box::new(()));
    }
}

#[test]
fn a_panic_caught_in_a_spill_combiner_discards_the_partial_record() {
    struct CatchingCombiner;

    impl SpillCombiner<Text, Text> for CatchingCombiner {
        fn combine<'r>(
            &self,
            records: impl Iterator<Item = (&'r str, &'r str)>,
            context: &mut CombineContext<Text, Text>,
        ) -> Result<()> {
            for (key, value) in records {
                catch_unwind(AssertUnwindSafe(|| context.write(PanickingText, value))).unwrap_err();
                catch_unwind(AssertUnwindSafe(|| context.write(key, PanickingText))).unwrap_err();
                context.write(key, value);
            }
            Ok(())
        }
    }

    let create_job = || Job::new("catch", LineMapper).spill_combiner(CatchingCombiner).reducers(1);
    let long_line = "é".repeat(400);
    let input = format!("{long_line}\nb\na\n");
    let expected = format!("a\ta\nb\tb\n{long_line}\t{long_line}\n");
    assert_eq!(run(&create_job(), &input), expected);
    assert_eq!(Driver::job(create_job()).input(&input).run(), expected.lines().collect::<Vec<_>>());
}

/// A key whose `ToText` panics for the value 7.
#[derive(Writable)]
#[writable(own_text)]
struct UnprintableKey(u32);

impl ToText for UnprintableKey {
    fn write_to(self, out: &mut impl TextSink) {
        assert!(self.0 != 7, "cannot print 7");
        out.write(self.0);
    }
}

#[track_caller]
fn get_error_kind(error: &Error) -> &JobError {
    error.downcast_ref().expect("every error holds a JobError")
}

#[test]
fn a_mapper_cannot_catch_a_panic_from_the_output_of_an_earlier_record() {
    mapper!(CatchingMapper: TextInputFormat => UnprintableKey, () = |_, _, context| {
        for number in 0..300_000 {
            let _ = catch_unwind(AssertUnwindSafe(|| context.write(UnprintableKey(number), ())));
        }
    });

    let error = try_run_job(&Job::new("catch", CatchingMapper), "a", |_| {}).unwrap_err();
    assert!(matches!(get_error_kind(&error), JobError::Output(_)), "{error:?}");
    assert!(format!("{error:#}").contains("cannot print 7"), "{error:#}");
}

#[test]
fn a_panic_outside_the_task_methods_is_an_internal_error() {
    struct UnclonableMapper;

    impl Clone for UnclonableMapper {
        fn clone(&self) -> Self {
            panic!("cannot clone")
        }
    }

    impl Mapper for UnclonableMapper {
        type Input = TextInputFormat;
        type Key = Text;
        type Value = Text;

        fn map(&mut self, _: u64, _: &str, _: &mut MapContext<Self>) -> Result<()> {
            Ok(())
        }
    }

    let error = try_run_job(&Job::new("clone", UnclonableMapper), "a", |_| {}).unwrap_err();
    assert!(matches!(get_error_kind(&error), JobError::Internal(_)), "{error:?}");
    assert!(error.to_string().starts_with("internal error: panicked"), "{error}");
    assert!(error.to_string().ends_with("cannot clone"), "{error}");
}

#[test]
fn a_key_that_panics_when_decoded_is_the_reducers_error() {
    struct UndecodableKey;

    impl Composite for UndecodableKey {
        type Fields = Text;

        fn into_fields(self) -> Text {
            "key".into()
        }

        fn from_fields(_: Text) -> Self {
            panic!("cannot decode")
        }
    }

    mapper!(KeyMapper: TextInputFormat => UndecodableKey, () = |_, _, context| context.write(UndecodableKey, ()));
    reducer!(EmptyReducer: UndecodableKey, () = |_, _, _| {});

    let error = try_run_job(&Job::new("decode", KeyMapper).reducer(EmptyReducer), "a", |_| {}).unwrap_err();
    assert!(matches!(get_error_kind(&error), JobError::Reducer { .. }), "{error:?}");
    assert!(format!("{error:#}").contains("at key \"key\""), "{error:#}");
}

/// Runs `mapper` on two threads and two input files, with the lines `a` and `b`. The side files `a` and `b` hold
/// `1` and `2`. A deadlock fails the test instead of blocking the suite.
fn run_with_side_files(mapper: impl Mapper) -> String {
    let (sender, receiver) = mpsc::channel();
    thread::spawn(move || {
        let sandbox = Sandbox::default();
        for (path, text) in [("in/a", "a"), ("in/b", "b"), ("a", "1"), ("b", "2")] {
            sandbox.write(path, text);
        }
        let mut options = create_options(&sandbox);
        options.files = vec![sandbox.path("a").into(), sandbox.path("b").into()];
        options.threads = Some(2);
        Job::new("side", mapper).run(&options).unwrap();
        sender.send(sandbox.read_parts("out").concat())
    });
    receiver.recv_timeout(Duration::from_secs(15)).expect("the job deadlocked or failed")
}

fn parse_number(text: &str) -> Result<u32> {
    Ok(text.trim().parse()?)
}

#[test]
fn a_side_table_parser_can_request_another_table_of_the_same_file() {
    static PARSE_COUNT: AtomicUsize = AtomicUsize::new(0);

    mapper!(NestingMapper: TextInputFormat => Text, Text = |_, line, context| {
        let parse_and_count = |text: &str| {
            PARSE_COUNT.fetch_add(1, SeqCst);
            parse_number(text)
        };
        let label = context.side_table("a", |_| Ok(format!("#{}", context.side_table("a", parse_and_count)?)))?;
        assert_eq!(*context.side_table("a", parse_and_count)?, 1);
        // Here the inner table has the type of the outer one.
        let successor = context.side_table("b", |_| Ok(*context.side_table("b", parse_number)? + 1))?;
        context.write(line, format_args!("{label} {successor}"))
    });

    assert_eq!(run_with_side_files(NestingMapper), "a\t#1 3\nb\t#1 3\n");
    assert_eq!(PARSE_COUNT.load(SeqCst), 1);
}

#[test]
fn side_table_parsers_on_two_threads_can_request_each_others_file() {
    static PARSER_BARRIER: Barrier = Barrier::new(2);

    mapper!(CyclicMapper: TextInputFormat => Text, u32 = |_, name, context| {
        let other_name = if name == "a" { "b" } else { "a" };
        let table = context.side_table(name, |text| {
            PARSER_BARRIER.wait();
            assert_eq!(*context.side_table(other_name, parse_number)? + parse_number(text)?, 3);
            parse_number(text)
        })?;
        context.write(name, *table)
    });

    assert_eq!(run_with_side_files(CyclicMapper), "a\t1\nb\t2\n");
}

#[test]
fn a_side_table_parser_that_fails_or_panics_caches_nothing() {
    mapper!(RetryingMapper: TextInputFormat => Text, u64 = |_, line, context| {
        context.side_table::<u32>("a", |_| bail!("invalid table")).unwrap_err();
        let parse_and_panic = || context.side_table::<u32>("a", |_| resume_unwind(Box::new(())));
        catch_unwind(AssertUnwindSafe(parse_and_panic)).unwrap_err();
        let table = context.side_table(line, |text| Ok(u64::from(parse_number(text)?)))?;
        context.write(line, *table)
    });

    assert_eq!(run_with_side_files(RetryingMapper), "a\t1\nb\t2\n");
}

/// Whether the sync marker of an uncompressed SequenceFile with no metadata occurs inside a record.
fn has_sync_marker_in_a_record(file: &[u8]) -> bool {
    let mut rest = &file[b"SEQ\x06".len()..];
    for _class_name in 0..2 {
        rest = &rest[1 + usize::from(rest[0])..];
    }
    let (marker, mut rest) = rest[6..].split_at(16);
    while let Some((length, remaining_bytes)) = rest.split_first_chunk() {
        let Ok(record_length) = usize::try_from(i32::from_be_bytes(*length)) else {
            rest = remaining_bytes.strip_prefix(marker).unwrap();
            continue;
        };
        let record;
        (record, rest) = remaining_bytes[4..].split_at(record_length);
        if record.windows(marker.len()).any(|window| window == marker) {
            return true;
        }
    }
    false
}

#[test]
fn a_nested_sequence_file_has_a_distinct_deterministic_sync_marker() {
    // With the longer first file, every generation starts with the same 300 kB of records.
    for first_file_length in [10, 300_000] {
        let sandbox = Sandbox::default();
        sandbox.write("in/0", "x".repeat(first_file_length));
        for generation in 1..=3 {
            sandbox.run("pack-files --overwrite --threads 2 in out").assert_success();
            let sequence_file = std::fs::read(sandbox.path("out/part-r-00000")).unwrap();
            assert!(!has_sync_marker_in_a_record(&sequence_file), "generation {generation}, {first_file_length} bytes");
            sandbox.run_script("cp -r in copy; pack-files --threads 1 copy - >piped; rm -r copy").assert_success();
            assert!(std::fs::read(sandbox.path("piped")).unwrap() == sequence_file);
            sandbox.write(format!("in/{generation}"), sequence_file);
        }
    }
}

#[cfg(all(target_os = "linux", not(feature = "emulated")))]
#[test]
fn the_check_does_not_load_a_second_chinese_dictionary() {
    let sandbox = Sandbox::from_script("put in 北京");
    sandbox.run("word-count -q --words chinese --check --memory 80M in -").assert_stdout("北京\t1\n");
}
