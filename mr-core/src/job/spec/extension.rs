//! A [`JobExtension`] with its types erased.

use crate::{
    api::{Defect, JobExtension},
    record::{Bytes, ProjectFn, RawText, Slot, Writable, decode},
};

type AdviceFn = Box<dyn Fn(Defect) -> Option<&'static str> + Send + Sync>;

/// Each flag is documented at its constant in [`JobExtension`]. The default is that of a job with no extension.
#[derive(Default)]
pub(crate) struct ExtensionSpec {
    pub has_asynchronous_output: bool,
    pub has_process_per_task: bool,
    pub has_ungrouped_reduce: bool,
    pub has_strict_check: bool,
    pub field_separators: Vec<String>,
    pub hashed_field_separator: Option<Vec<u8>>,
    /// Set only if the job has sort keys.
    pub project: Option<ProjectFn>,
    advice_fn: Option<AdviceFn>,
}

impl ExtensionSpec {
    pub fn new<K: Writable, V: Writable, E: JobExtension<K, V>>(extension: E) -> Self {
        Self {
            has_asynchronous_output: E::ASYNCHRONOUS_OUTPUT,
            has_process_per_task: E::PROCESS_PER_TASK,
            has_ungrouped_reduce: E::UNGROUPED_REDUCE,
            has_strict_check: E::STRICT_CHECK,
            field_separators: extension.get_field_separators(),
            hashed_field_separator: extension.get_hashed_field_separator().map(Vec::from),
            project: E::SORT_KEYS.then_some(project_record::<K, V, E> as ProjectFn),
            advice_fn: Some(Box::new(move |defect| extension.get_advice(defect))),
        }
    }

    /// Returns the extension that [`Job::piped`](crate::Job::piped) documents.
    pub fn for_piped_job<K: Writable, V: Writable>() -> Self {
        let mut spec = Self::new(PipedExtension);
        if K::SCHEMA != Bytes::SCHEMA || V::SCHEMA != <(RawText, RawText)>::SCHEMA {
            spec.project = None;
        }
        spec
    }

    pub fn has_sort_keys(&self) -> bool {
        self.project.is_some()
    }

    /// Returns the extension's advice for `defect`, if it has any.
    pub fn get_advice(&self, defect: Defect) -> Option<&'static str> {
        self.advice_fn.as_ref()?(defect)
    }
}

struct PipedExtension;

impl JobExtension<Bytes, (RawText, RawText)> for PipedExtension {
    const ASYNCHRONOUS_OUTPUT: bool = true;
    const PROCESS_PER_TASK: bool = true;
    const UNGROUPED_REDUCE: bool = true;
    const STRICT_CHECK: bool = true;
    const SORT_KEYS: bool = true;

    fn get_text_record<'a>(
        _sort_key: <Bytes as Writable>::Ref<'a>,
        (key, value): <(RawText, RawText) as Writable>::Ref<'a>,
    ) -> (&'a [u8], &'a [u8]) {
        (key.0, value.0)
    }
}

fn project_record<'a, K: Writable, V: Writable, E: JobExtension<K, V>>(
    key: &'a [u8],
    value: &'a [u8],
) -> (&'a [u8], &'a [u8]) {
    E::get_text_record(validate_and_decode::<K>(key), validate_and_decode::<V>(value))
}

fn validate_and_decode<W: Writable>(bytes: &[u8]) -> W::Ref<'_> {
    W::SCHEMA.skip(&mut &bytes[..], Slot::WHOLE, true).expect("a displayed record has the job's types");
    // SAFETY: `bytes` have passed the validation.
    unsafe { decode::<W>(bytes) }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        record::{Encode, RawStr},
        util::buffer::Buffer,
    };

    #[test]
    fn piped_job_has_sort_keys_only_with_the_documented_types() {
        let mut value = Buffer::default();
        Encode::<(RawText, RawText)>::encode((RawStr(b"key"), RawStr(b"value")), &mut value, Slot::WHOLE);
        let project = ExtensionSpec::for_piped_job::<Bytes, (RawText, RawText)>().project.unwrap();
        assert_eq!(project(b"\xff", &value), (&b"key"[..], &b"value"[..]));

        for spec in [
            ExtensionSpec::for_piped_job::<Bytes, RawText>(),
            ExtensionSpec::for_piped_job::<u64, (RawText, RawText)>(),
        ] {
            assert!(spec.has_asynchronous_output && !spec.has_sort_keys());
        }
    }
}
