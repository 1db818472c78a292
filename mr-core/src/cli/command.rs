//! Builds the clap `Command` from a job's custom options and the shared options.

use std::ffi::OsString;

use anyhow::{Result, bail};
use clap::{Arg, Args, Command};

use super::flags::{Flags, INPUT_HELP, WordFlags};
use crate::job::spec::JobMetadata;

/// A shared option whose id has this prefix is overridden by a job's custom option of the same name.
const OVERRIDABLE_ID_PREFIX: &str = "shared.";

pub(super) fn build_command(metadata: &JobMetadata) -> Result<Command> {
    let JobMetadata { name, summary, .. } = metadata;
    let mut shared_command = Command::new("");
    if metadata.reads_words {
        shared_command = WordFlags::augment_args(shared_command);
    }
    shared_command = Flags::augment_args(shared_command);

    // -D and -conf can also supply a required option's value, which clap cannot detect.
    let custom_options = metadata.custom_options.iter().map(|option| option.clone().required(false));
    let mut command = Command::new(name).bin_name(name).args(custom_options);
    for option in shared_command.get_arguments() {
        command = command.arg(
            match metadata.custom_options.iter().find(|custom_option| options_conflict(custom_option, option)) {
                None if option.get_long().is_some_and(|long| metadata.hidden_options.contains(&long)) => {
                    option.clone().hide(true)
                }
                None if option.is_positional() && metadata.requires_output_directory => {
                    option.clone().help(format!("{INPUT_HELP} OUTPUT is the directory to create"))
                }
                None => option.clone(),
                Some(_) if option.get_id().as_str().starts_with(OVERRIDABLE_ID_PREFIX) => {
                    option.clone().long(option.get_id().to_string()).hide(true)
                }
                Some(custom_option) => bail!(
                    "this job's option {:?} has the name or id of the shared option {}; rename it{}",
                    custom_option.get_id().as_str(),
                    option.get_long().map_or_else(|| option.get_id().to_string(), |long| format!("--{long}")),
                    if option.get_help_heading() == Some(super::flags::WORDS_HEADING) {
                        ", or call without_word_options()"
                    } else {
                        ""
                    },
                ),
            },
        );
    }
    if let Some(version) = &metadata.version {
        command = command.version(version);
    }
    let (example, usage) = (format!("{name} input/ output/"), format!("{name} [OPTIONS] INPUT... OUTPUT"));
    Ok(with_help_template(command, summary, &example, &usage)
        .about(summary)
        .args_override_self(true)
        .max_term_width(100))
}

/// Sets the `--help` template, which starts with `summary` and `example`.
pub(super) fn with_help_template(command: Command, summary: &str, example: &str, usage: &str) -> Command {
    let help_header = format!("{summary}\n\nExample: {example}");
    command
        .long_about(&help_header)
        .help_template(format!("{help_header}\n\n{{usage-heading}} {{usage}}\n\n{{all-args}}{{after-help}}"))
        .override_usage(usage.to_owned())
}

fn options_conflict(custom_option: &Arg, shared_option: &Arg) -> bool {
    custom_option.get_id() == shared_option.get_id()
        || custom_option.get_long().is_some_and(|long| shared_option.get_long() == Some(long))
        || custom_option.get_short().is_some_and(|short| shared_option.get_short() == Some(short))
}

/// Adds a second dash to `-conf`, `-fs` and `-files`, which clap would otherwise parse as clusters of short options.
pub(super) fn normalize_hadoop_options(command: &Command, args: impl IntoIterator<Item = OsString>) -> Vec<OsString> {
    let allows_hyphen_values = |long: &str| {
        command.get_arguments().any(|option| option.get_long() == Some(long) && option.is_allow_hyphen_values_set())
    };
    let mut args: Vec<_> = args.into_iter().collect();
    let mut remaining_args = args.iter_mut().skip(1);
    while let Some(arg) = remaining_args.next() {
        let text = arg.to_string_lossy();
        if text == "--" {
            break;
        } else if text.strip_prefix("--").is_some_and(allows_hyphen_values) {
            remaining_args.next();
        } else if matches!(text.split('=').next(), Some("-conf" | "-fs" | "-files")) {
            *arg = ["-".as_ref(), arg.as_os_str()].into_iter().collect();
        }
    }
    args
}
