//! Writes an intermediate record of a chain, and applies the next step's [`LineCheck`]s to it.

use itertools::Itertools;

use super::LineWriter;
use crate::{
    api::LineCheck,
    record::{
        field::Field,
        text::{TextSink, ToText, read_fields},
    },
};

pub(super) struct CheckedLineWriter<'l, 'c, 'a> {
    line: &'l mut LineWriter<'c, 'a>,
    /// The offset in the line's buffer of the first byte that has not been checked.
    unchecked_start: usize,
    /// The number of tabs that [`TextSink::next_field`] has written.
    field_tab_count: usize,
    /// False while the key must stay in the buffer, for [`LineCheck::check_key`].
    may_flush: bool,
}

impl<'l, 'c, 'a> CheckedLineWriter<'l, 'c, 'a> {
    /// Writes the same bytes as [`LineWriter::write_pair`].
    pub(super) fn write_pair<K: ToText, V: ToText>(line: &'l mut LineWriter<'c, 'a>, key: K, value: V) {
        let has_separator = !K::NULL && !V::NULL;
        let start = line.text.len();
        let mut writer = Self { line, unchecked_start: start, field_tab_count: 0, may_flush: !has_separator };
        key.write_to(&mut writer);
        if has_separator {
            let separator = &writer.line.context.environment.output_separator;
            let (key_len, field_tab_count) = (writer.line.text.len() - start, writer.field_tab_count);
            writer.text(separator);
            writer
                .line
                .apply_checks(|check, text| check.check_key(&text[start..], key_len, separator, field_tab_count));
        }
        (writer.may_flush, writer.line.is_in_value) = (true, true);
        value.write_to(&mut writer);
        writer.check_line_terminators();
        if !K::NULL || !V::NULL {
            writer.text("\n");
        }
    }

    fn check_line_terminators(&mut self) {
        let start = self.unchecked_start;
        self.line.apply_checks(|check, text| check.check_line_terminators(&text[start..]));
    }
}

impl LineWriter<'_, '_> {
    /// Checks the record for a SequenceFile that starts at `record_start`, which the next step reads as a line.
    #[cold]
    pub(super) fn check_fields(&mut self, record_start: usize) {
        self.apply_checks(|check, text| {
            let (mut record, mut key, mut value) = (&text[record_start..], Vec::<Field>::new(), Vec::new());
            read_fields(&mut record, &mut key);
            read_fields(&mut record, &mut value);
            let (key_text, value_text) = (key.iter().join("\t"), value.iter().join("\t"));
            let line = format!("{key_text}\t{value_text}");
            if !key.is_empty() && !value.is_empty() {
                check.check_key(line.as_bytes(), key_text.len(), "\t", key.len() - 1)?;
            }
            check.check_line_terminators(line.as_bytes())
        });
    }

    /// Calls `run_check` with each check and the buffer. An error fails the task.
    fn apply_checks(&mut self, run_check: impl Fn(&LineCheck, &[u8]) -> anyhow::Result<()>) {
        if let Err(error) =
            self.context.environment.line_checks.iter().try_for_each(|check| run_check(check, &self.text))
        {
            self.context.fail(error);
        }
    }
}

impl TextSink for CheckedLineWriter<'_, '_, '_> {
    fn text(&mut self, text: &str) {
        self.line.text(text);
    }

    fn next_field(&mut self) {
        self.field_tab_count += 1;
        self.line.next_field();
    }

    fn raw_text(&mut self, bytes: &[u8]) {
        self.line.raw_text(bytes);
    }

    fn character(&mut self, character: char) {
        self.line.character(character);
    }

    fn integer(&mut self, is_negative: bool, magnitude: u64) {
        self.line.integer(is_negative, magnitude);
    }

    fn pause(&mut self) {
        if self.may_flush && self.line.text.len() >= self.line.context.buffer_limit {
            self.check_line_terminators();
            self.line.pause();
            self.unchecked_start = self.line.text.len();
        }
    }
}
