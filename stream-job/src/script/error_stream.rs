//! Parses a script's standard error into reporter lines and log messages.

use std::collections::VecDeque;

use super::{OutputCollector, Script, lines::LineSplitter};
use crate::java;

/// A longer line is logged in several parts.
const MAX_LINE_BYTES: usize = 64 << 10;
/// The number of most recent lines that are retained for the error report if the script fails.
const MAX_RETAINED_LINES: usize = 40;
/// The length to which each retained line is truncated.
const MAX_RETAINED_LINE_BYTES: usize = 4 << 10;

pub struct ErrorStream {
    line_splitter: LineSplitter,
    messages: MessageLog,
}

struct MessageLog {
    is_quiet: bool,
    recent_lines: VecDeque<String>,
    has_warned_invalid_report: bool,
}

impl ErrorStream {
    /// If `is_quiet` is set, the script's messages are displayed only if it fails.
    pub fn new(is_quiet: bool) -> Self {
        let messages = MessageLog { is_quiet, recent_lines: VecDeque::new(), has_warned_invalid_report: false };
        Self { line_splitter: LineSplitter::default(), messages }
    }

    /// Processes the lines that end in `chunk`. An empty `chunk` signals EOF.
    pub fn feed(&mut self, chunk: &[u8], script: &Script, output: &mut impl OutputCollector) {
        let mut visit = |line: &[u8]| self.messages.handle_line(&java::decode(line), script, output);
        self.line_splitter.feed(chunk, &mut visit);
        if self.line_splitter.partial_line_len() > MAX_LINE_BYTES {
            self.line_splitter.finish(&mut visit);
        }
    }

    /// Whether the script has written anything but reporter lines.
    pub fn has_messages(&self) -> bool {
        !self.messages.recent_lines.is_empty()
    }

    /// Returns the retained messages that have not been logged, one on each line.
    pub fn format_unlogged_messages(&self) -> String {
        self.iter_recent_messages().filter(|_| self.messages.is_quiet).map(|line| format!("{line}\n")).collect()
    }

    pub fn iter_recent_messages(&self) -> impl DoubleEndedIterator<Item = &str> {
        self.messages.recent_lines.iter().map(String::as_str)
    }
}

impl MessageLog {
    fn handle_line(&mut self, line: &str, script: &Script, output: &mut impl OutputCollector) {
        let Some(report) = line.strip_prefix(&script.shared.reporter_prefix) else {
            return self.log_message(line, script);
        };
        if let Some((group, name, amount)) = report.strip_prefix("counter:").and_then(parse_counter) {
            output.report_counter(group, name, amount);
        } else if let Some(status) = report.strip_prefix("status:") {
            log::debug!("{} status: {}", script.role, java::trim(status));
        } else if !self.is_quiet && !std::mem::replace(&mut self.has_warned_invalid_report, true) {
            log::warn!("the {} wrote {line:?}, which is not counter:GROUP,NAME,AMOUNT or status:TEXT", script.role);
        }
    }

    fn log_message(&mut self, line: &str, script: &Script) {
        if !self.is_quiet {
            log::info!("{}: {}", script.role, line.replace('\t', "    "));
        }
        if self.recent_lines.len() == MAX_RETAINED_LINES {
            self.recent_lines.pop_front();
        }
        self.recent_lines.push_back(line[..line.floor_char_boundary(MAX_RETAINED_LINE_BYTES)].into());
    }
}

fn parse_counter(text: &str) -> Option<(&str, &str, i64)> {
    // Java's `split` drops empty parts at the end.
    let (group, rest) = java::trim(text).trim_end_matches(',').split_once(',')?;
    let (name, amount) = rest.split_once(',')?;
    Some((group, name, amount.parse().ok()?))
}
