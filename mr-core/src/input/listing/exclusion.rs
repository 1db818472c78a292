//! The patterns of `--exclude`.

use std::{
    ffi::{OsStr, OsString},
    path::{self, Path},
};

use anyhow::{Context, Result, ensure};
use mr_io::fs::{glob, wildcard::Wildcard};

/// Globs that match the last components of a path, so that `*.pdf` and `drafts/*.txt` apply at any depth.
pub(super) struct Exclusions(Vec<Pattern>);

struct Pattern {
    components: Vec<Component>,
    is_absolute: bool,
}

enum Component {
    Name(OsString),
    Wildcard(Wildcard),
    AnyDepth,
}

impl Exclusions {
    pub(super) fn parse(globs: &[OsString]) -> Result<Self> {
        let mut patterns = Vec::new();
        for glob in globs {
            let context = || format!("invalid --exclude pattern {:?}", glob.display().to_string());
            for alternative in glob::expand_braces(glob).with_context(context)? {
                let mut names: Vec<&OsStr> = Path::new(&alternative).iter().filter(|&name| name != ".").collect();
                names.dedup_by(|name, next| *name == "**" && *next == "**");
                ensure!(!names.is_empty(), "{}: it has no file name", context());
                let parse_component = |(index, &name): (usize, &&OsStr)| match Wildcard::parse(name) {
                    _ if name == "**" && index + 1 < names.len() => Component::AnyDepth,
                    Some(wildcard) => Component::Wildcard(wildcard),
                    None => Component::Name(name.into()),
                };
                let components = names.iter().enumerate().map(parse_component).collect();
                patterns.push(Pattern { components, is_absolute: Path::new(&alternative).is_absolute() });
            }
        }
        Ok(Self(patterns))
    }

    /// Whether a pattern matches the entry `name` of `directory`.
    pub(super) fn matches(&self, directory: &Path, name: &OsStr) -> bool {
        if self.0.is_empty() {
            return false;
        }
        let path = directory.join(name);
        // Making a relative path absolute costs a system call.
        let has_absolute_pattern = self.0.iter().any(|pattern| pattern.is_absolute);
        let absolute_path = has_absolute_pattern.then(|| path::absolute(&path).ok()).flatten();
        let [names, absolute_names] =
            [&path, absolute_path.as_ref().unwrap_or(&path)].map(|path| path.iter().collect::<Vec<_>>());
        let get_names = |pattern: &Pattern| if pattern.is_absolute { &absolute_names } else { &names };
        self.0.iter().any(|pattern| matches_suffix(&pattern.components, get_names(pattern)))
    }
}

fn matches_suffix(pattern: &[Component], names: &[&OsStr]) -> bool {
    let Some((component, pattern)) = pattern.split_last() else { return true };
    match (component, names) {
        (Component::AnyDepth, _) => (0..=names.len()).any(|len| matches_suffix(pattern, &names[..len])),
        (Component::Name(expected), [parents @ .., name]) => expected == name && matches_suffix(pattern, parents),
        (Component::Wildcard(wildcard), [parents @ .., name]) => {
            wildcard.matches(name) && matches_suffix(pattern, parents)
        }
        (_, []) => false,
    }
}
