//! A file on HDFS that is open for reading.
//!
//! When a data node fails, hdfs-native fails over to another replica of the block, and excludes that node for as long
//! as the file is open. When no replica is left, the file is reopened, which clears the exclusions and fetches the
//! current block locations and access tokens. Hadoop's `DFSInputStream` does the same.

use std::{
    io::{self, ErrorKind},
    sync::{Arc, Mutex},
    thread,
};

use hdfs_native::file::FileReader;
use mr_io::{fs::RemoteFile, sync::lock};

use super::{connection::Connection, errors::to_io_error};

/// Every block size is a multiple of this.
const BLOCK_SIZE_UNIT: u64 = 512;

/// An unbuffered reader: each read requests exactly its byte range from the data nodes.
pub(super) struct Reader {
    hdfs: Arc<Connection>,
    path: String,
    /// The inode number and the length when the file was first opened.
    file_id: u64,
    len: u64,
    file: Mutex<Arc<FileReader>>,
}

impl Reader {
    pub(super) fn open(hdfs: &Arc<Connection>, path: &str) -> io::Result<Self> {
        let (file, file_id) = open_file_with_id(hdfs, path)?;
        let len = file.file_length() as u64;
        Ok(Self { hdfs: hdfs.clone(), path: path.into(), file_id, len, file: Mutex::new(Arc::new(file)) })
    }

    fn reopen(&self) -> io::Result<()> {
        let (file, file_id) = open_file_with_id(&self.hdfs, &self.path)?;
        if file_id != self.file_id || (file.file_length() as u64) < self.len {
            return Err(io::Error::other("the file was replaced, truncated or reopened for writing while it was read"));
        }
        *lock(&self.file) = Arc::new(file);
        Ok(())
    }
}

/// Opens the file at `path`, and returns its inode number too. The two requests share one round trip.
fn open_file_with_id(hdfs: &Connection, path: &str) -> io::Result<(FileReader, u64)> {
    hdfs.call_io(async || {
        let (file, info) = tokio::join!(hdfs.client.read(path), hdfs.name_node.get_file_info(path));
        Ok((file?, info?.file_id))
    })
}

impl RemoteFile for Reader {
    fn len(&self) -> u64 {
        self.len
    }

    fn is_under_construction(&self) -> io::Result<bool> {
        let blocks = self.hdfs.call_io(async || self.hdfs.name_node.get_block_locations(&self.path).await)?;
        // The file may have been closed since it was opened here. In that case `len` covers only complete blocks.
        Ok(blocks.is_open_for_writing || blocks.length > self.len() && self.len().is_multiple_of(BLOCK_SIZE_UNIT))
    }

    fn read_exact_at(&self, bytes: &mut [u8], offset: u64) -> io::Result<()> {
        if bytes.is_empty() {
            return Ok(());
        }
        // hdfs-native panics on a read past the end of the file.
        if bytes.len() as u64 > self.len().saturating_sub(offset) {
            return Err(ErrorKind::UnexpectedEof.into());
        }
        let mut delays = self.hdfs.read_retry_policy.iter_delays();
        loop {
            let file = Arc::clone(&lock(&self.file));
            let result = self.hdfs.runtime.block_on(file.read_range_buf(bytes, offset as usize));
            let Err(error) = result.map_err(to_io_error) else { return Ok(()) };
            let Some(delay) = delays.next() else { return Err(error) };
            log::info!("cannot read {} at offset {offset}: {error}; retrying in {delay:?}", self.path);
            thread::sleep(delay);
            self.reopen()?;
        }
    }
}
