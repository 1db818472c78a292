//! The key and value types that the trace, the report and the check display for a record.

use super::JobSpec;
use crate::record::{ProjectFn, RawText, Type};

/// The mapper's output types, or text if the job has [sort keys](crate::JobExtension::SORT_KEYS).
#[derive(Clone, Copy)]
pub(crate) struct DisplayTypes {
    pub key: Type,
    pub value: Type,
    pub has_sort_keys: bool,
    project: Option<ProjectFn>,
}

impl DisplayTypes {
    pub fn from_spec(spec: &JobSpec) -> Self {
        let has_sort_keys = spec.extension.has_sort_keys();
        let text_type = Type::of::<RawText>();
        let (key, value) = if has_sort_keys { (text_type, text_type) } else { (spec.key, spec.value) };
        Self { key, value, has_sort_keys, project: spec.extension.project }
    }

    /// Returns the encoded key and value to display for an encoded record.
    pub fn project_record<'a>(&self, key: &'a [u8], value: &'a [u8]) -> (&'a [u8], &'a [u8]) {
        self.project.map_or((key, value), |project| project(key, value))
    }
}
