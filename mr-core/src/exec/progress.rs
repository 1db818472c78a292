//! A job's phases, and the listener that displays or forwards its progress.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Phase {
    Map,
    /// Merge passes that reduce the number of runs.
    Merge,
    Reduce,
    Commit,
}

impl Phase {
    pub fn name(self) -> &'static str {
        match self {
            Self::Map => "map",
            Self::Merge => "merge",
            Self::Reduce => "reduce",
            Self::Commit => "commit",
        }
    }
}

/// Receives a job's progress. All worker threads call it concurrently.
#[allow(unused_variables)]
pub(crate) trait ProgressListener: Sync {
    /// `bytes` is the size of the input of `phase`, if known.
    fn on_phase_started(&self, phase: Phase, bytes: Option<u64>) {}

    /// The current phase has processed `bytes` more bytes.
    fn on_progress(&self, bytes: u64) {}
}

/// The no-op listener.
impl ProgressListener for () {}
