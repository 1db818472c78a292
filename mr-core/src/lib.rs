//! MapReduce on one machine, with Hadoop's API and file conventions.
//!
//! A job consists of a [`Mapper`], a [`Reducer`] and a driver that configures them in a [`Job`]. This is WordCount, as
//! a complete program:
//!
//! ```
//! use mr_core::{Job, MapContext, Mapper, ReduceContext, Reducer, Result, Sum, Text, TextInputFormat, Values};
//!
//! #[derive(Clone)]
//! struct WordMapper;
//!
//! impl Mapper for WordMapper {
//!     type Input = TextInputFormat;
//!     type Key = Text;
//!     type Value = u64;
//!
//!     fn map(&mut self, _offset: u64, line: &str, context: &mut MapContext<Self>) -> Result<()> {
//!         for word in context.words(line) {
//!             context.write(word, 1);
//!         }
//!         Ok(())
//!     }
//! }
//!
//! #[derive(Clone)]
//! struct CountReducer;
//!
//! impl Reducer for CountReducer {
//!     type Key = Text;
//!     type Value = u64;
//!
//!     fn reduce(&mut self, word: &str, counts: Values<Self>, context: &mut ReduceContext) -> Result<()> {
//!         context.write(word, counts.sum::<u64>());
//!         Ok(())
//!     }
//! }
//!
//! fn job() -> Job<WordMapper> {
//!     Job::new("word-count", WordMapper).combiner(Sum).reducer(CountReducer)
//! }
//!
//! # mod program { use super::job;
//! fn main() -> std::process::ExitCode {
//!     job().wait_for_completion()
//! }
//! # }
//! # fn main() {
//! #     let driver = mr_core::testing::Driver::job(job()).input("to be or not to be");
//! #     assert_eq!(driver.run(), ["be\t2", "not\t1", "or\t1", "to\t2"]);
//! # }
//! ```
//!
//! `word-count books/ counts` runs the job on every core, within a memory limit, and writes `counts/part-r-00000`. An
//! input can be a file, a directory, an archive or an HDFS path. `--help` lists the options that all jobs share.
//!
//! | To | See |
//! |---|---|
//! | choose key and value types | [`Writable`], [`derive@Writable`], [`Descending`] |
//! | split a line into words or columns | [`MapContext::words`], [`columns`], [`parse_integer`] |
//! | concatenate or join text without allocating | [`text!`], [`join`], [`fields`], [`ToText`] |
//! | aggregate the map output before the shuffle | [`Combiner`], [`Sum`] |
//! | partition the keys among the reducers | [`Partitioner`], [`ValuePartitioner`], [`Job::total_order`] |
//! | sort a key's values (secondary sort) | [`Job::group_by_first_field`] |
//! | reduce a key whose values do not fit in memory | [`Values::distinct`], [`Values::lookahead`], [`SumMap`] |
//! | run a mapper or reducer that has fields on multiple threads | [`Mapper::PARALLEL`], [`Reducer::PARALLEL`] |
//! | process a block of records at once (`Mapper.run`) | [`Mapper::map_input_block`], [`InputBlock`] |
//! | read CSV or tab-separated columns | [`CsvInputFormat`], [`CsvRow`] |
//! | read SequenceFiles or whole files | [`SequenceFileInputFormat`], [`WholeFileInputFormat`] |
//! | read other record formats | [`FixedLengthInputFormat`], [`TaggedInputFormat`], [`InputFormat`] |
//! | use a separate mapper for an input (`MultipleInputs`) | [`Job::add_input`] |
//! | write formats other than text | [`OutputFormat`], [`SequenceFileOutputFormat`], [`Job::named_output`] |
//! | add options and configuration properties | [`Job::option`], [`Job::set`] |
//! | read side files (the distributed cache) | [`TaskContext::side_file`], [`Job::side_index`] |
//! | name files at run time (`MultipleOutputs`) | [`Job::multiple_outputs`], [`TaskContext::write_to_file`] |
//! | read the configuration in a combiner or partitioner | [`Configurable`] |
//! | chain jobs, or run an iterative algorithm | [`Chain`], [`TypedInputFormat`], [`ReduceContext::write_typed`] |
//! | read the counters after a job | [`Job::wait_for_completion_then`] |
//! | pipe records to an external program, as Hadoop Streaming does | [`ChildProcess`], [`RawText`], [`JobExtension`] |
//! | build a job from its command line, or combine a whole spill | [`Tool`], [`SpillCombiner`] |
//! | unit-test a job in memory, as with MRUnit | [`testing`] |
//! | run a job as a library call | [`Job::run`], [`Options`], [`JobError`] |
//!
//! | Cargo feature | Adds |
//! |---|---|
//! | `hdfs` | `hdfs://` paths |
//! | `cluster` | Submitting the job to YARN with `run-on-cluster.sh`; includes `hdfs` |
//! | `chinese` | `--words chinese`: dictionary-based word segmentation |
//! | `regex` | `RegexMapper` |

#![warn(missing_docs)]
// Some items in the lower modules are used only by cluster tasks. A build with that feature still detects dead code.
#![cfg_attr(not(feature = "cluster"), allow(dead_code, unused_imports))]

// Lets the derive macro's paths work inside this crate too.
extern crate self as mr_core;

// docs/architecture.md has the map. Each module imports only from those above it, which a test enforces.
mod error;

mod util;

mod record;

mod api;
mod paths;

mod input;
mod output;
mod shuffle;

mod job;

mod exec;

mod diagnostics;

mod cli;

pub mod testing;

#[cfg(feature = "fuzzing")]
#[doc(hidden)]
pub mod fuzzing;

pub use anyhow::{Context, Error, Result, anyhow, bail, ensure};
pub use clap::{Arg, ArgAction, ArgMatches, value_parser};
pub use mr_derive::Writable;
pub use mr_io::{
    compress::Codec,
    conf::{Configuration, redaction::redact_secrets},
};

#[cfg(feature = "regex")]
pub use self::job::regex_mapper::RegexMapper;
pub use self::{
    api::{
        CombineContext, Combiner, Configurable, CsvDialect, Defect, InputBlock, InputFormat, InputSplit, IntoReducer,
        JobExtension, MapContext, Mapper, OutputFormat, PartFile, Partitioner, Record, RecordKind, RecordLen,
        ReduceContext, Reducer, SideIndex, SpillCombiner, Splitting, Sum, SumMap, SumReducer, Summable, TaskContext,
        ValuePartitioner, Values,
        byte_search::{columns, find_bytes},
        counters::Counters,
        integers::parse_integer,
        words::{Segmentation, SortedLetters, Words, sorted_letters, trim_and_compose},
    },
    cli::{Launch, Tool, launcher},
    error::{Fatal, JobError, ProcessError, TaskStep},
    input::formats::{
        CsvCell, CsvColumn, CsvInputFormat, CsvRow, FixedLengthInputFormat, FromCsvCell, KeyValueTextInputFormat,
        NLineInputFormat, SequenceFileAsTextInputFormat, SequenceFileInputFormat, TaggedInputFormat, TextInputFormat,
        TypedInputFormat, WholeFileInputFormat, WholeTextInputFormat,
    },
    job::{
        builder::{Job, Name},
        chain::{Chain, CompletedJob},
        options::Options,
    },
    output::sequence_file_format::SequenceFileOutputFormat,
    record::{
        Bytes, Composite, Descending, Encode, RawStr, RawText, SequenceType, Text, Writable,
        field::Field,
        text::{Concat, Fields, Join, TextSink, ToFields, ToText, fields, join},
    },
    util::platform::process_group::ChildProcess,
};

/// Items that the expansion of `#[derive(Writable)]` refers to. They are not part of the public API.
#[doc(hidden)]
pub mod derived {
    pub use crate::{
        api::NotText,
        record::{Schema, Slot, struct_field::StructField},
        util::buffer::Buffer,
    };
}
