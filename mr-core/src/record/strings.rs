//! Text and bytes. As the last field of a key or value they are stored without escaping or a terminator.

use super::{
    Encode, Schema, Slot, Writable, terminated,
    text::{TextSink, ToText},
};
use crate::util::buffer::Buffer;

/// A UTF-8 string, like Hadoop's `Text`. A job receives it as `&str`, and can write any [`ToText`] value as one.
pub type Text = String;

/// A byte array, like Hadoop's `BytesWritable`. A job receives it as `&[u8]`. Its text format is hexadecimal: `61 62`.
pub type Bytes = Vec<u8>;

// SAFETY: a `TextSink` takes only strings and characters, so the bytes are UTF-8.
unsafe impl<T: ToText> Encode<Text> for T {
    #[inline(always)]
    fn encode(self, out: &mut Buffer, slot: Slot) {
        if terminated::requires_terminator(slot) {
            terminated::append_text(self, out, slot)
        } else {
            self.write_to(out)
        }
    }

    #[inline(always)]
    fn get_encoding(this: &Self) -> Option<&[u8]> {
        <T as ToText>::get_string(this).map(str::as_bytes)
    }
}

// SAFETY: `terminated::take` returns the bytes that were appended.
#[diagnostic::do_not_recommend]
unsafe impl Writable for Text {
    type Ref<'a> = &'a str;
    const SCHEMA: Schema = Schema::Text;

    #[inline(always)]
    unsafe fn decode<'a>(bytes: &mut &'a [u8], slot: Slot) -> &'a str {
        let text = terminated::take(bytes, slot).expect("a record holds whole fields");
        debug_assert!(str::from_utf8(text).is_ok());
        // SAFETY: the caller guarantees that `encode` wrote these bytes.
        unsafe { str::from_utf8_unchecked(text) }
    }

    fn into_owned(text: &str) -> Self {
        text.into()
    }

    #[inline(always)]
    fn print(self, out: &mut impl TextSink) {
        out.text(&self);
    }
}

// SAFETY: every byte sequence is valid.
#[diagnostic::do_not_recommend]
unsafe impl<T: AsRef<[u8]>> Encode<Bytes> for T {
    #[inline(always)]
    fn encode(self, out: &mut Buffer, slot: Slot) {
        if terminated::requires_terminator(slot) {
            terminated::append_bytes(self.as_ref(), out, slot);
        } else {
            out.append(self.as_ref());
        }
    }
}

// SAFETY: as above.
#[diagnostic::do_not_recommend]
unsafe impl Writable for Bytes {
    type Ref<'a> = &'a [u8];
    const SCHEMA: Schema = Schema::Bytes;

    #[inline(always)]
    unsafe fn decode<'a>(bytes: &mut &'a [u8], slot: Slot) -> &'a [u8] {
        terminated::take(bytes, slot).expect("a record holds whole fields")
    }

    fn into_owned(bytes: &[u8]) -> Self {
        bytes.into()
    }

    fn print(self, out: &mut impl TextSink) {
        out.write(&self[..]);
    }
}
