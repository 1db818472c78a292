//! The Writable classes of a job's records: the declared ones, which Hadoop expects, and the actual ones.

use crate::{
    cluster_notes::ClusterNotes,
    plan::{Plan, ReducerKind},
    script::OutputReader,
    writable::WritableKind,
};

pub const MAP_OUTPUT_CLASS_KEYS: [&str; 2] = ["mapreduce.map.output.key.class", "mapreduce.map.output.value.class"];
pub const JOB_OUTPUT_CLASS_KEYS: [&str; 2] = ["mapreduce.job.output.key.class", "mapreduce.job.output.value.class"];

/// The fully qualified names of a key class and a value class.
#[derive(Clone, PartialEq)]
pub struct RecordTypes {
    pub key_class: String,
    pub value_class: String,
}

impl RecordTypes {
    fn from_kinds(key: WritableKind, value: WritableKind) -> Self {
        Self { key_class: key.to_class_name(), value_class: value.to_class_name() }
    }

    fn from_script_output(reader: &OutputReader) -> Self {
        let value = if *reader == OutputReader::KeyOnly { WritableKind::Null } else { WritableKind::Text };
        Self::from_kinds(WritableKind::Text, value)
    }

    /// Replaces each class for which the job sets the corresponding one of `keys`.
    fn with_settings(self, plan: &Plan, keys: [&str; 2]) -> Self {
        let get_class_name_or_default =
            |key, default| plan.conf.get(key).map_or(default, |class| class.trim().to_owned());
        Self {
            key_class: get_class_name_or_default(keys[0], self.key_class),
            value_class: get_class_name_or_default(keys[1], self.value_class),
        }
    }

    /// The classes that Hadoop checks the map output against. A script overrides the settings.
    pub fn get_declared_map_output_types(plan: &Plan) -> Self {
        match has_script_map_output(plan) {
            true => Self::from_script_output(&plan.map_line_format.output),
            false => Self::get_declared_job_output_types(plan).with_settings(plan, MAP_OUTPUT_CLASS_KEYS),
        }
    }

    /// The classes that Hadoop writes in the header of a SequenceFile. A script overrides the settings.
    pub fn get_declared_job_output_types(plan: &Plan) -> Self {
        if plan.has_reducer_command() || plan.conf.get("stream.reduce.output").is_some() {
            Self::from_script_output(&plan.reduce_line_format.output)
        } else if plan.reducer_count == 0 && has_script_map_output(plan) {
            Self::from_script_output(&plan.map_line_format.output)
        } else {
            Self::from_kinds(WritableKind::Integer, WritableKind::Text).with_settings(plan, JOB_OUTPUT_CLASS_KEYS)
        }
    }

    /// Returns the actual classes of the map output, or `None` if they depend on the input files.
    fn find_map_output_types(plan: &Plan) -> Option<Self> {
        if plan.mapper.is_some() {
            return Some(Self::from_script_output(&plan.map_line_format.output));
        }
        let key = if plan.input_format.has_offsets_as_keys() { WritableKind::Integer } else { WritableKind::Text };
        (!plan.has_typed_records()).then(|| Self::from_kinds(key, WritableKind::Text))
    }

    /// Returns the actual classes of the job's output, or `None` if they depend on the input files.
    pub fn find_job_output_types(plan: &Plan) -> Option<Self> {
        match plan.reducer_kind {
            ReducerKind::Command(_) => Some(Self::from_script_output(&plan.reduce_line_format.output)),
            ReducerKind::Aggregate => Some(Self::from_kinds(WritableKind::Text, WritableKind::Text)),
            ReducerKind::Identity => Self::find_map_output_types(plan),
        }
    }

    pub fn has_long_keys(&self) -> bool {
        self.key_class == WritableKind::Integer.to_class_name()
    }

    pub fn as_array(&self) -> [&str; 2] {
        [&self.key_class, &self.value_class]
    }
}

fn has_script_map_output(plan: &Plan) -> bool {
    plan.mapper.is_some() || plan.conf.get("stream.map.output").is_some()
}

/// Adds a note for each class setting that Hadoop overrides, and for each mismatch that fails a job in Hadoop.
pub fn check_type_mismatches(plan: &Plan, notes: &mut ClusterNotes) {
    let map_output = (
        MAP_OUTPUT_CLASS_KEYS,
        RecordTypes::get_declared_map_output_types(plan),
        RecordTypes::find_map_output_types(plan),
    );
    let job_output = (
        JOB_OUTPUT_CLASS_KEYS,
        RecordTypes::get_declared_job_output_types(plan),
        RecordTypes::find_job_output_types(plan),
    );
    for (is_checked, (keys, declared_types, actual)) in
        [(plan.reducer_count > 0, map_output), (plan.writes_sequence_files, job_output)]
    {
        for (index, key) in keys.into_iter().enumerate() {
            let declared_class_name = declared_types.as_array()[index];
            if plan.conf.get(key).is_some_and(|class| class.trim() != declared_class_name) {
                notes.add(format!(
                    "{key} has no effect, as in Hadoop: a script's output has the class {declared_class_name}"
                ));
            }
            if let Some(actual_class_name) = actual.as_ref().map(|actual| actual.as_array()[index])
                && is_checked
                && actual_class_name != declared_class_name
            {
                notes.add(format!("Hadoop fails this job with a type mismatch, unless {key} is {actual_class_name}"));
            }
        }
    }
}
