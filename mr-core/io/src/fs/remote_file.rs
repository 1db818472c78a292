//! An open file on another machine.

use std::io::{self, Read};

/// An open file that several threads can read at once. Each read is a request, so reads should be large.
#[expect(clippy::len_without_is_empty, reason = "a file is not a collection")]
pub trait RemoteFile: Send + Sync {
    /// The length when it was opened.
    fn len(&self) -> u64;

    /// Whether a writer has data beyond [`Self::len`]. That length is then a block boundary, not a line boundary.
    fn is_under_construction(&self) -> io::Result<bool>;

    /// Fills `bytes` from `offset` on. It fails as `UnexpectedEof` if the file ends first.
    fn read_exact_at(&self, bytes: &mut [u8], offset: u64) -> io::Result<()>;
}

pub fn make_open_for_writing_error() -> io::Error {
    io::Error::other("the file is open for writing, so its last block cannot be read; retry after it is closed")
}

/// An unbuffered sequential reader. It fails at the end of the file if the file is under construction.
pub struct RemoteReader {
    file: Box<dyn RemoteFile>,
    offset: u64,
    /// Caches the check, which costs a request, because a decoder may read at the end of the file several times.
    is_known_complete: bool,
}

impl RemoteReader {
    pub fn new(file: Box<dyn RemoteFile>) -> Self {
        Self { file, offset: 0, is_known_complete: false }
    }
}

impl Read for RemoteReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.offset == self.file.len() && !self.is_known_complete {
            if self.file.is_under_construction()? {
                return Err(make_open_for_writing_error());
            }
            self.is_known_complete = true;
        }
        let count = (self.file.len() - self.offset).min(buffer.len() as u64) as usize;
        self.file.read_exact_at(&mut buffer[..count], self.offset)?;
        self.offset += count as u64;
        Ok(count)
    }
}
