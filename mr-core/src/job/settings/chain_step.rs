//! Assigns each option of a chain to the steps that it applies to.
//!
//! | Options | Step |
//! |---|---|
//! | Input and tokenization | The first |
//! | Reducer count and output | The last |
//! | All others | Each |

use std::ffi::OsString;

use mr_io::{
    conf::{hadoop_keys as key, hadoop_keys::get_aliases},
    fs::uri::STANDARD_STREAM,
};

use crate::{api::counters::Counters, job::options::Options};

fn is_input_key(name: &str) -> bool {
    let name = get_aliases(&name)[0];
    let prefixes = ["mapreduce.input.", "textinputformat.", "fixedlengthinputformat.", "stream.recordreader."];
    prefixes.iter().any(|prefix| name.starts_with(prefix)) || name == key::MAPS[0] || name == key::CSV_DELIMITER[0]
}

fn is_output_key(name: &str) -> bool {
    let name = get_aliases(&name)[0];
    name.starts_with("mapreduce.output.")
        || name.starts_with("mapred.output.")
        || name == key::REDUCERS[0]
        || name == key::SUCCESS_MARKER[0]
}

impl Options {
    /// Returns the options for a step after the first, whose `input` is the previous step's output.
    pub(crate) fn with_intermediate_input(mut self, input: OsString, previous_counters: Vec<Counters>) -> Self {
        let defaults = Self::default();
        self.conf.retain(|name| !is_input_key(name));
        self.chain.reads_intermediate = true;
        self.chain.previous_counters = previous_counters;
        Self {
            inputs: vec![input],
            hidden: defaults.hidden,
            exclude: defaults.exclude,
            record_delimiter: defaults.record_delimiter,
            key_value_separator: defaults.key_value_separator,
            split_size: defaults.split_size,
            skip_bad_records: defaults.skip_bad_records,
            words: defaults.words,
            ignore_case: defaults.ignore_case,
            stop_words: defaults.stop_words,
            dictionary: defaults.dictionary,
            ..self
        }
    }

    /// Returns the options for a step before the last. `output` is synced to disk only if `is_persistent`.
    pub(crate) fn with_intermediate_output(mut self, output: OsString, is_persistent: bool) -> Self {
        self.conf.retain(|name| !is_output_key(name));
        self.chain.final_output = Some((self.output, self.overwrite)).filter(|(path, _)| path != STANDARD_STREAM);
        self.chain.writes_intermediate = true;
        Self {
            output,
            reducers: None,
            output_separator: None,
            compress: None,
            overwrite: self.overwrite && is_persistent,
            no_sync: self.no_sync || !is_persistent,
            ..self
        }
    }
}
