//! The commands that create, remove or test paths: `-mkdir`, `-touchz`, `-rm`, `-rmr` and `-test`.

use anyhow::{Context, Result, bail};
use itertools::Itertools;

use super::{
    arguments::{Arguments, UsageError},
    atomic_write::write_file,
    console::print_to_stderr,
    path_data::{
        FILE_EXISTS, IS_DIRECTORY, NOT_DIRECTORY, NOT_FOUND, PathData, create_directories, format_path_error,
        format_qualified_path, remove_checksum_file,
    },
    shell::Shell,
};

pub(super) fn run_mkdir(shell: &mut Shell, arguments: &Arguments) -> Result<()> {
    let creates_parents = arguments.has_flag("-p");
    shell.for_each_match(&arguments.operands, |_, item| {
        if item.is_directory() {
            return if creates_parents { Ok(()) } else { Err(item.error(FILE_EXISTS)) };
        }
        if item.exists() {
            return Err(item.error(NOT_DIRECTORY));
        }
        if !creates_parents && !item.get_parent().exists()? {
            return Err(format_path_error(&format_qualified_path(&item.get_parent()), NOT_FOUND));
        }
        create_directories(&item.location).map_err(|error| item.convert_error(error))
    })
}

pub(super) fn run_touchz(shell: &mut Shell, arguments: &Arguments) -> Result<()> {
    shell.for_each_match(&arguments.operands, |_, item| {
        match &item.attributes {
            _ if item.is_directory() => return Err(item.error(IS_DIRECTORY)),
            Some(attributes) if attributes.status.len > 0 => return Err(item.error("Not a zero-length file")),
            Some(_) => {}
            None => item.require_parent()?,
        }
        write_file(item, |_| Ok(()))
    })
}

pub(super) fn run_rm(shell: &mut Shell, arguments: &Arguments) -> Result<()> {
    remove_paths(shell, arguments, arguments.has_flag("-r") || arguments.has_flag("-R"))
}

pub(super) fn run_rmr(shell: &mut Shell, arguments: &Arguments) -> Result<()> {
    shell.console.print_warning("DEPRECATED: Please use '-rm -r' instead.");
    remove_paths(shell, arguments, true)
}

fn remove_paths(shell: &mut Shell, arguments: &Arguments, is_recursive: bool) -> Result<()> {
    let ignores_missing = arguments.has_flag("-f");
    let items = shell.expand_globs(&arguments.operands, ignores_missing)?;
    shell.for_each(&items, |shell, item| {
        // An earlier operand may have removed the path since it was looked up.
        match (item.exists(), item.location.exists()?) {
            (true, true) => {}
            _ if ignores_missing => return Ok(()),
            (true, false) => bail!("File does not exist: {}", format_qualified_path(&item.location)),
            (false, _) => return Err(item.error(NOT_FOUND)),
        }
        if item.is_directory() && !is_recursive {
            return Err(item.error(IS_DIRECTORY));
        }
        // This is FsShell's message when the name node refuses to delete the root.
        if item.location.path.parent().is_none() {
            return Err(item.error("Input/output error"));
        }
        if arguments.has_flag("-skipTrash") || !move_to_trash(item)? {
            let (file_system, path) = (&item.location.file_system, &item.location.path);
            let result =
                if item.is_directory() { file_system.remove_tree(path) } else { file_system.remove_file(path) };
            result.map_err(|error| item.convert_error(error))?;
            remove_checksum_file(&item.location);
            shell.console.print_line(format_args!("Deleted {item}"));
        }
        Ok(())
    });
    Ok(())
}

/// Returns `false` if the file system has no trash, or if `item` is already in it.
fn move_to_trash(item: &PathData) -> Result<bool> {
    let result = item.location.file_system.move_to_trash(&item.location.path);
    let trash_path = result.with_context(|| format!("Failed to move `{item}' to trash; consider using -skipTrash"))?;
    if let Some(trash_path) = &trash_path {
        print_to_stderr(format_args!(
            "Moved: '{}' to trash at: {}",
            item.location,
            item.location.with_path(trash_path)
        ));
    }
    Ok(trash_path.is_some())
}

pub(super) fn run_test(shell: &mut Shell, arguments: &Arguments) -> Result<()> {
    let flag = match arguments.flags().iter().unique().at_most_one() {
        Ok(Some(flag)) => *flag,
        Ok(None) => bail!(UsageError("No test flag given".into())),
        Err(_) => bail!(UsageError("Only one test flag is allowed".into())),
    };
    shell.for_each_match(&arguments.operands, |shell, item| {
        let is_condition_met = item.attributes.as_ref().is_some_and(|attributes| match flag {
            "-d" => item.is_directory(),
            "-f" => !item.is_directory(),
            "-s" => attributes.status.len > 0,
            "-z" => attributes.status.len == 0,
            _ => true,
        });
        if !is_condition_met {
            shell.console.set_failed();
        }
        Ok(())
    })
}
