//! Hadoop's variable-length integers, as `WritableUtils` writes them.
//!
//! A number from -112 to 127 is one byte. For any other, the first byte gives the sign and the count of big-endian
//! bytes that follow. A negative number is stored with its bits inverted.

/// The first byte is one of these, less the count of bytes that follow.
const POSITIVE_BASE: i8 = -112;
const NEGATIVE_BASE: i8 = -120;

pub(super) fn write(number: i64, out: &mut Vec<u8>) {
    if let Ok(single_byte @ POSITIVE_BASE..) = i8::try_from(number) {
        return out.push(single_byte as u8);
    }
    let (base, magnitude) = if number < 0 { (NEGATIVE_BASE, !number) } else { (POSITIVE_BASE, number) };
    let bytes = &magnitude.to_be_bytes()[magnitude.leading_zeros() as usize / 8..];
    out.push((base - bytes.len() as i8) as u8);
    out.extend_from_slice(bytes);
}

/// Appends the length of `bytes` and then the bytes, which is how Hadoop stores a `Text`.
pub(super) fn write_with_length(bytes: &[u8], out: &mut Vec<u8>) {
    write(bytes.len() as i64, out);
    out.extend_from_slice(bytes);
}

/// Returns the number of bytes that follow `first_byte` in a varint.
pub(super) fn count_trailing_bytes(first_byte: u8) -> usize {
    match first_byte as i8 {
        POSITIVE_BASE.. => 0,
        first_byte @ NEGATIVE_BASE.. => (POSITIVE_BASE - first_byte) as usize,
        first_byte => (NEGATIVE_BASE - first_byte) as usize,
    }
}

/// Consumes a varint from the start of `bytes`. Returns `None` if it is truncated.
pub(super) fn read(bytes: &mut &[u8]) -> Option<i64> {
    let first_byte = *bytes.split_off_first()?;
    let rest = bytes.split_off(..count_trailing_bytes(first_byte))?;
    if rest.is_empty() {
        return Some(i64::from(first_byte as i8));
    }
    let magnitude = rest.iter().fold(0, |number, &byte| number << 8 | i64::from(byte));
    Some(if (first_byte as i8) < NEGATIVE_BASE { !magnitude } else { magnitude })
}
