//! The input format of the course's tables.

use mr_core::CsvInputFormat;

/// Splits a line at tabs if it has one, else at commas, else at semicolons. Spaces around a cell and blank rows are
/// ignored.
pub fn create_table_format() -> CsvInputFormat {
    CsvInputFormat::new().delimiters(["\t", ",", ";"]).trim()
}

/// Like [`create_table_format`], for graphs, points and matrices. A line with no other delimiter is split at spaces.
/// Semicolons take priority over commas, because a spreadsheet that separates cells with them does not quote commas.
pub fn create_data_format() -> CsvInputFormat {
    CsvInputFormat::new().delimiters(["\t", ";", ",", " "]).trim()
}
