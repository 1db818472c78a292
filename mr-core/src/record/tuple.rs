//! Tuples as keys and values. The encoding is the concatenation of the fields' encodings.

use super::{Encode, Schema, Slot, Writable, text::TextSink};
use crate::util::buffer::Buffer;

macro_rules! impl_writable_tuple {
    ($($field:ident $source:ident $index:tt),+; $last:literal) => {
        // SAFETY: each field is encoded and decoded in the same slot.
        unsafe impl<$($field: Writable, $source: Encode<$field>),+> Encode<($($field,)+)> for ($($source,)+) {
            #[inline(always)]
            fn encode(self, out: &mut Buffer, slot: Slot) {
                $(self.$index.encode(out, slot.field($index == $last));)+
            }
        }

        // SAFETY: as above.
        unsafe impl<$($field: Writable),+> Writable for ($($field,)+) {
            type Ref<'a> = ($($field::Ref<'a>,)+);
            const SCHEMA: Schema = Schema::Struct { names: &[], fields: &[$($field::SCHEMA),+] };

            #[inline(always)]
            unsafe fn decode<'a>(bytes: &mut &'a [u8], slot: Slot) -> Self::Ref<'a> {
                // SAFETY: as above.
                unsafe { ($($field::decode(bytes, slot.field($index == $last)),)+) }
            }

            #[inline(always)]
            fn into_owned(fields: Self::Ref<'_>) -> Self {
                ($(<$field as Writable>::into_owned(fields.$index),)+)
            }

            #[inline(always)]
            fn print(self, out: &mut impl TextSink) {
                $(
                    if $index != 0 {
                        out.next_field();
                    }
                    self.$index.print(out);
                )+
            }
        }
    };
}

impl_writable_tuple!(A SA 0, B SB 1; 1);
impl_writable_tuple!(A SA 0, B SB 1, C SC 2; 2);
impl_writable_tuple!(A SA 0, B SB 1, C SC 2, D SD 3; 3);
impl_writable_tuple!(A SA 0, B SB 1, C SC 2, D SD 3, E SE 4; 4);
impl_writable_tuple!(A SA 0, B SB 1, C SC 2, D SD 3, E SE 4, F SF 5; 5);
