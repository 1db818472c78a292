//! Worker threads, and the conversion of panics to errors.

use std::{
    cell::{Cell, RefCell},
    panic::{self, AssertUnwindSafe},
    sync::{Mutex, Once},
    thread,
};

use anyhow::{Error, Result, anyhow};
pub(crate) use mr_io::sync::lock;

use crate::error::{Classify, JobError};

/// The error of a worker that is cancelled because another has failed. The job reports the other worker's error.
#[derive(Debug)]
pub(crate) struct Stopped;

impl std::fmt::Display for Stopped {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.write_str("cancelled because another worker failed")
    }
}

/// Runs `work` on `worker_count` threads, including the caller's. Calls `cancel_workers` on a failure, to cancel the
/// others.
pub(crate) fn run<T: Send>(
    worker_count: usize,
    cancel_workers: impl Fn() + Sync,
    work: impl Fn(usize) -> Result<T> + Sync,
) -> Result<Vec<T>> {
    let first_error = Mutex::new(None);
    let is_silent = IS_SILENT.get();
    let run_worker = |worker| match catch_internal_panic(|| work(worker)) {
        Ok(result) => Some(result),
        Err(error) => {
            let mut first_error = lock(&first_error);
            if first_error.as_ref().is_none_or(Error::is::<Stopped>) {
                *first_error = Some(error);
            }
            drop(first_error);
            cancel_workers();
            None
        }
    };
    let mut results = Vec::new();
    thread::scope(|scope| {
        let mut threads = Vec::new();
        for worker in 1..worker_count {
            // Workers steal each other's work, so a failure to spawn a thread is not an error.
            threads.extend(thread::Builder::new().spawn_scoped(scope, move || {
                IS_SILENT.set(is_silent);
                run_worker(worker)
            }));
        }
        results.extend(run_worker(0));
        for thread in threads {
            results.extend(thread.join().ok().flatten());
        }
    });
    lock(&first_error).take().map_or(Ok(results), Err)
}

thread_local! {
    static IS_CATCHING: Cell<bool> = const { Cell::new(false) };
    static IS_SILENT: Cell<bool> = const { Cell::new(false) };
    static PANIC_LOCATION: RefCell<String> = const { RefCell::new(String::new()) };
}

/// The start of the message of a panic that reports a failed allocation. The payload of that panic is a string and
/// not a type of its own, because panic hooks print only strings.
pub(crate) const ALLOCATION_FAILURE: &str = "cannot allocate a buffer";

/// Converts a panic in `work` to an error. A failed allocation is [`JobError::Resources`]; other panics have no kind.
pub(crate) fn catch_panic<T>(work: impl FnOnce() -> T) -> Result<T> {
    let was_catching = IS_CATCHING.replace(true);
    let result = panic::catch_unwind(AssertUnwindSafe(work));
    IS_CATCHING.set(was_catching);
    result.map_err(|payload| {
        let location = PANIC_LOCATION.take();
        match payload.downcast_ref::<String>().map(String::as_str).or(payload.downcast_ref().copied()) {
            Some(message) if message.starts_with(ALLOCATION_FAILURE) => {
                JobError::Resources(anyhow!("{message}")).into()
            }
            message => anyhow!("panicked{location}: {}", message.unwrap_or("no message")),
        }
    })
}

/// Runs the engine's own code. A panic in `work`, other than a failed allocation, becomes [`JobError::Internal`].
pub(crate) fn catch_internal_panic<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_panic(work).classify(JobError::Internal).flatten()
}

/// Installs a hook that prints nothing for a caught panic, which the job's error reports, unless `RUST_BACKTRACE` is
/// set.
pub(crate) fn install_panic_hook() {
    let previous_hook = panic::take_hook();
    panic::set_hook(Box::new(move |info| {
        record_panic_location(info);
        if !IS_CATCHING.get() || std::env::var_os("RUST_BACKTRACE").is_some_and(|value| value != "0") {
            previous_hook(info);
        }
    }));
}

/// Suppresses the messages of panics that `work` and its workers catch, even if `RUST_BACKTRACE` is set. `--check`
/// triggers panics that a real run would not have.
pub(crate) fn run_without_panic_messages<T>(work: impl FnOnce() -> T) -> T {
    static INSTALL_HOOK_ONCE: Once = Once::new();
    INSTALL_HOOK_ONCE.call_once(|| {
        let previous_hook = panic::take_hook();
        panic::set_hook(Box::new(move |info| {
            if IS_SILENT.get() && IS_CATCHING.get() { record_panic_location(info) } else { previous_hook(info) }
        }));
    });
    let was_silent = IS_SILENT.replace(true);
    let result = work();
    IS_SILENT.set(was_silent);
    result
}

fn record_panic_location(info: &panic::PanicHookInfo) {
    PANIC_LOCATION.set(info.location().map(|location| format!(" at {location}")).unwrap_or_default());
}
