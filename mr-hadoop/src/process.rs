//! Finds programs, and hands this process over to them.

use std::{
    env,
    ffi::OsStr,
    path::{Path, PathBuf},
    process::{Command, ExitCode},
};

use anyhow::{Context, Result};
use mr_io::platform::files;

/// Returns the path of this executable, with symbolic links resolved.
pub fn get_launcher_path() -> Result<PathBuf> {
    env::current_exe().and_then(|path| files::canonicalize(&path)).context("cannot find the path of mr-hadoop")
}

pub fn get_launcher_directory() -> Result<PathBuf> {
    Ok(get_launcher_path()?.parent().expect("a file has a parent directory").into())
}

/// Finds a job binary by its path, or by its name: beside the launcher, then on `PATH`, then in the working directory.
pub fn find_job_binary(name: &OsStr) -> Result<Option<PathBuf>> {
    let working_directory = env::current_dir().context("cannot find the working directory")?;
    let mut directories = vec![get_launcher_directory()?];
    directories.extend(env::split_paths(&env::var_os("PATH").unwrap_or_default()));
    let search_path = env::join_paths(directories)?;
    let find_program = |name: &OsStr| which::which_in(name, Some(&search_path), &working_directory).ok();
    // The working directory cannot be part of `search_path`, because its name may contain the separator.
    Ok(find_program(name).or_else(|| find_program(Path::new(".").join(name).as_os_str())))
}

/// Replaces this process with `command`, which thus receives its signals and determines its exit status. Returns only
/// an error.
#[cfg(unix)]
pub fn replace_process(command: &mut Command) -> Result<ExitCode> {
    let error = std::os::unix::process::CommandExt::exec(command);
    Err(error).with_context(|| format!("cannot run {}", command.get_program().display()))
}

/// Windows cannot replace a process, so this runs `command` and exits with its status. Returns only an error.
#[cfg(windows)]
pub fn replace_process(command: &mut Command) -> Result<ExitCode> {
    use windows_sys::{Win32::System::Console::SetConsoleCtrlHandler, core::BOOL};

    // The console sends Ctrl-C to the child too. This process must wait until the child has cleaned up.
    unsafe extern "system" fn ignore_event(_event: u32) -> BOOL {
        1
    }
    // SAFETY: `ignore_event` has the signature of a handler and accesses no state.
    unsafe { SetConsoleCtrlHandler(Some(ignore_event), 1) };
    let status = command.status().with_context(|| format!("cannot run {}", command.get_program().display()))?;
    // `ExitCode` has only 8 bits.
    std::process::exit(status.code().unwrap_or(1))
}
