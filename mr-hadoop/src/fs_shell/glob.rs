//! Expands a glob to the existing paths that match it, and formats each in the same form as the glob.

use std::{
    ffi::OsStr,
    path::{Component, Path, PathBuf},
};

use anyhow::Result;
use mr_core::launcher::PathResolver;
use mr_io::fs::{FsPath, glob::expand_braces, wildcard::Wildcard};

use super::path_data::{PathData, format_slash_path, format_uri_path};

/// Returns the sorted matches of `pattern`. A pattern without wildcards yields one path, even if it does not exist.
///
/// `list_matches` returns the entries of a directory whose names a wildcard matches.
pub(super) fn expand_glob(
    resolver: &PathResolver,
    pattern: &str,
    mut list_matches: impl FnMut(&PathData, &Wildcard) -> Result<Vec<PathData>>,
) -> Result<Vec<PathData>> {
    let alternatives = expand_braces(pattern.as_ref())?;
    let mut has_wildcard = alternatives != [pattern];
    let mut matches = Vec::new();
    for alternative in &alternatives {
        let location = resolver.locate(alternative)?;
        // The paths that match the components up to the last wildcard, and the literal components since then.
        let mut parents: Option<Vec<PathData>> = None;
        let mut literal_path = PathBuf::new();
        for name in &location.path {
            let wildcard = Wildcard::parse(name).filter(|_| !is_windows_prefix(name));
            match (wildcard.as_ref().and_then(Wildcard::to_literal), wildcard) {
                (Some(unescaped_name), _) => literal_path.push(unescaped_name),
                (None, None) => literal_path.push(name),
                (None, Some(wildcard)) => {
                    has_wildcard = true;
                    let mut children = Vec::new();
                    for directory in append_path(&location, parents, &literal_path, pattern)? {
                        if directory.is_directory() {
                            children.extend(list_matches(&directory, &wildcard)?);
                        }
                    }
                    (parents, literal_path) = (Some(children), PathBuf::new());
                }
            }
        }
        matches.extend(append_path(&location, parents, &literal_path, pattern)?);
    }

    if !has_wildcard && !matches[0].exists() {
        matches[0].text = unescape(pattern);
        return Ok(matches);
    }
    matches.retain(PathData::exists);
    matches.sort_by_cached_key(PathData::get_sort_key);
    matches.dedup_by(|item, previous| item.location.path == previous.location.path);
    let form = PathForm::detect(resolver, pattern)?;
    for item in &mut matches {
        item.text = form.format(&item.location.path);
    }
    Ok(matches)
}

/// Looks up `literal_path` below each of `parents`, or on the file system of `location` if it is the start of a glob.
fn append_path(
    location: &FsPath,
    parents: Option<Vec<PathData>>,
    literal_path: &Path,
    pattern: &str,
) -> Result<Vec<PathData>> {
    match parents {
        None => Ok(vec![PathData::look_up_path(pattern, &location.with_path(literal_path))?]),
        Some(parents) if literal_path.as_os_str().is_empty() => Ok(parents),
        Some(parents) => {
            let directories = parents.iter().filter(|parent| parent.is_directory());
            directories.map(|parent| PathData::look_up_path(pattern, &parent.location.join(literal_path))).collect()
        }
    }
}

/// The `?` in `\\?\C:` is not a wildcard.
fn is_windows_prefix(name: &OsStr) -> bool {
    matches!(Path::new(name).components().next(), Some(Component::Prefix(_)))
}

fn unescape(pattern: &str) -> String {
    Wildcard::parse(pattern.as_ref()).and_then(|wildcard| wildcard.to_literal()).unwrap_or_else(|| pattern.into())
}

/// The form in which the user specified a path.
enum PathForm {
    Uri { scheme_and_authority: String },
    Absolute,
    Relative { working_directory: PathBuf },
}

impl PathForm {
    fn detect(resolver: &PathResolver, pattern: &str) -> Result<Self> {
        Ok(match pattern.split_once(":/") {
            Some((scheme, _)) if scheme.eq_ignore_ascii_case("file") => {
                Self::Uri { scheme_and_authority: "file://".into() }
            }
            Some((scheme, rest)) if scheme.eq_ignore_ascii_case("hdfs") => {
                let authority = rest.strip_prefix('/').and_then(|rest| rest.split('/').next()).unwrap_or_default();
                Self::Uri { scheme_and_authority: format!("hdfs://{authority}") }
            }
            _ if Path::new(pattern).has_root() => Self::Absolute,
            _ => Self::Relative { working_directory: resolver.locate(".")?.to_absolute()? },
        })
    }

    fn format(&self, path: &Path) -> String {
        match self {
            Self::Uri { scheme_and_authority } => format!("{scheme_and_authority}{}", format_uri_path(path)),
            Self::Absolute => format_slash_path(path),
            Self::Relative { working_directory } if path == working_directory => ".".into(),
            Self::Relative { working_directory } => {
                let common_count = path.iter().zip(working_directory).take_while(|(left, right)| left == right).count();
                let parents = working_directory.iter().skip(common_count).map(|_| OsStr::new(".."));
                format_slash_path(&parents.chain(path.iter().skip(common_count)).collect::<PathBuf>())
            }
        }
    }
}
