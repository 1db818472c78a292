//! The command line that every job and chain shares.

pub(crate) mod args;
mod command;
mod entry_points;
mod flags;
mod hadoop_modes;
mod inapplicable;
mod interrupt;
mod log_format;
mod manual;
mod messages;
mod pipeline;
mod progress;
mod report_file;
mod result_files;
mod separator;
mod session;
mod step_runner;
mod tool;

#[cfg(test)]
mod tests;
pub use self::tool::{Launch, Tool};

/// Items that `mr-hadoop` shares with the jobs. They are not part of the public API.
#[doc(hidden)]
pub mod launcher {
    pub use super::{
        flags::GenerateTarget,
        log_format::{LOG_FORMAT_VARIABLE, LOG4J_FORMAT},
        manual::write_generated_text,
        messages::report_outcome,
    };
    pub use crate::{
        paths::resolver::PathResolver,
        util::platform::signals::{is_interrupted, register_interrupt_handler},
    };
}
