//! Buffers, worker threads, text escaping and platform primitives. Nothing here depends on jobs.

pub(crate) mod buffer;
pub(crate) mod escape;
pub(crate) mod platform;
#[cfg(test)]
pub(crate) mod shuttle_support;
pub(crate) mod workers;
