//! Helps tests to write small jobs and to run them with `Job::run`.

use mr_core::{Counters, Job, Mapper, Options, Result};
use mr_tests::Sandbox;

/// Declares a mapper with no fields, from its types and the body of its `map`.
macro_rules! mapper {
    ($name:ident: $input:ty => $key:ty, $value:ty = |$in_key:pat_param, $in_value:pat_param, $context:pat_param| $body:expr) => {
        #[derive(Clone)]
        struct $name;

        impl mr_core::Mapper for $name {
            type Input = $input;
            type Key = $key;
            type Value = $value;

            fn map(
                &mut self,
                $in_key: <$input as mr_core::InputFormat>::Key<'_>,
                $in_value: <$input as mr_core::InputFormat>::Value<'_>,
                $context: &mut mr_core::MapContext<Self>,
            ) -> mr_core::Result<()> {
                $body;
                Ok(())
            }
        }
    };
}

/// Like `mapper!`, for a reducer.
macro_rules! reducer {
    ($name:ident: $key:ty, $value:ty = |$in_key:pat_param, $values:pat_param, $context:pat_param| $body:expr) => {
        #[derive(Clone)]
        struct $name;

        impl mr_core::Reducer for $name {
            type Key = $key;
            type Value = $value;

            fn reduce(
                &mut self,
                $in_key: <$key as mr_core::Writable>::Ref<'_>,
                $values: mr_core::Values<Self>,
                $context: &mut mr_core::ReduceContext,
            ) -> mr_core::Result<()> {
                $body;
                Ok(())
            }
        }
    };
}

pub(crate) use mapper;
pub(crate) use reducer;

/// The options to read `in` and to write or replace `out`.
pub fn create_options(sandbox: &Sandbox) -> Options {
    let mut options = Options::new([sandbox.path("in")], sandbox.path("out"));
    options.no_sync = true;
    options.overwrite = true;
    options
}

/// Runs `job` on a file of these bytes, and returns all its output and its counters.
pub fn try_run_job<M: Mapper>(
    job: &Job<M>,
    input: impl AsRef<[u8]>,
    configure: impl FnOnce(&mut Options),
) -> Result<(String, Counters)> {
    let sandbox = Sandbox::default();
    sandbox.write("in", input);
    let mut options = create_options(&sandbox);
    configure(&mut options);
    let counters = job.run(&options).inspect_err(|_| sandbox.assert_entries("in"))?;
    Ok((sandbox.read_parts("out").concat(), counters))
}

/// The output of `job` under default settings.
#[track_caller]
pub fn run<M: Mapper>(job: &Job<M>, input: impl AsRef<[u8]>) -> String {
    try_run_job(job, input, |_| {}).unwrap().0
}
