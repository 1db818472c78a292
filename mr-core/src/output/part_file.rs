//! One part file, or its share of standard output.

use std::io::{self, ErrorKind, Write};

use anyhow::Result;
use mr_io::{
    compress::{Codec, Compressor},
    fs::FileWriter,
    platform::files,
};

use crate::error::JobError;

/// The resource limits for writing a part. Compression needs at least one block, regardless of them.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct PartLimits {
    pub thread_count: usize,
    pub memory: usize,
}

pub(crate) struct Part {
    file: CountingWriter,
    compressor: Option<Compressor>,
    /// The file's final path, for error messages; `None` for standard output.
    display_path: Option<String>,
}

impl Part {
    pub(super) fn new(
        file: Box<dyn FileWriter>,
        display_path: Option<String>,
        codec: Option<Codec>,
        limits: PartLimits,
    ) -> Self {
        Self {
            file: CountingWriter { file, byte_count: 0 },
            compressor: codec.map(|codec| Compressor::new(codec, limits.thread_count, limits.memory)),
            display_path,
        }
    }

    /// Writes to an uncompressed file are unbuffered, so `bytes` should be large.
    pub(crate) fn write(&mut self, bytes: &[u8]) -> Result<()> {
        let write_result = match &mut self.compressor {
            Some(compressor) => compressor.write(bytes, &mut self.file),
            None => self.file.write_all(bytes),
        };
        write_result.map_err(|cause| convert_write_error(cause, self.display_path.as_deref()))
    }

    /// Closes the part, and returns its length.
    pub(crate) fn finish(self) -> Result<u64> {
        let Self { mut file, compressor, display_path } = self;
        let result = match compressor {
            // On standard output the next part follows.
            Some(compressor) if display_path.is_none() => compressor.finish_section(&mut file),
            Some(compressor) => compressor.finish(&mut file),
            None => Ok(()),
        };
        result.and_then(|()| file.file.close()).map_err(|cause| convert_write_error(cause, display_path.as_deref()))?;
        Ok(file.byte_count)
    }
}

/// Whether the job stopped only because the reader of standard output, such as `head`, closed the pipe.
pub(crate) fn is_closed_pipe(error: &anyhow::Error) -> bool {
    matches!(error.downcast_ref(), Some(JobError::Output(cause)) if cause.is::<ClosedPipe>())
}

/// A distinct type, because a broken pipe to a DataNode is a real failure.
#[derive(Debug, thiserror::Error)]
#[error("standard output was closed")]
struct ClosedPipe;

fn convert_write_error(cause: io::Error, display_path: Option<&str>) -> anyhow::Error {
    let name = display_path.unwrap_or("to standard output");
    match cause.kind() {
        _ if display_path.is_none() && files::is_closed_pipe(&cause) => JobError::Output(ClosedPipe.into()).into(),
        ErrorKind::StorageFull | ErrorKind::QuotaExceeded => {
            anyhow::anyhow!("cannot write {name}: {cause}; free some space, or write the output elsewhere")
        }
        _ => anyhow::Error::new(cause).context(format!("cannot write {name}")),
    }
}

struct CountingWriter {
    file: Box<dyn FileWriter>,
    byte_count: u64,
}

impl Write for CountingWriter {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.file.write(bytes).inspect(|&count| self.byte_count += count as u64)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush()
    }
}
