use std::{ffi::OsString, sync::Barrier, thread};

use anyhow::Result;
use mr_io::fs::FileSet;

use super::{FinalOutput, OutputCommitter, OutputSettings, PartLimits, TempDirectory};
use crate::{
    input::listing::list_with_defaults,
    paths::{
        job_file_names::{PartName, TaskKind},
        resolver::PathResolver,
        test_directory::{TestDirectory, assert_error_contains},
    },
};

const COMMITTED_FILES: &str = "_SUCCESS part-r-00000";

/// Returns the uncommitted output of a job that has read `inputs` and written `text`.
fn stage_output_with_inputs(inputs: &[OsString], settings: &OutputSettings, text: &str) -> Result<OutputCommitter> {
    let inputs = list_with_defaults(inputs)?;
    let find_read_file = |files: &FileSet| {
        inputs
            .iter()
            .find(|input| files.find_by_id(input.id()).next().is_some())
            .map(|input| format!("the input {input}"))
    };
    let output = OutputCommitter::prepare(settings, &PathResolver::default(), &find_read_file)?;
    let mut part = output.create_part("part-r-00000", None, PartLimits::default())?;
    part.write(text.as_bytes())?;
    assert_eq!(part.finish()?, text.len() as u64);
    Ok(output)
}

fn stage_output(settings: &OutputSettings, text: &str) -> Result<OutputCommitter> {
    stage_output_with_inputs(&[], settings, text)
}

fn validate_output(settings: &OutputSettings) -> Result<()> {
    super::validate_settings(settings, &PathResolver::default())
}

fn build_settings(directory: &TestDirectory, path: &str) -> OutputSettings {
    OutputSettings::new(directory.path(path))
}

fn with_overwrite(settings: OutputSettings) -> OutputSettings {
    OutputSettings { overwrite: true, ..settings }
}

#[test]
fn named_outputs_are_written_concurrently_and_can_be_overwritten() {
    let directory = TestDirectory::new(&[]);
    let output =
        OutputCommitter::prepare(&build_settings(&directory, "@out"), &PathResolver::default(), &|_| None).unwrap();
    let create_part = |name| {
        let name =
            PartName { output: name, ..PartName { output: "part", task: Some(TaskKind::Map), number: 1, suffix: "" } }
                .to_string();
        output.create_part(&name, None, PartLimits::default())
    };
    assert_error_contains(create_part("../escaped"), "not the name of a part file");
    let parts = thread::scope(|scope| {
        ["a", "b2"].map(|name| scope.spawn(move || create_part(name))).map(|handle| handle.join())
    });
    for part in parts {
        part.unwrap().unwrap().finish().unwrap();
    }
    output.commit().unwrap();
    assert_eq!(directory.list_names("out"), "_SUCCESS a-m-00001 b2-m-00001");
    stage_output(&with_overwrite(build_settings(&directory, "@out")), "new").unwrap().commit().unwrap();
    assert_eq!(directory.list_names("out"), COMMITTED_FILES);
}

#[test]
fn output_is_visible_only_after_commit() {
    for (paths, output) in [(&[][..], "@a/b/out"), (&["a/b/out/"], "@a/b/out/"), (&["a/b/"], "@a/x/../b/out/.")] {
        let directory = TestDirectory::new(paths);
        let output = stage_output(&build_settings(&directory, output), "new").unwrap();
        assert!(!directory.root.join("a/b/out/part-r-00000").exists().unwrap());
        output.commit().unwrap();
        assert_eq!(
            [directory.list_names("a"), directory.list_names("a/b"), directory.list_names("a/b/out")],
            ["b", "out", COMMITTED_FILES]
        );
        assert_eq!(directory.read("a/b/out/part-r-00000"), "new");
    }
}

#[test]
fn temp_directory_removes_stale_directories_and_is_removed_on_drop() {
    let directory = TestDirectory::new(&[".mr-staging-1.lock", ".mr-staging-1/new/step/part-r-00000"]);
    let [first, second] = [(); 2].map(|()| TempDirectory::create_in(&directory.root).unwrap());
    assert!(
        [&first, &second].iter().all(|temp_directory| directory
            .root
            .with_path(temp_directory.path())
            .exists()
            .unwrap())
    );
    drop((first, second));
    assert_eq!(directory.list_names(""), "");
}

#[test]
fn uncommitted_output_is_removed_on_drop() {
    let directory = TestDirectory::new(&["out/_SUCCESS", "out/part-r-00000"]);
    drop(stage_output(&build_settings(&directory, "@a/b/out"), "new").unwrap());
    drop(stage_output(&with_overwrite(build_settings(&directory, "@out")), "new").unwrap());
    assert_eq!([directory.list_names(""), directory.read("out/part-r-00000")], ["out", "out/part-r-00000"]);
}

#[test]
fn overwrite_replaces_previous_job_output() {
    let directory =
        TestDirectory::new(&["out/_SUCCESS", "out/._SUCCESS.crc", "out/part-00001.gz", "out/.part-00001.gz.crc"]);
    assert_error_contains(validate_output(&build_settings(&directory, "@out")), "replace it with --overwrite");
    stage_output(&with_overwrite(build_settings(&directory, "@out")), "new").unwrap().commit().unwrap();
    assert_eq!([directory.list_names(""), directory.list_names("out")], ["out", COMMITTED_FILES]);
}

#[test]
fn overwrite_rejects_inputs_and_unrelated_files() {
    for (path, inputs, output, expected_message) in [
        ("out/thesis.doc", &[][..], "@out", "contains thesis.doc"),
        ("out/part-r-00000.txt", &[], "@out", "not a job's output"),
        ("out/part-r-00000/a", &[], "@out", "not a job's output"),
        ("out/part-r-00000", &["@out"], "@out", "contains the input"),
        ("out/part-00000", &[], "@out", "has no _SUCCESS"),
        ("out", &[], "@out", "not a directory"),
        ("out", &[], "@out/sub", "not a directory"),
    ] {
        let directory = TestDirectory::new(&[path]);
        let inputs = directory.paths(inputs);
        assert_error_contains(
            stage_output_with_inputs(&inputs, &with_overwrite(build_settings(&directory, output)), "new"),
            expected_message,
        );
        let final_output = Some(FinalOutput { path: directory.path(output), overwrite: true });
        assert_error_contains(
            stage_output_with_inputs(
                &inputs,
                &OutputSettings { final_output, ..build_settings(&directory, "@first") },
                "new",
            ),
            expected_message,
        );
        assert_eq!([directory.list_names(""), directory.read(path)], ["out", path]);
    }
}

#[test]
fn commit_revalidates_target_directory() {
    let directory = TestDirectory::new(&["out/_SUCCESS", "out/part-r-00000"]);
    let output = stage_output(&with_overwrite(build_settings(&directory, "@out")), "new").unwrap();
    directory.write("out/thesis.doc", b"");
    assert_error_contains(output.commit(), "thesis.doc");
    assert_eq!([directory.list_names(""), directory.list_names("out")], ["out", "_SUCCESS part-r-00000 thesis.doc"]);
}

#[test]
fn exactly_one_concurrent_commit_succeeds() {
    let (directory, barrier) = (TestDirectory::new(&[]), Barrier::new(3));
    let stage_and_commit = |text: &'static str| {
        let output = stage_output(&build_settings(&directory, "@a/out"), text);
        barrier.wait();
        output.unwrap().commit().ok().map(|()| text)
    };
    let outcomes = thread::scope(|scope| {
        ["x", "y", "z"].map(|text| scope.spawn(move || stage_and_commit(text))).map(|handle| handle.join().unwrap())
    });
    assert_eq!(outcomes.into_iter().flatten().collect::<Vec<_>>(), [directory.read("a/out/part-r-00000")]);
    assert_eq!(directory.list_names("a"), "out");
}

#[test]
fn overwrite_preserves_output_of_concurrent_job() {
    for paths in [&[][..], &["out/_SUCCESS", "out/part-r-00000"]] {
        let directory = TestDirectory::new(paths);
        let [first, second] =
            ["x", "y"].map(|text| stage_output(&with_overwrite(build_settings(&directory, "@out")), text));
        first.unwrap().commit().unwrap();
        // Where the commit is in place, as on Windows, the second job is rejected when it starts.
        assert_error_contains(second.and_then(OutputCommitter::commit), "another job");
        assert_eq!([directory.list_names(""), directory.read("out/part-r-00000")], ["out", "x"]);
    }
}

#[test]
fn crash_between_renames_is_rolled_back() {
    let stale_paths = [".mr-staging-1.lock", ".mr-staging-1/old/out/part-r-00000"];
    let directory = TestDirectory::new(&[stale_paths[0], stale_paths[1], ".mr-staging-1/new/_SUCCESS"]);
    assert_error_contains(validate_output(&build_settings(&directory, "@out")), "already exists");
    assert_eq!([directory.list_names(""), directory.read("out/part-r-00000")], ["out", stale_paths[1]]);

    // After the second rename the previous output is obsolete, even if the user has removed the new one.
    let directory = TestDirectory::new(&stale_paths);
    validate_output(&build_settings(&directory, "@out")).unwrap();
    assert_eq!(directory.list_names(""), "");
}

#[test]
fn crash_during_in_place_commit_is_recovered() {
    // `S` is the staging directory. The previous output has part 0, and the new one part 1.
    for (state, part) in [
        ("S/new/_SUCCESS S/new/part-00001 S/old/_SUCCESS part-00000", "part-00000"),
        ("S/arriving/_SUCCESS part-00001 named-m-00001 S/old/_SUCCESS S/old/part-00000", "part-00000"),
        ("S/arriving/ _SUCCESS part-00001 S/old/_SUCCESS S/old/part-00000", "part-00001"),
    ] {
        let state = format!("S/ S.lock {state}").replace("S/", ".mr-staging-in-place/");
        let state = state.replace("S.lock", ".mr-staging-in-place.lock");
        let directory = TestDirectory::new(&state.split(' ').collect::<Vec<_>>());
        validate_output(&with_overwrite(build_settings(&directory, "@"))).unwrap();
        assert_eq!(directory.list_names(""), format!("_SUCCESS {part}"));
    }
}

#[cfg(unix)]
#[test]
fn commit_preserves_symlink_and_directory_permissions() {
    use std::{fs, os::unix::fs::PermissionsExt};

    let directory = TestDirectory::local(&["real/", "usual/"]);
    let get_mode = |name: &str| fs::metadata(directory.root.path.join(name)).unwrap().permissions().mode() & 0o777;
    fs::set_permissions(directory.root.path.join("real"), PermissionsExt::from_mode(0o710)).unwrap();
    directory.create_symlink("link", "real");
    let output = stage_output(&build_settings(&directory, "@link"), "new").unwrap();
    assert!(directory.list_names("").split(' ').take(2).all(|staging| get_mode(staging) & 0o077 == 0));
    output.commit().unwrap();
    stage_output(&build_settings(&directory, "@fresh"), "new").unwrap().commit().unwrap();
    assert_eq!(
        (&*directory.list_names("real"), get_mode("real"), get_mode("fresh")),
        (COMMITTED_FILES, 0o710, get_mode("usual"))
    );
}
