//! The emulated HDFS: confinement to its root directory, and jobs that run on it.

use mr_tests::{Outcome, Sandbox};

/// Runs a bash script in which `fs` is the file system shell, on an emulated HDFS in the sandbox's `dfs` directory.
pub fn run_on_emulated_hdfs(sandbox: &Sandbox, script: &str) -> Outcome {
    let root = sandbox.path("dfs");
    sandbox.run_script(&format!(
        "export MR_DFS_MODE=emulated MR_DFS_ROOT='{}' HADOOP_USER_NAME=alice\nfs() {{ mr-hadoop fs \"$@\"; }}\n{script}",
        root.display()
    ))
}

#[test]
fn parent_components_stop_at_the_root() {
    let sandbox = Sandbox::from_script("put sentinel/file kept; put in new");
    for path in
        ["/../sentinel", "../../../sentinel", "hdfs://localhost:1/../sentinel", "/{..,x}/sent*", "/x/../../sentinel"]
    {
        run_on_emulated_hdfs(&sandbox, &format!("fs -rm -r '{path}'")).assert_failure(&["No such file or directory"]);
    }
    run_on_emulated_hdfs(&sandbox, "fs -put in /../copy; word-count -q /../copy /../../out").assert_success();
    assert_eq!(sandbox.list_names("dfs"), "copy out user");
    assert_eq!(sandbox.read("sentinel/file"), "kept");
    sandbox.assert_entries("dfs in sentinel");
}

#[cfg(unix)]
#[test]
fn absolute_path_of_a_local_file_is_not_resolved_locally() {
    let sandbox = Sandbox::from_script("put sentinel/file kept");
    run_on_emulated_hdfs(&sandbox, r#"fs -rm -r -f "$PWD/sentinel" "$PWD/*"; fs -cat "file://$PWD/sentinel/file""#)
        .assert_stdout("kept");
}

#[cfg(unix)]
#[test]
fn symbolic_links_are_never_followed() {
    let sandbox = Sandbox::from_script(
        "put sentinel/file kept; put in new; chmod 640 sentinel/file; mkdir -p dfs/d; put dfs/in new
        ln -s ../../sentinel dfs/d/directory; ln -s ../../sentinel/file dfs/d/file; ln -s ../../sentinel/new dfs/d/dangling",
    );
    for command in [
        "fs -cat /d/file",
        "fs -cat '/d/dir*/*'",
        "fs -ls -R /d",
        "fs -du -s /d",
        "fs -cp /d /copy",
        "fs -put in /d/directory/new",
        "fs -put -f in /d/file",
        "fs -put in /d/dangling",
        "fs -mkdir -p /d/directory/new",
        "fs -mv /d/directory/file /moved",
        "fs -mv /in /d/directory/new",
        "fs -chmod -R 777 /d",
        "fs -rm /d/directory/file",
        "word-count /d/file -",
        "word-count /d -",
        "word-count /in /d/directory/new",
    ] {
        let outcome = run_on_emulated_hdfs(&sandbox, command);
        assert!(
            !outcome.assert_exit_code(1).assert_stderr_contains("symbolic link").stdout.contains("kept"),
            "{outcome}"
        );
    }
    run_on_emulated_hdfs(&sandbox, "fs -rm -r /d; ls -l sentinel/file | cut -c 1-10")
        .assert_stdout("Deleted /d\n-rw-r-----\n");
    assert_eq!((sandbox.list_names("sentinel"), sandbox.read("sentinel/file")), ("file".into(), "kept".into()));
}

#[test]
fn root_cannot_be_removed() {
    let sandbox = Sandbox::from_script("put dfs/file kept");
    run_on_emulated_hdfs(&sandbox, "fs -rm -r /").assert_failure(&["rm: `/': Input/output error"]);
    assert_eq!(sandbox.read("dfs/file"), "kept");
}

#[test]
fn home_directory_is_created_on_first_use() {
    let mkdir_script = "fs -mkdir /user; fs -mkdir /user/alice; fs -mkdir input";
    for script in [mkdir_script, "fs -ls; fs -mkdir input", "fs -mkdir /user/alice/input"] {
        let sandbox = Sandbox::default();
        run_on_emulated_hdfs(&sandbox, script).assert_stdout("");
        assert_eq!(sandbox.list_names("dfs/user/alice"), "input");
    }
}

#[test]
fn job_reads_and_commits_on_the_emulated_hdfs() {
    let sandbox = Sandbox::from_script("put dfs/user/alice/in/a.txt 'b a b'; put dfs/more/c.txt c");
    let job = "index-step-one -q --reducers 2 'in,hdfs://localhost:1/more/*.txt' /out/index";
    run_on_emulated_hdfs(&sandbox, job).assert_success();
    run_on_emulated_hdfs(&sandbox, job).assert_failure(&["hdfs://localhost:9000/out/index already exists"]);
    run_on_emulated_hdfs(&sandbox, &format!("{job} --overwrite; fs -cat '/out/index/part-*' | sort"))
        .assert_stdout("a--a.txt\t1\nb--a.txt\t2\nc--c.txt\t1\n");
    assert_eq!(sandbox.list_names("dfs/out"), "index");
    run_on_emulated_hdfs(&sandbox, "word-count --overwrite /out/index hdfs://localhost:1/out/index")
        .assert_failure(&["the input"]);
    sandbox.assert_entries("dfs");
}

#[test]
fn error_reports_that_an_input_exists_only_locally() {
    let sandbox = Sandbox::from_script("put books/a.txt a");
    run_on_emulated_hdfs(&sandbox, "word-count books -")
        .assert_failure(&["hdfs://localhost:9000/user/alice/books does not exist", "only on the local file system"]);
    run_on_emulated_hdfs(&sandbox, "word-count -q -fs file:/// books -").assert_stdout("a\t1\n");
    run_on_emulated_hdfs(&sandbox, "MR_DFS_MODE=standalone word-count -q books -").assert_stdout("a\t1\n");
    run_on_emulated_hdfs(&sandbox, "MR_DFS_MODE=emulate word-count books -")
        .assert_failure(&["MR_DFS_MODE", "expected emulated"]);
}

#[test]
fn word_lists_are_local_unless_they_are_uris() {
    let sandbox = Sandbox::from_script("put dfs/in 'a b'; put stop a; put dfs/user/alice/stop b");
    run_on_emulated_hdfs(&sandbox, "word-count -q --stop-words stop /in -").assert_stdout("b\t1\n");
    run_on_emulated_hdfs(&sandbox, "word-count -q --stop-words hdfs:///user/alice/stop /in -").assert_stdout("a\t1\n");
}

#[cfg(unix)]
#[test]
fn streaming_script_receives_hdfs_uris_and_shipped_files() {
    let sandbox = Sandbox::from_script(
        r#"put dfs/in/a.txt 'line\n'; put dfs/lib/remote.txt 'remote\n'; put dfs/lib/cached.txt 'cached\n'
        put local.txt 'local\n'
        put map.sh 'cat - local.txt alias cached; echo "$mapreduce_map_input_file"\n'"#,
    );
    run_on_emulated_hdfs(
        &sandbox,
        "stream-job -files 'local.txt,hdfs:///lib/remote.txt#alias' -cacheFile '/lib/cached.txt#cached' -file map.sh \
            -mapper 'sh map.sh' -reducer cat -input /in -output out
        fs -cat 'out/part-*'",
    )
    .assert_stdout("cached\t\nhdfs://localhost:9000/in/a.txt\t\nline\t\nlocal\t\nremote\t\n");
}

#[test]
fn repeated_put_does_not_duplicate_the_input() {
    let sandbox = Sandbox::from_script("put in/a word");
    run_on_emulated_hdfs(&sandbox, "fs -put in /in; fs -put in /in; word-count /in -")
        .assert_failure(&["subdirectory", "/in/in"]);
    run_on_emulated_hdfs(&sandbox, "word-count -q -D mapred.input.dir.recursive=true /in -").assert_stdout("word\t2\n");
}
