//! User-defined key and value types with explicit conversions.

use super::{
    Encode, Schema, Slot, Writable,
    text::{TextSink, ToText},
};
use crate::util::buffer::Buffer;

/// A user-defined type that is serialized, sorted and formatted as its [`Fields`](Self::Fields) type.
///
/// For a plain struct, `#[derive(Writable)]` is shorter. Implement this trait for an enum, as with Hadoop's
/// `GenericWritable`, or for a type whose fields are not [`Writable`].
///
/// ```
/// use mr_core::Composite;
///
/// struct Timeout(std::time::Duration);
///
/// impl Composite for Timeout {
///     type Fields = (u64, u32);
///     fn into_fields(self) -> Self::Fields { (self.0.as_secs(), self.0.subsec_nanos()) }
///     fn from_fields((seconds, nanos): Self::Fields) -> Self { Self(std::time::Duration::new(seconds, nanos)) }
/// }
/// ```
pub trait Composite: 'static {
    /// The serialized representation, such as a tuple with the most significant sort field first.
    type Fields: Writable;

    /// Converts the value to its fields.
    fn into_fields(self) -> Self::Fields;

    /// Reconstructs the value from `fields`.
    fn from_fields(fields: Self::Fields) -> Self;
}

#[diagnostic::do_not_recommend]
impl<T: Composite> ToText for T {
    #[inline]
    fn write_to(self, out: &mut impl TextSink) {
        self.into_fields().print(out);
    }
}

// SAFETY: the encoding is that of the fields.
#[diagnostic::do_not_recommend]
unsafe impl<T: Composite> Encode<T> for T {
    #[inline]
    fn encode(self, out: &mut Buffer, slot: Slot) {
        Encode::<T::Fields>::encode(self.into_fields(), out, slot);
    }
}

// SAFETY: as above.
#[diagnostic::do_not_recommend]
unsafe impl<T: Composite> Writable for T {
    type Ref<'a> = T;
    const SCHEMA: Schema = T::Fields::SCHEMA;

    #[inline]
    unsafe fn decode(bytes: &mut &[u8], slot: Slot) -> T {
        // SAFETY: as above.
        T::from_fields(Writable::into_owned(unsafe { T::Fields::decode(bytes, slot) }))
    }

    fn into_owned(value: T) -> T {
        value
    }

    fn print(self, out: &mut impl TextSink) {
        self.write_to(out);
    }
}
