//! Bash for the tests that run under Wine.
//!
//! Many tests set up their files and pipes with a Bash script. Wine has no Bash, so the script runs in the Linux host's
//! Bash, where each job's name is a wrapper that starts the Windows binary under Wine again.

use std::{
    env, fs,
    os::windows::process::ExitStatusExt,
    path::Path,
    process::{Command, ExitStatus, Output, Stdio},
    thread,
    time::Duration,
};

use tempfile::TempDir;

use crate::{get_project_directory, sandbox::TIMEOUT_SECONDS};

/// Runs `script` with the directory and the variables of `bash`, whose program is Linux's Bash.
pub fn run_script(bash: &mut Command, script: &str) -> Output {
    let script_directory = TempDir::with_prefix("mr-script-").unwrap();
    let wrapper_directory = env::var("MR_TEST_WRAPPERS").expect("scripts/test-on.sh sets MR_TEST_WRAPPERS");
    let variables =
        format!("export PATH='{wrapper_directory}':$PATH PROJECT='{}'", to_linux_path(get_project_directory()));
    fs::write(script_directory.path().join("script"), format!("{variables}\n{script}")).unwrap();

    // Wine can start a Linux program, but can neither wait for it nor pass it pipes. So the exit status and the output
    // are returned through files.
    let wrapper = format!(
        "timeout {TIMEOUT_SECONDS} bash $0/script </dev/null >$0/stdout 2>$0/stderr; echo $? >$0/ended; \
         mv $0/ended $0/status"
    );
    bash.args(["-c", &wrapper, &to_linux_path(script_directory.path())]);
    drop(bash.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap());
    let status = loop {
        match fs::read_to_string(script_directory.path().join("status")) {
            Ok(text) => break ExitStatus::from_raw(text.trim().parse().unwrap()),
            Err(_) => thread::sleep(Duration::from_millis(10)),
        }
    };
    let [stdout, stderr] = ["stdout", "stderr"].map(|name| fs::read(script_directory.path().join(name)).unwrap());
    Output { status, stdout, stderr }
}

/// Wine's drive `Z:` is Linux's root.
fn to_linux_path(path: &Path) -> String {
    path.to_str().unwrap().trim_start_matches("Z:").replace('\\', "/")
}
