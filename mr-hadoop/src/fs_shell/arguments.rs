//! Parses the generic options that precede a command, and the flags that follow it.

use std::{fmt, ops::RangeInclusive, path::PathBuf};

use anyhow::{Context, Result, bail, ensure};
use mr_io::conf::{Configuration, hadoop_keys as key, variables, xml_file};

/// An invalid command line. It is printed with the command's usage.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub(super) struct UsageError(pub String);

/// Parses `-conf`, `-fs` and `-D`, in ascending order of precedence. Returns the settings and the remaining arguments.
pub(super) fn parse_generic_options<'a>(mut args: &'a [&'a str]) -> Result<(Configuration, &'a [&'a str])> {
    let (mut conf_files, mut default_fs, mut definitions) = (Vec::new(), None, Vec::new());
    while let [option, rest @ ..] = args {
        args = match (*option, rest) {
            ("-conf" | "--conf" | "-fs" | "--fs" | "-D", []) => bail!("{option}: Missing argument"),
            ("-conf" | "--conf", [path, rest @ ..]) => {
                conf_files.push(PathBuf::from(path));
                rest
            }
            ("-fs" | "--fs", [uri, rest @ ..]) => {
                default_fs = Some(*uri);
                rest
            }
            ("-D", [definition, rest @ ..]) => {
                definitions.push(*definition);
                rest
            }
            _ if option.starts_with("-D") => {
                definitions.push(&option[2..]);
                rest
            }
            _ => break,
        };
    }

    let mut conf = Configuration::default();
    for (name, value) in xml_file::read_settings(&conf_files, "-conf")? {
        key::set(&mut conf, &name, &value);
    }
    if let Some(uri) = default_fs {
        key::set(&mut conf, key::DEFAULT_FS[0], uri);
    }
    for definition in definitions {
        let (name, value) =
            definition.split_once('=').with_context(|| format!("-D {definition}: Expected KEY=VALUE"))?;
        key::set(&mut conf, name, value);
    }
    variables::expand_settings(&mut conf)?;
    Ok((conf, args))
}

/// The flags and operands that a command accepts. Flags are separated by spaces.
pub(super) struct Syntax {
    pub flags: &'static str,
    /// The flags that only Hadoop implements.
    pub unsupported_flags: &'static str,
    pub operands: &'static str,
    pub operand_count_range: RangeInclusive<usize>,
}

pub(super) struct Arguments<'a> {
    flags: Vec<&'a str>,
    pub operands: Vec<&'a str>,
}

impl Syntax {
    /// Flags end at the first operand or at `--`. As in FsShell, they cannot be combined: `-rf` is invalid.
    pub fn parse<'a>(&self, args: &[&'a str]) -> Result<Arguments<'a>> {
        let contains_flag = |list: &str, flag: &str| list.split_whitespace().any(|listed_flag| listed_flag == flag);
        // A mode such as `-w` looks like a flag.
        let accepts_mode = self.operands.starts_with("<MODE");
        let (mut flags, mut operands) = (Vec::new(), Vec::new());
        let mut args = args.iter().copied().peekable();
        while let Some(arg) = args.next_if(|arg| arg.starts_with('-') && *arg != "-") {
            match arg {
                "--" => break,
                _ if contains_flag(self.flags, arg) => flags.push(arg),
                _ if accepts_mode => operands.push(arg),
                _ if contains_flag(self.unsupported_flags, arg) => {
                    bail!(UsageError(format!("Option {arg} is not supported by mr-hadoop")))
                }
                _ => bail!(UsageError(format!("Illegal option {arg}"))),
            }
        }
        operands.extend(args);
        let (count, min, max) = (operands.len(), *self.operand_count_range.start(), *self.operand_count_range.end());
        ensure!(count >= min, UsageError(format!("Not enough arguments: expected {min} but got {count}")));
        ensure!(count <= max, UsageError(format!("Too many arguments: expected {max} but got {count}")));
        Ok(Arguments { flags, operands })
    }
}

impl fmt::Display for Syntax {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        for flag in self.flags.split_whitespace() {
            write!(formatter, "[{flag}] ")?;
        }
        formatter.write_str(self.operands)
    }
}

impl<'a> Arguments<'a> {
    pub fn has_flag(&self, flag: &str) -> bool {
        self.flags.contains(&flag)
    }

    pub fn flags(&self) -> &[&'a str] {
        &self.flags
    }

    /// Returns the operands, or the working directory if there are none.
    pub fn get_paths_or_default(&self) -> &[&'a str] {
        if self.operands.is_empty() { &["."] } else { &self.operands }
    }

    /// Returns the sources and the destination. A single operand is copied to the working directory.
    pub fn split_destination(&self) -> (&[&'a str], &'a str) {
        match &self.operands[..] {
            [sources @ .., destination] if !sources.is_empty() => (sources, destination),
            sources => (sources, "."),
        }
    }
}
