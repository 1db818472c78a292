//! Sorts a short word's characters in SIMD registers, with no branch that depends on their order.
//!
//! A comparison sort spends most of its time on mispredicted branches. Here each byte is replaced by the code point
//! of its character, those go through a bitonic sorting network, and the result is encoded again. That halves
//! the time of `anagram`.

use std::array;

use bytemuck::cast;
use wide::{i16x8, i16x16, u8x16};

use super::{FINAL_SIGMA, MAX_INLINE_LEN};
use crate::{
    api::words::{characters::is_mark, scan::match_range},
    util::platform::cpu::{get_prefix_mask, load_first_16},
};

/// The number of bytes in one SIMD vector, and the number of code points.
const BLOCK_LEN: usize = 16;
const LANE_COUNT: usize = 8;
const OFFSETS: i16x16 = i16x16::from_array([0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15]);

/// Sorts `word` into the start of `sorted_bytes`. Returns false if it is empty or too long, or has a
/// mark, a final sigma or a character of more than two bytes.
#[inline(always)]
pub(super) fn try_sort(word: &str, sorted_bytes: &mut [u8; MAX_INLINE_LEN]) -> bool {
    match word.len() {
        1..=BLOCK_LEN => try_sort_blocks::<1>(word, sorted_bytes),
        17..=MAX_INLINE_LEN => try_sort_blocks::<2>(word, sorted_bytes),
        _ => false,
    }
}

#[inline(always)]
fn try_sort_blocks<const BLOCK_COUNT: usize>(word: &str, sorted_bytes: &mut [u8; MAX_INLINE_LEN]) -> bool {
    let mut blocks = [u8x16::splat(0); BLOCK_COUNT];
    let mut may_be_unsupported = false;
    for (index, block) in blocks.iter_mut().enumerate() {
        let rest = &word.as_bytes()[index * BLOCK_LEN..];
        *block = load_first_16(rest) & get_prefix_mask(rest.len().min(BLOCK_LEN));
        // The leading bytes of all characters from U+0300 on, except for the common Cyrillic letters.
        may_be_unsupported |= (match_range(*block, 0xCC, 0xFF) & !match_range(*block, 0xD0, 0xD1)).any();
    }
    if may_be_unsupported && !is_supported(word) {
        return false;
    }

    let remaining_bytes = |index: usize| i16x16::splat((word.len() - index * BLOCK_LEN) as i16) - OFFSETS;
    let mut keys = [[i16x8::splat(0); 2]; BLOCK_COUNT];
    for (index, keys) in keys.iter_mut().enumerate() {
        // The padding after the word must sort last.
        let is_in_word = remaining_bytes(index).simd_gt(i16x16::splat(0));
        *keys = cast(is_in_word.select(decode_code_points(&blocks, index), i16x16::splat(i16::MAX)));
    }
    sort_keys(keys.as_flattened_mut());
    for (index, (keys, block)) in keys.into_iter().zip(sorted_bytes.as_chunks_mut().0).enumerate() {
        *block = encode_code_points(cast(keys), remaining_bytes(index));
    }
    true
}

fn is_supported(word: &str) -> bool {
    word.chars().all(|character| character.len_utf8() <= 2 && character != FINAL_SIGMA && !is_mark(character))
}

/// For each byte of the block at `index`, the code point of the character that the byte is part of.
#[inline(always)]
fn decode_code_points(blocks: &[u8x16], index: usize) -> i16x16 {
    let load_block = |index: usize| blocks.get(index).map_or(0, |block| u128::from_le_bytes(block.to_array()));
    let widen_bytes = |number: u128| i16x16::from(u8x16::from_array(number.to_le_bytes()));
    let byte = widen_bytes(load_block(index));
    let previous_byte = widen_bytes(load_block(index) << 8 | load_block(index.wrapping_sub(1)) >> 120);
    let next_byte = widen_bytes(load_block(index) >> 8 | load_block(index + 1) << 120);

    // A character of two bytes is 110xxxxx 10xxxxxx.
    let is_lead_byte = byte.simd_gt(i16x16::splat(0xBF));
    let high_bits = is_lead_byte.select(byte, previous_byte) & i16x16::splat(0x1F);
    let low_bits = is_lead_byte.select(next_byte, byte) & i16x16::splat(0x3F);
    byte.simd_gt(i16x16::splat(0x7F)).select((high_bits << 6) | low_bits, byte)
}

/// The inverse of [`decode_code_points`] for a sorted word. `remaining_bytes` is the number of bytes from each position
/// to the end of the word.
#[inline(always)]
fn encode_code_points(code_points: i16x16, remaining_bytes: i16x16) -> [u8; BLOCK_LEN] {
    // The characters of two bytes come last, so an even number of bytes is left wherever one starts.
    let is_lead_byte = (remaining_bytes & i16x16::splat(1)).simd_eq(i16x16::splat(0));
    let lead_byte = (code_points >> 6) | i16x16::splat(0xC0);
    let continuation_byte = (code_points & i16x16::splat(0x3F)) | i16x16::splat(0x80);
    let bytes =
        code_points.simd_gt(i16x16::splat(0x7F)).select(is_lead_byte.select(lead_byte, continuation_byte), code_points);
    let [low, high] = cast(bytes);
    u8x16::narrow_i16x8(low, high).to_array()
}

/// Sorts 16 or 32 numbers. Each merge doubles the length of the sorted runs, which alternate between ascending and
/// descending.
///
/// This is Stone's form of the network. It only ever compares the first half of the numbers with the second, and
/// interleaves the halves to bring the next pairs together, both of which every SIMD instruction set does well.
#[inline(always)]
fn sort_keys(keys: &mut [i16x8]) {
    merge_runs::<1>(keys);
    merge_runs::<2>(keys);
    merge_runs::<3>(keys);
    merge_runs::<4>(keys);
    if keys.len() * LANE_COUNT > 16 {
        merge_runs::<5>(keys);
    }
}

/// Produces sorted runs of 2 to the power of `BITS` numbers.
#[inline(always)]
fn merge_runs<const BITS: u32>(keys: &mut [i16x8]) {
    let half_len = keys.len() / 2;
    invert_descending_runs::<BITS>(keys);
    // Each interleaving rotates the bits of a number's index, so the two halves differ in one bit after another.
    for bit in (0..(keys.len() * LANE_COUNT).ilog2()).rev() {
        let mut interleaved_keys = [[i16x8::splat(0); 2]; MAX_INLINE_LEN / LANE_COUNT / 2];
        for index in 0..half_len {
            let (first_keys, second_keys) = (keys[index], keys[half_len + index]);
            let (first_keys, second_keys) = if bit < BITS {
                (first_keys.min(second_keys), first_keys.max(second_keys))
            } else {
                (first_keys, second_keys)
            };
            interleaved_keys[index] = [first_keys.interleave_low(second_keys), first_keys.interleave_high(second_keys)];
        }
        keys.copy_from_slice(interleaved_keys[..half_len].as_flattened());
    }
    invert_descending_runs::<BITS>(keys);
}

/// Flipping all the bits of some numbers reverses their order.
#[inline(always)]
fn invert_descending_runs<const BITS: u32>(keys: &mut [i16x8]) {
    for (index, vector) in keys.iter_mut().enumerate() {
        let is_descending = |lane: usize| ((index * LANE_COUNT + lane) >> BITS) % 2 == 1;
        *vector ^= i16x8::from_array(array::from_fn(|lane| -i16::from(is_descending(lane))));
    }
}
