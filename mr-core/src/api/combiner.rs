//! The combiner: a reducer that pre-aggregates the map output before the shuffle.

use crate::record::{Writable, decode};

/// Aggregates a key's map output values before the shuffle, like the class passed to Hadoop's `setCombinerClass`.
/// Unlike in Hadoop, it returns exactly one value, and cannot change the key. The value's type stays `V`.
///
/// The operation must be associative. The engine may apply it to any sequence of adjacent values, zero or more times,
/// so the job's result must not depend on whether it runs. `--check` tests that.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot combine this mapper's `{V}` values",
    note = "`Sum` adds numbers; for anything else write `impl Combiner<{K}, {V}>`",
    note = "unlike in Hadoop, a `Reducer` is not a combiner: a combiner returns one value and keeps the key"
)]
pub trait Combiner<K: Writable, V: Writable>: Send + Sync + 'static {
    /// Whether the operation is also commutative, as addition is: the result is independent of the order of the values.
    /// The engine can then combine values from non-adjacent splits.
    const COMMUTATIVE: bool = false;

    /// Whether this is [`Sum`](crate::Sum), whose results a report can read as counts.
    #[doc(hidden)]
    const IS_SUM: bool = false;

    /// Returns the aggregate of two or more `values` of `key`, which arrive in reverse input order.
    fn combine(&self, key: K::Ref<'_>, values: impl Iterator<Item = V>) -> V;

    /// Like [`Self::combine`], but takes an encoded `key`, so that a combiner that ignores the key need not decode it.
    /// With a key of two `Text` fields, that saves 9% of a job's run time.
    ///
    /// # Safety
    /// `key` must be the encoding of a complete `K`.
    #[doc(hidden)]
    #[inline(always)]
    unsafe fn combine_encoded(&self, key: &[u8], values: impl Iterator<Item = V>) -> V {
        // SAFETY: the caller guarantees the encoding.
        self.combine(unsafe { decode::<K>(key) }, values)
    }
}
