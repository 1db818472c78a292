//! Detects whether a job reads a file that its commit would replace.

use std::{ffi::OsStr, path::Path};

use mr_io::fs::{FileId, FileSet, uri::to_local_uri};

use super::{environment::parse_side_file_entry, resolve_memory_limit};
use crate::{
    input::{InputFile, listing, listing::Request},
    job::settings::Settings,
    paths::job_file_names::SUCCESS,
};

/// Describes the first member of `files` that the job reads, such as `the side file p/part-r-00000`.
pub(crate) fn find_read_file(settings: &Settings, inputs: &[InputFile], files: &FileSet) -> Option<String> {
    let find_in_files = |candidates: &[InputFile], role: &str| {
        candidates.iter().find_map(|candidate| match candidate.path() {
            Some(_) => {
                let is_member =
                    files.find_by_id(candidate.id()).any(|file| candidate.is_same_file(file, candidate.id()));
                is_member.then(|| format!("the {role} {candidate}"))
            }
            None => {
                let redirected_file = files.find_by_id(FileId::from_stdin()?).next()?;
                Some(format!("the {role} {redirected_file}, which is standard input"))
            }
        })
    };
    let side_files = settings.side_files.iter().map(|entry| (parse_side_file_entry(settings, entry).0, "side file"));
    let word_lists = [(&settings.words.stop_words, "stop-word list"), (&settings.words.dictionary, "dictionary")];
    let word_lists = word_lists.into_iter().filter_map(|(path, role)| Some((path.as_deref()?, role)));
    let other_files = settings.other_read_paths.iter().map(|path| (path.as_os_str(), "file"));
    let path_resolver = settings.path_resolver.for_side_files();
    let find_under_path = |(path, role): (&OsStr, &str)| {
        let (paths, memory_limit) = (&[path.into()], resolve_memory_limit(&settings.resources) as u64);
        let request = Request { memory_limit, lists_dangling_links: true, ..Request::new(paths, &path_resolver) };
        // A hidden entry can fail the first listing. If the second fails too, so does the job when it loads the path.
        let listing_result =
            listing::list_files(&Request { reads_hidden: true, ..request }).or_else(|_| listing::list_files(&request));
        find_in_files(&listing_result.ok()?, role)
    };
    // The job's own code may open a local path that it gets from an option or from `-D`. Hadoop's own keys, such as the
    // job's name, often equal the name of the output directory.
    let find_in_setting = |(key, value): (&str, &str)| {
        let path = Some(Path::new(value)).filter(|path| !key.starts_with("mapred") && is_file_or_job_output(path))?;
        find_under_path((&to_local_uri(path).ok()?, "file")).map(|_| format!("the path {value} of {key}"))
    };

    find_in_files(inputs, "input")
        .or_else(|| side_files.chain(word_lists).chain(other_files).find_map(find_under_path))
        .or_else(|| settings.conf.iter().find_map(find_in_setting))
}

/// Whether a job presumably reads the local `path` if a setting or a command mentions it. Any other directory, such as
/// `.`, may merely contain the output.
pub(crate) fn is_file_or_job_output(path: &Path) -> bool {
    path.is_file() || path.is_dir() && path.join(SUCCESS).exists()
}
