//! Input records that are held in memory, for `--check` and the test driver.

use std::sync::Arc;

use crate::{
    api::{Block, BlockLayout, CsvBlock, CsvHeader, TextCheck},
    input::ReaderConfig,
};

#[derive(Clone, Debug)]
pub(crate) struct OwnedRecord {
    /// Its offset in its file.
    pub offset: u64,
    pub bytes: Vec<u8>,
    /// The number of lines before it that no earlier record counts.
    pub skipped_line_count: u64,
    /// The number of lines from its start to the next record.
    pub line_count: u64,
    is_truncated: bool,
    /// Whether it is an ordinary line, which a mapper may also read as its block's text.
    is_line: bool,
    csv_header: Option<Arc<CsvHeader>>,
}

impl OwnedRecord {
    pub fn copy_from_block<'a>(block: &'a Block) -> impl Iterator<Item = Self> + 'a {
        (0..block.len()).map(|index| {
            let (offset, bytes) = block.get(index);
            Self {
                offset,
                bytes: bytes.into(),
                skipped_line_count: if index == 0 { block.count_lines_before(0) } else { 0 },
                line_count: block.count_record_lines(index),
                is_truncated: block.is_truncated(index),
                is_line: block.layout.has_adjacent_lines,
                csv_header: block.layout.csv.and_then(|csv| csv.header.cloned()),
            }
        })
    }

    /// Calls `visit` with a block that contains only this record.
    pub fn as_block<T>(&self, config: &ReaderConfig, visit: impl FnOnce(&Block) -> T) -> T {
        let check = if config.forbids_nuls() { TextCheck::Utf8AndNoNul } else { TextCheck::Utf8 };
        let ends = [self.bytes.len() as u32];
        let mut layout = BlockLayout {
            has_adjacent_lines: self.is_line,
            is_last_truncated: self.is_truncated,
            ..BlockLayout::default()
        };
        if let Some(dialect) = config.csv_dialect() {
            layout.csv = Some(CsvBlock { dialect, header: self.csv_header.as_ref(), cells: None });
        }
        // SAFETY: `check` is never `Passed`, so the bytes are not assumed to be valid UTF-8. There are no cell offsets.
        visit(&unsafe { Block::new(&self.bytes, self.offset, (&[0], &ends), check, layout) })
    }
}
