//! Determines the most likely cause of a counterexample, and suggests a fix.

use std::cmp::Ordering;

use super::{
    comparison::{CheckContext, Counterexample},
    invariant::Invariant,
    reducer_probes::{self, ProbeResult},
};
use crate::{api::Defect, diagnostics::simulator::MapRecord, error::JobError, job::settings::ResolvedJob};

const COMBINER_FIX: &str = "A combiner must be associative and commutative. \
    Its output must have the same format and meaning as the map output.";
const COMBINER_OUTPUT_FIX: &str = "A combiner must write every key that it reads, unchanged, including the last. \
    Its output must have the same format as the map output, with the same separator after the key.";
const KEY_SEPARATOR_FIX: &str = "Make the mapper print a tab after the text by which the reducer groups. \
    For another delimiter, set `stream.map.output.field.separator` and `stream.reduce.input.field.separator`. \
    A line without the separator is a key with an empty value.";
const PARTITIONER_FIX: &str = "Partition only by the key fields by which the job groups.";
const WHOLE_FILE_FIX: &str =
    "If the mapper needs whole files, set `mapreduce.input.fileinputformat.split.minsize` above the largest file size.";
const WHOLE_FILE_TRADE_OFF: &str =
    "One split per file gives up map parallelism within a file, and the check then skips this test.";
const SINGLE_REDUCER_TRADE_OFF: &str =
    "A single reducer gives up reduce parallelism, and the check then skips this test, which would hide a bug.";

pub(super) struct Diagnosis {
    pub cause: &'static str,
    pub fix: String,
    /// What the user gives up by following `fix`. It is present whenever `fix` suggests a setting that disables a test.
    pub trade_off: Option<&'static str>,
    /// Whether the output is wrong even with one split, one reducer and no combiner. Such a bug often violates several
    /// invariants.
    pub affects_every_run: bool,
}

impl Diagnosis {
    fn new(cause: &'static str, fix: &str) -> Self {
        Self { cause, fix: fix.into(), trade_off: None, affects_every_run: false }
    }

    /// The job's extension may replace the fix with one for its own language.
    fn from_defect(job: &ResolvedJob, defect: Defect) -> Self {
        let (cause, rust_fix) = describe_defect(defect);
        let mut diagnosis = Self::new(cause, job.spec.extension.get_advice(defect).unwrap_or(rust_fix));
        match defect {
            Defect::FailsOnSplit | Defect::KeepsStateAcrossRecords | Defect::AggregatesPerSplit => {
                diagnosis.fix = format!("{} {WHOLE_FILE_FIX}", diagnosis.fix);
                diagnosis.trade_off = Some(WHOLE_FILE_TRADE_OFF);
            }
            Defect::AggregatesPerReducer | Defect::RanksPerReducer | Defect::KeepsStateAcrossKeys => {
                diagnosis.trade_off = Some(SINGLE_REDUCER_TRADE_OFF);
            }
            Defect::DropsLastKey | Defect::MishandlesFirstKey | Defect::MishandlesLastKey => {
                diagnosis.affects_every_run = true;
            }
            _ => {}
        }
        diagnosis
    }
}

/// Returns the message for a job whose output differs between identical runs.
pub(super) fn describe_nondeterminism(job: &ResolvedJob) -> String {
    let Diagnosis { cause, fix, .. } = Diagnosis::from_defect(job, Defect::Nondeterminism);
    format!("{cause}: {fix}")
}

/// `sample` is the map output in which `counterexample` was found.
pub(super) fn diagnose_counterexample(
    context: &CheckContext,
    counterexample: &Counterexample,
    sample: &[MapRecord],
    drops_last_key: bool,
) -> Diagnosis {
    let Counterexample { variation, baseline, varied_output, .. } = counterexample;
    let from_defect = |defect| Diagnosis::from_defect(context.job, defect);
    match (variation.invariant, varied_output) {
        (Invariant::Combiner, Ok(varied_output)) if varied_output.reduce_group_count != baseline.reduce_group_count => {
            let cause = if varied_output.reduce_group_count < baseline.reduce_group_count {
                "The combiner writes no record for one of its keys, so the reducer receives fewer keys."
            } else {
                "The combiner writes a key that it did not read, so the reducer receives more keys."
            };
            Diagnosis::new(cause, COMBINER_OUTPUT_FIX)
        }
        (Invariant::Combiner, Ok(_)) => Diagnosis::new(
            "The combiner changes the result, and the framework may run it zero, one or several times.",
            COMBINER_FIX,
        ),
        (Invariant::Combiner, Err(_)) => Diagnosis::new(
            "The combiner fails, or the reducer cannot process the combiner's output.",
            COMBINER_OUTPUT_FIX,
        ),
        (Invariant::Commutative, _) => Diagnosis::new(
            "The combiner is declared commutative, but the result depends on the order of the values.",
            "Remove `const COMMUTATIVE` from the combiner.",
        ),
        (Invariant::ValueOrder, _) => from_defect(Defect::DependsOnValueOrder),
        (Invariant::Splits, Ok(varied_output)) => {
            from_defect(match varied_output.map_record_count.cmp(&baseline.map_record_count) {
                Ordering::Less => Defect::DropsRecordPerSplit,
                Ordering::Equal => Defect::KeepsStateAcrossRecords,
                Ordering::Greater => Defect::AggregatesPerSplit,
            })
        }
        (Invariant::Splits, Err(_)) => from_defect(Defect::FailsOnSplit),
        (Invariant::Partitioner, _) => {
            Diagnosis::new("The partitioner sends the records of one group to several reducers.", PARTITIONER_FIX)
        }
        (Invariant::Reducers, _) if drops_last_key => from_defect(Defect::DropsLastKey),
        (Invariant::Reducers, Err(error)) if matches!(error.downcast_ref(), Some(JobError::Partitioner { .. })) => {
            Diagnosis::new(
                "The partitioner fails with this number of reducers.",
                "Return a partition number that is less than the number of reducers.",
            )
        }
        (Invariant::Reducers, _) => match reducer_probes::find_defect(context, counterexample, sample) {
            Some(ProbeResult::Defect(defect)) => from_defect(defect),
            Some(ProbeResult::GroupsByPartialKey) => {
                let job = context.job;
                let is_hashed_script = job.spec.extension.has_ungrouped_reduce && !job.has_custom_partitioner();
                Diagnosis::new(
                    "The reducer groups by part of the key, so the records of one group reach several reducers.",
                    if is_hashed_script { KEY_SEPARATOR_FIX } else { PARTITIONER_FIX },
                )
            }
            None if varied_output.is_ok() => from_defect(Defect::KeepsStateAcrossKeys),
            None => Diagnosis::new(
                "The reducer fails on a partition that has only some of the keys, or none.",
                "Handle any subset of the keys, including empty input.",
            ),
        },
        (Invariant::Parallel, _) if variation.varied_variant.mapping.clone_count > 0 => Diagnosis::new(
            "The mapper keeps state from one record to the next, or until `cleanup`.",
            "Remove `const PARALLEL` from the mapper.",
        ),
        (Invariant::Parallel, _) => Diagnosis::new(
            "The reducer keeps state from one key to the next, or until `cleanup`.",
            "Remove `const PARALLEL` from the reducer.",
        ),
    }
}

/// Returns the cause of `defect`, and its fix in Rust.
fn describe_defect(defect: Defect) -> (&'static str, &'static str) {
    match defect {
        Defect::Nondeterminism => (
            "the job is nondeterministic, since two identical runs on the check's sample produced different output",
            "look for a static variable, a clock, random numbers or the iteration order of a HashMap",
        ),
        Defect::DependsOnValueOrder => (
            "The output depends on the order of a key's values. \
             They arrive here in reverse input order, but Hadoop guarantees no order.",
            "Compare or sort the values in the reducer, or use a secondary sort.",
        ),
        Defect::FailsOnSplit => (
            "The job fails if a file has several splits, each of which has its own mapper.",
            "Process each line independently: a split may start at any line.",
        ),
        Defect::DropsRecordPerSplit => (
            "The mapper loses a record in every split, as it does if it skips its first line or needs the previous line.",
            "Process each line independently, and recognize a header by its text or by offset 0.",
        ),
        Defect::KeepsStateAcrossRecords => (
            "The mapper keeps state between lines, such as a line counter, which restarts in every split.",
            "Process each line independently, and identify it by its byte offset.",
        ),
        Defect::AggregatesPerSplit => (
            "Each split has its own mapper, which writes a partial result for its part of the file.",
            "Merge the partial results, and remove their duplicates, in the reducer.",
        ),
        Defect::DropsLastKey => (
            "The reducer never writes its last key.",
            "Write the pending output in `cleanup`, which runs after the last key.",
        ),
        Defect::MishandlesFirstKey => (
            "The reducer processes its first key differently from the others, with any number of reducers.",
            "Initialize its state in the same way for every key. A maximum must start at the first value, not at 0.",
        ),
        Defect::MishandlesLastKey => (
            "The reducer processes its last key differently from the others, with any number of reducers.",
            "Use the same code to write a key in `reduce` and in `cleanup`.",
        ),
        Defect::AggregatesPerReducer => (
            "The reducer computes a result over all keys, such as a total or a top N, but sees only its own partition.",
            "Use a single reducer: `.reducers(1)` or `-D mapreduce.job.reduces=1`.",
        ),
        Defect::RanksPerReducer => (
            "The reducer numbers its output with a counter, which restarts in every partition.",
            "For global ranks, use `total_order` and `records_before`, or else `.reducers(1)`.",
        ),
        Defect::KeepsStateAcrossKeys => (
            "The reducer's output for a key depends on the preceding keys of its partition.",
            "Reset its state for each key. Use `.reducers(1)` only if that dependency is intended, as in a running total.",
        ),
        Defect::PartitionsByWholeKey => (
            "The reducer groups by the first field of the key, but the partitioner hashes the whole key.",
            "Partition by the first field only.",
        ),
    }
}
