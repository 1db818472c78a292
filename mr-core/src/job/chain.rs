//! Jobs that run sequentially, each on the output of the previous one.

use std::ffi::OsStr;

use anyhow::Result;
use mr_io::conf::Configuration;

use super::{
    builder::{Job, Name},
    spec::{JobMetadata, JobSpec},
};
use crate::{
    api::{Mapper, counters::Counters},
    record::{RecordTypes, Writable},
};

/// A chain of jobs that run sequentially as one program with one command line, like a Hadoop driver that calls
/// `waitForCompletion` on each job in turn. Each job is a *step*, and each iteration of a repeated job is a *round*.
///
/// The first job reads the inputs, and the last writes the output. Every other job writes its intermediate output to a
/// temporary directory, which is the input of the next. Input and tokenization options apply to the first job, output
/// options and `--reducers` to the last, and all other options to every job.
///
/// ```no_run
/// # use mr_core::{Chain, Job, Mapper};
/// # fn chain<M: Mapper>(start: Job<M>, improve: Job<M>, print: Job<M>) -> std::process::ExitCode {
/// Chain::new("page-rank")
///     .then(start)
///     .repeat_until(improve, 100, |counters| counters.find("PageRank", "Pages that moved") == 0)
///     .then(print)
///     .wait_for_completion()
/// # }
/// ```
///
/// A job that reads [`TypedInputFormat`](crate::TypedInputFormat) receives keys and values of any
/// [`Writable`](crate::Writable) types in binary form, as through a SequenceFile in Hadoop. If the next job reads
/// lines, a record that it would parse differently is an error: one that contains a line terminator, or whose key
/// contains the separator of [`KeyValueTextInputFormat`](crate::KeyValueTextInputFormat).
///
/// A job reads the previous job's counters with [`previous_counter`](crate::TaskContext::previous_counter).
#[must_use = "a chain does nothing until `wait_for_completion` or `run` is called"]
pub struct Chain {
    pub(crate) metadata: JobMetadata,
    jobs: Vec<(JobSpec, Option<RepeatCondition>)>,
}

pub(crate) struct RepeatCondition {
    pub max_rounds: usize,
    pub is_done: ConvergenceTest,
    /// If set, every round has the same input, and this side file is the previous round's output.
    pub side_file: Option<RoundSideFile>,
}

pub(crate) struct RoundSideFile {
    pub name: String,
    /// `None` for text.
    pub types: Option<RecordTypes>,
}

type ConvergenceTest = Box<dyn Fn(&CompletedJob) -> Result<bool> + Send + Sync>;

/// A job, or one round of a repeated job, that has succeeded.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct CompletedJob<'a> {
    /// The job's counters.
    pub counters: &'a Counters,
    /// The counters of every earlier step and round of a chain, in execution order.
    pub earlier_counters: &'a [Counters],
    /// The job's configuration, including the values of its options.
    pub configuration: &'a Configuration,
    /// The path or URI of the output directory, or `-` for standard output. A round's output is temporary.
    pub output: &'a OsStr,
    /// The 1-based round of a repeated job, and otherwise 1.
    pub round: usize,
}

/// One job of a chain.
#[derive(Clone, Copy)]
pub(crate) struct Step<'a> {
    pub spec: &'a JobSpec,
    pub repeat_condition: Option<&'a RepeatCondition>,
}

impl Chain {
    /// Creates an empty chain. `name` identifies it in its help and its messages, and is a string or
    /// [`about!()`](crate::about).
    pub fn new(name: impl Into<Name>) -> Self {
        Self { metadata: name.into().into(), jobs: Vec::new() }
    }

    /// Appends `job` as the next step. Its [options](Job::option) become the chain's, and every job can read them.
    pub fn then<M>(self, job: Job<M>) -> Self {
        self.add_step(job.spec, None)
    }

    /// Appends an iterative job: each round reads the previous round's output, until the convergence test `is_done`
    /// returns `true` for a round's counters. The chain fails if that takes more than `max_rounds` rounds.
    ///
    /// If this is the chain's last job, `--reducers` applies to every round, and the last round's output is copied to
    /// the chain's output. The round runs again only if that copy is impossible: for lines with another output
    /// separator, and for `--compress` with an output format that compresses itself.
    pub fn repeat_until<M>(
        self,
        job: Job<M>,
        max_rounds: usize,
        is_done: impl Fn(&Counters) -> bool + Send + Sync + 'static,
    ) -> Self {
        let is_done: ConvergenceTest = Box::new(move |round| Ok(is_done(round.counters)));
        self.add_step(job.spec, Some(RepeatCondition { max_rounds, is_done, side_file: None }))
    }

    /// Like [`Self::repeat_until`], with no maximum number of rounds. `is_done` can also read the round number and the
    /// configuration, and an error from it fails the chain.
    pub fn iterate<M>(
        self,
        job: Job<M>,
        is_done: impl Fn(&CompletedJob) -> Result<bool> + Send + Sync + 'static,
    ) -> Self {
        let condition = RepeatCondition { max_rounds: usize::MAX, is_done: Box::new(is_done), side_file: None };
        self.add_step(job.spec, Some(condition))
    }

    /// Like [`Self::iterate`], but every round reads the same input, and the [side file](crate::TaskContext::side_file)
    /// `name` contains the previous round's output, such as the centroids in k-means. In round 1 it is the file of
    /// `-files PATH#name`, if there is one.
    pub fn iterate_with_side_file<M>(
        self,
        job: Job<M>,
        name: &str,
        is_done: impl Fn(&CompletedJob) -> Result<bool> + Send + Sync + 'static,
    ) -> Self {
        self.add_side_file_step(job.spec, RoundSideFile { name: name.into(), types: None }, Box::new(is_done))
    }

    /// Like [`Self::iterate_with_side_file`], for a job that writes `K` keys and `V` values with
    /// [`write_typed`](crate::ReduceContext::write_typed), and reads the previous round's with
    /// [`typed_side_file`](crate::TaskContext::typed_side_file).
    pub fn iterate_with_typed_side_file<K: Writable, V: Writable>(
        self,
        job: Job<impl Mapper>,
        name: &str,
        is_done: impl Fn(&CompletedJob) -> Result<bool> + Send + Sync + 'static,
    ) -> Self {
        let side_file = RoundSideFile { name: name.into(), types: Some(RecordTypes::of::<K, V>()) };
        self.add_side_file_step(job.spec, side_file, Box::new(is_done))
    }

    fn add_side_file_step(self, mut spec: JobSpec, side_file: RoundSideFile, is_done: ConvergenceTest) -> Self {
        spec.reads_side_files = true;
        self.add_step(spec, Some(RepeatCondition { max_rounds: usize::MAX, is_done, side_file: Some(side_file) }))
    }

    fn add_step(mut self, spec: JobSpec, condition: Option<RepeatCondition>) -> Self {
        if self.jobs.is_empty() {
            self.metadata.reads_words = spec.metadata.reads_words;
        }
        for option in &spec.metadata.custom_options {
            if !self.metadata.custom_options.iter().any(|existing_option| existing_option.get_id() == option.get_id()) {
                self.metadata.custom_options.push(option.clone());
            }
        }
        self.jobs.push((spec, condition));
        for (spec, _) in &mut self.jobs {
            spec.metadata.custom_options.clone_from(&self.metadata.custom_options);
        }
        self
    }

    pub(crate) fn steps(&self) -> Vec<Step<'_>> {
        self.jobs.iter().map(|(spec, condition)| Step { spec, repeat_condition: condition.as_ref() }).collect()
    }
}

/// Returns the maximum number of jobs that `steps` may run.
pub(crate) fn count_max_steps(steps: &[Step]) -> usize {
    /// Caps the count, so that an effectively unlimited `max_rounds` does not cause a file name check per round.
    const MAX_COUNTED_ROUNDS: usize = 1000;
    let count_rounds =
        |step: &Step| step.repeat_condition.map_or(1, |condition| condition.max_rounds.min(MAX_COUNTED_ROUNDS) + 1);
    steps.iter().map(count_rounds).sum()
}
