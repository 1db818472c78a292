//! The files that the launcher generates or downloads. All of them can be recreated, unlike the emulated HDFS, whose
//! default root is in the same directory.

use std::{
    fs,
    path::{self, Path, PathBuf},
};

use anyhow::{Context, Result};
use mr_io::fs::dfs_mode;
use tempfile::TempDir;

use crate::settings::get_path_variable;

const DIRECTORY_VARIABLE: &str = "MR_HADOOP_DIR";

/// Returns the absolute path of the cache entry `name`, which may not exist.
pub fn get_path(name: &str) -> Result<PathBuf> {
    let directory = get_path_variable(DIRECTORY_VARIABLE)
        .or_else(|| Some(dfs_mode::find_data_directory()?.join("mr-hadoop")))
        .with_context(|| format!("the user has no home directory; set {DIRECTORY_VARIABLE}"))?;
    Ok(path::absolute(directory.join(name))?)
}

/// Returns the directory `name`. If it does not exist, `populate` fills a staging directory, which is then renamed, so
/// that concurrent processes never see a partial entry.
pub fn get_or_create_entry(name: &str, populate: impl FnOnce(&Path) -> Result<()>) -> Result<PathBuf> {
    let directory = get_path(name)?;
    if directory.is_dir() {
        return Ok(directory);
    }
    let parent = directory.parent().expect("the path ends with a name");
    let describe_failure = || format!("cannot create {} ({DIRECTORY_VARIABLE} sets its parent)", directory.display());
    fs::create_dir_all(parent).with_context(describe_failure)?;
    let staging_directory = TempDir::with_prefix_in(".staging-", parent).with_context(describe_failure)?;
    // Unlike a temporary directory, this one has the default permissions.
    let content_directory = staging_directory.path().join(name);
    fs::create_dir(&content_directory).with_context(describe_failure)?;
    populate(&content_directory)?;
    match fs::rename(&content_directory, &directory) {
        Err(error) if !directory.is_dir() => Err(error).with_context(describe_failure),
        _ => Ok(directory),
    }
}

/// Writes `content` to `relative_path` below `directory`, and returns the file's path. Creates missing directories.
pub fn write_file(directory: &Path, relative_path: &str, content: &str) -> Result<PathBuf> {
    let path = directory.join(relative_path);
    fs::create_dir_all(path.parent().expect("the path ends with a name"))
        .and_then(|()| fs::write(&path, content))
        .with_context(|| format!("cannot write {}", path.display()))?;
    Ok(path)
}
