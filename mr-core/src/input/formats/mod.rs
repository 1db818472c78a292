//! The input formats that come with the library, under Hadoop's names.

mod csv;
mod csv_row;
mod fixed_length;
mod sequence_file;
mod tagged;
mod text;
mod typed;
mod whole_file;

pub use self::{
    csv::CsvInputFormat,
    csv_row::{CsvCell, CsvColumn, CsvRow, FromCsvCell},
    fixed_length::FixedLengthInputFormat,
    sequence_file::{SequenceFileAsTextInputFormat, SequenceFileInputFormat},
    tagged::TaggedInputFormat,
    text::{KeyValueTextInputFormat, NLineInputFormat, TextInputFormat},
    typed::TypedInputFormat,
    whole_file::{WholeFileInputFormat, WholeTextInputFormat},
};
