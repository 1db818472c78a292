//! One thread for each of a script's three pipes.
//!
//! Only these threads block on a pipe, and they all send events to one channel. The task therefore services whichever
//! pipe the script blocks on, which prevents deadlock.

use std::{
    io::{self, ErrorKind, Read, Write},
    process::{ChildStderr, ChildStdin, ChildStdout},
    sync::mpsc::{self, Receiver, Sender, SyncSender},
    thread,
    time::Duration,
};

use crate::platform::pipe;

/// The size of Hadoop's buffer for a script's input, and of one read here.
pub const CHUNK_BYTES: usize = 128 << 10;
const DEFAULT_PIPE_BYTES: usize = 64 << 10;
const LARGE_PIPE_BYTES: usize = 512 << 10;
/// Scripts read and write a few KiB at a time. Sleeping for this interval avoids one thread wakeup for each operation.
const POLL_INTERVAL: Duration = Duration::from_millis(1);

pub enum InputChunk {
    Full(Vec<u8>),
    /// The final chunk. As in Hadoop, a script may leave it unread.
    Last(Vec<u8>),
}

pub enum Event {
    /// Bytes from standard output. An empty vector signals EOF.
    Stdout(Vec<u8>),
    /// Bytes from standard error. An empty vector signals EOF.
    Stderr(Vec<u8>),
    ReadFailed(io::Error),
    /// The script has consumed more input.
    Progress,
    /// A full chunk has been written to the pipe. Holds its buffer, for reuse.
    ChunkWritten(Vec<u8>),
    StdinClosed {
        was_consumed: bool,
    },
}

/// Spawns the three threads. They exit once the script has exited or the channels are dropped.
pub fn spawn_threads(
    stdin: ChildStdin,
    stdout: ChildStdout,
    stderr: ChildStderr,
) -> io::Result<(Sender<InputChunk>, Receiver<Event>)> {
    let ((input_sender, chunk_receiver), (event_sender, event_receiver)) = (mpsc::channel(), mpsc::sync_channel(4));
    let (stdout_sender, stderr_sender) = (event_sender.clone(), event_sender.clone());
    let create_builder = || thread::Builder::new().stack_size(128 << 10);
    create_builder().spawn(move || write_input(stdin, &chunk_receiver, &event_sender))?;
    create_builder().spawn(move || {
        read_output(stdout, |pipe| pipe::set_capacity(pipe, LARGE_PIPE_BYTES), Event::Stdout, &stdout_sender)
    })?;
    create_builder().spawn(move || read_output(stderr, |_| false, Event::Stderr, &stderr_sender))?;
    Ok((input_sender, event_receiver))
}

fn write_input(mut stdin: ChildStdin, chunk_receiver: &Receiver<InputChunk>, event_sender: &SyncSender<Event>) {
    let mut is_resized = false;
    for chunk in chunk_receiver {
        match chunk {
            InputChunk::Full(bytes) => {
                is_resized = is_resized || pipe::set_capacity(&stdin, LARGE_PIPE_BYTES);
                if !wait_for_drain(&stdin, LARGE_PIPE_BYTES - CHUNK_BYTES * 3 / 2, event_sender)
                    || stdin.write_all(&bytes).is_err()
                {
                    break;
                }
                let _ = event_sender.send(Event::ChunkWritten(bytes));
            }
            // The enlarged pipe must not let a script leave more input unread than it could in Hadoop.
            InputChunk::Last(_) if !wait_for_drain(&stdin, DEFAULT_PIPE_BYTES, event_sender) => break,
            InputChunk::Last(bytes) => {
                let _ = event_sender.send(Event::StdinClosed { was_consumed: true });
                let _ = stdin.write_all(&bytes);
                return;
            }
        }
    }
    let _ = event_sender.send(Event::StdinClosed { was_consumed: false });
}

/// Waits until at most `max_unread_bytes` are unread in `stdin`, and returns `true`. Returns `false` if the script
/// closes the pipe first.
fn wait_for_drain(stdin: &ChildStdin, max_unread_bytes: usize, event_sender: &SyncSender<Event>) -> bool {
    let (mut previous_unread_bytes, mut backoff) = (usize::MAX, POLL_INTERVAL);
    loop {
        // The order matters: a script may read the remaining input and exit between the two calls.
        let (has_reader, unread_bytes) = (pipe::has_reader(stdin), pipe::count_unread_bytes(stdin));
        if unread_bytes <= max_unread_bytes || !has_reader {
            return unread_bytes <= max_unread_bytes;
        }
        if unread_bytes == previous_unread_bytes {
            backoff = (2 * backoff).min(16 * POLL_INTERVAL);
        } else if backoff > POLL_INTERVAL {
            let _ = event_sender.try_send(Event::Progress);
        }
        previous_unread_bytes = unread_bytes;
        thread::sleep(backoff);
    }
}

fn read_output<P: Read>(
    mut pipe: P,
    resize_pipe: fn(&P) -> bool,
    to_event: fn(Vec<u8>) -> Event,
    event_sender: &SyncSender<Event>,
) {
    let (mut buffer, mut total_bytes, mut is_resized) = (vec![0; CHUNK_BYTES], 0, false);
    loop {
        let length = match pipe.read(&mut buffer) {
            Ok(length) => length,
            Err(error) if error.kind() == ErrorKind::Interrupted => continue,
            Err(error) => return drop(event_sender.send(Event::ReadFailed(error))),
        };
        if event_sender.send(to_event(buffer[..length].into())).is_err() || length == 0 {
            return;
        }
        if total_bytes < CHUNK_BYTES {
            total_bytes += length;
            is_resized = total_bytes >= CHUNK_BYTES && resize_pipe(&pipe);
        } else if is_resized && length < CHUNK_BYTES {
            thread::sleep(POLL_INTERVAL);
        }
    }
}
