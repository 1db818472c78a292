//! The settings that can be resolved before a job is defined.

use anyhow::Result;
use mr_io::conf::{Configuration, hadoop_keys as key, hadoop_keys::Keys, variables};

use super::{Resources, create_path_resolver, resolve_resources};
use crate::{
    job::options::Options,
    paths::resolver::{self, PathResolver},
};

pub(crate) struct ToolConfig {
    pub conf: Configuration,
    pub path_resolver: PathResolver,
    pub resources: Resources,
}

impl ToolConfig {
    pub fn from_options(options: &Options) -> Result<Self> {
        let mut conf = options.conf.clone();
        key::sync_aliases(&mut conf);
        if let Some(uri) = &options.default_fs {
            key::set(&mut conf, key::DEFAULT_FS[0], uri);
        }
        resolver::apply_mode_from_env(&mut conf)?;
        variables::expand_settings(&mut conf)?;
        let keys = Keys { conf: &conf, user_key_names: &options.command_line.specified_keys };
        // The notes are discarded, because resolving the job's settings produces them again.
        let resources = resolve_resources(options, &keys, &mut Vec::new())?;
        let path_resolver = create_path_resolver(&keys, &resources)?;
        Ok(Self { path_resolver, resources, conf })
    }
}
