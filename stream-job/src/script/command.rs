//! Parses a command, such as the value of `-mapper`, into a program and its arguments. No shell is involved.

use std::{
    collections::BTreeSet,
    env,
    path::{self, Path, PathBuf},
    process::Command,
};

use mr_core::{Context, Result, ensure};

use super::{
    command_words::{Word, split_words},
    diagnosis::suggest_python3,
    interpreter::{self, FirstLine},
    path_search,
};
use crate::{platform, shipping::DistributedCache};

pub struct ScriptCommand {
    /// The command as the user specified it.
    pub text: String,
    program: PathBuf,
    arguments: Vec<String>,
    /// A likely cause, which is appended to the error message if the command fails.
    pub hint: Option<String>,
}

impl ScriptCommand {
    /// `search_path` is the task's own `PATH`, if it has one. It is searched before that of this process.
    pub fn new(text: &str, cache: &mut DistributedCache, search_path: Option<&str>) -> Result<Self> {
        let words = split_words(text);
        let mut hint = detect_shell_syntax(&words);
        if let Some(hint) = &hint {
            log::warn!("`{text}`: {hint}");
        }
        let mut words: Vec<String> = words.into_iter().map(|word| word.text).collect();
        ensure!(!words.is_empty(), "the command is empty");
        let is_local_file = |name: &String| cache.find(name).is_some() || Path::new(name).is_file();
        if let Some(name) = path_search::list_candidate_names(&words[0]).into_iter().find(is_local_file) {
            words[0] = name;
        }
        if let Some(name) = cache.find_link_name(&words[0]).filter(|_| cache.find(&words[0]).is_none()) {
            words[0] = name.into();
        }
        let mut files = Vec::new();
        for word in &mut words {
            files.push(find_in_working_directory(word, cache)?);
        }
        // Programs on Windows expect CRLF.
        let has_crlf =
            |file: &PathBuf| !cfg!(windows) && FirstLine::read(file).is_some_and(|first_line| first_line.has_crlf());
        if let Some(index) = files.iter().position(|file| file.as_ref().is_some_and(has_crlf)) {
            hint = Some(format!("{} has CRLF line ends, which may be the cause", words[index]));
        }

        if files[0].is_none() {
            files[0] = search_path.and_then(|search_path| find_in_task_path(&words[0], search_path, cache));
        }
        let name = words.remove(0);
        let mut program = files.swap_remove(0).or_else(|| path_search::find(&name)).with_context(|| {
            let advice = suggest_python3(&name).map_or_else(String::new, |advice| format!("; {advice}"));
            format!("{name} was not found among the shipped files, in the current directory or on the PATH{advice}")
        })?;
        if let Some(interpreter) = interpreter::resolve_interpreter(&program, &name)? {
            let script = std::mem::replace(&mut program, interpreter.program);
            words.splice(0..0, interpreter.arguments.into_iter().chain([script.to_string_lossy().into_owned()]));
        }
        Ok(Self { text: text.into(), program, arguments: words, hint })
    }

    pub fn to_command(&self) -> Command {
        let mut command = Command::new(&self.program);
        command.args(&self.arguments);
        command
    }
}

/// Returns each part of the command `text` that its program, or a shell that it starts, may use as a path.
pub fn list_possible_paths(text: &str) -> BTreeSet<String> {
    let mut paths = BTreeSet::new();
    for word in split_words(text) {
        if word.is_quoted {
            // The word may itself be a command, as in `sh -c '...'`.
            paths.extend(list_possible_paths(&word.text));
        }
        for part in word.text.split(['=', '<', '|', ';']).chain([word.text.as_str()]) {
            // A short option may have its value attached.
            paths.insert(part.strip_prefix('-').and_then(|option| option.get(1..)).unwrap_or(part).into());
        }
    }
    paths.remove("");
    paths
}

/// Searches for the program `name`. A relative directory of `search_path` is in the task's working directory.
fn find_in_task_path(name: &str, search_path: &str, cache: &DistributedCache) -> Option<PathBuf> {
    let file_names = path_search::list_candidate_names(name);
    for directory in env::split_paths(search_path) {
        for path in file_names.iter().map(|file_name| directory.join(file_name)) {
            let shipped_path = path.to_str().and_then(|path| cache.find(path));
            if let Some(program) = shipped_path.or_else(|| path::absolute(path).ok().filter(|path| path.is_file())) {
                return Some(program);
            }
        }
    }
    None
}

/// Returns the file that `word` names, if any. An unshipped file is made accessible to the tasks, which may rewrite
/// `word`.
fn find_in_working_directory(word: &mut String, cache: &mut DistributedCache) -> Result<Option<PathBuf>> {
    if let Some(shipped_path) = cache.find(word) {
        return Ok(Some(shipped_path));
    }
    let path = Path::new(word);
    if !path.is_file() {
        return Ok(None);
    }
    let file = path::absolute(path)?;
    if path.is_relative() {
        match cache.find_link_name(word) {
            Some(name) => {
                log::warn!("{word} would be missing on a cluster, since it is shipped as {name}; use that name")
            }
            None => log::warn!("{word} was not shipped, so it would be missing on a cluster; add -file {word}"),
        }
        *word = cache.link_local_file(word)?;
    }
    Ok(Some(file))
}

/// Returns a hint about the first unquoted word that starts with a shell operator, such as `|`, `>>`, `>out` or `2>&1`.
fn detect_shell_syntax(words: &[Word]) -> Option<String> {
    let is_operator =
        |text: &str| text.starts_with(['|', '&', ';', '<', '>']) || text.starts_with("1>") || text.starts_with("2>");
    let operator = &words.iter().find(|word| !word.is_quoted && is_operator(&word.text))?.text;
    Some(format!(
        "no shell runs the command, here or in Hadoop, so {operator} is an argument; for a shell, write {}",
        platform::SHELL_COMMAND_TEMPLATE
    ))
}

#[cfg(test)]
mod tests {
    #[test]
    fn paths_are_found_in_options_and_nested_commands() {
        let paths = super::list_possible_paths(r#"sh -c "grep -fwords --file=a=b <in|cat 'my file';./next""#);
        for expected in ["sh", "words", "b", "in", "my file", "./next"] {
            assert!(paths.contains(expected), "{expected} is not in {paths:?}");
        }
    }
}
