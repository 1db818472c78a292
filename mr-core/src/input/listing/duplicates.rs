//! Keeps one name for each canonical path, however many paths and symbolic links resolve to it.
//!
//! Hard links have different canonical paths, so they are separate files, as in Hadoop.

use std::{collections::HashSet, path::PathBuf};

use mr_io::fs::FileId;

use super::input_file::InputFile;

pub(super) fn remove_duplicates(files: &mut Vec<InputFile>) {
    files.sort_unstable_by(|left, right| left.id().cmp(&right.id()).then_with(|| left.cmp_name_preference(right)));
    let mut retain_flags = Vec::with_capacity(files.len());
    // Resolving a path costs system calls, so it is done only for files that share an id.
    for group in files.chunk_by(|left, right| left.id() == right.id()) {
        let mut seen_paths = HashSet::new();
        for file in group {
            retain_flags.push(group.len() == 1 || seen_paths.insert(FileId::from_name(resolve_path(file))));
        }
    }
    let mut retain_flags = retain_flags.into_iter();
    files.retain(|_| retain_flags.next().expect("each file has been marked"));
    files.shrink_to_fit();
}

/// `None` where the id alone identifies the file: standard input, an unnamed pipe or a dangling link.
fn resolve_path(file: &InputFile) -> Option<PathBuf> {
    let path = file.path()?.canonicalize().ok()?.path;
    Some(if cfg!(windows) { path.to_string_lossy().to_lowercase().into() } else { path })
}
