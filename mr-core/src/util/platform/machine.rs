//! The memory and cores available to one run. Detecting them reads a dozen system files, so they are cached.

use std::sync::OnceLock;

use super::{memory, memory::Usage};

#[derive(Clone, Debug, Default)]
pub(crate) struct Machine {
    memory: OnceLock<Usage>,
    core_count: OnceLock<usize>,
}

impl Machine {
    /// Returns the memory limit, and the resident size at the first call.
    pub fn memory(&self) -> Usage {
        *self.memory.get_or_init(|| memory::get_usage(true))
    }

    pub fn core_count(&self) -> usize {
        *self.core_count.get_or_init(|| std::thread::available_parallelism().map_or(1, usize::from))
    }
}
