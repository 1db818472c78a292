//! Runs cleanup when the process receives a termination signal.

use std::{
    panic,
    sync::{
        Arc, LazyLock, Once,
        atomic::{AtomicBool, Ordering::SeqCst},
    },
};

static IS_INTERRUPTED: LazyLock<Arc<AtomicBool>> = LazyLock::new(Arc::default);

/// Whether a handled signal has arrived. It is set before the cleanup starts.
pub fn is_interrupted() -> bool {
    IS_INTERRUPTED.load(SeqCst)
}

/// On Ctrl-C, SIGTERM or SIGHUP, runs `cleanup` on a dedicated thread and then performs the signal's default action. On
/// Windows this also covers Ctrl-Break and closing the console. Only the first call has an effect.
pub fn register_interrupt_handler(cleanup: fn()) {
    static INSTALL_ONCE: Once = Once::new();
    INSTALL_ONCE.call_once(|| {
        // The process must exit even if `cleanup` panics.
        if let Err(error) = install_handler(move || drop(panic::catch_unwind(cleanup))) {
            log::debug!("cannot install the signal handler that removes temporary files: {error}");
        }
    });
}

#[cfg(unix)]
fn install_handler(cleanup: impl Fn() + Send + 'static) -> anyhow::Result<()> {
    use signal_hook::{consts::signal::*, iterator::Signals, low_level::emulate_default_handler};

    // A write past `ulimit -f` then fails with an error, instead of killing the process.
    // SAFETY: ignoring a signal installs no handler.
    unsafe { libc::signal(SIGXFSZ, libc::SIG_IGN) };

    // Spawn the thread first: if that failed after registration, caught signals would never be handled.
    let mut signals = Signals::new([0; 0])?;
    let handle = signals.handle();
    std::thread::Builder::new().name("signals".into()).spawn(move || {
        if let Some(signal) = signals.forever().next() {
            cleanup();
            // A calling shell script stops only if this process is terminated by the signal, not by `exit`.
            let _ = emulate_default_handler(signal);
        }
    })?;
    for signal in [SIGINT, SIGTERM, SIGHUP].into_iter().filter(|&signal| !is_ignored(signal)) {
        handle.add_signal(signal)?;
        signal_hook::flag::register(signal, Arc::clone(&IS_INTERRUPTED))?;
    }
    Ok(())
}

/// Whether the disposition of `signal` is `SIG_IGN`, as inherited from a parent such as `nohup`.
#[cfg(unix)]
fn is_ignored(signal: libc::c_int) -> bool {
    // SAFETY: all zeros is a valid `sigaction`, and with no new action the call only fills it in.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &mut action) == 0 && action.sa_sigaction == libc::SIG_IGN
    }
}

#[cfg(windows)]
fn install_handler(cleanup: impl Fn() + Send + Sync + 'static) -> anyhow::Result<()> {
    use std::sync::OnceLock;

    use windows_sys::{
        Win32::{Foundation::STATUS_CONTROL_C_EXIT, System::Console::SetConsoleCtrlHandler},
        core::BOOL,
    };

    static CLEANUP: OnceLock<Box<dyn Fn() + Send + Sync>> = OnceLock::new();

    // Windows calls this on a new thread. If the console is closing, the process ends as soon as the call returns,
    // so the work cannot be handed to another thread.
    extern "system" fn handle_console_event(_event: u32) -> BOOL {
        IS_INTERRUPTED.store(true, SeqCst);
        CLEANUP.wait()();
        std::process::exit(STATUS_CONTROL_C_EXIT)
    }

    CLEANUP.get_or_init(|| Box::new(cleanup));
    // SAFETY: the handler has the signature that Windows calls, and lives as long as the process.
    let is_set = unsafe { SetConsoleCtrlHandler(Some(handle_console_event), true.into()) } != 0;
    if is_set { Ok(()) } else { Err(std::io::Error::last_os_error().into()) }
}
