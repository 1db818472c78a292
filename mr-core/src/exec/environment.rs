//! Loads the state shared by a job's mappers and reducers: the word rule with its files, and the side files.

use std::{collections::hash_map::Entry, ffi::OsStr, io::Read};

use anyhow::{Context, Result, anyhow, ensure};
use bytesize::ByteSize;
use mr_io::{fs::path_text::slice, sync::lock};

use super::resolve_memory_limit;
use crate::{
    api::{
        Environment, OutputName, RecordKind, SideFiles, SideIndex, TextCheck,
        words::{Tokenizer, WordSettings},
    },
    error::{Classify, JobError, NotText},
    input::{InputFile, MAX_RECORD_LEN, ReadLimits, ReaderConfig, listing, read_bytes},
    job::settings::{ResolvedJob, Settings},
    util::platform::memory,
};

pub(crate) fn load_environment(job: &ResolvedJob) -> Result<Environment> {
    let settings = &job.settings;
    let outputs = job.spec.outputs.iter();
    Ok(Environment {
        conf: settings.conf.clone(),
        parsed_settings: Default::default(),
        tokenizer: load_tokenizer(settings).classify(JobError::Settings)?,
        side_files: load_indexed_side_files(job).classify(JobError::Input)?,
        key_value_separator: settings.input.key_value_separator.clone(),
        output_separator: settings.output_separator.clone(),
        outputs: outputs
            .map(|output| OutputName {
                name: output.name.clone(),
                has_format: output.format.is_some(),
                has_paths: output.has_paths,
            })
            .collect(),
        earlier_counters: settings.previous_counters.clone(),
        line_checks: settings.line_checks.clone(),
        output_types: settings.step_io.output_types,
        round: settings.step_io.round.unwrap_or(1),
        round_side_file: settings.step_io.side_file.as_ref().map(|(name, _)| name.clone()),
        is_dry_run: false,
    })
}

fn load_tokenizer(settings: &Settings) -> Result<Tokenizer> {
    let word_options = &settings.words;
    let read_optional_text = |path: Option<&OsStr>, role| path.map(|path| read_text(settings, path, role)).transpose();
    let stop_words = read_optional_text(word_options.stop_words.as_deref(), "stop-word list")?;
    let dictionary = read_optional_text(word_options.dictionary.as_deref(), "dictionary")?;
    let word_settings = WordSettings {
        segmentation: &word_options.segmentation,
        ignore_case: word_options.ignore_case,
        stop_words: stop_words.as_deref(),
        dictionary: dictionary.as_deref(),
    };
    check_memory(settings, word_settings.estimate_peak_memory(), "the dictionary and stop words")?;
    let tokenizer = Tokenizer::new(word_settings);
    match &word_options.dictionary {
        Some(path) => tokenizer.with_context(|| format!("cannot use the dictionary {}", path.display())),
        None => tokenizer,
    }
}

/// Returns an error if allocating `size` more bytes for `purpose` would exceed the memory limit.
fn check_memory(settings: &Settings, size: usize, purpose: &str) -> Result<()> {
    /// Reserved for small allocations and for printing an error.
    const MARGIN_BYTES: u64 = 2 << 20;
    if size < 1 << 20 {
        return Ok(());
    }
    let limit = resolve_memory_limit(&settings.resources) as u64;
    let required_bytes = memory::get_usage(false).resident_bytes + size as u64 + MARGIN_BYTES;
    if required_bytes <= limit {
        return Ok(());
    }
    let (limit, required_mebibytes) = (ByteSize(limit), required_bytes.div_ceil(1 << 20) + 1);
    let error = anyhow!(
        "a memory limit of {limit} is too small for {purpose}: this job needs --memory {required_mebibytes}M or more"
    );
    Err(JobError::Resources(error).into())
}

fn load_indexed_side_files(job: &ResolvedJob) -> Result<SideFiles> {
    let mut side_files = load_side_files(&job.settings)?;
    for (name, parse) in &job.spec.side_indexes {
        if side_files.contains(name) {
            let size = SideIndex::estimate_max_size(side_files.text(name)?);
            check_memory(&job.settings, size, &format!("the index of side file {name}"))?;
            side_files.build_index(name, &job.settings.conf, parse)?;
        }
    }
    Ok(side_files)
}

fn load_side_files(settings: &Settings) -> Result<SideFiles> {
    let mut side_files = SideFiles::default();
    let previous_round_file = settings.step_io.side_file.as_ref();
    if let Some((name, uri)) = previous_round_file {
        let mut bytes = Vec::new();
        for file in list_files(settings, uri, "side file")? {
            bytes.extend(read_file_with_limit(settings, &file, bytes.len())?);
        }
        let text = String::from_utf8(bytes.clone()).context("the previous round's output is not UTF-8");
        side_files.insert(name.clone(), bytes, text);
    }
    for entry in &settings.side_files {
        let (path, name) = parse_side_file_entry(settings, entry);
        let name = name.or(std::path::Path::new(path).file_name()).unwrap_or(path).to_string_lossy().into_owned();
        if previous_round_file.is_some_and(|(replaced_name, _)| *replaced_name == name) {
            continue;
        }
        ensure!(!side_files.contains(&name), "two side files are called {name}; name one of them as PATH#NAME");
        let (mut concatenated_bytes, mut text) = (Vec::new(), Ok(String::new()));
        for file in list_files(settings, path, "side file")? {
            let bytes = read_file_cached(settings, &file, concatenated_bytes.len())?;
            text = text.and_then(|text| append_text(settings, &file, &bytes, text));
            if concatenated_bytes.is_empty() { concatenated_bytes = bytes } else { concatenated_bytes.extend(bytes) }
        }
        side_files.insert(name, concatenated_bytes, text);
    }
    Ok(side_files)
}

/// Splits `PATH#NAME`, unless the whole `entry` is an existing path.
pub(super) fn parse_side_file_entry<'a>(settings: &Settings, entry: &'a OsStr) -> (&'a OsStr, Option<&'a OsStr>) {
    let hash_index = entry.as_encoded_bytes().iter().rposition(|&byte| byte == b'#');
    let path_resolver = settings.path_resolver.for_side_files();
    let path_exists = || path_resolver.locate(entry).and_then(|full_path| full_path.exists()).unwrap_or(false);
    match hash_index.filter(|_| !path_exists()) {
        Some(index) => (slice(entry, 0..index), Some(slice(entry, index + 1..entry.len()))),
        None => (entry, None),
    }
}

/// Lists the file at `path`, or all the files of a directory such as another job's output.
fn list_files(settings: &Settings, path: &OsStr, role: &str) -> Result<Vec<InputFile>> {
    let (path_resolver, memory_limit) =
        (&settings.path_resolver.for_side_files(), resolve_memory_limit(&settings.resources) as u64);
    listing::list_files(&listing::Request {
        role,
        memory_limit,
        ..listing::Request::new(&[path.into()], path_resolver)
    })
}

/// The maximum size of a file that is loaded into memory. Decoding holds two copies of it.
fn get_max_file_bytes(settings: &Settings) -> usize {
    (resolve_memory_limit(&settings.resources) / 8).min(MAX_RECORD_LEN)
}

fn create_too_large_error(file: &InputFile) -> anyhow::Error {
    JobError::Resources(anyhow!("{file} exceeds the size that the memory limit allows for one file; increase --memory"))
        .into()
}

fn read_file_cached(settings: &Settings, file: &InputFile, loaded_bytes: usize) -> Result<Vec<u8>> {
    let Some(piped_files) = settings.piped_files.as_ref().filter(|_| file.len().is_none()) else {
        return read_file_with_limit(settings, file, loaded_bytes);
    };
    Ok(match lock(piped_files).entry(file.to_string()) {
        Entry::Occupied(occupied_entry) => occupied_entry.get().clone(),
        Entry::Vacant(vacant_entry) => vacant_entry.insert(read_file_with_limit(settings, file, loaded_bytes)?).clone(),
    })
}

fn read_file_with_limit(settings: &Settings, file: &InputFile, loaded_bytes: usize) -> Result<Vec<u8>> {
    let (capacity, mut bytes) = (get_max_file_bytes(settings).saturating_sub(loaded_bytes), Vec::new());
    // Decoding holds the bytes twice, and the text twice while its buffer grows.
    let size = file.len().map_or(0, |len| capacity.min(len as usize));
    check_memory(settings, 4 * size, &file.to_string())?;
    let read_result =
        file.open().and_then(|opened_file| opened_file.into_reader().take(capacity as u64 + 1).read_to_end(&mut bytes));
    if read_result.with_context(|| format!("cannot read {file}"))? > capacity {
        Err(create_too_large_error(file))
    } else {
        Ok(bytes)
    }
}

fn read_text(settings: &Settings, path: &OsStr, role: &str) -> Result<String> {
    let append_file =
        |text, file: InputFile| append_text(settings, &file, &read_file_cached(settings, &file, 0)?, text);
    list_files(settings, path, role)?.into_iter().try_fold(String::new(), append_file)
}

/// Decodes `bytes` as input lines, and appends each to `text` with an LF.
fn append_text(settings: &Settings, file: &InputFile, bytes: &[u8], mut text: String) -> Result<String> {
    let (format, max_bytes) =
        (ReaderConfig::new(RecordKind::Line, None, settings.input.encoding), get_max_file_bytes(settings));
    let limits = ReadLimits::single_threaded(max_bytes, max_bytes.max(mr_io::compress::DecoderMemory::MIN_BYTES));
    let mut line_number = 0;
    let read_result = read_bytes(file, bytes.into(), &format, &limits, |block| {
        for index in 0..block.len() {
            line_number += 1;
            text += TextCheck::Utf8AndNoNul
                .validate(block.get(index).1)
                .with_context(|| format!("{file}, line {line_number}"))?;
            text.push('\n');
        }
        if text.len() > max_bytes { Err(create_too_large_error(file)) } else { Ok(true) }
    });
    read_result
        .map_err(|error| if error.is::<NotText>() { error.context(format!("cannot read {file}")) } else { error })?;
    Ok(text)
}
