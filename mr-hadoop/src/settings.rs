//! The launcher's settings, which reach the commands of an unedited script through environment variables.

use std::{
    env,
    ffi::OsString,
    fs::{self, File},
    io::{Read, Seek, Write},
    path::{self, Path, PathBuf},
};

use anyhow::{Context, Result};
use mr_core::launcher::{LOG_FORMAT_VARIABLE, LOG4J_FORMAT};
use mr_io::fs::dfs_mode::{self, DfsMode};

const JOB_OPTIONS_VARIABLE: &str = "MR_HADOOP_JOB_OPTIONS";
const REPORT_DIRECTORY_VARIABLE: &str = "MR_HADOOP_REPORT_DIR";
/// The file in the report directory that holds the number of the latest report.
const REPORT_COUNTER_FILE: &str = ".last-report";

/// An environment variable's name and value.
pub type Variable = (&'static str, OsString);

pub struct Settings {
    pub mode: DfsMode,
    /// Options that precede every job's own arguments.
    pub job_options: Vec<String>,
    /// An absolute path.
    pub report_directory: Option<PathBuf>,
}

impl Settings {
    pub fn from_environment() -> Result<Self> {
        let job_options = env::var_os(JOB_OPTIONS_VARIABLE).unwrap_or_default();
        Ok(Self {
            mode: DfsMode::from_env()?.unwrap_or_default(),
            job_options: job_options.to_string_lossy().split_whitespace().map(String::from).collect(),
            report_directory: get_path_variable(REPORT_DIRECTORY_VARIABLE).map(path::absolute).transpose()?,
        })
    }

    /// Returns the variables from which a child process reads these settings.
    pub fn list_variables(&self) -> Result<Vec<Variable>> {
        let mut variables = vec![(dfs_mode::MODE_VARIABLE, self.mode.as_str().into())];
        if self.mode == DfsMode::Emulated {
            variables.push((dfs_mode::ROOT_VARIABLE, dfs_mode::find_root()?.into()));
        }
        if !self.job_options.is_empty() {
            variables.push((JOB_OPTIONS_VARIABLE, self.job_options.join(" ").into()));
        }
        if let Some(directory) = &self.report_directory {
            variables.push((REPORT_DIRECTORY_VARIABLE, directory.into()));
        }
        Ok(variables)
    }

    /// Like [`Self::list_variables`], for a job. Tools such as mrjob parse a job's log in Hadoop's format.
    pub fn list_job_variables(&self) -> Result<Vec<Variable>> {
        let mut variables = self.list_variables()?;
        if env::var_os(LOG_FORMAT_VARIABLE).is_none() {
            variables.push((LOG_FORMAT_VARIABLE, LOG4J_FORMAT.into()));
        }
        Ok(variables)
    }

    /// Returns the options for one run of the job `job_name`. Each call reserves a new report file name.
    pub fn build_job_options(&self, job_name: &str) -> Result<Vec<OsString>> {
        let mut options: Vec<OsString> = self.job_options.iter().map(OsString::from).collect();
        if let Some(directory) = &self.report_directory {
            let path = reserve_report_path(directory, job_name)
                .with_context(|| format!("cannot write a report in {}", directory.display()))?;
            options.extend(["--report".into(), path.into()]);
        }
        Ok(options)
    }
}

/// Returns `None` if the variable `name` is unset or empty.
pub fn get_path_variable(name: &str) -> Option<PathBuf> {
    env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from)
}

/// Returns an unused path such as `003-stream-job.html`. The lock serializes concurrent jobs.
fn reserve_report_path(directory: &Path, job_name: &str) -> Result<PathBuf> {
    fs::create_dir_all(directory)?;
    let counter_path = directory.join(REPORT_COUNTER_FILE);
    let mut counter_file = File::options().read(true).write(true).create(true).truncate(false).open(counter_path)?;
    counter_file.lock()?;
    let mut text = String::new();
    counter_file.read_to_string(&mut text)?;
    let mut report_number: u64 = text.parse().unwrap_or(0);
    loop {
        report_number += 1;
        let path = directory.join(format!("{report_number:03}-{job_name}.html"));
        if !fs::exists(&path)? {
            counter_file.set_len(0)?;
            counter_file.rewind()?;
            write!(counter_file, "{report_number}")?;
            return Ok(path);
        }
    }
}
