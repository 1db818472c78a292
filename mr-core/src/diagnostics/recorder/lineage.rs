//! Connects the displayed output of one job in a chain with the input records of the next.

use std::{collections::VecDeque, hash::BuildHasher};

use foldhash::{HashMap, quality::FixedState};
use serde_json::{Value, json};

use super::excerpt;

/// A hash of a line's file name, length and displayed excerpt. Lines with equal ids look identical on the page.
pub(crate) type LineId = u64;

/// `prefix` and `suffix` are those of [`excerpt::split_line`].
pub(super) fn hash_line_excerpt(file_name: &str, prefix: &[u8], suffix: &[u8], len: usize) -> LineId {
    FixedState::default().hash_one((file_name, prefix, suffix, len))
}

pub(super) fn hash_line(file_name: &str, line: &[u8]) -> LineId {
    let (prefix, suffix) = excerpt::split_line(line);
    hash_line_excerpt(file_name, prefix, suffix, line.len())
}

/// The displayed lines of a job's main output, which the next job's recorder samples in its input.
pub(crate) struct Lineage {
    /// The job's 1-based number in its chain.
    pub step: usize,
    /// Whether the lines derive from the records of `--trace-key`.
    pub is_traced: bool,
    /// In file order. The page identifies a line by its index here.
    pub lines: Vec<LineId>,
}

impl Lineage {
    /// Serializes it for the next program of a pipeline.
    pub fn to_json(&self) -> Value {
        json!([self.step, self.is_traced, self.lines])
    }

    pub fn from_json(text: &str) -> serde_json::Result<Self> {
        serde_json::from_str(text).map(|(step, is_traced, lines)| Self { step, is_traced, lines })
    }
}

/// Finds the indexes of lines in a [`Lineage`]. Identical lines are matched in order.
pub(crate) struct LineIndexes(HashMap<LineId, VecDeque<usize>>);

impl LineIndexes {
    pub fn new(lines: &[LineId]) -> Self {
        let mut indexes = HashMap::<_, VecDeque<_>>::default();
        for (index, &id) in lines.iter().enumerate() {
            indexes.entry(id).or_default().push_back(index);
        }
        Self(indexes)
    }

    pub fn contains(&self, id: LineId) -> bool {
        self.0.contains_key(&id)
    }

    /// Returns the first index of `id` that has not been returned before.
    pub fn take(&mut self, id: LineId) -> Option<usize> {
        self.0.get_mut(&id)?.pop_front()
    }
}
