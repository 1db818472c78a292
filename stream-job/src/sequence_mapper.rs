//! The identity mapper for `SequenceFileInputFormat`, whose keys keep the order and the hash of their Writable class.

use std::{borrow::Cow, sync::Arc};

use mr_core::{Configuration, Fatal, Field, InputFormat, MapContext, Mapper, Record, RecordKind, Result, anyhow};

use crate::{
    input_format::StreamInputFormat,
    key_order::KeyOrder,
    once_note::OnceNote,
    plan::{Plan, ReducerKind},
    record_types::{JOB_OUTPUT_CLASS_KEYS, MAP_OUTPUT_CLASS_KEYS, RecordTypes},
    writable::WritableKind,
};

/// Reads the keys and values of a SequenceFile with their types.
#[derive(Default)]
pub struct FieldInputFormat;

impl InputFormat for FieldInputFormat {
    type Key<'a> = Field<'a>;
    type Value<'a> = Field<'a>;

    fn record_kind(&self, _: &Configuration) -> Result<RecordKind> {
        Ok(RecordKind::SequenceFile)
    }

    fn read(&self, record: Record, mut map: impl FnMut(Field, Field) -> Result<()>) -> Result<()> {
        let (key, value) = record.sequence_fields()?;
        map(key, value)
    }
}

/// The kinds of a key and a value. `None` denotes an unsupported class.
type RecordKinds = [Option<WritableKind>; 2];

#[derive(Clone)]
pub struct SequenceMapper<O> {
    order: O,
    /// The declared kinds of the map output. `None` in a map-only job.
    map_output_kinds: Option<RecordKinds>,
    mismatch_note: Arc<OnceNote>,
    /// The declared kinds of the output SequenceFile. `None` unless the input records are written to it unchanged.
    output_kinds: Option<RecordKinds>,
    requires_text_keys: bool,
    /// The output separator, if the input records go to a text file. The mapper then prepends it to the value, and the
    /// engine adds none, because `TextOutputFormat` omits the separator beside a `NullWritable`.
    separator: Option<Vec<u8>>,
}

impl<O> SequenceMapper<O> {
    pub fn new(plan: &Plan, order: O) -> Self {
        let to_kinds = |types: RecordTypes| types.as_array().map(WritableKind::from_class);
        let stores_records = plan.reducer_kind == ReducerKind::Identity && plan.writes_sequence_files;
        let separator = plan.conf.get("mapreduce.output.textoutputformat.separator").unwrap_or("\t");
        Self {
            order,
            map_output_kinds: (plan.reducer_count > 0)
                .then(|| to_kinds(RecordTypes::get_declared_map_output_types(plan))),
            mismatch_note: Arc::new(OnceNote::new()),
            output_kinds: stores_records.then(|| to_kinds(RecordTypes::get_declared_job_output_types(plan))),
            requires_text_keys: plan.comparator.is_some()
                || plan.combiner.is_some()
                || plan.reducer_kind == ReducerKind::Aggregate,
            separator: writes_separator(plan).then(|| separator.into()),
        }
    }

    fn check_kinds(&self, kinds: [WritableKind; 2]) -> Result<()> {
        let find_mismatch = |expected: Option<RecordKinds>| {
            let expected = expected?;
            (0..2).find(|&index| expected[index] != Some(kinds[index]))
        };
        if self.requires_text_keys && kinds[0] != WritableKind::Text {
            let classes = kinds[0].describe_classes();
            let error =
                anyhow!("a comparator, a combiner or aggregate needs Text keys, not {classes}; add -mapper cat");
            return Err(Fatal(error).into());
        }
        if let Some(index) = find_mismatch(self.output_kinds) {
            let (key, classes) = (JOB_OUTPUT_CLASS_KEYS[index], kinds[index].describe_classes());
            return Err(Fatal(anyhow!("{key} must be the class in the input file, which is {classes}")).into());
        }
        if let Some(index) = find_mismatch(self.map_output_kinds) {
            self.mismatch_note.log_once(|| {
                let (key, classes) = (MAP_OUTPUT_CLASS_KEYS[index], kinds[index].describe_classes());
                log::warn!("Hadoop fails this job with a type mismatch, unless {key} is the input's class: {classes}");
            });
        }
        Ok(())
    }
}

/// Whether the job has a [`SequenceMapper`] that writes the output separator itself.
pub fn writes_separator(plan: &Plan) -> bool {
    plan.has_typed_records()
        && plan.reducer_kind == ReducerKind::Identity
        && plan.combiner.is_none()
        && !plan.writes_sequence_files
}

impl<O: KeyOrder> Mapper for SequenceMapper<O> {
    type Input = FieldInputFormat;
    type Key = O::Key;
    type Value = O::Value;

    fn map(&mut self, key: Field, value: Field, context: &mut MapContext<Self>) -> Result<()> {
        self.check_kinds([key, value].map(WritableKind::from_field))?;
        let [key_text, value_text] = match (&self.separator, key, value) {
            (None, ..) => [key, value].map(|field| StreamInputFormat::SequenceFile.encode_field_bytes(field)),
            (Some(_), Field::Null, Field::Null) => return Ok(()),
            (Some(_), Field::Null, _) | (Some(_), _, Field::Null) => [key, value].map(format_field),
            (Some(separator), ..) => [format_field(key), [separator, &*format_field(value)].concat().into()],
        };
        let (key, value) = self.order.encode_typed_record(key, &key_text, &value_text);
        context.write(key, value);
        Ok(())
    }
}

/// Returns what `TextOutputFormat` writes for `field`.
fn format_field(field: Field<'_>) -> Cow<'_, [u8]> {
    match field {
        Field::Text(text) => text.as_bytes().into(),
        Field::RawText(bytes) => bytes.into(),
        other => other.to_string().into_bytes().into(),
    }
}
