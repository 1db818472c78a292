//! The programs of Hadoop's examples jar. `wordcount` and `grep` are built in, and the others run on Java.

mod grep;
mod java_regex;
mod word_count;

use std::{env, ffi::OsString, process::ExitCode};

use anyhow::{Context, Result, bail};

use crate::{java, settings::Settings};

/// The options of Hadoop's `GenericOptionsParser` that jobs accept. Each takes a value.
const GENERIC_OPTIONS: [&str; 4] = ["-D", "-conf", "-fs", "-files"];

/// `args` start with the example's name.
pub fn run(args: &[OsString], settings: &Settings) -> Result<ExitCode> {
    let Some((name, example_args)) = args.split_first() else {
        bail!("the examples jar needs a program name; wordcount and grep are built in, and the others need Java");
    };
    match name.to_str() {
        Some("wordcount") => {
            let command_line = prepare_job("wordcount", example_args, settings)?;
            Ok(word_count::build_job().wait_for_completion_with(command_line))
        }
        Some("grep") => run_grep(example_args, settings),
        _ => java::run_example(args, settings)
            .with_context(|| format!("only the examples wordcount and grep are built in, and not {}", name.display())),
    }
}

fn run_grep(args: &[OsString], settings: &Settings) -> Result<ExitCode> {
    // The pattern may start with a dash, so only the leading arguments are options.
    let mut option_count = 0;
    while let Some(option) = args.get(option_count).filter(|arg| arg.len() > 1 && arg.as_encoded_bytes()[0] == b'-') {
        option_count += if GENERIC_OPTIONS.iter().any(|name| option == name) { 2 } else { 1 };
    }
    let (options, operands) = args.split_at(option_count.min(args.len()));
    let (input, output, pattern, group) = match operands {
        [input, output, pattern] => (input, output, pattern, 0),
        [input, output, pattern, group] => {
            let group_index = group.to_str().and_then(|text| text.parse().ok());
            (input, output, pattern, group_index.with_context(|| format!("{} is no group number", group.display()))?)
        }
        _ => bail!("usage: grep [GENERIC OPTIONS] INPUT OUTPUT REGEX [GROUP]"),
    };
    let pattern = pattern.to_str().context("the regular expression is not UTF-8")?;
    let chain = grep::build_chain(pattern, group)?;
    // Hadoop's sort job has one reducer, regardless of `mapreduce.job.reduces`.
    let job_args = [options, &["--reducers=1".into(), "--".into(), input.clone(), output.clone()]].concat();
    Ok(chain.wait_for_completion_with(prepare_job("grep", &job_args, settings)?))
}

/// Sets the environment of a job that runs in this process, and returns its command line.
fn prepare_job(name: &str, args: &[OsString], settings: &Settings) -> Result<Vec<OsString>> {
    for (variable, value) in settings.list_job_variables()? {
        // SAFETY: no other thread has been started.
        unsafe { env::set_var(variable, value) };
    }
    let mut command_line = vec![name.into()];
    command_line.extend(settings.build_job_options(name)?);
    command_line.extend_from_slice(args);
    Ok(command_line)
}
