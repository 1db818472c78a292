//! The builder with which a driver defines a job.

use std::{fmt::Display, marker::PhantomData, sync::Arc};

use mr_io::conf::hadoop_keys;

use super::spec::{
    CombineRunner, CustomPartitioner, ExtensionSpec, Factory, HadoopApi, JobMetadata, JobSpec, MapperInput, OutputSpec,
    Partitioning, SpillCombineRunner, TypedMapper,
};
use crate::{
    api::{
        Combiner, Configurable, IntoReducer, JobExtension, MAIN_OUTPUT, Mapper, OutputFormat, ParseLine, Partitioner,
        SpillCombiner, ValuePartitioner, parse_lines,
    },
    input::formats::{CsvInputFormat, CsvRow},
    record::{Invariant, Writable, decode},
    shuffle::Combine,
};

/// A job's name, summary and version, for its help and its messages.
#[derive(Clone, Debug, Default)]
pub struct Name {
    /// The command's name.
    pub name: String,
    /// A one-sentence description.
    pub summary: String,
    /// The version that `--version` prints.
    pub version: String,
}

impl From<&str> for Name {
    fn from(name: &str) -> Self {
        Self { name: name.into(), ..Self::default() }
    }
}

impl From<Name> for JobMetadata {
    fn from(Name { name, summary, version }: Name) -> Self {
        Self { name, summary, version: (!version.is_empty()).then_some(version), reads_words: true, ..Self::default() }
    }
}

/// The [`Name`] of a job, from the name, description and version in its `Cargo.toml`.
///
/// In a package with several binaries, write `about!("What it does")`. That takes the binary's own name.
#[macro_export]
macro_rules! about {
    ($summary:expr) => {
        $crate::Name {
            name: env!("CARGO_BIN_NAME").into(),
            summary: $summary.into(),
            version: env!("CARGO_PKG_VERSION").into(),
        }
    };
    () => {
        $crate::Name {
            name: env!("CARGO_PKG_NAME").into(),
            summary: env!("CARGO_PKG_DESCRIPTION").into(),
            version: env!("CARGO_PKG_VERSION").into(),
        }
    };
}

/// The definition of a MapReduce job, like Hadoop's `Job`: a mapper, and optionally a combiner, a partitioner, a
/// reducer and an output format. A job that sets no reducer, reducer count or total order is map-only.
///
/// The combiner, partitioner and reducer must accept the map output types, or the job does not compile.
#[must_use = "a job does nothing until `wait_for_completion` or `run` is called"]
pub struct Job<M> {
    pub(crate) spec: JobSpec,
    mapper: Invariant<M>,
}

impl<M: Mapper> Job<M> {
    /// Creates a job, like Hadoop's `Job.getInstance` and `setMapperClass`. `name` identifies it in its help and its
    /// messages, and is a string or [`about!()`](crate::about).
    pub fn new(name: impl Into<Name>, mapper: M) -> Self {
        Self::with_format(name, M::Input::default(), mapper)
    }

    /// Like [`Self::new`], with a non-default input format instance.
    pub fn with_format(name: impl Into<Name>, format: M::Input, mapper: M) -> Self {
        Self { spec: JobSpec::new(name.into().into(), mapper, format), mapper: PhantomData }
    }

    /// Adds an input with its own mapper, like Hadoop's `MultipleInputs.addInputPath`, as for a reduce-side join.
    ///
    /// `setting` names the configuration property that holds the input's path, glob or comma-separated list of paths.
    /// An [option](Self::option) with that id, `-D` or [`Self::set`] sets it. In input order, its records follow those
    /// of the previously added inputs.
    pub fn add_input<N: Mapper<Key = M::Key, Value = M::Value>>(self, setting: &str, mapper: N) -> Self {
        self.add_input_with_format(setting, N::Input::default(), mapper)
    }

    /// Like [`Self::add_input`], with a non-default input format instance.
    pub fn add_input_with_format<N>(mut self, setting: &str, format: N::Input, mapper: N) -> Self
    where
        N: Mapper<Key = M::Key, Value = M::Value>,
    {
        let mapper = Box::new(TypedMapper::new(mapper, format));
        self.spec.inputs.push(MapperInput { path_key: Some(setting.into()), mapper });
        self
    }

    /// Sets the combiner, like Hadoop's `setCombinerClass`.
    pub fn combiner(self, combiner: impl Combiner<M::Key, M::Value>) -> Self {
        self.set_combiner(create_constant_factory(erase_combiner(combiner)))
    }

    /// Sets a combiner of type `C`, which is created from the job's configuration.
    pub fn configured_combiner<C: Combiner<M::Key, M::Value> + Configurable>(self) -> Self {
        self.set_combiner(Box::new(|conf| C::configure(conf).map(erase_combiner::<M::Key, M::Value>)))
    }

    fn set_combiner(mut self, factory: Factory<dyn Combine>) -> Self {
        self.spec.combiner = Some(factory);
        self.spec.spill_combiner = None;
        self
    }

    /// Sets a combiner that processes a whole spill. It replaces any other combiner.
    pub fn spill_combiner(mut self, combiner: impl SpillCombiner<M::Key, M::Value>) -> Self {
        let types = PhantomData::<fn(M::Key, M::Value)>;
        self.spec.spill_combiner = Some(Box::new(SpillCombineRunner { combiner, types }));
        self.spec.combiner = None;
        self
    }

    /// Sets the reducer, like Hadoop's `setReducerClass`.
    pub fn reducer<Via: 'static>(mut self, reducer: impl IntoReducer<M::Key, M::Value, Via> + 'static) -> Self {
        self.spec.reducer = Box::new(reducer.into_reducer());
        self.spec.has_custom_reducer = true;
        self
    }

    /// Sets the number of reduce tasks, like Hadoop's `setNumReduceTasks`. `--reducers` overrides it.
    ///
    /// The default is 1 for a job with a reducer or a total order, and otherwise 0, which is a map-only job. Without
    /// [`Self::reducer`], the reduce tasks run the identity reducer, which writes each record unchanged, in key order.
    pub fn reducers(mut self, count: usize) -> Self {
        self.spec.reducer_count = Some(count);
        self
    }

    /// Sets the partitioner, like Hadoop's `setPartitionerClass`. It replaces hash partitioning or a total order.
    pub fn partitioner(self, partitioner: impl Partitioner<M::Key>) -> Self {
        self.set_partitioner(create_constant_factory(erase_partitioner(partitioner)), false)
    }

    /// Like [`Self::partitioner`], for a partitioner that is created from the job's configuration.
    pub fn configured_partitioner<P: Partitioner<M::Key> + Configurable>(self) -> Self {
        self.set_partitioner(Box::new(|conf| P::configure(conf).map(erase_partitioner::<M::Key>)), false)
    }

    /// Like [`Self::partitioner`], for a partitioner that also receives the value.
    pub fn value_partitioner(self, partitioner: impl ValuePartitioner<M::Key, M::Value>) -> Self {
        self.set_partitioner(create_constant_factory(erase_value_partitioner(partitioner)), true)
    }

    /// Like [`Self::value_partitioner`], for a partitioner that is created from the job's configuration.
    pub fn configured_value_partitioner<P: ValuePartitioner<M::Key, M::Value> + Configurable>(self) -> Self {
        let erase_type = erase_value_partitioner::<M::Key, M::Value>;
        self.set_partitioner(Box::new(move |conf| P::configure(conf).map(erase_type)), true)
    }

    fn set_partitioner(mut self, factory: Factory<CustomPartitioner>, reads_values: bool) -> Self {
        self.spec.partitioning = Partitioning::Custom { factory, reads_values };
        self
    }

    /// Range-partitions the keys for a total sort, like Hadoop's `TotalOrderPartitioner`. The concatenated part files
    /// are sorted by key, and have about equal record counts. With more than one reducer, the combiner does not run.
    pub fn total_order(mut self) -> Self {
        self.spec.partitioning = Partitioning::TotalOrder;
        self
    }

    /// Configures a secondary sort, like Hadoop's `setGroupingComparatorClass` with a matching partitioner.
    ///
    /// Records are sorted by the whole composite key, a tuple or a struct, but partitioned and grouped by its first
    /// field, the natural key. The reducer receives the group's first key, and reads the others with
    /// [`Values::with_keys`](crate::Values::with_keys).
    pub fn group_by_first_field(self) -> Self {
        self.group_by_first_fields(1)
    }

    /// Configures a secondary sort that partitions and groups by the first `count` fields of the composite key.
    pub fn group_by_first_fields(mut self, count: usize) -> Self {
        self.spec.grouping_field_count = Some(count);
        self
    }

    /// Sets the output format of the part files, like Hadoop's `setOutputFormatClass`. The default is lines of text.
    pub fn output_format(mut self, format: impl OutputFormat) -> Self {
        let format = Arc::new(format);
        for (index, output) in self.spec.outputs.iter_mut().enumerate() {
            if index == MAIN_OUTPUT || output.has_paths {
                output.format = Some(format.clone());
            }
        }
        self
    }

    /// Declares a text output for [`write_named`](crate::TaskContext::write_named), like Hadoop's
    /// `MultipleOutputs.addNamedOutput`. Its files are `NAME-m-00000` or `NAME-r-00000`, each created on its first
    /// record.
    pub fn named_output(mut self, name: &str) -> Self {
        self.spec.outputs.push(OutputSpec { name: name.into(), format: None, has_paths: false });
        self
    }

    /// Like [`Self::named_output`], with the output format `format`.
    pub fn named_output_with_format(mut self, name: &str, format: impl OutputFormat) -> Self {
        self.spec.outputs.push(OutputSpec { name: name.into(), format: Some(Arc::new(format)), has_paths: false });
        self
    }

    /// Enables [`write_to_file`](crate::TaskContext::write_to_file), with which a task chooses file names at run time,
    /// as with the `baseOutputPath` of Hadoop's `MultipleOutputs`. The files have the job's output format. Add
    /// [`Self::lazy_output`] to omit empty part files.
    pub fn multiple_outputs(mut self) -> Self {
        if !self.spec.has_multiple_outputs() {
            let format = self.spec.outputs[MAIN_OUTPUT].format.clone();
            self.spec.outputs.push(OutputSpec { name: "*".into(), format, has_paths: true });
        }
        self
    }

    /// Creates a part file only on its first record, like Hadoop's `LazyOutputFormat`.
    pub fn lazy_output(mut self) -> Self {
        self.spec.has_lazy_output = true;
        self
    }

    /// Uses the conventions of Hadoop's old API, `org.apache.hadoop.mapred`, as Streaming does. The maximum split size
    /// is then the input size divided by `mapreduce.job.maps`, part files are named `part-00000`, and a map-only job
    /// writes one part file per split.
    pub fn old_api(mut self) -> Self {
        self.spec.api = HadoopApi::Old;
        self
    }

    /// Adapts `--trace`, `--report` and `--check` to a job that runs external programs. It replaces [`Self::piped`].
    pub fn extension(mut self, extension: impl JobExtension<M::Key, M::Value>) -> Self {
        self.spec.extension = ExtensionSpec::new(extension);
        self
    }

    /// Declares that the mapper and the reducer pipe their records through external programs. `--trace` then does not
    /// attribute output to the most recent line or key, and `--check` executes fewer runs. If the key is `Bytes` and
    /// the value `(RawText, RawText)`, both display that pair and treat the key as a sort key.
    pub fn piped(mut self) -> Self {
        self.spec.extension = ExtensionSpec::for_piped_job::<M::Key, M::Value>();
        self
    }

    /// Sets the configuration property `key`, like Hadoop's `conf.set`. It can be one of Hadoop's or job-specific. `-D`
    /// and command-line options override `value`.
    pub fn set(mut self, key: &str, value: impl Display) -> Self {
        hadoop_keys::set(&mut self.spec.defaults, key, &value.to_string());
        self
    }

    /// Adds a command-line option. Its value is stored in the job's configuration, as the property named by its id.
    pub fn option(mut self, option: clap::Arg) -> Self {
        self.spec.metadata.custom_options.push(option);
        self
    }

    /// Lists `-files` in the job's help, for a job that reads [side files](crate::TaskContext::side_file).
    pub fn with_side_files(mut self) -> Self {
        self.spec.reads_side_files = true;
        self
    }

    /// Builds a [`SideIndex`](crate::SideIndex) of the side file `name` before the job starts, or rejects the job if
    /// that would exceed `--memory`. `parse` returns the key and the value of a line, or `None` to skip it. Tasks get
    /// the index from [`TaskContext::side_index`](crate::TaskContext::side_index).
    pub fn side_index(mut self, name: &str, parse: ParseLine) -> Self {
        self.spec.side_indexes.push((name.into(), parse_lines(parse)));
        self.with_side_files()
    }

    /// Like [`Self::side_index`], for a side file in the CSV `format`. `parse` returns the key and the value of a row.
    pub fn csv_side_index(
        mut self,
        name: &str,
        format: CsvInputFormat,
        parse: fn(CsvRow<'_>) -> anyhow::Result<(&str, &str)>,
    ) -> Self {
        self.spec.side_indexes.push((
            name.into(),
            Box::new(move |text, conf, add_entry| {
                format.for_each_row(text, conf, |row| parse(row).and_then(|(key, value)| add_entry(key, value)))
            }),
        ));
        self.with_side_files()
    }

    /// Declares a property that the job reads only conditionally, so that `-D` with `key` is never reported as unused.
    pub fn setting(mut self, key: &str) -> Self {
        self.spec.metadata.declared_keys.push(key.into());
        self
    }

    /// Omits the tokenization options, such as `--separator`, for a job that does not tokenize its input.
    pub fn without_word_options(mut self) -> Self {
        self.spec.metadata.reads_words = false;
        self
    }
}

/// Returns a factory that ignores the settings.
fn create_constant_factory<T: ?Sized + Send + Sync + 'static>(component: Arc<T>) -> Factory<T> {
    Box::new(move |_| Ok(Arc::clone(&component)))
}

fn erase_combiner<K: Writable, V: Writable>(combiner: impl Combiner<K, V>) -> Arc<dyn Combine> {
    Arc::new(CombineRunner::<_, K, V>::new(combiner))
}

fn erase_partitioner<K: Writable>(partitioner: impl Partitioner<K>) -> Arc<CustomPartitioner> {
    let is_plain_hash = partitioner.is_plain_hash();
    let partition = Box::new(move |key: &[u8], _: &[u8], count| {
        // SAFETY: the shuffle passes the key of one of this job's records.
        partitioner.partition(unsafe { decode::<K>(key) }, count)
    });
    Arc::new(CustomPartitioner { partition, is_plain_hash })
}

fn erase_value_partitioner<K: Writable, V: Writable>(
    partitioner: impl ValuePartitioner<K, V>,
) -> Arc<CustomPartitioner> {
    let is_plain_hash = partitioner.is_plain_hash();
    let partition = Box::new(move |key: &[u8], value: &[u8], count| {
        // SAFETY: the shuffle passes one of this job's records.
        let (key, value) = unsafe { (decode::<K>(key), decode::<V>(value)) };
        partitioner.partition(key, value, count)
    });
    Arc::new(CustomPartitioner { partition, is_plain_hash })
}
