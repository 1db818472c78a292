//! Parses the commas and braces of Hadoop's path lists: `a,b` and `logs/{2023/12,2024/01}`.

use std::ffi::{OsStr, OsString};

use anyhow::{Result, ensure};

use super::{path_text::slice, wildcard::is_escape};

/// Each pair of braces multiplies the path count, so a short glob could otherwise exhaust memory.
const MAX_EXPANSIONS: usize = 100_000;

/// Splits `list` at each comma outside braces.
pub fn split_at_commas(list: &OsStr) -> Vec<&OsStr> {
    let (mut items, mut start) = (Vec::new(), 0);
    for (offset, _, _) in scan_delimiters(list).filter(|&(_, byte, depth)| byte == b',' && depth == 0) {
        items.push(slice(list, start..offset));
        start = offset + 1;
    }
    items.push(slice(list, start..list.len()));
    items
}

/// Expands `glob` to brace-free globs. An unmatched brace is a literal.
pub fn expand_braces(glob: &OsStr) -> Result<Vec<OsString>> {
    let (mut expanded_globs, mut pending_globs) = (Vec::new(), vec![glob.to_owned()]);
    while let Some(current_glob) = pending_globs.pop() {
        let find_outermost_brace =
            |brace| scan_delimiters(&current_glob).find(|&(_, byte, depth)| byte == brace && depth == 0);
        let (Some((open_offset, ..)), Some((close_offset, ..))) =
            (find_outermost_brace(b'{'), find_outermost_brace(b'}'))
        else {
            expanded_globs.push(current_glob);
            ensure!(
                expanded_globs.len() <= MAX_EXPANSIONS,
                "its braces expand to more than {MAX_EXPANSIONS} paths; use * or [a-z]"
            );
            continue;
        };
        let (prefix, suffix) =
            (slice(&current_glob, 0..open_offset), slice(&current_glob, close_offset + 1..current_glob.len()));
        let alternatives = split_at_commas(slice(&current_glob, open_offset + 1..close_offset));
        pending_globs.extend(
            alternatives.into_iter().rev().map(|alternative| OsString::from_iter([prefix, alternative, suffix])),
        );
    }
    Ok(expanded_globs)
}

/// Yields the offset, byte and nesting depth of each unescaped comma and brace.
fn scan_delimiters(text: &OsStr) -> impl Iterator<Item = (usize, u8, usize)> {
    let (mut depth, mut is_escaped) = (0, false);
    text.as_encoded_bytes().iter().enumerate().filter_map(move |(offset, &byte)| {
        match byte {
            _ if is_escaped => is_escaped = false,
            b',' => return Some((offset, byte, depth)),
            b'{' => {
                depth += 1;
                return Some((offset, byte, depth - 1));
            }
            b'}' if depth > 0 => {
                depth -= 1;
                return Some((offset, byte, depth));
            }
            _ => is_escaped = is_escape(byte.into()),
        }
        None
    })
}

#[cfg(test)]
mod tests {
    use itertools::Itertools;

    use super::*;

    #[test]
    fn commas_split_only_outside_braces() {
        assert_eq!(split_at_commas("a,中{b,{c,d}},,e},f".as_ref()), ["a", "中{b,{c,d}}", "", "e}", "f"]);
    }

    #[test]
    fn unmatched_braces_are_literal() {
        assert_eq!(expand_braces("}{a,b}{c".as_ref()).unwrap(), ["}a{c", "}b{c"]);
    }

    #[test]
    fn too_many_expansions_are_rejected() {
        assert!(expand_braces("{0,1,2,3,4,5,6,7,8,9}".repeat(9).as_ref()).is_err());
    }

    /// Returns a random glob and its expected expansion.
    fn generate_glob(random: &mut fastrand::Rng, depth: usize) -> (String, Vec<String>) {
        let (mut glob, mut paths) = (String::new(), vec![String::new()]);
        for _ in 0..random.usize(..3) {
            let (text, suffixes) = if depth > 0 && random.bool() {
                let (alternatives, paths): (Vec<_>, Vec<_>) =
                    (0..random.usize(1..4)).map(|_| generate_glob(random, depth - 1)).unzip();
                (format!("{{{}}}", alternatives.join(",")), paths.concat())
            } else {
                let text = random.choice(["a", "中", "/", "*"]).unwrap();
                (text.into(), vec![text.into()])
            };
            glob += &text;
            paths = paths.iter().cartesian_product(&suffixes).map(|(start, end)| format!("{start}{end}")).collect();
        }
        (glob, paths)
    }

    #[test]
    fn random_lists_round_trip() {
        let mut random = fastrand::Rng::with_seed(2);
        for _ in 0..1000 {
            let globs = (0..random.usize(1..4)).map(|_| generate_glob(&mut random, 2)).collect_vec();
            let list = globs.iter().map(|(glob, _)| glob).join(",");
            for (item, (glob, paths)) in split_at_commas(list.as_ref()).into_iter().zip_eq(globs) {
                assert_eq!(item, &*glob);
                assert_eq!(expand_braces(item).unwrap(), paths.into_iter().map(OsString::from).collect_vec());
            }
        }
    }
}
