//! The `HADOOP_HOME` directory: those parts of a Hadoop distribution that scripts refer to.

use std::{
    fs, io,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use mr_io::conf::xml_file;

use crate::{HADOOP_VERSION, cache, commands::Program, daemons, process};

/// The NameNode address in Hadoop's single-node tutorial.
pub const DEFAULT_FS: &str = "hdfs://localhost:9000";

/// Returns the directory, and creates it if necessary. Each installation of the launcher has its own.
pub fn get_or_create_home() -> Result<PathBuf> {
    let launcher = process::get_launcher_path()?;
    let mut hasher = crc32fast::Hasher::new();
    hasher.update(launcher.as_os_str().as_encoded_bytes());
    if cfg!(windows) {
        // Unlike a symbolic link, a copy does not follow an upgrade of the launcher.
        hasher.update(format!("{:?}", launcher.metadata()?.modified()?).as_bytes());
    }
    let name = format!("home-{}-{:08x}", env!("CARGO_PKG_VERSION"), hasher.finalize());
    cache::get_or_create_entry(&name, |home| populate_home(home, &launcher))
}

fn populate_home(home: &Path, launcher: &Path) -> Result<()> {
    fs::create_dir(home.join("bin"))?;
    for program in Program::ALL {
        let path = home.join("bin").join(program.name()).with_extension(std::env::consts::EXE_EXTENSION);
        link_program(launcher, &path).with_context(|| format!("cannot create {}", path.display()))?;
    }

    for name in daemons::SCRIPT_NAMES {
        let note = daemons::NO_CLUSTER_NOTE;
        let script = format!("#!/bin/sh\necho '{name}.sh: {note}' >&2\n");
        make_executable(&cache::write_file(home, &format!("sbin/{name}.sh"), &script)?)?;
        if cfg!(windows) {
            cache::write_file(home, &format!("sbin/{name}.cmd"), &format!("@echo {name}.cmd: {note} 1>&2\r\n"))?;
        }
    }

    // `hadoop jar` recognizes these empty files by name. They exist for the globs and `find` commands of scripts.
    cache::write_file(home, &format!("share/hadoop/tools/lib/hadoop-streaming-{HADOOP_VERSION}.jar"), "")?;
    cache::write_file(home, &format!("share/hadoop/mapreduce/hadoop-mapreduce-examples-{HADOOP_VERSION}.jar"), "")?;

    let format_setting = |key: &str, value: &str| xml_file::to_xml(&[(key.into(), value.into())]);
    cache::write_file(home, "etc/hadoop/core-site.xml", &format_setting("fs.defaultFS", DEFAULT_FS))?;
    cache::write_file(home, "etc/hadoop/hdfs-site.xml", &format_setting("dfs.replication", "1"))?;
    cache::write_file(home, "etc/hadoop/mapred-site.xml", &xml_file::to_xml(&[]))?;
    cache::write_file(home, "etc/hadoop/yarn-site.xml", &xml_file::to_xml(&[]))?;
    cache::write_file(home, "etc/hadoop/hadoop-env.sh", "# mr-hadoop does not read this file.\n")?;
    Ok(())
}

fn link_program(launcher: &Path, path: &Path) -> io::Result<()> {
    cfg_select! {
        unix => { std::os::unix::fs::symlink(launcher, path) }
        // A symbolic link requires a privilege, and a hard link requires the same volume.
        _ => { fs::hard_link(launcher, path).or_else(|_| fs::copy(launcher, path).map(drop)) }
    }
}

fn make_executable(_script: &Path) -> io::Result<()> {
    cfg_select! {
        unix => { fs::set_permissions(_script, std::os::unix::fs::PermissionsExt::from_mode(0o755)) }
        _ => { Ok(()) }
    }
}
