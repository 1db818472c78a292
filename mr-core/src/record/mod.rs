//! Key and value types, and their serialization between map and reduce.
//!
//! Every encoding is order-preserving: comparing the bytes compares the values. The shuffle is therefore independent of
//! types. Where the engine needs type information, it uses the type's [`Schema`].

mod collections;
mod composite;
mod descending;
pub(crate) mod field;
mod framing;
mod inline;
mod layout;
mod numbers;
mod raw_text;
mod schema;
mod sequence_type;
mod strings;
pub(crate) mod struct_field;
mod terminated;
#[cfg(test)]
mod tests;
pub(crate) mod text;
mod tuple;
pub(crate) mod typed_records;
mod writable;

pub(crate) use self::{
    collections::take_flag,
    framing::{Framing, RecordOffsets},
    inline::{InlineBatch, InlineRecord},
    layout::{Grouping, Layout, MAX_REDUCERS, ProjectFn},
    terminated::take as take_string,
    writable::{Invariant, Type, decode},
};
pub use self::{
    composite::Composite,
    descending::Descending,
    raw_text::{RawStr, RawText},
    schema::Schema,
    sequence_type::SequenceType,
    strings::{Bytes, Text},
    typed_records::RecordTypes,
    writable::{Encode, Slot, Writable},
};
