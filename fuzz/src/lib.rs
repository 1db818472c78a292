//! Input generators and an allocation limit, which the fuzz targets share.

use std::{
    alloc::{GlobalAlloc, Layout, System},
    io::{self, Cursor, Read},
    sync::atomic::{AtomicUsize, Ordering::Relaxed},
};

use arbitrary::Arbitrary;

/// A change to a valid file. It reaches code that random bytes would not, behind signatures and checksums.
#[derive(Arbitrary, Debug)]
pub enum Edit {
    Overwrite { offset: u16, bytes: Vec<u8> },
    Insert { offset: u16, bytes: Vec<u8> },
    Remove { offset: u16, len: u8 },
    Truncate { offset: u16 },
}

pub fn apply_edits(file: &[u8], edits: &[Edit]) -> Vec<u8> {
    let mut file = file.to_vec();
    for edit in edits {
        let (offset, removed_len, inserted_bytes) = match edit {
            Edit::Overwrite { offset, bytes } => (offset, bytes.len(), &bytes[..]),
            Edit::Insert { offset, bytes } => (offset, 0, &bytes[..]),
            Edit::Remove { offset, len } => (offset, usize::from(*len), &[][..]),
            Edit::Truncate { offset } => (offset, file.len(), &[][..]),
        };
        let start = usize::from(*offset) % (file.len() + 1);
        file.splice(start..file.len().min(start + removed_len), inserted_bytes.iter().copied());
    }
    file
}

/// Returns text in which an ASCII byte of `choices` stands for itself, and any other selects one of `tokens`.
pub fn build_text(choices: &[u8], tokens: &[&str]) -> String {
    let mut text = String::new();
    for &choice in choices {
        match choice.checked_sub(0x80) {
            Some(index) => text += tokens[usize::from(index) % tokens.len()],
            None => text.push(choice.into()),
        }
    }
    text
}

/// The reference for every line reader: LF, CRLF and CR end a line, and the last line needs no terminator.
pub fn split_lines(bytes: &[u8]) -> Vec<Vec<u8>> {
    let (mut lines, mut line) = (Vec::new(), Vec::new());
    for (index, &byte) in bytes.iter().enumerate() {
        match byte {
            b'\n' if bytes[..index].ends_with(b"\r") => {}
            b'\n' | b'\r' => lines.push(std::mem::take(&mut line)),
            _ => line.push(byte),
        }
    }
    if !line.is_empty() {
        lines.push(line);
    }
    lines
}

/// Returns a reader of `bytes` that yields at most `max_read_len` of them at a time.
pub fn open_reader(bytes: &[u8], max_read_len: usize) -> Box<dyn Read + Send> {
    Box::new(ShortReader { bytes: Cursor::new(bytes.to_vec()), max_read_len })
}

struct ShortReader {
    bytes: Cursor<Vec<u8>>,
    max_read_len: usize,
}

impl Read for ShortReader {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        let len = out.len().min(self.max_read_len);
        self.bytes.read(&mut out[..len])
    }
}

/// Calls `operation`, and panics if the Rust heap grows by more than `max_bytes` meanwhile.
#[track_caller]
pub fn run_with_allocation_limit<T>(max_bytes: usize, operation: impl FnOnce() -> T) -> T {
    let initial_bytes = ALLOCATED_BYTES.load(Relaxed);
    PEAK_BYTES.store(initial_bytes, Relaxed);
    let result = operation();
    let growth_bytes = PEAK_BYTES.load(Relaxed) - initial_bytes;
    assert!(growth_bytes <= max_bytes, "allocated {growth_bytes} bytes, with a limit of {max_bytes}");
    result
}

static ALLOCATED_BYTES: AtomicUsize = AtomicUsize::new(0);
static PEAK_BYTES: AtomicUsize = AtomicUsize::new(0);

#[global_allocator]
static ALLOCATOR: CountingAllocator = CountingAllocator;

struct CountingAllocator;

fn record_allocation(size: usize) {
    PEAK_BYTES.fetch_max(ALLOCATED_BYTES.fetch_add(size, Relaxed) + size, Relaxed);
}

// SAFETY: each method passes its arguments to `System` unchanged, and returns its result.
unsafe impl GlobalAlloc for CountingAllocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        record_allocation(layout.size());
        unsafe { System.alloc(layout) }
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        record_allocation(layout.size());
        unsafe { System.alloc_zeroed(layout) }
    }

    unsafe fn realloc(&self, pointer: *mut u8, layout: Layout, new_size: usize) -> *mut u8 {
        ALLOCATED_BYTES.fetch_sub(layout.size(), Relaxed);
        record_allocation(new_size);
        unsafe { System.realloc(pointer, layout, new_size) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        ALLOCATED_BYTES.fetch_sub(layout.size(), Relaxed);
        unsafe { System.dealloc(pointer, layout) }
    }
}
