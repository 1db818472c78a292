//! The environment variables through which `mr-hadoop` selects the default file system of the programs that it starts.

use std::{
    env, fmt,
    path::{self, PathBuf},
    str::FromStr,
};

use anyhow::{Context, Error, Result};

pub const MODE_VARIABLE: &str = "MR_DFS_MODE";
pub const ROOT_VARIABLE: &str = "MR_DFS_ROOT";

/// The file system to which a path without a scheme refers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum DfsMode {
    /// An [`EmulatedFileSystem`](super::EmulatedFileSystem), which also serves every `hdfs://` URI.
    #[default]
    Emulated,
    /// The local file system, as in an unconfigured Hadoop.
    Standalone,
    /// The HDFS that the site files name.
    Cluster,
}

impl DfsMode {
    pub const ALL: [Self; 3] = [Self::Emulated, Self::Standalone, Self::Cluster];

    /// Parses [`MODE_VARIABLE`]. Returns `None` if it is unset or empty.
    pub fn from_env() -> Result<Option<Self>> {
        let value = env::var_os(MODE_VARIABLE).filter(|value| !value.is_empty());
        value.map(|value| value.to_string_lossy().parse().context(MODE_VARIABLE)).transpose()
    }

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Emulated => "emulated",
            Self::Standalone => "standalone",
            Self::Cluster => "cluster",
        }
    }
}

impl FromStr for DfsMode {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let mode = Self::ALL.into_iter().find(|mode| mode.as_str() == text);
        mode.with_context(|| format!("invalid mode {text:?}; expected emulated, standalone or cluster"))
    }
}

impl fmt::Display for DfsMode {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(self.as_str())
    }
}

/// Returns the absolute path of the emulated file system's root: [`ROOT_VARIABLE`], or else `mr-hadoop/dfs` in the
/// user's data directory. It need not exist.
pub fn find_root() -> Result<PathBuf> {
    let root = get_env_path(ROOT_VARIABLE).or_else(|| Some(find_data_directory()?.join("mr-hadoop").join("dfs")));
    let root = root.with_context(|| format!("the user has no home directory; set {ROOT_VARIABLE}"))?;
    path::absolute(&root).with_context(|| format!("cannot resolve {ROOT_VARIABLE}={}", root.display()))
}

/// Returns the platform's directory for a user's application data.
pub fn find_data_directory() -> Option<PathBuf> {
    cfg_select! {
        windows => get_env_path("LOCALAPPDATA"),
        target_os = "macos" => Some(env::home_dir()?.join("Library/Application Support")),
        _ => {
            let configured_directory = get_env_path("XDG_DATA_HOME").filter(|directory| directory.is_absolute());
            configured_directory.or_else(|| Some(env::home_dir()?.join(".local/share")))
        }
    }
}

fn get_env_path(name: &str) -> Option<PathBuf> {
    env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from)
}
