//! Converts the HDFS client's errors to single-line I/O errors, without their Java stack traces.

use std::io::{self, ErrorKind};

use hdfs_native::HdfsError;

pub(super) fn to_io_error(error: HdfsError) -> io::Error {
    let (kind, message) = match error {
        HdfsError::FileNotFound(message) => (ErrorKind::NotFound, format!("not found: {message}")),
        HdfsError::AlreadyExists(message) => (ErrorKind::AlreadyExists, message),
        // The name node returns this error if an ancestor of the path is a file.
        HdfsError::PermissionDenied(message) if message.contains("is not a directory") => {
            (ErrorKind::NotADirectory, message)
        }
        HdfsError::PermissionDenied(message) => (ErrorKind::PermissionDenied, message),
        HdfsError::RPCError(class, message) | HdfsError::FatalRPCError(class, message) => {
            (classify_exception(&class), message)
        }
        HdfsError::DataTransferError(message) if message.starts_with("All DataNodes failed") => {
            (ErrorKind::Other, "all data nodes of a block failed; check that the data nodes are running".into())
        }
        // Discards the kind of `cause`: `UnexpectedEof` here means a lost connection, not the end of a file.
        HdfsError::IOError(cause) => {
            (ErrorKind::Other, format!("the connection to HDFS failed: {cause}; check that its nodes are running"))
        }
        HdfsError::UnsupportedErasureCodingPolicy(_) => {
            (ErrorKind::Other, "a data node is missing, and only Reed-Solomon (RS) erasure codes can be decoded".into())
        }
        HdfsError::UnsupportedFeature(message) if message.contains("encryption zone") => {
            (ErrorKind::Unsupported, "HDFS encryption zones are not supported".into())
        }
        error => (ErrorKind::Other, error.to_string()),
    };
    io::Error::new(kind, message.lines().next().unwrap_or_default().trim_end())
}

/// Whether the same call may succeed once a name node is active again.
pub(super) fn is_transient(error: &HdfsError) -> bool {
    match error {
        HdfsError::IOError(_) => true,
        HdfsError::RPCError(class, _) | HdfsError::FatalRPCError(class, _) => {
            [".StandbyException", ".RetriableException", ".ObserverRetryOnActiveException"]
                .iter()
                .any(|name| class.ends_with(name))
        }
        _ => false,
    }
}

/// Whether rewriting the file may succeed after `error`.
pub(super) fn is_retryable_write_error(error: &io::Error) -> bool {
    !matches!(error.kind(), ErrorKind::NotFound | ErrorKind::PermissionDenied | ErrorKind::QuotaExceeded)
}

fn classify_exception(java_class: &str) -> ErrorKind {
    match java_class.rsplit('.').next() {
        Some("FileNotFoundException") => ErrorKind::NotFound,
        Some("InvalidPathException") => ErrorKind::InvalidFilename,
        Some("ParentNotDirectoryException") => ErrorKind::NotADirectory,
        Some("DSQuotaExceededException" | "NSQuotaExceededException") => ErrorKind::QuotaExceeded,
        _ => ErrorKind::Other,
    }
}
