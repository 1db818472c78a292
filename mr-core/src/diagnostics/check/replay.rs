//! Lets a pipe be read several times: by `--check`, and then by the job.

use std::{
    io::{self, ErrorKind, Read, Seek, SeekFrom, Write},
    path::Path,
    sync::{Arc, Mutex},
};

use mr_io::{encoding::ByteStream, sync::lock};
use tempfile::SpooledTempFile;

use crate::input::{InputFile, InputSource};

/// A longer recording spills to an anonymous temporary file.
const MAX_IN_MEMORY_BYTES: usize = 2 << 20;

/// Records the bytes that are read from a pipe. After this is dropped, the pipe's next reader must be its last.
pub(super) struct ReplayGuard(Arc<Mutex<Recording>>);

struct ReplaySource(Arc<Mutex<Recording>>);

struct Recording {
    pipe: InputFile,
    /// Opening a named pipe blocks until it has a writer, so it is deferred to the first read.
    stream: Option<ByteStream>,
    recorded_bytes: SpooledTempFile,
    len: u64,
    is_recording: bool,
    /// The error that lost bytes. Later readers fail with it, so that none treats truncated input as complete.
    failure: Option<String>,
}

impl ReplayGuard {
    /// Makes `pipe` reopenable. A large recording spills to `temp_dir`.
    pub fn new(pipe: &mut InputFile, temp_dir: &Path) -> Self {
        let recording = Arc::new(Mutex::new(Recording {
            pipe: pipe.clone(),
            stream: None,
            recorded_bytes: tempfile::spooled_tempfile_in(MAX_IN_MEMORY_BYTES, temp_dir),
            len: 0,
            is_recording: true,
            failure: None,
        }));
        pipe.set_source(Arc::new(ReplaySource(Arc::clone(&recording))));
        Self(recording)
    }
}

impl Drop for ReplayGuard {
    fn drop(&mut self) {
        lock(&self.0).is_recording = false;
    }
}

impl InputSource for ReplaySource {
    fn open(&self) -> io::Result<ByteStream> {
        Ok(Box::new(ReplayReader { recording: Arc::clone(&self.0), offset: 0 }))
    }
}

impl Recording {
    fn read_and_record(&mut self, out: &mut [u8]) -> io::Result<usize> {
        let stream = match &mut self.stream {
            Some(stream) => stream,
            empty_slot => empty_slot.insert(self.pipe.open()?.into_reader()),
        };
        let count = stream.read(out)?;
        if count == 0 && !out.is_empty() {
            // A terminal would wait for a second Ctrl-D.
            *stream = Box::new(io::empty());
        }
        if self.is_recording {
            let write_result =
                self.recorded_bytes.seek(SeekFrom::End(0)).and_then(|_| self.recorded_bytes.write_all(&out[..count]));
            write_result
                .map_err(|cause| io::Error::other(format!("--check cannot keep a copy in --temp-dir: {cause}")))?;
            self.len += count as u64;
        }
        Ok(count)
    }
}

struct ReplayReader {
    recording: Arc<Mutex<Recording>>,
    offset: u64,
}

impl Read for ReplayReader {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        let recording = &mut *lock(&self.recording);
        if let Some(failure) = &recording.failure {
            return Err(io::Error::other(failure.clone()));
        }
        let read_result = if self.offset < recording.len {
            recording.recorded_bytes.seek(SeekFrom::Start(self.offset)).and_then(|_| recording.recorded_bytes.read(out))
        } else {
            recording.read_and_record(out)
        };
        match &read_result {
            Ok(count) => self.offset += *count as u64,
            Err(error) if error.kind() == ErrorKind::Interrupted => {}
            Err(error) => recording.failure = Some(error.to_string()),
        }
        read_result
    }
}
