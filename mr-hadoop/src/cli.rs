//! The launcher's own command line. The doc comments are the text of `--help`.

use std::{
    ffi::OsString,
    io::{self, Write},
    path::{self, PathBuf},
    process::ExitCode,
};

use anyhow::{Context, Result};
use clap::{Args, CommandFactory, Parser, Subcommand, ValueHint, error::ErrorKind};
use mr_core::launcher::{GenerateTarget, write_generated_text};
use mr_io::fs::dfs_mode::DfsMode;

use crate::{
    commands::{self, Program},
    environment, exec, java,
    settings::Settings,
    shell_syntax::Shell,
};

const EXAMPLES: &str = "\
Examples:
  mr-hadoop exec ./run.sh
  eval \"$(mr-hadoop env)\"
  mr-hadoop fs -put books /input
  mr-hadoop jar anagram /input /output";

#[derive(Parser)]
#[command(name = "mr-hadoop", version, about, after_help = EXAMPLES, arg_required_else_help = true)]
#[command(max_term_width = 100, args_override_self = true)]
struct CommandLine {
    #[command(subcommand)]
    action: Option<Action>,
    #[command(flatten)]
    options: Options,
    #[arg(long, hide = true, exclusive = true)]
    generate: Option<GenerateTarget>,
}

#[derive(Args)]
struct Options {
    /// The default file system: emulated (HDFS in a local directory), standalone (local) or cluster (a real HDFS)
    /// [default: $MR_DFS_MODE, or emulated]
    #[arg(long, global = true)]
    mode: Option<DfsMode>,
    /// Show every job's records in each phase
    #[arg(long, global = true)]
    trace: bool,
    /// Write a numbered HTML report for every job to this directory
    #[arg(long, global = true, value_name = "DIR", value_hint = ValueHint::DirPath)]
    report: Option<PathBuf>,
    /// Before every job, test whether the combiner, value order, splits or reducer count change its result
    #[arg(long, global = true, value_name = "LEVEL", value_parser = ["normal", "strict"], require_equals = true)]
    check: Option<Option<String>>,
    /// Make jobs print errors only
    #[arg(long, global = true)]
    quiet: bool,
}

#[derive(Subcommand)]
enum Action {
    /// Run a script or any command, with hadoop, hdfs, yarn and mapred on its PATH
    Exec {
        #[arg(required = true, trailing_var_arg = true, value_hint = ValueHint::CommandWithArguments)]
        command: Vec<OsString>,
    },
    /// Print the commands that put hadoop, hdfs, yarn and mapred on this shell's PATH
    Env {
        /// The syntax of the commands
        #[arg(long, value_enum, default_value_t)]
        shell: Shell,
    },
    /// Run a file system command, as `hadoop fs` does
    Fs(HadoopArguments),
    /// Run a Streaming job, an example, a job binary or a Java jar, as `hadoop jar` does
    Jar(HadoopArguments),
    /// Run a Streaming job, as `mapred streaming` does
    Streaming(HadoopArguments),
    /// Download Hadoop's client jars with Maven; only Java jobs need them
    FetchJars,
    /// Print the class path for compiling a Java job
    Classpath(HadoopArguments),
    /// Print the emulated Hadoop version
    Version(HadoopArguments),
}

#[derive(Args)]
#[command(disable_help_flag = true)]
struct HadoopArguments {
    #[arg(trailing_var_arg = true, allow_hyphen_values = true, value_hint = ValueHint::AnyPath)]
    args: Vec<OsString>,
}

pub fn run(args: &[OsString]) -> Result<ExitCode> {
    let command_line = CommandLine::try_parse_from(args)?;
    if let Some(target) = command_line.generate {
        write_generated_text(&CommandLine::command(), target, &mut io::stdout())?;
        return Ok(ExitCode::SUCCESS);
    }
    let Some(action) = command_line.action else {
        return Err(CommandLine::command().error(ErrorKind::MissingSubcommand, "a command is required").into());
    };
    let settings = command_line.options.apply_to(Settings::from_environment()?)?;
    let run_hadoop_command = |program, name: &str, arguments: HadoopArguments| {
        commands::run_subcommand(program, name, &arguments.args, &settings)
    };
    match action {
        Action::Exec { command } => exec::run(&command[0], &command[1..], &settings),
        Action::Env { shell } => {
            let script = shell.format_exports(&environment::list_layout_variables(&settings)?);
            io::stdout().write_all(&script).context("cannot write to standard output")?;
            Ok(ExitCode::SUCCESS)
        }
        Action::FetchJars => java::fetch_jars().map(|()| ExitCode::SUCCESS),
        Action::Fs(arguments) => run_hadoop_command(Program::Hadoop, "fs", arguments),
        Action::Jar(arguments) => run_hadoop_command(Program::Hadoop, "jar", arguments),
        Action::Streaming(arguments) => run_hadoop_command(Program::Mapred, "streaming", arguments),
        Action::Classpath(arguments) => run_hadoop_command(Program::Hadoop, "classpath", arguments),
        Action::Version(arguments) => run_hadoop_command(Program::Hadoop, "version", arguments),
    }
}

impl Options {
    fn apply_to(self, mut settings: Settings) -> Result<Settings> {
        if let Some(mode) = self.mode {
            settings.mode = mode;
        }
        if let Some(directory) = self.report {
            // A script may change its working directory.
            settings.report_directory = Some(path::absolute(directory)?);
        }
        if self.trace {
            settings.job_options.push("--trace".into());
        }
        match self.check {
            Some(Some(level)) => settings.job_options.push(format!("--check={level}")),
            Some(None) => settings.job_options.push("--check".into()),
            None => {}
        }
        if self.quiet {
            settings.job_options.push("--quiet".into());
        }
        Ok(settings)
    }
}
