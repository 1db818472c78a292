//! A directory for one test: on the test cluster's HDFS if there is one, so that the same tests cover both.

use std::ffi::OsString;

use itertools::Itertools;
use mr_io::fs::{Access, FileKind, FsPath, OpenedFile};
use tempfile::TempDir;

use super::resolver::PathResolver;

pub(crate) struct TestDirectory {
    pub root: FsPath,
    _temp_dir: TempDir,
}

impl TestDirectory {
    /// Creates the files in `paths`, each containing its own path. A path that ends in `/` is a directory.
    pub(crate) fn new(paths: &[&str]) -> Self {
        let mut test_directory = Self::local(&[]);
        if let Ok(cluster) = std::env::var("TEST_CLUSTER_FS") {
            let uri = format!("{cluster}/tmp/{}", test_directory.root.path.file_name().unwrap().display());
            test_directory.root = PathResolver::default().locate(uri).unwrap();
            test_directory.root.file_system.create_directory(&test_directory.root.path, Access::Default).unwrap();
        }
        test_directory.with_entries(paths)
    }

    /// Like [`Self::new`], but always on the local file system.
    pub(crate) fn local(paths: &[&str]) -> Self {
        let temp_dir = TempDir::with_prefix("test-").unwrap();
        Self { root: FsPath::local(temp_dir.path()), _temp_dir: temp_dir }.with_entries(paths)
    }

    fn with_entries(self, paths: &[&str]) -> Self {
        paths.iter().for_each(|path| self.write(path, path.as_bytes()));
        self
    }

    pub(crate) fn write(&self, path: &str, bytes: &[u8]) {
        let file_system = &self.root.file_system;
        for (slash_index, _) in path.match_indices('/') {
            let _ignored_result =
                file_system.create_directory(&self.root.path.join(&path[..slash_index]), Access::Default);
        }
        if !path.ends_with('/') {
            let path = self.root.path.join(path);
            let mut file = file_system.create(&path, false).unwrap();
            file.write_all(bytes).and_then(|()| file.close()).unwrap();
            file_system.complete_files(path.parent().unwrap(), false).unwrap();
        }
    }

    pub(crate) fn read(&self, path: &str) -> String {
        read_text(self.root.file_system.open(&self.root.path.join(path)).unwrap())
    }

    /// The names in a directory, sorted and joined by spaces.
    pub(crate) fn list_names(&self, directory: &str) -> String {
        let directory = self.root.join(directory);
        assert_eq!(directory.get_status().unwrap().unwrap().kind, FileKind::Directory);
        directory.list().unwrap().map(|entry| entry.unwrap().name.into_string().unwrap()).sorted().join(" ")
    }

    /// `text` with each `@` replaced by this directory.
    pub(crate) fn path(&self, text: &str) -> OsString {
        text.replace('@', &format!("{}/", self.root)).into()
    }

    pub(crate) fn paths(&self, texts: &[&str]) -> Vec<OsString> {
        texts.iter().map(|text| self.path(text)).collect()
    }

    #[cfg(unix)]
    pub(crate) fn create_symlink(&self, path: &str, target: &str) {
        std::os::unix::fs::symlink(target, self.root.path.join(path)).unwrap();
    }
}

pub(crate) fn read_text(opened_file: OpenedFile) -> String {
    std::io::read_to_string(opened_file.into_reader()).unwrap()
}

/// Asserts that `result` is an error whose message contains `expected_message`.
#[track_caller]
pub(crate) fn assert_error_contains<T>(result: anyhow::Result<T>, expected_message: &str) {
    let message = format!("{:#}", result.err().expect("expected an error"));
    assert!(message.contains(expected_message), "{message}");
}
