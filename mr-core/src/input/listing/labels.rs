//! The labels that identify input files in an index.

use std::{
    ffi::OsStr,
    fmt::Write,
    path::{Component, Path},
};

use itertools::Itertools;

pub(super) const STDIN_LABEL: &str = "stdin";

/// Escapes `name` to a single line of UTF-8, for use in all output. The mapping is injective.
///
/// Tab, LF, CR and backslash become `\t`, `\n`, `\r` and `\\`; a byte that is not UTF-8 becomes `\xNN`.
pub(crate) fn escape(name: &OsStr) -> String {
    let mut label = String::with_capacity(name.len());
    for chunk in name.as_encoded_bytes().utf8_chunks() {
        for character in chunk.valid().chars() {
            match character {
                '\t' | '\n' | '\r' | '\\' => label.extend(character.escape_default()),
                _ => label.push(character),
            }
        }
        for byte in chunk.invalid() {
            write!(label, "\\x{byte:02x}").expect("a String takes any text");
        }
    }
    label
}

/// Escapes `path`, with `/` as the separator on every platform and no leading `/`.
pub(super) fn escape_path(path: &Path) -> String {
    path.components().filter(|name| *name != Component::RootDir).map(|name| escape(name.as_os_str())).join("/")
}

#[cfg(all(test, unix))]
mod tests {
    use std::{collections::HashMap, os::unix::ffi::OsStrExt};

    use super::*;

    #[test]
    fn escapes_line_terminators_and_invalid_utf8() {
        assert_eq!(escape(OsStr::from_bytes(b"a\t\n\r\\ \xff\xc3\xa9")), r"a\t\n\r\\ \xffé");
    }

    #[test]
    fn escaping_is_injective() {
        let (mut rng, mut names) = (fastrand::Rng::with_seed(5), HashMap::new());
        for _ in 0..50_000 {
            let name = (0..rng.usize(..6)).map(|_| *rng.choice(b"\\\t\ntnxf\xff\xc3\xa9").unwrap()).collect_vec();
            let label = escape(OsStr::from_bytes(&name));
            assert!(!label.contains(['\t', '\n', '\r']));
            assert_eq!(*names.entry(label).or_insert(name.clone()), name);
        }
    }
}
