//! The module layering that docs/architecture.md describes, checked against the imports of the library crates.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    iter::Peekable,
    path::Path,
};

use itertools::Itertools;
use mr_tests::get_project_directory;
use proc_macro2::{Delimiter, TokenStream, TokenTree, token_stream::IntoIter};

const LIBRARY_SOURCES: [&str; 3] = ["mr-core/src", "mr-core/io/src", "mr-core/hdfs/src"];

/// Sibling modules that may import one another, because their traits or algorithms are mutually recursive.
const RECURSIVE_GROUPS: [(&str, &[&str]); 4] = [
    // `Reducer::reduce` takes `Values<Self>`, which is generic over the `Reducer`.
    ("api", &["distinct", "groups", "reducer", "sum", "sum_map", "values"]),
    // A `Writable` has a `Schema`, which decodes the built-in `Writable` types.
    ("record", &["collections", "schema", "strings", "terminated", "writable"]),
    // `ToText` writes to a `TextSink`, which accepts any `ToText`.
    ("record::text", &["fields", "float", "sink", "to_text"]),
    // A merged group can be sorted again, by an external sort that merges.
    ("shuffle", &["merge", "merge_passes", "nested_sorter"]),
];

/// The stages of a job, which only `job` and `exec` connect. None imports from another.
const INDEPENDENT_STAGES: [&str; 3] = ["input", "shuffle", "output"];

/// The segments of a path after `crate`.
type ItemPath = Vec<String>;

/// For each module of a crate, the paths within the crate that its code refers to. Test modules are skipped.
struct Imports(BTreeMap<ItemPath, Vec<ItemPath>>);

impl Imports {
    fn read(source_directory: &str) -> Self {
        let mut imports = Self(BTreeMap::new());
        imports.add_directory(&get_project_directory().join(source_directory), &[]);
        imports
    }

    fn add_directory(&mut self, directory: &Path, parent: &[String]) {
        for entry in fs::read_dir(directory).unwrap() {
            let path = entry.unwrap().path();
            let name = path.file_stem().unwrap().to_str().unwrap().to_owned();
            if name.ends_with("tests") {
                continue;
            }
            let module = if name == "mod" || name == "lib" { parent.to_vec() } else { [parent, &[name]].concat() };
            if path.is_dir() {
                self.add_directory(&path, &module);
            } else if path.extension().is_some_and(|extension| extension == "rs") {
                let source = fs::read_to_string(&path).unwrap();
                let source = source.split_once("\nmod tests {").map_or(&*source, |(code, _)| code);
                let mut paths = Vec::new();
                find_paths(source.parse().unwrap(), &module, &mut paths);
                self.0.insert(module, paths);
            }
        }
    }

    /// Returns the module that defines the item at `path`, following re-exports.
    fn find_defining_module(&self, path: &[String]) -> ItemPath {
        let module_len = (0..=path.len()).rfind(|&len| self.0.contains_key(&path[..len])).unwrap();
        let (module, item) = (&path[..module_len], path.get(module_len));
        let is_reexport = |other: &&ItemPath| other.last() == item && **other != path[..other.len().min(path.len())];
        match self.0[module].iter().find(is_reexport) {
            Some(original) => self.find_defining_module(original),
            None => module.to_vec(),
        }
    }

    /// Returns each pair of sibling modules of which the first, or a module inside it, imports from the second.
    fn find_sibling_edges(&self) -> BTreeSet<(ItemPath, ItemPath)> {
        let mut edges = BTreeSet::new();
        for (importer, paths) in &self.0 {
            for imported_module in paths.iter().map(|path| self.find_defining_module(path)) {
                if let Some(depth) = importer.iter().zip(&imported_module).position(|(left, right)| left != right) {
                    edges.insert((importer[..=depth].to_vec(), imported_module[..=depth].to_vec()));
                }
            }
        }
        edges
    }
}

/// Appends every path in `tokens` that starts with `crate`, `super` or `self`, made absolute.
fn find_paths(tokens: TokenStream, module: &[String], paths: &mut Vec<ItemPath>) {
    let mut tokens = tokens.into_iter().peekable();
    while let Some(token) = tokens.next() {
        match token {
            TokenTree::Group(group) => find_paths(group.stream(), module, paths),
            // A `$crate` path in a macro is resolved where the macro is called.
            TokenTree::Punct(punct) if punct.as_char() == '$' => {
                tokens.next_if(|next| matches!(next, TokenTree::Ident(_)));
            }
            TokenTree::Ident(name) if name == "crate" => parse_path_suffix(&mut tokens, Vec::new(), paths),
            TokenTree::Ident(name) if name == "self" => parse_path_suffix(&mut tokens, module.to_vec(), paths),
            TokenTree::Ident(name) if name == "super" => {
                parse_path_suffix(&mut tokens, module[..module.len() - 1].to_vec(), paths);
            }
            _ => {}
        }
    }
}

/// Parses `::a::b` or `::{a, b::c}` after `prefix`, if that follows.
fn parse_path_suffix(tokens: &mut Peekable<IntoIter>, prefix: ItemPath, paths: &mut Vec<ItemPath>) {
    if skip_path_separator(tokens) {
        parse_use_tree(tokens, prefix, paths);
    }
}

fn parse_use_tree(tokens: &mut Peekable<IntoIter>, mut path: ItemPath, paths: &mut Vec<ItemPath>) {
    match tokens.next() {
        Some(TokenTree::Group(group)) if group.delimiter() == Delimiter::Brace => {
            let mut items = group.stream().into_iter().peekable();
            while items.peek().is_some() {
                parse_use_tree(&mut items, path.clone(), paths);
                items.find(|token| token.to_string() == ",");
            }
        }
        Some(TokenTree::Ident(name)) => {
            if name == "super" {
                path.pop();
            } else if name != "self" {
                path.push(name.to_string());
            }
            if skip_path_separator(tokens) { parse_use_tree(tokens, path, paths) } else { paths.push(path) }
        }
        _ => paths.push(path),
    }
}

fn skip_path_separator(tokens: &mut Peekable<IntoIter>) -> bool {
    (0..2).all(|_| tokens.next_if(|token| matches!(token, TokenTree::Punct(punct) if punct.as_char() == ':')).is_some())
}

#[test]
fn mr_core_imports_follow_the_documented_layer_order() {
    let page = fs::read_to_string(get_project_directory().join("docs/architecture.md")).unwrap();
    let map = page.lines().skip_while(|line| !line.starts_with("mr-core ")).skip(1);
    let rows = map.take_while(|line| line.starts_with("  "));
    let layers = rows.filter_map(|row| row[2..].split(['/', '.', ' ']).next().filter(|name| !name.is_empty()));
    let layers = layers.collect_vec();

    let imports = Imports::read("mr-core/src");
    let modules = imports.0.keys().filter(|module| module.len() == 1).map(|module| module[0].as_str());
    assert_eq!(modules.collect_vec(), layers.iter().copied().sorted().collect_vec());

    let get_layer_index = |module: &ItemPath| layers.iter().position(|layer| *layer == module[0]).unwrap();
    let edges = imports.find_sibling_edges();
    assert!(edges.contains(&(vec!["cli".into()], vec!["exec".into()])), "imports are not parsed");
    let violations =
        edges.iter().filter(|(importer, imported_module)| get_layer_index(importer) < get_layer_index(imported_module));
    assert_eq!(
        violations.map(|(importer, imported_module)| format!("{importer:?} -> {imported_module:?}")).collect_vec(),
        [""; 0]
    );
}

#[test]
fn input_shuffle_and_output_do_not_import_one_another() {
    let is_stage = |module: &ItemPath| INDEPENDENT_STAGES.contains(&module.join("::").as_str());
    let edges = Imports::read("mr-core/src").find_sibling_edges();
    for stage in INDEPENDENT_STAGES {
        assert!(edges.contains(&(vec!["exec".into()], vec![stage.into()])), "{stage} is not a module that exec uses");
    }
    let violations = edges.iter().filter(|(importer, imported_module)| is_stage(importer) && is_stage(imported_module));
    assert_eq!(
        violations.map(|(importer, imported_module)| format!("{importer:?} -> {imported_module:?}")).collect_vec(),
        [""; 0]
    );
}

#[test]
fn sibling_modules_have_no_import_cycle() {
    let mut edges_in_cycles = Vec::new();
    for source_directory in LIBRARY_SOURCES {
        let mut edges = Imports::read(source_directory).find_sibling_edges();
        edges.retain(|(source, target)| {
            let is_member = |module: &ItemPath, (parent, members): &(&str, &[&str])| {
                members.iter().any(|member| module.join("::") == format!("{parent}::{member}"))
            };
            !RECURSIVE_GROUPS.iter().any(|group| is_member(source, group) && is_member(target, group))
        });
        // An edge is in no cycle if nothing imports its source, or its target imports nothing.
        loop {
            let (sources, targets): (BTreeSet<_>, BTreeSet<_>) = edges.iter().cloned().unzip();
            let edge_count = edges.len();
            edges.retain(|(source, target)| targets.contains(source) && sources.contains(target));
            if edges.len() == edge_count {
                break;
            }
        }
        let format_edge = |(source, target): &(ItemPath, ItemPath)| {
            format!("{source_directory}: {} -> {}", source.join("::"), target.join("::"))
        };
        edges_in_cycles.extend(edges.iter().map(format_edge));
    }
    assert!(edges_in_cycles.is_empty(), "{}", edges_in_cycles.join("\n"));
}
