//! A program that installs its own SIGBUS handler and reports whether the library preserves it.

use std::{
    fs::{self, File},
    process::ExitCode,
    sync::atomic::{AtomicUsize, Ordering::SeqCst},
    thread,
};

use mr_core::{Job, MapContext, Mapper, Options, Result, Text, TextInputFormat};

static BUS_ERROR_COUNT: AtomicUsize = AtomicUsize::new(0);

extern "C" fn count_bus_error(_: i32) {
    // A handler that returns from a real fault is called again for ever.
    if BUS_ERROR_COUNT.fetch_add(1, SeqCst) > 10 {
        std::process::abort();
    }
}

fn install_sigbus_handler() {
    // SAFETY: the handler only counts or aborts.
    unsafe { libc::signal(libc::SIGBUS, count_bus_error as *const () as libc::sighandler_t) };
}

/// Truncates its input file, and then reads the current line on another thread.
#[derive(Clone)]
struct TruncatingMapper {
    has_truncated: bool,
}

impl Mapper for TruncatingMapper {
    type Input = TextInputFormat;
    type Key = Text;
    type Value = ();

    fn map(&mut self, _: u64, line: &str, _: &mut MapContext<Self>) -> Result<()> {
        if !std::mem::replace(&mut self.has_truncated, true) {
            File::create("in")?;
            thread::scope(|scope| _ = scope.spawn(|| assert_eq!(line, "some words")));
        }
        Ok(())
    }
}

/// Runs two jobs whose input is truncated, and then raises SIGBUS. `variant` selects when the handler is installed.
pub fn truncate_own_input(variant: &str) -> ExitCode {
    let run_job = || {
        fs::write("in", "some words\n".repeat(100_000)).unwrap();
        let job = Job::new("truncator", TruncatingMapper { has_truncated: false });
        let error = job.run(&Options::new(["in"], "out")).unwrap_err();
        println!("{}", format!("{error:#}").split(" while").next().unwrap());
    };
    let mask_signal = |mask_operation| {
        // SAFETY: the set is plain data, and is filled in before it is used.
        unsafe {
            let mut signal_set = std::mem::zeroed();
            libc::sigemptyset(&mut signal_set);
            libc::sigaddset(&mut signal_set, libc::SIGBUS);
            libc::pthread_sigmask(mask_operation, &signal_set, std::ptr::null_mut());
        }
    };
    if variant != "between" {
        install_sigbus_handler();
    }
    run_job();
    match variant {
        "between" => install_sigbus_handler(),
        "blocked" => mask_signal(libc::SIG_BLOCK),
        _ => {}
    }
    run_job();
    mask_signal(libc::SIG_UNBLOCK);
    // SAFETY: the signal has a handler.
    unsafe { libc::raise(libc::SIGBUS) };
    println!("handled {}", BUS_ERROR_COUNT.load(SeqCst));
    ExitCode::SUCCESS
}
