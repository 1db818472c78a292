//! One attempt to write a file through hdfs-native, with timeouts and detection of unresponsive data nodes.

use std::{
    future::poll_fn,
    io::{self, ErrorKind},
    pin::pin,
    sync::Arc,
    task::Poll,
    time::Duration,
};

use hdfs_native::{HdfsError, file::FileWriter};

use crate::{
    connection::{CALL_TIMEOUT, Connection, SHORT_TIMEOUT, with_timeout},
    errors::to_io_error,
};

/// When an operation takes this long, the block's data nodes are probed. The probe interval then grows linearly.
const INITIAL_PROBE_DELAY: Duration = Duration::from_secs(2);
/// See [`delay_wakeups`]. On one machine, a millisecond is enough.
const CLOSE_POLL_DELAY: Duration = Duration::from_millis(5);

pub(super) struct Attempt {
    hdfs: Arc<Connection>,
    path: String,
    file: FileWriter,
    has_block: bool,
}

impl Attempt {
    /// `file` has just been created at `path`.
    pub(super) fn new(hdfs: &Arc<Connection>, path: &str, file: FileWriter) -> Self {
        Self { hdfs: hdfs.clone(), path: path.into(), file, has_block: false }
    }

    pub(super) fn write(&mut self, bytes: &[u8]) -> io::Result<()> {
        if !std::mem::replace(&mut self.has_block, true) {
            self.apply_node_exclusions()?;
        }
        run_with_node_monitoring(&self.hdfs, &self.path, self.file.write_bytes(bytes.to_vec().into())).map(drop)
    }

    /// Waits until the current block is on the data nodes' disks. HDFS cannot do that for an erasure-coded file.
    pub(super) fn sync(&mut self) -> io::Result<()> {
        let sync = async {
            match self.file.hsync().await {
                Err(HdfsError::OperationFailed(message)) if message.contains("erasure-coded") => Ok(()),
                result => result,
            }
        };
        run_with_node_monitoring(&self.hdfs, &self.path, sync)
    }

    pub(super) fn close(&mut self) -> io::Result<()> {
        run_with_node_monitoring(&self.hdfs, &self.path, delay_wakeups(self.file.close()))
    }

    fn apply_node_exclusions(&self) -> io::Result<()> {
        let Connection { client, name_node, excluded_nodes, .. } = &*self.hdfs;
        let nodes_to_exclude = excluded_nodes.list_nodes();
        if nodes_to_exclude.is_empty() {
            return Ok(());
        }
        let result =
            self.hdfs.call_io(async || name_node.allocate_first_block(&self.path, client, &nodes_to_exclude).await);
        // Too few nodes may remain. Clear the exclusions, since some nodes may recover before the next attempt.
        result.inspect_err(|_| excluded_nodes.clear())
    }
}

/// Runs one write, sync or close of `path`. If `operation` fails or stalls, probes for the data node that caused it.
fn run_with_node_monitoring<T>(
    hdfs: &Connection,
    path: &str,
    operation: impl Future<Output = hdfs_native::Result<T>>,
) -> io::Result<T> {
    hdfs.runtime.block_on(async {
        let cause = tokio::select! {
            biased;
            result = with_timeout(CALL_TIMEOUT, operation) => match result {
                Ok(value) => return Ok(value),
                Err(cause) => to_io_error(cause),
            },
            error = wait_for_failed_node(hdfs, path) => return Err(error),
        };
        Err(find_failed_node(hdfs, path).await.unwrap_or(cause))
    })
}

/// Runs `operation`, but sleeps for [`CLOSE_POLL_DELAY`] after each wakeup before polling it again.
///
/// A data node acknowledges a block's last packet before it reports the block to the name node. The name node defers a
/// close that arrives first, and hdfs-native then sleeps for half a second. The delay lets the report arrive first.
async fn delay_wakeups<T>(operation: impl Future<Output = T>) -> T {
    let mut operation = pin!(operation);
    loop {
        let mut was_polled = false;
        let next_poll = poll_fn(|context| match std::mem::replace(&mut was_polled, true) {
            false => operation.as_mut().poll(context).map(Some),
            true => Poll::Ready(None),
        });
        match next_poll.await {
            Some(result) => return result,
            None => tokio::time::sleep(CLOSE_POLL_DELAY).await,
        }
    }
}

async fn wait_for_failed_node(hdfs: &Connection, path: &str) -> io::Error {
    let mut delay = INITIAL_PROBE_DELAY;
    loop {
        tokio::time::sleep(delay).await;
        if let Some(error) = find_failed_node(hdfs, path).await {
            return error;
        }
        delay += INITIAL_PROBE_DELAY;
    }
}

/// Probes the nodes of the file's last block.
async fn find_failed_node(hdfs: &Connection, path: &str) -> Option<io::Error> {
    let blocks = with_timeout(SHORT_TIMEOUT, hdfs.name_node.get_block_locations(path)).await.ok()?;
    let address = hdfs.excluded_nodes.probe_nodes(blocks.last_block?.nodes).await?;
    // hdfs-native tolerates the loss of some nodes of an erasure-coded file.
    let is_fatal = blocks.erasure_coding_policy.is_none();
    let message = format!("the data node {address} is unresponsive; check that the data nodes are running");
    is_fatal.then(|| io::Error::new(ErrorKind::HostUnreachable, message))
}
