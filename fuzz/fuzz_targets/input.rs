//! File type detection, transcoding, and the division of a file into splits, chunks, records and CSV cells.

#![no_main]

use std::{io::Write, sync::Mutex, time::UNIX_EPOCH};

use arbitrary::Arbitrary;
use libfuzzer_sys::fuzz_target;
use mr_core::{
    Configuration, CsvInputFormat, CsvRow, FixedLengthInputFormat, FromCsvCell, InputFormat, Job, MapContext, Mapper,
    Options, RecordKind, Result, TaggedInputFormat,
    fuzzing::{Records, read_splits, read_stream},
};
use mr_fuzz::{Edit, apply_edits, build_text, split_lines};
use mr_io::{compress::CompressedFormat, encoding};
use tempfile::NamedTempFile;

#[rustfmt::skip]
const TOKENS: &[&str] = &["\r\n", "\0\0\0\0", "\u{feff}", "é", "中", "😀", "||", "ab", "a line of ordinary length\n", "<a>", "</a>", "\",\"", "\"\n\""];
const DELIMITERS: [&str; 6] = ["|", "||", "aba", "\n\n", "\r\n", "é"];
const CSV_DELIMITERS: [&[&str]; 6] = [&[","], &["\t", ","], &[" "], &["||"], &["é"], &[",", " "]];
const MAX_RECORD_LEN: usize = 256 << 10;
const MAX_SPLIT_COUNT: usize = 12;

#[derive(Arbitrary, Debug)]
struct Input<'a> {
    format: Format,
    variant: Variant,
    edits: Vec<Edit>,
    choices: &'a [u8],
}

#[derive(Arbitrary, Debug)]
enum Format {
    Lines { delimiter_index: Option<u8> },
    LinesWithNuls { delimiter_index: Option<u8> },
    RawLines { delimiter_index: Option<u8> },
    Csv(CsvSettings),
    FixedLength { record_len: u8 },
    Tagged { has_partial_start_tag: bool },
}

#[derive(Arbitrary, Debug)]
struct CsvSettings {
    delimiters_index: u8,
    has_comments: bool,
    trims_cells: bool,
    has_header: bool,
    has_quoting: bool,
    max_multiline_len: u8,
}

impl CsvSettings {
    fn to_format(&self) -> CsvInputFormat {
        let delimiters = CSV_DELIMITERS[usize::from(self.delimiters_index) % CSV_DELIMITERS.len()];
        let mut format = CsvInputFormat::new().delimiters(delimiters.iter().copied());
        if self.has_comments {
            format = format.comment(b'#');
        }
        if self.trims_cells {
            format = format.trim();
        }
        format
    }

    fn to_configuration(&self) -> Configuration {
        let mut conf = Configuration::default();
        conf.set("csv.header", self.has_header.to_string());
        conf.set("csv.quoting", self.has_quoting.to_string());
        conf.set("csv.max.multiline.bytes", self.max_multiline_len.to_string());
        conf
    }
}

impl Format {
    fn get_record_kind(&self) -> RecordKind {
        let conf = Configuration::default();
        match self {
            Self::Lines { .. } => RecordKind::Line,
            Self::LinesWithNuls { .. } => RecordKind::LineWithNuls,
            Self::RawLines { .. } => RecordKind::RawLine,
            Self::Csv(settings) => settings.to_format().record_kind(&settings.to_configuration()).unwrap(),
            Self::FixedLength { record_len } => {
                FixedLengthInputFormat::new(usize::from(*record_len) + 1).record_kind(&conf).unwrap()
            }
            Self::Tagged { has_partial_start_tag } => {
                let start_tag = if *has_partial_start_tag { "<a" } else { "<a>" };
                TaggedInputFormat::new(start_tag, "</a>").record_kind(&conf).unwrap()
            }
        }
    }

    fn get_delimiter(&self) -> Option<&'static str> {
        match *self {
            Self::Lines { delimiter_index }
            | Self::LinesWithNuls { delimiter_index }
            | Self::RawLines { delimiter_index } => Some(DELIMITERS[usize::from(delimiter_index?) % DELIMITERS.len()]),
            _ => None,
        }
    }
}

/// A way of reading that must return the same records as one sequential pass.
#[derive(Arbitrary, Debug)]
enum Variant {
    Chunks { max_record_len: u8 },
    Splits { size: u8 },
    Utf16 { is_big_endian: bool },
}

fn split_records(bytes: &[u8], delimiter: Option<&str>) -> Vec<Vec<u8>> {
    let Some(delimiter) = delimiter else { return split_lines(bytes) };
    let (mut records, mut rest) = (Vec::new(), bytes);
    while !rest.is_empty() {
        let len = (0..rest.len()).find(|&len| rest[len..].starts_with(delimiter.as_bytes())).unwrap_or(rest.len());
        records.push(rest[..len].to_vec());
        rest = rest.get(len + delimiter.len()..).unwrap_or_default();
    }
    records
}

fn remove_offsets(records: Records) -> Vec<Vec<u8>> {
    records.into_iter().map(|(_, bytes)| bytes).collect()
}

/// Whether `bytes` have nothing that the reader decodes, removes or rejects.
fn is_plain_text(bytes: &[u8]) -> bool {
    const CTRL_Z: u8 = 0x1a;
    !bytes.contains(&0)
        && !bytes.contains(&CTRL_Z)
        && memchr::memmem::find(bytes, "\u{feff}".as_bytes()).is_none()
        && encoding::detect_non_utf8_encoding(bytes, None).is_none()
        && encoding::identify_container(bytes).is_none()
        && CompressedFormat::detect(bytes, "").is_none()
}

fn create_file(bytes: &[u8]) -> NamedTempFile {
    let mut file = NamedTempFile::new().unwrap();
    file.write_all(bytes).unwrap();
    // The reader would wait for the last line of a new file to be completed.
    file.as_file().set_modified(UNIX_EPOCH).unwrap();
    file
}

static MAPPED_ROWS: Mutex<Vec<Vec<String>>> = Mutex::new(Vec::new());

#[derive(Clone)]
struct RowCollector;

impl Mapper for RowCollector {
    type Input = CsvInputFormat;
    type Key = u64;
    type Value = ();

    fn map(&mut self, _offset: u64, row: CsvRow, _context: &mut MapContext<Self>) -> Result<()> {
        MAPPED_ROWS.lock().unwrap().push(row.iter().map(String::from).collect());
        Ok(())
    }
}

/// A job finds cells with the SIMD tokenizer. `for_each_row` parses one record at a time, and is the reference.
fn check_csv_cells(settings: &CsvSettings, text: &str, split_size: u64) {
    let (format, conf, mut expected) = (settings.to_format(), settings.to_configuration(), Vec::new());
    let expected_result = format.for_each_row(text, &conf, |row| {
        expected.push(row.iter().map(String::from).collect::<Vec<_>>());
        Ok(())
    });
    let file = create_file(text.as_bytes());
    let mut options = Options::new([file.path()], "-");
    (options.conf, options.threads, options.split_size) = (conf, Some(1), Some(split_size));
    let result = Job::with_format("rows", format, RowCollector).run(&options);
    let actual = std::mem::take(&mut *MAPPED_ROWS.lock().unwrap());
    if settings.has_header && expected_result.is_err() {
        // Only `for_each_row` rejects a numeric header, or a repetition with reordered columns.
        return;
    }
    assert_eq!(result.is_ok(), expected_result.is_ok(), "{:?} {expected_result:?}", result.err());
    if settings.has_header {
        // Only `for_each_row` skips a repetition of the header.
        let mut rows = actual.iter();
        assert!(expected.iter().all(|row| rows.any(|other| other == row)), "{actual:?} {expected:?}");
    } else if result.is_ok() {
        assert_eq!(actual, expected);
    }
}

fn check_decimal_cell(text: &str) {
    let expected = text.trim().parse::<f64>().ok().filter(|number| number.is_finite());
    assert_eq!(f64::from_cell(text).ok().map(f64::to_bits), expected.map(f64::to_bits), "{text:?}");
}

fuzz_target!(|input: Input| {
    String::from_utf8_lossy(input.choices).split(',').for_each(check_decimal_cell);
    let bytes = apply_edits(build_text(input.choices, TOKENS).as_bytes(), &input.edits);
    let (get_kind, delimiter) = (|| input.format.get_record_kind(), input.format.get_delimiter());

    let result = read_stream(&bytes, get_kind(), delimiter, MAX_RECORD_LEN);
    let Ok(expected) = result else { return assert!(!is_plain_text(&bytes), "{result:?}") };
    if is_plain_text(&bytes) {
        let records = remove_offsets(expected.clone());
        match input.format {
            Format::Csv(_) => assert_eq!(split_lines(&records.join(&b'\n')).concat(), split_lines(&bytes).concat()),
            Format::FixedLength { record_len } => assert!(records.iter().eq(bytes.chunks(usize::from(record_len) + 1))),
            Format::Tagged { .. } => assert!(records.iter().all(|record| record.starts_with(b"<a"))),
            _ => assert_eq!(records, split_records(&bytes, delimiter)),
        }
        assert!(expected.iter().all(|(offset, record)| bytes[*offset as usize..].starts_with(record)));
    }

    match input.variant {
        // A NUL run above the length limit ends a quoted cell's record, while a shorter one makes it malformed.
        Variant::Chunks { .. } if matches!(input.format, Format::Csv(_)) && bytes.contains(&0) => {}
        Variant::Chunks { max_record_len } => {
            match read_stream(&bytes, get_kind(), delimiter, usize::from(max_record_len) + 16) {
                Ok(actual) => assert_eq!(actual, expected),
                Err(error) => assert!(format!("{error:#}").contains("--memory"), "{error:#}"),
            }
        }
        Variant::Splits { size } => {
            let file = create_file(&bytes);
            let split_size = 1 + usize::from(size).max(bytes.len() / MAX_SPLIT_COUNT);
            assert_eq!(read_splits(file.path(), get_kind(), delimiter, split_size as u64).unwrap(), expected);
            if let (Format::Csv(settings), Ok(text)) = (&input.format, str::from_utf8(&bytes))
                && is_plain_text(&bytes)
            {
                check_csv_cells(settings, text, split_size as u64);
            }
        }
        Variant::Utf16 { is_big_endian } => {
            let Some(text) = str::from_utf8(&bytes).ok().filter(|_| is_plain_text(&bytes)) else { return };
            // U+FFFE is the byte-order mark of a concatenated file.
            if !text.contains('\u{fffe}') && !matches!(input.format, Format::FixedLength { .. }) {
                let to_bytes = if is_big_endian { u16::to_be_bytes } else { u16::to_le_bytes };
                let utf16: Vec<u8> = format!("\u{feff}{text}").encode_utf16().flat_map(to_bytes).collect();
                assert_eq!(read_stream(&utf16, get_kind(), delimiter, MAX_RECORD_LEN).unwrap(), expected);
            }
        }
    }
});
