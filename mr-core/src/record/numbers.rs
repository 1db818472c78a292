//! Numbers, `bool` and `()`: big-endian, with the bits changed so that they sort as unsigned integers.

use std::convert::identity;

use super::{Encode, Schema, Slot, Writable, text::TextSink};
use crate::util::buffer::Buffer;

macro_rules! impl_writable_number {
    ($type:ty, $schema:ident, $bits:ty, $to_sortable:expr, $from_sortable:expr) => {
        // SAFETY: every bit pattern decodes to some number.
        #[diagnostic::do_not_recommend]
        unsafe impl Encode<$type> for $type {
            #[inline(always)]
            fn encode(self, out: &mut Buffer, slot: Slot) {
                let bits: $bits = $to_sortable(self);
                out.append_array(if slot.is_descending { !bits } else { bits }.to_be_bytes());
            }
        }

        // SAFETY: as above.
        #[diagnostic::do_not_recommend]
        unsafe impl Encode<$type> for &$type {
            #[inline(always)]
            fn encode(self, out: &mut Buffer, slot: Slot) {
                Encode::<$type>::encode(*self, out, slot);
            }
        }

        // SAFETY: as above.
        #[diagnostic::do_not_recommend]
        unsafe impl Writable for $type {
            type Ref<'a> = $type;
            const SCHEMA: Schema = Schema::$schema;

            #[inline(always)]
            unsafe fn decode(bytes: &mut &[u8], slot: Slot) -> Self {
                let (first, rest) = bytes.split_first_chunk().expect("a record holds whole fields");
                *bytes = rest;
                let bits = <$bits>::from_be_bytes(*first);
                $from_sortable(if slot.is_descending { !bits } else { bits })
            }

            #[inline(always)]
            fn into_owned(number: Self) -> Self {
                number
            }

            #[inline(always)]
            fn print(self, out: &mut impl TextSink) {
                out.write(self);
            }
        }
    };
}

/// Inverts all bits of a negative number, and only the sign bit of any other. As in Java, all NaNs are equal and sort
/// last, and -0.0 sorts before 0.0.
macro_rules! impl_writable_float {
    ($type:ty, $schema:ident, $bits:ty, $java_nan:literal) => {
        impl_writable_number!(
            $type,
            $schema,
            $bits,
            |number: $type| {
                let bits = if number.is_nan() { $java_nan } else { number.to_bits() };
                if bits.leading_zeros() == 0 { !bits } else { bits ^ !(<$bits>::MAX >> 1) }
            },
            |bits: $bits| <$type>::from_bits(if bits.leading_zeros() > 0 { !bits } else { bits & <$bits>::MAX >> 1 })
        );
    };
}

impl_writable_number!(bool, Bool, u8, u8::from, |bits| bits != 0);
impl_writable_number!(u32, U32, u32, identity, identity);
impl_writable_number!(u64, U64, u64, identity, identity);
impl_writable_number!(i32, I32, u32, |number| (number ^ i32::MIN) as u32, |bits| bits as i32 ^ i32::MIN);
impl_writable_number!(i64, I64, u64, |number| (number ^ i64::MIN) as u64, |bits| bits as i64 ^ i64::MIN);
impl_writable_float!(f32, F32, u32, 0x7fc0_0000);
impl_writable_float!(f64, F64, u64, 0x7ff8_0000_0000_0000);

// SAFETY: it has no bytes.
#[diagnostic::do_not_recommend]
unsafe impl Encode<()> for () {
    #[inline(always)]
    fn encode(self, _: &mut Buffer, _: Slot) {}
}

// SAFETY: as above.
#[diagnostic::do_not_recommend]
unsafe impl Writable for () {
    type Ref<'a> = ();
    const SCHEMA: Schema = Schema::Null;

    #[inline(always)]
    unsafe fn decode(_: &mut &[u8], _: Slot) {}

    fn into_owned((): ()) {}

    fn print(self, _: &mut impl TextSink) {}
}
