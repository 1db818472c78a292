//! Copies a step's intermediate output to a committed output, and formats typed records as lines.

use std::{ffi::OsStr, io::Read};

use anyhow::{Context, Result};
use mr_io::compress::DecoderMemory;

use crate::{
    api::{MAIN_OUTPUT, RecordKind},
    error::{Classify, JobError},
    exec::{memory_plan::resolve_thread_count, resolve_memory_limit},
    input::{InputFile, MAX_RECORD_LEN, ReadLimits, ReaderConfig, listing, read_records},
    job::{options::Options, settings::ResolvedJob, spec::JobSpec},
    output::{OutputCommitter, Part, PartLimits},
    record::RecordTypes,
};

const WRITE_BUFFER_BYTES: usize = 256 << 10;

/// Copies the part files at `source` to the output of `options`, with its separator and its codec.
pub(super) fn export_output(
    spec: &JobSpec,
    options: &Options,
    source: &OsStr,
    types: Option<RecordTypes>,
) -> Result<()> {
    let job = ResolvedJob::new(spec, options)?;
    let (settings, path_resolver) = (&job.settings, &job.settings.path_resolver);
    let memory_limit = resolve_memory_limit(&settings.resources);
    let limits = PartLimits { thread_count: resolve_thread_count(&settings.resources), memory: memory_limit / 8 };
    let copy_parts = || {
        // The step has already checked that the output contains no file that it reads.
        let output = OutputCommitter::prepare(&settings.output, path_resolver, &|_| None)?;
        for file in listing::list_files(&listing::Request::new(&[source.into()], path_resolver))? {
            let name = file.label().split_once('.').map_or(file.label(), |(name, _codec_suffix)| name);
            let mut part = output.create_part(name, job.get_output_codec(MAIN_OUTPUT), limits)?;
            match types {
                Some(types) => format_records(&file, types, &settings.output_separator, &mut part)?,
                None => copy_bytes(&file, &mut part)?,
            }
            part.finish()?;
        }
        output.commit()
    };
    copy_parts().classify(JobError::Output)
}

fn format_records(file: &InputFile, types: RecordTypes, separator: &str, part: &mut Part) -> Result<()> {
    let config = ReaderConfig::new(RecordKind::Typed(types), None, None);
    let (limits, mut text) = (ReadLimits::single_threaded(MAX_RECORD_LEN, DecoderMemory::MIN_BYTES), Vec::new());
    read_records(file, &config, &limits, |block| {
        for index in 0..block.len() {
            types.append_lines(block.get(index).1, separator, &mut text).context("cannot format a record")?;
        }
        if text.len() >= WRITE_BUFFER_BYTES {
            part.write(&text)?;
            text.clear();
        }
        Ok(true)
    })?;
    part.write(&text)
}

fn copy_bytes(file: &InputFile, part: &mut Part) -> Result<()> {
    let describe_failure = || format!("cannot read {file}");
    let (mut reader, mut bytes) = (file.open().with_context(describe_failure)?.into_reader(), Vec::new());
    while reader.by_ref().take(WRITE_BUFFER_BYTES as u64).read_to_end(&mut bytes).with_context(describe_failure)? > 0 {
        part.write(&bytes)?;
        bytes.clear();
    }
    Ok(())
}
