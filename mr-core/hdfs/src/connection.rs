//! RPCs to one HDFS cluster, with timeouts and with retries during a failover.

use std::{
    io::{self, ErrorKind},
    mem,
    sync::atomic::{AtomicBool, Ordering::Relaxed},
    thread,
    time::{Duration, Instant},
};

use hdfs_native::{Client, HdfsError, Result, WriteOptions, client::FileStatus, file::FileWriter};

use super::{
    errors::{is_transient, to_io_error},
    excluded_nodes::ExcludedNodes,
    name_node::NameNode,
    retry_policy::RetryPolicy,
    runtime::ClientRuntime,
};

/// The timeout for a name node that is not known to be available.
pub(super) const SHORT_TIMEOUT: Duration = Duration::from_secs(8);
/// How long a call is retried while no name node is active.
const FAILOVER_TIMEOUT: Duration = Duration::from_secs(60);
const RETRY_INTERVAL: Duration = Duration::from_secs(1);
/// The timeout of one call, or of one write, sync or close of a file.
pub(super) const CALL_TIMEOUT: Duration = Duration::from_secs(300);

pub(super) struct Connection {
    pub client: Client,
    pub name_node: NameNode,
    pub excluded_nodes: ExcludedNodes,
    pub read_retry_policy: RetryPolicy,
    pub runtime: ClientRuntime,
    /// Whether the last call reached no name node. Subsequent cleanup calls then fail fast.
    pub is_down: AtomicBool,
}

impl Connection {
    /// Runs `request` with a timeout and without retries.
    pub(super) fn call_once<T>(&self, request: impl Future<Output = Result<T>>) -> Result<T> {
        let timeout = if self.is_down.load(Relaxed) { SHORT_TIMEOUT } else { CALL_TIMEOUT };
        self.runtime.block_on(with_timeout(timeout, request))
    }

    /// Retries `request` until a name node responds, so it may take effect more than once.
    pub(super) fn call_with_retry<T>(&self, mut request: impl AsyncFnMut() -> Result<T>) -> Result<T> {
        let mut first_failure = None;
        loop {
            let start_time = Instant::now();
            let result = self.call_once(request());
            let is_down = result.as_ref().is_err_and(is_transient);
            let has_timed_out = start_time.elapsed() >= CALL_TIMEOUT
                || first_failure.get_or_insert_with(Instant::now).elapsed() >= FAILOVER_TIMEOUT;
            if !is_down || has_timed_out || self.is_down.load(Relaxed) {
                self.is_down.store(is_down, Relaxed);
                return result;
            }
            thread::sleep(RETRY_INTERVAL);
            // hdfs-native fails over from an unresponsive name node only on a read-only call.
            let _ = self.call_once(self.client.get_file_info("/"));
        }
    }

    /// Like [`Self::call_with_retry`], but returns an [`io::Error`].
    pub(super) fn call_io<T>(&self, request: impl AsyncFnMut() -> Result<T>) -> io::Result<T> {
        self.call_with_retry(request).map_err(to_io_error)
    }

    pub(super) fn get_status(&self, path: &str) -> io::Result<FileStatus> {
        self.call_io(async || self.client.get_file_info(path).await)
    }

    /// Never creates the parent. Otherwise a job whose staging directory was deleted would commit partial output.
    pub(super) fn create(&self, path: &str, options: WriteOptions) -> io::Result<FileWriter> {
        let options = options.create_parent(false);
        let mut was_sent = false;
        self.call_io(async || {
            let is_retry = mem::replace(&mut was_sent, true);
            match self.client.create(path, &options).await {
                // An earlier attempt created the file, but its response was lost.
                Err(HdfsError::AlreadyExists(message))
                    if is_retry && message.contains("already the current lease holder") =>
                {
                    self.client.create(path, options.clone().overwrite(true)).await
                }
                result => result,
            }
        })
    }

    pub(super) fn rename(&self, from: &str, to: &str) -> io::Result<()> {
        let source_status = self.get_status(from)?;
        self.call_io(async || match self.client.rename(from, to, true).await {
            Err(not_found_error @ HdfsError::FileNotFound(_)) => {
                // An attempt whose response was lost may have renamed it. A rename preserves the modification time.
                let target_status = self.client.get_file_info(to).await?;
                if target_status.modification_time == source_status.modification_time {
                    Ok(())
                } else {
                    Err(not_found_error)
                }
            }
            result => result,
        })
    }
}

/// Returns an I/O error, as for a lost connection, if `future` takes longer than `timeout`.
pub(super) async fn with_timeout<T>(timeout: Duration, future: impl Future<Output = Result<T>>) -> Result<T> {
    let to_timeout_error =
        |_| io::Error::new(ErrorKind::TimedOut, format!("timed out after {} seconds", timeout.as_secs()));
    tokio::time::timeout(timeout, future).await.map_err(to_timeout_error)?
}
