//! `--check`: runs a job under execution variants that should all produce the same result, and reports those that do
//! not.

mod budget;
mod comparison;
mod diagnosis;
mod first_groups;
mod invariant;
mod progress;
mod reducer_probes;
mod repeated_keys;
mod replay;
mod report;
mod rounding;
mod shrink;
#[cfg(test)]
mod tests;

use std::{fmt, slice};

use anyhow::{Error, Result, anyhow, ensure};
use itertools::Itertools;

use self::{
    budget::CheckBudget,
    comparison::{CheckContext, CheckInput, Counterexample, DryRun},
    invariant::{Invariant, Variation, VariationPlanner},
    progress::CheckProgress,
    replay::ReplayGuard,
    report::{Report, Verdict, Violation},
};
use super::simulator::{
    MapRecord, OutputLimitExceeded,
    execution_variant::{ExecutionVariant, MapVariant},
    input_sample::{Sample, SampleFile, read_sample},
};
use crate::{
    error::JobError,
    input::InputPlan,
    job::{options::Options, settings::ResolvedJob},
    util::{platform::memory, workers::run_without_panic_messages},
};

/// A larger input is searched only if the sample has no repeated key, since sorting it costs time and disk space.
const MAX_SEARCH_BYTES: u64 = 1 << 30;
/// With fewer groups, the reducer count test is inconclusive. A sample of a file sorted by year may have just one.
const MIN_CONCLUSIVE_GROUPS: usize = 3;

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub(crate) enum Strictness {
    /// Report a dependency on the order of a key's values
    Normal,
    /// Fail a job that has such a dependency
    Strict,
}

/// Error context for a job that could not be checked. It does not indicate a bug in the job.
#[derive(Debug)]
pub(crate) struct CheckSkippedError;

impl fmt::Display for CheckSkippedError {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("nothing was checked")
    }
}

/// Checks a job on its real input, without consuming that input, even if it includes pipes. A slow check passes status
/// lines to `print_progress`.
pub(crate) fn check_input(
    job: &ResolvedJob,
    options: &Options,
    input: &mut InputPlan,
    strictness: Strictness,
    print_progress: &(dyn Fn(&str) + Sync),
) -> Result<Report> {
    let strictness = if job.spec.extension.has_strict_check { Strictness::Strict } else { strictness };
    let pipes = input.files.iter_mut().filter(|file| file.len().is_none());
    let _replay_guards = pipes.map(|pipe| ReplayGuard::new(pipe, &job.settings.resources.temp_dir)).collect_vec();
    let progress = CheckProgress::default();
    let run_check = || check_replayable_input(job, options, input, strictness, &progress);
    let report = progress.run_with_status_lines(print_progress, || run_without_panic_messages(run_check));
    memory::trim_heap();
    report
}

fn check_replayable_input(
    job: &ResolvedJob,
    options: &Options,
    input: &InputPlan,
    strictness: Strictness,
    progress: &CheckProgress,
) -> Result<Report> {
    progress.start_stage("reading the sample");
    let sample = read_sample(job, input, CheckBudget::for_job(job).sample_size);
    if sample.files.is_empty() {
        let cause = anyhow!("the input is empty, or its first records are too long or unreadable");
        return Err(cause.context(CheckSkippedError));
    }
    let mut checker = Checker::new(CheckContext::new(job, strictness, progress)?, sample)?;
    let mut report = checker.check_sample();
    if job.spec.extension.has_process_per_task && report.to_result().is_err() {
        checker.verify_determinism()?;
    }
    if !checker.is_complete {
        let file_count = report::format_count(input.files.len(), "file");
        report.coverage.push(format!("This sample is the first records of the input, which has {file_count}."));
        checker.check_whole_input(options, input, &mut report);
    }
    if checker.drops_only_key {
        let warning = "The reducer writes nothing for the sample's only key. Verify that it writes its last key.";
        report.coverage.push(warning.into());
    }
    // A filter can hide the difference between reducer counts.
    if checker.planner.drops_last_key && !report.is_violated(Invariant::Reducers) {
        let warning = "The reducer writes a key only when the next key arrives. Verify that it writes its last key.";
        report.coverage.push(warning.into());
    }
    for (task_name, lines) in checker.context.ignored_headers.take() {
        report.add_ignored_headers(task_name, &Vec::from_iter(lines));
    }
    Ok(report)
}

/// Checks a job on files that are held in memory.
pub(crate) fn check_files(job: &ResolvedJob, files: &[SampleFile]) -> Result<Report> {
    let (sample, progress) = (Sample { files: files.into(), is_complete: true }, CheckProgress::default());
    let context = CheckContext::new(job, Strictness::Normal, &progress)?;
    run_without_panic_messages(|| Ok(Checker::new(context, sample)?.check_sample()))
}

struct Checker<'a> {
    context: CheckContext<'a>,
    planner: VariationPlanner<'a>,
    sample: CheckInput,
    /// Whether the sample is the whole input.
    is_complete: bool,
    has_repeated_key: bool,
    /// Whether the sample has too few groups that could go to different reducers.
    has_insufficient_groups: bool,
    /// This does not prove a bug, since the reducer may be a filter. It is cleared once more keys have been tested.
    drops_only_key: bool,
}

impl<'a> Checker<'a> {
    /// Verifies that the baseline run succeeds and is deterministic.
    fn new(mut context: CheckContext<'a>, mut sample: Sample) -> Result<Self> {
        let (job, budget) = (context.job, context.budget);
        context.progress.start_stage("running the baseline");
        let reducers = if invariant::explain_fixed_reducer_count(job).is_some() {
            job.reducer_count
        } else {
            job.reducer_count.min(1)
        };
        let mapping = MapVariant { splits_per_file: Some(1), ..MapVariant::default() };
        let baseline = ExecutionVariant { mapping, ..ExecutionVariant::baseline(reducers) };
        let baseline_lines = run_baseline(&mut context, &mut sample, baseline)?;
        let file_count = sample.files.len();
        let reasons: Option<Vec<_>> = sample.files.iter().map(|file| file.fixed_splits_reason).collect();
        let fixed_splits_reason = reasons.and_then(|reasons| reasons.first().copied());
        let checked_input = CheckInput::Files(sample.files);

        let mut dry_run = context.dry_run(&checked_input);
        let has_fixed_line_order =
            verify_repeatable(&context, &checked_input, baseline, &baseline_lines, budget.repeat_count)?;

        let map_output = dry_run.map(mapping)?.records.clone();
        let has_repeats = |records: &[MapRecord]| !records.iter().map(|record| &record.key).all_unique();
        let (map_record_count, mut has_repeated_key) = (map_output.len(), has_repeats(&map_output));
        let drops_last_key = reducer_probes::drops_last_key(&context, &map_output);
        let group_count = context.split_into_logical_groups(map_output).len();
        let mut planner = VariationPlanner {
            job,
            budget,
            file_count,
            fixed_splits_reason,
            baseline,
            repeated_key_mapping: mapping,
            drops_last_key,
        };
        let finer_mapping = MapVariant { splits_per_file: Some(planner.compute_splits_per_file(7)), ..mapping };
        if job.reducer_count > 0
            && let Ok(finer_map_output) = dry_run.map(finer_mapping)
            && finer_map_output.records.len() > map_record_count
        {
            has_repeated_key = has_repeats(&finer_map_output.records);
            planner.repeated_key_mapping =
                if dry_run.run(ExecutionVariant { mapping: finer_mapping, ..baseline }).is_ok() {
                    finer_mapping
                } else {
                    mapping
                };
        }
        let drops_only_key = job.reducer_count > 0 && group_count == 1 && {
            let header_lines = context.reduce_empty_partition();
            baseline_lines.iter().all(|line| header_lines.contains(line))
        };
        context.has_fixed_line_order = has_fixed_line_order;
        Ok(Self {
            context,
            planner,
            sample: checked_input,
            is_complete: sample.is_complete,
            has_repeated_key,
            has_insufficient_groups: group_count < MIN_CONCLUSIVE_GROUPS,
            drops_only_key,
        })
    }

    fn check_sample(&self) -> Report {
        let (job, mut dry_run) = (self.context.job, self.context.dry_run(&self.sample));
        let mut report = Report::new(job, self.context.strictness, self.planner.file_count, self.sample.record_count());
        if !self.context.rejected_groups.is_empty() {
            let keys = report::format_count(self.context.rejected_groups.len(), "key");
            report.coverage.push(format!("Skipped {keys} on which the reducer fails without the rest of the input."));
        }
        for invariant in Invariant::ALL {
            if !invariant.applies_to(job)
                || invariant.get_implying_invariant().is_some_and(|cause| report.is_violated(cause))
            {
                continue;
            }
            self.context.progress.start_stage(format!("testing {}", invariant.name()));
            let verdict = match self.planner.plan_variations(invariant) {
                Err(reason) => Verdict::Skipped(reason),
                Ok(_) if invariant.requires_multiple_values() && !self.has_repeated_key => {
                    Verdict::Skipped("no key in the sample has two values")
                }
                Ok(variations) => match dry_run.find_counterexample(&variations) {
                    Ok(Some(counterexample)) => {
                        let map_output = dry_run.map(self.planner.baseline.mapping);
                        let sample = map_output.map_or(&[][..], |map_output| &map_output.records);
                        self.build_failing_verdict(shrink::shrink_counterexample(&self.context, counterexample), sample)
                    }
                    Ok(None) => build_passing_verdict(&mut dry_run, &variations),
                    Err(_) => Verdict::Skipped("the job fails on the sample with one reducer"),
                },
            };
            report.set_verdict(invariant, verdict);
        }
        report
    }

    /// Repeats the baseline run. A script's is initially repeated only once, and a small set often has the same
    /// iteration order twice.
    fn verify_determinism(&self) -> Result<()> {
        self.context.progress.start_stage("testing determinism");
        let baseline_lines = self.context.dry_run(&self.sample).run(self.planner.baseline)?.lines;
        verify_repeatable(
            &self.context,
            &self.sample,
            self.planner.baseline,
            &baseline_lines,
            CheckBudget::DETERMINISM_REPEATS,
        )
        .map(drop)
    }

    /// `sample` is the map output in which `counterexample` was found.
    fn build_failing_verdict(&self, counterexample: Counterexample, sample: &[MapRecord]) -> Verdict {
        self.context.progress.start_stage("diagnosing a counterexample");
        let diagnosis =
            diagnosis::diagnose_counterexample(&self.context, &counterexample, sample, self.planner.drops_last_key);
        Verdict::Depends(Violation::new(self.context.job, &counterexample, diagnosis))
    }

    /// Returns the variations that need keys with several values, of which the sample may have too few.
    fn plan_multi_value_variations(&self) -> Vec<Vec<Variation>> {
        let (job, strictness) = (self.context.job, self.context.strictness);
        Invariant::ALL
            .into_iter()
            .filter(|invariant| {
                invariant.requires_multiple_values()
                    && invariant.is_violation_fatal(strictness)
                    && invariant.applies_to(job)
            })
            .filter_map(|invariant| self.planner.plan_variations(invariant).ok())
            .collect()
    }

    fn should_search_input(&self, input: &InputPlan) -> bool {
        let needs_values = !self.plan_multi_value_variations().is_empty();
        let needs_groups = self.drops_only_key
            || self.has_insufficient_groups && self.planner.plan_variations(Invariant::Reducers).is_ok();
        let is_within_search_limit = input.total_bytes().is_none_or(|bytes| bytes <= MAX_SEARCH_BYTES);
        if is_within_search_limit { needs_values || needs_groups } else { needs_values && !self.has_repeated_key }
    }

    /// Repeats the tests for which the sample may be insufficient, on records from the whole input.
    fn check_whole_input(&mut self, options: &Options, input: &InputPlan, report: &mut Report) {
        if report.to_result().is_err() || !self.should_search_input(input) {
            return;
        }
        self.context.progress.start_stage("scanning the whole input");
        memory::trim_heap();
        let scan_result =
            match repeated_keys::find_repeated_keys(&self.context, options, input, self.has_insufficient_groups) {
                Ok(scan_result) => scan_result,
                Err(error) => {
                    return report
                        .coverage
                        .push(format!("Scanning the whole input for repeated keys failed: {error:#}"));
                }
            };
        report.coverage.push(match scan_result.key_count {
            0 => "The whole input was also scanned, and no key in it has two values.".into(),
            key_count => format!(
                "The whole input was also scanned. Keys with several values: {key_count}. Tested: {}.",
                scan_result.retained_key_count
            ),
        });
        let repeated_records = self.context.filter_rejected_groups(scan_result.records);
        self.recheck_variations(&repeated_records, self.plan_multi_value_variations(), input, report);
        if self.has_insufficient_groups {
            let first_groups = self.context.filter_rejected_groups(scan_result.first_groups);
            self.recheck_reducer_count(&first_groups, input, report);
            // The repeated keys cover more of the key space, but may lack records that a script's groups depend on.
            if !self.context.may_group_by_partial_key() {
                self.recheck_reducer_count(&repeated_records, input, report);
            }
        }
    }

    /// Repeats the reducer count test on map output that has several groups.
    fn recheck_reducer_count(&mut self, records: &[MapRecord], input: &InputPlan, report: &mut Report) {
        let group_count = self.context.split_into_logical_groups(records.into()).len();
        if report.to_result().is_err() || group_count < 2 {
            return;
        }
        self.planner.drops_last_key |= reducer_probes::drops_last_key(&self.context, records);
        self.drops_only_key &= group_count < MIN_CONCLUSIVE_GROUPS;
        self.recheck_variations(
            records,
            Vec::from_iter(self.planner.plan_variations(Invariant::Reducers)),
            input,
            report,
        );
    }

    /// Tests each invariant's variations on the map output `records`, and stops at the first violation.
    fn recheck_variations(
        &self,
        records: &[MapRecord],
        variation_sets: Vec<Vec<Variation>>,
        input: &InputPlan,
        report: &mut Report,
    ) {
        if records.is_empty() {
            return;
        }
        let checked_input = CheckInput::MapOutput(records.into());
        let mut dry_run = self.context.dry_run(&checked_input);
        for variations in variation_sets {
            let invariant = variations[0].invariant;
            self.context.progress.start_stage(format!("testing {} on the scanned keys", invariant.name()));
            match dry_run.find_counterexample(&variations) {
                Ok(None) => report.set_verdict(invariant, build_passing_verdict(&mut dry_run, &variations)),
                Ok(Some(counterexample)) => {
                    let counterexample = self
                        .convert_to_input_records(shrink::shrink_counterexample(&self.context, counterexample), input);
                    return report.set_verdict(invariant, self.build_failing_verdict(counterexample, records));
                }
                Err(error) => {
                    return report
                        .coverage
                        .push(format!("The job fails on the scanned keys without the rest of the input: {error:#}"));
                }
            }
        }
    }

    /// Converts a counterexample on map output to one on input records, if possible.
    fn convert_to_input_records(&self, counterexample: Counterexample, input: &InputPlan) -> Counterexample {
        let CheckInput::MapOutput(targets) = &counterexample.input else { return counterexample };
        // With in-mapper combining, the values for a single record differ from those for a whole split.
        let predicates: [fn(&MapRecord, &MapRecord) -> bool; 2] =
            [|a, b| a.key == b.key && a.value == b.value, |a, b| a.key == b.key];
        for matches in predicates {
            let sources = CheckInput::Files(repeated_keys::find_sources(&self.context, input, targets, matches));
            if let Ok(Some(source_counterexample)) =
                self.context.dry_run(&sources).find_counterexample(slice::from_ref(&counterexample.variation))
            {
                return shrink::shrink_counterexample(&self.context, source_counterexample);
            }
        }
        counterexample
    }
}

/// Returns the verdict for variations that produced no counterexample.
fn build_passing_verdict(dry_run: &mut DryRun, variations: &[Variation]) -> Verdict {
    let varies_reducers = variations.iter().any(|variation| variation.invariant == Invariant::Reducers);
    if varies_reducers && !dry_run.uses_multiple_reducers(variations) {
        return Verdict::Skipped("all sampled keys go to one reducer");
    }
    Verdict::NoEffect
}

/// Returns the baseline's output lines. Halves the sample while it exceeds the output limit, and skips failing keys.
fn run_baseline(context: &mut CheckContext, sample: &mut Sample, baseline: ExecutionVariant) -> Result<Vec<String>> {
    let mut has_rejected_groups = false;
    loop {
        let checked_input = CheckInput::Files(sample.files.clone());
        let error: Error = match context.dry_run(&checked_input).run(baseline) {
            Ok(outcome) => return Ok(outcome.lines),
            Err(error) => error,
        };
        if error.is::<OutputLimitExceeded>() {
            if !halve_sample(sample) {
                return Err(error.context(CheckSkippedError));
            }
            continue;
        }
        // A reducer or a mapper's `cleanup` may legitimately fail because the sample lacks records.
        match error.downcast_ref().filter(|_| !sample.is_complete) {
            Some(JobError::Reducer { .. }) if !std::mem::replace(&mut has_rejected_groups, true) => {
                let records = context.dry_run(&checked_input).map(baseline.mapping)?.records.clone();
                context.reject_failing_groups(records);
            }
            Some(JobError::Reducer { .. } | JobError::Mapper { step: crate::error::TaskStep::Cleanup, .. }) => {
                return Err(error.context("the job fails on a sample of its input").context(CheckSkippedError));
            }
            _ => return Err(error.context("the job fails on the check's sample")),
        }
    }
}

/// Fails unless `repeat_count` more runs reproduce `baseline_lines`. Returns whether the line order is also reproduced.
fn verify_repeatable(
    context: &CheckContext,
    checked_input: &CheckInput,
    baseline: ExecutionVariant,
    baseline_lines: &[String],
    repeat_count: usize,
) -> Result<bool> {
    let (tolerance, mut has_fixed_line_order) =
        (context.dry_run(checked_input).compute_tolerance(baseline.mapping), true);
    for _ in 0..repeat_count {
        let repeated_lines = context.dry_run(checked_input).run(baseline).unwrap_or_default().lines;
        ensure!(
            tolerance.matches_unordered(baseline_lines, &repeated_lines),
            diagnosis::describe_nondeterminism(context.job)
        );
        has_fixed_line_order &= tolerance.matches_ordered(baseline_lines, &repeated_lines);
    }
    Ok(has_fixed_line_order)
}

/// Halves the records of each file, or else the number of files. Returns `false` if the sample is then empty.
fn halve_sample(sample: &mut Sample) -> bool {
    sample.is_complete = false;
    if sample.files.iter().any(|file| file.records.len() > 1) {
        sample.files.iter_mut().for_each(|file| file.records.truncate(file.records.len().div_ceil(2)));
    } else {
        sample.files.truncate(sample.files.len() / 2);
    }
    !sample.files.is_empty()
}
