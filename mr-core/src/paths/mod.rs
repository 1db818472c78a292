//! Resolves paths and URIs to file systems, and defines the names of the files that a job writes.

#[cfg(all(test, feature = "hdfs"))]
mod hdfs_recovery_tests;
#[cfg(all(test, feature = "hdfs"))]
mod hdfs_tests;
pub(crate) mod job_file_names;
pub(crate) mod resolver;
pub(crate) mod result_kind;
#[cfg(test)]
pub(crate) mod test_directory;

#[cfg(all(test, not(feature = "hdfs")))]
#[test]
fn hdfs_path_error_reports_disabled_feature() {
    test_directory::assert_error_contains(
        resolver::PathResolver::default().locate("hdfs://localhost/in"),
        "cargo feature \"hdfs\"",
    );
}
