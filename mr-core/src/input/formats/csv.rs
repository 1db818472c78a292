//! The input format for comma-separated values and other delimited text.

use std::{
    cell::Cell,
    sync::{Arc, Once},
};

use anyhow::{Context, Error, Result, ensure};
use itertools::Itertools;
use mr_io::conf::{Configuration, hadoop_keys};

use super::csv_row::{CellFormat, CsvRow, FromCsvCell};
use crate::{
    api::{BlockProperties, CsvDialect, CsvHeader, InputFormat, Record, RecordKind, byte_search::count_line_ends},
    input::{
        csv::{RecordParser, find_first_record, find_header},
        long_records::MAX_RECORD_LEN,
    },
};

const QUOTING_KEY: &str = "csv.quoting";
const MAX_MULTILINE_KEY: &str = "csv.max.multiline.bytes";
/// Each worker reads this many bytes before a morsel, to find its first record.
const DEFAULT_MAX_MULTILINE_LEN: usize = 256 << 10;

/// Reads CSV or other delimited text. The key is the record's byte offset in its file (a `u64`), and the value is its
/// cells (a [`CsvRow`]).
///
/// A cell in double quotes may contain delimiters, line terminators and doubled quotes, as in RFC 4180. Empty lines are
/// skipped. `--header` skips each file's first row, and lets the mapper select columns by name.
///
/// ```
/// use mr_core::{CsvInputFormat, CsvRow, Job, MapContext, Mapper, Result, SumReducer, Text, testing::Driver};
///
/// #[derive(Clone)]
/// struct SalesMapper;
///
/// impl Mapper for SalesMapper {
///     type Input = CsvInputFormat;
///     type Key = Text;
///     type Value = u64;
///
///     fn map(&mut self, _offset: u64, row: CsvRow, context: &mut MapContext<Self>) -> Result<()> {
///         context.write(row.text("city")?, row.parse::<u64>("units")?);
///         Ok(())
///     }
/// }
///
/// let job = Job::with_format("sales", CsvInputFormat::new().with_header(), SalesMapper).reducer(SumReducer);
/// let driver = Driver::job(job).input("units,city\n2,\"Paris, TX\"\n3,\"Paris, TX\"");
/// assert_eq!(driver.run(), ["Paris, TX\t5"]);
/// ```
///
/// | Property | Overrides |
/// |---|---|
/// | `csv.delimiter` | [`Self::delimiter`] and [`Self::delimiters`] |
/// | `csv.header`, which `--header` sets | [`Self::with_header`] |
/// | `csv.quoting` | [`Self::without_quoting`] |
/// | `csv.max.multiline.bytes` | The limit of 262,144 bytes on a record that has a quoted line terminator |
#[derive(Clone, Debug)]
pub struct CsvInputFormat {
    dialect: CsvDialect,
}

impl Default for CsvInputFormat {
    fn default() -> Self {
        Self::new()
    }
}

impl CsvInputFormat {
    /// Creates a format for comma-separated values with no header row.
    pub fn new() -> Self {
        let dialect = CsvDialect {
            delimiters: vec![",".into()],
            comment: None,
            has_quoting: true,
            trims: false,
            has_header: false,
            max_multiline_len: DEFAULT_MAX_MULTILINE_LEN,
        };
        Self { dialect }
    }

    /// Sets the field delimiter, such as `"\t"` or `"::"`. The delimiter `" "` matches any run of spaces.
    pub fn delimiter(self, delimiter: &str) -> Self {
        self.delimiters([delimiter])
    }

    /// Splits each record at the first of `delimiters` that it contains outside quotes. With `["\t", ","]`, a record
    /// that has a tab is split at tabs, and any other at commas.
    pub fn delimiters<'d>(mut self, delimiters: impl IntoIterator<Item = &'d str>) -> Self {
        self.dialect.delimiters = delimiters.into_iter().map(String::from).collect();
        self
    }

    /// Skips the lines that start with the ASCII character `prefix`, such as `b'#'`.
    pub fn comment(mut self, prefix: u8) -> Self {
        self.dialect.comment = Some(prefix);
        self
    }

    /// Removes the white space around each cell, allows spaces around its quotes, and skips rows of empty cells.
    pub fn trim(mut self) -> Self {
        self.dialect.trims = true;
        self
    }

    /// Treats each file's first row as a header even without `--header`.
    pub fn with_header(mut self) -> Self {
        self.dialect.has_header = true;
        self
    }

    /// Treats the double quote as an ordinary character, so that each line is one record.
    pub fn without_quoting(mut self) -> Self {
        self.dialect.has_quoting = false;
        self
    }

    /// Calls `visit` for each row of `text`, such as a [side file](crate::TaskContext::side_file), with the CSV
    /// properties of `conf`. An error includes the line number. A repeated header row is skipped, since a side file may
    /// be the concatenation of a directory's files.
    ///
    /// It is an error if the header starts with a number, or is repeated with its columns in another order.
    pub fn for_each_row(
        &self,
        text: &str,
        conf: &Configuration,
        mut visit: impl FnMut(CsvRow<'_>) -> Result<()>,
    ) -> Result<()> {
        let (dialect, bytes) = (&self.resolve_dialect(conf)?, text.as_bytes());
        let header = dialect.has_header.then(|| find_header(dialect, bytes, 0, true)).flatten();
        ensure!(
            !header.as_ref().is_some_and(starts_with_number),
            "the first row starts with a number, but --header applies to side files too; add a row of column names"
        );
        let (mut parser, mut start) = (RecordParser::new(), 0);
        while start < text.len()
            && let Some((end, next)) = find_first_record(dialect, &bytes[start..], true)
        {
            let record = &text[start..start + end];
            let result = parse_row(&mut parser, dialect, header.as_ref(), record).and_then(|row| {
                let Some(row) = row else { return Ok(()) };
                if let Some(header) = &header
                    && (header.offset == start as u64 || repeats_header(row, header)?)
                {
                    return Ok(());
                }
                visit(row).map_err(|error| add_header_hint(error, start as u64))
            });
            result.with_context(|| format!("line {}", count_line_ends(&bytes[..start]) + 1))?;
            start += next;
        }
        Ok(())
    }

    fn resolve_dialect(&self, conf: &Configuration) -> Result<CsvDialect> {
        let mut dialect = self.dialect.clone();
        if let Some(delimiter) = conf.get(hadoop_keys::CSV_DELIMITER[0]) {
            dialect.delimiters = vec![delimiter.replace("\\t", "\t")];
        }
        dialect.has_header = conf.boolean(hadoop_keys::CSV_HEADER[0])?.unwrap_or(dialect.has_header);
        dialect.has_quoting = conf.boolean(QUOTING_KEY)?.unwrap_or(dialect.has_quoting);
        dialect.max_multiline_len = conf.parse(MAX_MULTILINE_KEY)?.unwrap_or(dialect.max_multiline_len);

        ensure!(dialect.max_multiline_len <= MAX_RECORD_LEN, "{MAX_MULTILINE_KEY} must be at most {MAX_RECORD_LEN}");
        ensure!(dialect.comment.is_none_or(|prefix| prefix.is_ascii()), "the CSV comment prefix must be ASCII");
        ensure!(!dialect.delimiters.is_empty(), "CsvInputFormat requires at least one delimiter");
        for delimiter in &dialect.delimiters {
            ensure!(
                !delimiter.is_empty() && !delimiter.contains(['"', '\n', '\r', '\0']),
                "invalid CSV delimiter {delimiter:?}: it must be nonempty, with no quote, line terminator or NUL"
            );
        }
        Ok(dialect)
    }

    /// The general path of [`InputFormat::read`]. Returns `None` for a record that is not mapped.
    #[inline(never)]
    fn parse_record<'a>(&'a self, record: Record<'a>, parser: &'a mut RecordParser) -> Result<Option<CsvRow<'a>>> {
        let dialect = record.csv_block().map_or(&self.dialect, |block| block.dialect);
        let header = record.csv_block().and_then(|block| block.header).map(Arc::as_ref);
        let row = parse_row(parser, dialect, header, record.text()?)?;
        if let Some(header) = header.filter(|header| record.offset() == header.offset && starts_with_number(header)) {
            warn_about_numeric_header(header);
        }
        Ok(row.filter(|_| header.is_none_or(|header| record.offset() > header.offset)))
    }
}

impl InputFormat for CsvInputFormat {
    type Key<'a> = u64;
    type Value<'a> = CsvRow<'a>;

    fn record_kind(&self, conf: &Configuration) -> Result<RecordKind> {
        let key = hadoop_keys::RECORD_DELIMITER[0];
        ensure!(conf.get(key).is_none_or(str::is_empty), "{key} does not apply to CSV input");
        Ok(RecordKind::Csv(self.resolve_dialect(conf)?))
    }

    #[inline(always)]
    fn read(&self, record: Record, mut map: impl FnMut(u64, CsvRow<'_>) -> Result<()>) -> Result<()> {
        let mut parser: Option<Box<RecordParser>> = None;
        let row = match get_tokenized_row(record) {
            Some(row) => row,
            None => match self.parse_record(record, parser.insert(take_cached_parser()).as_mut())? {
                Some(row) => row,
                None => {
                    parser.into_iter().for_each(cache_parser);
                    return Ok(());
                }
            },
        };
        let result = map(record.offset(), row);
        parser.into_iter().for_each(cache_parser);
        result.map_err(|error| add_header_hint(error, record.offset()))
    }
}

/// Returns the row that the block's cell offsets define, unless `record` requires the general parser.
#[inline(always)]
fn get_tokenized_row(record: Record<'_>) -> Option<CsvRow<'_>> {
    let block = record.csv_block()?;
    let (properties, base, ends) = record.get_cell_ends()?;
    let text = record.text().ok()?;
    // A single cell may contain a delimiter of lower priority than the block's.
    if ends.len() == 1 && block.dialect.delimiters.len() > 1
        || properties.has_special_records && is_special_record(text, block.dialect, properties)
    {
        return None;
    }
    let cell_format =
        CellFormat { is_plain: properties.is_plain, has_quotes: properties.has_quotes, trims: block.dialect.trims };
    // SAFETY: `ends` are the block offsets of the record's ASCII delimiters and of its end. It starts at `base`.
    let row = unsafe { CsvRow::new(text, ends, base, block.header.map(Arc::as_ref), cell_format) };
    // If the first cell is empty, the record may be blank.
    (!row.get_text(0).is_empty()).then_some(row)
}

/// Whether `record` may be a comment, or have a doubled quote or a run of delimiting spaces.
#[inline(never)]
fn is_special_record(record: &str, dialect: &CsvDialect, properties: BlockProperties) -> bool {
    record.bytes().next() == dialect.comment
        || properties.has_quotes && record.contains("\"\"")
        || properties.delimiter == b' ' && (record.ends_with(' ') || record.contains("  "))
}

fn parse_row<'a>(
    parser: &'a mut RecordParser,
    dialect: &CsvDialect,
    header: Option<&'a CsvHeader>,
    record: &str,
) -> Result<Option<CsvRow<'a>>> {
    let Some((text, ends)) = parser.parse(dialect, record)? else { return Ok(None) };
    let cell_format = CellFormat { is_plain: false, has_quotes: false, trims: dialect.trims };
    // SAFETY: the parser returns the offset of the ASCII byte that it appends to each cell.
    Ok(Some(unsafe { CsvRow::new(text, ends, 0, header, cell_format) }))
}

/// Whether `row` is the header of a later file of a side file's directory. Fails if its column order differs.
fn repeats_header(row: CsvRow<'_>, header: &CsvHeader) -> Result<bool> {
    let (cells, names) = (row.trim_end().iter().map(str::trim), header.names.iter().map(String::as_str));
    if cells.len() != names.len() || !cells.clone().all(|cell| names.clone().any(|name| name == cell)) {
        return Ok(false);
    }
    if cells.clone().eq(names.clone()) {
        return Ok(true);
    }
    ensure!(
        cells.sorted_unstable().ne(names.sorted_unstable()),
        "the header's columns are in another order than in the first file, which has {:?}",
        header.names
    );
    Ok(false)
}

/// Whether the first name is a number, so that the header is probably a data row.
fn starts_with_number(header: &CsvHeader) -> bool {
    header.names.first().is_some_and(|name| f64::from_cell(name).is_ok())
}

/// Logs only once, since each round of a chain may read the same file.
#[cold]
fn warn_about_numeric_header(header: &CsvHeader) {
    static WARN_ONCE: Once = Once::new();
    WARN_ONCE.call_once(|| {
        log::warn!(
            "the row {:?} starts with a number, but is skipped as a header; \
             omit --header if the file has no header, or if its header is a comment",
            header.names.join(",")
        );
    });
}

/// A record at `offset` 0 is mapped only if the file is read without a header.
#[cold]
fn add_header_hint(error: Error, offset: u64) -> Error {
    if offset == 0 { error.context("in the first row (--header skips a header row)") } else { error }
}

thread_local! {
    static CACHED_PARSER: Cell<Option<Box<RecordParser>>> = const { Cell::new(None) };
}

#[cold]
#[inline(never)]
fn take_cached_parser() -> Box<RecordParser> {
    CACHED_PARSER.take().unwrap_or_else(|| Box::new(RecordParser::new()))
}

#[cold]
#[inline(never)]
fn cache_parser(parser: Box<RecordParser>) {
    CACHED_PARSER.set(Some(parser).filter(|parser| !parser.has_large_buffers()));
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn delimiter_list_accepts_space_before_another_delimiter() {
        let mut rows = Vec::new();
        let format = CsvInputFormat::new().delimiters([" ", ";"]);
        let result = format.for_each_row("a b\n   \nc \nd;e", &Configuration::default(), |row| {
            rows.push(row.iter().collect::<Vec<_>>().join("|"));
            Ok(())
        });
        result.unwrap();
        assert_eq!(rows, ["a|b", "c", "d|e"]);
    }
}
