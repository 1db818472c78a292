//! Compares results while allowing for floating-point rounding, which depends on the order of the additions.
//!
//! Results are text, so a number counts as floating-point if it is written with a fraction or an exponent.

use std::collections::{HashMap, VecDeque};

use itertools::Itertools;

/// The parameters that bound the rounding error between two results.
#[derive(Clone, Copy, Default)]
pub(super) struct RoundingTolerance {
    /// The precision of the mappers' values, if those hold floating-point numbers.
    pub precision: Option<Precision>,
    /// The maximum number of terms in a sum.
    pub term_count: usize,
    /// The largest floating-point magnitude in the mappers' values. After cancellation, a sum retains the absolute
    /// errors of its terms.
    pub max_term: f64,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Precision {
    Single,
    Double,
}

/// The minimum relative tolerance. A statistic such as a variance loses more digits than a sum.
const MIN_RELATIVE_ERROR: f64 = 1e-10;
const MAX_RELATIVE_ERROR: f64 = 5e-4;

impl RoundingTolerance {
    pub fn matches_ordered(&self, first: &[String], second: &[String]) -> bool {
        if first.len() != second.len() {
            return false;
        }
        let differing_lines = first.iter().zip(second).filter(|(a, b)| a != b);
        let pairs = differing_lines.map(|(a, b)| (tokenize(a), tokenize(b))).collect_vec();
        pairs.iter().all(|(a, b)| self.lines_match(a, b)) || self.are_near_ties(&pairs)
    }

    pub fn matches_unordered(&self, first: &[String], second: &[String]) -> bool {
        if first.len() != second.len() {
            return false;
        }
        if first == second {
            return true;
        }
        let only_in_first = subtract_multiset(first, second);
        if only_in_first.is_empty() || self.matches_ordered(first, second) {
            return true;
        }
        let (first, second) = (only_in_first, subtract_multiset(second, first));
        // Only lines with the same non-numeric tokens can match.
        let mut candidates: HashMap<_, VecDeque<_>> = HashMap::new();
        for line in second.iter().map(|line| tokenize(line)) {
            candidates.entry(select_non_numeric_tokens(&line)).or_default().push_back(line);
        }
        let all_matched = first.iter().map(|line| tokenize(line)).all(|line| {
            let Some(candidate_lines) = candidates.get_mut(&select_non_numeric_tokens(&line)) else { return false };
            candidate_lines
                .iter()
                .position(|other| self.lines_match(&line, other))
                .and_then(|index| candidate_lines.remove(index))
                .is_some()
        });
        all_matched || self.matches_ordered(&first, &second)
    }

    fn lines_match(&self, first: &[Token], second: &[Token]) -> bool {
        first.len() == second.len() && first.iter().zip(second).all(|(a, b)| a.text == b.text || self.are_close(a, b))
    }

    /// Whether the same scores are at the same positions, and only their labels differ. Rounding can swap two labels
    /// with almost equal scores, or determine which of them is the last of a top ten.
    fn are_near_ties(&self, pairs: &[(Vec<Token>, Vec<Token>)]) -> bool {
        let mut labels: Vec<(&Token, &Token)> = Vec::new();
        let mut has_rounded_score = false;
        for (first, second) in pairs {
            if first.len() != second.len() || !first.iter().chain(second).any(Token::is_float) {
                return false;
            }
            for (a, b) in first.iter().zip(second).filter(|(a, b)| a.text != b.text) {
                if self.are_close(a, b) {
                    has_rounded_score = true;
                } else if a.is_float() || b.is_float() {
                    return false;
                } else {
                    labels.push((a, b));
                }
            }
        }
        let are_swapped =
            labels.iter().map(|pair| pair.0.text).sorted().eq(labels.iter().map(|pair| pair.1.text).sorted());
        let are_non_numeric = labels.iter().all(|(a, b)| a.number.is_none() && b.number.is_none());
        // With two terms the sum is independent of order, so a tie is exact, and the job itself must break it.
        self.term_count > 2 && (are_swapped || are_non_numeric && has_rounded_score)
    }

    fn are_close(&self, first: &Token, second: &Token) -> bool {
        let (Some(a), Some(b)) = (first.number, second.number) else { return false };
        if !first.is_float() && !second.is_float() {
            return false;
        }
        let is_single_precision = match self.precision {
            Some(precision) => precision == Precision::Single,
            None => is_f32_representable(a) && is_f32_representable(b),
        };
        let epsilon = if is_single_precision { f64::from(f32::EPSILON) } else { f64::EPSILON };
        let result_error = a.abs().max(b.abs())
            * (epsilon * (self.term_count + 4) as f64).clamp(MIN_RELATIVE_ERROR, MAX_RELATIVE_ERROR);
        let term_epsilon = if self.precision.is_some() { epsilon } else { f64::EPSILON };
        let term_error = self.max_term * term_epsilon * self.term_count.min(256) as f64;
        // An arbitrarily small error can change the last printed digit: 2.125 may print as 2.12 or 2.13.
        let formatting_error = if self.term_count > 2 {
            first.compute_last_digit_unit().min(second.compute_last_digit_unit()) * 1.001
        } else {
            0.0
        };
        (a - b).abs() <= result_error + term_error + formatting_error
    }
}

/// Whether an `f32` could have been printed as this number.
fn is_f32_representable(number: f64) -> bool {
    let single_value = number as f32;
    f64::from(single_value) == number || single_value.to_string().parse() == Ok(number)
}

/// The largest magnitude among the floating-point numbers in `text`, or 0.
pub(super) fn find_max_float_magnitude(text: &str) -> f64 {
    tokenize(text)
        .iter()
        .filter(|token| token.is_float())
        .filter_map(|token| token.number)
        .map(f64::abs)
        .fold(0.0, f64::max)
}

/// Returns the multiset difference of `lines` and `other_lines`, sorted.
pub(super) fn subtract_multiset(lines: &[String], other_lines: &[String]) -> Vec<String> {
    let merged_lines = lines.iter().sorted().merge_join_by(other_lines.iter().sorted(), Ord::cmp);
    merged_lines.filter(|entry| !entry.has_right()).filter_map(|entry| entry.left().cloned()).collect()
}

/// A number, a word, or one character of any other kind.
struct Token<'a> {
    text: &'a str,
    number: Option<f64>,
}

impl Token<'_> {
    fn is_float(&self) -> bool {
        self.number.is_some() && self.text.contains(['.', 'e', 'E'])
    }

    /// The value of one unit in the last printed digit.
    fn compute_last_digit_unit(&self) -> f64 {
        let (mantissa, exponent) = self.text.split_once(['e', 'E']).unwrap_or((self.text, "0"));
        let decimal_count = mantissa.split_once('.').map_or(0, |(_, fraction)| fraction.len());
        10f64.powf(exponent.parse().unwrap_or(0.0) - decimal_count as f64)
    }
}

fn select_non_numeric_tokens<'a>(tokens: &[Token<'a>]) -> Vec<&'a str> {
    tokens.iter().filter(|token| token.number.is_none()).map(|token| token.text).collect()
}

fn tokenize(mut line: &str) -> Vec<Token<'_>> {
    let mut tokens = Vec::new();
    while let Some(first) = line.chars().next() {
        let measure_word = || line.find(|character: char| !character.is_alphanumeric()).unwrap_or(line.len());
        let (text, rest) = line.split_at(measure_number(line).unwrap_or_else(|| measure_word().max(first.len_utf8())));
        // An address such as 10.0.0.1 does not parse, and a hash such as 12e45678 is infinite.
        let number = measure_number(text).and_then(|_| text.parse().ok()).filter(|number: &f64| number.is_finite());
        tokens.push(Token { text, number });
        line = rest;
    }
    tokens
}

/// The length of the digits at the start of `text`, with their sign, points and exponent.
fn measure_number(text: &str) -> Option<usize> {
    let mut len = 0;
    let mut take_digits_after = |prefixes: &[&str]| {
        let starts_with_digit = |rest: &&str| rest.starts_with(|character: char| character.is_ascii_digit());
        let digits = prefixes.iter().find_map(|prefix| text[len..].strip_prefix(prefix).filter(starts_with_digit))?;
        len = text.len() - digits.trim_start_matches(|character: char| character.is_ascii_digit()).len();
        Some(())
    };
    take_digits_after(&["", "-"])?;
    let mut has_fraction = false;
    while take_digits_after(&["."]).is_some() {
        has_fraction = true;
    }
    // Without a fraction or a sign, 12e3 is more likely a part of a hexadecimal number.
    take_digits_after(if has_fraction { &["e-", "E-", "e+", "E+", "e", "E"] } else { &["e-", "E-", "e+", "E+"] });
    Some(len)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn outputs_match(precision: Option<Precision>, first: &str, second: &str) -> bool {
        let split_lines = |text: &str| text.split('|').map(String::from).collect_vec();
        RoundingTolerance { precision, term_count: 10, max_term: 1.0 }
            .matches_unordered(&split_lines(first), &split_lines(second))
    }

    #[test]
    fn rounding_errors_are_tolerated() {
        for (first, second) in [
            ("a 0.6", "a 0.6000000000000001"),
            ("a 3", "a 2.9999999999999996"),
            ("a 0.0", "a -5.551115123125783E-17"),
            ("a 2.12|b 1.00", "b 1.00|a 2.13"),
            ("a 1234.5677", "a 1234.568"),
            ("a [x:0.3,y:1.5]", "a [x:0.30000000000000004,y:1.5]"),
            ("1 a 0.60|2 b 0.60", "1 b 0.60|2 a 0.60"),
            ("1 c 0.9|2 a 0.6", "1 c 0.9|2 b 0.6000000000000001"),
        ] {
            assert!(outputs_match(None, first, second), "{first} and {second}");
        }
    }

    #[test]
    fn differences_beyond_tolerance_are_detected() {
        for (first, second) in [
            ("a 9007199254740993", "a 9007199254740992"),
            ("a 2.12", "a 2.14"),
            ("a 1000000.5", "a 1000001.0"),
            ("a 0.0000001", "a 0.0000003"),
            ("a 10.0.0.1", "a 10.0.0.2"),
            ("a 12e3", "a 13e3"),
            ("a 3 0.3", "a 4 0.30000000000000004"),
            ("a pen 0.5", "a ink 0.5"),
            ("a 0.5|b 1.5", "a 1.5|b 0.5"),
            ("a 0.5|a 0.5", "a 0.5"),
        ] {
            assert!(!outputs_match(Some(Precision::Double), first, second), "{first} and {second}");
        }
    }
}
