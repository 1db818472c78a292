//! The report's data flow diagram: a column per stage, with boxes of nodes. Each node links to nodes in the previous
//! column, and an input node may link to output lines of an earlier job.
//!
//! A node holds user data verbatim. UI strings are referenced as `[name, arguments…]`, and `page/words.js` localizes
//! them.

use std::ptr;

use itertools::Itertools;
use serde_json::{Value, json};

use crate::diagnostics::recorder::{
    combiner_calls::collect_combined_keys,
    fields::format_record,
    lineage::{LineId, LineIndexes},
    recording::Recording,
    reduce_recorder::SampledReducer,
    sample::{Method, SampledRecord},
    stages::{Stage, count_omissions, count_reducer_omissions},
    written_lines::WrittenLines,
};

#[derive(Clone, Default)]
struct Node<'a> {
    box_title: Value,
    /// Distinguishes its box from an adjacent box with the same title.
    box_number: usize,
    /// A label before the text: an offset, a method, or a named output's file.
    tag: String,
    text: String,
    /// A localized message after the text.
    annotation: Value,
    /// The groups to which it belongs, which decide its colour.
    group_ids: Vec<&'a [u8]>,
    /// The sampled records that pass through it, if the next column links to it by them.
    records: Vec<&'a SampledRecord>,
    /// The indexes of the nodes in the previous column from which it derives.
    sources: Vec<usize>,
    /// Set if it is a line of the main output.
    line_id: Option<LineId>,
    /// For an input record: the indexes of the earlier job's output lines from which it derives.
    source_lines: Vec<usize>,
}

impl<'a> Node<'a> {
    fn with_annotation(&self, annotation: Value) -> Self {
        Self { annotation, ..self.clone() }
    }

    /// Adds `records`, and links to the nodes of `previous_column` that share one of them.
    fn with_records(self, records: Vec<&'a SampledRecord>, previous_column: &[Node]) -> Self {
        let is_member = |other: &&SampledRecord| records.iter().any(|record| ptr::eq(*record, *other));
        Self {
            group_ids: records.iter().map(|record| &record.group_id[..]).unique().collect(),
            sources: previous_column.iter().positions(|node| node.records.iter().any(is_member)).collect(),
            records,
            ..self
        }
    }
}

pub(super) struct FlowDiagram<'a> {
    recording: &'a Recording<'a>,
    /// The id and the name of each displayed group. The page identifies a group by its index in this list.
    keys: Vec<(&'a [u8], String)>,
    columns: Vec<(Stage, Vec<Node<'a>>)>,
}

impl<'a> FlowDiagram<'a> {
    pub fn new(recording: &'a Recording<'a>) -> Self {
        let grouping_field_count = recording.setup.grouping_field_count.unwrap_or(usize::MAX);
        let record_keys = (recording.sample.records())
            .map(|record| (&record.group_id[..], record.key.split_at(grouping_field_count).0.to_string()));
        let groups = recording.reducers.values().flat_map(|reducer| &reducer.groups);
        let keys = record_keys.chain(groups.map(|(id, group)| (&id[..], group.name.clone()))).unique_by(|key| key.0);

        let (inputs, records) = build_input_and_map_nodes(recording);
        let mut columns = vec![(Stage::Input, inputs), (Stage::Map, records)];
        if recording.runs_combiner() {
            columns.push((Stage::Combine, build_combine_nodes(recording, &columns[1].1)));
        }
        if recording.job.reducer_count > 0 {
            let (mut groups, mut output) = (Vec::new(), Vec::new());
            for (&partition, reducer) in &recording.reducers {
                let first_group_index = groups.len();
                groups.extend(build_shuffle_nodes(recording, partition, reducer, &columns[columns.len() - 1].1));
                output.extend(build_reduce_nodes(recording, partition, reducer, first_group_index));
            }
            columns.extend([(Stage::Shuffle, groups), (Stage::Reduce, output)]);
        }
        Self { recording, keys: keys.collect(), columns }
    }

    pub fn list_key_names(&self) -> Vec<&str> {
        self.keys.iter().map(|(_, name)| &name[..]).collect()
    }

    pub fn find_key_index(&self, group_id: &[u8]) -> Option<usize> {
        self.keys.iter().position(|(id, _)| *id == group_id)
    }

    /// Whether every record of every stage is displayed. An omitted reducer with no records does not count.
    pub fn is_complete(&self) -> bool {
        let is_omission = |node: &Node| ["more", "values", "combined"].iter().any(|name| node.annotation[0] == *name);
        self.columns.iter().all(|(stage, nodes)| {
            count_omissions(self.recording, *stage).iter().all(|&(_, noun)| noun == "reducer")
                && !nodes.iter().any(is_omission)
        })
    }

    /// Returns the index of each node of the last column among the job's displayed output lines.
    fn index_output_lines(&self) -> Vec<Option<usize>> {
        let mut indexes = LineIndexes::new(&self.recording.list_output_line_ids());
        self.columns[self.columns.len() - 1].1.iter().map(|node| indexes.take(node.line_id?)).collect()
    }

    /// For each displayed output line, returns the earlier job's lines from which it derives.
    pub fn compute_line_sources(&self) -> Vec<Vec<usize>> {
        let mut node_sources = self.columns[0].1.iter().map(|node| node.source_lines.clone()).collect_vec();
        for (_, nodes) in &self.columns[1..] {
            node_sources = nodes.iter().map(|node| merge_sources(&node.sources, &node_sources)).collect();
        }
        let lines = self.index_output_lines().into_iter().zip(node_sources);
        lines.filter(|(index, _)| index.is_some()).sorted().map(|(_, sources)| sources).collect()
    }

    /// Links the input past the previous job, whose [`Self::compute_line_sources`] are `line_sources`.
    pub fn bypass_previous_job(&mut self, line_sources: &[Vec<usize>]) {
        for node in &mut self.columns[0].1 {
            node.source_lines = merge_sources(&node.source_lines, line_sources);
        }
    }

    pub fn serialize_columns(&self) -> Vec<Value> {
        let (mut columns, output_lines) = (Vec::new(), self.index_output_lines());
        for (column_index, (stage, nodes)) in self.columns.iter().enumerate() {
            let mut lines = output_lines.iter().filter(|_| column_index + 1 == self.columns.len());
            let boxes = nodes.chunk_by(|a, b| (&a.box_title, a.box_number) == (&b.box_title, b.box_number));
            let boxes = boxes.map(|nodes| {
                let json_nodes = nodes.iter().map(|node| self.serialize_node(node, lines.next().copied().flatten()));
                json!({ "title": nodes[0].box_title, "nodes": json_nodes.collect_vec() })
            });
            let omissions = count_omissions(self.recording, *stage);
            columns.push(json!({ "stage": stage.name(), "boxes": boxes.collect_vec(), "omitted": omissions }));
        }
        columns
    }

    fn serialize_node(&self, node: &Node, output_line_index: Option<usize>) -> Value {
        json!({
            "tag": node.tag,
            "text": node.text,
            "remark": node.annotation,
            "keys": node.group_ids.iter().filter_map(|id| self.find_key_index(id)).collect_vec(),
            "from": node.sources,
            "reads": node.source_lines,
            "line": output_line_index,
        })
    }
}

/// Returns the union of the `sources` at `indexes`.
fn merge_sources(indexes: &[usize], sources: &[Vec<usize>]) -> Vec<usize> {
    indexes.iter().filter_map(|&index| sources.get(index)).flatten().copied().sorted().dedup().collect()
}

fn build_input_and_map_nodes<'a>(recording: &'a Recording) -> (Vec<Node<'a>>, Vec<Node<'a>>) {
    let (mut inputs, mut outputs) = (Vec::new(), Vec::new());
    let mut previous_line_indexes = LineIndexes::new(recording.previous.map_or(&[], |previous| &previous.lines));
    for steps in recording.sample.steps.chunk_by(|a, b| a.split() == b.split()) {
        let split = steps[0].split();
        let part_file = steps.iter().find_map(|step| step.output.part_file.as_ref());
        let box_title = json!(["mapper", recording.get_mapper_number(split), part_file]);
        for step in steps {
            let is_script = step.method == Method::Script;
            let sources = if is_script { Vec::new() } else { vec![inputs.len()] };
            let template = Node { box_title: box_title.clone(), box_number: split, sources, ..Node::default() };
            let first_output_index = outputs.len();
            outputs.extend(step.output.records.iter().map(|record| Node {
                text: format_record(&record.key, &record.value),
                group_ids: vec![&record.group_id],
                records: vec![record],
                line_id: record.line_id,
                ..template.clone()
            }));
            outputs.extend(build_omission_node(step.output.omitted_record_count, "record", &template));
            outputs.extend(build_line_nodes(recording, &step.output.named_output, &template));
            if outputs.len() == first_output_index && !recording.has_asynchronous_output() {
                outputs.push(template.with_annotation(json!(["nothing"])));
            }
            if !is_script {
                inputs.push(Node {
                    box_title: json!(["file", recording.format_file_label(split)]),
                    box_number: split,
                    tag: format!("@{}", step.format_label()),
                    text: step.input.clone(),
                    group_ids: step.output.records.iter().map(|record| &record.group_id[..]).unique().collect(),
                    source_lines: step.input_id.and_then(|id| previous_line_indexes.take(id)).into_iter().collect(),
                    ..Node::default()
                });
            }
        }
    }
    (inputs, outputs)
}

fn build_combine_nodes<'a>(recording: &'a Recording, map_nodes: &[Node]) -> Vec<Node<'a>> {
    let mut nodes = Vec::new();
    for key in collect_combined_keys(recording) {
        let mut calls = key.calls.iter().map(|call| format!("{} → {}", call.values, call.result));
        let text = match key.calls.is_empty() {
            true => format_record(&key.records[0].key, &key.records[0].value),
            false => format!("{}\n{}", key.format_name(), calls.join("\n")),
        };
        let annotation = match key.output_count {
            _ if !key.is_complete => json!(["combined", key.input_count, key.output_count]),
            0 => json!(["noRecordWithKey"]),
            _ => Value::Null,
        };
        let node = Node { box_title: json!(["run", key.run]), text, annotation, ..Node::default() };
        let mut node = node.with_records(key.records, map_nodes);
        if key.output_count == 0 {
            node.records.clear();
        }
        nodes.push(node);
    }
    nodes
}

/// The nodes of the reducer's groups come first, in order.
fn build_shuffle_nodes<'a>(
    recording: &'a Recording,
    partition: usize,
    reducer: &'a SampledReducer,
    previous_column: &[Node],
) -> Vec<Node<'a>> {
    let (template, mut nodes) = (Node { box_title: json!(["reducer", partition]), ..Node::default() }, Vec::new());
    for (group_id, group) in &reducer.groups {
        let is_member = |record: &&SampledRecord| {
            record.group_id == *group_id && (!recording.setup.layout.is_partitioned || record.partition == partition)
        };
        nodes.push(Node {
            text: format!("{} {}", group.name, group.format_values(&recording.setup)),
            annotation: if group.is_complete() { Value::Null } else { json!(["values", group.count]) },
            group_ids: vec![group_id],
            ..template.clone().with_records(recording.sample.records().filter(is_member).collect(), previous_column)
        });
    }
    nodes.extend(build_omission_node(
        count_reducer_omissions(recording, partition, reducer).group_count,
        "group",
        &template,
    ));
    if nodes.is_empty() {
        nodes.push(template.with_annotation(json!(["noInput"])));
    }
    nodes
}

/// `first_group_index` is the index of the reducer's first node in the previous column.
fn build_reduce_nodes<'a>(
    recording: &Recording,
    partition: usize,
    reducer: &'a SampledReducer,
    first_group_index: usize,
) -> Vec<Node<'a>> {
    let box_title = match recording.format_part_name(partition) {
        Some(name) => json!(["file", name]),
        None => json!(["reducer", partition]),
    };
    let template = Node { box_title, ..Node::default() };
    let groups = || reducer.groups.iter().zip(first_group_index..);
    let build_method_nodes = |tag: &str, written_lines| {
        build_line_nodes(recording, written_lines, &Node { tag: tag.into(), ..template.clone() })
    };

    let mut nodes = build_method_nodes("setup", &reducer.setup_output);
    for ((group_id, group), index) in groups().filter(|_| !recording.has_asynchronous_output()) {
        let template = Node { group_ids: vec![group_id], sources: vec![index], ..template.clone() };
        nodes.extend(build_line_nodes(recording, &group.written_lines, &template));
        if group.written_lines.count == 0 {
            nodes.push(template.with_annotation(json!(["nothing"])));
        }
    }
    if let Some(script) = &reducer.script_output {
        let mut script_nodes = build_line_nodes(recording, &script.written_lines, &template);
        for (node, line) in script_nodes.iter_mut().zip(&script.written_lines.lines) {
            let matched_ids = script.find_groups(line.prefix());
            let matches = groups().filter(|((group_id, _), _)| matched_ids.contains(group_id));
            (node.group_ids, node.sources) = matches.map(|((group_id, _), index)| (&group_id[..], index)).unzip();
        }
        nodes.extend(script_nodes);
    }
    let omitted_count = count_reducer_omissions(recording, partition, reducer).output_record_count;
    nodes.extend(build_omission_node(omitted_count, recording.get_output_noun(None), &template));
    nodes.extend(build_method_nodes("cleanup", &reducer.cleanup_output));
    if nodes.is_empty() {
        nodes.push(template.with_annotation(json!(["nothing"])));
    }
    nodes
}

/// Returns a copy of `template` for each retained line, and then one node for the omitted lines.
fn build_line_nodes<'a>(recording: &Recording, written_lines: &WrittenLines, template: &Node<'a>) -> Vec<Node<'a>> {
    let nodes = written_lines.lines.iter().map(|line| Node {
        tag: [template.tag.clone()].into_iter().chain(line.format_tag()).filter(|tag| !tag.is_empty()).join(" "),
        text: line.format_text(),
        line_id: (!line.is_named_output).then(|| line.id()),
        ..template.clone()
    });
    nodes.chain(build_omission_node(written_lines.omitted_count(), recording.get_output_noun(None), template)).collect()
}

fn build_omission_node<'a>(count: u64, noun: &str, template: &Node<'a>) -> Option<Node<'a>> {
    (count > 0).then(|| template.with_annotation(json!(["more", count, noun])))
}
