//! The layout of Hadoop's console log, for tools such as mrjob that parse a job's standard error.

use std::{env, time::SystemTime};

use log::Level;

/// The environment variable that selects the layout of log lines.
pub const LOG_FORMAT_VARIABLE: &str = "MR_LOG_FORMAT";
/// The value of [`LOG_FORMAT_VARIABLE`] for `TIME LEVEL LOGGER: MESSAGE` lines, and no progress bar.
pub const LOG4J_FORMAT: &str = "log4j";

pub(super) fn is_log4j() -> bool {
    env::var_os(LOG_FORMAT_VARIABLE).is_some_and(|format| format == LOG4J_FORMAT)
}

/// Returns the start of a line, such as `09:05:00Z INFO mapreduce.Job: `. The time is UTC.
pub(super) fn format_log4j_prefix(level: Level, logger: &str) -> String {
    let seconds = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs();
    format!("{:02}:{:02}:{:02}Z {level} {logger}: ", seconds / 3600 % 24, seconds / 60 % 60, seconds % 60)
}
