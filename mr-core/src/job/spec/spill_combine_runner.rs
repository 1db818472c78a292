//! The loop that calls a spill combiner.

use std::marker::PhantomData;

use anyhow::{Context, Result};
use itertools::Itertools;

use crate::{
    api::{CombineContext, CombineOutput, SpillCombiner},
    error::JobError,
    record::{Type, Writable, decode},
    shuffle::CombineSpill,
    util::workers::catch_panic,
};

pub(crate) struct SpillCombineRunner<C, K, V> {
    pub combiner: C,
    pub types: PhantomData<fn(K, V)>,
}

impl<K: Writable, V: Writable, C: SpillCombiner<K, V>> CombineSpill for SpillCombineRunner<C, K, V> {
    fn combine(&self, sorted_records: &[u8], output: &mut CombineOutput) -> Result<()> {
        let layout = output.layout;
        let mut records =
            layout.run_framing().records(sorted_records).map(|(key, value)| (layout.split_key(key), value)).peekable();
        while let Some(&((partition, first_key), first_value)) = records.peek() {
            let mut partition_records =
                records.peeking_take_while(|((record_partition, _), _)| *record_partition == partition);
            // SAFETY: `sorted_records` holds this job's records.
            let decoded_records =
                partition_records.by_ref().map(|((_, key), value)| unsafe { (decode::<K>(key), decode::<V>(value)) });
            let mut context = CombineContext { output, partition, types: PhantomData };
            catch_panic(|| self.combiner.combine(decoded_records, &mut context)).flatten().with_context(|| {
                JobError::Combiner { key: layout.quote_key(Type::of::<K>(), first_key, first_value) }
            })?;
            // Skips any records that the combiner did not consume.
            partition_records.for_each(drop);
        }
        Ok(())
    }
}
