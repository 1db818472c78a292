//! The subcommands of `hadoop`, `hdfs`, `yarn` and `mapred`.

use std::{
    ffi::{OsStr, OsString},
    io::{self, Write},
    process::ExitCode,
};

use anyhow::{Context, Result, bail};

use crate::{HADOOP_VERSION, daemons, fs_shell, jar, java, settings::Settings};

/// A name under which the launcher is linked into `HADOOP_HOME/bin`.
#[derive(Clone, Copy)]
pub enum Program {
    Hadoop,
    Hdfs,
    Yarn,
    Mapred,
}

impl Program {
    pub const ALL: [Self; 4] = [Self::Hadoop, Self::Hdfs, Self::Yarn, Self::Mapred];

    /// Ignores case, as Windows and macOS do in file names.
    pub fn from_name(name: &OsStr) -> Option<Self> {
        Self::ALL.into_iter().find(|program| name.eq_ignore_ascii_case(program.name()))
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Hadoop => "hadoop",
            Self::Hdfs => "hdfs",
            Self::Yarn => "yarn",
            Self::Mapred => "mapred",
        }
    }

    fn describe_subcommands(self) -> &'static str {
        match self {
            Self::Hadoop => "fs, jar, classpath, version, or the name of a Java class",
            Self::Hdfs => "dfs, dfsadmin, fsck, namenode, classpath, version",
            Self::Yarn => "jar, classpath, version",
            Self::Mapred => "streaming, classpath, version",
        }
    }

    fn format_usage(self) -> String {
        format!(
            "Usage: {} SUBCOMMAND [ARGUMENTS]\n\nSubcommands: {}\n\nThis is mr-hadoop; see `mr-hadoop --help`.",
            self.name(),
            self.describe_subcommands()
        )
    }
}

/// Runs `program` with the arguments `args`.
pub fn run(program: Program, mut args: &[OsString], settings: &Settings) -> Result<ExitCode> {
    loop {
        match args {
            [option, directory, rest @ ..] if option == "--config" => {
                // SAFETY: no other thread has been started.
                unsafe { std::env::set_var("HADOOP_CONF_DIR", directory) };
                args = rest;
            }
            // This sets the level of Hadoop's own loggers.
            [option, _level, rest @ ..] if option == "--loglevel" => args = rest,
            [name, rest @ ..] => return run_subcommand(program, &name.to_string_lossy(), rest, settings),
            [] => {
                return print_line(&program.format_usage()).and(Ok(ExitCode::FAILURE));
            }
        }
    }
}

pub fn run_subcommand(program: Program, name: &str, args: &[OsString], settings: &Settings) -> Result<ExitCode> {
    use Program::{Hadoop, Hdfs, Mapred, Yarn};

    match (program, name) {
        (Hadoop, "fs") | (Hadoop | Hdfs, "dfs") => Ok(fs_shell::run(settings.mode, args).into()),
        (Hadoop | Yarn, "jar") => jar::run(args, settings),
        (Mapred, "streaming") => jar::run_streaming_job(args, settings),
        (Hadoop | Hdfs, "namenode" | "dfsadmin" | "fsck") | (_, "--daemon") => daemons::run(name, args, settings.mode),
        (_, "classpath") => print_line(java::build_class_path(settings.mode)?.to_string_lossy().as_ref()),
        (_, "version") => {
            print_line(&format!("Hadoop {HADOOP_VERSION}\nEmulated by mr-hadoop {}", env!("CARGO_PKG_VERSION")))
        }
        (_, "-h" | "-help" | "--help") => print_line(&program.format_usage()),
        (Hadoop, class) if is_class_name(class) => java::run_class(class, args, settings),
        _ => bail!(
            "`{} {name}` is not supported; the subcommands are {}",
            program.name(),
            program.describe_subcommands()
        ),
    }
}

/// Hadoop's subcommands are lower-case words.
fn is_class_name(name: &str) -> bool {
    !name.starts_with('-') && (name.contains('.') || name.starts_with(char::is_uppercase))
}

/// Unlike `println!`, does not panic if the reader has exited, as in `hadoop version | head -1`.
fn print_line(text: &str) -> Result<ExitCode> {
    match io::stdout().write_all(format!("{text}\n").as_bytes()) {
        Err(error) if mr_io::platform::files::is_closed_pipe(&error) => {}
        result => result.context("cannot write to standard output")?,
    }
    Ok(ExitCode::SUCCESS)
}
