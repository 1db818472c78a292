//! Lexical operations on paths, which do not access the file system.

use std::{
    ffi::OsStr,
    ops::Range,
    path::{Component, Path, PathBuf},
};

/// A range of the encoded bytes of `text`.
///
/// # Panics
/// Unless each end of the range is an end of `text` or next to an ASCII character.
pub fn slice(text: &OsStr, range: Range<usize>) -> &OsStr {
    let bytes = text.as_encoded_bytes();
    let is_boundary =
        |index: usize| index == 0 || index == bytes.len() || bytes[index - 1].is_ascii() || bytes[index].is_ascii();
    assert!(is_boundary(range.start) && is_boundary(range.end));
    // SAFETY: an `OsStr` may be split immediately before or after valid UTF-8, which the assertion checked.
    unsafe { OsStr::from_encoded_bytes_unchecked(&bytes[range]) }
}

/// Resolves `.` and `..` in an absolute path lexically.
pub fn normalize_path(path: &Path) -> PathBuf {
    let mut normalized_path = PathBuf::new();
    for component in path.components() {
        match component {
            Component::CurDir => {}
            Component::ParentDir => drop(normalized_path.pop()),
            _ => normalized_path.push(component),
        }
    }
    normalized_path
}
