//! A compact lookup table, built from the lines of a side file.

use std::hash::BuildHasher;

use anyhow::{Context, Result};
use foldhash::fast::RandomState;
use hashbrown::HashTable;
use mr_io::conf::Configuration;

/// Returns the key and the value of one line, or `None` to skip the line.
pub(crate) type ParseLine = fn(&str) -> Result<Option<(&str, &str)>>;

/// Calls its last argument with each key and value of a side file's text.
pub(crate) type SideIndexParser =
    Box<dyn Fn(&str, &Configuration, &mut dyn FnMut(&str, &str) -> Result<()>) -> Result<()> + Send + Sync>;

/// Returns a parser that applies `parse_line` to each line.
pub(crate) fn parse_lines(parse_line: ParseLine) -> SideIndexParser {
    Box::new(move |lines, _, add_entry| {
        for (index, line) in lines.lines().enumerate() {
            if let Some((key, value)) = parse_line(line).with_context(|| format!("line {}", index + 1))? {
                add_entry(key, value)?;
            }
        }
        Ok(())
    })
}

/// A read-only multimap from text keys to text values, built from a side file, as for a map-side (replicated) join.
/// [`Job::side_index`](crate::Job::side_index) declares one.
///
/// Its maximum size is computed from the side file in advance, so a job whose index would exceed `--memory` is rejected
/// before the index is built.
#[derive(Default)]
pub struct SideIndex {
    /// Each entry's key, followed by its value.
    text: String,
    /// Sorted by key, then by value.
    entries: Vec<Entry>,
    /// The start and end in `entries` of each distinct key.
    ranges: HashTable<(u32, u32)>,
    hasher: RandomState,
}

/// Offsets in [`SideIndex::text`].
struct Entry {
    key_start: u32,
    value_start: u32,
    end: u32,
}

impl Entry {
    #[inline]
    fn key<'a>(&self, text: &'a str) -> &'a str {
        &text[self.key_start as usize..self.value_start as usize]
    }

    #[inline]
    fn value<'a>(&self, text: &'a str) -> &'a str {
        &text[self.value_start as usize..self.end as usize]
    }
}

impl SideIndex {
    /// An upper bound on the bytes that [`Self::build`] allocates for `lines`.
    pub(crate) fn estimate_max_size(lines: &str) -> usize {
        let line_count = lines.lines().count();
        // The hash table has a power of two of buckets with one control byte each, and is at most 7/8 full.
        let table_size = (line_count * 8 / 7).next_power_of_two() * (size_of::<(u32, u32)>() + 1);
        lines.len() + line_count * size_of::<Entry>() + table_size
    }

    pub(crate) fn build(lines: &str, conf: &Configuration, parse: &SideIndexParser) -> Result<Self> {
        let mut text = String::with_capacity(lines.len());
        let mut entries = Vec::with_capacity(lines.lines().count());
        parse(lines, conf, &mut |key, value| {
            let key_start = text.len() as u32;
            text.extend([key, value]);
            let end = u32::try_from(text.len()).context("the index exceeds 4 GiB")?;
            entries.push(Entry { key_start, value_start: key_start + key.len() as u32, end });
            Ok(())
        })?;
        entries.sort_unstable_by_key(|entry| (entry.key(&text), entry.value(&text)));

        let (mut ranges, hasher) = (HashTable::with_capacity(entries.len()), RandomState::default());
        let hash_key = |&(start, _): &(u32, u32)| hasher.hash_one(entries[start as usize].key(&text));
        let mut start = 0;
        for group in entries.chunk_by(|left, right| left.key(&text) == right.key(&text)) {
            let range = (start, start + group.len() as u32);
            ranges.insert_unique(hash_key(&range), range, hash_key);
            start = range.1;
        }
        Ok(Self { text, entries, ranges, hasher })
    }

    /// Returns the values of `key` in lexicographic byte order, or `None` if `key` is absent.
    #[inline]
    pub fn get<'a>(&'a self, key: &str) -> Option<impl Iterator<Item = &'a str> + use<'a>> {
        let has_key = |&(start, _): &(u32, u32)| self.entries[start as usize].key(&self.text) == key;
        let &(start, end) = self.ranges.find(self.hasher.hash_one(key), has_key)?;
        Some(self.entries[start as usize..end as usize].iter().map(|entry| entry.value(&self.text)))
    }
}
