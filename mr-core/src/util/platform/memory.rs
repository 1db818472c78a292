//! Page allocation, and the memory usage and resource limits of this process.

use memmap2::{Mmap, MmapMut, MmapOptions};
use sysinfo::{MemoryRefreshKind, ProcessRefreshKind, ProcessesToUpdate, RefreshKind, System};

use crate::util::workers::ALLOCATION_FAILURE;

const HUGE_PAGE_SIZE: usize = 2 << 20;

/// Allocates at least `len` zeroed bytes of working memory, of which the caller will touch about `expected_len`.
pub(crate) fn allocate_working_pages(len: usize, expected_len: usize) -> MmapMut {
    // Linux aligns a mapping for huge pages only if its length is a multiple of one.
    let len = if len >= HUGE_PAGE_SIZE { len.next_multiple_of(HUGE_PAGE_SIZE) } else { len };
    let pages = map_anonymous(MmapOptions::new().len(len));
    // A huge page is resident as a whole, so huge pages are requested only where little of them stays unused.
    let _huge_len = if expected_len >= 4 * HUGE_PAGE_SIZE {
        len
    } else {
        (expected_len + HUGE_PAGE_SIZE / 4) / HUGE_PAGE_SIZE * HUGE_PAGE_SIZE
    };
    #[cfg(target_os = "linux")]
    if _huge_len > 0 {
        let _ = pages.advise_range(memmap2::Advice::HugePage, 0, _huge_len.min(len));
    }
    pages
}

/// Allocates `len` zeroed, prefaulted bytes that will be written once. It uses small pages: a virtual machine tends to
/// have returned its free huge pages to the host, and reclaiming those costs far more than they save.
pub(crate) fn allocate_storage_pages(len: usize) -> MmapMut {
    map_anonymous(MmapOptions::new().len(len).populate())
}

fn map_anonymous(options: &MmapOptions) -> MmapMut {
    options.map_anon().unwrap_or_else(|cause| panic!("{ALLOCATION_FAILURE}: {cause}; decrease --memory"))
}

/// Unmapping takes a process-wide lock, so the slow part, discarding the pages, is done first.
pub(crate) fn free_pages(_pages: MmapMut) {
    #[cfg(unix)]
    // SAFETY: nothing borrows the pages, and they are not read again.
    let _ = unsafe { _pages.unchecked_advise(memmap2::UncheckedAdvice::DontNeed) };
}

/// Removes a mapped file's pages from the resident set. They are faulted in again on the next read.
pub(crate) fn release_pages(_file: &Mmap) {
    #[cfg(unix)]
    // SAFETY: the mapping is read-only and backed by a file, so its contents do not change.
    let _ = unsafe { _file.unchecked_advise(memmap2::UncheckedAdvice::DontNeed) };
}

/// Returns the allocator's free memory to the operating system. It would otherwise count as resident.
pub(crate) fn trim_heap() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: it touches only memory that is free.
    unsafe {
        libc::malloc_trim(0);
    }
}

/// The memory usage and limit of this process, in bytes.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Usage {
    pub resident_bytes: u64,
    /// The limit of the machine or container, if it was requested and is known.
    pub allowed_bytes: Option<u64>,
}

pub(crate) fn get_usage(include_limit: bool) -> Usage {
    let measure_usage = || {
        let refresh_kind = RefreshKind::nothing().with_memory(MemoryRefreshKind::nothing().with_ram());
        let mut system = System::new_with_specifics(refresh_kind).ok()?;
        let pid = sysinfo::get_current_pid().ok()?;
        let memory = ProcessRefreshKind::nothing().without_tasks().with_memory();
        system.refresh_processes_specifics(ProcessesToUpdate::Some(&[pid]), false, memory);
        let process = system.process(pid)?;
        let allowed_bytes = include_limit.then(|| {
            let container_limits = process.cgroup_limits().or_else(|| system.cgroup_limits());
            let limits =
                [container_limits.map(|limits| limits.total_memory), get_address_space_limit().map(|bytes| bytes / 2)];
            limits.into_iter().flatten().fold(system.total_memory(), u64::min)
        });
        Some(Usage { resident_bytes: process.memory(), allowed_bytes })
    };
    measure_usage().unwrap_or(Usage { resident_bytes: 0, allowed_bytes: None })
}

/// Returns the soft limit on the address space in bytes (`ulimit -v`), or `None` if there is none.
pub(crate) fn get_address_space_limit() -> Option<u64> {
    cfg_select! {
        unix => rustix::process::getrlimit(rustix::process::Resource::As).current,
        _ => None,
    }
}

/// Returns the soft limit on open files (`ulimit -n`), or `None` if there is none.
pub(crate) fn get_open_file_limit() -> Option<usize> {
    cfg_select! {
        unix => rustix::process::getrlimit(rustix::process::Resource::Nofile).current?.try_into().ok(),
        _ => None,
    }
}
