//! The combiner and the reducer that most counting jobs need.

use std::{any::type_name, marker::PhantomData};

use anyhow::{Context, Result};

use super::{Combiner, IntoReducer, ReduceContext, Reducer, Values, counters::Counter};
use crate::record::{
    Bytes, Composite, Descending, Encode, Framing, Slot, Text, Writable,
    text::{ToText, fields},
};

/// A numeric type that [`Sum`] and [`SumReducer`] can add: `i32`, `i64`, `u32`, `u64`, `f32` or `f64`.
pub trait Summable: Writable + ToText + Default {
    /// `None` on overflow.
    #[doc(hidden)]
    fn plus(self, other: Self) -> Option<Self>;
}

#[inline(always)]
fn compute_checked_sum<N: Summable>(mut numbers: impl Iterator<Item = N>) -> Option<N> {
    numbers.try_fold(N::default(), N::plus)
}

#[inline(always)]
fn sum_or_panic<N: Summable>(numbers: impl Iterator<Item = N>) -> N {
    compute_checked_sum(numbers).unwrap_or_else(|| panic!("{}", format_overflow_error::<N>()))
}

#[cold]
pub(super) fn format_overflow_error<N>() -> String {
    format!("the sum overflows {}", type_name::<N>())
}

/// A combiner that sums each key's values, like Hadoop's `IntSumReducer` as a combiner. Integer overflow fails the job.
///
/// Floating-point addition is not associative, so the rounding of a sum depends on the order of the additions, as it
/// does in Hadoop.
#[derive(Clone, Copy, Debug, Default)]
pub struct Sum;

#[diagnostic::do_not_recommend]
impl<K: Writable, N: Summable> Combiner<K, N> for Sum {
    const COMMUTATIVE: bool = true;
    const IS_SUM: bool = true;

    #[inline(always)]
    fn combine(&self, _: K::Ref<'_>, numbers: impl Iterator<Item = N>) -> N {
        sum_or_panic(numbers)
    }

    #[inline(always)]
    unsafe fn combine_encoded(&self, _: &[u8], numbers: impl Iterator<Item = N>) -> N {
        sum_or_panic(numbers)
    }
}

/// A reducer that sums each key's values, like Hadoop's `IntSumReducer` and `LongSumReducer`. It accepts any key type
/// and any `Summable` value type. Integer overflow fails the job.
#[derive(Clone, Copy, Debug, Default)]
pub struct SumReducer;

#[inline(always)]
fn write_sum<R: Reducer<Value: Summable>>(
    key: <R::Key as Writable>::Ref<'_>,
    numbers: Values<R>,
    context: &mut ReduceContext,
) -> Result<()> {
    if context.has_typed_output() {
        return write_typed_sum(numbers, context);
    }
    context.write(fields(key), sum_values(numbers)?);
    Ok(())
}

#[inline(always)]
fn write_typed_sum<R: Reducer<Value: Summable>>(numbers: Values<R>, context: &mut ReduceContext) -> Result<()> {
    let key = numbers.peek_encoded_key().expect("a group has a record");
    let total = sum_values(numbers)?;
    context.counters.add(Counter::ReduceOutputRecords, 1);
    context.append_typed_record::<R::Key, R::Value>(|out| {
        Framing::Lengths.append(out, |out| out.append(key), |out| Encode::<R::Value>::encode(total, out, Slot::WHOLE));
    });
    Ok(())
}

#[inline(always)]
fn sum_values<R: Reducer<Value: Summable>>(numbers: Values<R>) -> Result<R::Value> {
    compute_checked_sum(numbers.map(<R::Value as Writable>::into_owned)).with_context(format_overflow_error::<R::Value>)
}

// A type can be a `Reducer` of only one key and value type. For all the others, `IntoReducer` returns a
// `TypedSumReducer`.
impl Reducer for SumReducer {
    type Key = Text;
    type Value = u64;

    #[inline(always)]
    fn reduce(&mut self, key: &str, counts: Values<Self>, context: &mut ReduceContext) -> Result<()> {
        write_sum(key, counts, context)
    }
}

struct TypedSumReducer<K, N>(PhantomData<fn(K, N)>);

impl<K, N> Clone for TypedSumReducer<K, N> {
    fn clone(&self) -> Self {
        Self(PhantomData)
    }
}

impl<K: Writable, N: Summable> Reducer for TypedSumReducer<K, N> {
    type Key = K;
    type Value = N;

    #[inline(always)]
    fn reduce(&mut self, key: K::Ref<'_>, numbers: Values<Self>, context: &mut ReduceContext) -> Result<()> {
        write_sum(key, numbers, context)
    }
}

macro_rules! impl_summable {
    ($($number:ty: $keys:path, $plus:expr;)+) => {$(
        impl Summable for $number {
            #[inline(always)]
            fn plus(self, other: Self) -> Option<Self> {
                $plus(self, other)
            }
        }

        #[diagnostic::do_not_recommend]
        impl<K: Writable + $keys> IntoReducer<K, $number, Sum> for SumReducer {
            fn into_reducer(self) -> impl Reducer<Key = K, Value = $number> {
                TypedSumReducer(PhantomData)
            }
        }
    )+};
}

impl_summable! {
    u64: NotText, u64::checked_add;
    u32: Sized, u32::checked_add;
    i32: Sized, i32::checked_add;
    i64: Sized, i64::checked_add;
    f32: Sized, |a, b| Some(a + b);
    f64: Sized, |a, b| Some(a + b);
}

/// Every key type except [`Text`]: [`SumReducer`] already implements [`Reducer`] for `Text` keys with `u64` values.
#[doc(hidden)]
pub trait NotText {}

macro_rules! impl_not_text {
    ($([$($parameter:ident),*] $type:ty),+) => {$(impl<$($parameter),*> NotText for $type {})+};
}

impl_not_text!([] (), [] bool, [] i32, [] i64, [] u32, [] u64, [] f32, [] f64, [] Bytes);
impl_not_text!([T] Option<T>, [T] Descending<T>, [K, V] std::collections::BTreeMap<K, V>);
impl_not_text!([A, B](A, B), [A, B, C](A, B, C), [A, B, C, D](A, B, C, D));
impl_not_text!([A, B, C, D, E](A, B, C, D, E), [A, B, C, D, E, F](A, B, C, D, E, F));
impl<T: Writable> NotText for Vec<T> {}
impl<T: Composite> NotText for T {}
