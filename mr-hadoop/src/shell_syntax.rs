//! Variable assignments in the syntax of each shell that `env` supports.

use std::ffi::OsStr;

use clap::ValueEnum;

use crate::settings::Variable;

#[derive(Clone, Copy, Default, ValueEnum)]
pub enum Shell {
    /// Bash, Zsh and other POSIX shells
    #[cfg_attr(not(windows), default)]
    Sh,
    Fish,
    #[cfg_attr(windows, default)]
    Powershell,
}

impl Shell {
    /// Returns a script that exports `variables`. It is bytes, because a Unix path need not be UTF-8.
    pub fn format_exports(self, variables: &[Variable]) -> Vec<u8> {
        let mut script = Vec::new();
        for (name, value) in variables {
            let (prefix, quoted_value) = match self {
                Self::Sh => (format!("export {name}="), quote_for_sh(value)),
                Self::Fish => (format!("set -gx {name} "), quote_for_fish(value)),
                Self::Powershell => (format!("$env:{name} = "), quote_for_powershell(value)),
            };
            script.extend(prefix.bytes());
            script.extend(quoted_value);
            // The semicolon separates the commands even if `eval` receives them as one line.
            script.extend(b";\n");
        }
        script
    }
}

fn quote_for_sh(value: &OsStr) -> Vec<u8> {
    let mut literal = vec![b'\''];
    for &byte in value.as_encoded_bytes() {
        match byte {
            b'\'' => literal.extend(br"'\''"),
            _ => literal.push(byte),
        }
    }
    literal.push(b'\'');
    literal
}

fn quote_for_fish(value: &OsStr) -> Vec<u8> {
    let mut literal = vec![b'\''];
    for &byte in value.as_encoded_bytes() {
        if byte == b'\'' || byte == b'\\' {
            literal.push(b'\\');
        }
        literal.push(byte);
    }
    literal.push(b'\'');
    literal
}

/// The result is ASCII, because PowerShell decodes a program's output with the console's code page.
fn quote_for_powershell(value: &OsStr) -> Vec<u8> {
    let mut literal = String::from('"');
    for code_unit in value.to_string_lossy().encode_utf16() {
        match u8::try_from(code_unit) {
            Ok(byte @ b' '..=b'~') if !b"\"$`".contains(&byte) => literal.push(byte.into()),
            _ => literal += &format!("$([char]{code_unit})"),
        }
    }
    literal.push('"');
    literal.into_bytes()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_are_quoted_for_each_shell() {
        let format = |shell: Shell| String::from_utf8(shell.format_exports(&[("A", r#"it's\$x"`中"#.into())])).unwrap();
        assert_eq!(format(Shell::Sh), "export A='it'\\''s\\$x\"`中';\n");
        assert_eq!(format(Shell::Fish), "set -gx A 'it\\'s\\\\$x\"`中';\n");
        assert_eq!(format(Shell::Powershell), "$env:A = \"it's\\$([char]36)x$([char]34)$([char]96)$([char]20013)\";\n");
    }
}
