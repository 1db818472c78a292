//! Positional reads and writes on a file that is shared between threads.

use std::{fs::File, io, ops::Range};

/// Reads at `offset`. Several threads may share the file.
pub fn read_at(file: &File, bytes: &mut [u8], offset: u64) -> io::Result<()> {
    #[cfg(unix)]
    return std::os::unix::fs::FileExt::read_exact_at(file, bytes, offset);
    #[cfg(windows)]
    transfer_all_bytes(bytes.len(), |transferred_len| {
        std::os::windows::fs::FileExt::seek_read(file, &mut bytes[transferred_len..], offset + transferred_len as u64)
    })
}

/// Reads up to `bytes.len()` bytes at `offset`, and returns the number of bytes read.
pub fn read_some_at(file: &File, bytes: &mut [u8], offset: u64) -> io::Result<usize> {
    #[cfg(unix)]
    return std::os::unix::fs::FileExt::read_at(file, bytes, offset);
    #[cfg(windows)]
    std::os::windows::fs::FileExt::seek_read(file, bytes, offset)
}

/// Writes at `offset`. Several threads may share the file.
pub fn write_at(file: &File, bytes: &[u8], offset: u64) -> io::Result<()> {
    #[cfg(unix)]
    return std::os::unix::fs::FileExt::write_all_at(file, bytes, offset);
    #[cfg(windows)]
    transfer_all_bytes(bytes.len(), |transferred_len| {
        std::os::windows::fs::FileExt::seek_write(file, &bytes[transferred_len..], offset + transferred_len as u64)
    })
}

#[cfg(windows)]
fn transfer_all_bytes(len: usize, mut transfer: impl FnMut(usize) -> io::Result<usize>) -> io::Result<()> {
    let mut transferred_len = 0;
    while transferred_len < len {
        match transfer(transferred_len)? {
            0 => return Err(io::ErrorKind::UnexpectedEof.into()),
            count => transferred_len += count,
        }
    }
    Ok(())
}

/// Makes an open file readable by its owner alone.
pub fn restrict_permissions(_file: &File) {
    // Some file systems have no permissions to set.
    #[cfg(unix)]
    let _ = _file.set_permissions(std::os::unix::fs::PermissionsExt::from_mode(0o600));
}

/// Deallocates a byte range of a file, if the operating system supports it.
pub fn punch_hole(_file: &File, _range: Range<u64>) {
    #[cfg(target_os = "linux")]
    {
        use rustix::fs::{FallocateFlags, fallocate};
        let mode = FallocateFlags::PUNCH_HOLE | FallocateFlags::KEEP_SIZE;
        let _ = fallocate(_file, mode, _range.start, _range.end - _range.start);
    }
}
