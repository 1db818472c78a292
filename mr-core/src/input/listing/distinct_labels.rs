//! Extends the labels of the input files until they are unique.

use std::path::Path;

use anyhow::Result;
use itertools::Itertools;

use super::{input_file::InputFile, labels::escape_path, memory_guard::MemoryGuard};

/// Extends every label if any two are equal. `common_directory` is the inputs' deepest common ancestor.
pub(super) fn make_labels_distinct(
    files: &mut [InputFile],
    common_directory: &Path,
    memory_guard: &mut MemoryGuard,
) -> Result<()> {
    if has_distinct_labels(files) {
        return Ok(());
    }
    let file_count = files.len();
    for file in &mut *files {
        let Some(directory) = file.directory() else { continue };
        let label_prefix = directory.absolute_path.strip_prefix(common_directory).unwrap_or(&directory.absolute_path);
        file.set_label(escape_path(&label_prefix.join(file.relative_path())));
        memory_guard.add(file.label().len(), file_count)?;
    }
    if has_distinct_labels(files) {
        return Ok(());
    }
    // The remaining collisions: one path on two file systems, or a file named `stdin` and standard input.
    for file in files {
        let Some(fs_path) = file.path() else { continue };
        file.set_label(format!("{}/{}", fs_path.file_system.prefix(), escape_path(&fs_path.to_absolute()?)));
        memory_guard.add(file.label().len(), file_count)?;
    }
    Ok(())
}

fn has_distinct_labels(files: &[InputFile]) -> bool {
    files.iter().map(InputFile::label).sorted_unstable().tuple_windows().all(|(previous, next)| previous != next)
}
