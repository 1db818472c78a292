//! The properties of a job that the recorder needs to display its records.

use super::fields::{Fields, count_flattened_fields};
use crate::{exec::Execution, job::spec::DisplayTypes, record::Layout};

/// The job's types and the parts of the execution plan that the recorder uses.
pub(crate) struct Setup {
    pub worker_count: usize,
    pub layout: Layout,
    pub display_types: DisplayTypes,
    /// In a secondary sort, the number of flattened grouping fields of a key.
    pub grouping_field_count: Option<usize>,
    /// The texts that can separate the fields of a printed key.
    pub field_separators: Vec<String>,
    pub output_separator: String,
}

impl Setup {
    pub fn from_execution(execution: &Execution) -> Self {
        let (spec, layout) = (execution.job.spec, execution.store.layout);
        let display_types = DisplayTypes::from_spec(spec);
        let mut field_separators = spec.extension.field_separators.clone();
        if count_flattened_fields(display_types.key.schema, usize::MAX) > 1 {
            field_separators.push("\t".into());
        }
        Self {
            field_separators,
            output_separator: execution.environment.output_separator.clone(),
            worker_count: execution.plan.worker_count,
            layout,
            display_types,
            grouping_field_count: layout.grouping.map(|grouping| count_flattened_fields(grouping.key, grouping.fields)),
        }
    }

    /// Formats the group of an encoded key. `key` need only contain the grouping fields.
    pub fn format_group_name(&self, key: &[u8]) -> String {
        match self.grouping_field_count {
            Some(count) => Fields::decode_prefix(self.display_types.key.schema, key, count).to_string(),
            None => Fields::decode(self.display_types.key.schema, key).to_string(),
        }
    }

    /// Decodes a record's key and value for display.
    pub fn decode_fields(&self, key: &[u8], value: &[u8]) -> (Fields, Fields) {
        let (key, value) = self.display_types.project_record(key, value);
        (Fields::decode(self.display_types.key.schema, key), Fields::decode(self.display_types.value.schema, value))
    }
}
