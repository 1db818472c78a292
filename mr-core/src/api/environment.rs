//! State shared by all mappers and reducers of a run.

use mr_io::conf::Configuration;

use super::{LineCheck, ParseCache, SideFiles, counters::Counters, words::Tokenizer};
use crate::record::RecordTypes;

pub(crate) struct Environment {
    pub conf: Configuration,
    pub parsed_settings: ParseCache,
    pub tokenizer: Tokenizer,
    pub side_files: SideFiles,
    /// The separator at which `KeyValueTextInputFormat` splits a line, or `None` for a tab.
    pub key_value_separator: Option<String>,
    pub output_separator: String,
    /// The main output, and then the named ones.
    pub outputs: Vec<OutputName>,
    /// The counters of the steps before this one in a chain, in their order.
    pub earlier_counters: Vec<Counters>,
    /// Applied to each record of the main output, if a later step of a chain reads it as lines.
    pub line_checks: Vec<LineCheck>,
    /// The types of the main output's records, if the next step of a chain reads them with `TypedInputFormat`.
    pub output_types: Option<RecordTypes>,
    /// The 1-based round of a repeated step, and otherwise 1.
    pub round: usize,
    /// The name of the side file that contains the previous round's output.
    pub round_side_file: Option<String>,
    /// Whether the job runs in the in-memory simulator.
    pub is_dry_run: bool,
}

pub(crate) struct OutputName {
    /// The prefix of its file names: `part` for the main output.
    pub name: String,
    /// Whether records go to an output format as fields, and are not written as lines.
    pub has_format: bool,
    /// Whether the job chooses the file names at run time.
    pub has_paths: bool,
}
