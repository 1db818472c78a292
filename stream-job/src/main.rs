//! Hadoop Streaming without Hadoop: the mapper and the reducer are programs that read and write lines.
//!
//! The entry point is `stream_job`, the driver. `pipe_mapper` and `pipe_reducer` pipe the records through a `script`.

mod aggregate;
mod archive;
mod classes;
mod cluster_notes;
mod extension;
mod identity_reducer;
mod input_format;
mod input_reader;
mod java;
mod job_scripts;
mod key_fields;
mod key_order;
mod line_limit;
mod once_note;
mod options;
mod partitioner;
mod pipe_combiner;
mod pipe_mapper;
mod pipe_reducer;
mod plan;
mod platform;
mod record_types;
mod script;
mod separator;
mod sequence_mapper;
mod sequence_output;
mod shipping;
mod stream_job;
mod stream_keys;
mod writable;

use std::process::ExitCode;

use mr_core::{Tool, about};

use self::options::CommandLine;

const USAGE: &str = "stream-job -input PATH... -output DIR [-mapper COMMAND] [-reducer COMMAND] [OPTIONS]";
const EXAMPLE: &str = "stream-job -input books -output counts -mapper map.py -reducer reduce.py -file map.py reduce.py";

fn main() -> ExitCode {
    match options::normalize_args(std::env::args_os()) {
        Ok(CommandLine { args, notes, cluster_notes }) => {
            let tool = Tool::new(about!(), USAGE, EXAMPLE, options::define_options())
                .without_empty_settings()
                .piped()
                .hide_option("encoding")
                .hide_option("header");
            tool.run(args, |matches, launch| {
                notes.iter().for_each(|note| log::warn!("{note}"));
                stream_job::run(matches, launch, cluster_notes)
            })
        }
        Err(error) => {
            eprintln!("stream-job: error: {error}");
            ExitCode::from(2)
        }
    }
}
