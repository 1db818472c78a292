//! `-chmod`.

use anyhow::{Context, Result};

use super::{
    arguments::{Arguments, UsageError},
    path_data::PathData,
    permission_mode::{Clause, apply_mode, parse_mode},
    shell::Shell,
};

pub(super) fn run_chmod(shell: &mut Shell, arguments: &Arguments) -> Result<()> {
    let (mode, patterns) = (arguments.operands[0], &arguments.operands[1..]);
    let clauses = parse_mode(mode)
        .ok_or_else(|| UsageError(format!("chmod : mode '{mode}' does not match the expected pattern.")))?;
    shell.for_each_match(patterns, |shell, item| change_mode(shell, item, &clauses, arguments.has_flag("-R")))
}

fn change_mode(shell: &mut Shell, item: &PathData, clauses: &[Clause], is_recursive: bool) -> Result<()> {
    let old_permission = item.require_attributes()?.permission;
    let permission = apply_mode(clauses, old_permission, item.is_directory());
    if permission != old_permission {
        let result = item.location.file_system.set_permission(&item.location.path, permission);
        result.with_context(|| format!("changing permissions of '{item}'"))?;
    }
    if is_recursive && item.is_directory() {
        let mut children = shell.list_children(item)?;
        // Like chmod(1), do not follow a local symbolic link out of the tree.
        children.retain(|child| child.attributes.as_ref().is_some_and(|attributes| !attributes.status.is_link));
        shell.for_each(&children, |shell, child| change_mode(shell, child, clauses, true));
    }
    Ok(())
}
