//! The reducer: it runs the script once for each partition, and writes one input line for each value.

use std::{marker::PhantomData, sync::Arc};

use mr_core::{RawStr, ReduceContext, Reducer, Result, Values};

use crate::{
    key_order::{KeyOrder, ShuffledKey},
    script::{OutputCollector, ProcessSlot, Script, Task},
};

#[derive(Clone)]
pub struct PipeReducer<O> {
    script: Arc<Script>,
    process_slot: ProcessSlot,
    has_records: bool,
    order: PhantomData<O>,
}

impl<O> PipeReducer<O> {
    pub fn new(script: Arc<Script>) -> Self {
        Self { script, process_slot: ProcessSlot::default(), has_records: false, order: PhantomData }
    }
}

impl<O: KeyOrder> Reducer for PipeReducer<O> {
    type Key = O::Key;
    type Value = O::Value;

    fn setup(&mut self, context: &mut ReduceContext) -> Result<()> {
        self.process_slot.start(&self.script, Task::Reduce(context.partition()), context.is_trial())
    }

    fn reduce(&mut self, _: ShuffledKey<'_, O>, values: Values<Self>, context: &mut ReduceContext) -> Result<()> {
        self.has_records = true;
        let process = self.process_slot.process_mut();
        for (key, value) in values.with_keys() {
            let (key, value) = O::decode_record(key, value);
            process.write(key, value, context)?;
        }
        Ok(())
    }

    fn cleanup(&mut self, context: &mut ReduceContext) -> Result<()> {
        // `--check` identifies headers by the output for an empty partition, and discards that output in its other
        // runs.
        if self.has_records || context.is_trial() {
            self.process_slot.finish(context)
        } else {
            self.process_slot.finish(&mut NullCollector)
        }
    }
}

impl OutputCollector for ReduceContext<'_> {
    #[inline(always)]
    fn collect(&mut self, key: &[u8], value: &[u8]) {
        self.write(RawStr(key), RawStr(value));
    }

    fn report_counter(&mut self, group: &str, name: &str, amount: i64) {
        self.adjust_counter(group, name, amount);
    }
}

/// Discards the output and the counters of a reducer whose partition is empty, as Hadoop does.
struct NullCollector;

impl OutputCollector for NullCollector {
    fn collect(&mut self, _key: &[u8], _value: &[u8]) {}

    fn report_counter(&mut self, _group: &str, _name: &str, _amount: i64) {}
}
