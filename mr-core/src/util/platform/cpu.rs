//! Processor-specific instructions, and those that Rust does not expose portably.

use wide::u8x16;

/// Evaluates `$work` with runtime dispatch to an AVX2 version if the processor supports it. Only code that is inlined
/// into `$work` is multiversioned. It appears in profiles as `$name`.
///
/// With `|matcher| work`, the work receives the [`ByteMatcher`] of its version.
macro_rules! multiversioned {
    ($name:ident, |$matcher:pat_param| $work:expr) => {{
        #[multiversion::multiversion(targets("x86_64+avx2+bmi1+bmi2+lzcnt+movbe+popcnt"))]
        fn $name<T, F: FnOnce($crate::util::platform::cpu::ByteMatcher) -> T>(work: F) -> T {
            let has_avx2 = multiversion::target::target_cfg_f!(target_feature = "avx2");
            // SAFETY: this version runs only on a processor that has its features.
            work(unsafe { $crate::util::platform::cpu::ByteMatcher::new(has_avx2) })
        }
        $name(
            #[inline(always)]
            |$matcher| $work,
        )
    }};
    ($name:ident, $work:expr) => {
        $crate::util::platform::cpu::multiversioned!($name, |_| $work)
    };
}
pub(crate) use multiversioned;

/// Compares 64 bytes at a time, and returns one bit for each. `wide` selects its instructions at compile time, so it
/// cannot use AVX2 in multiversioned code.
#[derive(Clone, Copy)]
pub(crate) struct ByteMatcher {
    #[cfg_attr(not(target_arch = "x86_64"), expect(dead_code))]
    has_avx2: bool,
}

impl ByteMatcher {
    /// # Safety
    /// If `has_avx2`, the processor must support AVX2.
    #[inline(always)]
    pub unsafe fn new(has_avx2: bool) -> Self {
        Self { has_avx2 }
    }

    /// Matches the bytes that equal `byte`.
    #[inline(always)]
    pub fn match_equal(self, chunk: &[u8; 64], byte: u8) -> u64 {
        self.match_bytes::<true>(chunk, byte)
    }

    /// Matches the bytes that are less than the ASCII `byte`, or are not ASCII.
    #[inline(always)]
    pub fn match_less_or_non_ascii(self, chunk: &[u8; 64], byte: u8) -> u64 {
        self.match_bytes::<false>(chunk, byte)
    }

    /// The comparison is equality if `IS_EQUALITY`, and otherwise a signed "less than".
    #[inline(always)]
    fn match_bytes<const IS_EQUALITY: bool>(self, chunk: &[u8; 64], byte: u8) -> u64 {
        let mut mask = 0;
        #[cfg(target_arch = "x86_64")]
        if self.has_avx2 {
            use std::arch::x86_64::{__m256i, _mm256_cmpeq_epi8, _mm256_cmpgt_epi8, _mm256_movemask_epi8};
            let (lanes, bytes): ([__m256i; 2], __m256i) = (bytemuck::cast(*chunk), bytemuck::cast([byte; 32]));
            for (index, &lane) in lanes.iter().enumerate() {
                // SAFETY: by the contract of `new`, the processor supports AVX2.
                let bits = unsafe {
                    _mm256_movemask_epi8(if IS_EQUALITY {
                        _mm256_cmpeq_epi8(bytes, lane)
                    } else {
                        _mm256_cmpgt_epi8(bytes, lane)
                    })
                };
                mask |= u64::from(bits as u32) << (32 * index);
            }
            return mask;
        }
        for (index, &lane) in chunk.as_chunks::<16>().0.iter().enumerate() {
            let (lane, bytes) = (u8x16::from_array(lane).cast_signed(), u8x16::splat(byte).cast_signed());
            let matches = if IS_EQUALITY { lane.simd_eq(bytes) } else { lane.simd_lt(bytes) };
            mask |= u64::from(matches.to_bitmask()) << (16 * index);
        }
        mask
    }
}

/// Starts loading `item` into the processor's cache.
#[inline(always)]
pub(crate) fn prefetch<T>(_item: *const T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch of any address has no effect that a program can see.
    unsafe {
        std::arch::x86_64::_mm_prefetch(_item.cast(), std::arch::x86_64::_MM_HINT_T0);
    }
    #[cfg(target_arch = "aarch64")]
    // SAFETY: as above.
    unsafe {
        std::arch::asm!("prfm pldl1keep, [{}]", in(reg) _item, options(nostack, readonly, preserves_flags));
    }
}

/// Loads the first 16 of `bytes`. If there are fewer, the remaining lanes have unspecified values.
///
/// Word lengths are unpredictable, so code that branches on the length, as `memcpy` does, spends most of its time on
/// branch mispredictions. Reading past the end instead saves `word-count` 23% of its time, and `kv-text` and
/// `index-step-one` 14%.
#[inline(always)]
pub(crate) fn load_first_16(bytes: &[u8]) -> u8x16 {
    bytemuck::cast(load_first_16_as_words(bytes))
}

/// [`load_first_16`] into general-purpose registers.
#[inline(always)]
pub(crate) fn load_first_16_as_words(bytes: &[u8]) -> [u64; 2] {
    #[cfg(target_arch = "x86_64")]
    if !bytes.is_empty() && bytes.as_ptr().addr() % 4096 <= 4096 - 16 {
        // A vector load would have to be SSE's or AVX's, but this is inlined into code of both kinds. On some
        // processors an SSE instruction among AVX ones stalls, which made `invert-index` 2.6 times as slow.
        let (low, high): (u64, u64);
        // SAFETY: the 16 bytes are in the same page as the first, which is readable, so the loads cannot fault. In
        // Rust's model, the block reads `bytes` and produces arbitrary values after them.
        unsafe {
            std::arch::asm!(
                "mov {low}, [{start}]",
                "mov {high}, [{start} + 8]",
                start = in(reg) bytes.as_ptr(), low = out(reg) low, high = lateout(reg) high,
                options(pure, readonly, nostack, preserves_flags)
            );
        }
        return [low, high];
    }
    let (first_word, second_word) = load_zero_padded(bytes);
    [first_word, second_word]
}

/// Whether `a` equals `b`. Short strings need no call, and no branch on their bytes or their lengths.
#[inline(always)]
pub(crate) fn bytes_equal(a: &[u8], b: &[u8]) -> bool {
    let common_len = load_first_16(a).simd_eq(load_first_16(b)).to_bitmask().trailing_ones() as usize;
    let may_be_equal = (a.len() == b.len()) & (common_len >= a.len().min(16));
    if may_be_equal & (a.len() > 16) {
        a.last_chunk::<16>() == b.last_chunk() && (a.len() <= 32 || a == b)
    } else {
        may_be_equal
    }
}

/// Returns a mask that selects the first `count` bytes, for `count` in `1..=16`.
#[inline(always)]
pub(crate) fn get_prefix_mask(count: usize) -> u8x16 {
    const MASKS: &[[u8; 16]; 2] = &[[0xFF; 16], [0; 16]];
    u8x16::from_array(MASKS.as_flattened()[count.wrapping_neg() % 16..].as_chunks().0[0])
}

/// Loads up to 16 bytes, zero-padded, with two loads that may overlap. A tuple is returned in registers.
#[cfg_attr(target_arch = "x86_64", cold, inline(never))]
#[cfg_attr(not(target_arch = "x86_64"), inline)]
fn load_zero_padded(bytes: &[u8]) -> (u64, u64) {
    let bytes = &bytes[..bytes.len().min(16)];
    let len = bytes.len();
    let padded_bytes: u128 = match (bytes.first_chunk(), bytes.last_chunk(), bytes.first_chunk(), bytes.last_chunk()) {
        (Some(&first), Some(&last), ..) => {
            u128::from(u64::from_le_bytes(first)) | u128::from(u64::from_le_bytes(last)) << (8 * (len - 8))
        }
        (.., Some(&first), Some(&last)) => {
            u128::from(u64::from(u32::from_le_bytes(first)) | u64::from(u32::from_le_bytes(last)) << (8 * (len - 4)))
        }
        _ if len == 0 => 0,
        _ => {
            [0, len / 2, len - 1].iter().fold(0, |word, &offset| word | u32::from(bytes[offset]) << (8 * offset)).into()
        }
    };
    bytemuck::cast::<_, [u64; 2]>(padded_bytes.to_le_bytes()).into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_byte_matchers_agree_with_scalar_comparisons() {
        let mut rng = fastrand::Rng::with_seed(5);
        for _ in 0..1000 {
            let (chunk, byte): ([u8; 64], _) = (std::array::from_fn(|_| rng.u8(..)), rng.u8(..0x80));
            let compute_mask = |predicate: &dyn Fn(u8) -> bool| {
                (0..64).fold(0, |mask, index| mask | u64::from(predicate(chunk[index])) << index)
            };
            let expected = [compute_mask(&|other| other == byte), compute_mask(&|other| other < byte || other >= 0x80)];
            for matcher in [ByteMatcher { has_avx2: false }, multiversioned!(get_matcher, |matcher| matcher)] {
                assert_eq!(
                    [matcher.match_equal(&chunk, byte), matcher.match_less_or_non_ascii(&chunk, byte)],
                    expected
                );
            }
        }
    }

    #[test]
    fn load_first_16_is_correct_across_page_boundaries() {
        let bytes: Vec<u8> = (0..3 * 4096).map(|offset| (offset % 251) as u8).collect();
        for part in
            (0..=20).flat_map(|len| (0..2 * 4096).map(move |offset| offset..offset + len)).map(|range| &bytes[range])
        {
            let valid_len = part.len().min(16);
            assert_eq!(load_first_16(part).as_array()[..valid_len], part[..valid_len]);
        }
    }
}
