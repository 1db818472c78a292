//! The Tokio runtime of one HDFS client.

use std::{io, ops::Deref};

use tokio::runtime::{Builder, Runtime};

/// The number of threads that transfer packets and renew leases.
const NETWORK_THREAD_COUNT: usize = 2;

/// A runtime that shuts down with its client. The lease renewal task of hdfs-native never returns and owns the client's
/// connection to the name node, so on a shared runtime a client that has written a file would never be freed.
pub(super) struct ClientRuntime(Option<Runtime>);

impl ClientRuntime {
    pub(super) fn start() -> io::Result<Self> {
        let runtime = Builder::new_multi_thread()
            .worker_threads(NETWORK_THREAD_COUNT)
            .thread_name("hdfs")
            .enable_all()
            .build()?;
        Ok(Self(Some(runtime)))
    }
}

impl Deref for ClientRuntime {
    type Target = Runtime;

    fn deref(&self) -> &Runtime {
        self.0.as_ref().expect("only `drop` takes the runtime")
    }
}

impl Drop for ClientRuntime {
    /// Does not wait for the threads, because the last owner of a client may be one of them.
    fn drop(&mut self) {
        if let Some(runtime) = self.0.take() {
            runtime.shutdown_background();
        }
    }
}
