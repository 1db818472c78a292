//! A note that is logged at most once.

use std::sync::Once;

pub struct OnceNote(Once);

impl OnceNote {
    pub const fn new() -> Self {
        Self(Once::new())
    }

    /// Calls `log_note` the first time that warnings are enabled. `--check` disables them during its dry runs.
    pub fn log_once(&self, log_note: impl FnOnce()) {
        if log::log_enabled!(log::Level::Warn) {
            self.0.call_once(log_note);
        }
    }
}
