//! Aligns columns of text for a terminal, accounting for wide characters.

use unicode_segmentation::UnicodeSegmentation;
use unicode_width::UnicodeWidthStr;

use crate::diagnostics::recorder::excerpt::{ISOLATE_END, ISOLATE_START};

/// Limits cell widths, so that one long cell cannot make the table wider than the screen.
const MAX_CELL_WIDTH: usize = 48;
const MAX_LAST_CELL_WIDTH: usize = 100;

/// Continues each list in `list_columns` that is too wide for its cell in further rows.
pub(super) fn wrap_lists(rows: &[Vec<String>], list_columns: &[usize]) -> Vec<Vec<String>> {
    let mut wrapped_rows: Vec<Vec<String>> = Vec::new();
    for row in rows {
        let first_index = wrapped_rows.len();
        wrapped_rows.push(row.clone());
        for &column in list_columns.iter().filter(|&&column| column < row.len()) {
            let max_width = if column + 1 == row.len() { MAX_LAST_CELL_WIDTH } else { MAX_CELL_WIDTH };
            for (index, line) in (first_index..).zip(wrap_list(&row[column], max_width)) {
                if index == wrapped_rows.len() {
                    wrapped_rows.push(vec![String::new(); row.len()]);
                }
                wrapped_rows[index][column] = line.trim_end_matches(' ').into();
            }
        }
    }
    wrapped_rows
}

fn wrap_list(list: &str, max_width: usize) -> Vec<String> {
    let mut lines: Vec<String> = Vec::new();
    for item in list.split_inclusive(", ") {
        match lines.last_mut() {
            Some(line) if line.width() + item.width() <= max_width => *line += item,
            Some(_) => lines.push(format!(" {item}")),
            None => lines.push(item.into()),
        }
    }
    lines
}

/// Appends `rows`, indented. Cells in `numeric_columns` are right-aligned.
pub(super) fn append_table(out: &mut String, rows: &[Vec<String>], numeric_columns: &[usize]) {
    let count_used_columns =
        |row: &Vec<String>| row.iter().rposition(|cell| !cell.is_empty()).map_or(0, |last| last + 1);
    let column_count = rows.iter().map(count_used_columns).max().unwrap_or(0);
    let cell = |row: &[String], column: usize| {
        let max_width = if column + 1 == column_count { MAX_LAST_CELL_WIDTH } else { MAX_CELL_WIDTH };
        row.get(column).map_or_else(String::new, |text| truncate_to_width(text, max_width))
    };
    let max_width = |column| rows.iter().map(|row| cell(row, column).width()).max().unwrap_or(0);
    let widths: Vec<_> = (0..column_count).map(max_width).collect();
    for row in rows {
        let mut line = String::new();
        for (column, width) in widths.iter().enumerate().filter(|(_, width)| **width > 0) {
            let text = cell(row, column);
            let padding = " ".repeat(width - text.width());
            line.extend(if numeric_columns.contains(&column) {
                ["  ", &padding, &text]
            } else {
                ["  ", &text, &padding]
            });
        }
        out.extend([line.trim_end_matches(' '), "\n"]);
    }
}

/// Truncates `text` if it is wider than `max_width` columns.
fn truncate_to_width(text: &str, max_width: usize) -> String {
    if text.width() <= max_width {
        return text.into();
    }
    let mut used_width = 0;
    let fits_width = |character: &&str| {
        used_width += character.width();
        used_width < max_width
    };
    let mut prefix: String = text.graphemes(true).take_while(fits_width).collect();
    if prefix.matches(ISOLATE_START).count() > prefix.matches(ISOLATE_END).count() {
        prefix.push(ISOLATE_END);
    }
    prefix + "…"
}
