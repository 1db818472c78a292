//! Name node RPCs that hdfs-native does not expose. The connection is opened lazily.

use std::{
    io,
    net::ToSocketAddrs,
    sync::{Arc, Mutex},
};

use hadoop_native::{
    config::Configuration as HadoopSettings,
    rpc::{RpcConnection, RpcConnectionSettings},
    security::KerberosServerPrincipal,
};
use hdfs_native::{Client, HdfsError, Result};
use mr_io::sync::lock;
use prost::Message;
use tokio::runtime::Handle;

use super::{
    errors::is_transient,
    messages::{
        AddBlockRequest, ConcatRequest, DataNode, FileBlocks, FileInfo, GetBlockLocationsRequest,
        GetBlockLocationsResponse, GetFileInfoRequest, GetFileInfoResponse, REPLICATION_POLICY,
        SetErasureCodingPolicyRequest,
    },
    site::Service,
};

type Rpc = RpcConnection<()>;

pub(super) struct NameNode {
    service: Service,
    settings: HadoopSettings,
    /// The connection of the last response.
    active_connection: Mutex<Option<Arc<Rpc>>>,
}

impl NameNode {
    pub(super) fn new(service: Service, settings: HadoopSettings) -> Self {
        Self { service, settings, active_connection: Mutex::default() }
    }

    pub(super) async fn get_block_locations(&self, path: &str) -> Result<FileBlocks> {
        // The response includes the last block for any requested range.
        let request = GetBlockLocationsRequest { path: path.into(), offset: 0, length: 1 };
        let response: GetBlockLocationsResponse = self.call("getBlockLocations", request).await?;
        Ok(response.blocks)
    }

    pub(super) async fn get_file_info(&self, path: &str) -> Result<FileInfo> {
        let response: GetFileInfoResponse = self.call("getFileInfo", GetFileInfoRequest { path: path.into() }).await?;
        Ok(response.info)
    }

    pub(super) async fn set_replication_policy(&self, directory: &str) -> Result<()> {
        let request = SetErasureCodingPolicyRequest { path: directory.into(), policy: REPLICATION_POLICY.into() };
        self.call("setErasureCodingPolicy", request).await
    }

    /// Allocates the first block of `path`, which `writer` has just created, on nodes other than `nodes_to_exclude`.
    ///
    /// hdfs-native cannot exclude nodes. But the name node treats its subsequent request for a first block as a retry
    /// of this call, and returns the same block.
    pub(super) async fn allocate_first_block(
        &self,
        path: &str,
        writer: &Client,
        nodes_to_exclude: &[DataNode],
    ) -> Result<()> {
        let client_name = get_client_name(writer).ok_or(HdfsError::InternalError("the client has no name".into()))?;
        self.call(
            "addBlock",
            AddBlockRequest { path: path.into(), client_name, excluded_nodes: nodes_to_exclude.into() },
        )
        .await
    }

    /// Moves the blocks of `source` to the end of `target`, and removes `source`.
    pub(super) async fn concat(&self, target: &str, source: &str) -> Result<()> {
        self.call("concat", ConcatRequest { target: target.into(), sources: vec![source.into()] }).await
    }

    /// Uses the open connection, or else tries each name node until one is not a standby.
    async fn call<Response: Message + Default>(&self, method: &str, request: impl Message) -> Result<Response> {
        let request = request.encode_length_delimited_to_vec();
        let send_request = async |rpc: Arc<Rpc>| -> Result<Response> {
            let response = rpc.call(method, &request).await.map_err(|error| HdfsError::from(error.into_error()));
            *lock(&self.active_connection) = (!response.as_ref().is_err_and(is_transient)).then_some(rpc);
            Ok(Response::decode_length_delimited(response?)?)
        };
        let active_connection = lock(&self.active_connection).clone();
        if let Some(rpc) = active_connection.filter(|rpc| rpc.is_alive()) {
            return send_request(rpc).await;
        }
        let mut result = Err(io::Error::other("no name node is configured").into());
        for address in self.resolve_addresses()? {
            result = async { send_request(Arc::new(self.connect(&address).await?)).await }.await;
            if !result.as_ref().is_err_and(is_transient) {
                break;
            }
        }
        result
    }

    fn resolve_addresses(&self) -> io::Result<Vec<String>> {
        let Service { name, name_nodes, .. } = &self.service;
        if !self.settings.get_boolean(&format!("dfs.client.failover.resolve-needed.{name}"), false) {
            return Ok(name_nodes.clone());
        }
        // One host name resolves to several name nodes.
        let mut addresses = Vec::new();
        for name_node in name_nodes {
            addresses.extend(name_node.to_socket_addrs()?.map(|address| address.to_string()));
        }
        Ok(addresses)
    }

    /// Authenticates as hdfs-native does: with a task's delegation token, with Kerberos, or by user name.
    async fn connect(&self, address: &str) -> Result<Rpc> {
        let server_principal = match self.settings.get("dfs.namenode.kerberos.principal") {
            Some(principal) => KerberosServerPrincipal::Configured(principal.into()),
            None => {
                let pattern = self.settings.get("dfs.namenode.kerberos.principal.pattern");
                KerberosServerPrincipal::Pattern(pattern.unwrap_or("*").into())
            }
        };
        let connection_settings = RpcConnectionSettings {
            protocol: "org.apache.hadoop.hdfs.protocol.ClientProtocol",
            token_kind: "HDFS_DELEGATION_TOKEN",
            token_service: &format!("ha-hdfs:{}", self.service.name),
            token_service_aliases: &[self.settings.token_service(address), address.into()],
            server_principal: Some(server_principal),
            effective_user: None,
            auth: None,
            token: None,
        };
        Ok(Rpc::connect(address, connection_settings, None, &self.settings, &Handle::current()).await?)
    }
}

/// Returns the lease holder name of `client`. hdfs-native exposes it only in the `Debug` output.
fn get_client_name(client: &Client) -> Option<String> {
    let text = format!("{client:?}");
    let (_, rest) = text.split_once("client_name: \"")?;
    Some(rest.split_once('"')?.0.into())
}

#[test]
fn client_name_is_in_debug_output() {
    let client = hdfs_native::ClientBuilder::new().with_url("hdfs://localhost:1").build().unwrap();
    assert!(get_client_name(&client).unwrap().starts_with("hdfs_native_client-"));
}
