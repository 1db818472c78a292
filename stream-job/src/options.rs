//! Streaming's options. Hadoop's syntax has one leading dash, and the argument parser requires two.

use std::{collections::BTreeSet, ffi::OsString};

use mr_core::{Arg, ArgAction, Result, bail, ensure, redact_secrets, value_parser};

use crate::{cluster_notes::ClusterNotes, platform::QUOTE};

const HELP_HEADING: &str = "Streaming (one dash or two)";

const COMMAND_OPTIONS: [&str; 3] = ["mapper", "combiner", "reducer"];

/// Options that take one value. If one is repeated, Hadoop uses its first occurrence.
const SINGLE_VALUED_OPTIONS: [&str; 12] = [
    "output",
    "mapper",
    "combiner",
    "reducer",
    "numReduceTasks",
    "partitioner",
    "inputformat",
    "inputreader",
    "outputformat",
    "io",
    "fs",
    "dfs",
];

/// The options of Hadoop's `GenericOptionsParser`, which stops at the first option of Streaming.
const GENERIC_OPTIONS: [&str; 6] = ["D", "conf", "fs", "jt", "files", "archives"];

/// The options that `mr_core` accepts with one dash.
const SINGLE_DASH_COMMON_OPTIONS: [&str; 3] = ["conf", "fs", "files"];

/// Hadoop's options that are aliases of `mr_core`'s common options.
const OPTION_ALIASES: [(&str, &str); 5] =
    [("-dfs", "--fs"), ("-verbose", "--verbose"), ("-debug", "--verbose"), ("-help", "--help"), ("-info", "--help")];

const UNSUPPORTED_OPTIONS: [(&str, &str); 6] = [
    ("-libjars", "it requires Java"),
    ("-jt", "the job runs on this machine, so only -jt local is accepted"),
    ("-background", "use the shell's & instead"),
    ("-mapdebug", "a failed script's standard error is printed instead"),
    ("-reducedebug", "a failed script's standard error is printed instead"),
    ("-additionalconfspec", "use -conf instead"),
];

pub fn define_options() -> Vec<Arg> {
    let define_option = |name: &'static str, value: &'static str, help: &'static str| {
        Arg::new(name).long(name).value_name(value).help(help).help_heading(HELP_HEADING)
    };
    let define_path_option = |name, value, help| define_option(name, value, help).value_parser(value_parser!(OsString));
    vec![
        define_path_option("input", "PATH", "Files, directories, globs or hdfs:// URIs, or - for standard input")
            .num_args(1..)
            .action(ArgAction::Append)
            .required(true),
        define_path_option("output", "DIR", "The directory to create, or - for standard output").required(true),
        define_option("mapper", "COMMAND", "The map command; no shell is involved"),
        define_option("combiner", "COMMAND", "The combine command, which runs on each spill"),
        define_option("reducer", "COMMAND", "The reduce command, or aggregate, or NONE for a map-only job"),
        define_option("numReduceTasks", "N", "The number of reducers [default: 1]").value_parser(value_parser!(u16)),
        define_option("file", "PATH", "Ship these files to the scripts' working directory")
            .num_args(1..)
            .action(ArgAction::Append),
        define_option("files", "LIST", "Like -file, for a comma-separated list of PATH or PATH#NAME")
            .action(ArgAction::Append),
        define_option("archives", "LIST", "Ship and extract zip, jar and tar files").action(ArgAction::Append),
        define_option("cacheFile", "URI#NAME", "Deprecated form of -files")
            .num_args(1..)
            .action(ArgAction::Append)
            .hide(true),
        define_option("cacheArchive", "URI#NAME", "Deprecated form of -archives")
            .num_args(1..)
            .action(ArgAction::Append)
            .hide(true),
        define_option("cmdenv", "NAME=VALUE", "Set a variable in the scripts' environment").action(ArgAction::Append),
        define_option("partitioner", "CLASS", "KeyFieldBasedPartitioner or HashPartitioner"),
        define_option("inputformat", "CLASS", "The text, key-value, N-line or a SequenceFile input format"),
        define_option("inputreader", "SPEC", "Read the text between tags: StreamXmlRecordReader,begin=TAG,end=TAG"),
        define_option("outputformat", "CLASS", "TextOutputFormat or SequenceFileOutputFormat"),
        define_option("io", "FORMAT", "text or keyonlytext"),
        Arg::new("lazyOutput")
            .long("lazyOutput")
            .action(ArgAction::SetTrue)
            .help("Create a part file only on its first record")
            .help_heading(HELP_HEADING),
    ]
}

/// The arguments in the parser's syntax, and the warnings about their original syntax.
pub struct CommandLine {
    pub args: Vec<OsString>,
    /// Notes about arguments that are ignored.
    pub notes: Vec<String>,
    pub cluster_notes: ClusterNotes,
}

/// One occurrence of an option, with the arguments up to the next option.
struct OptionOccurrence {
    arg: OsString,
    /// The option with its dashes and without an attached value, as in `-mapper` or `-D`.
    flag: String,
    /// The `cat` of `-mapper=cat`, or the `a=1` of `-Da=1`.
    attached_value: Option<String>,
    operands: Vec<OsString>,
}

impl OptionOccurrence {
    fn new(arg: OsString) -> Self {
        let text = arg.to_string_lossy();
        let (flag, attached_value) = match (text.strip_prefix("-D"), text.split_once('=')) {
            (Some(definition), _) => ("-D", Some(definition).filter(|definition| !definition.is_empty())),
            (None, Some((flag, value))) => (flag, Some(value)),
            (None, None) => (&*text, None),
        };
        Self { flag: flag.into(), attached_value: attached_value.map(String::from), operands: Vec::new(), arg }
    }

    fn get_name(&self) -> &str {
        self.flag.trim_start_matches('-')
    }

    fn list_values(&self) -> Vec<String> {
        let operands = self.operands.iter().map(|operand| operand.to_string_lossy().into_owned());
        self.attached_value.iter().cloned().chain(operands).collect()
    }
}

/// Converts each option from Hadoop's syntax to the parser's. Returns an error for an unsupported option.
pub fn normalize_args(args: impl Iterator<Item = OsString>) -> Result<CommandLine> {
    let streaming_options = define_options();
    let is_streaming_option = |name: &str| streaming_options.iter().any(|option| option.get_long() == Some(name));
    let (mut args, occurrences) = group_by_option(args);
    check_command_quoting(&occurrences)?;
    let cluster_notes = list_cluster_notes(&occurrences, is_streaming_option);

    let (mut notes, mut seen_names) = (Vec::new(), BTreeSet::new());
    for occurrence in &occurrences {
        let (flag, name, values) = (&occurrence.flag, occurrence.get_name(), occurrence.list_values());
        check_assignments(occurrence)?;
        if SINGLE_VALUED_OPTIONS.contains(&name) && !seen_names.insert(name) && values.len() == 1 {
            notes.push(format!("{flag} is repeated; only its first value is used, as in Hadoop"));
            continue;
        }
        if flag == "-jt" && values == ["local"] {
            continue;
        }
        if flag == "-jobconf" {
            args.extend(values.iter().map(|definition| format!("-D{definition}").into()));
            continue;
        }

        let text = occurrence.arg.to_string_lossy();
        if flag.starts_with("--") || flag.len() == 2 || SINGLE_DASH_COMMON_OPTIONS.contains(&name) {
            args.push(occurrence.arg.clone());
        } else if is_streaming_option(name) {
            args.push(OsString::from_iter(["-".as_ref(), occurrence.arg.as_os_str()]));
        } else if let Some((_, common_flag)) = OPTION_ALIASES.iter().find(|(hadoop_flag, _)| hadoop_flag == flag) {
            args.push(text.replacen(flag, common_flag, 1).into());
        } else if let Some((_, reason)) =
            UNSUPPORTED_OPTIONS.iter().find(|(unsupported_flag, _)| unsupported_flag == flag)
        {
            bail!("{flag} is not supported: {reason}");
        } else if flag.starts_with("-k") {
            bail!(
                "unknown option {flag}; a setting of several words needs quotes, as in -D {QUOTE}KEY=-k1,1 {flag}{QUOTE}"
            );
        } else {
            bail!("unknown option {flag}; --help lists the options");
        }
        args.extend(occurrence.operands.iter().cloned());
    }
    Ok(CommandLine { args, notes, cluster_notes })
}

/// Returns the arguments before the first option, which start with the program's name, and then each option.
fn group_by_option(args: impl Iterator<Item = OsString>) -> (Vec<OsString>, Vec<OptionOccurrence>) {
    let mut leading_args = Vec::new();
    let mut occurrences: Vec<OptionOccurrence> = Vec::new();
    for arg in args {
        let is_option = arg.as_encoded_bytes().starts_with(b"-") && arg.len() > 1;
        match occurrences.last_mut() {
            // A key may start with a dash.
            Some(last) if last.arg == "--trace-key" && last.operands.is_empty() => last.operands.push(arg),
            _ if is_option => occurrences.push(OptionOccurrence::new(arg)),
            Some(last) => last.operands.push(arg),
            None => leading_args.push(arg),
        }
    }
    (leading_args, occurrences)
}

/// Returns an error for a command that spans several arguments, as in `-mapper python3 -u map.py`.
fn check_command_quoting(occurrences: &[OptionOccurrence]) -> Result<()> {
    for (index, occurrence) in occurrences.iter().enumerate() {
        if !COMMAND_OPTIONS.contains(&occurrence.get_name()) || occurrence.operands.is_empty() {
            continue;
        }
        let mut words = occurrence.list_values();
        words.truncate(2);
        let mut has_extra_argument = words.len() > 1;
        // A short option may be an argument of the command.
        for short_option in occurrences[index + 1..].iter().take_while(|next| next.arg.len() == 2 && next.flag != "-D")
        {
            if has_extra_argument {
                break;
            }
            words.push(short_option.flag.clone());
            words.extend(short_option.list_values().into_iter().take(1));
            has_extra_argument = !short_option.operands.is_empty();
        }
        if has_extra_argument {
            let command = redact_secrets(&words.join(" "));
            bail!(
                "unexpected argument '{}'; a command of several words needs quotes, as in {} {QUOTE}{command}{QUOTE}",
                command.rsplit(' ').next().unwrap_or_default(),
                occurrence.flag
            );
        }
    }
    Ok(())
}

/// Checks the `NAME=VALUE` of `-cmdenv`, `-D` and `-jobconf`. The parser's own errors would print the values.
fn check_assignments(occurrence: &OptionOccurrence) -> Result<()> {
    let (flag, name) = (&occurrence.flag, occurrence.get_name());
    if !["cmdenv", "D", "jobconf"].contains(&name) {
        return Ok(());
    }
    let values = occurrence.list_values();
    let is_assignment = |text: &str| text.split_once('=').is_some_and(|(name, _)| !name.trim().is_empty());
    let Some((first, extra_values)) = values.split_first().filter(|(first, _)| is_assignment(first)) else {
        bail!("{flag} expects {}=VALUE", if name == "cmdenv" { "NAME" } else { "KEY" });
    };
    ensure!(
        extra_values.iter().all(|other| name == "jobconf" && is_assignment(other)),
        "unexpected argument after {flag} {}=...; quote a value that contains spaces, and repeat {flag} for each assignment",
        first.split('=').next().unwrap_or_default()
    );
    Ok(())
}

/// Returns a note for each syntax that is accepted here, and that Hadoop rejects or interprets differently.
fn list_cluster_notes(occurrences: &[OptionOccurrence], is_streaming_option: impl Fn(&str) -> bool) -> ClusterNotes {
    let mut notes = ClusterNotes::default();
    let mut seen_names = BTreeSet::new();
    let mut first_streaming_flag = None;
    for occurrence in occurrences {
        let (flag, name, values) = (&occurrence.flag, occurrence.get_name(), occurrence.list_values());
        if GENERIC_OPTIONS.contains(&name) {
            if let Some(streaming_flag) = first_streaming_flag {
                notes.add(format!(
                    "Hadoop rejects {flag} after {streaming_flag}; put {flag} before Streaming's options"
                ));
            }
        } else if (is_streaming_option(name) || name == "jobconf") && values != ["-"] {
            // An option that names a standard stream has to be rewritten for a cluster anyway.
            first_streaming_flag.get_or_insert(flag);
        }
        if is_streaming_option(name) && occurrence.attached_value.is_some() && !GENERIC_OPTIONS.contains(&name) {
            notes.add(format!("Hadoop rejects {flag}=VALUE; write -{name} VALUE"));
        }
        match name {
            "files" | "archives" if !seen_names.insert(name) => {
                notes.add(format!("Hadoop uses only the first {flag}; join the lists with commas"));
            }
            "jobconf" if values.len() > 1 => {
                notes.add("Hadoop rejects -jobconf with several settings; repeat -jobconf for each".into());
            }
            "cacheFile" | "cacheArchive" if values.iter().any(|uri| !uri.contains('#')) => {
                notes.add(format!("Hadoop rejects {flag} without a link name; write URI#NAME"));
            }
            "file" if values.iter().any(|path| path.contains('#') && !std::fs::exists(path).unwrap_or(false)) => {
                notes.add(format!("Hadoop rejects {flag} PATH#NAME; use -files"));
            }
            _ => {}
        }
    }
    notes
}
