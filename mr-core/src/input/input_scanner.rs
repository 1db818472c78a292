//! Scans the input as morsels, which several workers read concurrently.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
};

use anyhow::{Error, Result};
use mr_io::sync::lock;

use super::{
    InputPlan,
    block_reader::{BlockReader, OpenFile, RemainingInput, ScratchBuffers, add_file_context},
    chunk_reader::ChunkReader,
    csv::CsvFileIndex,
    long_records::{LongRecordLimiter, MemoryPurpose, ReadLimits},
    morsel_reader::MorselReader,
    morsel_scheduler::{MorselScheduler, OpenGuard, WorkItem},
    snapshot,
    snapshot::Snapshot,
};
use crate::api::Splitting;

/// A step of the map phase, in input order. A split's step 0 is its mapper's `setup`. Its morsels follow, and its last
/// step is `cleanup`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Position {
    pub split: usize,
    pub step: u64,
}

/// A part of a split that one worker maps.
#[derive(Clone, Copy)]
pub(crate) struct Morsel {
    pub position: Position,
    pub is_last: bool,
    /// The number of records per mapper, for a file that could not be split during planning.
    pub records_per_mapper: Option<u64>,
}

pub(crate) type MorselVisitor<'v> = &'v mut dyn FnMut(Morsel, &mut BlockReader) -> Result<()>;

pub(crate) struct InputScanner<'a> {
    input: &'a InputPlan,
    scheduler: MorselScheduler<SharedStream<'a>>,
    limiter: LongRecordLimiter<'a>,
    /// The files that have both assigned and unassigned morsels, by file index.
    open_files: Mutex<HashMap<usize, SharedFile<'a>>>,
}

struct SharedFile<'a> {
    file: Arc<Mutex<Option<PlainFile<'a>>>>,
    remaining_morsel_count: usize,
}

/// An open file that is read by offsets.
#[derive(Clone)]
struct PlainFile<'a> {
    snapshot: Arc<Snapshot>,
    csv_index: Option<Arc<CsvFileIndex<'a>>>,
}

/// A sequential-only file. Workers read chunks under a lock, and each chunk is one morsel.
struct SharedStream<'a> {
    split: usize,
    /// The reader, and the number of chunks read.
    chunks: Mutex<(ChunkReader<'a>, u64)>,
}

impl<'a> InputScanner<'a> {
    /// `range_count` is the number of workers, or 1 to assign the morsels in order.
    pub fn new(
        input: &'a InputPlan,
        limits: &'a ReadLimits,
        range_count: usize,
        reclaim_memory: &'a (dyn Fn(MemoryPurpose) -> Result<()> + Sync),
    ) -> Self {
        let (scheduler, limiter) =
            (MorselScheduler::new(input.morsel_count, range_count), LongRecordLimiter::new(limits, reclaim_memory));
        Self { input, scheduler, limiter, open_files: Mutex::default() }
    }

    /// Calls `visit` for each morsel assigned to `worker`. After a failure the other workers still read all earlier
    /// morsels, so that the earliest failure is reported regardless of scheduling.
    pub fn read(&self, worker: usize, visit: MorselVisitor) -> Result<(), (Position, Error)> {
        let mut reader = WorkerReader {
            scanner: self,
            visit,
            scratch: ScratchBuffers::default(),
            morsel: 0,
            position: Position::default(),
        };
        while let Some(work_item) = self.scheduler.next(worker) {
            let result = match work_item {
                WorkItem::Morsel(morsel, open_guard) => reader.read_morsel(morsel, open_guard),
                WorkItem::Stream(stream) => reader.read_stream(&stream),
            };
            if let Err(error) = result {
                self.scheduler.stop_at(reader.morsel);
                return Err((reader.position, error));
            }
        }
        Ok(())
    }

    /// Whether a worker has failed.
    pub fn has_stopped(&self) -> bool {
        self.scheduler.has_stopped()
    }

    /// Whether `split` is cancelled by a failure in an earlier split.
    pub fn is_abandoned(&self, split: usize) -> bool {
        self.input
            .get_first_morsel(split)
            .checked_sub(1)
            .is_some_and(|previous_morsel| !self.scheduler.is_active(previous_morsel))
    }

    /// Stops assigning morsels.
    pub fn stop(&self) {
        self.scheduler.stop_at(0);
    }

    /// Returns the state shared by all morsels of a plain file, opening it on first use.
    fn open_plain_file(&self, file_index: usize) -> Result<PlainFile<'a>> {
        let (input, file) = (self.input, &self.input.files[file_index]);
        let get_first_morsel = |file| input.get_first_morsel(input.splits.partition_point(|split| split.file < file));
        let morsel_count = get_first_morsel(file_index + 1) - get_first_morsel(file_index);

        let mut open_files = lock(&self.open_files);
        let shared_file = open_files
            .entry(file_index)
            .or_insert_with(|| SharedFile { file: Arc::default(), remaining_morsel_count: morsel_count });
        let slot = Arc::clone(&shared_file.file);
        shared_file.remaining_morsel_count -= 1;
        if shared_file.remaining_morsel_count == 0 {
            open_files.remove(&file_index);
        }
        drop(open_files);

        let mut slot = lock(&slot);
        if let Some(plain_file) = &*slot {
            return Ok(plain_file.clone());
        }
        let config = input.reader_config(file_index);
        let snapshot = match OpenFile::open(file, morsel_count)? {
            OpenFile::Seekable(snapshot) if config.is_directly_readable(&snapshot.head()?, file.label()) => snapshot,
            _ => return Err(snapshot::make_changed_error().into()),
        };
        let mut csv_index = None;
        if let Some(dialect) = config.csv_dialect() {
            let max_record_len = self.limiter.limits.max_record_len;
            csv_index = Some(Arc::new(CsvFileIndex::new(dialect, Arc::clone(&snapshot), max_record_len)?));
        }
        Ok(slot.insert(PlainFile { snapshot, csv_index }).clone())
    }
}

struct WorkerReader<'s, 'a> {
    scanner: &'s InputScanner<'a>,
    visit: MorselVisitor<'s>,
    scratch: ScratchBuffers,
    /// The current morsel's index in the scheduler; `position` is its position.
    morsel: usize,
    position: Position,
}

impl<'a> WorkerReader<'_, 'a> {
    fn read_morsel(&mut self, morsel_index: usize, open_guard: OpenGuard<SharedStream<'a>>) -> Result<()> {
        let InputScanner { input, limiter, .. } = self.scanner;
        let split = input.splits.partition_point(|split| split.first_morsel <= morsel_index) - 1;
        let index_in_split = morsel_index - input.get_first_morsel(split);
        (self.morsel, self.position) = (morsel_index, Position { split, step: index_in_split as u64 + 1 });
        let is_last = morsel_index + 1 == input.get_first_morsel(split + 1);
        let mut morsel = Morsel { position: self.position, is_last, records_per_mapper: None };
        let (file, config) = (&input.files[input.splits[split].file], input.reader_config(input.splits[split].file));

        let chunks = if input.splits[split].is_whole_file {
            if let Splitting::ByRecords(count) = config.splitting {
                morsel.records_per_mapper = Some(count);
            }
            let is_sample = file.section().is_sample;
            match OpenFile::open(file, 1).and_then(|open_file| open_file.read_whole_file(file, config, limiter)) {
                Ok((mut chunks, true)) if config.is_parallel && morsel.records_per_mapper.is_none() || is_sample => {
                    chunks.is_sample = is_sample;
                    let stream = Arc::new(SharedStream { split, chunks: Mutex::new((chunks, 0)) });
                    open_guard.share_stream(morsel_index, &stream);
                    return self.read_stream(&stream);
                }
                open_result => {
                    drop(open_guard);
                    open_result.map(|(chunks, _)| chunks)
                }
            }
        } else {
            drop(open_guard);
            self.open_plain_morsel(split, index_in_split as u64, is_last)
        };
        let remaining_input = chunks.map_or_else(RemainingInput::Failure, RemainingInput::Chunks);
        (self.visit)(morsel, &mut BlockReader::new((file, config), limiter, &mut self.scratch, None, remaining_input))
    }

    fn open_plain_morsel(&self, split_index: usize, index_in_split: u64, is_last: bool) -> Result<ChunkReader<'a>> {
        let InputScanner { input, limiter, .. } = self.scanner;
        let split = &input.splits[split_index];
        let (file, config) = (&input.files[split.file], input.reader_config(split.file));
        let start = split.start + index_in_split * input.morsel_bytes;
        let end = if is_last { split.start + split.len } else { start + input.morsel_bytes };
        if split.len == 0 && split.start > 0 {
            return ChunkReader::from_stream(Box::new(std::io::empty()), None, file.label(), config, limiter);
        }
        let PlainFile { snapshot, csv_index } = self.scanner.open_plain_file(split.file)?;
        // The last morsel includes any bytes appended since the listing.
        let end = if Some(end) >= file.len() { u64::MAX } else { end };
        let mut reader = MorselReader::whole_file(Arc::clone(&snapshot), limiter.limits.window_bytes);
        // If the first line is empty and has a split to itself, the second split starts at 0 too.
        reader.restrict_to_range(start..end, input.starts_file(split_index), &config.splitter, csv_index.as_deref())?;
        let mut chunks = ChunkReader::from_morsel(reader, snapshot, file.label(), config, limiter);
        chunks.csv_header = csv_index.and_then(|index| index.header.clone());
        Ok(chunks)
    }

    fn read_stream(&mut self, stream: &SharedStream<'a>) -> Result<()> {
        let InputScanner { input, scheduler, limiter, .. } = self.scanner;
        let file_index = input.splits[stream.split].file;
        let (file, config) = (&input.files[file_index], input.reader_config(file_index));
        self.morsel = input.get_first_morsel(stream.split);
        while scheduler.is_active(self.morsel) {
            let mut guard = lock(&stream.chunks);
            let (chunks, chunk_count) = &mut *guard;
            *chunk_count += 1;
            self.position = Position { split: stream.split, step: *chunk_count };
            let chunk = chunks.read(&mut self.scratch.chunk, limiter.limits.shared_chunk_bytes, limiter);
            drop(guard);
            let Some(chunk) = chunk.map_err(|error| add_file_context(file, error))? else { break };
            let is_last = chunk.is_last;
            let morsel = Morsel { position: self.position, is_last, records_per_mapper: None };
            (self.visit)(
                morsel,
                &mut BlockReader::new(
                    (file, config),
                    limiter,
                    &mut self.scratch,
                    Some(chunk),
                    RemainingInput::Exhausted,
                ),
            )?;
            if is_last {
                break;
            }
        }
        scheduler.remove_stream(self.morsel);
        Ok(())
    }
}
