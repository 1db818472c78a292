//! Small files through which the tasks communicate with the submitting process.

use std::io::{Read, Write};

use anyhow::{Context, Result, bail};
use mr_io::fs::{Access, FsPath, OpenedFile, RemoteReader};

use crate::api::counters::Counters;

/// Writes `text` to a new `file`, creating any missing parent directories.
pub(super) fn write_text(file: &FsPath, text: &str) -> Result<()> {
    let write_file = || -> Result<()> {
        let (file_system, directory) = (&file.file_system, file.with_path(file.path.parent().unwrap_or(&file.path)));
        let (mut parent, missing_components) = directory.split_at_missing_component()?;
        for name in missing_components {
            parent = parent.join(name);
            file_system.create_directory(&parent.path, Access::Default)?;
        }
        let mut writer = file_system.create(&file.path, false)?;
        writer.write_all(text.as_bytes())?;
        writer.close()?;
        Ok(file_system.complete_files(&directory.path, false)?)
    };
    write_file().with_context(|| format!("cannot write {file}"))
}

pub(super) fn read_text(file: &FsPath) -> Result<String> {
    let read_file = || -> Result<String> {
        let OpenedFile::Remote(remote_file) = file.file_system.open(&file.path)? else { bail!("it is not on HDFS") };
        let mut text = String::new();
        RemoteReader::new(remote_file).read_to_string(&mut text)?;
        Ok(text)
    };
    read_file().with_context(|| format!("cannot read {file}"))
}

/// Returns the name of a task's directory of part files. `kind` is `m` or `r`.
pub(super) fn format_task_name(kind: char, task_index: usize) -> String {
    format!("{kind}-{task_index:05}")
}

pub(super) fn write_counters(directory: &FsPath, task: &str, counters: &Counters) -> Result<()> {
    write_text(&directory.join(format!("{task}.json")), &serde_json::to_string(&counters.signed().collect::<Vec<_>>())?)
}

/// Adds the counters of `task` to `counters`. A task writes them last, so they also mark its completion.
pub(super) fn add_counters(directory: &FsPath, task: &str, counters: &mut Counters) -> Result<()> {
    let text =
        read_text(&directory.join(format!("{task}.json"))).with_context(|| format!("task {task} did not finish"))?;
    for (group, name, amount) in serde_json::from_str::<Vec<(String, String, i128)>>(&text)? {
        counters.adjust_named_counter(&group, &name, amount);
    }
    Ok(())
}
