//! Partition tags: four-letter line prefixes that route a line to a chosen reducer.
//!
//! Hadoop's `BinaryPartitioner` hashes them as `31 * hash + byte`. They are the digits of a number in
//! base 31, so that number can be chosen to give any remainder. Tags sort as their partitions do.

pub(crate) const TAG_LEN: usize = 4;

const ZERO_DIGIT: u8 = b'A';
const DIGIT_WEIGHTS: [usize; TAG_LEN] = [31 * 31 * 31, 31 * 31, 31, 1];
/// The hash of `AAAA`. A hash starts at 1.
const ZERO_TAG_HASH: usize = 31 * DIGIT_WEIGHTS[0]
    + ZERO_DIGIT as usize * (DIGIT_WEIGHTS[0] + DIGIT_WEIGHTS[1] + DIGIT_WEIGHTS[2] + DIGIT_WEIGHTS[3]);

/// Returns the number that encodes partition 0.
fn compute_base_number(reducer_count: usize) -> usize {
    ZERO_TAG_HASH.next_multiple_of(reducer_count) - ZERO_TAG_HASH
}

pub(super) fn encode(partition: usize, reducer_count: usize) -> [u8; TAG_LEN] {
    let number = compute_base_number(reducer_count) + partition;
    DIGIT_WEIGHTS.map(|weight| ZERO_DIGIT + (number / weight % 31) as u8)
}

pub(super) fn decode(tag: [u8; TAG_LEN], reducer_count: usize) -> Option<usize> {
    let parse_digit = |letter: u8| letter.checked_sub(ZERO_DIGIT).filter(|&digit| digit < 31).map(usize::from);
    let number = tag.into_iter().try_fold(0, |number, letter| Some(31 * number + parse_digit(letter)?))?;
    number.checked_sub(compute_base_number(reducer_count)).filter(|&partition| partition < reducer_count)
}
