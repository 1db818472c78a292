//! Delimits CSV records and cells.
//!
//! [`grammar`] defines them, one record at a time. [`tokenizer`] computes the same result for a whole block with SIMD
//! instructions, if the block's quoting is regular. [`file_index`] finds record starts in the middle of a file.

mod file_index;
mod grammar;
mod record_parser;
mod tokenizer;

pub(super) use self::{
    file_index::CsvFileIndex,
    grammar::find_first_record,
    record_parser::{RecordParser, find_header},
    tokenizer::{BlockTokenizer, find_complete_len},
};
