//! File and process operations that differ between operating systems.

pub mod access;
pub mod accounts;
pub mod files;
pub mod mounts;
pub mod positional_io;
pub(crate) mod process_identity;
