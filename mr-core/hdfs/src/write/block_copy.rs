//! A local copy of the block that is being written. A block is too large to be kept in memory.

use std::{
    fs::File,
    io::{self, Read, Seek},
    path::{Path, PathBuf},
};

use mr_io::platform::positional_io;

pub(super) struct BlockCopy {
    temp_dir: PathBuf,
    /// Created by the first write and reused for each block. It is unlinked, so a crash does not leak it.
    file: Option<File>,
    len: u64,
}

impl BlockCopy {
    pub(super) fn new(temp_dir: &Path) -> Self {
        Self { temp_dir: temp_dir.into(), file: None, len: 0 }
    }

    pub(super) fn len(&self) -> u64 {
        self.len
    }

    pub(super) fn clear(&mut self) {
        self.len = 0;
    }

    pub(super) fn append(&mut self, bytes: &[u8]) -> io::Result<()> {
        let mut write_bytes = || {
            let file = match &mut self.file {
                Some(file) => file,
                None => self
                    .file
                    .insert(tempfile::tempfile_in(&self.temp_dir).inspect(positional_io::restrict_permissions)?),
            };
            positional_io::write_at(file, bytes, self.len)
        };
        if let Err(cause) = write_bytes() {
            let directory = self.temp_dir.display();
            return Err(io::Error::other(format!("cannot buffer a block in {directory}: {cause}")));
        }
        self.len += bytes.len() as u64;
        Ok(())
    }

    pub(super) fn open_reader(&self) -> io::Result<Box<dyn Read + '_>> {
        let Some(mut file) = self.file.as_ref() else { return Ok(Box::new(io::empty())) };
        file.rewind()?;
        Ok(Box::new(file.take(self.len)))
    }
}
