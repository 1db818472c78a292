//! Finds line terminators (LF, CRLF or CR), and holes: runs of NULs, which also end a line.

use std::ops::Range;

use memchr::{memchr2, memmem, memrchr2};

use crate::util::platform::cpu::multiversioned;

/// A block of this size stays in the L1 cache across all passes over it.
pub(super) const BLOCK_BYTES: usize = 16 << 10;

pub(super) const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

/// The DOS end-of-file marker, which `copy a+b` still appends.
pub(super) const CTRL_Z: u8 = 0x1a;

/// The shortest hole. A crash or log rotation leaves such a run of NULs; it is not a UTF-16 or UTF-32 character.
pub(super) const HOLE: [u8; 4] = [0; 4];

/// The start of the line after the one that ends at `end`.
#[inline(always)]
pub(super) fn skip_terminator(bytes: &[u8], end: usize) -> usize {
    end + 1 + usize::from(bytes.get(end..end + 2) == Some(b"\r\n"))
}

/// The start of the first line that starts after `offset`. A CR at the very end does not count, since an LF may follow.
pub(super) fn find_next_line_start(bytes: &[u8], offset: usize) -> Option<usize> {
    let end = offset + memchr2(b'\n', b'\r', strip_final_cr(bytes).get(offset..)?)?;
    Some(skip_terminator(bytes, end))
}

/// The start of the last line, if that is not the first. Again a CR at the very end does not count.
pub(super) fn find_last_line_start(bytes: &[u8]) -> Option<usize> {
    Some(memrchr2(b'\n', b'\r', strip_final_cr(bytes))? + 1)
}

fn strip_final_cr(bytes: &[u8]) -> &[u8] {
    bytes.strip_suffix(b"\r").unwrap_or(bytes)
}

pub(super) fn find_first_hole(bytes: &[u8]) -> Option<Range<usize>> {
    let start = memmem::find(bytes, &HOLE)?;
    Some(start..start + bytes[start..].iter().take_while(|&&byte| byte == 0).count())
}

/// Whether there is a NUL outside a hole. If `is_truncated`, up to three trailing NULs are ignored: they may start a
/// hole.
pub(super) fn has_stray_nul(mut bytes: &[u8], is_truncated: bool) -> bool {
    while let Some(run_start) = memchr::memchr(0, bytes) {
        let run_len = bytes[run_start..].iter().take_while(|&&byte| byte == 0).count();
        bytes = &bytes[run_start + run_len..];
        if run_len < HOLE.len() && !(is_truncated && bytes.is_empty()) {
            return true;
        }
    }
    false
}

/// The result of [`scan_lines`].
pub(super) struct LineScan {
    pub terminator_count: usize,
    pub has_cr: bool,
    pub has_nul: bool,
    pub max_byte: u8,
}

/// Writes the offset of each line terminator to `ends`, and in the same pass detects the bytes that need validation. A
/// CRLF has the offset of its CR. `ends.len()` must be at least `bytes.len() + 64`.
pub(super) fn scan_lines(bytes: &[u8], ends: &mut [u32]) -> LineScan {
    multiversioned!(scan_lines, |matcher| {
        let (chunks, rest) = bytes.as_chunks::<64>();
        let mut tail = [b' '; 64];
        tail[..rest.len()].copy_from_slice(rest);
        let (mut base, mut terminator_count, mut cr_carry, mut has_cr) = (0, 0, 0, false);
        let (mut min_bytes, mut max_bytes) = ([u8::MAX; 32], [0; 32]);
        for chunks in [chunks, &[tail]] {
            for chunk in chunks {
                let (mut mask, cr_mask) = (matcher.match_equal(chunk, b'\n'), matcher.match_equal(chunk, b'\r'));
                if cr_mask | cr_carry != 0 {
                    mask = cr_mask | mask & !(cr_mask << 1 | cr_carry);
                    (cr_carry, has_cr) = (cr_mask >> 63, true);
                }
                for index in 0..32 {
                    min_bytes[index] = min_bytes[index].min(chunk[index].min(chunk[32 + index]));
                    max_bytes[index] = max_bytes[index].max(chunk[index].max(chunk[32 + index]));
                }
                terminator_count += write_offsets(mask, base, &mut ends[terminator_count..]);
                base += 64;
            }
        }
        let (min_byte, max_byte) =
            (min_bytes.into_iter().fold(u8::MAX, u8::min), max_bytes.into_iter().fold(0, u8::max));
        LineScan { terminator_count, has_cr, has_nul: min_byte == 0, max_byte }
    })
}

/// Writing four offsets at a time unconditionally avoids an unpredictable branch per offset.
#[inline(always)]
pub(super) fn write_offsets(mut mask: u64, base: u32, offsets: &mut [u32]) -> usize {
    let count = mask.count_ones() as usize;
    for group in offsets[..64].as_chunks_mut::<4>().0 {
        for offset in group {
            *offset = base + mask.trailing_zeros();
            mask &= mask.wrapping_sub(1);
        }
        if mask == 0 {
            break;
        }
    }
    count
}
