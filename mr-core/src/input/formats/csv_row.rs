//! One record of a CSV file, and the conversion of its cells to text and numbers.

use std::{fmt, str::FromStr};

use anyhow::{Error, Result, anyhow, bail, ensure};

use crate::{
    api::{CsvHeader, integers},
    error::Fatal,
    util::escape::quote,
};

/// The cells of one record of [`CsvInputFormat`](crate::CsvInputFormat), without their quotes.
///
/// A column is selected by its zero-based index, or by its name in the header row if the job runs with `--header`.
#[derive(Clone, Copy)]
pub struct CsvRow<'a> {
    text: &'a str,
    /// Each cell's end in `text`, plus `base`. The next cell starts one byte later.
    ends: &'a [u32],
    base: u32,
    header: Option<&'a CsvHeader>,
    cell_format: CellFormat,
}

/// The processing that the cells of a row still require.
#[derive(Clone, Copy)]
pub(super) struct CellFormat {
    /// Whether the cells have only graphic ASCII characters and no quotes, so that they require none.
    pub is_plain: bool,
    /// Whether a cell that starts with a quote is enclosed in quotes.
    pub has_quotes: bool,
    pub trims: bool,
}

impl<'a> CsvRow<'a> {
    /// # Safety
    /// `ends` minus `base` must be strictly ascending offsets in `text`. Each must be that of an ASCII character,
    /// except that the last may be `text.len()`.
    #[inline(always)]
    pub(super) unsafe fn new(
        text: &'a str,
        ends: &'a [u32],
        base: u32,
        header: Option<&'a CsvHeader>,
        cell_format: CellFormat,
    ) -> Self {
        Self { text, ends, base, header, cell_format }
    }

    /// The number of cells.
    #[inline(always)]
    pub fn len(&self) -> usize {
        self.ends.len()
    }

    /// Whether there are no cells, which is possible only after [`Self::trim_end`].
    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.ends.is_empty()
    }

    /// Returns the text of each cell.
    #[inline(always)]
    pub fn iter(&self) -> impl ExactSizeIterator<Item = &'a str> + Clone + use<'a> {
        let row = *self;
        (0..row.len()).map(move |index| row.get_text(index))
    }

    /// Returns the row without its trailing empty cells, which spreadsheets append to short rows.
    #[inline(always)]
    pub fn trim_end(mut self) -> Self {
        while !self.is_empty() && self.get_text(self.len() - 1).is_empty() {
            self.ends = &self.ends[..self.len() - 1];
        }
        self
    }

    /// Returns the cell in `column`, which is an index or a header name. A missing cell is an error.
    #[inline(always)]
    pub fn get<'n>(&self, column: impl Into<CsvColumn<'n>>) -> Result<CsvCell<'a, 'n>> {
        let column = column.into();
        let index = match column {
            CsvColumn::Index(index) => index,
            CsvColumn::Name(name) => self.find_column(name)?,
        };
        if index >= self.len() {
            return Err(create_missing_cell_error(index, self.len()));
        }
        Ok(self.get_cell(index, column))
    }

    /// Returns the text in `column`: a shorthand for `row.get(column)?.as_str()`.
    #[inline(always)]
    pub fn text<'n>(&self, column: impl Into<CsvColumn<'n>>) -> Result<&'a str> {
        Ok(self.get(column)?.as_str())
    }

    /// Returns the number in `column`: a shorthand for `row.get(column)?.parse()`.
    #[inline(always)]
    pub fn parse<'n, T: FromCsvCell>(&self, column: impl Into<CsvColumn<'n>>) -> Result<T> {
        self.get(column)?.parse()
    }

    /// Returns the cells of a row that has exactly one for each of `names`, apart from trailing empty cells. If the
    /// header has all of `names`, in any order and any ASCII case, they select the cells. Otherwise the cells are in
    /// column order, and the names are for error messages only.
    #[inline(always)]
    pub fn columns<'n, const N: usize>(&self, names: [&'n str; N]) -> Result<[CsvCell<'a, 'n>; N]> {
        if !self.has_column_count(N) {
            return Err(create_column_count_error(names, self.len()));
        }
        let mut cells = [CsvCell { text: "", column: CsvColumn::Index(0), is_plain: true }; N];
        let indexes = self.header.and_then(|header| find_columns(header, &names));
        for index in 0..N {
            let column = indexes.map_or(index, |indexes| indexes[index]);
            cells[index] = self.get_cell(column, CsvColumn::Name(names[index]));
        }
        Ok(cells)
    }

    #[inline(always)]
    fn has_column_count(&self, count: usize) -> bool {
        self.len() == count || self.len() > count && self.trim_end().len() <= count
    }

    #[inline(always)]
    fn find_column(&self, name: &str) -> Result<usize> {
        if let Some(header) = self.header
            && let Some(index) = header.names.iter().position(|other| other == name)
            && !header.duplicate_names.iter().any(|other| other == name)
        {
            // Otherwise an unquoted delimiter or a missing cell may have shifted the columns.
            if !self.has_column_count(header.names.len()) {
                return Err(create_column_count_error(&header.names, self.len()));
            }
            return Ok(index);
        }
        Err(create_column_name_error(self.header, name))
    }

    #[inline(always)]
    fn get_cell<'n>(&self, index: usize, column: CsvColumn<'n>) -> CsvCell<'a, 'n> {
        CsvCell { text: self.get_text(index), column, is_plain: self.cell_format.is_plain }
    }

    #[inline(always)]
    pub(super) fn get_text(&self, index: usize) -> &'a str {
        let end = self.ends[index] - self.base;
        let start = if index == 0 { 0 } else { self.ends[index - 1] - self.base + 1 };
        // SAFETY: by the contract of `new`, `start..end` is in `text`, and each bound is adjacent to an ASCII character
        // or at an end of `text`.
        let mut text = unsafe { self.text.get_unchecked(start as usize..end as usize) };
        if self.cell_format.is_plain {
            return text;
        }
        if self.cell_format.has_quotes && text.starts_with('"') {
            text = &text[1..text.len() - 1];
        }
        let is_graphic = |byte: Option<&u8>| byte.is_some_and(u8::is_ascii_graphic);
        if self.cell_format.trims && !(is_graphic(text.as_bytes().first()) && is_graphic(text.as_bytes().last())) {
            text = text.trim();
        }
        text
    }
}

impl fmt::Debug for CsvRow<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_list().entries(self.iter()).finish()
    }
}

/// Returns the index of each of `names` among the first `N` columns of `header`, or `None` if one is missing.
fn find_columns<const N: usize>(header: &CsvHeader, names: &[&str; N]) -> Option<[usize; N]> {
    let mut indexes = [0; N];
    for (index, name) in indexes.iter_mut().zip(names) {
        *index = header.names.iter().take(N).position(|other| other.eq_ignore_ascii_case(name))?;
    }
    Some(indexes)
}

#[cold]
fn create_missing_cell_error(index: usize, cell_count: usize) -> Error {
    anyhow!("expected at least {} columns, but found {cell_count}", index + 1)
}

#[cold]
fn create_column_count_error(names: impl IntoIterator<Item: AsRef<str>>, cell_count: usize) -> Error {
    let names: Vec<String> = names.into_iter().map(|name| name.as_ref().escape_debug().to_string()).collect();
    anyhow!("expected {} columns ({}), but found {cell_count}", names.len(), names.join(", "))
}

/// Every record of the file would fail in the same way, so the error is not skipped as a bad record.
#[cold]
fn create_column_name_error(header: Option<&CsvHeader>, name: &str) -> Error {
    let error = match header {
        None => anyhow!("the job selects the column {name:?} by name, which requires --header"),
        Some(header) if header.names.iter().any(|other| other == name) => {
            anyhow!("the header has more than one column named {name:?}")
        }
        Some(header) => anyhow!("the header has no column named {name:?}; its columns are {:?}", header.names),
    };
    Fatal(error).into()
}

/// Selects a column of a [`CsvRow`]. A `usize` or a `&str` converts to it.
#[derive(Clone, Copy, Debug)]
pub enum CsvColumn<'n> {
    /// A zero-based index.
    Index(usize),
    /// A name in the file's header row.
    Name(&'n str),
}

impl From<usize> for CsvColumn<'_> {
    #[inline(always)]
    fn from(index: usize) -> Self {
        Self::Index(index)
    }
}

impl<'n> From<&'n str> for CsvColumn<'n> {
    #[inline(always)]
    fn from(name: &'n str) -> Self {
        Self::Name(name)
    }
}

/// One cell of a [`CsvRow`]. Its errors name its column.
#[derive(Clone, Copy, Debug)]
pub struct CsvCell<'a, 'n> {
    text: &'a str,
    column: CsvColumn<'n>,
    is_plain: bool,
}

impl<'a> CsvCell<'a, '_> {
    /// Returns the text, which may be empty or have several lines.
    #[inline(always)]
    pub fn as_str(self) -> &'a str {
        self.text
    }

    /// Returns the text for use as a required field of tab-separated output. It is an error if the text is empty, or
    /// contains a tab or a line terminator.
    #[inline(always)]
    pub fn as_field(self) -> Result<&'a str> {
        let message = if self.text.is_empty() {
            "the cell is empty"
        } else if !self.is_plain && self.text.bytes().any(|byte| matches!(byte, b'\t' | b'\n' | b'\r')) {
            "a tab or line terminator in the cell would corrupt the output"
        } else {
            return Ok(self.text);
        };
        Err(add_cell_context(Error::msg(message), self.column, self.text))
    }

    /// Parses the text as a number, ignoring surrounding white space. An empty cell is an error, unless `T` is an
    /// `Option`.
    #[inline(always)]
    pub fn parse<T: FromCsvCell>(self) -> Result<T> {
        match T::from_cell(self.text) {
            Ok(value) => Ok(value),
            Err(error) => Err(add_cell_context(error, self.column, self.text)),
        }
    }
}

/// A message counts columns from 1, as a spreadsheet does.
#[cold]
fn add_cell_context(error: Error, column: CsvColumn, text: &str) -> Error {
    let text = quote(text.as_bytes());
    error.context(match column {
        CsvColumn::Index(index) => format!("column {} is {text}", index + 1),
        CsvColumn::Name(name) => format!("column {name} is {text}"),
    })
}

/// A type that [`CsvCell::parse`] can return.
///
/// Integers accept the notations of [`parse_integer`](crate::parse_integer), such as `12.0` and `1e3`. Floating-point
/// numbers must be finite.
pub trait FromCsvCell: Sized {
    /// Parses the text of a cell.
    fn from_cell(text: &str) -> Result<Self>;
}

impl<T: FromCsvCell> FromCsvCell for Option<T> {
    #[inline(always)]
    fn from_cell(text: &str) -> Result<Self> {
        if text.trim_start().is_empty() { Ok(None) } else { T::from_cell(text).map(Some) }
    }
}

#[cold]
#[inline(never)]
fn parse_integer_in_range(text: &str, min: i128, max: i128) -> Result<i128> {
    let number = match integers::parse_integer(text) {
        Ok(Some(number)) => i128::from(number),
        Ok(None) => bail!("expected an integer"),
        // `parse_integer` ends at `i64::MAX`.
        Err(error) => text.trim().parse::<u64>().map_err(|_| error)?.into(),
    };
    ensure!((min..=max).contains(&number), "expected an integer from {min} to {max}");
    Ok(number)
}

macro_rules! impl_for_integers {
    ($($integer:ty),*) => {$(
        impl FromCsvCell for $integer {
            #[inline(always)]
            fn from_cell(text: &str) -> Result<Self> {
                match integers::parse_short_digits(text.as_bytes()).and_then(|number| Self::try_from(number).ok()) {
                    Some(number) => Ok(number),
                    None => Ok(parse_integer_in_range(text, Self::MIN as i128, Self::MAX as i128)? as Self),
                }
            }
        }
    )*};
}
impl_for_integers!(u8, u16, u32, u64, usize, i8, i16, i32, i64, isize);

impl FromCsvCell for f32 {
    fn from_cell(text: &str) -> Result<Self> {
        parse_finite_float(text)
    }
}

impl FromCsvCell for f64 {
    #[inline(always)]
    fn from_cell(text: &str) -> Result<Self> {
        parse_short_decimal(text.as_bytes()).map_or_else(|| parse_finite_float(text), Ok)
    }
}

#[inline(never)]
fn parse_finite_float<T: FromStr + Copy + Into<f64>>(text: &str) -> Result<T> {
    match text.trim().parse::<T>() {
        Ok(number) if number.into().is_finite() => Ok(number),
        _ => bail!("expected a finite number, such as 12.5"),
    }
}

/// Parses an optional minus sign and up to 15 bytes of digits and a decimal point. The digits and the power of ten are
/// then exact in an `f64`, so one division returns the correctly rounded result.
#[inline(always)]
fn parse_short_decimal(text: &[u8]) -> Option<f64> {
    const POWERS_OF_TEN: [f64; 15] = [1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14];
    let (sign, digits) = text.strip_prefix(b"-").map_or((1.0, text), |digits| (-1.0, digits));
    if digits.len() > POWERS_OF_TEN.len() || !digits.last()?.is_ascii_digit() {
        return None;
    }
    let (mut mantissa, mut fraction_len) = (0_i64, 0);
    for (index, &byte) in digits.iter().enumerate() {
        match byte {
            b'0'..=b'9' => mantissa = 10 * mantissa + i64::from(byte - b'0'),
            b'.' if fraction_len == 0 => fraction_len = digits.len() - index - 1,
            _ => return None,
        }
    }
    Some(sign * mantissa as f64 / POWERS_OF_TEN[fraction_len])
}

#[cfg(test)]
mod tests {
    use super::FromCsvCell;

    #[test]
    fn decimals_match_the_standard_parser() {
        const ALPHABET: &[u8] = b"012345678901234567890123456789..-e";
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..100_000 {
            let text: String = (0..rng.usize(0..19)).map(|_| char::from(*rng.choice(ALPHABET).unwrap())).collect();
            let expected = text.parse::<f64>().ok().filter(|number| number.is_finite());
            assert_eq!(f64::from_cell(&text).ok().map(f64::to_bits), expected.map(f64::to_bits), "{text:?}");
        }
    }
}
