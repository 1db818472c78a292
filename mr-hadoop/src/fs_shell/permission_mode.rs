//! The octal and symbolic modes of `-chmod`.

const STICKY_BIT: u16 = 0o1000;
const ALL_BITS: u16 = 0o1777;
const EXECUTE_BITS: u16 = 0o111;

/// One clause of a mode, such as `go-w`.
pub(super) struct Clause {
    /// The bits of the classes that it selects. The sticky bit belongs to `o`.
    class_mask: u16,
    /// `+`, `-` or `=`.
    operator: char,
    bits: u16,
    /// Whether it contains `X`, which is `x` for a directory or a file that some class can execute.
    has_conditional_execute: bool,
}

pub(super) fn parse_mode(mode: &str) -> Option<Vec<Clause>> {
    let digits = mode.trim().strip_prefix('+').unwrap_or(mode.trim());
    if let [b'0' | b'1', _, _, _] | [b'0'..=b'7', _, _] = digits.as_bytes() {
        let bits = u16::from_str_radix(digits, 8).ok()?;
        return Some(vec![Clause { class_mask: ALL_BITS, operator: '=', bits, has_conditional_execute: false }]);
    }
    mode.trim_end_matches([',', ' ']).split(',').map(|clause| parse_clause(clause.trim())).collect()
}

fn parse_clause(text: &str) -> Option<Clause> {
    let (classes, rest) = text.split_at(text.find(['+', '-', '='])?);
    let (operator, letters) = (rest.chars().next()?, &rest[1..]);
    let mut class_mask = if classes.is_empty() { ALL_BITS } else { 0 };
    for class in classes.chars() {
        class_mask |= match class {
            'u' => 0o700,
            'g' => 0o070,
            'o' => 0o007 | STICKY_BIT,
            'a' => ALL_BITS,
            _ => return None,
        };
    }
    let mut bits = 0;
    for letter in letters.chars() {
        bits |= match letter {
            'r' => 0o444,
            'w' => 0o222,
            'x' => EXECUTE_BITS,
            't' => STICKY_BIT,
            'X' => 0,
            _ => return None,
        };
    }
    (!letters.is_empty()).then(|| Clause { class_mask, operator, bits, has_conditional_execute: letters.contains('X') })
}

/// Applies the clauses in order. FsShell applies only the last clause for each class, and so ignores `u+r` in
/// `u+r,u+w`.
pub(super) fn apply_mode(clauses: &[Clause], mut permission: u16, is_directory: bool) -> u16 {
    let is_executable = is_directory || permission & EXECUTE_BITS != 0;
    for clause in clauses {
        let conditional_bits = if clause.has_conditional_execute && is_executable { EXECUTE_BITS } else { 0 };
        let bits = (clause.bits | conditional_bits) & clause.class_mask;
        permission = match clause.operator {
            '+' => permission | bits,
            '-' => permission & !bits,
            _ => permission & !clause.class_mask | bits,
        };
    }
    permission
}

#[test]
fn clauses_apply_in_order() {
    let parse_and_apply = |mode, permission| Some(apply_mode(&parse_mode(mode)?, permission, false));
    assert_eq!(parse_and_apply("u+r,u+w", 0), Some(0o600));
    assert_eq!(parse_and_apply("a=r,u+wX", 0o711), Some(0o744));
    assert_eq!(parse_and_apply("1750", 0o644), Some(0o1750));
    for invalid_mode in ["", "75", "2755", "758", "u+", "z+r", "u+r,,g+r", "é"] {
        assert_eq!(parse_and_apply(invalid_mode, 0), None, "{invalid_mode}");
    }
}
