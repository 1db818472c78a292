//! A job's output on standard error: log lines, counters and the final error.

use std::{
    collections::BTreeSet,
    fmt,
    io::{self, Write},
    process::ExitCode,
    sync::Mutex,
};

use anyhow::Result;
use itertools::Itertools;
use log::{Level, LevelFilter, Log, Metadata, Record};
use mr_io::{conf::redaction::redact, sync::lock};

use super::{log_format, progress};
use crate::{
    api::counters::Counters,
    error::{JobError, ProcessError},
    exec::chain::FailedStep,
    util::escape::escape_invisible,
};

/// Sends the log to standard error, unless the program has a logger already. Warnings appear as notes.
pub(crate) fn init_logging(name: &str, verbosity: LevelFilter) {
    let name = name.to_owned();
    let logger = env_logger::Builder::new()
        .filter_level(verbosity)
        // These crates log each call and retry; the relevant error is reported as the job's error.
        .filter_module("hdfs_native", LevelFilter::Off)
        .filter_module("hadoop_native", LevelFilter::Off)
        .parse_default_env()
        .format(move |out, record| {
            out.write_all(format_log_line(&name, record.level(), &record.args().to_string()).as_bytes())
        })
        .build();
    let max_level = logger.filter();
    if log::set_boxed_logger(Box::new(ProgressAwareLogger(logger))).is_ok() {
        log::set_max_level(max_level);
    }
}

/// The warnings that have been logged since [`suppress_repeated_warnings`] was called.
static LOGGED_WARNINGS: Mutex<Option<BTreeSet<String>>> = Mutex::new(None);

/// From now on, logs each distinct warning once. The rounds of a repeated step may all have the same warnings.
pub(super) fn suppress_repeated_warnings() {
    lock(&LOGGED_WARNINGS).get_or_insert_default();
}

fn is_repeated_warning(record: &Record) -> bool {
    const MAX_REMEMBERED_WARNINGS: usize = 1000;
    if record.level() != Level::Warn {
        return false;
    }
    let warning = record.args().to_string();
    match &mut *lock(&LOGGED_WARNINGS) {
        Some(warnings) if warnings.len() < MAX_REMEMBERED_WARNINGS => !warnings.insert(warning),
        warnings => warnings.as_ref().is_some_and(|warnings| warnings.contains(&warning)),
    }
}

/// A logger that suspends the progress bar while it writes.
struct ProgressAwareLogger(env_logger::Logger);

impl Log for ProgressAwareLogger {
    fn enabled(&self, metadata: &Metadata) -> bool {
        self.0.enabled(metadata)
    }

    fn log(&self, record: &Record) {
        if self.0.matches(record) && !is_repeated_warning(record) {
            progress::suspend(|| self.0.log(record));
        }
    }

    fn flush(&self) {}
}

/// The first step of a pipeline has failed, and has already printed its error.
#[derive(Debug)]
pub(super) struct StepExitError {
    pub status: u8,
}

impl fmt::Display for StepExitError {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "the first step ended with status {}", self.status)
    }
}

/// Prints the counters in Hadoop's format, unless the log level is below `Info`.
pub(crate) fn print_counters(counters: &Counters) {
    if log::log_enabled!(Level::Info) {
        print_to_stderr(&redact(&format_counters(counters)));
    }
}

/// Prints the error in `result`, if any, and returns the exit status: 0, 1, or 2 for a usage error.
pub fn report_outcome(name: &str, result: Result<()>) -> ExitCode {
    let Err(error) = result else { return ExitCode::SUCCESS };
    if let Some(usage_error) = error.downcast_ref::<clap::Error>() {
        if usage_error.use_stderr() {
            print_to_stderr(&redact(&usage_error.render().to_string()));
            return ExitCode::from(2);
        }
        return match usage_error.print() {
            Err(error) if !mr_io::platform::files::is_closed_pipe(&error) => report_outcome(name, Err(error.into())),
            _ => ExitCode::SUCCESS,
        };
    }
    if let Some(failure) = error.downcast_ref::<StepExitError>() {
        return ExitCode::from(failure.status);
    }
    if let Some(failure) = ProcessError::find_in(&error) {
        // Tabs indent the lines of a stack trace.
        print_lines(&failure.error_text.replace('\t', "    "));
        print_to_stderr(&format_log_line(name, Level::Error, &failure.message));
        return ExitCode::FAILURE;
    }
    let is_bad_record = matches!(
        error.downcast_ref(),
        Some(JobError::BadRecord { .. } | JobError::BadNonLineRecord { .. } | JobError::BadFile { .. })
    );
    let causes = format_error_chain(&error);
    // Input options apply only to the first step of a chain.
    let can_be_skipped = error.downcast_ref::<FailedStep>().is_none_or(|step| step.reads_chain_input);
    let hint = if can_be_skipped { " (--skip-bad-records skips it)" } else { "" };
    let message = if is_bad_record { format!("bad record: {causes}{hint}") } else { causes };
    print_to_stderr(&format_log_line(name, Level::Error, &message));
    ExitCode::FAILURE
}

/// Prints multi-line `text`, redacted and escaped because it may contain user data.
pub(crate) fn print_lines(text: &str) {
    print_to_stderr(&redact(text).split_terminator('\n').map(|line| escape_invisible(line) + "\n").join(""));
}

pub(crate) fn print_to_stderr(text: &str) {
    // A failure to write to standard error cannot be reported.
    let _ = progress::suspend(|| io::stderr().write_all(text.as_bytes()));
}

fn format_log_line(name: &str, level: Level, message: &str) -> String {
    let message = escape_invisible(&redact(message));
    if log_format::is_log4j() {
        return format!("{}{message}\n", log_format::format_log4j_prefix(level, name));
    }
    let label = match level {
        Level::Error => "error: ",
        Level::Warn => "note: ",
        Level::Info => "",
        Level::Debug | Level::Trace => "debug: ",
    };
    format!("{name}: {label}{message}\n")
}

fn format_error_chain(error: &anyhow::Error) -> String {
    // Some error messages already include their cause, which is then not repeated.
    let is_duplicate = |outer_message: &String, inner_message: &String| {
        outer_message == inner_message || outer_message.ends_with(&format!(": {inner_message}"))
    };
    error.chain().map(ToString::to_string).dedup_by(is_duplicate).join(": ")
}

fn format_counters(counters: &Counters) -> String {
    let mut text = format!("Counters: {}\n", counters.iter().count());
    if log_format::is_log4j() {
        text.insert_str(0, &log_format::format_log4j_prefix(Level::Info, "mapreduce.Job"));
    }
    for (group, group_counters) in &counters.signed().chunk_by(|counter| counter.0) {
        text += &format!("\t{}\n", escape_invisible(group));
        text.extend(group_counters.map(|(_, name, value)| format!("\t\t{}={value}\n", escape_invisible(name))));
    }
    text
}

#[cfg(test)]
mod tests {
    use anyhow::anyhow;

    use super::*;

    #[test]
    fn error_is_formatted_as_one_escaped_line() {
        let error = anyhow!("gone").context("I/O: gone").context("cannot read 中\u{1b}[2J\n\u{202e}");
        assert_eq!(
            format_log_line("job", Level::Error, &format_error_chain(&error)),
            "job: error: cannot read 中\\u{1b}[2J\\n\\u{202e}: I/O: gone\n"
        );
    }

    #[test]
    fn counters_are_listed_by_group() {
        let mut counters = Counters::default();
        counters.add_named_counter("Mine", "Odd\nname", 3);
        let text = format_counters(&counters);
        assert!(text.contains("\n\tMap-Reduce Framework\n\t\tMap input records=0\n\t\tMap output records=0\n"));
        assert!(text.ends_with("\t\tBytes Written=0\n\tMine\n\t\tOdd\\nname=3\n"), "{text}");
    }
}
