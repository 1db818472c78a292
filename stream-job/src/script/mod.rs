//! A user's script, and the processes that run it. Together they are the equivalent of Hadoop's `PipeMapRed`.

mod command;
mod command_words;
mod container_env;
mod diagnosis;
mod environment;
mod error_stream;
mod interpreter;
mod lines;
mod long_line;
mod path_search;
mod pipe_threads;
mod process;
mod text_io;

use std::{
    path::PathBuf,
    sync::{Arc, Mutex, Once, OnceLock, PoisonError},
    time::Duration,
};

use mr_core::{Configuration, Launch, ProcessError, Result};

pub use self::{
    command::{ScriptCommand, list_possible_paths},
    environment::{Environment, Task},
    process::Process,
    text_io::{InputWriter, OutputReader},
};
use crate::shipping::DistributedCache;

/// Receives a script's output records and counter updates.
pub trait OutputCollector {
    fn collect(&mut self, key: &[u8], value: &[u8]);

    fn report_counter(&mut self, group: &str, name: &str, amount: i64);
}

pub struct Script {
    /// `mapper`, `combiner` or `reducer`.
    pub role: &'static str,
    pub command: ScriptCommand,
    pub input: InputWriter,
    pub output: OutputReader,
    /// Once the script has written this many records, it may exit without reading the rest of its input.
    pub min_records_for_early_exit: Option<u64>,
    pub shared: Arc<SharedState>,
}

/// The state that all scripts of a job share.
pub struct SharedState {
    cache: DistributedCache,
    environment: Environment,
    timeout: Option<Duration>,
    non_zero_exit_is_failure: bool,
    reporter_prefix: String,
    max_line_bytes: usize,
    temp_dir: PathBuf,
    /// Once a script has failed, the others are stopped with the same error.
    first_failure: OnceLock<ProcessError>,
    /// Prints the advice about a successful script's messages only once for the job.
    advice_note: Once,
}

impl SharedState {
    pub fn new(
        cache: DistributedCache,
        environment: Environment,
        conf: &Configuration,
        launch: &Launch,
    ) -> Result<Self> {
        let timeout_millis: i64 = conf.parse("mapreduce.task.timeout")?.unwrap_or(600_000);
        Ok(Self {
            cache,
            environment,
            timeout: (timeout_millis > 0).then(|| Duration::from_millis(timeout_millis.unsigned_abs())),
            non_zero_exit_is_failure: conf.boolean("stream.non.zero.exit.is.failure")?.unwrap_or(true),
            reporter_prefix: conf.get("stream.stderr.reporter.prefix").unwrap_or("reporter:").into(),
            max_line_bytes: launch.memory_bound() / 16,
            temp_dir: launch.temp_dir().into(),
            first_failure: OnceLock::new(),
            advice_note: Once::new(),
        })
    }
}

/// Holds the process of a mapper or reducer. The engine clones those before `setup`, so a cloned slot is empty.
#[derive(Default)]
pub struct ProcessSlot(Option<Mutex<Process>>);

impl Clone for ProcessSlot {
    fn clone(&self) -> Self {
        Self(None)
    }
}

impl ProcessSlot {
    pub fn start(&mut self, script: &Arc<Script>, task: Task, is_dry_run: bool) -> Result<()> {
        // A mapper must be `Sync`. The mutex is never locked, since each call has exclusive access to the mapper.
        self.0 = Some(Mutex::new(Process::start(script, task, is_dry_run)?));
        Ok(())
    }

    #[inline(always)]
    pub fn process_mut(&mut self) -> &mut Process {
        self.0.as_mut().expect("setup has started the script").get_mut().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn finish(&mut self, output: &mut impl OutputCollector) -> Result<()> {
        let Some(process) = self.0.take() else { return Ok(()) };
        process.into_inner().unwrap_or_else(PoisonError::into_inner).finish(output)
    }
}
