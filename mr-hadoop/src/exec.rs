//! `mr-hadoop exec`: runs a command in the environment of the Hadoop layout.

use std::{
    env,
    ffi::{OsStr, OsString},
    fs::File,
    io::Read,
    path::{Path, PathBuf},
    process::{Command, ExitCode},
};

use anyhow::{Context, Result, bail};

use crate::{environment, process, settings::Settings};

pub fn run(program: &OsStr, args: &[OsString], settings: &Settings) -> Result<ExitCode> {
    let variables = environment::list_layout_variables(settings)?;
    let search_path = variables.iter().find(|(name, _)| *name == "PATH").map(|(_, value)| value);
    let working_directory = env::current_dir().context("cannot find the working directory")?;
    let find_program = |name: &OsStr| which::which_in(name, search_path, &working_directory).ok();

    let local_file = Path::new(".").join(program);
    let is_shell_script = local_file.is_file() && local_file.extension().is_some_and(|extension| extension == "sh");
    let executable = find_program(program).or_else(|| find_program(local_file.as_os_str()));
    let file = match executable.clone() {
        Some(path) => path,
        None if is_shell_script => PathBuf::from(program),
        None if local_file.is_file() => {
            bail!("{} is not executable; name its interpreter first, as in `exec bash FILE`", program.display())
        }
        None => bail!("{}: command not found", program.display()),
    };
    let header = read_header(&file);
    if header.starts_with(b"#!") || header.starts_with(b"\xef\xbb\xbf#!") || is_shell_script {
        check_script_encoding(program, &header)?;
    }

    // A script often loses its execute permission in an archive, or has no `#!` line. Windows can start none by itself.
    let needs_bash = is_shell_script && (executable.is_none() || cfg!(windows) || !header.starts_with(b"#!"));
    let mut command;
    if needs_bash {
        let bash = find_program("bash".as_ref());
        command = Command::new(bash.with_context(|| format!("{} needs bash on PATH", program.display()))?);
        command.arg(program);
    } else {
        command = Command::new(file);
    }
    process::replace_process(command.args(args).envs(variables))
}

/// Returns the first bytes of the file at `path`, or none if it cannot be read.
fn read_header(path: &Path) -> Vec<u8> {
    let mut header = Vec::new();
    // An executable need not be readable, and starting it reports any other error.
    let _ = File::open(path).and_then(|file| file.take(256).read_to_end(&mut header));
    header
}

/// The errors of the kernel and the shell for these scripts do not name the cause.
fn check_script_encoding(script: &OsStr, header: &[u8]) -> Result<()> {
    if header.starts_with(b"\xef\xbb\xbf") {
        bail!("{} starts with a byte-order mark, which a shell cannot parse; save it without one", script.display());
    }
    let first_line = header.split(|&byte| byte == b'\n').next().unwrap_or_default();
    // Git's Bash for Windows accepts CRLF.
    if first_line.ends_with(b"\r") && cfg!(unix) {
        bail!("{} has CRLF line ends, which a shell cannot parse; save it with LF line ends", script.display());
    }
    Ok(())
}
