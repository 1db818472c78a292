//! Host and process identifiers that another process can verify later.
//!
//! They are read from Linux's `/proc` and `/etc`, and are unavailable where those files are missing.

use std::{fs, path::Path};

/// Returns `None` on Windows, where `path` would refer to an ordinary file on the current drive.
fn read_system_file(path: &str) -> Option<String> {
    let bytes = if cfg!(unix) { fs::read(path).ok()? } else { return None };
    Some(String::from_utf8_lossy(&bytes).into_owned())
}

/// Returns a host identifier that is stable across reboots.
pub(crate) fn get_machine_id() -> String {
    let id = read_system_file("/etc/machine-id").unwrap_or_default();
    format!("{} {}", sysinfo::System::host_name().unwrap_or_default(), id.trim())
}

/// Returns the kernel's boot ID. Containers share the host's.
pub(crate) fn get_boot_id() -> Option<String> {
    Some(read_system_file("/proc/sys/kernel/random/boot_id")?.trim().to_owned())
}

/// Returns an identifier of this process's PID namespace: the device number of `/proc`. It differs per container.
pub(crate) fn get_pid_namespace() -> Option<u64> {
    let path = cfg!(unix).then_some(Path::new("/proc/self"))?;
    super::files::get_device_and_inode(path, &fs::metadata(path).ok()?).map(|(device, _)| device)
}

/// Returns this process's PID and start time. A PID alone is ambiguous, because PIDs are reused.
pub(crate) fn get_current_process() -> Option<String> {
    read_pid_and_start_time("self")
}

/// Whether `process`, a result of [`get_current_process`] in this PID namespace, is still running.
pub(crate) fn is_running(process: &str) -> bool {
    process.split(' ').next().and_then(read_pid_and_start_time).is_some_and(|actual| actual == process)
}

fn read_pid_and_start_time(id: &str) -> Option<String> {
    let stat = read_system_file(&format!("/proc/{id}/stat"))?;
    // The line is `ID (NAME) STATE ...`, in which the name may hold anything. The start time is the 22nd field.
    let (id, _) = stat.split_once(' ')?;
    let (_, after_name) = stat.rsplit_once(") ")?;
    let has_exited = after_name.starts_with(['Z', 'X']);
    let start_time = after_name.split(' ').nth(19)?;
    (!has_exited).then(|| format!("{id} {start_time}"))
}
