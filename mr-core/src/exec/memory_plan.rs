//! Divides the memory limit into budgets for the engine's components.
//!
//! ```text
//! the memory limit
//! ├── fixed       memory already resident, a margin, the HDFS client, and one writer of each output
//! ├── decoders    if a file is known to be compressed
//! └── usable
//!     ├── up to 60%   the workers: each one's buffers, its reads from HDFS, and its own writers
//!     └── the pool    finished runs, until a long record or an unexpected decoder needs the memory
//! ```
//!
//! Only the workers' budget depends on the worker count, so whether a job fits the limit is independent of it.

use anyhow::{Result, anyhow};
use bytesize::ByteSize;
use mr_io::compress::{Compressor, DecoderMemory};

use crate::{
    error::JobError,
    input::{InputPlan, MAX_RECORD_LEN, MemoryPurpose, ReadLimits},
    job::settings::{ResolvedJob, Resources},
    output::PartLimits,
    shuffle::ShuffleLimits,
    util::platform::memory,
};

const MIB: usize = 1 << 20;

/// Reserved for code that is not yet paged in, stacks and small allocations.
const MARGIN_BYTES: usize = 6 * MIB;
const MIN_USABLE_BYTES: usize = 8 * MIB;
/// The minimum and maximum total size of one worker's buffers. Larger buffers would not be faster.
const MIN_WORKER_BUFFER_BYTES: usize = MIN_USABLE_BYTES / 5 * 3;
const MAX_WORKER_BUFFER_BYTES: usize = 320 * MIB;
/// The memory of a connected HDFS client, its write queue for each file, and the packets in flight to one worker.
const HDFS_CLIENT_BYTES: usize = 5 * MIB;
const HDFS_WRITER_BYTES: usize = 16 * MIB;
const HDFS_READER_BYTES: usize = 2 * MIB;
/// The address space that a thread takes for its stack and for the allocator's arena.
const THREAD_ADDRESS_SPACE_BYTES: u64 = 72 << 20;
/// The memory limit if the system does not report its available memory.
const FALLBACK_MEMORY_BYTES: u64 = 2 << 30;

/// The number of simultaneous copies of a long record, while it is read, transformed and written.
const RECORD_COPY_COUNT: usize = 4;

// Each buffer's size is the worker's budget divided by one of these. The tests check the sum.
/// In the map phase: a run, its sorted copy, the sort's entries and the hash table.
const RUN_DIVISOR: usize = 5;
/// The mapped window of a file, and the chunk of a shared stream.
const WINDOW_DIVISOR: usize = 16;
const CHUNK_DIVISOR: usize = 32;
/// In the reduce phase: a key range, its sorted copy, the sort's entries, and the set or shuffle of `distinct`.
const RANGE_DIVISOR: usize = 8;
/// A worker's output buffer. The same amount again may be queued in `OrderedOutput`.
const OUTPUT_DIVISOR: usize = 6;

#[derive(Debug)]
pub(crate) struct MemoryPlan {
    pub worker_count: usize,
    pub read: ReadLimits,
    pub shuffle: ShuffleLimits,
    /// The maximum output that a worker buffers.
    pub output_buffer_bytes: usize,
    pub part: PartLimits,
    pool_bytes: usize,
    /// The bytes that decoders may take from the pool if no input was known to be compressed.
    decoder_reserve_bytes: usize,
}

impl std::fmt::Display for MemoryPlan {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let ShuffleLimits {
            max_run_bytes: run,
            max_range_bytes: range,
            max_in_memory_bytes,
            fan_in,
            max_record_bytes: record,
            ..
        } = self.shuffle;
        let [run, range, max_in_memory_bytes, record] =
            [run, range, max_in_memory_bytes, record].map(|bytes| bytes >> 10);
        write!(
            formatter,
            "memory plan: {} workers, runs of up to {run} KiB, key ranges of {range} KiB, {max_in_memory_bytes} KiB of \
             runs kept in memory, {fan_in} runs merged at once, records of up to {record} KiB",
            self.worker_count
        )
    }
}

/// The job's memory requirements, excluding its records.
#[derive(Clone, Copy, Debug, Default)]
struct MemoryRequirements {
    memory_limit: usize,
    resident_bytes: usize,
    thread_count: usize,
    /// The maximum worker count, limited by the available work and by file descriptors.
    max_useful_worker_count: usize,
    reads_hdfs: bool,
    writes_hdfs: bool,
    has_compressed_input: bool,
    /// The minimum memory for compressing a part file, or 0 without compression.
    min_compressor_bytes: usize,
    output_count: usize,
    /// Whether each worker may be writing part files of its own.
    writes_concurrently: bool,
    /// Whether mappers write named outputs besides their records for the shuffle.
    maps_to_named_outputs: bool,
}

/// The merge parameters, which depend on the maximum record length.
pub(super) struct MergePlan {
    pub worker_count: usize,
    pub fan_in: usize,
    /// The maximum total size of in-memory runs.
    pub max_in_memory_bytes: usize,
}

pub(crate) fn resolve_memory_limit(resources: &Resources) -> usize {
    saturate_to_usize(resources.memory.unwrap_or_else(|| compute_default_limit(&resources.machine.memory())))
}

pub(super) fn resolve_thread_count(resources: &Resources) -> usize {
    // Under `ulimit -v`, the threads get a quarter of the address space.
    let max_thread_count = memory::get_address_space_limit()
        .map_or(usize::MAX, |limit| saturate_to_usize(limit / 4 / THREAD_ADDRESS_SPACE_BYTES));
    resources.thread_count.unwrap_or_else(|| resources.machine.core_count()).min(max_thread_count).max(1)
}

fn saturate_to_usize(bytes: u64) -> usize {
    usize::try_from(bytes).unwrap_or(usize::MAX)
}

/// Returns half of the allowed memory. A process that is already large, as a library's caller may be, can still grow by
/// a quarter of the remainder.
fn compute_default_limit(usage: &memory::Usage) -> u64 {
    let Some(allowed_bytes) = usage.allowed_bytes else { return usage.resident_bytes + FALLBACK_MEMORY_BYTES };
    (allowed_bytes / 2).max(usage.resident_bytes + allowed_bytes.saturating_sub(usage.resident_bytes) / 4)
}

impl MemoryPlan {
    pub fn new(job: &ResolvedJob, input: &InputPlan) -> Result<Self> {
        let (settings, resources) = (&job.settings, &job.settings.resources);
        // The file list and any dictionary have been loaded since memory usage was first queried.
        let resident_bytes = memory::get_usage(false).resident_bytes;
        let get_default_limit =
            || compute_default_limit(&memory::Usage { resident_bytes, ..resources.machine.memory() });
        let writes_hdfs = !job.writes_to_stdout() && settings.path_resolver.locate(&settings.output.path)?.is_remote();
        let output_count = job.spec.outputs.len();
        // Each worker has up to two inputs open, or one and a socket. A `PathSorter` has a spill file.
        let descriptor_count = 2 + output_count + usize::from(job.spec.has_multiple_outputs());
        let max_workers_by_descriptors =
            memory::get_open_file_limit().map_or(usize::MAX, |limit| limit.saturating_sub(20) / descriptor_count);
        // A pipe or a compressed file is one morsel, which all workers can share.
        let is_parallelizable = input.has_compressed_file || input.total_bytes().is_none_or(|bytes| bytes > 128 << 10);
        let requirements = MemoryRequirements {
            memory_limit: saturate_to_usize(resources.memory.unwrap_or_else(get_default_limit)),
            resident_bytes: saturate_to_usize(resident_bytes),
            thread_count: resolve_thread_count(resources),
            max_useful_worker_count: if is_parallelizable {
                max_workers_by_descriptors
            } else {
                max_workers_by_descriptors.min(input.morsel_count.max(job.reducer_count))
            },
            reads_hdfs: input.files.iter().any(|file| file.is_remote()),
            writes_hdfs,
            has_compressed_input: input.has_compressed_file,
            min_compressor_bytes: settings.codec.map_or(0, Compressor::estimate_min_memory),
            output_count,
            writes_concurrently: !job.writes_to_stdout() && (job.reducer_count != 1 || output_count > 1),
            maps_to_named_outputs: output_count > 1 && job.reducer_count > 0,
        };
        Self::allocate_budget(requirements, resources)
    }

    fn allocate_budget(requirements: MemoryRequirements, resources: &Resources) -> Result<Self> {
        let MemoryRequirements { memory_limit, output_count, .. } = requirements;
        let client_bytes = if requirements.reads_hdfs || requirements.writes_hdfs { HDFS_CLIENT_BYTES } else { 0 };
        let reader_bytes = if requirements.reads_hdfs { HDFS_READER_BYTES } else { 0 };
        let min_writer_bytes = output_count
            * (requirements.min_compressor_bytes + if requirements.writes_hdfs { HDFS_WRITER_BYTES } else { 0 });
        let min_decoder_bytes = if requirements.has_compressed_input { DecoderMemory::MIN_BYTES } else { 0 };
        let min_required_bytes = requirements.resident_bytes
            + MARGIN_BYTES
            + client_bytes
            + reader_bytes
            + min_writer_bytes
            + min_decoder_bytes
            + MIN_USABLE_BYTES;
        let Some(surplus_bytes) = memory_limit.checked_sub(min_required_bytes) else {
            let (memory_limit, min_required_bytes) =
                (ByteSize(memory_limit as u64), min_required_bytes.div_ceil(MIB) + 1);
            let error = anyhow!(
                "a memory limit of {memory_limit} is too small: this job needs --memory {min_required_bytes}M or more"
            );
            return Err(JobError::Resources(error).into());
        };

        let extra_compressor_bytes = if requirements.min_compressor_bytes > 0 { surplus_bytes / 8 } else { 0 };
        let extra_decoder_bytes = if requirements.has_compressed_input { surplus_bytes / 3 } else { 0 };
        let usable_bytes = MIN_USABLE_BYTES + surplus_bytes - extra_compressor_bytes - extra_decoder_bytes;

        // The first worker's reader and writers are already reserved.
        let worker_io_bytes = reader_bytes + if requirements.writes_concurrently { min_writer_bytes } else { 0 };
        let worker_budget = usable_bytes / 5 * 3 + worker_io_bytes;
        let worker_count = requirements
            .thread_count
            .min(requirements.max_useful_worker_count)
            .min(worker_budget / (MIN_WORKER_BUFFER_BYTES + worker_io_bytes))
            .max(1);
        let buffer_bytes = (worker_budget / worker_count - worker_io_bytes).min(MAX_WORKER_BUFFER_BYTES);
        let pool_bytes = usable_bytes + worker_io_bytes - worker_count * (buffer_bytes + worker_io_bytes);

        let record_capacity = usable_bytes / 5 * 2 / RECORD_COPY_COUNT;
        let max_input_record_len = record_capacity.min(MAX_RECORD_LEN);
        let decoder_reserve_bytes = if requirements.has_compressed_input { 0 } else { usable_bytes / 10 * 3 };
        let read = ReadLimits {
            window_bytes: (buffer_bytes / WINDOW_DIVISOR).min(4 * MIB),
            shared_chunk_bytes: (buffer_bytes / CHUNK_DIVISOR).min(MIB / 2),
            long_record_threshold: pool_bytes / worker_count / 32,
            max_record_len: max_input_record_len,
            max_compressed_record_len: if requirements.has_compressed_input {
                max_input_record_len
            } else {
                (usable_bytes / 10 / RECORD_COPY_COUNT).min(MAX_RECORD_LEN)
            },
            decoders: DecoderMemory::new(min_decoder_bytes + extra_decoder_bytes + decoder_reserve_bytes),
        };
        let writer_count = if requirements.writes_concurrently { worker_count } else { 1 };
        let part = PartLimits {
            thread_count: requirements.thread_count,
            memory: requirements.min_compressor_bytes + extra_compressor_bytes / writer_count / output_count,
        };

        let shuffle_budget = resources.shuffle_memory.map_or(usize::MAX, saturate_to_usize);
        let buffer_bytes = buffer_bytes.min(shuffle_budget / 2 / worker_count);
        let output_buffer_bytes = (buffer_bytes / OUTPUT_DIVISOR).max(16);
        let run_budget = if requirements.maps_to_named_outputs { buffer_bytes / 2 } else { buffer_bytes };
        let range_bytes = (buffer_bytes / RANGE_DIVISOR).max(64);
        let block_bytes = (range_bytes / 1024).clamp(16, 4096);
        let shuffle = ShuffleLimits {
            max_run_bytes: (run_budget / RUN_DIVISOR)
                .min(resources.sort_buffer.map_or(usize::MAX, saturate_to_usize))
                .max(32),
            max_range_bytes: range_bytes,
            index_block_bytes: block_bytes,
            fan_in: (range_bytes / block_bytes / 4).min(resources.merge_factor.unwrap_or(usize::MAX)).max(2),
            max_in_memory_bytes: (pool_bytes / 4 * 3).min(shuffle_budget / 2),
            // A record's key and value are addressed by 32-bit offsets.
            max_record_bytes: record_capacity.min(3 << 30),
        };
        Ok(Self { worker_count, read, shuffle, output_buffer_bytes, part, pool_bytes, decoder_reserve_bytes })
    }

    /// Shrinks a map worker's four buffers to free memory for a fifth, in which a report counts keys.
    pub(super) fn reserve_key_count_memory(&mut self) {
        self.shuffle.max_run_bytes = (self.shuffle.max_run_bytes / 5 * 4).max(32);
    }

    /// Shrinks a worker's output buffers to free the memory of one key range, in which a `PathSorter` sorts.
    pub(super) fn reserve_path_sorter_memory(&mut self) {
        self.output_buffer_bytes = (self.output_buffer_bytes / 2).max(16);
    }

    /// Returns the maximum total size of in-memory runs after the input reader has requested memory for `purpose`.
    pub(super) fn get_in_memory_run_limit(&self, purpose: MemoryPurpose) -> usize {
        let required_bytes = match purpose {
            MemoryPurpose::LongRecord => RECORD_COPY_COUNT * self.read.max_record_len,
            MemoryPurpose::Decoders => self.decoder_reserve_bytes,
        };
        self.pool_bytes.saturating_sub(required_bytes)
    }

    /// A merge holds one record of each run, and a reducer holds a key, a value and their output.
    pub(super) fn plan_merge(&self, max_record_len: usize) -> MergePlan {
        let (record_len, limits) = (max_record_len.max(1), self.shuffle);
        let max_in_memory_bytes = self.pool_bytes.saturating_sub(RECORD_COPY_COUNT * record_len * self.worker_count);
        let free_bytes = self.pool_bytes - max_in_memory_bytes.min(limits.max_in_memory_bytes);
        let worker_count = (free_bytes / (RECORD_COPY_COUNT * record_len)).clamp(1, self.worker_count);
        let fan_in = ((free_bytes / worker_count + limits.max_range_bytes) / record_len)
            .saturating_sub(1)
            .clamp(2, limits.fan_in);
        MergePlan { worker_count, fan_in, max_in_memory_bytes }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn default_limit_leaves_headroom_for_large_process() {
        let compute_limit =
            |resident_bytes| compute_default_limit(&memory::Usage { resident_bytes, allowed_bytes: Some(1000) });
        assert_eq!([10, 300, 600].map(compute_limit), [500, 500, 700]);
    }

    /// Returns the peak memory that `plan` allows, in whichever phase uses more.
    fn compute_peak_bytes(requirements: MemoryRequirements, plan: &MemoryPlan) -> usize {
        let (shuffle, read) = (plan.shuffle, &plan.read);
        let output_bytes = 2 * plan.output_buffer_bytes;
        let map_bytes = 4 * shuffle.max_run_bytes
            + read.window_bytes
            + 2 * read.shared_chunk_bytes
            + if requirements.maps_to_named_outputs { output_bytes } else { 0 };
        let reduce_bytes = 5 * shuffle.max_range_bytes + output_bytes;
        let reader_bytes = if requirements.reads_hdfs { HDFS_READER_BYTES } else { 0 };
        let writer_bytes = plan.part.memory + if requirements.writes_hdfs { HDFS_WRITER_BYTES } else { 0 };
        let writer_count =
            requirements.output_count * if requirements.writes_concurrently { plan.worker_count } else { 1 };
        let client_bytes = if requirements.reads_hdfs || requirements.writes_hdfs { HDFS_CLIENT_BYTES } else { 0 };
        let decoder_bytes = if requirements.has_compressed_input { read.decoders.total() } else { 0 };
        let pool_usages = [
            shuffle.max_in_memory_bytes,
            plan.get_in_memory_run_limit(MemoryPurpose::LongRecord) + RECORD_COPY_COUNT * read.max_record_len,
            plan.decoder_reserve_bytes + RECORD_COPY_COUNT * read.max_compressed_record_len,
        ];
        let worker_bytes = plan.worker_count * (map_bytes.max(reduce_bytes) + reader_bytes);
        requirements.resident_bytes
            + MARGIN_BYTES
            + client_bytes
            + writer_count * writer_bytes
            + decoder_bytes
            + worker_bytes
            + pool_usages.into_iter().max().unwrap()
    }

    #[test]
    fn budgets_fit_memory_limit_and_limits_are_independent_of_thread_count() {
        let resources = Resources {
            machine: Default::default(),
            thread_count: None,
            memory: None,
            temp_dir: ".".into(),
            sort_buffer: None,
            merge_factor: None,
            shuffle_memory: None,
        };
        let (mut rng, mut plan_count) = (fastrand::Rng::with_seed(1), 0);
        for _ in 0..20_000 {
            let requirements = MemoryRequirements {
                memory_limit: rng.usize(20..100) << rng.u32(20..30),
                resident_bytes: rng.usize(..20 * MIB),
                thread_count: rng.usize(1..200),
                max_useful_worker_count: usize::MAX,
                reads_hdfs: rng.bool(),
                writes_hdfs: rng.bool(),
                has_compressed_input: rng.bool(),
                min_compressor_bytes: rng.usize(..3) * 5 * MIB,
                output_count: rng.usize(1..4),
                writes_concurrently: rng.bool(),
                maps_to_named_outputs: rng.bool(),
            };
            let get_limits = |plan: &MemoryPlan| {
                (plan.read.max_record_len, plan.shuffle.max_record_bytes, plan.read.decoders.total())
            };
            let (plan, single_thread_plan) = (
                MemoryPlan::allocate_budget(requirements, &resources),
                MemoryPlan::allocate_budget(MemoryRequirements { thread_count: 1, ..requirements }, &resources),
            );
            assert_eq!(
                plan.as_ref().ok().map(get_limits),
                single_thread_plan.as_ref().ok().map(get_limits),
                "{requirements:?}"
            );
            if let Ok(plan) = plan {
                assert!(
                    compute_peak_bytes(requirements, &plan) <= requirements.memory_limit,
                    "{requirements:?} {plan:?}"
                );
                plan_count += 1;
            }
        }
        assert!(plan_count > 10_000);
    }
}
