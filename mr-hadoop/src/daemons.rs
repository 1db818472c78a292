//! The commands that administer a cluster's daemons. There are none, so these commands succeed and change nothing.

use std::{ffi::OsString, process::ExitCode};

use anyhow::{Result, bail, ensure};
use mr_io::fs::dfs_mode::DfsMode;

/// It is embedded in `sh` and `cmd` scripts, so it must contain no quote or other metacharacter.
pub const NO_CLUSTER_NOTE: &str = "mr-hadoop has no cluster, so this command changes nothing";

/// The scripts in `sbin`, without their extension.
pub const SCRIPT_NAMES: [&str; 11] = [
    "start-all",
    "stop-all",
    "start-dfs",
    "stop-dfs",
    "start-yarn",
    "stop-yarn",
    "hadoop-daemon",
    "hadoop-daemons",
    "yarn-daemon",
    "yarn-daemons",
    "mr-jobhistory-daemon",
];

/// Runs `namenode`, `dfsadmin`, `fsck` or `--daemon`, whichever `name` is.
pub fn run(name: &str, args: &[OsString], mode: DfsMode) -> Result<ExitCode> {
    ensure!(mode != DfsMode::Cluster, "{name} is not supported on a real cluster; use Hadoop's own command");
    let first_argument = args.first().map(|arg| arg.to_string_lossy()).unwrap_or_default();
    match (name, &*first_argument) {
        // Scripts poll for this line.
        ("dfsadmin", "-safemode") => println!("Safe mode is OFF"),
        ("namenode", "-format") | ("dfsadmin", "-report") | ("--daemon", "start" | "stop") | ("fsck", _) => {}
        _ => {
            bail!("`{}` is not supported, because mr-hadoop has no cluster", format!("{name} {first_argument}").trim())
        }
    }
    eprintln!("{name}: {NO_CLUSTER_NOTE}");
    Ok(ExitCode::SUCCESS)
}
