//! A job that is blocked in its map phase, because one of its inputs is a pipe that is still open.

use std::{
    io::Write,
    process::{Child, Command, Stdio},
};

use crate::{Outcome, Sandbox};

pub struct PausedJob {
    command: Command,
    child: Child,
    pipe: Box<dyn Write + Send>,
}

impl Sandbox {
    /// Starts a job that has the named pipe `pipe_name` as an input, and waits until the job opens it.
    #[cfg(unix)]
    pub fn start_paused_job(&self, pipe_name: &str, line: &str) -> PausedJob {
        use std::{fs::File, os::unix::fs::OpenOptionsExt, thread, time::Duration};

        use crate::Run;

        self.create_command("mkfifo").arg(pipe_name).run().assert_success();
        let mut command = self.parse_command(line);
        let mut child = command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        loop {
            if let Ok(pipe) = File::options().write(true).custom_flags(libc::O_NONBLOCK).open(self.path(pipe_name)) {
                return PausedJob { command, child, pipe: Box::new(pipe) };
            }
            if child.try_wait().unwrap().is_some() {
                panic!("it never opened {pipe_name}: {}", Outcome::new(&command, child.wait_with_output().unwrap()));
            }
            thread::sleep(Duration::from_millis(2));
        }
    }

    /// Windows has no named pipes in directories, so standard input replaces `pipe_name`, which is an empty file.
    #[cfg(windows)]
    pub fn start_paused_job(&self, pipe_name: &str, line: &str) -> PausedJob {
        self.write(pipe_name, "");
        let mut command = self.parse_command(&line.replace(&format!(" {pipe_name} "), " - "));
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let mut pipe = child.stdin.take().unwrap();
        // More blank lines than the pipe's capacity, so that the write returns only once the job is reading.
        if pipe.write_all(&[b'\n'; 200_000]).is_err() {
            panic!("it never read {pipe_name}: {}", Outcome::new(&command, child.wait_with_output().unwrap()));
        }
        PausedJob { command, child, pipe: Box::new(pipe) }
    }
}

impl PausedJob {
    /// Writes `text` to the pipe, closes it, and waits for the job to exit.
    pub fn resume(mut self, text: &str) -> Outcome {
        self.pipe.write_all(text.as_bytes()).unwrap();
        drop(self.pipe);
        Outcome::new(&self.command, self.child.wait_with_output().unwrap())
    }

    /// Kills the job, so that its cleanup does not run.
    pub fn kill(mut self) {
        self.child.kill().unwrap();
        assert!(!self.child.wait().unwrap().success());
    }

    /// Sends `signal`, and asserts that it terminates the job while the pipe is still open.
    #[cfg(unix)]
    #[track_caller]
    pub fn assert_terminates_on_signal(self, signal: i32) {
        use std::os::unix::process::ExitStatusExt;

        // SAFETY: the child has not been waited for, so the id is still its own.
        unsafe { libc::kill(self.child.id().cast_signed(), signal) };
        let outcome = Outcome::new(&self.command, self.child.wait_with_output().unwrap());
        assert_eq!(outcome.status.signal(), Some(signal), "{outcome}");
    }
}
