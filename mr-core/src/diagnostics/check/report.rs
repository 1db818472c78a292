//! Formats the results of a check as text.

use std::{collections::BTreeMap, fmt};

use anyhow::{Error, Result, ensure};
use itertools::Itertools;

use super::{
    Strictness,
    comparison::{CheckInput, Counterexample},
    diagnosis::Diagnosis,
    invariant::Invariant,
};
use crate::{
    diagnostics::simulator::{MapRecord, OwnedRecord},
    error::{JobError, TaskStep},
    job::{settings::ResolvedJob, spec::DisplayTypes},
    util::buffer::Buffer,
};

/// The maximum number of displayed lines of an input or a result, and of characters per line.
const MAX_LINES: usize = 12;
const MAX_LINE_CHARS: usize = 160;

pub(super) enum Verdict {
    NoEffect,
    /// Holds the reason.
    Skipped(&'static str),
    Depends(Violation),
}

pub(super) struct Violation {
    record_count: usize,
    is_minimal: bool,
    counterexample_lines: Vec<String>,
    diagnosis: Diagnosis,
}

impl Violation {
    pub fn new(job: &ResolvedJob, counterexample: &Counterexample, diagnosis: Diagnosis) -> Self {
        let counterexample_lines = format_counterexample(job, counterexample);
        let record_count = counterexample.input.record_count();
        Self { record_count, is_minimal: counterexample.is_minimal, counterexample_lines, diagnosis }
    }
}

pub(crate) struct Report {
    strictness: Strictness,
    sample: String,
    /// Lines that describe what the check covered, skipped or ignored.
    pub(super) coverage: Vec<String>,
    verdicts: BTreeMap<Invariant, Verdict>,
}

impl Report {
    pub(super) fn new(job: &ResolvedJob, strictness: Strictness, file_count: usize, record_count: usize) -> Self {
        let sample = format!(
            "{} from {}",
            format_count(record_count, job.get_input_unit_name()),
            format_count(file_count, "file")
        );
        Self { strictness, sample, coverage: Vec::new(), verdicts: BTreeMap::new() }
    }

    pub(super) fn set_verdict(&mut self, invariant: Invariant, verdict: Verdict) {
        self.verdicts.insert(invariant, verdict);
    }

    /// Lists the `lines` that were ignored because each task of the kind `task_name` writes them.
    pub(super) fn add_ignored_headers(&mut self, task_name: &str, lines: &[String]) {
        let heading = format!("Ignored as headers or footers, which each {task_name} writes regardless of its input:");
        append_section(&mut self.coverage, heading, lines, 0);
    }

    pub(super) fn is_violated(&self, invariant: Invariant) -> bool {
        matches!(self.verdicts.get(&invariant), Some(Verdict::Depends(_)))
    }

    fn iter_violated_invariants(&self) -> impl Iterator<Item = Invariant> {
        Invariant::ALL.into_iter().filter(|&invariant| self.is_violated(invariant))
    }

    /// Returns the one violation to explain. A single bug often violates several invariants, with conflicting fixes.
    fn select_violation(&self) -> Option<(Invariant, &Violation)> {
        let violations = self.verdicts.iter().filter_map(|(&invariant, verdict)| match verdict {
            Verdict::Depends(violation) => Some((invariant, violation)),
            _ => None,
        });
        violations.min_by_key(|(invariant, violation)| {
            let is_allowed = !invariant.is_violation_fatal(self.strictness);
            (is_allowed, !violation.diagnosis.affects_every_run, violation.record_count)
        })
    }

    /// Returns the names of the violated invariants.
    pub fn depends_on(&self) -> Vec<&'static str> {
        self.iter_violated_invariants().map(Invariant::name).collect()
    }

    /// Returns an error if any violation fails the check.
    pub fn to_result(&self) -> Result<()> {
        let violations = self
            .iter_violated_invariants()
            .filter(|invariant| invariant.is_violation_fatal(self.strictness))
            .map(Invariant::name)
            .join(", ");
        ensure!(violations.is_empty(), "the check failed ({violations}), so the job was not run");
        Ok(())
    }
}

impl fmt::Display for Report {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(out, "Check, on {}", self.sample)?;
        self.coverage.iter().try_for_each(|sentence| writeln!(out, "  {sentence}"))?;
        for (invariant, verdict) in &self.verdicts {
            write!(out, "  {:16}", invariant.name())?;
            match verdict {
                Verdict::NoEffect => writeln!(out, "no effect")?,
                Verdict::Skipped(reason) => writeln!(out, "skipped: {reason}")?,
                Verdict::Depends(_) => {
                    let status = if invariant.is_violation_fatal(self.strictness) { "FAILED" } else { "allowed" };
                    writeln!(out, "changes the result: {status}")?;
                }
            }
        }

        let Some((invariant, violation)) = self.select_violation() else { return Ok(()) };
        if violation.is_minimal {
            writeln!(out, "Smallest counterexample ({})", invariant.name())?;
        } else {
            writeln!(out, "Counterexample ({}), not minimal: the shrinking budget is exhausted", invariant.name())?;
        }
        violation.counterexample_lines.iter().try_for_each(|line| writeln!(out, "  {line}"))?;
        let Diagnosis { cause, fix, trade_off, .. } = &violation.diagnosis;
        write_paragraph(out, "Cause:", cause)?;
        write_paragraph(out, "Fix:", fix)?;
        trade_off.map_or(Ok(()), |trade_off| write_paragraph(out, "Trade-off:", trade_off))
    }
}

/// Writes each sentence of `text` on its own line, with `label` before the first.
fn write_paragraph(out: &mut fmt::Formatter<'_>, mut label: &str, text: &str) -> fmt::Result {
    for sentence in text.split_inclusive(". ") {
        writeln!(out, "{:11}{}", std::mem::take(&mut label), sentence.trim_end())?;
    }
    Ok(())
}

pub(super) fn format_count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// Formats the counterexample's input and its two outputs.
fn format_counterexample(job: &ResolvedJob, counterexample: &Counterexample) -> Vec<String> {
    let mut out = Vec::new();
    match &counterexample.input {
        CheckInput::Files(files) => {
            for file in files {
                let format_input = |record: &OwnedRecord| {
                    String::from_utf8_lossy(&job.reader_configs[file.mapper].display_record(&record.bytes)).into_owned()
                };
                append_section(
                    &mut out,
                    format!("input {}", file.label),
                    &file.records.iter().map(format_input).collect_vec(),
                    0,
                );
            }
        }
        CheckInput::MapOutput(records) => {
            append_section(
                &mut out,
                "map output".into(),
                &records.iter().map(|record| format_map_record(job, record)).collect_vec(),
                0,
            );
        }
    }
    let baseline = &counterexample.baseline.lines;
    let varied_lines = counterexample.varied_output.as_ref().map_or(&[][..], |outcome| &outcome.lines);
    let common_prefix_len = baseline
        .iter()
        .zip(varied_lines)
        .take_while(|(baseline_line, varied_line)| baseline_line == varied_line)
        .count();
    // The first difference must be among the displayed lines.
    let skipped_count = if common_prefix_len < MAX_LINES { 0 } else { common_prefix_len };
    append_section(
        &mut out,
        format!("output with {}", counterexample.variation.baseline_label),
        baseline,
        skipped_count,
    );
    let heading = format!("output with {}", counterexample.variation.varied_label);
    match &counterexample.varied_output {
        Ok(_) => append_section(&mut out, heading, varied_lines, skipped_count),
        Err(error) => {
            out.push(heading);
            out.extend(format_error(job, error).lines().map(|line| format!("    {line}")));
        }
    }
    out
}

/// Formats `error` and its causes. A script has no `cleanup`, so the context that names that step is omitted.
fn format_error(job: &ResolvedJob, error: &Error) -> String {
    let is_cleanup_error = matches!(
        error.downcast_ref::<JobError>(),
        Some(JobError::Mapper { step: TaskStep::Cleanup, .. } | JobError::Reducer { step: TaskStep::Cleanup, .. })
    );
    error.chain().skip(usize::from(is_cleanup_error && job.spec.extension.has_process_per_task)).join(": ")
}

fn format_map_record(job: &ResolvedJob, record: &MapRecord) -> String {
    let mut text = Buffer::default();
    let display_types = DisplayTypes::from_spec(job.spec);
    let (key, value) = display_types.project_record(&record.key, &record.value);
    (display_types.key.print)(key, &mut text);
    text.append(b"\t");
    (display_types.value.print)(value, &mut text);
    String::from_utf8_lossy(&text).into()
}

/// Appends `heading` and `lines`. Lines are quoted so that tabs and trailing spaces are visible.
fn append_section(out: &mut Vec<String>, heading: String, lines: &[String], skipped_count: usize) {
    out.push(heading);
    if lines.is_empty() {
        out.push("    (empty)".into());
    } else if skipped_count > 0 {
        out.push(format!("    {skipped_count} identical lines, and then"));
    }
    for line in lines.iter().skip(skipped_count).take(MAX_LINES) {
        let displayed_text: String = line.chars().take(MAX_LINE_CHARS).collect();
        out.push(format!("    {displayed_text:?}{}", if displayed_text.len() < line.len() { "…" } else { "" }));
    }
    if let omitted_count @ 1.. = lines.len().saturating_sub(skipped_count + MAX_LINES) {
        out.push(format!("    and {omitted_count} more"));
    }
}
