//! Everything that differs between operating systems or processors.

pub(crate) mod signals;

pub(crate) mod backtraces;
pub(crate) mod children;
pub(crate) mod cpu;
pub(crate) mod machine;
pub(crate) mod memory;
pub(crate) mod mmap;
pub(crate) mod process_group;
#[cfg(unix)]
mod watchdog;
