//! A command's standard output, error messages and exit status.

use std::{
    fmt::Display,
    io::{self, BufWriter, Stdout, Write},
};

use anyhow::Result;
use mr_io::platform::files;

pub(super) struct Console {
    command_name: &'static str,
    stdout: BufWriter<Stdout>,
    /// The first error on standard output. Later output is discarded, so that `-rm ... | head` still removes all paths.
    output_error: Option<io::Error>,
    exit_status: u8,
}

impl Console {
    pub fn new(command_name: &'static str) -> Self {
        Self { command_name, stdout: BufWriter::new(io::stdout()), output_error: None, exit_status: 0 }
    }

    pub fn print_line(&mut self, line: impl Display) {
        // `finish` reports the error.
        let _ = writeln!(self, "{line}");
    }

    /// Whether a write to standard output has failed, so that a command that only prints can stop.
    pub fn is_output_closed(&self) -> bool {
        self.output_error.is_some()
    }

    pub fn print_warning(&mut self, message: impl Display) {
        let _ = self.flush();
        print_to_stderr(format_args!("{}: {message}", self.command_name));
    }

    /// If `result` is an error, prints it and sets the exit status to 1.
    pub fn report(&mut self, result: Result<()>) {
        if let Err(error) = result {
            self.print_warning(format_args!("{error:#}"));
            self.set_failed();
        }
    }

    pub fn has_failed(&self) -> bool {
        self.exit_status != 0
    }

    pub fn set_failed(&mut self) {
        self.exit_status = 1;
    }

    /// Flushes the output and returns the exit status. A closed pipe is not an error.
    pub fn finish(mut self) -> u8 {
        let _ = self.flush();
        if let Some(error) = self.output_error.take().filter(|error| !files::is_closed_pipe(error)) {
            self.print_warning(format_args!("Unable to write to output stream: {error}"));
            self.set_failed();
        }
        self.exit_status
    }

    /// Runs `operation` unless an earlier one has failed, and records its error.
    fn run_stdout_operation(
        &mut self,
        operation: impl FnOnce(&mut BufWriter<Stdout>) -> io::Result<()>,
    ) -> io::Result<()> {
        if self.output_error.is_none() {
            self.output_error = operation(&mut self.stdout).err();
        }
        self.output_error.as_ref().map_or(Ok(()), |error| Err(error.kind().into()))
    }
}

impl Write for Console {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.run_stdout_operation(|stdout| stdout.write_all(bytes)).map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.run_stdout_operation(Write::flush)
    }
}

/// Unlike `eprintln!`, does not panic if standard error is a closed pipe.
pub(super) fn print_to_stderr(message: impl Display) {
    let _ = writeln!(io::stderr(), "{message}");
}
