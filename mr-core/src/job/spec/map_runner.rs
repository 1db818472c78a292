//! The loop that calls a mapper.

use std::{ops::Range, sync::Arc};

use anyhow::{Error, Result, anyhow};
use bytemuck::TransparentWrapper;
use mr_io::conf::Configuration;

use crate::{
    api::{
        Block, BlockProgress, InputBlock, InputFormat, MapContext, MapTask, Mapper, RecordKind, SkipRecord, Splitting,
    },
    error::Fatal,
    util::workers::catch_panic,
};

/// A mapper with its input format. A panic in any method becomes an error.
pub(crate) trait MapRunner: Send + Sync {
    fn is_parallel(&self) -> bool;

    fn has_fields(&self) -> bool;

    fn record_kind(&self, conf: &Configuration) -> Result<RecordKind>;

    fn splitting(&self, conf: &Configuration) -> Result<Splitting>;

    fn splits_at_separator(&self) -> bool;

    fn clone_box(&self) -> Box<dyn MapRunner>;

    fn setup(&mut self, task: &mut MapTask) -> Result<()>;

    /// Maps the records of `block` at `indexes`, and passes each bad one to `skip_record`. A failure is returned with
    /// its record's index. A panic is [`Fatal`], and so is an error of the whole block.
    fn map(
        &mut self,
        block: &Block,
        indexes: Range<usize>,
        task: &mut MapTask,
        skip_record: SkipRecord,
    ) -> Result<(), (usize, Error)>;

    fn cleanup(&mut self, task: &mut MapTask) -> Result<()>;
}

pub(crate) struct TypedMapper<M: Mapper> {
    mapper: M,
    format: Arc<M::Input>,
}

impl<M: Mapper> TypedMapper<M> {
    pub fn new(mapper: M, format: M::Input) -> Self {
        Self { mapper, format: Arc::new(format) }
    }
}

impl<M: Mapper> MapRunner for TypedMapper<M> {
    fn is_parallel(&self) -> bool {
        M::PARALLEL
    }

    fn has_fields(&self) -> bool {
        size_of::<M>() > 0
    }

    fn record_kind(&self, conf: &Configuration) -> Result<RecordKind> {
        self.format.record_kind(conf)
    }

    fn splitting(&self, conf: &Configuration) -> Result<Splitting> {
        self.format.splitting(conf)
    }

    fn splits_at_separator(&self) -> bool {
        self.format.splits_at_separator()
    }

    fn clone_box(&self) -> Box<dyn MapRunner> {
        Box::new(Self { mapper: self.mapper.clone(), format: Arc::clone(&self.format) })
    }

    fn setup(&mut self, task: &mut MapTask) -> Result<()> {
        catch_panic(|| self.mapper.setup(MapContext::wrap_mut(task))).flatten()
    }

    fn map(
        &mut self,
        block: &Block,
        indexes: Range<usize>,
        task: &mut MapTask,
        skip_record: SkipRecord,
    ) -> Result<(), (usize, Error)> {
        let mut progress = BlockProgress { record_index: indexes.start, is_in_record: false };
        let first_index = indexes.start;
        let result = catch_panic(|| {
            map_records(&mut self.mapper, &self.format, block, indexes, &mut progress, task, skip_record)
        });
        let result = result.map_err(|panic| Fatal(panic).into()).flatten();
        match result {
            Ok(()) if progress.is_in_record => {
                Err((progress.record_index, anyhow!("map_input_block discarded the error of this record")))
            }
            Ok(()) => Ok(()),
            Err(error) if progress.is_in_record => Err((progress.record_index, error)),
            Err(error) => Err((first_index, Fatal(error.context("in the block that starts with this record")).into())),
        }
    }

    fn cleanup(&mut self, task: &mut MapTask) -> Result<()> {
        catch_panic(|| self.mapper.cleanup(MapContext::wrap_mut(task))).flatten()
    }
}

/// A separate function, so that the compiler knows that its references do not alias, and profiles show its name.
#[inline(never)]
fn map_records<M: Mapper>(
    mapper: &mut M,
    format: &M::Input,
    block: &Block,
    indexes: Range<usize>,
    progress: &mut BlockProgress,
    task: &mut MapTask,
    skip_record: SkipRecord,
) -> Result<()> {
    let (file, environment) = (task.file, task.context.environment);
    mapper.map_input_block(
        InputBlock { block, indexes, format, file, environment, progress, skip_record },
        MapContext::wrap_mut(task),
    )
}
