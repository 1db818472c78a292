//! Determines which shared options a program would reject or ignore, so that its help does not list them.
//!
//! The parser still accepts them, because a script may pass the same options to several programs.

use mr_io::conf::Configuration;

use crate::{
    api::RecordKind,
    exec::hadoop::streaming_task,
    job::{chain::Step, spec::JobSpec},
};

/// The long names of the shared options that do not apply to the chain of `steps`.
pub(super) fn find_inapplicable_options(steps: &[Step]) -> Vec<&'static str> {
    let all_steps_match = |predicate: fn(&JobSpec) -> bool| steps.iter().all(|step| predicate(step.spec));
    let can_run_as_task = matches!(steps, [Step { spec, repeat_condition: None }]
        if streaming_task::find_unsupported_feature(spec, &Configuration::default()).is_ok_and(|feature| feature.is_none()));
    let has_no_map_output =
        all_steps_match(|spec| spec.key.schema.width() == Some(0) && spec.value.schema.width() == Some(0));
    let options = [
        ("task", !can_run_as_task),
        ("keep-intermediate", matches!(steps, [Step { repeat_condition: None, .. }])),
        ("no-combiner", all_steps_match(|spec| !spec.has_combiner())),
        ("files", all_steps_match(|spec| !spec.reads_side_files)),
        ("encoding", all_steps_match(|spec| !decodes_text(spec))),
        ("header", all_steps_match(|spec| !may_read_csv(spec))),
        ("reducers", has_no_map_output),
        ("trace-key", has_no_map_output),
    ];
    options.into_iter().filter_map(|(name, is_inapplicable)| is_inapplicable.then_some(name)).collect()
}

fn may_read_csv(spec: &JobSpec) -> bool {
    let mut kinds = spec.inputs.iter().map(|input| input.mapper.record_kind(&spec.defaults));
    spec.reads_side_files || kinds.any(|kind| matches!(kind, Ok(RecordKind::Csv(_)) | Err(_)))
}

fn decodes_text(spec: &JobSpec) -> bool {
    use RecordKind::{Binary, FixedLength, RawLine, SequenceFile, Typed, WholeFile};

    let mut kinds = spec.inputs.iter().map(|input| input.mapper.record_kind(&Configuration::default()));
    spec.metadata.reads_words
        || spec.reads_side_files
        || kinds
            .any(|kind| !matches!(kind, Ok(RawLine | WholeFile | SequenceFile | Binary(_) | FixedLength(_) | Typed(_))))
}
