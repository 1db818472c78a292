//! Tracks unresponsive data nodes. The name node keeps allocating blocks on such a node for ten minutes.

use std::{
    io,
    sync::Mutex,
    time::{Duration, Instant},
};

use hadoop_native::config::Configuration as HadoopSettings;
use mr_io::sync::lock;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
};

use super::messages::DataNode;

/// How long an unresponsive node is excluded from new blocks, as in Hadoop's client.
const EXCLUSION_DURATION: Duration = Duration::from_secs(600);
const DEFAULT_SOCKET_TIMEOUT_MILLIS: u64 = 60_000;

pub(super) struct ExcludedNodes {
    nodes: Mutex<Vec<(DataNode, Instant)>>,
    probe_timeout: Duration,
    use_host_names: bool,
}

impl ExcludedNodes {
    pub(super) fn new(settings: &HadoopSettings) -> Self {
        let timeout_millis = settings.get("dfs.client.socket-timeout").and_then(|text| text.parse().ok());
        let socket_timeout_millis =
            timeout_millis.filter(|&timeout_millis| timeout_millis > 0).unwrap_or(DEFAULT_SOCKET_TIMEOUT_MILLIS);
        Self {
            nodes: Mutex::default(),
            // A probe does no disk I/O, so its timeout is shorter than that of a transfer.
            probe_timeout: Duration::from_millis(socket_timeout_millis) / 4,
            use_host_names: settings.get_boolean("dfs.client.use.datanode.hostname", false),
        }
    }

    pub(super) fn list_nodes(&self) -> Vec<DataNode> {
        let mut nodes = lock(&self.nodes);
        nodes.retain(|(_, excluded_at)| excluded_at.elapsed() < EXCLUSION_DURATION);
        nodes.iter().map(|(node, _)| node.clone()).collect()
    }

    pub(super) fn clear(&self) {
        lock(&self.nodes).clear();
    }

    /// Probes each of `nodes`, excludes the unresponsive ones, and returns the address of one of those.
    pub(super) async fn probe_nodes(&self, nodes: Vec<DataNode>) -> Option<String> {
        let mut failed_address = None;
        for node in nodes {
            let host = if self.use_host_names { &node.id.host_name } else { &node.id.ip_address };
            let address = format!("{host}:{}", node.id.transfer_port);
            if matches!(tokio::time::timeout(self.probe_timeout, probe_node(&address)).await, Ok(Ok(()))) {
                continue;
            }
            if !self.list_nodes().contains(&node) {
                log::info!("the data node {address} is unresponsive; excluding it from new blocks");
                lock(&self.nodes).push((node, Instant::now()));
            }
            failed_address = Some(address);
        }
        failed_address
    }
}

/// Half-closes a connection to `address` and waits for the peer to close it, as a live data node does if it gets no
/// request. A successful `connect` is not enough: the kernel accepts connections for a frozen process too.
async fn probe_node(address: &str) -> io::Result<()> {
    let mut stream = TcpStream::connect(address).await?;
    stream.shutdown().await?;
    stream.read(&mut [0]).await.map(drop)
}
