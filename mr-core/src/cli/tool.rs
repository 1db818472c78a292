//! A program that builds its job after it has parsed the command line.

use std::{
    collections::BTreeSet,
    ffi::{OsStr, OsString},
    fs::{self, File},
    io,
    path::{Path, PathBuf},
    process::ExitCode,
    sync::Mutex,
};

use anyhow::{Context, Result, bail};
use clap::{
    Arg, ArgMatches, Command,
    builder::{PossibleValue, PossibleValuesParser, TypedValueParser},
    error::ErrorKind,
    parser::ValueSource,
};
use mr_io::{
    conf::{Configuration, redaction},
    fs::{FileKind, FsPath, uri::to_local_uri},
    sync::lock,
};

use super::{
    args,
    args::Invocation,
    command::{build_command, with_help_template},
    interrupt, manual, messages,
    report_file::format_command_line,
    session,
    step_runner::StepRunner,
};
use crate::{
    diagnostics::check::Strictness,
    exec::{is_file_or_job_output, resolve_memory_limit},
    input::{listing, listing::Request},
    job::{
        builder::{Job, Name},
        options::Options,
        settings::ToolConfig,
        spec::JobMetadata,
    },
    output::TempDirectory,
    util::platform::signals,
};

/// A driver that builds its job after the command line is parsed, like Hadoop's `Tool`, so that its options and
/// properties can determine the job's components.
///
/// It accepts the options that all jobs share, but no positional paths. It must set the input and output paths from its
/// custom options.
#[must_use = "a tool does nothing until `run` is called"]
pub struct Tool {
    metadata: JobMetadata,
    usage: String,
    example: String,
    drops_empty_settings: bool,
    has_strict_check: bool,
}

impl Tool {
    /// Creates a tool with the custom `options`. `usage` and `example` are command lines for `--help`.
    pub fn new(name: impl Into<Name>, usage: &str, example: &str, options: Vec<Arg>) -> Self {
        let metadata = JobMetadata { custom_options: options, reads_words: false, ..name.into().into() };
        Self {
            metadata,
            usage: usage.into(),
            example: example.into(),
            drops_empty_settings: false,
            has_strict_check: false,
        }
    }

    /// Treats `-D KEY=` as Hadoop's tasks do: the property is unset, so its default applies. A warning names each such
    /// property.
    pub fn without_empty_settings(self) -> Self {
        Self { drops_empty_settings: true, ..self }
    }

    /// Omits the shared option `--long_name` from the help and the manual page, for a tool that rejects or ignores it.
    pub fn hide_option(mut self, long_name: &'static str) -> Self {
        self.metadata.hidden_options.push(long_name);
        self
    }

    /// Declares that the tool's job is [piped](Job::piped), so that the help lists only the strict level of `--check`.
    pub fn piped(self) -> Self {
        Self { has_strict_check: true, ..self }
    }

    /// Parses `args`, whose first element is the program's name, and calls `start`, which ends with [`Launch::run`].
    /// Otherwise it behaves like [`Job::wait_for_completion`].
    #[must_use = "return this from `main`, or a failed job exits with status 0"]
    pub fn run(
        &self,
        args: impl IntoIterator<Item = OsString>,
        start: impl FnOnce(&ArgMatches, &mut Launch) -> Result<()>,
    ) -> ExitCode {
        let args = Vec::from_iter(args);
        session::run_with_exit_code(&self.metadata.name, &args, || {
            let mut command = self.build_tool_command()?;
            let matches = args::parse_matches(&mut command, args.clone())?;
            if let (Some(ValueSource::CommandLine), Some(unexpected_path)) =
                (matches.value_source("paths"), matches.get_one::<OsString>("paths"))
            {
                bail!(
                    command.error(
                        ErrorKind::UnknownArgument,
                        format!("unexpected argument '{}'", unexpected_path.display())
                    )
                );
            }
            let shared_metadata = JobMetadata { custom_options: Vec::new(), ..self.metadata.clone() };
            let mut invocation = args::build_invocation(&shared_metadata, &mut command, &matches, true)?;
            redaction::register_settings(&invocation.options.conf)?;
            let command_line_text = format_command_line(&args);
            messages::init_logging(&self.metadata.name, invocation.verbosity);
            if let Some(target) = invocation.generate {
                return manual::write_generated_text(&self.build_tool_command()?, target, &mut io::stdout());
            }
            if invocation.task.is_some() || invocation.submit.is_some() || invocation.first_step_output.is_some() {
                bail!("{} runs only as a whole job, and only here", self.metadata.name);
            }
            if self.drops_empty_settings {
                drop_empty_settings(&mut invocation.options);
            }
            if self.has_strict_check && invocation.check == Some(Strictness::Normal) {
                log::warn!(
                    "--check=normal is the same as --check=strict here: a script must not depend on value order"
                );
            }
            signals::register_interrupt_handler(interrupt::clean_up_after_signal);
            let tool_config = ToolConfig::from_options(&invocation.options)?;
            start(
                &matches,
                &mut Launch {
                    invocation,
                    command_line_text,
                    tool_config,
                    temp_directories: Vec::new(),
                    read_paths: Mutex::default(),
                },
            )
        })
    }

    fn build_tool_command(&self) -> Result<Command> {
        // A tool reads its options only from the command line, so a setting cannot satisfy a required option.
        let is_required = |id: &clap::Id| {
            self.metadata
                .custom_options
                .iter()
                .any(|custom_option| custom_option.get_id() == id && custom_option.is_required_set())
        };
        Ok(with_help_template(build_command(&self.metadata)?, &self.metadata.summary, &self.example, &self.usage)
            .mut_args(|option| if is_required(option.get_id()) { option.required(true) } else { option })
            // Placeholders until the tool sets its paths.
            .mut_arg("paths", |paths| paths.hide(true).default_values(["-", "-"]))
            .mut_args(|option| match option.get_id().as_str() {
                "task" | "shared.keep-intermediate" => option.hide(true),
                "check" if self.has_strict_check => restrict_to_strict(option),
                _ => option,
            }))
    }
}

fn drop_empty_settings(options: &mut Options) {
    let mut warned_keys = BTreeSet::new();
    for name in &options.command_line.specified_keys {
        if options.conf.peek(name) == Some("") && warned_keys.insert(name) {
            log::warn!("{name} has an empty value, so it is unset and its default applies, as in Hadoop");
        }
    }
    options.command_line.specified_keys.retain(|name| options.conf.peek(name) != Some(""));
    options.conf.remove_empty_values();
}

/// A script must not depend on the order of a key's values, so its check is always strict.
fn restrict_to_strict(check: Arg) -> Arg {
    let levels = [PossibleValue::new("strict"), PossibleValue::new("normal").hide(true)];
    let parse_level = |level: String| if level == "strict" { Strictness::Strict } else { Strictness::Normal };
    check.value_parser(PossibleValuesParser::new(levels).map(parse_level)).default_missing_value("strict")
}

/// The context in which a [`Tool`] prepares and runs its job.
pub struct Launch {
    invocation: Invocation,
    command_line_text: String,
    tool_config: ToolConfig,
    temp_directories: Vec<TempDirectory>,
    /// The URIs of the files and directories that the tool has copied or protected.
    read_paths: Mutex<Vec<OsString>>,
}

impl Launch {
    /// The properties of `-conf` and `-D`, under both their current and deprecated names, with variables expanded.
    pub fn configuration(&self) -> &Configuration {
        &self.tool_config.conf
    }

    /// The parsed shared options. The tool must set the inputs and the output.
    pub fn options(&mut self) -> &mut Options {
        &mut self.invocation.options
    }

    /// The memory limit of this process in bytes, from `--memory` or the default.
    pub fn memory_bound(&self) -> usize {
        resolve_memory_limit(&self.tool_config.resources)
    }

    /// The directory for spill files, from `--temp-dir` or the default.
    pub fn temp_dir(&self) -> &Path {
        &self.tool_config.resources.temp_dir
    }

    /// Creates an empty, private directory, which is removed when the tool exits or is interrupted.
    pub fn temp_folder(&mut self) -> Result<PathBuf> {
        let directory = TempDirectory::create_in(&FsPath::local(&self.tool_config.resources.temp_dir))?;
        Ok(self.temp_directories.push_mut(directory).path())
    }

    /// Copies a file or a directory to the new local path `target`. `source` is a URI, or else a local path.
    ///
    /// As in an input directory, pipes, sockets and devices are skipped, and a symbolic link loop is an error.
    pub fn copy_to_local(&self, source: &OsStr, target: &Path) -> Result<()> {
        let source_path = match source.to_string_lossy() {
            text if text.contains("://") || text.starts_with("file:") || text.starts_with("hdfs:/") => {
                self.tool_config.path_resolver.locate(source)?
            }
            _ => FsPath::local(source),
        };
        let status = source_path.get_status()?.with_context(|| format!("{source_path} does not exist"))?;
        if source_path.is_hdfs() {
            lock(&self.read_paths).push(source.into());
        } else {
            self.protect_file(&source_path.path)?;
        }
        if status.kind != FileKind::Directory {
            return copy_file(&source_path, target);
        }
        // The temporary directories hold the copy itself, and may be inside `source`.
        let outputs_to_skip =
            &Vec::from_iter(self.temp_directories.iter().map(|directory| FsPath::local(directory.path())));
        let memory_limit = self.memory_bound() as u64;
        let request = Request { outputs_to_skip, memory_limit, ..Request::new(&[], &self.tool_config.path_resolver) };
        let tree = listing::list_tree(&source_path, status.id, &request)?;
        let describe_failure = || format!("cannot copy {source_path}");
        fs::create_dir(target).with_context(describe_failure)?;
        for subdirectory in &tree.subdirectories {
            fs::create_dir(target.join(subdirectory)).with_context(describe_failure)?;
        }
        for file in &tree.files {
            copy_file(&source_path.join(file.relative_path()), &target.join(file.relative_path()))?;
        }
        Ok(())
    }

    /// Declares that the job reads this local file or directory, so that `--overwrite` refuses to delete it.
    /// [`Self::copy_to_local`] does so for its source.
    pub fn protect_file(&self, path: &Path) -> Result<()> {
        lock(&self.read_paths).push(to_local_uri(path)?);
        Ok(())
    }

    /// Like [`Self::protect_file`], for text that may or may not be a path, such as an argument of a command. It has no
    /// effect unless `path` is a file or a job's output directory.
    pub fn protect_possible_path(&self, path: &Path) -> Result<()> {
        if is_file_or_job_output(path) { self.protect_file(path) } else { Ok(()) }
    }

    /// Runs the job, and prints its counters.
    pub fn run<M>(&self, job: &Job<M>) -> Result<()> {
        let mut runner = StepRunner::new(&self.invocation, None, 0).with_report(
            self.invocation.report.clone(),
            &job.spec.metadata.name,
            &self.command_line_text,
        );
        let mut options = self.invocation.options.clone();
        options.command_line.other_read_paths.extend_from_slice(&lock(&self.read_paths));
        let outcome = runner.run(&job.spec, &options);
        runner.finish(outcome)
    }
}

fn copy_file(source: &FsPath, target: &Path) -> Result<()> {
    let copy_contents =
        || io::copy(&mut source.file_system.open(&source.path)?.into_reader(), &mut File::create_new(target)?);
    copy_contents().map(drop).with_context(|| format!("cannot copy {source}"))
}
