//! A child process that does not outlive an interrupt.

use std::{
    io,
    process::{Child, Command, ExitStatus},
    sync::Mutex,
};

use mr_io::sync::lock;

static RUNNING_CHILD: Mutex<Option<Child>> = Mutex::new(None);

/// Runs `command` to completion, and returns its exit code by the shell's convention (128 + signal if killed).
pub(crate) fn run_to_completion(command: &mut Command) -> io::Result<u8> {
    #[cfg(target_os = "linux")]
    terminate_with_parent(command);
    let id = lock(&RUNNING_CHILD).insert(command.spawn()?).id();
    loop {
        wait_without_reaping(id);
        // The child is reaped under the lock, so that `terminate_child` never signals a reused process id.
        let mut running_child = lock(&RUNNING_CHILD);
        if let Some(status) = running_child.as_mut().map(Child::try_wait).transpose()?.flatten() {
            *running_child = None;
            return Ok(to_shell_exit_code(status));
        }
    }
}

/// Makes the kernel send SIGTERM to the child when the calling thread ends, as it does on SIGKILL.
#[cfg(target_os = "linux")]
fn terminate_with_parent(command: &mut Command) {
    use rustix::process::{Signal, getpid, getppid, set_parent_process_death_signal};

    let parent = getpid();
    let request_signal = move || {
        set_parent_process_death_signal(Some(Signal::TERM))?;
        // The parent may have ended before the request.
        if getppid() == Some(parent) { Ok(()) } else { Err(rustix::io::Errno::SRCH.into()) }
    };
    // SAFETY: the closure only makes system calls, which is allowed between fork and exec.
    unsafe { std::os::unix::process::CommandExt::pre_exec(command, request_signal) };
}

/// Sends SIGTERM to the child and waits for it. The process must exit next: `run_to_completion` then blocks forever.
pub(crate) fn terminate_child() {
    let mut running_child = lock(&RUNNING_CHILD);
    if let Some(child) = &mut *running_child {
        // On Windows, Ctrl-C has reached every process of the console.
        #[cfg(unix)]
        let _ = rustix::process::kill_process(rustix::process::Pid::from_child(child), rustix::process::Signal::TERM);
        let _ = child.wait();
    }
    std::mem::forget(running_child);
}

fn wait_without_reaping(_id: u32) {
    cfg_select! {
        unix => {
            use rustix::process::{Pid, WaitId, WaitIdOptions, waitid};
            if let Some(id) = Pid::from_raw(_id.cast_signed()) {
                let _ = waitid(WaitId::Pid(id), WaitIdOptions::EXITED | WaitIdOptions::NOWAIT);
            }
        }
        _ => { std::thread::sleep(std::time::Duration::from_millis(5)); }
    }
}

fn to_shell_exit_code(status: ExitStatus) -> u8 {
    #[cfg(unix)]
    if let Some(signal) = std::os::unix::process::ExitStatusExt::signal(&status) {
        return 128 + signal as u8;
    }
    status.code().and_then(|code| code.try_into().ok()).unwrap_or(1)
}
