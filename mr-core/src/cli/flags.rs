//! The options of every job, declared for clap. Their doc comments are the text of `--help`.

use std::{ffi::OsString, path::PathBuf};

use bytesize::ByteSize;
use clap::{
    Args, ValueEnum, ValueHint,
    builder::{NonEmptyStringValueParser, OsStringValueParser, PossibleValue, PossibleValuesParser, TypedValueParser},
};
use mr_io::compress::Codec;

use super::separator::unescape_separator;
use crate::{
    api::words::Segmentation, diagnostics::check::Strictness, exec::hadoop::streaming_task::Task, record::MAX_REDUCERS,
};

const INPUT_HEADING: &str = "Input";
pub(super) const WORDS_HEADING: &str = "Words";
const OUTPUT_HEADING: &str = "Output";
const RESOURCES_HEADING: &str = "Resources";
const DIAGNOSTICS_HEADING: &str = "Diagnostics";
const HADOOP_HEADING: &str = "Hadoop";

pub(super) const INPUT_HELP: &str =
    "Each INPUT is a file, directory, glob, comma list or hdfs:// URI, or - for standard input.";

/// A manual page, or completions for a shell.
#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
#[allow(missing_docs, reason = "the comments would become help text")]
pub enum GenerateTarget {
    Man,
    Bash,
    Zsh,
    Fish,
    Powershell,
}

#[derive(Args)]
pub(super) struct WordFlags {
    /// Split words at this delimiter, not at white space (\t is a tab, \001 Hive's delimiter)
    #[arg(long, value_name = "TEXT", help_heading = WORDS_HEADING, allow_hyphen_values = true)]
    #[arg(conflicts_with = "words")]
    #[arg(value_parser = NonEmptyStringValueParser::new().try_map(|text| unescape_separator(&text)))]
    pub separator: Option<String>,
    /// Tokenize by this rule, and remove punctuation
    #[arg(long, value_name = "RULE", help_heading = WORDS_HEADING, value_parser = build_segmentation_parser())]
    pub words: Option<Segmentation>,
    /// Convert every word to lower case
    #[arg(long, help_heading = WORDS_HEADING)]
    pub ignore_case: bool,
    /// Remove the stop words that this file lists
    #[arg(id = "shared.stop-words", long = "stop-words", value_name = "FILE", help_heading = WORDS_HEADING)]
    #[arg(value_hint = ValueHint::FilePath)]
    pub stop_words: Option<OsString>,
    /// A user dictionary for --words chinese: one word per line, with an optional frequency and tag
    #[arg(id = "shared.dictionary", long = "dictionary", value_name = "FILE", help_heading = WORDS_HEADING)]
    #[arg(hide = !cfg!(feature = "chinese"), hide_short_help = true, value_hint = ValueHint::FilePath)]
    pub dictionary: Option<OsString>,
}

#[derive(Args)]
pub(super) struct Flags {
    #[arg(help = format!("{INPUT_HELP} OUTPUT is the directory to create, or - for standard output"))]
    #[arg(value_name = "PATH", value_hint = ValueHint::AnyPath)]
    #[arg(value_parser = OsStringValueParser::new().try_map(parse_path))]
    pub paths: Vec<OsString>,

    /// The encoding of the input, such as gbk or latin1 [default: utf-8]
    #[arg(long, value_name = "NAME", help_heading = INPUT_HEADING, value_parser = parse_encoding)]
    pub encoding: Option<String>,
    /// Skip and count bad records instead of failing
    #[arg(long, help_heading = INPUT_HEADING)]
    pub skip_bad_records: bool,
    /// Treat the first row of each CSV file as its header
    #[arg(id = "shared.header", long = "header", help_heading = INPUT_HEADING)]
    pub header: bool,
    /// Skip the files and directories that match, such as '*.pdf'; may be repeated
    #[arg(id = "shared.exclude", long = "exclude", value_name = "GLOB", help_heading = INPUT_HEADING)]
    #[arg(hide_short_help = true)]
    pub exclude: Vec<OsString>,
    /// Also read files and directories whose names start with an underscore or a dot
    #[arg(long, help_heading = INPUT_HEADING, hide_short_help = true)]
    pub hidden: bool,

    /// Replace an earlier job's output, once this job has succeeded
    #[arg(long, help_heading = OUTPUT_HEADING)]
    pub overwrite: bool,
    /// The number of reducers, and so of part files; 0 is a map-only job
    #[arg(long, value_name = "N", help_heading = OUTPUT_HEADING, allow_negative_numbers = true)]
    #[arg(value_parser = clap::value_parser!(u32).range(0..=MAX_REDUCERS as i64))]
    pub reducers: Option<u32>,
    /// Compress the part files
    #[arg(long, value_name = "CODEC", help_heading = OUTPUT_HEADING, hide_short_help = true)]
    #[arg(value_parser = build_codec_parser())]
    pub compress: Option<Codec>,
    /// Do not fsync the output
    #[arg(long, help_heading = OUTPUT_HEADING, hide_short_help = true)]
    pub no_sync: bool,
    /// Keep the output of each intermediate step in this directory; --overwrite applies to it too
    #[arg(id = "shared.keep-intermediate", long = "keep-intermediate", value_name = "DIR")]
    #[arg(help_heading = OUTPUT_HEADING, value_hint = ValueHint::DirPath)]
    pub keep_intermediate: Option<OsString>,

    /// The memory limit, such as 64M or 2G [default: half of the system's memory]
    #[arg(long, value_name = "SIZE", help_heading = RESOURCES_HEADING, value_parser = parse_size)]
    pub memory: Option<u64>,
    /// The maximum number of worker threads [default: one per core]
    #[arg(long, value_name = "N", help_heading = RESOURCES_HEADING, hide_short_help = true)]
    #[arg(allow_negative_numbers = true)]
    #[arg(value_parser = clap::value_parser!(u16).range(1..))]
    pub threads: Option<u16>,
    /// The directory for spills and other temporary files
    #[arg(long, value_name = "DIR", help_heading = RESOURCES_HEADING, hide_short_help = true)]
    #[arg(value_hint = ValueHint::DirPath)]
    pub temp_dir: Option<PathBuf>,
    /// Disable the job's combiner
    #[arg(long, help_heading = RESOURCES_HEADING, hide_short_help = true)]
    pub no_combiner: bool,

    /// Show the records in each phase
    #[arg(long, help_heading = DIAGNOSTICS_HEADING)]
    pub trace: bool,
    /// Follow this key in the trace and the report; implies --trace
    #[arg(long, value_name = "KEY", help_heading = DIAGNOSTICS_HEADING, hide_short_help = true)]
    #[arg(allow_hyphen_values = true)]
    pub trace_key: Option<String>,
    /// Write an HTML report of the run
    #[arg(long, value_name = "FILE", help_heading = DIAGNOSTICS_HEADING)]
    pub report: Option<PathBuf>,
    /// First test whether the combiner, value order, splits or reducer count change the result
    #[arg(long, value_name = "LEVEL", help_heading = DIAGNOSTICS_HEADING, hide_short_help = true)]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "normal")]
    pub check: Option<Strictness>,
    /// Write the counters as JSON
    #[arg(long, value_name = "FILE", help_heading = DIAGNOSTICS_HEADING, hide_short_help = true)]
    pub counters: Option<PathBuf>,
    /// Print errors only
    #[arg(short, long, help_heading = DIAGNOSTICS_HEADING, overrides_with = "verbose")]
    pub quiet: bool,
    /// Print debug messages; RUST_LOG gives finer control
    #[arg(short, long, help_heading = DIAGNOSTICS_HEADING, hide_short_help = true)]
    pub verbose: bool,

    /// Set a configuration property
    #[arg(short = 'D', value_name = "KEY=VALUE", help_heading = HADOOP_HEADING, hide_short_help = true)]
    #[arg(value_parser = parse_definition)]
    pub definitions: Vec<(String, String)>,
    /// Read properties from a Hadoop XML configuration file; also spelled -conf
    #[arg(long = "conf", value_name = "FILE", help_heading = HADOOP_HEADING, hide_short_help = true)]
    pub conf_files: Vec<PathBuf>,
    /// Side files (the distributed cache): a comma list of PATH or PATH#NAME; also spelled -files
    #[arg(id = "shared.files", long = "files", value_name = "LIST", help_heading = HADOOP_HEADING)]
    #[arg(hide_short_help = true)]
    pub files: Vec<OsString>,
    /// The default file system, for paths without a scheme; also spelled -fs
    #[arg(long, value_name = "URI", help_heading = HADOOP_HEADING, hide_short_help = true)]
    pub fs: Option<String>,
    /// Run as one Hadoop Streaming task, from standard input to standard output
    #[arg(long, value_name = "PHASE", help_heading = HADOOP_HEADING, hide_short_help = true, conflicts_with = "paths")]
    pub task: Option<Task>,

    /// Run on a cluster, through this Streaming jar; run-on-cluster.sh finds it
    #[arg(long, hide = true, conflicts_with = "task")]
    pub submit: Option<PathBuf>,
    #[arg(long, hide = true, requires = "submit")]
    pub node_binary: Option<PathBuf>,
    /// Run as the first step of a pipeline, and write to this directory for the second
    #[arg(id = "shared.first-step", long = "as-first-step", hide = true)]
    pub first_step_output: Option<OsString>,
    /// That directory is one that the user keeps
    #[arg(id = "shared.first-step-kept", long = "first-step-is-kept", hide = true)]
    pub first_step_is_kept: bool,
    #[arg(long, hide = true, exclusive = true)]
    pub generate: Option<GenerateTarget>,
}

fn build_segmentation_parser() -> impl TypedValueParser<Value = Segmentation> {
    let rules = [
        PossibleValue::new("unicode").help("Unicode word boundaries (UAX #29)"),
        PossibleValue::new("chinese").help("dictionary-based segmentation").hide(!cfg!(feature = "chinese")),
        PossibleValue::new("letters").help("sequences of letters"),
    ];
    PossibleValuesParser::new(rules).map(|rule| match rule.as_str() {
        "unicode" => Segmentation::Unicode,
        "chinese" => Segmentation::Chinese,
        _ => Segmentation::Letters,
    })
}

fn build_codec_parser() -> impl TypedValueParser<Value = Codec> {
    PossibleValuesParser::new(Codec::ALL.map(Codec::suffix))
        .try_map(|suffix| Codec::ALL.into_iter().find(|codec| codec.suffix() == suffix).ok_or("unknown codec"))
}

/// Rejects an empty `path`, so that an unset shell variable is not interpreted as the current directory.
fn parse_path(path: OsString) -> Result<OsString, &'static str> {
    if path.is_empty() { Err("a path cannot be empty") } else { Ok(path) }
}

fn parse_encoding(label: &str) -> anyhow::Result<String> {
    mr_io::encoding::parse_encoding(label).map(|_| label.to_owned())
}

fn parse_size(text: &str) -> Result<u64, &'static str> {
    // A single-letter unit is a power of 1,024, as in `java -Xmx64m`; bytesize would parse it as decimal.
    let has_single_letter_unit = text.ends_with(['k', 'K', 'm', 'M', 'g', 'G', 't', 'T']);
    match format!("{text}{}", if has_single_letter_unit { "iB" } else { "" }).parse() {
        Ok(ByteSize(bytes @ 1..)) => Ok(bytes),
        _ => Err("expected a size such as 64M or 2G"),
    }
}

fn parse_definition(text: &str) -> Result<(String, String), &'static str> {
    match text.split_once('=') {
        Some((key, value)) if !key.trim().is_empty() => Ok((key.trim().to_owned(), value.to_owned())),
        _ => Err("expected KEY=VALUE"),
    }
}
