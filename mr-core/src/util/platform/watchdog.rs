//! A shell process that kills the child processes and their descendants when this process ends, even by SIGKILL.
//!
//! Its standard input is a pipe from this process, so it reads end-of-file on any kind of exit. It then kills the
//! process groups on the last line that it read. On Linux it also kills each process that has inherited the marker
//! variable, which finds descendants that have left their group, as under `setsid` or `timeout`.

use std::{
    io::{self, Write},
    os::unix::process::CommandExt,
    process::{self, Child, Command, Stdio},
    time::SystemTime,
};

/// `$1` is the marker. The `-ef` test fails without `/proc`, or if that shows the ids of another PID namespace.
/// The search is repeated because a process may fork between the search and the signal.
const SCRIPT: &str = r#"
trap '' HUP INT QUIT TERM
while read -r line; do groups=$line; done
for group in $groups; do kill -s KILL -- "-$group"; done
[ /proc/self -ef /proc/$$ ] || exit
for attempt in 1 2 3 4 5 6 7 8 9 10; do
  files=$(grep -lsF "$1=" /proc/[0-9]*/environ)
  [ -n "$files" ] || exit
  for file in $files; do directory=${file%/environ}; kill -s KILL "${directory#/proc/}"; done
done
"#;

pub(super) struct Watchdog {
    shell: Child,
    /// The name of the marker variable. It is unique, so the children of a nested job have the markers of both jobs.
    marker: String,
}

impl Watchdog {
    pub fn start() -> io::Result<Self> {
        let timestamp = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos();
        let marker = format!("MR_PARENT_{}_{timestamp}", process::id());
        let mut command = Command::new("/bin/sh");
        command.args(["-c", SCRIPT, "mr-watchdog", &marker]).current_dir("/");
        // Without the markers of outer jobs, it survives their watchdogs and can finish its own work.
        command.env_clear().env("PATH", "/usr/bin:/bin:/run/current-system/sw/bin");
        // In its own process group, it survives a signal to the group of this process.
        command.process_group(0).stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        Ok(Self { shell: command.spawn()?, marker })
    }

    pub fn add_marker(&self, command: &mut Command) {
        command.env(&self.marker, "1");
    }

    /// Replaces the list of process groups. A group must leave the list before its leader is reaped.
    pub fn set_process_groups(&mut self, ids: impl Iterator<Item = u32>) {
        let line: String = ids.map(|id| format!("{id} ")).chain(["\n".into()]).collect();
        if let Some(Err(error)) = self.shell.stdin.as_mut().map(|pipe| pipe.write_all(line.as_bytes())) {
            log::debug!("cannot write to the watchdog process: {error}");
        }
    }

    /// Closes the pipe, and waits until the watchdog has killed the remaining descendants.
    pub fn stop(mut self) {
        let _ = self.shell.wait();
    }
}
