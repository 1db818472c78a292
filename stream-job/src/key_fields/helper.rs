//! The equivalent of Hadoop's `KeyFieldHelper`: it parses `-k` options, and finds their byte ranges in a key.

use std::{ops::Range, sync::Arc};

use mr_core::{Configuration, Context, Result, ensure};

use crate::{once_note::OnceNote, separator::find_separator};

const SEPARATOR_KEY: &str = "mapreduce.map.output.key.field.separator";
const KEY_FIELD_COUNT: &str = "stream.num.map.output.key.fields";

/// One `-kF[.C][nr][,F[.C][nr]]` option. Field and byte positions are 1-based.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct KeySpec {
    first_field: usize,
    first_byte: usize,
    /// 0 for the end of the key.
    last_field: usize,
    /// 0 for the end of the field.
    last_byte: usize,
    pub is_numeric: bool,
    pub is_reversed: bool,
}

const WHOLE_KEY: KeySpec =
    KeySpec { first_field: 1, first_byte: 1, last_field: 0, last_byte: 0, is_numeric: false, is_reversed: false };

#[derive(Clone)]
pub struct KeyFieldHelper {
    pub specs: Vec<KeySpec>,
    separator: Vec<u8>,
    /// The value of `stream.num.map.output.key.fields`, for the note about a missing field.
    key_field_count: usize,
    missing_field_note: Arc<OnceNote>,
}

impl KeyFieldHelper {
    /// Returns `None` if `options` is empty.
    pub fn new(options: &str, conf: &Configuration) -> Result<Option<Self>> {
        if options.is_empty() {
            return Ok(None);
        }
        let separator = conf.get(SEPARATOR_KEY).unwrap_or("\t");
        ensure!(!separator.is_empty(), "{SEPARATOR_KEY} cannot be empty");
        Ok(Some(Self {
            specs: parse_options(options)?,
            separator: separator.into(),
            key_field_count: conf.parse::<i32>(KEY_FIELD_COUNT)?.unwrap_or(1).max(1) as usize,
            missing_field_note: Arc::new(OnceNote::new()),
        }))
    }

    /// Returns the byte range of `key` that `spec` selects, or `None` if `key` ends before it.
    pub fn find_range(&self, key: &[u8], spec: &KeySpec) -> Option<Range<usize>> {
        let Some(first_field) = self.find_field(key, spec.first_field) else {
            self.warn_missing_field(spec.first_field);
            return None;
        };
        let start = first_field.start + spec.first_byte - 1;
        let last_field = if spec.last_field == 0 { None } else { self.find_field(key, spec.last_field) };
        let end = match last_field {
            Some(field) if spec.last_byte == 0 => field.end,
            Some(field) => field.start + spec.last_byte,
            None => key.len(),
        };
        (start < key.len()).then(|| start..end.clamp(start, key.len()))
    }

    #[cold]
    fn warn_missing_field(&self, number: usize) {
        self.missing_field_note.log_once(|| {
            let count = self.key_field_count;
            let advice = match count < number {
                true => format!("set -D {KEY_FIELD_COUNT}={number}"),
                false => "check that the mapper writes that many fields, with that separator".into(),
            };
            log::warn!(
                "-k{number} selects field {number}, which is missing from a map output key: a key has at most \
                 {KEY_FIELD_COUNT}={count} fields of its line, and -k splits it at {SEPARATOR_KEY}={:?}; {advice}",
                String::from_utf8_lossy(&self.separator)
            );
        });
    }

    /// Returns the byte range of the 1-based field `number`. As in Hadoop, the search resumes at a separator's second
    /// byte while the offset advances by its full length, so a multi-byte separator shifts the later fields.
    fn find_field(&self, key: &[u8], number: usize) -> Option<Range<usize>> {
        let find = |rest: &[u8]| find_separator(rest, &self.separator);
        let (mut rest, mut start) = (key, 0);
        for _ in 1..number {
            let length = find(rest)?;
            rest = &rest[length + 1..];
            start += length + self.separator.len();
        }
        Some(start..start + find(rest).unwrap_or(rest.len()))
    }
}

fn parse_options(options: &str) -> Result<Vec<KeySpec>> {
    let (mut specs, mut global_spec) = (Vec::new(), WHOLE_KEY);
    let mut words = options.split_ascii_whitespace();
    while let Some(word) = words.next() {
        if let Some(rest) = word.strip_prefix("-k") {
            let text = if rest.is_empty() { words.next().unwrap_or_default() } else { rest };
            specs.push(
                parse_spec(text).with_context(|| format!("-k{text} is not of the form -kF[.C][nr][,F[.C][nr]]"))?,
            );
        } else if matches!(word, "-n" | "-r" | "-nr") {
            global_spec.is_numeric |= word.contains('n');
            global_spec.is_reversed |= word.contains('r');
        } else {
            log::warn!("the key option {word} has no effect, as in Hadoop, which supports only -k, -n, -r and -nr");
        }
    }
    for spec in specs.iter_mut().filter(|spec| !spec.is_numeric && !spec.is_reversed) {
        (spec.is_numeric, spec.is_reversed) = (global_spec.is_numeric, global_spec.is_reversed);
    }
    Ok(if specs.is_empty() { vec![global_spec] } else { specs })
}

fn parse_spec(text: &str) -> Option<KeySpec> {
    let (first, last) = text.split_once(',').unwrap_or((text, "0"));
    let (first_field, first_byte) = parse_position(first, 1).filter(|(_, byte)| *byte > 0)?;
    let (last_field, last_byte) = parse_position(last, 0)?;
    let (is_numeric, is_reversed) = (text.contains('n'), text.contains('r'));
    Some(KeySpec { first_field, first_byte, last_field, last_byte, is_numeric, is_reversed })
}

/// Parses `F[.C][nr]` into a field number and a byte position.
fn parse_position(text: &str, default_byte: usize) -> Option<(usize, usize)> {
    let parse_number = |digits: &str| digits.parse::<u32>().ok().map(|number| number as usize);
    let position = text.trim_end_matches(['n', 'r']);
    match position.split_once('.') {
        Some((field, byte)) => Some((parse_number(field)?, parse_number(byte)?)),
        None => Some((parse_number(position)?, default_byte)),
    }
}
