//! Combiners and partitioners that depend on the job's settings.

use anyhow::Result;
use mr_io::conf::Configuration;

/// A combiner or partitioner that is created from the job's configuration, like Hadoop's `Configurable`.
///
/// Register the type with [`Job::configured_combiner`](crate::Job::configured_combiner),
/// [`Job::configured_partitioner`](crate::Job::configured_partitioner) or
/// [`Job::configured_value_partitioner`](crate::Job::configured_value_partitioner).
///
/// ```
/// use mr_core::{Combiner, Configurable, Configuration, Result, Text};
///
/// struct TopCombiner {
///     count: usize,
/// }
///
/// impl Configurable for TopCombiner {
///     fn configure(configuration: &Configuration) -> Result<Self> {
///         Ok(Self { count: configuration.require("top")? })
///     }
/// }
///
/// impl Combiner<Text, Vec<u64>> for TopCombiner {
///     fn combine(&self, _key: &str, lists: impl Iterator<Item = Vec<u64>>) -> Vec<u64> {
///         let mut scores: Vec<u64> = lists.flatten().collect();
///         scores.sort_unstable_by(|a, b| b.cmp(a));
///         scores.truncate(self.count);
///         scores
///     }
/// }
/// ```
pub trait Configurable: Sized {
    /// Creates the instance that all worker threads share. It may be called more than once, including to validate
    /// `configuration`. An error fails the job before any input is read.
    fn configure(configuration: &Configuration) -> Result<Self>;
}
