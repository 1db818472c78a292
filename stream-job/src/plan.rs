//! The validated plan of a job, resolved from its options and configuration.

use mr_core::{ArgMatches, Configuration, Launch, Result, ensure};

use crate::{
    classes,
    cluster_notes::ClusterNotes,
    input_format::StreamInputFormat,
    input_reader,
    key_fields::KeyFieldBasedComparator,
    partitioner::KeyHash,
    record_types::RecordTypes,
    script::{InputWriter, OutputReader},
    stream_keys,
};

pub struct Plan {
    pub conf: Configuration,
    pub input_format: StreamInputFormat,
    pub mapper: Option<String>,
    pub combiner: Option<String>,
    pub reducer_kind: ReducerKind,
    pub reducer_count: usize,
    /// `reducer_count` if the user specified it, or `None` if it is the default.
    pub explicit_reducer_count: Option<usize>,
    pub key_hash: KeyHash,
    pub comparator: Option<KeyFieldBasedComparator>,
    pub map_line_format: LineFormat,
    /// Also applies to the combiner.
    pub reduce_line_format: LineFormat,
    pub writes_sequence_files: bool,
    pub has_lazy_output: bool,
}

#[derive(PartialEq)]
pub enum ReducerKind {
    Identity,
    Aggregate,
    Command(String),
}

/// The format of a script's input and output lines.
pub struct LineFormat {
    pub input: InputWriter,
    pub output: OutputReader,
}

impl Plan {
    pub fn new(matches: &ArgMatches, launch: &mut Launch, notes: &mut ClusterNotes) -> Result<Self> {
        ensure!(launch.options().encoding.is_none(), "--encoding is not supported: scripts get the bytes of the files");
        let get_option = |name| matches.get_one::<String>(name).map(String::as_str);
        let mut conf = launch.configuration().clone();
        if let Some(format) = get_option("io") {
            for stream in ["map.input", "map.output", "reduce.input", "reduce.output"] {
                conf.set(format!("stream.{stream}"), format);
            }
        }
        if let Some(spec) = get_option("inputreader") {
            input_reader::apply_spec(spec, &mut conf, notes)?;
        }
        classes::reject_unsupported_settings(&conf)?;
        classes::check_class_names(matches, &conf, notes);

        let reducer = get_option("reducer").or(conf.get("mapred.reducer.class"));
        let requested_reducer_count =
            matches.get_one::<u16>("numReduceTasks").map(|&count| count.into()).or(launch.options().reducers);
        let explicit_reducer_count = match requested_reducer_count {
            _ if reducer == Some("NONE") => Some(0),
            Some(count) => Some(count),
            None => conf.parse("mapreduce.job.reduces")?,
        };
        let reducer_count = explicit_reducer_count.unwrap_or(1);
        let reducer_kind = match reducer.filter(|_| reducer_count > 0) {
            Some(word) if word.eq_ignore_ascii_case("aggregate") => ReducerKind::Aggregate,
            reducer => classes::parse_command("-reducer", reducer, "IdentityReducer")?
                .map_or(ReducerKind::Identity, |command| ReducerKind::Command(command.into())),
        };
        let mapper = classes::parse_command(
            "-mapper",
            get_option("mapper").or(conf.get("mapred.mapper.class")),
            "IdentityMapper",
        )?;
        let combiner = get_option("combiner").or(conf.get("mapred.combiner.class"));
        let combiner = combiner.filter(|_| reducer_count > 0 && reducer_kind != ReducerKind::Aggregate);
        let combiner = classes::parse_command("-combiner", combiner, "IdentityReducer")?;

        let mut input_format =
            StreamInputFormat::from_class(get_option("inputformat").unwrap_or("TextInputFormat"), &conf)?;
        match (get_option("inputreader"), get_option("inputformat")) {
            (Some(_), Some(_)) => log::warn!("-inputreader has no effect with -inputformat, as in Hadoop"),
            (Some(_), None) => input_format = StreamInputFormat::Tagged,
            (None, _) => {}
        }
        stream_keys::warn_ineffective_settings(&conf, input_format);
        let partitioner =
            get_option("partitioner").or(conf.get("mapred.partitioner.class")).unwrap_or("HashPartitioner");
        let output_formats = [("TextOutputFormat", false), ("SequenceFileOutputFormat", true)];
        let output_format = get_option("outputformat").unwrap_or("TextOutputFormat");
        let build_line_format = |phase| -> Result<LineFormat> {
            let input = InputWriter::new(&conf, phase, input_format == StreamInputFormat::Text)?;
            Ok(LineFormat { input, output: OutputReader::new(&conf, phase)? })
        };
        let mut plan = Self {
            input_format,
            mapper: mapper.map(String::from),
            combiner: combiner.map(String::from),
            reducer_kind,
            reducer_count,
            explicit_reducer_count,
            key_hash: KeyHash::from_class(partitioner, &conf)?,
            comparator: KeyFieldBasedComparator::from_configuration(&conf)?.filter(|_| reducer_count > 0),
            map_line_format: build_line_format("map")?,
            reduce_line_format: build_line_format("reduce")?,
            writes_sequence_files: classes::resolve_class("-outputformat", output_format, &output_formats)?,
            has_lazy_output: matches.get_flag("lazyOutput"),
            conf,
        };
        plan.resolve_key_type()?;
        plan.resolve_value_type()?;
        if plan.mapper.is_some()
            && plan.combiner.is_some()
            && plan.map_line_format.output != plan.reduce_line_format.output
        {
            log::warn!(
                "the combiner's keys will differ from the mapper's: as in Hadoop, its lines are split by \
                 stream.num.reduce.output.key.fields and stream.reduce.output.field.separator; set both as for the mapper"
            );
        }
        Ok(plan)
    }

    pub fn has_reducer_command(&self) -> bool {
        matches!(self.reducer_kind, ReducerKind::Command(_))
    }

    /// Whether the map output is the keys and values of a SequenceFile, whose classes are known only once it is read.
    pub fn has_typed_records(&self) -> bool {
        self.mapper.is_none() && self.input_format == StreamInputFormat::SequenceFile
    }

    /// Whether the map output values are `NullWritable`, because of `keyonlytext`.
    pub fn has_key_only_map_output(&self) -> bool {
        self.mapper.is_some() && self.map_line_format.output == OutputReader::KeyOnly
    }

    /// Whether the job's output values are `NullWritable`, because of `keyonlytext`.
    pub fn has_key_only_job_output(&self) -> bool {
        match self.has_reducer_command() {
            true => self.reduce_line_format.output == OutputReader::KeyOnly,
            false => self.has_key_only_map_output(),
        }
    }

    /// Validates the map output key type, and sets the comparator and hash for byte offsets. Scripts write text, but
    /// without a mapper the keys come from the input format, and may be offsets.
    fn resolve_key_type(&mut self) -> Result<()> {
        if self.mapper.is_some() || !self.input_format.has_offsets_as_keys() || self.reducer_count == 0 {
            return Ok(());
        }
        let sorts_offsets = match self.reducer_kind {
            ReducerKind::Identity => true,
            ReducerKind::Command(_) => RecordTypes::get_declared_map_output_types(self).has_long_keys(),
            ReducerKind::Aggregate => false,
        };
        ensure!(
            sorts_offsets && self.combiner.is_none() && self.comparator.is_none(),
            "without -mapper the keys are byte offsets, which is a type mismatch in this job; add -mapper cat"
        );
        self.comparator = KeyFieldBasedComparator::new("-n", &Configuration::default())?;
        if matches!(self.key_hash, KeyHash::Text) {
            self.key_hash = KeyHash::Offset;
        }
        Ok(())
    }

    /// Validates the map output value type. With `keyonlytext` a record has no value, which its consumer must support.
    fn resolve_value_type(&mut self) -> Result<()> {
        let has_key_only_map_output = self.has_key_only_map_output();
        ensure!(
            self.combiner.is_none()
                || has_key_only_map_output == (self.reduce_line_format.output == OutputReader::KeyOnly),
            "with a combiner, stream.map.output and stream.reduce.output must both be keyonlytext, or neither"
        );
        ensure!(
            !has_key_only_map_output || self.reducer_kind != ReducerKind::Aggregate,
            "aggregate requires values, so stream.map.output cannot be keyonlytext"
        );
        let has_reduce_script = self.has_reducer_command() || self.combiner.is_some();
        if has_key_only_map_output && has_reduce_script && self.reduce_line_format.input != InputWriter::KeyOnly {
            log::warn!(
                "with stream.map.output=keyonlytext each value that a reducer reads is (null), as in Hadoop; \
                 set stream.reduce.input=keyonlytext to omit it"
            );
            self.reduce_line_format.input.expect_null_values();
        }
        Ok(())
    }
}
