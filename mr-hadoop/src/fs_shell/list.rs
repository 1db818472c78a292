//! `-ls` and `-du`.

use std::cmp::Ordering;

use anyhow::Result;
use jiff::{Timestamp, tz::TimeZone};
use mr_io::fs::FileAttributes;

use super::{arguments::Arguments, path_data::PathData, shell::Shell};

/// An unsorted recursive listing adjusts its column widths once for each group of this many entries.
const LISTING_GROUP_LEN: usize = 100;

pub(super) fn run_ls(shell: &mut Shell, arguments: &Arguments) -> Result<()> {
    let lists_contents = !arguments.has_flag("-d");
    let mut listing = Listing {
        arguments,
        is_recursive: lists_contents && arguments.has_flag("-R"),
        widths: ColumnWidths { replication: 3, owner: 0, group: 0, len: 10 },
        time_zone: TimeZone::system(),
    };
    shell.for_each_match(arguments.get_paths_or_default(), |shell, item| {
        item.require_attributes()?;
        if lists_contents && item.is_directory() {
            listing.print_directory(shell, item)
        } else {
            listing.print_entries(shell, std::slice::from_ref(item));
            Ok(())
        }
    })
}

struct Listing<'a> {
    arguments: &'a Arguments<'a>,
    is_recursive: bool,
    widths: ColumnWidths,
    time_zone: TimeZone,
}

/// The widths only grow during a command.
struct ColumnWidths {
    replication: usize,
    owner: usize,
    group: usize,
    len: usize,
}

impl Listing<'_> {
    fn print_directory(&mut self, shell: &mut Shell, directory: &PathData) -> Result<()> {
        let has_order_flag = ["-t", "-S", "-r"].iter().any(|flag| self.arguments.has_flag(flag));
        if self.is_recursive && !has_order_flag {
            for group in shell.list_children(directory)?.chunks(LISTING_GROUP_LEN) {
                self.print_entries(shell, group);
            }
            return Ok(());
        }
        let mut children = shell.list_sorted_children(directory)?;
        // FsShell ignores the order flags in a recursive listing.
        if !self.is_recursive && !children.is_empty() {
            if !self.arguments.has_flag("-C") {
                shell.console.print_line(format_args!("Found {} items", children.len()));
            }
            self.sort_entries(&mut children);
        }
        self.print_entries(shell, &children);
        Ok(())
    }

    /// `entries` are in the order of their paths, which breaks ties even in a reversed listing.
    fn sort_entries(&self, entries: &mut [PathData]) {
        let is_reversed = self.arguments.has_flag("-r");
        let comparator: fn(&FileAttributes, &FileAttributes) -> Ordering = if self.arguments.has_flag("-t") {
            |left, right| right.modification_time.cmp(&left.modification_time)
        } else if self.arguments.has_flag("-S") {
            |left, right| right.status.len.cmp(&left.status.len)
        } else {
            if is_reversed {
                entries.reverse();
            }
            return;
        };
        entries.sort_by(|left, right| match (&left.attributes, &right.attributes) {
            (Some(left), Some(right)) if is_reversed => comparator(right, left),
            (Some(left), Some(right)) => comparator(left, right),
            _ => unreachable!("a listed entry has attributes"),
        });
    }

    fn print_entries(&mut self, shell: &mut Shell, entries: &[PathData]) {
        for attributes in entries.iter().filter_map(|entry| entry.attributes.as_ref()) {
            let widths = &mut self.widths;
            widths.replication = widths.replication.max(attributes.replication.to_string().len());
            widths.owner = widths.owner.max(attributes.owner.chars().count());
            widths.group = widths.group.max(attributes.group.chars().count());
            widths.len = widths.len.max(attributes.status.len.to_string().len());
        }
        shell.for_each(entries, |shell, entry| {
            shell.console.print_line(self.format_entry(entry)?);
            if self.is_recursive && entry.is_directory() && !shell.console.is_output_closed() {
                self.print_directory(shell, entry)?;
            }
            Ok(())
        });
    }

    fn format_entry(&self, entry: &PathData) -> Result<String> {
        if self.arguments.has_flag("-C") {
            return Ok(entry.text.clone());
        }
        let attributes = entry.require_attributes()?;
        let FileAttributes { owner, group, .. } = attributes;
        let (kind, replication) =
            if entry.is_directory() { ('d', "-".into()) } else { ('-', attributes.replication.to_string()) };
        let permission = format_permission(attributes.permission);
        let size = format_size(attributes.status.len, self.arguments);
        let time = self.time_zone.to_datetime(Timestamp::try_from(attributes.modification_time)?);
        let time = time.strftime("%Y-%m-%d %H:%M");
        let ColumnWidths { replication: replication_width, owner: owner_width, group: group_width, len: len_width } =
            self.widths;
        Ok(format!(
            "{kind}{permission} {replication:>replication_width$} {owner:owner_width$} \
             {group:group_width$} {size:>len_width$} {time} {entry}"
        ))
    }
}

fn format_permission(permission: u16) -> String {
    let mut text = String::new();
    for (index, letter) in "rwxrwxrwx".chars().enumerate() {
        text.push(if permission & (0o400 >> index) != 0 { letter } else { '-' });
    }
    if permission & 0o1000 != 0 {
        text.replace_range(8.., if permission & 1 != 0 { "t" } else { "T" });
    }
    text
}

pub(super) fn run_du(shell: &mut Shell, arguments: &Arguments) -> Result<()> {
    let mut rows = Vec::new();
    let mut add_row = |_: &mut Shell, item: &PathData| {
        item.require_attributes()?;
        let summary = item.location.file_system.get_content_summary(&item.location.path);
        let summary = summary.map_err(|error| item.convert_error(error))?;
        let [len, space_consumed] = [summary.len, summary.space_consumed].map(|size| format_size(size, arguments));
        rows.push([len, space_consumed, item.text.clone()]);
        Ok(())
    };
    shell.for_each_match(arguments.get_paths_or_default(), |shell, item| {
        if arguments.has_flag("-s") || !item.is_directory() {
            return add_row(shell, item);
        }
        let children = shell.list_children(item)?;
        shell.for_each(&children, &mut add_row);
        Ok(())
    })?;

    if arguments.has_flag("-v") && !rows.is_empty() {
        rows.insert(0, ["SIZE", "DISK_SPACE_CONSUMED_WITH_ALL_REPLICAS", "FULL_PATH_NAME"].map(String::from));
    }
    let [len_width, space_width] = [0, 1].map(|column| rows.iter().map(|row| row[column].len()).max().unwrap_or(0));
    for [len, space_consumed, path] in rows {
        shell.console.print_line(format_args!("{len:len_width$}  {space_consumed:space_width$}  {path}"));
    }
    Ok(())
}

fn format_size(size: u64, arguments: &Arguments) -> String {
    if arguments.has_flag("-h") { format_binary_size(size) } else { size.to_string() }
}

/// Formats `size` as Hadoop's `TraditionalBinaryPrefix` does: `512`, `2 K`, `1.3 M`. Ties round up.
fn format_binary_size(size: u64) -> String {
    const PREFIXES: [char; 6] = ['K', 'M', 'G', 'T', 'P', 'E'];
    if size < 1024 {
        return size.to_string();
    }
    let exponent = size.ilog(1024);
    let (unit, prefix_index) = (1024_u64.pow(exponent), exponent as usize - 1);
    if size.is_multiple_of(unit) {
        return format!("{} {}", size / unit, PREFIXES[prefix_index]);
    }
    match (u128::from(size) * 10 + u128::from(unit / 2)) / u128::from(unit) {
        10240 => format!("1.0 {}", PREFIXES[prefix_index + 1]),
        tenths => format!("{}.{} {}", tenths / 10, tenths % 10, PREFIXES[prefix_index]),
    }
}

#[test]
fn binary_sizes_round_as_in_java() {
    let sizes = [1023, 1024, 1025, 1280, (1 << 20) - 1, 3 << 30, u64::MAX].map(format_binary_size);
    assert_eq!(sizes, ["1023", "1 K", "1.0 K", "1.3 K", "1.0 M", "3 G", "16.0 E"]);
}
