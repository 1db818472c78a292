//! The destination of formatted text.

use std::{fmt, hint::select_unpredictable};

use super::{ToText, decimal, float};
use crate::{record::field::Field, util::buffer::Buffer};

/// Receives the text of a type that implements [`ToText`].
pub trait TextSink {
    /// Appends a string.
    fn text(&mut self, text: &str);

    /// Appends a number, a string or any other [`ToText`] value.
    #[inline(always)]
    fn write(&mut self, part: impl ToText)
    where
        Self: Sized,
    {
        part.write_to(self);
    }

    /// Writes a field separator, which is a tab in text output.
    #[inline(always)]
    fn next_field(&mut self) {
        self.character('\t');
    }

    #[doc(hidden)]
    fn character(&mut self, character: char) {
        self.text(character.encode_utf8(&mut [0; 4]));
    }

    #[doc(hidden)]
    fn integer(&mut self, is_negative: bool, magnitude: u64) {
        write_display(self, format_args!("{}{magnitude}", if is_negative { "-" } else { "" }));
    }

    /// Appends text that may be invalid UTF-8. Only a part file receives it unchanged.
    #[doc(hidden)]
    fn raw_text(&mut self, bytes: &[u8]) {
        self.text(&String::from_utf8_lossy(bytes));
    }

    /// Appends `field`, preserving its type for output formats that use it.
    #[doc(hidden)]
    fn typed(&mut self, field: Field) {
        write_field(self, field);
    }

    /// Marks the current field as text, even if it consists of a single number.
    #[doc(hidden)]
    fn begin_text(&mut self) {}

    /// A flush point between the items of a list, so that a long line can be written out incrementally.
    #[doc(hidden)]
    fn pause(&mut self) {}
}

/// Formats `field` like `toString` of the corresponding Hadoop Writable.
pub(super) fn write_field(out: &mut (impl TextSink + ?Sized), field: Field) {
    match field {
        Field::Null => {}
        Field::Text(text) => out.text(text),
        Field::RawText(bytes) => out.raw_text(bytes),
        Field::Integer(number) => write_display(out, number),
        Field::Float(number) => float::write(out, number),
        Field::Double(number) => float::write(out, number),
        Field::Boolean(value) => write_display(out, value),
        Field::Bytes(bytes) => {
            for (index, byte) in bytes.iter().enumerate() {
                write_display(out, format_args!("{}{byte:02x}", if index > 0 { " " } else { "" }));
                out.pause();
            }
        }
    }
}

pub(super) fn write_display(out: &mut (impl TextSink + ?Sized), value: impl fmt::Display) {
    struct Adapter<'a, S: ?Sized>(&'a mut S);

    impl<S: TextSink + ?Sized> fmt::Write for Adapter<'_, S> {
        fn write_str(&mut self, text: &str) -> fmt::Result {
            self.0.text(text);
            Ok(())
        }
    }

    fmt::write(&mut Adapter(out), format_args!("{value}")).expect("a Display implementation returned an error");
}

impl TextSink for Buffer {
    #[inline(always)]
    fn text(&mut self, text: &str) {
        self.append(text.as_bytes());
    }

    #[inline(always)]
    fn character(&mut self, character: char) {
        self.append_with(|spare_bytes: &mut [u8; 4]| match character as u32 {
            // Encodes one or two bytes without a branch, which would be unpredictable in most alphabets.
            code @ ..0x800 => {
                let two_bytes = 0x80C0 | code >> 6 | (code & 0x3F) << 8;
                *spare_bytes = select_unpredictable(code < 0x80, code, two_bytes).to_le_bytes();
                1 + usize::from(code >= 0x80)
            }
            _ => character.encode_utf8(spare_bytes).len(),
        });
    }

    #[inline(always)]
    fn integer(&mut self, is_negative: bool, magnitude: u64) {
        decimal::append_integer(self, is_negative, magnitude);
    }
}

/// For code that is not monomorphized per job. Forwards text and field boundaries, but no types.
impl TextSink for &mut dyn TextSink {
    fn text(&mut self, text: &str) {
        (**self).text(text);
    }

    fn next_field(&mut self) {
        (**self).next_field();
    }
}

impl fmt::Display for Field<'_> {
    /// Formats the field as in a line of text output.
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Self::Text(text) = self {
            return out.pad(text);
        }
        let mut text = String::new();
        write_field(&mut text, *self);
        out.pad(&text)
    }
}

/// Collects the text of a [`ToText`] value in a string, for example in a test.
impl TextSink for String {
    fn text(&mut self, text: &str) {
        self.push_str(text);
    }
}
