//! Text that is never decoded.

use super::{
    Bytes, Encode, Schema, Slot, Writable,
    text::{TextSink, ToText},
};
use crate::util::buffer::Buffer;

/// Bytes that represent text in any encoding, as Hadoop's `Text` may hold them. Jobs receive and write a [`RawStr`].
///
/// They sort and hash like [`Text`](crate::Text), and are written to a part file unchanged. Unlike [`Bytes`], they are
/// formatted as text, not as hexadecimal, there and in a trace or a message.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RawText(pub Vec<u8>);

/// A borrowed [`RawText`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RawStr<'a>(pub &'a [u8]);

#[diagnostic::do_not_recommend]
impl ToText for RawStr<'_> {
    #[inline(always)]
    fn write_to(self, out: &mut impl TextSink) {
        out.raw_text(self.0);
    }
}

// SAFETY: every byte sequence is valid.
#[diagnostic::do_not_recommend]
unsafe impl Encode<RawText> for RawStr<'_> {
    #[inline(always)]
    fn encode(self, out: &mut Buffer, slot: Slot) {
        Encode::<Bytes>::encode(self.0, out, slot);
    }
}

// SAFETY: as above.
#[diagnostic::do_not_recommend]
unsafe impl Encode<RawText> for RawText {
    fn encode(self, out: &mut Buffer, slot: Slot) {
        Encode::<Bytes>::encode(self.0, out, slot);
    }
}

// SAFETY: the encoding is that of `Bytes`.
#[diagnostic::do_not_recommend]
unsafe impl Writable for RawText {
    type Ref<'a> = RawStr<'a>;
    const SCHEMA: Schema = Schema::RawText;

    #[inline(always)]
    unsafe fn decode<'a>(bytes: &mut &'a [u8], slot: Slot) -> RawStr<'a> {
        // SAFETY: as above.
        RawStr(unsafe { Bytes::decode(bytes, slot) })
    }

    fn into_owned(text: RawStr<'_>) -> Self {
        Self(text.0.into())
    }

    fn print(self, out: &mut impl TextSink) {
        out.raw_text(&self.0);
    }
}
