//! A job spec with the validated settings of one run.

use std::sync::Arc;

use anyhow::{Context, Result, anyhow, ensure};
use itertools::Itertools;
use mr_io::{compress::Codec, conf::hadoop_keys, fs::uri::STANDARD_STREAM};

use super::Settings;
use crate::{
    api::{MAIN_OUTPUT, hash_partition},
    error::{Classify, JobError},
    input::ReaderConfig,
    job::{
        options::Options,
        spec::{CustomPartitioner, Factory, JobSpec, Partitioning},
    },
    paths::job_file_names::{PartName, TaskKind},
    record::{Grouping, Layout},
    shuffle::{Combine, CombineSpill, Partition},
    util::workers::catch_panic,
};

pub(crate) struct ResolvedJob<'a> {
    pub spec: &'a JobSpec,
    pub settings: Settings,
    /// The reader configuration of each mapper's input.
    pub reader_configs: Vec<ReaderConfig>,
    /// 0 for a map-only run.
    pub reducer_count: usize,
    /// The combiner and the partitioner, created for these settings.
    combiner: Option<Arc<dyn Combine>>,
    partitioner: Option<Arc<CustomPartitioner>>,
}

impl<'a> ResolvedJob<'a> {
    pub fn new(spec: &'a JobSpec, options: &Options) -> Result<Self> {
        Self::resolve(spec, options).classify(JobError::Settings)
    }

    fn resolve(spec: &'a JobSpec, options: &Options) -> Result<Self> {
        let mut settings = Settings::resolve(spec, options)?;
        let reducer_count =
            settings.reducer_count.unwrap_or(usize::from(spec.has_custom_reducer || spec.is_total_order()));
        hadoop_keys::set(&mut settings.conf, hadoop_keys::REDUCERS[0], &reducer_count.to_string());
        validate_components(spec, &settings)?;
        validate_outputs(spec, &settings)?;

        let mut reader_configs = Vec::new();
        for input in &spec.inputs {
            let (conf, input_settings) = (&settings.conf, &settings.input);
            let mut config = ReaderConfig::new(
                input.mapper.record_kind(conf)?,
                input_settings.record_delimiter.as_deref(),
                input_settings.encoding,
            );
            config.splitting = input.mapper.splitting(conf)?;
            config.is_parallel = input.mapper.is_parallel();
            ensure!(config.splitting != crate::api::Splitting::ByRecords(0), "a split cannot have 0 records");
            if input_settings.is_intermediate && input.path_key.is_none() {
                config = config.for_intermediate_input(!options.chain.reads_formatted_output);
            }
            reader_configs.push(config);
        }
        let partitioner =
            if let Partitioning::Custom { factory, .. } = &spec.partitioning { Some(factory) } else { None };
        let partitioner = create_component(partitioner, &settings).context("cannot configure the partitioner")?;
        let combiner = create_component(spec.combiner.as_ref(), &settings).context("cannot configure the combiner")?;
        Ok(Self { spec, settings, reader_configs, reducer_count, combiner, partitioner })
    }

    pub fn writes_to_stdout(&self) -> bool {
        self.settings.output.path == STANDARD_STREAM
    }

    /// The record layout in the shuffle.
    pub fn compute_layout(&self) -> Layout {
        self.compute_layout_for(self.reducer_count)
    }

    pub fn compute_layout_for(&self, reducer_count: usize) -> Layout {
        let spec = self.spec;
        // Groups are distinguished by a key prefix, and a key's last field has no terminator to delimit one.
        let leading_field_count = spec.grouping_field_count.filter(|&count| count < spec.key.schema.field_count());
        Layout {
            map_output_framing: spec.framing,
            grouping: leading_field_count.map(|fields| Grouping { key: spec.key.schema, fields }),
            is_partitioned: reducer_count > 1 && !spec.is_total_order(),
            project: spec.extension.project,
        }
    }

    /// The combiner, if this run uses it.
    pub fn combiner(&self) -> Option<&dyn Combine> {
        self.get_combiner_for(self.reducer_count)
    }

    pub fn get_combiner_for(&self, reducer_count: usize) -> Option<&dyn Combine> {
        self.combiner.as_deref().filter(|_| self.uses_combiner_for(reducer_count))
    }

    /// Whether the job has a combiner that declares `COMMUTATIVE`, even if this run does not use it.
    pub fn has_commutative_combiner(&self) -> bool {
        self.combiner.as_ref().is_some_and(|combiner| combiner.is_commutative())
    }

    /// Whether the job's partitioner is more than a plain hash, and so controls which keys share a reducer.
    pub fn has_custom_partitioner(&self) -> bool {
        self.partitioner.as_ref().is_some_and(|partitioner| !partitioner.is_plain_hash)
    }

    pub fn get_spill_combiner_for(&self, reducer_count: usize) -> Option<&'a dyn CombineSpill> {
        self.spec.spill_combiner.as_deref().filter(|_| self.uses_combiner_for(reducer_count))
    }

    /// Whether a run with `reducer_count` reducers uses a combiner of either kind. Total-order partition boundaries are
    /// chosen by record count, which would otherwise depend on how often the combiner ran.
    pub fn uses_combiner_for(&self, reducer_count: usize) -> bool {
        let is_partitioned_by_count = self.spec.is_total_order() && reducer_count > 1;
        self.spec.has_combiner() && !self.settings.no_combiner && reducer_count > 0 && !is_partitioned_by_count
    }

    /// Returns an encoded record's partition index in `0..reducer_count`. Not valid for total-order partitioning.
    #[inline]
    pub fn compute_partition(&self, key: &[u8], value: &[u8], reducer_count: usize) -> Result<usize> {
        let spec = self.spec;
        let Some(CustomPartitioner { partition, .. }) = self.partitioner.as_deref() else {
            let hash = spec.key.schema.hash(key, spec.grouping_field_count.unwrap_or(usize::MAX));
            return Ok(hash_partition(hash, reducer_count));
        };
        let partition_index = catch_panic(|| partition(key, value, reducer_count)).and_then(|partition_index| {
            match partition_index < reducer_count {
                true => Ok(partition_index),
                false => Err(anyhow!("it chose partition {partition_index}, but the last is {}", reducer_count - 1)),
            }
        });
        partition_index
            .with_context(|| JobError::Partitioner { key: self.compute_layout().quote_key(spec.key, key, value) })
    }

    /// The unit in which messages count the input.
    pub fn get_input_unit_name(&self) -> &'static str {
        if self.reader_configs.iter().all(ReaderConfig::reads_lines) { "line" } else { "record" }
    }

    /// The codec of an output's files, unless its format compresses them itself.
    pub fn get_output_codec(&self, output: usize) -> Option<Codec> {
        let format = self.spec.outputs[output].format.as_deref();
        self.settings.codec.filter(|_| !format.is_some_and(|format| format.compresses_itself()))
    }

    /// The name of a part file, without a codec's suffix.
    pub fn build_part_name(&self, output: usize, task: TaskKind, number: usize) -> PartName<'a> {
        let task = (output != MAIN_OUTPUT || self.spec.api.has_task_kind_in_part_name()).then_some(task);
        PartName { output: &self.spec.outputs[output].name, task, number, suffix: "" }
    }
}

impl Partition for ResolvedJob<'_> {
    fn reads_values(&self) -> bool {
        matches!(self.spec.partitioning, Partitioning::Custom { reads_values: true, .. })
    }

    fn partition(&self, key: &[u8], value: &[u8]) -> Result<usize> {
        self.compute_partition(key, value, self.reducer_count)
    }
}

fn create_component<T: ?Sized>(factory: Option<&Factory<T>>, settings: &Settings) -> Result<Option<Arc<T>>> {
    factory.map(|factory_fn| catch_panic(|| factory_fn(&settings.conf)).flatten()).transpose()
}

/// Rejects job components that would have no effect.
fn validate_components(spec: &JobSpec, settings: &Settings) -> Result<()> {
    if let Some(count) = spec.grouping_field_count {
        let field_count = spec.key.schema.field_count();
        ensure!(field_count > 1, "the job groups by a key's leading fields, but its key is no tuple or struct");
        ensure!((1..=field_count).contains(&count), "the job groups by {count} fields, but its key has {field_count}");
    }
    if !spec.has_custom_reducer && settings.reducer_count.is_none() && !spec.is_total_order() {
        let shuffle_components = [
            ("a combiner", spec.has_combiner()),
            ("a partitioner", matches!(spec.partitioning, Partitioning::Custom { .. })),
            ("a secondary sort", spec.grouping_field_count.is_some()),
        ];
        for (component, is_set) in shuffle_components {
            ensure!(
                !is_set,
                "the job has {component} but no reducer; add .reducer(..), or .reducers(1) for the identity reducer"
            );
        }
    }
    Ok(())
}

fn validate_outputs(spec: &JobSpec, settings: &Settings) -> Result<()> {
    let output_names = || spec.outputs.iter().filter(|output| !output.has_paths).map(|output| &output.name);
    for name in output_names() {
        ensure!(PartName::is_output_name(name), "{name:?} cannot name an output; use only ASCII letters and digits");
    }
    // Some file systems are case-insensitive.
    if let Some(name) = output_names().duplicates_by(|name| name.to_ascii_lowercase()).next() {
        anyhow::bail!("the job has two outputs called {name}");
    }
    ensure!(
        !spec.has_named_outputs() || settings.output.path != STANDARD_STREAM,
        "this job writes named outputs, so its OUTPUT must be a directory and not -"
    );
    Ok(())
}
