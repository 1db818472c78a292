//! The configuration for reading one mapper's files: decompression, decoding and text detection.

use std::sync::Arc;

use anyhow::Result;
use encoding_rs::Encoding;
use memchr::memmem::Finder;
use mr_io::{
    compress,
    compress::{CompressedFormat, DecoderMemory},
    encoding,
    encoding::{ByteStream, HEAD_LEN, OnMalformed, peek_head},
    sequence_file::is_sequence_file,
};

use super::{
    hadoop_notes::HadoopNotes,
    line_terminators,
    long_records::{LongRecordLimiter, ReadLimits},
    record_splitter::{RecordSplitter, Tags},
    sequence_file_adapter,
};
use crate::{
    api::{CsvDialect, RecordKind, Splitting},
    error::{NotText, RecordLocation},
    record::{RecordTypes, typed_records},
};

#[derive(Clone)]
pub(crate) struct ReaderConfig {
    pub(super) splitter: RecordSplitter,
    pub(super) contents: Contents,
    pub splitting: Splitting,
    /// Present if the files are the typed records of a previous step.
    pub record_types: Option<RecordTypes>,
    /// Whether several workers may map one split.
    pub is_parallel: bool,
    /// Whether files are already decompressed, so that compression is detected by signature only.
    pub ignores_suffix: bool,
    /// Whether the previous step of a chain wrote the files as plain lines, so that a leading signature is only text.
    pub(super) ignores_signature: bool,
    /// Whether a byte-order mark is removed at the start of a file and of every line.
    pub(super) removes_line_boms: bool,
    /// Present for [`Contents::RawLines`].
    pub(super) hadoop_notes: Option<HadoopNotes>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Contents {
    /// Detected by signature, decompressed and decoded.
    Text {
        encoding: Option<&'static Encoding>,
        allows_nuls: bool,
    },
    /// Like `Text`, but only UTF-16 with a byte-order mark is decoded, and a line may contain any bytes.
    RawLines,
    /// Decompressed if the file name has a codec's suffix.
    Bytes,
    /// One record, as it is stored.
    WholeFile,
    SequenceFile,
}

/// A file's bytes, ready to be split into records.
pub(super) struct DecodedStream {
    pub bytes: ByteStream,
    /// Whether a decoder reserves memory while `bytes` is read.
    pub is_compressed: bool,
}

impl ReaderConfig {
    /// `delimiter` replaces the line terminators. `encoding` applies to text without a byte-order mark.
    pub fn new(kind: RecordKind, delimiter: Option<&str>, encoding: Option<&'static Encoding>) -> Self {
        let lines = delimiter
            .map_or(RecordSplitter::Lines, |text| RecordSplitter::Delimiter(Finder::new(text).into_owned().into()));
        let text = |allows_nuls| Contents::Text { encoding, allows_nuls };
        let record_types = if let RecordKind::Typed(types) = kind { Some(types) } else { None };
        let (splitter, contents) = match kind {
            RecordKind::Typed(_) => (RecordSplitter::Custom(Arc::new(typed_records::get_record_len)), Contents::Bytes),
            RecordKind::Line => (lines, text(false)),
            RecordKind::LineWithNuls => (lines, text(true)),
            RecordKind::RawLine => (lines, Contents::RawLines),
            RecordKind::Csv(dialect) => (RecordSplitter::Csv(dialect), text(false)),
            RecordKind::FixedLength(record_len) => (RecordSplitter::FixedLength(record_len), Contents::Bytes),
            RecordKind::Tagged { start_tag, end_tag } => {
                (RecordSplitter::Tagged(Tags::new(&start_tag, &end_tag).into()), text(false))
            }
            RecordKind::WholeFile => (RecordSplitter::Custom(Arc::new(|_| None)), Contents::WholeFile),
            RecordKind::SequenceFile => (RecordSplitter::SequenceFile, Contents::SequenceFile),
            RecordKind::Text(record_len) => (RecordSplitter::Custom(record_len), text(false)),
            RecordKind::Binary(record_len) => (RecordSplitter::Custom(record_len), Contents::Bytes),
        };
        Self {
            splitter,
            contents,
            splitting: Splitting::BySize,
            record_types,
            is_parallel: false,
            ignores_suffix: false,
            ignores_signature: false,
            removes_line_boms: matches!(contents, Contents::Text { .. } | Contents::RawLines),
            hadoop_notes: (contents == Contents::RawLines).then(HadoopNotes::default),
        }
    }

    /// Adapts the configuration to the output of an earlier step of a chain, whose lines may have any content.
    pub fn for_intermediate_input(mut self, is_plain_text: bool) -> Self {
        if let RecordSplitter::Csv(dialect) = &mut self.splitter {
            dialect.has_header = false;
        }
        let contents = match self.contents {
            Contents::Text { .. } => Contents::Text { encoding: None, allows_nuls: true },
            Contents::RawLines => Contents::Bytes,
            other => other,
        };
        Self { contents, ignores_signature: is_plain_text, removes_line_boms: false, hadoop_notes: None, ..self }
    }

    pub fn reads_lines(&self) -> bool {
        self.has_line_terminators() || matches!(self.splitter, RecordSplitter::Delimiter(_))
    }

    /// Whether records end with LF, CRLF or CR.
    pub(super) fn has_line_terminators(&self) -> bool {
        matches!(self.splitter, RecordSplitter::Lines | RecordSplitter::Csv(_))
    }

    /// Whether a reader can find a record start in the middle of a file.
    pub fn has_splittable_records(&self) -> bool {
        self.reads_lines() || matches!(self.splitter, RecordSplitter::FixedLength(_))
    }

    pub fn csv_dialect(&self) -> Option<&CsvDialect> {
        if let RecordSplitter::Csv(dialect) = &self.splitter { Some(dialect) } else { None }
    }

    /// Whether files are read as uninterpreted bytes, so that a MapFile's index is a file like any other.
    pub fn reads_opaque_files(&self) -> bool {
        matches!(self.contents, Contents::Bytes | Contents::WholeFile)
    }

    /// The location of the record that has this `number` and byte `offset` in its file.
    pub fn locate_record(&self, number: u64, offset: u64) -> RecordLocation {
        match &self.splitter {
            RecordSplitter::Lines | RecordSplitter::Csv(_) | RecordSplitter::Tagged(_) => RecordLocation::Line(number),
            RecordSplitter::Delimiter(finder) if matches!(finder.needle(), b"\n" | b"\r\n") => {
                RecordLocation::Line(number)
            }
            // A SequenceFile's records are reframed, so their offsets are not offsets in the file.
            _ => RecordLocation::Record { number, offset: (self.contents != Contents::SequenceFile).then_some(offset) },
        }
    }

    /// Whether a file is splittable, based on `file_name` alone.
    pub fn may_seek(&self, file_name: &str) -> bool {
        let is_recoded = matches!(self.contents, Contents::Text { encoding, .. } if encoding::detect_non_utf8_encoding(&[], encoding).is_some());
        self.has_splittable_records() && !is_recoded && CompressedFormat::from_suffix(file_name).is_none()
    }

    pub(super) fn is_text(&self) -> bool {
        matches!(self.contents, Contents::Text { .. })
    }

    pub fn forbids_nuls(&self) -> bool {
        matches!(self.contents, Contents::Text { allows_nuls: false, .. })
    }

    pub(super) fn splits_records_at_holes(&self) -> bool {
        self.forbids_nuls() && self.reads_lines()
    }

    /// Formats `record` for a message or a trace.
    pub fn display_record<'a>(&self, record: &'a [u8]) -> std::borrow::Cow<'a, [u8]> {
        let mut line = Vec::new();
        if self.record_types.is_some_and(|types| types.append_lines(record, "\t", &mut line).is_ok()) {
            line.pop();
            return line.into();
        }
        match self.contents {
            Contents::SequenceFile if let Some(record) = sequence_file_adapter::SequenceRecord::parse(record) => {
                record.to_string().into_bytes().into()
            }
            _ => record.into(),
        }
    }

    /// The compression of a file that starts with `head`.
    pub(super) fn detect_compression(&self, head: &[u8], file_name: &str) -> Option<CompressedFormat> {
        match self.contents {
            Contents::WholeFile => None,
            Contents::Bytes if CompressedFormat::from_suffix(file_name).is_none() => None,
            _ if self.ignores_signature => CompressedFormat::from_suffix(file_name),
            _ if is_sequence_file(head) => None,
            _ => CompressedFormat::detect(head, if self.ignores_suffix { "" } else { file_name }),
        }
    }

    /// Whether records can be read without conversion from a file that starts with `head`.
    pub(super) fn is_directly_readable(&self, head: &[u8], file_name: &str) -> bool {
        self.detect_compression(head, file_name).is_none()
            && match self.contents {
                Contents::Text { encoding, .. } => {
                    encoding::detect_non_utf8_encoding(head, encoding).is_none() && self.is_text_head(head, head)
                }
                Contents::RawLines => {
                    encoding::detect_non_utf8_encoding(head, None).is_none()
                        && encoding::identify_container(head).is_none()
                }
                Contents::Bytes | Contents::WholeFile => true,
                Contents::SequenceFile => false,
            }
    }

    fn is_text_head(&self, stored_head: &[u8], decoded_head: &[u8]) -> bool {
        if self.ignores_signature {
            return true;
        }
        let has_stray_nul =
            self.forbids_nuls() && line_terminators::has_stray_nul(decoded_head, decoded_head.len() == HEAD_LEN);
        // Another job's output may start with any word, even one that looks like a signature.
        let may_be_job_output = !self.forbids_nuls() && encoding::is_utf8_prefix(decoded_head);
        !has_stray_nul && (may_be_job_output || !encoding::is_binary(stored_head))
    }

    /// Decompresses and decodes a file from its start. Fails with [`NotText`] if the file has the wrong format.
    pub(super) fn decode_stream(
        &self,
        bytes: ByteStream,
        file_name: &str,
        limiter: &LongRecordLimiter,
    ) -> Result<DecodedStream> {
        let (mut head, mut bytes) = peek_head(bytes)?;
        let compression = self.detect_compression(&head, file_name);
        let is_compressed = compression.is_some() || self.contents != Contents::WholeFile && is_sequence_file(&head);
        if is_compressed {
            limiter.reclaim_decoder_memory()?;
        }
        if let Some(compression) = compression {
            (head, bytes) = peek_head(compress::decompress(bytes, compression, &limiter.limits.decoders))?;
            if let Some(notes) = &self.hadoop_notes {
                notes.log_compression(file_name, compression);
            }
        }
        // A nested decoder must not block on the memory reservation that the outer decoder holds.
        let create_inner_limits =
            || ReadLimits { decoders: DecoderMemory::new(DecoderMemory::MIN_BYTES), ..limiter.limits.clone() };
        let limits = &if compression.is_some() { create_inner_limits() } else { limiter.limits.clone() };
        let bytes = match self.contents {
            Contents::Bytes | Contents::WholeFile => bytes,
            Contents::RawLines => self.convert_raw_lines(&head, bytes, file_name)?,
            Contents::SequenceFile => sequence_file_adapter::transcode_to_records(&head, bytes, limits)?,
            Contents::Text { .. } if is_sequence_file(&head) && self.reads_lines() && !self.ignores_signature => {
                sequence_file_adapter::transcode_to_lines(bytes, self.splitter.terminator(), limits)?
            }
            Contents::Text { encoding, .. } => {
                let (decoded_head, text) = match encoding::detect_non_utf8_encoding(&head, encoding) {
                    Some(encoding) => peek_head(encoding::to_utf8(bytes, encoding, OnMalformed::Mark))?,
                    None => (head.clone(), bytes),
                };
                if !self.is_text_head(&head, &decoded_head) {
                    return Err(NotText(encoding::format_binary_file_error(&head)).into());
                }
                text
            }
        };
        Ok(DecodedStream { bytes, is_compressed })
    }

    /// Rejects a binary container, and decodes UTF-16. `bytes` are decompressed, and start with `head`.
    fn convert_raw_lines(&self, head: &[u8], bytes: ByteStream, file_name: &str) -> Result<ByteStream> {
        if let Some(container) = encoding::identify_container(head) {
            let advice =
                if is_sequence_file(head) { "; read it with -inputformat SequenceFileAsTextInputFormat" } else { "" };
            return Err(NotText(format!("it is not text: its format is {container}{advice}")).into());
        }
        let Some(encoding) = encoding::detect_non_utf8_encoding(head, None) else { return Ok(bytes) };
        if let Some(notes) = &self.hadoop_notes {
            notes.log_utf16(file_name);
        }
        Ok(encoding::to_utf8(bytes, encoding, OnMalformed::Fail))
    }
}
