//! Keeps the `--` between a word and a file name unambiguous.

/// Step two splits a key at its last `--`, so a dash in `file` that would form another `--` is escaped as `\-`.
pub fn escape_dashes(file: &str) -> String {
    let mut escaped_name = String::new();
    // The file name directly follows the `--` separator.
    let mut follows_dash = true;
    for character in file.chars() {
        if character == '-' && follows_dash {
            escaped_name.push('\\');
        }
        escaped_name.push(character);
        follows_dash = character == '-';
    }
    escaped_name
}
