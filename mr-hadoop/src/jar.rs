//! `hadoop jar`: decides which program the first argument denotes, and runs it.
//!
//! A jar that has content runs on Java unless it is Hadoop Streaming, so a built-in job never replaces a user's class.

use std::{
    ffi::{OsStr, OsString},
    fs::File,
    io::{BufReader, Read},
    path::Path,
    process::{Command, ExitCode},
};

use anyhow::{Context, Result, bail};
use zip::{ZipArchive, result::ZipError};

use crate::{examples, java, process, settings::Settings};

const STREAMING_MANIFEST_LINE: &str = "Main-Class: org.apache.hadoop.streaming.HadoopStreaming";

pub fn run(args: &[OsString], settings: &Settings) -> Result<ExitCode> {
    let Some((jar, job_args)) = args.split_first().filter(|(jar, _)| !is_option(jar)) else {
        bail!("usage: jar JAR [CLASS] ARGUMENTS..., or jar JOB ARGUMENTS..., as in `jar anagram INPUT OUTPUT`");
    };
    let path = Path::new(jar);
    let file_name = path.file_name().unwrap_or_default().to_string_lossy();
    if !path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("jar")) {
        let binary = process::find_job_binary(jar)?.with_context(|| {
            format!(
                "{} is neither a .jar file nor an executable; names are searched beside mr-hadoop and on PATH",
                jar.display()
            )
        })?;
        return run_job_binary(&binary, job_args, settings);
    }

    if path.metadata().is_ok_and(|metadata| metadata.len() > 0) {
        let manifest = read_manifest(path).with_context(|| format!("{} is not a valid jar", jar.display()))?;
        if manifest.lines().any(|line| line == STREAMING_MANIFEST_LINE) {
            return run_streaming_job(job_args, settings);
        }
        return java::run_jar(path, job_args, settings);
    }

    // Scripts name Hadoop's jars by paths of other machines, by unmatched globs, or by the layout's empty files.
    if is_streaming_command(&file_name, job_args) {
        run_streaming_job(job_args, settings)
    } else if file_name.starts_with("hadoop") && file_name.contains("examples") {
        examples::run(job_args, settings)
    } else {
        bail!("JAR does not exist or is empty: {}", jar.display())
    }
}

pub fn run_streaming_job(args: &[OsString], settings: &Settings) -> Result<ExitCode> {
    let binary = process::find_job_binary("stream-job".as_ref())?.context(
        "a Streaming job needs stream-job beside mr-hadoop or on PATH; run `cargo install --path stream-job`",
    )?;
    run_job_binary(&binary, args, settings)
}

fn run_job_binary(binary: &Path, args: &[OsString], settings: &Settings) -> Result<ExitCode> {
    let job_name = binary.file_stem().unwrap_or_default().to_string_lossy();
    let mut command = Command::new(binary);
    command.args(settings.build_job_options(&job_name)?).args(args).envs(settings.list_job_variables()?);
    process::replace_process(&mut command)
}

/// A user's own jar that has not been built yet may also have `streaming` in its name, and take `-input` and `-output`.
fn is_streaming_command(jar_name: &str, args: &[OsString]) -> bool {
    let has_script = args.iter().any(|arg| arg == "-mapper" || arg == "-reducer");
    let has_class_name = args.first().is_some_and(|arg| !is_option(arg));
    jar_name.contains("streaming") && (jar_name.starts_with("hadoop") || has_script) && !has_class_name
}

fn is_option(arg: &OsStr) -> bool {
    arg.as_encoded_bytes().starts_with(b"-")
}

/// Returns an empty text if the jar has no manifest.
fn read_manifest(jar: &Path) -> Result<String> {
    let mut archive = ZipArchive::new(BufReader::new(File::open(jar)?))?;
    let mut manifest = Vec::new();
    match archive.by_name("META-INF/MANIFEST.MF") {
        Err(ZipError::FileNotFound) => 0,
        entry => entry?.read_to_end(&mut manifest)?,
    };
    Ok(String::from_utf8_lossy(&manifest).into_owned())
}
