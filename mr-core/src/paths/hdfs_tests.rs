//! HDFS-specific tests. On the test cluster, the listing and output tests also run on HDFS.

use std::{
    io::ErrorKind,
    net::TcpListener,
    process::Command,
    time::{Duration, Instant},
};

use mr_io::fs::{FsPath, OpenedFile, dfs_mode::DfsMode};

use super::{
    resolver::PathResolver,
    test_directory::{TestDirectory, assert_error_contains},
};
use crate::{
    input::listing::{Request, list_files, list_with_defaults},
    output::{OutputCommitter, OutputSettings},
};

#[test]
fn closed_port_fails_within_ten_seconds() {
    let closed_address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let start = Instant::now();
    assert_error_contains(
        list_with_defaults(&[format!("hdfs://{closed_address}/a,hdfs://{closed_address}/b").into()]),
        "cannot reach the name node",
    );
    assert!(start.elapsed() < Duration::from_secs(10));
}

#[test]
#[ignore = "needs scripts/with-test-cluster.sh"]
fn equivalent_uris_resolve_to_one_file() {
    let path = TestDirectory::new(&["a"]).root.path.join("a").display().to_string();
    let prefixes = ["hdfs://localhost:8020", "hdfs://127.0.0.1", "hdfs://", "", "../.."];
    let inputs = prefixes.map(|start| format!("{start}{path}").into());
    let path_resolver = &PathResolver::for_mode(DfsMode::Cluster, Default::default()).unwrap();
    let request = Request::new(&inputs, path_resolver);
    assert_eq!(list_files(&request).unwrap().len(), 1);
}

#[test]
#[ignore = "needs scripts/with-test-cluster.sh"]
fn reads_span_block_boundaries_and_stop_at_eof() {
    let (test_directory, mut rng, mut path_resolver) =
        (TestDirectory::new(&[]), fastrand::Rng::with_seed(7), PathResolver::default());
    path_resolver.conf.set("dfs.blocksize", "1m");
    for len in [2 << 20, (2 << 20) + 777] {
        let FsPath { file_system, path } = path_resolver.locate(format!("{}/{len}", test_directory.root)).unwrap();
        let bytes: Vec<u8> = (0..len).map(|_| rng.u8(..)).collect();
        let mut file = file_system.create(&path, true).unwrap();
        bytes.chunks(300_001).try_for_each(|chunk| file.write_all(chunk)).and_then(|()| file.close()).unwrap();
        file_system.complete_files(&test_directory.root.path, true).unwrap();

        assert_eq!(file_system.get_status(&path).unwrap().block_size, Some(1 << 20));
        let Ok(OpenedFile::Remote(file)) = file_system.open(&path) else { panic!("not on HDFS") };
        for start in [1_000_000, 0, len - 1, len] {
            let mut actual = vec![0; len - start];
            file.read_exact_at(&mut actual, start as u64).unwrap();
            assert!(actual == bytes[start..], "{len} {start}");
        }
        assert_eq!(file.read_exact_at(&mut [0; 2], len as u64 - 1).unwrap_err().kind(), ErrorKind::UnexpectedEof);
    }
}

#[test]
#[ignore = "needs scripts/with-test-cluster.sh"]
fn commit_preserves_directory_acl() {
    let test_directory = TestDirectory::new(&["out/"]);
    let run_fs_shell = |arguments: &str, path: &str| {
        let output = Command::new("hadoop")
            .arg("fs")
            .args(arguments.split(' '))
            .arg(test_directory.path(path))
            .output()
            .unwrap();
        assert!(output.status.success(), "{output:?}");
        String::from_utf8(output.stdout).unwrap()
    };
    run_fs_shell("-setfacl -m group::---,other::---,user:guest:r-x,default:user:guest:r-x", "@out");
    let acl_before = run_fs_shell("-getfacl", "@out");

    let output =
        OutputCommitter::prepare(&OutputSettings::new(test_directory.path("@out")), &PathResolver::default(), &|_| {
            None
        })
        .unwrap();
    assert_eq!(test_directory.list_names("out"), "", "it is not filled in place");
    output.commit().unwrap();
    assert_eq!(run_fs_shell("-getfacl", "@out"), acl_before);
    assert!(run_fs_shell("-getfacl", "@out/_SUCCESS").contains("user:guest:r-x"));
}
