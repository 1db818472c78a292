//! A map from keys to integer sums that respects the memory limit.

use std::{cell::Cell, collections::BTreeMap, marker::PhantomData, mem};

use anyhow::{Context, Result};

use super::{RecordSorter, RecordStorage};
use crate::{
    record::{
        Encode, Invariant, Slot, Writable, decode,
        text::{TextSink, ToText, fields, write_items},
    },
    util::buffer::Buffer,
};

/// The heap bytes at which the sums move to the sorter. Its buffers are memory mappings, which cost system calls, so
/// a small map must not create them.
const MAX_HEAP_BYTES: usize = 128 << 10;
/// The heap bytes of an entry besides its key.
const ENTRY_OVERHEAD_BYTES: usize = 96;

thread_local! {
    /// Holds an encoded key. It outlives each map, because a reducer creates one map for each group.
    static KEY_BUFFER: Cell<Buffer> = Cell::default();
}

/// Sums integers by key. Unlike a `BTreeMap`, it spills to disk when it exceeds its share of `--memory`.
///
/// [`Values::sum_map`](crate::Values::sum_map) creates one. The memory limit allows two at a time for each reducer. Its
/// text format is that of a `BTreeMap`: `a:1 b:2`, in key order.
pub struct SumMap<'a, K> {
    storage: &'a dyn RecordStorage,
    /// The sums since the latest flush, by encoded key.
    sums: BTreeMap<Vec<u8>, i128>,
    heap_bytes: usize,
    /// Allocated by the first flush.
    sorter: Option<Box<dyn RecordSorter + 'a>>,
    key_type: Invariant<K>,
}

impl<'a, K: Writable> SumMap<'a, K> {
    pub(super) fn new(storage: &'a dyn RecordStorage) -> Self {
        Self { storage, sums: BTreeMap::new(), heap_bytes: 0, sorter: None, key_type: PhantomData }
    }

    /// Adds `amount` to the sum of `key`.
    ///
    /// # Errors
    /// If the spill file cannot be written, or a sum overflows `i128`.
    pub fn add(&mut self, key: impl Encode<K>, amount: impl Into<i128>) -> Result<()> {
        let mut encoded_key = KEY_BUFFER.take();
        key.encode(&mut encoded_key, Slot::WHOLE);
        if let Some(sum) = self.sums.get_mut(&encoded_key[..]) {
            *sum = add_amount(*sum, amount.into())?;
        } else {
            self.heap_bytes += encoded_key.len() + ENTRY_OVERHEAD_BYTES;
            self.sums.insert(encoded_key.to_vec(), amount.into());
        }
        encoded_key.clear_and_shrink(MAX_HEAP_BYTES);
        KEY_BUFFER.set(encoded_key);
        if self.heap_bytes > MAX_HEAP_BYTES { self.flush_to_sorter() } else { Ok(()) }
    }

    fn flush_to_sorter(&mut self) -> Result<()> {
        let sorter = self.sorter.get_or_insert_with(|| self.storage.create_sorter());
        self.heap_bytes = 0;
        mem::take(&mut self.sums).into_iter().try_for_each(|(key, sum)| sorter.add(&key, &sum.to_ne_bytes()))
    }

    /// Calls `visit` with each key and its sum, in key order, and leaves the map empty.
    ///
    /// # Errors
    /// If `visit` fails, the spill file cannot be read, or a sum overflows `i128`.
    pub fn drain(&mut self, mut visit: impl FnMut(K::Ref<'_>, i128) -> Result<()>) -> Result<()> {
        // SAFETY: `add` stores a key only after it has been encoded completely as a `K`.
        let mut visit_encoded = |key: &[u8], sum| visit(unsafe { decode::<K>(key) }, sum);
        if self.sorter.is_some() {
            self.flush_to_sorter()?;
        }
        let Some(sorter) = &mut self.sorter else {
            self.heap_bytes = 0;
            return mem::take(&mut self.sums).into_iter().try_for_each(|(key, sum)| visit_encoded(&key, sum));
        };
        sorter.drain(&mut |records| {
            let mut records = records.peekable();
            while let Some((key, amount)) = records.next() {
                let mut sum: i128 = bytemuck::pod_read_unaligned(amount);
                while let Some((_, amount)) = records.next_if(|(next_key, _)| *next_key == key) {
                    sum = add_amount(sum, bytemuck::pod_read_unaligned(amount))?;
                }
                visit_encoded(key, sum)?;
            }
            Ok(())
        })
    }
}

fn add_amount(sum: i128, amount: i128) -> Result<i128> {
    sum.checked_add(amount).context("the sum overflows i128")
}

#[diagnostic::do_not_recommend]
impl<K: Writable> ToText for SumMap<'_, K> {
    fn write_to(mut self, out: &mut impl TextSink) {
        out.begin_text();
        let mut is_first = true;
        let result = self.drain(|key, sum| {
            if !mem::take(&mut is_first) {
                out.character(' ');
                out.pause();
            }
            // As an item of a collection, a key with several fields has colons between them.
            write_items([fields(key)], ' ', out);
            out.character(':');
            match u64::try_from(sum.unsigned_abs()) {
                Ok(magnitude) => out.integer(sum < 0, magnitude),
                Err(_) => out.write(format_args!("{sum}")),
            }
            Ok(())
        });
        if let Err(error) = result {
            self.storage.fail(error);
        }
    }
}
