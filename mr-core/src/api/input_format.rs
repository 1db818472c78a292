//! The trait of input formats. The built-in implementations are in `formats`.

use std::{num::NonZeroUsize, sync::Arc};

use anyhow::Result;
use mr_io::conf::Configuration;

use super::{CsvDialect, Record};
use crate::record::RecordTypes;

/// Defines how files are divided into splits and records, and converts each record to a mapper's input key and value,
/// like Hadoop's `InputFormat` with its `RecordReader`.
///
/// The engine reads the files, on every core and within the memory limit. This format reads `name,age` lines, and skips
/// a header:
///
/// ```
/// use mr_core::{InputFormat, Record, Result, bail};
///
/// #[derive(Default)]
/// struct AgeInputFormat;
///
/// impl InputFormat for AgeInputFormat {
///     type Key<'a> = &'a str;
///     type Value<'a> = u32;
///
///     fn read(&self, record: Record, mut map: impl FnMut(&str, u32) -> Result<()>) -> Result<()> {
///         match record.text()?.split_once(',') {
///             Some(("name", "age")) => Ok(()),
///             Some((name, age)) => map(name, age.parse()?),
///             None => bail!("expected a name, a comma and an age"),
///         }
///     }
/// }
/// ```
pub trait InputFormat: Default + Send + Sync + 'static {
    /// The input key type: the `key` parameter of [`Mapper::map`](crate::Mapper::map).
    type Key<'a>;
    /// The input value type: the `value` parameter of [`Mapper::map`](crate::Mapper::map).
    type Value<'a>;

    /// Returns how records are delimited. The default is one record per line.
    fn record_kind(&self, _conf: &Configuration) -> Result<RecordKind> {
        Ok(RecordKind::Line)
    }

    /// Returns how a file is divided into input splits. The default is by size. Only uncompressed files of lines, CSV
    /// or fixed-length records are splittable; any other file is one split.
    fn splitting(&self, _conf: &Configuration) -> Result<Splitting> {
        Ok(Splitting::BySize)
    }

    /// Whether [`Self::read`] splits each line at the key-value separator.
    #[doc(hidden)]
    fn splits_at_separator(&self) -> bool {
        false
    }

    /// Parses `record`, and calls `map` with its key and value. Returning without a call skips the record. An error
    /// makes it a bad record, which fails the job unless `--skip-bad-records` is set.
    fn read(&self, record: Record, map: impl FnMut(Self::Key<'_>, Self::Value<'_>) -> Result<()>) -> Result<()>;
}

/// Returns the length of the record at the start of a byte slice, or `None` if the record extends past the slice. Any
/// bytes that remain at the end of a file are its last record.
pub type RecordLen = Arc<dyn Fn(&[u8]) -> Option<usize> + Send + Sync>;

/// How the records of a file are delimited.
#[derive(Clone)]
#[non_exhaustive]
pub enum RecordKind {
    /// A line of text, from a file that is decompressed and decoded if necessary.
    Line,
    /// Like [`Self::Line`], but NUL is an ordinary character. This is for the output of other jobs.
    LineWithNuls,
    /// A line of any bytes, as Hadoop reads it: NULs and invalid UTF-8 are kept.
    ///
    /// Where Hadoop would misread the file, it is treated as for [`Self::Line`], with a note: compression is detected
    /// by signature, UTF-16 by its byte-order mark, and the byte-order marks of concatenated files are removed.
    /// A file of a known binary format, such as a SequenceFile or a zip archive, is a bad record.
    RawLine,
    /// A record of [`CsvInputFormat`](crate::CsvInputFormat): a line, or several if a quoted cell spans them.
    Csv(CsvDialect),
    /// A binary record of the given length in bytes. Compression is detected only by the file extension.
    FixedLength(NonZeroUsize),
    /// The text from a start tag through the next end tag, in a file that is decompressed and decoded if necessary.
    Tagged {
        /// Nonempty literal text.
        start_tag: String,
        /// Nonempty literal text.
        end_tag: String,
    },
    /// A whole file as it is stored, even if it is compressed or empty.
    WholeFile,
    /// A record of a Hadoop SequenceFile, for [`SequenceFileInputFormat`](crate::SequenceFileInputFormat).
    SequenceFile,
    /// Records delimited by the function, in a file that is decompressed and decoded if necessary.
    Text(RecordLen),
    /// Records delimited by the function, in a file's raw bytes. Compression is detected only by the file extension.
    Binary(RecordLen),
    /// A record for [`TypedInputFormat`](crate::TypedInputFormat).
    #[doc(hidden)]
    Typed(RecordTypes),
}

/// How a file is divided into input splits, each of which is the input of one map task.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Splitting {
    /// Each split has the split size, which defaults to the file's block size, as in Hadoop's `FileInputFormat`.
    BySize,
    /// Each split has the given number of records, as in Hadoop's `NLineInputFormat`. A file's last may have fewer.
    ByRecords(u64),
    /// Each file is one split, like Hadoop's `isSplitable` returning `false`.
    Never,
}
