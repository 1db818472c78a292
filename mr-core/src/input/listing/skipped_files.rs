//! The warning about files that a listing skipped.

use std::collections::BTreeSet;

use itertools::Itertools;
use mr_io::fs::FsPath;

const MAX_EXAMPLE_COUNT: usize = 3;

/// The number of files skipped for one reason, and the first [`MAX_EXAMPLE_COUNT`] paths in sorted order.
#[derive(Default)]
pub(super) struct SkippedFiles {
    count: usize,
    examples: BTreeSet<String>,
}

impl SkippedFiles {
    pub(super) fn add(&mut self, file: &FsPath) {
        self.count += usize::from(self.examples.insert(file.to_string()));
        if self.examples.len() > MAX_EXAMPLE_COUNT {
            self.examples.pop_last();
        }
    }

    pub(super) fn count(&self) -> usize {
        self.count
    }

    pub(super) fn log_warning(&self, description: &str, hint: &str) {
        let examples = self.examples.iter().join(", ");
        match self.count - self.examples.len() {
            _ if self.count == 0 => {}
            0 => log::warn!("skipped {description}: {examples} ({hint})"),
            omitted_count => log::warn!("skipped {description}: {examples} and {omitted_count} more ({hint})"),
        }
    }
}
