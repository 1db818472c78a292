//! `-reducer aggregate`, for which a mapper writes keys such as `LongValueSum:word`.
//!
//! Ids and text values are bytes. Hadoop decodes them as UTF-8, which merges values that differ only in invalid bytes.

mod histogram;
mod scalar;

use std::{
    collections::{BTreeMap, BTreeSet},
    iter,
    marker::PhantomData,
};

use mr_core::{Bytes, CombineContext, Context, RawStr, ReduceContext, Reducer, Result, SpillCombiner, SumMap, Values};

use self::scalar::{ScalarAggregator, split_sum};
use crate::{
    java,
    key_order::{KeyOrder, ShuffledKey, ShuffledValue},
    once_note::OnceNote,
};

/// An upper bound on the bytes of one entry in the combiner's set or map.
const TREE_ENTRY_BYTES: usize = 80;

enum AggregateFunction<'a> {
    Scalar(ScalarAggregator<'a>),
    UniqValueCount,
    ValueHistogram,
}

pub struct ValueAggregatorCombiner<O>(pub O);

impl<O: KeyOrder> SpillCombiner<O::Key, O::Value> for ValueAggregatorCombiner<O> {
    fn combine<'r>(
        &self,
        records: impl Iterator<Item = (ShuffledKey<'r, O>, ShuffledValue<'r, O>)>,
        context: &mut CombineContext<O::Key, O::Value>,
    ) -> Result<()> {
        let (mut order, max_entries) = (self.0.clone(), (context.spare_memory() / TREE_ENTRY_BYTES).max(1000));
        for_each_key(records.map(|(key, value)| O::decode_record(key, value)), |key, function, _, values| {
            combine_values(function, values, max_entries, |value| {
                let (key, value) = order.encode_record(key, value);
                context.write(key, value);
            })
        })
    }
}

/// Calls `emit` with partial aggregates of a prefix of `values`. It consumes all of `values`, unless there are more
/// than `max_entries` distinct ones.
fn combine_values<'a>(
    function: AggregateFunction<'a>,
    values: &mut dyn Iterator<Item = &'a [u8]>,
    max_entries: usize,
    mut emit: impl FnMut(&[u8]),
) -> Result<()> {
    match function {
        AggregateFunction::Scalar(mut aggregator) => {
            aggregator.add_values(values)?;
            aggregator.emit_partial_results(emit)?;
        }
        AggregateFunction::UniqValueCount => {
            let mut distinct_values = BTreeSet::new();
            while distinct_values.len() < max_entries
                && let Some(value) = values.next()
            {
                distinct_values.insert(value);
            }
            distinct_values.into_iter().for_each(emit);
        }
        AggregateFunction::ValueHistogram => {
            let mut totals: BTreeMap<&[u8], i128> = BTreeMap::new();
            while totals.len() < max_entries
                && let Some(value) = values.next()
            {
                let (item, count) = histogram::parse_value(value)?;
                *totals.entry(item).or_default() += i128::from(count);
            }
            for (item, total) in totals {
                split_sum(total).for_each(|count| emit(&[item, b"\t", count.to_string().as_bytes()].concat()));
            }
        }
    }
    Ok(())
}

#[derive(Clone)]
pub struct ValueAggregatorReducer<O> {
    /// The maximum result of `UniqValueCount`.
    max_distinct_count: u64,
    order: PhantomData<O>,
}

impl<O> ValueAggregatorReducer<O> {
    pub fn new() -> Self {
        Self { max_distinct_count: u64::MAX, order: PhantomData }
    }
}

impl<O: KeyOrder> Reducer for ValueAggregatorReducer<O> {
    type Key = O::Key;
    type Value = O::Value;

    // The field changes only in `setup`.
    const PARALLEL: bool = true;

    fn setup(&mut self, context: &mut ReduceContext) -> Result<()> {
        // Hadoop stops adding values once it has more than this many, so it counts one more. It ignores 0 and less.
        if let Some(limit @ 1..) = context.configuration().parse::<i64>("aggregate.max.num.unique.values")? {
            self.max_distinct_count = limit.unsigned_abs() + 1;
        }
        Ok(())
    }

    fn reduce(&mut self, key: ShuffledKey<'_, O>, values: Values<Self>, context: &mut ReduceContext) -> Result<()> {
        // `distinct` hashes the values, which is faster than the sort in a `SumMap`.
        if let Some(Ok((AggregateFunction::UniqValueCount, id))) = O::get_common_key(key).map(parse_key) {
            context.write(RawStr(id), self.max_distinct_count.min(values.distinct().count() as u64));
            return Ok(());
        }
        let (mut items, mut totals) = (values.sum_map(), values.sum_map());
        let records = values.with_keys().map(|(key, value)| O::decode_record(key, value));
        for_each_key(records, |_, function, id, values| {
            let result = match function {
                AggregateFunction::Scalar(mut aggregator) => {
                    aggregator.add_values(values)?;
                    aggregator.into_result()?
                }
                AggregateFunction::UniqValueCount => {
                    count_distinct(values, &mut items)?.min(self.max_distinct_count).to_string().into_bytes()
                }
                AggregateFunction::ValueHistogram => {
                    histogram::summarize(values, &mut items, &mut totals)?.into_bytes()
                }
            };
            context.write(RawStr(id), RawStr(&result));
            Ok(())
        })
    }
}

fn count_distinct(values: &mut dyn Iterator<Item = &[u8]>, items: &mut SumMap<Bytes>) -> Result<u64> {
    for value in values {
        items.add(value, 1)?;
    }
    let mut count = 0;
    items.drain(|_, _| {
        count += 1;
        Ok(())
    })?;
    Ok(count)
}

/// Calls `visit` with each key, its function, its id and its values. It repeats the call while values remain.
fn for_each_key<'a>(
    records: impl Iterator<Item = (&'a [u8], &'a [u8])>,
    mut visit: impl FnMut(&[u8], AggregateFunction<'a>, &[u8], &mut dyn Iterator<Item = &'a [u8]>) -> Result<()>,
) -> Result<()> {
    let mut records = records.peekable();
    while let Some(&(key, _)) = records.peek() {
        let describe_failure = || format!("cannot aggregate the key {:?}", java::decode(key));
        let (function, id) = parse_key(key).with_context(describe_failure)?;
        let is_numeric = matches!(&function, AggregateFunction::Scalar(aggregator) if aggregator.is_numeric());
        let mut values = iter::from_fn(|| {
            let (_, value) = records.next_if(|(next_key, _)| *next_key == key)?;
            if !is_numeric {
                warn_invalid_utf8(value, key);
            }
            Some(value)
        });
        visit(key, function, id, &mut values).with_context(describe_failure)?;
    }
    Ok(())
}

fn parse_key<'v>(key: &[u8]) -> Result<(AggregateFunction<'v>, &[u8])> {
    let colon_index = memchr::memchr(b':', key).context("expected FUNCTION:ID, as in LongValueSum:word")?;
    let (name, id) = (&key[..colon_index], &key[colon_index + 1..]);
    warn_invalid_utf8(id, key);
    let function = match &*name.to_ascii_lowercase() {
        b"uniqvaluecount" => AggregateFunction::UniqValueCount,
        b"valuehistogram" => AggregateFunction::ValueHistogram,
        lowercase_name => {
            AggregateFunction::Scalar(ScalarAggregator::from_name(lowercase_name).with_context(|| {
                format!(
                    "unknown function {}; use LongValueSum, LongValueMax, LongValueMin, DoubleValueSum, \
                     StringValueMax, StringValueMin, UniqValueCount or ValueHistogram",
                    java::decode(name)
                )
            })?)
        }
    };
    Ok((function, id))
}

fn warn_invalid_utf8(text: &[u8], key: &[u8]) {
    static NOTE: OnceNote = OnceNote::new();
    if !text.is_ascii() && str::from_utf8(text).is_err() {
        NOTE.log_once(|| {
            log::warn!(
                "the key {:?} or one of its values is not UTF-8; aggregate keeps the bytes, but a cluster would \
                 replace the invalid ones with U+FFFD and merge values that differ only in them",
                java::decode(key)
            );
        });
    }
}
