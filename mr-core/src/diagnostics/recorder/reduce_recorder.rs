//! Records the reduce phase: the groups of the sampled keys, and the reducers' other output.

use std::{collections::BTreeMap, sync::Mutex};

use foldhash::HashSet;
use mr_io::sync::lock;

use super::{
    excerpt::{MAX_KEY_BYTES, fingerprint_key},
    fields::{Fields, format_record},
    map_recorder::DisplayedSample,
    sample::{MAX_ABRIDGED_LINES, MAX_ABRIDGED_VALUES, MAX_COMPLETE_RECORDS, Selection},
    script_output::ScriptOutput,
    setup::Setup,
    traced_key::TracedKey,
    written_lines::{OutputChunk, WrittenLines},
};
use crate::{exec::ReduceStep, job::settings::ResolvedJob, shuffle::KeyRange};

/// Up to this many reducers are all displayed. Of more, only those with displayed groups or output are.
const MAX_LISTED_REDUCERS: usize = 12;
/// A combiner can write more keys and values than it reads, and a reducer more lines, so that even a complete sample
/// needs a limit on each.
const MAX_DISPLAYED_ITEMS: usize = 3 * MAX_COMPLETE_RECORDS;
/// A group's records may be on disk, and reading them counts against the memory limit.
const MAX_BYTES_PER_GROUP: usize = 64 << 10;

/// One call of `reduce`.
pub(crate) struct Group {
    pub name: String,
    /// The first of the group's `count` records.
    pub records: Vec<(Fields, Fields)>,
    pub count: u64,
    pub written_lines: WrittenLines,
}

impl Group {
    pub fn is_complete(&self) -> bool {
        self.count == self.records.len() as u64
    }

    /// Formats the values as a list. In a secondary sort, each value is preceded by the key's non-grouping fields. If a
    /// comparator treats different keys as equal, it is preceded by the whole key.
    pub fn format_values(&self, setup: &Setup) -> String {
        let has_multiple_keys = self.records.iter().any(|(key, _)| *key != self.records[0].0);
        let format_entry = |(key, value): &(Fields, Fields)| match setup.grouping_field_count {
            Some(count) if count < key.len() => format_record(&key.split_at(count).1, value),
            None if has_multiple_keys => format_record(key, value),
            _ => value.to_string(),
        };
        let entries: Vec<_> = self.records.iter().map(format_entry).collect();
        format!("[{}{}]", entries.join(", "), if self.is_complete() { "" } else { ", …" })
    }
}

/// The displayed calls of one reducer.
#[derive(Default)]
pub(crate) struct SampledReducer {
    pub setup_output: WrittenLines,
    /// Keyed by fingerprint.
    pub groups: BTreeMap<Vec<u8>, Group>,
    pub cleanup_output: WrittenLines,
    /// Holds all the output if the job has asynchronous output.
    pub script_output: Option<ScriptOutput>,
}

impl SampledReducer {
    /// In file order.
    pub fn outputs(&self) -> impl Iterator<Item = &WrittenLines> {
        let group_outputs = self.groups.values().map(|group| &group.written_lines);
        let script_output = self.script_output.as_ref().map(|script| &script.written_lines);
        [&self.setup_output].into_iter().chain(group_outputs).chain([&self.cleanup_output]).chain(script_output)
    }
}

/// State shared by all workers, which exists once the map phase is over.
pub(super) struct ReduceRecorder {
    pub sample: DisplayedSample,
    /// The fingerprints of the sampled records' groups.
    group_ids: HashSet<Vec<u8>>,
    /// The prefix of each such group's keys in a sorted run.
    sorted_key_prefixes: Vec<Vec<u8>>,
    /// Keyed by partition. Each has its own lock, since every line of its script is searched for keys.
    scripts: BTreeMap<usize, Mutex<ScriptOutput>>,
    state: Mutex<RecordedReducers>,
}

#[derive(Default)]
struct RecordedReducers {
    /// Keyed by partition.
    reducers: BTreeMap<usize, SampledReducer>,
    group_count: usize,
    value_count: usize,
    line_count: usize,
}

impl ReduceRecorder {
    pub fn new(sample: DisplayedSample, job: &ResolvedJob, traced_key: Option<&TracedKey>, setup: &Setup) -> Self {
        let mut recorded_reducers = RecordedReducers::default();
        if job.reducer_count <= MAX_LISTED_REDUCERS && sample.selection != Selection::TracedKey {
            recorded_reducers
                .reducers
                .extend((0..job.reducer_count).map(|partition| (partition, SampledReducer::default())));
        }
        let (mut group_ids, mut sorted_key_prefixes, mut scripts) = (HashSet::default(), Vec::new(), BTreeMap::new());
        for record in sample.records() {
            let start = &record.group_id[..record.group_id.len().min(MAX_KEY_BYTES)];
            sorted_key_prefixes.push(setup.layout.sorted_key(record.partition, start));
            group_ids.insert(record.group_id.clone());
        }
        if job.spec.extension.has_asynchronous_output && job.reducer_count > 0 {
            for partition in
                recorded_reducers.reducers.keys().copied().chain(sample.records().map(|record| record.partition))
            {
                scripts
                    .entry(partition)
                    .or_insert_with(|| ScriptOutput::new(partition, &sample, traced_key, setup).into());
            }
        }
        Self { sample, group_ids, sorted_key_prefixes, scripts, state: recorded_reducers.into() }
    }

    /// Whether groups without a sampled record are observed too. A spill combiner can write new keys.
    fn observes_all_groups(&self) -> bool {
        self.sample.covers_input() && lock(&self.state).group_count < MAX_DISPLAYED_ITEMS
    }

    pub fn should_observe_range(&self, range: &KeyRange) -> bool {
        self.observes_all_groups() || self.sorted_key_prefixes.iter().any(|start| range.may_contain(start))
    }

    pub fn should_observe_group(&self, key: &[u8], setup: &Setup) -> bool {
        self.group_ids.contains(&*fingerprint_key(setup.layout.group(key))) || self.observes_all_groups()
    }

    /// Returns the limit on one step's items, of which `recorded_count` have been recorded in other steps.
    fn compute_limit(&self, recorded_count: usize, abridged_limit: usize) -> usize {
        let capacity = if self.sample.is_complete { MAX_DISPLAYED_ITEMS.saturating_sub(recorded_count) } else { 0 };
        capacity.max(abridged_limit)
    }

    /// Appends `chunk` to the `output` of the current step.
    pub fn add_step_output(&self, output: &mut WrittenLines, chunk: OutputChunk) {
        let max_lines = self.compute_limit(lock(&self.state).line_count, MAX_ABRIDGED_LINES);
        output.add(chunk, max_lines);
    }

    /// Returns `None` if the script of `partition` is not displayed.
    pub fn get_script_output(&self, partition: usize) -> Option<&Mutex<ScriptOutput>> {
        self.scripts.get(&partition)
    }

    /// Records a `step` that wrote `output`.
    pub fn add_step(&self, partition: usize, step: ReduceStep, output: WrittenLines, setup: &Setup) {
        let state = &mut *lock(&self.state);
        let ReduceStep::Group { records, count } = step else {
            let has_capacity = self.sample.covers_input() && state.line_count < MAX_DISPLAYED_ITEMS;
            let has_sampled_key = || self.sample.records().any(|record| record.partition == partition);
            if output.count > 0 && (has_capacity || state.reducers.contains_key(&partition) || has_sampled_key()) {
                state.line_count += output.lines.len();
                let reducer = state.reducers.entry(partition).or_default();
                match step {
                    ReduceStep::Setup => reducer.setup_output = output,
                    _ => reducer.cleanup_output = output,
                }
            }
            return;
        };
        if count == 0 || state.group_count >= MAX_DISPLAYED_ITEMS {
            return;
        }
        let offsets = setup.layout.run_framing().iter_offsets(records);
        let first_records: Vec<_> = (offsets.take_while(|(start, _)| *start < MAX_BYTES_PER_GROUP))
            .take(self.compute_limit(state.value_count, MAX_ABRIDGED_VALUES))
            .map(|(_, offsets)| (setup.layout.split_key(&records[offsets.key()]).1, &records[offsets.value()]))
            .collect();
        state.group_count += 1;
        state.value_count += first_records.len();
        state.line_count += output.lines.len();
        let (first_key, first_value) = first_records[0];
        let group = Group {
            name: setup.format_group_name(setup.display_types.project_record(first_key, first_value).0),
            records: first_records.into_iter().map(|(key, value)| setup.decode_fields(key, value)).collect(),
            count,
            written_lines: output,
        };
        let group_id = fingerprint_key(setup.layout.group(first_key)).into();
        state.reducers.entry(partition).or_default().groups.insert(group_id, group);
    }

    /// Returns the sample, and the displayed reducers keyed by partition.
    pub fn finish(self) -> (DisplayedSample, BTreeMap<usize, SampledReducer>) {
        let mut reducers = std::mem::take(&mut lock(&self.state).reducers);
        for (partition, script) in self.scripts {
            reducers.entry(partition).or_default().script_output = script.into_inner().ok();
        }
        (self.sample, reducers)
    }
}
