//! The API that a job implements: a mapper, a reducer, and optionally a combiner, a partitioner and formats.

pub(crate) mod byte_search;
mod combiner;
mod configurable;
mod context;
pub(crate) mod counters;
mod csv_block;
mod distinct;
mod environment;
mod extension;
mod groups;
mod input_block;
mod input_format;
mod input_record;
pub(crate) mod integers;
mod line_check;
mod mapper;
mod output_format;
mod parse_cache;
mod partitioner;
mod reducer;
mod side_files;
mod side_index;
mod spill_combiner;
mod sum;
mod sum_map;
mod values;
pub(crate) mod words;

pub use self::{
    combiner::Combiner,
    configurable::Configurable,
    context::TaskContext,
    csv_block::CsvDialect,
    extension::{Defect, JobExtension},
    input_block::InputBlock,
    input_format::{InputFormat, RecordKind, RecordLen, Splitting},
    input_record::Record,
    mapper::{InputSplit, MapContext, Mapper},
    output_format::{OutputFormat, PartFile},
    partitioner::{Partitioner, ValuePartitioner},
    reducer::{IntoReducer, ReduceContext, Reducer},
    side_index::SideIndex,
    spill_combiner::{CombineContext, SpillCombiner},
    sum::{NotText, Sum, SumReducer, Summable},
    sum_map::SumMap,
    values::Values,
};
pub(crate) use self::{
    context::{
        MAIN_OUTPUT, TaskSink,
        multiple_outputs::{CHUNK_BYTES, split_chunks},
    },
    csv_block::{BlockProperties, CellIndex, CsvBlock, CsvHeader},
    environment::{Environment, OutputName},
    groups::{Groups, InMemoryStorage, RecordIter, RecordSorter, RecordStorage},
    input_block::{BlockProgress, SkipRecord},
    input_record::{Block, BlockLayout, TextCheck},
    line_check::LineCheck,
    mapper::{MapOutput, MapTask},
    output_format::FormatWriter,
    parse_cache::ParseCache,
    partitioner::hash_partition,
    reducer::IdentityReducer,
    side_files::SideFiles,
    side_index::{ParseLine, SideIndexParser, parse_lines},
    spill_combiner::CombineOutput,
};
