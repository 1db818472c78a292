//! Hadoop's command line without Hadoop: `hadoop`, `hdfs`, `yarn` and `mapred` are all this program.
//!
//! `cli` parses the launcher's own command line, and `commands` dispatches Hadoop's. `layout` is the `HADOOP_HOME`
//! whose `bin` directory links to this program, and `environment` holds the variables that select it.

mod cache;
mod cli;
mod commands;
mod daemons;
mod environment;
mod examples;
mod exec;
mod fs_shell;
mod jar;
mod java;
mod layout;
mod process;
mod settings;
mod shell_syntax;

use std::{env, ffi::OsString, path::Path, process::ExitCode};

use self::{commands::Program, settings::Settings};

/// The version that `hadoop version` prints, and that `fetch-jars` downloads.
const HADOOP_VERSION: &str = "3.5.0";

fn main() -> ExitCode {
    let args: Vec<OsString> = env::args_os().collect();
    let program_name = args.first().and_then(|path| Path::new(path).file_stem()).unwrap_or_default();
    let result = match Program::from_name(program_name) {
        Some(program) => {
            Settings::from_environment().and_then(|settings| commands::run(program, &args[1..], &settings))
        }
        None => cli::run(&args),
    };
    result.unwrap_or_else(|error| mr_core::launcher::report_outcome("mr-hadoop", Err(error)))
}
