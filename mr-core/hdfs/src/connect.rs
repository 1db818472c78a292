//! Resolves and connects to a name node, and fails fast if it is unreachable.

use std::{
    net::ToSocketAddrs,
    path::{Path, PathBuf},
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

use anyhow::{Context, Result, bail};
use hadoop_native::{config::Configuration as HadoopSettings, security::user::User};
use hdfs_native::{ClientBuilder, HdfsError};
use mr_io::{conf::Configuration, platform::mounts::find_default_temp_dir, sync::lock};

use super::{
    HdfsFileSystem,
    connection::{Connection, SHORT_TIMEOUT, with_timeout},
    errors::{is_transient, to_io_error},
    excluded_nodes::ExcludedNodes,
    name_node::NameNode,
    retry_policy::RetryPolicy,
    runtime::ClientRuntime,
    site,
    site::Service,
    write::BackgroundCloser,
};

/// A configuration directory without site files, so that hdfs-native uses only the settings passed to it.
const NO_SITE_FILES: &str = "/dev/null";

/// The cached result of one attempt to connect to a name node.
struct ConnectAttempt {
    authority: String,
    conf: Configuration,
    temp_dir: Option<PathBuf>,
    finished_at: Instant,
    result: Result<Arc<HdfsFileSystem>, String>,
}

impl ConnectAttempt {
    fn has_settings(&self, conf: &Configuration, temp_dir: Option<&Path>) -> bool {
        self.conf.iter().eq(conf.iter()) && self.temp_dir.as_deref() == temp_dir
    }
}

/// Returns the file system at `authority`. Results are cached, so its paths share one connection or one timeout.
///
/// An unreferenced client is evicted by the next call with different settings.
pub fn connect(authority: &str, conf: &Configuration, temp_dir: Option<&Path>) -> Result<Arc<HdfsFileSystem>> {
    static ATTEMPTS: Mutex<Vec<ConnectAttempt>> = Mutex::new(Vec::new());
    let mut attempts = lock(&ATTEMPTS);
    attempts.retain(|attempt| match &attempt.result {
        Ok(file_system) => Arc::strong_count(file_system) > 1 || attempt.has_settings(conf, temp_dir),
        Err(_) => attempt.finished_at.elapsed() < Duration::from_secs(1),
    });
    let matches_request =
        |attempt: &&ConnectAttempt| attempt.authority == authority && attempt.has_settings(conf, temp_dir);
    if let Some(attempt) = attempts.iter().find(matches_request) {
        return attempt.result.clone().map_err(anyhow::Error::msg);
    }
    let result = connect_uncached(authority, conf, temp_dir).map(Arc::new).map_err(|error| format!("{error:#}"));
    attempts.push(ConnectAttempt {
        authority: authority.into(),
        conf: conf.clone(),
        temp_dir: temp_dir.map(PathBuf::from),
        finished_at: Instant::now(),
        result: result.clone(),
    });
    result.map_err(anyhow::Error::msg)
}

fn connect_uncached(authority: &str, conf: &Configuration, temp_dir: Option<&Path>) -> Result<HdfsFileSystem> {
    let mut settings = site::read_client_settings(conf)?;
    let service = Service::find(authority, &settings)?;
    let (prefix, is_name_service) = (format!("hdfs://{}", service.name), service.is_name_service);

    let mut defaults = vec![("ipc.client.connect.timeout", "3000")];
    if !is_name_service {
        // Without a standby, the default of 15 attempts only delays the error by three minutes.
        defaults.extend([("dfs.client.failover.max.attempts", "2"), ("dfs.client.failover.sleep.base.millis", "250")]);
    }
    for (key, value) in defaults {
        settings.entry(key.into()).or_insert_with(|| value.into());
    }
    let runtime = ClientRuntime::start().context("cannot start the HDFS client")?;
    let builder = ClientBuilder::new().with_url(&prefix).with_config_dir(NO_SITE_FILES).with_config(settings.clone());
    let client = builder.with_io_runtime(runtime.handle().clone()).build();
    let client = client.map_err(to_io_error).with_context(|| format!("cannot use {prefix}"))?;

    let settings = HadoopSettings::new(Some(NO_SITE_FILES.into()), Some(settings))?;
    let user = User::get_user_info(None, settings.security_enabled());
    let user = user.effective_user.or(user.real_user).unwrap_or_default();
    let home_directory = format!("{}/{user}", settings.get("dfs.user.home.dir.prefix").unwrap_or("/user")).into();
    let trash_interval = settings.get("fs.trash.interval").and_then(|minutes| minutes.parse::<f64>().ok());
    let is_trash_configured = trash_interval.is_some_and(|minutes| minutes > 0.0);
    let name = service.name.clone();
    let excluded_nodes = ExcludedNodes::new(&settings);
    let read_retry_policy = RetryPolicy::new(&settings);
    let name_node = NameNode::new(service, settings);
    let hdfs =
        Arc::new(Connection { client, name_node, excluded_nodes, read_retry_policy, runtime, is_down: false.into() });
    check_connectivity(&hdfs, &prefix, is_name_service)?;

    let socket_address = if is_name_service { None } else { name.to_socket_addrs().ok().and_then(Iterator::min) };
    let identity = socket_address.map_or(name, |socket_address| socket_address.to_string()).into();
    let temp_dir = temp_dir.map_or_else(find_default_temp_dir, PathBuf::from);
    let closer = BackgroundCloser::new(hdfs.runtime.handle().clone());
    Ok(HdfsFileSystem { hdfs, closer, temp_dir, prefix, identity, user, home_directory, is_trash_configured })
}

/// Fails within seconds for a wrong address. Only a name service, which may be in a failover, is retried.
fn check_connectivity(hdfs: &Connection, prefix: &str, is_name_service: bool) -> Result<()> {
    let mut response = hdfs.runtime.block_on(with_timeout(SHORT_TIMEOUT, hdfs.client.get_file_info("/")));
    if is_name_service && response.as_ref().is_err_and(is_transient) {
        log::info!("waiting for a name node of {prefix} to become active");
        response = hdfs.call_with_retry(async || hdfs.client.get_file_info("/").await);
    }
    let cause = match response {
        Ok(_) => return Ok(()),
        Err(
            auth_error @ (HdfsError::PermissionDenied(_)
            | HdfsError::SASLError(_)
            | HdfsError::GSSAPIError(..)
            | HdfsError::NoSASLMechanism),
        ) => {
            bail!(
                "cannot authenticate to {prefix}: {}; check HADOOP_CONF_DIR and your credentials",
                to_io_error(auth_error)
            )
        }
        Err(HdfsError::IOError(cause)) => cause,
        Err(cause) => to_io_error(cause),
    };
    bail!("cannot reach the name node at {prefix}: {cause}; check its host and RPC port, and that it is running")
}
