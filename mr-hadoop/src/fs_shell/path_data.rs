//! A path as a command processes it, after FsShell's `PathData`.

use std::{
    fmt::{self, Display, Write},
    io::{self, ErrorKind},
    path::Path,
};

use anyhow::{Error, Result, anyhow};
use mr_io::fs::{Access, FileAttributes, FileKind, FsPath, OpenedFile, path_text::normalize_path};

pub(super) const NOT_FOUND: &str = "No such file or directory";
pub(super) const FILE_EXISTS: &str = "File exists";
pub(super) const IS_DIRECTORY: &str = "Is a directory";
pub(super) const NOT_DIRECTORY: &str = "Is not a directory";

#[derive(Clone)]
pub(super) struct PathData {
    /// The path in the form in which the user specified it: relative, absolute or a URI.
    pub text: String,
    /// Absolute and normalized.
    pub location: FsPath,
    /// `None` if the path did not exist when it was looked up.
    pub attributes: Option<FileAttributes>,
}

impl PathData {
    pub fn look_up_path(text: impl Into<String>, location: &FsPath) -> Result<Self> {
        let location = location.with_path(normalize_path(&location.to_absolute()?));
        let mut item = Self { text: text.into(), location, attributes: None };
        match item.location.file_system.get_attributes(&item.location.path) {
            Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {}
            result => item.attributes = Some(result.map_err(|error| item.convert_error(error))?),
        }
        Ok(item)
    }

    /// Looks up a path on the local file system. `text` is neither a glob nor percent-encoded.
    pub fn look_up_local_path(text: &str) -> Result<Self> {
        let path = mr_io::fs::uri::parse_local_path(text);
        anyhow::ensure!(!path.as_os_str().is_empty(), "Can not create a Path from an empty string");
        Self::look_up_path(path.to_string_lossy(), &FsPath::local(&path))
    }

    pub fn look_up_child(&self, name: &str) -> Result<Self> {
        Self::look_up_path(self.format_child(name), &self.location.join(name))
    }

    pub fn format_child(&self, name: &str) -> String {
        match &*self.text {
            "." => name.into(),
            text if text.ends_with('/') => format!("{text}{name}"),
            text => format!("{text}/{name}"),
        }
    }

    /// Empty for the root.
    pub fn file_name(&self) -> String {
        self.location.path.file_name().unwrap_or_default().to_string_lossy().into_owned()
    }

    pub fn exists(&self) -> bool {
        self.attributes.is_some()
    }

    pub fn is_directory(&self) -> bool {
        self.has_kind(FileKind::Directory)
    }

    pub fn has_kind(&self, kind: FileKind) -> bool {
        self.attributes.as_ref().is_some_and(|attributes| attributes.status.kind == kind)
    }

    /// Returns the attributes, or an error if the path does not exist.
    pub fn require_attributes(&self) -> Result<&FileAttributes> {
        self.attributes.as_ref().ok_or_else(|| self.error(NOT_FOUND))
    }

    /// Whether the text can only name a directory, as `new/` does.
    pub fn has_directory_syntax(&self) -> bool {
        matches!(self.text.rsplit(std::path::is_separator).next(), Some("" | "." | ".."))
    }

    pub fn get_parent(&self) -> FsPath {
        self.location.with_path(self.location.path.parent().unwrap_or(&self.location.path))
    }

    /// Returns an error unless the directory that would contain a new file at this path exists.
    pub fn require_parent(&self) -> Result<()> {
        if !self.has_directory_syntax() && self.get_parent().exists()? {
            return Ok(());
        }
        match format!("{}{}", get_uri_prefix(&self.location), encode_uri_path(&self.location.path)) {
            uri if uri == self.text => Err(self.error(NOT_FOUND)),
            uri => Err(self.error(format_args!("{NOT_FOUND}: `{uri}'"))),
        }
    }

    pub fn open(&self) -> Result<OpenedFile> {
        if self.require_attributes()?.status.kind == FileKind::Directory {
            return Err(self.error(IS_DIRECTORY));
        }
        self.location.file_system.open(&self.location.path).map_err(|error| self.convert_error(error))
    }

    /// The key by which Hadoop orders paths: it compares their URIs as Java strings.
    pub fn get_sort_key(&self) -> Vec<u16> {
        encode_uri_path(&self.location.path).encode_utf16().collect()
    }

    /// Returns an error in the format of Hadoop's `PathIOException`.
    pub fn error(&self, message: impl Display) -> Error {
        format_path_error(&self.text, message)
    }

    /// Adds the path to `error`, unless it has one of Hadoop's messages, which name a path and are printed unchanged.
    pub fn convert_error(&self, error: io::Error) -> Error {
        use ErrorKind::{NotADirectory, PermissionDenied, QuotaExceeded};
        match error.kind() {
            NotADirectory | PermissionDenied | QuotaExceeded if error.raw_os_error().is_none() => error.into(),
            _ => self.error(error),
        }
    }
}

impl Display for PathData {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.text)
    }
}

pub(super) fn format_path_error(path: &str, message: impl Display) -> Error {
    anyhow!("`{path}': {message}")
}

/// Formats `location` as Hadoop's `Path` does: `hdfs://host:8020/a` or `file:/a`.
pub(super) fn format_qualified_path(location: &FsPath) -> String {
    format!("{}{}", get_uri_prefix(location), format_uri_path(&location.path))
}

fn get_uri_prefix(location: &FsPath) -> &str {
    if location.is_hdfs() { location.file_system.prefix() } else { "file:" }
}

/// Formats `path` with `/` as the separator on every platform.
pub(super) fn format_slash_path(path: &Path) -> String {
    path.to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/")
}

/// Formats an absolute `path` as the path of a URI, in which a slash precedes a Windows drive.
pub(super) fn format_uri_path(path: &Path) -> String {
    let text = format_slash_path(path);
    if text.starts_with('/') { text } else { format!("/{text}") }
}

/// Percent-encodes the characters that `java.net.URI` does not allow in a path.
fn encode_uri_path(path: &Path) -> String {
    let mut encoded_path = String::new();
    for character in format_uri_path(path).chars() {
        if character.is_control() || character.is_whitespace() || "\"#%<>?[\\]^`{|}".contains(character) {
            for byte in character.encode_utf8(&mut [0; 4]).bytes() {
                write!(encoded_path, "%{byte:02X}").expect("writing to a string does not fail");
            }
        } else {
            encoded_path.push(character);
        }
    }
    encoded_path
}

/// Creates `directory` and its missing ancestors. Other processes may create them concurrently.
pub(super) fn create_directories(directory: &FsPath) -> io::Result<()> {
    let try_create = || directory.file_system.create_directory(&directory.path, Access::Default);
    let result = match (try_create(), directory.path.parent()) {
        (Err(error), Some(parent)) if error.kind() == ErrorKind::NotFound => {
            create_directories(&directory.with_path(parent)).and_then(|()| try_create())
        }
        (result, _) => result,
    };
    let Err(error) = result else { return Ok(()) };
    let Ok((existing_ancestor, missing_suffix)) = directory.split_at_missing_component() else { return Err(error) };
    let is_directory = existing_ancestor.file_system.get_status(&existing_ancestor.path)?.kind == FileKind::Directory;
    let message = match (is_directory, missing_suffix.as_os_str().is_empty()) {
        (true, true) => return Ok(()),
        (false, true) if !directory.is_hdfs() => {
            format!("Destination exists and is not a directory: {existing_ancestor}")
        }
        (false, false) if !directory.is_hdfs() => {
            format!("Parent path is not a directory: {}", format_qualified_path(&existing_ancestor))
        }
        _ => return Err(error),
    };
    Err(io::Error::new(ErrorKind::NotADirectory, message))
}

/// Whether `name` is `.NAME.crc`, in which Hadoop's local file system stores the checksums of `NAME`.
pub(super) fn is_checksum_name(name: &str) -> bool {
    name.starts_with('.') && name.ends_with(".crc")
}

/// Removes the checksum file of a local file that was replaced or removed. A stale one makes Hadoop's reads fail.
pub(super) fn remove_checksum_file(file: &FsPath) {
    if let Some(name) = file.path.file_name().filter(|_| !file.is_hdfs()) {
        let _ = file.file_system.remove_file(&file.path.with_file_name(format!(".{}.crc", name.display())));
    }
}
