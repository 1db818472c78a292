//! A directory for one test, and the commands that run in it.

use std::{
    env,
    ffi::OsStr,
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use itertools::Itertools;
use tempfile::TempDir;

use crate::{BIN_DIRECTORY, Outcome, Run, archive, get_project_directory};

/// Prepended to every script. `put FILE FORMAT` runs `printf FORMAT` into `FILE`, and creates its parent directory.
const PRELUDE: &str = r#"set -eo pipefail; put() { mkdir -p -- "$(dirname -- "$1")"; printf -- "$2" >"$1"; }"#;

/// The timeout after which a command counts as hung and is killed.
#[cfg(any(unix, feature = "emulated"))]
pub(crate) const TIMEOUT_SECONDS: u32 = 600;

pub struct Sandbox {
    working_directory: TempDir,
    temp_directory: TempDir,
}

impl Default for Sandbox {
    fn default() -> Self {
        Self {
            working_directory: TempDir::with_prefix("mr-test-").unwrap(),
            temp_directory: TempDir::with_prefix("mr-test-").unwrap(),
        }
    }
}

impl Sandbox {
    /// A sandbox in which `script` has run.
    #[track_caller]
    pub fn from_script(script: &str) -> Self {
        let sandbox = Self::default();
        sandbox.run_script(script).assert_success();
        sandbox
    }

    pub fn path(&self, path: impl AsRef<Path>) -> PathBuf {
        self.working_directory.path().join(path)
    }

    pub fn write(&self, path: impl AsRef<Path>, bytes: impl AsRef<[u8]>) {
        let path = self.path(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, bytes).unwrap();
    }

    #[track_caller]
    pub fn read(&self, path: &str) -> String {
        fs::read_to_string(self.path(path)).unwrap()
    }

    /// The names in a directory, sorted and joined by spaces.
    #[track_caller]
    pub fn list_names(&self, directory: &str) -> String {
        list_file_names(&self.path(directory)).join(" ")
    }

    /// The text of each part file of a finished output, decompressed.
    #[track_caller]
    pub fn read_parts(&self, directory: &str) -> Vec<String> {
        let directory = self.path(directory);
        assert!(directory.join("_SUCCESS").exists(), "{} has no _SUCCESS", directory.display());
        let read_text = |name: String| {
            let bytes = fs::read(directory.join(&name)).unwrap();
            String::from_utf8(match name.split_once('.') {
                Some((_, suffix)) => archive::decompress(suffix, &bytes),
                None => bytes,
            })
        };
        list_file_names(&directory)
            .into_iter()
            .filter(|name| name.starts_with("part-"))
            .map(read_text)
            .try_collect()
            .unwrap()
    }

    /// Asserts that the sandbox contains exactly `names`, and that no temporary file remains.
    #[track_caller]
    pub fn assert_entries(&self, names: &str) {
        assert_eq!(self.list_names("."), names);
        assert_eq!(list_file_names(self.temp_directory.path()), [""; 0]);
    }

    /// A command that runs `program` in this directory, with the jobs and the project's scripts on `PATH`.
    pub fn create_command(&self, program: impl AsRef<OsStr>) -> Command {
        let path = env::var_os("PATH").unwrap_or_default();
        let path =
            [BIN_DIRECTORY.clone(), get_project_directory().join("scripts")].into_iter().chain(env::split_paths(&path));
        let is_windows_pipeline = cfg!(windows) && program.as_ref() == "run-pipeline.sh";
        let mut command = if is_windows_pipeline {
            Command::new(get_project_directory().join("scripts/run-pipeline.cmd"))
        } else {
            Command::new(program)
        };
        command.current_dir(self.working_directory.path()).env("PATH", env::join_paths(path).unwrap());
        command.env(if cfg!(windows) { "TMP" } else { "TMPDIR" }, self.temp_directory.path());
        command.env("MR_BIN_DIR", &*BIN_DIRECTORY).env("PROJECT", get_project_directory());
        command.env_remove("RUST_LOG").env_remove("RUST_BACKTRACE").env_remove("HADOOP_CONF_DIR");
        command.env_remove("HADOOP_HOME").env_remove("MR_DFS_MODE").env_remove("MR_HADOOP_JOB_OPTIONS");
        command.env_remove("MR_HADOOP_REPORT_DIR").env_remove("MR_LOG_FORMAT");
        // `mr-hadoop` must not touch the user's own data directory.
        command.env("MR_DFS_ROOT", self.temp_directory.path().join("dfs"));
        command.env("MR_HADOOP_DIR", self.temp_directory.path().join("mr-hadoop"));
        #[cfg(unix)]
        configure_signals(&mut command);
        command
    }

    /// Parses `line` into a command by splitting at whitespace. It may start with `env NAME=VALUE...`.
    pub fn parse_command(&self, line: &str) -> Command {
        let mut words = line.trim_start_matches("env ").split_ascii_whitespace();
        let variables = words.take_while_ref(|word| word.contains('=')).collect_vec();
        let mut command = self.create_command(words.next().unwrap());
        command.args(words).envs(variables.iter().filter_map(|variable| variable.split_once('=')));
        command
    }

    pub fn run(&self, line: &str) -> Outcome {
        self.parse_command(line).run()
    }

    /// Runs a bash script, up to its first failure.
    pub fn run_script(&self, script: &str) -> Outcome {
        let full_script = format!("{PRELUDE}\n{script}");
        cfg_select! {
            all(windows, feature = "emulated") => {
                let output = crate::wine::run_script(&mut self.create_command("/bin/bash"), &full_script);
                Outcome::new(Command::new("bash").arg(script), output)
            }
            _ => crate::Run::run(self.create_command("bash").arg("-c").arg(full_script)),
        }
    }
}

#[track_caller]
fn list_file_names(directory: &Path) -> Vec<String> {
    let entries = fs::read_dir(directory).unwrap();
    entries.map(|entry| entry.unwrap().file_name().to_string_lossy().into_owned()).sorted().collect()
}

#[cfg(unix)]
fn configure_signals(command: &mut Command) {
    use std::os::unix::process::CommandExt;

    // SAFETY: these calls are allowed between fork and exec.
    unsafe {
        command.pre_exec(|| {
            libc::alarm(TIMEOUT_SECONDS);
            // A test run in the background starts with these ignored.
            libc::signal(libc::SIGINT, libc::SIG_DFL);
            libc::signal(libc::SIGHUP, libc::SIG_DFL);
            Ok(())
        })
    };
}
