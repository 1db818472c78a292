//! [`Job::wait_for_completion`] and [`Chain::wait_for_completion`], which run from the command line.

use std::process::ExitCode;

use anyhow::Result;

use super::session;
use crate::{
    api::Mapper,
    job::{
        builder::Job,
        chain::{Chain, CompletedJob, Step},
    },
};

impl<M: Mapper> Job<M> {
    /// Parses the process's command line, runs the job, prints its counters or its error, and returns the exit status,
    /// like Hadoop's `ToolRunner.run` with `waitForCompletion(true)`. It installs the process's logger and signal
    /// handlers.
    #[must_use = "return this from `main`, or a failed job exits with status 0"]
    pub fn wait_for_completion(&self) -> ExitCode {
        self.wait_for_completion_with(std::env::args_os())
    }

    /// Like [`Self::wait_for_completion`], with the command line `args`, whose first element is the program's name.
    #[must_use = "return this from `main`, or a failed job exits with status 0"]
    pub fn wait_for_completion_with(&self, args: impl IntoIterator<Item: Into<std::ffi::OsString>>) -> ExitCode {
        let steps = [Step { spec: &self.spec, repeat_condition: None }];
        session::run_main(&self.spec.metadata, &steps, args.into_iter().map(Into::into).collect(), None)
    }

    /// Like [`Self::wait_for_completion`], and then calls `on_success` with the counters, like Hadoop's `getCounters`.
    /// An error from `on_success` is printed and causes exit status 1, but the output stays committed.
    ///
    /// It is not called if the job fails, for `--help`, or in a task of a cluster.
    ///
    /// ```no_run
    /// # fn run<M: mr_core::Mapper>(job: mr_core::Job<M>) -> std::process::ExitCode {
    /// job.wait_for_completion_then(|job| {
    ///     println!("{} lines", job.counters.get("Map input records"));
    ///     Ok(())
    /// })
    /// # }
    /// ```
    #[must_use = "return this from `main`, or a failed job exits with status 0"]
    pub fn wait_for_completion_then(&self, on_success: impl FnOnce(&CompletedJob) -> Result<()>) -> ExitCode {
        let steps = [Step { spec: &self.spec, repeat_condition: None }];
        session::run_main(&self.spec.metadata, &steps, std::env::args_os().collect(), Some(Box::new(on_success)))
    }
}

impl Chain {
    /// Like [`Job::wait_for_completion`].
    #[must_use = "return this from `main`, or a failed chain exits with status 0"]
    pub fn wait_for_completion(&self) -> ExitCode {
        self.wait_for_completion_with(std::env::args_os())
    }

    /// Like [`Job::wait_for_completion_with`].
    #[must_use = "return this from `main`, or a failed chain exits with status 0"]
    pub fn wait_for_completion_with(&self, args: impl IntoIterator<Item: Into<std::ffi::OsString>>) -> ExitCode {
        session::run_main(&self.metadata, &self.steps(), args.into_iter().map(Into::into).collect(), None)
    }

    /// Like [`Job::wait_for_completion_then`]. `on_success` receives the chain's last job.
    #[must_use = "return this from `main`, or a failed chain exits with status 0"]
    pub fn wait_for_completion_then(&self, on_success: impl FnOnce(&CompletedJob) -> Result<()>) -> ExitCode {
        session::run_main(&self.metadata, &self.steps(), std::env::args_os().collect(), Some(Box::new(on_success)))
    }
}
