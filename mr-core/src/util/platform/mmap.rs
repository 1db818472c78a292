//! Memory-mapped input, which another process may modify or truncate at any time.
//!
//! No reference ever points into a mapping: bytes are only copied out of it, and only the copy is validated and used.
//! On Unix, accessing a page past the end of a truncated file raises SIGBUS. The handler here maps zero pages over the
//! rest of the mapping and sets a flag, so that the copy returns an ordinary error.
//!
//! On Windows input is read instead. A mapping there would prevent other programs from rewriting the file, and a
//! disconnected network or USB drive would crash the job.

use std::{
    cell::Cell,
    fs::File,
    io,
    ops::Range,
    sync::atomic::{Ordering::SeqCst, compiler_fence},
};

use memmap2::{MmapOptions, MmapRaw};

thread_local! {
    /// The address and length of the mapping that this thread is copying from.
    static ACTIVE_MAPPING: Cell<(usize, usize)> = const { Cell::new((0, 0)) };
    static HAS_FAULTED: Cell<bool> = const { Cell::new(false) };
}

/// A mapped byte range of an input file.
pub(crate) struct MappedInput {
    pages: MmapRaw,
}

impl MappedInput {
    pub fn new(file: &File, range: Range<u64>) -> io::Result<Self> {
        let is_sigbus_handled = cfg_select! {
            unix => bus_error::is_handled(),
            _ => false,
        };
        if !is_sigbus_handled {
            return Err(io::ErrorKind::Unsupported.into());
        }
        let len = usize::try_from(range.end - range.start).map_err(io::Error::other)?;
        let pages = MmapOptions::new().offset(range.start).len(len).map_raw_read_only(file)?;
        // Prefaulting saves a page fault every few pages. Unlike `MAP_POPULATE`, it fails on an unreadable page.
        // Kernels before 5.14 do not support it, and fault the pages in on access.
        #[cfg(target_os = "linux")]
        match pages.advise(memmap2::Advice::PopulateRead) {
            Err(error) if error.kind() != io::ErrorKind::InvalidInput => return Err(error),
            _ => {}
        }
        Ok(Self { pages })
    }

    /// Fills `out` from `offset` in the mapping. After an error the mapping holds zeros, and must be dropped.
    pub fn copy(&self, offset: usize, out: &mut [u8]) -> io::Result<()> {
        assert!(offset <= self.pages.len() && out.len() <= self.pages.len() - offset);
        ACTIVE_MAPPING.set((self.pages.as_ptr().addr(), self.pages.len()));
        // The fences keep the compiler from moving the copy past what the signal handler reads and writes.
        compiler_fence(SeqCst);
        // SAFETY: the range is inside the mapping, which stays readable, and `out` is other memory. If
        // the file is written meanwhile, `out` gets some mixture of bytes, each of which is read once.
        unsafe { self.pages.as_ptr().add(offset).copy_to_nonoverlapping(out.as_mut_ptr(), out.len()) };
        compiler_fence(SeqCst);
        ACTIVE_MAPPING.set((0, 0));
        if HAS_FAULTED.replace(false) { Err(io::ErrorKind::UnexpectedEof.into()) } else { Ok(()) }
    }
}

#[cfg(unix)]
mod bus_error {
    use std::{
        ffi::c_void,
        mem, ptr,
        sync::{Once, OnceLock},
    };

    use super::{ACTIVE_MAPPING, HAS_FAULTED};

    struct HandlerState {
        page_size: usize,
        handler: libc::sighandler_t,
        /// The previous SIGBUS action. Faults outside the active mapping are forwarded to it.
        previous_action: libc::sigaction,
    }

    static HANDLER_STATE: OnceLock<HandlerState> = OnceLock::new();

    /// Whether a SIGBUS on this thread would reach the handler here. A program that calls the library
    /// may have blocked the signal, or have installed a handler of its own since the first job.
    pub fn is_handled() -> bool {
        install_handler();
        // SAFETY: both types are plain data, and with no new value the calls only fill them in.
        unsafe {
            let (mut current_action, mut blocked_signals): (libc::sigaction, libc::sigset_t) = mem::zeroed();
            libc::sigaction(libc::SIGBUS, ptr::null(), &mut current_action);
            libc::pthread_sigmask(libc::SIG_BLOCK, ptr::null(), &mut blocked_signals);
            Some(current_action.sa_sigaction) == HANDLER_STATE.get().map(|state| state.handler)
                && libc::sigismember(&blocked_signals, libc::SIGBUS) == 0
        }
    }

    fn install_handler() {
        static ONCE: Once = Once::new();
        // SAFETY: `sigaction` is plain data, and `handle_sigbus` calls only what is allowed in a signal handler.
        ONCE.call_once(|| unsafe {
            let mut previous_action: libc::sigaction = mem::zeroed();
            libc::sigaction(libc::SIGBUS, ptr::null(), &mut previous_action);
            let handler = handle_sigbus as *const () as libc::sighandler_t;
            let page_size = libc::sysconf(libc::_SC_PAGESIZE) as usize;
            HANDLER_STATE.get_or_init(|| HandlerState { page_size, handler, previous_action });
            let mut action = previous_action;
            action.sa_sigaction = handler;
            action.sa_flags = libc::SA_SIGINFO | libc::SA_ONSTACK | previous_action.sa_flags & libc::SA_RESTART;
            libc::sigaction(libc::SIGBUS, &action, ptr::null_mut());
        });
    }

    extern "C" fn handle_sigbus(signal: i32, info: *mut libc::siginfo_t, context: *mut c_void) {
        let Some(HandlerState { page_size, previous_action, .. }) = HANDLER_STATE.get() else { return };
        let (start, len) = ACTIVE_MAPPING.get();
        // SAFETY: the kernel passes a valid `info`. The pages that are replaced belong to the mapping that
        // this thread is copying from. The previous handler is called with the signature that it was installed with.
        unsafe {
            let address = (*info).si_addr().addr();
            if (start..start + len).contains(&address) {
                let page_start = address - address % page_size;
                let flags = libc::MAP_FIXED | libc::MAP_PRIVATE | libc::MAP_ANON;
                if libc::mmap(page_start as _, start + len - page_start, libc::PROT_READ, flags, -1, 0)
                    != libc::MAP_FAILED
                {
                    return HAS_FAULTED.set(true);
                }
            }
            type SigInfoHandler = extern "C" fn(i32, *mut libc::siginfo_t, *mut c_void);
            match previous_action.sa_sigaction {
                libc::SIG_DFL | libc::SIG_IGN => {
                    libc::sigaction(signal, previous_action, ptr::null_mut());
                    libc::raise(signal);
                }
                handler if previous_action.sa_flags & libc::SA_SIGINFO != 0 => {
                    mem::transmute::<usize, SigInfoHandler>(handler)(signal, info, context);
                }
                handler => mem::transmute::<usize, extern "C" fn(i32)>(handler)(signal),
            }
        }
    }
}
