//! Renders a recording as text. It contains no times or thread numbers, so it can be compared and quoted.

pub(crate) mod table;
#[cfg(test)]
mod tests;

use bytesize::ByteSize;
use itertools::Itertools;

use super::recorder::{
    combiner_calls::collect_combined_keys,
    excerpt::{format_count, format_number},
    fields::format_record,
    recording::{PartitionRule, Recording},
    reduce_recorder::Group,
    sample::Selection,
    stages::{Amount, Stage, count_omissions, count_reducer_omissions},
    written_lines::WrittenLines,
};
use crate::{api::counters::Counter, paths::job_file_names::TaskKind};

type Row = Vec<String>;

/// One stage's heading and table.
#[derive(Default)]
struct StageSection {
    name: &'static str,
    summary: String,
    rows: Vec<Row>,
    /// The columns that hold numbers.
    right_aligned_columns: &'static [usize],
    /// The columns that hold lists, which are wrapped instead of truncated.
    wrapped_columns: &'static [usize],
    notes: Vec<String>,
}

pub(crate) fn format_trace(recording: &Recording) -> String {
    let mut sections = vec![build_input_section(recording), build_map_section(recording)];
    if recording.job.reducer_count > 0 {
        sections.extend([
            build_combine_section(recording),
            build_partition_section(recording),
            build_shuffle_section(recording),
            build_reduce_section(recording),
        ]);
    }
    sections.push(build_output_section(recording));

    let mut paragraphs = Vec::from_iter(Some(describe_scope(recording).concat()).filter(|scope| !scope.is_empty()));
    for StageSection { name, summary, rows, right_aligned_columns, wrapped_columns, notes } in sections {
        let mut text = format!("{name}: {summary}\n");
        table::append_table(&mut text, &table::wrap_lists(&rows, wrapped_columns), right_aligned_columns);
        text.extend(notes.iter().map(|note| format!("  {note}\n")));
        paragraphs.push(text);
    }
    paragraphs.join("\n")
}

/// Returns lines that describe the sample, unless it covers the whole input.
fn describe_scope(recording: &Recording) -> Vec<String> {
    let (sample, mut lines) = (&recording.sample, Vec::new());
    if let Some(search_result) = &recording.search_result {
        let (key, total) = (&search_result.key, format_count(search_result.record_count, "record"));
        let displayed_count = format_number(sample.records().count() as u64);
        lines.push(match search_result.record_count {
            0 if search_result.suggestions.is_empty() => format!("No mapper wrote the key {key}.\n"),
            0 => format!(
                "No mapper wrote the key {key}.\nTry a key such as {}\n",
                search_result.suggestions.join(" or ")
            ),
            _ if sample.is_complete => format!("Following the key {key}: {total}.\n"),
            _ => format!("Following the key {key}: a sample of {displayed_count} of its {total}.\n"),
        });
        if search_result.record_count > 0 && recording.has_asynchronous_output() {
            lines.push("A script's output cannot be attributed to its input, so no input record is shown.\n".into());
            if recording.job.reducer_count > 0 {
                lines
                    .push("A reducer's output line is shown if it starts with the key and a field separator,\n".into());
                lines.push("or has a single field that starts with the key and a space.\n".into());
            }
            if recording.has_unmatched_script_output() {
                lines.push("No output line matched.\n".into());
            }
        }
    }
    let total = format_count(recording.totals.input_record_count, recording.job.get_input_unit_name());
    let inputs = format!("{} of {total}", format_number(sample.count_inputs()));
    match sample.selection {
        Selection::FirstRecords if !sample.is_complete => {
            lines.push(format!("A sample: {inputs}, and some of the map output. --trace-key KEY follows any key.\n"));
        }
        Selection::PreviousOutput => lines.push(format!("Following the previous job's displayed output: {inputs}.\n")),
        _ => {}
    }
    lines
}

/// Returns the marker for `count` omitted items of a list, or `None` if `count` is 0.
fn format_omitted_count(count: u64, noun: &str) -> Option<String> {
    (count > 0).then(|| format!("… {}", format_count(count, &format!("more {noun}"))))
}

/// Returns a note with the `amounts` that a stage omits, or no note if there are none.
fn format_omissions(amounts: &[Amount]) -> Vec<String> {
    let amounts = amounts.iter().map(|&(count, noun)| format_count(count, noun)).join(", ");
    if amounts.is_empty() { Vec::new() } else { vec![format!("… not shown: {amounts}")] }
}

/// Returns a clause with the record count of each named output to which tasks of kind `task` wrote.
fn describe_named_outputs(recording: &Recording, task: TaskKind) -> String {
    let counts = recording.count_named_outputs(task);
    let counts = counts.iter().map(|&(name, count)| format!("{} to {name}", format_number(count))).join(", ");
    if counts.is_empty() { counts } else { format!("; named outputs: {counts}") }
}

/// Clears each first-column cell that equals the one above.
fn clear_repeated_labels(mut rows: Vec<Row>) -> Vec<Row> {
    for row in (1..rows.len()).rev() {
        if rows[row][0] == rows[row - 1][0] {
            rows[row][0].clear();
        }
    }
    rows
}

/// Builds a `source → result` row, with any further results below the first.
fn build_arrow_rows(source_cells: Row, results: Vec<String>) -> impl Iterator<Item = Row> {
    results.into_iter().pad_using(1, |_| "(nothing)".into()).enumerate().map(move |(index, result)| {
        let mut row = [&source_cells[..], &["→".into(), result]].concat();
        if index > 0 {
            row[1..=source_cells.len()].fill(String::new());
        }
        row
    })
}

/// A line of a named output is prefixed with its file name.
fn format_written_lines(recording: &Recording, written_lines: &WrittenLines) -> Vec<String> {
    let lines =
        written_lines.lines.iter().map(|line| line.format_tag().into_iter().chain([line.format_text()]).join(": "));
    lines.chain(format_omitted_count(written_lines.omitted_count(), recording.get_output_noun(None))).collect()
}

fn format_reducer_label(recording: &Recording, partition: usize) -> String {
    if recording.job.reducer_count > 1 { format!("reducer {partition}") } else { String::new() }
}

/// Describes the grouping fields. Returns `None` if records are grouped by the whole key.
fn describe_grouping(recording: &Recording) -> Option<String> {
    Some(match recording.setup.grouping_field_count? {
        1 => "the key's first field".into(),
        fields => format!("the key's first {fields} fields"),
    })
}

fn build_input_section(recording: &Recording) -> StageSection {
    let (files, splits) = (recording.input.files.len() as u64, recording.input.splits.len() as u64);
    let bytes = ByteSize(recording.get_counter(Counter::BytesRead));
    let rows = recording.totals.first_split_sizes.iter().map(|(&split, size)| {
        vec![
            recording.format_file_label(split),
            format!("from byte {}", recording.input.splits[split].start),
            format_count(size.bytes, "byte"),
            format_count(size.record_count, recording.job.get_input_unit_name()),
            recording.get_mapper_number(split).map(|number| format!("mapper {number}")).unwrap_or_default(),
        ]
    });
    StageSection {
        name: "INPUT",
        summary: format!("{}, {bytes}, in {}", format_count(files, "file"), format_count(splits, "split")),
        rows: rows.collect(),
        right_aligned_columns: &[2, 3],
        wrapped_columns: &[],
        notes: Vec::from_iter(format_omitted_count(splits - recording.totals.first_split_sizes.len() as u64, "split")),
    }
}

fn build_map_section(recording: &Recording) -> StageSection {
    let input_count =
        format_count(recording.get_counter(Counter::MapInputRecords), recording.job.get_input_unit_name());
    let mut summary =
        format!("{input_count} in, {} out", format_count(recording.get_counter(Counter::MapOutputRecords), "record"));
    if let skipped_count @ 1.. = recording.get_counter(Counter::BadRecords) {
        summary += &format!(", {} skipped", format_count(skipped_count, "bad record"));
    }
    summary += &describe_named_outputs(recording, TaskKind::Map);
    let mut rows = Vec::new();
    for step in &recording.sample.steps {
        let mut source = recording.format_file_label(step.split());
        source.extend(recording.get_mapper_number(step.split()).map(|number| format!(" (mapper {number})")));
        let records = step.output.records.iter().map(|record| format_record(&record.key, &record.value));
        let outputs = records
            .chain(format_omitted_count(step.output.omitted_record_count, "record"))
            .chain(format_written_lines(recording, &step.output.named_output));
        let source_cells = vec![source, step.format_label(), step.input.clone()];
        if recording.has_asynchronous_output() && step.has_input() {
            rows.push(source_cells);
        } else {
            rows.extend(build_arrow_rows(source_cells, outputs.collect()));
        }
    }
    let notes = format_omissions(&[Stage::Input, Stage::Map].map(|stage| count_omissions(recording, stage)).concat());
    StageSection {
        name: "MAP",
        summary,
        rows: clear_repeated_labels(rows),
        right_aligned_columns: &[1],
        wrapped_columns: &[],
        notes,
    }
}

fn build_combine_section(recording: &Recording) -> StageSection {
    let (input_count, output_count) =
        (recording.get_counter(Counter::CombineInputRecords), recording.get_counter(Counter::CombineOutputRecords));
    let summary = match (recording.runs_combiner(), recording.job.spec.has_combiner()) {
        (true, _) => format!("{} in, {} out", format_count(input_count, "record"), format_number(output_count)),
        (false, false) => "this job has no combiner".into(),
        (false, true) if recording.job.settings.no_combiner => "the combiner is turned off".into(),
        (false, true) => "a total order over several reducers runs no combiner".into(),
    };
    let mut rows = Vec::new();
    for key in collect_combined_keys(recording) {
        let (label, mut name) = (format!("run {}", key.run), key.format_name());
        if key.calls.is_empty() {
            let value = key.records[0].value.to_string();
            rows.push(vec![label.clone(), name.clone(), value.clone(), "→".into(), value + " (no call)"]);
        }
        for call in &key.calls {
            let result = if key.output_count == 0 { "(no record with this key)" } else { &call.result };
            rows.push(vec![label.clone(), std::mem::take(&mut name), call.values.clone(), "→".into(), result.into()]);
        }
        if !key.is_complete {
            let counts =
                format!("({} in, {} out)", format_count(key.input_count, "value"), format_number(key.output_count));
            rows.push(vec![label, String::new(), counts]);
        }
    }
    let notes = format_omissions(&count_omissions(recording, Stage::Combine));
    StageSection {
        name: "COMBINE",
        summary,
        rows: clear_repeated_labels(rows),
        right_aligned_columns: &[],
        wrapped_columns: &[2, 4],
        notes,
    }
}

fn build_partition_section(recording: &Recording) -> StageSection {
    let rule = match recording.get_partition_rule() {
        PartitionRule::OneReducer => "so there is one partition".into(),
        PartitionRule::TotalOrder => "by key range (a total order)".into(),
        PartitionRule::Partitioner => "by the job's partitioner".into(),
        PartitionRule::ValuePartitioner => "by the job's partitioner, which also reads the value".into(),
        PartitionRule::Hash => {
            format!("by the hash of {}", describe_grouping(recording).as_deref().unwrap_or("the key"))
        }
    };
    let summary = format!("{}, {rule}", format_count(recording.job.reducer_count as u64, "reducer"));
    if recording.job.reducer_count == 1 {
        return StageSection { name: "PARTITION", summary, ..StageSection::default() };
    }
    let groups = (recording.reducers.iter())
        .flat_map(|(partition, reducer)| reducer.groups.iter().map(move |(id, group)| (id, *partition, group)));
    let rows = groups.sorted_by_key(|(id, ..)| *id).map(|(_, partition, group)| {
        let values = matches!(recording.get_partition_rule(), PartitionRule::ValuePartitioner)
            .then(|| format_group_values(recording, group));
        vec![group.name.clone(), values.unwrap_or_default(), "→".into(), format_reducer_label(recording, partition)]
    });
    let rows = rows.collect_vec();
    let omitted_count = recording.get_counter(Counter::ReduceInputGroups) - rows.len() as u64;
    let notes = Vec::from_iter(format_omitted_count(omitted_count, "group"));
    StageSection { name: "PARTITION", summary, rows, right_aligned_columns: &[], wrapped_columns: &[1], notes }
}

fn format_group_values(recording: &Recording, group: &Group) -> String {
    let size = if group.is_complete() { String::new() } else { format!("({}) ", format_count(group.count, "value")) };
    size + &group.format_values(&recording.setup)
}

fn build_shuffle_section(recording: &Recording) -> StageSection {
    let records = format_count(recording.get_counter(Counter::ReduceInputRecords), "record");
    let groups = format_count(recording.get_counter(Counter::ReduceInputGroups), "group");
    let mut summary =
        format!("{records} from {} into {groups}", format_count(recording.totals.run_count, "sorted run"));
    summary.extend(describe_grouping(recording).map(|part| format!(", by {part}")));
    let mut rows = Vec::new();
    for (&partition, reducer) in &recording.reducers {
        let label = format_reducer_label(recording, partition);
        for group in reducer.groups.values() {
            rows.push(vec![label.clone(), group.name.clone(), format_group_values(recording, group)]);
        }
        let omission_marker = match count_reducer_omissions(recording, partition, reducer).group_count {
            0 if reducer.groups.is_empty() => Some("(no input)".into()),
            omitted_count => format_omitted_count(omitted_count, "group"),
        };
        rows.extend(omission_marker.map(|omission_marker| vec![label, String::new(), omission_marker]));
    }
    let mut notes = format_omissions(&count_omissions(recording, Stage::Shuffle));
    if let spilled_count @ 1.. = recording.get_counter(Counter::SpilledRecords) {
        let bytes = ByteSize(recording.totals.spilled_bytes);
        notes.push(format!("Spilled to disk, in all passes: {}, {bytes}.", format_count(spilled_count, "record")));
    }
    StageSection {
        name: "SHUFFLE",
        summary,
        rows: clear_repeated_labels(rows),
        right_aligned_columns: &[],
        wrapped_columns: &[2],
        notes,
    }
}

fn build_reduce_section(recording: &Recording) -> StageSection {
    let groups = format_count(recording.get_counter(Counter::ReduceInputGroups), "group");
    let mut summary =
        format!("{groups} in, {} out", format_count(recording.get_counter(Counter::ReduceOutputRecords), "record"));
    if !recording.job.spec.has_custom_reducer {
        summary += ", by the identity reducer";
    }
    summary += &describe_named_outputs(recording, TaskKind::Reduce);
    let mut rows = Vec::new();
    for (&partition, reducer) in &recording.reducers {
        let mut calls = Vec::new();
        let format_call = |name: &str, written_lines| (name.to_owned(), format_written_lines(recording, written_lines));
        calls.extend((reducer.setup_output.count > 0).then(|| format_call("(setup)", &reducer.setup_output)));
        match &reducer.script_output {
            Some(script) => calls.push(format_call("script", &script.written_lines)),
            None => calls.extend(reducer.groups.values().map(|group| format_call(&group.name, &group.written_lines))),
        }
        let omitted_count = count_reducer_omissions(recording, partition, reducer).output_record_count;
        calls.extend(
            format_omitted_count(omitted_count, recording.get_output_noun(None))
                .map(|omission_marker| ("(other groups)".into(), vec![omission_marker])),
        );
        calls.extend((reducer.cleanup_output.count > 0).then(|| format_call("(cleanup)", &reducer.cleanup_output)));
        for (name, lines) in calls.into_iter().pad_using(1, |_| Default::default()) {
            rows.extend(build_arrow_rows(vec![format_reducer_label(recording, partition), name], lines));
        }
    }
    let notes = format_omissions(&count_omissions(recording, Stage::Reduce));
    StageSection {
        name: "REDUCE",
        summary,
        rows: clear_repeated_labels(rows),
        right_aligned_columns: &[],
        wrapped_columns: &[],
        notes,
    }
}

fn build_output_section(recording: &Recording) -> StageSection {
    let files = || recording.totals.files.rows();
    let records = format_count(files().map(|row| row.record_count).sum(), recording.get_output_noun(None));
    let part_count = files().map(|row| row.file_count).sum();
    let mut summary = match recording.job.writes_to_stdout() {
        true => format!("{records} in {}, on standard output", format_count(part_count, "part")),
        false => format!("{records} in {}", format_count(part_count, "part file")),
    };
    if recording.job.reducer_count == 0 {
        summary += "; a map-only job has no shuffle";
    }
    let rows = files().map(|row| {
        let file_count_note =
            if row.file_count > 1 { format!("in {}", format_count(row.file_count, "file")) } else { String::new() };
        vec![
            row.format_name(),
            format_count(row.record_count, recording.get_output_noun(Some(row.output))),
            format_count(row.bytes, "byte"),
            file_count_note,
        ]
    });
    StageSection {
        name: "OUTPUT",
        summary,
        rows: rows.collect(),
        right_aligned_columns: &[1, 2],
        ..StageSection::default()
    }
}
