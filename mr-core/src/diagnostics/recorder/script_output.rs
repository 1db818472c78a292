//! Samples the output of a reducer script. It cannot be attributed to groups, so its lines are matched with the sampled
//! keys by their leading text.

use itertools::Itertools;
use memchr::memmem;

use super::{
    map_recorder::DisplayedSample,
    sample::{MAX_ABRIDGED_LINES, MAX_COMPLETE_RECORDS, Selection},
    setup::Setup,
    traced_key::{TracedKey, starts_with_fields},
    written_lines::{OutputChunk, WrittenLines},
};

pub(crate) struct ScriptOutput {
    pub written_lines: WrittenLines,
    /// In descending order of length.
    patterns: Vec<KeyPattern>,
    separators: Vec<String>,
    max_lines_per_pattern: usize,
    /// This many lines are retained even if they match no pattern.
    first_line_count: usize,
}

/// The text of a sampled key or of its first fields.
struct KeyPattern {
    text: Vec<u8>,
    group_ids: Vec<Vec<u8>>,
    match_count: usize,
}

impl ScriptOutput {
    pub(super) fn new(
        partition: usize,
        sample: &DisplayedSample,
        traced_key: Option<&TracedKey>,
        setup: &Setup,
    ) -> Self {
        let mut texts_and_groups = Vec::new();
        for record in sample.records().filter(|record| record.partition == partition) {
            let key = &record.printed_key[..];
            // In a secondary sort, a script writes only the key's first fields. That identifies its groups only if all
            // the keys with those fields are in the sample.
            let first_fields = match traced_key {
                Some(traced_key) if sample.selection == Selection::TracedKey => Some(traced_key.text().as_bytes()),
                _ if sample.covers_input() => (1..key.len())
                    .map(|len| &key[..len])
                    .find(|prefix| starts_with_fields(key, prefix, &setup.field_separators)),
                _ => None,
            };
            texts_and_groups.extend(first_fields.into_iter().chain([key]).map(|text| (text, &record.group_id)));
        }
        let patterns = texts_and_groups.into_iter().unique().into_group_map().into_iter().map(|(text, group_ids)| {
            KeyPattern { text: text.into(), group_ids: group_ids.into_iter().cloned().collect(), match_count: 0 }
        });
        Self {
            written_lines: WrittenLines::default(),
            patterns: patterns.sorted_by_key(|pattern| pattern.text.len()).rev().collect(),
            separators: setup.field_separators.iter().chain([&setup.output_separator]).cloned().collect(),
            max_lines_per_pattern: if sample.is_complete { usize::MAX } else { MAX_ABRIDGED_LINES },
            first_line_count: match sample.selection {
                Selection::FirstRecords if sample.is_complete => usize::MAX,
                Selection::FirstRecords => MAX_ABRIDGED_LINES,
                _ => 0,
            },
        }
    }

    pub(super) fn add(&mut self, chunk: OutputChunk) {
        self.written_lines.add_filtered_lines(chunk, |line, retained_count| {
            let is_selected = match find_pattern_index(&self.patterns, &self.separators, line) {
                Some(index) => {
                    let pattern = &mut self.patterns[index];
                    pattern.match_count += 1;
                    pattern.match_count <= self.max_lines_per_pattern
                }
                None => retained_count < self.first_line_count,
            };
            is_selected && retained_count < MAX_COMPLETE_RECORDS
        });
    }

    /// Returns the ids of the groups whose key matches `line`.
    pub fn find_groups(&self, line: &[u8]) -> &[Vec<u8>] {
        let pattern = find_pattern_index(&self.patterns, &self.separators, line).map(|index| &self.patterns[index]);
        pattern.map_or(&[], |pattern| &pattern.group_ids)
    }

    pub fn has_matching_line(&self) -> bool {
        self.patterns.iter().any(|pattern| pattern.match_count > 0)
    }
}

/// Finds the first pattern that starts `line` and is followed by one of `separators`. In a line with a single field, as
/// Python's `print(word, count)` writes, a space is the fallback separator.
fn find_pattern_index(patterns: &[KeyPattern], separators: &[String], line: &[u8]) -> Option<usize> {
    patterns.iter().position(|pattern| starts_with_fields(line, &pattern.text, separators)).or_else(|| {
        // Streaming appends a separator to a line that has none.
        let splits_line = |separator: &String| {
            !separator.is_empty()
                && memmem::find(line, separator.as_bytes()).is_some_and(|start| start + separator.len() < line.len())
        };
        let index = patterns
            .iter()
            .position(|pattern| line.starts_with(&pattern.text) && line.get(pattern.text.len()) == Some(&b' '))?;
        (!separators.iter().any(splits_line)).then_some(index)
    })
}
