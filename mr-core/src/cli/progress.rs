//! The progress bar, which is displayed only on a terminal and only after `INITIAL_DELAY`.

use std::{
    io::{self, IsTerminal},
    sync::{
        Mutex, MutexGuard, PoisonError,
        mpsc::{self, Receiver, RecvTimeoutError, Sender},
    },
    thread::{self, JoinHandle},
    time::Duration,
};

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};

use crate::exec::{Phase, ProgressListener};

const INITIAL_DELAY: Duration = Duration::from_millis(500);
const REDRAW_INTERVAL: Duration = Duration::from_millis(100);
const BAR_TEMPLATE: &str = "{msg:7} [{wide_bar}] {percent:>3}% {binary_bytes_per_sec:>12}, {eta:>3} left";
const SPINNER_TEMPLATE: &str = "{msg:7} {spinner} {binary_bytes}, {binary_bytes_per_sec}, {elapsed}";

/// The currently displayed bar, which must be suspended while a message is written.
static VISIBLE_BAR: Mutex<Option<ProgressBar>> = Mutex::new(None);

/// A job's progress indicator. Dropping it clears the bar.
pub(crate) struct Progress(Option<ProgressRenderer>);

struct ProgressRenderer {
    bar: ProgressBar,
    /// Dropping it stops `render_thread`.
    stop_sender: Sender<()>,
    render_thread: JoinHandle<()>,
}

impl Progress {
    pub(crate) fn new(enabled: bool) -> Self {
        if !enabled || super::log_format::is_log4j() || !io::stderr().is_terminal() {
            return Self(None);
        }
        let bar = ProgressBar::hidden().with_style(build_style("{spinner} {elapsed}"));
        let (stop_sender, stop_receiver) = mpsc::channel();
        let rendered_bar = bar.clone();
        let render_thread = thread::Builder::new()
            .name("progress".into())
            .spawn(move || run_render_loop(&rendered_bar, &stop_receiver));
        Self(render_thread.ok().map(|render_thread| ProgressRenderer { bar, stop_sender, render_thread }))
    }
}

impl ProgressListener for Progress {
    fn on_phase_started(&self, phase: Phase, total_bytes: Option<u64>) {
        let Some(ProgressRenderer { bar, .. }) = &self.0 else { return };
        bar.set_style(build_style(if total_bytes.is_some() { BAR_TEMPLATE } else { SPINNER_TEMPLATE }));
        bar.reset();
        bar.set_length(total_bytes.unwrap_or(u64::MAX));
        bar.set_message(phase.name());
    }

    fn on_progress(&self, bytes: u64) {
        if let Some(ProgressRenderer { bar, .. }) = &self.0 {
            bar.inc(bytes);
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        if let Some(ProgressRenderer { stop_sender, render_thread, .. }) = self.0.take() {
            drop(stop_sender);
            let _ = render_thread.join();
            clear_bar();
        }
    }
}

/// Removes the bar permanently. An interrupted job calls this before it exits.
pub(crate) fn clear_bar() {
    if let Some(bar) = lock_visible_bar().take() {
        bar.finish_and_clear();
        bar.set_draw_target(ProgressDrawTarget::hidden());
    }
}

/// Runs `write` with the bar hidden. `write` must not log.
pub(crate) fn suspend<T>(write: impl FnOnce() -> T) -> T {
    match &*lock_visible_bar() {
        Some(bar) => bar.suspend(write),
        None => write(),
    }
}

fn run_render_loop(bar: &ProgressBar, stop_receiver: &Receiver<()>) {
    let is_running_after = |timeout| stop_receiver.recv_timeout(timeout) == Err(RecvTimeoutError::Timeout);
    if is_running_after(INITIAL_DELAY) {
        lock_visible_bar().insert(bar.clone()).set_draw_target(ProgressDrawTarget::stderr());
        while is_running_after(REDRAW_INTERVAL) {
            bar.tick();
        }
    }
}

fn lock_visible_bar() -> MutexGuard<'static, Option<ProgressBar>> {
    VISIBLE_BAR.lock().unwrap_or_else(PoisonError::into_inner)
}

fn build_style(template: &str) -> ProgressStyle {
    ProgressStyle::with_template(template).expect("the templates are valid").progress_chars("=> ").tick_chars(r"-\|/ ")
}
