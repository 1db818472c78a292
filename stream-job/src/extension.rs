//! Adapts `--trace`, `--report` and `--check` to a job whose mapper and reducer are scripts.

use std::marker::PhantomData;

use mr_core::{Defect, JobExtension};

use crate::{
    key_order::{KeyOrder, ShuffledKey, ShuffledValue},
    partitioner::KeyHash,
    plan::Plan,
    script::OutputReader,
};

pub struct StreamingExtension<O> {
    /// Set if the key has several fields, and the partitioner's options select none of them.
    hashed_field_separator: Option<Vec<u8>>,
    field_separators: Vec<String>,
    order: PhantomData<O>,
}

impl<O> StreamingExtension<O> {
    pub fn new(plan: &Plan) -> Self {
        let hashed_field_separator = match (&plan.map_line_format.output, &plan.key_hash) {
            (_, KeyHash::KeyFields(_)) => None,
            (OutputReader::KeyAndValue { separator, key_field_count: 2.. }, _) => Some(separator.clone()),
            _ => None,
        };
        let separator_keys = [
            "stream.map.output.field.separator",
            "stream.reduce.output.field.separator",
            "mapreduce.map.output.key.field.separator",
        ];
        let field_separators = separator_keys.map(|key| plan.conf.peek(key).unwrap_or("\t").to_owned()).into();
        Self { hashed_field_separator, field_separators, order: PhantomData }
    }
}

impl<O: KeyOrder> JobExtension<O::Key, O::Value> for StreamingExtension<O> {
    const ASYNCHRONOUS_OUTPUT: bool = true;
    const PROCESS_PER_TASK: bool = true;
    const UNGROUPED_REDUCE: bool = true;
    // A script is written for a cluster, which does not guarantee value order.
    const STRICT_CHECK: bool = true;
    const SORT_KEYS: bool = O::HAS_SORT_KEYS;

    fn get_text_record<'a>(key: ShuffledKey<'a, O>, value: ShuffledValue<'a, O>) -> (&'a [u8], &'a [u8]) {
        O::decode_record(key, value)
    }

    fn get_hashed_field_separator(&self) -> Option<&[u8]> {
        self.hashed_field_separator.as_deref()
    }

    fn get_field_separators(&self) -> Vec<String> {
        self.field_separators.clone()
    }

    fn get_advice(&self, defect: Defect) -> Option<&'static str> {
        Some(match defect {
            Defect::Nondeterminism => {
                "look for a clock, random numbers or the iteration order of a `set`, which Python changes in each run; \
                 print `sorted(...)`"
            }
            Defect::DependsOnValueOrder => {
                "Compare or sort the values in the reducer. \
                 For a secondary sort instead, set `-D stream.num.map.output.key.fields=2`, and partition by the first \
                 field with KeyFieldBasedPartitioner. \
                 To sort the second field numerically, add KeyFieldBasedComparator with `-k1,1 -k2,2n`."
            }
            Defect::FailsOnSplit => {
                "Process each line independently: `next(sys.stdin)` returns a header only in a file's first split, and \
                 fails in an empty split."
            }
            Defect::DropsRecordPerSplit => {
                "Process each line independently, and recognize a header by its text: `next(sys.stdin)` drops a line of \
                 every split."
            }
            Defect::KeepsStateAcrossRecords => {
                "Process each line independently. \
                 To receive its byte offset as the first field, set `-D stream.map.input.ignoreKey=false`."
            }
            Defect::DropsLastKey => "Print that key after the loop over the input.",
            Defect::MishandlesLastKey => {
                "Use the same code to print a key inside the loop over the input and after it."
            }
            Defect::AggregatesPerReducer => "Use a single reducer: `-numReduceTasks 1`.",
            Defect::RanksPerReducer => "For global ranks, use a single reducer: `-numReduceTasks 1`.",
            Defect::KeepsStateAcrossKeys => {
                "Look for a sum or maximum that is never reset when the key changes. \
                 Use `-numReduceTasks 1` only if that dependency is intended, as in a running total."
            }
            Defect::PartitionsByWholeKey => {
                "Add `-partitioner org.apache.hadoop.mapred.lib.KeyFieldBasedPartitioner`. \
                 Select the first field with `-D mapreduce.partition.keypartitioner.options=-k1,1`."
            }
            _ => return None,
        })
    }
}
