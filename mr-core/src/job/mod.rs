//! The definition of a job: its builder, its type-erased specification, its options and their resolved values.

pub(crate) mod builder;
pub(crate) mod chain;
pub(crate) mod options;
#[cfg(feature = "regex")]
pub(crate) mod regex_mapper;
pub(crate) mod settings;
pub(crate) mod spec;
