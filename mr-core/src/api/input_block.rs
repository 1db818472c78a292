//! The consecutive input records that a mapper receives in one call.

use std::ops::Range;

use anyhow::{Error, Result};

use super::{Block, Environment, InputFormat};

/// Consecutive records of one input split, about 16 KiB in all: the argument of
/// [`Mapper::map_input_block`](crate::Mapper::map_input_block). `F` is the input format.
pub struct InputBlock<'a, F> {
    pub(crate) block: &'a Block<'a>,
    pub(crate) indexes: Range<usize>,
    pub(crate) format: &'a F,
    pub(crate) file: &'a str,
    pub(crate) environment: &'a Environment,
    pub(crate) progress: &'a mut BlockProgress,
    pub(crate) skip_record: SkipRecord<'a>,
}

/// Receives the index and the error of a bad record. It returns the error, unless the record is skipped.
pub(crate) type SkipRecord<'a> = &'a mut dyn FnMut(usize, Error) -> Result<()>;

/// Identifies the record at which a block's mapper failed.
pub(crate) struct BlockProgress {
    pub record_index: usize,
    /// Whether [`InputBlock::for_each`] has started and not completed, so that it stopped at `record_index`.
    pub is_in_record: bool,
}

impl<'a, F: InputFormat> InputBlock<'a, F> {
    /// Calls `map` with the key and value of each record. An error makes the record a bad record. With
    /// `--skip-bad-records` the iteration continues; otherwise it stops and returns the error, which fails the job.
    #[inline(always)]
    pub fn for_each(self, mut map: impl FnMut(F::Key<'_>, F::Value<'_>) -> Result<()>) -> Result<()> {
        let Self { block, indexes, format, file, environment, progress, skip_record } = self;
        progress.is_in_record = true;
        for record in block.records(indexes, file, environment) {
            let result = format.read(
                record,
                #[inline(always)]
                |key, value| map(key, value),
            );
            if let Err(error) = result {
                std::hint::cold_path();
                skip_record(progress.record_index, error)?;
            }
            progress.record_index += 1;
        }
        progress.is_in_record = false;
        Ok(())
    }

    /// Returns the block's lines as one string, with their LF, CRLF or CR between them and none after the last.
    ///
    /// Returns `None` if the records are not ordinary lines, or need individual treatment, as next to a bad record.
    /// Use [`Self::for_each`] then.
    pub fn text(&self) -> Option<&'a str> {
        self.block.get_lines(self.indexes.clone())
    }
}
