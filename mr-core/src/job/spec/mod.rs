//! The type-erased job specification, which is the engine's only view of a job.
//!
//! Only the loops that call a mapper, a combiner or a reducer are monomorphized per job, so that the job's code is
//! inlined into them. The engine calls them through trait objects, once per batch of records.

mod combine_runner;
mod display_types;
mod extension;
mod hadoop_api;
mod map_runner;
mod reduce_runner;
mod spill_combine_runner;

use std::{marker::PhantomData, sync::Arc};

use anyhow::Result;
use mr_io::conf::Configuration;

pub(crate) use self::{
    combine_runner::CombineRunner,
    display_types::DisplayTypes,
    extension::ExtensionSpec,
    hadoop_api::HadoopApi,
    map_runner::{MapRunner, TypedMapper},
    reduce_runner::ReduceRunner,
    spill_combine_runner::SpillCombineRunner,
};
use crate::{
    api::{FormatWriter, IdentityReducer, MAIN_OUTPUT, Mapper, SideIndexParser, TaskContext},
    paths::job_file_names::PartName,
    record::{Framing, Type, Writable, decode, text::fields},
    shuffle::{Combine, CombineSpill},
};

pub(crate) struct JobSpec {
    pub metadata: JobMetadata,
    /// The mapper of the command line's inputs, followed by those of any additional inputs.
    pub inputs: Vec<MapperInput>,
    pub combiner: Option<Factory<dyn Combine>>,
    /// Mutually exclusive with `combiner`.
    pub spill_combiner: Option<Box<dyn CombineSpill>>,
    pub partitioning: Partitioning,
    /// For a secondary sort, the number of the key's fields by which records are grouped.
    pub grouping_field_count: Option<usize>,
    /// The job's reducer, or the identity reducer if none is set.
    pub reducer: Box<dyn ReduceRunner>,
    pub has_custom_reducer: bool,
    /// The number of reducers that the driver has set.
    pub reducer_count: Option<usize>,
    /// The main output, followed by the named outputs.
    pub outputs: Vec<OutputSpec>,
    /// Whether a part file is created only on its first record.
    pub has_lazy_output: bool,
    /// The API whose splits and part files the job reproduces.
    pub api: HadoopApi,
    pub extension: ExtensionSpec,
    /// Whether the driver has declared that the job reads `-files`.
    pub reads_side_files: bool,
    /// The name of each side file that is indexed before the job starts, and the parser of its lines.
    pub side_indexes: Vec<(String, SideIndexParser)>,
    /// The configuration that the driver has set.
    pub defaults: Configuration,
    pub key: Type,
    pub value: Type,
    /// The framing of the mappers' records.
    pub framing: Framing,
    /// Writes a batch of those records as a map-only job's output.
    pub write_batch: fn(&[u8], &mut TaskContext),
}

/// The job-specific parts of the shared command line.
#[derive(Clone, Debug, Default)]
pub(crate) struct JobMetadata {
    pub name: String,
    pub summary: String,
    pub version: Option<String>,
    /// The job reads their values from its configuration, under each option's id.
    pub custom_options: Vec<clap::Arg>,
    /// The `-D` keys that the job declares that it reads.
    pub declared_keys: Vec<String>,
    /// Whether the command line has the tokenization options.
    pub reads_words: bool,
    /// The long names of the shared options that the help does not list.
    pub hidden_options: Vec<&'static str>,
    /// Whether the job rejects `-` as its output.
    pub requires_output_directory: bool,
}

pub(crate) struct MapperInput {
    /// The configuration key whose value is the input paths. `None` for the first mapper.
    pub path_key: Option<String>,
    pub mapper: Box<dyn MapRunner>,
}

/// Returns the partition index for an encoded key, an encoded value and a partition count.
pub(crate) type PartitionFn = Box<dyn Fn(&[u8], &[u8], usize) -> usize + Send + Sync>;

/// Returns a component of the job for the settings of one run.
pub(crate) type Factory<T> = Box<dyn Fn(&Configuration) -> Result<Arc<T>> + Send + Sync>;

pub(crate) struct CustomPartitioner {
    pub partition: PartitionFn,
    pub is_plain_hash: bool,
}

pub(crate) enum Partitioning {
    Hash,
    Custom {
        factory: Factory<CustomPartitioner>,
        reads_values: bool,
    },
    /// Range partitioning: the part files are in key order.
    TotalOrder,
}

pub(crate) struct OutputSpec {
    pub name: String,
    /// `None` for lines of text.
    pub format: Option<Arc<dyn FormatWriter>>,
    /// Whether the job chooses the file names at run time. Diagnostics then display `name` for all of them.
    pub has_paths: bool,
}

impl JobSpec {
    pub fn new<M: Mapper>(metadata: JobMetadata, mapper: M, format: M::Input) -> Self {
        Self {
            metadata,
            inputs: vec![MapperInput { path_key: None, mapper: Box::new(TypedMapper::new(mapper, format)) }],
            combiner: None,
            spill_combiner: None,
            partitioning: Partitioning::Hash,
            grouping_field_count: None,
            reducer: Box::new(IdentityReducer::<M::Key, M::Value>(PhantomData)),
            has_custom_reducer: false,
            reducer_count: None,
            outputs: vec![OutputSpec { name: PartName::MAIN_OUTPUT.into(), format: None, has_paths: false }],
            has_lazy_output: false,
            api: HadoopApi::New,
            extension: ExtensionSpec::default(),
            reads_side_files: false,
            side_indexes: Vec::new(),
            defaults: Configuration::default(),
            key: Type::of::<M::Key>(),
            value: Type::of::<M::Value>(),
            framing: Framing::of::<M::Key, M::Value>(),
            write_batch: write_batch::<M::Key, M::Value>,
        }
    }

    pub fn has_combiner(&self) -> bool {
        self.combiner.is_some() || self.spill_combiner.is_some()
    }

    pub fn is_total_order(&self) -> bool {
        matches!(self.partitioning, Partitioning::TotalOrder)
    }

    /// Returns Hadoop's size of a record minus its size here. Hadoop uses one length byte per text field, whereas a
    /// record here has two bytes for both lengths.
    pub fn hadoop_size_delta(&self) -> isize {
        let length_field_count =
            [self.key, self.value].iter().filter(|field_type| field_type.schema.width().is_none()).count();
        length_field_count as isize - if self.framing == Framing::Lengths { 2 } else { 0 }
    }

    pub fn has_binary_output(&self) -> bool {
        self.outputs[MAIN_OUTPUT].format.as_ref().is_some_and(|format| format.is_binary())
    }

    pub fn has_named_outputs(&self) -> bool {
        self.outputs.len() > 1
    }

    pub fn has_multiple_outputs(&self) -> bool {
        self.outputs.iter().any(|output| output.has_paths)
    }
}

fn write_batch<K: Writable, V: Writable>(batch: &[u8], context: &mut TaskContext) {
    for (key, value) in const { Framing::of::<K, V>() }.records(batch) {
        if context.has_typed_output() {
            context.write_encoded_record::<K, V>(key, value);
            continue;
        }
        // SAFETY: `batch` holds the records that a mapper of these types has written.
        let (key, value) = unsafe { (decode::<K>(key), decode::<V>(value)) };
        context.write_output(fields(key), fields(value));
    }
}
