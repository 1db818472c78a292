//! The [`ToText`] trait and its implementations for standard types.

use std::{borrow::Cow, collections::BTreeMap, fmt};

use super::{TextSink, ToFields, sink::write_display};
use crate::record::field::Field;

/// A type with a text format, the equivalent of Java's `toString`: a string, a number, [`text!`](crate::text),
/// [`join`](crate::join), [`fields`](crate::fields), `format_args!`, or a struct that derives
/// [`Writable`](crate::Writable).
///
/// Numbers have the same format as Java's `toString`. `()` is Hadoop's `NullWritable`: an output line omits both it and
/// the key-value separator. A `Vec` is formatted as `a,b`, a `BTreeMap` as `a:1 b:2`, and `None` as the empty string.
///
/// Implement it for a custom type, as you would override `toString`:
///
/// ```
/// use mr_core::{TextSink, ToText};
///
/// struct Cents(u64);
///
/// impl ToText for Cents {
///     fn write_to(self, out: &mut impl TextSink) {
///         out.write(format_args!("{}.{:02}", self.0 / 100, self.0 % 100));
///     }
/// }
/// ```
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be written as text",
    note = "for a tuple, write `text!(a, b)` to join its parts, or `fields((a, b))` to put tabs between them",
    note = "for a type of your own, implement `ToText`, or write `format_args!(..)`"
)]
pub trait ToText {
    /// Whether this is `()`, beside which no separator is written.
    #[doc(hidden)]
    const NULL: bool = false;

    /// Appends the text format of `self` to `out`.
    fn write_to(self, out: &mut impl TextSink);

    /// Returns the text format, if the type is a string.
    #[doc(hidden)]
    #[inline(always)]
    fn get_string(_this: &Self) -> Option<&str> {
        None
    }

    /// Formats a list of this type. `u8` overrides it to format the list as bytes.
    #[doc(hidden)]
    fn write_list(items: Vec<Self>, out: &mut impl TextSink)
    where
        Self: Sized,
    {
        write_items(items, ',', out);
    }
}

macro_rules! impl_to_text {
    ($($type:ty),+ => |$value:pat_param, $out:ident| $write:expr) => {$(
        #[diagnostic::do_not_recommend]
        impl ToText for $type {
            #[inline(always)]
            fn write_to(self, $out: &mut impl TextSink) {
                let $value = self;
                $write
            }
        }
    )+};
}

macro_rules! impl_to_text_for_strings {
    ($($type:ty),+) => {$(
        #[diagnostic::do_not_recommend]
        impl ToText for $type {
            #[inline(always)]
            fn write_to(self, out: &mut impl TextSink) {
                out.text(self.as_ref());
            }

            #[inline(always)]
            fn get_string(this: &Self) -> Option<&str> {
                Some(this.as_ref())
            }
        }
    )+};
}

impl_to_text_for_strings!(&str, &&str, String, &String, Cow<'_, str>, &Cow<'_, str>);
impl_to_text!(u16, u32, u64, usize => |number, out| out.integer(false, number as _));
impl_to_text!(i8, i16, i32, i64, isize => |number, out| out.integer(number < 0, number.unsigned_abs() as _));
impl_to_text!(f32 => |number, out| out.typed(Field::Float(number)));
impl_to_text!(f64 => |number, out| out.typed(Field::Double(number)));
impl_to_text!(bool => |value, out| out.typed(Field::Boolean(value)));
impl_to_text!(&[u8] => |bytes, out| out.typed(Field::Bytes(bytes)));
impl_to_text!(Field<'_> => |field, out| out.typed(field));
impl_to_text!(fmt::Arguments<'_> => |arguments, out| write_display(out, arguments));
impl_to_text!(char => |character, out| out.character(character));
impl_to_text!(&[char] => |characters, out| characters.iter().for_each(|&character| out.character(character)));

// Iterating over a collection gives references.
impl_to_text!(&u8, &u16, &u32, &u64, &usize, &i8, &i16, &i32, &i64, &isize => |&number, out| number.write_to(out));
impl_to_text!(&f32, &f64, &bool, &char, &Field<'_> => |&value, out| value.write_to(out));

#[diagnostic::do_not_recommend]
impl ToText for u8 {
    #[inline(always)]
    fn write_to(self, out: &mut impl TextSink) {
        out.integer(false, self.into());
    }

    fn write_list(bytes: Vec<u8>, out: &mut impl TextSink) {
        out.typed(Field::Bytes(&bytes));
    }
}

#[diagnostic::do_not_recommend]
impl ToText for () {
    const NULL: bool = true;

    #[inline(always)]
    fn write_to(self, _: &mut impl TextSink) {}
}

#[diagnostic::do_not_recommend]
impl<T: ToFields> ToText for Option<T> {
    #[inline(always)]
    fn write_to(self, out: &mut impl TextSink) {
        if let Some(value) = self {
            value.write_fields(out);
        }
    }
}

#[diagnostic::do_not_recommend]
impl<T: ToFields> ToText for Vec<T> {
    fn write_to(self, out: &mut impl TextSink) {
        T::write_list(self, out);
    }
}

#[diagnostic::do_not_recommend]
impl<K: ToFields, V: ToFields> ToText for BTreeMap<K, V> {
    fn write_to(self, out: &mut impl TextSink) {
        write_items(self, ' ', out);
    }
}

pub(crate) fn write_items(items: impl IntoIterator<Item: ToFields>, separator: char, out: &mut impl TextSink) {
    out.begin_text();
    for (index, item) in items.into_iter().enumerate() {
        if index > 0 {
            out.character(separator);
            out.pause();
        }
        item.write_fields(&mut ItemSink(out));
    }
}

/// A whole collection is one field, so an item's own fields are separated by colons and not by tabs.
struct ItemSink<'a, S>(&'a mut S);

impl<S: TextSink> TextSink for ItemSink<'_, S> {
    #[inline(always)]
    fn text(&mut self, text: &str) {
        self.0.text(text);
    }

    #[inline(always)]
    fn next_field(&mut self) {
        self.0.character(':');
    }

    #[inline(always)]
    fn integer(&mut self, is_negative: bool, magnitude: u64) {
        self.0.integer(is_negative, magnitude);
    }
}
