//! The equivalent of Hadoop's `KeyFieldBasedComparator`.
//!
//! Instead of comparing keys, it encodes each as a normalized sort key, whose bytewise order equals Hadoop's order.

use mr_core::{Configuration, Context, Result};

use super::KeyFieldHelper;
use crate::classes;

// The first byte of a range's sort key.
const MISSING_TAG: u8 = 0;
const NEGATIVE_TAG: u8 = 1;
const PRESENT_TAG: u8 = 2;

#[derive(Clone)]
pub struct KeyFieldBasedComparator {
    helper: KeyFieldHelper,
}

impl KeyFieldBasedComparator {
    /// Returns `None` if the job's keys sort bytewise.
    pub fn from_configuration(conf: &Configuration) -> Result<Option<Self>> {
        const CLASS_KEY: &str = "mapreduce.job.output.key.comparator.class";
        const OPTIONS_KEY: &str = "mapreduce.partition.keycomparator.options";
        let options = conf.get(OPTIONS_KEY).unwrap_or_default();
        let Some(class) = conf.get(CLASS_KEY) else {
            if !options.is_empty() {
                log::warn!(
                    "{OPTIONS_KEY} has no effect without {CLASS_KEY}=org.apache.hadoop.mapred.lib.KeyFieldBasedComparator"
                );
            }
            return Ok(None);
        };
        // The new API's comparator works in the old API too.
        let class = class.strip_prefix("org.apache.hadoop.mapreduce.lib.partition.").unwrap_or(class);
        classes::resolve_class(CLASS_KEY, class, &[("KeyFieldBasedComparator", ())])?;
        Self::new(options, conf).context(OPTIONS_KEY)
    }

    pub fn new(options: &str, conf: &Configuration) -> Result<Option<Self>> {
        Ok(KeyFieldHelper::new(options, conf)?.map(|helper| Self { helper }))
    }

    pub fn append_sort_key(&self, key: &[u8], sort_key: &mut Vec<u8>) {
        for spec in &self.helper.specs {
            let (start, range) = (sort_key.len(), self.helper.find_range(key, spec));
            match range.clone() {
                None => sort_key.push(MISSING_TAG),
                Some(range) if spec.is_numeric => append_number(&key[range.clone()], key[range.start], sort_key),
                Some(range) => append_escaped_bytes(&key[range], sort_key),
            }
            if spec.is_reversed {
                invert_bytes(&mut sort_key[start..]);
            }
            // Hadoop ends the comparison at a missing range.
            if range.is_none() {
                break;
            }
        }
    }
}

/// Appends `bytes` with each NUL escaped, so that the terminator of two NULs sorts below any continuation.
fn append_escaped_bytes(bytes: &[u8], sort_key: &mut Vec<u8>) {
    sort_key.push(PRESENT_TAG);
    for &byte in bytes {
        sort_key.push(byte);
        if byte == 0 {
            sort_key.push(1);
        }
    }
    sort_key.extend([0, 0]);
}

/// Appends the sign, the count of integer digits, those digits, the fraction, and a tie-break byte.
fn append_number(text: &[u8], first_byte: u8, sort_key: &mut Vec<u8>) {
    let text_after_minus = text.strip_prefix(b"-");
    let (integer_digits, rest) = split_leading_digits(text_after_minus.unwrap_or(text));
    let integer_digits = &integer_digits[integer_digits.iter().take_while(|&&digit| digit == b'0').count()..];
    let fraction = rest.strip_prefix(b".").map_or(&[][..], |rest| split_leading_digits(rest).0);
    let fraction = &fraction[..fraction.iter().rposition(|&digit| digit != b'0').map_or(0, |last| last + 1)];
    let is_negative = text_after_minus.is_some() && !(integer_digits.is_empty() && fraction.is_empty());

    // For equal integers, Hadoop compares the bytes that follow them, or else their first bytes. So 007 sorts before 7.
    let tie_break = match rest.first() {
        _ if text_after_minus.is_some() && !is_negative => b'0',
        Some(b'.') if is_negative => b'-',
        Some(b'.') => integer_digits.first().copied().unwrap_or(b'0'),
        Some(&next) => next,
        None => first_byte,
    };

    sort_key.push(if is_negative { NEGATIVE_TAG } else { PRESENT_TAG });
    let start = sort_key.len();
    match u8::try_from(integer_digits.len()) {
        Ok(count) if count < u8::MAX => sort_key.push(count),
        _ => sort_key.extend([u8::MAX].into_iter().chain((integer_digits.len() as u64).to_be_bytes())),
    }
    sort_key.extend(integer_digits);
    sort_key.extend(fraction);
    // Java's bytes are signed.
    sort_key.extend([0, tie_break ^ 0x80]);
    if is_negative {
        invert_bytes(&mut sort_key[start..]);
    }
}

fn split_leading_digits(text: &[u8]) -> (&[u8], &[u8]) {
    text.split_at(text.iter().take_while(|byte| byte.is_ascii_digit()).count())
}

fn invert_bytes(bytes: &mut [u8]) {
    bytes.iter_mut().for_each(|byte| *byte = !*byte);
}

#[cfg(test)]
mod tests {
    use super::*;

    fn build_sort_key(options: &str, key: &[u8]) -> Vec<u8> {
        let (comparator, mut sort_key) = (KeyFieldBasedComparator::new(options, &Configuration::default()), Vec::new());
        comparator.unwrap().unwrap().append_sort_key(key, &mut sort_key);
        sort_key
    }

    #[test]
    fn numeric_keys_sort_by_value_then_by_next_key_spec() {
        let mut rng = fastrand::Rng::with_seed(1);
        let mut generate_record = || {
            let text: Vec<u8> = (0..rng.usize(1..4)).map(|_| rng.u8(0..3)).collect();
            let number = rng.i32(-2000..2000) / rng.i32(1..100);
            let key = [format!("{}\t", f64::from(number) / 100.0).as_bytes(), &text].concat();
            (build_sort_key("-k1,1n -k2,2r", &key), (number, std::cmp::Reverse(text)))
        };
        for _ in 0..20_000 {
            let (left, right) = (generate_record(), generate_record());
            assert_eq!(left.0.cmp(&right.0), left.1.cmp(&right.1), "{left:?} {right:?}");
        }
    }

    #[test]
    fn numeric_edge_cases_sort_as_in_hadoop() {
        let long_number = "9".repeat(300);
        let sorted_keys = ["", "-3", "+5", "0", "abc", "1e5", "2", "007", "7", &long_number];
        assert!(sorted_keys.map(|key| build_sort_key("-n", key.as_bytes())).is_sorted_by(|a, b| a < b));
        for (left, right) in [("-0", "0"), ("1.50", "1.5"), ("1.0", "1"), ("abc", "axe")] {
            assert_eq!(build_sort_key("-n", left.as_bytes()), build_sort_key("-n", right.as_bytes()));
        }
    }
}
