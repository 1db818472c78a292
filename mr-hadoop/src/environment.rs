//! The environment that `exec` and `env` set up.

use std::env;

use anyhow::{Context, Result};
use itertools::Itertools;

use crate::{
    layout, process,
    settings::{Settings, Variable, get_path_variable},
};

/// Scripts and mrjob also find Hadoop through these, so none may still point to a real installation.
const OTHER_HOME_VARIABLES: [&str; 7] = [
    "HADOOP_PREFIX",
    "HADOOP_INSTALL",
    "HADOOP_COMMON_HOME",
    "HADOOP_HDFS_HOME",
    "HADOOP_MAPRED_HOME",
    "HADOOP_YARN_HOME",
    "YARN_HOME",
];

/// Returns the variables with which Hadoop's command names run the launcher with `settings`.
pub fn list_layout_variables(settings: &Settings) -> Result<Vec<Variable>> {
    let home = layout::get_or_create_home()?;
    let mut variables = settings.list_variables()?;

    // The site files of an installed Hadoop name the cluster, and would be lost when `HADOOP_HOME` is replaced.
    if get_path_variable("HADOOP_CONF_DIR").is_none() {
        let conf_directory = get_path_variable("HADOOP_HOME").unwrap_or(home.clone()).join("etc").join("hadoop");
        variables.push(("HADOOP_CONF_DIR", conf_directory.into()));
    }
    variables.push(("HADOOP_HOME", home.clone().into()));
    for name in OTHER_HOME_VARIABLES {
        if env::var_os(name).is_some() {
            variables.push((name, home.clone().into()));
        }
    }

    let mut search_path = vec![home.join("bin"), home.join("sbin")];
    if let Some(inherited_path) = env::var_os("PATH") {
        search_path.extend(env::split_paths(&inherited_path));
    }
    // On Windows the programs in `bin` are copies, which can find the job binaries only through `PATH`.
    search_path.push(process::get_launcher_directory()?);
    let search_path = env::join_paths(search_path.into_iter().unique())
        .with_context(|| format!("cannot add {} to PATH", home.display()))?;
    variables.push(("PATH", search_path));
    Ok(variables)
}
