//! Child processes that are killed, with their descendants, when their handle is dropped or this process exits.

use std::{
    collections::BTreeMap,
    io,
    process::{ChildStderr, ChildStdin, ChildStdout, Command, ExitStatus, Stdio},
    sync::Mutex,
};

use mr_io::sync::lock;

#[cfg(unix)]
use self::unix::ProcessGroup;
#[cfg(windows)]
use self::windows::ProcessGroup;

#[cfg(unix)]
mod unix;
#[cfg(windows)]
mod windows;

type Pipes = (Option<ChildStdin>, Option<ChildStdout>, Option<ChildStderr>);

static REGISTRY: Mutex<ChildRegistry> = Mutex::new(ChildRegistry {
    groups: BTreeMap::new(),
    #[cfg(unix)]
    watchdog: None,
});

struct ChildRegistry {
    /// A child is reaped only on removal from this map, so no process id in it can have been reused.
    groups: BTreeMap<u32, ProcessGroup>,
    /// Started with the first child.
    #[cfg(unix)]
    watchdog: Option<super::watchdog::Watchdog>,
}

#[cfg(unix)]
impl ChildRegistry {
    fn attach_watchdog(&mut self, command: &mut Command) {
        if self.watchdog.is_none() {
            let log_failure = |error: &io::Error| log::debug!("cannot start the watchdog process /bin/sh: {error}");
            self.watchdog = super::watchdog::Watchdog::start().inspect_err(log_failure).ok();
        }
        if let Some(watchdog) = &self.watchdog {
            watchdog.add_marker(command);
        }
    }

    fn update_watchdog(&mut self) {
        if let Some(watchdog) = &mut self.watchdog {
            watchdog.set_process_groups(self.groups.keys().copied());
        }
    }

    fn stop_watchdog(&mut self) {
        if let Some(watchdog) = self.watchdog.take() {
            watchdog.stop();
        }
    }
}

/// Windows kills a job object's processes when its owner ends, so it needs no watchdog.
#[cfg(windows)]
impl ChildRegistry {
    fn attach_watchdog(&mut self, _command: &mut Command) {}

    fn update_watchdog(&mut self) {}

    fn stop_watchdog(&mut self) {}
}

/// A child process that is killed when this is dropped, or when this process ends, even by SIGKILL.
///
/// Its descendants are killed with it: it leads a process group on Unix, and has a job object on Windows. On Linux, a
/// descendant that has left the group is killed when this process exits.
pub struct ChildProcess {
    id: u32,
}

impl ChildProcess {
    /// Starts `command` with a pipe for each of its standard streams.
    pub fn spawn(command: &mut Command) -> io::Result<(Self, ChildStdin, ChildStdout, ChildStderr)> {
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut registry = lock(&REGISTRY);
        registry.attach_watchdog(command);
        let mut group = ProcessGroup::spawn(command)?;
        let (Some(stdin), Some(stdout), Some(stderr)) = group.take_pipes() else {
            unreachable!("all three streams are pipes")
        };
        let id = group.id();
        registry.groups.insert(id, group);
        registry.update_watchdog();
        Ok((Self { id }, stdin, stdout, stderr))
    }

    /// Returns the exit status, or `None` if the child is still running. Does not block.
    pub fn status(&self) -> io::Result<Option<ExitStatus>> {
        lock(&REGISTRY).groups.get_mut(&self.id).expect("a child is listed until it is dropped").peek_status()
    }
}

impl Drop for ChildProcess {
    fn drop(&mut self) {
        let mut registry = lock(&REGISTRY);
        if let Some(mut group) = registry.groups.remove(&self.id) {
            group.kill();
            registry.update_watchdog();
            drop(registry);
            group.reap_leader();
        }
    }
}

/// Kills every [`ChildProcess`]. The process must exit next: any later use of one blocks forever.
pub(crate) fn kill_all() {
    let mut registry = lock(&REGISTRY);
    registry.groups.values_mut().for_each(ProcessGroup::kill);
    registry.stop_watchdog();
    for group in registry.groups.values_mut() {
        group.reap_leader();
    }
    std::mem::forget(registry);
}

/// Kills the remaining descendants of finished children, and reaps the watchdog. Does nothing while a child is running.
pub(crate) fn stop_watchdog() {
    let mut registry = lock(&REGISTRY);
    if registry.groups.is_empty() {
        registry.stop_watchdog();
    }
}
