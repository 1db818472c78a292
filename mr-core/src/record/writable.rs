//! The serialization traits of intermediate keys and values.

use std::marker::PhantomData;

use super::{
    Schema,
    text::{TextSink, ToFields},
};
use crate::util::{buffer::Buffer, escape::quote, workers::catch_panic};

/// A serializable, sortable type for intermediate keys and values, like Hadoop's `WritableComparable`.
///
/// | Type | A job receives | Sort order |
/// |---|---|---|
/// | [`Text`](crate::Text), [`Bytes`](crate::Bytes) | `&str`, `&[u8]` | lexicographic, by bytes |
/// | `i32`, `i64`, `u32`, `u64`, `f32`, `f64`, `bool`, `()` | the same | by value, NaN last |
/// | a tuple of two to six, or a struct with `#[derive(Writable)]` | the same | lexicographic, by fields |
/// | `Option<T>` | the same | `None` first |
/// | `Vec<T>`, `BTreeMap<K, V>` | the same | lexicographic, by elements |
/// | [`Descending<T>`](crate::Descending) | the same | the reverse of `T` |
///
/// `Text` is also passed as `&str` inside a tuple, an option or a collection, and inside a struct with
/// `#[writable(borrowed = NameRef)]`.
///
/// # Safety
/// Derive this trait. The engine returns text without validating its UTF-8 again, so an
/// implementation must decode exactly what [`Encode`] wrote and what its schema describes.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be a key or a value",
    note = "use `Text`, `Bytes`, `i32`, `i64`, `u32`, `u64`, `f32`, `f64`, `bool`, `()`, or a tuple, `Option`, `Vec` or \
            `BTreeMap` of those; for a struct, add `#[derive(Writable)]`"
)]
pub unsafe trait Writable: Encode<Self> + Sized + 'static {
    /// The deserialized, borrowed form that a job receives: `&str` for [`Text`](crate::Text), and `Self` for most
    /// types.
    type Ref<'a>: ToFields;

    #[doc(hidden)]
    const SCHEMA: Schema;

    /// Decodes one value from the start of `bytes`, and advances `bytes` past it.
    ///
    /// # Safety
    /// `bytes` must start with what [`Encode`] wrote for this type in the same `slot`.
    #[doc(hidden)]
    unsafe fn decode<'a>(bytes: &mut &'a [u8], slot: Slot) -> Self::Ref<'a>;

    #[doc(hidden)]
    fn into_owned(value: Self::Ref<'_>) -> Self;

    /// Prints the owned value, as `ToFields` does the borrowed one.
    #[doc(hidden)]
    fn print(self, out: &mut impl TextSink);
}

/// A type that can be serialized as the key or value type `W`, such as `&str` for [`Text`](crate::Text).
///
/// # Safety
/// See [`Writable`]. In addition, an implementation must only append to its buffer.
#[diagnostic::on_unimplemented(
    message = "this mapper declares `{W}` here, but writes `{Self}`",
    note = "change what it writes, or its `type Key` or `type Value`",
    note = "if it writes a tuple as `Text`, use `text!(a, b)` to join the parts, or `fields((a, b))` to put tabs between them",
    note = "if it writes `!` or `()`, that comes from `parse()?`; name the type, as in `parse::<{W}>()?`"
)]
pub unsafe trait Encode<W> {
    /// Appends the encoding.
    #[doc(hidden)]
    fn encode(self, out: &mut Buffer, slot: Slot);

    /// Returns the encoding as a whole key or value, if it is already in memory.
    #[doc(hidden)]
    #[inline(always)]
    fn get_encoding(_this: &Self) -> Option<&[u8]> {
        None
    }
}

/// The position and sort direction of a field in its key or value, which determine its encoding.
#[doc(hidden)]
#[derive(Clone, Copy)]
pub struct Slot {
    /// No field follows, so text needs no terminator.
    pub(crate) is_last: bool,
    /// Every bit is inverted, so that the field sorts in reverse.
    pub(crate) is_descending: bool,
}

impl Slot {
    /// The slot of a whole key or value.
    pub(crate) const WHOLE: Self = Self { is_last: true, is_descending: false };

    /// Returns the slot of a nested field of the value in this slot.
    #[inline(always)]
    pub const fn field(self, is_last: bool) -> Self {
        Self { is_last: self.is_last && is_last, ..self }
    }

    #[inline(always)]
    pub const fn reversed(self) -> Self {
        Self { is_descending: !self.is_descending, ..self }
    }

    /// Inverts `byte` if the slot is descending. This both encodes and decodes it.
    #[inline(always)]
    pub(crate) const fn flip(self, byte: u8) -> u8 {
        if self.is_descending { !byte } else { byte }
    }
}

/// Marks a type whose parameter `T` determines how records are decoded. It is invariant in `T`, because a subtype of
/// `T` can implement `Mapper`, `Reducer` or `Composite` with other record types.
pub(crate) type Invariant<T> = PhantomData<fn(T) -> T>;

/// Decodes a whole key or value without validating it.
///
/// # Safety
/// `bytes` must be what [`Encode`] wrote for a whole `W`, or have passed [`Schema::skip`] with `check_text`. That holds
/// for a job's records: they are appended atomically, moved whole, and validated if they come from a pipe.
#[inline(always)]
pub(crate) unsafe fn decode<W: Writable>(mut bytes: &[u8]) -> W::Ref<'_> {
    // SAFETY: the caller guarantees the encoding.
    unsafe { W::decode(&mut bytes, Slot::WHOLE) }
}

/// Prints `bytes` as a `W`, or as text if they are not the encoding of one.
fn validate_and_print<W: Writable>(bytes: &[u8], mut out: &mut dyn TextSink) {
    if W::SCHEMA.skip(&mut &bytes[..], Slot::WHOLE, true).is_none() {
        return out.raw_text(bytes);
    }
    // SAFETY: `bytes` have passed the validation.
    unsafe { decode::<W>(bytes) }.write_fields(&mut out);
}

/// A type-erased key or value type, for the parts of the engine that are not monomorphized per job.
#[derive(Clone, Copy)]
pub(crate) struct Type {
    pub schema: Schema,
    /// Prints an encoded key or value.
    pub print: fn(&[u8], &mut dyn TextSink),
}

impl Type {
    pub fn of<W: Writable>() -> Self {
        Self { schema: W::SCHEMA, print: validate_and_print::<W> }
    }

    /// Formats, truncates and quotes a key or value for a message. If the job's code panics while it decodes or prints
    /// `bytes`, the raw bytes are quoted, so that the message still reports the original failure.
    pub fn quote(&self, bytes: &[u8]) -> String {
        let mut text = Buffer::default();
        let result = catch_panic(|| (self.print)(bytes, &mut text));
        quote(if result.is_ok() { &text } else { bytes })
    }
}
