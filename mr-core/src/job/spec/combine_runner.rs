//! The loops that call a combiner.

use std::marker::PhantomData;

use anyhow::{Context, Result};

use crate::{
    api::Combiner,
    error::JobError,
    record::{Framing, InlineRecord, Slot, Type, Writable, decode},
    shuffle::{AggregateHashTable, Combine, InlineHashTable, SummedInteger},
    util::{buffer::Buffer, platform::cpu::multiversioned, workers::catch_panic},
};

pub(crate) struct CombineRunner<C, K, V> {
    combiner: C,
    types: PhantomData<fn(K, V)>,
}

impl<C, K, V> CombineRunner<C, K, V> {
    pub fn new(combiner: C) -> Self {
        Self { combiner, types: PhantomData }
    }
}

impl<K: Writable, V: Writable, C: Combiner<K, V>> CombineRunner<C, K, V> {
    /// Overwrites `accumulator` with the combination of `value` and itself.
    ///
    /// # Safety
    /// The arguments must be an encoded key and two encoded values of this job.
    #[inline(always)]
    unsafe fn aggregate_value(&self, key: &[u8], value: &[u8], accumulator: &mut [u8]) {
        // SAFETY: the caller guarantees the encodings, and `Encode` only appends to `out`.
        unsafe {
            let values = [V::into_owned(decode::<V>(value)), V::into_owned(decode::<V>(accumulator))];
            let combined_value = self.combiner.combine_encoded(key, values.into_iter());
            Buffer::overwrite(
                accumulator,
                #[inline(always)]
                |out| combined_value.encode(out, Slot::WHOLE),
            );
        }
    }
}

fn create_combiner_error<K: Writable>(key: &[u8]) -> JobError {
    JobError::Combiner { key: Type::of::<K>().quote(key) }
}

impl<K: Writable, V: Writable, C: Combiner<K, V>> Combine for CombineRunner<C, K, V> {
    fn is_commutative(&self) -> bool {
        C::COMMUTATIVE
    }

    fn summed_integer(&self) -> Option<SummedInteger> {
        SummedInteger::from_schema(V::SCHEMA).filter(|_| C::IS_SUM)
    }

    fn can_aggregate(&self) -> bool {
        const {
            matches!(
                (Framing::of::<K, V>(), V::SCHEMA.width()),
                (Framing::Lengths, Some(..=Framing::MAX_SHORT_VALUE_LEN))
            )
        }
    }

    fn aggregate_batch(
        &self,
        table: &mut AggregateHashTable,
        batch: &Buffer,
        record_count: usize,
        records: &mut Buffer,
    ) -> Result<()> {
        let result = catch_panic(|| {
            multiversioned!(
                fold_batch,
                table.add_batch(
                    (batch, record_count, const { V::SCHEMA.width() }.unwrap_or(0)),
                    records,
                    #[inline(always)]
                    // SAFETY: the table holds this job's records.
                    |duplicate| unsafe { self.aggregate_value(duplicate.key, duplicate.value, duplicate.accumulator) },
                )
            )
        });
        result.with_context(|| {
            create_combiner_error::<K>(&batch[Framing::Lengths.read_offsets(batch, table.current_record_offset).key()])
        })
    }

    fn get_inline_value_width(&self) -> Option<usize> {
        const { InlineRecord::get_value_width::<K, V>() }
    }

    fn aggregate_inline_batch(
        &self,
        table: &mut InlineHashTable,
        batch: &[InlineRecord],
        slots: &mut Buffer,
    ) -> Result<()> {
        let result = catch_panic(|| {
            multiversioned!(
                fold_inline_batch,
                table.add_batch(
                    (batch, const { InlineRecord::get_value_width::<K, V>() }.expect("the job has inline records")),
                    slots,
                    #[inline(always)]
                    // SAFETY: the table holds this job's records.
                    |key, value, accumulator| unsafe { self.aggregate_value(key, value, accumulator) },
                )
            )
        });
        result.with_context(|| create_combiner_error::<K>(batch[table.current_record_index].key()))
    }

    fn combine(&self, key: &[u8], values: &mut dyn Iterator<Item = &[u8]>, out: &mut Buffer) -> Result<()> {
        // SAFETY: the shuffle passes the values of this job's records.
        let values = values.map(|value| V::into_owned(unsafe { decode::<V>(value) }));
        // SAFETY: `key` is the key of those records.
        catch_panic(|| unsafe { self.combiner.combine_encoded(key, values) }.encode(out, Slot::WHOLE))
            .with_context(|| create_combiner_error::<K>(key))
    }
}
