//! The error types of a job, for callers to match on.

use std::{error::Error, fmt};

/// The category of a job's failure. Every error from [`Job::run`](crate::Job::run) can be downcast to one, and also to
/// the error that the job's own code returned, if that was the cause:
///
/// ```
/// use mr_core::{Error, JobError};
///
/// fn explain(error: &Error) {
///     if let Some(JobError::BadRecord { file, line, .. }) = error.downcast_ref() {
///         let cause = error.downcast_ref::<std::num::ParseIntError>();
///         println!("look at line {line} of {file}: {cause:?}");
///     }
/// }
/// ```
#[derive(Debug)]
#[non_exhaustive]
pub enum JobError {
    /// An option or a property has an invalid value, or is incompatible with the job's components.
    Settings(anyhow::Error),
    /// The input cannot be found or read, or changed while it was read.
    Input(anyhow::Error),
    /// The output cannot be written, or writing it is refused, as when the output directory already exists.
    Output(anyhow::Error),
    /// Memory or temporary disk space is exhausted.
    Resources(anyhow::Error),
    /// A file is not in the format that the input format reads.
    BadFile {
        /// The path of the file.
        file: String,
    },
    /// A line is invalid in its encoding, or the mapper returned an error for it.
    BadRecord {
        /// The path of its file.
        file: String,
        /// The 1-based line number.
        line: u64,
        /// The truncated and quoted contents.
        text: String,
    },
    /// Like [`Self::BadRecord`], for input whose records are not lines: a custom format, a record delimiter,
    /// a whole file or a SequenceFile.
    #[non_exhaustive]
    BadNonLineRecord {
        /// The path of its file.
        file: String,
        /// The 1-based record number in that file.
        number: u64,
        /// Its byte offset in the decompressed and decoded file. `None` in a SequenceFile.
        offset: Option<u64>,
        /// The truncated and quoted contents.
        text: String,
    },
    /// The mapper panicked, returned a [`Fatal`] error, or failed in `setup` or `cleanup`.
    Mapper {
        /// The path of the split's file.
        file: String,
        /// The step that failed.
        step: TaskStep,
    },
    /// The combiner panicked, or a spill combiner returned an error.
    Combiner {
        /// The truncated and quoted key.
        key: String,
    },
    /// The partitioner panicked, or returned a partition that is not less than the number of reducers.
    Partitioner {
        /// The truncated and quoted key.
        key: String,
    },
    /// The reducer returned an error or panicked.
    Reducer {
        /// The index of the reducer's partition.
        partition: usize,
        /// The step that failed.
        step: TaskStep,
    },
    /// Any other failure: a bug in the engine, or a panic in the `Clone` or `Drop` implementation of a mapper or
    /// reducer. Increasing the memory limit does not fix it.
    Internal(anyhow::Error),
}

/// The method call in which a mapper or reducer failed.
#[derive(Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum TaskStep {
    /// The `setup` call.
    Setup,
    /// A `map` or `reduce` call. The string identifies its input record or key, formatted for a message.
    At(String),
    /// The `cleanup` call.
    Cleanup,
}

impl JobError {
    /// Wraps `error` in the variant `kind`, unless it already contains a [`JobError`].
    pub(crate) fn classify(error: anyhow::Error, kind: fn(anyhow::Error) -> Self) -> anyhow::Error {
        if error.is::<Self>() { error } else { kind(error).into() }
    }

    fn inner_error(&self) -> Option<&anyhow::Error> {
        match self {
            Self::Settings(error)
            | Self::Input(error)
            | Self::Output(error)
            | Self::Resources(error)
            | Self::Internal(error) => Some(error),
            _ => None,
        }
    }
}

impl fmt::Display for JobError {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Settings(error) | Self::Input(error) | Self::Output(error) | Self::Resources(error) => {
                write!(out, "{error}")
            }
            Self::Internal(error) => write!(out, "internal error: {error}"),
            Self::BadFile { file } => write!(out, "{file}"),
            Self::BadRecord { file, line, text } => write!(out, "{file}, line {line}: {text}"),
            Self::BadNonLineRecord { file, number, offset, text } => {
                write!(out, "{file}, {}: {text}", RecordLocation::Record { number: *number, offset: *offset })
            }
            Self::Mapper { file, step: TaskStep::Setup } => write!(out, "the mapper's setup failed for {file}"),
            Self::Mapper { file, step: TaskStep::At(line) } => write!(out, "{file}, {line}: the mapper failed"),
            Self::Mapper { file, step: TaskStep::Cleanup } => write!(out, "the mapper's cleanup failed for {file}"),
            Self::Combiner { key } => write!(out, "the combiner failed at key {key}"),
            Self::Partitioner { key } => write!(out, "the partitioner failed at key {key}"),
            Self::Reducer { step: TaskStep::Setup, .. } => write!(out, "the reducer's setup failed"),
            Self::Reducer { step: TaskStep::At(key), .. } => write!(out, "the reducer failed at key {key}"),
            Self::Reducer { step: TaskStep::Cleanup, .. } => write!(out, "the reducer's cleanup failed"),
        }
    }
}

// Not derived: `Internal` adds a prefix to its error but skips it in the chain, which `thiserror` cannot express.
impl Error for JobError {
    fn source(&self) -> Option<&(dyn Error + 'static)> {
        self.inner_error()?.source()
    }
}

/// How a message identifies a record within its file. Numbers start at 1.
#[derive(Clone, Copy, Debug)]
pub(crate) enum RecordLocation {
    Line(u64),
    Record { number: u64, offset: Option<u64> },
}

impl fmt::Display for RecordLocation {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Line(number) => write!(out, "line {number}"),
            Self::Record { number, offset: None } => write!(out, "record {number}"),
            Self::Record { number, offset: Some(offset) } => write!(out, "record {number} at byte offset {offset}"),
        }
    }
}

/// Applies [`JobError::classify`] to the error of a result.
pub(crate) trait Classify {
    fn classify(self, kind: fn(anyhow::Error) -> JobError) -> Self;
}

impl<T> Classify for anyhow::Result<T> {
    fn classify(self, kind: fn(anyhow::Error) -> JobError) -> Self {
        self.map_err(|error| JobError::classify(error, kind))
    }
}

/// Wraps a mapper error that the record did not cause, so that it fails the job even with `--skip-bad-records`.
///
/// ```
/// # fn connect() -> std::io::Result<()> { Ok(()) }
/// # fn map() -> mr_core::Result<()> {
/// connect().map_err(|cause| mr_core::Fatal(cause.into()))?;
/// # Ok(()) }
/// ```
#[derive(Debug, thiserror::Error)]
#[error(transparent)]
pub struct Fatal(pub anyhow::Error);

/// The failure of a child process that a job has started.
///
/// The command line prints only this error. It omits the current line or key, since the process consumes its input
/// asynchronously. A mapper's `map` wraps it in [`Fatal`].
#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}{}", .error_text.lines().next_back().map(|last| format!(", after writing: {last}")).unwrap_or_default())]
pub struct ProcessError {
    /// Describes the process, its input and the failure.
    pub message: String,
    /// Lines of the process's standard error that have not been displayed yet.
    pub error_text: String,
}

impl ProcessError {
    pub(crate) fn find_in(error: &anyhow::Error) -> Option<&Self> {
        error.downcast_ref::<Fatal>().map_or(error, |fatal_error| &fatal_error.0).downcast_ref()
    }
}

/// A file is not in the format that its input format reads. `--skip-bad-records` skips the file.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub(crate) struct NotText(pub String);
