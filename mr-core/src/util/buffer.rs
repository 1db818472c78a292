//! A growable byte buffer optimized for many short appends.
//!
//! It is backed by an anonymous mapping, which is unmapped on drop: the memory limit counts resident pages, and an
//! allocator would retain them.

use std::{
    marker::PhantomData,
    ops::Range,
    panic::{self, AssertUnwindSafe},
    ptr::NonNull,
    slice, thread,
};

use bytemuck::Pod;
use memmap2::MmapMut;

use super::platform::{
    cpu::load_first_16,
    memory::{allocate_storage_pages, allocate_working_pages, free_pages},
};

/// Bytes that can be read and written past a buffer's end, so that short copies have a fixed size.
const SLACK: usize = 64;

/// The buffer into which keys, values and output lines are encoded. Job code never uses it directly.
#[doc(hidden)]
pub struct Buffer {
    /// The start of `capacity + 2 * SLACK` initialised bytes. While `capacity` is 0 they are only read.
    start: NonNull<u8>,
    /// Less than `capacity + SLACK`: a short append only checks that the buffer is not yet full.
    len: usize,
    capacity: usize,
    _pages: Option<Box<MmapMut>>,
}

// SAFETY: `start` points into `_pages` or, for the duration of a call, into borrowed memory, and only `&mut self`
// writes through it.
unsafe impl Send for Buffer {}
// SAFETY: as above.
unsafe impl Sync for Buffer {}

impl Default for Buffer {
    fn default() -> Self {
        static EMPTY_STORAGE: [u64; SLACK / 4] = [0; _];
        Self { start: NonNull::from(&EMPTY_STORAGE).cast(), len: 0, capacity: 0, _pages: None }
    }
}

impl Buffer {
    /// A buffer that the caller will fill to about `capacity`.
    pub(crate) fn with_capacity(capacity: usize) -> Self {
        Self::from_pages(allocate_working_pages(capacity + 1 + 2 * SLACK, capacity))
    }

    /// A buffer that the caller will fill with `len` bytes, and then only read.
    pub(crate) fn with_populated_capacity(len: usize) -> Self {
        Self::from_pages(allocate_storage_pages(len + 1 + 2 * SLACK))
    }

    fn from_pages(mut pages: MmapMut) -> Self {
        let capacity = pages.len() - 2 * SLACK;
        Self { start: NonNull::from(&mut pages[..]).cast(), len: 0, capacity, _pages: Some(Box::new(pages)) }
    }

    #[cold]
    fn grow(&mut self, required_len: usize) {
        let mut larger_buffer = Self::from_pages(allocate_working_pages(
            required_len.max(2 * self.capacity).max(1 << 16) + 2 * SLACK,
            required_len,
        ));
        larger_buffer.spare_capacity_mut(self.len).copy_from_slice(self);
        larger_buffer.len = self.len;
        *self = larger_buffer;
    }

    /// Moves the buffer to a local variable, calls `operation` on that, and moves it back.
    ///
    /// Slow paths use this. The compiler keeps a local buffer's length in a register only as long as the buffer's
    /// address does not escape to a function that is not inlined. For the same reason `operation` must be a `move`
    /// closure: the fast path would otherwise store each captured variable on the stack.
    ///
    /// The buffer is moved back even if `operation` panics. A [`ToText`](crate::ToText) implementation can catch an
    /// allocation failure, and the offsets of the record that is being encoded must then still be valid.
    #[inline(always)]
    pub(crate) fn with_local_buffer(&mut self, operation: impl FnOnce(&mut Self)) {
        // A drop guard would pass the address of `self` to its destructor.
        #[cold]
        #[inline(never)]
        fn call_and_catch(operation: impl FnOnce(&mut Buffer), buffer: &mut Buffer) -> thread::Result<()> {
            panic::catch_unwind(AssertUnwindSafe(|| operation(buffer)))
        }

        let mut local_buffer = std::mem::take(self);
        let result = call_and_catch(operation, &mut local_buffer);
        // The empty placeholder needs no destructor.
        std::mem::forget(std::mem::replace(self, local_buffer));
        if let Err(payload) = result {
            panic::resume_unwind(payload);
        }
    }

    /// Calls `write` on a copy of this handle, which the compiler can keep in registers. If `write` panics, nothing is
    /// appended.
    ///
    /// # Safety
    /// `write` must only append to its argument. It must not move the argument out, since that aliases this buffer.
    #[inline(always)]
    pub(crate) unsafe fn append_atomically(&mut self, write: impl FnOnce(&mut Self)) {
        // SAFETY: `self` is not used until the copy is committed or dropped.
        let mut copy = unsafe { self.detach_handle() };
        write(&mut copy);
        self.commit_handle(copy);
    }

    /// Returns a non-owning copy of this handle. Its appends take effect only on [`Self::commit_handle`].
    ///
    /// # Safety
    /// This buffer must not be used or dropped while the copy is in use.
    #[inline(always)]
    pub(crate) unsafe fn detach_handle(&mut self) -> Self {
        Self { start: self.start, len: self.len, capacity: self.capacity, _pages: None }
    }

    #[inline(always)]
    pub(crate) fn commit_handle(&mut self, copy: Self) {
        if copy._pages.is_none() {
            assert!(copy.start == self.start, "the handle belongs to another buffer");
            self.len = copy.len;
        } else {
            // The copy has reallocated, and owns its pages.
            *self = copy;
        }
    }

    /// Reserves capacity for `additional_len` bytes, and returns a pointer to the first of them.
    #[inline(always)]
    pub(crate) fn reserve(&mut self, additional_len: usize) -> *mut u8 {
        let required_len = self.len.saturating_add(additional_len);
        if required_len >= self.capacity {
            self.with_local_buffer(move |buffer| {
                buffer.grow(required_len.checked_add(1).expect("the buffer length does not overflow"))
            });
        }
        self.start.as_ptr().wrapping_add(self.len)
    }

    #[inline(always)]
    fn spare_capacity_mut(&mut self, count: usize) -> &mut [u8] {
        // SAFETY: `reserve` leaves `count` initialised bytes after the end.
        unsafe { slice::from_raw_parts_mut(self.reserve(count), count) }
    }

    /// Adds `count` bytes of unspecified value, for the caller to fill.
    #[inline]
    pub(crate) fn append_unfilled_bytes(&mut self, count: usize) -> &mut [u8] {
        let offset = self.len;
        self.reserve(count);
        self.len += count;
        &mut self[offset..]
    }

    /// Discards the contents, and returns the buffer as a slice of `count` items of unspecified value.
    pub(crate) fn reuse_as<T: Pod>(&mut self, count: usize) -> &mut [T] {
        self.clear();
        bytemuck::cast_slice_mut(self.append_unfilled_bytes(count * size_of::<T>()))
    }

    #[inline]
    pub(crate) fn clear(&mut self) {
        self.len = 0;
    }

    #[inline]
    pub(crate) fn truncate(&mut self, len: usize) {
        self.len = self.len.min(len);
    }

    /// Clears the buffer, and frees its pages if its length exceeds `limit`.
    pub(crate) fn clear_and_shrink(&mut self, limit: usize) {
        if self.len > limit {
            *self = Self::default();
        }
        self.clear();
    }

    /// Drops the buffer with little lock contention, so that threads can free buffers concurrently.
    pub(crate) fn free(self) {
        self._pages.into_iter().for_each(|pages| free_pages(*pages));
    }

    /// Overwrites `bytes` with what `write` appends to an empty buffer, which must have the same length.
    ///
    /// # Safety
    /// `write` must not move its argument out, since that points into this function's stack frame.
    #[inline(always)]
    pub(crate) unsafe fn overwrite(bytes: &mut [u8], write: impl FnOnce(&mut Self)) {
        // The new bytes start out on the stack. Once this is inlined, they stay in a register.
        let mut stack_bytes = [0_u8; 3 * SLACK];
        let mut stack_buffer =
            Self { start: NonNull::from(&mut stack_bytes).cast(), len: 0, capacity: SLACK, _pages: None };
        write(&mut stack_buffer);
        bytes.copy_from_slice(&stack_buffer);
    }

    /// Returns a view of the contents that allows fixed-size reads past the end.
    #[inline(always)]
    pub(crate) fn padded(&self) -> PaddedSlice<'_> {
        PaddedSlice { start: self.start, len: self.len, buffer: PhantomData }
    }

    /// Overwrites the `N` bytes at `offset`.
    #[inline(always)]
    pub(crate) fn set<const N: usize>(&mut self, offset: usize, bytes: [u8; N]) {
        const { assert!(N <= SLACK) };
        assert!(offset < self.len);
        // SAFETY: a non-empty buffer is writable, and `SLACK` bytes follow its end.
        unsafe { *self.start.as_ptr().add(offset).cast() = bytes };
    }

    /// Passes the `N` bytes after the end to `fill`, which returns how many of them to append.
    #[inline(always)]
    pub(crate) fn append_with<const N: usize>(&mut self, fill: impl FnOnce(&mut [u8; N]) -> usize) {
        const { assert!(N <= SLACK) };
        let len = self.len;
        self.reserve(0);
        // SAFETY: `len` is now below the capacity, so `SLACK` initialised bytes follow it.
        self.len = len + fill(unsafe { &mut *self.start.as_ptr().add(len).cast() }).min(N);
    }

    /// Appends the first `count` of `bytes`. May overwrite all `N` bytes after the old end.
    #[inline(always)]
    pub(crate) fn append_prefix<const N: usize>(&mut self, bytes: [u8; N], count: usize) {
        self.append_with(|spare_bytes| {
            *spare_bytes = bytes;
            count
        });
    }

    #[inline(always)]
    pub(crate) fn append_array<const N: usize>(&mut self, bytes: [u8; N]) {
        self.append_prefix(bytes, N);
    }

    /// Appends `range` of `other`.
    #[inline(always)]
    pub(crate) fn append_from(&mut self, other: PaddedSlice, range: Range<usize>) {
        match range.end - range.start {
            count @ ..=SLACK => self.append_prefix(*other.window::<SLACK>(range.start), count),
            _ => self.append_long_slice(&other[range]),
        }
    }

    #[inline(always)]
    pub(crate) fn append(&mut self, bytes: &[u8]) {
        match bytes.len() {
            count @ 1..=16 => self.append_prefix(load_first_16(bytes).to_array(), count),
            count @ 17..=32 => self.append_with(|spare_bytes: &mut [u8; 32]| {
                // Two overlapping fixed-size copies are faster than a call to `memcpy`.
                spare_bytes[..16].copy_from_slice(&bytes[..16]);
                spare_bytes[count - 16..count].copy_from_slice(&bytes[count - 16..]);
                count
            }),
            _ => self.append_long_slice(bytes),
        }
    }

    #[inline(always)]
    pub(crate) fn append_long_slice(&mut self, bytes: &[u8]) {
        let len = self.len;
        self.spare_capacity_mut(bytes.len()).copy_from_slice(bytes);
        self.len = len + bytes.len();
    }
}

/// A view of a [`Buffer`] that allows reads of up to [`SLACK`] bytes past `len`.
#[derive(Clone, Copy)]
pub(crate) struct PaddedSlice<'a> {
    start: NonNull<u8>,
    len: usize,
    buffer: PhantomData<&'a Buffer>,
}

impl<'a> PaddedSlice<'a> {
    /// Returns the `N` bytes at `offset`. Those past the end have unspecified values.
    #[inline(always)]
    pub fn window<const N: usize>(self, offset: usize) -> &'a [u8; N] {
        const { assert!(N <= SLACK) };
        assert!(offset <= self.len);
        // SAFETY: `SLACK` initialised bytes follow a buffer's end.
        unsafe { &*self.start.as_ptr().add(offset).cast() }
    }
}

impl std::ops::Deref for PaddedSlice<'_> {
    type Target = [u8];

    #[inline(always)]
    fn deref(&self) -> &[u8] {
        // SAFETY: these are the contents of a buffer that is still borrowed.
        unsafe { slice::from_raw_parts(self.start.as_ptr(), self.len) }
    }
}

impl std::ops::Deref for Buffer {
    type Target = [u8];

    #[inline(always)]
    fn deref(&self) -> &[u8] {
        // SAFETY: the first `len` bytes are initialised.
        unsafe { slice::from_raw_parts(self.start.as_ptr(), self.len) }
    }
}

impl std::ops::DerefMut for Buffer {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [u8] {
        // SAFETY: as in `deref`, and `&mut self` makes the access exclusive.
        unsafe { slice::from_raw_parts_mut(self.start.as_ptr(), self.len) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{error::JobError, util::workers::catch_panic};

    #[test]
    fn append_matches_vec() {
        let mut rng = fastrand::Rng::with_seed(1);
        let (mut buffer, mut copy, mut expected) = (Buffer::default(), Buffer::default(), Vec::new());
        for _ in 0..20_000 {
            let bytes: Vec<u8> = (0..rng.usize(0..80)).map(|_| rng.u8(..)).collect();
            buffer.append(&bytes);
            copy.append_from(buffer.padded(), expected.len()..buffer.len());
            expected.extend(bytes);
        }
        assert_eq!(*buffer, expected);
        assert_eq!(*copy, expected);
    }

    #[test]
    fn allocation_failure_preserves_contents_and_is_resource_error() {
        let mut buffer = Buffer::default();
        buffer.append(b"record");
        let error = catch_panic(|| buffer.reserve(usize::MAX / 4)).unwrap_err();
        assert_eq!(*buffer, *b"record");
        assert!(matches!(error.downcast_ref(), Some(JobError::Resources(_))), "{error:?}");
    }
}
