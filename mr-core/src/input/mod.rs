//! Converts input paths to blocks of complete records.
//!
//! [`listing`] finds the files, and [`InputPlan`] divides them into Hadoop's splits. An [`InputScanner`] distributes
//! morsels of the splits among the workers. A worker copies its morsel into its own buffer one chunk at a time, and
//! finds the records one block at a time.

pub(crate) mod formats;
pub(crate) mod listing;

mod block_reader;
mod block_scanner;
mod chunk_reader;
mod csv;
mod hadoop_notes;
mod input_scanner;
mod line_terminators;
mod long_records;
mod morsel_reader;
mod morsel_scheduler;
mod reader_config;
mod record_splitter;
mod sequence_file_adapter;
#[cfg(test)]
mod shuttle_tests;
mod snapshot;
mod splits;
#[cfg(test)]
mod tests;

// Submodules import their locks through this name, which `shuttle_tests` replaces.
use mr_io::sync;

pub(crate) use self::{
    block_reader::{BlockReader, read_bytes, read_records},
    input_scanner::{InputScanner, Morsel, Position},
    listing::{InputFile, InputSource, Section},
    long_records::{MAX_RECORD_LEN, MemoryPurpose, ReadLimits},
    reader_config::ReaderConfig,
    sequence_file_adapter::{SequenceRecord, SerializedWritable},
    splits::{InputPlan, Split, SplitRule},
};
