//! User and group names, and the permission bits of a local file.

#[cfg(unix)]
pub use self::unix::*;
#[cfg(windows)]
pub use self::windows::*;

#[cfg(unix)]
mod unix {
    use std::{
        ffi::{CStr, c_char, c_int},
        fs::{self, Metadata, Permissions},
        io,
        mem::MaybeUninit,
        os::unix::fs::{MetadataExt, PermissionsExt},
        path::Path,
        ptr,
    };

    /// The capacity for the strings of one entry. A group's entry lists all its members.
    const ENTRY_BUFFER_LEN: usize = 64 << 10;

    /// The signature of `getpwuid_r` and `getgrgid_r`.
    type GetEntry<Entry> = unsafe extern "C" fn(u32, *mut Entry, *mut c_char, usize, *mut *mut Entry) -> c_int;

    pub fn get_current_user_name() -> String {
        get_user_name(rustix::process::geteuid().as_raw())
    }

    /// Returns the names of a file's owner and group.
    pub fn get_owner_and_group(metadata: &Metadata) -> (String, String) {
        (get_user_name(metadata.uid()), look_up_name(metadata.gid(), libc::getgrgid_r, |group| group.gr_name))
    }

    /// Returns the nine permission bits and the sticky bit.
    pub fn get_permission(metadata: &Metadata) -> u16 {
        (metadata.mode() & 0o1777) as u16
    }

    pub fn set_permission(path: &Path, permission: u16) -> io::Result<()> {
        fs::set_permissions(path, Permissions::from_mode(permission.into()))
    }

    fn get_user_name(user_id: u32) -> String {
        look_up_name(user_id, libc::getpwuid_r, |user| user.pw_name)
    }

    /// Returns the name of a user or group, or `id` as text if the system has no entry for it.
    fn look_up_name<Entry>(id: u32, get_entry: GetEntry<Entry>, get_name: fn(&Entry) -> *mut c_char) -> String {
        let mut entry = MaybeUninit::uninit();
        let mut buffer = Vec::with_capacity(ENTRY_BUFFER_LEN);
        let mut result = ptr::null_mut();
        // SAFETY: all three pointers are valid for writes. The call sets `result` to null or to the initialized
        // `entry`, whose name is a NUL-terminated string in `buffer`.
        unsafe {
            get_entry(id, entry.as_mut_ptr(), buffer.as_mut_ptr(), ENTRY_BUFFER_LEN, &mut result);
            match result.as_ref() {
                Some(entry) => CStr::from_ptr(get_name(entry)).to_string_lossy().into_owned(),
                None => id.to_string(),
            }
        }
    }
}

/// Windows has no permission bits. Only the owner's write bit of a file is stored, as the read-only attribute.
#[cfg(windows)]
mod windows {
    use std::{
        env,
        fs::{self, Metadata},
        io,
        path::Path,
    };

    pub fn get_current_user_name() -> String {
        env::var("USERNAME").unwrap_or_else(|_| "user".into())
    }

    pub fn get_owner_and_group(_: &Metadata) -> (String, String) {
        (get_current_user_name(), "None".into())
    }

    pub fn get_permission(metadata: &Metadata) -> u16 {
        match (metadata.is_dir(), metadata.permissions().readonly()) {
            (true, _) => 0o755,
            (false, true) => 0o444,
            (false, false) => 0o644,
        }
    }

    pub fn set_permission(path: &Path, permission: u16) -> io::Result<()> {
        let metadata = fs::metadata(path)?;
        let mut permissions = metadata.permissions();
        permissions.set_readonly(permission & 0o200 == 0);
        if metadata.is_dir() { Ok(()) } else { fs::set_permissions(path, permissions) }
    }
}
