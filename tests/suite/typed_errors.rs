//! A caller can match on the kind of a job's error, and downcast it to its own error type.

use std::{fmt, num::ParseIntError, sync::Arc};

use mr_core::{
    Configuration, Error, Fatal, InputFormat, Job, JobError, Mapper, Options, Partitioner, Record, RecordKind, Result,
    Sum, SumReducer, TaskStep, Text, TextInputFormat, ensure,
};

use crate::own_jobs::{mapper, reducer, try_run_job};

#[derive(Debug, PartialEq)]
struct CustomError(u32);

impl fmt::Display for CustomError {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "own error {}", self.0)
    }
}

impl std::error::Error for CustomError {}

mapper!(Numbers: TextInputFormat => Text, u32 = |_, line, context| match line {
    "own" => return Err(CustomError(1).into()),
    "fatal" => return Err(Fatal(CustomError(2).into()).into()),
    "panic" => panic!("broken"),
    "named" => context.write_named("nowhere", line, ()),
    _ => context.write("k", line.parse::<u32>()?),
});

#[track_caller]
fn run_expecting_error<M: Mapper>(job: Job<M>, input: &str, configure: impl FnOnce(&mut Options)) -> Error {
    try_run_job(&job, input, configure).expect_err("it should fail")
}

macro_rules! assert_kind {
    ($error:expr, $kind:pat) => {
        let error: &Error = &$error;
        assert!(
            matches!(error.downcast_ref::<JobError>(), Some($kind)),
            "{:?}: {error:#}",
            error.downcast_ref::<JobError>()
        );
    };
}

fn create_job() -> Job<Numbers> {
    Job::new("numbers", Numbers)
}

#[test]
fn a_mapper_error_preserves_its_type_and_line_number() {
    let error = run_expecting_error(create_job(), &format!("{}x\ny\n", "1\n".repeat(40_000)), |options| {
        options.threads = Some(4)
    });
    assert_kind!(error, JobError::BadRecord { line: 40_001, .. });
    assert!(error.is::<ParseIntError>());
    assert_eq!(run_expecting_error(create_job(), "own", |_| {}).downcast_ref(), Some(&CustomError(1)));

    let error = run_expecting_error(create_job(), "fatal", |options| options.skip_bad_records = true);
    assert_kind!(error, JobError::Mapper { step: TaskStep::At(_), .. });
    assert_eq!(error.downcast_ref(), Some(&CustomError(2)));
    assert_kind!(run_expecting_error(create_job(), "panic", |_| {}), JobError::Mapper { .. });
}

#[test]
fn reducer_partitioner_and_combiner_errors_have_distinct_kinds() {
    struct OutOfRangePartitioner;

    impl Partitioner<Text> for OutOfRangePartitioner {
        fn partition(&self, _: &str, reducer_count: usize) -> usize {
            reducer_count
        }
    }

    reducer!(FailingReducer: Text, u32 = |key, _, _| ensure!(key.is_empty(), CustomError(3)));

    let error = run_expecting_error(create_job().reducer(FailingReducer).reducers(3), "1", |_| {});
    assert_kind!(error, JobError::Reducer { partition: 0, step: TaskStep::At(_) });
    assert_eq!(error.downcast_ref(), Some(&CustomError(3)));
    assert_kind!(
        run_expecting_error(create_job().partitioner(OutOfRangePartitioner).reducers(2), "1", |_| {}),
        JobError::Partitioner { .. }
    );
    let overflowing_input = "4000000000\n4000000000";
    assert_kind!(
        run_expecting_error(create_job().combiner(Sum).reducer(SumReducer), overflowing_input, |_| {}),
        JobError::Combiner { .. }
    );
}

#[test]
fn framework_errors_have_distinct_kinds() {
    let get_error = |configure: fn(&mut Options)| run_expecting_error(create_job(), "1", configure);
    assert_kind!(get_error(|options| options.conf.set("mapreduce.job.reduces", "many")), JobError::Settings(_));
    assert_kind!(get_error(|options| options.encoding = Some("runes".into())), JobError::Settings(_));
    assert_kind!(get_error(|options| options.inputs[0].push(".missing")), JobError::Input(_));
    assert_kind!(get_error(|options| options.output = options.inputs[0].clone()), JobError::Output(_));
    assert_kind!(get_error(|options| options.memory = Some(1 << 20)), JobError::Resources(_));
    assert_kind!(run_expecting_error(create_job(), "a\0b", |_| {}), JobError::BadFile { .. });
    assert_kind!(run_expecting_error(create_job(), "named", |_| {}), JobError::Settings(_));
}

#[test]
fn a_format_that_panics_or_makes_no_progress_names_the_file() {
    #[derive(Default)]
    struct UncheckedFormat;

    impl InputFormat for UncheckedFormat {
        type Key<'a> = ();
        type Value<'a> = ();

        fn record_kind(&self, _: &Configuration) -> Result<RecordKind> {
            Ok(RecordKind::Binary(Arc::new(|bytes| Some(bytes[1].into()))))
        }

        fn read(&self, _: Record, mut map: impl FnMut((), ()) -> Result<()>) -> Result<()> {
            map((), ())
        }
    }

    mapper!(UnitMapper: UncheckedFormat => (), () = |(), (), context| context.write((), ()));

    for (input, text) in [("a", "panicked"), ("a\0", "record length of 0")] {
        let error = run_expecting_error(Job::new("careless", UnitMapper), input, |_| {});
        assert_kind!(error, JobError::Input(_));
        assert!(format!("{error:#}").contains("in: ") && format!("{error:#}").contains(text), "{error:#}");
    }
}
