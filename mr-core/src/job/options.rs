//! The options of one run of a job. The command-line parser sets them, or a program sets them directly.

use std::{
    collections::HashMap,
    ffi::OsString,
    path::PathBuf,
    sync::{Arc, Mutex},
};

use mr_io::{compress::Codec, conf::Configuration};

pub use crate::api::words::Segmentation;
use crate::{
    api::{LineCheck, counters::Counters},
    record::RecordTypes,
};

/// The options of one run of a job, as on its command line. A field that is set overrides the corresponding Hadoop
/// property in `conf`, which overrides the job's default.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Options {
    /// The input paths: files, directories, globs, comma-separated lists or URIs; `-` is standard input.
    pub inputs: Vec<OsString>,
    /// The output directory, which the job creates; `-` is standard output.
    pub output: OsString,
    /// The URI of the default file system (`fs.defaultFS`), for paths without a scheme.
    pub default_fs: Option<String>,
    /// The configuration properties, as from `-D`: Hadoop's, job-specific ones, and the job's custom options by id.
    pub conf: Configuration,
    /// Side files (the distributed cache), each as `PATH` or `PATH#NAME`, as in `-files`.
    pub files: Vec<OsString>,

    /// Also read hidden files and directories, whose names start with `_` or `.`.
    pub hidden: bool,
    /// Globs of the files and directories to skip in an input directory, such as `*.pdf`.
    pub exclude: Vec<OsString>,
    /// Treat the first row of each CSV file as its header.
    pub header: bool,
    /// The encoding of files without a byte-order mark, such as `gbk`.
    pub encoding: Option<String>,
    /// The record delimiter (`textinputformat.record.delimiter`), which replaces the line terminators.
    pub record_delimiter: Option<String>,
    /// The separator at which `KeyValueTextInputFormat` splits a line.
    pub key_value_separator: Option<String>,
    /// Count and skip bad records instead of failing.
    pub skip_bad_records: bool,
    /// The tokenization rule.
    pub words: Segmentation,
    /// Convert every word to lower case.
    pub ignore_case: bool,
    /// The path of a file that lists the stop words to remove.
    pub stop_words: Option<OsString>,
    /// A file of additional words for [`Segmentation::Chinese`], in jieba's user dictionary format.
    pub dictionary: Option<OsString>,

    /// The number of reduce tasks (`mapreduce.job.reduces`), and so of part files; 0 is a map-only job.
    pub reducers: Option<usize>,
    /// Disable the job's combiner.
    pub no_combiner: bool,
    /// The separator between key and value in the output. The default is a tab.
    pub output_separator: Option<String>,
    /// The compression codec of the part files.
    pub compress: Option<Codec>,
    /// Replace an earlier job's output, once this job has succeeded.
    pub overwrite: bool,
    /// Do not `fsync` the output.
    pub no_sync: bool,
    /// The directory in which a chain keeps its intermediate output: that of each step but the last.
    pub keep_intermediate: Option<OsString>,

    /// The maximum number of worker threads.
    pub threads: Option<usize>,
    /// The limit on the process's peak resident memory, in bytes.
    pub memory: Option<u64>,
    /// The directory for spill files.
    pub temp_dir: Option<PathBuf>,
    /// The split size in bytes. The default is the file's block size.
    pub split_size: Option<u64>,
    /// The maximum size of the map output's sort buffer in bytes, like `mapreduce.task.io.sort.mb`.
    pub sort_buffer: Option<u64>,
    /// The maximum number of sorted runs that are merged at once (`mapreduce.task.io.sort.factor`).
    pub merge_factor: Option<usize>,
    /// The maximum number of bytes that the shuffle keeps in memory. A low value forces even a small input to spill.
    pub shuffle_memory: Option<u64>,

    /// Settings that only the command-line parser sets.
    pub(crate) command_line: CommandLineSettings,
    pub(crate) chain: ChainStepContext,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct CommandLineSettings {
    /// The values of the job's custom options. They override `conf`, and `${..}` in them is not expanded.
    pub literal_values: Configuration,
    /// The key names as the user specified them, for messages.
    pub specified_keys: Vec<String>,
    pub piped_files: Option<PipedFiles>,
    /// Paths or URIs that the run reads besides its inputs, side files and word lists. `--overwrite` must not delete
    /// them.
    pub other_read_paths: Vec<OsString>,
}

/// The cached contents of each side file or word list that is a pipe, by name. A pipe can be read only once, but
/// `--check` and each step of a chain read it again.
pub(crate) type PipedFiles = Arc<Mutex<HashMap<String, Vec<u8>>>>;

/// The information that a step needs about the other steps of its chain.
#[derive(Clone, Debug, Default)]
pub(crate) struct ChainStepContext {
    /// Whether the input is the output of the previous step.
    pub reads_intermediate: bool,
    /// Whether the previous step has an output format, so that its output may not be plain lines.
    pub reads_formatted_output: bool,
    /// Whether the next step reads the output.
    pub writes_intermediate: bool,
    /// The last step's output, and whether it may be overwritten. It is checked before this step
    /// starts, and never read as input.
    pub final_output: Option<(OsString, bool)>,
    pub previous_counters: Vec<Counters>,
    /// One check for each job that may read the output as lines.
    pub line_checks: Vec<LineCheck>,
    pub io: StepIo,
}

/// How a step receives its input from, and passes its output to, the other steps of its chain.
#[derive(Clone, Debug, Default)]
pub(crate) struct StepIo {
    /// Whether the previous step has written typed records.
    pub has_typed_input: bool,
    /// The types that the next step reads with `TypedInputFormat`.
    pub output_types: Option<RecordTypes>,
    /// The 1-based round of a repeated step.
    pub round: Option<usize>,
    /// The name of a side file, and the URI of the previous round's output that replaces it.
    pub side_file: Option<(String, OsString)>,
    /// The URI of `--keep-intermediate`, which is never read as part of an input directory.
    pub intermediate_directory: Option<OsString>,
}

impl Options {
    /// Creates the default options, with the input paths `inputs` and the output directory `output`.
    pub fn new(inputs: impl IntoIterator<Item: Into<OsString>>, output: impl Into<OsString>) -> Self {
        Self { inputs: inputs.into_iter().map(Into::into).collect(), output: output.into(), ..Self::default() }
    }
}
