//! Access control of a file or directory: its group, mode and access control lists (ACLs).

use std::{io, path::Path};

/// Copies the group, mode, ACLs and other extended attributes of `source` to `path`. Fails if any of them cannot be
/// copied; the caller must then not replace `source` with `path`.
#[cfg(any(target_os = "linux", target_os = "macos"))]
pub fn copy_access(source: &Path, path: &Path) -> io::Result<()> {
    use std::{
        fs,
        os::unix::fs::{MetadataExt, chown},
    };

    // Set only the attributes that differ, because a file system without permissions rejects every change.
    let expected = fs::metadata(source)?;
    if fs::metadata(path)?.gid() != expected.gid() {
        chown(path, None, Some(expected.gid()))?;
    }
    copy_attributes(source, path)?;
    if fs::metadata(path)?.mode() != expected.mode() {
        fs::set_permissions(path, expected.permissions())?;
    }
    // A change can be ignored without an error, as the set-group-ID bit is for a user outside the group.
    let actual = fs::metadata(path)?;
    if (actual.uid(), actual.gid(), actual.mode()) != (expected.uid(), expected.gid(), expected.mode()) {
        return Err(io::Error::other("cannot preserve the owner, group or mode"));
    }
    Ok(())
}

#[cfg(not(any(target_os = "linux", target_os = "macos")))]
pub fn copy_access(_source: &Path, _path: &Path) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}

/// Linux keeps POSIX ACLs, NFSv4 ACLs and SELinux labels in extended attributes.
#[cfg(target_os = "linux")]
fn copy_attributes(source: &Path, path: &Path) -> io::Result<()> {
    use rustix::fs::{XattrFlags, removexattr, setxattr};

    let (expected, inherited_attributes) = (read_attributes(source)?, read_attributes(path)?);
    for name in inherited_attributes.keys().filter(|name| !expected.contains_key(*name)) {
        removexattr(path, name.as_slice())?;
    }
    for (name, value) in &expected {
        if inherited_attributes.get(name) != Some(value) {
            setxattr(path, name.as_slice(), value, XattrFlags::empty())?;
        }
    }
    Ok(())
}

/// The extended attributes of `path`, by name.
#[cfg(target_os = "linux")]
fn read_attributes(path: &Path) -> io::Result<std::collections::BTreeMap<Vec<u8>, Vec<u8>>> {
    use rustix::fs::{getxattr, listxattr};

    /// The kernel's limit for a list of names, and for a value.
    const MAX_LEN: usize = 64 << 10;

    let (mut names, mut value) = (vec![0; MAX_LEN], vec![0; MAX_LEN]);
    let names_len = match listxattr(path, &mut names[..]) {
        Err(error) if super::files::is_unsupported(&error.into()) => 0,
        len => len?,
    };
    let mut attributes = std::collections::BTreeMap::new();
    for name in names[..names_len].split(|&byte| byte == 0).filter(|name| !name.is_empty()) {
        let len = getxattr(path, name, &mut value[..])?;
        attributes.insert(name.to_vec(), value[..len].to_vec());
    }
    Ok(attributes)
}

#[cfg(target_os = "macos")]
fn copy_attributes(source: &Path, path: &Path) -> io::Result<()> {
    use std::{ffi::CString, os::unix::ffi::OsStrExt};

    let (from, to) = (CString::new(source.as_os_str().as_bytes())?, CString::new(path.as_os_str().as_bytes())?);
    let flags = libc::COPYFILE_ACL | libc::COPYFILE_XATTR;
    // SAFETY: both strings end in NUL and outlive the call, and the state may be null.
    let status = unsafe { libc::copyfile(from.as_ptr(), to.as_ptr(), std::ptr::null_mut(), flags) };
    if status == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
}
