//! The HDFS client's settings: Hadoop's site files, overridden by the job's configuration.
//!
//! hdfs-native's own parser supports neither variables, includes nor `<final>`, and does not trim whitespace.

use std::{collections::HashMap, env, path::PathBuf, sync::OnceLock};

use anyhow::{Context, Result};
use itertools::Itertools;
use mr_io::conf::{Configuration, hadoop_keys, variables, xml_file};

const SITE_FILES: [&str; 4] = ["core-site.xml", "hdfs-site.xml", "yarn-site.xml", "mapred-site.xml"];
const DEFAULT_PORT: u16 = 8020;

pub type ClientSettings = HashMap<String, String>;

static SUBMITTER_SETTINGS: OnceLock<ClientSettings> = OnceLock::new();

/// Makes this task process use `settings`, from the submitting machine, instead of the node's site files.
pub fn override_site_settings(settings: ClientSettings) {
    SUBMITTER_SETTINGS.get_or_init(|| settings);
}

/// Returns the HDFS client's settings, expanded and normalized for hdfs-native.
pub fn read_client_settings(job_conf: &Configuration) -> Result<ClientSettings> {
    let mut merged_conf = Configuration::default();
    for (key, value) in load_site_settings()? {
        hadoop_keys::set(&mut merged_conf, &key, &value);
    }
    for (key, value) in job_conf.iter() {
        // `-fs hdfs:///` refers to the site's name node, so it must not override that setting.
        if !hadoop_keys::DEFAULT_FS.contains(&key) || parse_authority(value).is_some() {
            hadoop_keys::set(&mut merged_conf, key, value);
        }
    }
    let mut settings = ClientSettings::new();
    for (key, value) in merged_conf.iter() {
        if hadoop_keys::is_for_hdfs_client(key) || hadoop_keys::DEFAULT_FS.contains(&key) {
            let value = variables::expand_value(&merged_conf, value).with_context(|| format!("{key}={value}"))?;
            settings.insert(key.into(), normalize_value(key, value.trim()));
        }
    }
    Ok(settings)
}

fn load_site_settings() -> Result<Vec<(String, String)>> {
    if let Some(settings) = SUBMITTER_SETTINGS.get() {
        return Ok(settings.clone().into_iter().collect());
    }
    let get_env_path = |name| env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    let directory = get_env_path("HADOOP_CONF_DIR").or_else(|| Some(get_env_path("HADOOP_HOME")?.join("etc/hadoop")));
    let files = directory.iter().flat_map(|directory| SITE_FILES.map(|name| directory.join(name)));
    xml_file::read_settings(&files.filter(|file| file.exists()).collect_vec(), "the site file")
}

fn normalize_value(key: &str, value: &str) -> String {
    if key.starts_with("dfs.ha.namenodes.") {
        value.split(',').map(str::trim).join(",")
    } else if key.starts_with("dfs.namenode.rpc-address.") {
        add_default_port(value.strip_prefix("hdfs://").unwrap_or(value))
    } else if key == "hadoop.security.authentication" {
        value.to_lowercase()
    } else {
        value.into()
    }
}

/// The resolved authority of an `hdfs://` URI.
#[derive(Debug, PartialEq)]
pub(super) struct Service {
    /// A name service, or `host:port`.
    pub name: String,
    pub is_name_service: bool,
    /// The `host:port` of each name node.
    pub name_nodes: Vec<String>,
}

impl Service {
    /// An empty `authority` selects the default file system.
    pub(super) fn find(authority: &str, settings: &ClientSettings) -> Result<Self> {
        let get_default_authority = || parse_authority(settings.get(hadoop_keys::DEFAULT_FS[0])?);
        let authority = if authority.is_empty() { get_default_authority() } else { Some(authority) }
            .context("no default name node is configured; use hdfs://HOST:PORT/, pass -fs, or set HADOOP_CONF_DIR")?;
        // Hadoop lets a name service have the default port, and no other.
        let name = authority.strip_suffix(&format!(":{DEFAULT_PORT}")).unwrap_or(authority);
        let Some(ids) = settings.get(&format!("dfs.ha.namenodes.{name}")) else {
            let address = add_default_port(authority);
            return Ok(Self { name: address.clone(), is_name_service: false, name_nodes: vec![address] });
        };
        let get_address = |id| settings.get(&format!("dfs.namenode.rpc-address.{name}.{id}")).cloned();
        Ok(Self {
            name: name.into(),
            is_name_service: true,
            name_nodes: ids.split(',').filter_map(get_address).collect(),
        })
    }
}

fn parse_authority(uri: &str) -> Option<&str> {
    uri.trim().strip_prefix("hdfs://")?.split('/').next().filter(|authority| !authority.is_empty())
}

fn add_default_port(authority: &str) -> String {
    // An IPv6 address contains colons, but is enclosed in brackets.
    let has_port = authority.contains(':') && !authority.ends_with(']');
    if has_port { authority.into() } else { format!("{authority}:{DEFAULT_PORT}") }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn port_defaults_to_8020() {
        assert_eq!(add_default_port("localhost"), "localhost:8020");
        assert_eq!(add_default_port("localhost:9000"), "localhost:9000");
        assert_eq!(add_default_port("[::1]"), "[::1]:8020");
        assert_eq!(add_default_port("[::1]:9000"), "[::1]:9000");
    }

    #[test]
    fn name_service_accepts_default_port() {
        let mut job_conf = Configuration::default();
        job_conf.set("fs.default.name", "hdfs://${name}:8020/");
        job_conf.set("name", "ns");
        job_conf.set("dfs.ha.namenodes.ns", " a,\n b ");
        job_conf.set("dfs.namenode.rpc-address.ns.a", "localhost");
        job_conf.set("dfs.namenode.rpc-address.ns.b", " localhost:1 ");
        let settings = read_client_settings(&job_conf).unwrap();
        for authority in ["", "ns", "ns:8020"] {
            let service = Service::find(authority, &settings).unwrap();
            assert_eq!(service.name, "ns");
            assert_eq!(service.name_nodes, ["localhost:8020", "localhost:1"]);
        }
        assert!(!Service::find("ns:9000", &settings).unwrap().is_name_service);
    }
}
