//! The trait of output formats. Without one, a job writes lines of text as Hadoop's `TextOutputFormat` does.

use std::io::{self, Write};

use anyhow::Result;
use mr_io::{compress::Codec, conf::Configuration};

use crate::record::{field::Field, text::read_fields};

/// Writes records to a part file, like Hadoop's `OutputFormat` with its `RecordWriter`.
///
/// Each output file has its own clone of the job's format, which receives that file's records in order. A key or a
/// value is passed as a slice of fields: several for a struct or for [`fields`](crate::fields), none for `()`, and
/// otherwise one. The output commit, `--overwrite` and `--compress` work as they do for text output.
///
/// ```
/// use std::io::Write;
/// use mr_core::{Field, OutputFormat, PartFile, Result};
///
/// #[derive(Clone)]
/// struct MarkdownTable;
///
/// impl OutputFormat for MarkdownTable {
///     fn setup(&mut self, file: &mut PartFile) -> Result<()> {
///         Ok(writeln!(file, "| key | value |\n|---|---|")?)
///     }
///
///     fn write(&mut self, key: &[Field], value: &[Field], file: &mut PartFile) -> Result<()> {
///         Ok(writeln!(file, "| {} | {} |", key[0], value[0])?)
///     }
/// }
/// ```
pub trait OutputFormat: Clone + Send + Sync + 'static {
    /// Whether the format applies [`PartFile::codec`] itself. If `false`, the engine compresses the whole file.
    const COMPRESSES_ITSELF: bool = false;

    /// Whether the files are binary. If `true`, the job refuses to write them to a terminal.
    const IS_BINARY: bool = false;

    /// Called before the first record of a file, even if the file has no records.
    fn setup(&mut self, _file: &mut PartFile) -> Result<()> {
        Ok(())
    }

    /// Writes one record to `file`, like Hadoop's `RecordWriter.write`. An error fails the job.
    fn write(&mut self, key: &[Field], value: &[Field], file: &mut PartFile) -> Result<()>;

    /// Called after the last record of a file, like Hadoop's `RecordWriter.close`.
    fn cleanup(&mut self, _file: &mut PartFile) -> Result<()> {
        Ok(())
    }
}

/// The buffered output stream of one part file, which an [`OutputFormat`] writes through [`Write`].
pub struct PartFile<'a> {
    pub(crate) bytes: &'a mut Vec<u8>,
    pub(crate) conf: &'a Configuration,
    pub(crate) codec: Option<Codec>,
    /// The total size of the input files that are not read as lines, and so may contain a SequenceFile.
    pub(crate) binary_input_size: u64,
}

impl<'a> PartFile<'a> {
    /// Returns the job's configuration.
    pub fn configuration(&self) -> &'a Configuration {
        self.conf
    }

    /// The compression codec that `--compress` selects, or `None` for uncompressed output.
    pub fn codec(&self) -> Option<Codec> {
        self.codec
    }
}

impl Write for PartFile<'_> {
    #[inline]
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.bytes.write(bytes)
    }

    #[inline]
    fn write_all(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.bytes.write_all(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// A type-erased [`OutputFormat`].
pub(crate) trait FormatWriter: Send + Sync {
    fn compresses_itself(&self) -> bool;

    fn is_binary(&self) -> bool;

    /// Returns a clone on which `setup` has been called.
    fn start(&self, file: &mut PartFile) -> Result<Box<dyn FormatWriter>>;

    /// Writes records from the front of `records`, until it is empty or the buffer of `file` holds `limit` bytes.
    fn write_records(&mut self, records: &mut &[u8], limit: usize, file: &mut PartFile) -> Result<()>;

    fn finish(&mut self, file: &mut PartFile) -> Result<()>;
}

impl<F: OutputFormat> FormatWriter for F {
    fn compresses_itself(&self) -> bool {
        F::COMPRESSES_ITSELF
    }

    fn is_binary(&self) -> bool {
        F::IS_BINARY
    }

    fn start(&self, file: &mut PartFile) -> Result<Box<dyn FormatWriter>> {
        let mut format = self.clone();
        format.setup(file)?;
        Ok(Box::new(format))
    }

    fn write_records(&mut self, records: &mut &[u8], limit: usize, file: &mut PartFile) -> Result<()> {
        let (mut key, mut value) = (Vec::new(), Vec::new());
        while !records.is_empty() && file.bytes.len() < limit {
            read_fields(records, &mut key);
            read_fields(records, &mut value);
            self.write(&key, &value, file)?;
        }
        Ok(())
    }

    fn finish(&mut self, file: &mut PartFile) -> Result<()> {
        self.cleanup(file)
    }
}
