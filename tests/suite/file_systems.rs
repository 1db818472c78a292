//! File systems other than a plain disk. These tests need root, and mount only in a namespace of their own.

#![cfg(target_os = "linux")]

use mr_tests::{Outcome, Run, SHUFFLE_MEMORY, Sandbox};

/// Runs a Bash script in private mount and PID namespaces, so that its mounts and processes end with it.
pub fn run_in_mount_namespace(sandbox: &Sandbox, script: &str) -> Outcome {
    let mut unshare =
        sandbox.parse_command("unshare --mount --pid --fork --kill-child --mount-proc bash -euo pipefail -c");
    unshare.arg(script).env("LC_ALL", "C").run()
}

/// Shows two file systems under one device number in `in`, and checks that their first files share an inode number.
const SHARED_INODES_SCRIPT: &str = "
    mkdir -p real/a real/b in; mount -t tmpfs none real/a; mount -t tmpfs none real/b
    tee real/a/f real/b/f <<<same >/dev/null; echo one >real/a/g; echo two >real/b/g
    ln real/a/g real/a/twin; ln real/b/g real/b/twin; ln -s f real/a/link
    bindfs real in; test $(stat -c %d:%i in/a/f) = $(stat -c %d:%i in/b/f)";

#[test]
#[ignore = "needs root and bindfs"]
fn files_that_share_an_inode_number_are_all_read_once() {
    let script = format!("{SHARED_INODES_SCRIPT}; kv-text in in/a/f -");
    run_in_mount_namespace(&Sandbox::default(), &script).assert_stdout("one\t2\nsame\t2\ntwo\t2\n");
}

#[test]
#[ignore = "needs root and bindfs"]
fn a_directory_that_shares_an_inode_number_is_neither_a_loop_nor_the_output() {
    let script = "mkdir real in; mount -t tmpfs none real; mkdir real/a real/out
        mount -t tmpfs none real/a; mount -t tmpfs none real/out; echo a >real/a/f; bindfs real in
        test $(stat -c %d:%i in in/a in/out | uniq | wc -l) = 1
        kv-text in in/out; cat in/out/part-*";
    run_in_mount_namespace(&Sandbox::default(), script).assert_stdout("a\t1\n");
}

#[test]
#[ignore = "needs root"]
fn a_file_that_is_mounted_twice_is_two_inputs() {
    let sandbox = Sandbox::from_script("put in/a/f a; mkdir in/b");
    run_in_mount_namespace(&sandbox, "mount --bind in/a in/b; kv-text in -").assert_stdout("a\t2\n");
}

#[test]
#[ignore = "needs setfacl"]
fn output_directory_preserves_its_acl_and_inherits_no_default_acl() {
    for setup_script in [
        "mkdir -m 700 out; setfacl -m u:12345:rwx out",
        "mkdir -m 2750 out; setfacl -m d:u:12345:r-x,d:o::--- out",
        "mkdir -m 750 out; setfacl -m d:u:12345:rwx .",
    ] {
        let sandbox = Sandbox::from_script(&format!("put in a; {setup_script}"));
        let read_acl =
            |path: &str| sandbox.run(&format!("getfacl --numeric {path}")).assert_success().stdout.replace(path, "");
        sandbox.run_script(": >out/probe").assert_success();
        let (directory_acl, new_file_acl) = (read_acl("out"), read_acl("out/probe"));
        sandbox.run("rm out/probe").assert_success();
        for option in ["", "--overwrite"] {
            sandbox.run(&format!("kv-text {option} in out")).assert_success();
            assert_eq!(
                [&read_acl("out"), &read_acl("out/part-r-00000")],
                [&directory_acl, &new_file_acl],
                "{setup_script}"
            );
        }
    }
}

#[test]
#[ignore = "needs root"]
fn output_is_committed_in_place_if_the_group_cannot_be_copied() {
    let script = "put in a; mkdir -m 770 out; chgrp 12345 out
        setpriv --bounding-set=-all --inh-caps=-all kv-text in out; stat -c '%g %a' out; cat out/part-*";
    Sandbox::default().run_script(script).assert_stdout("12345 770\na\t1\n");
}

#[test]
#[ignore = "needs root and overlayfs"]
fn an_output_in_an_overlayfs_lower_layer_is_replaced() {
    let script = "mkdir layers merged; mount -t tmpfs none layers; cd layers; mkdir -p lower/empty upper work
        echo old | kv-text --reducers 2 --counters lower/c.json - lower/out
        mount -t overlay none -o lowerdir=lower,upperdir=upper,workdir=work,redirect_dir=off ../merged; cd ../merged
        for out in out empty; do echo new | kv-text --overwrite --counters c.json - $out; cat $out/part-*; done
        ls -A . out";
    let listing = ".:\nc.json\nempty\nout\n\nout:\n_SUCCESS\npart-r-00000\n";
    run_in_mount_namespace(&Sandbox::default(), script).assert_stdout(&format!("new\t1\nnew\t1\n{listing}"));
}

#[test]
#[ignore = "needs root and bindfs"]
fn active_staging_files_are_preserved_with_mount_local_locks() {
    // The second job also runs as if in a container, where it cannot see the first one's process.
    for second_job in ["kv-text in two/b", "kv-text in real/b", "unshare --pid --fork --mount-proc kv-text in two/b"] {
        let script = format!(
            "mkdir real one two; bindfs real one; bindfs real two; mkfifo gate; echo b >in
            kv-text gate one/a & exec 3>gate
            flock --nonblock two/.mr-staging-*.lock true
            {second_job}; echo a >&3; exec 3>&-; wait $!; cat real/a/part-*
            kv-text gate one/killed & exec 3>gate; kill -9 $!; wait $! || true
            kv-text in two/c; ls -A real | grep -v fuse_hidden"
        );
        run_in_mount_namespace(&Sandbox::default(), &script).assert_stdout("a\t1\na\nb\nc\n");
    }
}

#[test]
#[ignore = "needs root and strace"]
fn default_spill_directory_skips_tmpfs() {
    // The job is opened before the new `/tmp` can hide it.
    let list_spill_directories = |environment: &str| {
        let script = format!(
            "exec 3<$(command -v kv-text); mount -t tmpfs none /tmp; cd /
            seq 30000 | env {environment} strace -f -qq -e trace=open,openat /dev/fd/3 {SHUFFLE_MEMORY}=20000 - - \
                2>&1 >/dev/null | grep O_TMPFILE | cut -d'\"' -f2 | uniq"
        );
        run_in_mount_namespace(&Sandbox::default(), &script)
    };
    list_spill_directories("-u TMPDIR").assert_stdout("/var/tmp\n");
    list_spill_directories("TMPDIR=").assert_stdout("/var/tmp\n");
    list_spill_directories("TMPDIR=/tmp").assert_stdout("/tmp\n");
}

#[test]
#[ignore = "needs strace"]
fn commit_succeeds_if_fsync_is_unsupported() {
    // A part of several megabytes is synced in another way than a small one.
    let sandbox = Sandbox::from_script("seq 700000 >in");
    let run = |error: &str| {
        let strace = format!("strace -f -qq -o trace -e trace=fsync,fdatasync -e inject=fsync,fdatasync:error={error}");
        sandbox.run(&format!("{strace} kv-text --overwrite in out"))
    };
    run("EIO").assert_failure(&["Input/output error"]);
    for error in ["EOPNOTSUPP", "EINVAL", "ENOSYS", "524"] {
        run(error).assert_success();
        assert!(sandbox.read("trace").contains("fdatasync"));
        assert_eq!(sandbox.read_parts("out")[0].lines().count(), 700_000);
    }
}
