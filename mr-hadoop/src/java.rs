//! Runs a user's Java classes on Hadoop's local runner. Only this module needs a JDK and Hadoop's jars.

use std::{
    env,
    ffi::OsString,
    fs, io,
    path::{Path, PathBuf},
    process::{Command, ExitCode},
};

use anyhow::{Context, Result, ensure};
use mr_io::{
    conf::xml_file,
    fs::{
        EmulatedFileSystem,
        dfs_mode::{self, DfsMode},
    },
};

use crate::{
    HADOOP_VERSION, cache, layout, process,
    settings::{Settings, get_path_variable},
};

const POM: &str = include_str!("../java/pom.xml");
const LOG_PROPERTIES: &str = include_str!("../java/log4j.properties");
const LOCAL_RUNNER_SOURCE: &str = include_str!("../java/LocalRunnerProvider.java");
const FILE_SYSTEM_SOURCE: &str = include_str!("../java/DistributedFileSystem.java");

const JDK_ADVICE: &str = "install a JDK (17 or later) and put it on PATH, or set JAVA_HOME";

/// Hadoop loads native code and uses `sun.misc.Unsafe`, about which recent JVMs warn. Older ones lack these options.
const JVM_OPTIONS: [&str; 3] =
    ["-XX:+IgnoreUnrecognizedVMOptions", "--enable-native-access=ALL-UNNAMED", "--sun-misc-unsafe-memory-access=allow"];

/// Downloads the client jars to `lib` in a cache entry, and the examples jar to the entry itself. There it is not on
/// the class path, where it would take precedence over a user's modified copy of an example.
pub fn fetch_jars() -> Result<()> {
    let directory = cache::get_or_create_entry(&get_jars_entry_name(), |directory| {
        let maven = which::which("mvn").ok().context("fetch-jars needs Maven; install it and put mvn on PATH")?;
        cache::write_file(directory, "pom.xml", POM)?;
        eprintln!("mr-hadoop: downloading the client jars of Hadoop {HADOOP_VERSION} with Maven");
        run_tool(Command::new(maven).current_dir(directory).args([
            "--batch-mode",
            "--quiet",
            &format!("-Dhadoop.version={HADOOP_VERSION}"),
            "validate",
        ]))
    })?;
    eprintln!("mr-hadoop: Hadoop's jars are in {}", directory.display());
    Ok(())
}

pub fn run_jar(jar: &Path, args: &[OsString], settings: &Settings) -> Result<ExitCode> {
    let run_jar_args = [&[jar.into()], args].concat();
    run_class("org.apache.hadoop.util.RunJar", &run_jar_args, settings)
}

/// Runs the real examples jar. `args` start with the example's name.
pub fn run_example(args: &[OsString], settings: &Settings) -> Result<ExitCode> {
    run_jar(&find_jars()?.join("hadoop-mapreduce-examples.jar"), args, settings)
}

pub fn run_class(class: &str, args: &[OsString], settings: &Settings) -> Result<ExitCode> {
    // The error for missing jars comes first, because it names both requirements.
    let class_path = build_class_path(settings.mode)?;
    let mut command = Command::new(find_jdk_tool("java")?);
    command.args(JVM_OPTIONS).arg("-cp").arg(class_path);
    // The default is `/tmp/hadoop-USER`, which another user can create first, and then replace a job's jars in it.
    let mut temp_directory_option = OsString::from("-Dhadoop.tmp.dir=");
    temp_directory_option.push(cache::get_path("tmp")?);
    command.arg(temp_directory_option);
    for name in ["HADOOP_OPTS", "HADOOP_CLIENT_OPTS"] {
        command.args(env::var(name).unwrap_or_default().split_whitespace());
    }
    // Java decodes arguments and file names by the locale, which is ASCII in many containers.
    let locale = ["LC_ALL", "LC_CTYPE", "LANG"].into_iter().filter_map(env::var_os).find(|value| !value.is_empty());
    if cfg!(target_os = "linux") && locale.is_none_or(|locale| locale == "C" || locale == "POSIX") {
        command.env("LC_ALL", "C.UTF-8");
    }
    if !settings.job_options.is_empty() || settings.report_directory.is_some() {
        eprintln!("mr-hadoop: note: --trace, --report, --check and --quiet do not apply to Java programs");
    }
    process::replace_process(command.arg(class).args(args).envs(settings.list_variables()?))
}

pub fn build_class_path(mode: DfsMode) -> Result<OsString> {
    let jar_wildcard = find_jars()?.join("lib").join("*");
    let support_directory = get_or_compile_support_classes(&jar_wildcard)?;
    let mut entries = vec![support_directory.join("runner")];
    match mode {
        DfsMode::Emulated => {
            // This creates a missing root with permissions that exclude other users.
            EmulatedFileSystem::open_root(&dfs_mode::find_root()?, "")?;
            entries.push(support_directory.join("emulated"));
        }
        DfsMode::Cluster => {
            let home_conf_directory = || Some(get_path_variable("HADOOP_HOME")?.join("etc").join("hadoop"));
            entries.extend(get_path_variable("HADOOP_CONF_DIR").or_else(home_conf_directory));
        }
        DfsMode::Standalone => {}
    }
    entries.push(jar_wildcard);
    if let Some(user_class_path) = get_path_variable("HADOOP_CLASSPATH") {
        // A script may set this variable to the output of `hadoop classpath` in another mode.
        entries.extend(env::split_paths(&user_class_path).filter(|entry| !entry.starts_with(&support_directory)));
    }
    Ok(env::join_paths(entries)?)
}

fn get_jars_entry_name() -> String {
    format!("jars-{HADOOP_VERSION}")
}

fn find_jars() -> Result<PathBuf> {
    let directory = cache::get_path(&get_jars_entry_name())?;
    ensure!(
        directory.is_dir(),
        "a Java program needs Hadoop's jars; install a JDK (17 or later) and Maven, then run `mr-hadoop fetch-jars`"
    );
    Ok(directory)
}

/// Returns a directory with two class path entries: `runner` selects the local runner, and `emulated` replaces HDFS.
fn get_or_compile_support_classes(jar_wildcard: &Path) -> Result<PathBuf> {
    let checksum = crc32fast::hash([LOG_PROPERTIES, LOCAL_RUNNER_SOURCE, FILE_SYSTEM_SOURCE].concat().as_bytes());
    cache::get_or_create_entry(&format!("classes-{HADOOP_VERSION}-{checksum:08x}"), |directory| {
        let (runner_directory, emulated_directory) = (directory.join("runner"), directory.join("emulated"));
        compile_source(&runner_directory, "LocalRunnerProvider.java", LOCAL_RUNNER_SOURCE, jar_wildcard)?;
        let service_file = "META-INF/services/org.apache.hadoop.mapreduce.protocol.ClientProtocolProvider";
        cache::write_file(&runner_directory, service_file, "mrhadoop.LocalRunnerProvider\n")?;
        cache::write_file(&runner_directory, "log4j.properties", LOG_PROPERTIES)?;

        compile_source(&emulated_directory, "DistributedFileSystem.java", FILE_SYSTEM_SOURCE, jar_wildcard)?;
        let site_settings = [
            ("fs.defaultFS", layout::DEFAULT_FS),
            ("fs.AbstractFileSystem.hdfs.impl", "org.apache.hadoop.hdfs.DistributedFileSystem$FileContextAdapter"),
        ];
        let site_file = xml_file::to_xml(&site_settings.map(|(key, value)| (key.into(), value.into())));
        cache::write_file(&emulated_directory, "core-site.xml", &site_file)?;
        Ok(())
    })
}

fn compile_source(output_directory: &Path, file_name: &str, source: &str, jar_wildcard: &Path) -> Result<()> {
    let source_path = cache::write_file(output_directory, file_name, source)?;
    let mut javac = Command::new(find_jdk_tool("javac")?);
    // The cached classes must also load in the oldest JVM that Hadoop supports.
    javac.args(["--release", "17", "-proc:none", "-nowarn", "-cp"]).arg(jar_wildcard).arg("-d").arg(output_directory);
    run_tool(javac.arg(&source_path)).with_context(|| format!("cannot compile {file_name}; {JDK_ADVICE}"))?;
    // Otherwise `javac -cp $(hadoop classpath)` would find the source.
    Ok(fs::remove_file(source_path)?)
}

/// Searches `JAVA_HOME` first, as Hadoop does. A script may set that variable to a path of another machine.
fn find_jdk_tool(name: &str) -> Result<PathBuf> {
    let java_home_tool = get_path_variable("JAVA_HOME").and_then(|home| which::which(home.join("bin").join(name)).ok());
    java_home_tool
        .or_else(|| which::which(name).ok())
        .with_context(|| format!("a Java program needs {name}; {JDK_ADVICE}"))
}

/// Runs `command` to completion. Its output goes to standard error, so that `$(hadoop classpath)` does not capture it.
fn run_tool(command: &mut Command) -> Result<()> {
    let program = command.get_program().display().to_string();
    let status = command.stdout(io::stderr()).status().with_context(|| format!("cannot run {program}"))?;
    ensure!(status.success(), "{program} failed with {status}");
    Ok(())
}
