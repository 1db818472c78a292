//! `ValueHistogram`: statistics of the totals of a key's items.

use mr_core::{Bytes, Context, Field, Result, SumMap};

use super::scalar::convert_to_long;
use crate::java;

/// Parses `item⇥count`, or `item` with a count of 1.
pub fn parse_value(value: &[u8]) -> Result<(&[u8], i64)> {
    let Some(tab_index) = memchr::memrchr(b'\t', value) else { return Ok((value, 1)) };
    Ok((&value[..tab_index], java::parse_long(&java::decode(&value[tab_index + 1..]))?))
}

/// Returns the number of items, and the minimum, median, maximum, mean and standard deviation of their totals.
///
/// `item_totals` and `total_frequencies` are scratch space, and are empty before and after the call.
pub fn summarize(
    values: &mut dyn Iterator<Item = &[u8]>,
    item_totals: &mut SumMap<Bytes>,
    total_frequencies: &mut SumMap<i64>,
) -> Result<String> {
    for value in values {
        let (item, count) = parse_value(value)?;
        item_totals.add(item, count)?;
    }
    let (mut item_count, mut sum) = (0_i128, 0);
    item_totals.drain(|item, total| {
        item_count += 1;
        sum += total;
        total_frequencies.add(convert_to_long(total).with_context(|| format!("item {:?}", java::decode(item)))?, 1)
    })?;

    let mean = sum as f64 / item_count as f64;
    let (mut min, mut median, mut max) = (i64::MAX, 0, 0);
    let (mut cumulative_count, mut sum_of_squares) = (0, 0.0);
    total_frequencies.drain(|total, frequency| {
        (min, max) = (total.min(min), total);
        if cumulative_count <= item_count / 2 {
            median = total;
        }
        cumulative_count += frequency;
        // One addition for each item, in ascending order, rounds as Hadoop does.
        for _ in 0..frequency {
            sum_of_squares += (total as f64 - mean) * (total as f64 - mean);
        }
        Ok(())
    })?;
    let deviation = (sum_of_squares / item_count as f64).sqrt();
    Ok(format!("{item_count}\t{min}\t{median}\t{max}\t{}\t{}", Field::Double(mean), Field::Double(deviation)))
}
