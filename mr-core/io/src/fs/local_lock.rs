//! The lock file that marks a job as running, on a local path.
//!
//! The kernel releases a file lock when its holder terminates. But on NFS with `nolock`, and on most FUSE mounts, a
//! lock is enforced only among processes that use the same mount, so acquiring it proves nothing. The file therefore
//! also identifies its holder, and is reclaimed only if that holder has provably terminated.

use std::{
    fs::{self, File},
    io::{self, ErrorKind, Read, Write},
    path::Path,
    time::Duration,
};

use serde_json::json;

use super::Lock;
use crate::platform::{files, mounts, process_identity};

/// The maximum delay between creating a lock file and writing its holder.
const HOLDER_WRITE_TIMEOUT: Duration = Duration::from_secs(60);

/// An upper bound on the length of a serialized `Holder`.
const MAX_HOLDER_LEN: u64 = 4096;

pub(super) fn create(path: &Path) -> io::Result<Lock> {
    let file = files::create_private_file(path)?;
    // The error is ignored: without lock support, no other process can reclaim this lock either.
    let _ = file.lock();
    match write_holder(&file, path).and_then(|()| is_linked_at(&file, path)) {
        Ok(true) => Ok(Box::new(file)),
        Ok(false) => Err(ErrorKind::NotFound.into()),
        Err(error) => {
            let _ = fs::remove_file(path);
            Err(error)
        }
    }
}

fn write_holder(mut file: &File, path: &Path) -> io::Result<()> {
    let holder = Holder::for_current_process(file, path)?;
    file.write_all(holder.to_json().as_bytes())?;
    // Other clients of a network file system see only what has been flushed.
    if holder.is_local { Ok(()) } else { files::sync_data(file) }
}

pub(super) fn acquire_stale_lock(path: &Path) -> Option<Lock> {
    let metadata =
        fs::symlink_metadata(path).ok().filter(|metadata| metadata.is_file() && files::is_owned_by_user(metadata))?;
    let file = File::options().read(true).write(true).open(path).ok()?;
    file.try_lock().ok()?;
    let mut text = Vec::new();
    (&file).take(MAX_HOLDER_LEN).read_to_end(&mut text).ok()?;
    let current_holder = Holder::for_current_process(&file, path).ok()?;
    let is_stale = match Holder::from_json(&text) {
        Some(holder) => holder.has_terminated(&current_holder),
        None => {
            current_holder.is_local || metadata.modified().ok()?.elapsed().is_ok_and(|age| age > HOLDER_WRITE_TIMEOUT)
        }
    };
    (is_stale && is_linked_at(&file, path).ok()?).then(|| Box::new(file) as Lock)
}

/// Whether `path` still refers to `file`. A lock file can be unlinked between opening and locking it.
fn is_linked_at(file: &File, path: &Path) -> io::Result<bool> {
    match fs::metadata(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(false),
        metadata => Ok(files::get_device_and_inode(path, &metadata?) == files::get_open_device_and_inode(file)?),
    }
}

/// Identifies a process and the mount through which it accesses the lock file.
#[derive(Clone, Debug, PartialEq)]
struct Holder {
    machine_id: String,
    boot_id: Option<String>,
    pid_namespace: Option<u64>,
    process: Option<String>,
    /// The device number of the mount.
    device: Option<u64>,
    /// Whether the file system is local, so that a lock is enforced for every process.
    is_local: bool,
}

impl Holder {
    fn for_current_process(file: &File, path: &Path) -> io::Result<Self> {
        Ok(Self {
            machine_id: process_identity::get_machine_id(),
            boot_id: process_identity::get_boot_id(),
            pid_namespace: process_identity::get_pid_namespace(),
            process: process_identity::get_current_process(),
            device: files::get_open_device_and_inode(file)?.map(|(device, _)| device),
            is_local: mounts::is_local(path),
        })
    }

    /// Whether this holder has provably terminated, given that `current_holder` has acquired the file lock.
    fn has_terminated(&self, current_holder: &Self) -> bool {
        let is_same_kernel = self.boot_id == current_holder.boot_id
            && (current_holder.boot_id.is_some() || self.machine_id == current_holder.machine_id);
        if let Some(process) = &self.process
            && is_same_kernel
            && self.pid_namespace == current_holder.pid_namespace
        {
            return !process_identity::is_running(process);
        }
        let is_lock_enforced =
            (self.is_local && current_holder.is_local) || (is_same_kernel && self.device == current_holder.device);
        let has_rebooted = self.machine_id == current_holder.machine_id
            && self.boot_id.is_some()
            && current_holder.boot_id.is_some()
            && !is_same_kernel;
        is_lock_enforced || has_rebooted
    }

    fn to_json(&self) -> String {
        json!([self.machine_id, self.boot_id, self.pid_namespace, self.process, self.device, self.is_local]).to_string()
    }

    fn from_json(text: &[u8]) -> Option<Self> {
        let (machine_id, boot_id, pid_namespace, process, device, is_local) = serde_json::from_slice(text).ok()?;
        Some(Self { machine_id, boot_id, pid_namespace, process, device, is_local })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn holder_termination_is_reported_only_when_verifiable() {
        let current_holder = Holder {
            machine_id: "here".into(),
            boot_id: Some("1".into()),
            pid_namespace: Some(1),
            process: Some("no-such-process 0".into()),
            device: Some(1),
            is_local: false,
        };
        assert_eq!(Holder::from_json(current_holder.to_json().as_bytes()), Some(current_holder.clone()));

        let container_holder = Holder { pid_namespace: Some(2), ..current_holder.clone() };
        let previous_boot_holder = Holder { boot_id: Some("0".into()), ..current_holder.clone() };
        let remote_holder = Holder { machine_id: "there".into(), ..previous_boot_holder.clone() };
        assert!(
            current_holder.has_terminated(&current_holder)
                && container_holder.has_terminated(&current_holder)
                && previous_boot_holder.has_terminated(&current_holder)
        );
        assert!(!remote_holder.has_terminated(&current_holder));
        assert!(!remote_holder.has_terminated(&Holder { is_local: true, ..current_holder.clone() }));
        assert!(!Holder { device: Some(2), ..container_holder }.has_terminated(&current_holder));
    }
}
