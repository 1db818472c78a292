//! Copies a file's bytes to a writer.

use std::{
    io::{self, BufReader, Read, Write},
    sync::mpsc,
    thread,
};

use mr_io::fs::{OpenedFile, RemoteReader};

/// Each read from HDFS is a request to a data node, so it must be large.
pub(super) const BUFFER_LEN: usize = 1 << 20;
const READ_AHEAD_BUFFER_LEN: usize = 8 << 20;

pub(super) fn copy_file(file: OpenedFile, writer: &mut dyn Write) -> io::Result<()> {
    match file {
        OpenedFile::Remote(file) if file.len() > READ_AHEAD_BUFFER_LEN as u64 => {
            copy_with_read_ahead(RemoteReader::new(file), writer)
        }
        file => copy_stream(file.into_reader(), writer),
    }
}

pub(super) fn copy_stream(reader: impl Read, writer: &mut dyn Write) -> io::Result<()> {
    io::copy(&mut BufReader::with_capacity(BUFFER_LEN, reader), writer).map(drop)
}

/// Fills one buffer on a second thread while the previous one is written.
fn copy_with_read_ahead(mut reader: RemoteReader, writer: &mut dyn Write) -> io::Result<()> {
    thread::scope(|scope| {
        let (empty_sender, empty_receiver) = mpsc::channel::<Vec<u8>>();
        let (filled_sender, filled_receiver) = mpsc::channel();
        thread::Builder::new().spawn_scoped(scope, move || {
            let initial_buffers = [(); 2].map(|()| vec![0; READ_AHEAD_BUFFER_LEN]);
            for mut buffer in initial_buffers.into_iter().chain(empty_receiver) {
                let result = reader.read(&mut buffer);
                let is_last = !matches!(result, Ok(1..));
                if filled_sender.send(result.map(|len| (buffer, len))).is_err() || is_last {
                    break;
                }
            }
        })?;
        for result in filled_receiver {
            let (buffer, len) = result?;
            writer.write_all(&buffer[..len])?;
            // The reader has terminated if it reached the end of the file.
            let _ = empty_sender.send(buffer);
        }
        Ok(())
    })
}
