//! One version of an input file, although another process may write to the file at any time.
//!
//! All workers share one file handle, so a rename has no effect. The length is fixed at open, so an append has none
//! either. Any other change must fail the job. To distinguish it from an append, the workers checksum the bytes that
//! they read. If the timestamp indicates a possible change, the file is reread at the end, and must still start with
//! the same bytes.

use std::{
    borrow::Cow,
    collections::BTreeMap,
    fs::File,
    io::{self, ErrorKind},
    ops::Range,
    sync::Mutex,
    time::{Duration, SystemTime},
};

use crc32fast::Hasher as Checksum;
use mr_io::{
    encoding::HEAD_LEN,
    fs::{RemoteFile, make_open_for_writing_error},
    platform::{
        files::get_open_change_time,
        positional_io::{read_at, read_some_at},
    },
    sync::lock,
};

/// A file up to this size is loaded with a single read.
const SMALL_FILE_BYTES: u64 = 128 << 10;
/// The number of trailing bytes of a larger file that are read at open.
const TAIL_BYTES: u64 = 4 << 10;
/// A file modified more recently than this may be a log with a partially written line.
const APPEND_GRACE_PERIOD: Duration = Duration::from_millis(50);

pub(super) enum Snapshot {
    Local(Box<LocalSnapshot>),
    /// HDFS files are append-only, and an open file retains its block list.
    Remote(Box<dyn RemoteFile>),
}

pub(super) struct LocalSnapshot {
    pub file: File,
    /// The file's last bytes. They and the length come from one read, so they are consistent.
    pub tail: Vec<u8>,
    pub tail_start: u64,
    version: FileVersion,
    /// Whether a write may have been in progress, or may follow within the timestamp's granularity.
    is_recently_modified: bool,
    progress: Mutex<ReadProgress>,
}

struct ReadProgress {
    remaining_morsel_count: usize,
    /// Maps the start of each range read to its end and checksum. Adjacent ranges are merged.
    ranges: BTreeMap<u64, (u64, Checksum)>,
}

#[derive(Clone, Copy, PartialEq)]
struct FileVersion {
    len: u64,
    modified_time: Option<SystemTime>,
    /// The status change time (ctime). Unlike `modified_time`, a process cannot set it back.
    change_time: (i64, i64),
}

impl FileVersion {
    fn from_file(file: &File) -> io::Result<Self> {
        let metadata = file.metadata()?;
        Ok(Self {
            len: metadata.len(),
            modified_time: metadata.modified().ok(),
            change_time: get_open_change_time(file, &metadata),
        })
    }

    /// The absolute difference between now and `modified_time`, which clock skew may put in the future.
    fn compute_age(&self) -> Duration {
        self.modified_time.map_or(Duration::MAX, |time| time.elapsed().unwrap_or_else(|error| error.duration()))
    }

    fn is_recently_modified(&self) -> bool {
        let unix_time = self.modified_time.and_then(|time| time.duration_since(SystemTime::UNIX_EPOCH).ok());
        let has_whole_seconds = unix_time.is_none_or(|time| time.subsec_nanos() == 0);
        let timestamp_resolution = Duration::from_millis(if has_whole_seconds { 2500 } else { 20 });
        // A write sets the timestamp when it starts, and then takes at most about 2 ns per byte.
        self.compute_age() < timestamp_resolution + Duration::from_nanos(2 * self.len)
    }
}

impl Snapshot {
    /// `listed_len` is the file's length at listing time. The file will be read in `morsel_count` morsels.
    pub fn local(file: File, listed_len: u64, morsel_count: usize) -> io::Result<Self> {
        let version = FileVersion::from_file(&file)?;
        let tail_start = if version.len <= SMALL_FILE_BYTES { 0 } else { version.len - TAIL_BYTES };
        let expected = (version.len - tail_start) as usize;
        // Requesting extra bytes detects growth since the length was read.
        let (mut tail, mut filled_len) = (vec![0; expected + TAIL_BYTES as usize], 0);
        loop {
            let count = match read_some_at(&file, &mut tail[filled_len..], tail_start + filled_len as u64) {
                Err(error) if error.kind() == ErrorKind::Interrupted => continue,
                count => count?,
            };
            filled_len += count;
            if count == 0 || filled_len >= expected {
                break;
            }
        }
        if filled_len < expected || version.len < listed_len {
            return Err(make_truncated_error());
        }
        tail.truncate(filled_len);
        let progress = Mutex::new(ReadProgress { remaining_morsel_count: morsel_count, ranges: BTreeMap::new() });
        Ok(Self::Local(Box::new(LocalSnapshot {
            file,
            tail,
            tail_start,
            is_recently_modified: version.is_recently_modified(),
            version,
            progress,
        })))
    }

    pub fn remote(file: Box<dyn RemoteFile>, listed_len: u64) -> io::Result<Self> {
        if file.len() < listed_len {
            return Err(if file.is_under_construction()? {
                make_open_for_writing_error()
            } else {
                make_truncated_error()
            });
        }
        Ok(Self::Remote(file))
    }

    pub fn len(&self) -> u64 {
        match self {
            Self::Local(local) => local.tail_start + local.tail.len() as u64,
            Self::Remote(file) => file.len(),
        }
    }

    /// Returns the first bytes, from which the file's format is detected.
    pub fn head(&self) -> io::Result<Cow<'_, [u8]>> {
        let len = self.len().min(HEAD_LEN as u64) as usize;
        if let Self::Local(local) = self
            && local.tail_start == 0
        {
            return Ok(local.tail[..len].into());
        }
        let mut head = vec![0; len];
        self.read(&mut head, 0).map(|()| head.into())
    }

    /// Fills `bytes` from `offset` with a positional read, without memory mapping.
    pub fn read(&self, bytes: &mut [u8], offset: u64) -> io::Result<()> {
        let result = match self {
            Self::Local(local) => read_at(&local.file, bytes, offset),
            Self::Remote(file) => file.read_exact_at(bytes, offset),
        };
        result.map_err(|error| if error.kind() == ErrorKind::UnexpectedEof { make_truncated_error() } else { error })
    }

    /// Returns the first bytes appended since open, if any. Waits up to [`APPEND_GRACE_PERIOD`] for a recently modified
    /// file.
    pub fn read_appended_bytes(&self) -> io::Result<Vec<u8>> {
        let local = match self {
            Self::Local(local) => local,
            // Appended bytes are unreadable on HDFS, so they are assumed to continue the last line.
            Self::Remote(file) => return Ok(if file.is_under_construction()? { b"?".into() } else { Vec::new() }),
        };
        let mut appended_bytes = [0; 2];
        let mut count = read_some_at(&local.file, &mut appended_bytes, self.len())?;
        if count == 0
            && let Some(wait_duration) = APPEND_GRACE_PERIOD.checked_sub(local.version.compute_age())
        {
            std::thread::sleep(wait_duration);
            count = read_some_at(&local.file, &mut appended_bytes, self.len())?;
        }
        Ok(appended_bytes[..count].into())
    }

    /// Fails unless the file still has `bytes` at `offset`.
    pub fn verify_bytes(&self, bytes: &[u8], mut offset: u64) -> io::Result<()> {
        for expected in bytes.chunks(SMALL_FILE_BYTES as usize) {
            let mut actual = vec![0; expected.len()];
            self.read(&mut actual, offset)?;
            if actual != expected {
                return Err(make_changed_error());
            }
            offset += expected.len() as u64;
        }
        Ok(())
    }

    /// Records the `range` and `checksum` of one morsel. After the last, fails unless all came from one version.
    pub fn complete_morsel(&self, mut range: Range<u64>, mut checksum: Checksum) -> io::Result<()> {
        let Self::Local(local) = self else { return Ok(()) };
        let ReadProgress { remaining_morsel_count, ranges } = &mut *lock(&local.progress);
        if !range.is_empty() {
            if let Some((end, next_checksum)) = ranges.remove(&range.end) {
                checksum.combine(&next_checksum);
                range.end = end;
            }
            match ranges.range_mut(..=range.start).next_back() {
                Some((_, (end, _))) if *end > range.start => return Err(make_changed_error()),
                Some((_, (end, previous_checksum))) if *end == range.start => {
                    previous_checksum.combine(&checksum);
                    *end = range.end;
                }
                _ => drop(ranges.insert(range.start, (range.end, checksum))),
            }
        }
        *remaining_morsel_count -= 1;
        if *remaining_morsel_count > 0 {
            return Ok(());
        }
        // Adjacent morsels agree on their boundary, unless they read different versions.
        match (ranges.pop_first(), ranges.is_empty()) {
            (Some((start, (end, checksum))), true) => self.verify_checksum(local, start..end, checksum.finalize()),
            (_, true) => Ok(()),
            (_, false) => Err(make_changed_error()),
        }
    }

    fn verify_checksum(&self, local: &LocalSnapshot, range: Range<u64>, expected: u32) -> io::Result<()> {
        if !local.is_recently_modified && FileVersion::from_file(&local.file)? == local.version {
            return Ok(());
        }
        let mut buffer = vec![0; (range.end - range.start).min(SMALL_FILE_BYTES) as usize];
        let mut checksum = Checksum::new();
        for offset in range.clone().step_by(buffer.len()) {
            let bytes = &mut buffer[..(range.end - offset).min(SMALL_FILE_BYTES) as usize];
            self.read(bytes, offset)?;
            checksum.update(bytes);
        }
        if checksum.finalize() == expected { Ok(()) } else { Err(make_changed_error()) }
    }
}

const ERROR_SUFFIX: &str = "while the job was reading it; run the job again when nothing is writing to it";

pub(super) fn make_truncated_error() -> io::Error {
    io::Error::other(format!("it shrank {ERROR_SUFFIX}"))
}

pub(super) fn make_changed_error() -> io::Error {
    io::Error::other(format!("it changed {ERROR_SUFFIX}"))
}
