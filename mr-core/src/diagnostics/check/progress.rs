//! Reports the progress of a slow check, such as one that starts a process for each task.

use std::{
    sync::{
        Mutex,
        atomic::{AtomicUsize, Ordering::Relaxed},
        mpsc::{self, RecvTimeoutError},
    },
    thread,
    time::{Duration, Instant},
};

use mr_io::sync::lock;

/// A check that takes less time than this reports no progress.
const REPORT_INTERVAL: Duration = Duration::from_secs(5);

#[derive(Default)]
pub(super) struct CheckProgress {
    stage: Mutex<String>,
    dry_run_count: AtomicUsize,
}

impl CheckProgress {
    pub fn start_stage(&self, stage: impl Into<String>) {
        *lock(&self.stage) = stage.into();
    }

    pub fn increment_dry_run_count(&self) {
        self.dry_run_count.fetch_add(1, Relaxed);
    }

    /// Runs `run_check`, while another thread passes a status line to `print_line` every `REPORT_INTERVAL`.
    pub fn run_with_status_lines<T>(&self, print_line: &(dyn Fn(&str) + Sync), run_check: impl FnOnce() -> T) -> T {
        let (stop_sender, stop_receiver) = mpsc::channel::<()>();
        let start_time = Instant::now();
        let print_status_lines = move || {
            while stop_receiver.recv_timeout(REPORT_INTERVAL) == Err(RecvTimeoutError::Timeout) {
                let (seconds, stage) = (start_time.elapsed().as_secs(), lock(&self.stage).clone());
                let dry_run_count = self.dry_run_count.load(Relaxed);
                print_line(&format!("Check in progress: {stage} ({seconds} s, dry runs: {dry_run_count})"));
            }
        };
        thread::scope(|scope| {
            // Dropped when `run_check` returns or panics, which stops the thread.
            let _stop_sender = stop_sender;
            // A failure to spawn the thread loses only the status lines.
            let _ = thread::Builder::new().spawn_scoped(scope, print_status_lines);
            run_check()
        })
    }
}
