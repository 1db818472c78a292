//! Matches map output keys against `--trace-key`, and collects suggestions if none matches.

use std::collections::BTreeSet;

use anyhow::{Result, ensure};
use memchr::memmem::Finder;

use super::{
    excerpt,
    excerpt::strip_isolates,
    fields::{Fields, count_flattened_fields},
    setup::Setup,
};
use crate::{
    record::{Schema, Slot, Type},
    util::buffer::Buffer,
};

const MAX_SUGGESTIONS: usize = 3;

/// The argument of `--trace-key`: a key or its first fields, in the output format or in the trace's notation.
pub(crate) struct TracedKey {
    text: String,
    key_type: Type,
    has_multiple_fields: bool,
    /// The text encoded as a first field, if it parses as one. This lets `5` match the key that prints as `5.0`.
    first_field: Option<Vec<u8>>,
    /// Whether the text uses the trace's notation. Only then is each key formatted in that notation, which is slow.
    has_trace_notation: bool,
    finder: Finder<'static>,
}

/// One worker's search state.
#[derive(Default)]
pub(crate) struct KeySearch {
    pub match_count: u64,
    /// Keys that contain the text, in the trace's notation.
    similar_keys: BTreeSet<String>,
    first_keys: BTreeSet<String>,
    seen_key_count: usize,
    /// The current key in the output format.
    printed_key: Buffer,
}

impl TracedKey {
    pub fn new(key_type: Type, text: &str) -> Self {
        let (schema, text, mut encoded) = (key_type.schema, strip_isolates(text), Buffer::default());
        let first_field = schema.encode_text(&text, Slot::WHOLE, &mut encoded).map(|()| encoded.to_vec());
        Self {
            key_type,
            has_multiple_fields: count_flattened_fields(schema, usize::MAX) > 1,
            first_field,
            has_trace_notation: text.contains(['(', '"', '\\', '⇥', '…']),
            finder: Finder::new(&text).into_owned(),
            text,
        }
    }

    /// Fails if the key type is a number or a Boolean, and the text is not.
    pub fn check_type(&self) -> Result<()> {
        let (schema, text) = (self.key_type.schema, &self.text);
        let is_number = schema.width().is_some_and(|width| width > 0) && !has_fields(schema);
        ensure!(self.first_field.is_some() || !is_number, "--trace-key {text} is not of the type of this job's keys");
        Ok(())
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    pub fn format_name(&self) -> String {
        excerpt::format_text(self.text.as_bytes())
    }

    /// Returns whether the encoded `key` is the traced key, and updates `search`.
    pub fn matches(&self, key: &[u8], setup: &Setup, search: &mut KeySearch) -> bool {
        search.printed_key.clear();
        (self.key_type.print)(key, &mut search.printed_key);
        let is_match = self.matches_first_field(key)
            || starts_with_fields(&search.printed_key, self.text.as_bytes(), &setup.field_separators)
            || self.matches_trace_notation(key);
        search.match_count += u64::from(is_match);
        if search.match_count == 0 && search.similar_keys.len() < MAX_SUGGESTIONS {
            search.seen_key_count += 1;
            if self.finder.find(&search.printed_key).is_some() {
                search.similar_keys.insert(setup.format_group_name(key));
            } else if search.first_keys.len() < MAX_SUGGESTIONS && search.seen_key_count <= 100 {
                search.first_keys.insert(setup.format_group_name(key));
            }
        }
        is_match
    }

    fn matches_first_field(&self, key: &[u8]) -> bool {
        let Some(field) = &self.first_field else { return false };
        if self.has_multiple_fields { key.starts_with(field) } else { key == field }
    }

    fn matches_trace_notation(&self, key: &[u8]) -> bool {
        self.has_trace_notation && {
            let fields = Fields::decode(self.key_type.schema, key);
            let format_prefix = |count| strip_isolates(&fields.split_at(count).0.to_string());
            (1..=fields.len().max(1)).any(|count| format_prefix(count) == self.text)
        }
    }
}

/// Whether `text` is `fields`, or starts with `fields` and one of `separators`.
pub(super) fn starts_with_fields(text: &[u8], fields: &[u8], separators: &[String]) -> bool {
    text.strip_prefix(fields).is_some_and(|rest| {
        rest.is_empty()
            || separators.iter().any(|separator| !separator.is_empty() && rest.starts_with(separator.as_bytes()))
    })
}

fn has_fields(schema: Schema) -> bool {
    match schema {
        Schema::Descending(inner) => has_fields(*inner),
        other => matches!(other, Schema::Struct { .. }),
    }
}

/// The merged search results of all workers.
pub(crate) struct SearchResult {
    pub key: String,
    /// How many records the mappers wrote with the key.
    pub record_count: u64,
    /// If `record_count` is 0: keys that contain the text, or arbitrary keys if there are none.
    pub suggestions: Vec<String>,
}

impl SearchResult {
    pub fn new(key: &TracedKey, searches: Vec<KeySearch>) -> Self {
        let record_count = searches.iter().map(|search| search.match_count).sum();
        let (mut similar_keys, mut first_keys) = (BTreeSet::new(), BTreeSet::new());
        for search in searches.into_iter().filter(|_| record_count == 0) {
            similar_keys.extend(search.similar_keys);
            first_keys.extend(search.first_keys);
        }
        let suggestions = if similar_keys.is_empty() { first_keys } else { similar_keys };
        Self {
            key: key.format_name(),
            record_count,
            suggestions: suggestions.into_iter().take(MAX_SUGGESTIONS).collect(),
        }
    }
}
