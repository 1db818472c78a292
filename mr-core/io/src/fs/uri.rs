//! Parses a path or URI. As in Hadoop, a URI's path is not percent-decoded: `%20` is not a space.

use std::{
    ffi::{OsStr, OsString},
    io,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, bail, ensure};

use super::path_text::slice;

/// Denotes standard input, or standard output.
pub const STANDARD_STREAM: &str = "-";

#[derive(Debug, PartialEq, Eq)]
pub enum ParsedUri<'a> {
    Local(PathBuf),
    Hdfs {
        /// `host`, `host:port`, a name service, or nothing for the configured one.
        authority: &'a str,
        /// Absolute, or relative to the user's home directory.
        path: &'a str,
    },
}

impl<'a> ParsedUri<'a> {
    pub fn parse(text: &'a OsStr, default_fs: Option<&'a str>) -> Result<Self> {
        ensure!(!text.is_empty(), "a path is empty; write . for the current directory");
        let default_authority = default_fs.map(Self::parse_hdfs_authority).transpose()?.flatten();
        Ok(match (Self::parse_uri(text)?, default_authority) {
            (Some(Self::Hdfs { authority: "", path }), Some(authority)) => Self::Hdfs { authority, path },
            // `file://$DIRECTORY` with an unset variable must not refer to the working directory.
            (Some(Self::Local(path)), _) if path.as_os_str().is_empty() => {
                bail!("{}: the URI has no path", text.display())
            }
            (Some(uri), _) => uri,
            (None, Some(authority)) => Self::Hdfs { authority, path: require_utf8(text)? },
            (None, None) => Self::Local(text.into()),
        })
    }

    /// `None` for the local file system.
    fn parse_hdfs_authority(file_system: &'a str) -> Result<Option<&'a str>> {
        match Self::parse_uri(file_system.as_ref())? {
            Some(Self::Hdfs { authority, .. }) => Ok(Some(authority)),
            // `local` is Hadoop's old name for `file:///`.
            None if file_system != "local" => {
                bail!("invalid file system URI {file_system}; expected file:/// or hdfs://HOST:PORT")
            }
            _ => Ok(None),
        }
    }

    /// `None` if `text` is a plain path.
    fn parse_uri(text: &'a OsStr) -> Result<Option<Self>> {
        let bytes = text.as_encoded_bytes();
        let colon_index = bytes.iter().take_while(|byte| byte.is_ascii_alphanumeric()).count();
        // One letter is a Windows drive.
        if colon_index < 2 || !bytes[colon_index..].starts_with(b":/") {
            return Ok(None);
        }
        let has_authority = bytes[colon_index..].starts_with(b"://");
        let rest = slice(text, colon_index + if has_authority { 3 } else { 1 }..bytes.len());
        Ok(Some(match &*bytes[..colon_index].to_ascii_lowercase() {
            b"file" => Self::Local(strip_slash_before_drive(rest).into()),
            b"hdfs" => {
                let rest = require_utf8(rest)?;
                let (authority, path) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
                Self::Hdfs { authority, path: if path.is_empty() { "/" } else { path } }
            }
            _ if has_authority => bail!("{}: only local paths, file:// and hdfs:// are supported", text.display()),
            _ => return Ok(None),
        }))
    }
}

/// Returns the path of a `file:` URI. Any other `text` is returned unchanged as a path.
pub fn parse_local_path(text: &str) -> PathBuf {
    match ParsedUri::parse_uri(text.as_ref()) {
        Ok(Some(ParsedUri::Local(path))) => path,
        _ => text.strip_prefix("file:").unwrap_or(text).into(),
    }
}

/// Converts `path` to a `file:` URI, which stays local regardless of the default file system.
pub fn to_local_uri(path: &Path) -> io::Result<OsString> {
    Ok(OsString::from_iter(["file://".as_ref(), std::path::absolute(path)?.as_os_str()]))
}

fn require_utf8(text: &OsStr) -> Result<&str> {
    text.to_str().with_context(|| format!("{}: a path on HDFS must be UTF-8", text.display()))
}

/// `file:///D:/in` is `D:/in` on a system where that is an absolute path.
fn strip_slash_before_drive(path: &OsStr) -> &OsStr {
    match path.as_encoded_bytes() {
        [b'/', _, b':', ..] if Path::new(slice(path, 1..path.len())).is_absolute() => slice(path, 1..path.len()),
        _ => path,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse<'a>(text: &'a str, default_fs: Option<&'a str>) -> Result<ParsedUri<'a>> {
        ParsedUri::parse(text.as_ref(), default_fs)
    }

    #[test]
    fn paths_and_file_uris_are_local_and_literal() {
        for path in ["in", "/in", r"D:\in", "D:/in", "D://in", "a:b", "log:/x", "in/hdfs://x", "hdfs", "file:"] {
            assert_eq!(parse(path, None).unwrap(), ParsedUri::Local(path.into()));
        }
        for (uri, path) in [("file:///a%20b", "/a%20b"), ("FILE:/a#b?", "/a#b?"), ("file://in/a", "in/a")] {
            assert_eq!(parse(uri, Some("hdfs://nn")).unwrap(), ParsedUri::Local(path.into()));
        }
    }

    #[test]
    fn file_uri_strips_slash_before_windows_drive() {
        for uri in ["file:/D:/in", "file:///D:/in"] {
            assert_eq!(parse_local_path(uri), Path::new(if cfg!(windows) { "D:/in" } else { "/D:/in" }));
        }
    }

    #[test]
    fn hdfs_authority_is_parsed_from_uri_or_default_fs() {
        for (text, default_fs, authority, path) in [
            ("hdfs://nn:9000/a b", Some("hdfs://other"), "nn:9000", "/a b"),
            ("hdfs://nn", None, "nn", "/"),
            ("hdfs:///a", None, "", "/a"),
            ("hdfs:/a", Some("file:///"), "", "/a"),
            ("hdfs:///a", Some("hdfs://nn/"), "nn", "/a"),
            ("in", Some("hdfs://nn"), "nn", "in"),
        ] {
            assert_eq!(parse(text, default_fs).unwrap(), ParsedUri::Hdfs { authority, path });
        }
    }

    #[test]
    fn other_schemes_and_empty_paths_are_rejected() {
        assert!(parse("s3a://bucket/in", None).is_err());
        assert!(parse("in", Some("nn:8020")).is_err());
        assert!(parse("", None).is_err());
        assert!(parse("file://", None).is_err());
    }

    #[test]
    fn any_path_round_trips_through_uri() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..2000 {
            let fragments = ["/", ":", "//", "%41", "?", "#", "é", "中", "hdfs", "file", " ", ","];
            let text: String = (0..random.usize(..6)).map(|_| random.choice(fragments).unwrap()).collect();
            let _result = parse(&text, Some(&text));
            let path = &format!("/in{text}");
            assert_eq!(parse(&format!("file://{path}"), None).unwrap(), ParsedUri::Local(path.into()));
            assert_eq!(parse(&format!("hdfs://nn{path}"), None).unwrap(), ParsedUri::Hdfs { authority: "nn", path });
        }
    }
}
