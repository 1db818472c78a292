//! Hadoop's SequenceFiles as a job's output.

use std::marker::PhantomData;

use anyhow::{Context, Result, bail};
use mr_io::sequence_file::{CompressionType, WritableClass, WritableValue, Writer};

use crate::{
    api::{OutputFormat, PartFile},
    record::{SequenceType, Text, field::Field},
};

/// Writes SequenceFiles of `K` keys and `V` values, like Hadoop's `SequenceFileOutputFormat`:
/// `.output_format(SequenceFileOutputFormat::<Text, i64>::default())`.
///
/// With `--compress` it uses block compression, unless `mapreduce.output.fileoutputformat.compress.type` is `RECORD` or
/// `NONE`.
///
/// The sync marker is a hash of the first records and, in a long file from input other than lines, of the input's size.
/// A record that contains the marker fails the job, because Hadoop would misread the file.
pub struct SequenceFileOutputFormat<K, V> {
    writer: Option<Writer>,
    classes: [WritableClass; 2],
    /// The current key and value, serialized.
    serialized_fields: [Vec<u8>; 2],
    types: PhantomData<fn(K, V)>,
}

impl<K: SequenceType, V: SequenceType> Default for SequenceFileOutputFormat<K, V> {
    fn default() -> Self {
        let classes = [K::CLASS, V::CLASS].map(|name| WritableClass::from_class_name(name).expect("a basic Writable"));
        Self { writer: None, classes, serialized_fields: Default::default(), types: PhantomData }
    }
}

impl SequenceFileOutputFormat<Text, Text> {
    /// Creates a format for classes that are known only at run time. `key_class` and `value_class` are fully qualified
    /// names of Hadoop's basic Writables, such as `org.apache.hadoop.io.LongWritable`. Any other class is an error.
    pub fn with_classes(key_class: &str, value_class: &str) -> Result<Self> {
        let find_class =
            |name| WritableClass::from_class_name(name).with_context(|| format!("unsupported class {name}"));
        Ok(Self { classes: [find_class(key_class)?, find_class(value_class)?], ..Self::default() })
    }
}

impl<K, V> Clone for SequenceFileOutputFormat<K, V> {
    fn clone(&self) -> Self {
        Self {
            writer: self.writer.clone(),
            classes: self.classes,
            serialized_fields: Default::default(),
            types: PhantomData,
        }
    }
}

impl<K: SequenceType, V: SequenceType> OutputFormat for SequenceFileOutputFormat<K, V> {
    const COMPRESSES_ITSELF: bool = true;
    const IS_BINARY: bool = true;

    fn setup(&mut self, file: &mut PartFile) -> Result<()> {
        const COMPRESSION_TYPE_KEY: &str = "mapreduce.output.fileoutputformat.compress.type";
        let layout = match &*file.configuration().get(COMPRESSION_TYPE_KEY).unwrap_or("BLOCK").trim().to_uppercase() {
            "BLOCK" => Some(CompressionType::Block),
            "RECORD" => Some(CompressionType::Record),
            "NONE" => None,
            other => bail!("{COMPRESSION_TYPE_KEY}={other}: expected BLOCK, RECORD or NONE"),
        };
        let [key_class, value_class] = self.classes.map(WritableClass::class_name);
        // An input that includes an earlier output differs in size from the input of that output.
        self.writer = Some(Writer::new(&key_class, &value_class, file.codec().zip(layout), file.binary_input_size));
        Ok(())
    }

    fn write(&mut self, key: &[Field], value: &[Field], file: &mut PartFile) -> Result<()> {
        for ((fields, class), buffer) in [key, value].into_iter().zip(self.classes).zip(&mut self.serialized_fields) {
            buffer.clear();
            match fields {
                [] => class.encode(WritableValue::Null, buffer)?,
                [field @ (Field::Text(_) | Field::RawText(_) | Field::Bytes(_))] => {
                    class.encode(field.to_writable(), buffer)?
                }
                // Any displayable value can be written as a `Text`, as in a mapper.
                _ if class == WritableClass::Text => {
                    class.encode(WritableValue::Text(&itertools::join(fields, "\t")), buffer)?;
                }
                [field] => class.encode(field.to_writable(), buffer)?,
                _ => bail!("a {class:?} cannot hold {} fields", fields.len()),
            }
        }
        let [key, value] = &self.serialized_fields;
        Ok(self.writer.as_mut().context("setup has not been called")?.append(key, value, file)?)
    }

    fn cleanup(&mut self, file: &mut PartFile) -> Result<()> {
        Ok(self.writer.as_mut().context("setup has not been called")?.finish(file)?)
    }
}
