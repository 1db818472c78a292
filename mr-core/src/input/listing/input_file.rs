//! The metadata of one input file. A job may have a million, so files share their directory's data.

use std::{
    cmp::Ordering,
    ffi::OsString,
    fmt, io,
    num::NonZeroU64,
    ops::Range,
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::Result;
use mr_io::{
    encoding::ByteStream,
    fs::{FileId, FileKind, FileStatus, FsPath, OpenedFile, path_text::normalize_path},
    platform::files,
};

use super::{labels, labels::STDIN_LABEL};

/// Supplies the bytes of an [`InputFile`] in place of its file system.
pub(crate) trait InputSource: Send + Sync {
    /// Returns a reader that starts at the first byte.
    fn open(&self) -> io::Result<ByteStream>;
}

/// An input directory, or the parent of an input file.
pub(super) struct InputDirectory {
    /// The path as specified by the user.
    pub fs_path: FsPath,
    /// The normalized absolute path.
    pub absolute_path: PathBuf,
    /// The common prefix of its files' URIs.
    sort_key: Vec<u8>,
}

impl InputDirectory {
    pub(super) fn new(fs_path: FsPath) -> Result<Arc<Self>> {
        let absolute_path = normalize_path(&fs_path.to_absolute()?);
        let mut sort_key = fs_path.file_system.prefix().as_bytes().to_vec();
        for component in absolute_path.components().filter(|component| *component != std::path::Component::RootDir) {
            sort_key.push(b'/');
            sort_key.extend(component.as_os_str().as_encoded_bytes());
        }
        sort_key.push(b'/');
        Ok(Arc::new(Self { fs_path, absolute_path, sort_key }))
    }
}

/// A file, a pipe or standard input, not yet opened.
#[derive(Clone)]
pub(crate) struct InputFile {
    /// `None` for standard input, and for a file that exists only as an [`InputSource`].
    directory: Option<Arc<InputDirectory>>,
    label: Box<str>,
    /// The offset in the label at which the path below the directory starts, unless [`OptionalFields`] holds that path.
    path_start: u32,
    id: FileId,
    len: u64,
    block_size: Option<NonZeroU64>,
    is_stream: bool,
    is_link: bool,
    optional_fields: Option<Box<OptionalFields>>,
}

/// Rarely used fields, boxed to keep [`InputFile`] small.
#[derive(Clone, Default)]
struct OptionalFields {
    /// The path below the directory, where the label does not end with it.
    relative_path: Option<OsString>,
    source: Option<Arc<dyn InputSource>>,
    section: Option<Section>,
    /// For a dangling symbolic link, the error of resolving it.
    dangling_link_error: Option<String>,
}

/// The lines of a file that start within a range of bytes: what one task of a cluster reads.
///
/// A non-splittable file belongs to the section that starts at 0.
#[derive(Clone)]
pub(crate) struct Section {
    pub bytes: Range<u64>,
    /// Whether to read only the first block of a non-splittable file.
    pub is_sample: bool,
}

impl InputFile {
    pub(super) fn new(directory: Arc<InputDirectory>, relative_path: OsString, status: FileStatus) -> Self {
        let mut file = Self {
            directory: Some(directory),
            label: labels::escape(&relative_path).into(),
            path_start: 0,
            id: status.id,
            len: status.len,
            block_size: status.block_size.and_then(NonZeroU64::new),
            is_stream: status.kind != FileKind::File,
            is_link: status.is_link,
            optional_fields: None,
        };
        file.set_relative_path(relative_path);
        file
    }

    pub(super) fn stdin() -> Self {
        Self {
            directory: None,
            label: STDIN_LABEL.into(),
            path_start: 0,
            id: FileId::from_name(STDIN_LABEL),
            len: 0,
            block_size: None,
            is_stream: true,
            is_link: false,
            optional_fields: None,
        }
    }

    /// Standard input that carries lines of the file named by `label`, if known.
    pub(crate) fn piped(label: Option<String>) -> Self {
        Self { label: label.as_deref().unwrap_or(STDIN_LABEL).into(), ..Self::stdin() }
    }

    /// A file of `len` bytes that is on no file system.
    pub(crate) fn from_source(label: &str, len: u64, source: Arc<dyn InputSource>) -> Self {
        let mut file =
            Self { label: label.into(), id: FileId::from_name(label), len, is_stream: false, ..Self::stdin() };
        file.set_source(source);
        file
    }

    /// A section of a file to which an earlier listing assigned `label` and `len`.
    pub(crate) fn from_section(fs_path: &FsPath, label: &str, len: u64, section: Section) -> Result<Self> {
        let directory = InputDirectory::new(fs_path.with_path(fs_path.path.parent().unwrap_or(&fs_path.path)))?;
        let status = FileStatus {
            id: FileId::from_name(fs_path.to_string()),
            len,
            kind: FileKind::File,
            is_link: false,
            block_size: None,
        };
        let mut file = Self::new(directory, fs_path.path.file_name().unwrap_or_default().into(), status);
        file.set_label(label.into());
        file.optional_fields.get_or_insert_default().section = Some(section);
        Ok(file)
    }

    /// A dangling symbolic link, which is listed so that the job skips it and counts it as a bad record.
    pub(super) fn from_dangling_link(
        directory: Arc<InputDirectory>,
        relative_path: OsString,
        error: &anyhow::Error,
    ) -> Self {
        let id = FileId::from_name(directory.absolute_path.join(&relative_path));
        let status = FileStatus { id, len: 0, kind: FileKind::File, is_link: true, block_size: None };
        let mut file = Self::new(directory, relative_path, status);
        file.optional_fields.get_or_insert_default().dangling_link_error = Some(error.root_cause().to_string());
        file
    }

    pub(crate) fn dangling_link_error(&self) -> Option<&str> {
        self.optional_fields.as_ref()?.dangling_link_error.as_deref()
    }

    /// The range to read: the whole file, unless it was created by [`Self::from_section`].
    pub(crate) fn section(&self) -> Section {
        let listed_section = self.optional_fields.as_ref().and_then(|optional_fields| optional_fields.section.clone());
        listed_section.unwrap_or(Section { bytes: 0..self.len, is_sample: false })
    }

    pub(crate) fn is_remote(&self) -> bool {
        self.directory().is_some_and(|directory| directory.fs_path.is_remote())
    }

    /// The file's name in an index, escaped for output. It is unique among the inputs.
    pub(crate) fn label(&self) -> &str {
        &self.label
    }

    /// The length at listing time, or `None` if it is unknown until the file is read.
    pub(crate) fn len(&self) -> Option<u64> {
        (!self.is_stream).then_some(self.len)
    }

    /// The size of its blocks, if it is on HDFS.
    pub(crate) fn block_size(&self) -> Option<u64> {
        self.block_size.map(NonZeroU64::get)
    }

    /// The URI in Hadoop's format: `file:/data/a.txt` or `hdfs://host:8020/a.txt`. For standard input, the label.
    pub(crate) fn uri(&self) -> String {
        let Some(directory) = self.directory() else { return self.label.to_string() };
        let scheme = if directory.fs_path.is_hdfs() { "" } else { "file:" };
        format!("{scheme}{}{}", String::from_utf8_lossy(&directory.sort_key), self.relative_path().display())
    }

    /// Makes [`Self::open`] read from `source`, which supports only sequential reads.
    pub(crate) fn set_source(&mut self, source: Arc<dyn InputSource>) {
        self.optional_fields.get_or_insert_default().source = Some(source);
    }

    pub(crate) fn open(&self) -> io::Result<OpenedFile> {
        match self.optional_fields.as_ref().and_then(|optional_fields| optional_fields.source.as_ref()) {
            Some(source) => source.open().map(OpenedFile::Stream),
            None => open_path(self.path().as_ref(), self.is_stream),
        }
    }

    pub(crate) fn id(&self) -> FileId {
        self.id
    }

    /// Whether this is the file at `fs_path`, which has this `id`.
    pub(crate) fn is_same_file(&self, fs_path: &FsPath, id: FileId) -> bool {
        self.id == id && self.path().is_some_and(|file_path| file_path.is_same_file(fs_path))
    }

    pub(crate) fn path(&self) -> Option<FsPath> {
        Some(self.directory()?.fs_path.join(self.relative_path()))
    }

    pub(super) fn directory(&self) -> Option<&InputDirectory> {
        self.directory.as_deref()
    }

    /// The path below [`Self::directory`].
    pub(crate) fn relative_path(&self) -> &Path {
        match self.optional_fields.as_ref().and_then(|optional_fields| optional_fields.relative_path.as_ref()) {
            Some(path) => Path::new(path),
            None => Path::new(&self.label[self.path_start as usize..]),
        }
    }

    pub(super) fn set_label(&mut self, label: String) {
        let relative_path = self.relative_path().into();
        self.label = label.into();
        self.set_relative_path(relative_path);
    }

    fn set_relative_path(&mut self, path: OsString) {
        let label_prefix = path.to_str().and_then(|path| self.label.strip_suffix(path));
        match label_prefix.and_then(|text| u32::try_from(text.len()).ok()) {
            Some(start) => self.path_start = start,
            None => self.optional_fields.get_or_insert_default().relative_path = Some(path),
        }
    }

    /// Compares absolute paths bytewise. Standard input sorts first.
    pub(super) fn cmp_path(&self, other: &Self) -> Ordering {
        let ((directory, rest), (other_directory, other_rest)) =
            (self.get_sort_key_parts(), other.get_sort_key_parts());
        if directory == other_directory {
            return rest.cmp(other_rest);
        }
        directory.iter().chain(rest).cmp(other_directory.iter().chain(other_rest))
    }

    /// Orders two names of one file by preference: a non-link, then the smaller path, then the longer label.
    pub(super) fn cmp_name_preference(&self, other: &Self) -> Ordering {
        let link_order = self.is_link.cmp(&other.is_link);
        link_order.then_with(|| self.cmp_path(other)).then(other.label.len().cmp(&self.label.len()))
    }

    fn get_sort_key_parts(&self) -> (&[u8], &[u8]) {
        self.directory()
            .map_or((&[], &[]), |directory| (&directory.sort_key, self.relative_path().as_os_str().as_encoded_bytes()))
    }
}

/// Opens `fs_path`, or standard input if it is `None`.
fn open_path(fs_path: Option<&FsPath>, is_stream: bool) -> io::Result<OpenedFile> {
    let Some(fs_path) = fs_path else {
        files::grow_pipe_buffer(&io::stdin());
        return Ok(OpenedFile::Stream(Box::new(io::stdin())));
    };
    Ok(match fs_path.file_system.open(&fs_path.path)? {
        OpenedFile::Local(file) if is_stream => OpenedFile::Stream(Box::new(file)),
        opened_file => opened_file,
    })
}

impl fmt::Display for InputFile {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.path() {
            Some(fs_path) => match self.section().bytes.start {
                0 => fs_path.fmt(formatter),
                start => write!(formatter, "{fs_path} from byte {start} on"),
            },
            None if !self.is_stream => formatter.write_str(&self.label),
            None if *self.label == *STDIN_LABEL => formatter.write_str("standard input"),
            None => write!(formatter, "this task's share of {}", self.label),
        }
    }
}
