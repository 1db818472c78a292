//! `mapreduce.input.linerecordreader.line.maxlength`: an input format that skips long lines.

use mr_core::{Configuration, InputFormat, Record, RecordKind, Result, Splitting};

use crate::{
    input_format::{InputKey, StreamInputFormat},
    once_note::OnceNote,
    stream_keys::RECORD_DELIMITER,
};

pub const MAX_LINE_LENGTH: &str = "mapreduce.input.linerecordreader.line.maxlength";

#[derive(Clone, Copy)]
pub struct LineLimitedFormat {
    format: StreamInputFormat,
    /// A line of this many bytes or more, excluding its terminator, is skipped.
    min_skipped_length: usize,
}

impl Default for LineLimitedFormat {
    fn default() -> Self {
        Self { format: StreamInputFormat::default(), min_skipped_length: usize::MAX }
    }
}

impl LineLimitedFormat {
    pub fn new(format: StreamInputFormat, conf: &Configuration) -> Result<Self> {
        let delimiter = conf.get(RECORD_DELIMITER).filter(|_| format == StreamInputFormat::Text);
        // Hadoop's limit includes the terminator. A `Record` omits it, so a line terminator counts as one byte.
        let terminator_length = delimiter.map_or(1, str::len);
        let max_length = conf.parse::<usize>(MAX_LINE_LENGTH)?.filter(|_| format.reads_lines());
        let min_skipped_length = max_length.map_or(usize::MAX, |length| length.saturating_sub(terminator_length));
        Ok(Self { format, min_skipped_length })
    }
}

impl InputFormat for LineLimitedFormat {
    type Key<'a> = InputKey<'a>;
    type Value<'a> = &'a [u8];

    fn record_kind(&self, conf: &Configuration) -> Result<RecordKind> {
        self.format.record_kind(conf)
    }

    fn splitting(&self, conf: &Configuration) -> Result<Splitting> {
        self.format.splitting(conf)
    }

    #[inline]
    fn read(&self, record: Record, map: impl FnMut(InputKey, &[u8]) -> Result<()>) -> Result<()> {
        if record.bytes().len() >= self.min_skipped_length {
            warn_skipped_line(record.file(), record.offset());
            return Ok(());
        }
        self.format.read(record, map)
    }
}

#[cold]
fn warn_skipped_line(file: &str, offset: u64) {
    static NOTE: OnceNote = OnceNote::new();
    NOTE.log_once(|| {
        log::warn!("lines that reach {MAX_LINE_LENGTH} are skipped, such as the one at byte offset {offset} of {file}");
    });
}
