//! The exit status and output of a command, with assertions that print the command when they fail.

use std::{
    fmt,
    io::Write,
    process::{Command, ExitStatus, Output, Stdio},
    thread,
};

pub trait Run {
    /// Runs the command to completion, with `input` piped to standard input.
    fn run_with_stdin(&mut self, input: &[u8]) -> Outcome;

    fn run(&mut self) -> Outcome {
        self.run_with_stdin(b"")
    }
}

impl Run for Command {
    fn run_with_stdin(&mut self, input: &[u8]) -> Outcome {
        let child = self.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn();
        let mut child = child.unwrap_or_else(|cause| panic!("cannot run {}: {cause}", self.get_program().display()));
        let mut stdin = child.stdin.take().unwrap();
        thread::scope(|scope| {
            // A job that fails may close the pipe before it has read all of `input`.
            scope.spawn(move || stdin.write_all(input).ok());
            Outcome::new(self, child.wait_with_output().unwrap())
        })
    }
}

pub struct Outcome {
    pub status: ExitStatus,
    pub stdout: String,
    pub stderr: String,
    command: String,
}

impl Outcome {
    pub fn new(command: &Command, output: Output) -> Self {
        let decode_text = |bytes| String::from_utf8_lossy(bytes).into_owned();
        let command = format!("{:?} {:?}", command.get_program(), command.get_args().collect::<Vec<_>>());
        Self {
            status: output.status,
            stdout: decode_text(&output.stdout),
            stderr: decode_text(&output.stderr),
            command,
        }
    }

    #[track_caller]
    pub fn assert_exit_code(&self, status: i32) -> &Self {
        assert!(self.status.code() == Some(status), "expected status {status} of {self}");
        self
    }

    #[track_caller]
    pub fn assert_success(&self) -> &Self {
        self.assert_exit_code(0)
    }

    /// Asserts exit status 0 and that standard output equals `text`.
    #[track_caller]
    pub fn assert_stdout(&self, text: &str) -> &Self {
        crate::assert_same_text(&self.assert_success().stdout, text, &self.to_string());
        self
    }

    /// Asserts that standard error contains `text`. On Windows, a `/` in `text` matches either path separator.
    #[track_caller]
    pub fn assert_stderr_contains(&self, text: &str) -> &Self {
        let has_windows_path = cfg!(windows) && self.stderr.replace('\\', "/").contains(text);
        assert!(self.stderr.contains(text) || has_windows_path, "expected {text:?} from {self}");
        self
    }

    /// Asserts exit status 1 and a one-line message that contains each of `texts`.
    #[track_caller]
    pub fn assert_failure(&self, texts: &[&str]) -> &Self {
        assert!(self.assert_exit_code(1).stderr.lines().count() == 1, "expected a message of one line from {self}");
        texts.iter().fold(self, |outcome, text| outcome.assert_stderr_contains(text))
    }

    /// Parses the counter `name` from a `Name=value` line on standard error.
    #[track_caller]
    pub fn get_counter(&self, name: &str) -> u64 {
        let value = self.stderr.lines().find_map(|line| line.trim().strip_prefix(name)?.strip_prefix('='));
        value.unwrap_or_else(|| panic!("expected the counter {name} from {self}")).parse().unwrap()
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}\n{}\n{}", self.command, self.status, self.stderr)
    }
}
