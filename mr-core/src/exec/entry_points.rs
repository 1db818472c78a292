//! [`Job::run`] and [`Chain::run`]: the library entry points, which do not parse a command line.

use anyhow::Result;

use super::{chain::run_steps, run_without_trace};
use crate::{
    api::{Mapper, counters::Counters},
    job::{builder::Job, chain::Chain, options::Options},
};

impl<M: Mapper> Job<M> {
    /// Runs the job as a library call. It prints nothing; warnings go to the [`log`] crate. An error contains a
    /// [`JobError`](crate::JobError).
    pub fn run(&self, options: &Options) -> Result<Counters> {
        run_without_trace(&self.spec, options)
    }
}

impl Chain {
    /// Like [`Job::run`]. Returns the counters of each step, and of each round of a repeated step.
    pub fn run(&self, options: &Options) -> Result<Vec<Counters>> {
        let mut options = options.clone();
        options.command_line.piped_files = Some(Default::default());
        run_steps(&self.steps(), &options, &mut run_without_trace)
    }
}
