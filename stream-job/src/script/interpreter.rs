//! Resolves the interpreter of a script that is a command's first word, as in `-mapper map.py`.
//!
//! Unix uses the script's shebang (`#!`) line. Windows does not, so there this module parses the line and searches the
//! `PATH` for its interpreter.

use std::{
    fs::File,
    io::Read,
    path::{Path, PathBuf},
};

use mr_core::{Context, Result, bail, ensure};

use super::{diagnosis::suggest_python3, path_search};
use crate::platform;

pub struct Interpreter {
    pub program: PathBuf,
    /// The arguments that precede the script's path.
    pub arguments: Vec<String>,
}

/// Returns `None` if the operating system can execute `file` directly, and an error if it cannot be run at all. `name`
/// is the user's name for `file`, for messages.
pub fn resolve_interpreter(file: &Path, name: &str) -> Result<Option<Interpreter>> {
    // A program may be executable and yet not readable.
    let Some(first_line) = FirstLine::read(file) else { return Ok(None) };
    if cfg!(windows) { resolve_on_windows(file, name, &first_line) } else { resolve_on_unix(file, name, &first_line) }
}

/// Returns an interpreter only for a script without execute permission.
fn resolve_on_unix(file: &Path, name: &str, first_line: &FirstLine) -> Result<Option<Interpreter>> {
    if let Some(error) = first_line.find_unix_error() {
        bail!("{name} {error}");
    }
    let line = first_line.parse_shebang().unwrap_or_default();
    let (program, argument) = line.split_once([' ', '\t']).unwrap_or((line, ""));
    ensure!(Path::new(program).is_file(), format_not_found_error(name, program));
    let arguments = if argument.is_empty() { Vec::new() } else { vec![argument.trim().into()] };
    Ok((!platform::is_executable(file)).then(|| Interpreter { program: program.into(), arguments }))
}

fn resolve_on_windows(file: &Path, name: &str, first_line: &FirstLine) -> Result<Option<Interpreter>> {
    let has_suffix = |suffix: &&str| file.to_string_lossy().to_lowercase().ends_with(suffix);
    if platform::PROGRAM_SUFFIXES.iter().any(has_suffix) {
        return Ok(None);
    }
    let line = first_line.parse_shebang().or(has_suffix(&".py").then_some("python3"));
    let is_env = |word: &&str| word.ends_with("/env") || *word == "-S";
    let mut words = line.unwrap_or_default().split_whitespace().skip_while(is_env);
    let Some(requested_path) = words.next() else { bail!("{name} {MISSING_SHEBANG_ERROR}") };

    // `/usr/bin/python3.11` is a Unix path, but still identifies the script's language.
    let interpreter_name = requested_path.rsplit('/').next().unwrap_or(requested_path);
    let language = interpreter_name.trim_end_matches(|character: char| character.is_ascii_digit() || character == '.');
    let find_on_path = || path_search::find(interpreter_name).or_else(|| path_search::find(language));
    let program =
        Some(PathBuf::from(requested_path)).filter(|path| path.has_root() && is_exe_file(path)).or_else(find_on_path);
    let program = program.with_context(|| match first_line.parse_shebang() {
        Some(_) => format_not_found_error(name, requested_path),
        None => format!("{name} needs Python, which was not found on the PATH"),
    })?;
    if let Some(error) = first_line.find_unix_error() {
        log::warn!("a cluster could not start this script, since {name} {error}");
    }
    Ok(Some(Interpreter { program, arguments: words.map(String::from).collect() }))
}

fn is_exe_file(file: &Path) -> bool {
    file.is_file() && file.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("exe"))
}

const MISSING_SHEBANG_ERROR: &str =
    "has no #! line; start it with one such as #!/usr/bin/env python3, or name its interpreter";

fn format_not_found_error(name: &str, interpreter: &str) -> String {
    let advice = suggest_python3(interpreter).map_or("", |_| "; write #!/usr/bin/env python3");
    format!("{name} has a #! line that names {interpreter}, which was not found{advice}")
}

/// The first line of a text file.
pub struct FirstLine(String);

impl FirstLine {
    /// Returns `None` if `file` is binary or unreadable.
    pub fn read(file: &Path) -> Option<Self> {
        let mut bytes = Vec::new();
        File::open(file).ok()?.take(1024).read_to_end(&mut bytes).ok()?;
        let line = String::from_utf8_lossy(&bytes).split('\n').next().unwrap_or_default().to_owned();
        (!bytes.contains(&0) || line.starts_with("#!")).then_some(Self(line))
    }

    pub fn has_crlf(&self) -> bool {
        self.0.ends_with('\r')
    }

    /// Returns the text after `#!`.
    fn parse_shebang(&self) -> Option<&str> {
        self.0.trim_start_matches('\u{feff}').strip_prefix("#!").map(str::trim)
    }

    /// Returns the reason why Unix cannot execute the script, as a phrase to append to its name.
    fn find_unix_error(&self) -> Option<&'static str> {
        if self.parse_shebang().is_none() {
            Some(MISSING_SHEBANG_ERROR)
        } else if self.0.starts_with('\u{feff}') {
            Some("has a byte-order mark before its #! line; save it without one")
        } else if self.has_crlf() {
            Some("has CRLF line ends, which invalidate its #! line; save it with LF line ends")
        } else {
            None
        }
    }
}
