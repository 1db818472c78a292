//! The functions of `aggregate` whose state is a single value, under Hadoop's names.

use std::{cmp::Ordering, iter};

use mr_core::{Context, Field, Result};

use crate::java;

pub enum ScalarAggregator<'a> {
    /// Wider than the result, so that only the final sum can overflow, whatever the order of the values.
    LongValueSum(i128),
    LongValueMax(i64),
    LongValueMin(i64),
    DoubleValueSum(f64),
    StringValueMax(Option<&'a [u8]>),
    StringValueMin(Option<&'a [u8]>),
}

impl<'a> ScalarAggregator<'a> {
    pub fn from_name(lower_case_name: &[u8]) -> Option<Self> {
        Some(match lower_case_name {
            b"longvaluesum" => Self::LongValueSum(0),
            b"longvaluemax" => Self::LongValueMax(i64::MIN),
            b"longvaluemin" => Self::LongValueMin(i64::MAX),
            b"doublevaluesum" => Self::DoubleValueSum(0.0),
            b"stringvaluemax" => Self::StringValueMax(None),
            b"stringvaluemin" => Self::StringValueMin(None),
            _ => return None,
        })
    }

    pub fn is_numeric(&self) -> bool {
        !matches!(self, Self::StringValueMax(_) | Self::StringValueMin(_))
    }

    pub fn add_values(&mut self, values: impl Iterator<Item = &'a [u8]>) -> Result<()> {
        for value in values {
            let parse_long = || java::parse_long(&java::decode(value));
            match self {
                Self::LongValueSum(sum) => *sum += i128::from(parse_long()?),
                Self::LongValueMax(max) => *max = parse_long()?.max(*max),
                Self::LongValueMin(min) => *min = parse_long()?.min(*min),
                Self::DoubleValueSum(sum) => *sum += java::parse_double(&java::decode(value))?,
                Self::StringValueMax(Some(max)) if compare_strings(value, max).is_le() => {}
                Self::StringValueMin(Some(min)) if compare_strings(value, min).is_ge() => {}
                Self::StringValueMax(extremum) | Self::StringValueMin(extremum) => *extremum = Some(value),
            }
        }
        Ok(())
    }

    /// Calls `emit` with the combiner's output: values that have the same aggregate as those that were added.
    pub fn emit_partial_results(self, mut emit: impl FnMut(&[u8])) -> Result<()> {
        match self {
            Self::LongValueSum(sum) => split_sum(sum).for_each(|term| emit(term.to_string().as_bytes())),
            other => emit(&other.into_result()?),
        }
        Ok(())
    }

    pub fn into_result(self) -> Result<Vec<u8>> {
        Ok(match self {
            Self::LongValueSum(sum) => convert_to_long(sum)?.to_string().into_bytes(),
            Self::LongValueMax(number) | Self::LongValueMin(number) => number.to_string().into_bytes(),
            Self::DoubleValueSum(sum) => Field::Double(sum).to_string().into_bytes(),
            Self::StringValueMax(text) | Self::StringValueMin(text) => text.unwrap_or_default().into(),
        })
    }
}

pub fn convert_to_long(sum: i128) -> Result<i64> {
    let long_value = i64::try_from(sum).ok();
    long_value.with_context(|| format!("the sum {sum} overflows a 64-bit integer; on a cluster it would wrap around"))
}

/// Returns 64-bit terms that add up to `sum`. That is one term unless `sum` overflows.
pub fn split_sum(sum: i128) -> impl Iterator<Item = i128> {
    let clamp = |remainder: i128| remainder.clamp(i64::MIN.into(), i64::MAX.into());
    iter::successors(Some(sum), move |&remainder| Some(remainder - clamp(remainder)).filter(|&next| next != 0))
        .map(clamp)
}

/// Java's string order, by UTF-16 code units. An invalid byte sorts as U+FFFD, and then by its value.
fn compare_strings(left: &[u8], right: &[u8]) -> Ordering {
    fn to_code_units(text: &[u8]) -> impl Iterator<Item = (u16, u8)> {
        text.utf8_chunks().flat_map(|chunk| {
            let valid_units = chunk.valid().encode_utf16().map(|unit| (unit, 0));
            valid_units.chain(chunk.invalid().iter().map(|&byte| (0xFFFD, byte)))
        })
    }

    if left.is_ascii() || right.is_ascii() { left.cmp(right) } else { to_code_units(left).cmp(to_code_units(right)) }
}
