//! `--generate`: the manual page and shell completions.

use std::io::Write;

use anyhow::{Context, Result};
use clap::Command;
use clap_complete::Shell;

use super::flags::GenerateTarget;

/// Writes the job's manual page or shell completions.
pub fn write_generated_text(command: &Command, target: GenerateTarget, out: &mut dyn Write) -> Result<()> {
    // clap_complete panics when a write fails, so it writes to memory.
    let mut text = Vec::new();
    let mut write_completions =
        |shell| clap_complete::generate(shell, &mut command.clone(), command.get_name(), &mut text);
    match target {
        GenerateTarget::Bash => write_completions(Shell::Bash),
        GenerateTarget::Zsh => write_completions(Shell::Zsh),
        GenerateTarget::Fish => write_completions(Shell::Fish),
        GenerateTarget::Powershell => write_completions(Shell::PowerShell),
        GenerateTarget::Man => clap_mangen::Man::new(command.clone()).render(&mut text)?,
    }
    match out.write_all(&text).and_then(|()| out.flush()) {
        Err(error) if mr_io::platform::files::is_closed_pipe(&error) => Ok(()),
        result => result.context("cannot write the generated text"),
    }
}
