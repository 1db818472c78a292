//! Maps a path or URI to its file system: the local one, HDFS, or the emulated HDFS of `mr-hadoop`.

use std::{
    ffi::OsStr,
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::{Context, Result};
use mr_io::{
    conf::{Configuration, hadoop_keys as key},
    fs::{
        EmulatedFileSystem, FsPath,
        dfs_mode::{self, DfsMode},
        uri::ParsedUri,
    },
};

/// The configuration for resolving a path to its file system.
#[derive(Clone, Debug, Default)]
pub struct PathResolver {
    /// The URI of the file system for paths without a scheme.
    pub(crate) default_fs: Option<String>,
    /// `None` outside `mr-hadoop`.
    mode: Option<DfsMode>,
    /// Settings for the HDFS client.
    #[cfg_attr(not(feature = "hdfs"), allow(dead_code))]
    pub(crate) conf: Configuration,
    /// Where the HDFS client keeps copies of the blocks that it writes, if not in the default directory.
    #[cfg_attr(not(feature = "hdfs"), allow(dead_code))]
    temp_dir: Option<PathBuf>,
}

impl PathResolver {
    /// Creates the resolver of a job, in the mode that `MR_DFS_MODE` selects.
    pub(crate) fn from_env(conf: &Configuration, default_fs: Option<String>, temp_dir: &Path) -> Result<Self> {
        Ok(Self { default_fs, mode: DfsMode::from_env()?, conf: conf.clone(), temp_dir: Some(temp_dir.into()) })
    }

    /// Creates a resolver for `mode`, whose default file system `conf` may override.
    pub fn for_mode(mode: DfsMode, mut conf: Configuration) -> Result<Self> {
        set_default_fs(&mut conf, mode);
        let uri = conf.get(key::DEFAULT_FS[0]);
        let default_fs = uri.map(key::parse_file_system).transpose().context(key::DEFAULT_FS[0])?.flatten();
        Ok(Self { default_fs, mode: Some(mode), conf, temp_dir: None })
    }

    /// Returns the resolver for side files and word lists. Under `mr-hadoop` they are local unless they have a scheme,
    /// like Hadoop's `-files`.
    pub(crate) fn for_side_files(&self) -> Self {
        Self { default_fs: self.default_fs.clone().filter(|_| self.mode.is_none()), ..self.clone() }
    }

    /// Parses a path or URI, and connects to its file system.
    pub fn locate(&self, text: impl AsRef<OsStr>) -> Result<FsPath> {
        match ParsedUri::parse(text.as_ref(), self.default_fs.as_deref())? {
            ParsedUri::Local(path) => Ok(FsPath::local(path)),
            ParsedUri::Hdfs { authority, path } if self.mode == Some(DfsMode::Emulated) => {
                let file_system = EmulatedFileSystem::open_root(&dfs_mode::find_root()?, authority)?;
                let path = file_system.resolve(path).context("cannot create the home directory")?;
                Ok(FsPath { path, file_system: Arc::new(file_system) })
            }
            #[cfg(feature = "hdfs")]
            ParsedUri::Hdfs { authority, path } => {
                let file_system = mr_hdfs::connect(authority, &self.conf, self.temp_dir.as_deref())?;
                Ok(FsPath { path: file_system.resolve(path), file_system })
            }
            #[cfg(not(feature = "hdfs"))]
            ParsedUri::Hdfs { .. } => anyhow::bail!(
                "{} is on HDFS, which this program was built without; enable mr-core's cargo feature \"hdfs\"",
                text.as_ref().display()
            ),
        }
    }
}

/// Returns the advice for an `input` that resolved to `missing_path`, which does not exist.
pub(crate) fn format_missing_input_hint(input: &OsStr, missing_path: &FsPath) -> String {
    if missing_path.is_hdfs() && Path::new(input).exists() {
        format!("{} exists only on the local file system; copy it with hadoop fs -put, or use file://", input.display())
    } else {
        "check the path".into()
    }
}

/// Sets the default file system of the mode that `MR_DFS_MODE` selects, if any.
pub(crate) fn apply_mode_from_env(conf: &mut Configuration) -> Result<()> {
    if let Some(mode) = DfsMode::from_env()? {
        set_default_fs(conf, mode);
    }
    Ok(())
}

/// Sets `fs.defaultFS` as the site files of a Hadoop in `mode` would, unless `conf` sets it.
fn set_default_fs(conf: &mut Configuration, mode: DfsMode) {
    let uri = match mode {
        DfsMode::Standalone => return,
        DfsMode::Emulated => EmulatedFileSystem::format_prefix(""),
        // The HDFS client resolves the empty authority from the site files.
        DfsMode::Cluster => "hdfs:///".into(),
    };
    if key::DEFAULT_FS.iter().all(|name| conf.peek(name).is_none()) {
        key::set(conf, key::DEFAULT_FS[0], &uri);
    }
}
