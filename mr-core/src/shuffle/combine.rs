//! Runs a combiner on sorted records.

use anyhow::Result;

use super::{AggregateHashTable, InlineHashTable, RunStore};
use crate::{
    api::CombineOutput,
    record::{InlineRecord, Layout, Schema},
    util::{buffer::Buffer, platform::cpu::bytes_equal},
};

/// A job's combiner, on encoded records.
pub(crate) trait Combine: Send + Sync {
    fn is_commutative(&self) -> bool;

    /// The type of the values, if the combiner is known to add integers.
    fn summed_integer(&self) -> Option<SummedInteger>;

    /// Whether values have a fixed width, so that [`Self::aggregate_batch`] can work in place.
    fn can_aggregate(&self) -> bool;

    /// Adds a batch of `record_count` records to `records` through `table`.
    fn aggregate_batch(
        &self,
        table: &mut AggregateHashTable,
        batch: &Buffer,
        record_count: usize,
        records: &mut Buffer,
    ) -> Result<()>;

    /// Returns the width of the values, if records can be inline.
    fn get_inline_value_width(&self) -> Option<usize>;

    /// Adds `batch` to `slots` through `table`.
    fn aggregate_inline_batch(
        &self,
        table: &mut InlineHashTable,
        batch: &[InlineRecord],
        slots: &mut Buffer,
    ) -> Result<()>;

    /// Combines `values` into one value, and appends it to `out`.
    fn combine(&self, key: &[u8], values: &mut dyn Iterator<Item = &[u8]>, out: &mut Buffer) -> Result<()>;
}

/// A job's spill combiner, on encoded records.
pub(crate) trait CombineSpill: Send + Sync {
    /// Makes one pass over each partition of a sorted run.
    fn combine(&self, sorted_records: &[u8], output: &mut CombineOutput) -> Result<()>;
}

/// Combines adjacent records with equal keys, and passes each result to `emit` with its input record count. A combiner
/// call stops receiving values once they reach `max_value_bytes`, so that its result fits in memory.
#[inline(always)]
pub(crate) fn combine_adjacent<'a>(
    layout: &Layout,
    combiner: Option<&dyn Combine>,
    max_value_bytes: usize,
    mut records: impl Iterator<Item = (&'a [u8], &'a [u8])>,
    mut emit: impl FnMut(&'a [u8], &[u8], u64) -> Result<()>,
) -> Result<()> {
    let (mut next_record, mut combined_value) = (records.next(), Buffer::default());
    while let Some((key, first_value)) = next_record {
        next_record = records.next();
        let has_duplicate = next_record.is_some_and(|(next_key, _)| bytes_equal(next_key, key));
        let Some(combiner) = combiner.filter(|_| has_duplicate && first_value.len() < max_value_bytes) else {
            emit(key, first_value, 1)?;
            continue;
        };
        let (mut record_count, mut value_bytes) = (1, first_value.len());
        let remaining_values = std::iter::from_fn(
            #[inline(always)]
            || {
                let (_, value) =
                    next_record.filter(|(next_key, _)| bytes_equal(next_key, key) && value_bytes < max_value_bytes)?;
                next_record = records.next();
                record_count += 1;
                value_bytes += value.len();
                Some(value)
            },
        );
        let mut values = [first_value].into_iter().chain(remaining_values);
        combined_value.clear();
        combiner.combine(layout.split_key(key).1, &mut values, &mut combined_value)?;
        // Values that the combiner did not consume count as its input too.
        values.for_each(drop);
        emit(key, &combined_value, record_count)?;
    }
    Ok(())
}

/// Fills `out` with the combined `records` of a sorted run, and returns the record count.
pub(super) fn combine_sorted_run(
    store: &RunStore,
    combiner: &dyn Combine,
    records: &[u8],
    out: &mut Buffer,
) -> Result<usize> {
    let (layout, framing, mut record_count) = (&store.layout, store.layout.run_framing(), 0);
    // A decoded collection takes up to eight times its encoded size. It uses the memory of the unused hash table.
    let max_value_bytes =
        if combiner.can_aggregate() { usize::MAX } else { (store.limits.max_run_bytes / 8).max(64 << 10) };
    out.clear();
    combine_adjacent(
        layout,
        Some(combiner),
        max_value_bytes,
        framing.records(records),
        #[inline(always)]
        |key, value, _| {
            framing.append(out, |out| out.append(key), |out| out.append(value));
            record_count += 1;
            Ok(())
        },
    )?;
    Ok(record_count)
}

/// The encoding of the integers that a job's combiner adds.
#[derive(Clone, Copy)]
pub(crate) struct SummedInteger {
    is_64_bit: bool,
    /// The encoding of 0. Signed integers are stored with their sign bit flipped.
    zero: u64,
}

impl SummedInteger {
    pub fn from_schema(schema: Schema) -> Option<Self> {
        match schema {
            Schema::U64 => Some(Self { is_64_bit: true, zero: 0 }),
            Schema::I64 => Some(Self { is_64_bit: true, zero: 1 << 63 }),
            Schema::U32 => Some(Self { is_64_bit: false, zero: 0 }),
            Schema::I32 => Some(Self { is_64_bit: false, zero: 1 << 31 }),
            _ => None,
        }
    }

    /// A negative value wraps around.
    #[inline(always)]
    pub fn read(self, value: &[u8]) -> u64 {
        let encoded_value = match self.is_64_bit {
            true => value.last_chunk().map(|bytes| u64::from_be_bytes(*bytes)),
            false => value.last_chunk().map(|bytes| u32::from_be_bytes(*bytes).into()),
        };
        encoded_value.expect("the value is an integer").wrapping_sub(self.zero)
    }
}
