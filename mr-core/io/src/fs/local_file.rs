//! A local file that is being written.

use std::{
    fs::File,
    io::{self, Write},
};

use super::FileWriter;
use crate::platform::files;

/// Write-back starts after each interval of this many bytes, so that the final sync is short.
const WRITE_BACK_INTERVAL: u64 = 4 << 20;

pub(super) struct LocalFile {
    file: File,
    sync: bool,
    len: u64,
    write_back_offset: u64,
}

impl LocalFile {
    pub fn new(file: File, sync: bool) -> Self {
        Self { file, sync, len: 0, write_back_offset: 0 }
    }
}

impl Write for LocalFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let capacity = WRITE_BACK_INTERVAL - self.len % WRITE_BACK_INTERVAL;
        let count = self.file.write(&bytes[..bytes.len().min(capacity as usize)])?;
        self.len += count as u64;
        if self.sync && count as u64 == capacity {
            files::start_write_back(&self.file, self.write_back_offset);
            self.write_back_offset = self.len;
        }
        Ok(count)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl FileWriter for LocalFile {
    fn close(self: Box<Self>) -> io::Result<()> {
        if self.write_back_offset > 0 {
            // The kernel may discard a write-back error once the file is closed. Small files accept that small risk and
            // are synced in one batch, because a thousand sequential syncs take seconds.
            files::sync_data(&self.file)?;
        } else if self.sync {
            files::start_write_back(&self.file, 0);
        }
        files::close(self.file)
    }
}
