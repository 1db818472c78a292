//! `hadoop fs`: FsShell's commands over `mr-io`'s `FileSystem`, with its output format, error text and exit status.
//!
//! As in FsShell, an error on one path is reported and the command continues with the next one.

mod arguments;
mod atomic_write;
mod chmod;
mod commands;
mod console;
mod copy;
mod display;
mod glob;
mod list;
mod namespace;
mod path_data;
mod permission_mode;
mod shell;
mod transfer;

use std::ffi::OsString;

use anyhow::{Result, bail};
use itertools::Itertools;
use mr_core::launcher::PathResolver;
use mr_io::fs::dfs_mode::DfsMode;

use self::{
    arguments::{UsageError, parse_generic_options},
    commands::{Command, format_usage},
    console::Console,
    shell::Shell,
};

/// FsShell exits with -1.
const USAGE_ERROR_STATUS: u8 = 255;

/// Runs the command in `args`, which are the arguments after `fs` or `dfs`. Returns the exit status.
pub fn run(mode: DfsMode, args: &[OsString]) -> u8 {
    parse_and_run(mode, args).unwrap_or_else(|error| {
        console::print_to_stderr(format_args!("{error:#}"));
        USAGE_ERROR_STATUS
    })
}

/// Returns an error only for an invalid command line.
fn parse_and_run(mode: DfsMode, args: &[OsString]) -> Result<u8> {
    let args: Vec<&str> = args
        .iter()
        .map(|arg| arg.to_str().ok_or_else(|| UsageError(format!("{}: Argument is not valid UTF-8", arg.display()))))
        .try_collect()?;
    let (conf, args) = parse_generic_options(&args)?;
    let Some((&name, args)) = args.split_first() else { bail!(format_usage()) };
    let command = Command::find(name)?;
    let mut shell = Shell::new(PathResolver::for_mode(mode, conf)?, Console::new(command.name));
    match command.syntax.parse(args).and_then(|arguments| (command.run)(&mut shell, &arguments)) {
        Err(error) if error.is::<UsageError>() => bail!("{name}: {error}\n{}", command.format_usage()),
        result => shell.console.report(result),
    }
    Ok(shell.console.finish())
}
