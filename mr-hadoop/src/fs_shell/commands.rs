//! The table of commands, and the usage text.

use std::ops::RangeInclusive;

use anyhow::{Result, bail};
use itertools::Itertools;

use super::{
    arguments::{Arguments, Syntax, UsageError},
    chmod, copy, display, list, namespace,
    shell::Shell,
};

const USAGE_PREFIX: &str = "Usage: hadoop fs [generic options]";
const GENERIC_OPTIONS: &str = "Generic options: -conf <file>, -D <key=value>, -fs <file:///|hdfs://namenode:port>";

/// The commands and generic options that only Hadoop implements.
const UNSUPPORTED_NAMES: &str = "-appendToFile -archives -checksum -chgrp -chown -concat -count -createSnapshot \
    -deleteSnapshot -df -dus -expunge -files -find -getfacl -getfattr -head -jt -libjars -lsr -moveFromLocal \
    -moveToLocal -renameSnapshot -rmdir -setfacl -setfattr -setrep -stat -touch -truncate";

const UNBOUNDED: usize = usize::MAX;
const CAT: Syntax = define_syntax("", "-ignoreCrc", "<src> ...", 1..=UNBOUNDED);
const CP: Syntax = define_syntax("-f", "-p -d -t -q", "<src> ... <dst>", 2..=UNBOUNDED);
const GET: Syntax = define_syntax("-f", "-p -crc -ignoreCrc -t -q", "<src> ... <localdst>", 1..=UNBOUNDED);
const HELP: Syntax = define_syntax("", "", "[cmd ...]", 0..=UNBOUNDED);
const PUT: Syntax = define_syntax("-f", "-p -l -d -t -q", "<localsrc> ... <dst>", 1..=UNBOUNDED);
const RM: Syntax = define_syntax("-f -r -R -skipTrash", "-safely", "<src> ...", 1..=UNBOUNDED);

static COMMANDS: &[Command] = &[
    define_command("cat", display::run_cat, CAT),
    define_command(
        "chmod",
        chmod::run_chmod,
        define_syntax("-R", "", "<MODE[,MODE]... | OCTALMODE> PATH...", 2..=UNBOUNDED),
    ),
    define_command("copyFromLocal", copy::run_put, PUT),
    define_command("copyToLocal", copy::run_get, GET),
    define_command("cp", copy::run_cp, CP),
    define_command("du", list::run_du, define_syntax("-s -h -v", "-x", "[<path> ...]", 0..=UNBOUNDED)),
    define_command("get", copy::run_get, GET),
    define_command(
        "getmerge",
        copy::run_getmerge,
        define_syntax("-nl -skip-empty-file", "", "<src> ... <localdst>", 2..=UNBOUNDED),
    ),
    define_command("help", run_help, HELP),
    define_command(
        "ls",
        list::run_ls,
        define_syntax("-C -d -h -R -t -S -r", "-q -u -e", "[<path> ...]", 0..=UNBOUNDED),
    ),
    define_command("mkdir", namespace::run_mkdir, define_syntax("-p", "", "<path> ...", 1..=UNBOUNDED)),
    define_command("mv", copy::run_mv, define_syntax("", "", "<src> ... <dst>", 2..=UNBOUNDED)),
    define_command("put", copy::run_put, PUT),
    define_command("rm", namespace::run_rm, RM),
    define_command("rmr", namespace::run_rmr, RM),
    define_command("tail", display::run_tail, define_syntax("", "-f -s", "<file>", 1..=1)),
    define_command("test", namespace::run_test, define_syntax("-d -e -f -s -z", "-r -w", "<path>", 1..=1)),
    define_command("text", display::run_text, CAT),
    define_command("touchz", namespace::run_touchz, define_syntax("", "", "<path> ...", 1..=UNBOUNDED)),
    define_command("usage", run_help, HELP),
];

type RunCommand = fn(&mut Shell, &Arguments) -> Result<()>;

pub(super) struct Command {
    /// Without the leading dash.
    pub name: &'static str,
    pub run: RunCommand,
    pub syntax: Syntax,
}

const fn define_command(name: &'static str, run: RunCommand, syntax: Syntax) -> Command {
    Command { name, run, syntax }
}

const fn define_syntax(
    flags: &'static str,
    unsupported_flags: &'static str,
    operands: &'static str,
    operand_count_range: RangeInclusive<usize>,
) -> Syntax {
    Syntax { flags, unsupported_flags, operands, operand_count_range }
}

impl Command {
    /// Returns the command that `arg` names, such as `-ls`.
    pub fn find(arg: &str) -> Result<&'static Self> {
        let find_by_name = |name: &str| COMMANDS.iter().find(|command| command.name == name);
        if let Some(command) = arg.strip_prefix('-').and_then(find_by_name) {
            return Ok(command);
        }
        let message = if UNSUPPORTED_NAMES.split(' ').contains(&arg) {
            "Not supported by mr-hadoop".into()
        } else if find_by_name(arg).is_some() {
            format!("Unknown command\nDid you mean -{arg}?  This command begins with a dash.")
        } else {
            "Unknown command".into()
        };
        bail!(UsageError(format!("{arg}: {message}\n{}", format_usage())))
    }

    pub fn format_usage(&self) -> String {
        format!("{USAGE_PREFIX} -{} {}", self.name, self.syntax)
    }
}

/// Returns the usage of all commands.
pub(super) fn format_usage() -> String {
    let lines = COMMANDS.iter().map(|command| format!("\t[-{} {}]", command.name, command.syntax)).join("\n");
    format!("{USAGE_PREFIX}\n{lines}\n\n{GENERIC_OPTIONS}")
}

fn run_help(shell: &mut Shell, arguments: &Arguments) -> Result<()> {
    if arguments.operands.is_empty() {
        shell.console.print_line(format_usage());
    }
    for name in &arguments.operands {
        shell.console.print_line(Command::find(&format!("-{name}"))?.format_usage());
    }
    Ok(())
}
