//! Formats tuples as separate fields.
//!
//! A tuple does not implement `ToText`, because `(a, b)` could mean one string or two fields. The job chooses with
//! `text!(a, b)` or `fields((a, b))`.

use super::{TextSink, ToText, write_items};

/// The argument of [`fields`]: a [`ToText`] type, or a tuple of such types.
#[diagnostic::on_unimplemented(message = "`{Self}` cannot be written as fields")]
pub trait ToFields {
    #[doc(hidden)]
    const NULL: bool = false;

    #[doc(hidden)]
    fn write_fields(self, out: &mut impl TextSink);

    #[doc(hidden)]
    fn write_list(items: Vec<Self>, out: &mut impl TextSink)
    where
        Self: Sized,
    {
        write_items(items, ',', out);
    }
}

impl<T: ToText> ToFields for T {
    const NULL: bool = <T as ToText>::NULL;

    #[inline(always)]
    fn write_fields(self, out: &mut impl TextSink) {
        self.write_to(out);
    }

    fn write_list(items: Vec<Self>, out: &mut impl TextSink) {
        <T as ToText>::write_list(items, out);
    }
}

macro_rules! impl_tuple_to_fields {
    ($first:ident $first_index:tt $(, $field:ident $index:tt)+) => {
        impl<$first: ToFields, $($field: ToFields),+> ToFields for ($first, $($field),+) {
            #[inline(always)]
            fn write_fields(self, out: &mut impl TextSink) {
                self.$first_index.write_fields(out);
                $(
                    out.next_field();
                    self.$index.write_fields(out);
                )+
            }
        }
    };
}

impl_tuple_to_fields!(A 0, B 1);
impl_tuple_to_fields!(A 0, B 1, C 2);
impl_tuple_to_fields!(A 0, B 1, C 2, D 3);
impl_tuple_to_fields!(A 0, B 1, C 2, D 3, E 4);
impl_tuple_to_fields!(A 0, B 1, C 2, D 3, E 4, F 5);

/// Formats `tuple` as tab-separated fields: `context.write(fields((station, year)), degrees)`.
pub fn fields<T: ToFields>(tuple: T) -> Fields<T> {
    Fields(tuple)
}

/// The return type of [`fields`].
pub struct Fields<T>(T);

#[diagnostic::do_not_recommend]
impl<T: ToFields> ToText for Fields<T> {
    const NULL: bool = T::NULL;

    #[inline(always)]
    fn write_to(self, out: &mut impl TextSink) {
        self.0.write_fields(out);
    }
}
